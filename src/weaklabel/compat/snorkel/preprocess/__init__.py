"""Preprocessors: the mappers that a labelling function runs first."""

from collections.abc import Callable, Sequence
from typing import Any

from weaklabel.compat.snorkel.map import BaseMapper, LambdaMapper, Mapper, MemoKey
from weaklabel.errors import WeaklabelError
from weaklabel.storage.fields import pickled

__all__ = ["BasePreprocessor", "LambdaPreprocessor", "Preprocessor", "preprocessor"]

BasePreprocessor = BaseMapper


class Preprocessor(Mapper):
    """A ``Mapper`` for labelling functions."""


class LambdaPreprocessor(LambdaMapper):
    """A ``LambdaMapper`` for labelling functions."""


@pickled("snorkel_preprocessor")
class _Preprocessor(LambdaPreprocessor):
    """What the decorator makes. The keys of vote caches tell it from a plain ``LambdaPreprocessor``."""


def preprocessor(
    name: str | None = None, pre: Sequence[Any] | None = None, memoize: bool = False, memoize_key: MemoKey = None
) -> Callable[[Callable[[Any], Any]], LambdaPreprocessor]:
    """Decorate a function that takes the data point and returns it with more fields. ``memoize_key`` is unused."""
    if callable(name):
        raise WeaklabelError("This decorator is missing parentheses: write @preprocessor().")
    return lambda f: _Preprocessor(name or f.__name__, f, pre, memoize)
