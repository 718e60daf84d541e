"""Which row of the data each line of a gold file is about.

A line carries its row's position and a checksum of its cells. The checksum is of the data's cells, not the file's,
which a spreadsheet may have reformatted. If the row is no longer in its place, it is looked for by that checksum, then
by its content, and last by its id.
"""

import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.interchange.label_studio import ROW_TEXT
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, select, take_rows
from weaklabel.votes.classes import match_key

OWN = ROW, GOLD, CHECK, _ = "row", "gold", "row_check", ROW_TEXT
_LEAST_LIKENESS = 0.8  # between the words of a row before and after an edit
_SHORT_CHECK = 9  # characters in the checksums that release 0.1 wrote, with which today's begin
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|index|unnamed: \d+)|.*[a-z]I[dD]|")


class _Marks(NamedTuple):
    """What tells a row apart, the surest first. Each is "" if there is nothing to go by."""

    check: str
    content: str
    id: str


@dataclass(frozen=True)
class Sheet:
    """A file's lines, the unfilled ones too, as they show whether the data's ids have kept their meaning."""

    path: Path
    columns: list[str]  # those that the data has too, as it spells them
    gold: pd.Series  # the cells
    positions: np.ndarray  # NaN where there is none
    marks: list[_Marks]

    @property
    def was_chosen(self) -> bool:
        """Release 0.1 chose its rows rather than drawing them."""
        return any(len(marks.check) == _SHORT_CHECK for marks in self.marks)


def sheet_of(path: Path, table: pa.Table, partitions: Partitions, gold_columns: Sequence[str]) -> Sheet:
    """The gold is in the first of ``gold_columns`` that the file has."""
    answers = [name for wanted in gold_columns for name in matching(wanted, table.column_names)]
    shown = [name for name in table.column_names if not matching(name, [*OWN, *answers])]
    shared = sorted(name for name in partitions.columns if matching(name, shown))
    if not answers or not shared:
        lack = "column that the data has too, such as an id or the text" if answers else f"column {GOLD!r}"
        raise WeaklabelError(f"{path} is not a file that --to-label wrote, and has no {lack}.")
    own = select(table, [answers[0], *(name for name in (ROW, CHECK) if matching(name, table.column_names))])
    own = own.astype(object).reindex(columns=[answers[0], ROW, CHECK])
    checks = map(match_key, own[CHECK])
    marks = [line._replace(check=next(checks)) for line in _marks(select(table, shared), partitions.id_column)]
    return Sheet(path, shared, own[answers[0]], pd.to_numeric(own[ROW], errors="coerce").to_numpy(float), marks)


def checksums(table: pd.DataFrame) -> list[str]:
    return list(map(_checksum, _keys(table)))


