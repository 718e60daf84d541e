"""Weigh several views of the same rows against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

_WEIGHT_PENALTY, _BIAS_PENALTY, _VOTE_PENALTY = 10.0, 0.5, 1.0
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Stack:
    """Log scores ``bias + sum_v weights[v] * views[v] + vote indicators @ corrections``."""

    weights: np.ndarray
    bias: np.ndarray
    corrections: sparse.csr_array  # (cells, classes)

    def scores(self, views: Sequence[np.ndarray], cast: sparse.csr_array | None = None) -> np.ndarray:
        total = self.bias + sum(weight * view for weight, view in zip(self.weights, views, strict=True))
        return total if cast is None else total + (cast @ self.corrections).toarray()


def fit_stack(
    views: Sequence[np.ndarray], labels: np.ndarray, expected: Sequence[float], cast: sparse.csr_array | None = None
) -> Stack:
    """Minimise the log loss on ``labels``, with a prior that holds the weights near ``expected`` where rows are few.

    No weight is negative. ``cast`` holds the rows' vote indicators; each kind of vote among them gets a correction.
    """
    thinned = slice(None, None, len(labels) // _MOST_ROWS + 1)
    cast = sparse.csr_array((len(labels), 0)) if cast is None else cast
    stacked, labels, seen = np.stack([view[thinned] for view in views]), labels[thinned], np.unique(cast.indices)
    count, rows, k = stacked.shape
    flat, extra = stacked.reshape(count, -1), sparse.hstack([np.ones((rows, 1)), cast[thinned][:, seen]], format="csr")
    start = np.r_[expected, np.zeros(k + k * len(seen))]
    penalty = np.repeat([_WEIGHT_PENALTY, _BIAS_PENALTY, _VOTE_PENALTY], [count, k, k * len(seen)])
    # Scaling each parameter by its curvature takes L-BFGS there in a few dozen steps.
    unit = (penalty + np.r_[np.square(flat).sum(axis=1), np.repeat(extra.sum(axis=0), k)] / (4 * k)) ** -0.5

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        theta = scaled * unit
        log_proba = log_softmax((theta[:count] @ flat).reshape(rows, k) + extra @ theta[count:].reshape(-1, k), axis=1)
        errors, pull = np.exp(log_proba) - labels, penalty * (theta - start)
        gradient = np.r_[flat @ errors.ravel(), (extra.T @ errors).ravel()] + pull
        return pull @ (theta - start) / 2 - (labels * log_proba).sum(), gradient * unit

    bounds = [(0, None)] * count + [(None, None)] * (len(start) - count)
    options = {"maxiter": 100, "ftol": 1e-7}
    theta = unit * minimize(objective, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    places = np.repeat(seen, k), np.tile(np.arange(k), len(seen))
    return Stack(
        theta[:count], theta[count : count + k], sparse.csr_array((theta[count + k :], places), (cast.shape[1], k))
    )


def balancing_bias(scores: np.ndarray, balance: np.ndarray) -> np.ndarray:
    """What to add to log scores so that the mean probabilities equal ``balance``."""
    bias = np.zeros(len(balance))
    for _ in range(200):
        step = np.log(balance / np.maximum(softmax(scores + bias, axis=1).mean(axis=0), 1e-12))
        bias += step
        if np.abs(step).max() < 1e-3:
            break
    return bias
