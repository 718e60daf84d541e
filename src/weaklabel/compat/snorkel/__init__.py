"""Snorkel 0.10's labelling interface. Import from here, or put ``weaklabel.compat.`` before Snorkel's own paths."""

from weaklabel.compat.snorkel.labeling import (
    LabelingFunction,
    LFAnalysis,
    LFApplier,
    PandasLFApplier,
    filter_unlabeled_dataframe,
    labeling_function,
)
from weaklabel.compat.snorkel.labeling.model import LabelModel, MajorityLabelVoter
from weaklabel.compat.snorkel.preprocess import preprocessor
from weaklabel.compat.snorkel.utils import probs_to_preds

__all__ = [
    "LFAnalysis",
    "LFApplier",
    "LabelModel",
    "LabelingFunction",
    "MajorityLabelVoter",
    "PandasLFApplier",
    "filter_unlabeled_dataframe",
    "labeling_function",
    "preprocessor",
    "probs_to_preds",
]
