"""Run the same work with today's code and with release 0.1, which comes from its commit in this clone."""

import atexit
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.speed.measure import isolated

COMMIT = "47b568c"
_TURNS = 3
Measured = tuple[Any, float]  # a result, and the peak MiB


@cache
def _unpacked() -> str:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    command = ["git", "archive", "--format=zip", f"{COMMIT}:src"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], check=True, stdout=subprocess.PIPE).stdout
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder


@contextmanager
def release() -> Iterator[None]:
    """Processes that start within this import release 0.1. This process should import nothing new meanwhile."""
    with patch.object(sys, "path", [_unpacked(), *sys.path]), patch.dict(os.environ, PYTHONPATH=_unpacked()):
        yield


def compare(work: Callable[..., Any], *args: Any, warm_up: Sequence[Any] | None = None) -> tuple[Measured, Measured]:
    """``isolated(work, *args)`` for today's code and for 0.1. The module of ``work`` must import under both.

    Each side first runs ``work(*warm_up)``, by default the same work, which leaves its compiled loops on disk. They
    then take turns, as a shared machine's speed drifts, and each keeps its best: a result starts with its seconds.
    """

    def both(*given: Any) -> tuple[Measured, Measured]:
        today = isolated(work, *given)
        with release():
            return today, isolated(work, *given)

    both(*(args if warm_up is None else warm_up))
    today, old = zip(*(both(*args) for _ in range(_TURNS)), strict=True)
    return min(today), min(old)


def command_seconds(arguments: Sequence[object], repeats: int = 1) -> float:
    """The best time of ``weaklabel ARGUMENTS``, from start to exit."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "weaklabel", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times)
