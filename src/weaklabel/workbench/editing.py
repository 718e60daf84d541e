"""A rule as it is being typed: its preview, saving it, and accepting advice."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from weaklabel.errors import WeaklabelError
from weaklabel.workbench.bench import Bench, View
from weaklabel.workbench.marks import judged, on_rows, rows_with
from weaklabel.workbench.reach import PLAIN_KINDS
from weaklabel.workbench.rules_file import Loaded
from weaklabel.workbench.rules_text import (
    blocks,
    fields_of,
    new_file,
    only_block,
    with_fields,
    with_unless,
)
from weaklabel.workbench.tasks.base import Tip
from weaklabel.workbench.voting import Part

_UNNAMED = "new rule"


class Draft(BaseModel):
    """``name`` and ``before`` are the source as it was opened. The form's ``fields`` are applied to ``text``."""

    name: str | None = None
    before: str = ""
    text: str
    fields: dict[str, str] | None = None

    @property
    def toml(self) -> str:
        return self.text if self.fields is None else with_fields(self.text, self.fields)


class Preview(NamedTuple):
    sources: Any  # a set of the one
    votes: pd.DataFrame  # on the rows that it matches, of all sources; its own have the position -1
    rows: dict[str, np.ndarray]  # masks: matched, new and conflict
    figures: dict[str, int]


def source_text(bench: Bench, name: str) -> dict[str, Any]:
    """A source's lines as they are on disk now. A source without lines of its own is edited with the whole file."""
    block = None if bench.rules.is_python else blocks(bench.rules.read().text).get(name)
    return {"text": None} if block is None else in_both_forms(block.text)


def in_both_forms(text: str) -> dict[str, Any]:
    block = only_block(text)
    fields = fields_of(block)
    others = [key for key in block.table if fields is not None and key not in fields]
    return {"text": text, "fields": fields, "others": others}


def preview(bench: Bench, view: View, draft: Draft) -> Preview:
    if draft.fields is not None and not draft.fields.get("name", "").strip():
        draft = draft.model_copy(update={"fields": draft.fields | {"name": _UNNAMED}})
    loaded, part = _tried(bench, view, draft.toml)
    if part is None:
        raise WeaklabelError("This kind of source has no preview. Save it to see what it does.")
    voting, own = view.voting, part.marks.assign(source=-1)
    matched = rows_with(own, voting.rows)
    others = on_rows(voting.marks, matched)
    if draft.name in voting.parts:
        others = others[others["source"] != voting.names.index(draft.name)]
    votes = pd.concat([own, others.drop(columns="conflict")], ignore_index=True)
    rows = {
        "matched": matched,
        "new": rows_with(own, voting.rows, voting.task.is_new(own, others)),
        "conflict": rows_with(own, voting.rows, voting.task.conflicts(votes)[: len(own)]),
    }
    checked = judged(own, bench.split(view).training)
    figures = {name: int(mask.sum()) for name, mask in rows.items()}
    figures |= {"judged": round(checked["weight"].sum()), "right": int(checked["right"].sum())}
    return Preview(loaded.sources, votes, rows, figures)


def save(bench: Bench, draft: Draft) -> dict[str, str]:
    """A source that would stop the run, as by reading a column that is not there, is refused."""
    text = draft.toml
    _tried(bench, bench.current(), text)
    with _unlocated(bench):
        return {"undo": bench.rules.save_source(draft.name, draft.before, text), "name": only_block(text).name}


def create(bench: Bench, text: str) -> None:
    with _unlocated(bench):
        bench.rules.save_file(text, "")


def accept(bench: Bench, tip: Tip) -> str:
    """Advice only adds, so it goes into the file as that is now. Returns a key for undoing it."""
    if tip.toml:
        with _unlocated(bench):
            return bench.rules.save_source(None, "", tip.toml)
    if not can_accept(bench, tip):
        raise WeaklabelError("This advice cannot be applied from the page. Change the source by hand.")
    assert tip.source is not None
    assert tip.unless is not None
    before = blocks(bench.rules.read().text)[tip.source].text
    with _unlocated(bench):
        return bench.rules.save_source(tip.source, before, with_unless(before, tip.unless))


def can_accept(bench: Bench, tip: Tip) -> bool:
    if bench.rules.is_python:
        return False
    block = blocks(bench.rules.read().text).get(tip.source or "")
    return bool(tip.toml or (tip.unless and block and block.kind == "rule"))


def _tried(bench: Bench, view: View, text: str) -> tuple[Loaded, Part | None]:
    """The source alone, and its votes unless it is a model or a prompt."""
    block, task = only_block(text), view.voting.task
    with _unlocated(bench):
        settings = new_file(task.name, list(task.classes), task.column)
        loaded = bench.rules.checked(f"{settings}\n{text}\n", bench.rules.read())
        return loaded, bench.voter.draft(loaded) if block.kind in PLAIN_KINDS else None


@contextmanager
def _unlocated(bench: Bench) -> Iterator[None]:
    """The message stands beside the rule, whose lines are not the file's."""
    try:
        yield
    except WeaklabelError as error:
        if place := re.match(rf"{re.escape(str(bench.rules.path))}(, line \d+)?( \(.*?\))?: ", str(error)):
            cause = str(error)[place.end() :]
            raise WeaklabelError(cause[:1].upper() + cause[1:]) from None
        raise
