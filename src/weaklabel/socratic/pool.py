"""The training and valid rows as one table, in an order that does not depend on how they arrived."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weaklabel.end_models.blend import Inputs
from weaklabel.features.inputs import Matrix
from weaklabel.votes.container import Votes, vote_rows, vote_sources


def shuffled_order(matrix: Matrix, votes: Votes, gold: np.ndarray, random_state: int | None) -> np.ndarray:
    """A random order that follows each row's content, so that reordering the input changes no fold."""
    rng = np.random.default_rng(random_state)
    projection = matrix @ rng.standard_normal(matrix.shape[1])
    voters = np.bincount(vote_rows(votes), rng.random(len(votes.sources))[vote_sources(votes)], len(votes))
    cells = np.bincount(vote_rows(votes), np.sqrt(votes.cells + 2.0), len(votes))
    return np.lexsort((gold, cells, voters, projection.astype(np.float32)))[rng.permutation(len(votes))]


@dataclass(frozen=True)
class Pool:
    inputs: Inputs
    votes: Votes
    gold: np.ndarray  # -1 where unknown
    position: np.ndarray  # in the caller's order, where the valid rows follow the training rows
    training: np.ndarray  # False for the valid rows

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

    def arranged(self, binary: sparse.sparray) -> sparse.csc_array:
        """The training rows' binary features in this order. The valid rows have none."""
        padded = sparse.csr_array(binary)
        padded.resize(len(self), binary.shape[1])
        return padded[self.position].tocsc()

    def restored(self, values: np.ndarray) -> np.ndarray:
        """The training rows' values in the caller's order."""
        return values[np.argsort(self.position)[: self.training.sum()]]
