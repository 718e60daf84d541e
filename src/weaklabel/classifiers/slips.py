"""Fit how far some predictors of the class deserve belief, from labels that are themselves sometimes wrong.

The true class has the probabilities ``p = softmax(weights @ predictors + bias)``. The label that we see is that class,
except that at the rate ``r`` it *slips* to a class at random:

    P(label = c) = (1 - r) p[c] + r d[c]

The destinations ``d`` are equally likely, except that a very rare class gets only its own share of the slips.

The weights, the bias and ``r`` are fitted by maximum likelihood. Slips show as labels that disagree even where the
predictors are sure. So predictors that know nothing get no weight, and a mistake that they can foresee is not counted
as a slip: ``r`` is a lower bound on how often the labels are wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from weaklabel.classifiers.soft_labels import hardened, kappa
from weaklabel.compiled import one_blas_thread

_LEAST_RATE = 0.002
_MOST_CELLS = 100_000  # rows times classes; more would not change so few parameters
_BIAS_PRECISION = 0.1
# Weak predictors and many slips look much like strong predictors and none. So each slip must earn its place: it costs
# this much log likelihood to call all of the rarest class's labels slips.
_COST_OF_SLIPS = 12.0
_FAIR_COST = -4.0  # it offsets the prior on the weights, which also leans towards few slips
_COUNTING_KAPPA = 0.4  # predictors that agree less with the labels cannot tell many slips from none
_VERY_RARE = 0.1  # of an even share


class Slips(NamedTuple):
    weights: np.ndarray  # for each predictor, never negative
    bias: np.ndarray  # (classes,)
    rate: float
    destinations: np.ndarray  # (classes,)

    @property
    def error(self) -> float:
        """The share of the labels that slip to a wrong class."""
        return self.rate * (1 - self.destinations.max())

    @property
    def log_odds(self) -> np.ndarray:
        """What a label of each class adds to the log score of that class."""
        return np.log1p((1 - self.rate) / (self.rate * self.destinations))


def vote_log_odds(error: float, classes: int) -> float:
    """The weight of a vote that is wrong at this rate, and then names any other class alike."""
    return float(np.log((classes - 1) * (1 - error) / error))


def count_slips(labels: np.ndarray, predictors: Sequence[np.ndarray], cautious: Slips | None = None) -> Slips:
    """``fit_slips`` without its caution, for an estimate of the rate and not for overruling labels.

    ``cautious`` is the result of ``fit_slips``, if that is at hand.
    """
    cautious = cautious or fit_slips(labels, predictors)
    predicted = np.tensordot(cautious.weights, predictors, 1) + cautious.bias
    can_count = kappa(labels, hardened(predicted)) > _COUNTING_KAPPA
    return fit_slips(labels, predictors, _FAIR_COST) if can_count else cautious


def fit_slips(labels: np.ndarray, predictors: Sequence[np.ndarray], cost: float = _COST_OF_SLIPS) -> Slips:
    """``labels`` and each predictor's out-of-fold log scores have the shape (rows, classes)."""
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    # Classes come first from here on, since NumPy is slow along a short last axis.
    thinned = slice(None, None, labels.size // _MOST_CELLS + 1)
    seen = np.ascontiguousarray(labels[thinned].T)
    scores = np.stack([predictor[thinned].T.ravel() for predictor in predictors], dtype=float)
    (classes, rows), count = seen.shape, len(predictors)
    sizes = seen.sum(axis=1) + 0.5
    log_sizes = np.log(sizes / sizes.mean())
    shares = sizes / sizes.sum()
    is_rare = shares < _VERY_RARE / classes
    destinations = np.where(is_rare, shares, shares[~is_rare].sum() / (~is_rare).sum())
    filling_rate = (shares / destinations).min()  # at which all of some class's labels would be slips
    highest_rate = max(0.9 * filling_rate, _LEAST_RATE)
    cost /= filling_rate if cost > 0 else 1
    # L-BFGS needs few steps if each parameter is measured in about its standard error.
    unit = np.r_[np.square(scores).sum(axis=1) / (4 * classes) + 1, sizes / 2, rows + 1] ** -0.5

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias, (rate,) = np.split(point * unit, [count, count + classes])
        logits = (weights @ scores).reshape(classes, rows) + (log_sizes + bias)[:, None]
        odds = np.exp(logits - logits.max(axis=0))
        true = odds / odds.sum(axis=0)
        chance = (1 - rate) * true + rate * destinations[:, None]
        surprise = seen / chance
        unslipped = (1 - rate) * true * surprise
        residuals = unslipped - true * unslipped.sum(axis=0)

        penalty = weights @ weights / 2 + _BIAS_PRECISION * bias @ bias / 2 + cost * rate
        gradient = np.r_[
            weights - scores @ residuals.ravel(),
            _BIAS_PRECISION * bias - residuals.sum(axis=1),
            cost - np.vdot(surprise, destinations[:, None] - true),
        ]
        return penalty - np.vdot(seen, np.log(chance)), gradient * unit

    start = np.r_[np.zeros(count + classes), max(highest_rate / 9, _LEAST_RATE)]
    bounds = [(0, None)] * count + [(None, None)] * classes + [(_LEAST_RATE / unit[-1], highest_rate / unit[-1])]
    options = {"maxiter": 100, "ftol": 1e-9}  # the likelihood is nearly flat along the ridge between weights and rate
    with one_blas_thread():
        found = minimize(loss_and_gradient, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    weights, bias, (rate,) = np.split(found.x * unit, [count, count + classes])
    return Slips(weights, log_sizes + bias, float(rate), destinations)
