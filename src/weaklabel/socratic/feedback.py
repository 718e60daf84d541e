"""Feed the end model's out-of-fold opinion back into the labels, as one more source."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from weaklabel.end_models.base import centred
from weaklabel.end_models.blend import Blend
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.socratic.augment import trust_of
from weaklabel.socratic.learners import Views, log_balance
from weaklabel.socratic.stacking import balancing_bias, fit_stack
from weaklabel.votes.classes import check_balance
from weaklabel.votes.container import Votes

_ROUNDS = 3
_CONFIDENCE, _SHARPEST = 0.85, 4.0
# A view is calibrated against noisy labels, which understates how well it knows the true class.
_DISATTENUATION, _HEAVIEST_VIEW = 1.5, 2.0


@dataclass(frozen=True)
class Anchor:
    """The label model's opinion. Every round starts from it again, so the labels cannot wander far."""

    scores: np.ndarray  # (rows, classes): sharpened, and with a prior for the rows without votes
    change: np.ndarray  # what ``scores`` has beyond ``sharpness`` times the label model's own
    sharpness: float
    weights: np.ndarray  # 1 for the rows that the first end model learns from
    balance: np.ndarray | None  # if the user knows it


def anchor_of(model: BaseLabelModel, votes: Votes) -> Anchor:
    """A label model that does not trust its likelihood ranks well, but is timid and cannot tell the class balance."""
    given, doubt = getattr(model, "class_balance", None), 1 - trust_of(model)
    own = centred(model._evidence(votes).scores(votes))
    # Timid labels spread their mass over all classes, and the end model would learn that as the balance.
    sharpness = _sharpness(own[votes.has_votes]) ** doubt
    scores = sharpness * own
    labels = softmax(scores, axis=1)
    weights = first_weights(labels, votes.has_votes)
    # Many votes for a class may only mean that its rules are broad, so no class starts above an even share.
    prior = np.log(np.minimum(softmax(log_balance(labels, weights)), 1 / len(votes.classes)))
    change = doubt * (weights == 0)[:, None] * (centred(prior) - scores)
    balance = None if given is None else check_balance(given, votes.classes)
    return Anchor(scores + change, change, sharpness, weights, balance)


def first_weights(labels: np.ndarray, voted: np.ndarray) -> np.ndarray:
    """The rows with votes; or all rows, if silence is the only sign of some class, as when all rules are positive."""
    silent = labels[~voted & (np.ptp(labels, axis=1) > 1e-9)]
    unseen = np.setdiff1d(silent.argmax(axis=1), labels[voted].argmax(axis=1))
    return np.ones(len(labels)) if len(unseen) else voted.astype(float)


def _sharpness(scores: np.ndarray) -> float:
    for factor in np.geomspace(1, _SHARPEST, 9):
        if softmax(factor * scores, axis=1).max(axis=1).mean() >= _CONFIDENCE:
            break
    return float(factor)


@dataclass(frozen=True)
class Feedback:
    """The further view, and how to compute it for other rows."""

    anchor: Anchor
    out_of_fold: np.ndarray  # (views, rows, classes)
    weight: float  # of each view
    bias: np.ndarray
    labels: np.ndarray  # what the views were trained on
    row_weights: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return self.bias + self.weight * self.out_of_fold.sum(axis=0)

    def combined(self, vote_scores: np.ndarray) -> np.ndarray:
        """Labels from a label model's log scores and this view."""
        return softmax(self.anchor.sharpness * vote_scores + self.anchor.change + self.scores, axis=1)

    def blend(self, views: Views) -> Blend:
        return Blend.of(views.fit(self.labels, self.row_weights), [self.weight] * len(views), self.bias)


def feed_back(views: Views, anchor: Anchor) -> Feedback:
    """Alternate between training the views and relabelling, for as long as the views explain the votes better."""
    labels, weights = softmax(anchor.scores, axis=1), anchor.weights
    judged, rounds, best_fit = weights > 0, [], -np.inf
    by_votes = labels[judged]
    for _ in range(_ROUNDS):
        out_of_fold, prior = views.out_of_fold(labels, weights), log_balance(labels, weights)
        # Without its prior the view is a likelihood. With it, each round would count the larger class again.
        view = out_of_fold.mean(axis=0) - prior
        fit = _vote_likelihood(view[judged] + prior, by_votes)
        if fit <= best_fit:
            break
        weight = min(_HEAVIEST_VIEW, _DISATTENUATION * float(fit_stack([view[judged]], by_votes, [0.5]).weights[0]))
        bias = -weight * prior
        if anchor.balance is not None:
            bias += centred(balancing_bias(anchor.scores + weight * view, anchor.balance))
        rounds.append(Feedback(anchor, out_of_fold, weight / len(views), bias, labels, weights))
        labels, weights, best_fit = softmax(anchor.scores + rounds[-1].scores, axis=1), np.ones(len(labels)), fit
    return rounds[-1]


def _vote_likelihood(scores: np.ndarray, by_votes: np.ndarray) -> float:
    """The mean log probability of a row's votes given its features, up to a constant."""
    ratios = by_votes / np.maximum(by_votes.mean(axis=0), 1e-12)
    return float((logsumexp(scores, b=ratios + 1e-12, axis=1) - logsumexp(scores, axis=1)).mean())
