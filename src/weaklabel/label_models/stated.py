"""Hold the model to what the user stated: some sources' accuracies, and the class balance.

Each statement is a moment of the labels: the share of a source's votes that they take to be right, or the share of the
rows that they give to a class. The model gets one more weight for each such source and one more bias for each class,
fitted so that its probabilities have those moments. Of all probabilities that do, these are the nearest to the model's
own. They are also what a logistic regression on the true labels would add to the model's scores, since that depends on
the labels only through the same moments.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, gammaln, logit

from weaklabel.label_models.statistics import Block, Data
from weaklabel.label_models.weights import Adjustment, Weights, normalised
from weaklabel.votes.container import named_classes, vote_rows, vote_sources
from weaklabel.votes.shares import evenly
from weaklabel.votes.tallies import in_rows, names_class

# A statement is worth this many gold rows if it is right, and next to nothing if it is mistaken.
_WORTH, _MISTAKEN_WORTH, _MISTAKEN_CHANCE = 300.0, 2.0, 0.01
SUREST = 0.999
_SLACK = 0.02  # a ridge penalty, as a share of each moment's variance, since statements may contradict each other
_LEAST_PENALTY = 0.05
_CORNER = 0.5  # in standard errors
_MOST_GUESSING = 0.3  # for an anchor: 85% right on two even classes
_SCALE_PULL, _BIAS_PULL = 4.0, 1.0  # the precisions of the priors on what an anchor changes
UNLIKE_RANDOM = 4.0  # standard errors

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # gives its value and its gradient


@dataclass(frozen=True)
class Statements:
    accuracy: np.ndarray  # (sources,), NaN where none is stated
    balance: np.ndarray | None  # (classes,)
    is_revised: bool = False  # by random gold

    def __bool__(self) -> bool:
        return self.balance is not None or not np.isnan(self.accuracy).all()


def revised_by_gold(stated: Statements, gold: Block, data: Data) -> Statements:
    """The posterior of the statements. Gold that is not a random sample of the rows says nothing of their shares."""
    if not stated or not _looks_random(gold, data):
        return stated
    votes, codes = gold.votes, np.asarray(gold.gold)
    count = gold.multiplicity[vote_rows(votes)]
    tried = np.bincount(vote_sources(votes), count, len(votes.sources))
    right = np.bincount(vote_sources(votes), count * names_class(votes, codes), len(votes.sources))
    accuracy = revised_rate(stated.accuracy, right, tried)
    if stated.balance is None:
        return Statements(accuracy, None, is_revised=True)
    balance = _revised_shares(stated.balance, np.bincount(codes, gold.multiplicity, data.k))
    return Statements(accuracy, balance, is_revised=True)


def revised_rate(stated: np.ndarray, hits: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Stated rates after so many hits in so many tries on gold. NaN stays NaN."""
    rate = np.minimum(stated, SUREST)
    return _revised_shares(np.stack([rate, 1 - rate], axis=-1), np.stack([hits, tried - hits], axis=-1))[..., 0]


