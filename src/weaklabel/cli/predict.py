"""``weaklabel predict``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.failures import collected_warnings
from weaklabel.cli.options import OnError, split_names


def predict(
    data: options.Data,
    model: Annotated[Path, Option(metavar="FILE", help="A pipeline saved by label --model.")],
    out: options.Out,
    use_sources: Annotated[
        bool, Option("--use-sources", help="Also apply the saved sources, and weigh their votes as label does.")
    ] = False,
    triples: options.Triples = None,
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
    from weaklabel.cli.predicting import load_pipeline, predict_files
    from weaklabel.cli.runs import Run
    from weaklabel.cli.summary import print_predict_summary
    from weaklabel.pipeline.voting import SourceOptions

    run = Run(data, encoding, sheet, out, prefix, scheduler, SourceOptions(n_jobs, cache, on_error.value), quiet)
    with collected_warnings() as notes:
        run.check({}, [model])
        outcome = predict_files(run, load_pipeline(model, trust_code), use_sources, split_names(triples))
    print_predict_summary(outcome, notes, quiet)
