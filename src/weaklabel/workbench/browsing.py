"""Pick rows by a filter, and describe them for the page."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pydantic import BaseModel, NonNegativeInt

from weaklabel.analysis.display.excerpts import window
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.source_set import rule_matches
from weaklabel.tables.columns import matching
from weaklabel.text.regexes import mask
from weaklabel.votes.annotations import GoldAnnotations, on_rows, rows_with
from weaklabel.workbench.data import OpenTable
from weaklabel.workbench.editing import DRAFT, Draft, Preview, preview
from weaklabel.workbench.fitting import PageSuggestion
from weaklabel.workbench.session import Session, View

PAGE = 25
_LABELS_PAGE = 10
_MOST_CHARACTERS = 400  # of a cell in a list
_MOST_HIGHLIGHTED = 40  # sources on one page
Places = dict[tuple[int, str], list[tuple[int, int]]]  # by row and column


class RowQuery(BaseModel):
    text: str = ""
    label: str | None = None
    source: str | None = None
    subset: str | None = None
    suggestion: tuple[int, NonNegativeInt] | None = None  # the round that gave it, and its position
    only: Literal["", "conflict", "uncovered", "gold", "wrong", "new"] = ""
    uncertain: bool = False
    draft: Draft | None = None
    offset: NonNegativeInt = 0


class GoldQuery(BaseModel):
    text: str = ""
    use: Literal["", "training", "scoring"] = ""
    offset: NonNegativeInt = 0


def page(session: Session, query: RowQuery) -> dict[str, Any]:
    view = session.current()
    tried = preview(session, view, query.draft) if query.draft else None
    rows, paging = _paged(picked_rows(session, view, query, tried), query.offset, PAGE)
    return paging | {"rows": _described(session, view, rows, query, tried), "preview": tried and tried.figures}


def given_labels(session: Session, query: GoldQuery) -> dict[str, Any]:
    """The labels that were given here, the newest first. The model's are left out, as they would sway a review."""
    view = session.current()
    gold = session.gold(view)
    rows = np.array(gold.stored.oldest_first[::-1], int)
    if query.use:
        rows = rows[gold.for_scoring[rows] == (query.use == "scoring")]
    if query.text:
        rows = rows[_with_text(session.data, _columns(session.data, view, None), query.text)[rows]]
    rows, paging = _paged(rows, query.offset, _LABELS_PAGE)
    lines = [
        {
            "row": row,
            "cells": plain_cells(session.data, view, row, None if view.voting.task.has_spans else _MOST_CHARACTERS),
            "gold": gold.labels(row),
            "scoring": bool(gold.for_scoring[row]),
            "random": bool(gold.is_random[row]),
        }
        for row in rows.tolist()
    ]
    return paging | {"rows": lines}


