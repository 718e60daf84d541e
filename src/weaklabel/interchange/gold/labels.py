"""Read the labels in gold files, for every task, and put each on its row of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.interchange.crowd.label_studio import AnnotatedItem, read_tasks
from weaklabel.interchange.gold.matching import LOST, by_partition, match_rows
from weaklabel.interchange.gold.sheets import GOLD, GoldSheet, cell_text, is_label_studio, read_sheet, unescaped
from weaklabel.interchange.studio_tasks import ROW_TEXT
from weaklabel.tables.columns import matching
from weaklabel.tables.conll import SPANS
from weaklabel.tables.files import read_table
from weaklabel.tables.partitions import Partitions, Table, take_rows
from weaklabel.votes.partitioned import has_gold

if TYPE_CHECKING:
    from weaklabel.tasks.base import Task


@dataclass(frozen=True)
class GoldLabels:
    """Some rows' gold. Each array has an entry for each label, and no row has two."""

    rows: np.ndarray  # positions in the whole data
    answers: np.ndarray  # in the task's own form
    for_scoring: np.ndarray  # no model may learn from these
    is_random: np.ndarray  # the others were picked for a reason, and so are no fair sample


class PlacedSheet(NamedTuple):
    """Each line of a sheet with its row, which may be ``LOST``, and its answer, if it has one and is not lost."""

    sheet: GoldSheet
    rows: np.ndarray
    answers: np.ndarray


def read_gold_files(
    paths: Sequence[Path],
    partitions: Partitions,
    task: "Task",
    *,
    encoding: str = "utf-8",
    gold_column: str | None = None,
) -> GoldLabels:
    """The gold in some tables or Label Studio exports. A warning counts the labels whose rows have left the data.

    ``task`` must know its classes and its column. ``encoding`` and ``gold_column`` are the data's.
    """
    sheets = []
    for path in paths:
        table = _label_studio_table(path, task) if is_label_studio(path) else _read(path, encoding)
        sheets.append(read_sheet(path, table, partitions.columns, [GOLD, gold_column or GOLD, task.output, SPANS]))
        if not sheets[-1].filled.any():
            remedy = "Submit annotations, and export" if is_label_studio(path) else f"Fill in {GOLD!r}, and save"
            raise WeaklabelError(f"{path} holds no gold. {remedy} it.")
    found = match_rows(sheets, [sheet.filled for sheet in sheets], partitions)
    placed = [place(sheet, rows, partitions, task) for sheet, rows in zip(sheets, found, strict=True)]
    for each in placed:
        _tell_of_lost(each)
    return merged(placed, task)


def place(
    sheet: GoldSheet, rows: np.ndarray, partitions: Partitions, task: "Task", failures: list[str] | None = None
) -> PlacedSheet:
    """Read the answers of lines that are on these ``rows``. A bad one is an error, unless ``failures`` collects it."""
    rows, texts = rows.copy(), _texts(rows, partitions, task)
    if task.column and matching(task.column, sheet.cells.columns):  # offsets do not survive an edit
        for line, copy in enumerate(task.texts(sheet.cells)):
            if texts[line].rstrip() not in (copy.rstrip(), unescaped(copy).rstrip()):
                rows[line] = LOST
    lines = np.flatnonzero(sheet.filled & (rows != LOST))

    def where(at: int) -> str:
        return f"{sheet.path}, the gold of its entry {lines[at] + 1} (row {rows[lines[at]]})"

    answers = task.no_gold(len(sheet))
    answers[lines] = task.read_cells(sheet.gold.iloc[lines], texts[lines], where, failures=failures)
    return PlacedSheet(sheet, rows, answers)


