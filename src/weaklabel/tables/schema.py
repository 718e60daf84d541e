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
from weaklabel.tables.hidden import JSON_LINE, column_behind, visible_names, with_originals
from weaklabel.tables.values import WIDE, as_text, is_mixed, is_text, mark_of, marked, mixed_array, mixed_field

_FAMILIES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_dictionary, pa.types.is_timestamp, is_text)
_REPEATED = b"weaklabel name"  # the key of the name that a column shares with another in its file
_COMMAS = b"decimal commas"
_MAYBE_COMMAS = b"maybe decimal commas"  # whole numbers, or ones like 1,234
_MAYBE_THOUSANDS = b"maybe thousands"  # whole numbers, and ones like 1.234
_GROUPED_OR_GAP = r"^\s*([-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)|[^\d.,]{0,4})\s*$"
_POINTED_OR_GAP = r"^\s*([-+]?(\d+|\d*\.\d+)([eE][-+]?\d+)?|[^\d.,]{0,4})\s*$"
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
        differing = sorted(visible_names(set(names) ^ set(fields)))
        if differing and JSON_LINE not in fields:
            raise WeaklabelError(
                f"{path} and {first_path} have different columns: only one of them has {listing(differing)}."
            )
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
    return marked(field, _common_mark(marks))


def _common_mark(marks: set[bytes | None]) -> bytes | None:
    if WIDE in marks:
        return WIDE
    telling = marks - {_MAYBE_COMMAS} or marks  # whole numbers go with either way of writing the others
    return next(iter(telling)) if len(telling) == 1 else None


def conform(chunk: pa.Table, schema: pa.Schema) -> pa.Table:
    """A chunk with the columns of ``common_schema``."""
    own_names = dict(zip(_as_known(chunk.column_names, schema.names), chunk.column_names, strict=True))
    arrays = []
    for field in schema:
        # Where only other chunks had a column reinterpreted, this one's visible cells are the originals.
        name = own_names.get(field.name, own_names.get(column_behind(field.name)))
        arrays.append(pa.nulls(len(chunk), field.type) if name is None else _converted(chunk, name, field))
    return pa.table(arrays, schema=schema)


def _converted(chunk: pa.Table, name: str, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    column = chunk[name]
    if column.type == pa.null():
        return pa.nulls(len(chunk), field.type)
    if column.type == field.type:
        return pc.replace_substring(column, ",", ".") if mark_of(field) == _COMMAS else column
    if is_mixed(field) and JSON_LINE in chunk.column_names and not is_text(column.type):
        # As it was written, for 1 may have become 1.0 since.
        return mixed_array(json.loads(line).get(column_behind(name)) for line in chunk[JSON_LINE].to_pylist())
    try:
        if pa.types.is_nested(field.type):  # older Arrow cannot cast between orders of keys
            return pa.array(column.to_pylist(), field.type)
        return (as_text(column) if is_mixed(field) else column).cast(field.type)
    except (pa.ArrowInvalid, OverflowError) as error:
        raise WeaklabelError(f"The files give {field.name!r} types that cannot be joined ({error}).") from error


def with_numbers_marked(chunk: pa.Table) -> pa.Table:
    """Mark how each column writes its numbers, in a file whose semicolons suggest a decimal comma.

    If every chunk agrees that a column holds numbers such as 1,5, ``conform`` spells them 1.5.
    """
    grouped = [_all_match(column, _GROUPED_OR_GAP) for column in chunk.columns]
    has_decimal_points = any(
        not is_grouped and _all_match(column, _POINTED_OR_GAP)
        for column, is_grouped in zip(chunk.columns, grouped, strict=True)
    )
    fields = []
    for field, column, is_grouped in zip(chunk.schema, chunk.columns, grouped, strict=True):
        if _all_match(column, _NUMBER_OR_GAP):
            is_sure = pc.any(pc.match_substring_regex(column, _NO_THOUSANDS)).as_py()
            field = marked(field, _COMMAS if is_sure else _MAYBE_COMMAS)
        elif is_grouped and not has_decimal_points:
            field = marked(field, _MAYBE_THOUSANDS)
        fields.append(field)
    return pa.table(chunk.columns, schema=pa.schema(fields))


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


def check_numbers(schema: pa.Schema, used: Iterable[str]) -> None:
    """Refuse to use a column whose points could as well mark thousands as decimals."""
    doubtful = [field.name for field in schema if mark_of(field) == _MAYBE_THOUSANDS]
    for name in used:
        if matching(name, doubtful):
            raise WeaklabelError(
                f"In the column {name!r}, every point has three digits after it, and the file has semicolons, so the "
                "points could mark thousands or decimals. Write 1500 for thousands, or 1,5 for a decimal."
            )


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
    chunk = with_originals(chunk)
    fields, columns = [], []
    for field, column in zip(chunk.schema, chunk.columns, strict=True):
        shared_name = (field.metadata or {}).get(_REPEATED)
        name = shared_name.decode() if shared_name and may_repeat_names else field.name
        fields.append((field if is_mixed(field) else marked(field, None)).with_name(name))
        columns.append(pc.replace_substring(column, ".", ",") if mark_of(field) == _COMMAS else column)
    return pa.table(columns, schema=pa.schema(fields, chunk.schema.metadata))
