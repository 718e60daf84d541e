"""On a small table, most of a command's time goes to importing its libraries."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_STATS = "scipy.stats"


class _Deferred(ModuleType):
    """Stands in ``sys.modules`` until something is asked of it, and then gives way to the real module."""

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)


@contextmanager
def quick_imports() -> Iterator[None]:
    """For a command's own imports. It does nothing within a program that has loaded SciPy already.

    scikit-learn imports ``scipy.stats`` for one function that it seldom calls, and that takes as long as all else that
    it needs. SciPy loads the module when it is used after all. Modules last as long as the process, so the garbage
    collector need not walk them, now or at exit.
    """
    if "scipy" in sys.modules:
        yield
        return
    deferred = sys.modules[_STATS] = _Deferred(_STATS)
    gc.disable()
    try:
        yield
    finally:
        deferred.withdraw()
        gc.freeze()
        gc.enable()