def merged(placed: Sequence[PlacedSheet], task: "Task", failures: list[str] | None = None) -> GoldLabels:
    """The labels of all the sheets. Two that disagree on a row are an error, unless ``failures`` collects it.

    A label that is given twice is for scoring, or random, only if it is so both times.
    """
    rows = np.concatenate([np.empty(0, np.int64), *(each.rows for each in placed)])
    answers = np.concatenate([task.no_gold(0), *(each.answers for each in placed)])
    for_scoring = np.concatenate([np.empty(0, bool), *(each.sheet.for_scoring for each in placed)])
    is_random = np.concatenate([np.empty(0, bool), *(each.sheet.is_random for each in placed)])
    paths = [each.sheet.path for each in placed for _ in each.rows]
    first_lines: dict[int, int] = {}
    for line in np.flatnonzero(has_gold(answers)).tolist():
        first = first_lines.setdefault(int(rows[line]), line)
        for_scoring[first] &= for_scoring[line]
        is_random[first] &= is_random[line]
        if answers[first] != answers[line]:
            files = " and ".join(map(str, dict.fromkeys([paths[first], paths[line]])))
            message = f"Row {rows[line]} has two different gold labels in {files}. Keep one."
            if failures is None:
                raise WeaklabelError(message)
            failures.append(message)
    kept = np.array(list(first_lines.values()), np.int64)
    return GoldLabels(rows[kept], answers[kept], for_scoring[kept], is_random[kept])


def _read(path: Path, encoding: str) -> pa.Table:
    try:
        return read_table([path])  # it was written as UTF-8, whatever the data's encoding
    except WeaklabelError:
        return read_table([path], encoding=encoding)


def _texts(rows: np.ndarray, partitions: Partitions, task: "Task") -> np.ndarray:
    texts, parts = np.full(len(rows), "", object), by_partition(rows, partitions)
    if task.column:
        positions = [inside for _, inside in parts]
        found = partitions.workers.gather(partial(_texts_at, task), partitions.tables, positions)
        for (lines, _), some in zip(parts, found, strict=True):
            texts[lines] = some
    return texts


def _texts_at(task: "Task", table: Table, positions: np.ndarray) -> Sequence[str]:
    return task.texts(take_rows(table, positions)) if len(positions) else []


def _tell_of_lost(placed: PlacedSheet) -> None:
    sheet, filled = placed.sheet, placed.sheet.filled
    lost = np.flatnonzero(filled & (placed.rows == LOST))
    if len(lost) == filled.sum():
        raise WeaklabelError(
            f"None of the rows with gold in {sheet.path} is in the data, going by {listing(sheet.cells.columns)}. "
            "Use the data that it was written from or, if a column has changed since, delete that column from the file."
        )
    if len(lost):
        warn(
            f"{len(lost):,} of the {filled.sum():,} rows with gold in {sheet.path} have changed or left the data, "
            f"so their gold is not used. The first is its entry {lost[0] + 1}."
        )


def _label_studio_table(path: Path, task: "Task") -> pd.DataFrame:
    """A Label Studio export as a table of its tasks' data, with the gold that their annotations give."""
    items = read_tasks([path], task)
    gold = [_agreed_cell(item, task, f"{path}, task {item.id}") for item in items]
    if None in gold:
        warn(f"The annotators are evenly split on {gold.count(None):,} of the tasks in {path}, which give no gold.")
    nested = {name for item in items for name, cell in item.data.items() if isinstance(cell, list | dict)}
    names = dict.fromkeys(name for item in items for name in item.data if not matching(name, [GOLD, *nested]))
    cells = {name: [cell_text(item.data.get(name)) for item in items] for name in names}
    return pd.DataFrame({**cells, GOLD: gold}, dtype=object)


def _agreed_cell(item: AnnotatedItem, task: "Task", where: str) -> str | None:
    """What the annotations marked as ground truth say, or else most annotations. None is for a tie."""
    given = [annotation for annotation in item.annotations if annotation.label is not None]
    cells = [annotation.label for annotation in given if annotation.ground_truth] or [each.label for each in given]
    text = ""
    if task.column:
        fields = [*matching(task.column, item.data), *matching(ROW_TEXT, item.data)]
        if not fields:
            raise WeaklabelError(f"{where}: its data has no {task.column!r}, the text that the offsets count in.")
        text = cell_text(item.data[fields[0]])
    answers = task.read_cells(pd.Series(cells, dtype=object), [text] * len(cells), lambda _: where)
    if not has_gold(answers).any():
        return ""
    agreed = task.agreed(answers[has_gold(answers)].tolist())
    return None if agreed is None else task.format_cell(agreed)
