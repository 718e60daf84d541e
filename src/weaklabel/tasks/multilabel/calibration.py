"""Turn a label's scores into probabilities that pass one half where the label should be given.

Scores learned from rules say how likely a rule is to fire, and at one half they would find only what the rules find. So
the threshold is set lower, among the rows that resemble those. It is held up by the label's frequency: that which the
votes give it, plus what they are thought to have missed.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

_RESEMBLANCE = 0.17  # the least threshold, from the mean score of untagged rows (0) to that of tagged ones (1)
_MISSED = 2  # the most rows added, for each that the label model thinks was missed
_AGREEMENT = 0.4  # the least share of the rows above the threshold that the votes tag too
_REACH = 0.5  # in log odds: how much surer than its side's mean a row far from the threshold is


class Curve(NamedTuple):
    """The log odds are ``low + (high - low) * expit(slope * score + shift)``.

    They level off, since a row that is sure to set off a rule is still only as sure as that rule.
    """

    slope: float
    shift: float
    low: float
    high: float


def curve(scores: np.ndarray, proba: np.ndarray, is_voted: np.ndarray, prevalence: float) -> Curve:
    """From some rows' scores out of fold, their probabilities by the votes, and whether they have any votes.

    It is flat at ``prevalence`` if the scores tell nothing.
    """
    tagged = proba >= 0.5
    usual, marked = (scores[rows].sum() / max(rows.sum(), 1) for rows in (~tagged, tagged))
    if tagged.all() or not tagged.any() or marked <= usual + 1e-6:
        return Curve(0.0, 0.0, *[logit(np.clip(prevalence, 1e-6, 1 - 1e-6))] * 2)
    lowest = _lowest(scores, tagged, _MISSED * proba[~is_voted & ~tagged].sum())
    threshold = max(usual + _RESEMBLANCE * (marked - usual), lowest)
    is_above = scores >= threshold
    middle = min(_log_odds(proba[~is_above]) - _REACH, -0.1)
    low, high = middle - 2 * _REACH, max(_log_odds(proba[is_above & is_voted]) + _REACH, 0.1)
    # Each side's usual row is at least as sure as the mean of that side's labels.
    at_usual, at_threshold, at_above = logit((np.array([middle, 0, max(high - _REACH, 0)]) - low) / (high - low))
    beyond = max(scores[is_above].mean() - threshold, _RESEMBLANCE * (marked - usual))
    slope = max((at_threshold - at_usual) / (threshold - usual), (at_above - at_threshold) / beyond)
    return Curve(slope, at_threshold - slope * threshold, low, high)


def _lowest(scores: np.ndarray, tagged: np.ndarray, more: float) -> float:
    """The threshold that passes as many rows as are ``tagged`` and ``more``, or as many as agree enough."""
    order = np.argsort(-scores)[: round(tagged.sum() + more) + 1]
    agrees = np.cumsum(tagged[order]) >= _AGREEMENT * np.arange(1, len(order) + 1)
    last = np.flatnonzero(agrees[:-1]).max(initial=0)
    return scores[order[last : last + 2]].mean()


def _log_odds(proba: np.ndarray) -> float:
    return logit((proba.sum() + 0.05) / (len(proba) + 0.1))
