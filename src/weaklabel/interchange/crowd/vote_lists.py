"""Columns in which a cell lists its row's votes, and each vote names its source."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.crowd.answers import naturally_sorted
from weaklabel.sources.cells import is_empty, is_scalar, literal
from weaklabel.tables.partitions import Partitions, Table, select
from weaklabel.tasks.base import Task
from weaklabel.tasks.cells import abstains
from weaklabel.votes.classes import Tally, match_key
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import Causes

_VOTERS = ("source", "user", "worker", "annotator", "rater", "labeler", "labeller", "judge", "coder")
_SOURCE_KEYS = (*(voter + ending for voter in _VOTERS for ending in ("", "_id", "id", "_name", "name")), "completed_by")
_OTHER_NAMES = {
    "label": ("labels", "answer", "choice", "value", "vote", "class", "rating", "response"),
    "start": ("start_offset",),
    "end": ("end_offset",),
}


class ListedSources(NamedTuple):
    """What the lists of all partitions hold."""

    names: list[str]
    has_readers: bool  # whether any source is said to have read a text without marking a span


def vote_list_columns(task: Task, partitions: Partitions, columns: Sequence[str]) -> list[str]:
    """The columns that list objects with a source and, beside those, any that list who read each text for spans."""
    voting, naming = [], []
    for column in columns:
        firsts = partitions.workers.gather(partial(_first_entry, column), partitions.tables)
        entry = next((entry for entry in firsts if entry is not None), None)
        if isinstance(entry, Mapping) and match_key(_normalised(entry).get("source")):
            voting.append(column)
        elif task.has_spans and isinstance(entry, str) and not entry.strip().isdecimal():
            naming.append(column)
    return voting + naming if voting else []


def _first_entry(column: str, table: Table) -> Any:
    """None if the column is empty, and False if a cell that is no list comes first."""
    for entries in map(_entries, select(table, [column])[column].dropna()):
        if entries != []:
            return False if entries is None else entries[0]
    return None


def _entries(cell: Any) -> list[Any] | None:
    """None if the cell is no list."""
    if is_empty(cell) or (isinstance(cell, str) and match_key(cell) == "none"):
        return []
    cell = literal(cell) if isinstance(cell, str) and cell.lstrip()[0] in "[{" else cell
    if not isinstance(cell, Mapping):
        return None if is_scalar(cell) else list(cell)
    if is_scalar(_normalised(cell).get("source")):
        return [cell]
    # Hugging Face stores a list of objects as an object of lists.
    lists = {key: values for key, values in cell.items() if not is_scalar(values)}
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=False)]


def _normalised(entry: Mapping[Any, Any]) -> dict[str, Any]:
    """A vote with our names for its fields."""
    vote = {str(key).lower(): value for key, value in entry.items()}
    for name, others in {"source": _SOURCE_KEYS, **_OTHER_NAMES}.items():
        for other in others:
            if name not in vote and other in vote:
                vote[name] = vote[other]
    return vote


def _listed_votes(
    task: Task, columns: Sequence[str], table: Table, start: int, abstain: Sequence[str] = ()
) -> Iterator[tuple[int, str, Any]]:
    """The row, the source and the cell of each vote. The cell is None where a source is only said to have read."""
    for column, cells in select(table, columns).items():
        for row, entries in enumerate(map(_entries, cells.tolist())):
            for entry in [None] if entries is None else entries:
                vote = _normalised(entry) if isinstance(entry, Mapping) else {"source": entry}
                source = vote.get("source")
                if not is_scalar(source) or not match_key(source) or not (task.has_spans or "label" in vote):
                    raise WeaklabelError(
                        f"Column {column!r}, row {start + row}: each vote in the list must be an object with "
                        f"source, {', '.join(task.vote_columns)}."
                    )
                if not abstains(vote, abstain):
                    # Arrow's whole numbers reach pandas as 7.0 where some are missing.
                    yield row, source.strip() if isinstance(source, str) else match_key(source), task.cell_of(vote)


def tally_vote_lists(task: Task, columns: Sequence[str], lenient: bool, table: Table, start: int) -> Tally:
    """The labels that one partition's lists name, for a run whose classes are not known yet."""
    return task.tally([cell for _, _, cell in _listed_votes(task, columns, table, start)], lenient)


def listed_sources(task: Task, columns: Sequence[str], partitions: Partitions) -> ListedSources:
    parts = partitions.workers.gather(partial(_sources_in, task, columns), partitions.tables, partitions.starts)
    found = set[tuple[str, bool]]().union(*parts)
    names = naturally_sorted({source for source, _ in found})
    return ListedSources(names, task.has_spans and any(has_read for _, has_read in found))


def _sources_in(task: Task, columns: Sequence[str], table: Table, start: int) -> set[tuple[str, bool]]:
    return {(source, cell is None) for _, source, cell in _listed_votes(task, columns, table, start)}


def read_vote_lists(
    task: Task,
    table: Table,
    columns: Sequence[str],
    sources: ListedSources,
    start: int = 0,
    abstain: Sequence[str] = (),
    lenient: bool = False,
) -> tuple[TaskVotes, Causes]:
    """The votes of a partition whose first row has the number ``start``. If ``lenient``, bad ones are only counted."""
    texts, failures = task.texts(table), Causes()
    cells, readers = defaultdict[tuple[int, str], list[Any]](list), [set[str]() for _ in texts]
    for row, source, cell in _listed_votes(task, columns, table, start, abstain):
        if cell is None:
            readers[row].add(source)
        else:
            cells[row, source].append(cell)
    answers = {}
    for row, source in sorted(cells):
        try:
            parts = [task.read_cell(cell, texts[row]) for cell in cells[row, source]]
            if any(part is not None for part in parts):
                answers[row, source] = task.union([part for part in parts if part is not None])
        except WeaklabelError as error:
            if not lenient:
                raise WeaklabelError(f"Source {source!r}, row {start + row}: {error}") from None
            count, first = failures.get(source, (0, f"row {start + row}: {error}"))
            failures[source] = count + 1, first
            readers[row].discard(source)
    voters = pd.Categorical([source for _, source in answers], sources.names)
    votes = task.votes_of([row for row, _ in answers], voters, list(answers.values()), len(table))
    if task.has_spans:  # in a list, to mark one span does not say that the rest was read
        votes = replace(votes, seen_by=list(map(sorted, readers)) if sources.has_readers else None)
    return votes, failures
