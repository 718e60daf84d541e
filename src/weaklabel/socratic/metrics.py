"""The measures that a classifier can be tuned for, and the decision rule that suits each."""

import numpy as np
from scipy.special import log_softmax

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
    k = scores.shape[1]
    if metric == "log_loss":
        return float(log_softmax(scores, axis=1)[np.arange(len(gold)), gold].mean())
    predicted = scores.argmax(axis=1)
    right, actual, claimed = (np.bincount(codes, minlength=k) for codes in (gold[predicted == gold], gold, predicted))
    f1 = 2 * right / np.maximum(actual + claimed, 1)
    by_metric = {
        "accuracy": right.sum() / len(gold),
        "balanced_accuracy": (right[actual > 0] / actual[actual > 0]).mean(),
        "f1": f1[_rarer(actual)],
        "macro_f1": f1[actual + claimed > 0].mean(),
    }
    return float(by_metric[metric])


def decision_shift(metric: str, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What to add to log scores so that the most probable class is the best answer under ``metric``.

    ``truth`` holds class probabilities for the same rows. Expected counts are much steadier than a few gold rows.
    """
    shift, balance = np.zeros(scores.shape[1]), truth.mean(axis=0)
    if metric == "balanced_accuracy":
        return -np.log(np.maximum(balance, balance.max() * np.exp(-2 * _LARGEST_SHIFT)))
    if metric in ("f1", "macro_f1"):
        for code in [_rarer(balance)] if metric == "f1" else range(len(shift)):
            lead = scores[:, code] - np.delete(scores, code, axis=1).max(axis=1)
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
