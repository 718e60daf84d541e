"""The state folder, which holds a lock and one checkpoint that is replaced whole, and how a run takes it up.

Whatever can be refused is refused before a byte is written.
"""

import filecmp
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

from filelock import FileLock, Timeout

from weaklabel.errors import WeaklabelError, listing
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.runs import check_streams, load_pipeline
from weaklabel.sources.loading import load_rules_and_files
from weaklabel.sources.source_set import SourceSet
from weaklabel.storage.atomic import atomic_path
from weaklabel.storage.model_files import load, save
from weaklabel.stream.files import Mark, advanced, is_pipe, past_whole_lines, starts_with
from weaklabel.tables.paths import check_outputs

CHECKPOINT, PIPELINE, REJECTS, LOCK = "checkpoint.wl", "pipeline.wl", "rejects.jsonl", "lock"
_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".gz", ".zip")


@dataclass(frozen=True)
class Settings:
    """The command's arguments."""

    input: Path
    state: Path
    out: Path
    rejects: Path
    rules: Path | None
    model: Path | None
    gold: str | None
    batch_size: int
    alpha: float | None
    follow: bool
    flush_after: float
    new_files: bool
    on_error: str
    cache: Path | None
    prefix: str
    encoding: str
    trust_code: bool


class Written(NamedTuple):
    """An output file as of a checkpoint."""

    name: str = ""
    size: int = 0
    checksum: int = 0
    # What to make of bytes past ``size``. "repeat": ours, and the input will give them again. "keep": ours, but
    # their input was a pipe and is gone. "foreign": the last run finished, so they are someone else's.
    beyond: str = "foreign"

    @property
    def mark(self) -> Mark:
        return Mark(self.size, self.checksum)


@dataclass
class State:
    """Saved as a dict of these fields, which makes them part of the file format."""

    model: IncrementalLabelModel
    from_pipeline: bool = False
    waiting: list[Any] = field(default_factory=list)  # votes and gold: labelled but not yet learned from
    learned: int = 0  # rows
    labelled: int = 0
    rejected: int = 0
    input: Mark = field(default_factory=Mark)
    input_lines: int = 0  # line breaks before ``input``
    output: Written = field(default_factory=Written)
    rejects: Written = field(default_factory=Written)

    def save(self, folder: Path) -> None:
        save({name: tuple(v) if isinstance(v, tuple) else v for name, v in vars(self).items()}, folder / CHECKPOINT)


def read_state(folder: Path) -> State:
    """The last checkpoint. It is safe to read while a stream runs."""
    path = folder / CHECKPOINT
    if not path.exists():
        raise WeaklabelError(f"{folder} holds no stream state: there is no {CHECKPOINT} in it.")
    fields = load(path)
    try:
        state = State(**fields)
        state.input, state.output, state.rejects = Mark(*state.input), Written(*state.output), Written(*state.rejects)
    except TypeError as error:
        raise WeaklabelError(f"{path} is damaged or is not a stream's checkpoint.") from error
    return state


