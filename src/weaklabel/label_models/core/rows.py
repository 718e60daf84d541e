"""A block of rows, and the additive statistics that every fit is made from.

*Counts* have shape (sources * classes + 2, classes). Line ``cell`` is the expected number of rows of each class that
hold that vote; the last two lines are the same for all rows with votes, and for all rows without.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from weaklabel.label_models.core.bundled_layout import BundledLayout, bundle_sources
from weaklabel.label_models.core.sparse_layout import SparseLayout, as_shares, normalised
from weaklabel.label_models.core.weights import Weights
from weaklabel.storage.codec import stored
from weaklabel.votes.container import Votes, cell_counts, indicators

VOTED, SILENT = -2, -1
_BUNDLES_FROM_ROWS = 30_000  # below this, compiling costs more than it saves


def by_source(counts: np.ndarray) -> np.ndarray:
    """The cells of counts as ``[source, vote, class]``."""
    k = counts.shape[1]
    return counts[:VOTED].reshape(-1, k, k)


def cast_in(counts: np.ndarray) -> np.ndarray:
    """The votes that counts hold, shape (sources, classes)."""
    return by_source(counts).sum(axis=2)


@stored("weighted_rows")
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
        return np.flatnonzero(self.sizes == 0)

    @cached_property
    def _layouts(self) -> list[tuple[sparse.csr_array, SparseLayout | BundledLayout]]:
        return []

    @property
    def multiplicity(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def layout(self, overlap: sparse.csr_array) -> SparseLayout | BundledLayout:
        """The quickest way to sum over these votes. The latest one is kept, as a fit makes many passes."""
        for known, layout in self._layouts:
            if known is overlap or not (known.nnz or overlap.nnz):
                return layout
        votes, bundles = self.votes, None
        if len(votes) >= _BUNDLES_FROM_ROWS and len(votes.cells) * 20 >= len(votes) * len(votes.sources):
            bundles = bundle_sources(len(votes.classes), overlap)
        layout = SparseLayout(votes, overlap) if bundles is None else BundledLayout(votes, overlap, bundles)
        self._layouts[:] = [(overlap, layout)]
        return layout

    def cast(self) -> np.ndarray:
        """The number of votes in each cell, and last the number of rows."""
        if self.weights is None:
            return np.append(cell_counts(self.votes), float(len(self)))
        return np.append(self.weights @ indicators(self.votes), self.weights.sum())

    def scores(self, weights: Weights) -> np.ndarray:
        """Log scores before damping."""
        scores = self.layout(weights.overlap).sums(weights.table, weights.prior + weights.spoken)
        scores[self._silent] = weights.prior + weights.unspoken
        return scores

    def proba(self, weights: Weights) -> np.ndarray:
        scores = self.scores(weights)
        return normalised(scores, weights.damping(scores, self.sizes))

    def expected(self, weights: Weights) -> np.ndarray:
        """The counts under the generative model: the E step."""
        proba = self.layout(weights.overlap).posterior(weights.table, weights.prior + weights.spoken)
        proba[self._silent] = normalised((weights.prior + weights.unspoken)[None])
        return self.counts(proba, weights.overlap)

    def voted(self, overlap: sparse.csr_array, strength: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """The counts when a row's label is its share of the votes, plus ``doubt`` in votes for each class."""
        k = len(doubt)
        tally = self.layout(overlap).sums(np.kron(strength[:, None], np.eye(k)), doubt)
        return self.counts(as_shares(tally), overlap)

    def counts(self, proba: np.ndarray, overlap: sparse.csr_array) -> np.ndarray:
        """The counts for these labels, which gold overrides. ``proba`` is used up."""
        if self.gold is not None:
            known = np.flatnonzero(self.gold >= 0)
            proba[known] = np.eye(proba.shape[1])[self.gold[known]]
        if self.weights is not None:
            proba *= self.weights[:, None]
        spread, total = self.layout(overlap).spread(proba)
        silent = np.ones(len(self._silent)) @ proba[self._silent]
        return np.vstack([spread, np.maximum(total - silent, 0), silent])
