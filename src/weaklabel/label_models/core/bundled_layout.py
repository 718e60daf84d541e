"""Sums over votes for long, well-filled tables: a few sources' votes on a row are read as one byte.

A pass then costs a table look-up per bundle, with no branch on the number of votes and no exponential.
"""

import numpy as np
from numba import uint64
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from weaklabel.compiled import kernel
from weaklabel.label_models.core.sparse_layout import SparseLayout, normalised
from weaklabel.votes.container import Votes

_VALUES = 256
_MOST_CLASSES = 6  # the loops are compiled for each number of classes
_CHUNK = 2_048


def bundle_sources(k: int, overlap: sparse.csr_array) -> list[np.ndarray] | None:
    """Groups of sources that fit a byte and keep dependent sources together, if there are such."""
    room, sources = int(np.log(_VALUES + 0.5) / np.log(k + 1)), overlap.shape[0]
    component = connected_components(overlap, directed=False)[1] if overlap.nnz else np.arange(sources)
    sizes = np.bincount(component)
    if k > _MOST_CLASSES or sizes.max() > room:
        return None
    bundles: list[list[int]] = []
    for group in np.argsort(-sizes, kind="stable"):
        if not bundles or len(bundles[-1]) + sizes[group] > room:
            bundles.append([])
        bundles[-1].extend(np.flatnonzero(component == group))
    return [np.sort(bundle) for bundle in bundles]


@kernel
def _encode(indptr: np.ndarray, cells: np.ndarray, bundle: np.ndarray, digit: np.ndarray, codes: np.ndarray) -> None:
    for first in range(0, len(codes), _CHUNK):
        last = min(first + _CHUNK, len(codes))
        chunk = cells[indptr[first] : indptr[last]]
        # One flat loop over the votes, since a loop per row ends unpredictably.
        starting = np.zeros(len(chunk) + 1, np.uint16)
        for row in range(first + 1, last):
            starting[indptr[row] - indptr[first]] += 1
        at = uint64(first)
        for vote in range(len(chunk)):
            at += starting[vote]
            codes[at, bundle[uint64(chunk[vote])]] += digit[uint64(chunk[vote])]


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
def _multiply(codes: np.ndarray, table: np.ndarray, classes: tuple[int, ...], out: np.ndarray) -> None:
    k = uint64(len(classes))
    for row in range(uint64(len(codes))):
        total = 0.0
        for y in range(k):
            product = 1.0
            for bundle in range(uint64(codes.shape[1])):
                product *= table[(bundle * uint64(_VALUES) + codes[row, bundle]) * k + y]
            out[row * k + y] = product
            total += product
        for y in range(k):
            out[row * k + y] *= 1.0 / total


@kernel
def _spread(codes: np.ndarray, mass: np.ndarray, classes: tuple[int, ...], totals: np.ndarray) -> None:
    k = uint64(len(classes))
    for row in range(uint64(len(codes))):
        for bundle in range(uint64(codes.shape[1])):
            at = (bundle * uint64(_VALUES) + codes[row, bundle]) * k
            for y in range(k):
                totals[at + y] += mass[row * k + y]


class BundledLayout:
    """The operations of ``SparseLayout``, which here runs only on each bundle's 256 possible values."""

    def __init__(self, votes: Votes, overlap: sparse.csr_array, bundles: list[np.ndarray]) -> None:
        k, sources = len(votes.classes), len(votes.sources)
        bundle, place = np.empty(sources, np.uint32), np.empty(sources, np.int64)
        for number, members in enumerate(bundles):
            bundle[members], place[members] = number, (k + 1) ** np.arange(len(members))
        self._classes, self._codes = (0,) * k, np.zeros((len(votes), len(bundles)), np.uint8)
        digits = np.outer(place, np.arange(1, k + 1)).astype(np.uint8).ravel()
        _encode(votes.indptr, votes.cells, np.repeat(bundle, k), digits, self._codes)

        values = np.full((len(bundles), _VALUES, sources), -1)
        values[bundle, :, np.arange(sources)] = np.arange(_VALUES) // place[:, None] % (k + 1) - 1
        self._values = SparseLayout(Votes.from_array(values.reshape(-1, sources), range(k)), overlap)

    def _by_value(self, table: np.ndarray, bias: np.ndarray | float) -> np.ndarray:
        scores = self._values.sums(table)
        scores[:_VALUES] += bias
        return scores

    def sums(self, table: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
        out = np.empty((len(self._codes), len(self._classes)))
        _add(self._codes, self._by_value(table, bias).ravel(), self._classes, out.ravel())
        return out

    def posterior(self, table: np.ndarray, bias: np.ndarray) -> np.ndarray:
        scores = self._by_value(table, bias)
        scores = scores - scores[:, :1]
        if np.abs(scores).reshape(self._codes.shape[1], -1).max(axis=1).sum() > 600:  # a product could overflow
            return normalised(self.sums(table, bias))
        out = np.empty((len(self._codes), len(self._classes)))
        _multiply(self._codes, np.exp(scores).ravel(), self._classes, out.ravel())
        return out

    def spread(self, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = np.zeros((self._codes.shape[1] * _VALUES, len(self._classes)))
        _spread(self._codes, mass.ravel(), self._classes, totals.ravel())
        return self._values.spread(totals)[0], totals[:_VALUES].sum(axis=0)
