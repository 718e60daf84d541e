"""One view of pandas, Polars, Arrow and plain Python tables, so that a source gives the same votes on each."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.tables.columns import Place, find_column
from weaklabel.tables.datasets import from_dataset, is_dataset
from weaklabel.tables.values import as_python

Derived = TypeVar("Derived")
Column = Any  # a list, a pandas Series or an Arrow array
# By the names that NumPy, pandas and Arrow give them.
_NARROW_FLOATS: dict[str, type[np.floating[Any]]] = {
    "float16": np.float16,
    "halffloat": np.float16,
    "float32": np.float32,
    "float": np.float32,
}


def place_of(name: object, names: Collection[str]) -> Place:
    """Where a source's name for a column, or its dotted path, leads."""
    return find_column(name, names, "There is no column")


def once_per_batch(form: Callable[["Rows", Any], Derived]) -> Callable[["Rows", Any], Derived]:
    """Keep a function's result with the rows, so that it is worked out once however many sources ask for it."""

    @wraps(form)
    def kept(rows: "Rows", column: Hashable) -> Derived:
        if (form, column) not in rows.derived:
            rows.derived[form, column] = form(rows, column)
        return rows.derived[form, column]

    return kept


def once_per_row(form: Callable[["Rows", Any], list[Derived]]) -> Callable[["Rows", Any], list[Derived]]:
    """Like ``once_per_batch``, for an item a row. A selection shares its items with the batch it was taken from."""
    of_batch = once_per_batch(form)

    @wraps(form)
    def kept(rows: "Rows", columns: Hashable) -> list[Derived]:
        if rows.within is None:
            return of_batch(rows, columns)
        items = kept(rows.within[0], columns)
        return [items[position] for position in rows.within[1]]

    return kept


def cell_named(name: object, cells: Mapping[str, Any]) -> Any:
    place = place_of(name, cells)
    return place.value(cells[place.column])


class Row:
    """What a Python source is given: ``row.text`` or ``row["text"]``. It has no methods to shadow a column."""

    __slots__ = ("__dict__", "_weaklabel_preprocessed")

    def __init__(self, cells: Iterable[tuple[str, Any]]) -> None:
        self.__dict__.update(cells)

    def __getitem__(self, name: object) -> Any:
        cells = self.__dict__
        return cells[name] if isinstance(name, str) and name in cells else cell_named(name, cells)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_weaklabel")):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Sources share a row, so it cannot be changed. Return the value from a preprocessor.")

    def __contains__(self, name: object) -> bool:
        return name in self.__dict__

    def __reduce__(self) -> tuple[Any, ...]:
        return Row, (list(self.__dict__.items()),)

    def __repr__(self) -> str:
        return f"Row({self.__dict__})"


class Rows:
    """A batch of rows. Its length, ``values``, ``texts`` and ``frame`` are public."""

    def __init__(self, names: Sequence[str], fetch: Callable[[str], Column], length: int) -> None:
        self.names = names
        self._fetch, self._length = fetch, length
        self.derived: dict[Hashable, Any] = {}
        self.within: tuple[Rows, Sequence[int]] | None = None  # the batch that these were taken from, and where

    def __len__(self) -> int:
        return self._length

    @once_per_batch
    def values(self, column: str) -> list[Any]:
        """A column's cells as Python values, with None where one is missing."""
        cells = self.column(column)
        cells = cells.tolist() if isinstance(cells, pd.Series) else cells
        return [
            None if cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and cell != cell) else cell
            for cell in (cells if isinstance(cells, list) else as_python(cells))
        ]

    def texts(self, column: str) -> list[str]:
        """A column's cells as text, with "" where one is missing."""
        return ["" if value is None else str(value) for value in self.values(column)]

    def frame(self, columns: Iterable[str] | None = None) -> pd.DataFrame:
        """These columns, or all, as a pandas frame."""
        return pd.DataFrame({name: _series(self.column(name)) for name in columns or self.names})

    @once_per_batch
    def column(self, name: str) -> Column:
        """A column, or a dotted path into one, in the table's own form."""
        place = place_of(name, self.names)
        return place.pick(self.column(place.column)) if place.path else self._fetch(place.column)

    def slice(self, start: int, stop: int) -> "Rows":
        stop = min(stop, len(self))
        if stop - start == len(self):
            return self
        return Rows(self.names, lambda name: _sliced(self.column(name), start, stop), stop - start)

    def take(self, positions: Sequence[int]) -> "Rows":
        taken = Rows(self.names, lambda name: _taken(self.column(name), positions), len(positions))
        taken.within = self, positions
        return taken

    def detached(self, columns: Iterable[str] | None) -> "Rows":
        """A copy for another process. A pickled Arrow slice would carry the whole column with it."""
        names = self.names if columns is None else [place_of(name, self.names).column for name in columns]
        copies = {name: _taken(self.column(name), range(len(self))) for name in names}
        return Rows(list(copies), copies.__getitem__, len(self))


