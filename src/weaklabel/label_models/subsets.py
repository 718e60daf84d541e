"""How subsets of the rows change the weight of each source's votes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from weaklabel.storage.codec import stored
from weaklabel.votes.container import Votes, vote_codes, vote_rows, vote_sources


@stored("subset_weights")
@dataclass(frozen=True, eq=False)
class SubsetWeights:
    """A vote of source ``j`` adds ``offsets[j] + weights[j] @ marks[row]`` to the log score of its class."""

    offsets: np.ndarray  # (sources,)
    weights: np.ndarray  # (sources, subsets)

    @classmethod
    def zeros(cls, sources: int, subsets: int = 0) -> Self:
        return cls(np.zeros(sources), np.zeros((sources, subsets)))

    def parts(self, votes: Votes, marks: np.ndarray) -> np.ndarray:
        """What each subset adds to each vote, shape (votes, subsets), in the order of ``Votes.cells``."""
        return self.weights[vote_sources(votes)] * marks[vote_rows(votes)]

    def changes(self, votes: Votes, marks: np.ndarray) -> np.ndarray:
        """What to add to the label model's log scores, shape (rows, classes). ``marks`` is (rows, subsets)."""
        per_vote = self.offsets[vote_sources(votes)] + self.parts(votes, marks).sum(axis=1)
        return sparse.csr_array((per_vote, vote_codes(votes), votes.indptr), (len(votes), len(votes.classes))).toarray()
