"""From rows to the matrix that the models read, and to the subsets that each row is in."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin

from weaklabel.classifiers.end_models import Inputs
from weaklabel.classifiers.socratic.marking import Marked, Marking, checked_regions
from weaklabel.classifiers.training_set import checked_rows
from weaklabel.errors import WeaklabelError
from weaklabel.features.columns import Landmarks
from weaklabel.features.default import DefaultFeatures, main_text
from weaklabel.features.inputs import Matrix, Samples, as_matrix, dense
from weaklabel.features.text import Fragments
from weaklabel.storage.fields import stored

_LITTLE_TEXT = 1_000_000  # terms in all; with more, fragments add little and take several times as long


@stored("reader", "features extension difference marking")
@dataclass(eq=False)
class Reader:
    features: TransformerMixin
    extension: Landmarks | Fragments | None = None  # further columns, which only the linear learners read
    difference: DefaultFeatures | None = None  # reads the difference features, where they were given apart
    marking: Marking | None = None

    @property
    def embedding(self) -> slice:
        """The columns of the matrix that hold sentence embeddings."""
        return getattr(self.features, "embedding_columns_", slice(0, 0))

    def learn_matrix(self, rows: Samples) -> Matrix:
        return _with_columns(as_matrix(self.features.fit_transform(rows)))

    def learn_extension(self, rows: Samples, shuffled: Matrix) -> None:
        """Kernel landmarks for dense features, and pieces of words for a small corpus."""
        if isinstance(shuffled, np.ndarray):
            self.extension = Landmarks.learn(shuffled)
        elif isinstance(self.features, DefaultFeatures):
            is_small = np.count_nonzero(shuffled.indices < self.embedding.start) <= _LITTLE_TEXT
            texts = main_text(self.features, rows) if is_small else None
            self.extension = None if texts is None else Fragments.learn(texts)

    def extended(self, rows: Samples, matrix: Matrix) -> Matrix:
        """The features keep their positions, so the cuts apply to the result too."""
        if isinstance(self.extension, Fragments):
            pieces = self.extension.encode(main_text(self.features, rows))
            return sparse.hstack([sparse.csr_array(matrix), pieces], format="csr")
        if self.extension is not None:
            return self.extension.extend(dense(matrix))
        return matrix

    def inputs(self, rows: Samples) -> Inputs:
        return Inputs(rows, self.extended(rows, _with_columns(as_matrix(self.features.transform(rows)))))

    def marks(
        self, inputs: Inputs, difference_features: object, regions: pd.DataFrame | None, subsets: int
    ) -> np.ndarray:
        """Whether each row is in each of the first so many subsets, shape (rows, subsets)."""
        count, cut_matrix = inputs.matrix.shape[0], inputs.matrix
        if self.marking is None or not subsets:
            return np.zeros((count, 0), bool)
        marking = self.marking[range(subsets)]
        if self.difference is not None and len(marking.cuts):
            if difference_features is None:
                raise WeaklabelError("The subsets were found in difference_features, so pass those for these rows too.")
            given = checked_rows(difference_features, count, "difference_features", "X")
            cut_matrix = self.difference.transform(given)
        regions = checked_regions(regions, count) if marking.given else None
        return marking.marks(Marked(cut_matrix, inputs.matrix, regions))


def _with_columns(matrix: Matrix) -> Matrix:
    """Rows that yield no features, such as empty texts, get a constant one."""
    return matrix if matrix.shape[1] else np.zeros((matrix.shape[0], 1), np.float32)
