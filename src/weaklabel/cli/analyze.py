"""``weaklabel analyze``"""

from typing import Annotated

from typer import Context, Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError
from weaklabel.cli.typed import typed_words


def analyze(
    context: Context,
    data: options.Data,
    model: options.SavedPipeline,
    gold: options.Gold = None,
    gold_files: options.GoldFiles = None,
    report: options.Report = None,
    to_label: options.ToLabel = None,
    to_settle: options.ToSettle = None,
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    sample_size: Annotated[int, Option(metavar="N", min=1, help="Analyse at most this many rows.")] = 100_000,
    in_full: Annotated[
        bool, Option("--all", help="Print every table and step, with example rows and TOML to paste.")
    ] = False,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    max_calls: options.MaxCalls = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
    quiet: options.Quiet = False,
) -> None:
    """Show how good a saved model's labels and sources are, and what to do next.

    It prints about a screen. Scores need gold, and never come from a fit that had the gold which scores it.
    """
    given = dict(locals())
    from weaklabel.analysis.overview.origin import Origin
    from weaklabel.cli.console import run_of
    from weaklabel.report.commands import analyze_files
    from weaklabel.report.review import Review

    review = Review(report, to_label, gold_files or [], gold, Origin(data, typed_words(context)), to_settle)
    with run_of(given, review.outputs) as run:
        text = analyze_files(run, model, trust_code, review, sample_size, with_text=not quiet, in_full=in_full)
    if not quiet:
        print(text)
