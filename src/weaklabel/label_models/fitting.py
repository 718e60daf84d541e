"""One fit of the default label model, from the votes, then the user's statements, then gold.

``LabelModel`` makes one such fit, and ``IncrementalLabelModel`` one every few batches.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import betaincinv

from weaklabel.label_models.base import accuracy_on_gold
from weaklabel.label_models.decisions import DecisionRule
from weaklabel.label_models.estimation import Estimate, Problem, estimate
from weaklabel.label_models.stated import Statements, anchored, held_to
from weaklabel.label_models.statistics import Block, by_source, cast_in
from weaklabel.label_models.supervision import balanced_shift, carried_to_silence, corrected, rare_class_shift
from weaklabel.label_models.weights import Weights
from weaklabel.storage.fields import stored

# How many gold votes an estimated accuracy is worth, however many rows it rests on: shared errors do not average out.
_ASSUMED_WORTH, _JUDGED_WORTH = 2, 10
_RARE_SHARE = 0.4  # of one of two classes, below which its F1 matters more than accuracy


@stored("label_fit", "weights counts interval balance vagueness is_alone lone_accuracy")
@dataclass(frozen=True)
class LabelFit:
    weights: Weights
    counts: np.ndarray  # under the final labels; see ``statistics``
    interval: np.ndarray  # (sources, 2): for each accuracy, at 95%
    balance: np.ndarray | None  # if the user stated it
    vagueness: np.ndarray | float = 0.0  # of each source's votes, for a stream to go on from; see Problem
    is_alone: np.ndarray | bool = False  # (sources,): no other source checks its votes
    lone_accuracy: np.ndarray | float = np.nan  # (sources,): by statement or gold, which is all that such a source has

    @cached_property
    def accuracy(self) -> np.ndarray:
        right, cast = _right_and_cast(self.counts)
        return np.where(self.is_alone, self.lone_accuracy, right / np.where(cast > 0, cast, np.nan))


def fit_labels(problem: Problem, stated: Statements, gold: Block | None) -> tuple[LabelFit, DecisionRule, Estimate]:
    """The fit, how it picks labels, and the estimate that it started from."""
    data = problem.data
    # Gold of one class is often a list of known positives, which the likelihood would read as that class's share.
    is_one_class = gold is not None and len(np.unique(np.asarray(gold.gold))) == 1
    found = estimate(replace(problem, data=data.without_gold()) if is_one_class else problem)

    weights = held_to(anchored(found.weights, data, stated), data, stated)
    if gold is not None:
        uncorrected, weights = weights, corrected(weights, gold, found.trust)
        if data.k == 2 and gold.votes.has_votes.all():
            weights = carried_to_silence(weights, uncorrected, data)
        # Gold that was picked by class must not move the balance, but any gold can show a source to be wrong.
        no_accuracies = replace(stated, accuracy=np.full_like(stated.accuracy, np.nan))
        weights = held_to(weights, data, stated if stated.is_revised else no_accuracies)

    is_corrected = weights is not found.weights
    counts = None if is_corrected else found.counts
    if counts is None:
        counts = problem.counts(partial(Block.labelled, weights=weights))
    on_gold = np.zeros(counts.shape) if gold is None else gold.labelled(weights)
    fit = LabelFit(
        weights,
        counts,
        _interval(counts, on_gold, found),
        stated.balance,
        problem.vagueness,
        found.is_alone,
        np.where(np.isnan(stated.accuracy), accuracy_on_gold(*_right_and_cast(on_gold)), stated.accuracy),
    )
    shift = _decision_shift(weights, found, problem, gold is not None)
    return fit, DecisionRule(shift, problem.ordered), found


def _decision_shift(weights: Weights, found: Estimate, problem: Problem, has_gold: bool) -> np.ndarray | None:
    """Gold or a stated balance can make a class less likely than the votes suggest, or show that it wins too often."""
    data, balance = problem.data, problem.balance
    if data.k == 2 and balance is not None and balance.min() < _RARE_SHARE:
        return rare_class_shift(weights, None, data)
    if data.k == 2 and weights is not found.weights:
        return rare_class_shift(weights, found.weights, data)
    if balance is not None and not has_gold and not problem.ordered and found.trust < 1:
        return (1 - found.trust) * balanced_shift(weights, data, balance)
    return None


def _right_and_cast(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.einsum("jyy->j", by_source(counts)), cast_in(counts).sum(axis=1)


def _interval(counts: np.ndarray, on_gold: np.ndarray, found: Estimate) -> np.ndarray:
    """Jeffreys' interval from the votes on gold rows, with the model's estimate counted as a few more."""
    right, cast = _right_and_cast(counts)
    hits, tried = _right_and_cast(on_gold)
    worth = _ASSUMED_WORTH + found.judged * (_JUDGED_WORTH - _ASSUMED_WORTH)
    estimated = np.column_stack([right, cast - right]) * (~found.is_alone * worth / (worth + cast))[:, None]
    seen = np.maximum(estimated + np.column_stack([hits, tried - hits]), 0)
    # Without one whole wrong vote, a source may be always right; and the reverse.
    return np.where(seen < 1, [0, 1], betaincinv(seen[:, :1] + 0.5, seen[:, 1:] + 0.5, [0.025, 0.975]))
