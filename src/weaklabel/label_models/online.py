"""The default label model on a stream."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.label_models.base import fitted_classes
from weaklabel.label_models.decisions import DecisionRule
from weaklabel.label_models.default import SHARED_FIELDS, SHARED_PRIVATE_FIELDS, LabelModel, WeightedModel
from weaklabel.label_models.dependencies.declared import Dependencies
from weaklabel.label_models.dependencies.pairs import measure_pairs
from weaklabel.label_models.drift import Alert, DriftMonitor
from weaklabel.label_models.estimation import Problem
from weaklabel.label_models.fitting import LabelFit
from weaklabel.label_models.statistics import VOTED, Block, cast_in, in_memory
from weaklabel.label_models.subsets import SubsetWeights
from weaklabel.label_models.weights import Weights
from weaklabel.label_models.window import FADED, Window, picked_counts, picked_fit, picking, with_newcomers
from weaklabel.storage.fields import stored
from weaklabel.votes.class_order import check_class_order
from weaklabel.votes.classes import ClassName, encode_gold
from weaklabel.votes.container import Votes, vote_count
from weaklabel.votes.knowledge import NOTHING_KNOWN, Knowledge, StatedAccuracy, StatedBalance
from weaklabel.votes.matching import VotesLike, as_votes, match_sources, with_sources

_FULL_BATCH = 200  # smaller batches forget in proportion, or single rows would leave a memory of twenty
_BATCHES_PER_REVIEW = 10
_STRUCTURE_FROM_ROWS = 500
_WARNINGS_FROM_ROWS = 2_000  # every stream starts with too few rows, which is no news


@stored(
    "incremental_label_model",
    SHARED_FIELDS,
    "alpha",
    window="_window",
    monitor="_monitor",
    subsets="_subsets",
    warned="_warned",
    rows="_rows",
    reviewed_rows="_reviewed_rows",
    unreviewed_batches="_unreviewed_batches",
    unreviewed_gold="_unreviewed_gold",
    **SHARED_PRIVATE_FIELDS,
)
class IncrementalLabelModel(WeightedModel):
    """``LabelModel`` for rows that arrive in batches, in bounded time and memory per batch.

    Each batch scales all earlier statistics by ``1 - alpha``, and updates the accuracies. Every few batches, the model
    is fitted anew on those statistics and the latest rows. Named sources may join and leave.

    Parameters
    ----------
    classes : list, optional
        The names of the classes. They are needed unless the batches are ``Votes``.
    alpha : float, default=0.05
        The share of the past that each batch of 200 rows or more forgets. With 0, nothing is forgotten.
    class_balance, accuracy, ordered, dependencies
        As in ``LabelModel``. ``accuracy`` may name a source that has yet to join.

    Attributes
    ----------
    rows_seen_ : int
        The number of rows so far.
    history_ : DataFrame
        Each source's accuracy and coverage, and the class balance, over time.
    alerts_ : list
        The latest changes that were noticed in the votes.
    classes_, sources_, class_balance_, coverage_, accuracy_, accuracy_interval_, warnings_
        As in ``LabelModel``, as are ``dependencies_``, ``copies_``, ``trust_`` and ``diagnosis_``.

    Examples
    --------
    >>> import weaklabel as wl
    >>> stream = wl.IncrementalLabelModel(["ham", "spam"])
    >>> for batch in ([[1, 1, -1], [0, 0, 0]], [[1, -1, 1], [0, 0, 1]]):
    ...     stream = stream.partial_fit(batch)
    >>> stream.rows_seen_
    4
    >>> stream.predict([[1, 1, 1]]).tolist()
    ['spam']
    """

    _window: Window
    _monitor: DriftMonitor
    _subsets: tuple[tuple[str, ...], SubsetWeights] | None  # with the sources they were fitted on
    _rows: int  # those of a starting model included
    _reviewed_rows: int
    _unreviewed_batches: float
    _unreviewed_gold: int
    _warned: list[str]

    def __init__(
        self,
        classes: Iterable[ClassName] | None = None,
        *,
        alpha: float = 0.05,
        class_balance: StatedBalance | None = None,
        accuracy: StatedAccuracy | None = None,
        ordered: bool | None = None,
        dependencies: Dependencies = "learn",
    ) -> None:
        self.classes = classes
        self.alpha = alpha
        self.class_balance = class_balance
        self.accuracy = accuracy
        self.ordered = ordered
        self.dependencies = dependencies

    @classmethod
    def from_model(cls, model: BaseEstimator, *, alpha: float = 0.05) -> Self:
        """Start a stream from a model that was fitted on earlier rows.

        Parameters
        ----------
        model : LabelModel, SocraticClassifier or Pipeline
            A fitted model. A classifier's subsets are kept.
        alpha : float, default=0.05
            The share of the past that each batch forgets.

        Returns
        -------
        IncrementalLabelModel
            It gives the answers of the starting label model until it learns from a batch.

        Examples
        --------
        >>> import weaklabel as wl
        >>> start = wl.LabelModel(["ham", "spam"]).fit([[1, 1, -1], [0, 0, 0], [1, -1, 1]])
        >>> wl.IncrementalLabelModel.from_model(start).predict([[0, -1, 0]]).tolist()
        ['ham']
        """
        classifier = getattr(model, "classifier_", None) or model
        start = getattr(classifier, "label_model_", classifier)
        if not isinstance(start, LabelModel):
            raise WeaklabelError(f"A stream starts from a fitted LabelModel; got {type(start).__name__}.")
        classes = fitted_classes(start)
        stream = cls(**{**start.get_params(), "classes": classes}, alpha=alpha)
        no_rows = Votes.from_array(np.empty((0, len(start.sources_))), classes, start.sources_)
        stream._begin(replace(no_rows, named=start._named, knowledge=start._stated))
        stream._continue_from(start)
        if getattr(classifier, "subsets_", None):
            stream._subsets = start.sources_, classifier._labeller.subset_weights
        return stream

    def partial_fit(self, votes: VotesLike, y: ArrayLike | None = None) -> Self:
        """Learn from one more batch, of any size.

        Parameters
        ----------
        votes : Votes, data frame or array of shape (n_rows, n_sources)
            The batch's votes.
        y : array-like of shape (n_rows,), optional
            Gold for some of its rows, with None, NaN or -1 for the others.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> stream = wl.IncrementalLabelModel(["ham", "spam"])
        >>> stream.partial_fit([[1, 1, -1], [0, 0, 0]], y=["spam", None]).rows_seen_
        2
        """
        started = hasattr(self, "classes_")
        if not started and self.classes is None and not isinstance(votes, Votes):
            raise WeaklabelError("A stream needs classes=, since its first batch may not show them all.")
        batch = self._matched(votes) if started else as_votes(votes, self.classes)
        gold = None if y is None else encode_gold(y, batch.classes, len(batch))
        if not started:
            self._begin(batch)
        for note in self._learn(Block(batch, gold)):
            warnings.warn(note, WeaklabelWarning, stacklevel=2)
        return self

    def predict_proba(self, votes: VotesLike, *, subset_marks: ArrayLike | None = None) -> np.ndarray:
        """Estimate each row's class probabilities, by the model as it now stands.

        Parameters
        ----------
        votes : Votes, data frame or array of shape (n_rows, n_sources)
            A source that the model has not met yet gets a plain vote.
        subset_marks : array-like of shape (n_rows, n_subsets), optional
            For a stream that started from a classifier: which of its subsets each row is in.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow ``classes_``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> stream = wl.IncrementalLabelModel(["ham", "spam"]).partial_fit([[1, 1, 1], [0, 0, 0]])
        >>> stream.predict_proba([[-1, -1, -1]]).round(2).tolist()
        [[0.5, 0.5]]
        """
        matched = self._matched(votes)
        check_class_order(self.classes_)
        if subset_marks is None:
            return self.probabilities(matched)
        sources, subsets = self._subsets or ((), SubsetWeights.zeros(0))
        marks, shape = np.asarray(subset_marks, bool), (len(matched), subsets.weights.shape[1])
        if marks.shape != shape:
            raise WeaklabelError(
                f"subset_marks needs a row per row and a column per subset, {shape}; got {marks.shape}."
            )
        changes = subsets.changes(with_sources(matched, sources), marks)
        return softmax(np.log(self.probabilities(matched)) + changes, axis=1)

    @property
    def rows_seen_(self) -> int:
        """The number of rows that the stream has learned from."""
        return self._monitor.rows

    @property
    def history_(self) -> pd.DataFrame:
        """Each source's accuracy and coverage, and the class balance, over a bounded number of stretches."""
        return self._monitor.history()

    @property
    def alerts_(self) -> list[Alert]:
        """The latest changes that were noticed, oldest first."""
        return list(self._monitor.alerts)

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        self._begin(votes)
        self._learn(Block(votes, gold))
        return self.warnings_

    def _begin(self, like: Votes) -> None:
        if not isinstance(self.alpha, Real) or not 0 <= float(self.alpha) < 1:
            raise WeaklabelError(f"alpha is the share forgotten per batch, from 0 up to but not 1; got {self.alpha!r}.")
        self._declared_pairs(like)
        self._read_batch_statements(like, NOTHING_KNOWN)
        k, balance = len(like.classes), self._stated.balance_array(like.classes)
        prior, no_counts = np.zeros(k) if balance is None else np.log(balance), np.zeros((2, k))
        weights = Weights(prior, np.zeros(k), prior, np.zeros((0, k)), sparse.csr_array((0, 0)))
        self._fitted = LabelFit(weights, no_counts, np.zeros((0, 2)), balance)
        self._decision = DecisionRule(ordered=self._stated.ordered)
        self._window = Window.after(no_counts, with_sources(like[:0], ()))
        self._remember(like)
        self.sources_ = ()
        self._change_sources(like.sources)
        self.trust_, self.diagnosis_ = 0.0, "There are no votes yet."
        self.gold_rows_ = 0
        self._monitor = DriftMonitor(like.classes)
        self._subsets, self._warned = None, []
        self._rows, self._reviewed_rows, self._unreviewed_batches, self._unreviewed_gold = 0, 0, 0.0, 0
        self.dependencies_, self.copies_, self.warnings_ = [], [], []

    def _read_batch_statements(self, batch: Votes, earlier: Knowledge) -> None:
        """A named source may join later, so only an accuracy that is given by position must match the batch."""
        by_position = isinstance(self.accuracy, Mapping) and not all(isinstance(key, str) for key in self.accuracy)
        self._read_statements(batch.knowledge.joined(earlier), batch, batch.sources if by_position else None)

    def _continue_from(self, start: LabelModel) -> None:
        fit, no_rows = start._fitted, self._window.recent
        rows = fit.counts[VOTED:].sum()
        # However large the batch fit was, it weighs no more than the stream would remember of itself.
        counts = fit.counts * (min(1, _FULL_BATCH / self.alpha / rows) if self.alpha else 1)
        self._fitted = replace(fit, weights=with_newcomers(fit.weights, counts), counts=counts)
        self._window = Window(no_rows, counts, start._gold or no_rows)
        self._decision, self._knowledge = start._decision, start._knowledge
        self.dependencies_, self.copies_, self.warnings_ = start.dependencies_, start.copies_, start.warnings_
        self.trust_, self.diagnosis_ = start.trust_, start.diagnosis_
        self._reviewed_rows = self._rows = round(rows)

    def _learn(self, batch: Block) -> list[str]:
        """Returns the warnings of a kind not given before."""
        if batch.votes.sources != self.sources_:
            self._declared_pairs(batch.votes)
            self._change_sources(batch.votes.sources)
        if not len(batch):
            return []
        size = min(1, len(batch) / _FULL_BATCH)
        kept = (1 - self.alpha) ** size
        self._window = self._window.with_batch(batch, kept)
        self._rows += len(batch)
        self._unreviewed_batches += size
        self._unreviewed_gold += 0 if batch.gold is None else int((batch.gold >= 0).sum())
        reviewed = self._review_is_due()
        notes = self._review(batch.votes) if reviewed else []
        fit, overlap = self._fitted, self._fitted.weights.overlap
        proba = fit.weights.proba(batch.sums(overlap))
        self._monitor.update(batch.votes, proba, batch.gold)
        self._window = self._window.trimmed(fit.weights)
        if not reviewed:
            self._fitted = replace(fit, counts=kept * fit.counts + batch.counts(proba, overlap))
        elif self._named and (self.dependencies == "learn" or not self.dependencies):
            cast = zip(self.sources_, cast_in(fit.counts).sum(axis=1), strict=True)
            self._change_sources(tuple(name for name, votes in cast if not 0 < votes < FADED**2))
        return notes

    def _review_is_due(self) -> bool:
        """Often while the rows or the gold are still few, and then at a steady pace."""
        grown = self._rows >= 1.25 * self._reviewed_rows or 4 * self._unreviewed_gold > len(self._window.known)
        return (grown or self._unreviewed_batches >= _BATCHES_PER_REVIEW) and vote_count(self._window.recent.votes) > 0

    def _review(self, latest: Votes) -> list[str]:
        """Fit the model anew on the window."""
        recent, declared = self._window.recent, self._declared_pairs(latest)
        self._read_batch_statements(latest, self._stated)
        waiting = declared is None and self._rows < _STRUCTURE_FROM_ROWS
        # Faded rows say more than their weights add up to.
        data, worth = in_memory(recent), recent.multiplicity.sum() / (recent.multiplicity**2).sum()
        pairs = measure_pairs(data, [] if waiting else declared, worth)
        problem = Problem(data, pairs, earlier=self._window.counts, earlier_vagueness=self._fitted.vagueness)
        notes = self._solve(problem, self._window.known or None, recent.votes)
        self._fitted = replace(self._fitted, weights=with_newcomers(self._fitted.weights, self._fitted.counts))
        self._reviewed_rows, self._unreviewed_batches, self._unreviewed_gold = self._rows, 0.0, 0
        self.warnings_ = list(notes.values())
        new = [] if self._rows < _WARNINGS_FROM_ROWS else [kind for kind in notes if kind not in self._warned]
        self._warned += new
        return [notes[kind] for kind in new]

    def _change_sources(self, sources: tuple[str, ...]) -> None:
        if sources != self.sources_:
            pick, window = picking(self.sources_, sources), self._window
            recent, known = (
                replace(old, votes=with_sources(old.votes, sources)) for old in (window.recent, window.known)
            )
            self._window = Window(recent, picked_counts(window.counts, pick), known)
            self._fitted, self.sources_ = picked_fit(self._fitted, pick), sources

    def _matched(self, votes: VotesLike) -> Votes:
        """The known sources in their order, then any newcomers."""
        votes = as_votes(votes, fitted_classes(self))
        if votes.named and self._named:
            return with_sources(votes, tuple(dict.fromkeys(self.sources_ + votes.sources)))
        if not self._named and not votes.named and len(votes.sources) > len(self.sources_):
            return votes
        return match_sources(votes, self.sources_, self._named)

    def _weights(self, votes: Votes) -> Weights:
        if votes.sources == self.sources_:
            return self._fitted.weights
        return picked_fit(self._fitted, picking(self.sources_, votes.sources)).weights


def end_stretch(model: IncrementalLabelModel) -> None:
    """Start a new stretch of ``history_``, as when the sources were edited."""
    model._monitor.end_stretch()
