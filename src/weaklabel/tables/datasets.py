"""Hugging Face data sets, in memory or as Parquet. They store classes as numbers, and the names in their metadata."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError, listing
from weaklabel.tables.hidden import reinterpreted, visible
from weaklabel.tables.tokens import with_tags_as_spans


def is_dataset(value: object) -> bool:
    """Whether this is one of the ``datasets`` library's tables, which is not imported to find out."""
    return any(kind.__module__.startswith("datasets.") for kind in type(value).__mro__) and hasattr(
        value, "with_format"
    )


def from_dataset(dataset: Any) -> pa.Table:
    """The rows of a ``datasets.Dataset`` in its current order, with classes by name and tags as spans."""
    if isinstance(dataset, dict):
        raise WeaklabelError(f"This holds the splits {listing(dataset)}. Pass one of them, as in data['train'].")
    if not hasattr(dataset, "__len__"):
        raise WeaklabelError("A streaming data set has no length. Load it without streaming, or pass a list of rows.")
    # The table behind a data set ignores shuffles and filters, but a slice follows them.
    table = dataset.with_format("arrow")[:].replace_schema_metadata(dataset.features.arrow_schema.metadata)
    return visible(with_tags_as_spans(with_class_names(table)))


def with_class_names(table: pa.Table) -> pa.Table:
    """The table with names in place of the numbers in each ``ClassLabel`` column, or column of lists of them."""
    for column, feature in _features(table.schema).items():
        names = _class_names(feature)
        if names and column in table.column_names:
            named = _named(table[column].combine_chunks(), pa.array(list(map(str, names))))
            table = table if named is None else reinterpreted(table, column, named)
    return table


def _features(schema: pa.Schema) -> dict[str, Any]:
    try:
        return dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    except (LookupError, TypeError, ValueError):
        return {}


def _class_names(feature: object) -> list[str] | None:
    if isinstance(feature, list) and feature:  # an older way to write a list's feature
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return None
    return feature.get("names") if feature.get("_type") == "ClassLabel" else _class_names(feature.get("feature"))


def _named(codes: pa.Array, names: pa.Array) -> pa.Array | None:
    """None if the column no longer holds those classes' numbers. -1 marks a row without a label."""
    if pa.types.is_list(codes.type) or pa.types.is_large_list(codes.type):
        inner = _named(codes.flatten(), names)
        if inner is None:
            return None
        lengths = pa.concat_arrays([pa.array([0], pa.int32()), codes.value_lengths().fill_null(0).cast(pa.int32())])
        return pa.ListArray.from_arrays(pc.cumulative_sum(lengths), inner, mask=codes.is_null())
    if not pa.types.is_integer(codes.type) or (pc.max(codes).as_py() or 0) >= len(names):
        return None
    return names.take(pc.if_else(pc.less(codes, 0), None, codes))
