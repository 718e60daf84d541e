"""A pipeline's score on gold, which never counts a row whose gold the scored models were fitted with."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, WeaklabelWarning, warn
from weaklabel.pipeline.driver import models_of, seen_gold, sources_fitted, vote_in_memory, vote_list_columns
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.tables.partitions import Table
from weaklabel.votes.annotations import f1_score, on_rows
from weaklabel.votes.partitioned import draw_sample, has_gold

if TYPE_CHECKING:
    from weaklabel.pipeline.estimator import Pipeline

_FOLDS = 3


def score_on_gold(
    pipeline: "Pipeline", table: Table, predictions: pd.DataFrame, gold: np.ndarray, sample_weight: Any
) -> float:
    """The score of the pipeline's ``predictions`` for a table."""
    known = has_gold(gold)
    if not known.any():
        raise WeaklabelError("y has no gold for these rows, so there is nothing to score against.")
    truth = models_of(pipeline).task.gold_annotations(gold, table)
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    seen = seen_gold(pipeline, table)
    seen = np.zeros(len(known), bool) if seen is None else seen & known
    if 2 * seen.sum() <= known.sum():
        return f1_score(predictions, truth.without(seen), weights)
    try:
        refitted = _cross_fitted(pipeline, table, gold, seen)
    except WeaklabelError as error:
        warn(f"The pipeline was fitted with this gold, and a refit without it failed, so it has no score. {error}")
        return float("nan")
    return f1_score(pd.concat([on_rows(predictions, ~seen), refitted]), truth, weights)


def _cross_fitted(pipeline: "Pipeline", table: Table, gold: np.ndarray, seen: np.ndarray) -> pd.DataFrame:
    """The predictions for the ``seen`` rows, each by models that were fitted on this table without its gold."""
    models = models_of(pipeline)
    own = {*(pipeline.sources.names if pipeline.sources else ())}
    if not vote_list_columns(pipeline) and not own >= set(sources_fitted(pipeline)):
        raise WeaklabelError("It needs the votes that were passed to fit. Score it on other rows, or use Analysis.")
    voted = vote_in_memory(pipeline, table, SourceOptions(max_calls=0), refit=False)  # a score buys no new replies
    sample = replace(draw_sample(voted, len(table), 0), gold=gold)
    found = []
    for rows in np.array_split(np.random.default_rng(0).permutation(np.flatnonzero(seen)), min(_FOLDS, seen.sum())):
        with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the first fit has given them
            refitted = models.fitted(sample.without_gold(rows))
        part = sample[rows]
        predictions = refitted.predict(part.table, part.votes if models.classifier is None else None)
        found.append(predictions.assign(row=rows[predictions["row"]]))
    return pd.concat(found)
