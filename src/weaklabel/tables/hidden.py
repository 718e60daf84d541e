"""Columns that travel with a table but are not the user's. They let an output repeat its input exactly."""

from collections.abc import Iterable

import pyarrow as pa

_HIDDEN = "\0"
_ORIGINAL = _HIDDEN + "original "
# The text of each row of a JSON file. Columns before it came from that text, and those after it were added since.
JSON_LINE = _HIDDEN + "line"


def visible_names(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith(_HIDDEN)]


def visible(table: pa.Table) -> pa.Table:
    """The user's own columns."""
    hidden = [name for name in table.column_names if name.startswith(_HIDDEN)]
    return table.drop_columns(hidden) if hidden else table


def reinterpreted(table: pa.Table, name: str, meaning: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The table with what a column means in place of what it holds, which is kept for ``with_originals``."""
    at = table.column_names.index(name)
    if _ORIGINAL + name not in table.column_names:
        end = table.column_names.index(JSON_LINE) if JSON_LINE in table.column_names else table.num_columns
        table = table.add_column(end, table.schema.field(at).with_name(_ORIGINAL + name), table[at])
    return table.set_column(at, name, meaning)


def column_behind(name: str) -> str:
    """The visible column whose original cells a hidden one holds. Any other name is returned as it is."""
    return name.removeprefix(_ORIGINAL)


def with_originals(table: pa.Table) -> pa.Table:
    """The table with every reinterpreted column as it was read."""
    for hidden in [name for name in table.column_names if name.startswith(_ORIGINAL)]:
        name = column_behind(hidden)
        field = table.schema.field(hidden).with_name(name)
        table = table.set_column(table.column_names.index(name), field, table[hidden]).drop_columns([hidden])
    return table
