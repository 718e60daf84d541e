"""The generative models of the Socratic paper."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax

from weaklabel.errors import WeaklabelError
from weaklabel.label_models.base import BaseLabelModel, Evidence, counted_accuracy
from weaklabel.label_models.papers.likelihood import maximise_likelihood
from weaklabel.storage.fields import stored
from weaklabel.votes.class_order import check_class_order
from weaklabel.votes.classes import ClassName
from weaklabel.votes.container import Votes, with_knowledge
from weaklabel.votes.knowledge import StatedBalance
from weaklabel.votes.matching import VotesLike
from weaklabel.votes.tallies import source_totals

_FIELDS = "classes class_balance accuracy_ coverage_ class_balance_ classes_ sources_ warnings_ gold_rows_"


@stored("data_programming", _FIELDS, parameters="_parameters", named="_named")
class DataProgramming(BaseLabelModel):
    """Eq. 1 of the Socratic paper: one accuracy for each source, fitted by maximum marginal likelihood.

    As in the paper, the classes are equally likely beforehand. Unlike there, each source has its own rate of
    abstention. The model is here for comparison: on sources that err together it can fall far below majority vote.

    Parameters
    ----------
    classes : list, optional
        The names of the classes. By default, those of the votes.
    class_balance : dict or list, optional
        The share or the count of each class, in place of equal shares. By default, what the rules file states.

    Attributes
    ----------
    weights_ : ndarray of shape (n_sources,)
        What each source's vote adds to the log score of its class. For two classes, it is twice the paper's phi.
    classes_, sources_, class_balance_, coverage_, accuracy_, warnings_
        As in ``BaseLabelModel``.

    Examples
    --------
    >>> import weaklabel as wl
    >>> votes = [[1, 1, 0], [0, 0, 1], [1, 1, 1], [0, 0, 0], [1, 0, 0], [0, 1, 1]] * 5
    >>> model = wl.DataProgramming(["ham", "spam"]).fit(votes)
    >>> int(model.weights_.argmax())
    1
    """

    def __init__(
        self, classes: Iterable[ClassName] | None = None, *, class_balance: StatedBalance | None = None
    ) -> None:
        self.classes = classes
        self.class_balance = class_balance

    @property
    def weights_(self) -> np.ndarray:
        """What each source's vote adds to the log score of its class."""
        return self._parameters.weights[:, 0]

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        return self._fit_with_subsets(votes, gold, np.zeros((len(votes), 0), bool))

    def _fit_with_subsets(self, votes: Votes, gold: np.ndarray | None, marks: np.ndarray) -> list[str]:
        k, cast = len(votes.classes), source_totals(votes)
        self.gold_rows_ = 0 if gold is None else int((gold >= 0).sum())
        stated = with_knowledge(votes, class_balance=self.class_balance).knowledge.balance_array(votes.classes)
        # A prior that is fitted too would let the likelihood put every row in one class.
        prior = np.full(k, 1 / k) if stated is None else stated
        self._parameters, converged = maximise_likelihood(votes, marks, gold, prior)
        proba = softmax(self._evidence(votes, marks).scores(votes), axis=1)
        if gold is not None:
            proba[gold >= 0] = np.eye(k)[gold[gold >= 0]]
        self.accuracy_, self.coverage_ = counted_accuracy(votes, proba, gold), cast / len(votes)
        self.class_balance_ = proba.mean(axis=0) if stated is None else stated
        notes = [] if converged else ["The fit has not converged; the votes say little about some of the weights."]
        if np.count_nonzero(cast) < 3:
            notes.append("Accuracies cannot be learned from fewer than three sources that vote. Add sources or gold.")
        return notes

    def _evidence(self, votes: Votes, marks: np.ndarray | None = None) -> Evidence:
        subsets = self._parameters.weights.shape[1] - 1
        return self._parameters.evidence(votes, np.zeros((len(votes), subsets), bool) if marks is None else marks)


