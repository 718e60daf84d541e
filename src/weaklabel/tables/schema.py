"""One set of columns for the chunks of one or many files, the same however the rows were chunked.

A chunk's fields carry marks of what its values allow, so that the common type follows from the schemas alone.
"""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError, listing
from weaklabel.tables.columns import matching, numbered
from weaklabel.tables.jsonl import JSON_LINE
from weaklabel.tables.values import WIDE, as_text, is_mixed, is_text, mark_of, marked, mixed_array, mixed_field

_FAMILIES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_dictionary, pa.types.is_timestamp, is_text)
_REPEATED = b"weaklabel name"  # the key of the name that a column shares with another in its file
_COMMAS = b"decimal commas"
_MAYBE_COMMAS = b"maybe decimal commas"  # whole numbers, or ones like 1,234
_NUMBER_OR_GAP = r"^\s*([-+]?(\d+|\d*,\d+)([eE][-+]?\d+)?|[^\d.,]{0,4})\s*$"
_NO_THOUSANDS = r"^\s*[-+]?(0?|\d{4,}),|,(\d{1,2}|\d{4,})(\D|$)"


def common_schema(schemas: Iterable[tuple[Path, pa.Schema]]) -> pa.Schema:
    """The first file's spelling and order, with types wide enough for every chunk."""
    (first_path, first), *others = schemas
    fields = {field.name: field for field in first}
    for path, schema in others:
        if schema.equals(first, check_metadata=True):
            continue
        names = schema.names if path == first_path else _as_known(schema.names, list(fields))
        if JSON_LINE not in fields and set(names) != set(fields):
            differing = listing(sorted(set(names) ^ set(fields)))
            raise WeaklabelError(f"{path} and {first_path} have different columns: only one of them has {differing}.")
        for name, field in zip(names, schema, strict=True):
            fields[name] = _common_field(fields.get(name, field), field.with_name(name))
    return pa.schema(sorted(fields.values(), key=lambda field: field.name == JSON_LINE), first.metadata)


def _as_known(names: list[str], known: list[str]) -> list[str]:
    """Each name in its known spelling, where that is not in doubt."""
    shared = set(names) & set(known)
    spare = [name for name in known if name not in shared]
    renamed = [name if name in shared else next(iter(matching(name, spare)), name) for name in names]
    return renamed if len(set(renamed)) == len(names) else names


def _common_field(first: pa.Field, second: pa.Field) -> pa.Field:
    field = _joined(first, second)
    return field.with_nullable(first.nullable or second.nullable) if field else mixed_field(first.name)


def _joined(first: pa.Field, second: pa.Field) -> pa.Field | None:
    """A field that holds the values of both exactly, if there is one."""
    kinds, marks = (first.type, second.type), {mark_of(first), mark_of(second)}
    if is_mixed(first) or is_mixed(second):
        return None
    if pa.null() in kinds:
        return second if first.type == pa.null() else first
    if all(map(pa.types.is_list, kinds)):
        item = _joined(first.type.value_field, second.type.value_field.with_name(first.type.value_field.name))
        return item and first.with_type(pa.list_(item))
    if all(map(pa.types.is_struct, kinds)):
        if sorted(field.name for field in first.type) != sorted(field.name for field in second.type):
            return None
        members = [_joined(field, second.type.field(field.name)) for field in first.type]
        return first.with_type(pa.struct(members)) if all(members) else None
    if any(map(pa.types.is_integer, kinds)) and any(map(pa.types.is_floating, kinds)):
        return None if WIDE in marks else first.with_type(pa.float64())
    if kinds[0] != kinds[1] and not any(all(map(family, kinds)) for family in _FAMILIES):
        return None
    try:
        field = pa.unify_schemas([pa.schema([first]), pa.schema([second])], promote_options="permissive").field(0)
    except pa.ArrowException:
        return None
    shared = mark_of(first) if len(marks) == 1 else _COMMAS if marks == {_COMMAS, _MAYBE_COMMAS} else None
    return marked(field, WIDE if WIDE in marks else shared)


def conform(chunk: pa.Table, schema: pa.Schema) -> pa.Table:
    """A chunk with the columns of ``common_schema``."""
    own_names = dict(zip(_as_known(chunk.column_names, schema.names), chunk.column_names, strict=True))
    arrays = [
        _converted(chunk, own_names[field.name], field) if field.name in own_names else pa.nulls(len(chunk), field.type)
        for field in schema
    ]
    return pa.table(arrays, schema=schema)


def _converted(chunk: pa.Table, name: str, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    column = chunk[name]
    if column.type == pa.null():
        return pa.nulls(len(chunk), field.type)
    if column.type == field.type:
        return pc.replace_substring(column, ",", ".") if mark_of(field) == _COMMAS else column
    if is_mixed(field) and JSON_LINE in chunk.column_names:  # as it was written: 1 may have become 1.0 since
        return mixed_array(json.loads(line).get(name) for line in chunk[JSON_LINE].to_pylist())
    try:
        if pa.types.is_nested(field.type):  # older Arrow cannot cast between orders of keys
            return pa.array(column.to_pylist(), field.type)
        return (as_text(column) if is_mixed(field) else column).cast(field.type)
    except (pa.ArrowInvalid, OverflowError) as error:
        raise WeaklabelError(f"The files give {field.name!r} types that cannot be joined ({error}).") from error


def with_decimal_commas_marked(chunk: pa.Table) -> pa.Table:
    """If every chunk agrees that a column holds numbers such as 1,5, ``conform`` spells them 1.5."""
    fields = []
    for field, column in zip(chunk.schema, chunk.columns, strict=True):
        fits = pc.all(pc.match_substring_regex(column, _NUMBER_OR_GAP)).as_py()
        is_sure = fits and pc.any(pc.match_substring_regex(column, _NO_THOUSANDS)).as_py()
        fields.append(marked(field, _COMMAS if is_sure else _MAYBE_COMMAS if fits else None))
    return pa.table(chunk.columns, schema=pa.schema(fields))


def with_distinct_names(chunk: pa.Table) -> pa.Table:
    """Columns that share a name become ``note (1)`` and ``note (2)``, so that neither is read by mistake."""
    counts, seen, fields = Counter(chunk.column_names), Counter[str](), []
    for field in chunk.schema:
        seen[field.name] += 1
        renamed = field.with_name(numbered(field.name, seen[field.name]))
        renamed = renamed.with_metadata((field.metadata or {}) | {_REPEATED: field.name})
        fields.append(renamed if counts[field.name] > 1 else field)
    return pa.table(chunk.columns, schema=pa.schema(fields, chunk.schema.metadata))


def as_saved(chunk: pa.Table, may_repeat_names: bool) -> pa.Table:
    """A chunk to write: spelt as the input was, and without the marks that only reading needs."""
    fields, columns = [], []
    for field, column in zip(chunk.schema, chunk.columns, strict=True):
        shared_name = (field.metadata or {}).get(_REPEATED)
        name = shared_name.decode() if shared_name and may_repeat_names else field.name
        fields.append((field if is_mixed(field) else marked(field, None)).with_name(name))
        columns.append(pc.replace_substring(column, ".", ",") if mark_of(field) == _COMMAS else column)
    return pa.table(columns, schema=pa.schema(fields, chunk.schema.metadata))


def visible(table: pa.Table) -> pa.Table:
    """The user's own columns."""
    return table.drop_columns([JSON_LINE]) if JSON_LINE in table.column_names else table
