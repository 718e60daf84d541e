"""Cut a table into chunks, and decide where each kind of source runs."""

import multiprocessing
import pickle
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import cache, lru_cache
from itertools import takewhile

import cloudpickle

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import SourceError
from weaklabel.sources.chunk import Job, Part
from weaklabel.sources.rows import Rows

_LARGEST_CHUNK = 16_384
_FIRST_CHUNK = 64
_CHUNK_SECONDS = 0.25  # keeps the progress bar moving, and few preprocessed rows in memory
_WORTH_PROCESSES_SECONDS = 5.0  # a worker takes a second or two to start


def run_all(job: Job, rows: Rows, n_jobs: int | None, advance: Callable[[int], object]) -> Iterator[Part]:
    """Every source's votes on every row; for each source, in row order."""
    groups: dict[str, dict] = {}
    for position, source in job.sources.items():
        groups.setdefault(source._runs_on, {})[position] = source
    done = 0
    for place, sources in groups.items():
        run = {"threads": _on_threads, "processes": _on_processes, "caller": _on_caller}[place]
        for part in run(job if len(groups) == 1 else replace(job, sources=sources), rows, n_jobs):
            advance((done + part.rows) // len(groups) - done // len(groups))
            done += part.rows
            yield part


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows about affinity and container limits

    return cpu_count()


def _workers(n_jobs: int | None) -> int:
    return _cores() if n_jobs is None or n_jobs == -1 else n_jobs


def _on_threads(job: Job, rows: Rows, n_jobs: int | None) -> Iterator[Part]:
    def run(start: int) -> Part:
        return job.run(rows._slice(start, start + _LARGEST_CHUNK), start)

    starts = range(0, len(rows), _LARGEST_CHUNK)
    yield from map(run, starts[:1])  # alone, so that the rules are compiled once
    if len(starts) > 1:
        with ThreadPoolExecutor(_workers(n_jobs)) as pool:
            yield from pool.map(run, starts[1:])


def _on_caller(job: Job, rows: Rows, n_jobs: int | None) -> Iterator[Part]:
    # Whole multiples of this many rows fill every batch and every concurrent call.
    unit = max((source.batch_size or 1) * source.concurrency for source in job.sources.values())
    waiting = any(source.concurrency > 1 for source in job.sources.values())
    start, size = 0, unit * max(8 if waiting else 1, _FIRST_CHUNK // unit)
    while start < len(rows):
        began = time.perf_counter()
        part = job.run(rows._slice(start, start + size), start)
        start += size
        if time.perf_counter() - began < _CHUNK_SECONDS / 2 and 2 * size <= _LARGEST_CHUNK:
            size *= 2
        yield part


def _on_processes(job: Job, rows: Rows, n_jobs: int | None) -> Iterator[Part]:
    sources = job.sources.values()
    # Processes would multiply a limit on concurrent calls, and a daemon may not start any.
    if n_jobs == 1 or multiprocessing.current_process().daemon or any(source.concurrency > 1 for source in sources):
        yield from _on_caller(job, rows, n_jobs)
    elif n_jobs is not None:
        size = min(_LARGEST_CHUNK // 4, len(rows) // (4 * _workers(n_jobs)) + 1)
        yield from _on_workers(_pickled(job), job, rows, 0, size, _workers(n_jobs))
    else:
        yield from _on_caller_until_slow(job, rows)


def _on_caller_until_slow(job: Job, rows: Rows) -> Iterator[Part]:
    """Start here, and move to processes if much computing remains. Time spent waiting does not count."""
    # A batch function usually wraps a model that has its own threads or a GPU.
    movable = not any(source.batch_size for source in job.sources.values())
    done, clock = 0, time.thread_time()
    for number, part in enumerate(_on_caller(job, rows, None)):
        done += part.rows
        per_row, clock = (time.thread_time() - clock) / part.rows, time.thread_time()
        yield part
        # The first chunk may have paid for loading something.
        if movable and number and per_row * (len(rows) - done) > _WORTH_PROCESSES_SECONDS and _cores() > 1:
            try:
                payload = _pickled(job)
            except WeaklabelError:
                movable = False
                continue
            size = int(min(_LARGEST_CHUNK, _CHUNK_SECONDS / per_row + 1))
            yield from _on_workers(payload, job, rows, done, size, _cores())
            return


def _pickled(job: Job) -> bytes:
    try:
        return cloudpickle.dumps(job)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
        raise WeaklabelError(f"The sources cannot be sent to other processes ({error}). Pass n_jobs=1.") from error


def _on_workers(payload: bytes, job: Job, rows: Rows, first: int, size: int, workers: int) -> Iterator[Part]:
    from joblib import Parallel, delayed

    declared = [source.columns for source in job.sources.values()]
    columns = None if None in declared else [name for names in declared for name in names or ()]
    failures: list[SourceError] = []
    tasks = (
        delayed(_work)(payload, rows._slice(start, start + size)._detached(columns), start)
        for start in takewhile(lambda _: not failures, range(first, len(rows), size))
    )
    try:
        # loky starts clean processes without importing the main script again, so that needs no guard.
        for part in Parallel(workers, backend="loky", batch_size=1, return_as="generator", max_nbytes=None)(tasks):
            if isinstance(part, Part):
                yield part
            else:
                failures.append(part)
    except BrokenExecutor as error:
        raise WeaklabelError(
            "A worker process died while applying the sources, perhaps for lack of memory. Try n_jobs=1."
        ) from error
    if failures:
        raise failures[0]


_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _work(payload: bytes, rows: Rows, start: int) -> Part | SourceError:
    try:
        return _unpickled(payload).run(rows, start)
    except SourceError as error:
        # Raised here, it would overtake the failures of earlier rows, and kill workers before they save their votes.
        error.add_note("".join(traceback.format_exception(error.__cause__)))
        return error
