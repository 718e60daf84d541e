"""The two sums that label models are made of: over each row's votes, and over the rows that hold each vote.

Tables have a line per *cell*, ``source * classes + class voted``. Any votes can be summed one by one.
Long, well-filled ones are also read a *bundle* of sources at a time, as one byte, so that a pass costs a look-up per
bundle, with no branch on the number of votes and no exponential.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from weaklabel.compiled import kernel, uint64
from weaklabel.votes.container import Votes, is_hard, vote_count, vote_layers, vote_rows, vote_shares, vote_sources
from weaklabel.votes.packing import COMPILED_FROM, STEP_ROWS, row_steps
from weaklabel.votes.shares import evenly, scaled
from weaklabel.votes.tallies import in_cells, in_rows, indicators, vote_kinds

_VALUES = 256
_GROUP = 4  # bundles come in groups, so that the loops over them unroll
_MOST_CLASSES = 6  # the loops are compiled for each number of classes
_BUNDLES_FROM_ROWS = 20_000  # below this, compiling costs more than it saves


class VoteSums:
    """A vote that other sources repeat on its row counts in ``by_row`` for ``1 / (1 + their overlap with it)``."""

    def __init__(self, votes: Votes, overlap: sparse.csr_array) -> None:
        self.votes, self.overlap = votes, overlap

    def by_row(self, table: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
        """``bias`` plus each row's votes' lines of ``table``."""
        votes, out = self.votes, np.empty((len(self.votes), table.shape[1]))
        if self._bundles is not None:
            _add(self._bundles[0], self._by_value(table, bias).ravel(), (0,) * table.shape[1], out.ravel())
            return out
        if vote_count(votes) < COMPILED_FROM:
            return self.discounted @ table + bias
        worth = self.discounted.data if self.overlap.nnz else None
        _add_lines(votes.indptr, votes.cells, worth, np.ascontiguousarray(table, float), _width(table), out)
        return np.add(out, bias, out=out)

    def weighed(self, table: np.ndarray, bias: np.ndarray, runners_up: float) -> np.ndarray:
        """``by_row`` goes by the classes that votes name. Here a soft vote counts by its probabilities."""
        return self.by_row(table, bias)

    def by_vote(self, table: np.ndarray, factors: np.ndarray, runners_up: float) -> np.ndarray:
        """Each vote's part in ``weighed``, times its row's factor."""
        return table[self.discounted.indices] * (self.discounted.data * factors[vote_rows(self.votes)])[:, None]

    def slopes(self, table: np.ndarray) -> sparse.csr_array:
        """How ``weighed`` moves with each cell's entry for its own class, shape (rows, cells)."""
        return self.discounted

    def by_cell(self, mass: np.ndarray, table: np.ndarray | None = None, spare: int = 0) -> np.ndarray:
        """The sum of ``mass``, which has a line per row, over the rows that hold each cell; then ``spare`` empty lines.

        A set's members share it evenly or, for each class, as ``table`` makes each the likely one to be meant.
        """
        votes, lines = self.votes, np.ascontiguousarray(mass[:, None] if mass.ndim == 1 else mass, float)
        totals = np.zeros((len(votes.sources) * len(votes.classes) + spare, lines.shape[1]))
        if vote_count(votes) < COMPILED_FROM:
            totals[: len(totals) - spare] = self._rows_of_cells @ lines
        else:
            _add_to_cells(votes.indptr, votes.cells, lines, _width(lines), totals)
        return totals.reshape(-1, *mass.shape[1:])

    def softmax_by_cell(self, table: np.ndarray, bias: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        """``by_cell`` of each row's weight times its softmax of ``by_row``, and last their sum; no first class.

        It is a short cut through the bundles, and None where there are none or a product could overflow.
        """
        if self._bundles is None:
            return None
        (codes, values), scores = self._bundles, self._by_value(table, bias)
        scores = scores - scores[:, :1]
        if np.abs(scores).reshape(codes.shape[1], -1).max(axis=1).sum() > 600:
            return None
        totals = np.zeros_like(scores)
        _count(codes, weights, np.exp(scores).ravel(), (0,) * table.shape[1], totals.ravel())
        return np.vstack([values.by_cell(totals), totals[:_VALUES].sum(axis=0)])[:, 1:]

    @cached_property
    def discounted(self) -> sparse.csr_array:
        """What each vote counts for, shape (rows, cells)."""
        cast = indicators(self.votes)
        if not self.overlap.nnz:
            return cast
        between_cells = sparse.kron(self.overlap, sparse.eye_array(len(self.votes.classes)), format="csr")
        between_cells.eliminate_zeros()
        discounted = cast + cast * (cast @ between_cells)
        discounted.sort_indices()
        discounted.data = 1 / discounted.data
        return discounted

    @cached_property
    def _rows_of_cells(self) -> sparse.csc_array:
        return indicators(self.votes).T

    @property
    def worth(self) -> np.ndarray:
        """What each vote counts for, shape (votes,)."""
        return self.discounted.data

    @property
    def leanings(self) -> sparse.csr_array:
        """What each vote counts for on each class that it names, shape (rows, cells)."""
        return self.discounted

    @cached_property
    def _bundles(self) -> tuple[np.ndarray, "VoteSums"] | None:
        """Each row's byte for each bundle, and the sums over the votes that each byte stands for."""
        votes, (rows, sources) = self.votes, self.votes.shape
        pays = rows >= max(_BUNDLES_FROM_ROWS, 100 * sources) and 20 * len(votes.cells) >= rows * sources
        bundling = find_bundling(len(votes.classes), self.overlap) if pays else None
        if bundling is None:
            return None
        codes = np.zeros((rows, len(bundling.values) // _VALUES), np.uint8)
        _encode(votes.indptr, votes.cells, bundling.bundle, bundling.digit, codes)
        return codes, _ValueSums(bundling.values, self.overlap)

    def _by_value(self, table: np.ndarray, bias: np.ndarray | float) -> np.ndarray:
        assert self._bundles is not None
        scores = self._bundles[1].by_row(table)
        scores[:_VALUES] += bias
        return scores


class _ValueSums(VoteSums):
    _bundles = None


class SoftSums(VoteSums):
    """The same sums where some votes are soft or sets.

    A set is a hard vote whose class is hidden among the members, so its line is the log of the mean of their
    likelihoods. A soft vote gets the line of what it names, times its confidence. Its other probabilities count as in a
    weighted vote, times ``runners_up``, since the lines for classes that a source seldom names are mostly noise.
    """

    _bundles = None

    def __init__(self, votes: Votes, overlap: sparse.csr_array) -> None:
        super().__init__(votes, overlap)
        named = in_cells(votes, vote_layers(votes).named)
        # Votes that name the same cells are of one kind, and share a line.
        self._kind, kinds = pd.factorize(vote_kinds(votes) * len(votes.sources) + vote_sources(votes))
        example = np.empty(len(kinds), np.int64)
        example[self._kind] = np.arange(vote_count(votes))
        self._members, self._worth = evenly(named[example]), np.ones(vote_count(votes))
        if overlap.nnz:
            cast, k = in_rows(votes, named), len(votes.classes)
            repeated = (cast + cast * (cast @ sparse.kron(overlap, sparse.eye_array(k), format="csr"))).sorted_indices()
            self._worth = np.add.reduceat(evenly(named).data / repeated.data, named.indptr[:-1])
        self._cast, self._discounted = self._by_kind(np.ones(vote_count(votes))), self._by_kind(self._worth)

    def by_row(self, table: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
        return self._discounted @ self._lines(table) + bias

    def weighed(self, table: np.ndarray, bias: np.ndarray, runners_up: float) -> np.ndarray:
        return self._firm @ self._lines(table) + in_rows(self.votes, self._rest) @ _plain(runners_up * table) + bias

    def by_vote(self, table: np.ndarray, factors: np.ndarray, runners_up: float) -> np.ndarray:
        firm = self._lines(table)[self._kind] * self._firm.data[:, None]
        return (firm + self._rest @ _plain(runners_up * table)) * factors[vote_rows(self.votes), None]

    def slopes(self, table: np.ndarray) -> sparse.csr_array:
        members = self._members.tocoo()
        own = members.col % table.shape[1]
        members.data = (
            members.data * _likelihoods(table)[members.col, own] / np.exp(self._lines(table)[members.row, own])
        )
        return self._firm @ members.tocsr()

    def by_cell(self, mass: np.ndarray, table: np.ndarray | None = None, spare: int = 0) -> np.ndarray:
        if table is None:
            totals = self._members.T @ (self._cast.T @ mass)
        else:
            totals = _likelihoods(table) * (self._members.T @ (self._cast.T @ mass / np.exp(self._lines(table))))
        return np.concatenate([totals, np.zeros((spare, *mass.shape[1:]))])

    @property
    def worth(self) -> np.ndarray:
        return self._worth

    @cached_property
    def leanings(self) -> sparse.csr_array:
        named = scaled(vote_layers(self.votes).named, self._worth * vote_layers(self.votes).confidence)
        return in_rows(self.votes, in_cells(self.votes, named))

    def _lines(self, table: np.ndarray) -> np.ndarray:
        return np.log(self._members @ _likelihoods(table))

    def _by_kind(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, self._kind, self.votes.indptr), (len(self.votes), self._members.shape[0]))

    @cached_property
    def _firm(self) -> sparse.csr_array:
        return self._by_kind(self._worth * vote_layers(self.votes).confidence)

    @cached_property
    def _rest(self) -> sparse.csr_array:
        return in_cells(self.votes, scaled(vote_layers(self.votes).rest, self._worth))


def _width(table: np.ndarray) -> tuple[int, ...]:
    """A tuple's length is a constant to the compiler, which very short loops need. Empty stands for any width."""
    return (0,) * table.shape[1] if table.shape[1] <= 2 else ()


def _likelihoods(table: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(table, -300, 300))


def _plain(table: np.ndarray) -> np.ndarray:
    """Lines with one weight for each source: how far, on average, its own lines favour the class that they name."""
    k = table.shape[1]
    lines = table.reshape(-1, k, k)
    weight = (np.einsum("jvv->j", lines) - lines.sum(axis=(1, 2)) / k) / (k - 1)
    return (weight[:, None, None] * np.eye(k)).reshape(-1, k)


def vote_sums(votes: Votes, overlap: sparse.csr_array) -> VoteSums:
    return (VoteSums if is_hard(votes) else SoftSums)(votes, overlap)


def fingerprints(votes: Votes) -> np.ndarray:
    """64 bits that only rows with the same votes share, short of a chance too small to matter."""
    of_cell = pd.util.hash_array(np.arange(1, len(votes.sources) * len(votes.classes) + 1))
    running, of_vote = np.zeros(len(votes.cells) + 1, np.uint64), of_cell[votes.cells]
    if not is_hard(votes):
        shares = in_cells(votes, vote_shares(votes))
        mixed = pd.util.hash_array(of_cell[shares.indices] ^ shares.data.view(np.uint64))
        of_vote = np.add.reduceat(np.where(shares.data == 1, of_cell[shares.indices], mixed), shares.indptr[:-1])
    np.cumsum(of_vote, out=running[1:])
    return np.diff(running[votes.indptr])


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
    values = np.full((_GROUP * (bundle.max() // _GROUP + 1), _VALUES, len(slots)), -1, np.int16)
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
def _add_lines(
    indptr: np.ndarray, cells: np.ndarray, worth: np.ndarray | None, table: np.ndarray, width: tuple, out: np.ndarray
) -> None:
    k = uint64(len(width) or table.shape[1])
    out.fill(0)
    for first in range(0, len(out), STEP_ROWS):
        last = min(first + STEP_ROWS, len(out))
        start, steps, row = uint64(indptr[first]), row_steps(indptr, first, last), uint64(first)
        for vote in range(start, uint64(indptr[last])):
            row += steps[vote - start]
            cell, factor = uint64(cells[vote]), 1.0 if worth is None else worth[vote]
            for y in range(k):
                out[row, y] += factor * table[cell, y]


@kernel
def _add_to_cells(indptr: np.ndarray, cells: np.ndarray, mass: np.ndarray, width: tuple, totals: np.ndarray) -> None:
    k = uint64(len(width) or mass.shape[1])
    for first in range(0, len(mass), STEP_ROWS):
        last = min(first + STEP_ROWS, len(mass))
        chunk, steps, row = cells[indptr[first] : indptr[last]], row_steps(indptr, first, last), uint64(first)
        for vote in range(uint64(len(chunk))):
            row += steps[vote]
            cell = uint64(chunk[vote])
            for y in range(k):
                totals[cell, y] += mass[row, y]


@kernel
def _add(codes: np.ndarray, table: np.ndarray, classes: tuple[int, ...], out: np.ndarray) -> None:
    k = uint64(len(classes))
    for row in range(uint64(len(codes))):
        for y in range(k):
            total = 0.0
            for group in range(uint64(codes.shape[1] // _GROUP)):
                for member in range(_GROUP):
                    total += table[_line(codes, row, group, member) * k + y]
            out[row * k + y] = total


@kernel
def _count(
    codes: np.ndarray, weights: np.ndarray | None, odds: np.ndarray, classes: tuple[int, ...], totals: np.ndarray
) -> None:
    """Label each row by the product of its bundles' odds against the first class, and add that label to each bundle."""
    k, groups, label = uint64(len(classes)), uint64(codes.shape[1] // _GROUP), np.empty(len(classes))
    for row in range(uint64(len(codes))):
        total = 1.0
        for y in range(uint64(1), k):
            product = 1.0
            for group in range(groups):
                for member in range(_GROUP):
                    product *= odds[_line(codes, row, group, member) * k + y]
            label[y] = product
            total += product
        scale = (1.0 if weights is None else weights[row]) / total
        for y in range(uint64(1), k):
            share = label[y] * scale
            for group in range(groups):
                for member in range(_GROUP):
                    totals[_line(codes, row, group, member) * k + y] += share


@kernel
def _line(codes: np.ndarray, row: int, group: int, member: int) -> int:
    bundle = group * uint64(_GROUP) + uint64(member)
    return bundle * uint64(_VALUES) + codes[row, bundle]
