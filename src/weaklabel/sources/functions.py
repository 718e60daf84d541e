"""Python functions as sources, in our style or Snorkel's, and the preprocessors that they share."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import update_wrapper
from itertools import pairwise
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import (
    Answers,
    Source,
    as_failure,
    check_count,
    check_name,
    class_code,
    is_probabilities,
    read_answers,
)
from weaklabel.sources.data_points import DataPoint, data_points, isolated
from weaklabel.sources.rows import Row, Rows, once_per_row, row_objects
from weaklabel.storage.fields import pickled
from weaklabel.votes.classes import Classes


@pickled("function_source")
class FunctionSource(Source):
    """Calls a function with each row or, if ``batch_size`` is set, with lists of rows."""

    _runs_on = "processes"

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        columns: str | Iterable[str] | None = None,
        version: str | int | None = None,
        batch_size: int | None = None,
        concurrency: int = 1,
    ) -> None:
        if not callable(function):
            raise WeaklabelError(f"source decorates a function; got {function!r}. Options go by keyword, as name=.")
        if inspect.iscoroutinefunction(function):
            raise WeaklabelError("A source cannot be an async function. Use a plain one, with concurrency=.")
        self.function = function
        self.name = check_name(getattr(function, "__name__", None) if name is None else name)
        self.columns = None if columns is None else (columns,) if isinstance(columns, str) else tuple(columns)
        self.version = version
        self.batch_size = None if batch_size is None else check_count(batch_size, "batch_size")
        self.concurrency = check_count(concurrency, "concurrency")

    def __call__(self, row: Any) -> Any:
        return self.function(row)

    def vote(self, rows: Rows, classes: Classes) -> Any:
        inputs = self._inputs(rows)
        answers = self.function(list(inputs)) if self.batch_size else map(self.function, inputs)
        if isinstance(answers, str | dict) or not isinstance(answers, Iterable):
            return answers  # refused by the caller, with the source's name
        if is_probabilities(answers):
            return answers
        return answers.tolist() if hasattr(answers, "tolist") else list(answers)

    def definition(self) -> Any:
        return self.function

    def _inputs(self, rows: Rows) -> list[Any]:
        return row_objects(rows, self.columns)

    def _share(self, rows: Rows) -> None:
        self._inputs(rows)

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Answers:
        if self.batch_size:
            return super()._outcome(rows, classes, keep_going)
        return read_answers(self._each(rows, keep_going), classes)

    def _each(self, rows: Rows, keep_going: bool) -> list[Any]:
        """What the function returns or raises on each row."""
        answers, function = [], self.function
        for row in self._inputs(rows):
            try:
                answers.append(function(row))
            except (Exception, SystemExit) as error:
                answers.append(as_failure(error))
                if not keep_going:
                    break
        return answers


@pickled("preprocessor")
class Preprocessor:
    """A function whose result is kept on the row itself, so no two rows can be confused."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        update_wrapper(self, function, updated=())
        self.function = function

    def __call__(self, row: Any) -> Any:
        if not isinstance(row, Row):
            return self.function(row)
        try:
            results = row._weaklabel_preprocessed
        except AttributeError:
            results = {}
            object.__setattr__(row, "_weaklabel_preprocessed", results)
        if self not in results:
            results[self] = self.function(row)
        return results[self]


def preprocessor(function: Callable[[Any], Any], /) -> Callable[[Any], Any]:
    """Make a function of a row run once per row, however many sources call it.

    Parameters
    ----------
    function : callable
        It takes a row. The sources that share its results must name the same ``columns``.

    Returns
    -------
    callable
        The function, which now keeps its result with the row.

    Examples
    --------
    >>> import weaklabel as wl
    >>> @wl.preprocessor
    ... def words(row):
    ...     print("splitting")
    ...     return row.text.split()
    >>> @wl.source
    ... def short(row):
    ...     return "ham" if len(words(row)) < 3 else None
    >>> @wl.source
    ... def offer(row):
    ...     return "spam" if "free" in words(row) else None
    >>> votes = wl.SourceSet([short, offer], ["ham", "spam"]).apply(["free gift cards"])
    splitting
    """
    return Preprocessor(function)


def source(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    columns: str | Iterable[str] | None = None,
    version: str | int | None = None,
    batch_size: int | None = None,
    concurrency: int = 1,
    exhaustive: bool = False,
    accuracy: float | None = None,
) -> Any:
    """Make a source of a function that takes a row and returns a class, or None to abstain.

    The function may also return a set of classes, or probabilities as a dict by class or a list in the classes' order.
    For multi-label it returns a label, a list of them, or a dict from label to True or False. For tagging it returns
    or yields ``(start, end, label)``.

    Parameters
    ----------
    function : callable
        It reads cells as ``row.text`` or ``row["text"]``. Leave it out to use ``source(...)`` as a decorator.
    name : str, optional
        What reports call the source. The default is the function's name.
    columns : str or list of str, optional
        The only columns that the row holds, and that the vote cache compares.
    version : str or int, optional
        Stands for what the vote cache cannot inspect, such as a remote model. Change it when that changes.
    batch_size : int, optional
        If given, the function takes a list of up to this many rows, and returns a list of as many votes.
    concurrency : int, default=1
        How many calls run at once, in threads.
    exhaustive : bool, default=False
        For multi-label and tagging: whether what an answer leaves out is thereby said to be absent.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Returns
    -------
    Source
        It can still be called like the function.

    Examples
    --------
    >>> import weaklabel as wl
    >>> @wl.source(accuracy=0.9)
    ... def shouts(row):
    ...     return "spam" if row.text.isupper() else None
    >>> wl.SourceSet([shouts], ["ham", "spam"]).apply(["BUY NOW", "nice song"]).to_array().tolist()
    [[1], [-1]]
    """

    def make(function: Callable[..., Any]) -> FunctionSource:
        kind = LabelingFunctionSource if is_labeling_function(function) else FunctionSource
        made = kind(function, name, columns=columns, version=version, batch_size=batch_size, concurrency=concurrency)
        if exhaustive:
            made.exhaustive = True
        made._state_accuracy(accuracy)
        return made

    return make if function is None else make(function)


