"""Moved to ``conditions``."""

from weaklabel.features.conditions import Condition

__all__ = ["Condition"]
