"""Find the row of the data that each line of some gold sheets is about.

A line stays at its position if the row there still has its checksum. Otherwise it goes, in order of preference:

1. to the row that is the same in all its cells, ids included;
2. to the row with its id, if that row was only edited and the ids have not been dealt anew;
3. to a copy of its content, which is all but the ids and counters, that no other line has taken.

A line that finds none of these is lost.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from weaklabel.interchange.gold.sheets import GoldSheet, cell_text, check_of, unescaped
from weaklabel.storage.migrations.row_checks import is_old_check, old_checks
from weaklabel.tables.partitions import Partitions, Table, select, take_rows
from weaklabel.tables.row_identity import cell_keys, checksums, counters, is_id, serial_number

LOST = -1
_LEAST_LIKENESS = 0.8  # the share of the shorter text's words that an edit leaves in their order
_FEWEST_EDITS = 3  # lines that must read as they did, where no unchanged line vouches for a counter


class _Columns(NamedTuple):
    """The part that each column plays, of those that a sheet shares with the data."""

    shared: list[str]
    content: list[str]
    ids: list[str]
    counters: list[str]  # an id may be one too


class _Identity(NamedTuple):
    """What a line or a row can be known by."""

    checks: tuple[str, ...]  # of all the shared cells, in each spelling that the sheet uses
    content: int
    id: int
    cells: tuple[str, ...]  # the content exactly as it is written


def match_rows(sheets: Sequence[GoldSheet], wanted: Sequence[np.ndarray], partitions: Partitions) -> list[np.ndarray]:
    """For each sheet, the row of each ``wanted`` line, or ``LOST``.

    The sheets are matched together, so that labels on different copies of a text stay on different copies.
    """
    rows = [np.where(mask, _rows_in_place(sheet, partitions), LOST) for sheet, mask in zip(sheets, wanted, strict=True)]
    taken = set(chain.from_iterable(found.tolist() for found in rows))
    searches = [
        (_Search(sheet, partitions), found, np.flatnonzero(mask & (found == LOST)).tolist())
        for sheet, mask, found in zip(sheets, wanted, rows, strict=True)
    ]
    placed: dict[tuple[int, str], int] = {}  # by position and checksum, so that a line in two sheets is one row
    for find in (_Search.same_row, _Search.edited_row, _Search.free_copy):
        for search, found, lines in searches:
            for line in lines:
                if found[line] != LOST:
                    continue
                origin = int(search.sheet.positions[line]), search.sheet.checks[line]
                found[line] = placed[origin] if origin in placed else find(search, line, taken)
                taken.add(int(found[line]))
                if found[line] != LOST and origin[0] >= 0 and origin[1]:
                    placed[origin] = int(found[line])
    return rows


def by_partition(rows: np.ndarray, partitions: Partitions) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each partition, which of the ``rows`` are in it, and their positions there."""
    found = []
    for start, size in zip(partitions.starts, partitions.sizes, strict=True):
        inside = np.flatnonzero((rows >= start) & (rows < start + size))
        found.append((inside, rows[inside] - start))
    return found


def _rows_in_place(sheet: GoldSheet, partitions: Partitions) -> np.ndarray:
    """Each line's own position, if the row there still has its checksum."""
    rows, parts = np.full(len(sheet), LOST), by_partition(sheet.positions, partitions)
    checks_at = partial(_checks_at, list(sheet.cells.columns), _has_old_checks(sheet))
    found = partitions.workers.gather(checks_at, partitions.tables, [positions for _, positions in parts])
    for (lines, _), checks in zip(parts, found, strict=True):
        stayed = [line for line, own in zip(lines, checks, strict=True) if sheet.checks[line] in own]
        rows[stayed] = sheet.positions[stayed]
    return rows


def _has_old_checks(sheet: GoldSheet) -> bool:
    return any(map(is_old_check, sheet.checks))


def _checks_at(columns: list[str], with_old: bool, table: Table, positions: np.ndarray) -> list[tuple[str, ...]]:
    if not len(positions):
        return []
    cells = select(take_rows(table, positions), columns)
    return _checks(cells, cell_keys(cells, columns), with_old)


def _checks(cells: pd.DataFrame, keys: pd.DataFrame, with_old: bool) -> list[tuple[str, ...]]:
    spellings = [list(map(check_of, checksums(keys).tolist())), *(old_checks(cells) if with_old else [])]
    return list(zip(*spellings, strict=True))


def _identities(cells: pd.DataFrame, columns: _Columns, with_old: bool) -> Iterator[_Identity]:
    keys = cell_keys(cells, columns.shared)
    contents, ids = checksums(keys[columns.content]).tolist(), checksums(keys[columns.ids]).tolist()
    written = zip(*(map(cell_text, cells[name].tolist()) for name in columns.content), strict=True)
    return map(_Identity, _checks(cells, keys, with_old), contents, ids, written)


def _rows_like(
    lines: list[_Identity], columns: _Columns, with_old: bool, table: Table, start: int
) -> dict[int, _Identity]:
    """The rows of a partition that share a checksum, their content or their id with some line."""
    checks, contents = {check for line in lines for check in line.checks}, {line.content for line in lines}
    ids = {line.id for line in lines} if columns.ids else set()
    return {
        row: identity
        for row, identity in enumerate(_identities(select(table, columns.shared), columns, with_old), start)
        if identity.content in contents or identity.id in ids or not checks.isdisjoint(identity.checks)
    }


