"""The default label model as an estimator. Its maths is in ``estimation``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.special import betaincinv

from weaklabel import limits
from weaklabel.compiled import over_blocks
from weaklabel.errors import WeaklabelError, listing
from weaklabel.label_models.base import BaseLabelModel, Evidence, check_any_votes
from weaklabel.label_models.dependencies.declared import declared_pairs
from weaklabel.label_models.dependencies.pairs import Pair, Pairs, measure_pairs
from weaklabel.label_models.estimation import Constants, Estimate, Problem, estimate
from weaklabel.label_models.statistics import (
    VOTED,
    Block,
    Data,
    VotesInParts,
    by_source,
    cast_in,
    in_memory,
    in_partitions,
)
from weaklabel.label_models.supervision import corrected, for_rare_class, swapped_classes, within_balance
from weaklabel.label_models.weights import Weights
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import check_balance
from weaklabel.votes.container import Votes, vote_count
from weaklabel.votes.matching import as_votes
from weaklabel.votes.sums import vote_sums

Dependencies = str | Sequence[Sequence[str | int]] | None

FITTED = "classes class_balance dependencies classes_ sources_ dependencies_ copies_ trust_ diagnosis_ warnings_"

# How many gold votes an estimated accuracy is worth, however many rows it rests on: shared errors do not average out.
_ASSUMED_WORTH, _JUDGED_WORTH = 2, 10


@stored("label_fit", "weights counts interval balance vagueness")
@dataclass(frozen=True)
class LabelFit:
    weights: Weights
    counts: np.ndarray  # under the final labels; see ``statistics``
    interval: np.ndarray  # (sources, 2): for each accuracy, at 95%
    balance: np.ndarray | None  # if the user gave it
    vagueness: np.ndarray | float = 0.0  # of each source's votes, for a stream to go on from; see Problem

    @cached_property
    def right_and_cast(self) -> tuple[np.ndarray, np.ndarray]:
        return _right_and_cast(self.counts)


class WeightedModel(BaseLabelModel):
    """What the batch and streaming forms of the default model share."""

    class_balance: Any
    dependencies: Dependencies
    _fitted: LabelFit
    gold_rows_ = 0

    @property
    def accuracy_(self) -> np.ndarray:  # type: ignore[override]
        right, cast = self._fitted.right_and_cast
        return right / np.where(cast > 0, cast, np.nan)

    @property
    def accuracy_interval_(self) -> np.ndarray:
        low, high = self._fitted.interval.T
        return np.column_stack([np.minimum(low, self.accuracy_), np.maximum(high, self.accuracy_)])

    @property
    def coverage_(self) -> np.ndarray:  # type: ignore[override]
        counts = self._fitted.counts
        return np.minimum(cast_in(counts).sum(axis=1) / max(counts[VOTED:].sum(), 1e-9), 1)

    @property
    def class_balance_(self) -> np.ndarray:  # type: ignore[override]
        mass = self._fitted.counts[VOTED:].sum(axis=0) + 1e-9
        return mass / mass.sum() if self._fitted.balance is None else self._fitted.balance

    def _options(self, like: Votes) -> tuple[np.ndarray | None, list[Pair] | None]:
        """The checked class balance, and the declared dependencies or None to learn them."""
        sources, k = len(like.sources), len(like.classes)
        if sources * k * k > limits.MAX_CONFUSION_CELLS:
            raise WeaklabelError(
                f"{sources:,} sources and {k:,} classes need {sources * k * k:,} confusion table entries; "
                f"the limit is {limits.MAX_CONFUSION_CELLS:,}. Use fewer of either, or MajorityVote."
            )
        balance = None if self.class_balance is None else check_balance(self.class_balance, like.classes)
        learn = isinstance(self.dependencies, str) and self.dependencies == "learn"
        return balance, None if learn else declared_pairs(self.dependencies, like.sources)

    def _solve(self, problem: Problem, known: Block | None, like: Votes) -> dict[str, str]:
        """Fit, with the gold rows ``known``. Returns the warnings by kind."""
        # Gold of one class is often a list of known positives, which the likelihood would read as that class's share.
        is_one_class = known is not None and len(np.unique(np.asarray(known.gold))) == 1
        found = estimate(replace(problem, data=problem.data.without_gold()) if is_one_class else problem)
        weights, counts = found.weights, found.counts
        if known is not None:
            weights, counts = corrected(weights, known, found.trust), None
        elif problem.balance is not None and found.trust < 1:
            weights = within_balance(weights, problem.data, problem.balance, found.trust)
        counts = problem.counts(partial(Block.labelled, weights=weights)) if counts is None else counts
        checked = np.zeros(counts.shape) if known is None else known.labelled(weights)
        if weights is not found.weights:  # this serves the labels, and would only distort the accuracies
            weights = for_rare_class(weights, found.weights, problem.data)
        self._fitted = LabelFit(
            weights, counts, _interval(counts, checked, found.judged), problem.balance, problem.vagueness
        )
        self.dependencies_, self.copies_ = _named_dependencies(problem.pairs, like.sources)
        distinct = problem.cast.any(axis=1).sum() - sum(len(group) - 1 for group in self.copies_)
        self.gold_rows_ = 0 if known is None else round(known.multiplicity.sum())
        self.trust_, self.diagnosis_ = float(found.trust), _diagnosis(found, distinct, problem.balance is not None)
        swapped = {} if known is None else swapped_classes(found.weights, known)
        return _warnings(problem, like, self.copies_, swapped, too_few=distinct < 3 and known is None)

    def _weights(self, votes: Votes) -> Weights:
        return self._fitted.weights

    def probabilities(self, votes: Votes) -> np.ndarray:
        weights, proba = self._weights(votes), np.empty((len(votes), len(votes.classes)))
        over_blocks(lambda a, b: weights.proba(vote_sums(votes[a:b], weights.overlap), proba[a:b]), len(votes))
        return proba

    def evidence(self, votes: Votes) -> Evidence:
        return self._weights(votes).evidence(votes)


@stored("label_model", FITTED, "gold_rows_", fit="_fitted", named="_named", known="_known")
class LabelModel(WeightedModel):
    """Learns how each source errs, as far as the votes bear that model out, and otherwise stays close to the vote.

    ``class_balance`` is shares or counts, in order or by name; by default it is learned. ``dependencies`` is "learn",
    None, or groups of sources that repeat each other.

    Beside what every label model has, a fitted one has ``accuracy_interval_`` (95%, shape (sources, 2)),
    ``dependencies_``, ``copies_``, ``trust_`` (the likelihood's share of the weights) and ``diagnosis_`` (why).
    """

    _known: Block | None  # the gold rows, for a stream that starts from this model

    def __init__(
        self, classes: Iterable[Any] | None = None, *, class_balance: Any = None, dependencies: Dependencies = "learn"
    ) -> None:
        self.classes = classes
        self.class_balance = class_balance
        self.dependencies = dependencies

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        return self._fit_data(in_memory(Block(votes, gold)), votes)

    def fit_partitions(self, partitions: VotesInParts) -> Self:
        """``fit`` on every row of data that is not in memory."""
        shapes = partitions.map(lambda votes, _: (votes[:0], vote_count(votes)))
        check_any_votes(sum(count for _, count in shapes))
        like = as_votes(shapes[0][0], self.classes)
        notes = self._fit_data(in_partitions(partitions, len(like.classes)), like)
        self._remember(like)
        self._warn(notes)
        return self

    def _fit_data(self, data: Data, like: Votes) -> list[str]:
        balance, declared = self._options(like)
        problem, self._known = Problem(data, measure_pairs(data, declared), balance), data.gold_rows()
        return list(self._solve(problem, self._known, like).values())


def _right_and_cast(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.einsum("jyy->j", by_source(counts)), cast_in(counts).sum(axis=1)


def _interval(counts: np.ndarray, checked: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """Jeffreys' interval from the votes on gold rows, with the model's estimate counted as a few more."""
    (right, cast), (hits, tried) = _right_and_cast(counts), _right_and_cast(checked)
    most = _ASSUMED_WORTH + judged * (_JUDGED_WORTH - _ASSUMED_WORTH)
    estimated = np.column_stack([right, cast - right]) * (most / (most + cast))[:, None]
    seen = np.maximum(estimated + np.column_stack([hits, tried - hits]), 0)
    # Without one whole wrong vote, a source may be always right; and the reverse.
    return np.where(seen < 1, [0, 1], betaincinv(seen[:, :1] + 0.5, seen[:, 1:] + 0.5, [0.025, 0.975]))


def _named_dependencies(pairs: Pairs, sources: Sequence[str]) -> tuple[list[tuple[str, str]], list[tuple[str, ...]]]:
    names = [sources[source] for source in pairs.kept]
    groups = (np.flatnonzero(pairs.original == first) for first in np.flatnonzero(np.bincount(pairs.original) > 1))
    edges = [(names[a], names[b]) for a, b in np.argwhere(np.triu(pairs.dependence))]
    return edges, [tuple(names[member] for member in group) for group in groups]


def _diagnosis(found: Estimate, distinct: int, has_balance: bool) -> str:
    if found.trust == 1:
        return "The class explains how the sources agree, so each is weighed by its fitted accuracy."
    if distinct <= 3:
        cause = "Three sources or fewer cannot test the model"
    elif not found.converged:
        cause = "The votes barely constrain the model, and its fit did not converge"
    elif np.isnan(found.misfit):
        cause = "The votes show too little agreement between independent sources to test the model"
    elif found.misfit <= Constants.tolerance:
        cause = "The sources share too few rows, for so many sources and classes, to test the model"
    else:
        subject = "The class, with the given balance," if has_balance else "The class"
        cause = f"{subject} does not explain {found.misfit:.1%} of how the sources agree"
    cautious = max(1 - found.trust, 0.01)  # never shown as 0%
    return f"{cause}, so {cautious:.0%} of the weights come from a cautious fit that starts from the vote."


def _warnings(
    problem: Problem, like: Votes, copies: list[tuple[str, ...]], swapped: dict[int, int], too_few: bool
) -> dict[str, str]:
    """Only what the user can put right."""
    notes = {}
    if too_few:
        notes["few"] = "Accuracies cannot be learned from fewer than three sources. Add a source, or some gold."
    if swapped:
        calls = (f"gold {like.classes[gold]!r} is voted {like.classes[voted]!r}" for gold, voted in swapped.items())
        notes["swapped"] = (
            f"The gold contradicts nearly every source: {', and '.join(calls)}. "
            "The labels follow the gold, so check that its classes are not swapped."
        )
    if copies:
        names = listing(map(" = ".join, copies))
        notes["copies"] = f"These sources are exact copies and count once: {names}. Keep one of each."
    if mute := [like.sources[source] for source in np.flatnonzero(~problem.cast.any(axis=1))]:
        notes["mute"] = f"No votes from {listing(mute)}; such a source has no effect. Mend or remove it."
    if unvoted := [like.classes[code] for code in np.flatnonzero(~problem.cast.any(axis=0))]:
        notes["unvoted"] = f"No source ever votes for {listing(unvoted)}. Add one that does."
    return notes