@stored("augmented_data_programming", _FIELDS, parameters="_parameters", named="_named")
class AugmentedDataProgramming(DataProgramming):
    """Eq. 8 of the Socratic paper: each subset of the rows shifts each source's weight.

    On a row, source ``j`` weighs ``weights_[j] + subset_weights_[j] @ marks``. Without subsets, this is
    ``DataProgramming``.

    Parameters
    ----------
    classes, class_balance
        As in ``DataProgramming``.

    Attributes
    ----------
    subset_weights_ : ndarray of shape (n_sources, n_subsets)
        What each subset adds to each source's weight.
    weights_ : ndarray of shape (n_sources,)
        Each source's weight on a row that is in no subset.

    Examples
    --------
    The first source is right outside the subset, and wrong inside it.

    >>> import weaklabel as wl
    >>> votes = [[1, 1, 1], [0, 0, 0], [0, 1, 1], [1, 0, 0]] * 10
    >>> marks = [[False], [False], [True], [True]] * 10
    >>> model = wl.AugmentedDataProgramming(["ham", "spam"]).fit(votes, subset_marks=marks)
    >>> bool(model.subset_weights_[0, 0] < 0)
    True
    >>> model.predict([[0, 1, 1]], subset_marks=[[True]]).tolist()
    ['spam']
    """

    @property
    def subset_weights_(self) -> np.ndarray:
        """What each subset adds to each source's weight."""
        return self._parameters.weights[:, 1:]

    def fit(self, votes: VotesLike, y: ArrayLike | None = None, *, subset_marks: ArrayLike | None = None) -> Self:
        """Learn each source's weight, and how each subset shifts it.

        Parameters
        ----------
        votes, y
            As in ``BaseLabelModel.fit``.
        subset_marks : array-like of shape (n_rows, n_subsets), optional
            True or 1 for the rows in each subset, and False, 0 or -1 for the rest.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes, marks = [[1, 1, 1], [0, 0, 0], [0, 1, 1], [1, 0, 0]] * 10, [[0], [0], [1], [1]] * 10
        >>> model = wl.AugmentedDataProgramming(["ham", "spam"]).fit(votes, subset_marks=marks)
        >>> model.subset_weights_.shape
        (3, 1)
        """
        votes, gold = self._training_input(votes, y)
        notes = self._fit_with_subsets(votes, gold, _as_marks(subset_marks, len(votes)))
        self._remember(votes)
        self._warn(notes)
        return self

    def predict_proba(self, votes: VotesLike, *, subset_marks: ArrayLike | None = None) -> np.ndarray:
        """Estimate each row's class probabilities.

        Parameters
        ----------
        votes, subset_marks
            As in ``fit``, with the same sources and subsets.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes, marks = [[1, 1, 1], [0, 0, 0], [0, 1, 1], [1, 0, 0]] * 10, [[0], [0], [1], [1]] * 10
        >>> model = wl.AugmentedDataProgramming(["ham", "spam"]).fit(votes, subset_marks=marks)
        >>> model.predict_proba([[0, 1, 1]], subset_marks=[[1]]).round(1).tolist()
        [[0.0, 1.0]]
        """
        matched = self._matched(votes)
        check_class_order(self.classes_)
        return self._probabilities_in_subsets(matched, subset_marks)

    def predict(self, votes: VotesLike, *, subset_marks: ArrayLike | None = None) -> np.ndarray:
        """Pick each row's most probable class.

        Parameters
        ----------
        votes, subset_marks
            As in ``fit``, with the same sources and subsets.

        Returns
        -------
        ndarray of shape (n_rows,)

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes, marks = [[1, 1, 1], [0, 0, 0], [0, 1, 1], [1, 0, 0]] * 10, [[0], [0], [1], [1]] * 10
        >>> model = wl.AugmentedDataProgramming(["ham", "spam"]).fit(votes, subset_marks=marks)
        >>> model.predict([[0, 1, 1]], subset_marks=[[1]]).tolist()
        ['spam']
        """
        codes = self._probabilities_in_subsets(self._matched(votes), subset_marks).argmax(axis=1)
        return self.classes_[codes]

    def label(self, votes: VotesLike, *, subset_marks: ArrayLike | None = None) -> pd.DataFrame:
        """Give each row's label and probabilities as a table.

        Parameters
        ----------
        votes, subset_marks
            As in ``fit``, with the same sources and subsets.

        Returns
        -------
        DataFrame
            The columns ``weak_label``, ``p_<class>`` for each class, and ``has_votes``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes, marks = [[1, 1, 1], [0, 0, 0], [0, 1, 1], [1, 0, 0]] * 10, [[0], [0], [1], [1]] * 10
        >>> model = wl.AugmentedDataProgramming(["ham", "spam"]).fit(votes, subset_marks=marks)
        >>> model.label(votes, subset_marks=marks).columns.tolist()
        ['weak_label', 'p_ham', 'p_spam', 'has_votes']
        """
        matched = self._matched(votes)
        return self._label_frame(votes, matched, self._probabilities_in_subsets(matched, subset_marks))

    def _probabilities_in_subsets(self, matched: Votes, subset_marks: ArrayLike | None) -> np.ndarray:
        marks, fitted = _as_marks(subset_marks, len(matched)), self.subset_weights_.shape[1]
        if marks.shape[1] != fitted:
            raise WeaklabelError(f"subset_marks needs the {fitted} columns that fit was given; got {marks.shape[1]}.")
        return softmax(self._evidence(matched, marks).scores(matched), axis=1)


def _as_marks(marks: ArrayLike | sparse.sparray | None, rows: int) -> np.ndarray:
    if marks is None:
        return np.zeros((rows, 0), bool)
    array = sparse.csr_array(marks).toarray() if sparse.issparse(marks) else np.asarray(marks)
    if array.ndim != 2 or len(array) != rows:
        raise WeaklabelError(f"subset_marks needs shape ({rows}, subsets), like the votes; got {array.shape}.")
    if not np.isin(array, (-1, 0, 1)).all():
        raise WeaklabelError("subset_marks holds True or 1 for the rows in a subset, and False, 0 or -1 for the rest.")
    return array == 1
