"""Every public name. Importing them also registers each class that a saved file may hold."""

from weaklabel.analysis.facade import Analysis
from weaklabel.analysis.shares import class_shares
from weaklabel.classifiers.acceptance import accept_threshold
from weaklabel.classifiers.auditing import audit
from weaklabel.classifiers.end_models import LogisticModel
from weaklabel.classifiers.estimator import SocraticClassifier
from weaklabel.classifiers.neural.models import CNNModel, LSTMModel, TorchModel
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.embeddings import ImageEncoder, TextEncoder
from weaklabel.features.spans import SpanFeatures
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.dependencies import learn_dependencies
from weaklabel.label_models.majority import MajorityVote
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.label_models.papers.covariance import CovarianceModel, IncrementalCovarianceModel
from weaklabel.label_models.papers.data_programming import AugmentedDataProgramming, DataProgramming
from weaklabel.pipeline.cluster import label_dask
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.rules_file import load_rules
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.report.pages import write_report
from weaklabel.sources.base import Source
from weaklabel.sources.functions import ScoreSource, preprocessor, source
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.models import ClassifierSource, HuggingFaceSource, SimilaritySource, ZeroShotSource
from weaklabel.sources.rules import Rule, VoteColumn
from weaklabel.sources.spans import PairLookup, SpanRule
from weaklabel.storage.model_files import load
from weaklabel.tasks.multilabel.classifier import MultiLabelClassifier
from weaklabel.tasks.multilabel.model import MultiLabelModel
from weaklabel.tasks.tagging.label_model import TaggingLabelModel
from weaklabel.tasks.tagging.scoring import score_spans
from weaklabel.tasks.tagging.tagger import Tagger
from weaklabel.text.spans import Spans
from weaklabel.votes.container import Votes

__all__ = [
    "Analysis",
    "AugmentedDataProgramming",
    "BaseLabelModel",
    "CNNModel",
    "ClassifierSource",
    "CovarianceModel",
    "DataProgramming",
    "DefaultFeatures",
    "HuggingFaceSource",
    "ImageEncoder",
    "IncrementalCovarianceModel",
    "IncrementalLabelModel",
    "LSTMModel",
    "LabelModel",
    "LogisticModel",
    "MajorityVote",
    "MultiLabelClassifier",
    "MultiLabelModel",
    "PairLookup",
    "Pipeline",
    "PromptSource",
    "Rule",
    "ScoreSource",
    "SimilaritySource",
    "SocraticClassifier",
    "Source",
    "SourceSet",
    "SpanFeatures",
    "SpanRule",
    "Spans",
    "Tagger",
    "TaggingLabelModel",
    "TextEncoder",
    "TorchModel",
    "VoteColumn",
    "Votes",
    "WeaklabelError",
    "WeaklabelWarning",
    "ZeroShotSource",
    "accept_threshold",
    "audit",
    "class_shares",
    "label_dask",
    "learn_dependencies",
    "load",
    "load_rules",
    "preprocessor",
    "score_spans",
    "source",
    "write_report",
]