def as_rows(table: Any) -> Rows:
    """From a data frame, a dict of columns, a list of dicts, or texts, which become the column ``text``."""
    if isinstance(table, Rows):
        return table
    if isinstance(table, pd.DataFrame):
        names = list(map(str, table.columns))
        return Rows(names, lambda name: table[table.columns[names.index(name)]], len(table))
    if is_dataset(table):
        table = from_dataset(table)
    elif hasattr(table, "to_arrow"):
        table = table.to_arrow()
    if isinstance(table, pa.Table | pa.RecordBatch):
        return Rows(table.column_names, table.column, table.num_rows)
    if isinstance(table, list | tuple) and len(table) and all(isinstance(item, dict) for item in table):
        keys = {str(key): key for record in table for key in record}
        return Rows(list(keys), lambda name: [record.get(keys[name]) for record in table], len(table))
    given = table if isinstance(table, Mapping) else {"text": table}
    columns = {str(name): _as_column(cells) for name, cells in given.items()}
    lengths = {len(cells) for cells in columns.values()}
    if len(lengths) > 1:
        raise WeaklabelError(f"The columns differ in length: {sorted(lengths)}.")
    return Rows(list(columns), columns.__getitem__, max(lengths, default=0))


def _as_column(cells: Any) -> Column:
    cells = cells.to_arrow() if hasattr(cells, "to_arrow") else cells
    if isinstance(cells, list | pd.Series | pa.Array | pa.ChunkedArray):
        return cells
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return pd.Series(cells)
    if isinstance(cells, Sequence) and not isinstance(cells, str | bytes):
        return list(cells)
    raise WeaklabelError(
        f"Sources apply to a pandas, Polars or Arrow table, or a list of texts or dicts; got {type(cells).__name__}."
    )


def _sliced(column: Column, start: int, stop: int) -> Column:
    return column.iloc[start:stop] if isinstance(column, pd.Series) else column[start:stop]


def _taken(column: Column, positions: Sequence[int]) -> Column:
    if isinstance(column, list):
        return [column[position] for position in positions]
    return column.take(np.asarray(positions, np.int64))


def _series(column: Column) -> pd.Series:
    if isinstance(column, list):
        return pd.Series(column)
    return column.reset_index(drop=True) if isinstance(column, pd.Series) else column.to_pandas()


@once_per_row
def row_objects(rows: Rows, columns: tuple[str, ...] | None) -> list[Row]:
    """A ``Row`` for each row, holding these columns or all."""
    names = rows.names if columns is None else columns
    if not names:
        return [Row(()) for _ in range(len(rows))]
    return [Row(zip(names, cells, strict=True)) for cells in zip(*map(rows.values, names), strict=True)]


@once_per_batch
def arrow_text(rows: Rows, name: str) -> pa.LargeStringArray:
    """A column as Arrow text, null where missing."""
    column = rows.column(name)
    try:
        if isinstance(column, list | pd.Series):
            column = pa.array(column, pa.large_string(), from_pandas=True)
        if column.type in (pa.string(), pa.large_string()):
            column = column.cast(pa.large_string())
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    except (pa.ArrowException, TypeError, UnicodeError, OverflowError):
        pass  # mixed types, periods, or half a surrogate pair: go cell by cell
    precision = float_type(column)
    cells = (None if cell is None else _utf8(cell, precision) for cell in rows.values(name))
    return pa.array(cells, pa.large_string())


def cells_of(rows: Rows, column: str) -> list[str]:
    """A column's cells as the text that rules read, in which 3 and 3.0 are alike, and a missing cell is empty."""
    return arrow_text(rows, column).fill_null("").to_pylist()


def float_type(column: Column) -> type[np.floating[Any]]:
    """The precision of a column's numbers. A float32 0.7 is not 0.7 once it is widened."""
    if isinstance(column, list):
        kinds = set(map(type, column))
        return next((kind for kind in (np.float16, np.float32) if kind in kinds and float not in kinds), np.float64)
    kind = column.dtype if isinstance(column, pd.Series) else column.type
    kind = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    kind = kind.value_type if isinstance(kind, pa.DictionaryType) else kind
    return _NARROW_FLOATS.get(str(kind).lower().removesuffix("[pyarrow]"), np.float64)


def _utf8(cell: Any, precision: type[np.floating[Any]]) -> bytes:
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    elif isinstance(cell, float | np.floating) and float(cell).is_integer():
        cell = int(cell)  # pandas turns a column of whole numbers into floats when one is missing
    elif isinstance(cell, float) and precision is not np.float64:
        cell = precision(cell)
    return str(cell).encode(errors="replace")
