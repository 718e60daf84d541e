"""Features of numbers and categories, and the choice of an encoder for a column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.features.privacy import ROWS_FOR_A_VALUE, may_keep
from weaklabel.features.text import TextColumn
from weaklabel.storage.fields import stored
from weaklabel.text.tokens import tokenise

_FARTHEST = 5.0
_MOST_CATEGORIES = 10_000
_MOSTLY = 0.9  # a few cells such as "n/a" do not turn a column of numbers into categories
_INSPECTED = 2_000
_MOST_LANDMARKS, _MOST_CELLS = 500, 15_000_000
_ROWS_PER_LANDMARK = 5
_GAMMA = 0.5  # rows have a mean squared length of one


def as_numbers(values: pd.Series) -> np.ndarray:
    """NaN where a cell is no finite number."""
    if not pd.api.types.is_numeric_dtype(values):
        values = pd.to_numeric(_names(values), errors="coerce")
    numbers = values.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _names(values: pd.Series) -> pd.Series:
    return values.astype("string").fillna("").str.strip().str.lower()


@stored("number_column", "mean spread width farthest")
@dataclass(eq=False)
class NumberColumn:
    """The standardised number and, if some were missing in training, a mark for a missing one."""

    mean: float
    spread: float
    width: int
    farthest: float = _FARTHEST  # standard deviations, beyond which a number is clipped

    @classmethod
    def learn(cls, values: pd.Series) -> Self:
        numbers = as_numbers(values)
        known = numbers[~np.isnan(numbers)]
        if not may_keep(len(known), ROWS_FOR_A_VALUE, len(known), len(numbers)):
            return cls.unused()  # the mean and spread of a few numbers would give them away
        return cls(float(known.mean()), float(known.std()) or 1.0, 1 + (len(known) < len(numbers)))

    @classmethod
    def unused(cls) -> Self:
        """The encoder of a column that gives no features."""
        return cls(0.0, 1.0, 0)

    def encode(self, values: pd.Series) -> np.ndarray:
        if not self.width:
            return np.empty((len(values), 0), np.float32)
        standard = np.clip((as_numbers(values) - self.mean) / self.spread, -self.farthest, self.farthest)
        return np.column_stack([np.nan_to_num(standard), np.isnan(standard)])[:, : self.width].astype(np.float32)

    def names(self, column: str) -> list[str]:
        return [column, f"{column} is missing"][: self.width]


@stored("category_column", "categories")
@dataclass(eq=False)
class CategoryColumn:
    """A column of 0 or 1 for each common category, whatever its letter case and outer spaces."""

    categories: list[str]

    @classmethod
    def learn(cls, values: pd.Series) -> Self:
        counts = _names(values).value_counts().sort_index()
        rows = counts.to_numpy(int)
        is_common = (rows > 1) & may_keep(rows, ROWS_FOR_A_VALUE, rows, len(values))
        return cls(sorted(counts[is_common].nlargest(_MOST_CATEGORIES).index))

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, values: pd.Series) -> sparse.csr_array:
        codes = pd.Index(self.categories, dtype="string").get_indexer(_names(values))
        rows = np.flatnonzero(codes >= 0)
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, codes[rows])), (len(values), self.width))

    def names(self, column: str) -> list[str]:
        return [f"{column}={category}" for category in self.categories]


ColumnEncoder = TextColumn | NumberColumn | CategoryColumn


def encoder_class(name: str | int | None, values: pd.Series) -> type[ColumnEncoder] | None:
    """Judge a column by what it holds and not by its type, as every column of a CSV file is text.

    Images, lists and the like give no features, and so have no encoder.
    """
    if values.dtype == object and not all(map(pd.api.types.is_scalar, values.iloc[:_INSPECTED])):
        return None
    if name in (None, "text"):
        return TextColumn
    if isinstance(values.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(values):
        return CategoryColumn
    if pd.api.types.is_numeric_dtype(values):
        return NumberColumn
    names = _names(values)
    filled = names[names != ""]
    sample = filled.iloc[:: len(filled) // _INSPECTED + 1]
    if not len(sample) or np.isfinite(as_numbers(sample)).mean() >= _MOSTLY:
        return NumberColumn
    tokens_per_cell = len(tokenise(sample).positions) / len(sample)
    repeats = sample.nunique() <= len(sample) / 5
    return CategoryColumn if tokens_per_cell <= (3 if repeats else 1.5) else TextColumn


@stored("landmarks", "centre scale points mixing")
@dataclass(frozen=True, eq=False)
class Landmarks:
    """Similarities to up to 500 points, for curved boundaries: Nystroem's approximation to a Gaussian kernel.

    Each point is the mean of five similar training rows, so that a saved model holds none of the rows themselves.
    """

    centre: np.ndarray
    scale: np.ndarray
    points: np.ndarray  # (landmarks, columns), standardised
    mixing: np.ndarray  # (landmarks, landmarks)

    @classmethod
    def learn(cls, shuffled: np.ndarray) -> Self:
        from sklearn.kernel_approximation import Nystroem  # slow to load, and predicting does without them
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler().fit(shuffled)
        centre = scaler.mean_.astype(np.float32)
        scale = (np.sqrt(_GAMMA / max(1, int(np.count_nonzero(scaler.var_)))) / scaler.scale_).astype(np.float32)
        count = int(np.clip(_MOST_CELLS // len(shuffled), 1, _MOST_LANDMARKS))
        sample = pd.DataFrame(shuffled[: count * _ROWS_PER_LANDMARK]).drop_duplicates().to_numpy()
        # In double precision, as near-identical landmarks magnify rounding errors.
        points = _group_means(((sample - centre) * scale).astype(float))
        kernel = Nystroem(gamma=1, n_components=len(points), random_state=0).fit(points)
        return cls(centre, scale, kernel.components_, kernel.normalization_.T)

    def extend(self, matrix: np.ndarray) -> np.ndarray:
        """The columns of ``matrix``, and then one per landmark."""
        if not len(matrix):
            return np.empty((0, len(self.centre) + len(self.points)), np.float32)
        rows, points = ((matrix - self.centre) * self.scale).astype(float), self.points.astype(float)
        similarities = rows @ (2 * points.T)  # less each one's squared length, it is minus their squared distance
        similarities -= np.square(rows).sum(axis=1, keepdims=True)
        similarities -= np.square(points).sum(axis=1)
        np.exp(np.minimum(similarities, 0, out=similarities), out=similarities)
        return np.hstack([matrix, similarities @ self.mixing], dtype=np.float32)


def _group_means(rows: np.ndarray) -> np.ndarray:
    """Microaggregation: each row that is still free forms a group with its nearest free neighbours.

    The groups are disjoint and of one size, so no row can be worked out from their means. ``rows`` are centred.
    """
    squared_lengths, is_free, means = np.square(rows).sum(axis=1), np.ones(len(rows), bool), []
    for _ in range(len(rows) // _ROWS_PER_LANDMARK):
        distances = np.where(is_free, squared_lengths - 2 * (rows @ rows[is_free.argmax()]), np.inf)
        group = np.argpartition(distances, _ROWS_PER_LANDMARK - 1)[:_ROWS_PER_LANDMARK]
        is_free[group] = False
        means.append(rows[group].mean(axis=0))
    return np.array(means) if means else np.zeros((1, rows.shape[1]))
