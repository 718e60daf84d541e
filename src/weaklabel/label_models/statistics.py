"""The additive statistics that every fit is made from, whether its rows are in memory, on a cluster or a stream.

*Counts* have shape (sources * classes + 2, classes). Line ``source * classes + vote`` is the expected number of rows of
each class that hold that vote. The last two lines are the same for all rows with votes, and for all rows without.
A soft vote is in the line of the class that it names, and a set is shared among its members' lines.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.compiled import in_threads, over_blocks
from weaklabel.label_models.weights import Weights, softmax_in_place
from weaklabel.storage.fields import stored
from weaklabel.votes.combining import concatenate
from weaklabel.votes.container import Votes, is_hard, vote_count, vote_layers, vote_rows, vote_sizes, vote_sources
from weaklabel.votes.sums import VoteSums, fingerprints, vote_sums
from weaklabel.votes.tallies import cell_counts

Result = TypeVar("Result")

VOTED, SILENT = -2, -1
MOST_GOLD_ROWS = 20_000
_GROUPING_FROM_ROWS, _PROBE_ROWS = 30_000, 4_096
_MOST_GATHERED_VOTES = 5_000_000
_DECISIVE = 40.0  # in log odds
_NO_OVERLAP = sparse.csr_array((0, 0))


def by_source(counts: np.ndarray) -> np.ndarray:
    """The cells of counts as ``[source, vote, class]``."""
    k = counts.shape[1]
    return counts[:VOTED].reshape(-1, k, k)


def cast_in(counts: np.ndarray) -> np.ndarray:
    """The votes that counts hold, shape (sources, classes)."""
    return by_source(counts).sum(axis=2)


@stored("block", "votes gold weights")
@dataclass(frozen=True)
class Block:
    """Some rows' votes."""

    votes: Votes
    gold: np.ndarray | None = None  # codes, -1 where unknown
    weights: np.ndarray | None = None  # how many rows each stands for

    def __getitem__(self, rows: np.ndarray | slice) -> "Block":
        gold, weights = (None if column is None else column[rows] for column in (self.gold, self.weights))
        return Block(self.votes[rows], gold, weights)

    def __len__(self) -> int:
        return len(self.votes)

    @property
    def multiplicity(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def without_gold(self) -> "Block":
        return Block(self.votes, None, self.weights)

    @cached_property
    def cast(self) -> np.ndarray:
        """The number of votes in each cell, and last the number of rows."""
        if self.weights is None:
            return np.append(cell_counts(self.votes), float(len(self)))
        return np.append(vote_sums(self.votes, _NO_OVERLAP).by_cell(self.weights), self.weights.sum())

    @property
    def vagueness(self) -> np.ndarray:
        """Each source's sums of the classes that its votes name beyond one, and of the confidence that they lack."""
        votes = self.votes
        if is_hard(votes):
            return np.zeros((len(votes.sources), 2))
        count, parts = self.multiplicity[vote_rows(votes)], (vote_sizes(votes) - 1, 1 - vote_layers(votes).confidence)
        return np.column_stack([np.bincount(vote_sources(votes), count * part, len(votes.sources)) for part in parts])

    def sums(self, overlap: sparse.csr_array) -> VoteSums:
        """The latest are kept, since a fit makes many passes with one overlap."""
        kept = self._kept
        if not kept or (kept[0].overlap is not overlap and kept[0].overlap.nnz + overlap.nnz):
            kept[:] = [vote_sums(self.votes, overlap)]
        return kept[0]

    def counts(self, proba: np.ndarray, overlap: sparse.csr_array, table: np.ndarray | None = None) -> np.ndarray:
        """The counts for these labels, which gold overrides. ``proba`` is used up.

        ``table`` shares out sets, as in ``VoteSums.by_cell``. By default a set that holds the row's class is a vote for
        that class, so that the counts of right votes are those of votes that name it.
        """
        if table is None and not is_hard(self.votes):
            table = np.tile(_DECISIVE * np.eye(proba.shape[1]), (len(self.votes.sources), 1))
        if self.gold is not None:
            known = np.flatnonzero(self.gold >= 0)
            proba[known] = np.eye(proba.shape[1])[self.gold[known]]
        if self.weights is not None:
            proba *= self.weights[:, None]
        silent = np.ones(len(self._silent)) @ proba.take(self._silent, axis=0)  # a product is quicker than a sum
        counts = self.sums(overlap).by_cell(proba, table, spare=2)  # with many classes, too large to copy
        counts[VOTED], counts[SILENT] = np.maximum(np.ones(len(self)) @ proba - silent, 0), silent
        return counts

    def labelled(self, weights: Weights) -> np.ndarray:
        """The counts under the labels that a model hands out."""
        return self.counts(weights.proba(self.sums(weights.overlap)), weights.overlap)

    def expected(self, weights: Weights, *, evenly: bool = False) -> np.ndarray:
        """The counts under its undamped posterior: the E step. ``evenly`` is how else to share out sets."""
        sums = self.sums(weights.overlap)
        found = sums.softmax_by_cell(weights.table, weights.voted, self.weights) if self.gold is None else None
        if found is None:
            posterior = softmax_in_place(weights.scores(sums, as_named=True))
            return self.counts(posterior, weights.overlap, 0 * weights.table if evenly else weights.table)
        found = np.column_stack([self.cast - found.sum(axis=1), found])
        silent_rows = len(self._silent) if self.weights is None else self.weights[self._silent].sum()
        as_if_voted, silent = silent_rows * softmax_in_place(np.array([weights.voted, weights.silent]))
        return np.maximum(np.vstack([found[:-1], found[-1] - as_if_voted, silent]), 0)

    @cached_property
    def _silent(self) -> np.ndarray:
        return np.flatnonzero(~self.votes.has_votes)

    @cached_property
    def _kept(self) -> list[VoteSums]:
        return []


class VotesInParts(Protocol):
    """Rows that are not in memory. Every partition has the same sources and classes."""

    def map(self, function: Callable[[Votes, np.ndarray | None], Result]) -> Sequence[Result]:
        """``function(votes, gold codes or None)`` for each partition."""


@dataclass(frozen=True)
class Data:
    """All the rows of a fit. ``each(statistic)`` lists a statistic of every block of them."""

    each: Callable[[Callable[[Block], Any]], Sequence[Any]]
    k: int

    def total(self, statistic: Callable[[Block], np.ndarray]) -> np.ndarray:
        first, *others = self.each(statistic)
        return sum(others, first)

    @property
    def cast(self) -> np.ndarray:
        """The number of votes, shape (sources, classes)."""
        return self._totals[0][:-1].reshape(-1, self.k)

    @property
    def rows(self) -> float:
        return self._totals[0][-1]

    @property
    def vagueness(self) -> np.ndarray:
        return self._totals[1]

    def without_gold(self) -> "Data":
        return Data(lambda statistic: self.each(lambda block: statistic(block.without_gold)), self.k)

    def gold_rows(self) -> Block | None:
        """The rows with gold. If there are very many, their votes alone decide which are kept."""
        parts = [part for part in self.each(_gold_rows) if part is not None]
        return _gold_rows(stack(parts)) if parts else None

    @cached_property
    def _totals(self) -> list[Any]:
        return [sum(parts) for parts in zip(*self.each(lambda block: (block.cast, block.vagueness)), strict=True)]


def in_memory(rows: Block) -> Data:
    if len(rows) >= _GROUPING_FROM_ROWS and len(grouped(rows[:_PROBE_ROWS])) < _PROBE_ROWS / 4:
        rows = grouped(rows)
    blocks = over_blocks(lambda start, stop: rows if stop - start == len(rows) else rows[start:stop], len(rows))
    return Data(lambda statistic: in_threads(statistic, blocks), len(rows.votes.classes))


def in_partitions(partitions: VotesInParts, k: int) -> Data:
    """Rules repeat few patterns, and then one table of those and their counts replaces all further passes."""
    data = Data(lambda statistic: partitions.map(lambda votes, gold: statistic(Block(votes, gold))), k)
    room = _MOST_GATHERED_VOTES // len(data.each(len))

    def patterns(block: Block) -> Block | None:
        distinct = grouped(block)
        return distinct if vote_count(distinct.votes) + len(distinct) <= room else None

    parts = data.each(patterns)
    return data if any(part is None for part in parts) else in_memory(grouped(stack(parts)))


def stack(parts: Sequence[Block]) -> Block:
    gold = np.concatenate([np.full(len(part), -1) if part.gold is None else part.gold for part in parts])
    weights = np.concatenate([part.multiplicity for part in parts])
    votes = concatenate([part.votes for part in parts])
    return Block(votes, gold if (gold >= 0).any() else None, None if (weights == 1).all() else weights)


def grouped(rows: Block) -> Block:
    """Equal rows as one, with a weight."""
    keys = fingerprints(rows.votes)
    group, distinct = pd.factorize(keys if rows.gold is None else keys + (rows.gold + 1).astype(np.uint64))
    example = np.empty(len(distinct), np.int64)
    example[group] = np.arange(len(rows))
    examples = rows[example]
    return Block(examples.votes, examples.gold, np.bincount(group, rows.weights, len(distinct)).astype(float))


def _gold_rows(rows: Block) -> Block | None:
    if rows.gold is None or not (rows.gold >= 0).any():
        return None
    known = grouped(rows[rows.gold >= 0])
    keys = fingerprints(known.votes)
    return known if len(known) <= MOST_GOLD_ROWS else known[keys < np.sort(keys)[MOST_GOLD_ROWS]]
