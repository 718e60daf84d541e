"""The default label model: Dawid and Skene's where the votes bear it out, and otherwise one held close to the vote.

Sources are taken to be independent given the class. A *multipolar* source picks among classes and has a confusion
matrix; its silence says nothing. A *unipolar* source only votes for one class, and has a propensity to fire on each.
The *likelihood fit* runs EM to the end. On real sources that finds whatever makes them fire together, and often puts
every row in one class, so it is trusted only as far as it explains how pairs of sources agree. The rest of the weights
comes from the *shrunk fit*: two EM steps from a vote, with the labels held half at that vote, and each source's weight
moved from a plain vote's only as far as other sources vote on its rows.

Both fits go by the classes that votes name, since sources' probabilities are seldom calibrated. How sure a soft vote is
enters when a row is scored. A source that always names the same set is unipolar.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from weaklabel.label_models.dependencies.pairs import Pairs
from weaklabel.label_models.misfit import PairTest
from weaklabel.label_models.statistics import SILENT, VOTED, Block, Data, by_source, cast_in
from weaklabel.label_models.unchecked_rules import with_unchecked_rules_heard
from weaklabel.label_models.weights import Weights, plain_votes

_RARE = 0.6  # of an even share
_NO_COVOTES = 1e-9
_SILENCE_LEAD = np.log(3)  # of a plain vote between two classes
MOST_PASSES, _LONGEST_STRIDE = 60, 100.0
_SETTLED, _PRECISION = 0.25, 0.002  # how near each count must be to its fixed point: in standard errors, or as a share


@dataclass(frozen=True)
class Constants:
    """All that was tuned for fits without gold. ``benchmarks/ablation.py`` measures what each is worth."""

    prior_votes: float = 3  # the weight of the prior on each accuracy, propensity and column of a confusion matrix
    shared_errors: float = 1  # 0 to 1: how far that prior has the confusions that all sources share
    steps: int = 2  # of the shrunk fit; with more, a group of biased sources wins the others over
    shrinkage: float = 0.5  # the vote's part in its labels
    covotes: float = 2  # other votes on its rows with which a source is judged in full
    unipolar_share: float = 0.5  # how far even then a unipolar source moves from a plain vote
    broad_discount: float = 1  # 0 to 1: how far one that fires on most rows counts for less
    balance_share: float = 0.75  # of the log class balance, which votes that lean one way exaggerate
    rows_per_parameter: float = 100  # with fewer, the likelihood fit is noisy and gets less trust
    tolerance: float = 0.004  # the misfit up to which trust is full; at twice this there is none
    edge_cost: float = 3  # how many ordinary statistics' misfit each one that a learned edge excuses may hide
    timid_boost: float = 0.5  # 0 to 1: how far a source whose probabilities are usually unsure has them stretched
    correlation_discount: float = 0.5  # without trust; see Weights
    logit_cap: float = 3.5  # in log odds, so about 97%
    ordinal_share: float = 0.35  # without trust, the part of the weights that is a vote for the median
    ordinal_slope: float = 1.0  # the log odds that such a vote loses with each step away from its class


@dataclass(frozen=True)
class Estimate:
    weights: Weights
    counts: np.ndarray | None  # under the model's labels, where the fit has them already
    judged: np.ndarray  # (sources,), 0 to 1: how far other votes can tell each one's accuracy
    is_alone: np.ndarray  # (sources,): it votes, but on no row that another source votes on
    trust: float
    misfit: float  # NaN where the votes cannot test the likelihood
    is_refuted: bool  # the misfit is beyond the tolerance
    converged: bool


@dataclass(frozen=True)
class Problem:
    data: Data
    pairs: Pairs
    balance: np.ndarray | None = None  # if it is known
    earlier: np.ndarray | None = None  # the counts of rows that are no longer at hand
    constants: Constants = Constants()
    earlier_vagueness: np.ndarray | float = 0.0  # per vote of those rows
    ordered: bool = False  # whether the classes are the steps of a scale
    catch_all: int | None = None  # the class of the rows that fit no other

    @cached_property
    def cast(self) -> np.ndarray:
        return self.data.cast if self.earlier is None else self.data.cast + cast_in(self.earlier)

    @cached_property
    def vagueness(self) -> np.ndarray:
        """``Block.vagueness`` per vote, shape (sources, 2)."""
        total, at_hand = (cast.sum(axis=1, keepdims=True) for cast in (self.cast, self.data.cast))
        return (self.data.vagueness + (total - at_hand) * self.earlier_vagueness) / np.maximum(total, 1e-300)

    @property
    def sizes(self) -> np.ndarray:
        """The mean number of classes that each source's votes name."""
        return 1 + self.vagueness[:, 0]

    @cached_property
    def unipolar(self) -> np.ndarray:
        return np.abs(np.count_nonzero(self.cast, axis=1) - self.sizes) < 1e-9

    def counts(self, statistic: Callable[[Block], np.ndarray]) -> np.ndarray:
        return self.data.total(statistic) if self.earlier is None else self.data.total(statistic) + self.earlier

    def class_balance(self, mass: np.ndarray) -> np.ndarray:
        return (mass + 1) / (mass + 1).sum() if self.balance is None else self.balance


