"""Move values between Python, Arrow and text without changing them."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # without it, Arrow takes a Period for a whole number
import pyarrow as pa
import pyarrow.compute as pc

Item = TypeVar("Item")

CHUNK_ROWS = 100_000
CHUNK_BYTES = 32 * 2**20
_MIXED_MARK = {b"weaklabel": b"mixed"}
_MOST_KEYS = 1_000


def in_chunks(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists of consecutive items, each bounded in both number and total size."""
    chunk: list[Item] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) >= CHUNK_ROWS or total >= CHUNK_BYTES:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def typed_table(columns: Mapping[str, Sequence[Any]]) -> pa.Table:
    """Columns of Python values. One that no Arrow type holds exactly becomes text, and is marked as mixed."""
    fields, arrays = [], []
    for name, values in columns.items():
        array = _exact_array(values)
        fields.append(mixed_field(name) if array is None else pa.field(name, array.type))
        arrays.append(pa.array(map(_text, values), pa.string()) if array is None else array)
    return pa.table(arrays, schema=pa.schema(fields))


def _exact_array(values: Sequence[Any]) -> pa.Array | None:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds != {int, float}:
        return None
    if dict in kinds and len({key for value in values if value for key in value}) > _MOST_KEYS:
        return None
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError):
        return None
    # Arrow fills in the keys that an object lacks, and Parquet cannot hold an object without keys.
    if pa.types.is_nested(array.type) and ("struct<>" in str(array.type) or array.to_pylist() != list(values)):
        return None
    return array


def mixed_field(name: str) -> pa.Field:
    return pa.field(name, pa.string(), metadata=_MIXED_MARK)


def is_mixed(field: pa.Field) -> bool:
    return field.metadata == _MIXED_MARK


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any type as text: nested values as JSON, bytes as Base64, times as ISO 8601."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.cast(kind.value_type))
    if pa.types.is_floating(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"^(-?\d+)$", r"\1.0").cast(pa.large_string())
    if pa.types.is_time(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "").cast(pa.large_string())
    if is_text(kind) or (pa.types.is_primitive(kind) and not _spelt_in_python(kind)) or pa.types.is_decimal(kind):
        return column.cast(pa.large_string())
    return pa.chunked_array([pa.array(map(_text, as_python(column)), pa.large_string())])


def as_python(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """The cells as Python values, with None where one is missing. Periods and intervals are pandas' own."""
    if not getattr(column.type, "extension_name", "").startswith("pandas."):
        return column.to_pylist()
    return [None if pd.isna(cell) else cell for cell in column.type.to_pandas_dtype().__from_arrow__(column)]


def as_moments(texts: Sequence[str | None]) -> pd.DatetimeIndex:
    """ISO 8601 texts as times in UTC. Raises ValueError for any other text."""
    try:
        return pd.to_datetime(texts, format="ISO8601", utc=True)
    except pd.errors.OutOfBoundsDatetime:  # pandas 2 counts nanoseconds, which end in the year 2262
        return pd.DatetimeIndex(np.array(list(map(_in_utc, texts)), "datetime64[us]"), tz="UTC")


def _in_utc(text: str | None) -> np.datetime64 | None:
    if text is None:
        return None
    moment = datetime.fromisoformat(text)
    return np.datetime64(moment.replace(tzinfo=None), "us") - np.timedelta64(moment.utcoffset() or timedelta())


def map_beyond_ascii(function: Callable[[str], str], texts: pa.Array) -> pa.Array:
    """``function`` of each text that is not plain ASCII. The others never pass through Python."""
    beyond = pc.invert(pc.string_is_ascii(texts))
    if not beyond.true_count:
        return texts
    mapped = pa.array(list(map(function, texts.filter(beyond).to_pylist())), texts.type)
    return pc.replace_with_mask(texts, beyond, mapped)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _spelt_in_python(kind: pa.DataType) -> bool:
    # Arrow's own spelling drops a duration's unit, and pads times with zeros.
    return pa.types.is_duration(kind) or pa.types.is_timestamp(kind) or pa.types.is_fixed_size_binary(kind)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return as_json(value) if isinstance(value, bool | int | float | list | dict | tuple) else _beyond_json(value)


def _beyond_json(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_strict_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_beyond_json).encode


def as_json(value: Any) -> str:
    """JSON has no NaN or infinity, so those become null and text."""
    try:
        return _strict_json(value)
    except ValueError:
        spelling = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
        return _strict_json(json.loads(json.dumps(value, default=_beyond_json), parse_constant=spelling.get))
