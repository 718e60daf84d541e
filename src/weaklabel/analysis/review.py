"""What ``weaklabel analyze`` and ``explain`` do, and people's part in a run: gold files in, a report and rows out."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case, ClassifierLabels, open_case
from weaklabel.analysis.explanation import explain
from weaklabel.analysis.origin import Origin
from weaklabel.analysis.overview import Overview, as_text
from weaklabel.errors import WeaklabelError, printable
from weaklabel.interchange.gold_files import (
    check_unfilled,
    class_predictions,
    columns_to_show,
    is_label_studio,
    with_gold_files,
    write_rows_to_label,
)
from weaklabel.interchange.label_studio import configuration, shown_field
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.plans import Run
from weaklabel.pipeline.runs import load_any_pipeline
from weaklabel.pipeline.voting import Sample, Voted, draw_sample, has_gold
from weaklabel.report.pages import analysis_page, save_page
from weaklabel.sources.rules import VoteColumn
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions
from weaklabel.tables.paths import format_of

_ROWS_TO_LABEL = 100


@dataclass
class Review:
    report: Path | None
    to_label: Path | None
    gold_files: list[Path]
    encoding: str
    gold: str | None  # a column
    origin: Origin | None = None
    instructions: str = ""  # for the user, once the files are written
    gold_was_chosen: bool = False

    @property
    def outputs(self) -> dict[str, Path | None]:
        return {"--report": self.report, "--to-label": self.to_label}

    def check(self) -> None:
        """Refuse before any work whatever would fail later, or would lose labels."""
        if self.to_label:
            format_of(self.to_label)
            check_unfilled(self.to_label)
        for path in self.gold_files:
            if not path.is_file():
                raise WeaklabelError(f"--gold-file {path}: there is no such file.")

    def with_gold(self, voted: Voted, pipeline: Any) -> Voted:
        if self.gold_files:
            task = None if isinstance(pipeline, Pipeline) else pipeline.current_task()
            voted, self.gold_was_chosen = with_gold_files(voted, self.gold_files, self.encoding, self.gold, task)
        return voted

    def write(self, pipeline: Any, sample: Sample, partitions: Partitions, staged: ExitStack) -> None:
        """The files take their places when ``staged`` closes without an error."""
        needs_overview = self.report or (self.to_label and isinstance(pipeline, Pipeline))
        overview = self.overview(pipeline, sample, partitions, fitted_on_gold=True) if needs_overview else None
        self.write_files(overview, pipeline, sample, partitions, staged)

    def overview(self, pipeline: Any, sample: Sample, partitions: Partitions, fitted_on_gold: bool = False) -> Any:
        numbers, rows = sample.table.index, partitions.rows
        if not isinstance(pipeline, Pipeline):
            from weaklabel.analysis.tasks.case import TaskCase
            from weaklabel.analysis.tasks.overview import TaskOverview

            about = self.gold, partitions.id_column, fitted_on_gold, pipeline.gold_rows_
            return TaskOverview(TaskCase(pipeline.models, sample, pipeline.sources, *about), numbers, rows, self.origin)
        case = _case(pipeline, sample)
        case = replace(case, gold_column=self.gold, id_column=partitions.id_column, fitted_on_gold=fitted_on_gold)
        case = replace(case, gold_was_chosen=self.gold_was_chosen)
        if isinstance(case.labels, ClassifierLabels) and len(sample.votes) < rows:
            case.labels.trained = False  # a sampled run labels its training rows like all the others
        return Overview(case, numbers, rows, self.origin)

    def write_files(
        self, overview: Any, pipeline: Any, sample: Sample, partitions: Partitions, staged: ExitStack
    ) -> None:
        if self.report:
            save_page(analysis_page(overview), staged.enter_context(atomic_path(self.report)))
        if self.to_label:
            path = staged.enter_context(atomic_path(self.to_label))
            if isinstance(pipeline, Pipeline):
                self.instructions = _classes_to_label(overview, path)
            else:
                self.instructions = _answers_to_label(pipeline, sample, self.gold, partitions.id_column, path)


def _classes_to_label(overview: Overview, path: Path) -> str:
    case, rows = overview.case, overview.case.rows_to_label(_ROWS_TO_LABEL, 0)
    assert case.table is not None
    content = [] if case.content is None else list(case.content.columns)
    names = columns_to_show(case.table, content, [case.gold_holder], case.id_column)
    shown = [name for name in names if matching(name, content)] or names
    predictions = partial(class_predictions, shown, case.labels.proba[rows], case.votes.classes)
    write_rows_to_label(case.table.iloc[rows][names].set_axis(overview.numbers[rows]), path, predictions)
    return configuration(shown_field(shown), case.votes.classes) if is_label_studio(path) else ""


def _answers_to_label(pipeline: Any, sample: Sample, gold: str | None, ids: str | None, path: Path) -> str:
    """The rows are drawn at random, so that their gold is a fair judge."""
    from weaklabel.pipeline.tasks.outputs import instructions, shown_columns, with_predictions
    from weaklabel.pipeline.tasks.voting import gold_columns

    models, rows = pipeline.models, np.random.default_rng(0).permutation(len(sample.votes))
    rows = (rows if sample.gold is None else rows[~has_gold(sample.gold)[rows]])[:_ROWS_TO_LABEL]
    table, columns = sample.table.iloc[rows], list(sample.table.columns)
    hidden = [*gold_columns(models.task, gold, columns).values(), *matching(gold or "", columns)]
    # Votes would sway whoever fills in the gold, and lists have no one spelling to know a row by.
    hidden += [name for item in pipeline.sources or () if isinstance(item, VoteColumn) for name in item.columns]
    hidden += pipeline.list_columns
    hidden += [name for name in columns if table[name].map(pd.api.types.is_list_like).any()]
    shown = shown_columns(models, columns)
    labels = pipeline.frame(table, sample.votes[rows]).to_dict("records")
    predictions = partial(with_predictions, models, table, labels=labels)
    write_rows_to_label(table[columns_to_show(table, shown, hidden, ids)], path, predictions)
    return (
        instructions(models, columns)
        if is_label_studio(path)
        else f"To fill in the column gold, {models.task.spelling}"
    )


def analyze_files(
    run: Run, model: Path, trust_code: bool, review: Review, sample_size: int, with_text: bool, in_full: bool
) -> str:
    """Write the review's files for a saved pipeline, and return the analysis in words."""
    run.check([model, *review.gold_files])
    review.check()
    pipeline, task = load_any_pipeline(model, trust_code)
    with run.opened(tuple(pipeline.classes_.tolist()), review.gold, task) as opened, ExitStack() as staged:
        voted = review.with_gold(opened.vote(pipeline, review.gold), pipeline)
        sample = draw_sample(voted, sample_size, pipeline.random_state)
        run.progress.start("Analysing")
        overview = review.overview(pipeline, sample, opened.partitions)
        text = _as_text(overview, in_full) if with_text else ""
        review.write_files(overview, pipeline, sample, opened.partitions, staged)
    written = ", ".join(printable(path) for path in review.outputs.values() if path)
    return "\n\n".join(filter(None, [text, written and f"Wrote {written}.", review.instructions]))


