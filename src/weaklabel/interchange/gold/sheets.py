"""A gold sheet: a table with a line for each row to label, which holds some of that row's cells and its gold.

Beside those, a line may have these columns:

- ``row``: where the row stood in the data.
- ``row_check``: a checksum of the data's own cells, which finds the row even if a spreadsheet rewrote the copies.
- ``gold_use``: ``scoring`` if no model may learn from the label. The default is ``training``.
- ``gold_draw``: ``chosen`` if the row was picked for a reason, and so is no fair sample. The default is ``random``.
- ``gold_time``: when the workbench saved the label.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.studio_tasks import ROW_TEXT
from weaklabel.storage.migrations.row_checks import is_from_0_1
from weaklabel.tables.columns import matching, name_key
from weaklabel.tables.files import write_table
from weaklabel.tables.partitions import Table, column_names, select
from weaklabel.tables.paths import format_of
from weaklabel.tables.row_identity import cell_key, is_id, is_index, row_keys

ROW, GOLD, CHECK, USE, DRAW, TIME = "row", "gold", "row_check", "gold_use", "gold_draw", "gold_time"
OWN_COLUMNS = (ROW, GOLD, CHECK, USE, DRAW, TIME, ROW_TEXT)
TRAINING, SCORING = "training", "scoring"
RANDOM, CHOSEN = "random", "chosen"
STORE_SUFFIX = ".workbench"  # of the folder that holds these two files
STORE_FILES = {TRAINING: "gold.csv", SCORING: "scoring.csv"}

Predictions = Callable[[list[dict]], Iterable[dict]]  # from each line's cells, the tasks for Label Studio

_MOST_COLUMNS = 30
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?([eE][+-]?\d+)?")
_BLANK_HEADER = re.compile(r"column_\d+")  # what the reader calls a column without a name, unless it is the first


@dataclass(frozen=True)
class GoldSheet:
    """The lines of a file, the unfilled ones too, since they show whether the data's ids have kept their meaning."""

    path: Path
    cells: pd.DataFrame  # of the columns that the data has too, under the data's names
    gold: pd.Series  # as it was typed
    positions: np.ndarray  # -1 where a line has none
    checks: list[str]
    for_scoring: np.ndarray
    is_random: np.ndarray

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def filled(self) -> np.ndarray:
        return np.array([isinstance(cell, list | np.ndarray) or cell_key(cell) != "" for cell in self.gold], bool)


