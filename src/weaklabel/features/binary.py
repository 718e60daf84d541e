"""Moved to ``conditions``."""

from weaklabel.features.conditions import Cuts

__all__ = ["Cuts"]
