"""Find a column by its name as people type it, or a nested field by a dotted path such as ``answers.0.label``."""

import json
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.tables.values import typed_table

Cells = Any  # a list, a pandas Series or an Arrow array
_NO_COLUMN = "The table has no column"
_ABSENT = object()
_ROWS_TO_SUGGEST_FROM = 100


class MissingColumnError(WeaklabelError, AttributeError, LookupError):
    """Also an AttributeError, so that ``getattr(row, name, default)`` works."""


class Place(NamedTuple):
    """Where a name leads: a column as the table spells it, and the path into its cells, if any."""

    column: str
    path: str = ""

    @property
    def name(self) -> str:
        return f"{self.column}.{self.path}" if self.path else self.column

    def value(self, cell: Any) -> Any:
        """What one cell of the column holds at the path; None if nothing."""
        found = _follow(cell, self.path)
        return None if found is _ABSENT else found

    def is_in(self, cell: Any) -> bool:
        return _follow(cell, self.path) is not _ABSENT

    def pick(self, cells: Cells) -> Cells:
        """The value of each of the column's cells, in the same kind of container."""
        if not self.path:
            return cells
        if isinstance(cells, list):
            return list(map(self.value, cells))
        if isinstance(cells, pd.Series):
            return pd.Series(self.pick(cells.tolist()), cells.index, name=self.name)
        inner = _place(self.path, [field.name for field in cells.type]) if pa.types.is_struct(cells.type) else None
        if inner:
            return inner.pick(pc.struct_field(cells, [inner.column]))
        return typed_table({"": self.pick(cells.to_pylist())})[0]

    def problem(self, cells: Cells) -> str | None:
        """A message if none of the column's cells has the path, which would otherwise be empty in silence."""
        if not self.path or not len(cells) or any(map(self.is_in, _each(cells))):
            return None
        paths = self.paths(cells[:_ROWS_TO_SUGGEST_FROM])
        advice = suggestion(self.name, paths) if paths else f"The column {self.column!r} holds no objects or lists."
        return f"No row has the field {self.name!r}. {advice}"

    def paths(self, cells: Cells) -> list[str]:
        """The full name of every plain value that is nested in the column's cells."""
        found = (path for cell in _each(cells) for path in _leaves(_opened(cell), self.column))
        return [path for path in dict.fromkeys(found) if path != self.column]


@lru_cache(maxsize=2**16, typed=True)
def name_key(name: object) -> str:
    """The same for names that differ only in letter case, outer spaces or Unicode spelling."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def matching(name: str, names: Collection[str]) -> list[str]:
    """The name itself if it is there, and otherwise those with the same ``name_key``."""
    return [other for other in names if other == name] or [o for o in names if name_key(o) == name_key(name)]


def find_name(name: str, names: Collection[str], missing: str = _NO_COLUMN) -> str:
    """For names that cannot be paths, such as a sheet's."""
    found = matching(name, names)
    if len(found) > 1:
        raise WeaklabelError(f"{name!r} could mean any of {listing(found)}. Spell it exactly, or rename all but one.")
    if not found:
        repeats = [other for number in (1, 2) for other in matching(numbered(name, number), names)]
        if len(repeats) > 1:
            raise WeaklabelError(f"There is more than one column named {name!r}. Rename one, or say {repeats[0]!r}.")
        raise MissingColumnError(f"{missing} {name!r}. {suggestion(name, names)}")
    return found[0]


def find_column(name: object, names: Collection[str], missing: str = _NO_COLUMN) -> Place:
    """The column with this name, or else the one with the longest name that starts it as a path."""
    return _place(str(name), names) or Place(find_name(str(name), names, missing))


def column_in(table: pd.DataFrame | pa.Table, name: str, missing: str = _NO_COLUMN) -> Cells:
    """The cells that a name or a path stands for."""
    place, cells = locate(table, name, missing)
    return place.pick(cells)


def locate(table: pd.DataFrame | pa.Table, name: str, missing: str = _NO_COLUMN) -> tuple[Place, Cells]:
    """Where a name leads in a table, and the cells of that whole column."""
    is_frame = isinstance(table, pd.DataFrame)
    names = list(map(str, table.columns)) if is_frame else table.column_names
    place = find_column(name, names, missing)
    at = names.index(place.column)
    return place, table.iloc[:, at] if is_frame else table.column(at)


def unnested(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame with a column for each name that is a path, in place of the columns that they lead into."""
    found = {name: _place(name, list(frame.columns)) for name in names}
    places = {name: place for name, place in found.items() if place and place.path}
    if not places:
        return frame
    fields = {name: place.pick(frame[place.column]).to_numpy() for name, place in places.items()}
    return frame.drop(columns=list({place.column for place in places.values()})).assign(**fields)


def numbered(name: str, number: int) -> str:
    """The name of one among several columns that a file names alike."""
    return f"{name} ({number})"


def check_names(names: Sequence[str], where: object) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise WeaklabelError(f"{where} has more than one column named {listing(repeated)}. Give each its own name.")


def _place(name: str, names: Collection[str]) -> Place | None:
    end = len(name)
    while end > 0:
        if matching(name[:end], names):
            return Place(find_name(name[:end], names), name[end + 1 :])
        end = name.rfind(".", 0, min(end, len(name) - 1))
    return None


def _follow(value: Any, path: str) -> Any:
    while path:
        value = _opened(value)
        if isinstance(value, Mapping):
            keys = {str(key): key for key in value}
            place = Place(path) if path in keys else _place(path, keys)
            if place is None:
                return _ABSENT
            value, path = value[keys[place.column]], place.path
            continue
        step, _, path = path.partition(".")
        is_position = isinstance(value, list | tuple) and step.removeprefix("-").isdecimal()
        if not (is_position and -len(value) <= int(step) < len(value)):
            return _ABSENT
        value = value[int(step)]
    return value


def _opened(value: Any) -> Any:
    """Objects whose keys differ are held as JSON text, as is whatever is nested in a CSV file."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    if isinstance(value, list) and value and all(type(x) is tuple and len(x) == 2 and type(x[0]) is str for x in value):
        return dict(value)  # Arrow gives a map as its pairs
    return value.tolist() if isinstance(value, np.ndarray) else value


def _each(cells: Cells) -> Iterable[Any]:
    return (cell.as_py() for cell in cells) if isinstance(cells, pa.Array | pa.ChunkedArray) else cells


def _leaves(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple | np.ndarray):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(inner, f"{name}.{key}")
    else:
        yield name
