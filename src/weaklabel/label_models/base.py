"""What every label model does the same way."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.label_models.display import Displayed
from weaklabel.storage.model_files import Saveable
from weaklabel.votes.class_order import warn_if_read_as_sorted
from weaklabel.votes.classes import Classes, class_array, encode_gold
from weaklabel.votes.container import Votes, row_starts, vote_count, vote_sources
from weaklabel.votes.matching import as_votes, match_sources
from weaklabel.votes.output import label_frame
from weaklabel.votes.tallies import chance_right, source_totals

_ESTIMATES = "accuracy_", "coverage_", "class_balance_"
_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class Evidence:
    """A model's log scores in parts: a row's score is ``prior + silence[row]`` plus its rows of ``votes``."""

    prior: np.ndarray  # (classes,)
    votes: np.ndarray  # (votes, classes), in the order of vote_rows
    silence: np.ndarray  # (rows, classes): what the row's abstentions say together

    def scores(self, votes: Votes) -> np.ndarray:
        count = vote_count(votes)
        by_row = sparse.csr_array((np.ones(count), np.arange(count), row_starts(votes)), shape=(len(votes), count))
        return self.prior + self.silence + by_row @ self.votes


def _counted(votes: Votes, proba: np.ndarray) -> dict[str, np.ndarray]:
    if np.shape(proba) != (shape := (len(votes), len(votes.classes))):
        raise WeaklabelError(f"probabilities must return a row per row and a column per class, {shape}.")
    cast = source_totals(votes)
    agreeing = np.bincount(vote_sources(votes), chance_right(votes, proba), len(cast))
    estimates = agreeing / np.where(cast, cast, np.nan), cast / len(votes), proba[votes.has_votes].mean(axis=0)
    return dict(zip(_ESTIMATES, estimates, strict=True))


def check_any_votes(count: int) -> None:
    if not count:
        raise WeaklabelError("There are no votes at all: every source abstains on every row.")


class BaseLabelModel(Saveable, Displayed, BaseEstimator):
    """Subclass this to write a label model: define ``probabilities``, and ``learn`` if it has parameters.

    Both get ``Votes`` with the classes and sources of the fit, in the same order. The constructor takes ``classes``
    and, as in scikit-learn, only stores its arguments.

    Fitted, every label model has ``classes_``, ``sources_``, ``class_balance_``, ``warnings_`` and, per source,
    ``coverage_`` and ``accuracy_``: the estimated share of its votes that are right, NaN if it never voted. Unless
    ``learn`` sets the estimates, they are counted against the model's own labels.
    """

    class_balance_: np.ndarray
    coverage_: np.ndarray
    accuracy_: np.ndarray

    def __init__(self, classes: Iterable[Any] | None = None) -> None:
        self.classes = classes

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str] | None:
        """Set the parameters, and return any warnings. ``gold`` holds positions in the classes, or -1 if unknown."""
        return None

    def probabilities(self, votes: Votes) -> np.ndarray:
        """Shape (rows, classes). A row's must depend on that row alone."""
        if type(self).evidence is BaseLabelModel.evidence:
            raise WeaklabelError(f"{type(self).__name__} needs a method probabilities(self, votes).")
        return softmax(self.evidence(votes).scores(votes), axis=1)

    def evidence(self, votes: Votes) -> Evidence:
        """The log scores in parts, for explanations. By default no part is put down to a single vote."""
        k, logs = len(votes.classes), np.log(np.maximum(self.probabilities(votes), _LEAST_PROBABILITY))
        return Evidence(np.zeros(k), np.zeros((vote_count(votes), k)), logs)

    def fit(self, votes: Any, y: Any = None) -> Self:
        """Learn from votes. ``y`` holds gold for some rows, with None, NaN or -1 for the others."""
        votes, gold = self._training_input(votes, y)
        for name in _ESTIMATES:
            self.__dict__.pop(name, None)
        notes = self.learn(votes, gold) or []
        if not all(hasattr(self, name) for name in _ESTIMATES):
            self.__dict__.update(_counted(votes, self.probabilities(votes)) | self.__dict__)
        self._remember(votes)
        self._warn(notes)
        return self

    def predict_proba(self, votes: Any) -> np.ndarray:
        """Class probabilities, shape (rows, classes)."""
        matched = self.matched(votes)
        warn_if_read_as_sorted(self.classes_)
        return self.probabilities(matched)

    def predict(self, votes: Any) -> np.ndarray:
        """The most probable class of each row. ``label`` also says which rows had no votes."""
        codes = self.predict_proba(votes).argmax(axis=1)
        return self.classes_[codes]

    def label(self, votes: Any) -> pd.DataFrame:
        """A frame with ``weak_label``, one ``p_<class>`` per class and ``has_votes``."""
        matched = self.matched(votes)
        return self._labelled(votes, matched, self.probabilities(matched))

    def _training_input(self, votes: Any, y: Any) -> tuple[Votes, np.ndarray | None]:
        votes = as_votes(votes, self.classes)
        check_any_votes(vote_count(votes))
        return votes, None if y is None else encode_gold(y, votes.classes, len(votes))

    def _labelled(self, votes: Any, matched: Votes, proba: np.ndarray) -> pd.DataFrame:
        frame = label_frame(proba, matched.classes, matched.has_votes)
        index = votes.index if isinstance(votes, pd.DataFrame) else matched.row_ids
        return frame if index is None else frame.set_axis(index)

    def _remember(self, votes: Votes) -> None:
        self.classes_, self.sources_, self._named = class_array(votes.classes), votes.sources, votes.named

    def _warn(self, notes: list[str]) -> None:
        self.warnings_ = notes
        for note in notes:
            warnings.warn(note, WeaklabelWarning, stacklevel=3)

    @property
    def class_names(self) -> Classes:
        if not hasattr(self, "classes_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return tuple(self.classes_.tolist())

    def matched(self, votes: Any) -> Votes:
        """Votes in any form, with the classes and sources of the fit."""
        return match_sources(as_votes(votes, self.class_names), self.sources_, self._named)
