"""Any number of labels for each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.cells import read_labels
from weaklabel.tables.values import as_json
from weaklabel.workbench.marks import Mark
from weaklabel.workbench.tasks.marking import Marking


class MultiLabel(Marking):
    name = "multilabel"

    def conflicts(self, votes: pd.DataFrame) -> np.ndarray:
        """The row has votes both for the label and against it."""
        cells, present = self._cells(votes), votes["present"].to_numpy(bool)
        return np.isin(cells, cells[present]) & np.isin(cells, cells[~present])

    def is_new(self, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        return ~np.isin(self._cells(own), self._cells(others))

    def read_gold(self, cell: Any, text: str) -> list[Mark] | None:
        if not (found := read_labels(cell, self.classes)):
            return None
        if unjudged := [name for code, name in enumerate(self.classes) if code not in found]:
            raise WeaklabelError(
                f"This gold says nothing of {listing(unjudged)}, and the workbench takes only gold that lists all of "
                "a row's labels. Complete it or leave it blank; weaklabel label can use it as it is."
            )
        return [(code, 0, 0) for code in sorted(found) if found[code]]

    def gold_cell(self, marks: Sequence[Mark]) -> str:
        return as_json([str(self.classes[code]) for code, _, _ in marks])

    def answer(self, marks: Sequence[Mark]) -> dict[Any, bool]:
        return {name: (code, 0, 0) in marks for code, name in enumerate(self.classes)}

    def _cells(self, marks: pd.DataFrame) -> np.ndarray:
        return marks["row"].to_numpy() * len(self.classes) + marks["code"].to_numpy()


TASK = MultiLabel
