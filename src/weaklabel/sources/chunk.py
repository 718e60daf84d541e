"""Apply some sources to one chunk of rows. Threads, worker processes and the caller all run this."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.io.atomic import PathLike
from weaklabel.sources.base import FAILED, Outcome, Source, SourceError
from weaklabel.sources.cache import VoteCache
from weaklabel.sources.functions import FunctionSource
from weaklabel.sources.identity import row_keys, source_key
from weaklabel.sources.rows import Rows
from weaklabel.votes.classes import ABSTAIN, Classes
from weaklabel.votes.container import vote_place

_CACHED_MODEL_BATCH = 256  # what an interruption can lose, for a source that names no batch_size


class Failures(NamedTuple):
    rows: list[int]
    first: str


class Part(NamedTuple):
    rows: int
    keys: np.ndarray  # one per vote: row * width + source * classes + code
    failures: dict[str, Failures]


@dataclass(frozen=True)
class Job:
    sources: Mapping[int, Source]  # by position in the whole set
    classes: Classes
    width: int
    keep_going: bool
    first_row: int
    cache: Path | None = None
    cache_keys: Mapping[str, bytes] = field(default_factory=dict)

    @contextmanager
    def caching(self, cache: PathLike | None) -> Iterator["Job"]:
        """This job with a vote cache. Rules are left out: running one is quicker than looking it up."""
        if cache is None:
            yield self
            return
        costly = [source for source in self.sources.values() if source._runs_on != "threads"]
        keys = {source.name: source_key(source, self.classes) for source in costly}
        with VoteCache(Path(cache)):
            pass  # a file that is no cache is refused before any source is paid for
        yield replace(self, cache=Path(cache).absolute(), cache_keys=keys)
        for source in costly:
            if source_key(source, self.classes) != keys[source.name]:
                warnings.warn(
                    f"Source {source.name!r} changes a variable that it reads, so its cached votes are found again "
                    "only when that variable starts from the same value.",
                    WeaklabelWarning,
                    stacklevel=5,
                )

    def run(self, rows: Rows, start: int) -> Part:
        """The votes on ``rows``, which begin at position ``start`` of the table."""
        keys, failures = [], {}
        with ExitStack() as stack:
            cache = stack.enter_context(VoteCache(self.cache)) if self.cache and self._is_cached() else None
            for position, source in self.sources.items():
                codes, cause = self._outcome(source, rows, cache)
                if cause is not None:
                    failed = (np.flatnonzero(codes == FAILED) + start + self.first_row).tolist()
                    failures[source.name] = Failures(failed, _described(cause))
                    if not self.keep_going:
                        raise _error(source, failed[0], cause) from cause
                voted = (codes >= 0).nonzero()[0]
                if len(voted):
                    keys.append(voted * self.width + codes[voted] + (start * self.width + position * len(self.classes)))
        return Part(len(rows), np.concatenate(keys) if keys else np.empty(0, np.int64), failures)

    def _is_cached(self) -> bool:
        return any(source.name in self.cache_keys for source in self.sources.values())

    def _outcome(self, source: Source, rows: Rows, cache: VoteCache | None) -> Outcome:
        if cache is not None:
            return self._cached_outcome(source, rows, cache)
        if source.concurrency == 1 and len(rows) <= (source.batch_size or len(rows)):
            return source._outcome(rows, self.classes, self.keep_going)
        codes = np.full(len(rows), ABSTAIN, np.int16)
        return codes, self._fill(codes, source, rows, range(len(rows)), lambda positions, answers: None)

    def _cached_outcome(self, source: Source, rows: Rows, cache: VoteCache) -> Outcome:
        key, contents = self.cache_keys[source.name], rows._derive(row_keys, source.columns)
        key += b"+" * source._corrected_rows(rows)
        known = cache.get(key, contents)
        # Equal rows are asked about once.
        asked = {content: at for at, content in reversed(list(enumerate(contents))) if content not in known}

        def keep(positions: Sequence[int], answers: np.ndarray) -> None:
            votes = {contents[at]: code for at, code in zip(positions, answers.tolist(), strict=False)}
            known.update(votes)
            cache.put(key, {content: code for content, code in votes.items() if code != FAILED})

        cause = self._fill(np.empty(len(rows), np.int16), source, rows, sorted(asked.values()), keep)
        return np.array([known.get(content, ABSTAIN) for content in contents], np.int16), cause

    def _fill(
        self,
        codes: np.ndarray,
        source: Source,
        rows: Rows,
        positions: Sequence[int],
        keep: Callable[[Sequence[int], np.ndarray], None],
    ) -> Exception | None:
        """Ask about these rows call by call, handing each answer to ``keep``. Returns the earliest row's failure."""
        size = source.batch_size or (1 if isinstance(source, FunctionSource) else _CACHED_MODEL_BATCH)
        causes: dict[int, Exception] = {}

        def take(piece: Sequence[int], outcome: Outcome) -> bool:
            answers, cause = outcome
            codes[list(piece[: len(answers)])] = answers
            keep(piece, answers)
            if cause is not None and (not causes or piece[0] < min(causes)):
                causes[piece[0]] = cause
            return self.keep_going or not causes

        if isinstance(source, FunctionSource) and positions:
            source._inputs(rows)  # built before threads race to, so that all share one object per row
        pieces = (positions[at : at + size] for at in range(0, len(positions), size))
        _call_each(
            lambda piece: source._outcome(rows._take(piece), self.classes, self.keep_going), pieces, take, source
        )
        return causes[min(causes)] if causes else None


def _call_each(
    call: Callable[[Sequence[int]], Outcome],
    pieces: Iterator[Sequence[int]],
    take: Callable[[Sequence[int], Outcome], bool],
    source: Source,
) -> None:
    """Hand each call's outcome to ``take``, until that returns False. Calls in flight by then are not wasted."""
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
