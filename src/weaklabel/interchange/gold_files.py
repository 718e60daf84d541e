"""The rows to label next, as a table or as Label Studio tasks, and the gold that comes back."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, warn
from weaklabel.interchange.label_studio import ROW_TEXT, AnnotatedTask, predicted, read_tasks, shown_field
from weaklabel.interchange.row_matching import (
    CHECK,
    GOLD,
    OWN,
    ROW,
    Sheet,
    by_partition,
    checksums,
    names_rows,
    rows_of,
    sheet_of,
    tell_of_lost,
)
from weaklabel.pipeline.voting import Ballot, Voted, has_gold
from weaklabel.tables.columns import matching
from weaklabel.tables.conll import SPANS
from weaklabel.tables.files import read_table, write_table
from weaklabel.tables.partitions import Partitions, Table, select
from weaklabel.tables.values import as_json
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, match_key

if TYPE_CHECKING:
    from weaklabel.pipeline.tasks.task import Task

Predictions = Callable[[list[dict[str, Any]]], Iterable[dict[str, Any]]]  # from each row's data, Label Studio's tasks
_MOST_COLUMNS = 30


def is_label_studio(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def columns_to_show(table: pd.DataFrame, content: Sequence[str], hidden: Sequence[Any], ids: str | None) -> list[str]:
    """Ids first, and then the ``content``, which the labels are about."""
    names = [name for name in table.columns if not matching(name, OWN) and name not in hidden]
    first = [name for name in names if names_rows(name, ids)] + [name for name in names if matching(name, content)]
    return list(dict.fromkeys([*first, *names]))[:_MOST_COLUMNS]


def gold_lines(table: pd.DataFrame) -> pd.DataFrame:
    """Lines to fill in, for rows that are indexed by their positions in the data.

    The model's label is left out, as it would sway whoever fills in the gold.
    """
    cells = {name: list(map(_text, table[name].tolist())) for name in table if not matching(name, OWN)}
    return pd.DataFrame({ROW: table.index.to_numpy(), GOLD: "", **cells, CHECK: checksums(table[list(cells)])})


def write_rows_to_label(table: pd.DataFrame, path: Path, predictions: Predictions) -> None:
    lines = gold_lines(table)
    if is_label_studio(path):
        tasks = predictions(lines.drop(columns=GOLD).to_dict("records"))
        path.write_text(json.dumps(list(tasks), indent=1), "ascii")
    else:
        kinds = {name: pa.int64() if name == ROW else pa.string() for name in lines}
        write_table([pa.table({name: pa.array(lines[name].tolist(), kind) for name, kind in kinds.items()})], path)


def class_predictions(shown: list[str], proba: np.ndarray, classes: Classes, lines: list[dict]) -> Iterable[dict]:
    for line, shares in zip(lines, proba, strict=True):
        if shown_field(shown) == ROW_TEXT:
            line[ROW_TEXT] = "\n".join(f"{name}: {line[name]}" for name in shown)
        choice = {"type": "choices", "value": {"choices": [str(classes[shares.argmax()])]}}
        yield predicted(line, [choice], float(shares.max()))


def check_unfilled(path: Path) -> None:
    """Refuse to write over labels that someone has filled in."""
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        if is_label_studio(path):
            tasks = json.loads(path.read_bytes())
            filled = not all(set(task) == {"data", "predictions"} and CHECK in task["data"] for task in tasks)
        else:
            filled = any(map(match_key, select(read_table([path]), [GOLD])[GOLD]))
    except (ValueError, TypeError):
        filled = True
    if filled:
        raise WeaklabelError(f"--to-label {path} exists and may hold labels that were filled in. Choose another name.")


def placed_rows(path: Path, partitions: Partitions) -> np.ndarray:
    """The row of the data that each line of a table of gold is about, or -1 if it is gone."""
    sheet = sheet_of(path, read_table([path]), partitions, [GOLD])
    return rows_of(sheet, partitions, np.ones(len(sheet.marks), bool))


def with_gold_files(
    voted: Voted, paths: Sequence[Path], encoding: str, gold_column: str | None, task: "Task | None" = None
) -> tuple[Voted, bool]:
    """Add the files' gold to the ballots. It takes the place of a gold column's value on the same row.

    Also returns whether a file's rows were chosen rather than drawn.
    """
    partitions, given, was_chosen = voted.partitions, dict[int, tuple[Any, Path]](), False
    (classes,) = partitions.workers.gather(_classes, voted.ballots[:1])
    task = task and replace(task.located(partitions), classes=classes)
    for path in paths:
        table = _annotated(path, classes, task) if is_label_studio(path) else _read(path, encoding)
        sheet = sheet_of(path, table, partitions, [GOLD, gold_column or GOLD, *([task.output, SPANS] if task else [])])
        rows, gold = _task_gold(sheet, table, partitions, task) if task else _class_gold(sheet, partitions, classes)
        for row, value in zip(rows.tolist(), gold, strict=True):
            if (first := given.setdefault(row, (value, path)))[0] != value:
                files = " and ".join(map(str, dict.fromkeys([first[1], path])))
                raise WeaklabelError(f"Row {row} has two different gold labels in {files}. Keep one.")
        was_chosen |= sheet.was_chosen
    gold = np.fromiter((value for value, _ in given.values()), object if task else np.int16, len(given))
    parts = [(positions, gold[at]) for at, positions in by_partition(np.array(list(given), int), partitions)]
    ballots = partitions.workers.keep(_add_gold, voted.ballots, parts)
    return replace(voted, ballots=ballots, gold_sizes=list(partitions.workers.gather(_gold_size, ballots))), was_chosen


def _read(path: Path, encoding: str) -> pa.Table:
    try:
        return read_table([path])  # it was written as UTF-8, whatever the data's encoding
    except WeaklabelError:
        return read_table([path], encoding=encoding)


def _check_filled(path: Path, filled: np.ndarray) -> None:
    if not filled.any():
        remedy = "Submit annotations, and export" if is_label_studio(path) else f"Fill in its column {GOLD!r}, and save"
        raise WeaklabelError(f"{path} holds no gold. {remedy} it.")


def _class_gold(sheet: Sheet, partitions: Partitions, classes: Classes) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the data that get gold, and their codes."""
    gold = ClassCoder(classes).encode(sheet.gold, lambda at: f"{sheet.path}, the gold of its entry {at + 1}")
    _check_filled(sheet.path, filled := gold != ABSTAIN)
    tell_of_lost(sheet, rows := rows_of(sheet, partitions, filled), filled)
    return rows[filled & (rows >= 0)], gold[filled & (rows >= 0)]


