"""A fitted model as plain numbers."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from weaklabel.storage.fields import stored


@stored("vote_weights", "prior spoken unspoken table overlap crowding")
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
    crowding: float = 0.0  # votes that share errors are worth less than their sum: n of them, n ** -crowding of it


@stored("weight_correction", "scale spoken unspoken table lean")
@dataclass(frozen=True)
class Correction:
    """A change to weights, from gold or a known class balance."""

    scale: float
    spoken: np.ndarray  # (classes,)
    unspoken: np.ndarray  # (classes,)
    table: np.ndarray  # (cells, classes)
    lean: np.ndarray  # (classes,): a bias towards a rare class, which serves the labels but not the estimates

    @classmethod
    def none(cls, cells: int, k: int) -> "Correction":
        return cls(1.0, np.zeros(k), np.zeros(k), np.zeros((cells, k)), np.zeros(k))

    def faded(self, factor: float) -> "Correction":
        parts = self.spoken, self.unspoken, self.table, self.lean
        return Correction(self.scale**factor, *(part * factor for part in parts))

    def applied(self, weights: Weights, leaning: bool = False) -> Weights:
        table = self.scale * weights.table + self.table
        spoken = self.scale * (weights.prior + weights.spoken) + self.spoken + leaning * self.lean - weights.prior
        return replace(weights, spoken=spoken, unspoken=weights.unspoken + self.unspoken, table=table)
