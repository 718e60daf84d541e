"""Spans in each row's text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.inspection.workbench.marks import Mark
from weaklabel.inspection.workbench.tasks.marking import Marking
from weaklabel.io.tables.values import as_json
from weaklabel.sources.cells import read_spans

_ROW = 2**32  # row * _ROW + offset orders the places of a whole table


class Tagging(Marking):
    name = "tagging"

    def conflicts(self, votes: pd.DataFrame) -> np.ndarray:
        """The span overlaps one with other edges or another label."""
        (starts, ends), codes = _places(votes), votes["code"].to_numpy()
        order = np.lexsort([codes, ends, starts])
        begins_run = np.diff(np.stack([starts, ends, codes])[:, order], prepend=-1).any(axis=0)
        distinct, found = order[begins_run], np.empty(len(votes), bool)
        found[order] = (_overlapping(votes.iloc[distinct], votes.iloc[distinct]) > 1)[np.cumsum(begins_run) - 1]
        return found

    def is_new(self, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        return _overlapping(own, others) == 0

    def read_gold(self, cell: Any, text: str) -> list[Mark] | None:
        """A span loses the spaces at its ends, as the votes' do."""
        if (spans := read_spans(cell, text, self.classes)) is None:
            return None
        quoted = ((code, start, end, text[start:end]) for start, end, code in spans)
        return sorted(
            {(code, b - len(own.lstrip()), a + len(own.rstrip())) for code, a, b, own in quoted if own.strip()}
        )

    def gold_cell(self, marks: Sequence[Mark]) -> str:
        return as_json([[start, end, str(label)] for start, end, label in self.answer(marks)])

    def answer(self, marks: Sequence[Mark]) -> list[tuple[int, int, Any]]:
        return [(start, end, self.classes[code]) for code, start, end in sorted(marks, key=lambda mark: mark[1:])]


def _places(spans: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    before = spans["row"].to_numpy() * _ROW
    return before + spans["start"].to_numpy(), before + spans["end"].to_numpy()


def _overlapping(spans: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """How many of the others each span overlaps: those that start before its end, less those that end by its start."""
    (starts, ends), (their_starts, their_ends) = _places(spans), map(np.sort, _places(others))
    return np.searchsorted(their_starts, ends) - np.searchsorted(their_ends, starts, "right")


TASK = Tagging