def keep_pipeline(folder: Path, source: Path) -> None:
    with atomic_path(folder / PIPELINE) as scratch:
        shutil.copyfile(source, scratch)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for this process. The system lets go of the lock however the process ends."""
    if folder.exists() and not folder.is_dir():
        raise WeaklabelError(f"--state {folder} is a file. Name a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise WeaklabelError(f"Another process is using the state {folder}. Stop it, or use another --state.") from None
    try:
        for name in (CHECKPOINT, PIPELINE):
            for leftover in folder.glob(f".{Path(name).stem}.*.partial*"):
                leftover.unlink()
        yield
    finally:
        lock.release()


def check_paths(settings: Settings) -> None:
    for path in (settings.input, settings.out):
        if path.suffix.lower() in _TABLES:
            raise WeaklabelError(f"A stream reads and writes plain JSON Lines, not {path}. For tables use 'label'.")
    for path in (settings.input, settings.out, settings.rejects):
        if path.is_dir():
            raise WeaklabelError(f"{path} is a folder. Name a file, or - for a pipe.")
    if not is_pipe(settings.input) and not settings.input.exists():
        raise WeaklabelError(f"There is no file {settings.input}.")
    if str(settings.out) == str(settings.rejects) == "-":
        raise WeaklabelError("--out and --rejects cannot both be standard output.")


def check_overwrites(settings: Settings, read: Iterable[Path] = ()) -> None:
    """``read`` holds the files that the rules read."""
    outputs = {"--out": settings.out, "--rejects": settings.rejects, "--cache": settings.cache}
    own = [settings.state / name for name in (CHECKPOINT, PIPELINE, LOCK)]
    inputs = [path for path in (settings.input, settings.rules, settings.model) if path and not is_pipe(path)]
    check_outputs({flag: path for flag, path in outputs.items() if path and not is_pipe(path)}, [*inputs, *read, *own])


def open_model(settings: Settings) -> tuple[State, SourceSet, Any]:
    """The state, this run's sources, and the pipeline that the stream started from, if any."""
    saved = read_state(settings.state) if (settings.state / CHECKPOINT).exists() else None
    # A false start that labelled nothing binds no later run to its classes.
    state = saved if saved and (saved.labelled or (saved.from_pipeline and not settings.model)) else None
    pipeline = _pipeline(settings, state)
    sources, read = load_rules_and_files(settings.rules) if settings.rules else (getattr(pipeline, "sources", None), [])
    check_overwrites(settings, read)
    if sources is None:
        raise WeaklabelError("A stream needs sources: give --rules, or a --model that holds some.")
    check_streams(sources.task, settings.rules)
    if settings.alpha is not None and not 0 <= settings.alpha < 1:
        raise WeaklabelError(f"--alpha is the share forgotten per batch, from 0 up to but not 1; got {settings.alpha}.")
    rate = {} if settings.alpha is None else {"alpha": settings.alpha}
    if state is None and pipeline is not None:
        state = State(IncrementalLabelModel.from_model(pipeline, **rate), from_pipeline=True)
    state = state or State(IncrementalLabelModel(sources.classes))
    if saved is not None:
        state.output, state.rejects = saved.output, saved.rejects
    classes = list(state.model.classes_.tolist() if hasattr(state.model, "classes_") else sources.classes)
    if classes != list(sources.classes):
        raise WeaklabelError(
            f"The rules have the classes {listing(sources.classes)}, but the stream has {listing(classes)}. "
            "List the same ones in the same order, or start a new --state."
        )
    state.model.set_params(**rate)
    return state, cast(SourceSet, sources), pipeline


def _pipeline(settings: Settings, state: State | None) -> Pipeline | None:
    path, kept = settings.model, settings.state / PIPELINE
    if state is not None:
        if path and not (state.from_pipeline and filecmp.cmp(path, kept, shallow=False)):
            raise WeaklabelError(
                f"The stream in {settings.state} did not start from {path}. Leave --model out, or use a new --state."
            )
        path = kept if state.from_pipeline else None
    return None if path is None else load_pipeline(path, settings.trust_code)


def resume_files(settings: Settings, state: State) -> None:
    """Set the state's marks to where this run reads and writes on."""
    if not is_pipe(settings.input) and not starts_with(settings.input, state.input):
        if not settings.new_files:
            raise WeaklabelError(
                f"{settings.input} no longer matches the state: it does not begin with the {state.input_lines:,} "
                "lines already read. If it is a new file for the same stream, pass --new-files; else use a new --state."
            )
        state.input, state.input_lines = Mark(), 0
        state.output, state.rejects = (_as_kept(written) for written in (state.output, state.rejects))
    beyond = "keep" if is_pipe(settings.input) else "repeat"
    if not is_pipe(settings.out):
        mark = _resumed(settings.out, state.output)
        if mark is None and not settings.new_files:
            raise WeaklabelError(_foreign_output(settings.out, state.output))
        state.output = Written(settings.out.name, *(mark or _at_end(settings.out)), beyond)
    if not is_pipe(settings.rejects):
        # People empty or edit this file as they deal with it.
        mark = _resumed(settings.rejects, state.rejects) or _at_end(settings.rejects)
        state.rejects = Written(settings.rejects.name, *mark, beyond)


def _as_kept(written: Written) -> Written:
    """The old input is gone, so what a killed run wrote past its checkpoint will not be written again."""
    return written._replace(beyond="keep") if written.beyond == "repeat" else written


def _resumed(path: Path, written: Written) -> Mark | None:
    """Where to write on, or None if this is not the file that the stream left."""
    if not starts_with(path, written.mark):
        return None
    if not path.exists() or path.stat().st_size == written.size:
        return written.mark
    if written.beyond == "foreign" or path.name != written.name:
        return None
    return written.mark if written.beyond == "repeat" else past_whole_lines(path, written.mark)


def _at_end(path: Path) -> Mark:
    return advanced(Mark(), path, path.stat().st_size) if path.exists() else Mark()


def _foreign_output(path: Path, written: Written) -> str:
    if not written.size:
        return f"{path} already holds lines that this stream did not write. Remove it, or pass --new-files to append."
    return (
        f"{path} is not the output that this stream left ({written.name}, {written.size:,} bytes). "
        "Pass --new-files to go on from the next input line there, or use a new --state to start again."
    )
