"""JSON Lines. Each row carries its own line along, so JSON Lines output repeats the input exactly."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel import limits
from weaklabel.errors import WeaklabelError
from weaklabel.tables.lines import read_lines
from weaklabel.tables.values import as_json, as_text, in_chunks, typed_table

# A hidden last column. Those before it came from the line, and those after it were added since.
JSON_LINE = "\0line"


def read_jsonl(path: Path, encoding: str) -> Iterator[pa.Table]:
    """Each chunk has the keys and types of its own lines."""
    numbered = ((number, line.strip()) for number, line in enumerate(read_lines(path, encoding), 1))
    for chunk in in_chunks((item for item in numbered if item[1]), lambda item: 4 * len(item[1])):
        records = [_record(line, number, path) for number, line in chunk]
        keys = dict.fromkeys(key for record in records for key in record)
        if len(keys) * len(records) > limits.MAX_JSON_CELLS:
            raise WeaklabelError(
                f"{path} has {len(keys):,} different keys in {len(records):,} lines, and each would be a column. "
                "Nest the keys that vary inside one object."
            )
        columns = {key: [record.get(key) for record in records] for key in keys}
        try:
            yield typed_table(columns | {JSON_LINE: [line for _, line in chunk]})
        except UnicodeEncodeError as error:
            raise WeaklabelError(
                f"{path} holds half of a surrogate pair, as when an emoji is cut in two, in "
                f"{error.object[max(0, error.start - 30) : error.end]!a}. Remove that escape."
            ) from error


def _record(line: str, number: int, path: Path) -> dict[str, Any]:
    remedy = 'JSON Lines has one object on each line, such as {"text": "hello"}.'
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise WeaklabelError(f"{path}, line {number} is not JSON ({getattr(error, 'msg', error)}). {remedy}") from error
    if not isinstance(record, dict):
        raise WeaklabelError(f"{path}, line {number} is not an object. {remedy}")
    return record


def write_jsonl(chunks: Iterable[pa.Table], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for chunk in chunks:
            names = chunk.column_names
            start = names.index(JSON_LINE) + 1 if JSON_LINE in names else 0
            members = [_members(name, chunk[name]) for name in names[start:]]
            if start:
                members.insert(0, [line[1:-1].strip() for line in chunk[JSON_LINE].to_pylist()])
            file.writelines("{" + ", ".join(filter(None, row)) + "}\n" for row in zip(*members, strict=True))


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
    return [key + as_json(value) for value in (as_text(column) if pa.types.is_time(kind) else column).to_pylist()]
