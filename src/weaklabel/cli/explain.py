"""``weaklabel explain``"""

from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError


def explain(
    data: options.Data,
    model: options.SavedPipeline,
    row: Annotated[int, Option(metavar="N", min=0, help="The row's position in the data, counted from 0.")],
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    trust_code: options.TrustCode = False,
    cache: options.Cache = None,
    max_calls: options.MaxCalls = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
    in_full: Annotated[bool, Option("--all", help="Print every line, however many votes or spans there are.")] = False,
) -> None:
    """Show why one row got its label: each vote, each subset and the classifier, or who marked each span."""
    given = dict(locals())
    from weaklabel.cli.console import run_of
    from weaklabel.report.commands import explain_row

    with run_of(given, {}) as run:
        text = explain_row(run, model, trust_code, row, in_full=in_full)
    print(text)
