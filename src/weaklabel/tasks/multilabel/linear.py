"""A logistic regression for each label, all in the same passes over the features.

It is the dual coordinate ascent of ``classifiers.dual_ascent``, with one change. Each label has its own prior variance
on each feature, in proportion to their correlation. A rare label is then learned from the few terms that mark it, which
an even penalty would drown among the rest.
"""

import numpy as np
from scipy import sparse
from scipy.special import logit

from weaklabel.classifiers.dual_ascent import INTERCEPT_FEATURE, Design
from weaklabel.compiled import kernel
from weaklabel.features.inputs import Matrix

_C = 2.0  # the inverse penalty
_PRIOR_ROWS = 3  # added to those that have a feature, so that one row shows little correlation
_FOLDS, _PASSES = 3, 4  # more of either changes no score on the benchmark by half a point
_LABELS_AT_ONCE = 64


def cross_fitted(matrix: Matrix, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The folds' mean coefficients and intercepts, and each row's log odds by the fold that did not see it.

    ``labels`` and ``weights`` are rows by labels. The rows must be in random order.
    """
    design, (rows, k) = Design.of(matrix), labels.shape
    width, fold = len(design.scale), np.arange(rows) % _FOLDS
    indices = design.indices if len(design.indices) else np.tile(np.arange(width, dtype=np.uint32), rows)
    scaled = sparse.csr_array((design.data, indices[: len(design.data)].view(np.int32), design.indptr), (rows, width))
    coefficients, intercepts, scores = np.zeros((width, k), np.float32), np.zeros(k), np.zeros((rows, k))
    for held in range(_FOLDS):
        seen, unseen = scaled[fold != held], scaled[fold == held]
        for some in (slice(first, first + _LABELS_AT_ONCE) for first in range(0, k, _LABELS_AT_ONCE)):
            slopes, bias = _fitted(seen, *(part[fold != held, some].astype(np.float32) for part in (labels, weights)))
            scores[fold == held, some] = unseen @ slopes + bias
            coefficients[:, some] += slopes / _FOLDS
            intercepts[some] += bias / _FOLDS
    coefficients *= design.scale.astype(np.float32)[:, None]
    return coefficients, intercepts - design.centre @ coefficients, scores


def _fitted(matrix: sparse.csr_array, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = ((weights * labels).sum(axis=0) + 0.5) / (weights.sum(axis=0) + 1)
    squares = np.bincount(matrix.indices, np.square(matrix.data), matrix.shape[1]).astype(np.float32)
    usual = _PRIOR_ROWS * squares.sum() / max(matrix.nnz, 1) + 1e-9
    variances = np.abs(matrix.T @ (weights * (labels - share)))
    variances *= ((squares + usual) ** -0.5)[:, None]
    variances *= matrix.shape[0] / (squares @ variances + 1e-9)  # rows have unit length on average, as in the core
    slopes, bias, duals = np.zeros_like(variances), logit(share), np.zeros_like(labels)
    lengths = matrix.power(2) @ variances + INTERCEPT_FEATURE**2
    rows, costs, rng = (matrix.data, matrix.indices, matrix.indptr), _C * weights, np.random.default_rng(0)
    for _ in range(_PASSES):
        _sweep(*rows, rng.permutation(len(labels)), labels, costs, lengths, variances, slopes, bias, duals)
    return slopes, bias


@kernel
def _sweep(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    lengths: np.ndarray,
    variances: np.ndarray,
    slopes: np.ndarray,
    bias: np.ndarray,
    duals: np.ndarray,
) -> None:
    """Each step is Newton's on Jaakkola and Jordan's quadratic bound of the loss, so it never overshoots."""
    k = len(bias)
    scores, step = np.empty(k, np.float32), np.empty(k, np.float32)
    for row in order:
        scores[:] = bias
        for at in range(indptr[row], indptr[row + 1]):
            value, line = data[at], slopes[indices[at]]
            for y in range(k):
                scores[y] += value * line[y]
        for y in range(k):
            p, cost = 1 / (1 + np.exp(-scores[y])), costs[row, y]
            bend = (p - 0.5) / scores[y] if abs(scores[y]) > 0.01 else 0.25
            step[y] = (cost * (labels[row, y] - p) - duals[row, y]) / (1 + cost * lengths[row, y] * bend)
            duals[row, y] += step[y]
            bias[y] += INTERCEPT_FEATURE**2 * step[y]
        for at in range(indptr[row], indptr[row + 1]):
            value, line, variance = data[at], slopes[indices[at]], variances[indices[at]]
            for y in range(k):
                line[y] += value * variance[y] * step[y]
