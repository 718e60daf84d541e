"""Sums over votes for long, well-filled tables: a few sources' votes on a row are read as one byte.

A pass then costs a table look-up per bundle, with no branch on the number of votes and no exponential.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import uint64
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from weaklabel.compiled import kernel
from weaklabel.label_models.core.sparse_layout import Labels, SparseLayout
from weaklabel.votes.container import Votes
from weaklabel.votes.packing import STEP_ROWS, row_steps

_VALUES = 256
_MOST_CLASSES = 6  # the loops are compiled for each number of classes


@dataclass(frozen=True)
class Bundling:
    bundle: np.ndarray  # of each cell
    digit: np.ndarray  # what each cell adds to its bundle's byte
    values: Votes  # a row for each value of each bundle


def find_bundling(k: int, overlap: sparse.csr_array) -> Bundling | None:
    """Groups of sources that fit a byte and keep dependent sources together, if there are such."""
    component = connected_components(overlap, directed=False)[1] if overlap.nnz else np.arange(overlap.shape[0])
    return _bundling(k, tuple(component.tolist())) if k <= _MOST_CLASSES else None


@lru_cache(maxsize=4)
def _bundling(k: int, component: tuple[int, ...]) -> Bundling | None:
    room, sizes = int(np.log(_VALUES + 0.5) / np.log(k + 1)), np.bincount(component)
    if sizes.max() > room:
        return None
    slots, used = np.empty(len(component), np.int64), 0
    for group in np.argsort(-sizes, kind="stable"):
        used += -used % room if used % room + sizes[group] > room else 0
        slots[np.equal(component, group)] = used + np.arange(sizes[group])
        used += sizes[group]
    bundle, place = slots // room, (k + 1) ** (slots % room)
    values = np.full((bundle.max() + 1, _VALUES, len(slots)), -1, np.int16)
    values[bundle, :, np.arange(len(slots))] = np.arange(_VALUES) // place[:, None] % (k + 1) - 1
    digit = np.outer(place, np.arange(1, k + 1)).astype(np.uint8).ravel()
    return Bundling(
        np.repeat(bundle, k).astype(np.uint32), digit, Votes.from_array(values.reshape(-1, len(slots)), range(k))
    )


@kernel
def _encode(indptr: np.ndarray, cells: np.ndarray, bundle: np.ndarray, digit: np.ndarray, codes: np.ndarray) -> None:
    for first in range(0, len(codes), STEP_ROWS):
        last = min(first + STEP_ROWS, len(codes))
        chunk, steps, row = cells[indptr[first] : indptr[last]], row_steps(indptr, first, last), uint64(first)
        for vote in range(uint64(len(chunk))):
            row += steps[vote]
            codes[row, bundle[uint64(chunk[vote])]] += digit[uint64(chunk[vote])]


@kernel
def _add(codes: np.ndarray, table: np.ndarray, classes: tuple[int, ...], out: np.ndarray) -> None:
    k = uint64(len(classes))
    for row in range(uint64(len(codes))):
        for y in range(k):
            total = 0.0
            for bundle in range(uint64(codes.shape[1])):
                total += table[(bundle * uint64(_VALUES) + codes[row, bundle]) * k + y]
            out[row * k + y] = total


@kernel
def _count(codes: np.ndarray, table: np.ndarray, classes: tuple[int, ...], multiply: bool, totals: np.ndarray) -> None:
    """Label each row by the product or the sum of its bundles' lines, and add that label to each of them.

    The first class is left out, since it takes what the others leave. In a product, its lines must be 1.
    """
    k, label = uint64(len(classes)), np.empty(len(classes))
    for row in range(uint64(len(codes))):
        total = 1.0 if multiply else 0.0
        for y in range(uint64(1) if multiply else uint64(0), k):
            amount = table[codes[row, 0] * k + y]
            for bundle in range(uint64(1), uint64(codes.shape[1])):
                entry = table[(bundle * uint64(_VALUES) + codes[row, bundle]) * k + y]
                amount = amount * entry if multiply else amount + entry
            label[y] = amount
            total += amount
        for bundle in range(uint64(codes.shape[1])):
            at = (bundle * uint64(_VALUES) + codes[row, bundle]) * k
            for y in range(uint64(1), k):
                totals[at + y] += label[y] * (1.0 / total)


class BundledLayout:
    """A quicker ``SparseLayout`` for unweighted rows. That one runs here only on each bundle's 256 values."""

    def __init__(self, votes: Votes, overlap: sparse.csr_array, bundling: Bundling) -> None:
        self._classes = (0,) * len(votes.classes)
        self._codes = np.zeros((len(votes), len(bundling.values) // _VALUES), np.uint8)
        _encode(votes.indptr, votes.cells, bundling.bundle, bundling.digit, self._codes)
        self._values = SparseLayout(bundling.values, overlap)

    def sums(self, table: np.ndarray, bias: np.ndarray) -> np.ndarray:
        out = np.empty((len(self._codes), table.shape[1]))
        _add(self._codes, self._by_value(table, bias).ravel(), (0,) * table.shape[1], out.ravel())
        return out

    def count(self, labels: Labels, cast: np.ndarray) -> np.ndarray | None:
        """``SparseLayout.spread`` of these labels, stacked, or None where a product could overflow.

        ``cast`` is the number of votes in each cell, and last the number of rows.
        """
        table = self._by_value(labels.table, labels.bias)
        if labels.are_logs:
            table = table - table[:, :1]
            if np.abs(table).reshape(self._codes.shape[1], -1).max(axis=1).sum() > 600:
                return None
            table = np.exp(table)
        totals = np.zeros_like(table)
        _count(self._codes, table.ravel(), self._classes, labels.are_logs, totals.ravel())
        counts = np.vstack([self._values.spread(totals)[0], totals[:_VALUES].sum(axis=0)])
        counts[:, 0] = np.maximum(cast - counts.sum(axis=1), 0)
        return counts

    def _by_value(self, table: np.ndarray, bias: np.ndarray) -> np.ndarray:
        scores = self._values.sums(table)
        scores[:_VALUES] += bias
        return scores
