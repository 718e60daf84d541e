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
MARK = b"weaklabel"  # the key, in a field's metadata, of what reading found out about it
WIDE = b"wide"  # whole numbers that a float would round
_MIXED = b"mixed"
_MOST_KEYS = 1_000
_DEEPEST = 32  # Arrow's files hold only so many levels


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
        try:
            field, array = _typed(_whole(name), values)
        except UnicodeEncodeError:
            field, array = _typed(_whole(name), list(map(_whole, values)))
        fields.append(field)
        arrays.append(array)
    return pa.table(arrays, schema=pa.schema(fields))


def _typed(name: str, values: Sequence[Any]) -> tuple[pa.Field, pa.Array]:
    try:
        field = _exact_field(name, values, _DEEPEST)
        if field:
            return field, pa.array(values, field.type)
    except (pa.ArrowException, OverflowError):
        pass
    return mixed_field(name), mixed_array(values)


def _exact_field(name: str, values: Sequence[Any], depth: int) -> pa.Field | None:
    """Arrow's own inference would fill in the keys that an object lacks, and take true for 1."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        field = pa.field(name, pa.int64())
        return marked(field, WIDE) if max(map(abs, filter(None, values)), default=0) > 2**53 else field
    if kinds == {str}:
        return pa.field(name, pa.string())
    if not depth or (len(kinds) > 1 and kinds != {int, float}):
        return None
    if kinds == {list}:
        item = _exact_field("item", [item for value in values for item in value or ()], depth - 1)
        return item and pa.field(name, pa.list_(item))
    if kinds == {dict}:
        objects = [value for value in values if value is not None]
        keys = objects[0].keys()
        # Parquet cannot hold an object without keys.
        if not 0 < len(keys) <= _MOST_KEYS or any(value.keys() != keys for value in objects):
            return None
        members = [_exact_field(str(key), [value[key] for value in objects], depth - 1) for key in keys]
        return pa.field(name, pa.struct(members)) if all(members) else None
    return pa.field(name, pa.infer_type(values))


def _whole(value: Any, depth: int = _DEEPEST) -> Any:
    """JSON can hold half of a surrogate pair, as when an emoji is cut in two. UTF-8 cannot, so it becomes ``?``."""
    if isinstance(value, dict) and depth:
        return {_whole(key): _whole(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_whole(item, depth - 1) for item in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def marked(field: pa.Field, mark: bytes | None) -> pa.Field:
    others = {key: value for key, value in (field.metadata or {}).items() if key != MARK}
    metadata = others | {MARK: mark} if mark else others
    return field.with_metadata(metadata) if metadata else field.remove_metadata()


def mark_of(field: pa.Field) -> bytes | None:
    return (field.metadata or {}).get(MARK)


def mixed_field(name: str) -> pa.Field:
    return marked(pa.field(name, pa.string()), _MIXED)


def mixed_array(values: Iterable[Any]) -> pa.Array:
    return pa.array([_whole(_text(value)) for value in values], pa.string())


def is_mixed(field: pa.Field) -> bool:
    return mark_of(field) == _MIXED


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
