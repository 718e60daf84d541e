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
from weaklabel.pipeline.driver import fit_voted, models_of, planned_task, vote
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.source_set import OnError
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.sources.base import check_count
from weaklabel.storage.atomic import PathLike
from weaklabel.tables.files import write_table
from weaklabel.tables.partitions import (
    OnDisk,
    Partitions,
    Work,
    Workers,
    as_table,
    check_new_columns,
    column_names,
    run_work,
    scratch_beside,
)
from weaklabel.tasks.models import Models
from weaklabel.votes.partitioned import PartitionVotes, Sample, VotedPartitions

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
        self.client, self.slots = client, max(1, sum(client.nthreads().values()))

    def keep(self, work: Work, *sequences: Sequence[Any]) -> list[Any]:
        members = [sequence[0].at if isinstance(sequence[0], _Member) else None for sequence in sequences]
        arguments = [[item.future if isinstance(item, _Member) else item for item in items] for items in sequences]
        try:
            pickled = cloudpickle.dumps(partial(_on_members, work, members))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise WeaklabelError(f"The sources or models cannot be sent to the cluster: {error}.") from error
        # One copy of the task's sources or models goes to each worker, however many partitions there are.
        shared = self.client.submit(pickle.loads, pickled, pure=False)
        return self.client.map(run_work, [shared] * len(sequences[0]), *arguments, pure=False)

    def keep_by_row(
        self, work: Work, tables: Sequence[Any], *more: Sequence[Any], reads_table: bool = True
    ) -> tuple[Sequence[Any], list[Any]]:
        """A table and its result share a future, so they are lost and made again together. Files keep their order."""
        if isinstance(tables[0], OnDisk):
            return super().keep_by_row(work, tables, *more, reads_table=reads_table)
        pairs = self.keep(partial(_with_table, work), tables, *more)
        return [_Member(pair, 0) for pair in pairs], [_Member(pair, 1) for pair in pairs]

    def gather(self, work: Work, *sequences: Sequence[Any]) -> Iterator[Any]:
        distributed, futures = require("distributed", "dask"), self.keep(work, *sequences)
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

    def write(self, path: Path, done: Callable[[Any], None], work: Work, *sequences: Sequence[Any]) -> None:
        """Each worker writes its own partitions, so ``path`` becomes a folder of parts."""
        check_parts_folder(path)
        with scratch_beside(path) as scratch:
            new = scratch / "new"
            new.mkdir()
            parts = [new / f"{_PART}{number:06}{path.suffix}" for number in range(len(sequences[0]))]
            for result in self.gather(partial(_write_part, work), parts, *sequences):
                done(result)
            for unfinished in new.glob(".*"):  # left by a worker that died
                unfinished.unlink()
            _replace_folder(new, path.resolve(), scratch / "old")


def _on_members(work: Work, members: Sequence[int | None], *arguments: Any) -> Any:
    return work(*(value if at is None else value[at] for at, value in zip(members, arguments, strict=True)))


def _with_table(work: Work, table: Any, *more: Any) -> tuple[Any, Any]:
    return table, work(table, *more)


def _write_part(work: Work, path: Path, *arguments: Any) -> Any:
    table, result = work(*arguments)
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
    """Fit a pipeline on a Dask data frame and label its rows, on the current ``distributed.Client``.

    This is `Pipeline.fit_label` for a cluster, and gives the same labels, for any task. Only statistics and a sample of
    ``pipeline.sample_size`` rows reach the client.

    Parameters
    ----------
    pipeline : Pipeline
        It is fitted in place. Its sources may not include prompts.
    frame : dask.dataframe.DataFrame
        The rows.
    gold : str, optional
        The name of a partly filled column of true answers.
    cache, on_error
        How to apply the sources. See `SourceSet.apply`.

    Returns
    -------
    dask.dataframe.DataFrame
        The frame, with the columns of `Pipeline.fit_label` added.

    Examples
    --------
    >>> import dask.dataframe as dd  # doctest: +SKIP
    >>> import weaklabel as wl
    >>> from distributed import Client  # doctest: +SKIP
    >>> with Client("tcp://scheduler:8786"):  # doctest: +SKIP
    ...     pipeline = wl.Pipeline(wl.load_rules("rules.toml"))
    ...     wl.label_dask(pipeline, dd.read_parquet("comments")).to_parquet("labelled")
    """
    task = planned_task(pipeline)
    dask_frames = require("dask.dataframe", "dask")
    if not isinstance(frame, dask_frames.DataFrame):
        raise WeaklabelError(f"Expected a Dask data frame; got {type(frame).__name__}. Use Pipeline.fit_label.")
    empty = as_table(dask_frames.utils.make_meta(frame))
    partitions = _on_cluster(frame, column_names(empty))
    check_new_columns(partitions.columns, [*task.output_columns, "has_votes"])
    voted = vote(pipeline, task, partitions, None, gold, SourceOptions(1, cache, on_error))
    scores: Sequence[pd.DataFrame | None] = [None] * len(partitions.tables)
    if partitions.rows > check_count(pipeline.sample_size, "sample_size"):
        sample = fit_voted(pipeline, voted, gold).sample
    else:
        sample, scores = _fit_on_client(pipeline, voted, gold)
    models = models_of(pipeline)
    meta = _labelled(models, empty, PartitionVotes(sample.votes[:0]), None)
    parts = partitions.workers.keep(partial(_labelled, models), voted.partitions.tables, voted.parts, scores)
    with require("dask", "dask").config.set({"dataframe.convert-string": False}):  # or lists would become text
        return dask_frames.from_delayed(parts, meta, verify_meta=False)


def _on_cluster(frame: Any, columns: Sequence[str]) -> Partitions:
    try:
        workers = DaskWorkers(require("distributed", "dask").get_client())
    except WeaklabelError:
        raise
    except ValueError as error:
        raise WeaklabelError("There is no cluster to run on. Create a distributed.Client first.") from error
    tables = workers.keep(as_table, workers.client.compute(frame.to_delayed()))
    return Partitions(workers, tables, list(workers.gather(len, tables)), columns)


def _fit_on_client(
    pipeline: Pipeline, voted: VotedPartitions, gold: str | None
) -> tuple[Sample, list[pd.DataFrame | None]]:
    """Where the sample is every row, the fit may score them. Those scores are indexed by ``_row_keys``."""
    tables, parts, keys = zip(*voted.map_rows(_with_keys), strict=True)
    here = replace(voted.partitions, workers=Workers(), tables=tables)
    fit = fit_voted(pipeline, replace(voted, partitions=here, parts=parts), gold)
    scored = zip(fit.scores, keys, strict=True)
    return fit.sample, [None if scores is None else pd.DataFrame(scores, index) for scores, index in scored]


def _with_keys(table: pd.DataFrame, part: PartitionVotes) -> tuple[pd.DataFrame, PartitionVotes, pd.MultiIndex]:
    return table, part, _row_keys(table)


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


def _labelled(models: Models, table: pd.DataFrame, part: PartitionVotes, fitted: pd.DataFrame | None) -> pd.DataFrame:
    scores = None if fitted is None else fitted.reindex(_row_keys(table)).to_numpy()
    if (
        scores is not None and np.isnan(scores).any()
    ):  # the partition came back with rows that the fit did not see there
        scores = np.where(np.isnan(scores), models.scores(table, part.votes), scores)
    labels = models.output(table, part.votes, part.gold, scores).frame(table)
    return pd.concat([table.reset_index(drop=True), labels.reset_index(drop=True)], axis=1).set_axis(table.index)
