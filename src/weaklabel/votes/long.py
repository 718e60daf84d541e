"""Votes in long form, a line each, for the tasks in which a source may say several things about one row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from weaklabel.votes.classes import Classes
from weaklabel.votes.container import Votes, check_sources

Readers: TypeAlias = Sequence[Sequence[str]]  # for each row, the sources whose silence there means "nothing"
Statements: TypeAlias = Mapping[str, Any]  # the user's ``accuracy`` by source, and ``class_balance`` by label


@dataclass(frozen=True)
class LongVotes:
    """The data frame that a task's label model takes, with what is needed to cut it into parts and join them again.

    ``frame`` is in order of ``row``. Its ``source`` is a category that lists the silent sources too.
    """

    frame: pd.DataFrame
    rows: int
    classes: Classes
    seen_by: Readers | None = None
    stated: Statements = field(default_factory=dict)

    def __len__(self) -> int:
        return self.rows

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.frame["source"].cat.categories)

    @property
    def readers(self) -> Readers:
        return [()] * self.rows if self.seen_by is None else self.seen_by

    @property
    def has_votes(self) -> np.ndarray:
        """Whether each row has a vote. To read a row and find nothing is a vote too."""
        voted = np.bincount(self.frame["row"], minlength=self.rows) > 0
        return voted if self.seen_by is None else voted | np.fromiter(map(bool, self.seen_by), bool, self.rows)

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> "LongVotes":
        picked = np.atleast_1d(np.arange(self.rows)[rows])
        first = np.searchsorted(self.frame["row"], picked, "left")
        counts = np.searchsorted(self.frame["row"], picked, "right") - first
        new_rows = np.repeat(np.arange(len(picked)), counts)
        lines = np.arange(len(new_rows)) + (first - (np.cumsum(counts) - counts))[new_rows]
        frame = self.frame.iloc[lines].assign(row=new_rows).reset_index(drop=True)
        seen_by = None if self.seen_by is None else [self.seen_by[row] for row in picked]
        return replace(self, frame=frame, rows=len(picked), seen_by=seen_by)


TaskVotes: TypeAlias = Votes | LongVotes  # both have a length, slices, classes, sources and has_votes


def stack_rows(parts: Sequence[LongVotes]) -> LongVotes:
    """The rows of several parts that have the same sources, one part after another."""
    starts = np.cumsum([0, *map(len, parts)])
    frames = [part.frame.assign(row=part.frame["row"] + start) for part, start in zip(parts, starts, strict=False)]
    seen_by = None if parts[0].seen_by is None else list(chain.from_iterable(part.readers for part in parts))
    return replace(parts[0], frame=pd.concat(frames, ignore_index=True), rows=int(starts[-1]), seen_by=seen_by)


def join_sources(parts: Sequence[LongVotes]) -> LongVotes:
    """The votes of several groups of sources on the same rows."""
    names = check_sources(name for part in parts for name in part.sources)
    frames = [part.frame.assign(source=part.frame["source"].cat.set_categories(names)) for part in parts]
    frame = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    frame = frame.sort_values("row", kind="stable", ignore_index=True)
    readers = [part.seen_by for part in parts if part.seen_by is not None]
    seen_by = [tuple(chain(*of_row)) for of_row in zip(*readers, strict=True)] if readers else None
    return replace(parts[0], frame=frame, seen_by=seen_by, stated=merged_statements(part.stated for part in parts))


def merged_statements(statements: Iterable[Statements]) -> Statements:
    """All that these say. Where they differ, the later holds."""
    merged: dict[str, dict[Any, float]] = {}
    for stated in statements:
        for name in ("accuracy", "class_balance"):
            if stated.get(name):
                merged[name] = merged.get(name, {}) | dict(stated[name])
    return merged
