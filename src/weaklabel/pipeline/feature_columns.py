"""Moved to ``tasks.feature_columns``."""

from weaklabel.tasks.feature_columns import chosen_columns

__all__ = ["chosen_columns"]
