"""Every per-source count, in one pass over the votes."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from weaklabel.compiled import kernel, over_blocks
from weaklabel.votes.container import Votes, row_starts, vote_cells
from weaklabel.votes.packing import STEP_ROWS, row_steps


class SourceCounts(NamedTuple):
    """Numbers of votes, each of shape (sources, classes), by the class that was voted for."""

    cast: np.ndarray
    overlapping: np.ndarray  # another source voted on the row
    conflicting: np.ndarray  # another source voted for another class
    judged: np.ndarray  # the row has gold
    right: np.ndarray  # the vote is the row's gold


@kernel
def _count(starts: np.ndarray, cells: np.ndarray, codes: np.ndarray, gold: np.ndarray) -> np.ndarray:
    # A vote adds to one slot, by its row (alone, unanimous, split) and its gold (none, other, same).
    slots = np.zeros((len(codes), 3, 3), np.int64)
    for first in range(0, len(starts) - 1, STEP_ROWS):
        last = min(first + STEP_ROWS, len(starts) - 1)
        chunk, steps, row = cells[starts[first] : starts[last]], row_steps(starts, first, last), uint64(0)
        company, so_far, previous = np.empty(last - first, np.uint8), 0, -1
        for vote in range(uint64(len(chunk))):
            code = codes[uint64(chunk[vote])]
            row += steps[vote]
            so_far = max(so_far, 1 + (code != previous)) * ((steps[vote] == 0) & (vote > 0))
            company[row], previous = so_far, code
        truth, row = gold[first:last], uint64(0)
        for vote in range(uint64(len(chunk))):
            cell = uint64(chunk[vote])
            row += steps[vote]
            judged = (truth[row] >= 0) + np.int64(codes[cell] == truth[row]) if len(truth) else 0
            slots[cell, company[row], uint64(judged)] += 1
    return slots


def source_counts(votes: Votes, gold: np.ndarray | None = None) -> SourceCounts:
    """``gold`` holds a code for each row, -1 where unknown."""
    m, k = len(votes.sources), len(votes.classes)
    codes = np.tile(np.arange(k, dtype=np.int16), m)
    known = np.empty(0, np.int16) if gold is None else np.ascontiguousarray(gold, np.int16)
    starts, cells = row_starts(votes), vote_cells(votes)
    parts = over_blocks(lambda a, b: _count(starts[a : b + 1], cells, codes, known[a:b]), len(votes))
    slots = np.sum(parts, axis=0).reshape(m, k, 3, 3)
    by_company, by_gold = slots.sum(axis=3), slots.sum(axis=2)
    return SourceCounts(
        by_company.sum(axis=2),
        by_company[..., 1:].sum(axis=2),
        by_company[..., 2],
        by_gold[..., 1:].sum(axis=2),
        by_gold[..., 2],
    )


def share(part: np.ndarray, whole: np.ndarray | int) -> np.ndarray:
    """``part / whole``, and NaN where there is nothing to divide by."""
    return part / np.where(whole, whole, np.nan)
