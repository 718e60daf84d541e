"""A pipeline's tasks as Dask futures, and ``label_dask``. Needs the ``dask`` extra.

Nothing is scattered. Every value on the cluster is the result of a task, so the scheduler can make it again when a
worker dies. A partition of the user's frame may then come back with its rows in another order, as after a shuffle.
So two results are never joined by position unless one task made both.
"""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, require
from weaklabel.pipeline.estimator import Models, OnError, Pipeline, check_new_columns
from weaklabel.pipeline.voting import Ballot, Sample, SourceOptions, Voted, gather_votes
from weaklabel.sources.base import check_count
from weaklabel.sources.source_set import SourceSet
from weaklabel.storage.atomic import PathLike
from weaklabel.tables.files import write_table
from weaklabel.tables.partitions import (
    OnDisk,
    Partitions,
    Task,
    Workers,
    as_table,
    column_names,
    run_task,
    scratch_beside,
)

_PART = "part-"


@dataclass(frozen=True)
class _Member:
    """Stands for one of the values that a future holds together."""

    future: Any
    at: int


class DaskWorkers(Workers):
    remote = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    def keep(self, task: Task, *sequences: Sequence[Any]) -> list[Any]:
        members = [sequence[0].at if isinstance(sequence[0], _Member) else None for sequence in sequences]
        arguments = [[item.future if isinstance(item, _Member) else item for item in items] for items in sequences]
        try:
            pickled = cloudpickle.dumps(partial(_on_members, task, members))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise WeaklabelError(f"The sources or models cannot be sent to the cluster: {error}.") from error
        # One copy of the task's sources or models goes to each worker, however many partitions there are.
        shared = self.client.submit(pickle.loads, pickled, pure=False)
        return self.client.map(run_task, [shared] * len(sequences[0]), *arguments, pure=False)

    def keep_by_row(self, task: Task, tables: Sequence[Any], *more: Sequence[Any]) -> tuple[Sequence[Any], list[Any]]:
        """A table and its result share a future, so they are lost and made again together. Files keep their order."""
        if isinstance(tables[0], OnDisk):
            return super().keep_by_row(task, tables, *more)
        pairs = self.keep(partial(_with_table, task), tables, *more)
        return [_Member(pair, 0) for pair in pairs], [_Member(pair, 1) for pair in pairs]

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


def _on_members(task: Task, members: Sequence[int | None], *arguments: Any) -> Any:
    return task(*(value if at is None else value[at] for at, value in zip(members, arguments, strict=True)))


def _with_table(task: Task, table: Any, *more: Any) -> tuple[Any, Any]:
    return table, task(table, *more)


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


def label_dask(
    pipeline: Pipeline,
    frame: Any,
    *,
    gold: str | None = None,
    cache: PathLike | None = None,
    on_error: OnError = "raise",
) -> Any:
    """``Pipeline.fit_label`` for a Dask data frame, on the current ``distributed.Client``.

    Fits ``pipeline`` in place, and returns the Dask data frame with the label columns added. Only statistics and a
    sample of ``pipeline.sample_size`` rows reach the client.
    """
    task = getattr(pipeline.sources, "task", None) or getattr(pipeline, "task", "classification")
    if task != "classification":
        raise WeaklabelError(f"{task} does not run on Dask. Use TaskPipeline, or weaklabel label for large files.")
    dask_frames, distributed = require("dask.dataframe", "dask"), require("distributed", "dask")
    if not isinstance(frame, dask_frames.DataFrame):
        raise WeaklabelError(f"Expected a Dask data frame; got {type(frame).__name__}. Use Pipeline.fit_label.")
    try:
        workers = DaskWorkers(distributed.get_client())
    except ValueError as error:
        raise WeaklabelError("There is no cluster to run on. Create a distributed.Client first.") from error
    tables = workers.keep(as_table, workers.client.compute(frame.to_delayed()))
    sizes = list(workers.gather(len, tables))
    empty = as_table(dask_frames.utils.make_meta(frame))
    partitions = Partitions(workers, tables, sizes, column_names(empty))
    if isinstance(pipeline.sources, SourceSet):
        check_new_columns(partitions.columns, pipeline.sources.classes, "", with_votes=True)
    voted = gather_votes(pipeline.sources, None, partitions, gold, SourceOptions(1, cache, on_error))
    known: Sequence[pd.DataFrame | None] = [None] * len(tables)
    if partitions.rows > check_count(pipeline.sample_size, "sample_size"):
        sample = pipeline.fit_voted(voted, gold).sample
    else:
        sample, known = _fit_on_client(pipeline, voted, gold)
    meta = _labelled(pipeline.models, empty, Ballot(sample.votes[:0]), None)
    parts = workers.keep(partial(_labelled, pipeline.models), voted.partitions.tables, voted.ballots, known)
    return dask_frames.from_delayed(parts, meta, verify_meta=False)


def _fit_on_client(pipeline: Pipeline, voted: Voted, gold: str | None) -> tuple[Sample, list[pd.DataFrame | None]]:
    """Where the sample is every row, the fit labels them. Their probabilities are indexed by ``_row_keys``."""
    parts = voted.partitions.workers.gather(_with_keys, voted.partitions.tables, voted.ballots)
    tables, ballots, keys = zip(*parts, strict=True)
    here = replace(voted.partitions, workers=Workers(), tables=tables)
    fit = pipeline.fit_voted(replace(voted, partitions=here, ballots=ballots), gold)
    known = zip(fit.proba, keys, strict=True)
    return fit.sample, [None if proba is None else pd.DataFrame(proba, index) for proba, index in known]


def _with_keys(table: pd.DataFrame, ballot: Ballot) -> tuple[pd.DataFrame, Ballot, pd.MultiIndex]:
    return table, ballot, _row_keys(table)


def _row_keys(table: pd.DataFrame) -> pd.MultiIndex:
    """A hash of each row's cells, and its rank among equal rows. A shuffle may renumber the index, so it has no say."""
    nested = [
        name
        for name in table
        if table[name].dtype.kind == "O" and pd.api.types.infer_dtype(table[name]) not in ("string", "categorical")
    ]
    plain = table.assign(**{name: list(map(joblib.hash, table[name].tolist())) for name in nested})
    hashes = pd.util.hash_pandas_object(plain, index=False).reset_index(drop=True)
    return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])


def _labelled(models: Models, table: pd.DataFrame, ballot: Ballot, known: pd.DataFrame | None) -> pd.DataFrame:
    proba = None if known is None else known.reindex(_row_keys(table)).to_numpy()
    if proba is not None and np.isnan(proba).any():  # the partition came back with rows that the fit did not see there
        proba = np.where(np.isnan(proba), models.proba(table, ballot), proba)
    return table.assign(**{name: column.array for name, column in models.frame(table, ballot, proba).items()})
