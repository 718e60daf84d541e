"""Train the end model on the final labels. Its probabilities are calibrated out of fold, and never shifted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from weaklabel.classifiers.end_models import Blend, NoiseAwareModel
from weaklabel.classifiers.learners import Learner, Targets, logistic_learners, weighted_model, weighted_sum
from weaklabel.classifiers.soft_labels import balancing_bias
from weaklabel.classifiers.stacking import fit_stack
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.features.inputs import take

_C = 10.0
_EMBEDDING_SHARE = 0.25  # of the logistic regression
_ENOUGH_HELD_OUT = 1_500  # rows to set the scale and the threshold by
_OWN_MODEL_FOLDS = 3


class Teaching(NamedTuple):
    """What the end model learns from. The arrays have the shape (rows, classes)."""

    labels: np.ndarray  # the final probabilities, which the end model should be as sure as
    targets: Targets
    targets_without: Callable[[int], Targets] | None = None  # with gold: the targets that do not know one fold's


class TrainedModel(NamedTuple):
    blend: Blend
    held_out: np.ndarray  # which rows have ``scores``
    scores: np.ndarray  # their log scores, out of fold unless the model is costly


def train_linear(
    rows: TrainingSet, teaching: Teaching, learners: list[Learner], weights: np.ndarray, balance: np.ndarray | None
) -> TrainedModel:
    """The default end model: logistic regression, plus the text model's ``learners`` with these ``weights``."""
    logistic = logistic_learners(rows.inputs.matrix, rows.embedding, rows.folds, rows.classes, _C)
    own_weights = [1 - _EMBEDDING_SHARE, _EMBEDDING_SHARE] if len(logistic) > 1 else [1]
    learners, weights = [*logistic, *learners], np.r_[own_weights, weights]

    # Each fold costs a fit. With gold all are scored, so that the model can be judged on it.
    held_out, likelihood = np.zeros(len(rows), bool), np.empty((len(rows), rows.classes))
    for fold in np.unique(rows.folds):
        targets = teaching.targets if teaching.targets_without is None else teaching.targets_without(fold)
        likelihood[rows.folds == fold] = weighted_sum((each.held_out(targets, fold) for each in learners), weights)
        held_out |= rows.folds == fold
        if teaching.targets_without is None and held_out.sum() >= _ENOUGH_HELD_OUT:
            break

    likelihood, prior = likelihood[held_out], teaching.targets.log_balance
    parts = [likelihood, np.broadcast_to(prior, likelihood.shape)]
    scale, prior_scale = np.maximum(fit_stack(parts, teaching.labels[held_out], [1, 1]).weights, 0)
    bias = prior_scale * prior
    bias += balancing_bias(scale * likelihood + bias, balance)
    model = weighted_model([learner.fit(teaching.targets) for learner in learners], scale * weights, bias)
    return TrainedModel(model.blend(), held_out, scale * likelihood + bias)


def train_own(rows: TrainingSet, teaching: Teaching, model: NoiseAwareModel, needs_threshold: bool) -> TrainedModel:
    """The user's model, which answers alone. It is trained again out of fold only to set a threshold."""
    blend = trained(model, rows, teaching.targets)
    if not needs_threshold:
        return TrainedModel(blend, np.zeros(len(rows), bool), np.empty((0, rows.classes)))
    scores, folds = blend.scores(rows.inputs), rows.groups % _OWN_MODEL_FOLDS
    if not model.costly and folds.any():
        for fold in np.unique(folds):
            without = trained(model, rows, teaching.targets.without(folds == fold))
            scores[folds == fold] = without.scores(rows.inputs.take(np.flatnonzero(folds == fold)))
    return TrainedModel(blend, np.ones(len(rows), bool), scores)


def trained(model: NoiseAwareModel, rows: TrainingSet, targets: Targets) -> Blend:
    """A fitted copy of the model."""
    used = np.flatnonzero(targets.weights)
    member = clone(model).fit(take(rows.inputs.for_model(model), used), targets.labels[used], targets.weights[used])
    return Blend([member], [1.0], np.zeros(rows.classes))
