"""Second-order statistics: which votes meet, and which sources therefore depend on each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weaklabel.label_models.dependencies import busiest_sources, find_structure
from weaklabel.label_models.statistics import Data
from weaklabel.votes.pairs import as_outcomes, count_pairs

Pair = tuple[int, int]


@dataclass(frozen=True)
class Pairs:
    """Only the busiest sources, ``kept``, are compared; the other arrays are indexed by position among those."""

    rows: float
    kept: np.ndarray
    together: np.ndarray  # [source, vote, source, vote]
    original: np.ndarray  # the first of the source's exact copies, usually itself
    dependence: np.ndarray  # [source, source]: correlation given the class, 0 to 1
    declared: bool

    @property
    def cast(self) -> np.ndarray:
        return np.einsum("icid->ic", self.together)

    @property
    def outcomes(self) -> np.ndarray:
        """``together`` as if each vote were for one class."""
        m, k = self.together.shape[:2]
        return as_outcomes(self.together.reshape(m * k, m * k), k).reshape(m, k, m, k)

    @property
    def repeats(self) -> np.ndarray:
        """Dependence that makes sources cast the same vote. Sources that merely avoid each other repeat nothing."""
        agreeing = np.einsum("icjc->ij", self.together) > self.cast @ self.cast.T / self.rows
        return self.dependence * (agreeing | (self.dependence == 1))

    def overlap(self, sources: int, trust: float) -> sparse.csr_array:
        """How much of a vote is already said by the same vote of another source.

        A learned edge is a residual of the likelihood, so it counts only as far as that is trusted. Copies always do.
        """
        amount = self.repeats * np.where(self.declared | (self.dependence == 1), 1, trust)
        first, second = np.nonzero(amount)
        return sparse.csr_array((amount[first, second], (self.kept[first], self.kept[second])), (sources, sources))


def measure_pairs(data: Data, declared: Sequence[Pair] | None, worth: float = 1.0) -> Pairs:
    """``declared`` lists the dependent pairs; with None they are learned. A unit of weight is ``worth`` rows."""
    cast, k, rows = data.cast, data.cast.shape[1], data.rows * worth
    kept = np.union1d(busiest_sources(cast), np.array(declared or [], int))
    kept = kept[cast[kept].any(axis=1)]
    used = np.flatnonzero(cast[kept])
    cells = (kept[:, None] * k + np.arange(k)).ravel()[used]
    gram = np.zeros((len(kept) * k,) * 2)
    gram[np.ix_(used, used)] = worth * data.total(lambda block: count_pairs(block.votes, cells, block.weights))
    together, original = gram.reshape(len(kept), k, len(kept), k), np.arange(len(kept))
    dependence = np.eye(len(kept))
    if declared is None:
        structure = find_structure(gram, rows, k)
        for members in structure.copies:
            original[list(members)] = members[0]
        for (first, second), strength in zip(structure.edges, structure.strengths, strict=True):
            dependence[first, second] = dependence[second, first] = min(strength, 0.99)
        dependence = dependence[np.ix_(original, original)]
    elif declared:
        position = {source: at for at, source in enumerate(kept.tolist())}
        alike = _correlation(together, rows)
        for first, second in declared:
            if first in position and second in position:
                a, b = position[first], position[second]
                dependence[a, b] = dependence[b, a] = alike[a, b]
    np.fill_diagonal(dependence, 0)
    return Pairs(rows, kept, together, original, dependence, declared is not None)


def _correlation(together: np.ndarray, rows: float) -> np.ndarray:
    """How alike two sources' votes are. It includes what the class explains, so it errs towards discounting."""
    cast = np.einsum("icid->ic", together)
    covariance = np.einsum("icjc->ij", together) - cast @ cast.T / rows
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-9))
    return np.clip(np.round(covariance / np.outer(spread, spread), 9), 1e-3, 1)
