"""Every public name. Importing them also registers each class that a saved file may hold."""

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.majority import MajorityVote
from weaklabel.storage.archive import load
from weaklabel.votes.container import Votes

__all__ = [
    "LabelModel",
    "MajorityVote",
    "Votes",
    "WeaklabelError",
    "WeaklabelWarning",
    "load",
]
