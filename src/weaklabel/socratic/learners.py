"""Refit end models on the same rows, again and again, with changing labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from weaklabel.end_models.base import NoiseAwareModel, centred
from weaklabel.end_models.bayes import bayes_weights
from weaklabel.end_models.blend import Inputs
from weaklabel.end_models.dual_ascent import Design, Solver
from weaklabel.end_models.logistic import LogisticModel, linear_model
from weaklabel.features.inputs import take

_FOLD_TOLERANCE, _FINAL_TOLERANCE = 0.03, 0.005


class Learner(ABC):
    @abstractmethod
    def fit(self, labels: np.ndarray, weights: np.ndarray, fold: int | None = None) -> NoiseAwareModel:
        """A new fitted model. ``fold`` says which earlier fit is most like this one."""


class LogisticLearner(Learner):
    """Starts each fit from the last one of its fold."""

    def __init__(self, model: LogisticModel, matrix: Any) -> None:
        self.model, self.design = model, Design.of(matrix)
        self.solvers: dict[int | None, Solver] = {}

    def fit(self, labels: np.ndarray, weights: np.ndarray, fold: int | None = None) -> NoiseAwareModel:
        if fold not in self.solvers:
            self.solvers[fold] = Solver(self.design, labels.shape[1])
        tolerance = _FINAL_TOLERANCE if fold is None else _FOLD_TOLERANCE
        return LogisticModel(C=self.model.C)._refit(self.solvers[fold], labels, weights, tolerance)


class BayesLearner(Learner):
    """Reads the columns that are counts: never negative, and zero somewhere."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        rows, width = matrix.shape
        negative = np.bincount(matrix.indices[matrix.data < 0], minlength=width)
        self.counted = (negative == 0) & (np.bincount(matrix.indices, minlength=width) < rows)
        squares = np.square(matrix.data[self.counted[matrix.indices]], dtype=float)
        self.matrix, self.scale = matrix, np.sqrt(rows / (squares.sum() or rows))

    def fit(self, labels: np.ndarray, weights: np.ndarray, fold: int | None = None) -> NoiseAwareModel:
        mass = (labels * weights[:, None]).astype(np.float32)
        coefficients = np.zeros((len(self.counted), labels.shape[1]), np.float32)
        coefficients[self.counted] = self.scale * bayes_weights((self.matrix.T @ mass)[self.counted] * self.scale)
        return linear_model(coefficients, log_balance(labels, weights))


class AnyLearner(Learner):
    def __init__(self, model: NoiseAwareModel, inputs: Any) -> None:
        self.model, self.inputs = model, inputs

    def fit(self, labels: np.ndarray, weights: np.ndarray, fold: int | None = None) -> NoiseAwareModel:
        used = np.flatnonzero(weights)
        if not len(used):  # a fold of a tiny table can hold every row that has a label
            used, weights = np.arange(len(weights)), np.ones(len(weights))
        return clone(self.model).fit(take(self.inputs, used), labels[used], weights[used])


def learner_for(model: NoiseAwareModel, inputs: Inputs) -> Learner:
    if type(model) is LogisticModel:
        return LogisticLearner(model, inputs.matrix)
    return AnyLearner(model, inputs.for_model(model))


def log_balance(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return centred(np.log(weights @ labels + 0.5))


class Views:
    """An end model and, on sparse features, naive Bayes beside it, with the folds on which they are scored."""

    def __init__(self, model: NoiseAwareModel, inputs: Inputs, folds: np.ndarray) -> None:
        self.model, self.inputs, self.folds = model, inputs, folds
        self.learners = [learner_for(model, inputs)]
        if sparse.issparse(inputs.matrix):
            self.learners.append(BayesLearner(inputs.matrix))
        self.held_out = {int(fold): inputs.take(np.flatnonzero(folds == fold)) for fold in np.unique(folds)}

    def __len__(self) -> int:
        return len(self.learners)

    def fit(self, labels: np.ndarray, weights: np.ndarray, fold: int | None = None) -> list[NoiseAwareModel]:
        return [learner.fit(labels, weights, fold) for learner in self.learners]

    def out_of_fold(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each row's log scores from models that did not see it, shape (views, rows, classes)."""
        scores = np.empty((len(self), *labels.shape))
        for fold, inputs in self.held_out.items():
            scores[:, self.folds == fold] = scores_of(self.fit(labels, weights * (self.folds != fold), fold), inputs)
        return scores


def scores_of(models: Sequence[NoiseAwareModel], inputs: Inputs) -> np.ndarray:
    """Log scores, shape (models, rows, classes)."""
    return np.stack([model._scores(inputs.for_model(model)) for model in models])