def estimate(problem: Problem) -> Estimate:
    """The model that the votes alone give: the likelihood fit as far as it is trusted, and otherwise the shrunk fit."""
    constants, sources = problem.constants, len(problem.cast)
    likely = _tested_likelihood_fit(problem)
    if likely is not None and likely.trust == 1:
        return _finished(likely, problem, None)
    trust = 0.0 if likely is None else likely.trust
    copies = problem.pairs.overlap(sources, trust=0)
    covotes = _mean_covotes(problem.data, copies)
    judged = np.minimum(covotes / constants.covotes, 1)
    weights = _shrunk_fit(problem, copies, judged)
    if problem.ordered:
        weights = _towards_the_median(weights, problem)
    if likely is not None and trust:
        weights = replace(_blended(weights, likely.weights, trust), overlap=problem.pairs.overlap(sources, trust))
    discount = constants.correlation_discount * (1 - trust)
    weights = replace(weights, correlation_discount=discount, logit_cap=constants.logit_cap)
    is_alone = (covotes < _NO_COVOTES) & problem.cast.any(axis=1) & (trust == 0)
    test = (np.nan, False, True) if likely is None else (likely.misfit, likely.is_refuted, likely.converged)
    found = Estimate(weights, None, judged * ~problem.unipolar, is_alone, trust, *test)
    return _finished(found, problem, covotes)


def _tested_likelihood_fit(problem: Problem) -> Estimate | None:
    """The likelihood fit, with the trust that it earns. None where the votes could not test it."""
    constants, test = problem.constants, PairTest(problem.pairs, problem.unipolar)
    if not (test.power > 0 and constants.tolerance):
        return None
    overlap = problem.pairs.overlap(len(problem.cast), trust=1)
    enough_rows = min(1, test.rows_per_parameter / constants.rows_per_parameter)
    counts, converged = _likelihood_fit(problem, overlap, has_many_rows=enough_rows == 1)
    weights, chances, balance = _maximised(problem, counts, overlap)
    if (problem.sizes > 1).any():  # the test compares pairs of the members that sets show, not of those meant
        shown = problem.counts(lambda block: block.expected(weights, evenly=True))
        chances = _maximised(problem, shown, overlap)[1]
    misfit, trust = test.misfit(chances, balance), 0.0
    # Learned edges excuse the pairs that fit worst, so the rest show less of a wrong model's misfit.
    tolerance = constants.tolerance * test.spare / (test.spare + constants.edge_cost * test.excused)
    if converged and not np.isnan(misfit):
        trust = test.power * enough_rows * float(np.clip(2 - misfit / tolerance, 0, 1))
    return Estimate(
        weights=replace(weights, logit_cap=constants.logit_cap),
        counts=counts,
        judged=1.0 * ~problem.unipolar,
        is_alone=np.zeros(len(problem.cast), bool),
        trust=trust,
        misfit=misfit,
        is_refuted=misfit > tolerance,
        converged=converged,
    )


def _blended(first: Weights, second: Weights, share: float) -> Weights:
    """``first``, moved by this share of the way to ``second``."""

    def between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return one + share * (other - one)

    return replace(
        first,
        prior=between(first.prior, second.prior),
        voted=between(first.voted, second.voted),
        silent=between(first.silent, second.silent),
        table=between(first.table, second.table),
    )


def _towards_the_median(weights: Weights, problem: Problem) -> Weights:
    """Blend in votes whose support falls evenly with the distance from their class. Their sum peaks at the median."""
    constants, steps = problem.constants, np.arange(problem.data.k)
    lines = -constants.ordinal_slope * np.abs(steps[:, None] - steps)
    table = np.tile(lines - lines.mean(axis=1, keepdims=True), (len(problem.cast), 1))
    table *= np.repeat(problem.cast.any(axis=1), len(steps))[:, None]
    flat = np.zeros(len(steps))
    return _blended(weights, replace(weights, prior=flat, voted=flat, table=table), constants.ordinal_share)


