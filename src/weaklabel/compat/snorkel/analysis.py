"""Scores of predictions against gold, and the rows behind each kind of error."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics as scores

from weaklabel.compat.snorkel.utils import filter_labels, to_int_label_array
from weaklabel.errors import WeaklabelError, WeaklabelWarning, suggestion
from weaklabel.votes.classes import ABSTAIN

__all__ = ["Scorer", "get_label_buckets", "get_label_instances", "metric_score"]


def _f1(golds: np.ndarray, preds: np.ndarray, **options: Any) -> float:
    if golds.max() > 1 and "average" not in options:
        raise WeaklabelError("f1 not supported for multiclass labels. Use 'f1_micro' or 'f1_macro'.")
    return scores.f1_score(golds, preds, **options)


def _roc_auc(golds: np.ndarray, probs: np.ndarray, **options: Any) -> float:
    if np.shape(probs)[1:] != (2,):
        raise WeaklabelError(f"roc_auc needs the probabilities of two classes; got shape {np.shape(probs)}.")
    return scores.roc_auc_score(golds, np.asarray(probs)[:, 1], **options)


METRICS: dict[str, Callable[..., Any]] = {
    "accuracy": scores.accuracy_score,
    "coverage": lambda preds: np.mean(preds != ABSTAIN),
    "precision": scores.precision_score,
    "recall": scores.recall_score,
    "f1": _f1,
    "f1_micro": partial(scores.f1_score, average="micro"),
    "f1_macro": partial(scores.f1_score, average="macro"),
    "fbeta": partial(scores.fbeta_score, beta=1.0),
    "matthews_corrcoef": scores.matthews_corrcoef,
    "roc_auc": _roc_auc,
}
_INPUTS = {"coverage": ("preds",), "roc_auc": ("golds", "probs")}


def check_metric(name: str) -> str:
    if name not in METRICS:
        raise WeaklabelError(f"{name!r} is not a metric. {suggestion(name, METRICS)}")
    return name


def metric_score(
    golds: np.ndarray | None = None,
    preds: np.ndarray | None = None,
    probs: np.ndarray | None = None,
    metric: str = "accuracy",
    filter_dict: Mapping[str, Sequence[int]] | None = None,
    **kwargs: Any,
) -> float:
    """One metric, with ``kwargs`` for scikit-learn. ``filter_dict``, as in ``{"preds": [-1]}``, leaves rows out."""
    needed = _INPUTS.get(check_metric(metric), ("golds", "preds"))
    given = {"golds": golds, "preds": preds}
    given = {name: None if labels is None else to_int_label_array(labels) for name, labels in given.items()}
    given["probs"] = probs
    unknown = [name for name in filter_dict or () if name not in given]
    if unknown:
        raise WeaklabelError(f"filter_dict must only include 'golds', 'preds' and 'probs'; got {unknown[0]!r}.")
    absent = [name for name in needed if given[name] is None]
    if absent:
        raise WeaklabelError(f"The metric {metric!r} requires access to {absent[0]}. Pass {absent[0]}=.")
    kept = filter_labels(given, filter_dict or {})
    if not len(kept[needed[0]]):
        raise WeaklabelError(f"No row is left to score with {metric!r}.")
    return float(METRICS[metric](*(kept[name] for name in needed), **kwargs))


class Scorer:
    """Several metrics at once. The named ones, except coverage, skip rows whose gold or prediction abstains.

    A custom metric takes golds, preds and probs, and returns a score or a dict of scores.
    """

    def __init__(
        self,
        metrics: Sequence[str] | None = None,
        custom_metric_funcs: Mapping[str, Callable[..., Any]] | None = None,
        abstain_label: int | None = -1,
    ) -> None:
        skipped = None if abstain_label is None else {name: [abstain_label] for name in ("golds", "preds")}
        self.abstain_label = abstain_label
        self.metrics: dict[str, Callable[..., Any]] = {
            name: partial(metric_score, metric=check_metric(name), filter_dict=None if name == "coverage" else skipped)
            for name in metrics or ()
        }
        self.metrics.update(custom_metric_funcs or {})

    def score(
        self, golds: np.ndarray, preds: np.ndarray | None = None, probs: np.ndarray | None = None
    ) -> dict[str, float]:
        """Each metric's score, by its name."""
        if not len(golds):
            raise WeaklabelError("Cannot score empty labels.")
        results = {name: metric(golds, preds, probs) for name, metric in self.metrics.items()}
        groups = (result if isinstance(result, dict) else {name: result} for name, result in results.items())
        return {name: score for group in groups for name, score in group.items()}

    def score_slices(
        self, S: np.recarray, golds: np.ndarray, preds: np.ndarray, probs: np.ndarray, as_dataframe: bool = False
    ) -> Any:
        """The scores "overall" and for each field of ``S``, on the rows where that field is not 0."""
        if len({len(S), len(golds), len(preds), len(probs)}) > 1:
            raise WeaklabelError("S, golds, preds and probs must have the same number of elements.")
        slices = {"overall": np.ones(len(S), bool)} | {name: S[name] != 0 for name in S.dtype.names or ()}
        table = {name: self.score(golds[rows], preds[rows], probs[rows]) for name, rows in slices.items()}
        return pd.DataFrame(table).T if as_dataframe else table


def get_label_buckets(*y: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
    """The positions of the rows that have each combination of labels, one label from each array."""
    columns = list(map(to_int_label_array, y))
    if len(set(map(len, columns))) != 1:
        raise WeaklabelError(f"The arrays need the same number of elements; got {list(map(len, columns))}.")
    combinations, first, bucket = np.unique(np.column_stack(columns), return_index=True, return_inverse=True, axis=0)
    rows = np.split(np.argsort(bucket.ravel(), kind="stable"), np.cumsum(np.bincount(bucket.ravel())))
    return {tuple(combinations[number].tolist()): rows[number] for number in np.argsort(first)}


def get_label_instances(bucket: tuple[int, ...], x: np.ndarray, *y: np.ndarray) -> np.ndarray:
    """The rows of ``x`` whose labels, one from each array, are those of ``bucket``."""
    if len(bucket) != len(y):
        raise WeaklabelError(f"Number of lists ({len(y)}) and of labels in the bucket ({len(bucket)}) must be equal.")
    if len(x) != len(y[0]):
        raise WeaklabelError(f"Number of rows in x ({len(x):,}) and of labels ({len(y[0]):,}) must be equal.")
    rows = get_label_buckets(*y).get(tuple(bucket))
    if rows is None:
        warnings.warn(f"No row has the labels {bucket}.", WeaklabelWarning, stacklevel=2)
        return np.array([])
    return np.asarray(x)[rows]
