"""A row's identity: a checksum of what it says, which does not depend on where it stands or how it was saved.

Gold files, the workbench and saved models all recognise a row by `row_keys`. Users' files hold these keys, so the way
in which they are computed must never change.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.tables.columns import name_key
from weaklabel.tables.partitions import Table, column_names, select

_WHOLE_NUMBER = re.compile(r"(?:(-)|\+)?0*(\d+)(?:\.0*)?")
_FRACTION = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z]I[dD]")
_INDEX_NAME = re.compile(r"index|unnamed: \d+(\.\d+)?|")
_SERIAL_NUMBER = re.compile(r"[^\d\s]{0,8}(\d{1,15})")  # such as 17 or row-17
_LONGEST_NUMBER = 64  # characters
_SAMPLED_ROWS = 10_000


def row_keys(table: Table, columns: Sequence[str]) -> np.ndarray:
    """A 64-bit checksum of each row's cells in some columns.

    The order of the columns does not matter, nor whatever `cell_key` ignores. Rows that say the same share a key.
    """
    return checksums(cell_keys(table, columns))


def cell_keys(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    """The `cell_key` of every cell in some columns."""
    cells = select(table, list(columns))
    keys = {name: [cell_key(cell) for cell in cells[name].tolist()] for name in columns}
    return pd.DataFrame(keys, index=pd.RangeIndex(len(table)), dtype=object)


def checksums(keys: pd.DataFrame) -> np.ndarray:
    """`row_keys`, from cells that have been through `cell_keys` already."""
    columns = [keys[name].tolist() for name in sorted(keys.columns, key=name_key)]
    rows: Iterable[tuple[str, ...]] = zip(*columns, strict=True) if columns else [()] * len(keys)
    digests = (hashlib.blake2b("\0".join(row).encode(errors="replace"), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)


def cell_key(cell: object) -> str:
    """A cell as text, without what changes when a table is saved by another program.

    That is letter case, spacing, the spelling of a number, and the apostrophe that keeps text from being a formula.
    """
    if not isinstance(cell, str):
        if isinstance(cell, list | tuple | np.ndarray):
            return "\1".join(map(cell_key, cell))
        if cell is None or cell is pd.NA or cell != cell:
            return ""
    words = str(cell).lstrip("' \t\r\n").casefold().split()
    text = unicodedata.normalize("NFC", " ".join(words))
    if len(text) > _LONGEST_NUMBER:
        return text
    whole = _WHOLE_NUMBER.fullmatch(text)
    if whole:
        return "".join(whole.groups(""))
    return f"{float(text):.10g}" if _FRACTION.fullmatch(text) else text


def is_id(name: str, id_column: str | None = None) -> bool:
    """Whether a column's name says that it holds ids, as `id`, `tweet_id` and `userId` do."""
    return name == id_column or bool(_ID_NAME.fullmatch(name.strip()))


def is_index(name: str) -> bool:
    """Whether a column's name is one that a data frame's index gets when it is saved."""
    return bool(_INDEX_NAME.fullmatch(name_key(name)))


def serial_number(key: str) -> int | None:
    """The number in a `cell_key` such as `17` or `row-17`."""
    found = _SERIAL_NUMBER.fullmatch(key)
    return int(found[1]) if found else None


def counters(table: Table, columns: Sequence[str], rows: int) -> list[str]:
    """The columns that only number the rows, and so say nothing of them.

    A counter's values are nearly all different, and leave few gaps. `table` may be a part of data with `rows` rows.
    """
    found = []
    for name, keys in cell_keys(_head(table), columns).items():
        numbers = [number for number in map(serial_number, keys) if number is not None]
        is_numbered = 0 < len(numbers) == len(keys) and 2 * len(set(numbers)) > len(numbers)
        if is_index(str(name)) or (is_numbered and max(numbers) - min(numbers) < 2 * rows):
            found.append(str(name))
    return found


def identifying_columns(table: Table, read: Sequence[str], id_column: str | None = None) -> list[str]:
    """The columns by which a model can recognise the rows that it was trained on.

    They are those of the columns that it `read` which say something of a row. If most rows are alike in those, as in
    a table of votes, the ids are added.
    """
    numbering = counters(table, read, len(table))
    content = [name for name in dict.fromkeys(read) if name not in numbering and not is_id(name, id_column)]
    keys = row_keys(_head(table), content)
    if content and 2 * len(np.unique(keys)) > len(keys):
        return content
    return content + [name for name in column_names(table) if is_id(name, id_column)]


def _head(table: Table) -> Table:
    return table.slice(0, _SAMPLED_ROWS) if isinstance(table, pa.Table) else table.iloc[:_SAMPLED_ROWS]
