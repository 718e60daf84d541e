"""The fitted rule that gives a row its final label from its votes, its subsets and its features."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from weaklabel.classifiers.end_models import Blend, Inputs
from weaklabel.classifiers.soft_labels import hardened
from weaklabel.label_models.base import BaseLabelModel, Evidence, evidence_of
from weaklabel.label_models.papers.data_programming import AugmentedDataProgramming
from weaklabel.label_models.subsets import SubsetWeights
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, named_classes, only_votes, vote_count, vote_sources
from weaklabel.votes.shares import evenly
from weaklabel.votes.tallies import in_cells, in_rows, indicators, leanings

_MOST_EVIDENCE = 2_000_000  # votes times classes, held at a time


def log_scores(model: BaseLabelModel, votes: Votes) -> np.ndarray:
    """A label model's, shape (rows, classes). Its evidence has a line per vote, so it is summed a block at a time."""
    step = len(votes) * _MOST_EVIDENCE // (vote_count(votes) * len(votes.classes) + 1) + 1
    blocks = [votes] if step >= len(votes) else (votes[at : at + step] for at in range(0, len(votes), step))
    return np.concatenate([evidence_of(model, block).scores(block) for block in blocks])


@stored("vote_weighing", "scale rarity protection reference reference_weight")
@dataclass(frozen=True, eq=False)
class VoteWeighing:
    """What the votes add to a row's log scores, in a few terms.

    The label model's scores count ``scale`` times. The ``reference``, if there is one, is a source that is left out of
    those and counts by its own weight. A class that no vote on the row names gets its ``rarity``, which is negative,
    and the best class by the label model gets its ``protection``.
    """

    scale: float = 1.0
    rarity: np.ndarray | None = None  # (classes,)
    protection: np.ndarray | None = None  # (classes,)
    reference: int | None = None
    reference_weight: np.ndarray | float = 0.0  # for each class that it may name

    def scores(self, model: BaseLabelModel, votes: Votes) -> np.ndarray:
        by_model = log_scores(model, self.others(votes))
        scores = self.scale * by_model
        if self.reference is not None:
            scores += self.reference_weight * in_rows(votes, self.reference_leanings(votes)).toarray()
        if self.rarity is not None:
            scores += self.rarity * unnamed_classes(votes, by_model) + self.protection * hardened(by_model)
        return scores

    def by_vote(self, model: BaseLabelModel, votes: Votes) -> np.ndarray:
        """The part of the scores that is due to each vote, shape (votes, classes)."""
        parts = self.reference_weight * self.reference_leanings(votes).toarray()
        parts[vote_sources(votes) != self.reference] = self.scale * evidence_of(model, self.others(votes)).votes
        return parts

    def others(self, votes: Votes) -> Votes:
        return votes if self.reference is None else only_votes(votes, vote_sources(votes) != self.reference)

    def reference_leanings(self, votes: Votes) -> sparse.csr_array:
        is_reference = vote_sources(votes) == self.reference
        return sparse.csr_array(leanings(votes) * is_reference[:, None])

    def times(self, factor: float) -> Self:
        weights = {name: getattr(self, name) for name in ("scale", "rarity", "protection", "reference_weight")}
        return replace(self, **{name: factor * weight for name, weight in weights.items() if weight is not None})


def unnamed_classes(votes: Votes, scores: np.ndarray) -> np.ndarray:
    """Whether each class is neither named by a vote on the row nor the best by its ``scores``."""
    return (in_rows(votes, named_classes(votes)).toarray() == 0) & (hardened(scores) == 0)


class FinalLabeller(Protocol):
    """``model`` is the classifier's label model, and ``marks`` says which subsets each row is in."""

    @property
    def subset_weights(self) -> SubsetWeights: ...

    def evidence(self, model: BaseLabelModel, votes: Votes) -> tuple[np.ndarray, np.ndarray]:
        """The prior, shape (classes,), and what each vote adds outside all subsets, shape (votes, classes)."""

    def vote_scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray) -> np.ndarray:
        """The log scores without the features."""

    def scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, inputs: Inputs) -> np.ndarray:
        """The final log scores, shape (rows, classes)."""


@stored("combination", "subset_weights weighing corrections text label_model refitted")
@dataclass(frozen=True, eq=False)
class Labeller:
    """Log scores that are the sum of the weighed votes, the subsets' changes, gold's corrections and the text's."""

    subset_weights: SubsetWeights
    weighing: VoteWeighing = VoteWeighing()
    corrections: sparse.csr_array | None = None  # (sources * classes, classes): a line for each kind of vote
    text: Blend | None = None
    label_model: BaseLabelModel | None = None  # a copy that has not seen the gold, to use in place of the classifier's
    refitted: AugmentedDataProgramming | None = None  # the paper's Eq. 8, which stands for all the votes' terms

    def evidence(self, model: BaseLabelModel, votes: Votes) -> tuple[np.ndarray, np.ndarray]:
        model = self.label_model or model
        by_vote = self.weighing.by_vote(model, votes)
        by_vote += self.subset_weights.offsets[vote_sources(votes), None] * leanings(votes).toarray()
        if self.corrections is not None:
            by_vote += (in_cells(votes, evenly(named_classes(votes))) @ self.corrections).toarray()
        return self.weighing.scale * evidence_of(model, votes[:0]).prior, by_vote

    def vote_scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray) -> np.ndarray:
        if self.refitted is not None:
            return self.refitted._evidence(votes, marks).scores(votes)
        scores = self.weighing.scores(self.label_model or model, votes) + self.subset_weights.changes(votes, marks)
        if self.corrections is not None:
            scores += (indicators(votes) @ self.corrections).toarray()
        return scores

    def scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, inputs: Inputs) -> np.ndarray:
        scores = self.vote_scores(model, votes, marks)
        return scores if self.text is None else scores + self.text.scores(inputs)


class LabelParts(NamedTuple):
    """Terms that add up to some rows' final log scores."""

    evidence: Evidence  # the prior, each vote outside all subsets, and the abstentions
    subsets: np.ndarray  # (votes, subsets): added to the classes that the vote names, times its confidence
    end_model: np.ndarray  # (rows, classes)


def split_scores(
    labeller: FinalLabeller, model: BaseLabelModel, votes: Votes, marks: np.ndarray, scores: np.ndarray
) -> LabelParts:
    """Take the final log ``scores`` apart. What the votes do not account for is put down to the features."""
    prior, by_vote = labeller.evidence(model, votes)
    by_subset = labeller.subset_weights.parts(votes, marks)
    inside_subsets = by_vote + by_subset.sum(axis=1, keepdims=True) * leanings(votes).toarray()
    cast = Evidence(prior, inside_subsets, np.zeros_like(scores)).scores(votes)
    from_votes = labeller.vote_scores(model, votes, marks)
    return LabelParts(Evidence(prior, by_vote, from_votes - cast), by_subset, scores - from_votes)
