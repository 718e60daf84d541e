"""Correct a model by gold, and keep its labels of a rare class alive."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc, log_softmax, logit

from weaklabel.label_models.statistics import Block, Data
from weaklabel.label_models.weights import Weights, softmax_in_place

# The prior's standard deviation on each part of the correction, in log odds, for a model without trust.
_SPREADS = {"scale": 0.3, "voted": 0.4, "silent": 1.0, "vote": 0.7}
_TRUSTED_SPREAD = 0.3
_MISSED_ROWS = 8  # gold without a class that it should have met this often was picked by class
_ERRORS_SEEN = 5  # gold can vouch for an error rate of this many in all its rows
_RULED_OUT = 1e3  # in log odds
_SHARPNESS = 3.0  # a softmax stands in for the argmax, so that the counts of labels change smoothly
_BINS, _WIDEST_LOG_ODDS = 400, 10.0


def corrected(weights: Weights, gold: Block, trust: float) -> Weights:
    """A logistic regression on the gold rows, with the model as its prior.

    It fits a scale on the model's scores, a bias for rows with votes and one for rows without, and a weight for each
    vote. As known rows in EM, a hundred would weigh little against ten thousand that the model labelled itself.
    """
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    k, sums = len(weights.prior), gold.sums(weights.overlap)
    has_votes = gold.votes.has_votes[:, None]
    base, discounts = weights.scores(sums), weights.discounts(sums)[:, None] * has_votes
    truth, count = np.eye(k)[gold.gold], gold.multiplicity[:, None]
    left_out = ~truth.any(axis=0) & (gold.multiplicity @ weights.proba(sums) > _MISSED_ROWS)
    offset = (0 if weights.adjustment is None else weights.adjustment.scores(sums)) - _RULED_OUT * left_out
    slopes = sums.slopes(weights.table).tocoo()
    seen, cell = np.unique(slopes.col, return_inverse=True)  # the gold says nothing of the other cells
    place = k * slopes.row.astype(int) + slopes.col % k  # of each vote's class in the flattened scores
    sizes = 1, k, k, len(seen)
    spread = np.repeat(list(_SPREADS.values()), sizes) * (1 + trust * (_TRUSTED_SPREAD - 1))

    def unpack(standard: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        scale, bias, silent_bias, by_vote = np.split(standard * spread, np.cumsum(sizes)[:-1])
        return np.exp(scale[0]), bias, silent_bias, by_vote

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        scale, bias, silent_bias, by_vote = unpack(standard)
        scaled = scale * base * discounts
        added = np.bincount(place, slopes.data * by_vote[cell], base.size).reshape(-1, k)
        scores = scaled + discounts * (added + bias) + ~has_votes * (base + silent_bias)
        logs = log_softmax(scores + offset, axis=1)
        error = count * (np.exp(logs) - truth)
        by_cell = np.bincount(cell, slopes.data * (error * discounts).ravel()[place])
        by_bias, by_silent_bias = (error * discounts).sum(axis=0), (error * ~has_votes).sum(axis=0)
        gradient = np.concatenate([[(error * scaled).sum()], by_bias, by_silent_bias, by_cell])
        return standard @ standard / 2 - (count * truth * logs).sum(), standard + gradient * spread

    options = {"method": "L-BFGS-B", "bounds": [(-40, 40)] * len(spread), "tol": 1e-12, "options": {"maxiter": 500}}
    scale, bias, silent_bias, by_vote = unpack(minimize(loss, np.zeros(len(spread)), jac=True, **options).x)
    table = scale * weights.table
    table[seen, seen % k] += by_vote
    return replace(
        weights,
        voted=scale * weights.voted + bias,
        silent=weights.silent + silent_bias,
        table=table,
        logit_cap=max(weights.logit_cap, np.log(count.sum() / _ERRORS_SEEN)),
    )


def carried_to_silence(weights: Weights, uncorrected: Weights, data: Data) -> Weights:
    """For gold that lies only on rows with votes: if it makes the rarer of two classes rarer there, do so elsewhere."""

    def mass(block: Block) -> np.ndarray:
        sums, count = block.sums(weights.overlap), block.multiplicity * block.votes.has_votes
        return np.array([count @ weights.proba(sums), count @ uncorrected.proba(sums)])

    after, before = data.total(mass)
    rare = int(after[1] < after[0])
    lowered = logit(before[rare] / before.sum()) - logit(after[rare] / after.sum())
    return replace(weights, silent=weights.silent - np.eye(2)[rare] * max(lowered, 0))


def balanced_shift(weights: Weights, data: Data, balance: np.ndarray) -> np.ndarray:
    """A ``DecisionRule``'s shift under which no class wins more rows than it has. Silent rows fill a shortfall."""
    shift = np.zeros(len(balance))

    def won(block: Block) -> np.ndarray:
        scores = np.log(weights.proba(block.sums(weights.overlap))) + shift
        return (block.multiplicity * block.votes.has_votes) @ softmax_in_place(scores, _SHARPNESS)

    for _ in range(30):
        before, shift = shift, np.minimum(shift + 0.5 * np.log((balance * data.rows + 1) / (data.total(won) + 1)), 0)
        if np.abs(shift - before).max() < 0.005:
            break
    return shift


