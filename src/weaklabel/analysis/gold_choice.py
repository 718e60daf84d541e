"""Which rows are most worth labelling next."""

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case
from weaklabel.analysis.labels import lead
from weaklabel.votes.output import label_frame

POWER = 1.0
FLOOR = 0.0


def rows_to_label(case: Case, count: int, random_state: int | None) -> np.ndarray:
    """Rows without gold, drawn in proportion to the model's doubt. Any first part of the list is such a draw too.

    The most doubtful rows alone would be much alike, and gold also sets the class balance and the threshold.
    """
    doubt = (1 - lead(case.labels.proba)) ** POWER + 1e-9 + FLOOR
    waiting = np.random.default_rng(random_state).exponential(size=len(doubt)) / doubt
    order = np.argsort(waiting, kind="stable")
    return np.array(case.distinct(order[~case.known[order]], count), int)


def uncertain_rows(case: Case, count: int) -> np.ndarray:
    """Rows without gold, the closest calls first."""
    order = np.argsort(lead(case.labels.proba), kind="stable")
    return np.array(case.distinct(order[~case.known[order]], count), int)


def labelled_rows(case: Case, rows: np.ndarray) -> pd.DataFrame:
    """These rows of the table or, without one, their labels. The index is the table's."""
    if case.table is not None:
        return case.table.iloc[rows]
    frame = label_frame(case.labels.proba[rows], case.votes.classes, case.votes.has_votes[rows])
    return frame.set_axis(rows if case.votes.row_ids is None else case.votes.row_ids[rows])
