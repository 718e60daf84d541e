"""Every per-source count, in one pass over packed votes."""

from typing import NamedTuple

import numpy as np

from weaklabel.compiled import kernel, over_blocks, uint64
from weaklabel.votes.container import (
    Votes,
    named_classes,
    row_starts,
    vote_cells,
    vote_codes,
    vote_count,
    vote_rows,
    vote_sizes,
    vote_sources,
    votes_per_row,
)
from weaklabel.votes.packing import STEP_ROWS, row_steps
from weaklabel.votes.tallies import has_sets, in_rows, names_class

_WORTH_COMPILING = 300_000  # votes


class SourceCounts(NamedTuple):
    """Numbers of votes, each of shape (sources, classes), by the class that was voted for.

    Where there are sets, one more column holds those.
    """

    cast: np.ndarray
    overlapping: np.ndarray  # another source voted on the row
    conflicting: np.ndarray  # no class is named by all the row's votes
    judged: np.ndarray  # the row has gold
    right: np.ndarray  # the vote names the row's gold


@kernel
def _count(starts: np.ndarray, cells: np.ndarray, codes: np.ndarray, gold: np.ndarray) -> np.ndarray:
    # A vote adds to one slot, by its row (alone, unanimous, split) and its gold (none, other, same).
    slots = np.zeros((len(codes), 3, 3), np.int64)
    for first in range(0, len(starts) - 1, STEP_ROWS):
        last = min(first + STEP_ROWS, len(starts) - 1)
        chunk, steps, row = cells[starts[first] : starts[last]], row_steps(starts, first, last), uint64(0)
        co_votes, so_far, previous = np.empty(last - first, np.uint8), 0, -1
        for vote in range(uint64(len(chunk))):
            code = codes[uint64(chunk[vote])]
            row += steps[vote]
            so_far = max(so_far, 1 + (code != previous)) * ((steps[vote] == 0) & (vote > 0))
            co_votes[row], previous = so_far, code
        truth, row = gold[first:last], uint64(0)
        for vote in range(uint64(len(chunk))):
            cell = uint64(chunk[vote])
            row += steps[vote]
            judged = (truth[row] >= 0) + np.int64(codes[cell] == truth[row]) if len(truth) else 0
            slots[cell, co_votes[row], uint64(judged)] += 1
    return slots


def source_counts(votes: Votes, gold: np.ndarray | None = None) -> SourceCounts:
    """``gold`` holds a code for each row, -1 where unknown."""
    if has_sets(votes) or vote_count(votes) < _WORTH_COMPILING:
        return _counts_by_masks(votes, np.full(len(votes), -1) if gold is None else gold)
    m, k = len(votes.sources), len(votes.classes)
    codes = np.tile(np.arange(k, dtype=np.int16), m)
    known = np.empty(0, np.int16) if gold is None else np.ascontiguousarray(gold, np.int16)
    starts, cells = row_starts(votes), vote_cells(votes)
    parts = over_blocks(lambda a, b: _count(starts[a : b + 1], cells, codes, known[a:b]), len(votes))
    slots = np.sum(parts, axis=0).reshape(m, k, 3, 3)
    by_co_votes, by_gold = slots.sum(axis=3), slots.sum(axis=2)
    return SourceCounts(
        by_co_votes.sum(axis=2),
        by_co_votes[..., 1:].sum(axis=2),
        by_co_votes[..., 2],
        by_gold[..., 1:].sum(axis=2),
        by_gold[..., 2],
    )


def _counts_by_masks(votes: Votes, gold: np.ndarray) -> SourceCounts:
    """Several times as slow as the compiled loop, but it takes sets, and has nothing to compile on a first run."""
    rows, row_sizes, classes = vote_rows(votes), votes_per_row(votes), len(votes.classes)
    shape = len(votes.sources), classes + has_sets(votes)
    slot = vote_sources(votes) * shape[1] + np.where(vote_sizes(votes) > 1, classes, vote_codes(votes))
    is_split = in_rows(votes, named_classes(votes)).toarray().max(axis=1) < row_sizes
    masks = rows >= 0, row_sizes[rows] > 1, is_split[rows], gold[rows] >= 0, names_class(votes, gold)
    return SourceCounts(*(np.bincount(slot[mask], minlength=np.prod(shape)).reshape(shape) for mask in masks))
