"""Compiled loops that build the sparse layout from a dense array, and that walk it."""

import numpy as np

from weaklabel.compiled import in_threads, kernel, over_blocks, uint64

STEP_ROWS = 2_048  # how many rows a loop walks with one ``row_steps``
COMPILED_FROM = 20_000  # votes; with fewer, NumPy and SciPy are about as quick, and a first run need not compile
_PACKED_AT_ONCE = 2_048  # cells that stay in the nearest cache


@kernel
def _pack(codes: np.ndarray, classes: int, ends: np.ndarray, cells: np.ndarray) -> bool:
    """A few rows' cells are worked out in a loop that vectorises, and then those with votes are moved together."""
    width, rows = codes.shape[1], max(1, _PACKED_AT_ONCE // max(1, codes.shape[1]))
    first_cell = (np.arange(rows * width) % width * classes).astype(np.int32)
    cell, is_vote = np.empty_like(first_cell), np.empty(rows * width, np.uint8)
    at = highest = uint64(0)
    for first in range(0, len(codes), rows):
        flat = np.ascontiguousarray(codes[first : first + rows]).reshape(-1)
        for place in range(uint64(len(flat))):
            code = np.int64(flat[place])
            cell[place], is_vote[place] = first_cell[place] + code, code >= 0
            highest = max(highest, uint64(code + 1))  # a code below -1 wraps around
        place = uint64(0)
        for row in range(uint64(first), uint64(min(first + rows, len(codes)))):
            for _ in range(uint64(width)):
                # Writing always and advancing on a vote avoids a branch that cannot be predicted.
                cells[at] = cell[place]
                at += uint64(is_vote[place])
                place += uint64(1)
            ends[row] = at
    return highest <= uint64(classes)


def count_cells(cells: np.ndarray, width: int) -> np.ndarray:
    return np.bincount(cells, minlength=width) if len(cells) < COMPILED_FROM else _count_cells(cells, width)


@kernel
def _count_cells(cells: np.ndarray, width: int) -> np.ndarray:
    """``np.bincount`` without its copy to 64 bits."""
    counts = np.zeros(width, np.int64)
    for at in range(len(cells)):
        counts[uint64(cells[at])] += 1
    return counts


@kernel
def row_steps(indptr: np.ndarray, first: int, last: int) -> np.ndarray:
    """How many rows on each vote is from the one before, for one flat loop: a loop per row ends unpredictably."""
    steps = np.zeros(indptr[last] - indptr[first] + 1, np.uint16)
    for row in range(first + 1, last):
        steps[uint64(indptr[row] - indptr[first])] += 1
    return steps


def pack(codes: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray] | None:
    """``(indptr, cells)`` for a (rows, sources) array of signed integers, or None if a code is out of range."""
    indptr = np.zeros(len(codes) + 1, np.int64)

    def block(start: int, stop: int) -> tuple[int, int, np.ndarray] | None:
        room = np.empty(codes[start:stop].size + 1, np.int32)  # pages that are never written take no memory
        valid = _pack(codes[start:stop], classes, indptr[start + 1 : stop + 1], room)
        return (start, stop, room[: indptr[stop]]) if valid else None

    packed = over_blocks(block, len(codes))
    blocks = [part for part in packed if part is not None]
    if len(blocks) < len(packed):
        return None
    if len(blocks) == 1:
        return indptr, blocks[0][2].copy()
    offsets = np.cumsum([0, *(len(part) for _, _, part in blocks)])
    cells = np.empty(offsets[-1], np.int32)

    def place(at: int) -> None:
        start, stop, part = blocks[at]
        cells[offsets[at] : offsets[at + 1]] = part
        indptr[start + 1 : stop + 1] += offsets[at]

    in_threads(place, range(len(blocks)))
    return indptr, cells
