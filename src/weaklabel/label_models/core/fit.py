"""The fit: try the full likelihood, measure how well it holds, and trust it that far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weaklabel.label_models.core import trust
from weaklabel.label_models.core.anchor import find_anchor
from weaklabel.label_models.core.estimate import Tables, estimate
from weaklabel.label_models.core.fixed_point import MOST_PASSES, settle
from weaklabel.label_models.core.pairs import Pair, Pairs, measure_pairs
from weaklabel.label_models.core.partitions import Data
from weaklabel.label_models.core.plan import Plan
from weaklabel.label_models.core.rows import VOTED, cast_in
from weaklabel.label_models.core.weights import Weights
from weaklabel.storage.fields import stored

_TRIAL_PASSES = 40
_WEAK_EDGE = 0.7
_CROWDING = 0.4


@stored("fit_solution", "plan counts voted converged")
@dataclass(frozen=True)
class Solution:
    plan: Plan
    counts: np.ndarray  # under the model
    voted: np.ndarray  # under the anchor
    converged: bool = True

    @cached_property
    def _estimate(self) -> tuple[Weights, Tables]:
        return estimate(self.plan, self.counts, self.voted)

    @cached_property
    def trust(self) -> float:
        return self.plan.trust(cast_in(self.counts))

    @property
    def weights(self) -> Weights:
        return replace(self._estimate[0], crowding=_CROWDING * (1 - self.trust))

    @property
    def tables(self) -> Tables:
        return self._estimate[1]


@dataclass(frozen=True)
class Checks:
    pairs: Pairs
    speech: trust.Fit | None  # None where no source's silence depends on the class
    choice: trust.Fit


def fit(
    data: Data,
    k: int,
    balance: np.ndarray | None,
    declared: Sequence[Pair] | None,
    earlier: Solution | None = None,
    worth: float = 1.0,
) -> tuple[Solution, Checks]:
    """``declared`` lists the dependent sources, or is None to learn them.

    ``earlier`` holds the counts of rows that are no longer at hand. The checks can only use the rows that are.
    Faded rows say more than their weights add up to, by the factor ``worth``.
    """
    totals = data.total(lambda rows: rows.cast)
    cast, rows = totals[:-1].reshape(-1, k), totals[-1]
    pairs = measure_pairs(data, cast, rows, declared, worth)
    if earlier is not None:
        cast, rows = cast + cast_in(earlier.counts), rows + earlier.counts[VOTED:].sum()
    unchecked = Plan(find_anchor(cast, rows, pairs), pairs.overlap(len(cast), floor=0), balance, 0, 1)
    trial, plan, checks = _try_likelihood(data, unchecked, pairs)

    overall, voted = plan.trust(cast), trial.voted
    if earlier is None and trial.converged and (plan.speech_trust, plan.choice_trust) == (trial.plan.speech_trust, 1):
        return trial, checks
    if plan.overlap.nnz and overall < 1:
        # Where the model fails, weak edges are more often a sign of that than of one source repeating another.
        plan = replace(plan, overlap=pairs.overlap(len(cast), floor=_WEAK_EDGE * (1 - overall)))
        voted = data.total(plan.voted)
    return _solve(data, plan, trial.counts if overall > 0.5 else voted, voted, MOST_PASSES, earlier), checks


def _try_likelihood(data: Data, plan: Plan, pairs: Pairs) -> tuple[Solution, Plan, Checks]:
    """Silence comes second, since blocks of rows that nobody labelled would otherwise pass for a class."""
    is_rule, voted = plan.anchor.is_rule, data.total(plan.voted)
    trial = _solve(data, plan, voted, voted, _TRIAL_PASSES)
    speech, speech_trust = None, 0.0
    if trial.tables.selective.any():
        with_silence = _solve(data, replace(plan, speech_trust=1), trial.counts, voted, _TRIAL_PASSES)
        speech = trust.speech_fit(pairs, with_silence.tables, is_rule)
        speech_trust = trust.speech_trust(speech)
        trial = with_silence if speech_trust > 0.5 else trial
    choice = trust.choice_fit(pairs, trial.tables, is_rule, trial.plan.speech_trust)
    # A few choosers among rules cannot be checked against each other, but were checked along with the rules.
    choice_trust = speech_trust if choice.vagueness > 1 and is_rule.any() else trust.choice_trust(choice)
    return trial, replace(plan, speech_trust=speech_trust, choice_trust=choice_trust), Checks(pairs, speech, choice)


def _solve(
    data: Data, plan: Plan, counts: np.ndarray, voted: np.ndarray, passes: int, earlier: Solution | None = None
) -> Solution:
    if earlier is not None:
        counts, voted = counts + earlier.counts, voted + earlier.voted

    def step(counts: np.ndarray) -> np.ndarray:
        weights = estimate(plan, counts, voted)[0]
        found = data.total(lambda rows: rows.expected(weights))
        return found if earlier is None else found + earlier.counts

    settled, converged = settle(step, counts, passes)
    return Solution(plan, settled, voted, converged)
