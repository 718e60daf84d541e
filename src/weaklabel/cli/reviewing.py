"""What ``label`` and ``analyze`` share: gold files going in, and the report and the rows to label coming out."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from weaklabel.errors import WeaklabelError
from weaklabel.inspection.case import Case, open_case
from weaklabel.inspection.gold_file import check_unfilled, with_gold_files, write_rows_to_label
from weaklabel.inspection.labels import ClassifierLabels
from weaklabel.inspection.overview import Overview
from weaklabel.inspection.report.pages import analysis_page, save_page
from weaklabel.io.atomic import atomic_path
from weaklabel.io.tables.paths import format_of
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.voting import Sample, Voted

_ROWS_TO_LABEL = 100


class Review:
    def __init__(
        self,
        report: Path | None,
        to_label: Path | None,
        gold_files: Sequence[Path] | None,
        encoding: str,
        gold_column: str | None = None,
    ) -> None:
        self.report, self.to_label, self.gold_files = report, to_label, list(gold_files or ())
        self._encoding, self._gold_column = encoding, gold_column
        self._id_column: str | None = None
        self.instructions = ""  # for the user, once the files are written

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

    def with_gold(self, voted: Voted) -> Voted:
        self._id_column = voted.partitions.id_column
        return with_gold_files(voted, self.gold_files, self._encoding, self._gold_column) if self.gold_files else voted

    def write(self, pipeline: Pipeline, sample: Sample, rows: int, staged: ExitStack) -> None:
        """The files take their places when ``staged`` closes without an error."""
        if self.report or self.to_label:
            self.write_files(self.overview(pipeline, sample, rows, fitted_on_gold=True), staged)

    def overview(self, pipeline: Pipeline, sample: Sample, rows: int, fitted_on_gold: bool = False) -> Overview:
        case = replace(
            case_of(pipeline, sample),
            gold_column=self._gold_column,
            id_column=self._id_column,
            fitted_on_gold=fitted_on_gold,
        )
        if isinstance(case.labels, ClassifierLabels) and len(sample.votes) < rows:
            case.labels.trained = False  # a sampled run labels its training rows like all the others
        return Overview(case, sample.table.index, rows)

    def write_files(self, overview: Overview, staged: ExitStack) -> None:
        if self.report:
            save_page(analysis_page(overview), staged.enter_context(atomic_path(self.report)))
        if self.to_label:
            rows, path = (
                overview.case.rows_to_label(_ROWS_TO_LABEL, 0),
                staged.enter_context(atomic_path(self.to_label)),
            )
            self.instructions = write_rows_to_label(overview.case, rows, overview.numbers, path)


def case_of(pipeline: Pipeline, sample: Sample) -> Case:
    case = open_case(pipeline, sample.table, sample.votes)
    return case if sample.gold is None else replace(case, gold=sample.gold)
