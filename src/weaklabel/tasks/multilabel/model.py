"""The multi-label model as an estimator. Its maths is in ``estimation``."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.label_models.base import check_any_votes, fitted_classes
from weaklabel.label_models.display import Displayed
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.multilabel.cells import Cells, listing_sources
from weaklabel.tasks.multilabel.estimation import estimate
from weaklabel.tasks.multilabel.scoring import source_totals
from weaklabel.tasks.multilabel.stated import check_prevalence, held_to, stated_thresholds
from weaklabel.tasks.multilabel.supervision import corrected
from weaklabel.tasks.multilabel.votes import LabelGold, LabelVotes, LabelVoteTable, read_gold, read_votes
from weaklabel.tasks.multilabel.weights import LabelWeights
from weaklabel.votes.classes import ClassName, class_array
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance, accuracy_for


@stored(
    "multilabel_model",
    "classes class_balance accuracy",
    "classes_ sources_ coverage_ prevalence_ thresholds_ has_rules_ gold_rows_ warnings_",
    weights="_weights",
    lists="_lists",
    cast="_cast",
    right="_right",
    checked="_checked",
    tagged="_tagged",
)
class MultiLabelModel(Saveable, Displayed, BaseEstimator):
    """Turns votes for and against labels into the probability of each label on each row.

    Parameters
    ----------
    classes : list, optional
        The names of the labels. By default, those that the votes name.
    class_balance : dict or list, optional
        For some or all labels, the share of the rows that have it. The shares need not add up to 1. They are strong
        priors, which enough random gold overrules.
    accuracy : dict, optional
        For some sources, the share of their votes for labels that are right. Their votes against are taken to be at
        least as accurate. These are strong priors too.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The names of the labels.
    sources_ : tuple of str
        The names of the sources.
    prevalence_ : ndarray of shape (n_labels,)
        The estimated share of the rows that have each label.
    thresholds_ : ndarray of shape (n_labels,)
        The probability from which ``predict`` gives each label: one half, or less for a label with a stated share.
    has_rules_ : ndarray of shape (n_labels,)
        Whether some source only ever votes for the label, so that silence counts against it.
    coverage_ : ndarray of shape (n_sources,)
        The share of the rows on which each source votes.
    accuracy_ : ndarray of shape (n_sources,)
        The estimated share of each source's votes that are right, or NaN where nothing can check them.
    gold_rows_ : int
        The number of rows with gold that the fit learned from.
    warnings_ : list of str
        The warnings of the last fit.

    Examples
    --------
    >>> import weaklabel as wl
    >>> votes = [(0, "money", "refund"), (0, "slow", "late"), (2, "slow", "late")]
    >>> model = wl.MultiLabelModel(["refund", "late"]).fit(votes, rows=4)
    >>> model.predict(votes, rows=4)
       refund   late
    0    True   True
    1   False  False
    2   False   True
    3   False  False
    """

    _weights: LabelWeights

    def __init__(
        self,
        classes: Iterable[ClassName] | None = None,
        *,
        class_balance: StatedBalance | None = None,
        accuracy: StatedAccuracy | None = None,
    ) -> None:
        self.classes = classes
        self.class_balance = class_balance
        self.accuracy = accuracy

    def fit(self, votes: LabelVoteTable, y: LabelGold | None = None, *, rows: int | None = None) -> Self:
        """Learn how to combine the sources' votes.

        Parameters
        ----------
        votes : DataFrame or list of tuples
            The columns ``row`` (a position from 0), ``source``, ``label`` and ``present`` (True if left out). A list
            under ``label`` votes for its members and against the rest.
        y : list or DataFrame, optional
            Gold. For each row, a list of all its labels, a dict from some labels to True or False, or None. Or a table
            of rows by labels, with True, False and missing values.
        rows : int, optional
            The number of rows. By default it is that of ``y``, or else goes up to the last row with a vote.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [(0, "money", "refund"), (0, "slow", "late"), (1, "slow", "late")]
        >>> model = wl.MultiLabelModel(["refund", "late"]).fit(votes, rows=4)
        >>> model.sources_
        ('money', 'slow')
        """
        if rows is None and y is not None:
            rows = y.shape[0] if hasattr(y, "shape") else len(y)
        read = read_votes(votes, self.classes, rows)
        check_any_votes(len(read.row))
        gold = None if y is None else read_gold(y, read.classes, len(read))
        carried_balance = getattr(votes, "attrs", {}).get("class_balance")
        prevalence = check_prevalence(
            carried_balance if self.class_balance is None else self.class_balance, read.classes
        )
        accuracy = accuracy_for(votes, self.accuracy, read.sources)

        self._lists = listing_sources(read)
        read = read.as_lists(self._lists)
        cells = Cells.of(read, gold)
        weights, checked = estimate(cells)
        self.gold_rows_ = 0 if gold is None else int((gold >= 0).any(axis=1).sum())
        if self.gold_rows_:
            weights = corrected(weights, cells)
            checked |= cells.by_vote(cells.gold >= 0).reshape(len(read.sources), -1).any(axis=1)
        self._weights, self._checked = held_to(weights, cells, accuracy, prevalence), checked | ~np.isnan(accuracy)
        self.has_rules_ = (cells.unipolar & (cells.cast[..., 1] > 0)).any(axis=0)
        self._describe(read, gold, ~np.isnan(prevalence))
        return self

    def predict_proba(self, votes: LabelVoteTable, rows: int | None = None) -> pd.DataFrame:
        """Estimate the probability of each label on each row.

        Parameters
        ----------
        votes, rows
            As in ``fit``.

        Returns
        -------
        DataFrame of shape (n_rows, n_labels)

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [(0, "money", "refund"), (0, "slow", "late"), (1, "slow", "late")]
        >>> model = wl.MultiLabelModel(["refund", "late"]).fit(votes, rows=4)
        >>> model.predict_proba(votes).round(1)
           refund  late
        0     0.7   0.7
        1     0.2   0.7
        """
        log_odds = label_log_odds(self, matched_label_votes(self, votes, rows))
        return pd.DataFrame(expit(log_odds, out=log_odds), columns=self.classes_, copy=False)

    def predict(self, votes: LabelVoteTable, rows: int | None = None) -> pd.DataFrame:
        """Say which labels each row has.

        Parameters
        ----------
        votes, rows
            As in ``fit``.

        Returns
        -------
        DataFrame of shape (n_rows, n_labels)
            True where a label's probability reaches its entry of ``thresholds_``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [(0, "money", "refund"), (0, "slow", "late"), (1, "slow", "late")]
        >>> model = wl.MultiLabelModel(["refund", "late"]).fit(votes, rows=4)
        >>> model.predict(votes)
           refund  late
        0    True  True
        1   False  True
        """
        log_odds = label_log_odds(self, matched_label_votes(self, votes, rows))
        return pd.DataFrame(log_odds >= logit(self.thresholds_), columns=self.classes_)

    def evidence(self, votes: LabelVoteTable, rows: int | None = None) -> pd.DataFrame:
        """Show what each vote adds to its label's log odds.

        Those start from the label's ``silent`` probability in ``label_summary``. A list shows its votes against too.

        Parameters
        ----------
        votes, rows
            As in ``fit``.

        Returns
        -------
        DataFrame
            A line for each vote: ``row``, ``source``, ``label``, ``present`` and ``weight``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [(0, "money", "refund"), (2, "slow", "late")]
        >>> evidence = wl.MultiLabelModel().fit(votes, rows=4).evidence(votes)
        >>> evidence.query("weight > 0")["source"].tolist()
        ['money', 'slow']
        """
        read = matched_label_votes(self, votes, rows).spelled_out()
        names = {"source": np.array(self.sources_, object)[read.source], "label": self.classes_[read.label]}
        return pd.DataFrame({"row": read.row, **names, "present": read.present, "weight": self._weights.by_vote(read)})

    @property
    def accuracy_(self) -> np.ndarray:
        """The estimated share of each source's votes that are right, or NaN where nothing can check them."""
        return _share(self._right.sum(axis=(1, 2)), self._cast.sum(axis=(1, 2)) * self._checked)

    def summary(self, votes: LabelVoteTable | None = None, y: LabelGold | None = None) -> pd.DataFrame:
        """Describe each source.

        Parameters
        ----------
        votes, y : optional
            Votes and gold, as in ``fit``, on which to score the sources too.

        Returns
        -------
        DataFrame
            ``coverage``, ``votes_for``, ``votes_against``, the estimated ``accuracy`` of all its votes, and the
            ``precision`` of those for a label. Gold adds ``gold_votes``, ``gold_accuracy`` and ``gold_precision``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [(0, "money", "refund"), (0, "slow", "late"), (2, "slow", "late")]
        >>> wl.MultiLabelModel().fit(votes, rows=4).summary()["coverage"].to_dict()
        {'money': 0.25, 'slow': 0.5}
        """
        check_is_fitted(self)
        cast, right = self._cast.sum(axis=1), self._right.sum(axis=1)
        frame = pd.DataFrame({"coverage": self.coverage_}, pd.Index(self.sources_, name="source"))
        frame[["votes_for", "votes_against"]] = np.rint(cast[:, ::-1]).astype(int)
        frame = frame.assign(accuracy=self.accuracy_, precision=_share(right[:, 1], cast[:, 1] * self._checked))
        if y is None:
            return frame
        if votes is None:
            raise WeaklabelError("To score the sources on gold, pass their votes too: summary(votes, y).")
        gold = read_gold(y, fitted_classes(self))
        cast, right = (part.sum(axis=1) for part in source_totals(matched_label_votes(self, votes, len(gold)), gold))
        return frame.assign(
            gold_votes=np.rint(cast.sum(axis=1)).astype(int),
            gold_accuracy=_share(right.sum(axis=1), cast.sum(axis=1)),
            gold_precision=_share(right[:, 1], cast[:, 1]),
        )

    def label_summary(self) -> pd.DataFrame:
        """Describe each label.

        Returns
        -------
        DataFrame
            The number of ``sources`` that vote for it, ``votes_for``, ``votes_against``, the share of rows ``tagged``,
            its estimated ``prevalence``, and its probability where all sources are ``silent``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [(0, "money", "refund"), (0, "slow", "late"), (2, "slow", "late")]
        >>> wl.MultiLabelModel().fit(votes, rows=4).label_summary()["tagged"].to_dict()
        {'late': 0.5, 'refund': 0.25}
        """
        check_is_fitted(self)
        against, votes_for = np.rint(self._cast.sum(axis=0)).astype(int).T
        columns = {
            "sources": (self._cast[..., 1] > 0).sum(axis=0),
            "votes_for": votes_for,
            "votes_against": against,
            "tagged": self._tagged,
            "prevalence": self.prevalence_,
            "silent": expit(self._weights.without_votes),
        }
        return pd.DataFrame(columns, pd.Index(self.classes_, name="label"))

    def _describe(self, read: LabelVotes, gold: np.ndarray | None, has_stated_share: np.ndarray) -> None:
        """Set the estimates that follow from the weights, and warn."""
        self.classes_, self.sources_ = class_array(read.classes), read.sources
        by_votes = expit(self._weights.log_odds(read))
        self.thresholds_ = stated_thresholds(by_votes, self._weights.without_votes, has_stated_share)
        proba = with_gold(by_votes, gold)
        self._cast, self._right = source_totals(read, proba)
        self.coverage_ = read.spoken.sum(axis=0) / len(read)
        self.prevalence_, self._tagged = proba.mean(axis=0), (proba >= self.thresholds_).mean(axis=0)
        self.warnings_ = _warnings(read, self._cast, self._tagged)
        for note in self.warnings_:
            warn(note)


