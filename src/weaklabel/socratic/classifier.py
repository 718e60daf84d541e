"""Socratic learning as an estimator."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from weaklabel.end_models.logistic import LogisticModel
from weaklabel.end_models.wrapper import as_end_model
from weaklabel.features.binary import Cuts
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import as_rows, take
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.subsets import SubsetWeights
from weaklabel.socratic.parts import LabelParts
from weaklabel.socratic.subset import Subset
from weaklabel.storage.archive import Saveable
from weaklabel.storage.codec import stored
from weaklabel.votes.container import vote_codes, vote_rows, vote_sources
from weaklabel.votes.matching import as_votes


@stored("socratic_classifier")
class SocraticClassifier(Saveable, ClassifierMixin, BaseEstimator):
    """Trains an end model on a label model's output, and reports where the two disagree."""

    def __init__(
        self,
        classes: Iterable[Any] | None = None,
        *,
        end_model: Any = None,
        label_model: Any = None,
        features: Any = None,
        metric: Any = "auto",
        max_subsets: int = 10,
        refine: bool = True,
        random_state: int = 0,
    ) -> None:
        self.classes = classes
        self.end_model = end_model
        self.label_model = label_model
        self.features = features
        self.metric = metric
        self.max_subsets = max_subsets
        self.refine = refine
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        votes: Any,
        y: Any = None,
        *,
        X_valid: Any = None,
        y_valid: Any = None,
        votes_valid: Any = None,
        difference_features: Any = None,
    ) -> Self:
        rows, votes = as_rows(X), as_votes(votes, self.classes)
        model = LabelModel(votes.classes) if self.label_model is None else self.label_model
        self.label_model_ = model if hasattr(model, "classes_") else clone(model).fit(votes, y)
        self.classes_, self.warnings_, self.metric_ = (
            self.label_model_.classes_,
            self.label_model_.warnings_,
            "accuracy",
        )
        self.features_ = (DefaultFeatures() if self.features is None else clone(self.features)).fit(rows)
        matrix, proba = self.features_.transform(rows), self.label_model_.predict_proba(votes)
        self._end_model = LogisticModel() if self.end_model is None else as_end_model(self.end_model)
        inputs, covered = rows if self._end_model.takes_raw_input else matrix, np.flatnonzero(votes.has_votes)
        predicted = self._end_model.fit(take(inputs, covered), proba[covered]).predict_proba(inputs)
        self.label_proba_ = np.where(votes.has_votes[:, None], proba, predicted)
        agreement = proba[covered, predicted[covered].argmax(axis=1)]
        cuts = Cuts.learn(matrix)
        pull = cuts.apply(matrix)[covered].T @ (agreement.mean() - agreement)
        self._cuts = cuts[np.argsort(-pull)[: min(1, self.max_subsets)]]
        self._subset_weights = SubsetWeights.zeros(len(votes.sources), len(self._cuts))
        right, self.subsets_ = proba[vote_rows(votes), vote_codes(votes)], []
        for mark, column, threshold in zip(
            self._subset_marks(X).T, self._cuts.columns, self._cuts.thresholds, strict=True
        ):
            group, size = 2 * vote_sources(votes) + mark[vote_rows(votes)], 2 * len(votes.sources)
            cast = np.bincount(group, minlength=size)
            accuracy = np.bincount(group, right, size) / np.where(cast, cast, np.nan)
            named = self.features_ if self.features is None else DefaultFeatures().fit(matrix)
            condition = named._condition(int(column), ">", float(threshold))
            examples = np.flatnonzero(mark)[:5]
            self.subsets_.append(
                Subset(condition, int(mark.sum()), votes.sources, cast[1::2], accuracy[1::2], accuracy[::2], examples)
            )
        self._history = {"subsets": [0], "agreement": [agreement.mean()], "score": [np.nan], "chosen": [True]}
        return self

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(self._history)

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = as_rows(X)
        return self._end_model.predict_proba(
            rows if self._end_model.takes_raw_input else self.features_.transform(rows)
        )

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def label_proba(self, X: Any, votes: Any, *, difference_features: Any = None) -> np.ndarray:
        return softmax(self._label_parts(X, votes).scores, axis=1)

    def _subset_marks(self, X: Any, difference_features: Any = None) -> np.ndarray:
        return self._cuts.apply(self.features_.transform(as_rows(X))).toarray()

    def _label_parts(self, X: Any, votes: Any, difference_features: Any = None) -> LabelParts:
        votes = self.label_model_._matched(votes)
        evidence = self.label_model_._evidence(votes)
        view = np.log(self.predict_proba(X) + 1e-12) - evidence.scores(votes)
        subsets = self._subset_weights.parts(votes, self._subset_marks(X))
        return LabelParts(votes, evidence, subsets, view * ~votes.has_votes[:, None])
