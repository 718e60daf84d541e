"""What ``weaklabel label`` and ``weaklabel predict`` do: from input files to output files."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from weaklabel import limits
from weaklabel.classifiers.estimator import SocraticClassifier
from weaklabel.classifiers.thresholds import check_metric
from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.features.default import DefaultFeatures
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.interchange.exports import warn_of_lookalikes, warn_of_other_tasks
from weaklabel.pipeline.estimator import Models, Pipeline, check_new_columns
from weaklabel.pipeline.plans import CLASSIFICATION, FinishedRun, Opened, Plan, Reviewer, Run
from weaklabel.pipeline.voting import Ballot, SourceOptions, check_runs_on_cluster
from weaklabel.sources.loading import load_rules_and_files
from weaklabel.sources.rules import CLASS_MARK, ProbabilityColumns, VoteColumn, probability_sources
from weaklabel.sources.source_set import SourceSet
from weaklabel.storage.atomic import atomic_path
from weaklabel.storage.model_files import load
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, select
from weaklabel.votes.classes import Classes, Tally, check_classes, infer_classes, tally

if TYPE_CHECKING:  # a run with one class a row does without the tasks' libraries
    from weaklabel.pipeline.tasks.task import Task


def label_files(run: Run, plan: Plan, review: Reviewer) -> FinishedRun:
    """Fit a pipeline and write the labels, and the pipeline too if the run has the output ``--model``."""
    rules, task = _prepare(run, plan, review)
    classes = rules.classes if rules else None if task or plan.classes is None else check_classes(plan.classes)
    with run.opened(classes, plan.gold, task) as opened, ExitStack() as staged:
        partitions = opened.partitions
        pipeline = _pipeline(rules, classes, task, plan, opened)
        voted = review.with_gold(opened.vote(pipeline, plan.gold), pipeline)
        fit = pipeline.fit_voted(voted, plan.gold)
        if plan.embed and not pipeline.feature_columns_:
            warn("--embed did nothing, as there are no feature columns. --features names some.")
        # The other outputs take their places only once the labels have, so a failure leaves all as they were.
        if model := run.outputs.get("--model"):
            pipeline.save(staged.enter_context(atomic_path(model)))
        run.progress.start("Analysing the sources")
        review.write(pipeline, fit.sample, partitions, staged)
        counts = _write_labels(pipeline.models, opened, voted.ballots, fit.proba)
    return FinishedRun(pipeline, opened, counts, voted.covered, fit.sample)


def _prepare(run: Run, plan: Plan, review: Reviewer) -> tuple[Any, "Task | None"]:
    """Refuse whatever can be refused before the data is read. Returns the rules, and any task but classification."""
    if not (run.export or plan.rules or plan.votes):
        raise WeaklabelError(
            "Say where the votes come from: --rules FILE, --votes COLUMNS, --triples ITEM,SOURCE,LABEL or --from TOOL."
        )
    if plan.rules and plan.classes is not None:
        raise WeaklabelError(f"{plan.rules} names the classes, so leave out --classes.")
    if plan.embed and plan.features is not None and not plan.features:
        raise WeaklabelError("--embed adds to the features, so it cannot go with --features ''.")
    check_metric(plan.metric)
    embedder = Path(plan.embed).expanduser().rglob("*") if isinstance(plan.embed, str) else ()
    run.check([plan.rules, *review.gold_files, *embedder])
    rules: Any
    rules, read = load_rules_and_files(plan.rules) if plan.rules else (None, [])
    run.check(read)
    if rules and plan.task not in (None, rules.task):
        raise WeaklabelError(f"{plan.rules} is for {rules.task}. Leave out --task, or set task in that file.")
    task = None
    if (name := rules.task if rules else plan.task or CLASSIFICATION) != CLASSIFICATION:
        from weaklabel.pipeline.tasks.runs import planned_task

        task = planned_task(name, rules, plan)
    run.check_task(task)
    if rules and run.scheduler:
        check_runs_on_cluster(rules)
    review.check()
    if plan.embed:
        SentenceModel.find(plan.embed if isinstance(plan.embed, str) else DEFAULT_MODEL)
    return rules, task


def _vote_columns(plan: Plan, partitions: Partitions) -> list[str]:
    columns = partitions.expand([pattern for pattern in plan.votes or () if CLASS_MARK not in pattern])
    if plan.gold and matching(plan.gold, columns):
        raise WeaklabelError(f"The gold column {plan.gold!r} cannot also be among --votes.")
    return columns


def _probability_columns(plan: Plan, partitions: Partitions, classes: Classes | None) -> list[ProbabilityColumns]:
    sources = []
    for pattern in (pattern for pattern in plan.votes or () if CLASS_MARK in pattern):
        if classes is None:
            raise WeaklabelError(f"To find the columns of --votes {pattern!r}, name the classes with --classes.")
        sources += probability_sources(pattern, partitions.expand([pattern.replace(CLASS_MARK, "*")]), classes)
    return sources


def _classes_in(partitions: Partitions, columns: Sequence[str], options: SourceOptions) -> Classes:
    """The distinct votes in these columns."""
    task = partial(_tally, columns, options.on_error == "abstain")
    return infer_classes(partitions.workers.gather(task, partitions.tables), options.abstain)


def _tally(columns: Sequence[str], lenient: bool, table: Table) -> Tally:
    found = {name: tally(column, lenient=lenient) for name, column in select(table, columns).items()}
    if crowded := [name for name, values in found.items() if len(values) > 4 * limits.MAX_CLASSES]:
        raise WeaklabelError(
            f"{listing(crowded)} cannot hold votes: there are thousands of different values. "
            "Name columns of probabilities as in --votes 'p_{class}'. Scores become votes through rules with at_least."
        )
    return [entry for counts in found.values() for entry in counts]


def _pipeline(rules: Any, classes: Classes | None, task: "Task | None", plan: Plan, opened: Opened) -> Any:
    partitions, options = opened.partitions, opened.run.source_options
    cache, columns = options.cache, _vote_columns(plan, partitions)
    features = DefaultFeatures(embed=plan.embed, cache=cache and f"{cache}.embeddings") if plan.embed else None
    named = plan.features and partitions.expand(plan.features)
    settings: dict[str, Any] = {"feature_columns": named, "sample_size": plan.sample_size}
    settings["max_calls"] = options.max_calls
    if task is not None:
        from weaklabel.pipeline.tasks.runs import task_pipeline

        return task_pipeline(task, rules, columns, opened, features=features, **settings)
    soft = _probability_columns(plan, partitions, classes)
    if classes is None:
        classes = opened.votes.classes if opened.votes else _classes_in(partitions, columns, options)
        warn_of_lookalikes(classes)
        warn_of_other_tasks(classes)
    check_new_columns(partitions.columns, classes, opened.run.prefix, with_votes=True)
    sources = SourceSet([*(rules or ()), *map(VoteColumn, columns), *soft], classes) if plan.votes else rules
    return Pipeline(sources, classifier=SocraticClassifier(metric=plan.metric, features=features), **settings)


def load_any_pipeline(path: Path, trust_code: bool) -> tuple[Any, "Task | None"]:
    """A fitted pipeline, and its task if that is not classification."""
    pipeline = load(path, trust_code=trust_code)
    if not hasattr(pipeline, "feature_columns_"):
        raise WeaklabelError(
            f"{path} holds a {type(pipeline).__name__}, not a fitted pipeline. Save one with weaklabel label --model."
        )
    return pipeline, None if isinstance(pipeline, Pipeline) else pipeline.models.task


def load_pipeline(path: Path, trust_code: bool) -> Pipeline:
    """For a stream."""
    pipeline, task = load_any_pipeline(path, trust_code)
    check_streams(task.name if task else CLASSIFICATION, path)
    return pipeline


def check_streams(task: str, path: Path | None) -> None:
    if task != CLASSIFICATION:
        raise WeaklabelError(f"{path} is for {task}, and a stream gives one class a row. Use label and predict.")


def predict_files(run: Run, model: Path, trust_code: bool, use_sources: bool) -> FinishedRun:
    """Write the labels that a saved pipeline gives."""
    run.check([model])
    pipeline, task = load_any_pipeline(model, trust_code)
    classes = tuple(pipeline.classes_.tolist())
    with_votes = use_sources or run.export is not None or pipeline.classifier_ is None
    with run.opened(classes, task=task) as opened:
        partitions = opened.partitions
        if task is None:
            check_new_columns(partitions.columns, classes, run.prefix, with_votes)
        else:
            opened.check_new_columns(task, with_votes)
        for name in pipeline.feature_columns_:
            partitions.find(name, "The classifier needs a column that the table lacks:")
        voted, nothing = opened.vote(pipeline) if with_votes else None, [None] * len(partitions.tables)
        ballots = voted.ballots if voted else nothing
        counts = _write_labels(pipeline.models, opened, ballots, nothing)
    return FinishedRun(pipeline, opened, counts, voted.covered if voted else None)


def _write_labels(models: Any, opened: Opened, ballots: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Write every input row and column, with the labels after them. Returns the number of rows that got each class."""
    if not isinstance(models, Models):
        from weaklabel.pipeline.tasks.outputs import write_output

        return write_output(models, opened, ballots)
    run, partitions, counts = opened.run, opened.partitions, []
    assert run.out is not None

    def done(part: np.ndarray) -> None:
        counts.append(part)
        run.progress.advance(int(part.sum()))

    run.progress.start("Writing labels", partitions.rows)
    partitions.workers.write(run.out, done, partial(_labelled, models, run.prefix), partitions.tables, ballots, known)
    return np.sum(counts, axis=0)


def _labelled(
    models: Models, prefix: str, table: pa.Table, ballot: Ballot | None, known: np.ndarray | None
) -> tuple[pa.Table, np.ndarray]:
    labels, classes = models.frame(table, ballot, known), models.model.classes_
    codes = labels.iloc[:, 1 : 1 + len(classes)].to_numpy().argmax(axis=1)
    # A column has one type, so classes that mix text and numbers are all written as text.
    names = pa.array((classes.astype(str) if classes.dtype == object else classes).tolist())
    columns = [names.take(codes), *(pa.array(labels[name].to_numpy()) for name in labels.columns[1:])]
    for name, column in zip(labels.columns, columns, strict=True):
        table = table.append_column(prefix + name, column)
    return table, np.bincount(codes, minlength=len(classes))
