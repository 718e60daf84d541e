"""The default label model on a stream."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.label_models.default import FITTED, Dependencies, LabelFit, LabelModel, WeightedModel
from weaklabel.label_models.dependencies.pairs import measure_pairs
from weaklabel.label_models.drift import Alert, DriftMonitor
from weaklabel.label_models.estimation import Problem
from weaklabel.label_models.statistics import VOTED, Block, cast_in, in_memory, stack
from weaklabel.label_models.subsets import SubsetWeights
from weaklabel.label_models.weights import Weights, plain_votes
from weaklabel.storage.fields import stored
from weaklabel.votes.class_order import warn_if_read_as_sorted
from weaklabel.votes.classes import encode_gold
from weaklabel.votes.container import Votes, row_starts, vote_count
from weaklabel.votes.matching import as_votes, match_sources, with_sources

_FULL_BATCH = 200  # smaller batches forget in proportion, or single rows would leave a memory of twenty
_BATCHES_PER_REVIEW = 10
_STRUCTURE_FROM_ROWS = 500
_WARNINGS_FROM_ROWS = 2_000  # every stream starts with too few rows, which is no news
_WINDOW_ROWS, _WINDOW_VOTES, _GOLD_ROWS = 20_000, 500_000, 5_000
_FADED = 0.01  # the weight below which a row is no longer worth refitting


@stored("window", "recent counts known")
@dataclass(frozen=True)
class Window:
    """The rows that a review refits. Their weights fade with every batch."""

    recent: Block
    counts: np.ndarray  # of the rows before those, under the labels that they left with
    known: Block  # the latest rows with gold

    @classmethod
    def after(cls, counts: np.ndarray, like: Votes) -> "Window":
        no_rows = Block(replace(like[:0], row_ids=None))
        return cls(no_rows, counts, no_rows)

    def with_batch(self, batch: Block, kept: float) -> "Window":
        recent, known = (replace(old, weights=old.multiplicity * kept) for old in (self.recent, self.known))
        if batch.gold is not None:
            known = stack([known, batch[batch.gold >= 0]])[-_GOLD_ROWS:]
        return Window(stack([recent, batch]), self.counts * kept, known)

    def trimmed(self, weights: Weights) -> "Window":
        indptr = row_starts(self.recent.votes)
        too_many = max(len(self.recent) - _WINDOW_ROWS, np.searchsorted(indptr, indptr[-1] - _WINDOW_VOTES))
        old = int(max(too_many, np.searchsorted(self.recent.multiplicity, _FADED)))
        return Window(self.recent[old:], self.counts + self.recent[:old].labelled(weights), self.known) if old else self


@stored(
    "incremental_label_model",
    FITTED,
    "alpha gold_rows_",
    fit="_fitted",
    named="_named",
    window="_window",
    monitor="_monitor",
    subsets="_subsets",
    warned="_warned",
    rows="_rows",
    reviewed_rows="_reviewed_rows",
    unreviewed_batches="_unreviewed_batches",
    unreviewed_gold="_unreviewed_gold",
)
class IncrementalLabelModel(WeightedModel):
    """``LabelModel`` for rows that arrive in batches, in bounded time and memory per batch.

    Each batch scales all earlier statistics by ``1 - alpha``, and updates the accuracies; with ``alpha=0`` nothing is
    forgotten. Every few batches a review fits the model anew on those statistics and the latest rows. Sources may
    join and leave.

    A fitted one also has ``rows_seen_``, ``history_`` and ``alerts_``.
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
        classes: Iterable[Any] | None = None,
        *,
        alpha: float = 0.05,
        class_balance: Any = None,
        dependencies: Dependencies = "learn",
    ) -> None:
        self.classes = classes
        self.alpha = alpha
        self.class_balance = class_balance
        self.dependencies = dependencies

    @classmethod
    def from_model(cls, model: Any, *, alpha: float = 0.05) -> Self:
        """Go on from a fitted ``LabelModel``, or from a classifier or pipeline built on one, subsets included."""
        classifier = getattr(model, "classifier_", None) or model
        start = getattr(classifier, "label_model_", classifier)
        if not isinstance(start, LabelModel):
            raise WeaklabelError(f"A stream starts from a fitted LabelModel; got {type(start).__name__}.")
        stream = cls(start.class_names, alpha=alpha, class_balance=start.class_balance, dependencies=start.dependencies)
        like = replace(
            Votes.from_array(np.empty((0, len(start.sources_))), start.class_names, start.sources_), named=start._named
        )
        stream._begin(like)
        fit, rows = start._fitted, start._fitted.counts[VOTED:].sum()
        # However large the batch fit was, it weighs no more than the stream would remember of itself.
        counts = fit.counts * (min(1, _FULL_BATCH / alpha / rows) if alpha else 1)
        stream._fitted = replace(fit, weights=_with_newcomers(fit.weights, counts), counts=counts)
        stream._window = replace(Window.after(counts, like), known=start._known or Block(like))
        for name in ("dependencies_", "copies_", "trust_", "diagnosis_", "warnings_"):
            setattr(stream, name, getattr(start, name))
        stream._reviewed_rows = stream._rows = round(rows)
        if getattr(classifier, "subsets_", None):
            stream._subsets = start.sources_, classifier.subset_weights
        return stream

    def partial_fit(self, votes: Any, y: Any = None) -> Self:
        """Learn from one batch, of any size. ``y`` holds gold for some of its rows."""
        started = hasattr(self, "classes_")
        if not started and self.classes is None and not isinstance(votes, Votes):
            raise WeaklabelError("A stream needs classes=, since its first batch may not show them all.")
        batch = self.matched(votes) if started else as_votes(votes, self.classes)
        gold = None if y is None else encode_gold(y, batch.classes, len(batch))
        if not started:
            self._begin(batch)
        for note in self._learn(Block(batch, gold)):
            warnings.warn(note, WeaklabelWarning, stacklevel=2)
        return self

    def predict_proba(self, votes: Any, *, subset_marks: Any = None) -> np.ndarray:
        """Class probabilities. ``subset_marks`` says which subsets of the starting classifier each row is in."""
        matched = self.matched(votes)
        warn_if_read_as_sorted(self.classes_)
        if subset_marks is None:
            return self.probabilities(matched)
        sources, subsets = self._subsets or ((), SubsetWeights.zeros(0))
        marks, shape = np.asarray(subset_marks, bool), (len(matched), subsets.weights.shape[1])
        if marks.shape != shape:
            raise WeaklabelError(
                f"subset_marks needs a row per row and a column per subset, {shape}; got {marks.shape}."
            )
        return softmax(
            np.log(self.probabilities(matched)) + subsets.changes(with_sources(matched, sources), marks), axis=1
        )

    @property
    def rows_seen_(self) -> int:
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
        k, balance = len(like.classes), self._options(like)[0]
        prior, nothing = np.zeros(k) if balance is None else np.log(balance), np.zeros((2, k))
        weights = Weights(prior, np.zeros(k), prior, np.zeros((0, k)), sparse.csr_array((0, 0)))
        self._fitted = LabelFit(weights, nothing, np.zeros((0, 2)), balance)
        self._window = Window.after(nothing, with_sources(like[:0], ()))
        self._remember(like)
        self.sources_ = ()
        self._change_sources(like.sources)
        self.trust_, self.diagnosis_ = 0.0, "There are no votes yet."
        self._monitor = DriftMonitor(like.classes)
        self._subsets, self._warned = None, []
        self._rows, self._reviewed_rows, self._unreviewed_batches, self._unreviewed_gold = 0, 0, 0.0, 0
        self.dependencies_, self.copies_, self.warnings_ = [], [], []

    def _learn(self, batch: Block) -> list[str]:
        """Returns the warnings of a kind not given before."""
        if batch.votes.sources != self.sources_:
            self._options(batch.votes)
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
        notes = self._review() if reviewed else []
        fit, overlap = self._fitted, self._fitted.weights.overlap
        proba = fit.weights.proba(batch.sums(overlap))
        self._monitor.update(batch.votes, proba, batch.gold)
        self._window = self._window.trimmed(fit.weights)
        if not reviewed:
            self._fitted = replace(fit, counts=kept * fit.counts + batch.counts(proba, overlap))
        elif self._named and (self.dependencies == "learn" or not self.dependencies):
            cast = zip(self.sources_, cast_in(fit.counts).sum(axis=1), strict=True)
            self._change_sources(tuple(name for name, votes in cast if not 0 < votes < _FADED**2))
        return notes

    def _review_is_due(self) -> bool:
        """Often while the rows or the gold are still few, and then at a steady pace."""
        grown = self._rows >= 1.25 * self._reviewed_rows or 4 * self._unreviewed_gold > len(self._window.known)
        return (grown or self._unreviewed_batches >= _BATCHES_PER_REVIEW) and vote_count(self._window.recent.votes) > 0

    def _review(self) -> list[str]:
        recent, earlier = self._window.recent, self._window.counts
        balance, declared = self._options(recent.votes)
        waiting = declared is None and self._rows < _STRUCTURE_FROM_ROWS
        # Faded rows say more than their weights add up to.
        data, worth = in_memory(recent), recent.multiplicity.sum() / (recent.multiplicity**2).sum()
        pairs = measure_pairs(data, [] if waiting else declared, worth)
        problem = Problem(data, pairs, balance, earlier, earlier_vagueness=self._fitted.vagueness)
        notes = self._solve(problem, self._window.known or None, recent.votes)
        self._fitted = replace(self._fitted, weights=_with_newcomers(self._fitted.weights, self._fitted.counts))
        self._reviewed_rows, self._unreviewed_batches, self._unreviewed_gold = self._rows, 0.0, 0
        self.warnings_ = list(notes.values())
        new = [] if self._rows < _WARNINGS_FROM_ROWS else [kind for kind in notes if kind not in self._warned]
        self._warned += new
        return [notes[kind] for kind in new]

    def _change_sources(self, sources: tuple[str, ...]) -> None:
        if sources != self.sources_:
            pick, window = _picking(self.sources_, sources), self._window
            recent, known = (
                replace(old, votes=with_sources(old.votes, sources)) for old in (window.recent, window.known)
            )
            self._window = Window(recent, _picked_counts(window.counts, pick), known)
            self._fitted, self.sources_ = _picked_fit(self._fitted, pick), sources

    def matched(self, votes: Any) -> Votes:
        """The known sources in their order, then any newcomers."""
        votes = as_votes(votes, self.class_names)
        if votes.named and self._named:
            return with_sources(votes, tuple(dict.fromkeys(self.sources_ + votes.sources)))
        if not self._named and not votes.named and len(votes.sources) > len(self.sources_):
            return votes
        return match_sources(votes, self.sources_, self._named)

    def _weights(self, votes: Votes) -> Weights:
        if votes.sources == self.sources_:
            return self._fitted.weights
        return _picked_fit(self._fitted, _picking(self.sources_, votes.sources)).weights


