"""Models as sources: fitted classifiers, Hugging Face classifiers, and similarity of meaning."""

from weaklabel.sources.models.classifier import ClassifierSource
from weaklabel.sources.models.hub import HuggingFaceSource, ZeroShotSource
from weaklabel.sources.models.similarity import SimilaritySource, source_from_class_names
from weaklabel.sources.models.voting import mapped_codes, naming, on_written

__all__ = [
    "ClassifierSource",
    "HuggingFaceSource",
    "SimilaritySource",
    "ZeroShotSource",
    "mapped_codes",
    "naming",
    "on_written",
    "source_from_class_names",
]
