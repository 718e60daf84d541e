"""What every label model does the same way, and the functions through which the rest of the package reads one."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.label_models.decisions import MOST_PROBABLE, DecisionRule
from weaklabel.label_models.display import Displayed
from weaklabel.storage.model_files import Saveable
from weaklabel.votes.class_order import check_class_order, check_order_for_scoring
from weaklabel.votes.classes import Classes, ClassName, class_array, encode_gold
from weaklabel.votes.container import Votes, row_starts, vote_count, vote_rows, vote_sources, votes_per_row
from weaklabel.votes.knowledge import NOTHING_KNOWN, Knowledge
from weaklabel.votes.matching import VotesLike, as_votes, match_sources
from weaklabel.votes.output import label_frame
from weaklabel.votes.tallies import chance_right, names_class, source_totals

_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class Evidence:
    """A model's log scores in parts: a row's score is ``prior + silence[row]`` plus its rows of ``votes``."""

    prior: np.ndarray  # (classes,)
    votes: np.ndarray  # (votes, classes), in the order of vote_rows
    silence: np.ndarray  # (rows, classes): what the row's abstentions say together

    def scores(self, votes: Votes) -> np.ndarray:
        """The log scores, shape (rows, classes)."""
        count = vote_count(votes)
        by_row = sparse.csr_array((np.ones(count), np.arange(count), row_starts(votes)), shape=(len(votes), count))
        return self.prior + self.silence + by_row @ self.votes


class BaseLabelModel(Saveable, Displayed, BaseEstimator):
    """The base class of label models. Subclass it to write your own.

    Define ``probabilities``, and ``learn`` if the model has parameters. Both get ``Votes`` with the classes and sources
    of the fit, in the same order. As in scikit-learn, the constructor only stores its arguments.

    Parameters
    ----------
    classes : list, optional
        The names of the classes, in the order of the columns of probabilities. By default, those of the votes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The names of the classes.
    sources_ : tuple of str
        The names of the sources.
    class_balance_ : ndarray of shape (n_classes,)
        The estimated share of each class.
    coverage_ : ndarray of shape (n_sources,)
        The share of the rows on which each source votes.
    accuracy_ : ndarray of shape (n_sources,)
        The estimated share of each source's votes that are right. It is NaN where neither another source nor gold can
        check a source. Unless ``learn`` sets these three estimates, they are counted against the model's own labels.
    gold_rows_ : int
        The number of rows with gold that the fit learned from.
    warnings_ : list of str
        The warnings of the last fit.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> class FirstSource(wl.BaseLabelModel):
    ...     def probabilities(self, votes):
    ...         first = votes.to_array()[:, :1]
    ...         return np.where(first < 0, 0.5, 0.1 + 0.8 * (first == [0, 1]))
    >>> votes = [[1, 0], [0, 0], [1, 1]]
    >>> FirstSource(["ham", "spam"]).fit(votes).predict(votes).tolist()
    ['spam', 'ham', 'spam']
    """

    class_balance_: np.ndarray
    coverage_: np.ndarray
    accuracy_: np.ndarray
    gold_rows_ = 0
    _decision: DecisionRule = MOST_PROBABLE
    _knowledge: Knowledge = NOTHING_KNOWN

    def __init__(self, classes: Iterable[ClassName] | None = None) -> None:
        self.classes = classes

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str] | None:
        """Set the model's parameters. ``fit`` calls this, and a subclass may define it.

        Parameters
        ----------
        votes : Votes
            The training votes.
        gold : ndarray of shape (n_rows,) or None
            The position of each row's true class, or -1 where it is unknown.

        Returns
        -------
        list of str or None
            Warnings for the user.

        Examples
        --------
        >>> import numpy as np
        >>> import weaklabel as wl
        >>> class BusiestSource(wl.BaseLabelModel):
        ...     def learn(self, votes, gold):
        ...         self.busiest_ = int((votes.to_array() >= 0).sum(axis=0).argmax())
        ...
        ...     def probabilities(self, votes):
        ...         return np.nan_to_num(votes.to_proba()[:, self.busiest_], nan=0.5)
        >>> BusiestSource().fit([[1, 0], [-1, 1]]).busiest_
        1
        """
        return None

    def probabilities(self, votes: Votes) -> np.ndarray:
        """Compute the probabilities that ``predict_proba`` returns. A subclass must define this.

        Parameters
        ----------
        votes : Votes
            Votes with the classes and sources of the fit.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Each row's probabilities, which must depend on that row alone.

        Examples
        --------
        >>> import numpy as np
        >>> import weaklabel as wl
        >>> class MeanVote(wl.BaseLabelModel):
        ...     def probabilities(self, votes):
        ...         counts = np.nansum(votes.to_proba(), axis=1) + 1
        ...         return counts / counts.sum(axis=1, keepdims=True)
        >>> MeanVote().fit([[1, 1], [0, 1]]).predict_proba([[1, 1]]).tolist()
        [[0.25, 0.75]]
        """
        if type(self)._evidence is BaseLabelModel._evidence:
            raise WeaklabelError(f"{type(self).__name__} needs a method probabilities(self, votes).")
        return softmax(self._evidence(votes).scores(votes), axis=1)

    def fit(self, votes: VotesLike, y: ArrayLike | None = None) -> Self:
        """Learn how to combine the sources' votes.

        Parameters
        ----------
        votes : Votes, data frame or array of shape (n_rows, n_sources)
            A frame holds class names. An array holds class positions, with -1 for an abstention.
        y : array-like of shape (n_rows,), optional
            Gold for some rows, with None, NaN or -1 for the others.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> model = wl.MajorityVote(["ham", "spam"]).fit([[1, 1, -1], [0, -1, 0]])
        >>> model.coverage_.tolist()
        [1.0, 0.5, 0.5]
        """
        votes, gold = self._training_input(votes, y)
        estimates = "accuracy_", "coverage_", "class_balance_"
        for name in estimates:
            self.__dict__.pop(name, None)
        self.gold_rows_ = 0 if gold is None else int((gold >= 0).sum())
        notes = self.learn(votes, gold) or []
        if not all(hasattr(self, name) for name in estimates):
            for name, value in _counted_estimates(votes, self.probabilities(votes), gold).items():
                self.__dict__.setdefault(name, value)
        self._remember(votes)
        self._warn(notes)
        return self

    def predict_proba(self, votes: VotesLike) -> np.ndarray:
        """Estimate each row's class probabilities.

        Parameters
        ----------
        votes : Votes, data frame or array of shape (n_rows, n_sources)
            Votes from the sources of the fit.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow ``classes_``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> model = wl.MajorityVote(["ham", "spam"]).fit([[1, 1, -1], [0, -1, 0]])
        >>> model.predict_proba([[1, 1, 0], [1, 0, -1]]).tolist()
        [[0.0, 1.0], [0.5, 0.5]]
        """
        matched = self._matched(votes)
        check_class_order(self.classes_)
        return self.probabilities(matched)

    def predict(self, votes: VotesLike) -> np.ndarray:
        """Pick each row's label.

        That is usually its most probable class. ``LabelModel`` takes the median of ordered classes, and may lower the
        threshold for a rare class.

        Parameters
        ----------
        votes : Votes, data frame or array of shape (n_rows, n_sources)
            Votes from the sources of the fit.

        Returns
        -------
        ndarray of shape (n_rows,)
            Class names. A row without votes gets one too; ``label`` says which rows those are.

        Examples
        --------
        >>> import weaklabel as wl
        >>> model = wl.MajorityVote(["ham", "spam"]).fit([[1, 1, -1], [0, -1, 0]])
        >>> model.predict([[1, 1, 0]]).tolist()
        ['spam']
        """
        codes = self._decision.codes(self.probabilities(self._matched(votes)))
        return self.classes_[codes]

    def label(self, votes: VotesLike) -> pd.DataFrame:
        """Give each row's label and probabilities as a table.

        Parameters
        ----------
        votes : Votes, data frame or array of shape (n_rows, n_sources)
            Votes from the sources of the fit.

        Returns
        -------
        DataFrame
            The columns ``weak_label``, ``p_<class>`` for each class, and ``has_votes``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, -1], [0, -1, 0]]
        >>> wl.MajorityVote(["ham", "spam"]).fit(votes).label(votes)
          weak_label  p_ham  p_spam  has_votes
        0       spam    0.0     1.0       True
        1        ham    1.0     0.0       True
        """
        matched = self._matched(votes)
        return self._label_frame(votes, matched, self.probabilities(matched))

    def _evidence(self, votes: Votes) -> Evidence:
        """The log scores in parts, for explanations. By default no part is put down to a single vote."""
        k = len(votes.classes)
        logs = np.log(np.maximum(self.probabilities(votes), _LEAST_PROBABILITY))
        return Evidence(np.zeros(k), np.zeros((vote_count(votes), k)), logs)

    def _matched(self, votes: VotesLike) -> Votes:
        return match_sources(as_votes(votes, fitted_classes(self)), self.sources_, self._named)

    def _training_input(self, votes: VotesLike, y: ArrayLike | None) -> tuple[Votes, np.ndarray | None]:
        votes = as_votes(votes, self.classes)
        check_any_votes(vote_count(votes))
        check_order_for_scoring(class_array(votes.classes))
        return votes, None if y is None else encode_gold(y, votes.classes, len(votes))

    def _label_frame(self, votes: VotesLike, matched: Votes, proba: np.ndarray) -> pd.DataFrame:
        frame = label_frame(proba, matched.classes, matched.has_votes, self._decision.codes(proba))
        index = votes.index if isinstance(votes, pd.DataFrame) else matched.row_ids
        return frame if index is None else frame.set_axis(index)

    def _remember(self, votes: Votes) -> None:
        self.classes_, self.sources_, self._named = class_array(votes.classes), votes.sources, votes.named

    def _warn(self, notes: list[str]) -> None:
        self.warnings_ = notes
        for note in notes:
            warnings.warn(note, WeaklabelWarning, stacklevel=3)


def fitted_classes(model: BaseEstimator) -> Classes:
    """A fitted model's classes as plain Python values."""
    if not hasattr(model, "classes_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    return tuple(model.classes_.tolist())


def matched_votes(model: BaseLabelModel, votes: VotesLike) -> Votes:
    """Votes in any form, with the classes and sources of the model's fit."""
    return model._matched(votes)


def evidence_of(model: BaseLabelModel, matched: Votes) -> Evidence:
    """The model's log scores in parts."""
    return model._evidence(matched)


def decision_rule(model: BaseLabelModel) -> DecisionRule:
    """How the model picks labels: ``decision_rule(model).codes(proba)`` is what its ``predict`` does."""
    return model._decision


def knowledge_of(model: BaseLabelModel) -> Knowledge:
    """The user's statements as the fit used them: from its arguments or the votes, and revised by any gold."""
    return model._knowledge


def check_any_votes(count: int) -> None:
    if not count:
        raise WeaklabelError("There are no votes at all: every source abstains on every row.")


def counted_accuracy(votes: Votes, proba: np.ndarray, gold: np.ndarray | None) -> np.ndarray:
    """The share of each source's votes that these labels take to be right, where the labels can tell."""
    cast = source_totals(votes)
    agreeing = np.bincount(vote_sources(votes), chance_right(votes, proba), len(cast))
    return where_checked(agreeing / np.where(cast, cast, np.nan), votes, gold)


def where_checked(accuracy: np.ndarray, votes: Votes, gold: np.ndarray | None) -> np.ndarray:
    """A source that shares no row with another can only be checked by gold. Any other figure would be assumed."""
    rows, sources, count = vote_rows(votes), vote_sources(votes), len(votes.sources)
    is_alone = np.bincount(sources, votes_per_row(votes)[rows] > 1, count) == 0
    if gold is None:
        return np.where(is_alone, np.nan, accuracy)
    tried = np.bincount(sources, gold[rows] >= 0, count)
    right = np.bincount(sources, names_class(votes, gold), count)
    return np.where(is_alone, accuracy_on_gold(right, tried), accuracy)


def accuracy_on_gold(right: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """The mean under Jeffreys' prior, so that a few gold rows never show a perfect source. NaN without any."""
    return np.where(tried > 0, (right + 0.5) / (tried + 1), np.nan)


def _counted_estimates(votes: Votes, proba: np.ndarray, gold: np.ndarray | None) -> dict[str, np.ndarray]:
    shape = len(votes), len(votes.classes)
    if np.shape(proba) != shape:
        raise WeaklabelError(f"probabilities must return a row per row and a column per class, {shape}.")
    return {
        "accuracy_": counted_accuracy(votes, proba, gold),
        "coverage_": source_totals(votes) / len(votes),
        "class_balance_": proba[votes.has_votes].mean(axis=0),
    }
