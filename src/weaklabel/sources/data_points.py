"""The row that a labelling function in Snorkel's style is given. It acts like a ``Series``, but costs far less."""

import copy
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.sources.rows import cell_named
from weaklabel.storage.fields import pickled
from weaklabel.tables.columns import MissingColumnError

_INDEXERS = ("loc", "iloc", "at", "iat")
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "matmul")
_OTHER_OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert")
_IMMUTABLE = frozenset({str, bytes, int, float, bool, type(None)})
# A column of the same name comes first. "name" and "size" are only ever columns.
SERIES_ATTRIBUTES = frozenset(name for name in dir(pd.Series) if name[0] != "_") - {"name", "size"}


class MissingFieldError(MissingColumnError, KeyError):
    """What a ``Series`` raises is a KeyError."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would quote it


@pickled("data_point")
class DataPoint(SimpleNamespace):
    """Fields by attribute or by key. Anything else goes to a ``Series`` of the cells, and its edits are kept.

    As in pandas, a new field that is set by attribute is no cell: it does not count in ``len`` or ``sum``.
    """

    __slots__ = ("_weaklabel_extras",)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            named = isinstance(key, int) and str(key) in vars(self)  # a frame's columns may be numbered
            return vars(self)[str(key)] if named else _series(self, key if isinstance(key, list) else ())[key]
        try:
            return vars(self)[key] if key in vars(self) else cell_named(key, vars(self))
        except MissingColumnError as error:
            raise MissingFieldError(*error.args) from None

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str | int):
            vars(self)[str(key)] = value
            object.__setattr__(self, "_weaklabel_extras", _extras(self) - {key})
        else:
            _edit(self, lambda series: series.__setitem__(key, value))

    def __delitem__(self, key: str) -> None:
        del vars(self)[key]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self) and name != "_weaklabel_extras":
            object.__setattr__(self, "_weaklabel_extras", _extras(self) | {name})
        object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_weaklabel")):
            raise AttributeError(name)
        if name not in SERIES_ATTRIBUTES:
            return self[name]
        if name in _INDEXERS:
            return _Indexer(self, name)
        if name == "copy":
            return lambda deep=True: isolated(self)
        if inspect.isfunction(getattr(pd.Series, name)):
            return partial(_method, self, name)
        return getattr(_series(self), name)

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def __len__(self) -> int:
        return len(_cells(self))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return iter(_cells(self).values())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(_series(self), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return DataPoint, (), (vars(self), {"_weaklabel_extras": _extras(self)})


def _operator(name: str) -> Callable[..., Any]:
    def forward(point: DataPoint, *others: Any) -> Any:
        return getattr(_series(point), name)(*(_series(it) if isinstance(it, DataPoint) else it for it in others))

    return forward


for _name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_OTHER_OPERATORS):
    setattr(DataPoint, f"__{_name}__", _operator(f"__{_name}__"))


class _Indexer:
    """``x.loc`` and its kin."""

    def __init__(self, point: DataPoint, kind: str) -> None:
        self._point, self._kind = point, kind

    def __getitem__(self, key: Any) -> Any:
        if self._is_name(key) and key in self._point:
            return self._point[key]
        return getattr(_series(self._point), self._kind)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_name(key):
            self._point[key] = value
        else:
            _edit(self._point, lambda series: getattr(series, self._kind).__setitem__(key, value))

    def _is_name(self, key: Any) -> bool:
        return self._kind in ("loc", "at") and isinstance(key, str)


def _extras(point: DataPoint) -> frozenset[str]:
    return getattr(point, "_weaklabel_extras", frozenset())


def _cells(point: DataPoint) -> dict[str, Any]:
    extras = _extras(point)
    return {name: value for name, value in vars(point).items() if name not in extras}


def _series(point: DataPoint, named: Any = ()) -> pd.Series:
    """The cells, and any other of the fields that are asked for by name."""
    asked = {name: vars(point)[name] for name in named if isinstance(name, str) and name in point}
    return pd.Series(_cells(point) | asked)


def _method(point: DataPoint, name: str, /, *arguments: Any, **options: Any) -> Any:
    if name in ("update", "pop") or options.get("inplace"):
        return _edit(point, lambda series: getattr(series, name)(*arguments, **options))
    return getattr(_series(point, arguments[:1] if name == "get" else ()), name)(*arguments, **options)


def _edit(point: DataPoint, change: Callable[[pd.Series], Any]) -> Any:
    series = pd.Series(_cells(point), dtype=object)  # so that the other cells keep their types
    result = change(series)
    extras = {name: value for name, value in vars(point).items() if name in _extras(point)}
    vars(point).clear()
    vars(point).update({str(name): value for name, value in series.items()} | extras)
    return result


def has_numpy_cells(frame: pd.DataFrame) -> bool:
    """Whether pandas would give a row's cells as NumPy's scalars, for which ``~`` negates and ``1 / 0`` is infinite."""
    kinds = {dtype.kind for dtype in frame.dtypes}
    return kinds == {"b"} or kinds <= set("iuf")


def data_points(frame: pd.DataFrame) -> list[DataPoint]:
    """A point for each row. Unlike pandas, it keeps whole numbers whole beside floats, so long ids lose no digits."""
    if not has_numpy_cells(frame):
        return [DataPoint(**cells) for cells in frame.to_dict("records")]
    if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes) and len(frame.columns):
        shared = np.result_type(*frame.dtypes)
        whole = {name: dtype.kind + "8" for name, dtype in frame.dtypes.items() if dtype.kind in "iu"}
        frame = frame.astype(dict.fromkeys(frame.columns, shared) | (whole if shared.kind == "f" else {}))
    columns = ([None if cell is pd.NA else cell for cell in frame[name].array] for name in frame.columns)
    return [DataPoint(**dict(zip(frame.columns, cells, strict=True))) for cells in zip(*columns, strict=True)]


def isolated(point: Any) -> Any:
    """A copy of a data point of any type, through which no edit reaches the original."""
    if isinstance(point, pd.Series):  # even its deep copy shares the cells, and drops attributes that were set
        duplicate = point.copy()
        for at, cell in enumerate(point if point.dtype == object else ()):
            duplicate.iat[at] = _own(cell)
        vars(duplicate).update({name: _own(value) for name, value in vars(point).items() if name[0] != "_"})
        return duplicate
    if not isinstance(point, SimpleNamespace):
        return copy.deepcopy(point)
    duplicate = copy.copy(point)
    vars(duplicate).update({name: _own(cell) for name, cell in vars(point).items() if type(cell) not in _IMMUTABLE})
    return duplicate


def _own(cell: Any) -> Any:
    if type(cell).__module__ == "spacy.tokens.doc":
        return cell.copy()  # a deep copy would take the whole vocabulary with it
    try:
        return copy.deepcopy(cell)
    except Exception:  # such as an open file or a spaCy token, which can only be shared
        return copy.copy(cell) if isinstance(cell, list | dict | set) else cell
