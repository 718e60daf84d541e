"""The state folder, which holds a lock and one checkpoint that is replaced whole, and where in its files a run goes on.

The folder's files hold votes, gold and rejected lines, so only their owner can read them.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from weaklabel.errors import WeaklabelError
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.storage.atomic import atomic_path, make_private
from weaklabel.storage.model_files import load, save
from weaklabel.stream.files import Mark, is_pipe, mark_at_end, past_whole_lines, starts_with
from weaklabel.stream.settings import CHECKPOINT, LOCK, PIPELINE, REJECTS, Settings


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

    model: IncrementalLabelModel | None  # None if the stream labels with a fixed pipeline
    from_pipeline: bool = False
    waiting: list[Any] = field(default_factory=list)  # votes and gold: labelled but not yet learned from
    learned: int = 0  # rows
    labelled: int = 0
    rejected: int = 0
    input: Mark = field(default_factory=Mark)
    input_lines: int = 0  # line breaks before ``input``
    output: Written = field(default_factory=Written)
    rejects: Written = field(default_factory=Written)
    rules_checksum: int | None = None  # of the last run's rules file and the files that it names

    def save(self, folder: Path) -> None:
        fields = {name: tuple(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}
        save(fields, folder / CHECKPOINT, private=True)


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
    with atomic_path(folder / PIPELINE, private=True) as scratch:
        shutil.copyfile(source, scratch)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for this process. The system lets go of the lock however the process ends."""
    if folder.exists() and not folder.is_dir():
        raise WeaklabelError(f"--state {folder} is a file. Name a folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise WeaklabelError(f"Another process is using the state {folder}. Stop it, or use another --state.") from None
    try:
        for name in (CHECKPOINT, PIPELINE):
            for leftover in folder.glob(f".{Path(name).stem}.*.partial*"):
                leftover.unlink()
        for name in (PIPELINE, REJECTS):  # an earlier release left them open to all
            if (folder / name).is_file():
                make_private(folder / name)
        yield
    finally:
        lock.release()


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
        state.output = Written(settings.out.name, *(mark or mark_at_end(settings.out)), beyond)
    if not is_pipe(settings.rejects):
        # People empty or edit this file as they deal with it.
        mark = _resumed(settings.rejects, state.rejects) or mark_at_end(settings.rejects)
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


def _foreign_output(path: Path, written: Written) -> str:
    if not written.size:
        return f"{path} already holds lines that this stream did not write. Remove it, or pass --new-files to append."
    return (
        f"{path} is not the output that this stream left ({written.name}, {written.size:,} bytes). "
        "Pass --new-files to go on from the next input line there, or use a new --state to start again."
    )
