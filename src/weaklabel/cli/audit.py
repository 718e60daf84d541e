"""``weaklabel audit``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError, split_names


def audit(
    data: options.Data,
    labels: Annotated[str, Option(metavar="COLUMN", help="The column that holds the labels to check.")],
    out: options.Out,
    rules: Annotated[
        Path | None, Option(metavar="FILE", help="Sources, as TOML or Python, whose votes are further evidence.")
    ] = None,
    votes: Annotated[
        str | None, Option(metavar="COLUMNS", help="Columns of votes that are further evidence, as in a,b or 'lf_*'.")
    ] = None,
    task: Annotated[
        options.TaskName | None,
        Option(help="One class a row, several labels, or spans. [default: the rules', or classification]"),
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="NAMES", help="The classes, as in ham,spam. [default: the rules', or the labels']")
    ] = None,
    features: Annotated[
        str | None, Option(metavar="COLUMNS", help="The columns to check the labels against. [default: as for label]")
    ] = None,
    embed: Annotated[
        bool, Option("--embed", help="Add a pretrained English model's sentence embeddings to the features.")
    ] = False,
    abstain: options.Abstain = None,
    cache: options.Cache = None,
    max_calls: options.MaxCalls = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    prefix: options.Prefix = "",
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
    in_full: Annotated[bool, Option("--all", help="Print a line for every class.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Find the existing labels that are most likely to be wrong.

    The output has every row and column, and adds doubt, which is higher for a label that is likelier to be wrong, and
    suggested. No label is changed.
    """
    given = dict(locals()) | {"triples": None, "tool": None, "repeats": None}
    from weaklabel.analysis.decisions.auditing import audit_files
    from weaklabel.analysis.display.text import as_text
    from weaklabel.cli.console import run_of, warnings_last
    from weaklabel.pipeline.plans import Plan

    plan = Plan(
        rules,
        votes=split_names(votes),
        classes=split_names(classes),
        gold=labels,
        features=split_names(features),
        embed=embed,
        task=None if task is None else str(task),
    )
    with warnings_last():
        with run_of(given, {}) as run:
            found = audit_files(run, plan)
        if not quiet:
            print(as_text(found.sections(out), in_full=in_full), flush=True)
