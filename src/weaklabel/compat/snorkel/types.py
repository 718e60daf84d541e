"""The names that scripts use in type annotations."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

__all__ = ["DataPoint", "DataPoints", "Field", "FieldMap", "HashingFunction"]

DataPoint = Field = Any
DataPoints = Sequence[Any]
FieldMap = Mapping[str, Any]
HashingFunction = Callable[[Any], Hashable]
