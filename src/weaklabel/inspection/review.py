"""What ``weaklabel analyze`` and ``explain`` do, and people's part in a run: gold files in, a report and rows out."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from weaklabel.errors import WeaklabelError, printable
from weaklabel.inspection.case import Case, ClassifierLabels, open_case
from weaklabel.inspection.explanation import explain
from weaklabel.inspection.gold_file import check_unfilled, with_gold_files, write_rows_to_label
from weaklabel.inspection.overview import Overview, as_text
from weaklabel.inspection.report.pages import analysis_page, save_page
from weaklabel.io.atomic import atomic_path
from weaklabel.io.tables.paths import format_of
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.partitions import Partitions
from weaklabel.pipeline.runs import Run, load_pipeline
from weaklabel.pipeline.voting import Sample, Voted, draw_sample

_ROWS_TO_LABEL = 100


@dataclass
class Review:
    report: Path | None
    to_label: Path | None
    gold_files: list[Path]
    encoding: str
    gold: str | None  # a column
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

    def with_gold(self, voted: Voted) -> Voted:
        if self.gold_files:
            voted, self.gold_was_chosen = with_gold_files(voted, self.gold_files, self.encoding, self.gold)
        return voted

    def write(self, pipeline: Pipeline, sample: Sample, partitions: Partitions, staged: ExitStack) -> None:
        """The files take their places when ``staged`` closes without an error."""
        if self.report or self.to_label:
            self.write_files(self.overview(pipeline, sample, partitions, fitted_on_gold=True), staged)

    def overview(
        self, pipeline: Pipeline, sample: Sample, partitions: Partitions, fitted_on_gold: bool = False
    ) -> Overview:
        case, rows = _case(pipeline, sample), partitions.rows
        case = replace(case, gold_column=self.gold, id_column=partitions.id_column, fitted_on_gold=fitted_on_gold)
        case = replace(case, gold_was_chosen=self.gold_was_chosen)
        if isinstance(case.labels, ClassifierLabels) and len(sample.votes) < rows:
            case.labels.trained = False  # a sampled run labels its training rows like all the others
        return Overview(case, sample.table.index, rows)

    def write_files(self, overview: Overview, staged: ExitStack) -> None:
        if self.report:
            save_page(analysis_page(overview), staged.enter_context(atomic_path(self.report)))
        if self.to_label:
            rows = overview.case.rows_to_label(_ROWS_TO_LABEL, 0)
            path = staged.enter_context(atomic_path(self.to_label))
            self.instructions = write_rows_to_label(overview.case, rows, overview.numbers, path)


def analyze_files(
    run: Run, model: Path, trust_code: bool, review: Review, sample_size: int, with_text: bool, in_full: bool
) -> str:
    """Write the review's files for a saved pipeline, and return the analysis in words."""
    run.check([model, *review.gold_files])
    review.check()
    pipeline = load_pipeline(model, trust_code)
    with run.opened(tuple(pipeline.classes_.tolist()), review.gold) as opened, ExitStack() as staged:
        sample = draw_sample(review.with_gold(opened.vote(pipeline, review.gold)), sample_size, pipeline.random_state)
        run.progress.start("Analysing")
        overview = review.overview(pipeline, sample, opened.partitions)
        text = as_text(overview, in_full) if with_text else ""
        review.write_files(overview, staged)
    written = ", ".join(printable(path) for path in review.outputs.values() if path)
    return "\n\n".join(filter(None, [text, written and f"Wrote {written}.", review.instructions]))


def explain_row(run: Run, model: Path, trust_code: bool, row: int) -> str:
    run.check([model])
    pipeline, position = load_pipeline(model, trust_code), row
    with run.opened(tuple(pipeline.classes_.tolist())) as opened:
        if row >= opened.partitions.rows:
            raise WeaklabelError(f"There is no row {row}: the data has rows 0 to {opened.partitions.rows - 1}.")
        # Only the votes of all the rows can show that these are the training rows, whose labels were kept.
        if pipeline.classifier_ is None or opened.partitions.rows != len(pipeline.classifier_.label_proba_):
            opened, position = opened.only(row), 0
        sample = draw_sample(opened.vote(pipeline), opened.partitions.rows, 0)
    return str(explain(_case(pipeline, sample), sample.table.index.get_loc(position), row))


def _case(pipeline: Pipeline, sample: Sample) -> Case:
    case = open_case(pipeline, sample.table, sample.votes)
    return case if sample.gold is None else replace(case, gold=sample.gold)
