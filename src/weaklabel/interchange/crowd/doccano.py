"""doccano's exports: a file for each member of a project, with every example in each."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.interchange.crowd.answers import Answers, as_ids, characters_before
from weaklabel.interchange.crowd.items import item_table
from weaklabel.interchange.crowd.triples import (
    answering_files,
    file_of_each_row,
    item_ids,
    read_fields,
    with_listed_items,
)
from weaklabel.sources.cells import literal
from weaklabel.tables.columns import find_name, matching
from weaklabel.tables.files import InputFiles
from weaklabel.tables.values import as_text
from weaklabel.tasks.base import Task
from weaklabel.votes.classes import match_key

_TEXT_COLUMNS = ("text", "data")  # as versions from 1.6 on, and earlier ones, name it
_JOINT = re.compile(r"(?<=.)#(?!#|$)")  # between the labels in a CSV cell; one may itself end in #, as C# does
_THOROUGH = 0.8  # the share of the rows marked by others that a member who went through all of them has marked too


def read_doccano(
    files: InputFiles, question: str | None, task: Task, gold: str | None, abstain: Sequence[str]
) -> Answers:
    """``question`` names the field of answers, where it is not the usual one for the task."""
    usual = ("entities", "label", "labels") if task.has_spans else ("label", "cats", "labels")
    first_names = [chunk.column_names for file in files.files for chunk in [next(files.chunks(file), None)] if chunk]
    present = [name for name in usual if any(matching(name, names) for names in first_names)]
    question = question or next(iter(present), "label")
    answering = answering_files(files, [question])
    table = read_fields(answering, ["id", question, gold])
    item, question = (find_name(name, table.column_names) for name in ("id", question))
    text_columns = [column for name in _TEXT_COLUMNS for column in matching(name, table.column_names)]
    texts = as_text(table[text_columns[0]]).fill_null("").to_pylist() if text_columns else [""] * len(table)
    members, ids = file_of_each_row(answering), item_ids(table, item)
    rows = _rows(ids, texts, members)
    cells = [_cell(cell, text, task) for cell, text in zip(table[question].to_pylist(), texts, strict=True)]
    is_answer = _answered(np.array([cell not in (None, "", []) for cell in cells]), rows, members)
    labels = pd.Series(
        [cell if answered else None for cell, answered in zip(cells, is_answer, strict=True)], dtype=object
    )
    table = _with_first_ids(table.drop_columns([question]), item, rows, members)
    items = item_table(table, item, rows, members, gold, abstain)
    answers = Answers(items, item, pd.DataFrame({"row": rows, "source": members, "label": labels}))
    return with_listed_items(answers, pd.Index(answers.ids), files, answering)


def _rows(ids: pd.Series, texts: list[str], members: pd.Series) -> np.ndarray:
    """Each line's item. Separate installations number their examples differently, and then the text tells."""
    lines = pd.DataFrame({"id": ids, "text": [text.strip() for text in texts], "member": members})
    lines["copy"] = lines.groupby(["member", "text"]).cumcount()
    by_text = lines.groupby(["text", "copy"], sort=False).ngroup().to_numpy()
    by_id = pd.factorize(ids)[0]
    is_one_text_an_id = lines.groupby("id")["text"].nunique().max() == 1
    has_texts = lines["text"].ne("").all()
    return by_text if has_texts and (not is_one_text_an_id or by_text.max() < by_id.max()) else by_id


def _with_first_ids(table: pa.Table, item: str, rows: np.ndarray, members: pd.Series) -> pa.Table:
    """Where two items have one id, each id gets the name of its file before it."""
    ids = as_ids(table[item])
    if not ids.iloc[np.unique(rows, return_index=True)[1]].duplicated().any():
        return table
    named = [f"{member}:{number}" for member, number in zip(members, ids, strict=True)]
    return table.set_column(table.column_names.index(item), item, pa.array(named))


def _cell(cell: Any, text: str, task: Task) -> Any:
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        cell = literal(cell)
    if task.has_spans:
        return [_span(span, text) for span in cell] if isinstance(cell, list) else cell
    if isinstance(cell, str) and _JOINT.search(cell) and match_key(cell) not in map(match_key, task.classes):
        return _JOINT.split(cell)
    return cell


def _span(span: Any, text: str) -> Any:
    """With offsets in characters. doccano stores those of the browser, which counts UTF-16 units."""
    if isinstance(span, dict) and "start_offset" in span:
        span = [span["start_offset"], span.get("end_offset"), span.get("label")]
    if not isinstance(span, list) or len(span) < 2 or not all(isinstance(offset, int) for offset in span[:2]):
        return span
    return [characters_before(text, span[0]), characters_before(text, span[1]), *span[2:]]


def _answered(is_marked: np.ndarray, rows: np.ndarray, members: pd.Series) -> np.ndarray:
    """Whether each line is an answer. An example that a member never opened looks like one where they found nothing.

    So an empty list counts only against another member's marks, and only from a member who went through the examples.
    """
    marked_by_others = np.bincount(rows, is_marked)[rows] > is_marked
    member = pd.factorize(members)[0]
    kept_up = np.bincount(member, is_marked & marked_by_others) >= _THOROUGH * np.bincount(member, marked_by_others)
    return is_marked | (marked_by_others & kept_up[member])