def _finished(found: Estimate, problem: Problem, covotes: np.ndarray | None) -> Estimate:
    """The last changes to the weights, for rules that nothing checks, the catch-all class and soft votes."""
    weights = with_unchecked_rules_heard(found.weights, problem.data, problem.cast, problem.unipolar, covotes)
    if problem.catch_all is not None:
        silent = weights.silent.copy()
        best_other = np.delete(silent, problem.catch_all).max()
        silent[problem.catch_all] = max(silent[problem.catch_all], best_other + _SILENCE_LEAD)
        weights = replace(weights, silent=silent)
    if problem.vagueness.any():
        # A soft vote counts by its confidence, so a source that is never confident would lose much of its fitted say.
        confidence = 1 - problem.vagueness[:, 1]
        gain = np.repeat(confidence**-problem.constants.timid_boost, problem.data.k)
        weights = replace(weights, table=weights.table * gain[:, None])
    return found if weights is found.weights else replace(found, weights=weights, counts=None)


def _likelihood_fit(problem: Problem, overlap: sparse.csr_array, has_many_rows: bool) -> tuple[np.ndarray, bool]:
    def expected(weights: Weights) -> np.ndarray:
        return problem.counts(lambda block: block.expected(weights))

    sources, k = problem.cast.shape
    start = Weights(np.zeros(k), np.zeros(k), np.zeros(k), plain_votes(sources, k).reshape(-1, k), overlap)

    def settled(problem: Problem, counts: np.ndarray) -> tuple[np.ndarray, bool]:
        return fixed_point(lambda counts: expected(_maximised(problem, counts, overlap)[0]), counts)

    counts = expected(start)
    if has_many_rows and counts[VOTED].min() < _RARE * counts[VOTED].mean() and problem.unipolar.mean() < 0.5:
        # Where the priors no longer hold it, a rare class can soak up the others' errors, along a ridge that EM never
        # leaves. With one accuracy for all sources and classes there is no ridge, so that model gives the start.
        alike = replace(problem.constants, prior_votes=1e12, shared_errors=0)
        counts = settled(replace(problem, constants=alike), counts)[0]
    return settled(problem, counts)


def _maximised(
    problem: Problem, counts: np.ndarray, overlap: sparse.csr_array
) -> tuple[Weights, np.ndarray, np.ndarray]:
    """The M step: weights, P(vote | class) as ``[source, vote, class]``, and the class balance."""
    unipolar, total = problem.unipolar, problem.cast.sum(axis=1, keepdims=True)
    rows = counts[VOTED] + unipolar.any() * counts[SILENT]
    balance, prior_votes = problem.class_balance(rows), problem.constants.prior_votes
    guess = np.where(problem.cast > 0, len(rows) + 1, 1) * balance
    firing = (by_source(counts).sum(axis=1) + prior_votes * _shares(guess)) * total / (total + prior_votes)
    propensity = np.clip(firing / (rows + 1e-9), 1e-12, 1 - 1e-4)
    silence = np.log1p(-propensity) * unipolar[:, None]
    confusion = _confusion_matrices(problem, counts)
    table = _table(problem, np.log(confusion), np.log(propensity) - silence)
    silent = np.log(balance) + 1 / (1 + overlap.sum(axis=1)) @ silence
    chances = np.repeat(propensity[:, None], len(balance), axis=1)
    chances[~unipolar] = confusion
    return Weights(np.log(balance), silent, silent, table, overlap), chances, balance


def _shrunk_fit(problem: Problem, overlap: sparse.csr_array, judged: np.ndarray) -> Weights:
    constants, cast, unipolar, k = problem.constants, problem.cast, problem.unipolar, problem.data.k
    total = cast.sum(axis=1)
    distinct = (total > 0) / (1 + overlap.sum(axis=1))
    vote = _weighted_vote(problem, judged)
    # Unipolar sources cannot reveal the class balance: many votes for a class may only mean that its rules are broad.
    balance_share = constants.balance_share * np.average(judged * ~unipolar, weights=total * distinct)
    learned = (judged * np.where(unipolar, constants.unipolar_share, 1))[:, None]

    def vote_counts(block: Block) -> np.ndarray:
        table = (vote[:, None, None] * plain_votes(1, k)).reshape(-1, k)
        return block.counts(_shares(block.sums(overlap).by_row(table, 1e-9)), overlap, table)

    def weights_from(counts: np.ndarray) -> Weights:
        # Which source fires, given that one does, is blind to rows that set off every rule, such as long texts.
        firing = by_source(counts).sum(axis=1) + constants.prior_votes * _shares(np.where(cast > 0, k + 1, 1))
        plain, share = np.log(k + 1) * vote[:, None] * (cast > 0), learned[~unipolar, None]
        table = _table(
            problem,
            (1 - share) * plain_votes(1, k) + share * np.log(_confusion_matrices(problem, counts)),
            plain + learned * (np.log(firing / (distinct @ firing)) - plain),
        )
        prior = np.log(problem.class_balance(counts[VOTED]))
        return Weights(balance_share * prior, balance_share * prior, prior, table, overlap)

    # Counts and tables are large with many classes, so no more than two are held at a time.
    counts, used = problem.counts(vote_counts), np.append(cast > 0, [True, True])
    voted = counts[used]
    for _ in range(constants.steps - 1):
        step = partial(Block.expected, weights=weights_from(counts))
        del counts
        counts = problem.counts(step)
        del step
        counts[used] += constants.shrinkage * (voted - counts[used])
    weights = weights_from(counts)
    if problem.balance is not None:
        return weights
    # Silence favours a class that no source names over the likeliest other, as a plain vote between two does.
    named = cast.any(axis=0)
    return replace(weights, silent=np.where(named, weights.silent, weights.silent[named].max() + _SILENCE_LEAD))


