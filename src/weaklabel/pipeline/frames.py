"""The few operations that a pipeline needs on a partition, which is a pandas frame or an Arrow table."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.features.inputs import as_rows
from weaklabel.tables.columns import check_names, find_name
from weaklabel.tables.schema import visible
from weaklabel.tables.values import as_text

Table: TypeAlias = pd.DataFrame | pa.Table


def as_table(table: Any) -> Table:
    """From a pandas, Polars or Arrow table, a dict of columns, a list of dicts, or texts (the column ``text``)."""
    if type(table).__module__.startswith("dask."):
        raise WeaklabelError("For a Dask data frame use weaklabel.label_dask, or its own map_partitions.")
    if hasattr(table, "columns") and hasattr(table, "to_arrow"):
        table = table.to_arrow()
    if isinstance(table, pa.Table):
        return visible(table)
    rows = pd.DataFrame(table) if isinstance(table, Mapping) else as_rows(table, "table")
    if not isinstance(rows, pd.DataFrame):
        if rows.ndim != 1:
            raise WeaklabelError("Sources find columns by name, so the table must be a data frame or a list of texts.")
        index = table.index if isinstance(table, pd.Series) else None
        is_records = len(rows) and isinstance(rows[0], dict)
        rows = pd.DataFrame(list(rows) if is_records else {"text": rows}, index)
    check_names(column_names(rows), "The table")
    return rows.set_axis(column_names(rows), axis=1)


def column_names(table: Table) -> list[str]:
    return visible(table).column_names if isinstance(table, pa.Table) else list(map(str, table.columns))


def select(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """These columns under these names, whatever letter case the table spells them in."""
    columns = column_names(table)
    found = [find_name(name, columns) for name in names]
    frame = table[found] if isinstance(table, pd.DataFrame) else _to_pandas(table.select(found))
    return frame.set_axis(list(names), axis=1)


def take_rows(table: Table, positions: np.ndarray) -> pd.DataFrame:
    # Converted first, because Arrow cannot take rows from columns of every type.
    return (table if isinstance(table, pd.DataFrame) else _to_pandas(visible(table))).iloc[positions]


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    for at, field in enumerate(table.schema):
        if field.type == pa.time64("ns"):  # pandas has no such type
            table = table.set_column(at, field.name, as_text(table[at]))
    # The metadata would turn some columns into an index.
    return table.to_pandas(ignore_metadata=True, use_threads=False)
