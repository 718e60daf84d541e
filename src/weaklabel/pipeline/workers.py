"""Moved to ``pipeline.partitions``."""

from weaklabel.pipeline.partitions import Partitions, Progress, Workers, run_task

__all__ = ["Partitions", "Progress", "Workers", "run_task"]
