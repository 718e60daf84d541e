"""The rule that gives a row its final label, from its votes, its subsets and its features; and that label in parts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weaklabel.classifiers.end_models import Blend, Inputs
from weaklabel.classifiers.self_training import mixed
from weaklabel.io.fields import stored
from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.socratic.loop import Augmentation
from weaklabel.votes.container import Votes, indicators, vote_codes, vote_sources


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
        per_vote = self.evidence.votes + self.subsets.sum(axis=1, keepdims=True) * np.eye(k)[vote_codes(self.votes)]
        return Evidence(self.evidence.prior, per_vote, self.evidence.silence).scores(self.votes) + self.end_model


@stored("labeller", "augmentation witness independence floor trust view corrections label_model")
@dataclass(frozen=True, eq=False)
class Labeller:
    """Log scores ``trust * weak + view + the votes' lines of corrections``, of which gold sets all but ``weak``.

    ``weak`` is the augmented label model's log scores ``s`` or, with a witness, the log of
    ``floor + (1 - independence) * softmax(s) + independence * softmax(s + witness)``.
    """

    augmentation: Augmentation
    witness: Blend | None = None
    independence: float = 0.0
    floor: float = 1e-300
    trust: float = 1.0
    view: Blend | None = None
    corrections: sparse.csr_array | None = None  # (cells, classes)
    label_model: BaseLabelModel | None = None  # one that has not seen the gold, to use in place of the classifier's

    def scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, inputs: Inputs) -> np.ndarray:
        weak = self.augmentation.scores(self.label_model or model, votes, marks)
        if self.witness is not None:
            weak = np.log(self.floor + mixed(weak, self.witness.scores(inputs), self.independence))
        return self._corrected(weak, votes) + (0 if self.view is None else self.view.scores(inputs))

    def parts(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, scores: np.ndarray) -> LabelParts:
        """Split the final log ``scores``. What the votes do not account for is the end model's."""
        model = self.label_model or model
        base, weights, k = model.evidence(votes), self.augmentation.weights, len(votes.classes)
        per_vote = self.trust * (base.votes + weights.offsets[vote_sources(votes), None] * np.eye(k)[vote_codes(votes)])
        if self.corrections is not None:
            per_vote += self.corrections[vote_sources(votes) * k + vote_codes(votes)].toarray()
        prior, subsets = self.trust * base.prior, self.trust * weights.parts(votes, marks)
        zeros, from_votes = np.zeros_like(scores), self._corrected(self.augmentation.scores(model, votes, marks), votes)
        silence = from_votes - LabelParts(votes, Evidence(prior, per_vote, zeros), subsets, zeros).scores
        return LabelParts(votes, Evidence(prior, per_vote, silence), subsets, scores - from_votes)

    def _corrected(self, weak: np.ndarray, votes: Votes) -> np.ndarray:
        return self.trust * weak + (0 if self.corrections is None else (indicators(votes) @ self.corrections).toarray())
