"""Apply a task's sources to every partition, and read the gold there."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, WeaklabelWarning, listing, warn
from weaklabel.interchange.vote_lists import Causes, listed_sources, read_vote_lists
from weaklabel.pipeline.tasks.multilabel import MultiLabel
from weaklabel.pipeline.tasks.task import Task
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.voting import (
    Ballot,
    Sample,
    SourceOptions,
    Voted,
    causes_of,
    check_gold_arguments,
    check_paths,
    counted,
)
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.rules import CLASS_MARK
from weaklabel.sources.task_sets import TaskSources
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, as_table, select
from weaklabel.tasks.multilabel.votes import read_gold
from weaklabel.votes.classes import as_series
from weaklabel.votes.container import is_table

Voter = Callable[[Table, int], tuple[LongVotes, Causes]]  # from a partition and its first row's number


def gather_votes(
    task: Task,
    sources: TaskSources | None,
    lists: Sequence[str],
    given: LongVotes | None,
    partitions: Partitions,
    gold: str | None,
    options: SourceOptions,
    y: Any = None,
) -> Voted:
    """The votes of the sources, of the columns that hold ``lists`` of votes, and the ``given`` ones.

    Under a cap on calls, the first rows are asked about.
    """
    if sources is None and given is None and not lists:
        raise WeaklabelError("This pipeline has no sources, so it needs votes: pass votes=, or --triples.")
    check_gold_arguments(gold, y)
    # Gold and lists are read first, so that a slip in them shows before costly sources run.
    golds, voters = _gold(task, partitions, gold, y, options.abstain), list[Voter]()
    if lists := [partitions.find(name, "The votes are missing: the table has no column") for name in lists]:
        voters.append(partial(read_vote_lists, task, lists, listed_sources(task, lists, partitions), options))
    if sources is not None:
        check_paths(sources.columns, partitions)
        voters.append(partial(_applied, sources, options, partitions.progress.advance))
    if given is not None:
        voters.append(lambda table, start: (given[start : start + len(table)], {}))
    partitions.progress.start("Applying sources", partitions.rows)
    with spending(options.max_calls, options.cache):
        ballots = partitions.workers.keep(partial(_ballot, voters), partitions.tables, partitions.starts, golds)
    return counted(partitions, ballots)


def _ballot(voters: Sequence[Voter], table: Table, start: int, gold: np.ndarray | None) -> Ballot:
    votes, causes = zip(*(voter(table, start) for voter in voters), strict=True)
    return Ballot(reduce(LongVotes.beside, votes), gold, reduce(or_, causes))


def _applied(
    sources: TaskSources, options: SourceOptions, advance: Callable[[int], None], table: Table, start: int
) -> tuple[LongVotes, Causes]:
    how: dict[str, Any] = {"n_jobs": options.n_jobs, "cache": options.cache, "on_error": options.on_error}
    found, failures = sources.votes_and_failures(as_table(table), progress=advance, first_row=start, **how)
    return LongVotes(found.votes, len(table), sources.classes, found.seen_by), causes_of(failures)


@contextmanager
def sample_blamed(voted: Voted, sample: Sample) -> Iterator[None]:
    """A fit tells the user to mend a source or label without votes, which is wrong if only the sample lacks them."""
    everywhere = voted.map(_voting) if len(sample.votes) < voted.partitions.rows else []
    if not everywhere or not (missed := sorted(set[Any]().union(*everywhere) - _voting(sample.votes), key=str)):
        yield
        return
    warn(f"{listing(missed)} have votes, but none in the sample that the models learn from. Raise --sample-size.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({'|'.join(re.escape(repr(name)) for name in missed)})", WeaklabelWarning)
        yield


def _voting(votes: Any, gold: Any = None) -> set[Any]:
    """The sources that vote, and the labels that are voted for."""
    frame = votes.frame
    labels = frame["label"][frame["present"].astype(bool)] if "present" in frame else frame["label"]
    return {*frame["source"].unique().tolist(), *labels.unique().tolist()}


def gold_columns(task: Task, gold: str | None, columns: Sequence[str]) -> dict[Any, str]:
    """By label, the columns that a pattern such as ``gold_{class}`` stands for. A label may have none."""
    if gold is None or CLASS_MARK not in gold or not isinstance(task, MultiLabel):
        return {}
    found = {name: matching(gold.replace(CLASS_MARK, str(name)), columns) for name in task.classes}
    if not any(found.values()):
        example = gold.replace(CLASS_MARK, str(task.classes[0]))
        raise WeaklabelError(f"There is no gold column such as {example!r}. The table has {listing(columns)}.")
    return {name: alike[0] for name, alike in found.items() if alike}


def _gold(task: Task, partitions: Partitions, gold: str | None, y: Any, abstain: Sequence[str]) -> Sequence[Any]:
    """For each partition, its rows' gold answers or None."""
    if y is not None:
        return [_given_gold(task, y, partitions.tables[0])]
    if gold is None:
        return [None] * len(partitions.tables)
    named = gold_columns(task, gold, partitions.columns) or partitions.find(gold, "There is no gold column")
    return partitions.workers.keep(partial(_read_gold, task, named, abstain), partitions.tables, partitions.starts)


def _read_gold(task: Task, named: str | dict[Any, str], abstain: Sequence[str], table: Table, start: int) -> np.ndarray:
    if isinstance(named, str):
        cells, where = select(table, [named])[named].tolist(), f"Column {named!r}"
    else:
        frame, where = select(table, list(named.values())).set_axis(list(named), axis=1), "The gold columns"
        cells = frame.astype(object).where(frame.notna() & ~frame.isin(abstain), None).to_dict("records")
    return task.answers(cells, task.texts(table), lambda row: f"{where}, row {start + row}", abstain)


def _given_gold(task: Task, y: Any, table: Table) -> np.ndarray:
    if isinstance(task, MultiLabel) and (is_table(y) or getattr(y, "ndim", 1) == 2):
        cells = read_gold(y, task.classes, len(table))
        y = [{task.classes[code]: bool(row[code]) for code in np.flatnonzero(row >= 0)} or None for row in cells]
    column: pd.Series = as_series(y)
    if len(column) != len(table):
        raise WeaklabelError(f"y has {len(column):,} values for {len(table):,} rows. Use None where unknown.")
    return task.answers(column.tolist(), task.texts(table), lambda row: f"y, row {row}")
