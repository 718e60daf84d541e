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
from weaklabel.label_models.weights import Weights, plain_votes

_RARE = 0.6  # of an even share
MOST_PASSES, _LONGEST_STRIDE = 60, 100.0
_SETTLED, _PRECISION = 0.25, 0.002  # how near each count must be to its fixed point: in standard errors, or as a share


@dataclass(frozen=True)
class Constants:
    """All that was tuned for fits without gold. ``benchmarks/ablation.py`` measures what each is worth."""

    prior_votes: float = 3  # the weight of the prior on each accuracy, propensity and column of a confusion matrix
    shared_errors: float = 1  # 0 to 1: how far that prior has the confusions that all sources share
    steps: int = 2  # of the shrunk fit; with more, a group of biased sources wins the others over
    shrinkage: float = 0.5  # the vote's part in its labels
    company: float = 2  # other votes on its rows with which a source is judged in full
    unipolar_share: float = 0.5  # how far even then a unipolar source moves from a plain vote
    broad_discount: float = 1  # 0 to 1: how far one that fires on most rows counts for less
    balance_share: float = 0.75  # of the log class balance, which votes that lean one way exaggerate
    rows_per_parameter: float = 100  # with fewer, the likelihood fit is noisy and gets less trust
    tolerance: float = 0.004  # the misfit up to which trust is full; at twice this there is none
    timid_boost: float = 0.5  # 0 to 1: how far a source whose probabilities are usually unsure has them stretched
    crowding: float = 0.5  # without trust; see Weights
    sure: float = 3.5  # in log odds, so about 97%


@dataclass(frozen=True)
class Estimate:
    weights: Weights
    counts: np.ndarray | None  # under the model's labels, where the fit has them already
    judged: np.ndarray  # (sources,), 0 to 1: how far other votes can tell each one's accuracy
    trust: float
    misfit: float  # NaN where the votes cannot test the likelihood
    converged: bool  # False only where that is why trust is lacking


@dataclass(frozen=True)
class Problem:
    data: Data
    pairs: Pairs
    balance: np.ndarray | None = None  # if it is known
    earlier: np.ndarray | None = None  # the counts of rows that are no longer at hand
    constants: Constants = Constants()
    earlier_vagueness: np.ndarray | float = 0.0  # per vote of those rows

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
    found = _estimate(problem)
    if not problem.vagueness.any():
        return found
    gain = np.repeat((1 - problem.vagueness[:, 1]) ** -problem.constants.timid_boost, problem.data.k)
    return replace(found, weights=replace(found.weights, table=found.weights.table * gain[:, None]), counts=None)


def _estimate(problem: Problem) -> Estimate:
    constants, test = problem.constants, PairTest(problem.pairs, problem.unipolar)
    trust, misfit, converged = 0.0, np.nan, True
    if test.power > 0 and constants.tolerance:
        overlap = problem.pairs.overlap(len(problem.cast), trust=1)
        enough = min(1, test.rows_per_parameter / constants.rows_per_parameter)
        counts, converged = _likelihood_fit(problem, overlap, has_many_rows=enough == 1)
        likely, chances, balance = _maximised(problem, counts, overlap)
        if (problem.sizes > 1).any():  # the test compares pairs of the members that sets show, not of those meant
            shown = problem.counts(lambda block: block.expected(likely, evenly=True))
            chances = _maximised(problem, shown, overlap)[1]
        misfit = test.misfit(chances, balance)
        if converged and not np.isnan(misfit):
            trust = test.power * enough * float(np.clip(2 - misfit / constants.tolerance, 0, 1))
    if trust == 1:
        return Estimate(replace(likely, sure=constants.sure), counts, 1.0 * ~problem.unipolar, trust, misfit, converged)
    copies = problem.pairs.overlap(len(problem.cast), trust=0)
    judged = np.minimum(_company(problem.data, copies) / constants.company, 1)
    weights = _shrunk_fit(problem, copies, judged)
    if trust:
        parts = {name: getattr(weights, name) for name in ("prior", "voted", "silent", "table")}
        blended = {name: part + trust * (getattr(likely, name) - part) for name, part in parts.items()}
        weights = Weights(**blended, overlap=problem.pairs.overlap(len(problem.cast), trust))
    weights = replace(weights, crowding=constants.crowding * (1 - trust), sure=constants.sure)
    return Estimate(weights, None, judged * ~problem.unipolar, trust, misfit, converged or misfit > constants.tolerance)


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
    return replace(weights, silent=np.where(named, weights.silent, weights.silent[named].max() + np.log(3)))


def _weighted_vote(problem: Problem, judged: np.ndarray) -> np.ndarray:
    """Each source's worth in plain votes: a unipolar one that fires on more rows than a class holds must often err."""
    k = problem.data.k
    rows = problem.data.rows + (0 if problem.earlier is None else problem.earlier[VOTED:].sum())
    held = problem.sizes / k
    false_alarms = np.clip((problem.cast.sum(axis=1) / rows - held) / (1 - held), 1e-9, 0.95)
    most = np.minimum(-np.log(false_alarms) / np.log(k + 1), 1)
    return 1 - problem.constants.broad_discount * problem.unipolar * judged * (1 - most)


def _company(data: Data, overlap: sparse.csr_array) -> np.ndarray:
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
        if is_near(counts, second := step(counts)):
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
