"""The rule that gives a row its final label, from its votes, its subsets and its features."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weaklabel.end_models.blend import Blend
from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.socratic.augment import Augmentation
from weaklabel.socratic.parts import LabelParts
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, indicators, vote_codes, vote_sources


@stored("labeller", "augmentation view trust corrections")
@dataclass(frozen=True, eq=False)
class Labeller:
    """Log scores ``trust * augmented label model + the votes' lines of corrections + view``.

    Only gold makes corrections. The plain algorithm has no view either, and a trust of 1.
    """

    augmentation: Augmentation
    view: Blend | None = None
    trust: float = 1.0
    corrections: sparse.csr_array | None = None  # (cells, classes)

    def vote_scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray) -> np.ndarray:
        """The log scores without the view."""
        scores = self.trust * self.augmentation.scores(model, votes, marks)
        return scores if self.corrections is None else scores + (indicators(votes) @ self.corrections).toarray()

    def parts(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, scores: np.ndarray) -> LabelParts:
        """Split the final log ``scores``. What the votes do not account for is the end model's."""
        base, weights, k = model._evidence(votes), self.augmentation.weights, len(votes.classes)
        per_vote = self.trust * (base.votes + weights.offsets[vote_sources(votes), None] * np.eye(k)[vote_codes(votes)])
        if self.corrections is not None:
            per_vote += self.corrections[votes.cells].toarray()
        prior, subsets = self.trust * base.prior, self.trust * weights.parts(votes, marks)
        zeros, from_votes = np.zeros_like(scores), self.vote_scores(model, votes, marks)
        silence = from_votes - LabelParts(votes, Evidence(prior, per_vote, zeros), subsets, zeros).scores
        return LabelParts(votes, Evidence(prior, per_vote, silence), subsets, scores - from_votes)
