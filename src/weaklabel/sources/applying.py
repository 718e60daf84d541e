"""Apply sources to a table chunk by chunk: through the vote cache, and on threads, in worker processes or here."""

import multiprocessing
import pickle
import re
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import numpy as np
from scipy import sparse

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.sources.base import FAILED, Answers, Source, SourceError, as_codes, unpacked
from weaklabel.sources.identity import row_keys, source_key
from weaklabel.sources.rows import Rows
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.cache import Cache, open_cache
from weaklabel.storage.migrations.wrong_votes import misread_rows
from weaklabel.votes.classes import ABSTAIN, Classes
from weaklabel.votes.container import vote_place

_LARGEST_CHUNK = 16_384
_FIRST_CHUNK = 64
_CHUNK_SECONDS = 0.25  # keeps the progress bar moving, and few preprocessed rows in memory
_WORTH_PROCESSES_SECONDS = 5.0  # a worker takes a second or two to start
_CACHED_MODEL_BATCH = 256  # what an interruption can lose, for a source that names no batch_size


class Failures(NamedTuple):
    """The rows on which a source failed, and what went wrong on the first."""

    rows: list[int]
    first: str


class Part(NamedTuple):
    """The result of a job on one chunk of rows."""

    rows: int
    keys: np.ndarray  # one per hard vote: row * width + source * classes + code
    soft: list[tuple[np.ndarray, sparse.csr_array]]  # the other votes: row * sources + source, and their shares
    failures: dict[str, Failures]
    annotations: Sequence[tuple[int, np.ndarray]] = ()  # in place of those, for an ``AnnotatingJob``


