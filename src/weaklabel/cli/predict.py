"""``weaklabel predict``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.failures import collected_warnings
from weaklabel.cli.options import OnError


def predict(
    data: options.Data,
    model: Annotated[Path, Option(metavar="FILE", help="A pipeline saved by label --model.")],
    out: options.Out,
    use_sources: Annotated[
        bool, Option("--use-sources", help="Also apply the saved sources, and weigh their votes as label does.")
    ] = False,
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    prefix: options.Prefix = "",
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quiet: options.Quiet = False,
) -> None:
    """Label new rows with a saved classifier."""
    given = dict(locals())
    from weaklabel.cli.summary import print_predict_summary
    from weaklabel.pipeline.runs import predict_files

    with collected_warnings() as notes, options.run_of(given, {}) as run:
        outcome = predict_files(run, model, trust_code, use_sources)
    print_predict_summary(outcome, notes, quiet)
