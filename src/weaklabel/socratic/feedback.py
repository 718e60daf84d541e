"""Feed the end model's out-of-fold opinion back into the labels, as one more source."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from weaklabel.end_models.base import centred
from weaklabel.end_models.blend import Blend
from weaklabel.socratic.learners import Views, log_balance
from weaklabel.socratic.stacking import balancing_bias, fit_stack

ROUNDS = 3
CAP = 1.0
STOP = True


@dataclass(frozen=True)
class Feedback:
    """The further view: ``scores``, to add to the label model's, and how to compute it for other rows."""

    scores: np.ndarray  # (rows, classes): ``bias + weight * out_of_fold.sum(axis=0)``
    out_of_fold: np.ndarray  # (views, rows, classes)
    weight: float
    bias: np.ndarray
    labels: np.ndarray  # what the views were trained on
    row_weights: np.ndarray

    def blend(self, views: Views) -> Blend:
        return Blend.of(views.fit(self.labels, self.row_weights), [self.weight] * len(views), self.bias)


def first_weights(labels: np.ndarray, voted: np.ndarray) -> np.ndarray:
    """The rows with votes; or all rows, if silence is the only sign of some class, as when all rules are positive."""
    silent_classes = np.setdiff1d(labels[~voted].argmax(axis=1), labels[voted].argmax(axis=1))
    return np.ones(len(labels)) if len(silent_classes) else voted.astype(float)


def feed_back(views: Views, base: np.ndarray, voted: np.ndarray, balance: np.ndarray | None) -> Feedback:
    """Alternate between training the views and relabelling, for as long as the views explain the votes better.

    ``base`` holds the label model's log scores, which every round starts from again, so the labels cannot wander far.
    A known ``balance`` is imposed on each round.
    """
    anchor = softmax(base, axis=1)
    labels, weights, best, best_fit = anchor, first_weights(anchor, voted), None, -np.inf
    judged = weights > 0
    for _ in range(ROUNDS):
        out_of_fold, prior = views.out_of_fold(labels, weights), log_balance(labels, weights)
        # Without its prior the view is a likelihood. With it, each round would count the larger class again.
        view = out_of_fold.mean(axis=0) - prior
        trust = min(CAP, float(fit_stack([view[judged]], anchor[judged], [0.5]).weights[0]))
        fit = _vote_likelihood(view[judged] + prior, anchor[judged])
        if best is not None and fit <= best_fit and STOP:
            break
        bias = -trust * prior
        if balance is not None:
            bias += centred(balancing_bias(base + trust * view, balance))
        scores = bias + trust * out_of_fold.mean(axis=0)
        best, best_fit = Feedback(scores, out_of_fold, trust / len(views), bias, labels, weights), fit
        labels, weights = softmax(base + scores, axis=1), np.ones(len(base))
    assert best is not None
    return best


def _vote_likelihood(scores: np.ndarray, anchor: np.ndarray) -> float:
    """The mean log probability of a row's votes given its features, up to a constant."""
    ratios = anchor / np.maximum(anchor.mean(axis=0), 1e-12)
    return float((logsumexp(scores, b=ratios + 1e-12, axis=1) - logsumexp(scores, axis=1)).mean())
