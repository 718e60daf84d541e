"""Sums of statistics over all the rows, wherever those are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd

from weaklabel.compiled import in_threads, over_blocks
from weaklabel.label_models.core.rows import Rows
from weaklabel.votes.container import Votes, concatenate

Result = TypeVar("Result")

_PROBE_ROWS = 4_096
_GROUPING_FROM_ROWS = 30_000
_MOST_GATHERED_VOTES = 5_000_000
MOST_GOLD_ROWS = 20_000


class Partitions(Protocol):
    """Rows that are not in memory. Every partition has the same sources and classes."""

    def map(self, function: Callable[[Votes, np.ndarray | None], Result]) -> Sequence[Result]:
        """``function(votes, gold codes or None)`` for each partition."""


@dataclass(frozen=True)
class Data:
    """``each(statistic)`` lists a statistic of every block of rows."""

    each: Callable[[Callable[[Rows], Result]], Sequence[Result]]

    def total(self, statistic: Callable[[Rows], np.ndarray]) -> np.ndarray:
        first, *others = self.each(statistic)
        return sum(others, first)

    def gold_rows(self) -> Rows | None:
        """The rows with gold. If there are very many, their votes alone decide which are kept."""
        parts = [part for part in self.each(_gold_rows) if part is not None]
        return _gold_rows(stack(parts)) if parts else None


def in_memory(rows: Rows) -> Data:
    if len(rows) >= _GROUPING_FROM_ROWS and _repeats_itself(rows):
        rows = grouped(rows)
    blocks = over_blocks(lambda start, stop: rows if stop - start == len(rows) else rows[start:stop], len(rows))
    return Data(lambda statistic: in_threads(statistic, blocks))


def in_partitions(partitions: Partitions) -> Data:
    """Rules repeat few patterns, and then one table of those and their counts replaces all further passes."""
    data = Data(lambda statistic: partitions.map(lambda votes, gold: statistic(Rows(votes, gold))))
    room = _MOST_GATHERED_VOTES // len(data.each(len))

    def patterns(rows: Rows) -> Rows | None:
        distinct = grouped(rows)
        return distinct if len(distinct.votes.cells) + len(distinct) <= room else None

    parts = data.each(patterns)
    gathered = [part for part in parts if part is not None]
    return in_memory(grouped(stack(gathered))) if len(gathered) == len(parts) else data


def stack(parts: Sequence[Rows]) -> Rows:
    gold = np.concatenate([np.full(len(part), -1) if part.gold is None else part.gold for part in parts])
    weights = np.concatenate([part.multiplicity for part in parts])
    votes = concatenate([part.votes for part in parts])
    return Rows(votes, gold if (gold >= 0).any() else None, None if (weights == 1).all() else weights)


def grouped(rows: Rows) -> Rows:
    """Equal rows as one, with a weight."""
    keys = _fingerprints(rows.votes)
    group, distinct = pd.factorize(keys if rows.gold is None else keys + (rows.gold + 1).astype(np.uint64))
    example = np.empty(len(distinct), np.int64)
    example[group] = np.arange(len(rows))
    examples = rows[example]
    return Rows(examples.votes, examples.gold, np.bincount(group, rows.weights, len(distinct)).astype(float))


def _fingerprints(votes: Votes) -> np.ndarray:
    """64 bits that only rows with the same votes share, short of a chance too small to matter."""
    of_cell = pd.util.hash_array(np.arange(1, len(votes.sources) * len(votes.classes) + 1))
    running = np.zeros(len(votes.cells) + 1, np.uint64)
    np.cumsum(of_cell[votes.cells], out=running[1:])
    return np.diff(running[votes.indptr])


def _repeats_itself(rows: Rows) -> bool:
    return len(pd.unique(_fingerprints(rows.votes[:_PROBE_ROWS]))) < _PROBE_ROWS / 4


def _gold_rows(rows: Rows) -> Rows | None:
    if rows.gold is None or not (rows.gold >= 0).any():
        return None
    known = grouped(rows[rows.gold >= 0])
    keys = _fingerprints(known.votes)
    return known if len(known) <= MOST_GOLD_ROWS else known[keys < np.sort(keys)[MOST_GOLD_ROWS]]
