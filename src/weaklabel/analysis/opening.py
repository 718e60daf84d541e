"""From a fitted model and some rows, in whatever form they were given, to the data of an analysis."""

from contextlib import suppress
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis import internals
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.held_out import SeenGold
from weaklabel.errors import WeaklabelError
from weaklabel.features.inputs import as_samples
from weaklabel.pipeline.driver import is_fitted, models_of, sample_of, seen_gold
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.tables.partitions import as_table, in_memory
from weaklabel.tables.row_identity import row_keys
from weaklabel.tasks import task_of_model
from weaklabel.tasks.models import Model, Models
from weaklabel.votes.container import Votes, as_pandas
from weaklabel.votes.long import Readers, TaskVotes
from weaklabel.votes.partitioned import Sample, has_gold

_DISTINCT_ROWS = 0.8  # of those that a model recognises, for its checksums to stand for rows
_MOST_OF_THE_ROWS = 0.9  # of those that a model was fitted on, for a refit to stand for it


def analysis_data(
    pipeline: Pipeline,
    sample: Sample,
    *,
    all_rows: int | None = None,
    gold_column: str | None = None,
    id_column: str | None = None,
    was_just_fitted: bool = False,
) -> AnalysisData:
    """For rows whose votes and gold are already gathered, and which may be a sample of ``all_rows``.

    With ``was_just_fitted``, these are the rows and the gold of the fit, and the labels are that run's output.
    """
    models, all_rows = models_of(pipeline), all_rows or len(sample)
    sample = replace(sample, votes=_matched(models, sample.votes))
    if was_just_fitted:
        taught = sample.training_gold
        seen = SeenGold(np.zeros(len(sample), bool) if taught is None else has_gold(taught), True, True)
    else:
        has_fitted_rows = len(sample) >= _MOST_OF_THE_ROWS * min(pipeline.training_rows_ or 0, pipeline.sample_size)
        seen = _seen(models, sample, _recorded_gold(pipeline, sample.table[sample.known]), has_fitted_rows)
    return AnalysisData(
        models, sample, seen, all_rows, pipeline.sources, gold_column, id_column, _row_ids(sample.votes)
    )


def _recorded_gold(pipeline: Pipeline, with_gold: pd.DataFrame) -> np.ndarray | None:
    """None if the checksums cannot tell rows apart, as in a table of nothing but votes.

    Leaving out every row that only looks like a training row would leave the unusual ones, and so bias a score.
    """
    recorded, record = seen_gold(pipeline, with_gold), pipeline._gold_record
    if recorded is None or record is None or not recorded.any():
        return recorded
    with suppress(WeaklabelError):  # a table that lacks the columns cannot tell either
        if len(np.unique(row_keys(with_gold[recorded], record.columns))) >= _DISTINCT_ROWS * recorded.sum():
            return recorded
    return None


def _matched(models: Models, votes: TaskVotes) -> TaskVotes:
    """Packed votes go by position, so they need the fit's order of sources."""
    return internals.matched(models, votes) if models.task.exclusive else votes


def _row_ids(votes: TaskVotes) -> np.ndarray | None:
    return getattr(votes, "row_ids", None)


def _seen(models: Models, sample: Sample, recorded: np.ndarray | None, has_fitted_rows: bool) -> SeenGold:
    """``recorded`` says of each row with gold whether the model learned from it. None if the model cannot tell."""
    stored = internals.training_scores(models, sample)
    if stored is not None:
        return SeenGold(stored.pinned, can_refit=True)
    if recorded is None:  # any row may be one of those, and only a refit is safe
        return SeenGold(np.full(len(sample), internals.learned_from_gold(models)), can_refit=True, is_known=False)
    rows = np.zeros(len(sample), bool)
    rows[sample.known] = recorded
    # Where most of the gold is new to the model, that part scores it well enough, and at no cost.
    return SeenGold(rows, can_refit=has_fitted_rows and 2 * recorded.sum() > len(recorded))


def data_of_arguments(
    model: Pipeline | Model,
    table: Any,
    *,
    votes: Any,
    seen_by: Readers | None,
    gold: str | None,
    y: Any,
    sources: SourceSet | None,
    by_row: dict[str, Any],
) -> tuple[AnalysisData, pd.DataFrame | None]:
    """From the arguments of ``Analysis``. Also returns the table under its own index, if people can read its rows."""
    _check_arguments(model, table, votes, gold, y, sources)
    is_pipeline, has_classifier = isinstance(model, Pipeline), hasattr(model, "label_model_")
    frame = _readable(table, is_features=has_classifier and not is_pipeline)
    if frame is not None and not len(frame):
        raise WeaklabelError("Pass the same rows, and at least one: the table has none.")
    if sources is not None and votes is None:
        if frame is None:
            raise WeaklabelError("These rows are numbers, which the sources cannot read, so pass votes=.")
        applied = sample_of(Pipeline(sources), frame).votes
        votes, seen_by = getattr(applied, "frame", applied), getattr(applied, "seen_by", None)

    if isinstance(model, Pipeline) and frame is not None:
        sample = sample_of(model, frame, y, gold=gold, votes=votes, seen_by=seen_by)
        data = analysis_data(model, sample, gold_column=gold)
    else:
        bare = model.label_model_ if is_pipeline else model
        data = _bare_data(bare, table, frame, votes, seen_by, gold, y, by_row)
    row_ids = next((ids for ids in map(_named_index, (frame, votes)) if len(ids) == len(data)), data.row_ids)
    return replace(data, source_set=sources or data.source_set, row_ids=row_ids), frame


