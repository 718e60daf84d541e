"""From a dense array of codes to the sparse layout, in two quick passes."""

import numpy as np

from weaklabel.compiled import kernel, over_blocks


@kernel
def _count(codes: np.ndarray, classes: int, counts: np.ndarray) -> bool:
    valid = True
    for row in range(codes.shape[0]):
        count = 0
        for source in range(codes.shape[1]):
            code = codes[row, source]
            count += code >= 0
            valid &= (code >= -1) & (code < classes)
        counts[row] = count
    return valid


@kernel
def _fill(codes: np.ndarray, classes: int, cells: np.ndarray) -> None:
    at = 0
    for row in range(codes.shape[0]):
        for source in range(codes.shape[1]):
            if at == len(cells):
                return
            # Writing always and advancing on a vote avoids a branch that cannot be predicted.
            cells[at] = source * classes + codes[row, source]
            at += codes[row, source] >= 0


def pack(codes: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray] | None:
    """``(indptr, cells)`` for a (rows, sources) array of signed integers, or None if a code is out of range."""
    indptr = np.zeros(len(codes) + 1, np.int64)
    if not all(over_blocks(lambda a, b: _count(codes[a:b], classes, indptr[a + 1 : b + 1]), len(codes))):
        return None
    np.cumsum(indptr, out=indptr)
    cells = np.empty(indptr[-1], np.int32)
    over_blocks(lambda a, b: _fill(codes[a:b], classes, cells[indptr[a] : indptr[b]]), len(codes))
    return indptr, cells
