"""The generative models of the Socratic paper."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from weaklabel.errors import WeaklabelError
from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.label_models.papers.likelihood import maximise_likelihood
from weaklabel.storage.fields import stored
from weaklabel.votes.class_order import check_class_order
from weaklabel.votes.classes import check_balance
from weaklabel.votes.container import Votes, vote_sources
from weaklabel.votes.tallies import cell_counts, chance_right, source_totals


@stored(
    "data_programming",
    "classes class_balance accuracy_ coverage_ class_balance_ classes_ sources_ warnings_",
    parameters="_parameters",
    named="_named",
)
class DataProgramming(BaseLabelModel):
    """Eq. 1 of the Socratic paper: one accuracy per source, fitted by maximum marginal likelihood.

    ``weights_`` holds what each source's vote adds to the log score of its class: twice the paper's phi.
    A class prior and a free rate of abstention are added to the printed model.
    """

    def __init__(self, classes: Iterable[Any] | None = None, *, class_balance: Any = None) -> None:
        self.classes = classes
        self.class_balance = class_balance

    @property
    def weights_(self) -> np.ndarray:
        return self._parameters.weights[:, 0]

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        return self._fit_marked(votes, gold, np.zeros((len(votes), 0), bool))

    def _fit_marked(self, votes: Votes, gold: np.ndarray | None, marks: np.ndarray) -> list[str]:
        balance = None if self.class_balance is None else check_balance(self.class_balance, votes.classes)
        self._parameters, converged = maximise_likelihood(votes, marks, gold, balance)
        proba, cast = softmax(self._evidence(votes, marks).scores(votes), axis=1), source_totals(votes)
        if gold is not None:
            proba[gold >= 0] = np.eye(len(votes.classes))[gold[gold >= 0]]
        right = np.bincount(vote_sources(votes), chance_right(votes, proba), len(cast))
        self.accuracy_, self.coverage_ = right / np.where(cast, cast, np.nan), cast / len(votes)
        self.class_balance_ = np.exp(self._parameters.log_prior)
        notes = [] if converged else ["The fit has not converged; the votes say little about some of the weights."]
        if np.count_nonzero(cast) < 3:
            notes.append("Accuracies cannot be learned from fewer than three sources that vote. Add sources or gold.")
        vote_share = cell_counts(votes).sum(axis=0) / cast.sum()
        if (proba.mean(axis=0) < vote_share / 20).any():
            notes.append(
                "The fit gives almost no rows to a class that gets votes, as maximum likelihood does on dependent "
                "rules. Give class_balance, or use LabelModel."
            )
        return notes

    def _evidence(self, votes: Votes, marks: np.ndarray | None = None) -> Evidence:
        subsets = self._parameters.weights.shape[1] - 1
        return self._parameters.evidence(votes, np.zeros((len(votes), subsets), bool) if marks is None else marks)


@stored(
    "augmented_data_programming",
    "classes class_balance accuracy_ coverage_ class_balance_ classes_ sources_ warnings_",
    parameters="_parameters",
    named="_named",
)
class AugmentedDataProgramming(DataProgramming):
    """Eq. 8 of the Socratic paper: each subset of the rows shifts each source's weight.

    ``subset_marks`` has a column per subset that says which rows are in it. On a row, source ``j`` weighs
    ``weights_[j] + subset_weights_[j] @ marks``. Without subsets this is ``DataProgramming``.
    """

    @property
    def subset_weights_(self) -> np.ndarray:
        return self._parameters.weights[:, 1:]

    def fit(self, votes: Any, y: Any = None, *, subset_marks: Any = None) -> Self:
        """Learn from votes, gold for some rows and a (rows, subsets) array of True or False."""
        votes, gold = self._training_input(votes, y)
        notes = self._fit_marked(votes, gold, _as_marks(subset_marks, len(votes)))
        self._remember(votes)
        self._warn(notes)
        return self

    def predict_proba(self, votes: Any, *, subset_marks: Any = None) -> np.ndarray:
        """Class probabilities, shape (rows, classes), for rows with these marks."""
        matched = self._matched(votes)
        check_class_order(self.classes_)
        marks, fitted = _as_marks(subset_marks, len(matched)), self.subset_weights_.shape[1]
        if marks.shape[1] != fitted:
            raise WeaklabelError(f"subset_marks needs the {fitted} columns that fit was given; got {marks.shape[1]}.")
        return softmax(self._evidence(matched, marks).scores(matched), axis=1)

    def predict(self, votes: Any, *, subset_marks: Any = None) -> np.ndarray:
        """The most probable class of each row."""
        codes = self.predict_proba(votes, subset_marks=subset_marks).argmax(axis=1)
        return self.classes_[codes]

    def label(self, votes: Any, *, subset_marks: Any = None) -> pd.DataFrame:
        """A frame with ``weak_label``, one ``p_<class>`` per class and ``has_votes``."""
        matched = self._matched(votes)
        return self._label_frame(votes, matched, self.predict_proba(matched, subset_marks=subset_marks))


def _as_marks(marks: Any, rows: int) -> np.ndarray:
    if marks is None:
        return np.zeros((rows, 0), bool)
    array = marks.toarray() if sparse.issparse(marks) else np.asarray(marks)
    if array.ndim != 2 or len(array) != rows:
        raise WeaklabelError(f"subset_marks needs shape ({rows}, subsets), like the votes; got {array.shape}.")
    if not np.isin(array, (-1, 0, 1)).all():
        raise WeaklabelError("subset_marks holds True or 1 for the rows in a subset, and False, 0 or -1 for the rest.")
    return array == 1
