"""How often each two votes meet on a row: the Gram matrix of the vote indicators."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from weaklabel.compiled import kernel, uint64
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.packing import row_steps
from weaklabel.votes.tallies import has_sets, indicators, vote_kinds

_WORDS = 64
_BITS_FROM_ROWS = 20_000  # below this, compiling costs more than it saves
_DENSE_FROM = 0.03  # the share of filled cells at which a dense product overtakes a sparse one
_BLOCK_ROWS = 4_096


@kernel
def _ones(word: int) -> int:
    # The compiler turns this classic sequence into one instruction.
    word -= (word >> uint64(1)) & uint64(0x5555555555555555)
    word = (word & uint64(0x3333333333333333)) + ((word >> uint64(2)) & uint64(0x3333333333333333))
    return (((word + (word >> uint64(4))) & uint64(0x0F0F0F0F0F0F0F0F)) * uint64(0x0101010101010101)) >> uint64(56)


@kernel
def _count_by_bits(indptr: np.ndarray, cells: np.ndarray, weight: float, column: np.ndarray, gram: np.ndarray) -> None:
    """The lower triangle. Cells that are not wanted have the spare column ``len(gram)``."""
    bits = np.empty((len(gram) + 1, _WORDS), np.uint64)
    for first in range(0, len(indptr) - 1, 64 * _WORDS):
        last = min(first + 64 * _WORDS, len(indptr) - 1)
        chunk, steps, at = cells[indptr[first] : indptr[last]], row_steps(indptr, first, last), uint64(0)
        bits.fill(0)
        for vote in range(uint64(len(chunk))):
            at += steps[vote]
            bits[column[uint64(chunk[vote])], at % uint64(_WORDS)] |= uint64(1) << (at // uint64(_WORDS))
        for a in range(len(gram)):
            for b in range(a + 1):
                both = uint64(0)
                for word in range(_WORDS):
                    both += _ones(bits[a, word] & bits[b, word])
                gram[a, b] += weight * both


def count_pairs(votes: Votes, cells: np.ndarray | None = None, weights: np.ndarray | None = None) -> np.ndarray:
    """Shape (cells, cells), by default for all of them. Each row counts for its weight. It adds up over batches."""
    rows, width = len(votes), len(votes.sources) * len(votes.classes)
    cells = np.arange(width) if cells is None else cells
    gram = np.zeros((len(cells), len(cells)))
    filled = len(votes.cells) / max(rows * width, 1)
    # A stream's rows fade by the batch, so their weights come in long runs.
    edges = [0, rows] if weights is None else np.r_[0, np.flatnonzero(np.diff(weights)) + 1, rows]
    by_bits = rows >= max(_BITS_FROM_ROWS, 8 * _WORDS * len(edges)) and filled >= _DENSE_FROM / 3
    if by_bits and not has_sets(votes):
        column = np.full(width, len(cells), np.uint32)
        column[cells] = np.arange(len(cells))
        for start, stop in pairwise(edges):
            weight = 1.0 if weights is None else float(weights[start])
            _count_by_bits(votes.indptr[start : stop + 1], votes.cells, weight, column, gram)
        return gram + np.tril(gram, -1).T
    matrix = indicators(votes)[:, cells] if len(cells) < width else indicators(votes)
    if weights is not None:
        matrix.data = matrix.data * np.repeat(np.sqrt(weights), np.diff(matrix.indptr))
    if filled < _DENSE_FROM:
        return (matrix.T @ matrix).toarray()
    room = np.empty((min(rows, _BLOCK_ROWS), len(cells)))  # shared, as fresh pages cost more than the product
    for start in range(0, rows, _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS].toarray(out=room[: rows - start])
        gram += block.T @ block
    return gram


def count_alike(votes: Votes, sources: np.ndarray) -> np.ndarray:
    """For each pair of these sources, the rows on which they name the same classes."""
    k = len(votes.classes)
    if not has_sets(votes):  # a class at a time, so that the table of pairs stays small however many there are
        return np.sum([count_pairs(votes, sources * k + code) for code in range(k)], axis=0)
    camp = np.unique(vote_kinds(votes) * len(votes) + vote_rows(votes), return_inverse=True)[1]
    members = sparse.csc_array((np.ones(len(camp)), (camp, vote_sources(votes))), (len(camp), len(votes.sources)))
    return (members[:, sources].T @ members[:, sources]).toarray()


def as_outcomes(gram: np.ndarray, k: int) -> np.ndarray:
    """The counts as if each vote were for one class, which tests of independence assume. Only sets are changed.

    A source that always names the same set can only fire or not, so it gets one cell; which of them changes no test.
    Any other set stands for a member drawn at random.
    """
    m = len(gram) // k
    own = np.einsum("icid->icd", gram.reshape(m, k, m, k))
    if not (own * (1 - np.eye(k))).any():
        return gram
    cast = own.sum(axis=2)
    is_constant = np.isclose(np.einsum("icc->i", own) * np.count_nonzero(cast, axis=1), cast.sum(axis=1), 1e-9, 0)
    moves = np.where(is_constant[:, None, None], np.eye(k)[cast.argmax(axis=1), None], np.eye(k))
    together = np.einsum("icjd,ice,jdf->iejf", gram.reshape(m, k, m, k), moves, moves, optimize=True)
    together[np.arange(m), :, np.arange(m)] = np.einsum("ic,ice->ie", cast, moves)[:, None] * np.eye(k)
    return together.reshape(gram.shape)
