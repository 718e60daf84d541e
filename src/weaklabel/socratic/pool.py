"""The training and valid rows as one table, in an order that does not depend on how they arrived."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weaklabel.end_models.blend import Inputs
from weaklabel.features.inputs import take
from weaklabel.votes.container import Votes, vote_rows, vote_sources


@dataclass(frozen=True)
class Pool:
    inputs: Inputs
    votes: Votes
    gold: np.ndarray  # -1 where unknown
    position: np.ndarray  # in the caller's order, where the valid rows follow the training rows
    training: np.ndarray  # False for the valid rows

    @classmethod
    def shuffled(cls, inputs: Inputs, votes: Votes, gold: np.ndarray, training: int, random_state: int | None) -> Self:
        """Sorted by a random function of each row's content, so that reordering the input changes no fold."""
        rng = np.random.default_rng(random_state)
        projection = inputs.matrix @ rng.standard_normal(inputs.matrix.shape[1])
        voters = np.bincount(vote_rows(votes), rng.random(len(votes.sources))[vote_sources(votes)], len(votes))
        cells = np.bincount(vote_rows(votes), np.sqrt(votes.cells + 2.0), len(votes))
        order = np.lexsort((gold, cells, voters, projection.astype(np.float32)))[rng.permutation(len(votes))]
        return cls(inputs.take(order), replace(votes[order], row_ids=None), gold[order], order, order < training)

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def classes(self) -> int:
        return len(self.votes.classes)

    @property
    def compared(self) -> np.ndarray:
        """The rows on which the two models can be compared: training rows with a vote."""
        return np.flatnonzero(self.training & self.votes.has_votes)

    def folds(self, count: int) -> np.ndarray:
        """A fold per row, with each class's gold rows spread evenly."""
        folds = np.empty(len(self), np.int64)
        folds[np.argsort(self.gold, kind="stable")] = np.arange(len(self)) % count
        return folds

    def restored(self, values: np.ndarray) -> np.ndarray:
        """The training rows' values in the caller's order."""
        return take(values, np.argsort(self.position)[: self.training.sum()])