def _revised_shares(shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The shares along the last axis after these counts. A statement is either about right, or mistaken altogether.

    Gold that agrees with a statement hardly moves it, and gold that contradicts it beyond chance takes its place.
    """

    def log_evidence(prior: np.ndarray) -> np.ndarray:
        by_outcome = (gammaln(prior + counts) - gammaln(prior)).sum(axis=-1)
        return by_outcome - gammaln((prior + counts).sum(axis=-1)) + gammaln(prior.sum(axis=-1))

    def mean(worth: float) -> np.ndarray:
        return (worth * shares + counts) / (worth + counts.sum(axis=-1, keepdims=True))

    against = log_evidence(np.ones_like(shares)) - log_evidence(_WORTH * shares)
    is_mistaken = expit(logit(_MISTAKEN_CHANCE) + against)[..., None]
    return (1 - is_mistaken) * mean(_WORTH) + is_mistaken * mean(_MISTAKEN_WORTH)


def _looks_random(gold: Block, data: Data) -> bool:
    """Whether the gold rows' votes are like those of all rows: in each class's share, and in how far they agree."""

    def moments(block: Block) -> np.ndarray:
        tally = in_rows(block.votes, evenly(named_classes(block.votes))).toarray()
        shares = tally / np.maximum(tally.sum(axis=1, keepdims=True), 1)
        traits = np.column_stack([shares, shares.max(axis=1)])
        return np.array([block.multiplicity @ traits, block.multiplicity @ traits**2])

    rows = gold.multiplicity.sum()
    mean, mean_square = data.total(moments) / data.rows
    standard_error = np.sqrt(np.maximum(mean_square - mean**2, 0) / rows) + 0.25 / rows
    return bool((np.abs(moments(gold)[0] / rows - mean) < UNLIKE_RANDOM * standard_error).all())


def anchored(weights: Weights, data: Data, stated: Statements) -> Weights:
    """Measure the other sources against the *anchor*: the best stated source that chooses among classes.

    The anchor gives the true class or, at the rate that its accuracy implies, guesses from its own usual votes. So its
    votes are noisy gold, which shows how far the others' joint score deserves belief. Without that, sources that err
    together would outvote it wherever they all agree.
    """
    k, cast = data.k, data.cast
    usual_votes = (cast + 0.5) / (cast + 0.5).sum(axis=1, keepdims=True)
    guessing = (1 - np.minimum(stated.accuracy, SUREST)) / (1 - (usual_votes**2).sum(axis=1))
    chooses = (np.count_nonzero(cast, axis=1) > 1) & (data.vagueness[:, 0] == 0)
    is_eligible = chooses & (guessing < _MOST_GUESSING)
    if not is_eligible.any():
        return weights
    anchor = int(np.argmax(np.where(is_eligible, cast.sum(axis=1) * (1 - guessing) ** 2, 0)))
    cells = np.arange(anchor * k, (anchor + 1) * k)
    by_cell, table = np.zeros(cast.size), weights.table.copy()
    by_cell[cells] = np.log1p((1 - guessing[anchor]) / (guessing[anchor] * usual_votes[anchor]))
    table[cells] = 0
    others = replace(weights, table=table)
    scale, bias = _calibration(others, data, cells, by_cell[cells])
    others = replace(others, voted=scale * others.voted, table=scale * table)
    if cast[anchor].sum() > data.rows / 2 and cast[anchor].all():
        return replace(others, silent=others.silent - bias, adjustment=Adjustment(by_cell, bias))
    # The classes of an anchor's few rows are not those of the others, so its biases do not carry over.
    by_cell[cells] = by_cell[cells] @ usual_votes[anchor]
    return replace(others, adjustment=Adjustment(by_cell, np.zeros(k)))


def _calibration(others: Weights, data: Data, cells: np.ndarray, log_ratios: np.ndarray) -> tuple[float, np.ndarray]:
    """The scale and the class biases with which the others' scores best predict the anchor's votes, in ``cells``."""
    k = data.k
    step = (1 + data.cast.ravel()[cells].sum() / k) ** -0.5
    pull, start = np.r_[_SCALE_PULL, np.full(k, _BIAS_PULL)], np.r_[1.0, np.zeros(k)]

    def block_loss(block: Block, scale: float, bias: np.ndarray) -> np.ndarray:
        sums = block.sums(others.overlap)
        named = sums.leanings[:, cells].toarray() > 0
        scores = others.scores(sums) * others.discounts(sums)[:, None]
        before, prior = normalised(scale * scores + bias)
        after, posterior = normalised(scale * scores + bias + named * log_ratios)
        error = (prior - posterior) * block.multiplicity[:, None]
        return np.r_[block.multiplicity @ (before - after), (error * scores).sum(), error.sum(axis=0)]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        change = step * point
        scale, bias = (start + change)[0], change[1:]
        sums = data.total(lambda block: block_loss(block, scale, bias))
        return sums[0] + pull @ change**2 / 2, step * (sums[1:] + pull * change)

    # Errors that the anchor shares with the others would flatter them, so they never gain.
    found = start + step * minimum(loss, [(-1 / step, 0)] + [(-np.inf, np.inf)] * k)
    return found[0], found[1:]


def held_to(weights: Weights, data: Data, stated: Statements) -> Weights:
    """The nearest weights whose probabilities bear the statements out."""
    k, cast = data.k, data.cast.sum(axis=1)
    sources = np.flatnonzero(~np.isnan(stated.accuracy) & (cast > 0))
    if not len(sources) and stated.balance is None:
        return weights
    earlier = weights.adjustment or Adjustment(np.zeros(data.cast.size), np.zeros(k))
    accuracy = np.minimum(stated.accuracy[sources], SUREST)
    balance = np.zeros(k) if stated.balance is None else stated.balance
    classes_named = 1 + data.vagueness[sources, 0] / cast[sources]
    by_cell = data.total(lambda block: block.multiplicity @ block.sums(weights.overlap).leanings)
    votes = by_cell.reshape(-1, k)[sources].sum(axis=1) / classes_named
    targets = np.r_[votes * accuracy, data.rows * balance]
    variances = np.r_[votes * accuracy * (1 - accuracy), data.rows * balance * (1 - balance)]
    penalty, step = ridge(variances)

    def adjustment(change: np.ndarray) -> Adjustment:
        by_source = earlier.by_cell.reshape(-1, k).copy()
        by_source[sources] += change[:-k, None]
        return Adjustment(by_source.ravel(), earlier.bias + change[-k:])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        change = step * point
        sums = data.total(partial(_moments, weights=replace(weights, adjustment=adjustment(change)), sources=sources))
        return sums[0] - change @ targets + penalty @ change**2 / 2, step * (sums[1:] - targets + penalty * change)

    # A source that beats chance may lose its say to the others, but its votes never count against their class.
    say = _vote_weights(weights, earlier, data)[sources].clip(min=0)
    lowest = np.where(accuracy * k > classes_named, -say, -np.inf) / step[:-k]
    free = 0 if stated.balance is None else np.inf
    change = step * minimum(within_chance(loss), [(low, np.inf) for low in lowest] + [(-free, free)] * k)
    return replace(weights, adjustment=adjustment(change))


def _moments(block: Block, weights: Weights, sources: np.ndarray) -> np.ndarray:
    """The sum of the rows' log normalisers, then its gradient: these sources' right votes, and each class's rows."""
    assert weights.adjustment is not None
    k, sums = len(weights.prior), block.sums(weights.overlap)
    normalisers, proba = normalised(weights.damped_scores(sums) + weights.adjustment.scores(sums))
    mass = proba * block.multiplicity[:, None]
    right = np.einsum("jyy->j", (sums.leanings.T @ mass).reshape(-1, k, k))
    return np.r_[block.multiplicity @ normalisers, right[sources], mass.sum(axis=0)]


def ridge(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The penalty on the weights of moments with these variances, and the standard error of each weight."""
    penalty = _LEAST_PENALTY + _SLACK * variances
    return penalty, (penalty + variances) ** -0.5


def within_chance(loss: Loss) -> Loss:
    """A true statement still misses the moment of these very rows by about a standard error, so allow for that.

    In the fit of the weights, that is a penalty on their absolute values, here with its corner rounded.
    """

    def penalised(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(point)
        size = np.hypot(point, _CORNER)
        return value + size.sum(), gradient + point / size

    return penalised


def minimum(loss: Loss, bounds: list[tuple[float, float]]) -> np.ndarray:
    """Of a loss whose parameters are in standard errors, from 0."""
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    options = {"maxiter": 60, "gtol": 1e-2, "ftol": 1e-12}
    return minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def _vote_weights(weights: Weights, adjustment: Adjustment, data: Data) -> np.ndarray:
    """How far each source's usual vote favours its own class over the others, in log odds after the discount."""
    k, cast = data.k, data.cast

    def discounts(block: Block) -> np.ndarray:
        sums = block.sums(weights.overlap)
        return sums.by_cell(weights.discounts(sums) * block.multiplicity)

    lines = weights.table.reshape(-1, k, k)
    leads = (k * np.einsum("jvv->jv", lines) - lines.sum(axis=2)) / (k - 1)
    totals = leads * data.total(discounts).reshape(-1, k) + adjustment.by_cell.reshape(-1, k) * cast
    return totals.sum(axis=1) / np.maximum(cast.sum(axis=1), 1e-300)
