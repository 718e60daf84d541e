"""What an end model must do, the linear one, and the form in which a fitted one answers."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.dual_ascent import Design, Solver
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.inputs import as_matrix, take
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable

_FLOOR = 1e-3  # saved models' answers depend on it
_TOLERANCE = 1e-3


class NoiseAwareModel(Saveable, BaseEstimator, ABC):
    """A classifier that minimises its expected loss under probabilistic labels. Classes are column positions.

    ``takes_raw_input``: it gets the rows themselves (an array of texts or images, or a frame) and not their features.
    ``costly``: a fit takes so long that it is done only once.
    """

    takes_raw_input: bool = False
    costly: bool = False

    @abstractmethod
    def fit(self, X: Any, soft_labels: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from a (rows, classes) array of probabilities."""

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, shape (rows, classes)."""

    def predict(self, X: Any) -> np.ndarray:
        """Pick each row's most probable class.

        Parameters
        ----------
        X : rows
            In the form that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
            The position of each row's class among the columns of the soft labels.

        Examples
        --------
        >>> import weaklabel as wl
        >>> model = wl.LogisticModel().fit([[0.0], [1.0]], [[0.9, 0.1], [0.2, 0.8]])
        >>> model.predict([[0.1], [0.9]]).tolist()
        [0, 1]
        """
        return self.predict_proba(X).argmax(axis=1)

    def _log_scores(self, X: Any) -> np.ndarray:
        """Log probabilities up to a constant per row. The floor tames models that claim certainty."""
        return centred(np.log(self.predict_proba(X) + _FLOOR))


def centred(scores: np.ndarray) -> np.ndarray:
    """Log scores that sum to zero over the classes."""
    return scores - scores.mean(axis=-1, keepdims=True)


def check_soft_labels(soft_labels: Any, sample_weight: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels and the row weights as arrays of floats."""
    labels = np.asarray(soft_labels, float)
    if labels.ndim != 2 or len(labels) != rows or labels.shape[1] < 2:
        raise WeaklabelError(f"soft_labels needs {rows:,} rows and a column per class; got shape {labels.shape}.")
    if not (np.all(labels >= 0) and np.allclose(labels.sum(axis=1), 1, atol=1e-3)):
        raise WeaklabelError("Each row of soft_labels must hold probabilities that sum to 1.")
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (rows,) or not np.all(np.isfinite(weights) & (weights >= 0)) or not weights.any():
        raise WeaklabelError(f"sample_weight needs {rows:,} numbers, none negative and not all zero.")
    return labels, weights


@stored("logistic_model", "C coef_ intercept_")
class LogisticModel(NoiseAwareModel):
    """Logistic regression that minimises the expected log loss under soft labels.

    This is Eq. 2 of the Socratic learning paper, summed over the rows.

    Parameters
    ----------
    C : float, default=3.0
        The inverse of the penalty. Rows are scaled to unit length on average, so it means the same for any features.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features, n_classes)
        The weight of each feature for each class.
    intercept_ : ndarray of shape (n_classes,)
        The bias of each class.

    Examples
    --------
    >>> import weaklabel as wl
    >>> model = wl.LogisticModel().fit([[0.0], [1.0]], [[0.9, 0.1], [0.2, 0.8]])
    >>> model.predict([[0.9]]).tolist()
    [1]
    """

    def __init__(self, *, C: float = 3.0) -> None:
        self.C = C

    def fit(self, X: Any, soft_labels: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from probabilistic labels.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.
        soft_labels : array-like of shape (n_rows, n_classes)
            Each row's probabilities, which add up to 1.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.LogisticModel().fit([[0.0], [1.0]], [[0.9, 0.1], [0.2, 0.8]]).coef_.shape
        (1, 2)
        """
        matrix = as_matrix(X)
        labels, weights = check_soft_labels(soft_labels, sample_weight, matrix.shape[0])
        if not 0 < self.C < np.inf:
            raise WeaklabelError(f"C must be a positive number; got {self.C!r}.")
        solver = Solver(Design.of(matrix), labels.shape[1])
        if not solver.solve(labels, self.C * weights, _TOLERANCE):
            warnings.warn("The logistic regression did not converge. Lower C.", WeaklabelWarning, stacklevel=2)
        self.coef_, self.intercept_ = solver.coefficients()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each row's class probabilities.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow those of the soft labels.

        Examples
        --------
        >>> import weaklabel as wl
        >>> model = wl.LogisticModel().fit([[0.0], [1.0]], [[0.9, 0.1], [0.1, 0.9]])
        >>> model.predict_proba([[0.5]]).round(1).tolist()
        [[0.5, 0.5]]
        """
        return softmax(self._log_scores(X), axis=1)

    def _log_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        matrix = as_matrix(X)
        if matrix.shape[1] != len(self.coef_):
            raise WeaklabelError(f"X has {matrix.shape[1]:,} columns; the model has {len(self.coef_):,}.")
        return matrix @ self.coef_ + self.intercept_


class Inputs(NamedTuple):
    """The same rows as given and as features."""

    rows: Any
    matrix: Any

    def for_model(self, model: NoiseAwareModel) -> Any:
        return self.rows if model.takes_raw_input else self.matrix

    def take(self, picked: np.ndarray) -> "Inputs":
        matrix = take(self.matrix, picked)
        return Inputs(matrix if self.rows is self.matrix else take(self.rows, picked), matrix)


@stored("blend", "members weights bias")
@dataclass(frozen=True, eq=False)
class Blend:
    """Its log scores are ``bias`` plus the weighted log scores of the members."""

    members: list[NoiseAwareModel]
    weights: list[float]
    bias: np.ndarray

    @classmethod
    def linear(cls, coefficients: np.ndarray, intercepts: np.ndarray) -> Self:
        """One ``LogisticModel`` with these weights, however they were found."""
        model = LogisticModel()
        model.coef_, model.intercept_ = np.asarray(coefficients, np.float32), intercepts.astype(float)
        return cls([model], [1.0], np.zeros(len(intercepts)))

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Log scores, shape (rows, classes)."""
        total = self.bias
        for member, weight in zip(self.members, self.weights, strict=True):
            total = total + weight * member._log_scores(inputs.for_model(member))
        return total
