"""Fit a pipeline on a Dask data frame, and label it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.cluster.workers import DaskWorkers
from weaklabel.errors import WeaklabelError, require
from weaklabel.pipeline.estimator import OnError, Pipeline
from weaklabel.pipeline.frames import as_table, column_names
from weaklabel.pipeline.labeller import Labeller
from weaklabel.pipeline.output import check_new_columns
from weaklabel.pipeline.voting import Ballot, SourceOptions
from weaklabel.pipeline.workers import Partitions, Progress
from weaklabel.sources.source_set import SourceSet
from weaklabel.storage.atomic import PathLike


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
    dask_frames, distributed = require("dask.dataframe", "dask"), require("distributed", "dask")
    if not isinstance(frame, dask_frames.DataFrame):
        raise WeaklabelError(f"Expected a Dask data frame; got {type(frame).__name__}. Use Pipeline.fit_label.")
    try:
        workers = DaskWorkers(distributed.get_client())
    except ValueError as error:
        raise WeaklabelError("There is no cluster to run on. Create a distributed.Client first.") from error
    # Computed once, so that each pass finds the same rows in the same order.
    tables = workers.keep(as_table, workers.client.compute(frame.to_delayed()))
    sizes = list(workers.gather(len, tables))
    empty = as_table(dask_frames.utils.make_meta(frame))
    partitions = Partitions(workers, tables, sizes, column_names(empty))
    if isinstance(pipeline.sources, SourceSet):
        check_new_columns(partitions.columns, pipeline.sources.classes, "", with_votes=True)
    voted = pipeline._vote(partitions, gold, None, SourceOptions(1, cache, on_error), Progress())
    fit = pipeline._fit(voted, gold, Progress())
    meta = _labelled(pipeline._labeller, empty, Ballot(fit.sample.votes[:0]), None)
    parts = workers.keep(partial(_labelled, pipeline._labeller), tables, voted.ballots, fit.proba)
    return dask_frames.from_delayed(parts, meta, verify_meta=False)


def _labelled(labeller: Labeller, table: pd.DataFrame, ballot: Ballot, known: np.ndarray | None) -> pd.DataFrame:
    return table.assign(**{name: column.array for name, column in labeller.frame(table, ballot, known).items()})
