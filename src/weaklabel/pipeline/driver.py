"""The steps of a pipeline, for any task and wherever the rows lie: gather the votes, fit, and get the fitted models.

``Pipeline`` has only the methods that users call. The commands, the stream, the analysis and the workbench use these.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.pipeline.gold_record import GoldRecord
from weaklabel.pipeline.promises import check_precision, make_promise
from weaklabel.pipeline.source_set import SourceSet, class_named, stated_accuracy
from weaklabel.pipeline.voting import SourceOptions, Voters, gather_votes
from weaklabel.sources.base import Source, check_count
from weaklabel.sources.regions import OfferedRegions
from weaklabel.sources.rules import Rule
from weaklabel.sources.spans import SpanRule
from weaklabel.tables.partitions import Partitions, Progress, Table, as_table, in_memory
from weaklabel.tasks import DEFAULT_TASK, task_named, task_of_model
from weaklabel.tasks.base import GOLD_SOURCE, Task
from weaklabel.tasks.feature_columns import category_columns
from weaklabel.tasks.models import FitOptions, Models
from weaklabel.votes.classes import Classes
from weaklabel.votes.knowledge import StatedBalance, check_accuracy
from weaklabel.votes.long import Readers, TaskVotes
from weaklabel.votes.partitioned import PartitionVotes, Sample, VotedPartitions, draw_sample

if TYPE_CHECKING:
    from weaklabel.pipeline.estimator import Pipeline

# The parameters of a pipeline that not every task takes.
_TASK_OPTIONS = ("vote_lists", "features", "classifier", "metric", "class_balance", "ordered", "accuracy", "catch_all")


class Fitted(NamedTuple):
    """What a fit leaves for the labelling of its own rows."""

    sample: Sample
    scores: Sequence[np.ndarray | None]  # for each partition, where the fit has already scored its rows


def is_fitted(pipeline: "Pipeline") -> bool:
    return hasattr(pipeline, "feature_columns_")


def task_of(holder: "Pipeline | SourceSet") -> Task:
    """The task of a source set or a fitted pipeline, or as much of it as an unfitted pipeline's parameters settle."""
    if isinstance(holder, SourceSet):
        return holder._task
    return models_of(holder).task if is_fitted(holder) else planned_task(holder)


def planned_task(pipeline: "Pipeline") -> Task:
    """The task that a pipeline's parameters describe. Parameters that do not go together are refused."""
    sources = pipeline.sources
    if not isinstance(sources, SourceSet | None):
        raise WeaklabelError(f"sources must be a SourceSet, as from load_rules(path); got {type(sources).__name__}.")
    kind = task_named(pipeline.task or (sources.task if sources else DEFAULT_TASK))
    classes = pipeline.classes
    if classes is None and sources is None:
        classes = getattr(pipeline.classifier, "classes", None)
    task = kind(() if classes is None else kind.check_classes(classes))
    if sources is not None:
        if task.name != sources.task or task.classes not in ((), sources.classes):
            raise WeaklabelError("The sources name their task and classes, so leave those out.")
        task = sources._task
    task.check_options({name: getattr(pipeline, name) for name in _TASK_OPTIONS})
    return task.reading(pipeline.feature_columns)


def models_of(pipeline: "Pipeline") -> Models:
    """The fitted models, with all that they need to label rows."""
    if not is_fitted(pipeline):
        raise NotFittedError("This Pipeline is not fitted yet. Call fit first.")
    model, sources, rules = pipeline._model, pipeline.sources, pipeline._rule_names or ()
    kind = task_of_model(model)
    assert kind is not None
    return Models(
        kind(tuple(model.classes_.tolist()), pipeline.text_column_),
        model,
        pipeline.feature_columns_,
        plain_column=isinstance(pipeline.feature_columns, str),
        options=_fit_options(pipeline),
        regions=pipeline._regions,
        rules=[source for source in sources._bound if source.name in rules] if sources and rules else [],
        promise=pipeline.promise_,
    )


def _fit_options(pipeline: "Pipeline") -> FitOptions:
    catch_all = pipeline.catch_all
    if catch_all is None and pipeline.sources is not None:
        catch_all = pipeline.sources.catch_all
    return FitOptions(pipeline.classifier, pipeline.features, pipeline.metric, catch_all, pipeline.random_state)


def sources_fitted(pipeline: "Pipeline") -> tuple[str, ...]:
    """The names of the sources whose votes a pipeline was fitted on; none if it is not fitted."""
    names = pipeline.label_model_.sources_ if is_fitted(pipeline) else ()
    return tuple(name for name in names if name != GOLD_SOURCE)


def check_inferred_order(classes: Classes, ordered: bool | None, class_balance: StatedBalance | None) -> None:
    """Classes that nobody listed are in alphabetical order, on which no setting may rest unless they are numbers."""
    numbers = pd.to_numeric(pd.Series(classes, dtype=object), errors="coerce")
    is_by_position = class_balance is not None and not hasattr(class_balance, "items")
    if (ordered or is_by_position) and not numbers.is_monotonic_increasing:
        needs = "A scale" if ordered else "A class balance without names"
        raise WeaklabelError(f"{needs} needs the order of {listing(classes)}. List the classes in order (--classes).")


