"""Labelling functions, applying them, and their statistics."""

from weaklabel.compat.snorkel.labeling.analysis import LFAnalysis, filter_unlabeled_dataframe
from weaklabel.compat.snorkel.labeling.functions import LabelingFunction, LFApplier, PandasLFApplier, labeling_function

__all__ = [
    "LFAnalysis",
    "LFApplier",
    "LabelingFunction",
    "PandasLFApplier",
    "filter_unlabeled_dataframe",
    "labeling_function",
]