def _paged(rows: np.ndarray, offset: int, size: int) -> tuple[np.ndarray, dict[str, Any]]:
    offset = min(offset, max(len(rows) - 1, 0) // size * size)
    return rows[offset : offset + size], {"total": len(rows), "offset": offset, "size": size}


def row_in_full(session: Session, row: int) -> dict[str, Any]:
    view, rows = session.current(), np.array([session.data.checked_row(row)])
    (found,) = _described(session, view, rows, RowQuery(), None, in_full=True)
    found["gold"] = session.gold(view).labels(row)
    if view.fit is None:
        return found | {"parts": None, "legend": ""}
    explanation = view.fit.explain(row)
    return found | {"parts": explanation.shown.astype(str).to_dict("split", index=False), "legend": explanation.legend}


def plain_cells(data: OpenTable, view: View, row: int, length: int | None = None) -> list[dict[str, Any]]:
    return [_cell(data, row, column, [], length) for column in _columns(data, view, None)]


def suggestion_of(view: View, key: tuple[int, int]) -> PageSuggestion:
    if view.advised is None or view.rounds[-1].number != key[0] or key[1] >= len(view.advised.suggestions):
        raise WeaklabelError("A newer fit has replaced that advice.")
    return view.advised.suggestions[key[1]]


def subset_rows(view: View) -> dict[str, np.ndarray]:
    """The mask of each subset that the rules name, or that the last full fit found."""
    found = {
        subset.name: subset.mask for subset in (view.advised.subsets if view.advised else ()) if not subset.is_named
    }
    return view.voting.subsets | found


def picked_rows(session: Session, view: View, query: RowQuery, tried: Preview | None) -> np.ndarray:
    voting, nothing = view.voting, np.zeros(view.voting.rows, bool)
    masks = [_only(view, session.gold(view).training, query.only, tried)]
    if query.text:
        masks.append(_with_text(session.data, _columns(session.data, view, tried), query.text))
    if query.label is not None:
        labels = view.fit.labels if view.fit else voting.annotations
        is_wanted = np.array([str(name) == query.label for name in voting.task.classes])
        masks.append(rows_with(labels[is_wanted[labels["label"].to_numpy()]], voting.rows))
    if query.source is not None:
        own = voting.by_source.get(query.source)
        masks.append(nothing if own is None else rows_with(own.annotations, voting.rows))
    if query.subset is not None:
        masks.append(subset_rows(view).get(query.subset, nothing))
    if query.suggestion is not None:
        masks.append(np.isin(np.arange(voting.rows), suggestion_of(view, query.suggestion).rows))
    rows = np.flatnonzero(np.all(masks, axis=0))
    return rows[np.argsort(-view.fit.doubt[rows], kind="stable")] if query.uncertain and view.fit else rows


def _only(view: View, gold: GoldAnnotations, kind: str, tried: Preview | None) -> np.ndarray:
    voting = view.voting
    everything = tried.rows["matched"] if tried else np.ones(voting.rows, bool)
    if kind == "conflict":
        return tried.rows["conflict"] if tried else voting.conflicting
    if kind in ("new", "uncovered"):
        return tried.rows["new"] if tried else ~voting.covered
    if kind == "wrong":
        votes = tried.votes if tried else voting.annotations
        is_draft = votes["source"] == DRAFT
        return _rows_against_gold(votes[is_draft] if is_draft.any() else votes, gold)
    return everything & gold.known if kind == "gold" else everything


def _rows_against_gold(votes: pd.DataFrame, gold: GoldAnnotations) -> np.ndarray:
    """A vote for one of several classes is right if any of them is."""
    votes = votes[gold.judges(votes)]
    votes = votes.assign(right=gold.confirms(votes))
    is_right = votes["right"].where(votes["weight"] == 1, votes.groupby(["row", "source"])["right"].transform("any"))
    return rows_with(votes[~is_right.to_numpy(bool)], len(gold.known))


def _with_text(data: OpenTable, columns: Sequence[str], text: str) -> np.ndarray:
    return np.any([_containing(data, column, text) for column in columns], axis=0)


@lru_cache(maxsize=16)
def _containing(data: OpenTable, column: str, text: str) -> np.ndarray:
    return mask(pc.match_substring(data.texts(column), text, ignore_case=True))


def _columns(data: OpenTable, view: View, tried: Preview | None) -> list[str]:
    sources = view.voting.sources
    by_subsets = [column for subset in sources.subsets for column in subset.rule.columns or ()]
    read = [*(tried.sources.columns if tried else ()), *sources.columns, *by_subsets]
    return data.shown(read, view.voting.task.column)


def _described(
    session: Session, view: View, rows: np.ndarray, query: RowQuery, tried: Preview | None, in_full: bool = False
) -> list[dict[str, Any]]:
    """The gold that is kept for scoring is left out, so that rules are not written to it."""
    data, voting, gold = session.data, view.voting, session.gold(view)
    wanted, columns = np.isin(np.arange(voting.rows), rows), _columns(data, view, tried)
    votes = on_rows(tried.votes if tried else voting.annotations, wanted)
    places = _matches(data, view, rows, columns, votes, query, tried)
    names = np.array([*voting.names, tried.sources.names[0] if tried else ""], object)
    votes = votes.assign(name=names[votes["source"].to_numpy()], draft=votes["source"] == DRAFT)
    cast = _by_row(view, votes, ["name", "present", "draft"])
    labels = _by_row(view, on_rows(view.fit.labels, wanted), ["probability"]) if view.fit else {}
    lengths = {column: None if in_full or column == voting.task.column else _MOST_CHARACTERS for column in columns}
    lengths |= {column: _MOST_CHARACTERS for column in data.columns if in_full and not matching(column, columns)}
    return [
        {
            "row": row,
            "cells": [_cell(data, row, column, places[row, column], most) for column, most in lengths.items()],
            "votes": cast.get(row, []),
            "labels": labels.get(row, []) if view.fit else None,
            "gold": None if gold.for_scoring[row] else gold.labels(row),
            "scoring": bool(gold.known[row] and gold.for_scoring[row]),
        }
        for row in rows.tolist()
    ]


def _by_row(view: View, annotations: pd.DataFrame, more: list[str]) -> dict[int, list[dict[Any, Any]]]:
    """Each with the name of its class, since positions shift when the classes are edited."""
    found = defaultdict(list)
    for line in annotations[["row", "label", "start", "end", *more]].to_dict("records"):
        line["label"] = str(view.voting.task.classes[line["label"]])
        found[line.pop("row")].append(line)
    return found


def _matches(
    data: OpenTable,
    view: View,
    rows: np.ndarray,
    columns: list[str],
    votes: pd.DataFrame,
    query: RowQuery,
    tried: Preview | None,
) -> Places:
    """Where the search text is, and what the rule in question matches, or else each rule that votes."""
    places: Places = defaultdict(list)
    suggestion = suggestion_of(view, query.suggestion) if query.suggestion else None
    chosen = query.source or (suggestion.source if suggestion else None)
    voters = (view.voting.names[at] for at in votes["source"].unique() if at != DRAFT)
    names = [name for name in voters if chosen in (None, name)][:_MOST_HIGHLIGHTED]
    shown = data.rows.take(rows.tolist())
    for one in [tried.sources] if tried else (view.voting.sources.only([name]) for name in names):
        for column in (column for column in columns if matching(column, one.columns)):
            for at, start, end in rule_matches(one, one.names[0], shown, column).itertuples(index=False):
                places[rows[at], column].append((int(start), int(end)))
    sought = [query.text] if query.text else suggestion.terms if suggestion else []
    for row, column, text in product(rows.tolist(), columns, sought):
        places[row, column] += (found.span() for found in re.finditer(re.escape(text), data.text(column, row), re.I))
    return places


def _cell(data: OpenTable, row: int, column: str, places: list[tuple[int, int]], length: int | None) -> dict[str, Any]:
    """Offsets count code points. A long text is cut around its first match."""
    text = data.text(column, row)
    start, end = window(text, min(places, default=(0, 0)), len(text) if length is None else length)
    before, after = "\u2026" if start > 0 else "", "\u2026" if end < len(text) else ""
    shift = start - len(before)
    matches = [(first - shift, last - shift) for first, last in places if first < end]
    return {"column": column, "text": before + text[start:end] + after, "matches": matches}
