"""Compiled loops, and running them over blocks of rows on several cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., object])
Item = TypeVar("Item")
Result = TypeVar("Result")

uint64: Any = np.uint64  # for kernels' indices: Numba checks a signed one for being negative

_SMALLEST_BLOCK = 32_768
_MOST_BLOCKS = 8

_native_pools = cache(ThreadpoolController)
_limiting = threading.RLock()  # overlapping limits would restore each other's value


class _Kernel:
    """Stands for a compiled function, so that a program that calls none does not load Numba."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    @cached_property
    def _compiled(self) -> Any:
        import numba

        jit = partial(numba.njit, self._function, nogil=True, error_model="numpy")
        try:
            return jit(cache=True)
        except RuntimeError:  # neither the package's folder nor the user's home can be written to
            return jit()

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks for when one kernel calls another."""
        return self._compiled._numba_type_

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self._compiled(*args, **named)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk where that is possible, and release the interpreter lock."""
    return cast(Function, _Kernel(function))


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
