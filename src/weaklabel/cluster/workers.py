"""A pipeline's tasks as Dask futures.

Nothing is scattered. Every value on the cluster is the result of a task, so the scheduler can make it again when a
worker dies, and every task gives the same result when it runs twice.
"""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from weaklabel.errors import WeaklabelError, require
from weaklabel.pipeline.spool import scratch_beside
from weaklabel.pipeline.workers import Task, Workers, run_task
from weaklabel.tables.files import write_table

_PART = "part-"


class DaskWorkers(Workers):
    remote = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    def keep(self, task: Task, *sequences: Sequence[Any]) -> list[Any]:
        try:
            pickled = cloudpickle.dumps(task)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise WeaklabelError(f"The sources or models cannot be sent to the cluster: {error}.") from error
        # One copy of the task's sources or models goes to each worker, however many partitions there are.
        shared = self.client.submit(pickle.loads, pickled, pure=False)
        return self.client.map(run_task, [shared] * len(sequences[0]), *map(list, sequences), pure=False)

    def gather(self, task: Task, *sequences: Sequence[Any]) -> Iterator[Any]:
        distributed, futures = require("distributed", "dask"), self.keep(task, *sequences)
        try:
            for future in futures:
                yield future.result()
        except distributed.KilledWorker as error:
            raise WeaklabelError(
                "Several workers died while holding the same partition, perhaps for lack of memory; see their logs. "
                "If workers come and go by design, raise Dask's distributed.scheduler.allowed-failures."
            ) from error
        except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise WeaklabelError(f"The cluster cancelled the work or went away: {error}") from error

    def write(self, path: Path, done: Callable[[Any], None], task: Task, *sequences: Sequence[Any]) -> None:
        """Each worker writes its own partitions, so ``path`` becomes a folder of parts."""
        check_parts_folder(path)
        with scratch_beside(path) as scratch:
            (new := scratch / "new").mkdir()
            parts = [new / f"{_PART}{number:06}{path.suffix}" for number in range(len(sequences[0]))]
            for result in self.gather(partial(_write_part, task), parts, *sequences):
                done(result)
            for unfinished in new.glob(".*"):  # left by a worker that died
                unfinished.unlink()
            _replace_folder(new, path.resolve(), scratch / "old")


def _write_part(task: Task, path: Path, *arguments: Any) -> Any:
    table, result = task(*arguments)
    write_table([table], path)
    return result


def _replace_folder(new: Path, target: Path, aside: Path) -> None:
    try:
        if target.exists():
            os.rename(target, aside)
        os.rename(new, target)
    finally:
        if aside.exists() and not target.exists():
            os.rename(aside, target)


def check_parts_folder(path: Path) -> None:
    """Only the output of an earlier run may be replaced."""
    if path.is_dir() and any(not (file.is_file() and file.name.startswith(_PART)) for file in path.iterdir()):
        raise WeaklabelError(f"The folder {path} holds files that are not parts of an earlier output. Name another.")


@contextmanager
def connected(address: str) -> Iterator[DaskWorkers]:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WeaklabelError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield DaskWorkers(client)
