"""Compiled loops, and running them over blocks of rows on several cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

_SMALLEST_BLOCK = 32_768
_MOST_BLOCKS = 8


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the interpreter lock."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def over_blocks(work: Callable[[int, int], Result], rows: int) -> list[Result]:
    """``work(start, stop)`` for each block of rows, in order.

    The blocks depend on the row count alone, so sums round the same way whatever the number of cores.
    """
    blocks = min(_MOST_BLOCKS, rows // _SMALLEST_BLOCK)
    if blocks < 2:
        return [work(0, rows)]
    edges = [rows * block // blocks for block in range(blocks + 1)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, edges[:-1], edges[1:]))
