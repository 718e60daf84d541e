"""The votes and gold on a table that lies in partitions, and the sample of it that a classifier trains on.

Gold is an array with an answer for each row: class positions with -1 where unknown, or objects with None.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from weaklabel.errors import warn
from weaklabel.tables.partitions import Partitions, Table, in_memory, take_rows
from weaklabel.votes.classes import ABSTAIN
from weaklabel.votes.combining import concatenate
from weaklabel.votes.container import Votes
from weaklabel.votes.long import TaskVotes, stack_rows

Result = TypeVar("Result")
Causes = dict[str, tuple[int, str]]  # for each source that failed: on how many rows, and the first cause


def has_gold(gold: np.ndarray) -> np.ndarray:
    """Whether each row's answer is known."""
    return pd.notna(gold) if gold.dtype == object else gold >= 0


def hide_gold(gold: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy in which these rows, given by position or as a mask, have no gold."""
    hidden = gold.copy()
    hidden[rows] = None if gold.dtype == object else ABSTAIN
    return hidden


@dataclass(frozen=True)
class PartitionVotes:
    """The votes and gold on one partition.

    ``not_random`` marks the rows whose gold was asked for because of their labels, and so is no fair sample.
    ``scoring_only`` marks those whose gold no model may learn from. None marks no row.
    """

    votes: TaskVotes
    gold: np.ndarray | None = None
    failures: Causes = field(default_factory=dict)
    not_random: np.ndarray | None = None
    scoring_only: np.ndarray | None = None

    @property
    def training_gold(self) -> np.ndarray | None:
        return _training_gold(self.gold, self.scoring_only)


@dataclass(frozen=True)
class Sample:
    """Some rows in memory, with what ``PartitionVotes`` holds. The table's index is the position among all rows."""

    table: pd.DataFrame
    votes: TaskVotes
    gold: np.ndarray | None = None
    not_random: np.ndarray | None = None
    scoring_only: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.votes)

    def __getitem__(self, rows: np.ndarray) -> Self:
        by_row = (
            None if values is None else values[rows] for values in (self.gold, self.not_random, self.scoring_only)
        )
        return type(self)(self.table.iloc[rows], self.votes[rows], *by_row)

    @property
    def known(self) -> np.ndarray:
        """Whether each row has gold."""
        return np.zeros(len(self), bool) if self.gold is None else has_gold(self.gold)

    @property
    def random_gold(self) -> np.ndarray:
        """Whether each row has gold that was drawn at random."""
        return self.known if self.not_random is None else self.known & ~self.not_random

    @property
    def training_gold(self) -> np.ndarray | None:
        return _training_gold(self.gold, self.scoring_only)

    def without_gold(self, rows: np.ndarray) -> Self:
        """With the gold of these rows hidden."""
        return self if self.gold is None else replace(self, gold=hide_gold(self.gold, rows))


def _training_gold(gold: np.ndarray | None, scoring_only: np.ndarray | None) -> np.ndarray | None:
    return gold if gold is None or scoring_only is None else hide_gold(gold, scoring_only)


@dataclass(frozen=True)
class VotedPartitions:
    """A table's partitions, each with its ``PartitionVotes`` or a stand-in for one that lies on disk or a cluster."""

    partitions: Partitions
    parts: Sequence[Any]
    covered: int  # rows with a vote
    gold_sizes: Sequence[int]  # rows with gold in each partition

    def map(self, function: Callable[[Any, np.ndarray | None], Result]) -> list[Result]:
        """``function(votes, training gold)`` for each partition. A label model is fitted through this."""
        return list(self.partitions.workers.gather(partial(_on_votes, function), self.parts))

    def changed(self, change: Callable[..., PartitionVotes], *more: Sequence[Any]) -> Self:
        """With ``change(part, ...)`` in place of each part. Each sequence in ``more`` has an argument per partition."""
        tables, parts = self.partitions.workers.keep_by_row(
            partial(_on_part, change), self.partitions.tables, self.parts, *more, reads_table=False
        )
        return replace(self, partitions=replace(self.partitions, tables=tables), parts=parts)

    def map_rows(self, function: Callable[[Table, PartitionVotes], Result]) -> Iterator[Result]:
        """``function(table, part)`` for each partition."""
        return self.partitions.workers.gather(function, self.partitions.tables, self.parts)


