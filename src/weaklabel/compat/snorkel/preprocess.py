"""Preprocessors that return the data point with more fields."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.sources.foreign import Stage

__all__ = ["preprocessor"]


class _Preprocessor:
    # The private names are those of Snorkel's objects, so one adapter runs both kinds.
    def __init__(self, name: str, f: Callable[[Any], Any], pre: Sequence[Any] | None) -> None:
        self.name, self._generate_mapped_data_point, self._pre = name, f, list(pre or ())

    def __call__(self, x: Any) -> Any:
        return Stage(x).after([self]).point

    def reset_cache(self) -> None:
        """Nothing is kept between calls, so there is nothing to reset."""

    def __repr__(self) -> str:
        return f"Preprocessor {self.name}, Pre: {self._pre}"


def preprocessor(
    name: str | None = None,
    pre: Sequence[Any] | None = None,
    memoize: bool = False,
    memoize_key: Callable[[Any], Hashable] | None = None,
) -> Callable[[Callable[[Any], Any]], Any]:
    """Decorate a preprocessor. An applier always runs it once per row, so the memoize options have no effect."""
    if callable(name):
        raise WeaklabelError("This decorator needs parentheses: write @preprocessor().")
    return lambda f: _Preprocessor(name or f.__name__, f, pre)
