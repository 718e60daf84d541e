"""``weaklabel predict``"""

from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError
from weaklabel.cli.startup import quick_imports


def predict(
    data: options.Data,
    model: options.SavedPipeline,
    out: options.Out,
    use_sources: Annotated[
        bool, Option("--use-sources", help="Also apply the saved sources, and weigh their votes as label does.")
    ] = False,
    to_review: options.ToReview = None,
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    max_calls: options.MaxCalls = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    to: options.To = None,
    prefix: options.Prefix = "",
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
    quiet: options.Quiet = False,
) -> None:
    """Label new rows with a saved pipeline.

    By default only the classifier is asked, so no function, model or prompt runs. For multi-label and tagging, the
    saved rules are applied too.
    """
    given = dict(locals())
    with quick_imports():
        from weaklabel.analysis.overview.runs import predict_summary
        from weaklabel.cli.console import run_of, warnings_last
        from weaklabel.pipeline.runs import predict_files

    with warnings_last():
        with run_of(given, {"--review": to_review}) as run:
            finished = predict_files(run, model, trust_code, use_sources)
        if not quiet:
            print(predict_summary(finished), flush=True)
