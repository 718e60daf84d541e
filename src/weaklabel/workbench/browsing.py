"""Pick rows, by a filter or as the next to label, and describe them for the page."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pydantic import BaseModel, NonNegativeInt

from weaklabel.analysis.quoting import window
from weaklabel.errors import WeaklabelError
from weaklabel.tables.columns import matching
from weaklabel.text.regexes import mask
from weaklabel.workbench.bench import Bench, View
from weaklabel.workbench.data import Data
from weaklabel.workbench.editing import Draft, Preview, preview
from weaklabel.workbench.marks import Gold, judged, on_rows, rows_with
from weaklabel.workbench.tasks.base import Tip

PAGE = 25
_MOST_CHARACTERS = 400  # of a cell in a list
_MOST_HIGHLIGHTED = 40  # sources on one page
_QUEUED = 10
Places = dict[tuple[int, str], list[tuple[int, int]]]  # by row and column


class Query(BaseModel):
    text: str = ""
    label: int | None = None
    source: str | None = None
    tip: tuple[int, NonNegativeInt] | None = None  # the round that gave it, and its position
    only: Literal["", "conflict", "uncovered", "gold", "wrong", "new"] = ""
    uncertain: bool = False
    draft: Draft | None = None
    offset: NonNegativeInt = 0


class Turn(BaseModel):
    """Which rows to label next. ``query`` is for the queue ``filter``."""

    queue: Literal["random", "scoring", "uncertain", "filter"] = "random"
    skipped: list[NonNegativeInt] = []
    query: Query = Query()


def page(bench: Bench, query: Query) -> dict[str, Any]:
    view = bench.current()
    tried = preview(bench, view, query.draft) if query.draft else None
    rows = _picked(bench, view, query, tried)
    offset = min(query.offset, max(len(rows) - 1, 0) // PAGE * PAGE)
    shown = _described(bench, view, rows[offset : offset + PAGE], query, tried)
    return {"total": len(rows), "offset": offset, "size": PAGE, "rows": shown, "preview": tried and tried.figures}


def row_in_full(bench: Bench, row: int) -> dict[str, Any]:
    view = bench.current()
    (found,) = _described(bench, view, np.array([checked_row(bench, row)]), Query(), None, in_full=True)
    gold, parts = bench.split(view), view.fit.explain(row) if view.fit else None
    found["gold"] = (gold.scoring if found["scoring"] else gold.training).at(row)
    return found | {"parts": None if parts is None else parts.astype(str).to_dict("split", index=False)}


def to_label(bench: Bench, turn: Turn) -> list[dict[str, Any]]:
    """Without their votes or labels, which would sway whoever labels them."""
    view, (set_aside, others) = bench.current(), bench.data.draw
    gold = bench.split(view)
    free = ~(gold.training.known | gold.scoring.known)
    free[[row for row in turn.skipped if row < len(free)]] = False
    if turn.queue == "filter":
        order = _picked(bench, view, turn.query, None)
    elif turn.queue == "uncertain":
        order = others if view.fit is None else others[np.argsort(-view.fit.doubt[others], kind="stable")]
    elif turn.queue == "scoring":
        order = set_aside
    else:  # by turns, one for scoring and one for training
        order = np.append(np.column_stack([set_aside, others[: len(set_aside)]]), others[len(set_aside) :])
    columns, is_drawn = _columns(bench.data, view, None), turn.queue in ("random", "scoring")
    return [
        {"row": row, "drawn": is_drawn, "cells": [_cell(bench.data, row, column, [], None) for column in columns]}
        for row in order[free[order]][:_QUEUED].tolist()
    ]


def checked_row(bench: Bench, row: int) -> int:
    if not 0 <= row < len(bench.data):
        raise WeaklabelError(f"There is no row {row}: the data has rows 0 to {len(bench.data) - 1}.")
    return row


def tip_of(view: View, key: tuple[int, int]) -> Tip:
    if view.advised is None or view.rounds[-1].number != key[0] or key[1] >= len(view.advised.tips):
        raise WeaklabelError("A newer fit has replaced that advice.")
    return view.advised.tips[key[1]]


def _picked(bench: Bench, view: View, query: Query, tried: Preview | None) -> np.ndarray:
    voting, kept = view.voting, _only(view, bench.split(view).training, query.only, tried)
    if query.text:
        for_each = (_containing(bench.data, column, query.text) for column in _columns(bench.data, view, tried))
        kept = kept & np.any(list(for_each), axis=0)
    if query.label is not None:
        labels = view.fit.labels if view.fit else voting.marks
        kept = kept & rows_with(labels, voting.rows, labels["code"].to_numpy() == query.label)
    if query.source is not None:
        kept = kept & (query.source in voting.parts and rows_with(voting.parts[query.source].marks, voting.rows))
    if query.tip is not None:
        kept = kept & np.isin(np.arange(voting.rows), tip_of(view, query.tip).rows)
    rows = np.flatnonzero(kept)
    return rows[np.argsort(-view.fit.doubt[rows], kind="stable")] if query.uncertain and view.fit else rows


def _only(view: View, gold: Gold, kind: str, tried: Preview | None) -> np.ndarray:
    voting = view.voting
    everything = tried.rows["matched"] if tried else np.ones(voting.rows, bool)
    if kind == "conflict":
        return tried.rows["conflict"] if tried else voting.conflicting
    if kind in ("new", "uncovered"):
        return tried.rows["new"] if tried else ~voting.covered
    if kind == "wrong":
        votes = judged(tried.votes[tried.votes["source"] < 0] if tried else voting.marks, gold)
        is_whole = votes["weight"] == 1  # a vote for one of several classes is right if any is
        is_right = votes["right"].where(is_whole, votes.groupby(["row", "source"])["right"].transform("any"))
        return rows_with(votes, voting.rows, ~is_right.to_numpy(bool))
    return everything & gold.known if kind == "gold" else everything


@lru_cache(maxsize=16)
def _containing(data: Data, column: str, text: str) -> np.ndarray:
    return mask(pc.match_substring(data.texts(column), text, ignore_case=True))


def _columns(data: Data, view: View, tried: Preview | None) -> list[str]:
    sets = filter(None, [tried and tried.sources, view.voting.sources])
    return data.shown([column for sources in sets for column in sources.columns], view.voting.task.column)


def _described(
    bench: Bench, view: View, rows: np.ndarray, query: Query, tried: Preview | None, in_full: bool = False
) -> list[dict[str, Any]]:
    """The gold that is kept for scoring is left out, so that rules are not written to it."""
    data, voting, gold = bench.data, view.voting, bench.split(view)
    wanted, columns = np.isin(np.arange(voting.rows), rows), _columns(data, view, tried)
    votes = on_rows(tried.votes if tried else voting.marks, wanted)
    places = _matches(data, view, rows, columns, votes, query, tried)
    names = [*voting.names, tried.sources.names[0] if tried else ""]
    votes = votes.assign(name=np.array(names, object)[votes["source"].to_numpy()], draft=votes["source"] < 0)
    cast = _by_row(votes[["row", "name", "code", "start", "end", "present", "weight", "draft"]])
    labels = _by_row(on_rows(view.fit.labels, wanted)) if view.fit else {}
    lengths = {column: None if in_full or column == voting.task.column else _MOST_CHARACTERS for column in columns}
    lengths |= {column: _MOST_CHARACTERS for column in data.columns if in_full and not matching(column, columns)}
    return [
        {
            "row": row,
            "cells": [_cell(data, row, column, places[row, column], most) for column, most in lengths.items()],
            "votes": cast.get(row, []),
            "labels": labels.get(row, []) if view.fit else None,
            "gold": gold.training.at(row),
            "scoring": bool(gold.scoring.known[row]),
        }
        for row in rows.tolist()
    ]


def _by_row(marks: pd.DataFrame) -> dict[int, list[dict[Any, Any]]]:
    found = defaultdict(list)
    for mark in marks.to_dict("records"):
        found[mark.pop("row")].append(mark)
    return found


def _matches(
    data: Data,
    view: View,
    rows: np.ndarray,
    columns: list[str],
    votes: pd.DataFrame,
    query: Query,
    tried: Preview | None,
) -> Places:
    """Where the search text is, and what the rule in question matches, or else each rule that votes."""
    places: Places = defaultdict(list)
    tip = query.tip and tip_of(view, query.tip)
    chosen = query.source or (tip.source if tip else None)
    voters = (view.voting.names[at] for at in votes["source"].unique() if at >= 0)
    names = [name for name in voters if chosen in (None, name)][:_MOST_HIGHLIGHTED]
    page = data.rows.take(rows.tolist())
    for one in [tried.sources] if tried else (view.voting.sources.only([name]) for name in names):
        for column in (column for column in columns if matching(column, one.columns)):
            for at, start, end in one.matches(one.names[0], page, column).itertuples(index=False):
                places[rows[at], column].append((int(start), int(end)))
    sought = [query.text] if query.text else (tip.unless or {}).get("keywords", []) if tip else []
    for row, column, text in product(rows.tolist(), columns, sought):
        places[row, column] += (found.span() for found in re.finditer(re.escape(text), data.text(column, row), re.I))
    return places


def _cell(data: Data, row: int, column: str, places: list[tuple[int, int]], length: int | None) -> dict[str, Any]:
    """Offsets count code points. A long text is cut around its first match."""
    text = data.text(column, row)
    start, end = window(text, min(places, default=(0, 0)), len(text) if length is None else length)
    shown = "\u2026" * (start > 0) + text[start:end] + "\u2026" * (end < len(text))
    shift = start - (start > 0)
    return {"column": column, "text": shown, "matches": [(a - shift, b - shift) for a, b in places if a < end]}
