"""Moved to ``pipeline.cluster``."""

from weaklabel.pipeline.cluster import label_dask

__all__ = ["label_dask"]
