"""Classifiers from before each part's worth was fitted. Their labels mixed two opinions in fixed shares."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from weaklabel.classifiers.end_models import Blend, Inputs
from weaklabel.classifiers.labeller import Labeller
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.subsets import SubsetWeights
from weaklabel.storage.fields import Record, stored
from weaklabel.votes.container import Votes, named_classes
from weaklabel.votes.shares import evenly
from weaklabel.votes.tallies import in_cells, indicators


@stored("mixed_labeller", "weak witness independence floor trust view corrections")
@dataclass(frozen=True, eq=False)
class MixedLabeller:
    """Log scores ``trust * s + view + the votes' lines of corrections``, where ``s`` are the ``weak`` labeller's.

    With a ``witness``, which is a text model, ``s`` is first replaced by the log of
    ``floor + (1 - independence) * softmax(s) + independence * softmax(s + witness)``.
    """

    weak: Labeller
    witness: Blend | None
    independence: float
    floor: float
    trust: float
    view: Blend | None
    corrections: sparse.csr_array | None

    @property
    def subset_weights(self) -> SubsetWeights:
        return self.weak.subset_weights.times(self.trust)

    def evidence(self, model: BaseLabelModel, votes: Votes) -> tuple[np.ndarray, np.ndarray]:
        prior, by_vote = self.weak.evidence(model, votes)
        by_vote = self.trust * by_vote
        if self.corrections is not None:
            by_vote += (in_cells(votes, evenly(named_classes(votes))) @ self.corrections).toarray()
        return self.trust * prior, by_vote

    def vote_scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray) -> np.ndarray:
        return self._corrected(self.weak.vote_scores(model, votes, marks), votes)

    def scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, inputs: Inputs) -> np.ndarray:
        weak = self.weak.vote_scores(model, votes, marks)
        if self.witness is not None:
            alone, updated = softmax(weak, axis=1), softmax(weak + self.witness.scores(inputs), axis=1)
            weak = np.log(self.floor + (1 - self.independence) * alone + self.independence * updated)
        scores = self._corrected(weak, votes)
        return scores if self.view is None else scores + self.view.scores(inputs)

    def _corrected(self, weak: np.ndarray, votes: Votes) -> np.ndarray:
        scores = self.trust * weak
        return scores if self.corrections is None else scores + (indicators(votes) @ self.corrections).toarray()


def _labeller(old: Record) -> Record:
    plain = {"scale": 1.0, "rarity": None, "protection": None, "reference": None, "reference_weight": 0.0}
    weak = {
        "subset_weights": old["augmentation"]["weights"],
        "weighing": Record("vote_weighing", plain),
        "corrections": None,
        "text": None,
        "label_model": old["label_model"],
        "refitted": old["augmentation"]["refitted"],
    }
    kept = old.without("augmentation", "label_model").fields
    return Record("mixed_labeller", {"weak": Record("combination", weak), **kept})


def _reader(old: Record) -> Record:
    """Only cuts marked subsets."""
    fields = {"cuts": old["cuts"], "clusters": None, "cluster_numbers": (), "given": (), "order": None}
    return old.without("cuts").with_fields(marking=None if old["cuts"] is None else Record("marking", fields))


def _subset(old: Record) -> Record:
    return old.without("rival", "repeats").with_fields(name="", changes_labels=True)


def _classifier(old: Record) -> Record:
    """Its probabilities already hold the metric's shift, so it picks the most probable class, as it did."""
    new = old.with_fields(class_balance=None, stated_accuracy=None, ordered=None, catch_all=None)
    if "labeller" not in old:
        return new
    most_probable = Record("decision_rule", {"shift": None, "ordered": False})
    # What it kept out of fold was its text model's opinion, and not the end model's.
    return new.with_fields(
        label_decision=most_probable, prediction_decision=most_probable, seen_inputs=None, out_of_fold_proba_=None
    )


MIGRATIONS = {"labeller": _labeller, "reader": _reader, "subset": _subset, "socratic_classifier": _classifier}
