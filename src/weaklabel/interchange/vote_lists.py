"""Columns in which a cell lists its row's votes, and each vote names its source."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.exports import source_names
from weaklabel.pipeline.tasks.task import Task, abstains
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.sources.cells import is_empty, is_scalar, literal
from weaklabel.tables.partitions import Partitions, Table, select
from weaklabel.votes.classes import match_key

Causes = dict[str, tuple[int, str]]  # by failing source, the number of rows and the first cause


def columns_of_lists(task: Task, partitions: Partitions, columns: Sequence[str]) -> list[str]:
    """Those whose first entry is an object with a source. Beside such, in tagging, those that list names of readers."""
    voting, naming = [], []
    for column in columns:
        firsts = partitions.workers.gather(partial(_first_entry, column), partitions.tables)
        entry = next((entry for entry in firsts if entry is not None), None)
        if isinstance(entry, Mapping) and match_key(entry.get("source")):
            voting.append(column)
        elif task.column and isinstance(entry, str) and not entry.strip().isdecimal():
            naming.append(column)
    return voting + naming if voting else []


def _first_entry(column: str, table: Table) -> Any:
    """False if a cell that is no list comes first."""
    cells = map(_entries, select(table, [column])[column].dropna())
    return next((False if entries is None else entries[0] for entries in cells if entries != []), None)


def _entries(cell: Any) -> list[Any] | None:
    """None if the cell is no list."""
    if is_empty(cell) or (isinstance(cell, str) and match_key(cell) == "none"):
        return []
    cell = literal(cell) if isinstance(cell, str) and cell.lstrip()[0] in "[{" else cell
    return None if is_scalar(cell) else [cell] if isinstance(cell, Mapping) else list(cell)


def listed_votes(
    task: Task, columns: Sequence[str], table: Table, start: int, abstain: Sequence[str] = ()
) -> Iterator[tuple[int, str, Any]]:
    """The row, the source and the cell of each vote. The cell is None where a source is only said to have read."""
    for column, cells in select(table, columns).items():
        for row, entries in enumerate(map(_entries, cells.tolist())):
            for entry in [None] if entries is None else entries:
                vote = entry if isinstance(entry, Mapping) else {"source": entry if task.column else None}
                source = vote.get("source")
                if not is_scalar(source) or not match_key(source):
                    raise WeaklabelError(
                        f"Column {column!r}, row {start + row}: each vote in the list must be an object with "
                        f"source, {', '.join(task.vote_columns)}."
                    )
                if not abstains(vote, abstain):
                    yield row, _name(source), task.cell_of(vote)


def _name(source: Any) -> str:
    """Arrow's whole numbers reach pandas as 7.0 where some are missing."""
    return source.strip() if isinstance(source, str) else match_key(source)


def listed_sources(task: Task, columns: Sequence[str], partitions: Partitions) -> tuple[list[str], bool]:
    """The names in all partitions, and whether any source is said to have read a row."""

    def named(table: Table, start: int) -> set[tuple[str, bool]]:
        return {(source, cell is None) for _, source, cell in listed_votes(task, columns, table, start)}

    found = set[tuple[str, bool]]().union(*partitions.workers.gather(named, partitions.tables, partitions.starts))
    names = source_names(pd.DataFrame({"source": [source for source, _ in found]}, dtype=object))
    return list(names), task.column is not None and any(has_read for _, has_read in found)


def read_vote_lists(
    task: Task, columns: Sequence[str], sources: tuple[list[str], bool], how: SourceOptions, table: Table, start: int
) -> tuple[LongVotes, Causes]:
    """``sources`` is what ``listed_sources`` found."""
    (names, has_readers), texts, causes = sources, task.texts(table), Causes()
    cells, seen_by = defaultdict[tuple[int, str], list[Any]](list), [set[str]() for _ in texts]
    for row, source, cell in listed_votes(task, columns, table, start, how.abstain):
        if cell is None:
            seen_by[row].add(source)
        else:
            cells[row, source].append(cell)
    answers = {}
    for (row, source), some in sorted(cells.items(), key=lambda pair: pair[0]):
        try:
            answers[row, source] = task.joined(list(filter(None, (task.answer(cell, texts[row]) for cell in some))))
        except WeaklabelError as error:
            if how.on_error != "abstain":
                raise WeaklabelError(f"Source {source!r}, row {start + row}: {error}") from None
            count, first = causes.get(source, (0, f"row {start + row}: {error}"))
            causes[source] = count + 1, first
            seen_by[row].discard(source)
    speakers = pd.Categorical([source for _, source in answers], names)
    frame = task.votes_of([row for row, _ in answers], speakers, list(answers.values()), len(table)).frame
    return LongVotes(frame, len(table), task.classes, list(map(sorted, seen_by)) if has_readers else None), causes
