"""Linear models that are refitted on the same rows as the labels change.

A learner's scores are log likelihoods. The class balance of its labels is left out, so that a sum of several learners
counts that balance no more than once.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from weaklabel.classifiers.dual_ascent import Design, Solver
from weaklabel.classifiers.end_models import Blend, centred
from weaklabel.compiled import in_threads
from weaklabel.features.inputs import Matrix, dense

_SMOOTHING = 0.2  # of naive Bayes, in occurrences of a term of average frequency
_SMALLEST_CLASS = 0.5  # as a share of the mean class; naive Bayes fills a smaller one up with the average text
_TOLERANCE = 0.02
_AUXILIARY_C = 1.0


class Targets(NamedTuple):
    """What a learner is taught."""

    labels: np.ndarray  # (rows, classes)
    weights: np.ndarray  # (rows,)

    def without(self, rows: np.ndarray) -> "Targets":
        return Targets(self.labels, self.weights * ~rows)

    @property
    def log_balance(self) -> np.ndarray:
        return centred(np.log(self.weights @ self.labels + 0.5))


@dataclass(frozen=True)
class Linear:
    """Log scores ``matrix @ coefficients + intercepts``."""

    coefficients: np.ndarray  # (columns, classes)
    intercepts: np.ndarray  # (classes,)

    def scores(self, matrix: Matrix) -> np.ndarray:
        return matrix @ self.coefficients + self.intercepts

    def blend(self) -> Blend:
        return Blend.linear(self.coefficients, self.intercepts)


def weighted_sum(arrays: Iterable[np.ndarray], weights: Iterable[float]) -> np.ndarray:
    return np.asarray(sum(float(weight) * array for array, weight in zip(arrays, weights, strict=True)))


def weighted_model(models: Sequence[Linear], weights: Sequence[float] | np.ndarray, bias: np.ndarray) -> Linear:
    """The one model whose scores are the weighted sum of the models' scores, plus a bias for each class."""
    coefficients = weighted_sum((model.coefficients for model in models), weights)
    intercepts = weighted_sum((model.intercepts for model in models), weights)
    return Linear(coefficients, intercepts + bias)


class Learner(ABC):
    """Reads some ``columns`` of a matrix, whose rows are dealt into ``folds``."""

    def __init__(self, matrix: Matrix, columns: np.ndarray, folds: np.ndarray) -> None:
        self._width, self._columns, self._folds = matrix.shape[1], columns, folds
        self._matrix = matrix if len(columns) == self._width else matrix[:, columns]

    @abstractmethod
    def _solve(self, targets: Targets) -> Linear:
        """The model over this learner's own columns."""

    def fit(self, targets: Targets) -> Linear:
        """The model over all columns of the matrix."""
        own = self._solve(targets)
        if len(self._columns) == self._width:
            return own
        coefficients = np.zeros((self._width, len(own.intercepts)), np.float32)
        coefficients[self._columns] = own.coefficients
        return Linear(coefficients, own.intercepts)

    def held_out(self, targets: Targets, fold: int) -> np.ndarray:
        """The scores of one fold's rows, from a model that was taught the other rows."""
        model = self._solve(targets.without(self._folds == fold))
        return model.scores(self._rows_of(fold))

    def out_of_fold(self, targets: Targets) -> np.ndarray:
        """Every row's scores, each from a model that was not taught its fold."""
        scores = np.empty(targets.labels.shape)
        for fold in np.unique(self._folds):
            scores[self._folds == fold] = self.held_out(targets, fold)
        return scores

    def _rows_of(self, fold: int) -> Matrix:
        return self._matrix[np.flatnonzero(self._folds == fold)]


