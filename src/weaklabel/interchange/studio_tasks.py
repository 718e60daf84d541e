"""Write rows as Label Studio's tasks, with our labels as their predictions."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.sources.rows import as_rows, cells_of
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.hidden import visible
from weaklabel.tables.partitions import Table, column_names
from weaklabel.tables.values import as_json, as_python, as_text
from weaklabel.tasks.base import Task
from weaklabel.tasks.models import Models

ROW_TEXT = "row_text"  # a labelling configuration cannot name every column, so this field may have to hold them

_ROWS_AT_ONCE = 2_000  # as Python objects


def shown_columns(models: Models, columns: Sequence[str]) -> list[str]:
    """The columns that an annotator reads."""
    if models.task.column:
        return [models.task.column]
    return list(models.columns) or (["text"] if "text" in columns else list(columns))


def predicted_tasks(
    models: Models,
    table: Table,
    predictions: pd.DataFrame,
    confidence: np.ndarray,
    data: Iterable[dict[str, Any]] | None = None,
) -> Iterator[dict[str, Any]]:
    """A task for each row, from its annotations and its confidence. Its ``data`` is by default the row's own cells."""
    shown = shown_columns(models, column_names(table))
    columns = [cells_of(as_rows(table), name) for name in shown]
    bounds = np.searchsorted(predictions["row"], np.arange(len(table) + 1))
    lines = list(zip(*(predictions[name].tolist() for name in ("start", "end", "label", "probability")), strict=True))
    for row, (fields, *cells) in enumerate(zip(_records(table) if data is None else data, *columns, strict=True)):
        text = cells[0] if len(shown) == 1 else "\n".join(map("{}: {}".format, shown, cells))
        results = _results(models.task, lines[bounds[row] : bounds[row + 1]], text)
        prediction = {
            "model_version": "weaklabel",
            "score": round(float(confidence[row]), 4),
            "result": [{"from_name": "label", "to_name": "text", **result} for result in results],
        }
        yield {"data": fields | {_shown_field(shown): text}, "predictions": [prediction]}


def _records(table: Table) -> Iterator[dict[str, Any]]:
    arrow = visible(table) if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False)
    for start in range(0, len(arrow), _ROWS_AT_ONCE):
        columns = arrow.slice(start, _ROWS_AT_ONCE).columns
        plain = (as_text(column) if pa.types.is_temporal(column.type) else column for column in columns)
        for cells in zip(*map(as_python, plain), strict=True):
            yield dict(zip(arrow.column_names, cells, strict=True))


def _results(task: Task, annotations: list[tuple[int, int, int, float]], text: str) -> list[dict[str, Any]]:
    if not task.has_spans:
        choices = [str(task.classes[label]) for _, _, label, _ in annotations]
        return [{"type": "choices", "value": {"choices": choices}}] if choices else []
    results = []
    for number, (start, end, label, probability) in enumerate(annotations):
        value = {"start": start, "end": end, "text": text[start:end], "labels": [str(task.classes[label])]}
        results.append({"id": f"s{number}", "type": "labels", "value": value, "score": round(probability, 4)})
    return results


def write_tasks(tasks: Iterable[dict[str, Any]], path: Path) -> None:
    """Write a JSON array, one task at a time."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write("[")
        file.writelines((",\n" if number else "\n") + as_json(task) for number, task in enumerate(tasks))
        file.write("\n]\n")


def instructions(models: Models, columns: Sequence[str]) -> str:
    """What the user must do, with the labelling configuration for the tasks of a table with these columns."""
    task = models.task
    control = "Label" if task.has_spans else "Choice"
    choice = "" if task.has_spans else ' choice="single"' if task.exclusive else ' choice="multiple"'
    return "\n".join(
        [
            "In Label Studio, import the tasks into a project with this labelling configuration. Then export it as "
            "JSON, and pass that file to --gold-file.\n",
            "<View>",
            f'  <Text name="text" value="${_shown_field(shown_columns(models, columns))}"/>',
            f'  <{control}s name="label" toName="text"{choice}>',
            *(f"    <{control} value={_attribute(name)}/>" for name in task.classes),
            f"  </{control}s>",
            "</View>",
        ]
    )


def _shown_field(shown: list[str]) -> str:
    return "text" if shown == ["text"] else ROW_TEXT


def _attribute(value: object) -> str:
    return "".join(char if char.isprintable() else f"&#{ord(char)};" for char in quoteattr(str(value)))
