"""Snorkel 0.10's labelling interface. Import from here, or put ``weaklabel.compat.`` before Snorkel's own paths."""

import sys

from weaklabel.compat.snorkel.analysis import Scorer, get_label_buckets, get_label_instances, metric_score
from weaklabel.compat.snorkel.labeling import (
    LabelingFunction,
    LFAnalysis,
    LFApplier,
    PandasLFApplier,
    filter_unlabeled_dataframe,
    labeling_function,
)
from weaklabel.compat.snorkel.labeling.apply.dask import DaskLFApplier, PandasParallelLFApplier
from weaklabel.compat.snorkel.labeling.lf.nlp import NLPLabelingFunction, nlp_labeling_function
from weaklabel.compat.snorkel.labeling.model import LabelModel, MajorityClassVoter, MajorityLabelVoter, RandomVoter
from weaklabel.compat.snorkel.map import BaseMapper, LambdaMapper, Mapper, lambda_mapper
from weaklabel.compat.snorkel.preprocess import BasePreprocessor, LambdaPreprocessor, Preprocessor, preprocessor
from weaklabel.compat.snorkel.preprocess.nlp import SpacyPreprocessor
from weaklabel.compat.snorkel.utils import filter_labels, preds_to_probs, probs_to_preds, to_int_label_array

__all__ = [
    "BaseMapper", "BasePreprocessor", "DaskLFApplier", "LFAnalysis", "LFApplier", "LabelModel", "LabelingFunction",
    "LambdaMapper", "LambdaPreprocessor", "MajorityClassVoter", "MajorityLabelVoter", "Mapper", "NLPLabelingFunction",
    "PandasLFApplier", "PandasParallelLFApplier", "Preprocessor", "RandomVoter", "Scorer", "SpacyPreprocessor",
    "filter_labels", "filter_unlabeled_dataframe", "get_label_buckets", "get_label_instances", "labeling_function",
    "lambda_mapper", "metric_score", "nlp_labeling_function", "preds_to_probs", "preprocessor", "probs_to_preds",
    "to_int_label_array",
]  # fmt: skip

# Scripts also import from the files in which Snorkel defines a name. Each of those paths leads to our module for it.
_ALSO_KNOWN_AS = {
    "analysis": ("analysis.error_analysis", "analysis.metrics", "analysis.scorer"),
    "labeling.analysis": ("labeling.utils",),
    "labeling.functions": ("labeling.apply.core", "labeling.apply.pandas", "labeling.lf.core"),
    "labeling.model": ("labeling.model.baselines", "labeling.model.label_model"),
    "map": ("map.core",),
    "preprocess": ("preprocess.core",),
    "utils": ("utils.core",),
}
for _ours, _paths in _ALSO_KNOWN_AS.items():
    for _path in _paths:
        _module = sys.modules[f"{__name__}.{_path}"] = sys.modules[f"{__name__}.{_ours}"]
        _parent, _, _child = f"{__name__}.{_path}".rpartition(".")
        setattr(sys.modules[_parent], _child, _module)
