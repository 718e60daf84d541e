"""One classifier for all labels, taught by the multi-label model."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.training_set import Reader
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Matrix, as_samples
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.multilabel.calibration import curve
from weaklabel.tasks.multilabel.linear import cross_fitted
from weaklabel.tasks.multilabel.model import MultiLabelModel, with_gold
from weaklabel.tasks.multilabel.votes import read_gold

_GOLD_WEIGHT = 3.0  # of a cell, beside one that the votes label


@stored("multilabel_classifier", "classes features classes_ label_model_ coef_ intercept_ bounds_", reader="_reader")
class MultiLabelClassifier(Saveable, BaseEstimator):
    """Learns every label from the same features, and so labels rows that no source has seen.

    ``X`` is texts, a table or a matrix, and the votes' rows are positions in it. Votes and gold are as for
    ``MultiLabelModel``. ``features`` is any transformer, by default ``DefaultFeatures()``.

    A label's log odds run between its two ``bounds_``, as ``expit(features @ coef_ + intercept_)`` runs from 0 to 1.
    """

    def __init__(self, classes: Iterable[Any] | None = None, *, features: Any = None) -> None:
        self.classes = classes
        self.features = features

    def fit(self, X: Any, votes: Any, y: Any = None) -> Self:
        rows = as_samples(X)
        model = MultiLabelModel(self.classes).fit(votes, y, rows=rows.shape[0])
        matched = model.matched(votes, rows.shape[0])
        gold = np.full(matched.is_voted.shape, -1, np.int8) if y is None else read_gold(y, matched.classes)
        proba, is_voted = with_gold(expit(model.log_odds(matched)), gold), matched.is_voted | (gold >= 0)
        weights = np.where(gold >= 0, _GOLD_WEIGHT, is_voted | model.has_rules_)
        self._reader = Reader(DefaultFeatures() if self.features is None else clone(self.features))
        matrix = self._reader.learn_matrix(rows)
        order = _shuffled(matrix, proba)
        self._reader.learn_extension(rows, matrix[order])
        matrix, proba, weights = self._reader.extended(rows, matrix)[order], proba[order], weights[order]
        coefficients, intercepts, scores = cross_fitted(matrix, proba >= 0.5, weights)
        labels = zip(scores.T, proba.T, is_voted[order].T, weights.T > 0, model.prevalence_, strict=True)
        curves = np.array([curve(own[at], p[at], voted[at], share) for own, p, voted, at, share in labels])
        self.coef_, self.intercept_ = coefficients * np.float32(curves[:, 0]), intercepts * curves[:, 0] + curves[:, 1]
        self.bounds_, self.label_model_, self.classes_ = curves[:, 2:].T, model, model.classes_
        return self

    def predict_proba(self, X: Any) -> pd.DataFrame:
        """The probability of each label from the features alone, as rows by labels."""
        check_is_fitted(self)
        scores, (low, high) = self._reader.inputs(as_samples(X)).matrix @ self.coef_ + self.intercept_, self.bounds_
        return pd.DataFrame(expit(low + (high - low) * expit(scores)), columns=self.classes_)

    def predict(self, X: Any) -> pd.DataFrame:
        """Whether each label is likelier than not, as rows by labels."""
        return self.predict_proba(X) >= 0.5

    def label_proba(self, X: Any, votes: Any) -> pd.DataFrame:
        """The label model's probability where a label has votes on a row, and the classifier's where it has none."""
        alone = self.predict_proba(X)
        matched = self.label_model_.matched(votes, len(alone))
        return alone.mask(matched.is_voted, expit(self.label_model_.log_odds(matched)))


def _shuffled(matrix: Matrix, proba: np.ndarray) -> np.ndarray:
    """A random order that follows each row's content, so that reordering the input changes no fold."""
    rng = np.random.default_rng(0)
    keys = [np.float32(part @ rng.standard_normal(part.shape[1])) for part in (proba.sum(axis=1)[:, None], matrix)]
    return np.lexsort(keys)[rng.permutation(len(proba))]
