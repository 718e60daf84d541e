"""Where the work on each partition runs, and where its results wait. ``cluster`` has the Dask version."""

import pickle
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from weaklabel.tables.files import write_table

Task = Callable[..., Any]


class OnDisk(ABC):
    """Stands for a value that is read only when a task needs it."""

    @abstractmethod
    def load(self) -> Any: ...


def run_task(task: Task, *arguments: Any) -> Any:
    return task(*(argument.load() if isinstance(argument, OnDisk) else argument for argument in arguments))


class Progress:
    """Told of each stage of a run. This one shows nothing."""

    def start(self, stage: str, rows: int | None = None) -> None:
        pass

    def advance(self, rows: int) -> None:
        pass


class Workers:
    """Runs tasks in this process. As with ``map``, each sequence gives a task one argument per partition.

    With a ``scratch`` folder, kept results wait on disk, so memory holds one partition at a time.
    """

    remote = False

    def __init__(self, scratch: Path | None = None) -> None:
        self.scratch = scratch

    def gather(self, task: Task, *sequences: Sequence[Any]) -> Iterator[Any]:
        """The results, in order."""
        return (run_task(task, *arguments) for arguments in zip(*sequences, strict=True))

    def keep(self, task: Task, *sequences: Sequence[Any]) -> list[Any]:
        """A stand-in for each result, to pass to later tasks."""
        return [_Kept(result, self.scratch) if self.scratch else result for result in self.gather(task, *sequences)]

    def write(self, path: Path, done: Callable[[Any], None], task: Task, *sequences: Sequence[Any]) -> None:
        """The task returns a table and a small result. The tables are written in order; ``done`` gets the results."""

        def tables() -> Iterator[pa.Table]:
            for table, result in self.gather(task, *sequences):
                yield table
                done(result)

        write_table(tables(), path)


class _Kept(OnDisk):
    def __init__(self, value: Any, folder: Path) -> None:
        self._path = folder / f"{secrets.token_hex(8)}.pickle"
        self._path.write_bytes(pickle.dumps(value))

    def load(self) -> Any:
        return pickle.loads(self._path.read_bytes())


@dataclass(frozen=True)
class Partitions:
    """A table in consecutive parts, each a table or a stand-in for one."""

    workers: Workers
    tables: Sequence[Any]
    sizes: Sequence[int]
    columns: Sequence[str]

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        return [0, *accumulate(self.sizes)][:-1]
