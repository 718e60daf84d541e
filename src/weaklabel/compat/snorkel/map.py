"""Mappers: steps from a data point to a changed copy of it."""

import inspect
import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.sources.data_points import isolated

__all__ = ["BaseMapper", "LambdaMapper", "Mapper", "lambda_mapper"]

MemoKey = Callable[[Any], Hashable] | None


class BaseMapper:
    """Runs the mappers in ``pre`` and then itself, on a copy of the data point.

    With ``memoize``, a direct call remembers its result under ``memoize_key(x)``, or else under the point's whole
    content. An applier remembers nothing between rows, and runs each mapper once per row in any case.
    """

    # The private names are those of Snorkel's objects, so one adapter runs both kinds.
    _generate_mapped_data_point: Callable[[Any], Any]
    _cache: dict[Hashable, Any] | None = None
    _memoize_key: MemoKey = None

    def __init__(self, name: str, pre: Sequence[Any] | None, memoize: bool, memoize_key: MemoKey = None) -> None:
        self.name, self._pre, self.memoize = name, list(pre or ()), memoize
        self._memoize_key = memoize_key

    @property
    def memoize(self) -> bool:
        return self._cache is not None

    @memoize.setter
    def memoize(self, wanted: bool) -> None:
        self._cache = {} if wanted else None

    def reset_cache(self) -> None:
        """Forget the remembered results."""
        self.memoize = self.memoize

    def __call__(self, x: Any) -> Any:
        key = None if self._cache is None else (self._memoize_key or _content)(x)
        if self._cache is None or key is None:
            return self._mapped(x)
        if key not in self._cache:
            self._cache[key] = self._mapped(x)
        return isolated(self._cache[key])

    def _mapped(self, x: Any) -> Any:
        x = isolated(x)
        for step in self._pre:
            x = step(x)
            if x is None:
                return None
        return self._generate_mapped_data_point(x)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {} if self.memoize else None}  # the user's rows stay out of saved models

    def __repr__(self) -> str:
        return f"{type(self).__name__.lstrip('_')} {self.name}, Pre: {self._pre}"


def get_hashable(obj: Any) -> Hashable:
    """A stand-in for a data point or a field that is equal where the contents are, as for a ``memoize_key``."""
    if isinstance(obj, SimpleNamespace | Mapping | pd.Series):
        fields = vars(obj) if isinstance(obj, SimpleNamespace) else obj
        return frozenset((name, get_hashable(value)) for name, value in fields.items())
    if isinstance(obj, np.ndarray):
        return get_hashable(obj.tolist()) if obj.dtype == object else obj.tobytes()
    if isinstance(obj, list | tuple):
        return tuple(map(get_hashable, obj))
    if not isinstance(obj, Hashable):
        raise WeaklabelError(f"A {type(obj).__name__} cannot be hashed. Use a field that identifies it.")
    return obj


def _content(x: Any) -> bytes | None:
    try:
        # A pickled Series leaves out the attributes that were set on it.
        return pickle.dumps((x, {name: value for name, value in getattr(x, "__dict__", {}).items() if name[0] != "_"}))
    except (pickle.PicklingError, TypeError, AttributeError, NotImplementedError):
        return None


class Mapper(BaseMapper):
    """A subclass implements ``run``, which takes fields and returns a dict of new ones, or None.

    ``field_names`` gives the field for each argument of ``run``, and ``mapped_field_names`` the field for each key
    of its result. By default the names are the same.
    """

    def __init__(
        self,
        name: str,
        field_names: Mapping[str, str] | None = None,
        mapped_field_names: Mapping[str, str] | None = None,
        pre: Sequence[Any] | None = None,
        memoize: bool = False,
        memoize_key: MemoKey = None,
    ) -> None:
        super().__init__(name, pre, memoize, memoize_key)
        if field_names is None:
            arguments = inspect.signature(self.run).parameters
            if any(given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD) for given in arguments.values()):
                raise WeaklabelError(f"Mapper {name!r}: name each argument of run, or pass field_names.")
            field_names = dict(zip(arguments, arguments, strict=True))
        self.field_names, self.mapped_field_names = field_names, mapped_field_names

    def run(self, **kwargs: Any) -> Mapping[str, Any] | None:
        raise NotImplementedError(f"{type(self).__name__} needs a method run.")

    def _generate_mapped_data_point(self, x: Any) -> Any:
        result = self.run(**{argument: getattr(x, field) for argument, field in self.field_names.items()})
        if result is None:
            return None
        fields = {key: key for key in result} if self.mapped_field_names is None else self.mapped_field_names
        for key, field in fields.items():
            setattr(x, field, result[key])
        return x


class LambdaMapper(BaseMapper):
    """A mapper from a function that takes the data point and returns it."""

    def __init__(
        self,
        name: str,
        f: Callable[[Any], Any],
        pre: Sequence[Any] | None = None,
        memoize: bool = False,
        memoize_key: MemoKey = None,
    ) -> None:
        self.name, self._generate_mapped_data_point = name, f  # the vote cache's keys depend on this order
        super().__init__(name, pre, memoize, memoize_key)


def lambda_mapper(
    name: str | None = None, pre: Sequence[Any] | None = None, memoize: bool = False, memoize_key: MemoKey = None
) -> Callable[[Callable[[Any], Any]], LambdaMapper]:
    """Decorate a function to make a ``LambdaMapper``."""
    if callable(name):
        raise WeaklabelError("This decorator is missing parentheses: write @lambda_mapper().")
    return lambda f: LambdaMapper(name or f.__name__, f, pre, memoize, memoize_key)
