"""The default label model on a stream."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.label_models.core.anchor import vote_weight
from weaklabel.label_models.core.correction import find_correction
from weaklabel.label_models.core.findings import findings
from weaklabel.label_models.core.fit import fit
from weaklabel.label_models.core.memory import Memory
from weaklabel.label_models.core.partitions import in_memory
from weaklabel.label_models.core.rows import VOTED, Rows, cast_in
from weaklabel.label_models.core.weights import Weights
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.drift import Alert, DriftMonitor
from weaklabel.label_models.subsets import SubsetWeights
from weaklabel.label_models.trusting import Dependencies, TrustingModel
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import encode_gold
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import as_votes, match_sources, with_sources

_FULL_BATCH = 200  # smaller batches forget in proportion, or single rows would leave a memory of twenty
_LARGE_BATCH = 5_000  # reviews come a third as often then, since one sees only the last few such batches
_STRUCTURE_FROM_ROWS = 500
_WARNINGS_FROM_ROWS = 2_000  # every stream starts with too few rows, which is no news
_BATCHES_PER_REVIEW = 10


@stored(
    "incremental_label_model",
    "classes alpha class_balance dependencies classes_ sources_ dependencies_ copies_ warnings_",
    memory="_memory",
    named="_named",
    monitor="_monitor",
    subsets="_subsets",
    warned="_warned",
    rows="_rows",
    reviewed_rows="_reviewed_rows",
    unreviewed_batches="_unreviewed_batches",
    unreviewed_gold="_unreviewed_gold",
)
class IncrementalLabelModel(TrustingModel):
    """``LabelModel`` for rows that arrive in batches, in bounded time and memory per batch.

    Each batch scales all earlier statistics by ``1 - alpha``; with ``alpha=0`` nothing is forgotten. Every few batches
    a review refits the latest rows, and checks the dependencies and the trust again. Sources may join and leave.

    A fitted one also has ``rows_seen_``, ``history_`` and ``alerts_``.
    """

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
        stream = cls(start._classes, alpha=alpha, class_balance=start.class_balance, dependencies=start.dependencies)
        stream._begin(start._memory.recent.votes)
        rows = start._memory.solution.counts[VOTED:].sum()
        # However large the batch fit was, it weighs no more than the stream would remember of itself.
        share = min(1, _FULL_BATCH / alpha / rows) if alpha else 1
        stream._memory = replace(start._memory.faded(share), correction=start._memory.correction)
        stream.dependencies_, stream.copies_, stream.warnings_ = start.dependencies_, start.copies_, start.warnings_
        stream._reviewed_rows = stream._rows = round(rows)
        if getattr(classifier, "subsets_", None):
            stream._subsets = start.sources_, classifier._subset_weights
        return stream

    def partial_fit(self, votes: Any, y: Any = None) -> Self:
        """Learn from one batch, of any size. ``y`` holds gold for some of its rows."""
        started = hasattr(self, "classes_")
        if not started and self.classes is None and not isinstance(votes, Votes):
            raise WeaklabelError("A stream needs classes=, since its first batch may not show them all.")
        batch = self._matched(votes) if started else as_votes(votes, self.classes)
        gold = None if y is None else encode_gold(y, batch.classes, len(batch))
        if not started:
            self._begin(batch)
        for note in self._learn(Rows(batch, gold)):
            warnings.warn(note, WeaklabelWarning, stacklevel=2)
        return self

    def predict_proba(self, votes: Any, *, subset_marks: Any = None) -> np.ndarray:
        """Class probabilities. ``subset_marks`` says which subsets of the starting classifier each row is in."""
        matched = self._matched(votes)
        if subset_marks is None:
            return self._proba(matched)
        sources, subsets = self._subsets or ((), SubsetWeights.zeros(0))
        marks, shape = np.asarray(subset_marks, bool), (len(matched), subsets.weights.shape[1])
        if marks.shape != shape:
            raise WeaklabelError(
                f"subset_marks needs a row per row and a column per subset, {shape}; got {marks.shape}."
            )
        return softmax(np.log(self._proba(matched)) + subsets.changes(with_sources(matched, sources), marks), axis=1)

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

    def _fit(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        self._begin(votes)
        self._learn(Rows(votes, gold))
        return self.warnings_

    def _begin(self, like: Votes) -> None:
        if not isinstance(self.alpha, Real) or not 0 <= float(self.alpha) < 1:
            raise WeaklabelError(f"alpha is the share forgotten per batch, from 0 up to but not 1; got {self.alpha!r}.")
        self._memory = Memory.blank(like, self._options(like)[0])
        self._remember(like)
        self._monitor = DriftMonitor(like.classes)
        self._subsets, self._warned = None, []
        self._rows, self._reviewed_rows, self._unreviewed_batches, self._unreviewed_gold = 0, 0, 0.0, 0
        self.dependencies_, self.copies_, self.warnings_ = [], [], []

    def _learn(self, batch: Rows) -> list[str]:
        """Returns the warnings of a kind not given before."""
        if batch.votes.sources != self.sources_:
            self._options(batch.votes)
        memory = self._memory.about(batch.votes.sources)
        if len(batch):
            size = min(1, len(batch) / _FULL_BATCH)
            memory = memory.faded((1 - self.alpha) ** size).with_batch(batch)
            self._rows += len(batch)
            self._unreviewed_batches += size if len(batch) < _LARGE_BATCH else 1 / 3
            self._unreviewed_gold += 0 if batch.gold is None else int((batch.gold >= 0).sum())
        self._memory, self.sources_ = memory, memory.sources
        if not len(batch):
            return []
        reviewed = self._review_is_due()
        notes = self._review() if reviewed else []
        weights = self._weights(batch.votes, leaning=False)
        proba = batch.proba(weights)
        self._monitor.update(batch.votes, proba, batch.gold)
        added = 0 if reviewed else batch.counts(proba, weights.overlap)
        self._memory = replace(self._memory, label_counts=self._memory.label_counts + added).trimmed()
        if reviewed and self._named and (self.dependencies == "learn" or not self.dependencies):
            self._memory = self._memory.about(self._memory.lasting_sources())
            self.sources_ = self._memory.sources
        return notes

    def _review_is_due(self) -> bool:
        """Often while the rows or the gold are still few, and then at a steady pace."""
        grown = self._rows >= 1.25 * self._reviewed_rows or 4 * self._unreviewed_gold > len(self._memory.known)
        return bool(len(self._memory.recent.votes.cells)) and (grown or self._unreviewed_batches >= _BATCHES_PER_REVIEW)

    def _review(self) -> list[str]:
        memory, like = self._memory, self._memory.recent.votes
        balance, declared = self._options(like)
        waiting = declared is None and self._rows < _STRUCTURE_FROM_ROWS
        data, earlier = in_memory(memory.recent), memory.earlier if memory.earlier.counts.any() else None
        worth = memory.recent.multiplicity.sum() / (memory.recent.multiplicity**2).sum()
        solution, checks = fit(data, len(like.classes), balance, [] if waiting else declared, earlier, worth)
        correction = memory.correction
        if len(memory.known) or balance is not None:
            correction = find_correction(data, solution.weights, memory.known or None, balance, solution.trust)
        label_counts = solution.counts
        if len(memory.known) or solution.trust < 1:
            final = correction.applied(solution.weights)
            label_counts = memory.earlier.counts + data.total(lambda rows: rows.labelled(final))
        self._memory = replace(memory, solution=solution, correction=correction, label_counts=label_counts)
        self._reviewed_rows, self._unreviewed_batches, self._unreviewed_gold = self._rows, 0.0, 0

        found = findings(solution, checks, like)
        self._adopt(found)
        self.warnings_ = list(found.warnings.values())
        new = [] if self._rows < _WARNINGS_FROM_ROWS else [kind for kind in found.warnings if kind not in self._warned]
        self._warned += new
        return [found.warnings[kind] for kind in new]

    def _matched(self, votes: Any) -> Votes:
        """The known sources in their order, then any newcomers."""
        votes = as_votes(votes, self._classes)
        if votes.named and self._named:
            return with_sources(votes, tuple(dict.fromkeys(self.sources_ + votes.sources)))
        if not self._named and not votes.named and len(votes.sources) > len(self.sources_):
            return votes
        return match_sources(votes, self.sources_, self._named)

    def _weights(self, votes: Votes, leaning: bool = True) -> Weights:
        """A source that has not voted yet gets an ordinary vote."""
        memory, k = self._memory.about(votes.sources), len(votes.classes)
        weights = memory.correction.applied(memory.solution.weights, leaning)
        unheard = cast_in(memory.solution.counts).sum(axis=1) == 0
        return replace(weights, table=weights.table + np.kron(unheard[:, None], vote_weight(k) * (np.eye(k) - 1 / k)))
