"""Read back the output of a run, and pair its rows with those of another."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.cells import literal
from weaklabel.tables.files import InputFiles
from weaklabel.tables.partitions import select
from weaklabel.tables.row_identity import is_id, is_index, row_keys
from weaklabel.tasks import TASKS, task_named
from weaklabel.tasks.base import Task
from weaklabel.tasks.feature_columns import prose_columns as prose_columns

_INSPECTED = 2_000  # rows that show which columns hold text
_MOSTLY = 0.9  # the share of rows that must stand where they stood, if nothing else tells the rows apart


@dataclass(frozen=True)
class LabelledRun:
    """A table that ``label`` or ``predict`` wrote."""

    path: Path
    table: pa.Table
    kind: type[Task]
    column: str  # of labels

    @property
    def data_columns(self) -> list[str]:
        return self.table.column_names[: self.table.column_names.index(self.column)]

    @property
    def probability_columns(self) -> dict[str, str]:
        """By the name of their class."""
        start = self.column.removesuffix(self.kind.output) + "p_"
        added = self.table.column_names[len(self.data_columns) :]
        return {name.removeprefix(start): name for name in added if name.startswith(start)}

    def labels(self) -> pd.Series:
        return select(self.table, [self.column])[self.column]

    def probabilities_of_rows(self, rows: np.ndarray) -> list[list[float]] | None:
        """Every probability that the file states for each of these rows, or None if it has none."""
        some = self.table.take(rows)
        if self.kind.has_spans:
            cells = (literal(cell) if isinstance(cell, str) else cell for cell in some[self.column].to_pylist())
            return [
                [span.get("probability", np.nan) for span in spans or () if isinstance(span, dict)] for spans in cells
            ]
        columns = list(self.probability_columns.values())
        return select(some, columns).apply(pd.to_numeric, errors="coerce").to_numpy().tolist() if columns else None


def read_run(files: InputFiles, path: Path) -> LabelledRun:
    """``path`` is what the user called the files. Of several runs' columns in one table, the last are read."""
    table = files.table()
    kinds = list(map(task_named, TASKS))
    for name in reversed(table.column_names):
        for kind in kinds:
            if name.endswith(kind.output):
                return LabelledRun(path, table, kind, name)
    outputs = listing(kind.output for kind in kinds)
    raise WeaklabelError(f"{path} is not an output of label or predict: it has none of the columns {outputs}.")


def paired_rows(old: LabelledRun, new: LabelledRun, gold: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that both runs have, in each. Rows may have been added, removed or shuffled."""
    shared = [name for name in new.data_columns if name in old.data_columns and name != gold]
    ids = [name for name in shared if is_id(name) or is_index(name)]
    content = [name for name in shared if name not in ids]
    prose = prose_columns(select(new.table.slice(0, _INSPECTED), content))
    texts = [name for name in content if name == "text" or name in prose]
    # Votes and gold may have changed between the runs, and ids may have been renumbered. A text stays as it is.
    choices = [[*texts, *ids], texts] if texts else [shared, content, ids]
    in_place = np.arange(len(new.table))
    if len(old.table) == len(new.table):
        if all(old.table[name].equals(new.table[name]) for name in choices[0]):
            return in_place, in_place
        if not texts and not ids and np.mean(row_keys(old.table, shared) == row_keys(new.table, shared)) >= _MOSTLY:
            return in_place, in_place
    pairings = [_pairs(old.table, new.table, columns) for columns in choices if columns]
    old_rows, new_rows = max(pairings, key=lambda pairing: len(pairing[0]), default=(in_place[:0], in_place[:0]))
    if not len(old_rows):
        raise WeaklabelError(f"{old.path} and {new.path} have no row in common. Compare two runs on the same data.")
    return old_rows, new_rows


def _pairs(old: pa.Table, new: pa.Table, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Copies of one row are paired in their order."""

    def numbered(table: pa.Table) -> pd.MultiIndex:
        keys = pd.Series(row_keys(table, columns))
        return pd.MultiIndex.from_arrays([keys, keys.groupby(keys).cumcount()])

    old_rows = numbered(old).get_indexer(numbered(new))
    return old_rows[old_rows >= 0], np.flatnonzero(old_rows >= 0)