@dataclass(frozen=True)
class VotingJob:
    """The work of applying some sources to any chunk of a table. It can be sent to another process."""

    sources: Mapping[int, Source]  # by position in the whole set
    classes: Classes
    width: int  # sources times classes, in the whole set
    keep_going: bool
    first_row: int
    cache: Path | None = None
    cache_keys: Mapping[str, bytes] = field(default_factory=dict)

    @contextmanager
    def caching(self, cache: PathLike | None) -> Iterator["VotingJob"]:
        """This job with a vote cache. Rules are left out: running one is quicker than looking it up."""
        if cache is None:
            yield self
            return
        costly = [source for source in self.sources.values() if source._runs_on not in ("threads", "server")]
        keys = {source.name: source_key(source, self.classes) for source in costly}
        with open_cache(cache):
            pass  # a file that is no cache is refused before any source is paid for
        yield replace(self, cache=Path(cache).absolute(), cache_keys=keys)
        for source in costly:
            if source_key(source, self.classes) != keys[source.name]:
                warnings.warn(
                    f"Source {source.name!r} changes a variable that it reads, so its cached votes are found again "
                    "only when that variable starts from the same value.",
                    WeaklabelWarning,
                    stacklevel=6,
                )

    def run(self, rows: Rows, start: int) -> Part:
        """The votes on ``rows``, which begin at position ``start`` of the table."""
        keys, soft, failures, k = [], [], dict[str, Failures](), len(self.classes)
        for position, codes in self._codes(rows, start, failures):
            if codes.dtype == object:
                codes, at, shares = unpacked(codes, k)
                soft.append(((at + start) * (self.width // k) + position, shares))
            voted = (codes >= 0).nonzero()[0]
            if len(voted):
                keys.append(voted * self.width + codes[voted] + (start * self.width + position * k))
        return Part(len(rows), np.concatenate(keys) if keys else np.empty(0, np.int64), soft, failures)

    def _codes(self, rows: Rows, start: int, failures: dict[str, Failures]) -> Iterator[tuple[int, np.ndarray]]:
        """Each source's position and codes. The rows that it fails on are added to ``failures``, or else raised."""
        is_cached = any(source.name in self.cache_keys for source in self.sources.values())
        with open_cache(self.cache if is_cached else None) as cache:
            for position, source in self.sources.items():
                codes, cause = self._cached(source, rows, cache) if is_cached else self._asked(source, rows)
                if cause is not None:
                    failed = (np.flatnonzero(codes == FAILED) + start + self.first_row).tolist()
                    failures[source.name] = Failures(failed, _described(cause))
                    if not self.keep_going:
                        raise _error(source, failed[0], cause) from cause
                yield position, codes

    def _asked(self, source: Source, rows: Rows) -> Answers:
        if source._runs_on == "server" or (source.concurrency == 1 and len(rows) <= (source.batch_size or len(rows))):
            return source._outcome(rows, self.classes, self.keep_going)
        codes = np.full(len(rows), ABSTAIN, object)
        cause = self._ask(source, rows, range(len(rows)), codes.put)
        return as_codes(codes.tolist()), cause

    def _cached(self, source: Source, rows: Rows, cache: Cache) -> Answers:
        scope = self.cache_keys[source.name]
        if misread_rows(source, rows):
            scope += b"+"
        contents = row_keys(rows, source.columns)
        known = cache.get(contents, scope)
        # Equal rows are asked about once.
        asked = {content: at for at, content in reversed(list(enumerate(contents))) if content not in known}

        def keep(positions: Sequence[int], codes: np.ndarray) -> None:
            votes = {contents[at]: code for at, code in zip(positions, codes.tolist(), strict=True)}
            known.update(votes)
            cache.put({content: code for content, code in votes.items() if code != FAILED}, scope)

        cause = self._ask(source, rows, sorted(asked.values()), keep)
        return as_codes([known.get(content, ABSTAIN) for content in contents]), cause

    def _ask(self, source: Source, rows: Rows, positions: Sequence[int], keep: Callable[..., None]) -> Exception | None:
        """Ask about these rows call by call, handing positions and codes to ``keep``. Returns the earliest failure."""
        size = source.batch_size or (1 if source._runs_on == "processes" else _CACHED_MODEL_BATCH)
        causes: dict[int, Exception] = {}

        def take(piece: Sequence[int], answers: Answers) -> bool:
            codes, cause = answers
            keep(piece[: len(codes)], codes)
            if cause is not None and (not causes or piece[0] < min(causes)):
                causes[piece[0]] = cause
            return self.keep_going or not causes

        if positions:
            source._share(rows)
        pieces = (positions[at : at + size] for at in range(0, len(positions), size))
        _call_each(lambda piece: source._outcome(rows.take(piece), self.classes, self.keep_going), pieces, take, source)
        return causes[min(causes)] if causes else None


def _call_each(
    call: Callable[[Sequence[int]], Answers],
    pieces: Iterator[Sequence[int]],
    take: Callable[[Sequence[int], Answers], bool],
    source: Source,
) -> None:
    """Hand each call's answers to ``take``, until that returns False. Calls in flight by then are not wasted."""
    if source.concurrency == 1:
        all(take(piece, call(piece)) for piece in pieces)
        return
    with ThreadPoolExecutor(source.concurrency) as pool:
        flying = {pool.submit(call, piece): piece for piece in islice(pieces, source.concurrency)}
        try:
            while flying:
                done = wait(flying, return_when=FIRST_COMPLETED).done
                if not all([take(flying.pop(future), future.result()) for future in done]):  # noqa: C419
                    break
                flying |= {pool.submit(call, piece): piece for piece in islice(pieces, len(done))}
        finally:
            for future, piece in flying.items():
                if future.exception() is None:
                    take(piece, future.result())


def _described(cause: Exception) -> str:
    if isinstance(cause, WeaklabelError):
        return str(cause)
    mixes_text = isinstance(cause, TypeError) and re.search(r"'str' and '(int|float)'", str(cause))
    hint = ". Cells read from CSV are text: convert them, as in float(row.price)." if mixes_text else ""
    return f"It raised {type(cause).__name__}: {cause}{hint}"


def _error(source: Source, row: int, cause: Exception) -> SourceError:
    error = SourceError(f"{vote_place(source.name, row)}: {_described(cause)}")
    error.source, error.row = source.name, row
    return error


def run_all(job: VotingJob, rows: Rows, n_jobs: int | None, advance: Callable[[int], object]) -> Iterator[Part]:
    """Every source's votes on every row; for each source, in row order."""
    groups: dict[str, dict] = {}
    for position, source in job.sources.items():
        groups.setdefault(source._runs_on, {})[position] = source
    done = 0
    # Nothing is paid for until the other sources have worked.
    for place, sources in sorted(groups.items(), key=lambda group: group[0] == "server"):
        run = {"threads": _on_threads, "processes": _on_processes, "caller": _on_caller, "server": _on_caller}[place]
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


def _on_threads(job: VotingJob, rows: Rows, n_jobs: int | None) -> Iterator[Part]:
    def run(start: int) -> Part:
        return job.run(rows.slice(start, start + _LARGEST_CHUNK), start)

    starts = range(0, len(rows), _LARGEST_CHUNK)
    yield from map(run, starts[:1])  # alone, so that the rules are compiled once
    if len(starts) > 1:
        with ThreadPoolExecutor(_workers(n_jobs)) as pool:
            yield from pool.map(run, starts[1:])


def _on_caller(job: VotingJob, rows: Rows, n_jobs: int | None) -> Iterator[Part]:
    # Whole multiples of this many rows fill every batch and every concurrent call.
    unit = max((source.batch_size or 1) * source.concurrency for source in job.sources.values())
    waiting = any(source.concurrency > 1 for source in job.sources.values())
    start, size = 0, unit * max(8 if waiting else 1, _FIRST_CHUNK // unit)
    while start < len(rows):
        began = time.perf_counter()
        part = job.run(rows.slice(start, start + size), start)
        start += size
        if time.perf_counter() - began < _CHUNK_SECONDS / 2 and 2 * size <= _LARGEST_CHUNK:
            size *= 2
        yield part


def _on_processes(job: VotingJob, rows: Rows, n_jobs: int | None) -> Iterator[Part]:
    sources = job.sources.values()
    # Processes would multiply a limit on concurrent calls, and a daemon may not start any.
    if n_jobs == 1 or multiprocessing.current_process().daemon or any(source.concurrency > 1 for source in sources):
        yield from _on_caller(job, rows, n_jobs)
    elif n_jobs is not None:
        size = min(_LARGEST_CHUNK // 4, len(rows) // (4 * _workers(n_jobs)) + 1)
        yield from _on_workers(_pickled(job), job, rows, 0, size, _workers(n_jobs))
    else:
        yield from _on_caller_until_slow(job, rows)


def _on_caller_until_slow(job: VotingJob, rows: Rows) -> Iterator[Part]:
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


def _pickled(job: VotingJob) -> bytes:
    try:
        return cloudpickle.dumps(job)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
        raise WeaklabelError(f"The sources cannot be sent to other processes ({error}). Pass n_jobs=1.") from error


def _on_workers(payload: bytes, job: VotingJob, rows: Rows, first: int, size: int, workers: int) -> Iterator[Part]:
    from joblib import Parallel, delayed

    declared = [source.columns for source in job.sources.values()]
    columns = None if None in declared else [name for names in declared for name in names or ()]
    failures: list[SourceError] = []
    tasks = (
        delayed(_work)(payload, rows.slice(start, start + size).detached(columns), start)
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
