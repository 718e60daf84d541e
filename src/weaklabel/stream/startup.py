"""Take up a state folder: choose the run's sources and models, and check that they fit what the stream has done."""

import filecmp
from pathlib import Path
from typing import NamedTuple

from weaklabel.errors import WeaklabelError, listing
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.pipeline.driver import sources_fitted, task_of
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.rules_file import load_rules_and_files
from weaklabel.pipeline.runs import load_pipeline
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.stream.files import mark_at_end
from weaklabel.stream.settings import CHECKPOINT, PIPELINE, Settings, check_overwrites
from weaklabel.stream.state import State, read_state
from weaklabel.tasks.base import Task


class Startup(NamedTuple):
    state: State
    sources: SourceSet
    pipeline: Pipeline | None  # that the stream started from
    rules_edited: bool  # since the last run


def start_up(settings: Settings) -> Startup:
    """Whatever can be refused is refused here, before a byte is written."""
    saved = read_state(settings.state) if (settings.state / CHECKPOINT).exists() else None
    # A false start that labelled nothing binds no later run to its classes.
    state = saved if saved and (saved.labelled or (saved.from_pipeline and not settings.model)) else None
    pipeline = _pipeline(settings, state)
    sources, files = load_rules_and_files(settings.rules) if settings.rules else (_own_sources(pipeline), [])
    check_overwrites(settings, files)
    if state is None:
        state = State(_online_model(sources, pipeline, settings.alpha), from_pipeline=pipeline is not None)
    if saved is not None:
        state.output, state.rejects = saved.output, saved.rejects
    _check_sources(sources, state, pipeline)
    _set_alpha(state, settings.alpha)
    earlier_checksum, state.rules_checksum = state.rules_checksum, _checksum(files)
    return Startup(state, sources, pipeline, earlier_checksum not in (None, state.rules_checksum))


def _pipeline(settings: Settings, state: State | None) -> Pipeline | None:
    path, kept = settings.model, settings.state / PIPELINE
    if state is not None:
        if path and not (state.from_pipeline and filecmp.cmp(path, kept, shallow=False)):
            raise WeaklabelError(
                f"The stream in {settings.state} did not start from {path}. Leave --model out, or use a new --state."
            )
        path = kept if state.from_pipeline else None
    return None if path is None else load_pipeline(path, settings.trust_code)


def _own_sources(pipeline: Pipeline | None) -> SourceSet:
    if pipeline is not None and pipeline.sources is not None:
        return pipeline.sources
    if pipeline is None or sources_fitted(pipeline):
        raise WeaklabelError("A stream needs sources: give --rules, or a --model that holds some.")
    task = task_of(pipeline)  # it was fitted on gold alone
    return SourceSet([], task.classes, task=task.name, column=task.column)


def _online_model(sources: SourceSet, pipeline: Pipeline | None, alpha: float | None) -> IncrementalLabelModel | None:
    """The label model that learns as rows arrive. It is None where the saved model has to stay fixed."""
    if pipeline is not None:
        can_go_on = task_of(pipeline).learns_online and isinstance(pipeline.label_model_, LabelModel)
        if not (can_go_on and pipeline.label_model_.sources_):
            return None
        return IncrementalLabelModel.from_model(pipeline, **({} if alpha is None else {"alpha": alpha}))
    if not task_of(sources).learns_online:
        raise WeaklabelError(
            f"A stream cannot learn {sources.task} as rows arrive, so it needs a fitted model. "
            "Save one with weaklabel label --model FILE, and give that to the stream as --model."
        )
    if not len(sources):
        raise WeaklabelError("The rules file has no sources, so the stream needs a --model.")
    return IncrementalLabelModel(sources.classes)


def _check_sources(sources: SourceSet, state: State, pipeline: Pipeline | None) -> None:
    task = task_of(sources)
    if pipeline is not None:
        _check_same_job(task, task_of(pipeline))
    elif state.model is not None and hasattr(state.model, "classes_"):
        _check_same_job(task, task_of(SourceSet([], state.model.classes_.tolist())))
    if state.model is None and pipeline is not None:
        unknown = [name for name in sources.names if name not in pipeline.label_model_.sources_]
        if unknown:
            raise WeaklabelError(
                f"This stream's model is fixed, and was not fitted with the source {listing(unknown)}. "
                "Leave --rules out, or fit a model with these rules and start a new --state."
            )


def _check_same_job(of_rules: Task, of_stream: Task) -> None:
    if of_rules.name != of_stream.name:
        raise WeaklabelError(f"The rules are for {of_rules.name}, but the stream is for {of_stream.name}.")
    if of_rules.column != of_stream.column:
        raise WeaklabelError(f"The rules tag the field {of_rules.column!r}, but the model tags {of_stream.column!r}.")
    if of_rules.classes != of_stream.classes:
        raise WeaklabelError(
            f"The rules have the classes {listing(of_rules.classes)}, but the stream has {listing(of_stream.classes)}. "
            "List the same ones in the same order, or start a new --state."
        )


def _set_alpha(state: State, alpha: float | None) -> None:
    if alpha is None:
        return
    if state.model is None:
        raise WeaklabelError("This stream's model is fixed, so it forgets nothing. Leave --alpha out.")
    state.model.set_params(alpha=alpha)


def _checksum(files: list[Path]) -> int:
    return sum(mark_at_end(file).checksum for file in files if file.is_file())
