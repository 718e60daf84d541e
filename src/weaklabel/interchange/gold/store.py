"""A folder that keeps gold as it is given, one label at a time, in two sheets that ``--gold-file`` reads.

``gold.csv`` has the labels to train on, and ``scoring.csv`` those that only keep the score. A line stays when its label
is taken back, so a row that is labelled again gets the same use and draw. It also stays when its row leaves the data.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.interchange.gold import sheets
from weaklabel.interchange.gold.labels import GoldLabels, merged, place
from weaklabel.interchange.gold.matching import LOST, match_rows
from weaklabel.interchange.gold.sheets import DRAW, GOLD, TIME, USE, GoldSheet
from weaklabel.storage import shared_files
from weaklabel.tables.columns import matching
from weaklabel.tables.files import read_chunks, write_table
from weaklabel.tables.partitions import in_memory, select

if TYPE_CHECKING:
    from weaklabel.tasks.base import Task


class Role(NamedTuple):
    for_scoring: bool
    is_random: bool


class LostLabel(NamedTuple):
    """A label whose row has changed or left the data."""

    gold: str
    cells: dict[str, str]


@dataclass(frozen=True)
class StoredGold:
    """What a store holds, as one task reads it."""

    labels: GoldLabels
    roles: dict[int, Role]  # of every row that has a line, even if its label was taken back
    oldest_first: list[int]  # the rows of ``labels``
    lost: list[LostLabel]
    failures: list[str]  # why some lines cannot be used, as when they name a class that is gone


class _File:
    """One of the two sheets: its lines as text, exactly as they are on disk, and the row that each is on."""

    def __init__(self, path: Path, data_columns: Sequence[str]) -> None:
        self.path, self.content = path, shared_files.content(path)
        self._data_columns = data_columns
        chunks = [chunk.to_pandas() for chunk in read_chunks(path)] if self.content else []
        self.lines = pd.concat(chunks, ignore_index=True).astype(object).fillna("") if chunks else pd.DataFrame()
        self.rows = np.full(len(self.lines), LOST)

    @property
    def sheet(self) -> GoldSheet:
        return sheets.read_sheet(self.path, self.lines, self._data_columns)

    def spelling(self, name: str) -> str:
        return next(iter(matching(name, self.lines.columns)), name)

    def column(self, name: str) -> list[str]:
        return (
            self.lines[self.spelling(name)].tolist() if matching(name, self.lines.columns) else [""] * len(self.lines)
        )

    def save(self, lines: pd.DataFrame, rows: np.ndarray) -> None:
        """Raises ``Conflict`` if the file has changed since it was read."""
        lines = lines.astype(object).mask(lines.isna(), "").reset_index(drop=True)
        table = pa.table({name: pa.array(map(str, lines[name]), pa.string()) for name in lines})
        written = []

        def write(scratch: Path) -> None:
            write_table([table], scratch)
            written.append(scratch.read_bytes())

        shared_files.replace(self.path, self.content, write)
        self.lines, self.rows, self.content = lines, rows, written[0]


class GoldStore:
    """The gold in a ``folder``, for the rows of a ``table``. A new line copies its row's cells in these ``columns``.

    Other processes and editors may change the files at any time.
    """

    def __init__(self, folder: Path, table: pa.Table, columns: Sequence[str]) -> None:
        self.paths = [folder / sheets.STORE_FILES[use] for use in (sheets.TRAINING, sheets.SCORING)]
        self._folder, self._table, self._columns = folder, table, list(columns)
        self._lock = threading.RLock()
        self._files: list[_File] = []
        self._last: tuple[object, StoredGold] | None = None

    def read(self, task: "Task") -> StoredGold:
        """The same object for as long as nothing has changed."""
        with self._lock:
            key = task, *map(shared_files.stamp, self.paths)
            if self._last is None or self._last[0] != key:
                self._last = key, self._read(task)
            return self._last[1]

    def write(self, task: "Task", row: int, cell: str, role: Role, check: Callable[[StoredGold], None]) -> Role:
        """Set a row's gold, or take it back with an empty ``cell``. Returns the role that the label has.

        That is ``role`` only if the row has had no label before. ``check`` is shown what the store holds just before
        the write, and may raise an error to prevent it.
        """
        with self._lock, shared_files.locked(self._folder):
            self._last = None
            stored = self.read(task)
            check(stored)
            role = stored.roles.get(row, role)
            holders = [file for file in self._files if row in file.rows]
            self._last = None
            for file in holders:
                lines = file.lines.copy()
                lines.loc[file.rows == row, [file.spelling(GOLD), file.spelling(TIME)]] = [sheets.escaped(cell), _now()]
                file.save(lines, file.rows)
            if not holders:
                self._append(self._files[role.for_scoring], row, cell, role)
        return role

    def rewrite(self, convert: Callable[[str, dict[str, str]], str]) -> None:
        """Replace the gold of every filled line, lost ones too, by ``convert(its gold, its cells)``."""
        with self._lock, shared_files.locked(self._folder):
            self._last = None
            for file in self._current_files():
                sheet, lines = file.sheet, file.lines.copy()
                for line in np.flatnonzero(sheet.filled).tolist():
                    converted = convert(sheet.gold[line], _cells_of(sheet, line))
                    lines.loc[line, file.spelling(GOLD)] = sheets.escaped(converted)
                if not lines.equals(file.lines):
                    file.save(lines, file.rows)

    def cells(self) -> list[str]:
        """The gold of every filled line, as it is written."""
        with self._lock:
            return [cell for file in self._current_files() for cell in file.sheet.gold if cell.strip()]

    def _current_files(self) -> list[_File]:
        """Those that have lines. They are matched to the rows again only if someone else has changed them."""
        if [file.content for file in self._files] != list(map(shared_files.content, self.paths)):
            files = [_File(path, self._table.column_names) for path in self.paths]
            used = [file for file in files if len(file.lines)]
            everything = [np.ones(len(file.lines), bool) for file in used]
            found = match_rows([file.sheet for file in used], everything, in_memory(self._table))
            for file, rows in zip(used, found, strict=True):
                file.rows = rows
            self._files = files
        return [file for file in self._files if len(file.lines)]

    def _read(self, task: "Task") -> StoredGold:
        files, failures = self._current_files(), list[str]()
        placed = [place(file.sheet, file.rows, in_memory(self._table), task, failures) for file in files]
        roles, times, lost = dict[int, Role](), dict[int, str](), []
        for file, (sheet, rows, _) in zip(files, placed, strict=True):
            file.rows = rows  # without the lines whose spans an edit has broken
            for line, (row, time) in enumerate(zip(rows.tolist(), file.column(TIME), strict=True)):
                if row != LOST:
                    roles.setdefault(row, Role(bool(sheet.for_scoring[line]), bool(sheet.is_random[line])))
                    times.setdefault(row, time)
                elif sheet.gold[line].strip():
                    lost.append(LostLabel(sheet.gold[line], _cells_of(sheet, line)))
        labels = merged(placed, task, failures)
        return StoredGold(labels, roles, sorted(labels.rows.tolist(), key=times.__getitem__), lost, failures)

    def _append(self, file: _File, row: int, cell: str, role: Role) -> None:
        # A line's checksum is of the columns that the file and the data share, so the first line settles those.
        spellings = sheets.shared_columns(list(file.lines.columns), self._table.column_names)
        cells = select(self._table.slice(row, 1), list(spellings) or self._columns).set_axis([row])
        own = {
            GOLD: cell,
            USE: sheets.SCORING if role.for_scoring else sheets.TRAINING,
            DRAW: sheets.RANDOM if role.is_random else sheets.CHOSEN,
            TIME: _now(),
        }
        line = {**sheets.blank_lines(cells).iloc[0].to_dict(), **own}
        spelt = {
            spellings.get(name) or file.spelling(sheets.escaped(name)): sheets.escaped(str(value))
            for name, value in line.items()
        }
        file.save(pd.concat([file.lines, pd.DataFrame([spelt], dtype=object)]), np.append(file.rows, row))


def _cells_of(sheet: GoldSheet, line: int) -> dict[str, str]:
    return {str(name): sheets.unescaped(str(cell)) for name, cell in sheet.cells.iloc[line].items()}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