def is_label_studio(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_sheet(
    path: Path, table: Table, data_columns: Sequence[str], gold_columns: Sequence[str] = (GOLD,)
) -> GoldSheet:
    """The sheet in a ``table`` that was read from ``path``. Its gold is the first of ``gold_columns`` that it has."""
    names = column_names(table)
    answers = [name for wanted in gold_columns for name in matching(wanted, names)]
    shared = shared_columns([name for name in names if name not in answers], data_columns)
    if not answers or not shared:
        lack = "column that the data has too, such as an id or the text" if answers else f"column {GOLD!r}"
        raise WeaklabelError(f"{path} is not a file that --to-label wrote, and has no {lack}.")

    def own(name: str) -> list[str]:
        return list(map(cell_key, select(table, [name])[name])) if matching(name, names) else [""] * len(table)

    cells = select(table, list(shared.values())).set_axis(list(shared), axis=1).reset_index(drop=True)
    typed = select(table, answers[:1])[answers[0]].tolist()
    gold = pd.Series([unescaped(cell) if isinstance(cell, str) else cell for cell in typed], dtype=object)
    positions = np.array([int(key) if re.fullmatch("[0-9]{1,15}", key) else -1 for key in own(ROW)], np.int64)
    checks = own(CHECK)
    use, draw = _default_roles(path, checks)
    for_scoring = _choices(own(USE), (TRAINING, SCORING), use, f"{path}, column {USE!r}") == SCORING
    is_random = _choices(own(DRAW), (RANDOM, CHOSEN), draw, f"{path}, column {DRAW!r}") == RANDOM
    return GoldSheet(path, cells, gold, positions, checks, for_scoring, is_random)


def marks_beside_gold(table: Table) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Whether each row's gold was chosen, and whether it is only for scoring, if the data has the columns that say."""

    def marked(name: str, default: str, other: str) -> np.ndarray | None:
        if not matching(name, column_names(table)):
            return None
        keys = list(map(cell_key, select(table, [name])[name]))
        return _choices(keys, (default, other), default, f"The column {name!r}") == other

    return marked(DRAW, RANDOM, CHOSEN), marked(USE, TRAINING, SCORING)


def shared_columns(sheet_columns: Sequence[str], data_columns: Sequence[str]) -> dict[str, str]:
    """For each of the data's columns that a sheet has too, the sheet's name for it."""
    spelt = {unescaped(name): name for name in sheet_columns if not matching(name, OWN_COLUMNS)}
    shared = {name: spelt[found] for name in data_columns for found in matching(name, spelt)[:1]}
    # An index without a name comes back under one that the reader, or pandas, has made up.
    nameless = [name for name in spelt.values() if is_index(name) or _BLANK_HEADER.fullmatch(name_key(name))]
    unclaimed = [name for name in nameless if name not in shared.values()]
    if "" in data_columns and "" not in shared and unclaimed:
        shared[""] = unclaimed[0]
    return shared


def _default_roles(path: Path, checks: Sequence[str]) -> tuple[str, str]:
    """The use and the draw of lines that do not state them."""
    if path.resolve().parent.suffix == STORE_SUFFIX and path.name in STORE_FILES.values():
        return (SCORING, RANDOM) if path.name == STORE_FILES[SCORING] else (TRAINING, CHOSEN)
    return TRAINING, CHOSEN if any(map(is_from_0_1, checks)) else RANDOM


def _choices(keys: Sequence[str], valid: tuple[str, str], default: str, where: str) -> np.ndarray:
    for line, key in enumerate(keys):
        if key and key not in valid:
            raise WeaklabelError(f"{where}, entry {line + 1}: {key!r} must be {valid[0]!r} or {valid[1]!r}.")
    return np.array([key or default for key in keys], object)


def columns_to_show(
    columns: Iterable[str], content: Sequence[str], hidden: Sequence[str | None], id_column: str | None
) -> list[str]:
    """The columns for a sheet: the ids, then the ``content`` that the labels are about, and then any others."""
    names = [name for name in columns if not matching(name, OWN_COLUMNS) and name not in hidden]
    ids = [name for name in names if is_id(name, id_column) or is_index(name)]
    return list(dict.fromkeys([*ids, *(name for name in names if matching(name, content)), *names]))[:_MOST_COLUMNS]


def blank_lines(table: pd.DataFrame) -> pd.DataFrame:
    """Lines to fill in, for rows that are indexed by their positions in the data."""
    names = [name for name in table.columns if not matching(name, OWN_COLUMNS)]
    cells = {name: list(map(cell_text, table[name].tolist())) for name in names}
    checks = list(map(check_of, row_keys(table, names).tolist()))
    return pd.DataFrame({ROW: table.index.to_numpy(), GOLD: "", **cells, CHECK: checks})


def check_of(row_key: int) -> str:
    """The letter keeps it text in a spreadsheet."""
    return f"r{row_key:016x}"


def write_sheet(
    table: pd.DataFrame,
    path: Path,
    *,
    is_random: bool = True,
    predictions: Predictions | None = None,
    remarks: Mapping[str, Sequence[object]] | None = None,
) -> None:
    """Write rows to label, which are indexed by their positions in the data.

    A ``.json`` file gets tasks for Label Studio, which ``predictions`` makes. A table gets the ``remarks`` as further
    columns, whose names must not be the data's. Gold that is meant to judge a model should not show its labels.
    """
    lines = blank_lines(table)
    if not is_random:
        lines[DRAW] = CHOSEN
    if is_label_studio(path):
        data = lines.drop(columns=GOLD).to_dict("records")
        tasks = predictions(data) if predictions else ({"data": cells} for cells in data)
        path.write_text(json.dumps(list(tasks), indent=1), "ascii")
        return
    for place, (name, values) in enumerate((remarks or {}).items(), lines.columns.tolist().index(GOLD) + 1):
        lines.insert(place, name, list(map(cell_text, values)))
    columns = {name: pa.array(lines[name].tolist(), pa.int64() if name == ROW else pa.string()) for name in lines}
    write_table([without_formulas(pa.table(columns), path)], path)


def without_formulas(table: pa.Table, path: Path) -> pa.Table:
    """The table as it may be written to a file that people open in a spreadsheet.

    Only CSV and TSV need this, as a workbook's cells are marked as text.
    """
    if format_of(path) not in ("csv", "tsv"):
        return table
    columns = [
        pa.array([cell and escaped(cell) for cell in column.to_pylist()], column.type)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        else column
        for column in table.columns
    ]
    return pa.table(columns, list(map(escaped, table.column_names)))


def escaped(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unescaped(text: str) -> str:
    """The reverse of ``escaped``."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def cell_text(cell: object) -> str:
    return str(cell) if isinstance(cell, str) or cell_key(cell) else ""
