"""Which of a classifier's inputs had gold, so that it is never scored on those as if they were new."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.features.inputs import Samples, is_numeric, take
from weaklabel.storage.fields import stored
from weaklabel.tables.row_identity import identifying_columns, row_keys

_ONLY_COLUMN = "text"


@stored("seen_inputs", "rows columns checksums")
@dataclass(frozen=True)
class SeenInputs:
    """A checksum of each input that had gold. It holds neither the inputs nor their gold."""

    rows: int  # of the fit, with gold or without
    columns: list[str]  # of a table, that the checksums cover
    checksums: np.ndarray

    @classmethod
    def of(cls, rows: Samples, has_gold: np.ndarray) -> Self:
        if not has_gold.any():
            return cls(len(has_gold), [], np.empty(0, np.uint64))
        table = _as_table(take(rows, np.flatnonzero(has_gold)))
        names = list(table.columns)
        columns = names if len(names) == 1 else identifying_columns(table, names)
        return cls(len(has_gold), columns, np.unique(row_keys(table, columns)))

    def holds(self, rows: Samples) -> np.ndarray:
        """Whether each of these inputs is one of them. In a table that lacks the columns, any row may be."""
        if not len(self.checksums):
            return np.zeros(rows.shape[0], bool)
        table = _as_table(rows)
        columns = list(table.columns) if len(table.columns) == len(self.columns) == 1 else self.columns
        if not set(columns) <= set(table.columns):
            return np.ones(len(table), bool)
        return np.isin(row_keys(table, columns), self.checksums)


def _as_table(rows: Samples) -> pd.DataFrame:
    """A row of numbers becomes one cell, which is the same whether the matrix is dense or sparse."""
    if isinstance(rows, pd.DataFrame):
        return rows.rename(columns=str)
    if not is_numeric(rows):
        return pd.DataFrame(rows).rename(columns=str) if rows.ndim == 2 else pd.DataFrame({_ONLY_COLUMN: rows})
    flat = rows if sparse.issparse(rows) else rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
    matrix = sparse.csr_array(flat, dtype=np.float32).sorted_indices()
    cells = []
    for start, end in zip(matrix.indptr, matrix.indptr[1:], strict=False):
        content = matrix.indices[start:end].astype("<i8").tobytes() + matrix.data[start:end].astype("<f4").tobytes()
        cells.append(f"x{hashlib.blake2b(content, digest_size=16).hexdigest()}")
    return pd.DataFrame({_ONLY_COLUMN: cells})