def _with_newcomers(weights: Weights, counts: np.ndarray) -> Weights:
    """A source that has not voted yet gets a plain vote."""
    k, unheard = counts.shape[1], cast_in(counts).sum(axis=1) == 0
    plain = plain_votes(len(unheard), k) - np.log(k + 1) / k
    return replace(weights, table=np.where(np.repeat(unheard, k)[:, None], plain.reshape(-1, k), weights.table))


def _picking(old: tuple[str, ...], new: tuple[str, ...]) -> sparse.csr_array:
    """A 0/1 matrix that takes a value per old source to one per new source."""
    position = {name: at for at, name in enumerate(old)}
    moves = np.array([(at, position[name]) for at, name in enumerate(new) if name in position], int).reshape(-1, 2)
    return sparse.csr_array((np.ones(len(moves)), tuple(moves.T)), (len(new), len(old)))


def _picked_cells(cells: np.ndarray, pick: sparse.csr_array) -> np.ndarray:
    k = cells.shape[1]
    return (pick @ cells.reshape(-1, k * k)).reshape(-1, k)


def _picked_counts(counts: np.ndarray, pick: sparse.csr_array) -> np.ndarray:
    return np.vstack([_picked_cells(counts[:VOTED], pick), counts[VOTED:]])


def _picked_fit(fit: LabelFit, pick: sparse.csr_array) -> LabelFit:
    counts, overlap = _picked_counts(fit.counts, pick), (pick @ fit.weights.overlap @ pick.T).tocsr()
    weights = replace(fit.weights, table=_picked_cells(fit.weights.table, pick), overlap=overlap)
    interval, vagueness = pick @ (fit.interval - [0, 1]) + [0, 1], pick @ np.full(fit.interval.shape, fit.vagueness)
    return LabelFit(_with_newcomers(weights, counts), counts, interval, fit.balance, vagueness)