def _task_gold(sheet: Sheet, table: pa.Table, partitions: Partitions, task: "Task") -> tuple[np.ndarray, np.ndarray]:
    """The rows of the data that get gold, and their answers."""
    _check_filled(sheet.path, filled := sheet.gold.map(match_key).to_numpy(object) != "")
    rows, texts = rows_of(sheet, partitions, filled), np.full(len(filled), "", object)
    if task.column:
        parts = by_partition(rows, partitions)
        found = partitions.workers.gather(partial(_texts_at, task), partitions.tables, [at for _, at in parts])
        for (lines, _), some in zip(parts, found, strict=True):
            texts[lines] = some
    if task.column and matching(task.column, sheet.columns):  # offsets do not survive an edit
        rows[[ours.rstrip() != theirs.rstrip() for ours, theirs in zip(texts, task.texts(table), strict=True)]] = -1
    tell_of_lost(sheet, rows, filled)
    lines = np.flatnonzero(filled & (rows >= 0))

    def where(at: int) -> str:
        return f"{sheet.path}, the gold of its entry {lines[at] + 1} (row {rows[lines[at]]})"

    gold = task.answers(sheet.gold.iloc[lines], texts[lines], where)
    return rows[lines][has_gold(gold)], gold[has_gold(gold)]


def _texts_at(task: "Task", table: Table, positions: np.ndarray) -> list[str]:
    texts = task.texts(table) if len(positions) else []
    return [texts[row] for row in positions]


def _annotated(path: Path, classes: Classes, task: "Task | None") -> pa.Table:
    """A Label Studio export as a table of its tasks' data, with the gold that their annotations give."""
    tasks = read_tasks([path], classes=classes, kind=task.name if task else "classification")
    agreed = partial(_agreed_answer, task) if task else partial(_agreed_class, ClassCoder(classes))
    gold = [agreed(each, f"{path}, task {each.id}") for each in tasks]
    if tied := gold.count(None):
        warn(f"The annotators are evenly split on {tied:,} of the tasks in {path}, which therefore give no gold.")
    nested = {name for each in tasks for name, cell in each.data.items() if task and isinstance(cell, list | dict)}
    names = dict.fromkeys(name for each in tasks for name in each.data if not matching(name, [GOLD, *nested]))
    cells = {name: [_text(each.data.get(name)) for each in tasks] for name in names}
    return pa.table({name: pa.array(column, pa.string()) for name, column in (cells | {GOLD: gold}).items()})


def _labels(task: AnnotatedTask) -> list[Any]:
    """Those marked as ground truth, if there are any."""
    answers = [each for each in task.annotations if each.label is not None]
    return [each.label for each in answers if each.ground_truth] or [each.label for each in answers]


def _agreed_class(coder: ClassCoder, annotated: AnnotatedTask, where: str) -> str | None:
    """The cell of gold, or None for a tie."""
    if strays := [label for label in _labels(annotated) if coder.code(label) is None]:
        raise coder.rejection(strays[0], where)
    ranked = Counter(code for code in map(coder.code, _labels(annotated)) if code != ABSTAIN).most_common(2)
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
        return None
    return str(coder.classes[ranked[0][0] or 0]) if ranked else ""


def _agreed_answer(task: "Task", annotated: AnnotatedTask, where: str) -> str | None:
    fields = [found for name in (task.column, ROW_TEXT) if name for found in matching(name, annotated.data)]
    if task.column and not fields:
        raise WeaklabelError(f"{where}: its data has no {task.column!r}, the text that the offsets count in.")
    labels, text = _labels(annotated), _text(annotated.data[fields[0]]) if task.column else ""
    answer = task.agreed(task.answers(labels, [text] * len(labels), lambda _: where).tolist())
    return "" if not labels else None if answer is None else as_json(answer)


def _text(cell: Any) -> str:
    return str(cell) if match_key(cell) else ""


def _add_gold(ballot: Ballot, given: tuple[np.ndarray, np.ndarray]) -> Ballot:
    positions, values = given
    unknown = np.full(len(ballot.votes), None if values.dtype == object else ABSTAIN, values.dtype)
    gold = unknown if ballot.gold is None else ballot.gold.copy()
    gold[positions] = values
    return replace(ballot, gold=gold)


def _classes(ballot: Ballot) -> Classes:
    return ballot.votes.classes


def _gold_size(ballot: Ballot) -> int:
    return 0 if ballot.gold is None else int(has_gold(ballot.gold).sum())
