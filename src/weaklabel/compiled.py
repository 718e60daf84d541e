"""Compiled loops, and running them over blocks of rows on several cores."""

import hashlib
import inspect
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import pairwise
from types import CodeType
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

    def __init__(self, function: Callable[..., object], allocates: bool) -> None:
        self._function, self._allocates = function, allocates
        # By these two, Numba compiles a helper as part of its caller, which is quicker than compiling it by itself too.
        self.py_func, self.targetoptions = function, {"inline": "never" if allocates else "always"}

    def _jit(self, **options: bool) -> Any:
        import numba

        options |= {"nogil": True, "no_cfunc_wrapper": True, "_nrt": self._allocates}
        return numba.njit(self._function, error_model="numpy", **options)

    @cached_property
    def _compiled(self) -> Any:
        compiled = self._jit()
        with suppress(RuntimeError):  # neither the package's folder nor the user's home can be written to
            compiled._cache = _disk_cache_class()(self._function, self._compiled_in)
        return compiled

    @cached_property
    def _compiled_in(self) -> str:
        """A digest of the kernels that this one calls and the constants that it reads, whatever file they are in."""
        digest = hashlib.sha256()
        for name in _global_names(self._function.__code__):
            value = self._function.__globals__.get(name)
            if isinstance(value, _Kernel) and value is not self:
                digest.update(inspect.getsource(value._function).encode() + value._compiled_in.encode())
            elif isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
                digest.update(repr(value.tolist() if isinstance(value, np.ndarray) else value).encode())
        return digest.hexdigest()

    @cached_property
    def _numba_type_(self) -> Any:
        """What Numba asks for when one kernel calls another. That version needs no entry from Python, and no cache."""
        self._as_helper = self._jit(no_cpython_wrapper=True)  # the type refers to it only weakly
        return self._as_helper._numba_type_

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self._compiled(*args, **named)


def _global_names(code: CodeType) -> list[str]:
    inner = [name for item in code.co_consts if isinstance(item, CodeType) for name in _global_names(item)]
    return [*code.co_names, *inner]


@cache
def _disk_cache_class() -> type:
    from numba.core.caching import FunctionCache

    class DiskCache(FunctionCache):
        """Numba's cache notices only changes to a function's own file, and raises if one of its files is damaged."""

        def __init__(self, function: Callable[..., object], compiled_in: str) -> None:
            super().__init__(function)
            self._compiled_in = compiled_in

        def _index_key(self, signature: object, codegen: object) -> tuple[object, str]:
            return super()._index_key(signature, codegen), self._compiled_in

        def load_overload(self, signature: object, context: object) -> object:
            try:
                return super().load_overload(signature, context)
            except Exception:  # unpickling a damaged file can raise anything
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, signature: object, compiled: object) -> None:
            with suppress(OSError, EOFError, pickle.UnpicklingError):  # a full disk only costs the next run its time
                super().save_overload(signature, compiled)

    return DiskCache


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk where that is possible, and release the interpreter lock."""
    return cast(Function, _Kernel(function, allocates=True))


def in_place_kernel(function: Function) -> Function:
    """A ``kernel`` that creates and returns no array. It counts no references, so it compiles in half the time."""
    return cast(Function, _Kernel(function, allocates=False))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small decompositions: after one, idle BLAS threads spin for 0.1 s on the cores that the next pass needs."""
    with _limiting, _native_pools().limit(limits=1, user_api="blas"):
        yield


def usable_cores() -> int:
    """The cores that this process may run on, or ``OMP_NUM_THREADS``, through which joblib and Dask limit a worker."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit) > 0:
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``work(item)`` for each item, in order, on all usable cores. It pays where ``work`` frees the interpreter."""
    threads = min(len(items), usable_cores())
    if threads <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def over_blocks(work: Callable[[int, int], Result], rows: int) -> list[Result]:
    """``work(start, stop)`` for each block, in order. Only ``rows`` sets them, so every machine rounds alike."""
    blocks = max(1, min(_MOST_BLOCKS, rows // _SMALLEST_BLOCK))
    edges = pairwise(rows * block // blocks for block in range(blocks + 1))
    return in_threads(lambda block: work(*block), list(edges))
