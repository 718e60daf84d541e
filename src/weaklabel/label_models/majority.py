"""One source, one vote."""

import numpy as np

from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, is_hard, vote_codes, vote_rows, vote_shares
from weaklabel.votes.tallies import in_rows

# A lead of one vote leaves the runner-up a probability that rounds to nothing.
_VOTE_WEIGHT = 50.0
_TIE = 1e-12


def tally(votes: Votes) -> np.ndarray:
    """Votes per class, shape (rows, classes). A soft vote or a set is split by its probabilities."""
    if not is_hard(votes):
        return in_rows(votes, vote_shares(votes)).toarray()
    k = len(votes.classes)
    return np.bincount(vote_rows(votes) * k + vote_codes(votes), minlength=len(votes) * k).reshape(-1, k)


def majority_proba(votes: Votes) -> np.ndarray:
    """The classes with the most votes share the probability."""
    counts = tally(votes)
    leading = counts >= counts.max(axis=1, keepdims=True) - _TIE
    return leading / leading.sum(axis=1, keepdims=True)


@stored(
    "majority_vote", "classes accuracy_ coverage_ class_balance_ classes_ sources_ warnings_ gold_rows_", named="_named"
)
class MajorityVote(BaseLabelModel):
    """The baseline: each row gets the class with the most votes, and tied classes share the probability.

    Parameters
    ----------
    classes : list, optional
        The names of the classes. By default, those of the votes.

    Attributes
    ----------
    accuracy_ : ndarray of shape (n_sources,)
        How often each source agrees with the majority. It is NaN for a source that shares no row with another.
    classes_, sources_, class_balance_, coverage_
        As in ``BaseLabelModel``.

    Examples
    --------
    >>> import weaklabel as wl
    >>> votes = [[1, 1, 0], [0, -1, 0]]
    >>> wl.MajorityVote(["ham", "spam"]).fit(votes).predict(votes).tolist()
    ['spam', 'ham']
    """

    def learn(self, votes: Votes, gold: np.ndarray | None) -> None:
        self.gold_rows_ = 0  # no gold changes a majority

    def _evidence(self, votes: Votes) -> Evidence:
        counts = tally(votes)
        behind = counts.max(axis=1, keepdims=True) - counts
        lead = np.where(behind > _TIE, behind, 1).min(axis=1, initial=1)  # less than a vote only if some are split
        parts = vote_shares(votes).toarray() * (_VOTE_WEIGHT / lead)[vote_rows(votes), None]
        return Evidence(np.zeros(len(votes.classes)), parts, np.zeros(counts.shape))

    def probabilities(self, votes: Votes) -> np.ndarray:
        return majority_proba(votes)
