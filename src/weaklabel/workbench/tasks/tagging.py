"""Spans in each row's text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.sources.cells import read_spans
from weaklabel.tables.values import as_json
from weaklabel.workbench.marks import Mark
from weaklabel.workbench.tasks.marking import Marking

_ROW = 2**32  # row * _ROW + offset orders the places of a whole table


class Tagging(Marking):
    name = "tagging"

    def conflicts(self, votes: pd.DataFrame) -> np.ndarray:
        """The span overlaps one with other edges or another label: its chain of overlaps is not all one span."""
        order = np.argsort(_places(votes)[0], kind="stable")
        starts, ends, codes = (values[order] for values in (*_places(votes), votes["code"].to_numpy()))
        begins_chain = starts >= np.maximum.accumulate(np.append(0, ends))[:-1]
        differs = np.any([np.diff(values, prepend=0) != 0 for values in (starts, ends, codes)], axis=0)
        chain, found = np.cumsum(begins_chain), np.empty(len(votes), bool)
        found[order] = np.bincount(chain, differs & ~begins_chain)[chain] > 0
        return found

    def is_new(self, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        """Every other span that starts before its end is over by its start."""
        (starts, ends), (their_starts, their_ends) = _places(own), map(np.sort, _places(others))
        return np.searchsorted(their_starts, ends) == np.searchsorted(their_ends, starts, "right")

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


TASK = Tagging
