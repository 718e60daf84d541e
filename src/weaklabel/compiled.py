"""Compiled loops, and running them over blocks of rows on several cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., object])
Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALLEST_BLOCK = 32_768
_MOST_BLOCKS = 8

_native_pools = cache(ThreadpoolController)
_limiting = threading.RLock()  # overlapping limits would restore each other's value


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk where that is possible, and release the interpreter lock."""
    jit = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return cast(Function, jit(cache=True))
    except RuntimeError:  # neither the package's folder nor the user's home can be written to
        return cast(Function, jit())


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small decompositions: after one, idle BLAS threads spin for 0.1 s on the cores that the next pass needs."""
    with _limiting, _native_pools().limit(limits=1, user_api="blas"):
        yield


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, items))


def over_blocks(work: Callable[[int, int], Result], rows: int) -> list[Result]:
    """``work(start, stop)`` for each block, in order. Only ``rows`` sets them, so every machine rounds alike."""
    blocks = max(1, min(_MOST_BLOCKS, rows // _SMALLEST_BLOCK))
    edges = pairwise(rows * block // blocks for block in range(blocks + 1))
    return in_threads(lambda block: work(*block), list(edges))
