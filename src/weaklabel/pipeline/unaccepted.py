"""Write the rows that a promise of precision leaves out, for a person to review: ``--review FILE``."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weaklabel.classifiers.acceptance import confidence_in
from weaklabel.errors import WeaklabelError
from weaklabel.interchange.gold.sheets import columns_to_show, is_label_studio, write_sheet
from weaklabel.interchange.outputs import remember_written
from weaklabel.interchange.studio_tasks import predicted_tasks, shown_columns
from weaklabel.pipeline.plans import Opened, Run
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Table, take_rows
from weaklabel.tables.paths import format_of
from weaklabel.tasks.base import Task
from weaklabel.tasks.models import Models
from weaklabel.votes.partitioned import PartitionVotes


class _Unaccepted(NamedTuple):
    """Some rows with their labels. Both the table's index and the annotations' ``row`` count among all rows."""

    table: pd.DataFrame
    predictions: pd.DataFrame
    confidence: np.ndarray


def check_review(run: Run, has_promise: bool) -> None:
    """Refuse ``--review`` before any work, if it cannot be written."""
    path = run.outputs.get("--review")
    if path is None:
        return
    format_of(path)
    if not has_promise:
        raise WeaklabelError("--review writes the rows that are not accepted, so label needs --precision, as in 0.95.")


def write_review(
    models: Models, opened: Opened, parts: Sequence[Any], scores: Sequence[np.ndarray | None], staged: ExitStack
) -> None:
    """Write the sheet, least sure row first, if the run asks for one. It takes its place when ``staged`` closes.

    ``parts`` and ``scores`` are as for ``write_labels``. A promise about one class leaves out only rows of that class.
    """
    path, partitions = opened.run.outputs.get("--review"), opened.partitions
    if path is None:
        return
    opened.run.progress.start("Listing the rows to review")
    work = partial(_unaccepted, models)
    tables, predictions, confidences = zip(
        *partitions.workers.gather(work, partitions.tables, parts, scores, partitions.starts), strict=True
    )
    confidence = np.concatenate(confidences)
    order = np.argsort(confidence, kind="stable")
    table, confidence, labels = pd.concat(tables).iloc[order], confidence[order], pd.concat(predictions)
    labels = labels.assign(row=table.index.get_indexer(labels["row"])).sort_values("row", kind="stable")
    # A list has no one spelling by which to know its row again.
    lists = [name for name in table if table[name].map(pd.api.types.is_list_like).any()]
    hidden = [*models.task.gold_columns(opened.gold, partitions.columns), opened.tool_gold, *lists]
    content = shown_columns(models, partitions.columns)
    sheet = table[columns_to_show(table, content, hidden, partitions.id_column)]
    scratch = staged.enter_context(atomic_path(path))
    if is_label_studio(path):
        tasks = partial(predicted_tasks, models, table, labels, confidence)
        write_sheet(sheet, scratch, is_random=False, predictions=tasks)
    else:
        remarks = {
            "proposed": answer_cells(models.task, labels, len(table)),
            "confidence": confidence.round(3).tolist(),
        }
        remarks = {_unused(name, partitions.columns): values for name, values in remarks.items()}
        write_sheet(sheet, scratch, is_random=False, remarks=remarks)
    if table.empty:
        remember_written(scratch, "sheet")


def _unaccepted(
    models: Models, table: Table, part: PartitionVotes | None, scores: np.ndarray | None, start: int
) -> _Unaccepted:
    output = models.output(table, None) if part is None else models.output(table, part.votes, part.gold, scores)
    assert models.promise is not None
    assert output.accepted is not None
    confidence = confidence_in(models.promise.label, output.confidence, output.predictions)
    rows = np.flatnonzero(~output.accepted & ~np.isnan(confidence))
    predictions = output.predictions[output.predictions["row"].isin(rows)]
    predictions = predictions.assign(row=start + predictions["row"])
    return _Unaccepted(take_rows(table, rows).set_axis(start + rows), predictions, confidence[rows])


def answer_cells(task: Task, annotations: pd.DataFrame, rows: int) -> list[str]:
    """Each row's answer, as a person would type it. The annotations are in order of row."""
    lines = list(annotations[["start", "end", "label"]].itertuples(index=False, name=None))
    bounds = np.searchsorted(annotations["row"], np.arange(rows + 1))
    return [task.format_cell(task.answer_of(lines[bounds[row] : bounds[row + 1]])) for row in range(rows)]


def _unused(name: str, columns: Sequence[str]) -> str:
    while matching(name, columns):
        name = f"model_{name}"
    return name
