"""Softmax regression on other models' log scores, with Gaussian priors that keep a few rows from changing much."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from weaklabel.compiled import one_blas_thread

_WEIGHT_PRECISION = 10.0  # of the prior on each model's weight
_MOST_CELLS = 400_000  # rows times classes


class Stack(NamedTuple):
    weights: np.ndarray  # for each model
    table: np.ndarray  # (indicators, classes)
    shifts: np.ndarray  # for each column of the pointers


def fit_stack(
    scores: Sequence[np.ndarray],
    labels: np.ndarray,
    expected: Sequence[float] | np.ndarray,
    indicators: sparse.csr_array | None = None,
    pointers: sparse.csr_array | None = None,
) -> Stack:
    """The parameters under which these log scores, of shape (rows, classes), best predict the ``labels``:

        weights @ scores + indicators @ table + (pointers @ shifts).reshape(rows, classes)

    An indicator has a parameter for every class. A pointer has one, and its line for each row and class says where
    that goes. The weights' prior has the mean ``expected``. All other priors are standard normal, so the size of an
    indicator or a pointer sets how far it may move the scores.
    """
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    classes = labels.shape[1]
    used = np.arange(0, len(labels), labels.size // _MOST_CELLS + 1)
    truth = np.ascontiguousarray(labels[used].T)  # classes first, since NumPy is slow along a short last axis
    flat = np.stack([each[used].T.ravel() for each in scores], dtype=float)
    marks = sparse.csr_array((len(used), 0)) if indicators is None else indicators[used]
    cells = (used * classes + np.arange(classes)[:, None]).ravel()
    arrows = sparse.csr_array((len(cells), 0)) if pointers is None else pointers[cells]
    marks_by_column, arrows_by_column = marks.T, arrows.T

    edges = np.cumsum([len(scores), marks.shape[1] * classes, arrows.shape[1]])
    prior_mean, precision = np.zeros(edges[-1]), np.ones(edges[-1])
    prior_mean[: len(scores)], precision[: len(scores)] = expected, _WEIGHT_PRECISION
    # L-BFGS needs few steps if each parameter is measured in about its standard error.
    sizes = np.r_[np.square(flat).sum(axis=1), marks.power(2).sum(axis=0).repeat(classes), arrows.power(2).sum(axis=0)]
    unit = (precision + sizes / (4 * classes)) ** -0.5

    def unpacked(point: np.ndarray) -> Stack:
        weights, table, shifts = np.split(point * unit, edges[:2])
        return Stack(weights, table.reshape(-1, classes), shifts)

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, table, shifts = unpacked(point)
        logits = (weights @ flat + arrows @ shifts).reshape(truth.shape) + (marks @ table).T
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        errors = odds / total - truth
        change = point * unit - prior_mean

        loss = np.log(total).sum() - np.vdot(truth, logits) + precision @ change**2 / 2
        parts = flat @ errors.ravel(), (marks_by_column @ errors.T).ravel(), arrows_by_column @ errors.ravel()
        return loss, (np.concatenate(parts) + precision * change) * unit

    options = {"maxiter": 100, "ftol": 1e-6}
    with one_blas_thread():
        found = minimize(loss_and_gradient, prior_mean / unit, jac=True, method="L-BFGS-B", options=options)
    return unpacked(found.x)
