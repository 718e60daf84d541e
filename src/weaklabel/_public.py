"""Every public name. Importing them also registers each class that a saved file may hold."""

from weaklabel.end_models.logistic import LogisticModel
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.default import DefaultFeatures
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.majority import MajorityVote
from weaklabel.label_models.structure import learn_dependencies
from weaklabel.socratic.classifier import SocraticClassifier
from weaklabel.storage.archive import load
from weaklabel.votes.container import Votes

__all__ = [
    "DefaultFeatures",
    "LabelModel",
    "LogisticModel",
    "MajorityVote",
    "SocraticClassifier",
    "Votes",
    "WeaklabelError",
    "WeaklabelWarning",
    "learn_dependencies",
    "load",
]