def _on_votes(function: Callable[[Any, np.ndarray | None], Result], part: PartitionVotes) -> Result:
    return function(part.votes, part.training_gold)


def _on_part(change: Callable[..., PartitionVotes], table: Table | None, *arguments: Any) -> PartitionVotes:
    return change(*arguments)


class _Counts(NamedTuple):
    covered: int
    with_gold: int
    failures: Causes


def _count(part: PartitionVotes) -> _Counts:
    with_gold = 0 if part.gold is None else int(has_gold(part.gold).sum())
    return _Counts(int(part.votes.has_votes.sum()), with_gold, part.failures)


def counted(partitions: Partitions, parts: Sequence[Any]) -> VotedPartitions:
    """Count the votes and gold of each partition, and warn once about each source that failed."""
    covered, gold_sizes = 0, []
    failed_rows, first_cause = Counter[str](), dict[str, str]()
    for size, counts in zip(partitions.sizes, partitions.workers.gather(_count, parts), strict=True):
        covered += counts.covered
        gold_sizes.append(counts.with_gold)
        for name, (rows, cause) in counts.failures.items():
            failed_rows[name] += rows
            first_cause.setdefault(name, cause)
        if partitions.workers.remote:  # a worker cannot move the client's progress bar itself
            partitions.progress.advance(size)
    for name, rows in failed_rows.items():
        share = f"{rows:,} of {partitions.rows:,} rows"
        warn(f"Source {name!r} failed on {share} and abstains there. The first was {first_cause[name]}")
    return VotedPartitions(partitions, parts, covered, gold_sizes)


def voted_in_memory(table: Table, part: PartitionVotes) -> VotedPartitions:
    """A table of one partition, whose votes are at hand."""
    return counted(in_memory(table), [part])


def draw_sample(voted: VotedPartitions, size: int, random_state: int | None) -> Sample:
    """``size`` rows in the partitions' order, or all if there are no more. How rows are partitioned has no say.

    Gold is scarce, so it may fill up to half of the sample.
    """
    partitions, rng = voted.partitions, np.random.default_rng(random_state)
    size, gold = min(size, partitions.rows), sum(voted.gold_sizes)
    others = partitions.rows - gold
    with_gold = min(gold, max(size // 2, size * gold // partitions.rows, size - others))
    other_sizes = [rows - known for rows, known in zip(partitions.sizes, voted.gold_sizes, strict=True)]
    gold_ranks = _by_partition(rng.choice(gold, with_gold, replace=False), voted.gold_sizes)
    other_ranks = _by_partition(rng.choice(others, size - with_gold, replace=False), other_sizes)
    arguments = partitions.tables, voted.parts, partitions.starts, gold_ranks, other_ranks
    samples = [sample for sample in partitions.workers.gather(partial(_take, partitions.order), *arguments) if sample]
    return _stacked(samples, with_gold > 0)


def _by_partition(ranks: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Ranks among all rows as ranks within each partition."""
    ranks, ends = np.sort(ranks), np.cumsum(sizes)
    parts = np.split(ranks, np.searchsorted(ranks, ends[:-1]))
    return [part - start for part, start in zip(parts, ends - sizes, strict=True)]


def _take(
    order: np.ndarray | None,
    table: Table,
    part: PartitionVotes,
    start: int,
    gold_ranks: np.ndarray,
    other_ranks: np.ndarray,
) -> Sample:
    order = np.arange(len(table)) if order is None else order
    known = np.zeros(len(table), bool) if part.gold is None else has_gold(part.gold[order])
    rows = order[np.union1d(np.flatnonzero(known)[gold_ranks], np.flatnonzero(~known)[other_ranks])]
    by_row = (None if values is None else values[rows] for values in (part.gold, part.not_random, part.scoring_only))
    return Sample(take_rows(table, rows).set_axis(start + rows), part.votes[rows], *by_row)


def _stacked(samples: Sequence[Sample], with_gold: bool) -> Sample:
    def stacked(name: str) -> np.ndarray | None:
        arrays = [getattr(sample, name) for sample in samples]
        return np.concatenate(arrays) if with_gold and arrays[0] is not None else None

    votes: list[Any] = [sample.votes for sample in samples]
    return Sample(
        pd.concat([sample.table for sample in samples]),
        concatenate(votes) if isinstance(votes[0], Votes) else stack_rows(votes),
        stacked("gold"),
        stacked("not_random"),
        stacked("scoring_only"),
    )
