"""What ``weaklabel analyze`` and ``explain`` do, and the summary that ``label`` prints."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from weaklabel.analysis import internals
from weaklabel.analysis.display.sections import Section
from weaklabel.analysis.display.text import as_text
from weaklabel.analysis.explanation import explain, explanation_text
from weaklabel.analysis.opening import analysis_data
from weaklabel.analysis.overview.outline import brief_sections, terminal_sections
from weaklabel.analysis.overview.runs import what_was_made, with_instructions
from weaklabel.errors import WeaklabelError, printable
from weaklabel.pipeline.driver import models_of
from weaklabel.pipeline.plans import FinishedRun, Run
from weaklabel.pipeline.runs import load_pipeline
from weaklabel.report.review import Review
from weaklabel.votes.partitioned import draw_sample


def label_summary(run: FinishedRun, review: Review, in_full: bool = False) -> str:
    """What was made, how good it is, and what to do next."""
    data, origin = review.data, review.origin
    assert data is not None
    if in_full:
        _, *analysis = terminal_sections(data, origin, in_full=True)
    else:
        closing = Section(text=["--all or --report FILE gives the whole analysis, and looks for edits to the rules."])
        analysis = [*brief_sections(data, origin, with_search=False), *([] if review.report else [closing])]
    return with_instructions(as_text([what_was_made(run), *analysis], in_full=in_full), run, review.instructions)


def analyze_files(
    run: Run, model: Path, trust_code: bool, review: Review, sample_size: int, *, with_text: bool, in_full: bool
) -> str:
    """Write the review's files for a saved pipeline, and return the analysis in words."""
    run.check([model, *review.gold_files])
    review.check()
    pipeline = load_pipeline(model, trust_code)
    with run.opened(models_of(pipeline).task, review.gold) as opened, ExitStack() as staged:
        sample = draw_sample(opened.vote(pipeline, review.gold_files), sample_size, pipeline.random_state)
        run.progress.start("Analysing")
        review.write(pipeline, sample, opened.partitions, staged, was_just_fitted=False)
        assert review.data is not None
        sections = terminal_sections(review.data, review.origin, in_full=in_full) if with_text else []
    written = ", ".join(str(path) for path in review.outputs.values() if path)
    if written:
        sections.append(Section(text=[f"Wrote {written}."]))
    return "\n\n".join(filter(None, [as_text(sections, in_full=in_full), printable(review.instructions, lines=True)]))


def explain_row(run: Run, model: Path, trust_code: bool, row: int, *, in_full: bool) -> str:
    run.check([model])
    pipeline = load_pipeline(model, trust_code)
    models = models_of(pipeline)
    with run.opened(models.task) as opened:
        rows = opened.partitions.rows
        if row >= rows:
            raise WeaklabelError(f"There is no row {row}: the data has rows 0 to {rows - 1}.")
        # Only the votes of all the rows can show that these are the training rows, whose labels were kept.
        if rows == internals.stored_row_count(models):
            sample = draw_sample(opened.vote(pipeline), rows, 0)
        else:
            sample = draw_sample(opened.only(row).vote(pipeline), 1, 0)
            sample = replace(sample, table=sample.table.set_axis([row]))
    data = analysis_data(pipeline, sample, all_rows=rows, id_column=opened.partitions.id_column)
    return explanation_text(explain(data, sample.table.index.get_loc(row)), in_full)