def _as_text(overview: Any, in_full: bool) -> str:
    if isinstance(overview, Overview):
        return as_text(overview, in_full)
    from weaklabel.analysis.tasks import overview as tasks

    return tasks.as_text(overview, in_full)


def explain_row(run: Run, model: Path, trust_code: bool, row: int) -> str:
    run.check([model])
    (pipeline, task), position = load_any_pipeline(model, trust_code), row
    with run.opened(tuple(pipeline.classes_.tolist()), task=task) as opened:
        if row >= opened.partitions.rows:
            raise WeaklabelError(f"There is no row {row}: the data has rows 0 to {opened.partitions.rows - 1}.")
        # Only the votes of all the rows can show that these are the training rows, whose labels were kept.
        if task or pipeline.classifier_ is None or opened.partitions.rows != len(pipeline.classifier_.label_proba_):
            opened, position = opened.only(row), 0
        sample = draw_sample(opened.vote(pipeline), opened.partitions.rows, 0)
    if task:
        from weaklabel.analysis.tasks import explanation
        from weaklabel.analysis.tasks.case import TaskCase

        return str(explanation.explain(TaskCase(pipeline.models, sample), 0, row))
    return str(explain(_case(pipeline, sample), sample.table.index.get_loc(position), row))


def _case(pipeline: Pipeline, sample: Sample) -> Case:
    case = open_case(pipeline, sample.table, sample.votes)
    return case if sample.gold is None else replace(case, gold=sample.gold)
