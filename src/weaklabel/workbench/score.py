"""The score on the gold that no fit has seen, its interval, and whether it has changed by more than noise.

The score is F1 over marks. With one class a row that is accuracy, the interval is Wilson's, and the test McNemar's.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from weaklabel.workbench.marks import Gold, among, on_rows

_Z = 1.96
_DRAWS = 10_000
_LEVEL = 0.05


class Tally(NamedTuple):
    """For each scored row."""

    right: np.ndarray
    stake: np.ndarray  # the mean of the numbers of marks given and of marks in gold

    @property
    def score(self) -> float:
        return float(self.right.sum() / self.stake.sum())


def tally(labels: pd.DataFrame, gold: Gold) -> Tally:
    given = on_rows(labels, gold.known)
    counted = given["row"][among(given, gold.marks)], given["row"], gold.marks["row"]
    right, claimed, true = (np.bincount(rows, minlength=len(gold.known))[gold.known] for rows in counted)
    return Tally(right, (claimed + true) / 2)


def interval(counts: Tally) -> tuple[float, float]:
    """A 95% interval: Wilson's, for as many independent trials as would vary as much as these rows do."""
    score, stake = counts.score, counts.stake.sum()
    variance = np.sum((counts.right - score * counts.stake) ** 2) / stake**2
    trials = min(score * (1 - score) / variance, stake) if variance > 1e-12 else stake**2 / np.sum(counts.stake**2)
    centre, spread = score + _Z**2 / (2 * trials), _Z * np.sqrt(score * (1 - score) / trials + _Z**2 / (4 * trials**2))
    low, high = np.clip(np.array([centre - spread, centre + spread]) / (1 + _Z**2 / trials), 0, 1)
    return float(low), float(high)


def is_beyond_noise(before: Tally, after: Tally) -> bool:
    """Whether swapping the two fits' answers on rows picked by coin would rarely give so large a change."""
    steps = np.column_stack([after.right - before.right, after.stake - before.stake])
    kinds, counts = np.unique(steps, axis=0, return_counts=True)
    right, stake = (np.random.default_rng(0).binomial(counts, 0.5, (_DRAWS, len(counts))) @ kinds).T
    first = (before.right.sum() + right) / np.maximum(before.stake.sum() + stake, 0.5)
    second = (after.right.sum() - right) / np.maximum(after.stake.sum() - stake, 0.5)
    return bool(np.mean(np.abs(second - first) >= abs(after.score - before.score) - 1e-12) < _LEVEL)


def scored(labels: pd.DataFrame, gold: Gold, earlier: dict[str, pd.DataFrame]) -> dict[str, object] | None:
    """For the page, with the change from each of the ``earlier`` labels. None if there is nothing to score yet."""
    if gold.marks.empty:
        return None
    counts = tally(labels, gold)
    low, high = interval(counts)
    found: dict[str, object] = {"value": counts.score, "low": low, "high": high}
    for name, marks in earlier.items():
        before = tally(marks, gold)
        found[name] = {"by": counts.score - before.score, "clear": is_beyond_noise(before, counts)}
    return found
