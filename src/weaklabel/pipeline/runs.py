"""What ``weaklabel label`` and ``weaklabel predict`` do: from input files to output files."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.pipeline.driver import fit_voted, is_fitted, models_of
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.gold_record import remember_gold_behind
from weaklabel.pipeline.outputs import write_labels
from weaklabel.pipeline.planning import planned_pipeline, prepare
from weaklabel.pipeline.plans import FinishedRun, Opened, Plan, Reviewer, Run
from weaklabel.pipeline.unaccepted import check_review, write_review
from weaklabel.storage.atomic import atomic_path
from weaklabel.storage.model_files import load
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import check_new_columns
from weaklabel.tables.schema import check_numbers
from weaklabel.tasks.models import Models


def label_files(run: Run, plan: Plan, review: Reviewer) -> FinishedRun:
    """Fit a pipeline and write the labels, and the pipeline too if the run has the output ``--model``."""
    check_review(run, has_promise=plan.precision is not None)
    rules, task = prepare(run, plan, review)
    with run.opened(task, plan.gold) as opened, ExitStack() as staged:
        pipeline, task = planned_pipeline(plan, rules, opened)
        opened = replace(opened, task=task)
        _check_new_columns(opened, [*task.output_columns, "has_votes", *(["accepted"] if plan.precision else [])])
        voted = opened.vote(pipeline, review.gold_files)
        fit = fit_voted(pipeline, voted, opened.gold)
        check_numbers(opened.schema, pipeline.feature_columns_)
        _warn_of_idle_settings(pipeline, plan)
        # The other outputs take their places only once the labels have, so a failure leaves all as they were.
        model = run.outputs.get("--model")
        if model:
            pipeline.save(staged.enter_context(atomic_path(model)))
        run.progress.start("Analysing the sources")
        review.write(pipeline, fit.sample, opened.partitions, staged)
        models = models_of(pipeline)
        write_review(models, opened, voted.parts, fit.scores, staged)
        totals = write_labels(models, opened, voted.parts, fit.scores)
    return FinishedRun(pipeline, opened, totals.labels, voted.covered, fit.sample, totals.accepted)


def _warn_of_idle_settings(pipeline: Pipeline, plan: Plan) -> None:
    """Some settings work only through the classifier."""
    if pipeline.feature_columns_:
        return
    sources = pipeline.sources
    settings = {
        "--embed": plan.embed,
        "--metric": plan.metric,
        "The catch-all class": models_of(pipeline).options.catch_all is not None,
        "[[subset]]": sources is not None and sources.subsets,
    }
    for name in filter(settings.get, settings):
        warn(f"{name} did nothing, as there are no feature columns. --features names some.")


def load_pipeline(path: Path, trust_code: bool) -> Pipeline:
    """A fitted pipeline, for any task."""
    pipeline = load(path, trust_code=trust_code)
    if not isinstance(pipeline, Pipeline) or not is_fitted(pipeline):
        raise WeaklabelError(
            f"{path} holds a {type(pipeline).__name__}, not a fitted pipeline. Save one with weaklabel label --model."
        )
    return pipeline


def predict_files(run: Run, model: Path, trust_code: bool, use_sources: bool) -> FinishedRun:
    """Write the labels that a saved pipeline gives."""
    run.check([model])
    pipeline = load_pipeline(model, trust_code)
    models = models_of(pipeline)
    with_votes = use_sources or run.export is not None or models.classifier is None
    check_review(run, has_promise=models.promise is not None)
    with run.opened(models.task) as opened, ExitStack() as staged:
        _check_new_columns(opened, models.output_columns(with_votes))
        for name in models.columns:
            opened.partitions.find(name, "The classifier needs a column that the table lacks:")
        check_numbers(opened.schema, models.columns)
        if with_votes:
            _check_subset_columns(models, opened.partitions.columns)
        voted = opened.vote(pipeline) if with_votes else None
        nothing = [None] * len(opened.partitions.tables)
        parts = voted.parts if voted else nothing
        write_review(models, opened, parts, nothing, staged)
        totals = write_labels(models, opened, parts, nothing)
    if run.out is not None and run.layout is None:
        remember_gold_behind(run.out, pipeline._gold_record)
    return FinishedRun(pipeline, opened, totals.labels, voted.covered if voted else None, accepted=totals.accepted)


def _check_subset_columns(models: Models, columns: Sequence[str]) -> None:
    """The labels can do without a column that the fit picked for its subsets, but a promise that rests on it cannot."""
    if models.regions is None:
        return
    in_use = {each.condition.column for each in models.model.subsets_ if each.changes_labels and each.condition}
    absent = [name for name in models.regions.columns if name in in_use and not matching(name, columns)]
    if not absent:
        return
    problem = f"The model weighs its sources by {listing(absent)}, which the table lacks"
    if models.promise is not None:
        raise WeaklabelError(f"{problem}, so its promise of precision would not hold. Add that, or fit without it.")
    warn(f"{problem}, so these labels may be worse than those of the fit.")


def _check_new_columns(opened: Opened, names: list[str]) -> None:
    if opened.run.layout is None:
        check_new_columns(opened.partitions.columns, [opened.run.prefix + name for name in names])