def vote_list_columns(pipeline: "Pipeline") -> list[str]:
    named = pipeline.vote_lists
    return [named] if isinstance(named, str) else list(named or ())


def vote(
    pipeline: "Pipeline",
    task: Task,
    partitions: Partitions,
    given: TaskVotes | None,
    gold: str | np.ndarray | None,
    options: SourceOptions,
    fitted_sources: Sequence[str] = (),
) -> VotedPartitions:
    """The votes of a pipeline's sources and its columns of lists, joined with the ``given`` ones.

    ``fitted_sources`` are those that a fitted model knows, when the votes are meant for it.
    """
    sources, lists = pipeline.sources, vote_list_columns(pipeline)
    if fitted_sources and sources is None and given is None and not lists:
        raise WeaklabelError("This pipeline has no sources, so it needs votes: pass votes=, or --triples.")
    task = task.located(partitions) if given is None else replace(task.located(partitions), classes=given.classes)
    if not task.classes:
        if lists or not isinstance(gold, str):
            raise WeaklabelError(
                "This pipeline has no sources, so it needs votes or gold. With vote_lists, name the classes."
            )
        task = task.with_classes_of_gold(partitions, gold, options.abstain)
        check_inferred_order(task.classes, pipeline.ordered, pipeline.class_balance)
    _check_classes_named(pipeline, task)
    for subset in sources.subsets if sources is not None and not fitted_sources else ():
        for column in subset.rule.columns or ():
            partitions.find(column, f"The subset {subset.name!r} needs a column that the table lacks:")
    some_absent = sources is not None and set(sources.names) < set(fitted_sources)
    max_calls = pipeline.max_calls if options.max_calls is None else options.max_calls
    options = options._replace(max_calls=max_calls, random_state=pipeline.random_state)
    return gather_votes(task, Voters(sources, lists, given, some_absent), partitions, gold, options)


def _check_classes_named(pipeline: "Pipeline", task: Task) -> None:
    """A slip in a class's name should show before any source is paid for."""
    task.check_balance(pipeline.class_balance)
    if pipeline.precision is not None:
        check_precision(pipeline.precision, task.classes)
    if pipeline.catch_all is not None:
        class_named(pipeline.catch_all, task.classes, "catch_all")


def vote_in_memory(
    pipeline: "Pipeline",
    table: Table,
    options: SourceOptions,
    *,
    refit: bool,
    y: Any = None,
    gold: str | None = None,
    votes: Any = None,
    seen_by: Readers | None = None,
) -> VotedPartitions:
    """``vote`` on a table in memory, with votes and gold as a program passes them."""
    if y is not None and (gold is not None or isinstance(y, str)):
        raise WeaklabelError("Give the gold one way: as y, a value for each row, or as gold=, the name of a column.")
    if not isinstance(gold, str | None):
        raise WeaklabelError(f"gold is the name of a column of the table; got a {type(gold).__name__}. Pass it as y.")
    if votes is None and seen_by is not None:
        raise WeaklabelError("seen_by says who read the rows that votes are about, so pass votes too.")
    partitions = in_memory(table)
    if refit and getattr(pipeline.sources, "descriptions", None):
        _warn_of_descriptions(pipeline.sources or ())
    task = (planned_task(pipeline) if refit else task_of(pipeline)).located(partitions)
    has_order = bool(task.classes) or hasattr(votes, "classes")
    given = None if votes is None else task.read_votes(votes, table, seen_by)
    if given is not None:
        task = replace(task, classes=given.classes)
    elif not task.classes and y is not None:
        task = task.with_classes_in([task.tally(y)])
    if not has_order:
        check_inferred_order(task.classes, pipeline.ordered, pipeline.class_balance)
    answers = gold if y is None else task.read_y(y, table)
    fitted_sources = () if refit else sources_fitted(pipeline)
    return vote(pipeline, task, partitions, given, answers, options, fitted_sources)


def _warn_of_descriptions(sources: Iterable[Source]) -> None:
    """A command fits a source to the descriptions and the texts, and saves it among the others."""
    if not any(source.name == "class names" for source in sources):
        warn("Only the commands make a source of descriptions. In Python, give them to a SimilaritySource.")


def sample_of(
    pipeline: "Pipeline",
    table: Any,
    y: Any = None,
    *,
    gold: str | None = None,
    votes: Any = None,
    seen_by: Readers | None = None,
) -> Sample:
    """Every row of a table, with its votes and gold."""
    arguments = {"y": y, "gold": gold, "votes": votes, "seen_by": seen_by}
    voted = vote_in_memory(pipeline, as_table(table), SourceOptions(), refit=False, **arguments)
    return draw_sample(voted, voted.partitions.rows, 0)


