"""From the options of ``weaklabel label`` to the pipeline that they describe."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from weaklabel.classifiers.thresholds import check_metric
from weaklabel.errors import WeaklabelError
from weaklabel.features.default import DefaultFeatures
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.interchange.crowd.vote_lists import tally_vote_lists, vote_list_columns
from weaklabel.pipeline.budget import rows_at
from weaklabel.pipeline.driver import check_inferred_order, planned_task
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.plans import Opened, Plan, Reviewer, Run
from weaklabel.pipeline.rules_file import load_rules_and_files
from weaklabel.pipeline.source_set import SourceSet, with_sources
from weaklabel.pipeline.voting import check_runs_on_cluster
from weaklabel.sources.base import Source
from weaklabel.sources.models import source_from_class_names
from weaklabel.sources.rules import CLASS_MARK, ProbabilityColumns, VoteColumn, probability_sources
from weaklabel.storage.atomic import PathLike
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table
from weaklabel.tasks import task_spelled
from weaklabel.tasks.base import Task
from weaklabel.tasks.feature_columns import main_text
from weaklabel.votes.classes import Tally, check_scale_around_zero

_NO_START = (
    "Say where the labels come from: votes (--rules FILE, --votes COLUMNS, --triples ITEM,SOURCE,LABEL or "
    "--from TOOL), some rows' gold (--gold COLUMN), or the names of the classes (--classes NAMES --embed)."
)

_ROWS_FOR_NAMES = 5_000


def prepare(run: Run, plan: Plan, review: Reviewer) -> tuple[SourceSet | None, Task]:
    """Refuse whatever can be refused before the data is read. Returns the rules, and the task as far as it is known."""
    if plan.rules and plan.classes is not None:
        raise WeaklabelError(f"{plan.rules} names the classes, so leave out --classes.")
    if plan.embed and plan.features is not None and not plan.features:
        raise WeaklabelError("--embed adds to the features, so it cannot go with --features ''.")
    check_metric(plan.metric or "auto")
    embedder = Path(plan.embed).expanduser().rglob("*") if isinstance(plan.embed, str) else ()
    run.check([plan.rules, *review.gold_files, *embedder])
    rules = _rules(run, plan)
    has_votes = run.export or plan.votes or (rules is not None and len(rules))
    if not (has_votes or plan.gold or review.gold_files or _starts_from_names(run, plan, rules)):
        raise WeaklabelError(f"{plan.rules} has no sources. {_NO_START}" if rules else _NO_START)
    task = planned_task(Pipeline(rules, task=plan.task, classes=plan.classes, feature_columns=plan.features))
    _check_flags(task, plan)
    run.check_task(task)
    review.check()
    if plan.embed:
        SentenceModel.find(_sentence_model(plan.embed))
    return rules, task


def _rules(run: Run, plan: Plan) -> SourceSet | None:
    if plan.rules is None:
        return None
    rules, files = load_rules_and_files(plan.rules)
    run.check_spares(files)
    if plan.task is not None and task_spelled(plan.task) != rules.task:
        raise WeaklabelError(f"{plan.rules} is for {rules.task}. Leave out --task, or set task in that file.")
    if run.scheduler:
        check_runs_on_cluster(rules)
    return rules


def _check_flags(task: Task, plan: Plan) -> None:
    """The flags that not every task takes, each with the setting that it stands for."""
    flags = {
        "--embed": ("features", plan.embed),
        "--metric": ("metric", plan.metric),
        "--class-balance": ("class_balance", plan.class_balance),
        "--ordered": ("ordered", plan.ordered),
        "--accuracy": ("accuracy", plan.accuracy),
        "--catch-all": ("catch_all", plan.catch_all),
        f"{CLASS_MARK} in --votes": ("probabilities", any(CLASS_MARK in pattern for pattern in plan.votes or ())),
    }
    for flag, (setting, value) in flags.items():
        if value and setting not in task.options:
            raise WeaklabelError(f"{flag} does not apply to {task.name}, so leave it out.")


def _sentence_model(embed: bool | str) -> str:
    return embed if isinstance(embed, str) else DEFAULT_MODEL


def _starts_from_names(run: Run, plan: Plan, rules: SourceSet | None) -> bool:
    """Whether the classes' names or descriptions vote. Bare names do only where nothing else does."""
    if rules is not None and rules.descriptions:
        return True
    names_only = plan.classes is not None if rules is None else not len(rules)
    return bool(plan.embed) and names_only and not run.export and not plan.votes


