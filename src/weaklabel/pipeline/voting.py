"""Gather the votes and gold on every partition of a table, and leave them beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from weaklabel.errors import WeaklabelError, listing
from weaklabel.interchange.crowd.vote_lists import ListedSources, listed_sources, read_vote_lists
from weaklabel.interchange.gold.labels import GoldLabels, read_gold_files
from weaklabel.interchange.gold.matching import by_partition
from weaklabel.interchange.gold.sheets import marks_beside_gold
from weaklabel.pipeline.budget import capped_prompts, spend_cap
from weaklabel.pipeline.source_set import SourceSet, apply_sources
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.storage.atomic import PathLike
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, as_table
from weaklabel.tasks.base import Task
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import Causes, PartitionVotes, VotedPartitions, counted, has_gold

Voter = Callable[[Table, int], tuple[TaskVotes, Causes]]  # from a partition and the number of its first row


class SourceOptions(NamedTuple):
    """How to apply the sources."""

    n_jobs: int | None = None
    cache: PathLike | None = None
    on_error: str = "raise"
    abstain: Sequence[str] = ()  # more values that mean no vote, or no gold
    max_calls: int | None = None  # of all prompts together
    random_state: int | None = 0  # for choosing the rows to spend those calls on


@dataclass(frozen=True)
class Voters:
    """Where a table's votes come from. Votes that are ``given`` under a source's name stand in for that source."""

    sources: SourceSet | None = None
    vote_lists: Sequence[str] = ()  # columns whose cells list their row's votes
    given: TaskVotes | None = None
    some_absent: bool = False  # a fitted model knows sources, such as a crowd's workers, that need not vote here


def gather_votes(
    task: Task, voters: Voters, partitions: Partitions, gold: str | np.ndarray | None, options: SourceOptions
) -> VotedPartitions:
    """The votes on every partition. ``gold`` names a column or, for a table in one part, holds the answers."""
    _check(task, voters, partitions, gold)
    sources = voters.sources
    if sources is not None and voters.given is not None:
        sources = sources.only(name for name in sources.names if name not in voters.given.sources)
    with spending(options.max_calls, options.cache):
        capped = capped_prompts(sources, partitions.rows)
        if sources is None or not capped:
            return _gather(task, replace(voters, sources=sources), partitions, gold, options)
        # The other votes show which rows most need a prompt's.
        others = sources.only(name for name in sources.names if name not in capped)
        voted = _gather(task, replace(voters, sources=others), partitions, gold, options)
        has_votes = np.concatenate(voted.map(lambda votes, _: votes.has_votes))
        spend_cap(sources.only(capped), partitions, has_votes, options.on_error, options.random_state)
        answered = _gather(task, Voters(sources.only(capped)), partitions, None, options)
    return counted(partitions, partitions.workers.keep(partial(_joined, task), voted.parts, answered.parts))


def _joined(task: Task, first: PartitionVotes, second: PartitionVotes) -> PartitionVotes:
    return replace(first, votes=task.join([first.votes, second.votes]), failures={})


def _check(task: Task, voters: Voters, partitions: Partitions, gold: str | np.ndarray | None) -> None:
    """Refuse what can be refused before any source runs."""
    given = voters.given
    if given is not None and len(given) != partitions.rows:
        raise WeaklabelError(f"There are votes for {len(given):,} rows, but the table has {partitions.rows:,}.")
    for name in task.gold_columns(gold, partitions.columns) if isinstance(gold, str) else ():
        partitions.find(name, "There is no gold column")
    for name in voters.vote_lists:
        partitions.find(name, "The votes are missing: the table has no column")
    if voters.sources is None:
        return
    if partitions.workers.remote:
        check_runs_on_cluster(voters.sources)
    for name in voters.sources.columns:  # one part may lack a nested field, so only all of them show a misspelt path
        if not matching(name, partitions.columns) and matching(name.partition(".")[0], partitions.columns):
            partitions.find(name)


def check_runs_on_cluster(sources: SourceSet) -> None:
    prompts = [source.name for source in sources if isinstance(source, PromptSource)]
    if prompts:
        raise WeaklabelError(
            f"A prompt ({listing(prompts)}) cannot run on a cluster, whose workers share neither its paid answers nor "
            "its limits on calls. Run on one machine, which reads large files in parts, and raise its concurrency."
        )


def _gather(
    task: Task, voters: Voters, partitions: Partitions, gold: str | np.ndarray | None, options: SourceOptions
) -> VotedPartitions:
    workers, each = partitions.workers, list[Voter]()
    if voters.vote_lists:
        names = listed_sources(task, voters.vote_lists, partitions)
        each.append(partial(_listed, task, voters.vote_lists, names, options))
    if voters.sources is not None and len(voters.sources):
        # A cluster's workers already use its cores, and cannot move the client's progress bar.
        local = options._replace(n_jobs=1) if workers.remote else options
        each.append(partial(_applied, voters.sources, local, None if workers.remote else partitions.progress.advance))
    if voters.given is not None:
        each.append(partial(_sliced, voters.given))
    if voters.some_absent or not each:
        each.append(partial(_nobody, task))
    partitions.progress.start("Applying sources", partitions.rows)
    work = partial(_partition_votes, task, each, gold, options.abstain)
    tables, parts = workers.keep_by_row(work, partitions.tables, partitions.starts)
    return counted(replace(partitions, tables=tables), parts)


def _partition_votes(
    task: Task, voters: Sequence[Voter], gold: str | np.ndarray | None, abstain: Sequence[str], table: Table, start: int
) -> PartitionVotes:
    # Gold goes first, so that a slip in it shows before costly sources run.
    answers = task.read_gold_column(table, gold, abstain, start) if isinstance(gold, str) else gold
    votes, failures = [], Causes()
    for voter in voters:
        own_votes, own_failures = voter(table, start)
        votes.append(own_votes)
        failures |= own_failures
    not_random, scoring_only = marks_beside_gold(table) if isinstance(gold, str) else (None, None)
    return PartitionVotes(task.join(votes), answers, failures, not_random, scoring_only)


def _applied(
    sources: SourceSet, options: SourceOptions, advance: Callable[[int], None] | None, table: Table, start: int
) -> tuple[TaskVotes, Causes]:
    votes, failures = apply_sources(
        sources,
        as_table(table),
        n_jobs=options.n_jobs,
        cache=options.cache,
        on_error=options.on_error,
        progress=advance,
        first_row=start,
    )
    return votes, {name: (len(each.rows), f"row {each.rows[0]}: {each.first}") for name, each in failures.items()}


def _sliced(given: TaskVotes, table: Table, start: int) -> tuple[TaskVotes, Causes]:
    return given if len(given) == len(table) else given[start : start + len(table)], {}


def _nobody(task: Task, table: Table, start: int) -> tuple[TaskVotes, Causes]:
    return task.no_votes(len(table)), {}


def _listed(
    task: Task, columns: Sequence[str], names: ListedSources, options: SourceOptions, table: Table, start: int
) -> tuple[TaskVotes, Causes]:
    return read_vote_lists(task, table, columns, names, start, options.abstain, options.on_error == "abstain")


def with_gold_files(
    voted: VotedPartitions, paths: Sequence[Path], task: Task, encoding: str = "utf-8", gold_column: str | None = None
) -> VotedPartitions:
    """With the gold of some files, which takes the place of a gold column's value on the same row."""
    labels = read_gold_files(paths, voted.partitions, task, encoding=encoding, gold_column=gold_column)
    return _with_labels(voted, labels, task)


