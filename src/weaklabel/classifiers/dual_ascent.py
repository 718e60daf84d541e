"""Softmax regression on soft labels by stochastic dual coordinate ascent.

It minimises ``|W|^2 / 2 + sum_i cost_i * cross_entropy(label_i, softmax(W' x_i))``. At the optimum
``W = sum_i x_i dual_i'`` with ``dual_i = cost_i * (label_i - p_i)``, and each step makes that true of one row.
The number of passes depends on ``cost * |x|^2`` alone, not on the size or conditioning of the data, and the duals of an
earlier fit are a valid start for any new labels and costs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weaklabel.compiled import in_place_kernel
from weaklabel.features.inputs import Matrix

INTERCEPT_FEATURE = 0.5  # the intercept is the weight of a constant feature, so that steps stay row by row
_MOST_PASSES = 500


@dataclass(frozen=True)
class Design:
    """Rows as the solver reads them: ``(X - centre) * scale``, with a mean squared length of one.

    Sparse columns share one scale, which keeps rare terms weak. Dense ones are standardised, and have no indices.
    """

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        rows, width = matrix.shape
        if not isinstance(matrix, np.ndarray):
            length = np.sqrt(np.einsum("i,i->", matrix.data, matrix.data, dtype=float) / rows) or 1.0
            data, indices = (
                matrix.data / np.float32(length),
                matrix.indices.astype(np.int32, copy=False).view(np.uint32),
            )
            return cls(data, indices, matrix.indptr.astype(np.int64), np.zeros(width), np.full(width, 1 / length))
        centre, varies = matrix.mean(axis=0, dtype=float), np.ptp(matrix, axis=0) > 0
        data = matrix - centre.astype(np.float32)
        spread = np.sqrt(np.einsum("ij,ij->j", data, data, dtype=float) * varies.sum() / rows)
        scale = np.divide(1, spread, out=np.zeros(width), where=varies)
        data *= scale.astype(np.float32)
        return cls(data.ravel(), np.empty(0, np.uint32), np.arange(rows + 1) * width, centre, scale)


class Solver:
    """Keeps its state between calls to ``solve``, so that a refit on similar labels takes a few passes."""

    def __init__(self, design: Design, classes: int) -> None:
        self.design = design
        # Scores sum to zero, so of two classes the second needs no weights of its own.
        self.weights = np.zeros((len(design.scale) + 1, 1 if classes == 2 else classes), np.float32)
        self.duals = np.zeros((len(design.indptr) - 1, classes), np.float32)

    def solve(self, labels: np.ndarray, costs: np.ndarray, tolerance: float) -> bool:
        """Whether the probabilities came within ``tolerance`` (root mean square) of their optimality condition."""
        design, rng = self.design, np.random.default_rng(0)
        labels, costs = np.ascontiguousarray(labels, float), np.ascontiguousarray(costs, float)
        active = np.flatnonzero((costs > 0) | self.duals.any(axis=1))
        classes, every_column = self.duals.shape[1], np.arange(len(design.scale), dtype=np.uint32)
        # The kernel allocates nothing, so it is given its working arrays.
        room = every_column, np.zeros(classes, np.float32), np.zeros(classes, np.float32), np.zeros((4, classes))
        for _ in range(_MOST_PASSES):
            rng.shuffle(active)
            gap = _sweep(
                design.data, design.indices, design.indptr, active, labels, costs, self.weights, self.duals, *room
            )
            if gap <= tolerance**2 * costs.sum():
                return True
        return False

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights for the original columns, shape (columns, classes), and the intercepts."""
        weights = np.hstack([self.weights, -self.weights]) if self.weights.shape[1] == 1 else self.weights
        offsets = np.einsum("c,cy->y", self.design.centre * self.design.scale, weights[:-1])
        return weights[:-1] * self.design.scale.astype(np.float32)[:, None], INTERCEPT_FEATURE * weights[-1] - offsets


@in_place_kernel
def _sweep(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    duals: np.ndarray,
    every_column: np.ndarray,
    scores: np.ndarray,
    step: np.ndarray,
    scratch: np.ndarray,
) -> float:
    free = weights.shape[1]
    gap = 0.0
    for row in order:
        values = data[indptr[row] : indptr[row + 1]]
        columns = indices[indptr[row] : indptr[row + 1]] if len(indices) else every_column
        length, total = np.float32(INTERCEPT_FEATURE**2), np.float32(INTERCEPT_FEATURE) * weights[-1, 0]
        if free == 1:
            for at in range(len(values)):
                length += values[at] * values[at]
                total += values[at] * weights[columns[at], 0]
            scores[0], scores[1] = total, -total
        else:
            for y in range(free):
                scores[y] = INTERCEPT_FEATURE * weights[-1, y]
            for at in range(len(values)):
                value, column = values[at], columns[at]
                length += value * value
                for y in range(free):
                    scores[y] += value * weights[column, y]
        gap += _row_step(scores, float(length), labels[row], costs[row], duals[row], step, scratch)
        for y in range(free):
            weights[-1, y] += INTERCEPT_FEATURE * step[y]
        if free == 1:
            total = step[0]
            for at in range(len(values)):
                weights[columns[at], 0] += values[at] * total
        else:
            for at in range(len(values)):
                value, column = values[at], columns[at]
                for y in range(free):
                    weights[column, y] += value * step[y]
    return gap


@in_place_kernel
def _row_step(
    scores: np.ndarray,
    length: float,
    label: np.ndarray,
    cost: float,
    dual: np.ndarray,
    step: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """Solve ``dual + step = cost * (label - softmax(scores + length * step))`` by Newton's method, in place.

    Returns how far the row was from that before.
    """
    classes, gap = len(scores), 0.0
    if cost == 0:
        for y in range(classes):
            gap += abs(dual[y])
            step[y], dual[y] = -dual[y], 0
        return gap
    p, residual, damping, move = scratch[0], scratch[1], scratch[2], scratch[3]
    for y in range(classes):
        step[y] = 0
    for iteration in range(50):
        top, total, along, across, largest = -np.inf, 0.0, 0.0, 0.0, 0.0
        for y in range(classes):
            p[y] = scores[y] + length * step[y]
            top = max(top, p[y])
        for y in range(classes):
            p[y] = np.exp(p[y] - top)
            total += p[y]
        for y in range(classes):  # the sums have loops of their own, so that the divisions are vectorised
            p[y] /= total
            residual[y] = cost * (label[y] - p[y]) - dual[y] - step[y]
            damping[y] = 1 / (1 + cost * length * p[y])
        for y in range(classes):
            along += p[y] * damping[y] * residual[y]
            across += p[y] * damping[y]
            gap += (iteration == 0) * residual[y] ** 2
        coupling = cost * length * along / across
        for y in range(classes):  # the Jacobian is diagonal plus rank one
            move[y] = damping[y] * (residual[y] + coupling * p[y])
            largest = max(largest, length * abs(move[y]))
        for y in range(classes):  # the softmax is close to linear only over short distances
            step[y] += move[y] / max(1.0, largest)
        if largest < 0.25:
            break
    for y in range(classes):
        dual[y] += step[y]
    return gap / cost
