"""``weaklabel label``"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError, split_names
from weaklabel.cli.startup import quick_imports
from weaklabel.cli.typed import typed_words


def label(
    context: Context,
    data: options.Data,
    out: options.Out,
    rules: Annotated[
        Path | None, Option(metavar="FILE", help="Read the sources and classes from this TOML or Python file.")
    ] = None,
    votes: Annotated[
        str | None,
        Option(
            metavar="COLUMNS",
            help="Take each of these columns as a source's votes, as in a,b or 'lf_*'. "
            "A pattern such as 'p_{class}' names one source's probabilities.",
        ),
    ] = None,
    task: Annotated[
        options.TaskName | None,
        Option(
            help="Say whether a row gets one class, several labels, or spans. "
            "By default the rules file says, and otherwise it is one class."
        ),
    ] = None,
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    classes: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="Name the classes, as in ham,spam. "
            "By default they are those of the rules file, the votes or the gold.",
        ),
    ] = None,
    gold: options.Gold = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Save the fitted pipeline here, for the other commands to use.")
    ] = None,
    report: options.Report = None,
    to_label: options.ToLabel = None,
    to_settle: options.ToSettle = None,
    gold_files: options.GoldFiles = None,
    features: Annotated[
        str | None,
        Option(
            metavar="COLUMNS",
            help="Train the classifier on these columns, or train none with ''. "
            "By default it reads the text and the columns that the rules read.",
        ),
    ] = None,
    embed: Annotated[
        bool, Option("--embed", help="Add a pretrained English model's sentence embeddings to the features.")
    ] = False,
    embed_model: Annotated[
        str | None, Option(metavar="NAME", help="Do as --embed does, with this Hugging Face model or folder.")
    ] = None,
    metric: Annotated[
        str,
        Option(
            metavar="NAME",
            help="Choose labels to maximise accuracy, f1, macro_f1, balanced_accuracy or log_loss. "
            "It moves the threshold that picks a label, and never a probability.",
        ),
    ] = "auto",
    class_balance: Annotated[
        str | None,
        Option(
            metavar="SHARES",
            help="State the share of rows that you expect in each class, as in other=0.93,praise=0.07.",
        ),
    ] = None,
    accuracy: Annotated[
        list[str] | None,
        Option(
            metavar="SOURCE=SHARE",
            help="State the share of a source's votes that you expect to be right, as in judge=0.95. "
            "The option may be repeated.",
        ),
    ] = None,
    ordered: Annotated[
        bool, Option("--ordered", help="Treat the classes as the steps of a scale, such as ratings, in their order.")
    ] = False,
    catch_all: Annotated[
        str | None,
        Option(metavar="CLASS", help="Give this class to rows that fit no other. It needs no source of its own."),
    ] = None,
    precision: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="Add the column accepted, and promise that at least this share of the accepted rows is right, "
            "as in 0.95, or spam=0.95 for one class. It needs random gold.",
        ),
    ] = None,
    to_review: options.ToReview = None,
    sample_size: Annotated[
        int,
        Option(metavar="N", min=1, help="Train the classifier on at most this many rows. Every row is still labelled."),
    ] = 100_000,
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
    in_full: Annotated[bool, Option("--all", help="Print the whole analysis after the summary.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Label every row of a table, and train a classifier.

    The votes come from any of --rules, --votes, and an export (--triples or --from). Without votes, it learns from
    --gold alone, or from the names of the classes with --classes and --embed.
    """
    given = dict(locals())
    with quick_imports():
        from weaklabel.analysis.overview.origin import Origin
        from weaklabel.cli.console import run_of, warnings_last
        from weaklabel.pipeline.plans import Plan
        from weaklabel.pipeline.promises import parse_precision
        from weaklabel.pipeline.runs import label_files
        from weaklabel.report.commands import label_summary
        from weaklabel.report.review import Review

    plan = Plan(
        rules,
        votes=split_names(votes),
        classes=split_names(classes),
        gold=gold,
        features=split_names(features),
        embed=embed_model or embed,
        metric=None if metric == "auto" else metric,
        sample_size=sample_size,
        task=None if task is None else str(task),
        class_balance=options.class_shares(class_balance),
        ordered=ordered,
        accuracy=options.named_shares("--accuracy", accuracy, "judge=0.95"),
        catch_all=catch_all,
        precision=None if precision is None else parse_precision(precision),
    )
    review = Review(report, to_label, gold_files or [], gold, Origin(data, typed_words(context)), to_settle)
    with warnings_last():
        with run_of(given, {"--model": model, "--review": to_review, **review.outputs}) as run:
            finished = label_files(run, plan, review)
        if not quiet:
            print(label_summary(finished, review, in_full), flush=True)
