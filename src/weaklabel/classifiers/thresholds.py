"""The measures that a classifier can be tuned for, and the decision rule that suits each."""

import warnings

import numpy as np
from scipy.special import softmax

from weaklabel.errors import WeaklabelError, suggestion

METRICS = ("accuracy", "balanced_accuracy", "f1", "macro_f1", "log_loss")
SHIFTED = ("balanced_accuracy", "f1", "macro_f1")  # for these the most probable class is not the best answer
_SKEWED = 0.4
_LARGEST_SHIFT = 3.0


def check_metric(metric: str) -> None:
    if not isinstance(metric, str) or metric not in ("auto", *METRICS):
        raise WeaklabelError(f"{metric!r} is not a metric. {suggestion(metric, ('auto', *METRICS))}")


def resolve_metric(metric: str, balance: np.ndarray) -> str:
    """``auto`` is F1 for two skewed classes, where accuracy rewards ignoring the rare one, and otherwise accuracy."""
    if metric == "auto":
        return "f1" if len(balance) == 2 and balance.min() < _SKEWED else "accuracy"
    return "macro_f1" if metric == "f1" and len(balance) > 2 else metric


def measure(metric: str, scores: np.ndarray, gold: np.ndarray) -> float:
    """Higher is better, so log loss is negated. ``f1`` is that of the rarer class."""
    if not len(gold):
        return np.nan
    from sklearn import metrics  # slow to load, and only gold needs it

    codes, predicted = np.arange(scores.shape[1]), scores.argmax(axis=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a few gold rows often lack a class
        if metric == "log_loss":
            return -float(metrics.log_loss(gold, softmax(scores.astype(float), axis=1), labels=codes))
        if metric in ("f1", "macro_f1"):
            counted = [_rarer(np.bincount(gold, minlength=2))] if metric == "f1" else None
            return float(metrics.f1_score(gold, predicted, labels=counted, average="macro"))
        return float(getattr(metrics, f"{metric}_score")(gold, predicted))


def decision_shift(metric: str, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What to add to log probabilities so that the highest is the best label under ``metric``.

    ``truth`` holds class probabilities for the same rows. Expected counts are much steadier than a few gold rows.
    """
    shift = np.zeros(scores.shape[1])
    if metric not in SHIFTED:
        return shift
    balance = truth.mean(axis=0)
    if metric == "balanced_accuracy":
        return -np.log(np.maximum(balance, balance.max() * np.exp(-2 * _LARGEST_SHIFT)))
    if metric in ("f1", "macro_f1"):
        second, best = np.partition(scores, -2, axis=1)[:, -2:].T
        for code in [_rarer(balance)] if metric == "f1" else range(len(shift)):
            lead = scores[:, code] - np.where(scores[:, code] == best, second, best)
            shift[code] = np.clip(-_best_cut(lead, truth[:, code]), -_LARGEST_SHIFT, _LARGEST_SHIFT)
    return shift


def _rarer(sizes: np.ndarray) -> int:
    return int(sizes[1] <= sizes[0])


def _best_cut(lead: np.ndarray, truth: np.ndarray) -> float:
    """The threshold on ``lead`` with the highest expected F1, midway between two distinct values."""
    values, group = np.unique(-lead, return_inverse=True)
    if len(values) < 2:
        return 0.0
    f1 = np.cumsum(np.bincount(group, truth)) / (np.cumsum(np.bincount(group)) + truth.sum())
    best = f1[:-1].argmax()
    return -float(values[best] + values[best + 1]) / 2
