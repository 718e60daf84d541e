"""Similarities to a few hundred rows, which let a linear model draw curved boundaries through dense features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from weaklabel.io.fields import stored

_MOST_LANDMARKS, _MOST_CELLS = 500, 15_000_000
_GAMMA = 0.5  # rows have a mean squared length of one


@stored("landmarks", "centre scale points mixing")
@dataclass(frozen=True, eq=False)
class Landmarks:
    """Nystroem's approximation to a Gaussian kernel on the standardised columns."""

    centre: np.ndarray
    scale: np.ndarray
    points: np.ndarray  # (landmarks, columns), standardised
    mixing: np.ndarray  # (landmarks, landmarks)

    @classmethod
    def learn(cls, shuffled: np.ndarray) -> Self:
        """The first rows become the landmarks."""
        scaler = StandardScaler().fit(shuffled)
        centre = scaler.mean_.astype(np.float32)
        scale = (np.sqrt(_GAMMA / max(1, int(np.count_nonzero(scaler.var_)))) / scaler.scale_).astype(np.float32)
        points = (
            np.unique(shuffled[: np.clip(_MOST_CELLS // len(shuffled), 1, _MOST_LANDMARKS)], axis=0) - centre
        ) * scale
        # In double precision, as near-identical landmarks magnify rounding errors.
        kernel = Nystroem(gamma=1, n_components=len(points), random_state=0).fit(points.astype(float))
        return cls(centre, scale, kernel.components_, kernel.normalization_.T)

    def extend(self, matrix: np.ndarray) -> np.ndarray:
        """The columns of ``matrix``, and then one per landmark."""
        if not len(matrix):
            return np.empty((0, len(self.centre) + len(self.points)), np.float32)
        similarities = rbf_kernel((matrix - self.centre) * self.scale, self.points, gamma=1)
        return np.hstack([matrix, similarities @ self.mixing], dtype=np.float32)
