"""Moved to ``models``."""

from weaklabel.classifiers.neural.models import TorchModel

__all__ = ["TorchModel"]
