"""One classifier for all labels, taught by the multi-label model."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.end_models import LogisticModel
from weaklabel.classifiers.training_set import Reader
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import as_samples
from weaklabel.io.fields import stored
from weaklabel.io.model_files import Saveable
from weaklabel.tasks.multilabel.model import MultiLabelModel, with_gold
from weaklabel.tasks.multilabel.votes import read_gold


@stored("multilabel_classifier", "classes features classes_ label_model_ coef_ intercept_", reader="_reader")
class MultiLabelClassifier(Saveable, BaseEstimator):
    """Learns every label from the same features, and so labels rows that no source has seen.

    ``X`` is texts, a table or a matrix, and the votes' rows are positions in it. Votes and gold are as for
    ``MultiLabelModel``. ``features`` is any transformer, by default ``DefaultFeatures()``.
    """

    def __init__(self, classes: Iterable[Any] | None = None, *, features: Any = None) -> None:
        self.classes = classes
        self.features = features

    def fit(self, X: Any, votes: Any, y: Any = None) -> Self:
        rows = as_samples(X)
        model = MultiLabelModel(self.classes).fit(votes, y, rows=rows.shape[0])
        gold = None if y is None else read_gold(y, tuple(model.classes_.tolist()))
        labels = with_gold(model.predict_proba(votes, rows.shape[0]).to_numpy(), gold)
        self._reader = Reader(DefaultFeatures() if self.features is None else clone(self.features))
        matrix = self._reader.learn_matrix(rows)
        fits = [LogisticModel(C=30).fit(matrix, np.column_stack([1 - label, label])) for label in labels.T]
        self.coef_ = np.hstack([np.diff(fit.coef_) for fit in fits])
        self.intercept_ = np.concatenate([np.diff(fit.intercept_) for fit in fits])
        self.label_model_, self.classes_ = model, model.classes_
        return self

    def predict_proba(self, X: Any) -> pd.DataFrame:
        """The probability of each label from the features alone, as rows by labels."""
        check_is_fitted(self)
        odds = self._reader.inputs(as_samples(X)).matrix @ self.coef_ + self.intercept_
        return pd.DataFrame(expit(odds), columns=self.classes_)

    def predict(self, X: Any) -> pd.DataFrame:
        """Whether each label is likelier than not, as rows by labels."""
        return self.predict_proba(X) >= 0.5

    def label_proba(self, X: Any, votes: Any) -> pd.DataFrame:
        """The probabilities from the votes and the features together."""
        alone = self.predict_proba(X)
        return (alone + self.label_model_.predict_proba(votes, len(alone))) / 2
