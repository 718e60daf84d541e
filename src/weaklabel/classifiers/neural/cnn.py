"""Moved to ``models``."""

from weaklabel.classifiers.neural.models import CNNModel

__all__ = ["CNNModel"]
