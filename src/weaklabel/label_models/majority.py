"""One source, one vote."""

import numpy as np

from weaklabel.io.fields import stored
from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.votes.container import Votes, vote_codes, vote_rows

# A lead of one vote leaves the runner-up a probability that rounds to nothing.
_VOTE_WEIGHT = 50.0


def tally(votes: Votes) -> np.ndarray:
    """Votes per class, shape (rows, classes)."""
    k = len(votes.classes)
    return np.bincount(vote_rows(votes) * k + vote_codes(votes), minlength=len(votes) * k).reshape(-1, k)


def majority_proba(votes: Votes) -> np.ndarray:
    """The classes with the most votes share the probability."""
    counts = tally(votes)
    leading = counts == counts.max(axis=1, keepdims=True)
    return leading / leading.sum(axis=1, keepdims=True)


@stored("majority_vote", "classes accuracy_ coverage_ class_balance_ classes_ sources_ warnings_", named="_named")
class MajorityVote(BaseLabelModel):
    """The class with the most votes; ties share the probability. ``accuracy_`` is agreement with that result."""

    def evidence(self, votes: Votes) -> Evidence:
        k = len(votes.classes)
        return Evidence(np.zeros(k), _VOTE_WEIGHT * np.eye(k)[vote_codes(votes)], np.zeros((len(votes), k)))

    def probabilities(self, votes: Votes) -> np.ndarray:
        return majority_proba(votes)
