"""Each source's votes, kept so that an edit reruns one source. No prompt is called here."""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import cloudpickle
import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.driver import task_of
from weaklabel.pipeline.source_set import SourceSet, apply_sources, rule_matches, with_sources
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.regions import OfferedRegions
from weaklabel.sources.rows import Rows
from weaklabel.sources.rules import Rule
from weaklabel.tables.partitions import in_memory
from weaklabel.tasks.base import Task
from weaklabel.votes.annotations import annotations_of, rows_with
from weaklabel.votes.long import TaskVotes
from weaklabel.workbench.data import OpenTable, WorkbenchSettings

_DRAFTS_KEPT = 4
_MOST_SECONDS = 10  # for a preview
_TRIAL_ROWS = 16, 256, 2_048
_TELLING_SECONDS = 0.1  # a shorter trial may be mostly overhead


class SourceVotes(NamedTuple):
    """What one source said."""

    votes: TaskVotes
    annotations: pd.DataFrame
    unasked: int  # rows on which a prompt has no answer yet
    failure: str  # under --on-error abstain


@dataclass(frozen=True, eq=False)
class Voting:
    """The votes of one version of the rules, and the rows of its named subsets."""

    task: Task
    sources: SourceSet
    by_source: dict[str, SourceVotes]
    subsets: dict[str, np.ndarray]
    rows: int

    @cached_property
    def names(self) -> list[str]:
        return list(self.by_source)

    @cached_property
    def votes(self) -> TaskVotes:
        if not self.by_source:
            return self.task.no_votes(self.rows)
        return self.task.join([own.votes for own in self.by_source.values()])

    @cached_property
    def annotations(self) -> pd.DataFrame:
        """In the order of the sources, each with whether it is ``contradicted``."""
        parts = [own.annotations for own in self.by_source.values()]
        joined = pd.concat(parts or [annotations_of([], [])], ignore_index=True)
        joined = joined.assign(source=np.repeat(np.arange(len(parts)), np.array(list(map(len, parts)), int)))
        return joined.assign(contradicted=self.task.contradicted(joined))

    @cached_property
    def covered(self) -> np.ndarray:
        return rows_with(self.annotations, self.rows)

    @cached_property
    def conflicting(self) -> np.ndarray:
        return rows_with(self.annotations.loc[self.annotations["contradicted"], ["row"]], self.rows)

    @cached_property
    def _settings(self) -> tuple[object, ...]:
        return self.names, self.task, self.sources.class_balance, self.sources.ordered, self.sources.catch_all

    def changes_from(self, other: "Voting") -> list[str]:
        """In words. There are none if the same fit serves both."""
        ours, theirs = self.by_source, other.by_source
        changes = {
            "added": [name for name in ours if name not in theirs],
            "changed": [name for name in ours if ours[name] is not theirs.get(name, ours[name])],
            "removed": [name for name in theirs if name not in ours],
        }
        words = [
            f"{verb} {names[0]}" if len(names) == 1 else f"{verb} {len(names)} sources"
            for verb, names in changes.items()
            if names
        ]
        has_same_subsets = self.subsets.keys() == other.subsets.keys() and all(
            np.array_equal(mask, other.subsets[name]) for name, mask in self.subsets.items()
        )
        if not has_same_subsets:
            words.append("changed the subsets")
        return words or ([] if self._settings == other._settings else ["changed the settings"])


