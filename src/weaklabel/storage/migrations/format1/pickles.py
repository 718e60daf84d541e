"""Read the pickles in a file of format 1, which name release 0.1's modules and hold its private attributes."""

import io
import pickle
from typing import Any

from weaklabel.storage.fields import CLASS_OF_TAG, Record, is_known, within

_TAG_OF_PATH = {
    "end_models.blend.Blend": "blend",
    "end_models.logistic.LogisticModel": "logistic_model",
    "end_models.neural.cnn.CNNModel": "cnn_model",
    "end_models.neural.custom.TorchModel": "torch_model",
    "end_models.neural.lstm.LSTMModel": "lstm_model",
    "end_models.wrapper.WrappedClassifier": "wrapped_classifier",
    "features.binary.Cuts": "cuts",
    "features.columns.NumberColumn": "number_column",
    "features.columns.CategoryColumn": "category_column",
    "features.condition.Condition": "condition",
    "features.default.DefaultFeatures": "default_features",
    "features.fragments.Fragments": "fragments",
    "features.landmarks.Landmarks": "landmarks",
    "features.pretrained.TextEncoder": "pretrained_text",
    "features.pretrained.ImageEncoder": "pretrained_image",
    "features.spans.SpanFeatures": "span_features",
    "features.text.TextColumn": "text_column",
    "label_models.core.anchor.Anchor": "anchor",
    "label_models.core.fit.Solution": "fit_solution",
    "label_models.core.memory.Memory": "model_memory",
    "label_models.core.plan.Plan": "fit_plan",
    "label_models.core.rows.Rows": "weighted_rows",
    "label_models.core.weights.Weights": "vote_weights",
    "label_models.core.weights.Correction": "weight_correction",
    "label_models.default.LabelModel": "label_model",
    "label_models.drift.Alert": "drift_alert",
    "label_models.drift.DriftMonitor": "drift_monitor",
    "label_models.incremental.IncrementalLabelModel": "incremental_label_model",
    "label_models.majority.MajorityVote": "majority_vote",
    "label_models.paper.covariance.CovarianceModel": "covariance_model",
    "label_models.paper.covariance.IncrementalCovarianceModel": "incremental_covariance_model",
    "label_models.paper.data_programming.DataProgramming": "data_programming",
    "label_models.paper.data_programming.AugmentedDataProgramming": "augmented_data_programming",
    "label_models.paper.groups.Groups": "source_groups",
    "label_models.paper.likelihood.Parameters": "data_programming_parameters",
    "label_models.subsets.SubsetWeights": "subset_weights",
    "pipeline.estimator.Pipeline": "pipeline",
    "socratic.augment.Augmentation": "augmentation",
    "socratic.classifier.SocraticClassifier": "socratic_classifier",
    "socratic.labeller.Labeller": "labeller",
    "socratic.reader.Reader": "reader",
    "socratic.subset.Subset": "subset",
    "sources.huggingface.HuggingFaceSource": "huggingface_source",
    "sources.huggingface.ZeroShotSource": "zero_shot_source",
    "sources.models.ClassifierSource": "classifier_source",
    "sources.rules.Rule": "rule",
    "sources.rules.VoteColumn": "vote_column",
    "sources.source_set.SourceSet": "source_set",
    "sources.spans.SpanRule": "span_rule",
    "sources.spans.PairLookup": "pair_lookup",
    "spans.Spans": "spans",
    "votes.container.Votes": "votes",
}
_MOVED_PUBLIC_NAMES = {"Analysis", "ScoreSource", "label_dask", "learn_dependencies", "load", "source", "write_report"}
_MOVED = {
    "compat.snorkel.labeling.functions._OnObjects": "sources.functions.ObjectSource",
    "sources.foreign.DataPoint": "sources.data_points.DataPoint",
    "sources.foreign.LabelingFunctionSource": "sources.functions.LabelingFunctionSource",
    "sources.foreign._Call": "sources.functions._Call",
    "sources.models._Thresholded": "sources.functions._Thresholded",
    "sources.rows.MissingColumnError": "io.tables.columns.MissingColumnError",
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.tags: dict[type, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module.removeprefix('weaklabel.')}.{name}"
        if path in _MOVED and module.startswith("weaklabel."):
            return super().find_class(*f"weaklabel.{_MOVED[path]}".rsplit(".", 1))
        tag = _TAG_OF_PATH.get(path)
        if tag is None and module.startswith("weaklabel.label_models.core."):
            return type(name, (), {})  # a cached value, which nothing reads
        if tag is None and module.startswith("weaklabel.") and name in _MOVED_PUBLIC_NAMES:
            return super().find_class("weaklabel", name)
        if tag is None or not module.startswith("weaklabel."):
            return super().find_class(module, name)
        cls = CLASS_OF_TAG[tag] if is_known(tag) else type(name, (), {})
        self.tags[cls] = tag
        return cls

    def as_records(self, value: Any) -> Any:
        """A user's subclass inside one of our objects stays an object, and is brought up to date on its own."""
        return self.record(value) if type(value) in self.tags else within(value, self.as_records)

    def record(self, instance: Any) -> Record:
        tag = next(self.tags[cls] for cls in type(instance).__mro__ if cls in self.tags)
        return Record(tag, self.as_records(vars(instance)))


def unpickled(data: bytes) -> tuple[Any, list[tuple[Any, Record]]]:
    """The value, and each of our objects in it whose class still exists, beside its record of format 1."""
    unpickler = _Unpickler(data)
    value = unpickler.load()
    lasting = tuple(cls for cls, tag in unpickler.tags.items() if tag in CLASS_OF_TAG)
    ours = [item for item in unpickler.memo.copy().values() if isinstance(item, lasting)]
    return value, [(item, unpickler.record(item)) for item in ours]
