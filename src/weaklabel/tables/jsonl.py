"""JSON Lines and JSON arrays. Each row carries its own JSON along, so that JSON output keeps its keys and types."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.tables.hidden import JSON_LINE
from weaklabel.tables.lines import is_larger_than, read_lines
from weaklabel.tables.values import as_json, as_python, as_text, in_chunks, typed_table
from weaklabel.tables.wrench import is_wrench, wrench_records

_ARRAY_REMEDY = 'A .json table is an array of objects, such as [{"text": "hello"}].'
_LARGEST_SETTINGS = 2**20
_encode = json.JSONEncoder(ensure_ascii=False).encode

JsonRow = tuple[dict[str, Any], str]  # an object, and its text on one line


def read_json(records: Iterable[JsonRow], path: Path) -> Iterator[pa.Table]:
    """Each chunk has the keys and types of its own objects."""
    for chunk in in_chunks(records, lambda item: 4 * len(item[1])):
        keys = dict.fromkeys(key for record, _ in chunk for key in record)
        if len(keys) * len(chunk) > limits.MAX_JSON_CELLS:
            raise WeaklabelError(
                f"{path} has {len(keys):,} different keys in {len(chunk):,} objects, and each would be a column. "
                "Nest the keys that vary inside one object."
            )
        columns = {key: [record.get(key) for record, _ in chunk] for key in keys}
        yield typed_table(columns | {JSON_LINE: [line for _, line in chunk]})


def line_records(path: Path, encoding: str) -> Iterator[JsonRow]:
    remedy = 'JSON Lines has one object on each line, such as {"text": "hello"}. Name an array of objects .json.'
    for number, line in enumerate(map(str.strip, read_lines(path, encoding)), 1):
        if not line:
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise WeaklabelError(f"{path}, line {number} is not JSON ({_cause(error)}). {remedy}") from error
        if not isinstance(record, dict):
            raise WeaklabelError(f"{path}, line {number} is not an object. {remedy}")
        yield record, line


def array_records(path: Path, encoding: str) -> Iterator[JsonRow]:
    """The objects of a .json file. Spark and pandas give JSON Lines that name too."""
    if is_larger_than(path, limits.MAX_JSON_BYTES):
        raise WeaklabelError(
            f"{path} is over the limit of {limits.MAX_JSON_BYTES // 2**20:,} MiB for .json, which is read whole. "
            "Save it as JSON Lines, with a name that ends in .jsonl."
        )
    text = "".join(read_lines(path, encoding, limits.MAX_JSON_BYTES))
    try:
        records = _records_in(json.loads(text if text.strip() else "[]"), path)
    except WeaklabelError:
        raise
    except (ValueError, RecursionError) as error:
        if _cause(error) == "Extra data" and text.lstrip().startswith("{"):
            return line_records(path, encoding)
        where = f", line {error.lineno}, character {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise WeaklabelError(f"{path}{where} is not a table in JSON ({_cause(error)}). {_ARRAY_REMEDY}") from error
    # Half of a surrogate pair goes back to the escape that it came as.
    return ((record, _encode(record).encode(errors="backslashreplace").decode()) for record in records)


def _records_in(content: Any, path: Path) -> list[dict[str, Any]]:
    if is_wrench(content):
        return list(wrench_records(content, path))
    if isinstance(content, dict):
        raise WeaklabelError(f"{path} holds a single object, with the keys {listing(content)}. {_ARRAY_REMEDY}")
    records = content if isinstance(content, list) else [content]
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise WeaklabelError(f"{path}, entry {number} is not an object. {_ARRAY_REMEDY}")
    return records


def holds_settings(path: Path) -> bool:
    """Whether a .json file is one small object, as the metadata beside a table is, and not a table itself."""
    try:
        if is_larger_than(path, _LARGEST_SETTINGS):
            return False
        content = json.loads("".join(read_lines(path, "utf-8")))
    except (ValueError, RecursionError):
        return False
    return isinstance(content, dict) and not is_wrench(content)


def _cause(error: Exception) -> str:
    return getattr(error, "msg", "too large or too deep")


def write_json(chunks: Iterable[pa.Table], path: Path, as_array: bool) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        objects = (text for chunk in chunks for text in _objects(chunk))
        if as_array:
            file.write("[")
            file.writelines((",\n" if number else "\n") + text for number, text in enumerate(objects))
            file.write("\n]\n")
        else:
            file.writelines(text + "\n" for text in objects)


def _objects(chunk: pa.Table) -> Iterator[str]:
    names = chunk.column_names
    start = names.index(JSON_LINE) + 1 if JSON_LINE in names else 0
    members = [_members(name, chunk[name]) for name in names[start:]]
    if start:
        members.insert(0, [line[1:-1].strip() for line in chunk[JSON_LINE].to_pylist()])
    return ("{" + ", ".join(filter(None, row)) + "}" for row in zip(*members, strict=True))


def _members(name: str, column: pa.ChunkedArray) -> list[str]:
    """``"name": value`` for each row."""
    kind, key = column.type, as_json(name) + ": "
    if pa.types.is_floating(kind):
        wide = column.cast(pa.float64())  # older Arrow cannot test half floats
        finite, missing = pc.is_finite(wide), pc.is_null(wide, nan_is_null=True)
        spelt = zip(as_text(column).to_pylist(), finite.to_pylist(), missing.to_pylist(), strict=True)
        return [key + (text if number else "null" if absent else f'"{text}"') for text, number, absent in spelt]
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
        return [key + text for text in as_text(column).fill_null("null").to_pylist()]
    return [key + as_json(value) for value in as_python(as_text(column) if pa.types.is_time(kind) else column)]