def planned_pipeline(plan: Plan, rules: SourceSet | None, opened: Opened) -> tuple[Pipeline, Task]:
    """The unfitted pipeline, and its task with the classes settled."""
    partitions, options, task = opened.partitions, opened.run.source_options, opened.task
    columns = partitions.expand([pattern for pattern in plan.votes or () if CLASS_MARK not in pattern])
    if plan.gold and matching(plan.gold, columns):
        raise WeaklabelError(f"The gold column {plan.gold!r} cannot also be among --votes.")
    lists = vote_list_columns(task, partitions, columns)
    columns = [name for name in columns if name not in lists]
    added: list[Source] = [*map(VoteColumn, columns), *_probability_columns(plan, partitions, task)]
    if not task.classes:
        task = _with_classes(task, opened, columns, lists, plan.ordered)
    if rules is None and plan.classes is None:
        check_inferred_order(task.classes, plan.ordered, plan.class_balance)
    features = plan.features and partitions.expand(plan.features)
    if _starts_from_names(opened.run, plan, rules):
        catch_all = rules.catch_all if plan.catch_all is None and rules is not None else plan.catch_all
        descriptions = None if rules is None else rules.descriptions
        described = SourceSet([], task.classes, task=task.name, catch_all=catch_all, descriptions=descriptions)
        added.append(names_source(described, partitions, features, plan.embed, options.cache))
    if rules is not None:
        rules = with_sources(rules, [*rules, *added]) if added else rules
    elif added:
        rules = SourceSet(added, task.classes, task=task.name, column=task.column)
    pipeline = Pipeline(
        rules,
        task=task.name,
        classes=task.classes,
        vote_lists=lists or None,
        feature_columns=features,
        features=DefaultFeatures(embed=plan.embed, cache=_embedding_cache(options.cache)) if plan.embed else None,
        metric=plan.metric,
        class_balance=plan.class_balance,
        ordered=plan.ordered or None,
        accuracy=plan.accuracy,
        catch_all=plan.catch_all,
        precision=plan.precision,
        sample_size=plan.sample_size,
        max_calls=options.max_calls,
    )
    return pipeline, task


def _probability_columns(plan: Plan, partitions: Partitions, task: Task) -> list[ProbabilityColumns]:
    sources = []
    for pattern in (pattern for pattern in plan.votes or () if CLASS_MARK in pattern):
        if not task.classes:
            raise WeaklabelError(f"To find the columns of --votes {pattern!r}, name the classes with --classes.")
        sources += probability_sources(pattern, partitions.expand([pattern.replace(CLASS_MARK, "*")]), task.classes)
    return sources


def _with_classes(task: Task, opened: Opened, columns: Sequence[str], lists: Sequence[str], ordered: bool) -> Task:
    """The classes are whatever was voted for or, without votes, whatever the gold names."""
    partitions, options = opened.partitions, opened.run.source_options
    if not columns and not lists:
        if opened.gold is None:
            raise WeaklabelError("Without votes or a gold column to find the classes in, name them with --classes.")
        return task.with_classes_of_gold(partitions, opened.gold, options.abstain)
    work = partial(_tally, task, columns, lists, options.on_error == "abstain")
    tallies = list(partitions.workers.gather(work, partitions.tables, partitions.starts))
    task = task.with_classes_in(tallies, options.abstain)
    if ordered:
        check_scale_around_zero(task.classes, tallies, options.abstain)
    return task


def _tally(task: Task, columns: Sequence[str], lists: Sequence[str], lenient: bool, table: Table, start: int) -> Tally:
    listed = tally_vote_lists(task, lists, lenient, table, start) if lists else []
    return [*task.tally_columns(columns, lenient, table), *listed]


def names_source(
    sources: SourceSet,
    partitions: Partitions,
    features: Sequence[str] | None,
    embed: bool | str,
    cache: PathLike | None = None,
) -> Source:
    """A source that knows only the names or descriptions of a set's classes, fitted to some of the texts."""
    column = main_text(partitions, features or partitions.columns, "to compare with the names of the classes")
    drawn = np.random.default_rng(0).choice(partitions.rows, min(partitions.rows, _ROWS_FOR_NAMES), replace=False)
    return source_from_class_names(
        sources.classes,
        rows_at(partitions, drawn, [column]).texts(column),
        column=column,
        descriptions=sources.descriptions,
        catch_all=sources.catch_all,
        model=_sentence_model(embed),
        cache=_embedding_cache(cache),
    )


def _embedding_cache(cache: PathLike | None) -> str | None:
    return None if cache is None else f"{cache}.embeddings"
