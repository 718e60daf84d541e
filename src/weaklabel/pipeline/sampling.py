"""Moved to ``pipeline.voting``."""

from weaklabel.pipeline.voting import Sample, draw_sample

__all__ = ["Sample", "draw_sample"]
