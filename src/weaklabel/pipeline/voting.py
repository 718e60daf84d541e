"""Apply sources to every partition, and leave the votes beside it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.frames import Table, as_table, select
from weaklabel.pipeline.workers import Partitions, Progress
from weaklabel.sources.source_set import SourceSet
from weaklabel.storage.atomic import PathLike
from weaklabel.tables.columns import find_name
from weaklabel.tables.files import warn
from weaklabel.votes.classes import ClassCoder, Classes
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import as_votes


class SourceOptions(NamedTuple):
    n_jobs: int | None = None
    cache: PathLike | None = None
    on_error: str = "raise"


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
    sources: SourceSet, partitions: Partitions, gold: str | None, options: SourceOptions, progress: Progress
) -> Voted:
    workers = partitions.workers
    gold = None if gold is None else _gold_column(gold, partitions)
    progress.start("Applying sources", partitions.rows)
    if workers.remote:
        task = partial(_vote, sources, gold, options._replace(n_jobs=1), None)
    else:
        task = partial(_vote, sources, gold, options, progress.advance)
    return _counted(partitions, workers.keep(task, partitions.tables, partitions.starts), progress)


def given_votes(votes: Any, classes: Any, partitions: Partitions, gold: str | None) -> Voted:
    """For one table in memory, whose votes were gathered elsewhere."""
    (table,), votes = partitions.tables, as_votes(votes, classes)
    if len(votes) != len(table):
        raise WeaklabelError(f"There are votes for {len(votes):,} rows, but the table has {len(table):,}.")
    codes = None if gold is None else _gold_codes(table, _gold_column(gold, partitions), votes.classes, 0)
    return _counted(partitions, [Ballot(votes, codes)], Progress())


def _gold_column(gold: Any, partitions: Partitions) -> str:
    if not isinstance(gold, str):
        raise WeaklabelError(f"gold is the name of a column of the table; got a {type(gold).__name__}.")
    return find_name(gold, partitions.columns, "There is no gold column")


def _vote(
    sources: SourceSet,
    gold: str | None,
    options: SourceOptions,
    advance: Callable[[int], None] | None,
    table: Table,
    start: int,
) -> Ballot:
    # Gold goes first, so that a slip in it shows before costly sources run.
    codes = None if gold is None else _gold_codes(table, gold, sources.classes, start)
    votes, failures = sources._apply(as_table(table), **options._asdict(), progress=advance, first_row=start)
    causes = {name: (len(failed.rows), f"row {failed.rows[0]}: {failed.first}") for name, failed in failures.items()}
    return Ballot(votes, codes, causes)


def _gold_codes(table: Table, gold: str, classes: Classes, start: int) -> np.ndarray:
    return ClassCoder(classes).encode(select(table, [gold])[gold], lambda row: f"Column {gold!r}, row {start + row}")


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