@pickled("thresholded_score")
class _Thresholded:
    def __init__(self, score: Callable[[Any], Any], column: str, ranges: list[tuple[float, float, Any]]) -> None:
        self.score, self.column, self.ranges = score, column, ranges

    def __call__(self, row: Any) -> Any:
        cell = row[self.column]
        score = None if cell is None else self.score(cell)
        if score is None:
            return None
        if isinstance(score, str) or not hasattr(score, "__float__"):
            raise WeaklabelError(f"Its score {score!r} is not a number.")
        return next((name for low, high, name in self.ranges if low <= score < high or score == high == np.inf), None)


@pickled("score_source")
class ScoreSource(FunctionSource):
    """A source that turns one cell into a number, such as a sentiment score, and votes by the range that it is in.

    Parameters
    ----------
    name : str
        What reports call the source.
    score : callable
        It takes a cell and returns a number, or None to abstain. It is not called for a missing cell.
    thresholds : dict
        For each class a range ``(low, high)``, with None for an open end. The source votes for the class where
        ``low <= score < high``, and abstains on scores that are in no range.
    column : str, default="text"
        The column to score.
    version, concurrency, accuracy
        See `source`.

    Examples
    --------
    >>> import weaklabel as wl
    >>> length = wl.ScoreSource("length", len, thresholds={"ham": (None, 5), "spam": (15, None)})
    >>> wl.SourceSet([length], ["ham", "spam"]).apply(["Nice", "So lovely", "Please visit my channel"]).to_array().T
    array([[ 0, -1,  1]], dtype=int16)
    """

    def __init__(
        self,
        name: str,
        score: Callable[[Any], Any],
        *,
        thresholds: Mapping[Any, tuple[float | None, float | None]],
        column: str = "text",
        version: str | int | None = None,
        concurrency: int = 1,
        accuracy: float | None = None,
    ) -> None:
        if not callable(score):
            raise WeaklabelError(f"Source {name!r} needs a function that gives a score; got {score!r}.")
        self._ranges = _ranges(name, thresholds)
        super().__init__(_Thresholded(score, column, self._ranges), name, column, version, None, concurrency)
        self._state_accuracy(accuracy)

    def check(self, classes: Classes) -> None:
        for *_, label in self._ranges:
            class_code(label, classes, f"The thresholds of {self.name!r}")


def _ranges(name: str, thresholds: Any) -> list[tuple[float, float, Any]]:
    try:
        ranges = [
            (-np.inf if low is None else float(low), np.inf if high is None else float(high), label)
            for label, (low, high) in thresholds.items()
        ]
    except (AttributeError, TypeError, ValueError):
        ranges = []
    if not ranges or not all(low < high for low, high, _ in ranges):
        raise WeaklabelError(
            f"Source {name!r}: thresholds gives each class a range (low, high), as in "
            f"{{'negative': (None, -0.1), 'positive': (0.1, None)}}; got {thresholds!r}."
        )
    ranges.sort(key=lambda item: item[0])
    for (_, high, label), (low, _, other) in pairwise(ranges):
        if low < high:
            raise WeaklabelError(f"Source {name!r}: the ranges of {label!r} and {other!r} overlap.")
    return ranges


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


@pickled("labeling_function_call")
class _Call:
    def __init__(self, function: Callable[..., Any], resources: Any = None, pre: Iterable[Any] = ()) -> None:
        self.function, self.resources, self.pre = function, resources or {}, list(pre)

    def __call__(self, stage: Stage) -> Any:
        return self.function((stage.after(self.pre) if self.pre else stage).point, **self.resources)


@pickled("labeling_function_source")
class LabelingFunctionSource(FunctionSource):
    """A labelling function as a source. Its rows keep pandas' values, so a missing number is NaN."""

    def __init__(self, lf: Any, name: str | None = None, **options: Any) -> None:
        call = _Call(lf._f, lf._resources, lf._pre) if _is_standard(lf) else _Call(lf)
        super().__init__(call, name or lf.name, **options)
        self._lf = lf

    def __call__(self, row: Any) -> Any:
        return self._lf(row)

    def _inputs(self, rows: Rows) -> list[Any]:
        return _stages(rows, self.columns)


@once_per_row
def _stages(rows: Rows, columns: tuple[str, ...] | None) -> list[Stage]:
    return list(map(Stage, data_points(rows.frame(columns)) or [DataPoint() for _ in range(len(rows))]))


@pickled("object_source")
class ObjectSource(LabelingFunctionSource):
    """Takes the user's data points as they are, from the column "point", rather than rows of a table."""

    def _inputs(self, rows: Rows) -> list[Any]:
        return _objects(rows, "point")


@once_per_row
def _objects(rows: Rows, column: str) -> list[Stage]:
    return list(map(Stage, rows.column(column)))
