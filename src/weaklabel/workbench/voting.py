"""Each source's votes, kept so that an edit reruns one source. No prompt is called here."""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.rows import Rows
from weaklabel.sources.rules import Rule
from weaklabel.sources.source_set import SourceSet
from weaklabel.workbench.data import Data, Settings
from weaklabel.workbench.marks import rows_with, votes_of
from weaklabel.workbench.rules_file import Loaded
from weaklabel.workbench.tasks.base import Task

_DRAFTS_KEPT = 4
_MOST_SECONDS = 10  # for a preview
_TRIAL_ROWS = 16, 256, 2_048
_TELLING_SECONDS = 0.1  # a shorter trial may be mostly overhead


def task_of(loaded: Loaded) -> Task:
    """Only the module of the task at hand is loaded. It names its class ``TASK``."""
    module = import_module(f"weaklabel.workbench.tasks.{loaded.task}")
    return module.TASK(loaded.classes, loaded.column)


class Part(NamedTuple):
    """What one source said."""

    votes: Any
    marks: pd.DataFrame
    unasked: int  # rows on which a prompt has no answer yet
    failure: str  # under --on-error abstain


@dataclass(frozen=True, eq=False)
class Voting:
    """The votes of one version of the rules."""

    task: Task
    sources: Any
    parts: dict[str, Part]
    rows: int

    @cached_property
    def names(self) -> list[str]:
        return list(self.parts)

    @cached_property
    def votes(self) -> Any:
        return self.task.joined([part.votes for part in self.parts.values()])

    @cached_property
    def marks(self) -> pd.DataFrame:
        """In the order of the sources."""
        parts = [part.marks for part in self.parts.values()]
        marks = pd.concat(parts or [votes_of([], [])], ignore_index=True)
        marks = marks.assign(source=np.repeat(np.arange(len(parts)), np.array(list(map(len, parts)), int)))
        return marks.assign(conflict=self.task.conflicts(marks))

    @cached_property
    def covered(self) -> np.ndarray:
        return rows_with(self.marks, self.rows)

    @cached_property
    def conflicting(self) -> np.ndarray:
        return rows_with(self.marks, self.rows, self.marks["conflict"].to_numpy())

    def changes_from(self, other: "Voting") -> list[str]:
        """In words. There are none if the same fit serves both."""
        ours, theirs = self.parts, other.parts
        changes = {
            "added": [name for name in ours if name not in theirs],
            "changed": [name for name in ours if ours[name] is not theirs.get(name, ours[name])],
            "removed": [name for name in theirs if name not in ours],
        }
        found = [
            f"{verb} {names[0] if len(names) == 1 else f'{len(names)} sources'}"
            for verb, names in changes.items()
            if names
        ]
        return found or ["changed the order or the classes"] * ((self.names, self.task) != (other.names, other.task))


class _KeptChunks(Rows):
    """Rules are applied one at a time and chunk by chunk. A chunk that is kept is split into words only once."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows.names, rows.column, len(rows))
        self._chunk = cache(rows.slice)

    def slice(self, start: int, stop: int) -> Rows:
        return self._chunk(start, stop)


class Voter:
    def __init__(self, data: Data, settings: Settings) -> None:
        self._data, self._settings, self._lock = data, settings, threading.Lock()
        self._saved: dict[bytes, Part] = {}
        self._drafts: dict[bytes, Part] = {}
        self._for_rules = _KeptChunks(data.rows)

    def vote(self, loaded: Loaded, version: object, tell: Callable[[str], None]) -> Voting:
        """``version`` stands for the code of a Python file, whose sources cannot be compared one by one."""
        task, parts, kept = task_of(loaded), {}, {}
        for source in loaded.sources or ():
            key = _key(task, source if version is None else (version, source.name))
            if (part := self._saved.get(key) or self._drafts.get(key)) is None:
                part = self._applied(task, loaded.sources.only([source.name]), self._counter(source.name, tell))
            parts[source.name] = kept[key] = self._saved[key] = part
        self._saved = kept
        return Voting(task, loaded.sources, parts, len(self._data))

    def draft(self, loaded: Loaded) -> Part:
        """The votes of a set's one source, which is not saved yet."""
        task, (source,) = task_of(loaded), loaded.sources
        key = _key(task, source)
        part = self._saved.get(key) or self._drafts.get(key) or self._applied_in_time(task, loaded.sources)
        with self._lock:
            self._drafts = dict([*self._drafts.items(), (key, part)][-_DRAFTS_KEPT:])
        return part

    def warm_up(self, column: str) -> None:
        """Load the compiled loops and split the texts into words, so that the first preview need not."""
        one = SourceSet([Rule("any", 0, column=column, keywords=["the"])], [0, 1])
        one.votes_and_failures(self._for_rules)
        one.matches("any", self._data.rows.take([0]), column)

    def forget(self, part: Part) -> None:
        self._saved = {key: kept for key, kept in self._saved.copy().items() if kept is not part}

    def _applied_in_time(self, task: Task, one: Any) -> Part:
        """A regex takes linear time, yet a large one can take minutes on a chunk, which cannot be interrupted."""
        rows, deadline = self._data.rows, time.monotonic() + _MOST_SECONDS
        refusal = WeaklabelError(f"This rule needs over {_MOST_SECONDS} seconds. Simplify it, or add it in an editor.")

        def is_slow(size: int) -> bool:
            began = time.thread_time()
            one.votes_and_failures(rows.slice(0, size), on_error=self._settings.on_error)
            return time.thread_time() - began > max(_TELLING_SECONDS, _MOST_SECONDS * size / len(rows))

        def watch(done: int) -> None:
            if time.monotonic() > deadline:
                raise refusal

        if any(is_slow(size) and is_slow(size) for size in _TRIAL_ROWS if size < len(rows)):  # the first may compile
            raise refusal
        return self._applied(task, one, watch)

    def _counter(self, name: str, tell: Callable[[str], None]) -> Callable[[int], None]:
        done = 0

        def advance(rows: int) -> None:
            nonlocal done
            tell(f"Applying {name}: {(done := done + rows) / len(self._data):.0%}")

        advance(0)
        return advance

    def _applied(self, task: Task, one: Any, progress: Callable[[int], None]) -> Part:
        settings, rows = self._settings, self._for_rules if type(one.sources[0]) is Rule else self._data.rows
        with spending(0, settings.cache) as account:
            how = {"cache": settings.cache, "on_error": settings.on_error, "progress": progress}
            votes, failures = one.votes_and_failures(rows, **how)
            unasked = account.unasked.pop(one.names[0], 0)
            failure = " ".join(account.warnings())
            account.unread.clear()
            account.unfound.clear()
        for name, failed in failures.items():
            failure += f"{name!r} failed on {len(failed.rows):,} rows, first on row {failed.rows[0]}: {failed.first}"
        return Part(votes, task.marks(votes), unasked, failure)


def _key(task: Task, definition: Any) -> bytes:
    return hashlib.sha256(repr(task).encode() + cloudpickle.dumps(definition)).digest()
