"""One set of columns for the chunks of one or many files."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing
from weaklabel.tables.columns import matching
from weaklabel.tables.jsonl import JSON_LINE
from weaklabel.tables.values import as_text, is_mixed, is_text, mixed_field

_FAMILIES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_dictionary, pa.types.is_timestamp, is_text)


def common_schema(schemas: Iterable[tuple[Path, pa.Schema]]) -> pa.Schema:
    """The first file's spelling and order, with types wide enough for every chunk."""
    (first_path, first), *others = schemas
    fields = {field.name: field for field in first}
    for path, schema in others:
        if schema.equals(first):
            continue
        names = _as_known(schema.names, list(fields))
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
    kinds = first.type, second.type
    if is_mixed(first) or is_mixed(second):
        return mixed_field(first.name)
    if kinds[0] == kinds[1] or pa.null() in kinds or any(all(map(family, kinds)) for family in _FAMILIES):
        try:
            return pa.unify_schemas([pa.schema([first]), pa.schema([second])], promote_options="permissive").field(0)
        except pa.ArrowException:
            pass
    return mixed_field(first.name)


def conform(chunk: pa.Table, schema: pa.Schema) -> pa.Table:
    """A chunk with the columns of ``common_schema``."""
    columns = dict(zip(_as_known(chunk.column_names, schema.names), chunk.columns, strict=True))
    arrays = []
    for field in schema:
        column = columns.get(field.name)
        if column is None or column.type == pa.null():
            column = pa.nulls(len(chunk), field.type)
        elif column.type != field.type:
            try:
                column = (as_text(column) if is_mixed(field) else column).cast(field.type)
            except pa.ArrowInvalid as error:
                raise WeaklabelError(f"The files give {field.name!r} types that cannot be joined ({error}).") from error
        arrays.append(column)
    return pa.table(arrays, schema=schema)


def visible(table: pa.Table) -> pa.Table:
    """The user's own columns."""
    return table.drop_columns([JSON_LINE]) if JSON_LINE in table.column_names else table
