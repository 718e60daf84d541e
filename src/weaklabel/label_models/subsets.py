"""How subsets of the rows change the weight of each source's votes: Eq. 8, on top of any label model.

Source ``j`` is right with log odds ``a_j + W_j @ marks``. Those odds, less the odds of its overall accuracy, are added
to the log score that the label model gives the vote's class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from weaklabel.compiled import kernel
from weaklabel.label_models.weights import softmax_in_place
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.shares import scaled
from weaklabel.votes.tallies import chance_right, in_rows, leanings, naming_counts, source_totals

_PENALTY = 2.0  # the precision of the prior on each change in log odds
_LONGEST_STEP = 1.5
_SUREST = 0.01, 0.99  # every accuracy is kept within these, or a source never doubted would gain in any subset
_SETTLED = 0.01
_MOST_PASSES = 20
_MOST_DRIFT = 0.005  # of the share of votes that are right


@stored("subset_weights", "offsets weights")
@dataclass(frozen=True, eq=False)
class SubsetWeights:
    """A vote of source ``j`` adds ``offsets[j] + weights[j] @ marks[row]`` to the log score of its class.

    For a soft vote or a set, that goes to each class that it names, times its confidence.
    """

    offsets: np.ndarray  # (sources,)
    weights: np.ndarray  # (sources, subsets)

    @classmethod
    def zeros(cls, sources: int, subsets: int = 0) -> Self:
        return cls(np.zeros(sources), np.zeros((sources, subsets)))

    def parts(self, votes: Votes, marks: np.ndarray) -> np.ndarray:
        """What each subset adds to each vote, shape (votes, subsets)."""
        return self.weights[vote_sources(votes)] * marks[vote_rows(votes)]

    def changes(self, votes: Votes, marks: np.ndarray) -> np.ndarray:
        """What to add to the label model's log scores, shape (rows, classes). ``marks`` is (rows, subsets)."""
        if not (self.offsets.any() or self.weights.any()):
            return np.zeros((len(votes), len(votes.classes)))
        rows, sources = vote_rows(votes), vote_sources(votes)
        added = self.offsets[sources]
        for subset in np.flatnonzero(self.weights.any(axis=0)):
            added += self.weights[sources, subset] * marks[rows, subset]
        return in_rows(votes, scaled(leanings(votes), added)).toarray()

    def times(self, factor: float) -> Self:
        return type(self)(factor * self.offsets, factor * self.weights)

    def __add__(self, other: "SubsetWeights") -> Self:
        return type(self)(self.offsets + other.offsets, self.weights + other.weights)

    def padded(self, subsets: int) -> Self:
        """With further subsets that change nothing, up to this many."""
        return type(self)(self.offsets, np.pad(self.weights, ((0, 0), (0, subsets - self.weights.shape[1]))))


def _statistics(
    votes: Votes, marks: np.ndarray, scores: np.ndarray, gold: np.ndarray | None, odds: np.ndarray
) -> np.ndarray:
    """The E step's sums, shape (sources, 2 + subsets, 2 + subsets). ``odds`` has ``a`` and then ``W`` for each source.

    Each source has its Hessian, then a column for its gradient, then a line that starts with its votes and right votes.
    """
    proba = softmax_in_place(scores)
    if gold is not None:
        proba[gold >= 0] = np.eye(proba.shape[1])[gold[gold >= 0]]
    right = np.clip(chance_right(votes, proba), *_SUREST)
    design = np.ones((len(marks), 1 + marks.shape[1]), bool)
    design[:, 1:] = marks
    sums = np.zeros((len(odds), marks.shape[1] + 2, marks.shape[1] + 2))
    _add_statistics(vote_rows(votes).astype(np.int64), vote_sources(votes).astype(np.int64), right, design, odds, sums)
    return sums


def freedom(votes: Votes) -> np.ndarray:
    """How far each source has a choice of classes, from 0 to 1.

    A source that always names one class or set would confirm any change to its own weight, and EM would run away.
    So during the fit a change feeds back into the labels only by this share.
    """
    return np.minimum(1, 5 * (1 - naming_counts(votes).max(axis=1) / np.maximum(source_totals(votes), 1)))


def fit_subset_weights(
    votes: Votes,
    marks: np.ndarray,
    scores: np.ndarray,
    gold: np.ndarray | None,
    accuracy: np.ndarray,
    choice: np.ndarray,
    trust: float = 0.0,
) -> SubsetWeights:
    """EM, with one Newton step for each source in each pass. ``scores`` are the rows' log scores without the subsets.

    ``accuracy`` is the label model's estimate per source, and ``choice`` comes from ``freedom``. As far as the label
    model has ``trust`` in its likelihood, EM may revise the overall accuracies too. Otherwise it only moves accuracy
    between rows: on dependent sources it would crown one of them.
    """
    weights = SubsetWeights.zeros(len(votes.sources), marks.shape[1])
    start = logit(np.clip(np.nan_to_num(accuracy, nan=0.5), *_SUREST))
    odds = np.column_stack([np.clip(start, -2, 2), weights.weights])
    penalty, first_right = np.r_[0.01, np.full(marks.shape[1], _PENALTY)], None
    for _ in range(_MOST_PASSES):
        applied = SubsetWeights(weights.offsets * choice, weights.weights * choice[:, None])
        sums = _statistics(votes, marks, scores + applied.changes(votes, marks), gold, odds)
        cast, right = sums[:, -1, 0], sums[:, -1, 1]
        first_right = right if first_right is None else first_right
        if np.abs(right - first_right).sum() > (_MOST_DRIFT + trust**2) * cast.sum():
            choice = choice / 2

        gradient = sums[:, :-1, -1] - penalty * odds
        step = np.linalg.solve(sums[:, :-1, :-1] + np.diag(penalty), gradient[..., None])[..., 0]
        odds = odds + step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP)
        overall = logit(np.clip(right / np.maximum(cast, 1), *_SUREST))
        overall += trust * choice * (start - overall)

        # The offset makes up for what the subsets take, so it cannot exceed their sum.
        limit = np.abs(odds[:, 1:]).sum(axis=1)
        weights = SubsetWeights(np.clip(odds[:, 0] - overall, -limit, limit), odds[:, 1:])
        if np.abs(step).max() < _SETTLED:
            break
    return weights


@kernel
def _add_statistics(
    rows: np.ndarray, sources: np.ndarray, right: np.ndarray, design: np.ndarray, odds: np.ndarray, sums: np.ndarray
) -> None:
    """The first three arrays have a value for each vote."""
    width = design.shape[1]
    for vote in range(len(rows)):
        row, source, total = rows[vote], sources[vote], 0.0
        for column in range(width):
            total += odds[source, column] * design[row, column]
        expected = 1 / (1 + np.exp(-total))
        sums[source, -1, 0] += 1
        sums[source, -1, 1] += right[vote]
        for column in range(width):
            if design[row, column]:
                sums[source, column, -1] += right[vote] - expected
                for other in range(width):
                    sums[source, column, other] += expected * (1 - expected) * design[row, other]
