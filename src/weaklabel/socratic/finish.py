"""Train the classifier that the user gets, on the best round's labels."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from weaklabel.end_models.base import NoiseAwareModel
from weaklabel.end_models.blend import Blend
from weaklabel.socratic.gold import Taught
from weaklabel.socratic.learners import Views, learner_for
from weaklabel.socratic.metrics import SHIFTED, decision_shift
from weaklabel.socratic.pool import Pool
from weaklabel.socratic.stacking import fit_stack

_OWN_SHARE = 2 / 3  # of the logistic regression, beside the second view


class Finisher(NamedTuple):
    pool: Pool
    metric: str
    blends: bool  # the default end model blends the views; a user's model answers alone

    def without_gold(self, views: Views, labels: np.ndarray) -> Blend:
        shares = [_OWN_SHARE, 1 - _OWN_SHARE] if self.blends and len(views) > 1 else [1.0]
        weights, shift = np.ones(len(labels)), np.zeros(labels.shape[1])
        if self.metric in SHIFTED:
            scores = np.tensordot(shares, views.out_of_fold(labels, weights)[: len(shares)], 1)
            shift = shift_without_gold(self.metric, scores, labels)
        return Blend.of(views.fit(labels, weights)[: len(shares)], shares, shift)

    def with_gold(self, students: Views, taught: Taught) -> Blend:
        """Weigh every model by its cross-validated predictions, starting from the students alone."""
        others = len(taught.models) - len(students)
        expected = [1 / len(students)] * len(students) + [0.0] * others if self.blends else [1.0]
        held_out, gold = list(taught.held_out[: len(expected)]), self.pool.gold[self.pool.gold >= 0]
        stack = fit_stack(held_out, np.eye(self.pool.classes)[gold], expected)
        scores = stack.scores(held_out)
        bias = stack.bias + decision_shift(self.metric, scores, softmax(scores, axis=1))
        return Blend.of(taught.models[: len(expected)], list(stack.weights), bias)

    def once(self, model: NoiseAwareModel, labels: np.ndarray, calibrated: bool = False) -> Blend:
        """A costly model gets a single fit. Labels that gold has ``calibrated`` set its threshold as they are."""
        fitted = learner_for(model, self.pool.inputs).fit(labels, np.ones(len(labels)))
        shift = np.zeros(labels.shape[1])
        if self.metric in SHIFTED:
            scores = fitted._scores(self.pool.inputs.for_model(fitted))
            shift = (decision_shift if calibrated else shift_without_gold)(self.metric, scores, labels)
        return Blend([fitted], [1.0], shift)


def shift_without_gold(metric: str, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Uncalibrated labels count as their top class. Their tails would pass for many members of a rare class."""
    top = labels == labels.max(axis=1, keepdims=True)
    return decision_shift(metric, scores, top / top.sum(axis=1, keepdims=True))
