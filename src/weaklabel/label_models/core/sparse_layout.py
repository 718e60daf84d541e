"""Sums over votes as sparse matrix products. It suits any votes, and small inputs need no compiling."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weaklabel.votes.container import Votes, indicators


def normalised(scores: np.ndarray, factor: np.ndarray | float = 1.0) -> np.ndarray:
    """The softmax of each row times its factor, in place."""
    if scores.shape[1] == 2:  # NumPy is slow along so short an axis
        return from_log_odds((scores[:, 1] - scores[:, 0]) * factor, scores)
    scores -= scores.max(axis=1, keepdims=True)
    scores *= np.reshape(factor, (-1, 1))
    return as_shares(np.exp(np.maximum(scores, -300, out=scores), out=scores))


def from_log_odds(log_odds: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Write the probabilities of two classes to ``out``. ``log_odds``, those of the second, is used up."""
    odds = np.exp(np.clip(log_odds, -300, 300, out=log_odds), out=log_odds)
    first = odds + 1
    out[:, 0] = np.reciprocal(first, out=first)
    np.multiply(odds, first, out=out[:, 1])
    return out


def as_shares(amounts: np.ndarray) -> np.ndarray:
    amounts /= (amounts @ np.ones(amounts.shape[1]))[:, None]
    return amounts


@dataclass(frozen=True)
class Labels:
    """A way to label rows: ``bias`` plus their votes' lines of ``table`` are log scores, or else plain amounts."""

    table: np.ndarray
    bias: np.ndarray
    silent: np.ndarray  # in place of ``bias``, for rows without votes
    are_logs: bool

    def of(self, sums: np.ndarray) -> np.ndarray:
        return normalised(sums) if self.are_logs else as_shares(sums)

    def second_less_first(self) -> "Labels":
        """Of two classes' log scores, the one column that sums to the log odds."""
        return Labels(np.diff(self.table), np.diff(self.bias), np.diff(self.silent), self.are_logs)


class SparseLayout:
    def __init__(self, votes: Votes, overlap: sparse.csr_array) -> None:
        self.cast = self.discounted = indicators(votes)
        if overlap.nnz:
            between_cells = sparse.kron(overlap, sparse.eye_array(len(votes.classes)), format="csr")
            between_cells.eliminate_zeros()
            self.discounted = self.cast + self.cast * (self.cast @ between_cells)
            self.discounted.sort_indices()
            self.discounted.data = 1 / self.discounted.data
        self._by_cell = self.cast.T

    def sums(self, table: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
        """Each row's discounted sum of its votes' lines of ``table``."""
        return self.discounted @ table + bias

    def spread(self, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sum of ``mass`` over the rows that hold each cell, and over all rows."""
        return self._by_cell @ mass, np.ones(len(mass)) @ mass
