"""Which rows are most worth labelling next."""

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case
from weaklabel.analysis.labels import lead
from weaklabel.votes.output import label_frame


def rows_to_label(case: Case, count: int, random_state: int | None) -> np.ndarray:
    """Rows without gold: half drawn in proportion to the model's doubt, and half evenly. So is any first part.

    The even half is needed because gold also sets the class balance and the threshold.
    """
    doubt = 1 - lead(case.labels.proba) + 1e-9
    waiting = np.random.default_rng(random_state).exponential(size=len(doubt)) / (doubt + doubt.mean())
    return _first_without_gold(case, waiting, count)


def uncertain_rows(case: Case, count: int) -> np.ndarray:
    """Rows without gold, the closest calls first."""
    return _first_without_gold(case, lead(case.labels.proba), count)


def _first_without_gold(case: Case, keys: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(keys, kind="stable")
    return np.array(case.distinct(order[~case.known[order]], count), int)


def labelled_rows(case: Case, rows: np.ndarray) -> pd.DataFrame:
    """These rows of the table or, without one, their labels. The index is the table's."""
    if case.table is not None:
        return case.table.iloc[rows]
    frame = label_frame(case.labels.proba[rows], case.votes.classes, case.votes.has_votes[rows])
    return frame.set_axis(rows if case.votes.row_ids is None else case.votes.row_ids[rows])
