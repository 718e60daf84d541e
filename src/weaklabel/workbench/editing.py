"""Changes to the rules: a block as it is being typed, with its preview; accepted advice; and the classes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from weaklabel.errors import WeaklabelError, listing
from weaklabel.pipeline.source_set import SourceSet, with_sources
from weaklabel.storage.shared_files import Conflict
from weaklabel.tasks import task_named
from weaklabel.votes.annotations import on_rows, rows_with
from weaklabel.workbench.fitting import PageSuggestion
from weaklabel.workbench.rules.access_policy import PLAIN_KINDS
from weaklabel.workbench.rules.classes import with_added, with_descriptions, with_renamed
from weaklabel.workbench.rules.forms import fields_of, split_list, with_fields, with_unless
from weaklabel.workbench.rules.text import BlockKey, blocks, only_block, settings_text
from weaklabel.workbench.session import Session, View
from weaklabel.workbench.voting import SourceVotes

DRAFT = -1  # the position of a draft among the sources
_UNNAMED = "new rule"


class Draft(BaseModel):
    """``name``, ``subset`` and ``before`` are the block as it was opened. The form's ``fields`` apply to ``text``."""

    name: str | None = None
    subset: bool = False
    before: str = ""
    text: str
    fields: dict[str, str] | None = None

    @property
    def key(self) -> BlockKey | None:
        return None if self.name is None else BlockKey(self.name, self.subset)

    @property
    def toml(self) -> str:
        return self.text if self.fields is None else with_fields(self.text, self.fields)


class Preview(NamedTuple):
    sources: SourceSet  # of the draft alone; a subset stands there as a rule with its condition
    votes: pd.DataFrame  # of all sources, on the rows that it matches
    rows: dict[str, np.ndarray]  # masks: matched, new and conflict
    figures: dict[str, int]


def block_text(session: Session, key: BlockKey) -> dict[str, Any]:
    """A block's lines as they are on disk now. A source without lines of its own is edited with the whole file."""
    block = None if session.rules.is_python else blocks(session.rules.read().text).get(key)
    return {"text": None} if block is None else in_both_forms(block.text)


def in_both_forms(text: str) -> dict[str, Any]:
    block = only_block(text)
    fields = fields_of(block)
    others = [key for key in block.table if fields is not None and key not in fields]
    return {"text": text, "fields": fields, "others": others}


def preview(session: Session, view: View, draft: Draft) -> Preview:
    if draft.fields is not None and not draft.fields.get("name", "").strip():
        draft = draft.model_copy(update={"fields": draft.fields | {"name": _UNNAMED}})
    sources, tried = _tried(session, view, draft.toml)
    if tried is None:
        raise WeaklabelError("This kind of source has no preview. Save it to see what it does.")
    voting, gold, own = view.voting, session.gold(view).training, tried.annotations.assign(source=DRAFT)
    matched = rows_with(own, voting.rows)
    others = on_rows(voting.annotations, matched).drop(columns="contradicted")
    if only_block(draft.toml).key.is_subset:
        rows = {"matched": matched, "new": matched & ~voting.covered, "conflict": matched & voting.conflicting}
        return Preview(sources, others, rows, _counts(rows) | {"gold": int((matched & gold.known).sum())})
    if draft.name in voting.names and not draft.subset:
        others = others[others["source"] != voting.names.index(draft.name)]
    votes = pd.concat([own, others], ignore_index=True)
    rows = {
        "matched": matched,
        "new": rows_with(own[voting.task.is_new(own, others)], voting.rows),
        "conflict": rows_with(own[voting.task.contradicted(votes)[: len(own)]], voting.rows),
    }
    on_gold = {"judged": round(own["weight"][gold.judges(own)].sum()), "right": int(gold.confirms(own).sum())}
    return Preview(sources, votes, rows, _counts(rows) | on_gold)


def _counts(masks: dict[str, np.ndarray]) -> dict[str, int]:
    return {name: int(mask.sum()) for name, mask in masks.items()}


def save(session: Session, draft: Draft) -> str:
    """A block that would stop the run, as by reading a column that is not there, is refused. Returns the edit's key."""
    text = draft.toml
    _tried(session, session.current(), text)
    return session.rules.save_block(draft.key, draft.before, text)


def create(session: Session, task: str, classes: str, column: str | None) -> None:
    kind = task_named(task)
    with _unlocated(session):
        session.rules.create(settings_text(kind.name, split_list(classes), column if kind.has_spans else None))


