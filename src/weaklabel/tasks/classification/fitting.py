"""Fit classification's models to a table of any size: the label model on every row, and the classifier on a sample."""

from typing import Any

import numpy as np
from sklearn.base import clone

from weaklabel.classifiers.estimator import SocraticClassifier
from weaklabel.errors import WeaklabelError, warn
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.default import LabelModel, fit_partitions
from weaklabel.tasks.models import FitOptions, Models
from weaklabel.votes.partitioned import Sample, VotedPartitions


def fit_models(plan: Models, sample: Sample, voted: VotedPartitions | None) -> SocraticClassifier | BaseLabelModel:
    """The classifier or, without columns, only its label model. ``voted`` has all rows, if the sample lacks any."""
    settings = _settings(plan.options)
    settings["classes"] = plan.task.classes
    gold = sample.training_gold
    y = None if gold is None else plan.task.y_of(gold)
    if (voted is not None and voted.covered) or not plan.columns:
        settings["label_model"] = _fit_label_model(settings["label_model"], sample, y, voted)
    if not plan.columns:
        _warn_of_silent_rows(sample, voted)
        return settings["label_model"]
    inputs, regions = plan.inputs(sample.table), plan.regions_of(sample.table)
    return SocraticClassifier(**settings).fit(inputs, sample.votes, y, regions=regions)


def _settings(options: FitOptions) -> dict[str, Any]:
    """The parameters of the user's classifier, or the defaults, with those that the pipeline sets itself."""
    template = options.classifier
    if template is None:
        template = SocraticClassifier(random_state=options.random_state)
    if not isinstance(template, SocraticClassifier):
        raise WeaklabelError(
            f"classifier must be a SocraticClassifier; got {type(template).__name__}. Pass yours as its end_model."
        )
    own = {"features": options.features, "metric": options.metric, "catch_all": options.catch_all}
    return template.get_params(deep=False) | {name: value for name, value in own.items() if value is not None}


def _fit_label_model(
    given: BaseLabelModel | None, sample: Sample, y: np.ndarray | None, voted: VotedPartitions | None
) -> BaseLabelModel:
    if given is not None and hasattr(given, "classes_"):
        return given
    model = clone(LabelModel() if given is None else given).set_params(classes=sample.votes.classes)
    if voted is None:
        return model.fit(sample.votes, y)
    if type(model) is LabelModel:
        return fit_partitions(model, voted)
    warn(f"{type(model).__name__} cannot be fitted in parts, so it saw only the sample of {len(sample):,} rows.")
    return model.fit(sample.votes, y)


def _warn_of_silent_rows(sample: Sample, voted: VotedPartitions | None) -> None:
    without_votes = ~sample.votes.has_votes
    silent = np.count_nonzero(without_votes) if voted is None else voted.partitions.rows - voted.covered
    silent -= np.count_nonzero(sample.known & without_votes)
    if silent:
        warn(f"There are no feature columns, so rows without votes get only the class balance ({silent:,}).")
