"""Moved to ``models``."""

from weaklabel.classifiers.neural.models import LSTMModel

__all__ = ["LSTMModel"]
