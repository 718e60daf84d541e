"""Everything that the classifier computes from a row before any model sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from weaklabel.classifiers.end_models import Inputs
from weaklabel.classifiers.training_set import checked_rows
from weaklabel.errors import WeaklabelError
from weaklabel.features.conditions import Cuts
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.fragments import Fragments
from weaklabel.features.inputs import Matrix, Rows, as_matrix
from weaklabel.features.landmarks import Landmarks
from weaklabel.io.fields import stored

_LITTLE_TEXT = 1_000_000  # terms in all; with more, fragments add little and take several times as long


@stored("reader", "features extension difference cuts")
@dataclass(eq=False)
class Reader:
    """The features; further columns that only the linear learners read; and the cuts that mark the subsets."""

    features: Any
    extension: Landmarks | Fragments | None = None
    difference: DefaultFeatures | None = None  # reads the difference features, where they were given apart
    cuts: Cuts | None = None

    @property
    def embedding(self) -> slice:
        """The columns of the matrix that hold sentence embeddings."""
        return getattr(self.features, "embedding_columns_", slice(0, 0))

    def learn_matrix(self, rows: Rows) -> Matrix:
        return _with_columns(as_matrix(self.features.fit_transform(rows)))

    def learn_extension(self, rows: Rows, shuffled: Matrix) -> None:
        if isinstance(shuffled, np.ndarray):
            self.extension = Landmarks.learn(shuffled)
        elif (
            isinstance(self.features, DefaultFeatures)
            and np.count_nonzero(shuffled.indices < self.embedding.start) <= _LITTLE_TEXT
        ):
            texts = self.features.main_text(rows)
            self.extension = None if texts is None else Fragments.learn(texts)

    def extended(self, rows: Rows, matrix: Matrix) -> Matrix:
        """The features keep their positions, so the cuts apply to the result too."""
        if isinstance(self.extension, Fragments):
            pieces = self.extension.encode(self.features.main_text(rows))
            return sparse.hstack([sparse.csr_array(matrix), pieces], format="csr")
        if self.extension is not None:
            return self.extension.extend(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
        return matrix

    def inputs(self, rows: Rows) -> Inputs:
        return Inputs(rows, self.extended(rows, self.matrix(rows)))

    def matrix(self, rows: Rows) -> Matrix:
        return _with_columns(as_matrix(self.features.transform(rows)))

    def marks(self, rows: Rows, difference_features: Any = None, matrix: Matrix | None = None) -> np.ndarray:
        """Which rows are in each subset. ``matrix`` saves computing the features again."""
        if self.cuts is None or not len(self.cuts):
            return np.zeros((rows.shape[0], 0), bool)
        if self.difference is None:
            return self.cuts.apply(self.matrix(rows) if matrix is None else matrix).toarray()
        if difference_features is None:
            raise WeaklabelError("The subsets were found in difference_features, so pass those for these rows too.")
        given = checked_rows(difference_features, rows.shape[0], "difference_features", "X")
        return self.cuts.apply(self.difference.transform(given)).toarray()


def _with_columns(matrix: Matrix) -> Matrix:
    """Rows that yield no features, such as empty texts, get a constant one."""
    return matrix if matrix.shape[1] else np.zeros((matrix.shape[0], 1), np.float32)