class _KeptChunks(Rows):
    """Rules are applied one at a time and chunk by chunk. A chunk that is kept is split into words only once."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows.names, rows.column, len(rows))
        self._chunk = cache(rows.slice)

    def slice(self, start: int, stop: int) -> Rows:
        return self._chunk(start, stop)


class VoteKeeper:
    """Applies sources to the table, unless it has their votes already."""

    def __init__(self, data: OpenTable, settings: WorkbenchSettings) -> None:
        self._data, self._settings, self._lock = data, settings, threading.Lock()
        self._saved: dict[bytes, SourceVotes] = {}
        self._drafts: dict[bytes, SourceVotes] = {}
        self._for_rules = _KeptChunks(data.rows)

    def vote(self, sources: SourceSet, version: object, tell: Callable[[str], None]) -> Voting:
        """``version`` stands for the code of a Python file, whose sources cannot be compared one by one."""
        task, by_source, kept = self._task(sources), {}, {}
        for source in sources:
            key = _key(task, source if version is None else (version, source.name))
            own = self._saved.get(key) or self._drafts.get(key)
            if own is None:
                own = self._applied(with_sources(sources, [source]), self._counter(source.name, tell))
            by_source[source.name] = kept[key] = self._saved[key] = own
        self._saved = kept
        inside = OfferedRegions(sources.subsets).frame(self._data.table)
        subsets = {str(name): mask.to_numpy(bool) for name, mask in inside.items()}
        return Voting(task, sources, by_source, subsets, len(self._data))

    def draft(self, one: SourceSet) -> SourceVotes:
        """The votes of a set's one source, which is not saved yet."""
        key = _key(self._task(one), one.sources[0])
        own = self._saved.get(key) or self._drafts.get(key) or self._applied_in_time(one)
        with self._lock:
            self._drafts = dict([*self._drafts.items(), (key, own)][-_DRAFTS_KEPT:])
        return own

    def warm_up(self, column: str) -> None:
        """Load the compiled loops and split the texts into words, so that the first preview need not."""
        one = SourceSet([Rule("any", 0, column=column, keywords=["the"])], [0, 1])
        apply_sources(one, self._for_rules)
        rule_matches(one, "any", self._data.rows.take([0]), column)

    def forget(self, own: SourceVotes) -> None:
        self._saved = {key: kept for key, kept in self._saved.copy().items() if kept is not own}

    def _task(self, sources: SourceSet) -> Task:
        return task_of(sources).located(in_memory(self._data.table))

    def _applied_in_time(self, one: SourceSet) -> SourceVotes:
        """A regex takes linear time, yet a large one can take minutes on a chunk, which cannot be interrupted."""
        rows, deadline = self._data.rows, time.monotonic() + _MOST_SECONDS
        refusal = WeaklabelError(f"This rule needs over {_MOST_SECONDS} seconds. Simplify it, or add it in an editor.")

        def is_slow(size: int) -> bool:
            began = time.thread_time()
            apply_sources(one, rows.slice(0, size), on_error=self._settings.on_error)
            return time.thread_time() - began > max(_TELLING_SECONDS, _MOST_SECONDS * size / len(rows))

        def watch(done: int) -> None:
            if time.monotonic() > deadline:
                raise refusal

        if any(is_slow(size) and is_slow(size) for size in _TRIAL_ROWS if size < len(rows)):  # the first may compile
            raise refusal
        return self._applied(one, watch)

    def _counter(self, name: str, tell: Callable[[str], None]) -> Callable[[int], None]:
        done = 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            tell(f"Applying {name}: {done / len(self._data):.0%}")

        advance(0)
        return advance

    def _applied(self, one: SourceSet, progress: Callable[[int], None]) -> SourceVotes:
        cache, on_error = self._settings.cache, self._settings.on_error
        rows = self._for_rules if type(one.sources[0]) is Rule else self._data.rows
        with spending(0, cache) as account:
            votes, failures = apply_sources(one, rows, cache=cache, on_error=on_error, progress=progress)
            unasked = account.unasked.pop(one.names[0], 0)
            notes = list(account.warnings())
            account.unread.clear()  # the page shows these, so the account need not warn
            account.unfound.clear()
        for name, failed in failures.items():
            notes.append(f"{name!r} failed on {len(failed.rows):,} rows, first on row {failed.rows[0]}: {failed.first}")
        return SourceVotes(votes, task_of(one).vote_annotations(votes), unasked, " ".join(notes))


def _key(task: Task, definition: object) -> bytes:
    return hashlib.sha256(repr(task).encode() + cloudpickle.dumps(definition)).digest()
