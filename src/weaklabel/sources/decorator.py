"""The decorator that makes a source of a function, ours or Snorkel's."""

from collections.abc import Callable, Iterable
from typing import Any

from weaklabel.sources.foreign import LabelingFunctionSource, is_labeling_function
from weaklabel.sources.functions import FunctionSource


def source(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    columns: str | Iterable[str] | None = None,
    version: str | int | None = None,
    batch_size: int | None = None,
    concurrency: int = 1,
) -> Any:
    """Make a source of a function that takes a row and returns a class, or None to abstain.

    ``columns`` limits what the row holds. With ``batch_size`` the function takes a list of rows and returns a list.
    ``concurrency`` calls run at once, in threads. ``version`` stands for what the vote cache cannot inspect, such
    as a remote model: change it when that changes.
    """

    def make(function: Callable[..., Any]) -> FunctionSource:
        kind = LabelingFunctionSource if is_labeling_function(function) else FunctionSource
        return kind(function, name, columns=columns, version=version, batch_size=batch_size, concurrency=concurrency)

    return make if function is None else make(function)
