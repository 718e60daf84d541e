"""A score against gold, its interval, and whether two sets of labels differ in it by more than noise.

The score is F1 over annotations. With one class a row that is accuracy, the interval Wilson's, and the test McNemar's.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from weaklabel.votes.annotations import GoldAnnotations

_Z = 1.96
_DRAWS = 10_000
_LEVEL = 0.05


class RowScores(NamedTuple):
    """What each row with gold adds to the numerator and to the denominator of F1."""

    right: np.ndarray
    stake: np.ndarray  # the mean of the number of annotations given and the number in gold

    @property
    def score(self) -> float:
        return float(self.right.sum() / self.stake.sum()) if self.stake.any() else 1.0


class Difference(NamedTuple):
    """The later score less the earlier, with its 95% interval, and whether it passes the paired test."""

    value: float
    low: float
    high: float
    is_beyond_noise: bool


def row_scores(predictions: pd.DataFrame, gold: GoldAnnotations) -> RowScores:
    """Score these annotations on the rows that have gold."""
    rows = predictions["row"].to_numpy()
    counted = rows[gold.confirms(predictions)], rows[gold.judges(predictions)], gold.annotations["row"].to_numpy()
    right, given, true = (np.bincount(some, minlength=len(gold.known))[gold.known] for some in counted)
    return RowScores(right, (given + true) / 2)


def score_interval(scores: RowScores) -> tuple[float, float]:
    """A 95% interval: Wilson's, for as many independent trials as would vary as much as these rows do."""
    if not scores.stake.any():
        return 0.0, 1.0
    score, stake = scores.score, scores.stake.sum()
    variance = np.sum(_influence(scores) ** 2)
    trials = min(score * (1 - score) / variance, stake) if variance > 1e-12 else stake**2 / np.sum(scores.stake**2)
    centre = score + _Z**2 / (2 * trials)
    spread = _Z * np.sqrt(score * (1 - score) / trials + _Z**2 / (4 * trials**2))
    low, high = np.clip(np.array([centre - spread, centre + spread]) / (1 + _Z**2 / trials), 0, 1)
    return float(low), float(high)


def is_beyond_noise(before: RowScores, after: RowScores) -> bool:
    """Whether swapping the two answers on rows picked by coin would rarely give so large a change."""
    steps = np.column_stack([after.right - before.right, after.stake - before.stake])
    kinds, counts = np.unique(steps, axis=0, return_counts=True)
    right, stake = (np.random.default_rng(0).binomial(counts, 0.5, (_DRAWS, len(counts))) @ kinds).T
    first = (before.right.sum() + right) / np.maximum(before.stake.sum() + stake, 0.5)
    second = (after.right.sum() - right) / np.maximum(after.stake.sum() - stake, 0.5)
    return bool(np.mean(np.abs(second - first) >= abs(after.score - before.score) - 1e-12) < _LEVEL)


def paired_difference(before: RowScores, after: RowScores) -> Difference:
    """Compare two scores on the same rows. For accuracy, the interval is that of Bonett and Price (2012).

    Two imagined rows, one won by each side, keep the interval honest when few rows differ.
    """
    first = RowScores(np.append(before.right, [1, 0]), np.append(before.stake, [1, 1]))
    second = RowScores(np.append(after.right, [0, 1]), np.append(after.stake, [1, 1]))
    centre, spread = second.score - first.score, _Z * np.linalg.norm(_influence(second) - _influence(first))
    low, high = max(centre - spread, -1), min(centre + spread, 1)
    is_clear = is_beyond_noise(before, after)
    if not is_clear:  # the exact test has the last word
        low, high = min(low, 0), max(high, 0)
    return Difference(after.score - before.score, float(low), float(high), is_clear)


def _influence(scores: RowScores) -> np.ndarray:
    """How far each row moves the score. The sum of their squares is its variance, by the delta method."""
    return (scores.right - scores.score * scores.stake) / scores.stake.sum()
