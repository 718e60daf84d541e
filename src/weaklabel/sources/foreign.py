"""Labelling functions in Snorkel's style as sources, whether they come from Snorkel or from our layer for it."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.sources.data_points import SERIES_ATTRIBUTES, DataPoint, data_points, is_numeric, isolated
from weaklabel.sources.functions import FunctionSource
from weaklabel.sources.rows import Rows

# What 0.1 could get wrong on a row. A helper's first argument is often a text, so a text's methods are left out.
_CORRECTED_ATTRIBUTES = SERIES_ATTRIBUTES - {"get", "copy", "str", *dir(str)}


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
                point = isolated(stage.point)
                point = step._generate_mapped_data_point(point) if standard else step(point)
                if point is None:
                    raise WeaklabelError("A preprocessor returned None. It must return the data point.")
                stage._next[id(step)] = Stage(point)
            stage = stage._next[id(step)]
        return stage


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

    def _corrected_code(self, row_attributes: set[str]) -> bool:
        return bool(row_attributes & _CORRECTED_ATTRIBUTES)

    def _corrected_rows(self, rows: Rows) -> bool:
        return rows._derive(_had_other_cells, self.columns)


def _stages(rows: Rows, columns: tuple[str, ...] | None) -> list[Stage]:
    return list(map(Stage, data_points(rows.frame(columns)) or [DataPoint() for _ in range(len(rows))]))


def _had_other_cells(rows: Rows, columns: tuple[str, ...] | None) -> bool:
    """Whether 0.1 gave these rows Python's numbers in place of NumPy's, or let preprocessors edit their arrays."""
    frame = rows.frame(columns)
    objects = (cell for name in frame.columns if frame[name].dtype == object for cell in frame[name])
    return is_numeric(frame) or any(isinstance(cell, np.ndarray) for cell in objects)
