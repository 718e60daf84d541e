"""What the Socratic loop needs from a classifier."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from weaklabel.errors import WeaklabelError
from weaklabel.storage.archive import Saveable

_FLOOR = 1e-3


class NoiseAwareModel(Saveable, BaseEstimator, ABC):
    """A classifier that minimises its expected loss under probabilistic labels. Classes are column positions.

    ``takes_raw_input``: it gets the rows themselves (an array of texts or images, or a frame) and not their features.
    ``costly``: a fit takes so long that the loop should ask for as few as it can.
    """

    takes_raw_input: bool = False
    costly: bool = False

    @abstractmethod
    def fit(self, X: Any, soft_labels: Any, sample_weight: Any = None) -> Self:
        """Learn from a (rows, classes) array of probabilities."""

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, shape (rows, classes)."""

    def _scores(self, X: Any) -> np.ndarray:
        """Log probabilities up to a constant per row. The floor tames models that claim certainty."""
        return centred(np.log(self.predict_proba(X) + _FLOOR))

    def predict(self, X: Any) -> np.ndarray:
        """The position of each row's most probable class."""
        return self.predict_proba(X).argmax(axis=1)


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
