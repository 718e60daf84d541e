"""A model's labels for some rows, and what they would be with other votes."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from weaklabel.classifiers.labeller import LabelParts
from weaklabel.classifiers.socratic import SocraticClassifier
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.votes.container import Votes

_LEAST = 1e-300

# A part of a row's log scores that belongs to no one vote: its kind, the subset behind it, and the scores.
Extra = tuple[str, str | None, np.ndarray]


class Labels:
    """A label model's. ``marks`` is for those that take ``subset_marks``."""

    classifier: Any = None

    def __init__(self, model: BaseLabelModel, votes: Votes, marks: Any = None) -> None:
        self.model, self.votes, self._marks = model, votes, marks

    @cached_property
    def proba(self) -> np.ndarray:
        """The model's real output."""
        return self._predict(self.votes, self._marks)

    @property
    def opinion(self) -> np.ndarray:
        """The output, except that a row which the fit held at its gold has what the model would say itself."""
        return self.proba

    @property
    def of_label_model(self) -> "Labels":
        return self

    def with_votes(self, rows: np.ndarray, votes: Votes) -> np.ndarray:
        """The class of each of ``rows``, had it got these votes."""
        return self._predict(votes, None if self._marks is None else self._marks[rows]).argmax(axis=1)

    def parts(self, rows: np.ndarray) -> LabelParts:
        votes = self.votes[rows]
        evidence = self.model.evidence(votes)
        return LabelParts(votes, evidence, np.zeros((len(votes.cells), 0)), np.zeros_like(evidence.silence))

    def extras(self, row: int) -> list[Extra]:
        """What the output holds beyond ``parts``. Here that is each subset in turn."""
        if self._marks is None:
            return []
        marks, votes = self._marks[row] == 1, self.votes[row]
        counts = range(len(marks) + 1)
        scores = [logs(self._predict(votes, (marks & (np.arange(len(marks)) < n))[None])[0]) for n in counts]
        return [("subset", f"in subset {at}", scores[at + 1] - scores[at]) for at in np.flatnonzero(marks)]

    def _predict(self, votes: Votes, marks: Any) -> np.ndarray:
        model: Any = self.model
        return model.probabilities(votes) if marks is None else model.predict_proba(votes, subset_marks=marks)


class ClassifierLabels(Labels):
    """A classifier's: ``label_proba_`` for the rows that it was trained on, and ``label_proba`` for others."""

    def __init__(self, classifier: SocraticClassifier, X: Any, votes: Votes, difference_features: Any = None) -> None:
        super().__init__(classifier.label_model_, votes)
        self.classifier, self._X, self._difference_features = classifier, X, difference_features

    @cached_property
    def proba(self) -> np.ndarray:
        return self.classifier.label_proba_ if self.trained else self.opinion

    @cached_property
    def opinion(self) -> np.ndarray:
        return softmax(self._scored[1], axis=1)

    @cached_property
    def predicted(self) -> np.ndarray:
        """From the features alone."""
        return self.classifier.predict_proba(self._X)

    @cached_property
    def of_label_model(self) -> Labels:
        """From the votes alone."""
        return Labels(self.model, self.votes)

    @property
    def marks(self) -> np.ndarray:
        """Which rows are in each subset."""
        return self._scored[0]

    @cached_property
    def trained(self) -> bool:
        return self.classifier._was_trained_on(self.votes)

    def parts(self, rows: np.ndarray) -> LabelParts:
        marks, scores = self._scored
        return self.classifier._label_parts(self.votes[rows], marks[rows], scores[rows])

    def extras(self, row: int) -> list[Extra]:
        if not (self.trained and self.proba[row].max() == 1 and self.proba[row].min() == 0):
            return []
        return [("gold", None, logs(self.proba[row]) - logs(self.opinion[row]))]

    @cached_property
    def _scored(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's subset marks, and the log scores of ``opinion``."""
        _, marks, scores = self.classifier._label_scores(self._X, self.votes, self._difference_features)
        if self.trained:  # in training, the end model's view of a row came from the other folds
            free = np.count_nonzero(self.proba, axis=1) > 1
            scores = np.where(free[:, None], logs(self.proba), scores)
        return marks, scores


def logs(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(np.asarray(proba, float), _LEAST))


def leaders(proba: np.ndarray) -> np.ndarray:
    """Each row's most probable classes, which share a weight of 1."""
    leading = proba >= proba.max(axis=1, keepdims=True) - 1e-9
    return leading / leading.sum(axis=1, keepdims=True)


def lead(scores: np.ndarray) -> np.ndarray:
    """How far each row's best class is ahead of the next."""
    return np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]
