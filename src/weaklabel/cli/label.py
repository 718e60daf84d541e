"""``weaklabel label``"""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError, split_names
from weaklabel.cli.startup import quick_imports
from weaklabel.cli.typed import typed_words


def label(
    context: Context,
    data: options.Data,
    out: options.Out,
    rules: Annotated[Path | None, Option(metavar="FILE", help="The sources, as TOML or Python.")] = None,
    votes: Annotated[
        str | None,
        Option(metavar="COLUMNS", help="Columns of votes, as in a,b or 'lf_*'; of probabilities, as in 'p_{class}'."),
    ] = None,
    task: Annotated[
        options.Task | None,
        Option(help="One class a row, several labels, or spans. [default: the rules', or classification]"),
    ] = None,
    triples: options.Triples = None,
    tool: options.Tool = None,
    repeats: options.Repeats = None,
    abstain: options.Abstain = None,
    classes: Annotated[
        str | None, Option(metavar="NAMES", help="The classes, as in ham,spam. [default: the rules', or those voted]")
    ] = None,
    gold: options.Gold = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Save the pipeline here, for predict.")] = None,
    report: options.Report = None,
    to_label: options.ToLabel = None,
    gold_files: options.GoldFiles = None,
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
    max_calls: options.MaxCalls = None,
    on_error: options.SourceErrors = OnError.RAISE,
    n_jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    to: options.To = None,
    prefix: options.Prefix = "",
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quiet: options.Quiet = False,
) -> None:
    """Label every row of a table, and train a classifier.

    The votes come from any of --rules, --votes, and an export (--triples or --from).
    """
    given = dict(locals())
    with quick_imports():
        from weaklabel.analysis.origin import Origin
        from weaklabel.analysis.review import Review
        from weaklabel.analysis.summary import label_summary
        from weaklabel.cli.console import run_of, warnings_last
        from weaklabel.pipeline.runs import Plan, label_files

    names = {name: split_names(given[name]) for name in ("votes", "classes", "features")}
    fit: dict[str, Any] = {"embed": embed_model or embed, "metric": metric, "sample_size": sample_size, **names}
    plan = Plan(rules, gold=gold, task=task and task.value, **fit)
    review = Review(report, to_label, gold_files or [], encoding, gold, Origin(data, typed_words(context)))
    with warnings_last():
        with run_of(given, {"--model": model, **review.outputs}) as run:
            finished = label_files(run, plan, review)
        if not quiet:
            print(label_summary(finished, review), flush=True)
