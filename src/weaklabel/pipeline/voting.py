"""Apply sources to every partition, leave the votes beside it, and draw the sample that a classifier trains on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.io.atomic import PathLike
from weaklabel.io.tables.columns import matching
from weaklabel.io.tables.files import warn
from weaklabel.pipeline.partitions import Partitions, Progress, Table, as_table, select, take_rows
from weaklabel.sources.source_set import SourceSet
from weaklabel.votes.classes import ClassCoder, Classes
from weaklabel.votes.container import Votes, concatenate, side_by_side
from weaklabel.votes.matching import as_votes


class SourceOptions(NamedTuple):
    n_jobs: int | None = None
    cache: PathLike | None = None
    on_error: str = "raise"
    abstain: Sequence[str] = ()  # more values that mean no vote, or no gold


@dataclass(frozen=True)
class Ballot:
    """One partition's votes and gold codes, and per failing source the number of rows and the first cause."""

    votes: Votes
    gold: np.ndarray | None = None
    failures: dict[str, tuple[int, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Voted:
    """Partitions with a ``Ballot``, or a stand-in for one, each. Label models fit on it through ``map``."""

    partitions: Partitions
    ballots: Sequence[Any]
    covered: int  # rows with a vote
    gold_sizes: Sequence[int]  # rows with gold in each partition

    def map(self, function: Callable[[Votes, np.ndarray | None], Any]) -> list[Any]:
        return list(self.partitions.workers.gather(partial(_on_ballot, function), self.ballots))


def _on_ballot(function: Callable[[Votes, np.ndarray | None], Any], ballot: Ballot) -> Any:
    return function(ballot.votes, ballot.gold)


def apply_sources(
    sources: SourceSet,
    partitions: Partitions,
    gold: str | None,
    options: SourceOptions,
    progress: Progress,
    crowd: Votes | None = None,
) -> Voted:
    """``crowd`` holds more votes on the same rows, which go after the sources'."""
    workers = partitions.workers
    if crowd is not None and crowd.sources:
        _check_length(crowd, partitions)
    for name in sources.columns:
        if not matching(name, partitions.columns) and matching(name.partition(".")[0], partitions.columns):
            partitions.find(name)
    gold = None if gold is None else _gold_column(gold, partitions)
    progress.start("Applying sources", partitions.rows)
    if workers.remote:
        task = partial(_vote, sources, crowd, gold, options._replace(n_jobs=1), None)
    else:
        task = partial(_vote, sources, crowd, gold, options, progress.advance)
    tables, ballots = workers.keep_by_row(task, partitions.tables, partitions.starts)
    return _counted(replace(partitions, tables=tables), ballots, progress)


def given_votes(votes: Any, classes: Any, partitions: Partitions, gold: str | None, options: SourceOptions) -> Voted:
    """For one table in memory, whose votes were gathered elsewhere."""
    (table,), votes = partitions.tables, as_votes(votes, classes)
    _check_length(votes, partitions)
    codes = None if gold is None else _gold_codes(table, _gold_column(gold, partitions), votes.classes, options, 0)
    return _counted(partitions, [Ballot(votes, codes)], Progress())


def _check_length(votes: Votes, partitions: Partitions) -> None:
    if len(votes) != partitions.rows:
        raise WeaklabelError(f"There are votes for {len(votes):,} rows, but the table has {partitions.rows:,}.")


def _gold_column(gold: Any, partitions: Partitions) -> str:
    if not isinstance(gold, str):
        raise WeaklabelError(f"gold is the name of a column of the table; got a {type(gold).__name__}.")
    return partitions.find(gold, "There is no gold column")


def _vote(
    sources: SourceSet,
    crowd: Votes | None,
    gold: str | None,
    options: SourceOptions,
    advance: Callable[[int], None] | None,
    table: Table,
    start: int,
) -> Ballot:
    # Gold goes first, so that a slip in it shows before costly sources run.
    codes = None if gold is None else _gold_codes(table, gold, sources.classes, options, start)
    votes, failures = sources._apply(
        as_table(table),
        n_jobs=options.n_jobs,
        cache=options.cache,
        on_error=options.on_error,
        progress=advance,
        first_row=start,
    )
    if crowd is not None:
        votes = side_by_side(votes, crowd[start : start + len(votes)])
    causes = {name: (len(failed.rows), f"row {failed.rows[0]}: {failed.first}") for name, failed in failures.items()}
    return Ballot(votes, codes, causes)


def _gold_codes(table: Table, gold: str, classes: Classes, options: SourceOptions, start: int) -> np.ndarray:
    coder = ClassCoder(classes, options.abstain)
    return coder.encode(select(table, [gold])[gold], lambda row: f"Column {gold!r}, row {start + row}")


def _counted(partitions: Partitions, ballots: Sequence[Any], progress: Progress) -> Voted:
    """Count what the ballots hold, and warn once about each source that failed."""
    covered, gold_sizes, failed, first = 0, [], Counter[str](), dict[str, str]()
    counts = partitions.workers.gather(_count, ballots)
    for size, (with_votes, with_gold, failures) in zip(partitions.sizes, counts, strict=True):
        covered += with_votes
        gold_sizes.append(with_gold)
        for name, (rows, cause) in failures.items():
            failed[name] += rows
            first.setdefault(name, cause)
        if partitions.workers.remote:
            progress.advance(size)
    for name, rows in failed.items():
        share = f"{rows:,} of {partitions.rows:,} rows"
        warn(f"Source {name!r} failed on {share} and abstains there. The first was {first[name]}")
    return Voted(partitions, ballots, covered, gold_sizes)


def _count(ballot: Ballot) -> tuple[int, int, dict[str, tuple[int, str]]]:
    gold = 0 if ballot.gold is None else int((ballot.gold >= 0).sum())
    return int(ballot.votes.has_votes.sum()), gold, ballot.failures


@dataclass(frozen=True)
class Sample:
    table: pd.DataFrame  # indexed by position among all rows
    votes: Votes
    gold: np.ndarray | None


def draw_sample(voted: Voted, size: int, random_state: int | None) -> Sample:
    """``size`` rows in the partitions' order, or all if there are no more, however the rows are partitioned.

    Gold is scarce, so it may fill up to half.
    """
    partitions, rng = voted.partitions, np.random.default_rng(random_state)
    gold = sum(voted.gold_sizes)
    others, size = partitions.rows - gold, min(size, partitions.rows)
    with_gold = min(gold, max(size // 2, size * gold // partitions.rows, size - others))
    gold_ranks = _split(rng.choice(gold, with_gold, replace=False), voted.gold_sizes)
    other_sizes = [rows - known for rows, known in zip(partitions.sizes, voted.gold_sizes, strict=True)]
    other_ranks = _split(rng.choice(others, size - with_gold, replace=False), other_sizes)
    arguments = partitions.tables, voted.ballots, partitions.starts, gold_ranks, other_ranks
    parts = [
        part for part in partitions.workers.gather(partial(_take, partitions.order), *arguments) if len(part.votes)
    ]
    return Sample(
        pd.concat([part.table for part in parts]),
        concatenate([part.votes for part in parts]),
        np.concatenate([part.gold for part in parts if part.gold is not None]) if with_gold else None,
    )


def _split(ranks: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Ranks among all rows as ranks within each partition."""
    ranks, ends = np.sort(ranks), np.cumsum(sizes)
    parts = np.split(ranks, np.searchsorted(ranks, ends[:-1]))
    return [part - start for part, start in zip(parts, ends - sizes, strict=True)]


def _take(
    order: np.ndarray | None, table: Table, ballot: Ballot, start: int, gold_ranks: np.ndarray, other_ranks: np.ndarray
) -> Sample:
    order = np.arange(len(table)) if order is None else order
    known = np.zeros(len(table), bool) if ballot.gold is None else ballot.gold[order] >= 0
    rows = order[np.union1d(np.flatnonzero(known)[gold_ranks], np.flatnonzero(~known)[other_ranks])]
    gold = None if ballot.gold is None else ballot.gold[rows]
    return Sample(take_rows(table, rows).set_axis(start + rows), ballot.votes[rows], gold)