def _keys(table: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """Each row's cells, in the order of their columns' names, and alike whatever type they were read as."""
    columns = [map(match_key, table[name].tolist()) for name in sorted(table.columns)]
    return zip(*columns, strict=True) if columns else iter([()] * len(table))


def _checksum(cells: Sequence[str]) -> str:
    line = "\0".join(cells).encode(errors="replace")
    return f"x{zlib.crc32(line):08x}{hashlib.sha256(line).hexdigest()[:8]}"  # the letter keeps it text in a spreadsheet


def names_rows(name: str, id_column: str | None) -> bool:
    return name == id_column or bool(_ID.fullmatch(name.strip()))


def _marks(table: pd.DataFrame, id_column: str | None) -> Iterator[_Marks]:
    is_id = [names_rows(name, id_column) for name in sorted(table.columns)]
    for cells in _keys(table):
        # A spreadsheet drops a number's leading zeros, and may change line ends.
        plain = [(cell.lstrip("0") or "0") if cell.isdecimal() else " ".join(cell.split()) for cell in cells]
        content, ids = ([cell for cell, kind in zip(plain, is_id, strict=True) if kind == of] for of in (False, True))
        yield _Marks(_checksum(cells), *("\0".join(part) if any(part) else "" for part in (content, ids)))


def rows_of(sheet: Sheet, partitions: Partitions, wanted: np.ndarray) -> np.ndarray:
    """Each line's row in the data, or -1. The data is searched only if a ``wanted`` line has moved."""
    rows = _rows_in_place(sheet, partitions)
    return _rows_searched(sheet, partitions, rows) if (rows[wanted] < 0).any() else rows


def tell_of_lost(sheet: Sheet, rows: np.ndarray, filled: np.ndarray) -> None:
    lost = np.flatnonzero(filled & (rows < 0))
    if len(lost) == filled.sum():
        raise WeaklabelError(
            f"None of the rows with gold in {sheet.path} is in the data, going by {listing(sheet.columns)}. "
            "Use the data that it was written from or, if a column has changed since, delete that column from the file."
        )
    if len(lost):
        warn(
            f"{len(lost):,} of the {filled.sum():,} rows with gold in {sheet.path} have changed or left the data, "
            f"so their gold is not used. The first is its entry {lost[0] + 1}."
        )


def _rows_in_place(sheet: Sheet, partitions: Partitions) -> np.ndarray:
    """Each line's own position if that row still has its checksum, and otherwise -1."""
    rows = np.where((sheet.positions >= 0) & (sheet.positions < partitions.rows), sheet.positions, -1).astype(int)
    parts = by_partition(rows, partitions)
    found = partitions.workers.gather(partial(_checksums_at, sheet.columns), partitions.tables, [at for _, at in parts])
    for (lines, _), checks in zip(parts, found, strict=True):
        for line, check in zip(lines, checks, strict=True):
            if sheet.marks[line].check not in (check, check[:_SHORT_CHECK]):
                rows[line] = -1
    return rows


def _rows_searched(sheet: Sheet, partitions: Partitions, in_place: np.ndarray) -> np.ndarray:
    """Look through all the data for the lines that are not in their place."""
    wanted = {(kind, mark) for marks in sheet.marks for kind, mark in enumerate(marks) if mark}
    hits: dict[tuple[int, str], set[int]] = defaultdict(set)
    contents: dict[int, str] = {}
    search = partial(_hits, sheet.columns, partitions.id_column, wanted)
    for row, keys, content in chain(*partitions.workers.gather(search, partitions.tables, partitions.starts)):
        contents[row] = content
        for key in keys:
            hits[key].add(row)
    by_check, by_content, by_id = ([hits[kind, marks[kind]] for marks in sheet.marks] for kind in range(3))
    alike = [
        check & content or check or content & ids or content  # rows with the same content differ by their ids
        for check, content, ids in zip(by_check, by_content, by_id, strict=True)
    ]
    rows, taken = in_place.copy(), set(in_place.tolist())
    for line, is_named in enumerate(_named_by_id(sheet, by_id, alike, contents)):
        if rows[line] < 0 and (found := by_id[line] if is_named else alike[line]):
            rows[line] = min(found - taken or found)
            taken.add(rows[line])
    return rows


def _named_by_id(sheet: Sheet, by_id: list[set[int]], alike: list[set[int]], contents: dict[int, str]) -> np.ndarray:
    """The lines whose id can be believed. Ids may have been dealt anew, or be those of another table.

    All can if every row that was found otherwise has kept its id. Failing that, those can whose row reads much as it
    did, provided that most do.
    """
    named = np.array([len(rows) == 1 for rows in by_id])
    kept = [bool(rows & ids) for rows, ids in zip(alike, by_id, strict=True) if rows]
    if kept and all(kept) and all(len(rows) <= 1 for rows in by_id):
        return named
    for line in np.flatnonzero(named):
        before, now = sheet.marks[line].content, contents[min(by_id[line])]
        is_close = SequenceMatcher(None, before.split(), now.split()).ratio() >= _LEAST_LIKENESS
        named[line] = before == now or is_close
    return named & (2 * named.sum() > sum(map(bool, by_id)))


def _hits(columns: list[str], id_column: str | None, wanted: set, table: Table, start: int) -> list[tuple]:
    """Each row that has some of the wanted marks, with those marks and its content."""
    return [
        (row, keys, marks.content)
        for row, marks in enumerate(_marks(select(table, columns), id_column), start)
        if (keys := wanted & {*enumerate(marks), (0, marks.check[:_SHORT_CHECK])})
    ]


def by_partition(rows: np.ndarray, partitions: Partitions) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each partition, which of the rows are in it, and their positions there."""
    spans = zip(partitions.starts, partitions.sizes, strict=True)
    inside = ((np.flatnonzero((rows >= start) & (rows < start + size)), start) for start, size in spans)
    return [(at, rows[at] - start) for at, start in inside]


def _checksums_at(columns: list[str], table: Table, positions: np.ndarray) -> list[str]:
    return checksums(take_rows(table, positions)[columns])
