"""The task and the pipeline that the options of ``weaklabel label`` describe."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.task_exports import classes_named, label_counts
from weaklabel.interchange.vote_lists import columns_of_lists, listed_votes
from weaklabel.pipeline.plans import Opened, Plan
from weaklabel.pipeline.tasks.estimator import TaskPipeline
from weaklabel.pipeline.tasks.tagging import Tagging
from weaklabel.pipeline.tasks.task import Task
from weaklabel.sources.rules import CLASS_MARK, VoteColumn
from weaklabel.sources.task_sets import TaskSources
from weaklabel.tables.partitions import Table, select
from weaklabel.votes.classes import Tally


def planned_task(name: str, rules: TaskSources | None, plan: Plan) -> Task:
    """Refuses the options that do not apply."""
    if plan.metric != "auto":
        raise WeaklabelError(f"--metric tunes the choice of one class a row, so leave it out for {name}.")
    if any(CLASS_MARK in pattern for pattern in plan.votes or ()):
        raise WeaklabelError(f"For {name}, each column of --votes is one source's answers, so leave out {CLASS_MARK}.")
    if name == Tagging.name and plan.embed:
        raise WeaklabelError("A tagger reads words, not embeddings of whole texts, so leave out --embed.")
    return TaskPipeline(rules, task=name, classes=plan.classes, feature_columns=plan.features).settings()


def task_pipeline(
    task: Task, rules: TaskSources | None, columns: Sequence[str], opened: Opened, **settings: Any
) -> TaskPipeline:
    """Its sources are the rules and these columns of votes."""
    partitions, options = opened.partitions, opened.run.source_options
    task = task.located(partitions)
    lists = columns_of_lists(task, partitions, columns)
    columns = [name for name in columns if name not in lists]
    if not task.classes and opened.votes is not None:
        task = replace(task, classes=opened.votes.classes)
    elif not task.classes:
        tallies = partitions.workers.gather(partial(_tally, task, columns, lists), partitions.tables, partitions.starts)
        task = replace(task, classes=classes_named(tallies, options.abstain))
    opened.check_new_columns(task, with_votes=True)
    sources = task.source_set([*(rules or ()), *map(VoteColumn, columns)]) if columns else rules
    return TaskPipeline(sources, task=task.name, classes=task.classes, vote_lists=lists, **settings)


def _tally(task: Task, columns: Sequence[str], lists: Sequence[str], table: Table, start: int) -> Tally:
    cells = (cell for _, column in select(table, columns).items() for cell in column.dropna())
    return label_counts(task, chain(cells, (cell for _, _, cell in listed_votes(task, lists, table, start))))
