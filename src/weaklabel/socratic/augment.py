"""A label model together with its subsets."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import clone

from weaklabel.errors import WeaklabelWarning
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.paper.data_programming import AugmentedDataProgramming, DataProgramming
from weaklabel.label_models.subsets import SubsetWeights, fit_subset_weights, freedom, subset_statistics
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, cell_counts


def fitted_copy(model: BaseLabelModel, votes: Votes, gold: np.ndarray) -> BaseLabelModel:
    names = np.array([*votes.classes, None], dtype=object)[gold]
    return clone(model).set_params(classes=list(votes.classes)).fit(votes, names if (gold >= 0).any() else None)


def trust_of(model: BaseLabelModel) -> float:
    """From 0 to 1: how far the model has checked that its likelihood fits the votes."""
    return float(getattr(model, "trust_", 0.0))


@stored("augmentation", "weights choice refitted")
@dataclass(frozen=True, eq=False)
class Augmentation:
    """The changes that subsets make. The paper's model is refitted as a whole, and is then kept as ``refitted``."""

    weights: SubsetWeights
    choice: np.ndarray  # per source; kept so that the fit can go on over more rows
    refitted: AugmentedDataProgramming | None = None

    @classmethod
    def fit(cls, model: BaseLabelModel, votes: Votes, marks: np.ndarray, view: np.ndarray, gold: np.ndarray) -> Self:
        """``view`` holds further log scores that help tell which votes are right. Eq. 8 does not use them."""
        zeros, choice = SubsetWeights.zeros(len(votes.sources), marks.shape[1]), freedom(cell_counts(votes))
        if not marks.shape[1]:
            return cls(zeros, choice)
        if isinstance(model, DataProgramming):
            with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the base model gave them
                refitted = AugmentedDataProgramming(votes.classes, class_balance=model.class_balance)
                refitted.fit(votes, np.where(gold >= 0, model.classes_[gold], None), subset_marks=marks)
            return cls(SubsetWeights(refitted.weights_ - model.weights_, refitted.subset_weights_), choice, refitted)
        scores = model._evidence(votes).scores(votes) + view
        statistics = partial(subset_statistics, votes=votes, marks=marks, scores=scores, gold=gold)
        return cls(fit_subset_weights(statistics, zeros, model.accuracy_, choice, trust_of(model)), choice)

    def scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray) -> np.ndarray:
        """The augmented model's log scores, shape (rows, classes)."""
        if self.refitted is not None:
            return self.refitted._evidence(votes, marks).scores(votes)
        return model._evidence(votes).scores(votes) + self.weights.changes(votes, marks)
