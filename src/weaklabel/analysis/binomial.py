"""Estimates of a share, such as the share of a source's votes that are right, from a few checks against gold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, betaln, expit

_Z = 1.96
_PRIOR_LOG_ODDS = np.log(4)  # that a model's estimate is as good as it claims, before gold tests it


class ShareEstimate(NamedTuple):
    """A share and the ends of its 95% interval. Each may be an array, and is NaN where there is none."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def worth(self) -> np.ndarray:
        """The number of gold votes that would give an interval as narrow."""
        width = np.maximum(self.high - self.low, 1e-3)
        return np.nan_to_num(self.value * (1 - self.value) * (2 * _Z / width) ** 2)


def ratio(part: ArrayLike, whole: ArrayLike) -> np.ndarray:
    """``part / whole``, and NaN where there is nothing to divide by."""
    return np.asarray(part) / np.where(whole, whole, np.nan)


def wilson_lower_bound(right: ArrayLike, tried: ArrayLike) -> np.ndarray:
    """The lower end of Wilson's 95% interval."""
    right, tried = np.asarray(right, float), np.asarray(tried, float)
    spread = _Z * np.sqrt(np.maximum(right * (tried - right), 0) / np.maximum(tried, 1) + _Z**2 / 4)
    return (right + _Z**2 / 2 - spread) / (tried + _Z**2)


def wilson_upper_bound(right: ArrayLike, tried: ArrayLike) -> np.ndarray:
    return 1 - wilson_lower_bound(np.subtract(tried, right), tried)


def posterior(prior: ArrayLike, worth: ArrayLike, right: ArrayLike, tried: ArrayLike) -> ShareEstimate:
    """A model's estimate, which is ``worth`` so many gold votes, after gold found ``right`` of ``tried`` votes right.

    The prior is a robust mixture of two beta distributions: one around the model's estimate, and Jeffreys'. Gold that
    contradicts the model moves the weight to the second, so the estimate follows the gold however sure the model was.
    Where ``prior`` is NaN, only Jeffreys' is used. The interval is that of a beta distribution with the same moments.
    """
    prior, right = np.asarray(prior, float), np.asarray(right, float)
    wrong, worth = np.asarray(tried) - right, np.asarray(worth, float)
    centre = np.nan_to_num(prior, nan=0.5)
    successes = np.stack(np.broadcast_arrays(0.5 + worth * centre, 0.5))
    failures = np.stack(np.broadcast_arrays(0.5 + worth * (1 - centre), 0.5))

    log_evidence = betaln(successes + right, failures + wrong) - betaln(successes, failures)
    trust = np.where(np.isnan(prior), 0, expit(_PRIOR_LOG_ODDS + log_evidence[0] - log_evidence[1]))
    weights = np.stack([trust, 1 - trust])

    sizes = successes + failures + right + wrong
    means = (successes + right) / sizes
    mean = (weights * means).sum(axis=0)
    variance = (weights * (means * (1 - means) / (sizes + 1) + (means - mean) ** 2)).sum(axis=0)
    size = mean * (1 - mean) / variance - 1
    low, high = (betaincinv(mean * size, (1 - mean) * size, level) for level in (0.025, 0.975))
    # Without one wrong vote, a source may be always right; and the reverse.
    return ShareEstimate(mean, np.where(right > 0, low, 0), np.where(wrong > 0, high, 1))
