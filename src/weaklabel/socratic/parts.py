"""A final label, taken apart."""

from dataclasses import dataclass

import numpy as np

from weaklabel.label_models.base import Evidence
from weaklabel.votes.container import Votes


@dataclass(frozen=True)
class LabelParts:
    """Log scores whose sum, ``scores``, has the final label as its softmax."""

    votes: Votes
    evidence: Evidence  # the prior, each vote outside all subsets, and the abstentions
    subsets: np.ndarray  # (votes, subsets): added to the class that the vote names, in the order of Votes.cells
    end_model: np.ndarray  # (rows, classes)

    @property
    def scores(self) -> np.ndarray:
        k = len(self.votes.classes)
        per_vote = self.evidence.votes + self.subsets.sum(axis=1, keepdims=True) * np.eye(k)[self.votes.cells % k]
        return Evidence(self.evidence.prior, per_vote, self.evidence.silence).scores(self.votes) + self.end_model
