"""A fitted multi-label model as plain numbers, and how they score a row."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from weaklabel.io.fields import stored
from weaklabel.tasks.multilabel.votes import LabelVotes


@stored("multilabel_weights", "silent table lists")
@dataclass(frozen=True)
class LabelWeights:
    """A cell's log odds are its label's ``silent`` plus its votes' entries of ``table``."""

    silent: np.ndarray  # (labels,)
    table: np.ndarray  # [source, label, against or for]
    lists: np.ndarray  # (sources,): its votes on a row are a whole list

    def log_odds(self, votes: LabelVotes) -> np.ndarray:
        """Shape (rows, labels)."""
        own = self.table[votes.source, votes.label, votes.present.astype(np.intp)]
        odds = np.tile(self.silent, (len(votes), 1))
        if votes.listed.nnz:
            odds += votes.listed @ self.table[..., 0]
        if votes.listed.nnz and len(own):
            own = own - votes.listed[votes.row, votes.source] * self.table[votes.source, votes.label, 0]
        np.add.at(odds.ravel(), votes.cell, own)
        return odds


def as_lists(votes: LabelVotes, lists: np.ndarray) -> LabelVotes:
    """The votes, with those of the marked sources read as whole lists."""
    if not lists.any():
        return votes
    listed = sparse.csr_array(votes.spoken.multiply(lists)) + votes.listed
    listed.eliminate_zeros()
    return replace(votes, listed=listed)
