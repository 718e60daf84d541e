"""Work out a pipeline's promise of precision, by judging its labels on random gold that is held out of the fit."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import astuple

import numpy as np
import pandas as pd

from weaklabel.classifiers.acceptance import (
    JudgedRows,
    Promise,
    Threshold,
    check_share,
    confidence_in,
    find_threshold,
    position_of,
)
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.tables.row_identity import row_keys
from weaklabel.tasks.models import Models
from weaklabel.votes.annotations import rows_with
from weaklabel.votes.classes import Classes, ClassName
from weaklabel.votes.partitioned import Sample

Precision = float | Mapping[ClassName, float]  # for all rows, or as in {"spam": 0.95} for those of one class

_FOLDS = 5
_LEAST_DISTINCT = 4 * _FOLDS
_MOST_OTHER_ROWS = 1_500  # held out beside the gold, since the candidate thresholds are quantiles of held-out rows


def parse_precision(text: str) -> Precision:
    """From the option ``--precision``, which is like 0.95 or spam=0.95."""
    label, _, number = text.rpartition("=")
    try:
        share = float(number)
    except ValueError:
        raise WeaklabelError(f"--precision is a share, as in 0.95 or for one class spam=0.95; got {text!r}.") from None
    check_share(share, "--precision")
    return {label: share} if label else share


def check_precision(precision: Precision, classes: Classes) -> tuple[float, int | None]:
    """The share, and the position of the class that it is asked for."""
    if not isinstance(precision, Mapping):
        return check_share(precision, "precision"), None
    if len(precision) != 1:
        raise WeaklabelError(
            f"precision is a share, or one class and its share, as in {{'spam': 0.95}}; got {precision}."
        )
    ((label, share),) = precision.items()
    return check_share(share, "precision"), position_of(label, classes)


def make_promise(models: Models, sample: Sample, precision: Precision) -> Promise:
    """The thresholds for models that were fitted on this sample.

    Each fifth of the random gold is labelled by models that were fitted without its rows. Hiding only the gold would
    not do: a classifier that has seen a row's votes is right there more often than on the new rows of ``predict``.
    """
    share, label = check_precision(precision, models.task.classes)
    folds = list(_cross_fitted(models, sample))

    def threshold(uses_votes: bool) -> Threshold:
        parts = [_judged(refitted, part, label, uses_votes) for part, refitted in folds]
        if not parts:
            return Threshold(np.inf, 0)
        return find_threshold(JudgedRows(*map(np.concatenate, zip(*map(astuple, parts), strict=True))), share)

    return Promise(share, label, threshold(True), None if models.classifier is None else threshold(False))


def _cross_fitted(models: Models, sample: Sample) -> Iterator[tuple[Sample, Models]]:
    """Each fold of the rows with random gold and of some without gold, with models that never saw those rows."""
    rng = np.random.default_rng(0)
    gold_rows = rng.permutation(np.flatnonzero(sample.random_gold))
    if len(gold_rows) < _FOLDS:  # too few to promise anything
        return
    without_gold = rng.permutation(np.flatnonzero(~sample.known))
    held_out = np.append(gold_rows, without_gold[: min(len(without_gold) // 2, _MOST_OTHER_ROWS)])
    keys = _keys_of_copies(models, sample)
    folds = pd.factorize(keys[held_out])[0] % _FOLDS
    for fold in range(_FOLDS):
        rows = np.sort(held_out[folds == fold])
        with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the whole fit has given them
            refitted = models.fitted(sample[np.flatnonzero(~np.isin(keys, keys[rows]))])
        yield sample[rows], refitted


def _keys_of_copies(models: Models, sample: Sample) -> np.ndarray:
    """A key for each row, which its copies share. A classifier that has learned one copy knows them all.

    Where the features take only a few values, as a category does, new rows will repeat them too, and none is a copy.
    """
    keys = row_keys(sample.table, models.columns)
    return keys if len(np.unique(keys[sample.random_gold])) >= _LEAST_DISTINCT else np.arange(len(sample))


def _judged(models: Models, sample: Sample, label: int | None, uses_votes: bool) -> JudgedRows:
    task, rows = models.task, len(sample)
    output = models.output(sample.table, sample.votes if uses_votes else None)
    predictions = output.predictions
    confidence = np.array(confidence_in(label, output.confidence, predictions), float)
    gold = task.gold_annotations(task.no_gold(rows) if sample.gold is None else sample.gold, sample.table)
    if label is None:  # gold about only some of a row's labels cannot show that all are right
        return JudgedRows(confidence, np.asarray(gold.judged.all(axis=1)), gold.rows_right(predictions))
    given = predictions[predictions["label"] == label]
    return JudgedRows(confidence, gold.judged[:, label].copy(), ~rows_with(given[~gold.confirms(given)], rows))