class NaiveBayes(Learner):
    """Multinomial naive Bayes on soft labels.

    A discriminative model finds the few terms that trigger the rules, and repeats the rules' mistakes. Naive Bayes
    weighs all terms alike, so it errs elsewhere.
    """

    def __init__(self, matrix: sparse.csr_array, columns: np.ndarray, folds: np.ndarray) -> None:
        super().__init__(matrix, columns, folds)
        values = np.asarray(self._matrix.data)
        self._scale = float(
            np.sqrt(len(folds) / (np.einsum("i,i->", values, values, dtype=float) or 1))
        )  # to rows of unit length, on average

    @cached_property
    def _blocks(self) -> dict[int, sparse.csr_array]:
        return {fold: Learner._rows_of(self, fold) for fold in np.unique(self._folds)}

    def _rows_of(self, fold: int) -> Matrix:
        return self._blocks[fold]

    def _solve(self, targets: Targets) -> Linear:
        return self._from_counts(self._matrix.T @ self._mass(targets))

    def out_of_fold(self, targets: Targets) -> np.ndarray:
        """Counts add up, so a fold's model is that of all the counts less the fold's own."""
        mass = self._mass(targets)
        counts = self._matrix.T @ mass
        scores = np.empty(mass.shape)

        def score_fold(fold: int) -> None:
            inside, block = self._folds == fold, self._blocks[fold]
            others = np.maximum(counts - block.T @ mass[inside], 0)
            scores[inside] = self._from_counts(others).scores(block)

        in_threads(score_fold, list(self._blocks))
        return scores

    def _mass(self, targets: Targets) -> np.ndarray:
        return np.multiply(targets.labels, self._scale * targets.weights[:, None], dtype=np.float32)

    def _from_counts(self, counts: np.ndarray) -> Linear:
        """From each term's mass in each class, shape (terms, classes). That table is large, so it is overwritten."""
        classes = counts.shape[1]
        by_term, by_class = np.einsum("tc->t", counts), np.einsum("tc->c", counts)
        if not by_class.any():
            return Linear(np.zeros_like(counts), np.zeros(classes))

        # A few rows tell little about a class. Taken at their word, they would claim every text that is unusual.
        filling = np.maximum(_SMALLEST_CLASS * by_class.mean() - by_class, 0)
        if filling.any():
            counts += np.outer(by_term / by_term.sum(), filling)
            by_class += filling

        # Classes are scaled to equal mass, or smoothing would credit every rare term to the smallest class.
        counts *= by_class.mean() / by_class
        counts += _SMOOTHING * np.sqrt((by_term + 1) / (by_term + 1).mean())[:, None]
        table = np.log(counts, out=counts)
        table -= np.einsum("tc->t", table)[:, None] / classes
        table *= self._scale
        return Linear(table, np.zeros(classes))


class Logistic(Learner):
    """``LogisticModel``, with each fit starting from the last."""

    def __init__(self, matrix: Matrix, columns: np.ndarray, folds: np.ndarray, classes: int, C: float) -> None:
        super().__init__(matrix, columns, folds)
        if self._matrix.size > np.prod(self._matrix.shape) / 2:  # a sparse matrix's size counts what it stores
            self._matrix = dense(self._matrix)  # so that the solver standardises the columns
        self._solver, self._C = Solver(Design.of(self._matrix), classes), C

    def _solve(self, targets: Targets) -> Linear:
        self._solver.solve(targets.labels, self._C * targets.weights, _TOLERANCE)
        coefficients, intercepts = self._solver.coefficients()
        return Linear(coefficients, intercepts - targets.log_balance)


def logistic_learners(matrix: Matrix, embedding: slice, folds: np.ndarray, classes: int, C: float) -> list[Learner]:
    """One for the embeddings, if there are any, after one for the rest. Beside many words they would count little."""
    columns = np.arange(matrix.shape[1])
    blocks = np.delete(columns, embedding), columns[embedding]
    return [Logistic(matrix, block, folds, classes, C) for block in blocks if len(block)]


def auxiliary_learners(matrix: Matrix, embedding: slice, folds: np.ndarray, classes: int) -> list[Learner]:
    """Naive Bayes for the counts, which are never negative and zero somewhere, and logistic ones for the rest."""
    if isinstance(matrix, np.ndarray):
        return logistic_learners(matrix, embedding, folds, classes, _AUXILIARY_C)
    rows, width = matrix.shape
    is_never_negative = np.bincount(matrix.indices[matrix.data < 0], minlength=width) == 0
    is_count = is_never_negative & (np.bincount(matrix.indices, minlength=width) < rows)
    is_number = ~is_count
    is_count[embedding] = is_number[embedding] = False

    learners: list[Learner] = [NaiveBayes(matrix, np.flatnonzero(is_count), folds)] if is_count.any() else []
    for block in np.flatnonzero(is_number), np.arange(width)[embedding]:
        if len(block):
            learners.append(Logistic(matrix, block, folds, classes, _AUXILIARY_C))
    return learners