def rare_class_shift(weights: Weights, uncorrected: Weights | None, data: Data) -> np.ndarray | None:
    """A ``DecisionRule``'s shift that keeps the rarer of two classes from being silenced.

    Weak sources may never make a rare class the likelier one, and labels without it train nothing. F1 peaks at a
    threshold of half its best value, so the threshold moves there, but by no more than the odds were lowered from
    ``uncorrected``, if that is given.
    """

    def binned(block: Block) -> np.ndarray:
        sums, count = block.sums(weights.overlap), block.multiplicity * block.votes.has_votes
        after = weights.proba(sums)
        places = logit(after[:, 1]).clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS) / _WIDEST_LOG_ODDS
        bins = ((places + 1) / 2 * (_BINS - 1)).astype(int)
        before = after if uncorrected is None else uncorrected.proba(sums)
        return np.array([np.bincount(bins, count * column, _BINS) for column in (*after.T, *before.T)])

    after, before = np.split(data.total(binned), 2)
    rare, rows = int(after[1].sum() < after[0].sum()), after.sum()
    surest_first = after[:, ::-1] if rare else after
    found, labelled = surest_first[rare].cumsum(), surest_first.sum(axis=0).cumsum()
    best_f1 = (2 * found / (labelled + found[-1])).max()
    shift = -logit(best_f1 / 2)
    if uncorrected is not None:
        shift = min(shift, logit(before[rare].sum() / rows) - logit(found[-1] / rows))
    # Rows without votes all have one probability, and a threshold below it would give the rare class all of them.
    bias = np.zeros(2) if weights.adjustment is None else weights.adjustment.bias
    capped = np.clip(weights.silent[1 - rare] - weights.silent[rare], -weights.logit_cap, weights.logit_cap)
    silent_lead = capped + bias[1 - rare] - bias[rare]
    if silent_lead > 0:
        shift = min(shift, silent_lead - 0.01)
    return np.eye(2)[rare] * shift if shift > 0 else None


def swapped_classes(weights: Weights, gold: Block) -> dict[int, int]:
    """For gold whose classes look mixed up: what the votes call the rows of each such class."""
    from scipy.optimize import linear_sum_assignment

    k, sums = len(weights.prior), gold.sums(weights.overlap)
    place = k * np.asarray(gold.gold, int) + weights.scores(sums).argmax(axis=1)
    table = np.bincount(place, gold.multiplicity * gold.votes.has_votes, k * k).reshape(k, k)
    called = linear_sum_assignment(table + 1e-6 * np.eye(k), maximize=True)[1]
    moved = np.flatnonzero((called != np.arange(k)) & table.any(axis=1))
    against, agreeing = table[moved, called[moved]], table[moved, moved]
    # Sources that lean to one class contradict the gold of the others only, so each class must be contradicted.
    is_beyond_chance = bdtrc(np.round(against) - 1, np.round(against + agreeing).astype(int), 0.5) < 0.05
    is_swapped = len(moved) > 1 and is_beyond_chance.all() and (against > table[moved].sum(axis=1) / 2).all()
    return dict(zip(moved.tolist(), called[moved].tolist(), strict=True)) if is_swapped else {}
