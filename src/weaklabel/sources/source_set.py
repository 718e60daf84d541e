"""Moved to ``pipeline.source_set``."""

from weaklabel.pipeline.source_set import SourceSet
from weaklabel.sources.applying import Failures

__all__ = ["Failures", "SourceSet"]
