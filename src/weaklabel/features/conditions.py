"""Yes-or-no features, which can mark subsets: cuts through any matrix of numbers, and what they say about a row."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.features.columns import CategoryColumn, NumberColumn, as_numbers
from weaklabel.features.default import DefaultFeatures, column_blocks, input_columns
from weaklabel.features.inputs import Matrix, dense
from weaklabel.features.text import TextColumn
from weaklabel.storage.fields import stored

_BLOCK = 256  # cuts compared at a time, which bounds the dense scratch space
_QUANTILE_ROWS = 20_000


@stored("condition", "column operator value or_missing")
@dataclass(frozen=True)
class Condition:
    """``column`` is a name, a position where there are no names, or None where the rows are bare texts.

    ``operator`` is one of ``contains`` (a whole word, a sign, or two in a row), ``==``, ``>``, ``<=``, ``missing``
    and, for a named feature of a transformer, ``present``. ``or_missing`` adds the rows without a number to a bound.
    """

    column: str | int | None
    operator: str
    value: str | float | None = None
    or_missing: bool = False

    @property
    def feature(self) -> str | int:
        """The term of a text, or else the column."""
        return str(self.value) if self.operator == "contains" or self.column is None else self.column

    def __str__(self) -> str:
        column = f"feature {self.column}" if isinstance(self.column, int) else self.column
        match self.operator:
            case "contains":
                return f"containing {self.value!r}" + ("" if column in (None, "text") else f" in {column}")
            case "present":
                return f"with {column!r}"
            case "missing":
                return f"where {column} is missing"
            case "==":
                return f"where {column} is {self.value!r}"
        bound = repr(self.value).removesuffix(".0")  # in full, as a rounded bound would select other rows
        return f"where {column} {self.operator} {bound}" + (" or is missing" if self.or_missing else "")


@stored("cuts", "columns thresholds below")
@dataclass(frozen=True, eq=False)
class Cuts:
    """Feature ``i`` is ``X[:, columns[i]] > thresholds[i]``, or the opposite where ``below[i]``."""

    columns: np.ndarray
    thresholds: np.ndarray
    below: np.ndarray

    @classmethod
    def learn(cls, matrix: Matrix, features: Any = None) -> Self:
        """A term or a category is marked where it is present; a number in its outer quarters and its upper half.

        ``features`` made the matrix. ``DefaultFeatures`` knows which column is which, and its embeddings get no cuts.
        Otherwise a sparse column counts as a term if it is zero somewhere and never negative.
        """
        rows, width = matrix.shape
        if isinstance(matrix, np.ndarray):
            positive, graded = (matrix > 0).sum(axis=0), np.ones(width, bool)
        else:
            positive = np.bincount(matrix.indices[matrix.data > 0], minlength=width)
            graded = (positive == rows) | (np.bincount(matrix.indices[matrix.data < 0], minlength=width) > 0)
        present = ~graded
        if isinstance(features, DefaultFeatures) and features.encoders_:
            graded, present = np.zeros((2, width), bool)
            for _, encoder, own in column_blocks(features):
                present[own] = True
                if isinstance(encoder, NumberColumn):
                    graded[own][:1], present[own][:1] = True, False
            present &= positive < rows
        parts = [(np.flatnonzero(present), np.zeros(present.sum(), np.float32), np.zeros(present.sum(), bool))]
        sample = matrix[:: rows // _QUANTILE_ROWS + 1]
        for block in _blocks(np.flatnonzero(graded)):
            values = dense(sample[:, block])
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
            above = dense(matrix[:, self.columns[block]]) > self.thresholds[block]
            blocks.append(sparse.csc_array(above != self.below[block]))
        if len(blocks) == 1:
            return blocks[0]
        return sparse.hstack(blocks, format="csc")[:, np.argsort(np.argsort(~keeps_zeros, kind="stable"))]


def condition_of(cuts: Cuts, index: int, matrix: Matrix, features: Any, rows: Any) -> Condition:
    """The condition that holds on exactly those ``rows`` that one cut marks in ``matrix``, which ``features`` made."""
    column, operator = int(cuts.columns[index]), "<=" if cuts.below[index] else ">"
    values = dense(matrix[:, [column]])[:, 0]
    above = values > cuts.thresholds[index]
    is_presence = operator == ">" and cuts.thresholds[index] == 0
    found = _input_of(features, column) if isinstance(features, DefaultFeatures) else None
    if found:
        name, encoder, position = found
        if isinstance(encoder, NumberColumn) and position == 0:
            return _bounded(name, operator, _own_precision(input_columns(features, rows)[name]), above)
        if isinstance(encoder, NumberColumn) and is_presence:
            return Condition(name, "missing")
        if isinstance(encoder, TextColumn) and is_presence:
            return Condition(name, "contains", encoder.term(position))
        if isinstance(encoder, CategoryColumn) and is_presence:
            category = encoder.categories[position]
            return Condition(name, "==", category) if category else Condition(name, "missing")
    feature = _feature_name(features, column)
    if isinstance(feature, str) and is_presence and values.min() == 0:
        return Condition(feature, "present")
    if isinstance(features, DefaultFeatures) and not features.encoders_ and np.ndim(rows) == 2:
        given = sparse.csr_array(rows) if sparse.issparse(rows) else np.asarray(rows)
        values = _own_precision(pd.Series(dense(given[:, [column]])[:, 0]))
    return _bounded(feature, operator, values, above)


def _input_of(features: DefaultFeatures, column: int) -> tuple[Any, Any, int] | None:
    """The name and encoder of the input behind a column of the matrix, and the column's position among its own."""
    for name, encoder, block in column_blocks(features):
        if block.start <= column < block.stop:
            return name, encoder, column - block.start
    return None


def _feature_name(features: Any, column: int) -> str | int:
    if isinstance(features, DefaultFeatures) and not _input_of(features, column):
        return column  # an unnamed number or an embedding
    try:
        return str(features.get_feature_names_out()[column])
    except AttributeError:  # a pipeline has the method even when one of its steps lacks it
        return column


def _own_precision(values: pd.Series) -> np.ndarray:
    """Single precision stays so, since its 0.1 is not the 0.1 of double precision."""
    numbers = as_numbers(values)
    return numbers.astype(np.float32) if str(values.dtype).lower() in ("float32", "float[pyarrow]") else numbers


def _bounded(column: str | int | None, operator: str, values: np.ndarray, above: np.ndarray) -> Condition:
    """The bound is the roundest number that parts the values ``above`` from the others. NaN is a missing value."""
    missing = np.isnan(values)
    low, high = values[~above & ~missing], values[above & ~missing]
    if len(low):
        bound = _roundest(low.max(), high.min() if len(high) else np.nextafter(low.max(), np.inf))
    else:
        bound = float(np.nextafter(high.min(), -np.inf)) if len(high) else 0.0
    return Condition(column, operator, bound, bool((missing & (above == (operator == ">"))).any()))


def _roundest(low: Any, high: Any) -> float:
    """The first number from ``low`` up, and below ``high``, among those with the fewest decimal places."""
    start, stop = Decimal(str(low)), Decimal(str(high))
    for places in range(max(0, -int(start.as_tuple().exponent))):
        bound = start.scaleb(places).to_integral_value(ROUND_CEILING).scaleb(-places)
        if bound < stop:
            return float(bound) + 0.0  # which turns -0.0 into 0.0
    return float(start) + 0.0


def _blocks(positions: np.ndarray) -> list[np.ndarray]:
    return [positions[start : start + _BLOCK] for start in range(0, len(positions), _BLOCK)]
