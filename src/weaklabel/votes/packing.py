"""From a dense array of codes to the sparse layout, reading it once."""

import numpy as np
from numba import uint64

from weaklabel.compiled import kernel, over_blocks


@kernel
def _pack(codes: np.ndarray, classes: int, ends: np.ndarray, cells: np.ndarray) -> bool:
    at = highest = uint64(0)
    for row in range(uint64(codes.shape[0])):
        for source in range(uint64(codes.shape[1])):
            code = np.int64(codes[row, source])
            # Writing always and advancing on a vote avoids a branch that cannot be predicted.
            cells[at] = np.int64(source) * classes + code
            at += uint64(code >= 0)
            highest = max(highest, uint64(code + 1))  # a code below -1 wraps around
        ends[row] = at
    return highest <= uint64(classes)


@kernel
def count_cells(cells: np.ndarray, width: int) -> np.ndarray:
    """``np.bincount`` without its copy to 64 bits."""
    counts = np.zeros(width, np.int64)
    for at in range(len(cells)):
        counts[uint64(cells[at])] += 1
    return counts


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
    for start, stop, _ in blocks[1:]:
        indptr[start + 1 : stop + 1] += indptr[start]
    return indptr, np.concatenate([cells for _, _, cells in blocks])
