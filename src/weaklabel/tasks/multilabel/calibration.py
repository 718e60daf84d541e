"""Turn a label's scores into probabilities, and choose the threshold from which the classifier alone gives the label.

Scores learned from rules say how likely a rule is to fire, and at one half they would find only what the rules find. So
the threshold is set lower, among the rows that resemble those. It is held up by the label's frequency: that which the
votes give it, plus what they are thought to have missed. The probabilities do not depend on it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

_RESEMBLANCE = 0.17  # the least threshold, from the mean score of untagged rows (0) to that of tagged ones (1)
_MISSED = 2  # the most rows added, for each that the label model thinks was missed
_AGREEMENT = 0.4  # the least share of the rows above the threshold that the votes tag too
_FARTHEST = 2.0  # on the same scale as ``_RESEMBLANCE``
_BINS = 100
_SILENT_SPREADS = np.array([0.7, 1.5])  # the prior's standard deviations on ``silent_shifts``, in log odds


class Curve(NamedTuple):
    """A label's log odds are ``low + (high - low) * expit(slope * score + shift)``.

    They level off, since a row that is sure to set off a rule is still only as sure as that rule.
    """

    slope: float
    shift: float
    low: float
    high: float

    def proba(self, scores: np.ndarray) -> np.ndarray:
        return expit(self.low + (self.high - self.low) * expit(self.slope * scores + self.shift))


def calibrate(
    scores: np.ndarray, proba: np.ndarray, tagged: np.ndarray, is_voted: np.ndarray, prevalence: float
) -> tuple[Curve, float]:
    """A label's curve and threshold, from scores out of fold and the same rows' probabilities and labels by the votes.

    The curve is flat at ``prevalence`` if the scores tell nothing.
    """
    if tagged.all() or not tagged.any() or scores[tagged].mean() <= scores[~tagged].mean() + 1e-6:
        flat = logit(np.clip(prevalence, 1e-6, 1 - 1e-6))
        return Curve(0.0, 0.0, flat, flat), 0.5
    usual = scores[~tagged].mean()
    gap = scores[tagged].mean() - usual
    steepness, middle, low, rise = _fitted_curve((scores - usual) / gap, proba, tagged)
    curve = Curve(steepness / gap, -steepness * (usual / gap + middle), low, low + rise)
    lowest = _lowest_cut(scores, tagged, _MISSED * proba[~is_voted & ~tagged].sum())
    threshold = float(curve.proba(np.maximum(usual + _RESEMBLANCE * gap, lowest)))
    # A cut far beyond the usual tagged row shows that the scores are mostly noise, and the curve is level there.
    return curve, threshold if lowest < usual + _FARTHEST * gap else max(threshold, 0.5)


def _fitted_curve(resemblance: np.ndarray, proba: np.ndarray, tagged: np.ndarray) -> np.ndarray:
    """The steepness, midpoint, floor and rise of the curve with the least log loss. The bounds keep it rising."""
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    bins = np.digitize(resemblance, np.linspace(-1, _FARTHEST, _BINS))
    count, total, present = np.bincount(bins), np.bincount(bins, resemblance), np.bincount(bins, proba)
    places = total / np.maximum(count, 1e-9)
    floor, ceiling = (logit(np.clip(proba[rows].mean(), 1e-4, 0.99)) for rows in (~tagged, tagged))
    start = np.array([5.0, 0.5, floor, ceiling - floor])
    pull = np.array([0.1, 1.0, 0.5, 0.5])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        steepness, middle, low, rise = point
        height = expit(steepness * (places - middle))
        log_odds = low + rise * height
        error = count * expit(log_odds) - present
        along = error * rise * height * (1 - height)
        gradient = np.array([along @ (places - middle), -steepness * along.sum(), error.sum(), error @ height])
        value = count @ np.logaddexp(0, log_odds) - present @ log_odds
        return value + pull @ (point - start) ** 2 / 2, gradient + pull * (point - start)

    bounds = [(0.5, 12), (0, 1.5), (-12, 5), (0.01, 16)]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x


def _lowest_cut(scores: np.ndarray, tagged: np.ndarray, more: float) -> float:
    """The score that passes as many rows as are ``tagged`` and ``more``, or as many as agree enough with the votes."""
    order = np.argsort(-scores)[: round(tagged.sum() + more) + 1]
    agrees = np.cumsum(tagged[order]) >= _AGREEMENT * np.arange(1, len(order) + 1)
    last = np.flatnonzero(agrees[:-1]).max(initial=0)
    return scores[order[last : last + 2]].mean()


def silent_shifts(proba: np.ndarray, is_above: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What the sources' silence adds to the classifier's log odds: below a label's threshold, and above it.

    The arguments describe the gold cells without votes. Votes cannot show whether the rows that resemble the rules' own
    are ones that the rules missed, or ones that they rightly passed over, but gold can.
    """
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    base, side = logit(proba.clip(1e-6, 1 - 1e-6)), is_above.astype(int)

    def loss(shifts: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, standard = base + shifts[side], shifts / _SILENT_SPREADS
        value = (np.logaddexp(0, log_odds) - truth * log_odds).sum() + standard @ standard / 2
        return value, np.bincount(side, expit(log_odds) - truth, 2) + standard / _SILENT_SPREADS

    return minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x
