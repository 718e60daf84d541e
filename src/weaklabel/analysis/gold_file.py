"""The file of rows to label next: writing it, and taking its gold back.

It names a row by position, and carries a checksum of the row, so that gold never lands on another one. The checksum
is of the data's cells, not the file's, which a spreadsheet may have reformatted.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.analysis.case import Case
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.frames import Table, select, take_rows
from weaklabel.pipeline.voting import Ballot, Voted
from weaklabel.pipeline.workers import Partitions
from weaklabel.tables.columns import find_name, matching
from weaklabel.tables.files import read_table
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, match_key

_OWN = _ROW, _GOLD, _CHECK = "row", "gold", "row_check"
_MOST_COLUMNS = 30


def sheet_of(case: Case, rows: np.ndarray, numbers: np.ndarray) -> pa.Table:
    """The rows, with an empty gold column. The model's label is left out, as it would sway whoever fills it in."""
    assert case.table is not None
    names = [name for name in case.table.columns if not matching(name, [*_OWN, case.gold_column or _GOLD])]
    table = case.table.iloc[rows][sorted(names, key=partial(_is_aside, case))[:_MOST_COLUMNS]]
    cells = {name: [str(cell) if match_key(cell) else "" for cell in table[name].tolist()] for name in table}
    texts = {_GOLD: [""] * len(rows), **cells, _CHECK: _checksums(table)}
    return pa.table({_ROW: numbers[rows], **{name: pa.array(column, pa.string()) for name, column in texts.items()}})


def _is_aside(case: Case, name: str) -> bool:
    return case.content is None or not matching(name, case.content.columns)


def _checksums(table: pd.DataFrame) -> list[str]:
    columns = [table[name].tolist() for name in sorted(table.columns)]
    lines = ("\0".join(match_key(column[at]) for column in columns) for at in range(len(table)))
    return [f"x{zlib.crc32(line.encode()):08x}" for line in lines]  # the letter keeps it text in a spreadsheet


def check_unfilled(path: Path) -> None:
    """Refuse to write over labels that someone has filled in."""
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        table = read_table([path])
        filled = any(map(match_key, select(table, [_GOLD])[_GOLD]))
    except WeaklabelError:
        filled = True
    if filled:
        raise WeaklabelError(f"--to-label {path} exists and may hold labels that were filled in. Choose another name.")


def with_gold_files(voted: Voted, paths: Sequence[Path], encoding: str) -> Voted:
    """Add the files' gold to the ballots. It takes the place of a gold column's value on the same row."""
    partitions = voted.partitions
    (classes,) = partitions.workers.gather(_classes, voted.ballots[:1])
    given = pd.concat([_read(path, classes, partitions, encoding) for path in paths]).drop_duplicates([_ROW, _GOLD])
    if len(clashes := given[given.duplicated(_ROW, keep=False)].sort_values(_ROW, kind="stable")):
        files = " and ".join(dict.fromkeys(clashes["file"][:2]))
        raise WeaklabelError(f"Row {clashes[_ROW].iloc[0]} has two different gold labels in {files}. Keep one.")
    ballots = partitions.workers.keep(_add_gold, voted.ballots, _by_partition(given, partitions))
    return replace(voted, ballots=ballots, gold_sizes=list(partitions.workers.gather(_gold_size, ballots)))


def _read(path: Path, classes: Classes, partitions: Partitions, encoding: str) -> pd.DataFrame:
    """The filled lines of a file: each one's row and gold code."""
    try:
        table = read_table([path])  # it was written as UTF-8, whatever the data's encoding
    except WeaklabelError:
        table = read_table([path], encoding=encoding)
    for name in _OWN:
        find_name(name, table.column_names, f"{path} is not a file that --to-label wrote: it has no column")
    sheet = select(table, _OWN).astype(object)
    codes = ClassCoder(classes).encode(sheet[_GOLD], lambda at: f"{path}, the gold of row {sheet[_ROW].iloc[at]}")
    filled = sheet.assign(**{_GOLD: codes, "file": str(path)})[codes != ABSTAIN]
    if not len(filled):
        raise WeaklabelError(f"{path} holds no gold. Put class names in its column {_GOLD!r}, and save it.")
    rows = pd.to_numeric(filled[_ROW], errors="coerce")
    if len(strays := filled[_ROW][~(rows.between(0, partitions.rows - 1) & (rows % 1 == 0))]):
        raise WeaklabelError(f"{path} names the row {strays.iloc[0]!r}; the data has rows 0 to {partitions.rows - 1}.")
    filled = filled.assign(**{_ROW: rows.astype(int)}).sort_values(_ROW, kind="stable")
    shown = [name for name in table.column_names if not matching(name, _OWN)]
    _check_rows(filled, [name for name in partitions.columns if matching(name, shown)], partitions)
    return filled


def _check_rows(filled: pd.DataFrame, columns: list[str], partitions: Partitions) -> None:
    parts = partitions.workers.gather(
        partial(_checksums_of, columns), partitions.tables, _by_partition(filled, partitions)
    )
    found = [checksum for part in parts for checksum in part]
    if len(changed := filled[filled[_CHECK].map(match_key) != found]):
        raise WeaklabelError(
            f"Row {changed[_ROW].iloc[0]} of the data is not the row that {changed['file'].iloc[0]} lists under that "
            "number. Use the data that the file was written from, in the same order, and keep the file's columns."
        )


def _by_partition(lines: pd.DataFrame, partitions: Partitions) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each partition, positions within it and their gold."""
    rows, codes = lines[_ROW].to_numpy(), lines[_GOLD].to_numpy()
    parts = np.searchsorted(np.cumsum(partitions.sizes), rows, "right")
    return [(rows[parts == part] - start, codes[parts == part]) for part, start in enumerate(partitions.starts)]


def _checksums_of(columns: list[str], table: Table, given: tuple[np.ndarray, np.ndarray]) -> list[str]:
    return _checksums(take_rows(table, given[0])[columns])


def _add_gold(ballot: Ballot, given: tuple[np.ndarray, np.ndarray]) -> Ballot:
    gold = np.full(len(ballot.votes), ABSTAIN, np.int16) if ballot.gold is None else ballot.gold.copy()
    gold[given[0]] = given[1]
    return replace(ballot, gold=gold)


def _classes(ballot: Ballot) -> Classes:
    return ballot.votes.classes


def _gold_size(ballot: Ballot) -> int:
    return int(np.count_nonzero(ballot.gold != ABSTAIN))
