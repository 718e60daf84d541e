"""On a small table, most of a command's time goes to importing its libraries."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """For a command's own imports. It does nothing within a program that has loaded SciPy already.

    Modules last as long as the process, so the garbage collector need not walk them, now or at exit.
    """
    if "scipy" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
