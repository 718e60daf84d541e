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
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    sample_size: Annotated[int, Option(metavar="N", min=1, help="The most rows to analyse.")] = 100_000,
    in_full: Annotated[bool, Option("--all", help="Print every line of every table.")] = False,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    max_calls: options.MaxCalls = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quiet: options.Quiet = False,
) -> None:
    """Show how each source does, score against gold, and suggest what to fix."""
    given = dict(locals())
    from weaklabel.analysis.origin import Origin
    from weaklabel.analysis.review import Review, analyze_files
    from weaklabel.cli.console import run_of

    review = Review(report, to_label, gold_files or [], encoding, gold, Origin(data, typed_words(context)))
    with run_of(given, review.outputs) as run:
        text = analyze_files(run, model, trust_code, review, sample_size, with_text=not quiet, in_full=in_full)
    if not quiet:
        print(text)