def _weighted_vote(problem: Problem, judged: np.ndarray) -> np.ndarray:
    """Each source's worth in plain votes: a unipolar one that fires on more rows than a class holds must often err."""
    k = problem.data.k
    rows = problem.data.rows + (0 if problem.earlier is None else problem.earlier[VOTED:].sum())
    held = problem.sizes / k
    false_alarms = np.clip((problem.cast.sum(axis=1) / rows - held) / (1 - held), 1e-9, 0.95)
    most = np.minimum(-np.log(false_alarms) / np.log(k + 1), 1)
    return 1 - problem.constants.broad_discount * problem.unipolar * judged * (1 - most)


def _mean_covotes(data: Data, overlap: sparse.csr_array) -> np.ndarray:
    """The mean number of other votes on each source's rows. A source with no rows at hand gets the usual one."""

    def others(block: Block) -> np.ndarray:
        sums = block.sums(overlap)
        return sums.by_cell((sums.by_row(np.ones((data.cast.size, 1)))[:, 0] - 1) * block.multiplicity)

    met, cast = np.maximum(data.total(others), 0).reshape(-1, data.k).sum(axis=1), data.cast.sum(axis=1)
    return np.where(cast > 0, met / np.maximum(cast, 1e-300), met.sum() / cast.sum())


def _confusion_matrices(problem: Problem, counts: np.ndarray) -> np.ndarray:
    """P(vote | class) of the multipolar sources. The prior has each one's accuracy and the confusions they share."""
    joint, right_vote = by_source(counts)[~problem.unipolar], np.eye(problem.data.k)
    prior_votes = problem.constants.prior_votes

    def even_errors(accuracy: np.ndarray) -> np.ndarray:
        return accuracy * right_vote + (1 - accuracy) / (len(right_vote) - 1) * (1 - right_vote)

    seen = joint.sum(axis=1, keepdims=True)
    right, total = np.einsum("jyy->j", joint), seen.sum(axis=(1, 2))
    typical = (right.sum() + 1.5) / (total.sum() + 2)
    accuracy = (right + prior_votes * typical) / (total + prior_votes)
    shared = (joint.sum(axis=0) / even_errors(typical) + prior_votes) ** problem.constants.shared_errors
    prior = even_errors(accuracy[:, None, None]) * shared
    return (joint + prior * (prior_votes / prior.sum(axis=1, keepdims=True))) / (seen + prior_votes)


def _table(problem: Problem, multipolar: np.ndarray, unipolar: np.ndarray) -> np.ndarray:
    """Each source's lines, by its kind. Should a unipolar source later vote for another class, that is a plain vote."""
    cast, k = problem.cast, problem.data.k
    table = np.where(cast[:, :, None] > 0, unipolar[:, None], plain_votes(1, k))
    table[~problem.unipolar], table[~cast.any(axis=1)] = multipolar, 0
    table -= table.mean(axis=2, keepdims=True)
    return table.reshape(-1, k)


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / (amounts @ np.ones(amounts.shape[1]))[:, None]


def fixed_point(step: Callable[[np.ndarray], np.ndarray], counts: np.ndarray) -> tuple[np.ndarray, bool]:
    """The counts that ``step`` leaves alone, and whether they were reached, by Varadhan and Roland's SQUAREM.

    EM creeps along ridges, so it ends when the extrapolated distance is small, and not when a step is.
    """

    def is_near(before: np.ndarray, after: np.ndarray) -> bool:
        return (stride * np.abs(after - before) < np.maximum(_SETTLED * np.sqrt(after + 1), _PRECISION * after)).all()

    stride = _LONGEST_STRIDE
    for _ in range(MOST_PASSES // 2):
        second = step(counts)
        if is_near(counts, second):
            return second, True
        third = step(second)
        velocity, bend, variance = second - counts, third - 2 * second + counts, second + 1
        stride = np.sqrt((velocity**2 / variance).sum() / ((bend**2 / variance).sum() + 1e-300))
        stride = np.clip(stride, 1, _LONGEST_STRIDE)
        if is_near(second, third):
            return third, True
        ahead = np.maximum(counts + 2 * stride * velocity + stride**2 * bend, third / 4)
        counts = ahead * (third.sum(axis=1) / (ahead.sum(axis=1) + 1e-300))[:, None]
    return third, False