def fit_voted(
    pipeline: "Pipeline", voted: VotedPartitions, gold_column: str | None = None, progress: Progress | None = None
) -> Fitted:
    """Fit a pipeline in place, on votes that are already gathered."""
    if not voted.covered and not sum(voted.gold_sizes):
        raise WeaklabelError("There are no votes at all: every source abstains on every row.")
    partitions = voted.partitions if progress is None else replace(voted.partitions, progress=progress)
    task = planned_task(pipeline).located(partitions)
    voted = _with_knowledge(pipeline, task, replace(voted, partitions=partitions))
    sample = draw_sample(voted, check_count(pipeline.sample_size, "sample_size"), pipeline.random_state)
    if pipeline.accuracy is not None:
        check_accuracy(pipeline.accuracy, sample.votes.sources)
    plan = _plan(pipeline, replace(task, classes=sample.votes.classes), sample, gold_column, partitions)
    partitions.progress.start("Training the classifier" if plan.columns else "Fitting the label model")
    is_whole = len(sample) == partitions.rows
    models = plan.fitted(sample, None if is_whole else voted)
    if pipeline.precision is not None:
        partitions.progress.start("Finding what can be accepted")
        models = replace(models, promise=make_promise(models, sample, pipeline.precision))
    _adopt(pipeline, models, GoldRecord.of(voted, sample, _columns_read(pipeline, models)), partitions.rows)
    scores = models.task.training_scores(models) if is_whole else None
    if scores is None:
        return Fitted(sample, [None] * len(voted.parts))
    in_order = scores if partitions.order is None else scores[np.argsort(sample.table.index)]
    return Fitted(sample, np.split(in_order, partitions.starts[1:]))


def _with_knowledge(pipeline: "Pipeline", task: Task, voted: VotedPartitions) -> VotedPartitions:
    """The votes with what the user knows. The pipeline's statements go before those of its sources."""
    sources = pipeline.sources
    accuracy = stated_accuracy(sources or ())
    if pipeline.accuracy is not None:
        accuracy |= check_accuracy(pipeline.accuracy, None)
    balance = getattr(sources, "class_balance", None) if pipeline.class_balance is None else pipeline.class_balance
    ordered = getattr(sources, "ordered", False) if pipeline.ordered is None else pipeline.ordered
    catch_all = getattr(sources, "catch_all", None) if pipeline.catch_all is None else pipeline.catch_all
    if not accuracy and balance is None and not ordered and catch_all is None:
        return voted

    def informed(part: PartitionVotes) -> PartitionVotes:
        own = {name: share for name, share in accuracy.items() if name in part.votes.sources}
        return replace(part, votes=task.with_knowledge(part.votes, own, balance, ordered, catch_all))

    return voted.changed(informed)


def _plan(pipeline: "Pipeline", task: Task, sample: Sample, gold_column: str | None, partitions: Partitions) -> Models:
    """The unfitted models, and the columns that they will read."""
    sources, gold = list(pipeline.sources or ()), task.gold_columns(gold_column, partitions.columns)
    table = sample.table.drop(columns=vote_list_columns(pipeline), errors="ignore")
    columns = task.feature_columns(pipeline.feature_columns, table, sources, gold, partitions.id_column)
    if not columns and not sample.votes.sources:
        raise WeaklabelError("There are no votes, and no feature columns in which to learn the gold. Name some.")
    regions = None
    if columns and "subsets" in task.options and sample.votes.sources:
        subsets = pipeline.sources.subsets if pipeline.sources else ()
        categories = category_columns(table, task.classes, sources, [*gold, *(each.name for each in subsets)])
        regions = OfferedRegions(subsets, tuple(categories)) if subsets or categories else None
    plain_column = isinstance(pipeline.feature_columns, str)
    rules = _bound_rules(pipeline.sources) if columns and task.predicts_with_rules else []
    return Models(task, None, columns, plain_column, _fit_options(pipeline), regions, rules)


def _bound_rules(sources: SourceSet | None) -> list[Source]:
    """The sources that are free to apply, and need only their columns."""
    pairs = () if sources is None else zip(sources, sources._bound, strict=True)
    return [bound for source, bound in pairs if isinstance(source, Rule | SpanRule)]


def _columns_read(pipeline: "Pipeline", models: Models) -> list[str]:
    """The columns on which a row's label depends."""
    read = [*models.columns, *filter(None, [models.task.column])]
    return read or [*(pipeline.sources.columns if pipeline.sources else ()), *vote_list_columns(pipeline)]


def _adopt(pipeline: "Pipeline", models: Models, gold_record: GoldRecord | None, rows: int | None) -> None:
    """Make these the pipeline's fitted models."""
    pipeline._model, pipeline._regions, pipeline.promise_ = models.model, models.regions, models.promise
    pipeline._rule_names = [rule.name for rule in models.rules] or None
    pipeline._gold_record, pipeline.training_rows_ = gold_record, rows
    pipeline.text_column_, pipeline.feature_columns_ = models.task.column, models.columns


def seen_gold(pipeline: "Pipeline", table: Table | pd.DataFrame) -> np.ndarray | None:
    """Whether the pipeline was fitted with each row's gold. None if it cannot tell, as in an earlier release's file."""
    return None if pipeline._gold_record is None else pipeline._gold_record.seen(table)
