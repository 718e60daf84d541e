"""JSON Lines and JSON arrays. Each row carries its own text along, so JSON output repeats the input exactly."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.tables.paths import read_lines
from weaklabel.tables.values import as_json, as_python, as_text, in_chunks, typed_table

# A hidden last column. Those before it came from the line, and those after it were added since.
JSON_LINE = "\0line"
_SPACE = re.compile(r"[ \t\r\n]*")
_LINE_BREAK = re.compile(r"[\r\n][ \t\r\n]*")  # never inside a JSON string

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
    """The objects of an array, or those that follow each other: Spark and pandas name JSON Lines .json too."""
    remedy = 'A .json table is an array of objects, such as [{"text": "hello"}].'
    text = _whole_text(path, encoding)
    try:
        for value, start, end in _values(text):
            if not isinstance(value, dict):
                raise json.JSONDecodeError("This is not an object", text, start)
            if start == _after_space(text, 0) and _after_space(text, end) == len(text):
                raise WeaklabelError(f"{path} holds a single object, with the keys {listing(value)}. {remedy}")
            yield value, _LINE_BREAK.sub(" ", text[start:end])
    except WeaklabelError:
        raise
    except (ValueError, RecursionError) as error:
        where = f", line {error.lineno}, character {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise WeaklabelError(f"{path}{where} is not a table in JSON ({_cause(error)}). {remedy}") from error


def _whole_text(path: Path, encoding: str) -> str:
    text, limit = io.StringIO(newline=""), limits.MAX_JSON_BYTES
    for line in read_lines(path, encoding, limit):
        if text.tell() + text.write(line) > limit:
            raise WeaklabelError(f"{path} is over the limit of {limit // 2**20:,} MiB for .json. Use JSON Lines.")
    return text.getvalue()


def _values(text: str) -> Iterator[tuple[Any, int, int]]:
    """The elements of an array, or else the values in a row, each with its start and end."""
    decode, at = json.JSONDecoder().raw_decode, _after_space(text, 0)
    if not text.startswith("[", at):
        while at < len(text):
            value, end = decode(text, at)
            yield value, at, end
            at = _after_space(text, end)
        return
    at = _after_space(text, at + 1)
    more = not text.startswith("]", at)
    while more:
        value, end = decode(text, at)
        yield value, at, end
        at = _after_space(text, end)
        if more := text.startswith(",", at):
            at = _after_space(text, at + 1)
    if text[at:].rstrip() != "]":
        raise json.JSONDecodeError("Expecting a comma, or a bracket that ends the file", text, at)


def _after_space(text: str, at: int) -> int:
    return cast(re.Match[str], _SPACE.match(text, at)).end()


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