def accept(session: Session, suggestion: PageSuggestion) -> str:
    """Advice only adds, so it goes into the file as that is now. Returns the edit's key."""
    if not can_accept(session, suggestion):
        raise WeaklabelError("This advice cannot be applied from the page. Change the source by hand.")
    if suggestion.source and suggestion.unless:
        own = BlockKey(suggestion.source)
        before = blocks(session.rules.read().text)[own].text
        key = session.rules.save_block(own, before, with_unless(before, suggestion.unless))
        description = f"Added an exception to {suggestion.source}"
    else:
        key = session.rules.save_block(None, "", suggestion.toml)
        description = f"Added the rule {only_block(suggestion.toml).key.name}"
    edit = session.rules.edits[key]
    edit.description, edit.suggestion = description, {"text": suggestion.text, "toml": added_lines(suggestion)}
    return key


def can_accept(session: Session, suggestion: PageSuggestion) -> bool:
    if session.rules.is_python:
        return False
    if not suggestion.unless:
        return bool(suggestion.toml)
    block = blocks(session.rules.read().text).get(BlockKey(suggestion.source or ""))
    return block is not None and block.kind == "rule"


def added_lines(suggestion: PageSuggestion) -> str:
    """What accepting the advice adds to the file."""
    return (
        with_unless("[[rule]]", suggestion.unless).partition("\n")[2] if suggestion.unless else suggestion.toml.strip()
    )


def change_classes(session: Session, before: list[str], after: list[str], descriptions: dict[str, str]) -> str:
    """Rename classes, add others at the end, and describe some. The stored gold follows. Returns the edit's key."""
    session.follow()
    session.labelling.wait()
    version, task, keeper = session.rules.read(), session.current().voting.task, session.gold_keeper
    if before != list(map(str, task.classes)):
        raise Conflict("The classes have been changed elsewhere. Close this, and open it again.")
    after = [name.strip() for name in after]
    if len(after) < len(before) or not all(after):
        raise WeaklabelError("Every class needs a name. To remove one, edit the whole file.")
    renames, added = {old: new for old, new in zip(before, after, strict=False) if old != new}, after[len(before) :]
    text = with_descriptions(
        with_added(with_renamed(version.text, dict(zip(before, after, strict=False))), added), descriptions
    )
    columns = keeper.columns_naming(task, list(renames))
    if columns:
        raise WeaklabelError(f"The data's column {listing(columns)} uses the old name. Rename the class there first.")
    key = session.rules.save_file(text, version.id, "Changed the classes")
    keeper.carry_over(task, renames, added)
    changed = replace(task, classes=tuple(after))
    session.rules.edits[key].after_undo = lambda: keeper.carry_over(changed, {new: old for old, new in renames.items()})
    return key


def carry_over(session: Session, renames: dict[str, str]) -> None:
    """Give stored gold that names former classes the names of present ones."""
    task, keeper = session.current().voting.task, session.gold_keeper
    former = keeper.former_classes(task)
    if not (set(renames) <= set(former) and set(renames.values()) <= set(map(str, task.classes))):
        raise Conflict("The classes or the gold have been changed elsewhere, so nothing was carried over.")
    keeper.carry_over(replace(task, classes=(*task.classes, *former)), renames)


def _tried(session: Session, view: View, text: str) -> tuple[SourceSet, SourceVotes | None]:
    """The block alone, and its votes unless it is a model or a prompt."""
    block, task = only_block(text), view.voting.task
    with _unlocated(session):
        sources = session.rules.checked(f"{settings_text(task.name, list(task.classes), task.column)}\n{text}\n")
        if sources.subsets:
            rule = copy(sources.subsets[0].rule)
            rule.label = task.classes[0]
            sources = with_sources(sources, [rule])
        return sources, session.vote_keeper.draft(sources) if block.kind in PLAIN_KINDS else None


@contextmanager
def _unlocated(session: Session) -> Iterator[None]:
    """For a message that stands beside the text which it is about, whose lines are not the file's."""
    try:
        yield
    except WeaklabelError as error:
        place = re.match(rf"{re.escape(str(session.rules.path))}(, line \d+)?( \(.*?\))?: ", str(error))
        if place is None:
            raise
        cause = str(error)[place.end() :]
        raise WeaklabelError(cause[:1].upper() + cause[1:]) from None
