"""Cut rows into batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PADDING, UNKNOWN = 0, 1  # the first two word numbers
_BATCHES_SORTED_TOGETHER = 20


@dataclass(frozen=True)
class Inputs:
    """Rows for a network. ``take(positions)`` gives a batch; ``lengths`` groups sequences of like length."""

    count: int
    take: Callable[[np.ndarray], np.ndarray]
    lengths: np.ndarray | None = None

    def batches(self, rows: np.ndarray, size: int, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        """``rows`` in batches, shuffled if there is a generator."""
        rows = rows if rng is None else rng.permutation(rows)
        if self.lengths is not None:
            pools = np.arange(len(rows)) // (size * _BATCHES_SORTED_TOGETHER)
            rows = rows[np.lexsort((self.lengths[rows], pools))]
        # Even sizes: a last batch of one row would break batch normalisation.
        batches = np.array_split(rows, max(1, len(rows) // size))
        return batches if rng is None else [batches[number] for number in rng.permutation(len(batches))]
