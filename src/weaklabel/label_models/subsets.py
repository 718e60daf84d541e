"""How subsets of the rows change the weight of each source's votes: Eq. 8, on top of any label model.

Source ``j`` is right with log odds ``a_j + W_j @ marks``. Those odds, less the odds of its overall accuracy, are added
to the log score that the label model gives the vote's class. The fit is EM from additive statistics, so the rows can be
in memory, in files or on a cluster.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from weaklabel.compiled import kernel
from weaklabel.label_models.weights import softmax_in_place
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, is_hard, row_starts, vote_cells, vote_rows, vote_sources
from weaklabel.votes.shares import scaled
from weaklabel.votes.tallies import chance_right, has_sets, in_rows, leanings, naming_counts, source_totals

_PENALTY = 2.0  # the precision of the prior on each change in log odds
_LONGEST_STEP = 1.5
_SUREST = 0.01, 0.99  # every accuracy is kept within these, or a source never doubted would gain in any subset
_SETTLED = 0.01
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
        if not is_hard(votes):
            added = self.offsets[vote_sources(votes)] + self.parts(votes, marks).sum(axis=1)
            return in_rows(votes, scaled(leanings(votes), added)).toarray()
        changes = np.zeros((len(votes), len(votes.classes)))
        table = np.column_stack([self.offsets, self.weights])
        _add_changes(row_starts(votes), vote_cells(votes), _with_constant(marks), table, changes)
        return changes


@dataclass(frozen=True)
class Guess:
    """The state of the fit that a pass over the rows needs."""

    odds: np.ndarray  # (sources, 1 + subsets): a, then W
    applied: SubsetWeights


def subset_statistics(
    guess: Guess, votes: Votes, marks: np.ndarray, scores: np.ndarray, gold: np.ndarray | None = None
) -> np.ndarray:
    """Sums over these rows, shape (sources, 2 + subsets, 2 + subsets). Those of several parts add up.

    ``scores`` holds the rows' log scores without the subsets: the label model's, plus any further view.
    Each source has its Hessian, then a column for its gradient, then a line that starts with its votes and right votes.
    """
    proba = softmax_in_place(scores + guess.applied.changes(votes, marks))
    if gold is not None:
        proba[gold >= 0] = np.eye(proba.shape[1])[gold[gold >= 0]]
    of_sets = np.clip(chance_right(votes, proba), *_SUREST) if has_sets(votes) else np.empty(0)
    np.clip(proba, *_SUREST, out=proba)
    sums = np.zeros((len(guess.odds), marks.shape[1] + 2, marks.shape[1] + 2))
    _add_statistics(row_starts(votes), vote_cells(votes), _with_constant(marks), guess.odds, proba, of_sets, sums)
    return sums


def freedom(votes: Votes) -> np.ndarray:
    """How far each source has a choice of classes, from 0 to 1.

    A source that always names one class or set would confirm any change to its own weight, and EM would run away.
    So during the fit a change feeds back into the labels only by this share.
    """
    return np.minimum(1, 5 * (1 - naming_counts(votes).max(axis=1) / np.maximum(source_totals(votes), 1)))


def fit_subset_weights(
    statistics: Callable[[Guess], np.ndarray],
    weights: SubsetWeights,
    accuracy: np.ndarray,
    choice: np.ndarray,
    trust: float = 0.0,
    passes: int = 20,
) -> SubsetWeights:
    """Improve on ``weights``. ``statistics(guess)`` is the sum of ``subset_statistics`` over all rows.

    ``accuracy`` is the label model's estimate per source, and ``choice`` comes from ``freedom``. As far as the label
    model has ``trust`` in its likelihood, EM may revise the overall accuracies too. Otherwise it only moves accuracy
    between rows: on dependent sources it would crown one of them.
    """
    start = logit(np.clip(np.nan_to_num(accuracy, nan=0.5), *_SUREST))
    odds = np.column_stack([np.clip(start, -2, 2) + weights.offsets, weights.weights])
    penalty, anchored = np.r_[0.01, np.full(weights.weights.shape[1], _PENALTY)], None
    for _ in range(passes):
        applied = SubsetWeights(weights.offsets * choice, weights.weights * choice[:, None])
        sums = statistics(Guess(odds, applied))
        cast, right = sums[:, -1, 0], sums[:, -1, 1]
        anchored = right if anchored is None else anchored
        if np.abs(right - anchored).sum() > (_MOST_DRIFT + trust**2) * cast.sum():
            choice = choice / 2
        gradient = sums[:, :-1, -1] - penalty * odds
        step = np.linalg.solve(sums[:, :-1, :-1] + np.diag(penalty), gradient[..., None])[..., 0]
        odds = odds + step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP)
        overall = logit(np.clip(right / np.maximum(cast, 1), *_SUREST))
        overall += trust * choice * (start - overall)
        # The offset makes up for what the subsets take, so it cannot exceed their sum.
        reach = np.abs(odds[:, 1:]).sum(axis=1)
        weights = SubsetWeights(np.clip(odds[:, 0] - overall, -reach, reach), odds[:, 1:])
        if np.abs(step).max() < _SETTLED:
            break
    return weights


def _with_constant(marks: np.ndarray) -> np.ndarray:
    design = np.ones((len(marks), 1 + marks.shape[1]), bool)
    design[:, 1:] = marks
    return design


@kernel
def _add_changes(
    starts: np.ndarray, cells: np.ndarray, design: np.ndarray, table: np.ndarray, changes: np.ndarray
) -> None:
    classes = changes.shape[1]
    for row in range(len(design)):
        for column in range(design.shape[1]):
            if design[row, column]:
                for cell in cells[starts[row] : starts[row + 1]]:
                    changes[row, cell % classes] += table[cell // classes, column]


@kernel
def _add_statistics(
    starts: np.ndarray,
    cells: np.ndarray,
    design: np.ndarray,
    odds: np.ndarray,
    proba: np.ndarray,
    of_sets: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Where there are sets, ``of_sets`` has every vote's chance of being right."""
    classes, marked = proba.shape[1], np.empty(design.shape[1], np.int64)
    for row in range(len(design)):
        count = 0
        for column in range(design.shape[1]):
            marked[count] = column
            count += design[row, column]
        for vote in range(starts[row], starts[row + 1]):
            source, total = cells[vote] // classes, 0.0
            right = of_sets[vote] if len(of_sets) else proba[row, cells[vote] % classes]
            for at in range(count):
                total += odds[source, marked[at]]
            expected = 1 / (1 + np.exp(-total))
            sums[source, -1, 0] += 1
            sums[source, -1, 1] += right
            for at in range(count):
                sums[source, marked[at], -1] += right - expected
                for other in range(count):
                    sums[source, marked[at], marked[other]] += expected * (1 - expected)
