"""The default end model."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from weaklabel.end_models.base import NoiseAwareModel, check_soft_labels
from weaklabel.end_models.dual_ascent import Design, Solver
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.inputs import as_matrix
from weaklabel.storage.fields import stored

_TOLERANCE = 1e-3


@stored("logistic_model", "C coef_ intercept_")
class LogisticModel(NoiseAwareModel):
    """Logistic regression that minimises the expected log loss under soft labels (the paper's Eq. 2, summed per row).

    Rows are scaled to unit length on average, so ``C``, the inverse penalty, means the same for any features.
    """

    def __init__(self, *, C: float = 3.0) -> None:
        self.C = C

    def fit(self, X: Any, soft_labels: Any, sample_weight: Any = None) -> Self:
        matrix = as_matrix(X)
        labels, weights = check_soft_labels(soft_labels, sample_weight, matrix.shape[0])
        return self._refit(Solver(Design.of(matrix), labels.shape[1]), labels, weights, _TOLERANCE)

    def _refit(self, solver: Solver, labels: np.ndarray, weights: np.ndarray, tolerance: float) -> Self:
        if not 0 < self.C < np.inf:
            raise WeaklabelError(f"C must be a positive number; got {self.C!r}.")
        if not solver.solve(labels, self.C * weights, tolerance):
            warnings.warn("The logistic regression did not converge. Lower C.", WeaklabelWarning, stacklevel=3)
        self.coef_, self.intercept_ = solver.coefficients()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._scores(X), axis=1)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        matrix = as_matrix(X)
        if matrix.shape[1] != len(self.coef_):
            raise WeaklabelError(f"X has {matrix.shape[1]:,} columns; the model has {len(self.coef_):,}.")
        return matrix @ self.coef_ + self.intercept_


def linear_model(coefficients: np.ndarray, intercepts: np.ndarray) -> LogisticModel:
    """A fitted model with these weights, however they were found."""
    model = LogisticModel()
    model.coef_, model.intercept_ = coefficients.astype(np.float32), intercepts.astype(float)
    return model
