"""Votes as the tasks' models take them, a line each, with what a driver needs: parts of them, and parts joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.votes.classes import Classes
from weaklabel.votes.container import check_sources


@dataclass(frozen=True)
class LongVotes:
    """``frame`` is in order of ``row``, and its ``source`` is a category that lists the silent sources too."""

    frame: pd.DataFrame
    rows: int
    classes: Classes
    seen_by: Sequence[Sequence[str]] | None = None  # for each row, the sources whose silence there means "nothing"

    def __len__(self) -> int:
        return self.rows

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.frame["source"].cat.categories)

    @property
    def has_votes(self) -> np.ndarray:
        """To read a row and find nothing is a vote too."""
        voted = np.bincount(self.frame["row"], minlength=self.rows) > 0
        return voted if self.seen_by is None else voted | np.fromiter(map(bool, self.seen_by), bool, self.rows)

    def __getitem__(self, rows: Any) -> "LongVotes":
        rows = np.atleast_1d(np.arange(self.rows)[rows])
        first, stop = (np.searchsorted(self.frame["row"], rows, side) for side in ("left", "right"))
        row = np.repeat(np.arange(len(rows)), stop - first)
        lines = np.arange(len(row)) + (first - np.searchsorted(row, np.arange(len(rows))))[row]
        frame = self.frame.iloc[lines].assign(row=row).reset_index(drop=True)
        seen_by = None if self.seen_by is None else [self.seen_by[at] for at in rows]
        return LongVotes(frame, len(rows), self.classes, seen_by)

    def followed_by(self, parts: Sequence["LongVotes"]) -> "LongVotes":
        """With the rows of other parts, which have the same sources."""
        parts = [self, *parts]
        starts = np.cumsum([0, *map(len, parts)])
        frames = [part.frame.assign(row=part.frame["row"] + at) for part, at in zip(parts, starts, strict=False)]
        seen_by = None if self.seen_by is None else list(chain.from_iterable(part.readers for part in parts))
        return LongVotes(pd.concat(frames, ignore_index=True), int(starts[-1]), self.classes, seen_by)

    def beside(self, other: "LongVotes") -> "LongVotes":
        """With the votes of other sources on the same rows."""
        names = check_sources([*self.sources, *other.sources])
        frames = [part.frame.assign(source=part.frame["source"].cat.set_categories(names)) for part in (self, other)]
        frame = pd.concat(frames).sort_values("row", kind="stable", ignore_index=True)
        if self.seen_by is None and other.seen_by is None:
            return replace(self, frame=frame)
        seen_by = [(*ours, *theirs) for ours, theirs in zip(self.readers, other.readers, strict=True)]
        return replace(self, frame=frame, seen_by=seen_by)

    @property
    def readers(self) -> Sequence[Sequence[str]]:
        return [()] * self.rows if self.seen_by is None else self.seen_by
