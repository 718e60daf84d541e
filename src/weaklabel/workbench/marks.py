"""One form for the votes, labels and gold of every task, so that they are counted and compared in one way.

A mark is a line of a data frame: ``row``, ``code`` (of a class), and ``start`` and ``end``, which are 0 unless it is a
span. A label also has its ``probability``. A vote also has its ``source``, by position, whether it says ``present`` or
absent, and a ``weight``: a vote for one of several classes is a mark for each, and their weights add up to 1.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

KEY = ["row", "code", "start", "end"]
Mark = tuple[int, int, int]  # code, start and end


def marks_of(row: Any, code: Any, start: Any = 0, end: Any = 0, **more: Any) -> pd.DataFrame:
    """From arrays of one length, or single values."""
    columns = {name: np.asarray(values, np.int64) for name, values in zip(KEY, (row, code, start, end), strict=True)}
    return pd.DataFrame({name: np.broadcast_to(values, len(row)) for name, values in (columns | more).items()})


def votes_of(row: Any, code: Any, start: Any = 0, end: Any = 0, **more: Any) -> pd.DataFrame:
    return marks_of(row, code, start, end, **{"source": 0, "present": True, "weight": 1.0} | more)


def rows_with(marks: pd.DataFrame, rows: int, kept: Any = slice(None)) -> np.ndarray:
    """Whether each row has one of the ``kept`` marks."""
    found = np.zeros(rows, bool)
    found[marks["row"].to_numpy()[kept]] = True
    return found


def on_rows(marks: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
    """The marks of the rows that a mask picks."""
    return marks[wanted[marks["row"].to_numpy()]]


def among(marks: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(marks[KEY]).isin(pd.MultiIndex.from_frame(others[KEY]))


class Gold(NamedTuple):
    known: np.ndarray  # for each row; it may be known to have no mark
    marks: pd.DataFrame  # with the columns of KEY alone

    @classmethod
    def of(cls, given: Mapping[int, Sequence[Mark]], rows: int) -> "Gold":
        known = np.zeros(rows, bool)
        known[list(given)] = True
        lines = np.array([(row, *mark) for row, marks in given.items() for mark in marks], np.int64).reshape(-1, 4)
        return cls(known, marks_of(*lines.T))

    def without(self, rows: np.ndarray) -> "Gold":
        return Gold(self.known & ~rows, on_rows(self.marks, ~rows))

    def over(self, other: "Gold") -> "Gold":
        """Both, and this one's where both know a row."""
        marks = pd.concat([self.marks, other.without(self.known).marks], ignore_index=True)
        return Gold(self.known | other.known, marks)

    def at(self, row: int) -> list[Mark] | None:
        if not self.known[row]:
            return None
        lines = self.marks.to_numpy()
        return sorted(map(tuple, lines[lines[:, 0] == row, 1:].tolist()))

    def is_like(self, other: "Gold") -> bool:
        return np.array_equal(self.known, other.known) and self.marks.equals(other.marks)


def judged(votes: pd.DataFrame, gold: Gold) -> pd.DataFrame:
    """The votes on rows with gold, each with whether it is ``right``."""
    votes = on_rows(votes, gold.known)
    return votes.assign(right=among(votes, gold.marks) == votes["present"].to_numpy())
