"""Linear base learners that are refitted on the same rows with changing labels, and how to weigh their opinions.

A learner's scores are log likelihoods: the class balance of its labels is left out, so that a sum of several counts
it no more than once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from weaklabel.classifiers.dual_ascent import Design, Solver
from weaklabel.classifiers.end_models import Blend, centred
from weaklabel.features.inputs import Matrix

_SMOOTHING = 0.2
_TOLERANCE = 0.02
_WEIGHT_PENALTY = 5.0
_MOST_STACKED_CELLS = 400_000


def log_balance(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return centred(np.log(weights @ labels + 0.5))


class Learner(ABC):
    """Reads some ``columns`` of a matrix."""

    def __init__(self, matrix: Matrix, columns: np.ndarray) -> None:
        self.width, self.columns = matrix.shape[1], columns
        self.matrix: Any = matrix if len(columns) == self.width else matrix[:, columns]

    @abstractmethod
    def solve(self, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, shape (columns, classes), and the intercepts."""

    def out_of_fold(self, labels: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Each row's scores from a model that did not see it. Rows of fold -1 only teach, and are left out."""
        scored = folds[folds >= 0]
        scores = np.empty((len(scored), labels.shape[1]))
        for fold in np.unique(scored):
            model = Linear(*self.solve(labels, weights * (folds != fold)))
            scores[scored == fold] = model.scores(self.matrix[np.flatnonzero(folds == fold)])
        return scores


class NaiveBayes(Learner):
    """Multinomial, on soft labels.

    A discriminative model finds the few terms that trigger the rules, and repeats the rules' mistakes. Naive Bayes
    weighs all terms alike, so it errs elsewhere.
    """

    def __init__(self, matrix: Matrix, columns: np.ndarray) -> None:
        super().__init__(matrix, columns)
        self.scale = float(np.sqrt(matrix.shape[0] / (np.square(self.matrix.data, dtype=float).sum() or 1)))
        self.by_term, self.lengths = self.matrix.T.tocsr(), self.scale * self.matrix.sum(axis=1, dtype=float)

    def solve(self, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The table of terms by classes is large, so its sums come from the rows, and it is changed in place."""
        k, mass = labels.shape[1], (weights * self.lengths) @ labels
        if not mass.any():
            return np.zeros((len(self.columns), k), np.float32), np.zeros(k)
        frequency = self.by_term @ (self.scale * weights).astype(np.float32) + 1
        smoothing = _SMOOTHING * np.sqrt(frequency / frequency.mean())
        # Classes are scaled to equal mass first, or smoothing would credit every rare term to the smallest class.
        evened = mass.mean() / np.maximum(mass, 1e-9)
        total = evened * mass + smoothing.sum(dtype=float)
        lessons = np.multiply(labels, weights[:, None], dtype=np.float32)
        lessons *= (self.scale * evened).astype(np.float32)
        table = self.by_term @ lessons
        table += smoothing[:, None]
        table /= total.astype(np.float32)
        np.log(table, out=table)
        table -= table @ np.full((k, 1), 1 / k, np.float32)
        table *= self.scale
        return table, np.zeros(k)


class Logistic(Learner):
    """``LogisticModel``, with each fit starting from the last."""

    def __init__(self, matrix: Matrix, columns: np.ndarray, classes: int, C: float) -> None:
        super().__init__(matrix, columns)
        if sparse.issparse(self.matrix) and self.matrix.nnz > np.prod(self.matrix.shape) / 2:
            self.matrix = self.matrix.toarray()  # so that the solver standardises the columns
        self.solver, self.C = Solver(Design.of(self.matrix), classes), C

    def solve(self, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.solver.solve(labels, self.C * weights, _TOLERANCE)
        coefficients, intercepts = self.solver.coefficients()
        return coefficients, intercepts - log_balance(labels, weights)


def logistic_learners(matrix: Matrix, embedding: slice, classes: int, C: float) -> list[Learner]:
    """Embeddings get a learner of their own, as beside many words they would count for little."""
    columns = np.arange(matrix.shape[1])
    blocks = np.delete(columns, embedding), columns[embedding]
    return [Logistic(matrix, block, classes, C) for block in blocks if len(block)]


def witness_learners(matrix: Matrix, embedding: slice, classes: int, C: float) -> list[Learner]:
    """Naive Bayes for the counts, which are never negative and zero somewhere, and logistic ones for the rest."""
    if isinstance(matrix, np.ndarray):
        return logistic_learners(matrix, embedding, classes, C)
    rows, width = matrix.shape
    is_count = np.bincount(matrix.indices[matrix.data < 0], minlength=width) == 0
    is_count &= np.bincount(matrix.indices, minlength=width) < rows
    is_number = ~is_count
    is_count[embedding] = is_number[embedding] = False
    blocks = np.flatnonzero(is_number), np.arange(width)[embedding]
    counted = [NaiveBayes(matrix, np.flatnonzero(is_count))] if is_count.any() else []
    return [*counted, *(Logistic(matrix, block, classes, C) for block in blocks if len(block))]


class Linear(NamedTuple):
    """Log scores ``matrix @ coefficients + intercepts``."""

    coefficients: np.ndarray
    intercepts: np.ndarray

    def scores(self, matrix: Matrix) -> np.ndarray:
        return matrix @ self.coefficients + self.intercepts

    def blend(self) -> Blend:
        return Blend.linear(self.coefficients, self.intercepts)


def fitted(learner: Learner, labels: np.ndarray, weights: np.ndarray) -> Linear:
    """The learner's model over all columns of its matrix."""
    if len(learner.columns) == learner.width:
        return Linear(*learner.solve(labels, weights))
    coefficients = np.zeros((learner.width, labels.shape[1]), np.float32)
    coefficients[learner.columns], intercepts = learner.solve(labels, weights)
    return Linear(coefficients, intercepts)


def summed(models: Sequence[Linear], shares: Any, bias: Any = 0.0) -> Linear:
    return Linear(
        weighted([m.coefficients for m in models], shares), weighted([m.intercepts for m in models], shares) + bias
    )


def weighted(views: Iterable[np.ndarray], shares: Any) -> np.ndarray:
    return reduce(iadd, (float(share) * view for share, view in zip(shares, views, strict=True)))


def fit_stacking(
    views: Sequence[np.ndarray], labels: np.ndarray, expected: Sequence[float], marks: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """The shares and the table for which ``weighted(views, shares) + marks @ table`` best predicts ``labels``.

    No share is negative. Gaussian priors hold the shares near ``expected``, and the table near zero with variance 1.
    """
    thinned = slice(None, None, labels.size // _MOST_STACKED_CELLS + 1)
    marks = sparse.csr_array((len(labels), 0)) if marks is None else marks
    # Classes come first from here on, since NumPy is slow along a short last axis.
    flat = np.stack([view[thinned].T.ravel() for view in views])
    labels, marks = labels[thinned].T.copy(), marks[thinned]
    count, (k, rows), entries = len(views), labels.shape, len(labels) * marks.shape[1]
    start, penalty = np.r_[expected, np.zeros(entries)], np.repeat([_WEIGHT_PENALTY, 1], [count, entries])
    # Scaling each parameter by its curvature takes L-BFGS there in a few dozen steps.
    unit = (penalty + np.r_[np.square(flat).sum(axis=1), np.repeat(marks.power(2).sum(axis=0), k)] / (4 * k)) ** -0.5

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        theta = scaled * unit
        scores = (theta[:count] @ flat).reshape(k, rows) + (marks @ theta[count:].reshape(-1, k)).T
        scores -= scores.max(axis=0)
        odds, pull = np.exp(scores), penalty * (theta - start)
        total = odds.sum(axis=0)
        errors, loss = odds / total - labels, np.log(total).sum() - np.vdot(labels, scores)
        gradient = np.r_[flat @ errors.ravel(), (errors @ marks).T.ravel()] + pull
        return pull @ (theta - start) / 2 + loss, gradient * unit

    theta = unit * _minimum(objective, start / unit, count)
    return theta[:count], theta[count:].reshape(-1, k)


def _minimum(objective: Callable[[np.ndarray], tuple[float, np.ndarray]], point: np.ndarray, shares: int) -> np.ndarray:
    """While any of the first ``shares`` entries comes out negative, the lowest is held at zero and the rest refitted.

    SciPy reads bounds one by one, which for a table of many votes and classes takes five times as long as the fit.
    """
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    def of_free(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(point)
        return loss, gradient * free

    free, options = np.ones(len(point)), {"maxiter": 100, "ftol": 1e-6}
    while True:
        point = free * minimize(of_free, point * free, jac=True, method="L-BFGS-B", options=options).x
        if not (point[:shares] < 0).any():
            return point
        free[point[:shares].argmin()] = 0
