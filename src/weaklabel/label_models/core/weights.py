"""A fitted model as plain numbers."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from weaklabel.storage.codec import stored

_SURE = 3.5  # a lead in log odds, or about 97%


@stored("vote_weights")
@dataclass(frozen=True)
class Weights:
    """A row with votes scores ``prior + spoken`` plus its votes' lines of ``table``; one without, ``prior + unspoken``.

    A vote that dependent sources repeat on its row counts for ``1 / (1 + their overlap with it)`` of its line.
    """

    prior: np.ndarray  # (classes,)
    spoken: np.ndarray  # (classes,)
    unspoken: np.ndarray  # (classes,)
    table: np.ndarray  # (sources * classes, classes)
    overlap: sparse.csr_array  # (sources, sources)
    crowding: float = 0.0

    def crowded(self, sizes: np.ndarray) -> np.ndarray:
        """Votes that share errors are worth less than their sum: ``n`` of them, ``n ** -crowding`` of it."""
        return (np.maximum(np.arange(sizes.max(initial=0) + 1.0), 1) ** -self.crowding)[sizes]

    def damping(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The factor on each row's scores. It changes how sure a label is, never the label.

        An error that every source shares leaves no trace in the votes, so past ``_SURE`` a lead grows only as a log.
        """
        if scores.shape[1] == 2:
            lead = np.abs(scores[:, 1] - scores[:, 0])
        else:
            lead = np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]
        factor = self.crowded(sizes) if self.crowding else np.ones(len(scores))
        sure = np.flatnonzero(lead * factor > _SURE)
        factor[sure] = (_SURE + np.log1p(lead[sure] * factor[sure] - _SURE)) / lead[sure]
        return factor


@stored("weight_correction")
@dataclass(frozen=True)
class Correction:
    """A change to weights, from gold or a known class balance."""

    scale: float
    spoken: np.ndarray  # (classes,)
    unspoken: np.ndarray  # (classes,)
    table: np.ndarray  # (cells, classes)

    @classmethod
    def none(cls, cells: int, k: int) -> "Correction":
        return cls(1.0, np.zeros(k), np.zeros(k), np.zeros((cells, k)))

    def shifted(self, bias: np.ndarray) -> "Correction":
        return replace(self, spoken=self.spoken + bias)

    def faded(self, factor: float) -> "Correction":
        return Correction(self.scale**factor, self.spoken * factor, self.unspoken * factor, self.table * factor)

    def applied(self, weights: Weights) -> Weights:
        table = self.scale * weights.table + self.table
        spoken = self.scale * (weights.prior + weights.spoken) + self.spoken - weights.prior
        return replace(weights, spoken=spoken, unspoken=weights.unspoken + self.unspoken, table=table)
