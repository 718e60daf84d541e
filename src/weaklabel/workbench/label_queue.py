"""Which rows to label next, and which of the random ones keep the score."""

from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, NonNegativeInt

from weaklabel.interchange.gold.store import Role
from weaklabel.tables.row_identity import counters
from weaklabel.workbench.browsing import RowQuery, picked_rows, plain_cells
from weaklabel.workbench.data import OpenTable
from weaklabel.workbench.session import Session

_QUEUED = 10
_SCORING_SHARE = 5  # one row in this many is set aside


class QueueRequest(BaseModel):
    """``query`` is for the queue ``filter``."""

    queue: Literal["random", "scoring", "uncertain", "filter"] = "random"
    skipped: list[NonNegativeInt] = []
    query: RowQuery = RowQuery()


def next_rows(session: Session, request: QueueRequest) -> list[dict[str, Any]]:
    """Without their votes or labels, which would sway whoever labels them."""
    view, (set_aside, others) = session.current(), random_order(session.data)
    gold = session.gold(view)
    is_free = ~gold.known
    is_free[[row for row in request.skipped if row < len(is_free)]] = False
    if request.queue == "filter":
        order = picked_rows(session, view, request.query, None)
    elif request.queue == "uncertain":
        order = others if view.fit is None else others[np.argsort(-view.fit.doubt[others], kind="stable")]
    elif request.queue == "scoring":
        is_free[[row for row, role in gold.stored.roles.items() if not role.for_scoring]] = False
        order = set_aside
    else:  # by turns, one for scoring and one for training
        order = np.append(np.column_stack([set_aside, others[: len(set_aside)]]), others[len(set_aside) :])
    is_drawn = request.queue in ("random", "scoring")
    rows = order[is_free[order]][:_QUEUED].tolist()
    return [{"row": row, "drawn": is_drawn, "cells": plain_cells(session.data, view, row)} for row in rows]


def drawn_role(data: OpenTable, row: int) -> Role:
    return Role(for_scoring=row in random_order(data)[0], is_random=True)


@lru_cache(maxsize=1)
def random_order(data: OpenTable) -> tuple[np.ndarray, np.ndarray]:
    """All rows in a random order: those that are set aside for scoring, and the others.

    The order comes from the rows' content, so the same rows are set aside after the data is shuffled or has grown.
    """
    numbering = counters(data.table, data.sheet_columns, len(data))
    names = [data.main] if data.main else [name for name in data.sheet_columns if name not in numbering]
    content = np.zeros(len(data), np.uint64)
    for name in names:
        content = pd.util.hash_array(content + pd.util.hash_array(data.texts(name).to_numpy(zero_copy_only=False)))
    copy_number = pd.Series(content).groupby(content).cumcount().to_numpy(np.uint64)
    order = np.argsort(pd.util.hash_array(content + copy_number), kind="stable")
    return order[: len(data) // _SCORING_SHARE], order[len(data) // _SCORING_SHARE :]
