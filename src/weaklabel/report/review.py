"""People's part in a run: gold files go in, and a report and rows to label come out."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from weaklabel.analysis.advice.steps import next_steps
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.opening import analysis_data
from weaklabel.analysis.overview.origin import Origin
from weaklabel.errors import WeaklabelError, warn
from weaklabel.interchange.gold.sheets import columns_to_show, is_label_studio, write_sheet
from weaklabel.interchange.outputs import check_replaceable
from weaklabel.interchange.studio_tasks import instructions, predicted_tasks
from weaklabel.pipeline.driver import vote_list_columns
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.partitions import Partitions
from weaklabel.tables.paths import format_of
from weaklabel.votes.partitioned import Sample

_ROWS_TO_LABEL = 100


@dataclass
class Review:
    report: Path | None
    to_label: Path | None
    gold_files: list[Path]
    gold: str | None  # a column
    origin: Origin
    to_settle: Path | None = None
    data: AnalysisData | None = field(default=None, init=False)  # of the run, once its files are written
    instructions: str = field(default="", init=False)  # for the user, likewise

    @property
    def outputs(self) -> dict[str, Path | None]:
        return {"--report": self.report, "--to-label": self.to_label, "--to-settle": self.to_settle}

    def check(self) -> None:
        """Refuse before any work whatever would fail later, or would lose labels."""
        for flag, path in self.outputs.items():
            if path is not None and flag != "--report":
                format_of(path)
            check_replaceable(flag, path, "report" if flag == "--report" else "sheet")
        for path in self.gold_files:
            if not path.is_file():
                raise WeaklabelError(f"--gold-file {path}: there is no such file.")

    def write(
        self,
        pipeline: Pipeline,
        sample: Sample,
        partitions: Partitions,
        staged: ExitStack,
        was_just_fitted: bool = True,
    ) -> None:
        """The files take their places when ``staged`` closes without an error."""
        data = self.data = analysis_data(
            pipeline,
            sample,
            all_rows=partitions.rows,
            gold_column=self.gold,
            id_column=partitions.id_column,
            was_just_fitted=was_just_fitted,
        )
        if self.report:
            from weaklabel.report.html import save_page  # most runs write no report
            from weaklabel.report.pages import analysis_page

            save_page(analysis_page(data, self.origin), staged.enter_context(atomic_path(self.report)))
        if self.to_label:
            rows = data.rows_to_label(_ROWS_TO_LABEL, 0)
            path = staged.enter_context(atomic_path(self.to_label))
            self.instructions = _write_rows(data, pipeline, rows, path, is_random=True)
        if self.to_settle:
            disputed = [step.rows for step in next_steps(data) if step.kind == "dispute"]
            if not disputed:
                warn(f"There is no dispute to settle, so {self.to_settle} has no rows.")
            rows = np.unique(np.concatenate([np.empty(0, int), *disputed]))
            path = staged.enter_context(atomic_path(self.to_settle))
            self.instructions = _write_rows(data, pipeline, rows, path, is_random=False)


def _write_rows(data: AnalysisData, pipeline: Pipeline, rows: np.ndarray, path: Path, is_random: bool) -> str:
    """Write a sheet to fill in, and return what its reader needs to be told."""
    part, models = data.sample[rows], data.models
    content = [] if data.content is None else list(data.content.columns)
    names = columns_to_show(part.table, content, _hidden_columns(data, pipeline, part.table), data.id_column)
    if not is_label_studio(path):
        write_sheet(part.table[names], path, is_random=is_random)
        return "" if data.task.exclusive else f"To fill in the column gold, {data.task.spelling}"
    scores = data.scores[rows] if data.task.exclusive else models.scores(part.table, part.votes)
    confidence = data.task.confidence(models, scores, len(rows))
    visible = part.table[[name for name in part.table if name in names or name in content]]
    predictions = partial(predicted_tasks, models, visible, models.predictions(scores), confidence)
    write_sheet(part.table[names], path, is_random=is_random, predictions=predictions)
    return instructions(models, list(visible.columns))


def _hidden_columns(data: AnalysisData, pipeline: Pipeline, table: pd.DataFrame) -> list[str]:
    """Votes would sway whoever fills in the gold, and lists have no one spelling to know a row by."""
    lists = [name for name in table if table[name].map(pd.api.types.is_list_like).any()]
    hidden = [*data.gold_columns, *vote_list_columns(pipeline), *lists]
    # In a table of nothing but votes, those are all that there is to show.
    return hidden if data.content is None else hidden + data.vote_columns
