"""Python functions as sources, and the preprocessors that they share."""

import inspect
from collections.abc import Callable, Iterable
from functools import update_wrapper
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import Outcome, Source, as_failure, check_count, check_name, read_answers
from weaklabel.sources.rows import Row, Rows, row_objects
from weaklabel.votes.classes import Classes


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
        return answers.tolist() if hasattr(answers, "tolist") else list(answers)

    def definition(self) -> Any:
        return self.function

    def _inputs(self, rows: Rows) -> list[Any]:
        return rows._per_row(row_objects, self.columns)

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Outcome:
        if self.batch_size:
            return super()._outcome(rows, classes, keep_going)
        answers, function = [], self.function
        for row in self._inputs(rows):
            try:
                answers.append(function(row))
            except (Exception, SystemExit) as error:
                answers.append(as_failure(error))
                if not keep_going:
                    break
        return read_answers(answers, classes)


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
            object.__setattr__(row, "_weaklabel_preprocessed", results := {})
        if self not in results:
            results[self] = self.function(row)
        return results[self]


def preprocessor(function: Callable[[Any], Any], /) -> Callable[[Any], Any]:
    """Make a function of a row run once per row, however many sources call it."""
    return Preprocessor(function)
