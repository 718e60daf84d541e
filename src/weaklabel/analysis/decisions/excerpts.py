"""A table of some rows, each with an excerpt and the answers that are in question."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.analysis.display.formatting import count_column, names_column, shortened
from weaklabel.analysis.display.sections import Column, Table
from weaklabel.sources.rows import as_rows, cells_of
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import select
from weaklabel.tasks.base import Task
from weaklabel.tasks.feature_columns import prose_columns as prose_columns

SHOWN_ROWS = 8
_EXCERPT, _ANSWER = 50, 36  # characters


def rows_table(
    task: Task,
    table: pa.Table,
    rows: np.ndarray,
    row_numbers: np.ndarray,
    answers: Mapping[str, pd.DataFrame],
    figures: Sequence[Column] = (),
) -> Table:
    """The first of these ``rows``, with the annotations of ``answers`` under each heading, after any ``figures``."""
    rows = rows[:SHOWN_ROWS]
    shown = table.take(rows)
    texts = task.texts(shown)
    columns = [count_column("Row", row_numbers[rows])]
    columns += figures
    for heading, annotations in answers.items():
        own = (annotations[annotations["row"] == row] for row in rows)
        columns.append(names_column(heading, [_answer(task, *pair) for pair in zip(own, texts, strict=True)]))
    names = shown.column_names
    for name in (matching(task.column or "text", names) or prose_columns(select(shown, names)) or names)[:1]:
        columns.append(names_column(name, [shortened(cell, _EXCERPT) for cell in cells_of(as_rows(shown), name)]))
    return Table(columns, "row", SHOWN_ROWS)


def _answer(task: Task, annotations: pd.DataFrame, text: str) -> str:
    parts = [
        f"{text[start:end]}: {task.classes[label]}" if task.has_spans else str(task.classes[label])
        for start, end, label in annotations[["start", "end", "label"]].itertuples(index=False)
    ]
    return shortened("; ".join(parts), _ANSWER) or "none"
