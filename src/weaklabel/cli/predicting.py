"""Moved to ``pipeline.runs``."""

from weaklabel.pipeline.runs import load_pipeline

__all__ = ["load_pipeline"]