@dataclass
class _Search:
    """A search of the whole data for the lines of one sheet. It reads the data only when it is first asked."""

    sheet: GoldSheet
    partitions: Partitions

    def same_row(self, line: int, taken: set[int]) -> int:
        """Without ids or counters, one copy is as good as another, so that is left to ``free_copy``."""
        if not (self._columns.ids or self._columns.counters):
            return LOST
        rows = self._having("checks", self._lines[line].checks)
        return rows[0] if len(rows) == 1 else _first_free(rows, taken)

    def edited_row(self, line: int, taken: set[int]) -> int:
        if line not in self._edited or not self._is_id_believed(line):
            return LOST
        return self._named(line)[0]

    def free_copy(self, line: int, taken: set[int]) -> int:
        own, position, copies = self._lines[line], int(self.sheet.positions[line]), self._copies(line)
        if len(copies) > 1 and self._columns.ids and self._ids_hold and not self._named(line):
            return LOST  # its row has left, and content that so many rows have is no proof of anything
        in_place = [position] if position in self._rows and self._rows[position].content == own.content else []
        closest_first = chain(in_place, self._having("cells", [own.cells]), self._having("checks", own.checks), copies)
        row = _first_free(closest_first, taken)
        # A line without a position may well repeat another, but one with a position was about a row of its own.
        return copies[0] if row == LOST and position < 0 and copies else row

    @cached_property
    def _columns(self) -> _Columns:
        shared, partitions = list(self.sheet.cells.columns), self.partitions
        find_counters = partial(counters, columns=shared, rows=partitions.rows)
        (numbering,) = partitions.workers.gather(find_counters, partitions.tables[:1])
        ids = [name for name in shared if is_id(name, partitions.id_column)]
        content = [name for name in shared if name not in ids and name not in numbering]
        return _Columns(shared, content or ids or numbering, ids, numbering)

    @cached_property
    def _lines(self) -> list[_Identity]:
        found = _identities(self.sheet.cells, self._columns, with_old=False)
        return [
            line._replace(checks=(check, *line.checks), cells=tuple(map(unescaped, line.cells)))
            for line, check in zip(found, self.sheet.checks, strict=True)
        ]

    @cached_property
    def _rows(self) -> dict[int, _Identity]:
        search = partial(_rows_like, self._lines, self._columns, _has_old_checks(self.sheet))
        found = self.partitions.workers.gather(search, self.partitions.tables, self.partitions.starts)
        return {row: identity for some in found for row, identity in some.items()}

    @cached_property
    def _index(self) -> dict[tuple[str, object], list[int]]:
        """The rows that have each value of each field of ``_Identity``."""
        index = defaultdict(list)
        for row, identity in self._rows.items():
            values = [("content", identity.content), ("id", identity.id), ("cells", identity.cells)]
            for key in [*values, *(("checks", check) for check in identity.checks)]:
                index[key].append(row)
        return dict(index)

    def _having(self, field: str, values: Iterable[object]) -> list[int]:
        """The rows with the first of these values that any row has."""
        return next((self._index[field, value] for value in values if (field, value) in self._index), [])

    def _copies(self, line: int) -> list[int]:
        return self._having("content", [self._lines[line].content])

    def _named(self, line: int) -> list[int]:
        return self._having("id", [self._lines[line].id]) if self._columns.ids else []

    @cached_property
    def _kept_id(self) -> dict[int, bool]:
        """For each line whose content is in the data, whether it is there under the line's own id."""
        return {
            line: len(self._named(line)) == 1 and self._rows[self._named(line)[0]].content == own.content
            for line, own in enumerate(self._lines)
            if self._copies(line)
        }

    @cached_property
    def _ids_hold(self) -> bool:
        return 2 * sum(self._kept_id.values()) > len(self._kept_id)

    @cached_property
    def _edited(self) -> set[int]:
        """The lines whose id names one row, which reads much as the line does."""
        named = ((line, self._named(line)) for line in range(len(self.sheet)))
        return {
            line
            for line, rows in named
            if len(rows) == 1 and _reads_alike(self._lines[line].cells, self._rows[rows[0]].cells)
        }

    def _is_id_believed(self, line: int) -> bool:
        """Ids may have been dealt anew, or be those of another table."""
        is_counter = self._columns.ids[0] in self._columns.counters
        if self._kept_id.get(line):
            return True
        if not self._kept_id:  # every row has changed, as when one column was brought up to date
            return 2 * len(self._edited) > len(self.sheet) and len(self._edited) >= (_FEWEST_EDITS if is_counter else 1)
        # Deleting a row shifts a counter from there on, so a later row must have kept its number.
        return self._ids_hold and (not is_counter or self._numbers[line] < self._last_number_kept)

    @cached_property
    def _numbers(self) -> list[int]:
        name = self._columns.ids[0]
        return [serial_number(key) or 0 for key in cell_keys(self.sheet.cells, [name])[name]]

    @cached_property
    def _last_number_kept(self) -> int:
        """A repeated text may be under its old number by chance, so it does not count."""
        sure = (line for line, is_kept in self._kept_id.items() if is_kept and len(self._copies(line)) == 1)
        return max((self._numbers[line] for line in sure), default=0)


def _first_free(rows: Iterable[int], taken: set[int]) -> int:
    return next((row for row in rows if row not in taken), LOST)


def _reads_alike(line: Sequence[str], row: Sequence[str]) -> bool:
    """A line that leaves its content blank goes by its id alone."""
    before, now = (" ".join(cells).casefold().split() for cells in (line, row))
    unchanged = sum(block.size for block in SequenceMatcher(None, before, now).get_matching_blocks())
    return not before or (bool(now) and unchanged >= _LEAST_LIKENESS * min(len(before), len(now)))
