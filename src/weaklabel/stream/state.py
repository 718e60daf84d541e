"""The state folder: one checkpoint file, replaced whole, and a lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from weaklabel.errors import WeaklabelError
from weaklabel.io.atomic import atomic_path
from weaklabel.io.model_files import load, save
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.stream.marks import Mark

CHECKPOINT, PIPELINE, REJECTS, LOCK = "checkpoint.wl", "pipeline.wl", "rejects.jsonl", "lock"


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
