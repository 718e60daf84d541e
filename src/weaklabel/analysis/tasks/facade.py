"""The public face of the analysis, for multi-label and tagging."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis.facade import BaseAnalysis, checked_row
from weaklabel.analysis.tasks import tables
from weaklabel.analysis.tasks.case import TaskCase
from weaklabel.analysis.tasks.explanation import LabelsExplanation, SpansExplanation, explain
from weaklabel.analysis.tasks.overview import TaskOverview, as_text
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.tasks.estimator import TaskModels, TaskPipeline
from weaklabel.tables.partitions import as_table, column_names, in_memory
from weaklabel.tasks.multilabel.classifier import MultiLabelClassifier
from weaklabel.tasks.multilabel.model import MultiLabelModel
from weaklabel.tasks.tagging.label_model import TaggingLabelModel
from weaklabel.tasks.tagging.tagger import Tagger


class TaskAnalysis(BaseAnalysis):
    """``Analysis`` for a fitted ``TaskPipeline``, or a model of either task. Print it to see it all.

    ``table`` holds the rows or texts. ``votes`` and ``seen_by`` are as the model's ``fit`` takes them, and join those
    of a pipeline's sources. Gold for some rows is either ``gold``, a column's name, or ``y``, a value for each row.
    """

    def __init__(
        self, model: Any, table: Any, *, votes: Any = None, seen_by: Any = None, gold: str | None = None, y: Any = None
    ) -> None:
        if not isinstance(model, TaskPipeline | MultiLabelModel | MultiLabelClassifier | TaggingLabelModel | Tagger):
            raise WeaklabelError(
                f"model must be a TaskPipeline, or a multi-label or tagging model; got {model!r:.60}. "
                "For one class a row, use Analysis."
            )
        if not hasattr(model, "classes_"):
            raise WeaklabelError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
        if not len(rows := as_table(table)):
            raise WeaklabelError("The table has no rows to analyse.")
        pipeline, models = (model, model.models) if isinstance(model, TaskPipeline) else _around(model, rows, gold)
        sample = pipeline.sample(rows, y, gold=gold, votes=votes, seen_by=seen_by)
        taught = getattr(model, "gold_rows_", None) or getattr(getattr(model, "label_model_", 0), "gold_rows_", 0)
        self._case = TaskCase(models, sample, pipeline.sources, gold, gold_rows=taught)

    def sources(self) -> pd.DataFrame:
        """Per source: coverage, votes and conflict; its estimated precision; and its precision and recall on gold."""
        return tables.source_table(self._case)

    def labels(self) -> pd.DataFrame:
        """Per label: how often it is voted for, disputed and given, and the output's scores on gold."""
        return tables.label_table(self._case)

    def precision_recall(self) -> pd.DataFrame:
        """The counts of ``sources``, for each source and each label that it votes on."""
        return tables.precision_recall(self._case)

    def conflicts(self) -> pd.DataFrame:
        """Per pair of sources: how often their votes cannot both be right, and which of them gold backs."""
        return tables.conflict_table(self._case)

    def evaluation(self) -> pd.DataFrame:
        """Precision, recall and F1 on gold, for majority vote and each of the model's outputs."""
        return tables.evaluation_table(self._case)

    def explain(self, row: int) -> LabelsExplanation | SpansExplanation:
        """One row's labels, each as a sum of parts; or its spans, with who marked each and what became of it."""
        row = checked_row(row, len(self._case.known))
        return explain(self._case, row, row)

    @cached_property
    def overview(self) -> TaskOverview:
        """Internal: what the text and the report both show."""
        rows = len(self._case.known)
        return TaskOverview(self._case, np.arange(rows), rows)

    def __str__(self) -> str:
        return as_text(self.overview)

    def __repr__(self) -> str:
        known, sources = self._case.known, len(self._case.reading.sources)
        return f"<TaskAnalysis: {len(known):,} rows, {sources:,} sources, {known.sum():,} with gold>"


def _around(model: Any, rows: Any, gold: str | None) -> tuple[TaskPipeline, TaskModels]:
    """A pipeline to read the input of a bare model, whose classifier takes every column but the gold."""
    has_spans = isinstance(model, TaggingLabelModel | Tagger)
    pipeline = TaskPipeline(task="tagging" if has_spans else "multilabel", classes=model.classes_.tolist())
    task = pipeline.settings().located(in_memory(rows))
    if not hasattr(model, "label_model_"):
        return pipeline, TaskModels(task, model, [])
    names = [str(task.column)] if has_spans else [name for name in column_names(rows) if name != gold]
    return pipeline, TaskModels(task, model, names)
