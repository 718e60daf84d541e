"""``weaklabel analyze``, ``weaklabel explain`` and ``weaklabel report``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError, split_names
from weaklabel.cli.review_options import GoldFiles, ToLabel
from weaklabel.errors import WeaklabelError

SavedPipeline = Annotated[Path, Option("--model", metavar="FILE", help="A pipeline saved by label --model.")]


def analyze(
    data: options.Data,
    model: SavedPipeline,
    gold: Annotated[str | None, Option(metavar="COLUMN", help="A column with the true class of some rows.")] = None,
    gold_files: GoldFiles = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")] = None,
    to_label: ToLabel = None,
    triples: options.Triples = None,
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
    from weaklabel.cli.analyzing import Reading, analyze_files
    from weaklabel.cli.reviewing import Review
    from weaklabel.pipeline.voting import SourceOptions

    how = SourceOptions(n_jobs, cache, on_error.value)
    reading = Reading(data, model, trust_code, split_names(triples), encoding, sheet, how, quiet)
    analyze_files(reading, gold, Review(report, to_label, gold_files, encoding, gold), sample_size)


def explain(
    data: options.Data,
    model: SavedPipeline,
    row: Annotated[int, Option(metavar="N", min=0, help="The row's position in the data, counted from 0.")],
    triples: options.Triples = None,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Show why one row got its label."""
    from weaklabel.cli.analyzing import Reading, explain_row
    from weaklabel.pipeline.voting import SourceOptions

    how = SourceOptions(n_jobs, cache, on_error.value)
    print(explain_row(Reading(data, model, trust_code, split_names(triples), encoding, sheet, how, False), row))


def report(
    state: Annotated[Path, Option(metavar="DIR", help="The state folder of a stream, which may be running.")],
    out: Annotated[Path, Option(metavar="FILE", help="The HTML page to write.")],
) -> None:
    """Write a stream's report: accuracy over time, and alerts."""
    from weaklabel.report.pages import save_page, stream_page
    from weaklabel.stream.state import read_state

    if out.suffix.lower() not in (".html", ".htm"):  # which also keeps it from replacing one of the stream's files
        raise WeaklabelError(f"--out {out} is a web page, so its name must end in .html.")
    stream = read_state(state)
    save_page(stream_page(stream.model, stream.labelled, stream.rejected), out)
    print(f"Wrote {out}.")
