"""``weaklabel label``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.failures import collected_warnings
from weaklabel.cli.options import OnError, split_names
from weaklabel.cli.review_options import GoldFiles, ToLabel


def label(
    data: options.Data,
    out: options.Out,
    rules: Annotated[Path | None, Option(metavar="FILE", help="The sources, as TOML or Python.")] = None,
    votes: Annotated[str | None, Option(metavar="COLUMNS", help="Columns of votes, as in a,b or 'lf_*'.")] = None,
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    classes: Annotated[
        str | None, Option(metavar="NAMES", help="The classes, as in ham,spam. [default: the rules', or those voted]")
    ] = None,
    gold: Annotated[str | None, Option(metavar="COLUMN", help="A column with the true class of some rows.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Save the pipeline here, for predict.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")] = None,
    to_label: ToLabel = None,
    gold_files: GoldFiles = None,
    features: Annotated[
        str | None, Option(metavar="COLUMNS", help="What the classifier learns from; '' for no classifier.")
    ] = None,
    embed: Annotated[
        bool, Option("--embed", help="Add a pretrained English model's sentence embeddings to the features.")
    ] = False,
    embed_model: Annotated[
        str | None, Option(metavar="NAME", help="Embed with this Hugging Face model or folder.")
    ] = None,
    metric: Annotated[
        str, Option(metavar="NAME", help="What to maximise: accuracy, f1, macro_f1, balanced_accuracy or log_loss.")
    ] = "auto",
    sample_size: Annotated[int, Option(metavar="N", min=1, help="The most rows the classifier trains on.")] = 100_000,
    cache: options.Cache = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    prefix: options.Prefix = "",
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quiet: options.Quiet = False,
) -> None:
    """Label every row of a table, and train a classifier.

    The votes come from any of --rules, --votes, and an export (--triples or --from).
    """
    given = dict(locals())
    from weaklabel.cli.reviewing import Review
    from weaklabel.cli.summary import print_label_summary
    from weaklabel.pipeline.runs import Plan, label_files

    plan = Plan(
        rules,
        split_names(votes),
        split_names(classes),
        gold,
        split_names(features),
        embed_model or embed,
        metric,
        sample_size,
    )
    review = Review(report, to_label, gold_files, encoding, gold)
    with collected_warnings() as notes, options.run_of(given, {"--model": model, **review.outputs}) as run:
        outcome = label_files(run, plan, review)
    print_label_summary(outcome, notes, quiet, review.instructions)