def with_chosen_gold(voted: VotedPartitions, gold: np.ndarray, task: Task) -> VotedPartitions:
    """A table in one part, with this gold, which is not random, on the rows that have none."""
    (part,) = voted.parts
    rows = np.flatnonzero(has_gold(gold) if part.gold is None else has_gold(gold) & ~has_gold(part.gold))
    none = np.zeros(len(rows), bool)
    return _with_labels(voted, GoldLabels(rows, gold[rows], for_scoring=none, is_random=none), task)


def _with_labels(voted: VotedPartitions, labels: GoldLabels, task: Task) -> VotedPartitions:
    additions = [
        GoldLabels(rows, labels.answers[at], labels.for_scoring[at], labels.is_random[at])
        for at, rows in by_partition(labels.rows, voted.partitions)
    ]
    voted = voted.changed(partial(_with_gold, task), additions)
    return replace(voted, gold_sizes=list(voted.partitions.workers.gather(_gold_size, voted.parts)))


def _with_gold(task: Task, part: PartitionVotes, added: GoldLabels) -> PartitionVotes:
    rows = len(part.votes)
    gold = task.no_gold(rows) if part.gold is None else part.gold.copy()
    not_random = np.zeros(rows, bool) if part.not_random is None else part.not_random.copy()
    scoring_only = np.zeros(rows, bool) if part.scoring_only is None else part.scoring_only.copy()
    gold[added.rows], not_random[added.rows], scoring_only[added.rows] = (
        added.answers,
        ~added.is_random,
        added.for_scoring,
    )
    return replace(part, gold=gold, not_random=not_random, scoring_only=scoring_only)


def _gold_size(part: PartitionVotes) -> int:
    return 0 if part.gold is None else int(has_gold(part.gold).sum())
