"""Fit the label model on every row, and the classifier on a sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from weaklabel.classifiers.socratic import SocraticClassifier
from weaklabel.errors import WeaklabelError
from weaklabel.io.tables.files import warn
from weaklabel.label_models.default import LabelModel
from weaklabel.pipeline.labeller import Labeller
from weaklabel.pipeline.partitions import Progress, Table
from weaklabel.pipeline.voting import Ballot, Sample, Voted
from weaklabel.votes.classes import class_array
from weaklabel.votes.container import Votes


@dataclass(frozen=True)
class Fit:
    model: Any
    sample: Sample
    proba: Sequence[np.ndarray | None]  # per partition, where fitting has already labelled its rows


def fit_models(plan: Labeller, voted: Voted, sample: Sample, progress: Progress) -> Fit:
    """``plan`` holds the unfitted classifier and its columns."""
    if plan.classifier is None:
        raise WeaklabelError(
            f"classifier must be a SocraticClassifier; got {type(plan.model).__name__}. Pass yours as its end_model."
        )
    settings = plan.model.get_params(deep=False) | {"classes": sample.votes.classes}
    sampled, unknown = len(sample.votes) < voted.partitions.rows, [None] * len(voted.ballots)
    if sampled or not plan.columns:
        progress.start("Fitting the label model")
        settings["label_model"] = _fit_label_model(settings["label_model"], voted, sample, sampled)
    if not plan.columns:
        if silent := voted.partitions.rows - voted.covered:
            warn(f"There are no feature columns, so the {silent:,} rows without votes get only the class balance.")
        return Fit(settings["label_model"], sample, unknown)
    progress.start("Training the classifier")
    classifier = SocraticClassifier(**settings).fit(plan.features(sample.table), sample.votes, _gold_names(sample))
    if not sampled:
        return Fit(classifier, sample, np.split(classifier.label_proba_, voted.partitions.starts[1:]))
    progress.start("Fitting the subsets")
    classifier._refit_subsets(partial(_map_features, replace(plan, model=None), voted))
    return Fit(classifier, sample, unknown)


def _fit_label_model(given: Any, voted: Voted, sample: Sample, sampled: bool) -> Any:
    if hasattr(given, "classes_"):
        return given
    model = clone(LabelModel() if given is None else given).set_params(classes=sample.votes.classes)
    if not sampled:
        return model.fit(sample.votes, _gold_names(sample))
    if hasattr(model, "fit_partitions"):
        return model.fit_partitions(voted)
    warn(f"{type(model).__name__} cannot be fitted in parts, so it saw only the sample of {len(sample.votes):,} rows.")
    return model.fit(sample.votes, _gold_names(sample))


def _gold_names(sample: Sample) -> np.ndarray | None:
    """Codes would be misread where the classes are themselves numbers."""
    if sample.gold is None:
        return None
    return np.where(sample.gold >= 0, class_array(sample.votes.classes).astype(object)[sample.gold], np.array(None))


def _map_features(plan: Labeller, voted: Voted, function: Callable[[Any, Votes], Any]) -> list[Any]:
    partitions = voted.partitions
    return list(partitions.workers.gather(partial(_on_features, plan, function), partitions.tables, voted.ballots))


def _on_features(plan: Labeller, function: Callable[[Any, Votes], Any], table: Table, ballot: Ballot) -> Any:
    return function(plan.features(table), ballot.votes)
