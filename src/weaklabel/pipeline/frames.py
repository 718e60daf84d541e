"""Moved to ``pipeline.partitions``."""

from weaklabel.pipeline.partitions import Table, as_table, column_names, select, take_rows

__all__ = ["Table", "as_table", "column_names", "select", "take_rows"]
