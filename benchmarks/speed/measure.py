"""What the speed benchmarks share: timing, peak memory, and the table they print.

Each benchmark module has ``rows() -> Iterator[Row]`` and ends in ``print_table(rows())``.
"""

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Row(NamedTuple):
    work: str
    target: str
    seconds: float
    peak_mib: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def best_time(work: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command_seconds(arguments: Sequence[object], repeats: int = 1) -> float:
    """The best time of ``weaklabel ARGUMENTS``, from start to exit."""
    return python_seconds(["-m", "weaklabel", *arguments], repeats)


def python_seconds(arguments: Sequence[object], repeats: int = 1) -> float:
    command = [sys.executable, *map(str, arguments)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def isolated(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """The result of ``work(*args)`` in a new process, and the peak MiB of that process or its largest child."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *args).result()


def _with_peak(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    result = work(*args)
    # Linux hands a parent's ru_maxrss down to its child, so our own peak is read from /proc.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return result, max(int(status["VmHWM"].split()[0]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024


def print_table(rows: Iterable[Row]) -> None:
    print("| Work | Target | Time | Peak memory | Peer | Ratio | Note |\n|---|---|---|---|---|---|---|")
    for row in rows:
        peer = f"{row.peer} {_seconds(row.peer_seconds)}" if row.peer_seconds else row.peer
        ratio = f"{row.peer_seconds / row.seconds:.1f}x" if row.peer_seconds else ""
        cells = row.work, row.target, _seconds(row.seconds), f"{row.peak_mib:,.0f} MiB", peer, ratio, row.note
        print("| " + " | ".join(cells) + " |", flush=True)


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"
