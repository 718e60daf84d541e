"""Gold on disk, in two files that ``--gold-file`` reads: one to train on, and one that only keeps the score."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.gold_files import gold_lines, placed_rows
from weaklabel.interchange.row_matching import OWN
from weaklabel.tables.columns import matching
from weaklabel.tables.files import read_chunks, write_table
from weaklabel.tables.partitions import in_memory, select
from weaklabel.workbench import disk
from weaklabel.workbench.data import Data
from weaklabel.workbench.marks import Gold, Mark
from weaklabel.workbench.tasks.base import Task

_MOST_COLUMNS = 30


class Split(NamedTuple):
    """No row is in both."""

    training: Gold
    scoring: Gold


class GoldFile:
    """A line whose row has left the data is kept in the file, unused."""

    def __init__(self, path: Path, data: Data) -> None:
        self.path, self._data = path, data
        self._content: bytes | None = None
        self._lines, self._rows = pd.DataFrame({"gold": []}, dtype=object), np.empty(0, int)

    def refresh(self) -> None:
        if (content := disk.content(self.path)) == self._content:
            return
        chunks = [chunk.to_pandas() for chunk in read_chunks(self.path)] if content else []
        lines = pd.concat(chunks or [self._lines[:0]], ignore_index=True).astype(object).fillna("")
        if not (answers := matching("gold", lines.columns)):
            raise WeaklabelError(f"{self.path} has no column 'gold'. Mend it, or move it away.")
        self._rows = placed_rows(self.path, in_memory(self._data.table)) if len(lines) else np.empty(0, int)
        self._lines, self._content = lines.rename(columns={answers[0]: "gold"}), content

    @property
    def cells(self) -> dict[int, str]:
        return {int(row): cell for row, cell in zip(self._rows, self._lines["gold"], strict=True) if row >= 0 and cell}

    @property
    def lost(self) -> int:
        return int(np.count_nonzero(self._rows < 0))

    def write(self, row: int, cell: str) -> None:
        """An empty cell takes the row's line out."""
        kept = self._rows != row
        lines, rows = self._lines[kept], self._rows[kept]
        if cell:
            names = [name for name in self._data.columns if not matching(name, OWN)]
            # A line's checksum is of the columns that the file and the data share.
            names = [name for name in names if matching(name, lines.columns)] if len(lines) else names[:_MOST_COLUMNS]
            line = gold_lines(select(self._data.table.slice(row, 1), names).set_axis([row])).assign(gold=cell)
            line = line.rename(columns={name: spelt for name in line for spelt in matching(name, lines.columns)})
            lines, rows = pd.concat([lines, line] if len(lines) else [line], ignore_index=True), np.append(rows, row)
        lines = lines.astype(object).mask(lines.isna(), "")
        table = pa.table({name: pa.array(map(str, lines[name]), pa.string()) for name in lines})
        written = []

        def write(scratch: Path) -> None:
            write_table([table], scratch)
            written.append(scratch.read_bytes())

        disk.replace(self.path, self._content, write)
        self._lines, self._rows, self._content = lines, rows, written[0]


class GoldStore:
    """The two files, over the data's own columns of gold."""

    def __init__(self, folder: Path, data: Data) -> None:
        self.training, self.scoring = (GoldFile(folder / name, data) for name in ("gold.csv", "scoring.csv"))
        self._folder, self._data, self._lock = folder, data, threading.RLock()
        self._columns: dict[Task, list[Gold]] = {}
        self._known: tuple[Any, Split] | None = None

    def read(self, task: Task) -> Split:
        """The same object for as long as nothing has changed."""
        with self._lock:
            key = task, disk.stamp(self.training.path), disk.stamp(self.scoring.path)
            if self._known is None or self._known[0] != key:
                self._known = key, self._split(task)
            return self._known[1]

    def write(self, task: Task, row: int, marks: Sequence[Mark] | None, before: Any, is_drawn: bool) -> bool:
        """Set a row's gold if it is still as ``before``; None takes it back. Returns whether it is kept for scoring.

        It is if the row was drawn at random from those set aside, so a row that the user chose never sways the score.
        """
        cell = "" if marks is None else task.gold_cell(marks)
        task.read_gold(cell, self._text(task, row))
        with self._lock, disk.locked(self._folder):
            self._known = None
            gold = self.read(task)
            held = gold.scoring if gold.scoring.known[row] else gold.training
            if held.at(row) != before:
                raise disk.Conflict(f"The gold of row {row} has been changed elsewhere, so it was left as it is.")
            if marks is None and any(column.known[row] for column in self._columns[task]):
                raise WeaklabelError(f"Row {row} has gold in the data itself, which can be corrected but not removed.")
            for_scoring = gold.scoring.known[row] or (is_drawn and before is None and row in self._data.draw[0])
            (self.scoring if for_scoring else self.training).write(row, cell)
            self._known = None
        return bool(for_scoring)

    def _split(self, task: Task) -> Split:
        data = self._data
        if task not in self._columns:
            columns = data.gold and data.rows.values(data.gold), data.score_cells
            self._columns[task] = [self._decoded(task, dict(enumerate(cells or ())), "The data") for cells in columns]
        both = []
        for file, column in zip((self.training, self.scoring), self._columns[task], strict=True):
            file.refresh()
            both.append(self._decoded(task, file.cells, file.path).over(column))
        return Split(both[0], both[1].without(both[0].known))

    def _decoded(self, task: Task, cells: dict[int, Any], where: object) -> Gold:
        given = {}
        for row, cell in cells.items():
            try:
                if cell is not None and (marks := task.read_gold(cell, self._text(task, row))) is not None:
                    given[row] = marks
            except WeaklabelError as error:
                raise WeaklabelError(f"{where}, row {row}: {error}") from None
        return Gold.of(given, len(self._data))

    def _text(self, task: Task, row: int) -> str:
        return self._data.text(task.column, row) if task.column else ""
