"""A block of rows, and the additive statistics that every fit is made from.

*Counts* have shape (sources * classes + 2, classes). Line ``cell`` is the expected number of rows of each class that
hold that vote; the last two lines are the same for all rows with votes, and for all rows without.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from weaklabel.label_models.core.bundled_layout import BundledLayout, find_bundling
from weaklabel.label_models.core.sparse_layout import Labels, SparseLayout, from_log_odds, normalised
from weaklabel.label_models.core.weights import Weights
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, cell_counts, indicators

Layout = TypeVar("Layout")

VOTED, SILENT = -2, -1
_SURE = 3.5  # a lead in log odds, or about 97%
_BUNDLES_FROM_ROWS = 30_000  # below this, compiling costs more than it saves


def by_source(counts: np.ndarray) -> np.ndarray:
    """The cells of counts as ``[source, vote, class]``."""
    k = counts.shape[1]
    return counts[:VOTED].reshape(-1, k, k)


def cast_in(counts: np.ndarray) -> np.ndarray:
    """The votes that counts hold, shape (sources, classes)."""
    return by_source(counts).sum(axis=2)


@stored("weighted_rows", "votes gold weights")
@dataclass(frozen=True)
class Rows:
    votes: Votes
    gold: np.ndarray | None = None  # codes, -1 where unknown
    weights: np.ndarray | None = None  # how many rows each stands for

    def __getitem__(self, rows: np.ndarray | slice) -> "Rows":
        gold, weights = (None if column is None else column[rows] for column in (self.gold, self.weights))
        return Rows(self.votes[rows], gold, weights)

    def __len__(self) -> int:
        return len(self.votes)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.votes.indptr)

    @cached_property
    def _silent(self) -> np.ndarray:
        return np.flatnonzero(~self.votes.has_votes)

    @cached_property
    def _layouts(self) -> dict[type, tuple[sparse.csr_array, Any]]:
        """The latest of each kind, since a fit makes many passes with one overlap."""
        return {}

    @property
    def multiplicity(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def cast(self) -> np.ndarray:
        """The number of votes in each cell, and last the number of rows."""
        if self.weights is None:
            return np.append(cell_counts(self.votes), float(len(self)))
        return np.append(self.weights @ indicators(self.votes), self.weights.sum())

    def scores(self, weights: Weights) -> np.ndarray:
        """Log scores before damping."""
        return self._sums(_labels(weights), weights.overlap)

    def proba(self, weights: Weights, out: np.ndarray | None = None) -> np.ndarray:
        out = np.empty((len(self), len(weights.prior))) if out is None else out
        if len(weights.prior) == 2:  # one column of log odds is half the work
            odds = self._sums(_labels(weights).second_less_first(), weights.overlap)[:, 0]
            odds *= self._damping(np.abs(odds), weights)
            return from_log_odds(odds, out)
        out[:] = self.scores(weights)
        return normalised(out, self.damping(out, weights))

    def crowded(self, weights: Weights) -> np.ndarray:
        """What each row's score is worth, given how many different votes it has."""
        if not weights.crowding:
            return np.ones(len(self))
        sizes = self.sizes
        if weights.overlap.nnz:
            one_each = Labels(np.ones((len(weights.table), 1)), np.zeros(1), np.zeros(1), are_logs=False)
            sizes = self._sums(one_each, weights.overlap)[:, 0]
        return np.exp(-weights.crowding * np.log(np.maximum(sizes, 1.0)))

    def damping(self, scores: np.ndarray, weights: Weights) -> np.ndarray:
        """The factor on each row's scores. It changes how sure a label is, never the label.

        An error that every source shares leaves no trace in the votes, so past ``_SURE`` a lead grows only as a log.
        """
        top = scores if scores.shape[1] == 2 else np.partition(scores, -2, axis=1)[:, -2:]
        return self._damping(np.abs(top[:, 1] - top[:, 0]), weights)

    def _damping(self, lead: np.ndarray, weights: Weights) -> np.ndarray:
        factor = self.crowded(weights)
        lead *= factor
        sure = np.flatnonzero(lead > _SURE)
        lead = lead[sure]
        factor[sure] *= (_SURE + np.log1p(lead - _SURE)) / lead
        return factor

    def labelled(self, weights: Weights) -> np.ndarray:
        """The counts under the labels that the model hands out."""
        return self.counts(self.proba(weights), weights.overlap)

    def expected(self, weights: Weights) -> np.ndarray:
        """The counts under the generative model: the E step."""
        return self._counts_under(_labels(weights), weights.overlap)

    def voted(self, overlap: sparse.csr_array, strength: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """The counts when a row's label is its share of the votes, plus ``doubt`` in votes for each class."""
        table = (strength[:, None, None] * np.eye(len(doubt))).reshape(-1, len(doubt))
        return self._counts_under(Labels(table, doubt, doubt, are_logs=False), overlap)

    def counts(self, proba: np.ndarray, overlap: sparse.csr_array) -> np.ndarray:
        """The counts for these labels, which gold overrides. ``proba`` is used up."""
        if self.gold is not None:
            known = np.flatnonzero(self.gold >= 0)
            proba[known] = np.eye(proba.shape[1])[self.gold[known]]
        if self.weights is not None:
            proba *= self.weights[:, None]
        spread, total = self._sparse(overlap).spread(proba)
        silent = proba[self._silent].sum(axis=0)
        return np.vstack([spread, np.maximum(total - silent, 0), silent])

    def _counts_under(self, labels: Labels, overlap: sparse.csr_array) -> np.ndarray:
        bundled = self._bundled(overlap) if self.gold is None and self.weights is None else None
        counted = None if bundled is None else bundled.count(labels, self.cast)
        if counted is None:
            return self.counts(self._under(labels, overlap), overlap)
        as_if_voted, silent = len(self._silent) * labels.of(np.array([labels.bias, labels.silent]))
        return np.vstack([counted[:-1], np.maximum(counted[-1] - as_if_voted, 0), silent])

    def _under(self, labels: Labels, overlap: sparse.csr_array) -> np.ndarray:
        if labels.are_logs and len(labels.bias) == 2:
            return from_log_odds(self._sums(labels.second_less_first(), overlap)[:, 0], np.empty((len(self), 2)))
        return labels.of(self._sums(labels, overlap))

    def _sums(self, labels: Labels, overlap: sparse.csr_array) -> np.ndarray:
        sums = (self._bundled(overlap) or self._sparse(overlap)).sums(labels.table, labels.bias)
        sums[self._silent] = labels.silent
        return sums

    def _sparse(self, overlap: sparse.csr_array) -> SparseLayout:
        return self._kept(SparseLayout, overlap, lambda: SparseLayout(self.votes, overlap))

    def _bundled(self, overlap: sparse.csr_array) -> BundledLayout | None:
        def build() -> BundledLayout | None:
            bundling = find_bundling(len(self.votes.classes), overlap)
            return None if bundling is None else BundledLayout(self.votes, overlap, bundling)

        rows, sources = self.votes.shape
        pays = rows >= max(_BUNDLES_FROM_ROWS, 100 * sources) and 20 * len(self.votes.cells) >= rows * sources
        return self._kept(BundledLayout, overlap, build) if pays else None

    def _kept(self, kind: type, overlap: sparse.csr_array, build: Callable[[], Layout]) -> Layout:
        known = self._layouts.get(kind)
        if known is None or (known[0] is not overlap and known[0].nnz + overlap.nnz):
            known = self._layouts[kind] = overlap, build()
        return known[1]


def _labels(weights: Weights) -> Labels:
    return Labels(weights.table, weights.prior + weights.spoken, weights.prior + weights.unspoken, are_logs=True)
