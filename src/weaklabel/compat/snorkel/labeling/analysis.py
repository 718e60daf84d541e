"""Coverage, overlap, conflict and accuracy of the columns of a vote matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from weaklabel import limits
from weaklabel.analysis.counts import source_counts
from weaklabel.errors import WeaklabelError
from weaklabel.votes.classes import encode_gold
from weaklabel.votes.container import Votes, vote_codes, vote_rows, votes_per_row
from weaklabel.votes.tallies import indicators


class LFAnalysis:
    """Statistics of a (rows, functions) matrix. Gold of -1 means unknown, and such rows are not scored."""

    def __init__(self, L: np.ndarray, lfs: Sequence[Any] | None = None) -> None:
        self.L = L
        self._votes = votes = Votes.from_array(L)
        self._names = None if lfs is None else [lf.name for lf in lfs]
        if self._names is not None and len(self._names) != len(votes.sources):
            raise WeaklabelError(f"There are {len(self._names)} functions for {len(votes.sources)} columns of votes.")
        self._counts = source_counts(votes)

    def label_coverage(self) -> float:
        """The share of rows with a vote."""
        return float(self._votes.has_votes.mean())

    def label_overlap(self) -> float:
        """The share of rows with two votes or more."""
        return float(np.mean(votes_per_row(self._votes) > 1))

    def label_conflict(self) -> float:
        """The share of rows whose votes differ."""
        rows, codes = vote_rows(self._votes), vote_codes(self._votes)
        return len(np.unique(rows[1:][(np.diff(rows) == 0) & (np.diff(codes) != 0)])) / len(self._votes)

    def lf_polarities(self) -> list[list[int]]:
        """The classes that each function votes for."""
        return [np.flatnonzero(counts).tolist() for counts in self._counts.cast]

    def lf_coverages(self) -> np.ndarray:
        """The share of rows on which each function votes."""
        return _share(self._counts.cast.sum(axis=1), len(self._votes))

    def lf_overlaps(self, normalize_by_coverage: bool = False) -> np.ndarray:
        """The share of all rows, or of its own, on which each function votes together with another."""
        total = self._counts.cast.sum(axis=1) if normalize_by_coverage else len(self._votes)
        return _share(self._counts.overlapping.sum(axis=1), total)

    def lf_conflicts(self, normalize_by_overlaps: bool = False) -> np.ndarray:
        """The share of all rows, or of its overlaps, on which each function votes against another."""
        total = self._counts.overlapping.sum(axis=1) if normalize_by_overlaps else len(self._votes)
        return _share(self._counts.conflicting.sum(axis=1), total)

    def lf_empirical_accuracies(self, Y: np.ndarray) -> np.ndarray:
        """The share of each function's votes that match known gold; 0 if it has none."""
        correct, incorrect = self._scored(Y)
        return _share(correct, correct + incorrect)

    def lf_empirical_probs(self, Y: np.ndarray, k: int) -> np.ndarray:
        """Entry ``[j, v + 1, y]`` is the share of the rows of class ``y`` on which function ``j`` gives ``v``."""
        votes = Votes.from_array(self.L, range(k))
        gold = encode_gold(np.ravel(Y), votes.classes, len(votes), "Y")
        return conditional_table(votes, gold[:, None] == np.arange(k))

    def lf_summary(self, Y: np.ndarray | None = None, est_weights: np.ndarray | None = None) -> pd.DataFrame:
        """The statistics above, one row per function."""
        columns: dict[str, Any] = {} if self._names is None else {"j": np.arange(len(self._names))}
        columns |= {"Polarity": self.lf_polarities(), "Coverage": self.lf_coverages()}
        columns |= {"Overlaps": self.lf_overlaps(), "Conflicts": self.lf_conflicts()}
        if Y is not None:
            correct, incorrect = self._scored(Y)
            columns |= {"Correct": correct, "Incorrect": incorrect, "Emp. Acc.": _share(correct, correct + incorrect)}
        if est_weights is not None:
            columns["Learned Weight"] = np.ravel(est_weights)
        return pd.DataFrame(columns, index=self._names)

    def _scored(self, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Gold may hold classes that no function votes for.
        gold = encode_gold(np.ravel(Y), tuple(range(limits.MAX_CLASSES)), len(self._votes), "Y")
        counts = source_counts(self._votes, gold)
        return counts.right.sum(axis=1), (counts.judged - counts.right).sum(axis=1)


def _share(part: np.ndarray, total: Any) -> np.ndarray:
    return part / np.where(total, total, 1)


def conditional_table(votes: Votes, membership: np.ndarray) -> np.ndarray:
    """P(vote | class) from each row's weight in each class, shape (sources, 1 + classes, classes); abstain first."""
    k, totals = len(votes.classes), membership.sum(axis=0)
    cast = (indicators(votes).T @ membership.astype(float)).reshape(-1, k, k)
    silent = np.maximum(totals - cast.sum(axis=1, keepdims=True), 0)
    return np.concatenate([silent, cast], axis=1) / np.where(totals, totals, np.nan)


def filter_unlabeled_dataframe(X: pd.DataFrame, y: np.ndarray, L: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of ``X`` and ``y`` on which some function voted."""
    voted = Votes.from_array(L).has_votes
    if not len(X) == len(y) == len(voted):
        raise WeaklabelError(f"X, y and L must have the same rows; got {len(X):,}, {len(y):,} and {len(voted):,}.")
    return X.iloc[voted], y[voted]
