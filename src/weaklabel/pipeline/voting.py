"""Apply sources to every partition, leave the votes beside it, and draw the sample that a classifier trains on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.sources.applying import Failures
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.source_set import SourceSet
from weaklabel.sources.task_sets import TaskSources
from weaklabel.storage.atomic import PathLike
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, as_table, select, take_rows
from weaklabel.votes.classes import ClassCoder, Classes, encode_gold
from weaklabel.votes.combining import concatenate, side_by_side
from weaklabel.votes.container import Votes


class SourceOptions(NamedTuple):
    n_jobs: int | None = None
    cache: PathLike | None = None
    on_error: str = "raise"
    abstain: Sequence[str] = ()  # more values that mean no vote, or no gold
    max_calls: int | None = None  # of all prompts together


@dataclass(frozen=True)
class Ballot:
    """One partition's votes and gold, and per failing source the number of rows and the first cause."""

    votes: Any  # Votes, or a task's LongVotes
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


def has_gold(gold: np.ndarray) -> np.ndarray:
    """Gold is class codes with -1 where unknown, or a task's answers with None."""
    return pd.notna(gold) if gold.dtype == object else gold >= 0


def _on_ballot(function: Callable[[Votes, np.ndarray | None], Any], ballot: Ballot) -> Any:
    return function(ballot.votes, ballot.gold)


def gather_votes(
    sources: SourceSet | None,
    given: Votes | None,
    partitions: Partitions,
    gold: str | None,
    options: SourceOptions,
    y: Any = None,
) -> Voted:
    """The votes of the sources, then the ``given`` ones. Either may be None.

    ``gold`` names a column. ``y`` holds the gold itself, for a table in one part.
    """
    voters, workers, progress = _checked(sources, given, partitions), partitions.workers, partitions.progress
    check_gold_arguments(gold, y)
    column = None if gold is None else partitions.find(gold, "There is no gold column")
    known = column if y is None else encode_gold(y, voters.classes, partitions.rows)
    progress.start("Applying sources", partitions.rows)
    options, advance = (options._replace(n_jobs=1), None) if workers.remote else (options, progress.advance)
    task = partial(_ballot, sources, given, voters.classes, known, options, advance)
    tables, ballots = workers.keep_by_row(task, partitions.tables, partitions.starts)
    return counted(replace(partitions, tables=tables), ballots)


def check_gold_arguments(gold: Any, y: Any) -> None:
    if y is not None and (gold is not None or isinstance(y, str)):
        raise WeaklabelError("Give the gold one way: as y, a value for each row, or as gold=, the name of a column.")
    if not isinstance(gold, str | None):
        raise WeaklabelError(f"gold is the name of a column of the table; got a {type(gold).__name__}. Pass it as y.")


def _checked(sources: Any, given: Votes | None, partitions: Partitions) -> SourceSet | Votes:
    """Whichever of the two says what the classes are."""
    if given is not None and (sources is None or given.sources) and len(given) != partitions.rows:
        raise WeaklabelError(f"There are votes for {len(given):,} rows, but the table has {partitions.rows:,}.")
    if sources is None:
        if given is None:
            raise WeaklabelError("This pipeline has no sources, so it needs votes: pass votes=, or --triples.")
        return given
    if isinstance(sources, TaskSources):
        raise WeaklabelError(f"These are {sources.task} rules, and Pipeline gives one class a row. Use TaskPipeline.")
    if not isinstance(sources, SourceSet):
        raise WeaklabelError(f"sources must be a SourceSet, as from load_rules(path); got {type(sources).__name__}.")
    if partitions.workers.remote:
        check_runs_on_cluster(sources)
    check_paths(sources.columns, partitions)
    return sources


def check_paths(columns: Sequence[str], partitions: Partitions) -> None:
    """One part may lack a nested field, so only the whole table shows a misspelt path."""
    for name in columns:
        if not matching(name, partitions.columns) and matching(name.partition(".")[0], partitions.columns):
            partitions.find(name)


def check_runs_on_cluster(sources: SourceSet) -> None:
    if names := [source.name for source in sources if isinstance(source, PromptSource)]:
        raise WeaklabelError(
            f"A prompt ({listing(names)}) cannot run on a cluster, whose workers share neither its paid answers nor "
            "its limits on calls. Run on one machine, which reads large files in parts, and raise its concurrency."
        )


def _ballot(
    sources: SourceSet | None,
    given: Any,
    classes: Classes,
    gold: Any,
    options: SourceOptions,
    advance: Callable[[int], None] | None,
    table: Table,
    start: int,
) -> Ballot:
    if isinstance(gold, str):  # gold goes first, so that a slip in it shows before costly sources run
        gold = gold_codes(table, gold, ClassCoder(classes, options.abstain), start)
    if sources is None:
        return Ballot(given, gold)
    how: dict[str, Any] = {"n_jobs": options.n_jobs, "cache": options.cache, "on_error": options.on_error}
    votes, failures = sources.votes_and_failures(as_table(table), progress=advance, first_row=start, **how)
    if given is not None:
        votes = side_by_side(votes, given[start : start + len(votes)])
    return Ballot(votes, gold, causes_of(failures))


def causes_of(failures: dict[str, Failures]) -> dict[str, tuple[int, str]]:
    return {name: (len(failed.rows), f"row {failed.rows[0]}: {failed.first}") for name, failed in failures.items()}


def gold_codes(table: Table, gold: str, coder: ClassCoder, start: int = 0) -> np.ndarray:
    return coder.encode(select(table, [gold])[gold], lambda row: f"Column {gold!r}, row {start + row}")


def counted(partitions: Partitions, ballots: Sequence[Any]) -> Voted:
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
            partitions.progress.advance(size)
    for name, rows in failed.items():
        share = f"{rows:,} of {partitions.rows:,} rows"
        warn(f"Source {name!r} failed on {share} and abstains there. The first was {first[name]}")
    return Voted(partitions, ballots, covered, gold_sizes)


def _count(ballot: Ballot) -> tuple[int, int, dict[str, tuple[int, str]]]:
    gold = 0 if ballot.gold is None else int(has_gold(ballot.gold).sum())
    return int(ballot.votes.has_votes.sum()), gold, ballot.failures


@dataclass(frozen=True)
class Sample:
    table: pd.DataFrame  # indexed by position among all rows
    votes: Any  # as in a Ballot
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
    first, *later = votes = [part.votes for part in parts]
    return Sample(
        pd.concat([part.table for part in parts]),
        concatenate(votes) if isinstance(first, Votes) else first.followed_by(later),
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
    known = np.zeros(len(table), bool) if ballot.gold is None else has_gold(ballot.gold[order])
    rows = order[np.union1d(np.flatnonzero(known)[gold_ranks], np.flatnonzero(~known)[other_ranks])]
    gold = None if ballot.gold is None else ballot.gold[rows]
    return Sample(take_rows(table, rows).set_axis(start + rows), ballot.votes[rows], gold)
