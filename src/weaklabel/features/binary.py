"""Binary features, which can mark subsets, from any matrix of numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from weaklabel.features.inputs import Matrix
from weaklabel.storage.fields import stored

_BLOCK = 256  # cuts compared at a time, which bounds the dense scratch space
_QUANTILE_ROWS = 20_000


@stored("cuts", "columns thresholds below")
@dataclass(frozen=True, eq=False)
class Cuts:
    """Feature ``i`` is ``X[:, columns[i]] > thresholds[i]``, or the opposite where ``below[i]``."""

    columns: np.ndarray
    thresholds: np.ndarray
    below: np.ndarray

    @classmethod
    def learn(cls, matrix: Matrix) -> Self:
        """A sparse column is marked where it is positive; a dense one in its outer quarters and its upper half."""
        rows, width = matrix.shape
        graded = np.ones(width, bool)
        if not isinstance(matrix, np.ndarray):
            positive = np.bincount(matrix.indices[matrix.data > 0], minlength=width)
            graded = (positive == rows) | (np.bincount(matrix.indices[matrix.data < 0], minlength=width) > 0)
        parts = [(np.flatnonzero(~graded), np.zeros((~graded).sum(), np.float32), np.zeros((~graded).sum(), bool))]
        sample = matrix[:: rows // _QUANTILE_ROWS + 1]
        for block in _blocks(np.flatnonzero(graded)):
            values = _dense(sample[:, block])
            top = values.max(axis=0)
            # A cut at the largest value would mark nothing, so the next largest stands in.
            next_largest = np.where(values < top, values, -np.inf).max(axis=0)
            cuts = np.minimum(np.quantile(values, [0.75, 0.5, 0.25], axis=0, method="lower"), next_largest)
            level, column = np.nonzero(np.isfinite(cuts) & (cuts != np.vstack([top, cuts[:-1]])))
            parts.append((block[column], cuts[level, column], level == 2))
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, picked: np.ndarray) -> Self:
        return type(self)(self.columns[picked], self.thresholds[picked], self.below[picked])

    def apply(self, matrix: Matrix) -> sparse.csc_array:
        """The Boolean (rows, features) matrix."""
        keeps_zeros = sparse.issparse(matrix) & (self.thresholds == 0) & ~self.below
        blocks = [sparse.csc_array(matrix[:, self.columns[keeps_zeros]] > 0)]
        for block in _blocks(np.flatnonzero(~keeps_zeros)):
            above = _dense(matrix[:, self.columns[block]]) > self.thresholds[block]
            blocks.append(sparse.csc_array(above != self.below[block]))
        if len(blocks) == 1:
            return blocks[0]
        return sparse.hstack(blocks, format="csc")[:, np.argsort(np.argsort(~keeps_zeros, kind="stable"))]


def _blocks(positions: np.ndarray) -> list[np.ndarray]:
    return [positions[start : start + _BLOCK] for start in range(0, len(positions), _BLOCK)]


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
