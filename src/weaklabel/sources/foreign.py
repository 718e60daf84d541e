"""Labelling functions in Snorkel's style as sources, whether they come from Snorkel or from our layer for it."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any

import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.sources.functions import FunctionSource
from weaklabel.sources.rows import Rows, cell_named


class DataPoint(SimpleNamespace):
    """A row that a preprocessor may add fields to, by attribute or by key."""

    def __getitem__(self, name: Any) -> Any:
        cells = vars(self)
        if isinstance(name, list):
            return pd.Series(cells)[name]
        return cells[name] if name in cells else cell_named(name, cells)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "copy":
            return partial(_copied, self)
        # The methods of a pandas row work too, but a column of the same name comes first.
        is_method = name not in ("name", "size") and hasattr(pd.Series, name)
        return getattr(pd.Series(vars(self)), name) if is_method else self[name]


def is_labeling_function(value: Any) -> bool:
    return any(cls.__name__ == "LabelingFunction" for cls in type(value).__mro__) and hasattr(value, "_f")


def _is_standard(value: Any) -> bool:
    """Whether calling it does what Snorkel documents, rather than what a subclass of the user's does."""
    return type(value).__call__.__module__.partition(".")[0] in ("snorkel", "weaklabel")


class Stage:
    """A data point, and what each preprocessor made of it. Functions with the same first steps share their results.

    This replaces memoisation by key, under which two rows with one key would get each other's fields.
    """

    __slots__ = ("_next", "point")

    def __init__(self, point: Any) -> None:
        self.point = point
        self._next: dict[int, Stage] = {}

    def after(self, preprocessors: Iterable[Any]) -> "Stage":
        stage = self
        for step in preprocessors:
            standard = hasattr(step, "_generate_mapped_data_point") and _is_standard(step)
            stage = stage.after(step._pre) if standard else stage
            if id(step) not in stage._next:
                point = _copied(stage.point)
                point = step._generate_mapped_data_point(point) if standard else step(point)
                if point is None:
                    raise WeaklabelError("A preprocessor returned None. It must return the data point.")
                stage._next[id(step)] = Stage(point)
            stage = stage._next[id(step)]
        return stage


def _copied(point: Any) -> Any:
    """A copy whose fields can be set, and whose lists and dicts can be edited, without copying parsed documents."""
    if not isinstance(point, SimpleNamespace):
        return copy.deepcopy(point)
    point = copy.copy(point)
    mutable = {name: cell for name, cell in vars(point).items() if isinstance(cell, list | dict | set)}
    vars(point).update(copy.deepcopy(mutable))
    return point


class _Call:
    def __init__(self, function: Callable[..., Any], resources: Any = None, pre: Iterable[Any] = ()) -> None:
        self.function, self.resources, self.pre = function, resources or {}, list(pre)

    def __call__(self, stage: Stage) -> Any:
        return self.function((stage.after(self.pre) if self.pre else stage).point, **self.resources)


class LabelingFunctionSource(FunctionSource):
    """A labelling function as a source. Its rows keep pandas' values, so a missing number is NaN."""

    def __init__(self, lf: Any, name: str | None = None, **options: Any) -> None:
        call = _Call(lf._f, lf._resources, lf._pre) if _is_standard(lf) else _Call(lf)
        super().__init__(call, name or lf.name, **options)
        self._lf = lf

    def __call__(self, row: Any) -> Any:
        return self._lf(row)

    def _inputs(self, rows: Rows) -> list[Any]:
        return rows._per_row(_stages, self.columns)


def _stages(rows: Rows, columns: tuple[str, ...] | None) -> list[Stage]:
    records = rows.frame(columns).to_dict("records") or [{}] * len(rows)
    return [Stage(DataPoint(**cells)) for cells in records]
