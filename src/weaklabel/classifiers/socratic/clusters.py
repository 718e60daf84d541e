"""Clusters of similar rows, which often are the domains, channels or languages that a table mixes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from weaklabel.compiled import one_blas_thread
from weaklabel.features.inputs import Matrix, dense
from weaklabel.storage.fields import stored

_COUNTS = (2, 3, 5)  # nobody knows how many domains there are, so the rows are divided several times
_DIMENSIONS = 30
LEAST_COLUMNS = _DIMENSIONS  # with fewer, cuts through single columns serve, and are easier to read
_MOST_ROWS = 4_000
_LEAST_ROWS = 200
_STARTS, _STEPS = 4, 15


@stored("clusters", "coefficients intercepts counts")
@dataclass(frozen=True, eq=False)
class Clusters:
    """Several divisions of the rows, with ``counts`` clusters each. A row joins the one that scores it best."""

    coefficients: np.ndarray  # (columns, clusters)
    intercepts: np.ndarray  # (clusters,)
    counts: tuple[int, ...]

    @classmethod
    def learn(cls, matrix: Matrix, embedding: slice) -> Self | None:
        """Spherical k-means on the leading singular vectors. The rows must come in a random order.

        Embeddings are used if there are any. A small table gets no clusters.
        """
        width = matrix.shape[1]
        columns = np.arange(width)[embedding] if embedding.stop > embedding.start else np.arange(width)
        if matrix.shape[0] < _LEAST_ROWS or len(columns) < _DIMENSIONS:
            return None
        sample = matrix[:_MOST_ROWS] if len(columns) == width else dense(matrix[:_MOST_ROWS][:, columns])
        centre = np.zeros(len(columns), np.float32) if sparse.issparse(sample) else sample.mean(axis=0)
        sample = sample if sparse.issparse(sample) else sample - centre

        rng = np.random.default_rng(0)
        with one_blas_thread():
            directions = _leading_directions(sample, rng)
            points = _unit_rows(sample @ directions)
            centres = np.vstack([_k_means(points, count, rng) for count in _COUNTS])
            coefficients = np.zeros((width, len(centres)), np.float32)
            coefficients[columns] = directions @ centres.T
        return cls(coefficients, -centre @ coefficients[columns], _COUNTS)

    def __len__(self) -> int:
        return sum(self.counts)

    def marks(self, matrix: Matrix) -> np.ndarray:
        """Whether each row is in each cluster, shape (rows, clusters)."""
        scores = matrix @ self.coefficients + self.intercepts
        divisions = np.split(scores, np.cumsum(self.counts)[:-1], axis=1)
        return np.hstack([each.argmax(axis=1)[:, None] == np.arange(each.shape[1]) for each in divisions])

    def name(self, cluster: int) -> str:
        names = [f"cluster {number + 1} of {count}" for count in self.counts for number in range(count)]
        return names[cluster]


def _leading_directions(sample: Matrix, rng: np.random.Generator) -> np.ndarray:
    """About the leading right singular vectors, shape (columns, dimensions), by a randomised SVD.

    Terms far outnumber the sample's rows, so every decomposition is done on the side of the rows.
    """
    basis = rng.standard_normal((sample.shape[0], _DIMENSIONS + 10), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(sample @ (sample.T @ basis))[0]
    projected = sample.T @ basis
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    lengths = np.sqrt(np.maximum(squares, 1e-6 * squares.max() + 1e-12))
    return projected @ (rotation / lengths)[:, -_DIMENSIONS:]


def _unit_rows(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-9)


def _k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The centres, shape (count, dimensions), from the best of a few starts."""

    def settled(centres: np.ndarray) -> np.ndarray:
        for _ in range(_STEPS):
            members = np.eye(count, dtype=points.dtype)[(points @ centres.T).argmax(axis=1)]
            centres = _unit_rows(members.T @ points)
        return centres

    tries = [settled(points[rng.choice(len(points), count, replace=False)]) for _ in range(_STARTS)]
    return max(tries, key=lambda centres: (centres @ points.T).max(axis=0).sum())
