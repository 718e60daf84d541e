"""``weaklabel analyze``, ``weaklabel explain`` and ``weaklabel report``"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError
from weaklabel.cli.review_options import GoldFiles, ToLabel
from weaklabel.errors import WeaklabelError, printable

SavedPipeline = Annotated[Path, Option("--model", metavar="FILE", help="A pipeline saved by label --model.")]


def analyze(
    data: options.Data,
    model: SavedPipeline,
    gold: Annotated[str | None, Option(metavar="COLUMN", help="A column with the true class of some rows.")] = None,
    gold_files: GoldFiles = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")] = None,
    to_label: ToLabel = None,
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    sample_size: Annotated[int, Option(metavar="N", min=1, help="The most rows to analyse.")] = 100_000,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quiet: options.Quiet = False,
) -> None:
    """Show how each source does, score against gold, and suggest what to fix."""
    given = dict(locals())
    from weaklabel.cli.reviewing import Review
    from weaklabel.inspection.overview import as_text
    from weaklabel.pipeline.runs import load_pipeline
    from weaklabel.pipeline.voting import draw_sample

    review = Review(report, to_label, gold_files, encoding, gold)
    with options.run_of(given, review.outputs) as run:
        run.check([model, *review.gold_files])
        review.check()
        pipeline = load_pipeline(model, trust_code)
        with run.opened(tuple(pipeline.classes_.tolist()), gold) as opened, ExitStack() as staged:
            sample = draw_sample(review.with_gold(opened.vote(pipeline, gold)), sample_size, pipeline.random_state)
            run.progress.start("Analysing")
            overview = review.overview(pipeline, sample, opened.partitions.rows)
            text = "" if quiet else as_text(overview)
            review.write_files(overview, staged)
    if not quiet:
        written = ", ".join(printable(path) for path in review.outputs.values() if path)
        print("\n\n".join(filter(None, [text, written and f"Wrote {written}.", review.instructions])))


def explain(
    data: options.Data,
    model: SavedPipeline,
    row: Annotated[int, Option(metavar="N", min=0, help="The row's position in the data, counted from 0.")],
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Show why one row got its label."""
    given = dict(locals())
    from weaklabel.cli.reviewing import case_of
    from weaklabel.inspection import explanation
    from weaklabel.pipeline.runs import load_pipeline
    from weaklabel.pipeline.voting import draw_sample

    with options.run_of(given, {}) as run:
        run.check([model])
        pipeline, position = load_pipeline(model, trust_code), row
        with run.opened(tuple(pipeline.classes_.tolist())) as opened:
            if row >= opened.partitions.rows:
                raise WeaklabelError(f"There is no row {row}: the data has rows 0 to {opened.partitions.rows - 1}.")
            # Only the votes of all the rows can show that these are the training rows, whose labels were kept.
            if pipeline.classifier_ is None or opened.partitions.rows != len(pipeline.classifier_.label_proba_):
                opened, position = opened.only(row), 0
            sample = draw_sample(opened.vote(pipeline), opened.partitions.rows, 0)
    print(explanation.explain(case_of(pipeline, sample), sample.table.index.get_loc(position), row))


def report(
    state: Annotated[Path, Option(metavar="DIR", help="The state folder of a stream, which may be running.")],
    out: Annotated[Path, Option(metavar="FILE", help="The HTML page to write.")],
) -> None:
    """Write a stream's report: accuracy over time, and alerts."""
    from weaklabel.inspection.report.pages import save_page, stream_page
    from weaklabel.stream.state import read_state

    if out.suffix.lower() not in (".html", ".htm"):  # which also keeps it from replacing one of the stream's files
        raise WeaklabelError(f"--out {out} is a web page, so its name must end in .html.")
    stream = read_state(state)
    save_page(stream_page(stream.model, stream.labelled, stream.rejected), out)
    print(f"Wrote {out}.")