def matched_label_votes(model: MultiLabelModel, votes: LabelVoteTable, rows: int | None = None) -> LabelVotes:
    """Votes as the model's fit reads them."""
    return read_votes(votes, fitted_classes(model), rows, model.sources_).as_lists(model._lists)


def label_log_odds(model: MultiLabelModel, matched: LabelVotes) -> np.ndarray:
    """Shape (rows, labels)."""
    return model._weights.log_odds(matched)


def with_gold(proba: np.ndarray, gold: np.ndarray | None) -> np.ndarray:
    return proba if gold is None else np.where(gold >= 0, gold, proba)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def _warnings(votes: LabelVotes, cast: np.ndarray, tagged: np.ndarray) -> list[str]:
    """Only what the user can put right."""
    notes = []
    is_voted_for = cast[..., 1].any(axis=0)
    mute = [votes.sources[source] for source in np.flatnonzero(~cast.any(axis=(1, 2)))]
    if mute:
        notes.append(f"No votes from {listing(mute)}; such a source has no effect. Mend or remove it.")
    unvoted = [votes.classes[label] for label in np.flatnonzero(~is_voted_for)]
    if unvoted:
        notes.append(f"No source ever votes for {listing(unvoted)}. Add one that does.")
    doubted = [votes.classes[label] for label in np.flatnonzero(is_voted_for & (tagged == 0))]
    if doubted:
        notes.append(
            f"No row gets {listing(doubted)}: the votes for such a label are outweighed wherever they occur. "
            "Add a more precise source, or rank the rows by probability."
        )
    return notes