def _named_index(rows: Any) -> pd.Index:
    """A data frame's index if it names the rows rather than numbering them, or else an empty one."""
    if isinstance(rows, pd.DataFrame) and rows.index.nlevels == 1 and rows.index.dtype.kind not in "iu":
        return rows.index
    return pd.Index([])


def _check_arguments(model: Any, table: Any, votes: Any, gold: Any, y: Any, sources: Any) -> None:
    name, is_pipeline = type(model).__name__, isinstance(model, Pipeline)
    if not is_pipeline and task_of_model(model) is None:
        raise WeaklabelError(f"model must be a label model, a classifier or a Pipeline; got {model!r:.60}.")
    if not (is_fitted(model) if is_pipeline else hasattr(model, "classes_")):
        raise WeaklabelError(f"This {name} is not fitted yet. Call fit first.")
    if not isinstance(sources, SourceSet | None):
        raise WeaklabelError(f"sources must be a SourceSet, as from load_rules(path); got {type(sources).__name__}.")
    if gold is not None and (y is not None or not isinstance(gold, str)):
        raise WeaklabelError("Give either gold, the name of a column of the table, or y, a value for each row.")
    has_classifier = model.classifier_ is not None if is_pipeline else hasattr(model, "label_model_")
    if votes is None and sources is None and not is_pipeline:
        raise WeaklabelError(f"There are no sources to apply, so to analyse this {name}, pass votes=.")
    if table is None and (has_classifier or votes is None or gold is not None):
        raise WeaklabelError(f"To analyse this {name}, pass the table.")


def _readable(table: Any, is_features: bool) -> pd.DataFrame | None:
    """A classifier's ``X`` may also be a matrix or images, which mean nothing to a reader."""
    if table is None:
        return None
    rows: Any = as_samples(table, "table") if is_features else table
    if is_features and not isinstance(rows, pd.DataFrame):
        if sparse.issparse(rows) or rows.ndim != 1 or not any(isinstance(row, str) for row in rows[:100]):
            return None
    elif isinstance(table, Votes) or (isinstance(table, np.ndarray) and table.ndim > 1):
        raise WeaklabelError("table must be a data frame or a list of texts. If these are votes, pass them as votes=.")
    return as_pandas(as_table(table))


def _bare_data(
    model: Model,
    table: Any,
    frame: pd.DataFrame | None,
    votes: Any,
    seen_by: Readers | None,
    gold: str | None,
    y: Any,
    by_row: dict[str, Any],
) -> AnalysisData:
    """For a model outside a pipeline. ``frame`` is the ``table``, if people can read that."""
    kind = task_of_model(model)
    assert kind is not None
    task, X = kind(tuple(model.classes_.tolist())), None
    if hasattr(model, "label_model_"):
        X = as_samples(table, "table")
        X = X.drop(columns=[gold], errors="ignore") if isinstance(X, pd.DataFrame) else X
    if frame is None and X is None and not task.exclusive:
        raise WeaklabelError(f"To analyse this {type(model).__name__}, pass the table.")
    rows = pd.DataFrame(index=range(0 if X is None else X.shape[0])) if frame is None else frame.reset_index(drop=True)
    task = task.located(in_memory(rows))
    models = internals.BareModels(task, model, [] if X is None else ["X"], X=X)

    read = internals.matched(models, votes) if task.exclusive else task.read_votes(votes, rows, seen_by)
    rows = pd.DataFrame(index=range(len(read))) if table is None else rows
    if len(rows) != len(read) or not len(rows):
        counts = f"the table has {len(rows):,}, the votes {len(read):,}"
        raise WeaklabelError(f"Pass the same rows, and at least one: {counts}.")
    answers = None if y is None else task.read_y(y, rows)
    if gold is not None:
        for column in task.gold_columns(gold, list(rows.columns)):
            in_memory(rows).find(column, "There is no gold column")
        answers = task.read_gold_column(rows, gold)

    models, sample = replace(models, by_row=_checked_by_row(models, read, by_row)), Sample(rows, read, answers)
    seen = _seen_by_bare_model(models, sample)
    return AnalysisData(models, sample, seen, len(sample), gold_column=gold, row_ids=_row_ids(read))


def _seen_by_bare_model(models: Models, sample: Sample) -> SeenGold:
    record = getattr(models.model, "_seen_inputs", None)
    if record is None:
        return _seen(models, sample, None, has_fitted_rows=False)
    with_gold = sample.table[sample.known]
    inputs = as_samples(models.task.texts(with_gold)) if models.task.has_spans else models.inputs(with_gold)
    return _seen(models, sample, record.holds(inputs), len(sample) >= _MOST_OF_THE_ROWS * record.rows)


def _checked_by_row(models: Models, votes: TaskVotes, given: dict[str, Any]) -> dict[str, Any]:
    model, marks = models.model, given.get("subset_marks")
    checked = {name: as_samples(rows, name) for name, rows in given.items() if rows is not None and rows is not marks}
    if marks is None:
        if getattr(model, "subset_weights_", np.empty(0)).size:
            raise WeaklabelError("This model was fitted with subset_marks, so pass those for these rows too.")
        return checked
    if "subset_marks" not in signature(model.predict_proba).parameters:
        raise WeaklabelError(f"A {type(model).__name__} takes no subset_marks.")
    model.predict_proba(votes, subset_marks=marks)  # it checks them
    return checked | {"subset_marks": marks.toarray() if sparse.issparse(marks) else np.asarray(marks)}
