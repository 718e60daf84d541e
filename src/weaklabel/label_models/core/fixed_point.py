"""Iterate EM on the counts, with the squared extrapolation of Varadhan and Roland's SQUAREM."""

from collections.abc import Callable

import numpy as np

MOST_PASSES = 90
_TOLERANCE = 0.01  # of a count's squared step over its sampling variance


def settle(
    step: Callable[[np.ndarray], np.ndarray], counts: np.ndarray, passes: int = MOST_PASSES
) -> tuple[np.ndarray, bool]:
    """The counts that ``step`` leaves alone, and whether they were reached."""
    previous = counts
    for done in range(passes):
        following = step(counts)
        if ((following - counts) ** 2 / (following + counts + 1)).max() < _TOLERANCE:
            return following, True
        if done % 2 and done + 1 < passes:
            following = _extrapolate(previous, counts, following)
        previous, counts = counts, following
    return counts, False


def _extrapolate(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    velocity, bend = second - first, third - 2 * second + first
    scale = 1 / (second + 1)
    stride = np.clip(np.sqrt((velocity**2 * scale).sum() / ((bend**2 * scale).sum() + 1e-300)), 1, 30)
    ahead = np.maximum(first + 2 * stride * velocity + stride**2 * bend, third / 4)
    return ahead * (third.sum(axis=1) / (ahead.sum(axis=1) + 1e-300))[:, None]
