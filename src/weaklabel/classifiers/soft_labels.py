"""Small operations on probabilistic labels, which have the shape (rows, classes)."""

import numpy as np

from weaklabel.label_models.weights import softmax_in_place

_SHARPNESS = 3.0
_LARGEST_BIAS = 8.0


def probabilities(scores: np.ndarray) -> np.ndarray:
    """The softmax of each row of log scores."""
    return softmax_in_place(np.array(scores, float))


def sharpened(scores: np.ndarray, balance: np.ndarray | None = None) -> np.ndarray:
    """What a learner is taught, from log scores. It would take the spread of timid labels for the class balance."""
    return probabilities(with_balance(_SHARPNESS * scores, balance))


def hardened(scores: np.ndarray) -> np.ndarray:
    """Each row's best classes, which share a weight of 1."""
    best = scores >= scores.max(axis=1, keepdims=True) - 1e-9
    return best / best.sum(axis=1, keepdims=True)


def with_balance(scores: np.ndarray, balance: np.ndarray | None) -> np.ndarray:
    return scores if balance is None else scores + balancing_bias(scores, balance)


def balancing_bias(scores: np.ndarray, balance: np.ndarray | None) -> np.ndarray:
    """What to add to log scores so that their probabilities have the mean ``balance``, or come nearest to it."""
    bias = np.zeros(scores.shape[1])
    if balance is None:
        return bias
    for _ in range(100):
        step = np.log(balance / np.maximum(probabilities(scores + bias).mean(axis=0), 1e-12))
        bias = np.clip(bias + step, -_LARGEST_BIAS, _LARGEST_BIAS)
        if np.abs(step).max() < 1e-3:
            break
    return bias


def kappa(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's kappa between two sets of labels: 0 is the agreement of chance, and 1 is full agreement."""
    if not len(first):
        return 0.0
    observed = (first * second).sum(axis=1).mean()
    by_chance = first.mean(axis=0) @ second.mean(axis=0)
    return float((observed - by_chance) / max(1 - by_chance, 1e-9))
