"""Labelling functions."""

from weaklabel.compat.snorkel.labeling.functions import LabelingFunction, labeling_function

__all__ = ["LabelingFunction", "labeling_function"]
