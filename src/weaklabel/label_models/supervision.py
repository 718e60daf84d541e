"""Bring in what is known from outside the votes: gold, and the class balance."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc, log_softmax, logit

from weaklabel.label_models.statistics import Block, Data
from weaklabel.label_models.weights import Weights, softmax_in_place

# The prior's standard deviation on each part of the correction, in log odds, for a model without trust.
_SPREADS = {"scale": 0.3, "voted": 0.4, "silent": 1.0, "vote": 0.7}
_TRUSTED_SPREAD = 0.3
_MISSED_ROWS = 8  # gold without a class that it should have met this often was picked by class


def corrected(weights: Weights, known: Block, trust: float) -> Weights:
    """A logistic regression on the gold rows, with the model as its prior.

    As known rows in EM, a hundred would weigh little against ten thousand that the model labelled itself.
    """
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    k, sums, voted = len(weights.prior), known.sums(weights.overlap), known.votes.has_votes[:, None]
    base, damping = weights.scores(sums), weights.crowded(sums)[:, None] * voted
    truth, count = np.eye(k)[known.gold], known.multiplicity[:, None]
    lacking = ~truth.any(axis=0) & (known.multiplicity @ weights.proba(sums) > _MISSED_ROWS)
    slopes = sums.slopes(weights.table).tocoo()
    seen, cell = np.unique(slopes.col, return_inverse=True)  # the gold says nothing of the other cells
    sizes, own = (1, k, k, len(seen)), k * slopes.row.astype(int) + slopes.col % k  # each vote's place in the scores
    spread = np.repeat(list(_SPREADS.values()), sizes) * (1 + trust * (_TRUSTED_SPREAD - 1))

    def unpack(standard: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        scale, bias, silent_bias, by_vote = np.split(standard * spread, np.cumsum(sizes)[:-1])
        return np.exp(scale[0]), bias, silent_bias, by_vote

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        scale, bias, silent_bias, by_vote = unpack(standard)
        scaled, added = scale * base * damping, np.bincount(own, slopes.data * by_vote[cell], base.size)
        scores = scaled + damping * (added.reshape(-1, k) + bias) + ~voted * (base + silent_bias)
        logs = log_softmax(scores - 1e3 * lacking, axis=1)
        error = count * (np.exp(logs) - truth)
        by_cell = np.bincount(cell, slopes.data * (error * damping).ravel()[own])
        parts = [(error * scaled).sum()], (error * damping).sum(axis=0), (error * ~voted).sum(axis=0)
        gradient = np.concatenate([*parts, by_cell])
        return standard @ standard / 2 - (count * truth * logs).sum(), standard + gradient * spread

    options = {"method": "L-BFGS-B", "bounds": [(-10, 10)] * len(spread), "tol": 1e-12, "options": {"maxiter": 500}}
    scale, bias, silent_bias, by_vote = unpack(minimize(loss, np.zeros(len(spread)), jac=True, **options).x)
    table = scale * weights.table
    table[seen, seen % k] += by_vote
    return replace(weights, voted=scale * weights.voted + bias, silent=weights.silent + silent_bias, table=table)


def within_balance(weights: Weights, data: Data, balance: np.ndarray, trust: float) -> Weights:
    """As far as trust is lacking, no class wins more rows than it has. Rows without votes may make up a shortfall."""
    bias = np.zeros(len(balance))

    def won(block: Block) -> np.ndarray:
        sums = block.sums(weights.overlap)
        sharp = softmax_in_place(weights.scores(sums) + bias, 3 * weights.crowded(sums))
        return (block.multiplicity * block.votes.has_votes) @ sharp

    for _ in range(30):
        before, bias = bias, np.minimum(bias + 0.5 * np.log((balance * data.rows + 1) / (data.total(won) + 1)), 0)
        if np.abs(bias - before).max() < 0.005:
            break
    return replace(weights, voted=weights.voted + (1 - trust) * bias)


def for_rare_class(weights: Weights, uncorrected: Weights, data: Data) -> Weights:
    """Stop a correction from silencing the rarer of two classes.

    Weak sources may never make a rare class the likelier one, and labels without it train nothing. F1 peaks at a
    threshold of half its best value, so a bias moves that to 0.5, but no further than back to the uncorrected odds.
    """
    if data.k > 2:
        return weights

    def binned(block: Block) -> np.ndarray:
        sums, count = block.sums(weights.overlap), block.multiplicity * block.votes.has_votes
        after = weights.proba(sums)
        bins, columns = (after[:, 1] * 199).astype(int), [*after.T, *uncorrected.proba(sums).T, weights.crowded(sums)]
        return np.array([np.bincount(bins, count * column, 200) for column in columns])

    table = data.total(binned)
    totals, rows = table.sum(axis=1), table[:2].sum()
    rare = int(totals[1] < totals[0])
    surest_first = table[:2, ::-1] if rare else table[:2]
    best_f1 = (2 * surest_first[rare].cumsum() / (surest_first.sum(axis=0).cumsum() + totals[rare])).max()
    shift = min(-logit(best_f1 / 2), logit(totals[2 + rare] / rows) - logit(totals[rare] / rows))
    return replace(weights, voted=weights.voted + np.eye(2)[rare] * max(shift, 0) * rows / totals[4])


def swapped_classes(weights: Weights, known: Block) -> dict[int, int]:
    """For gold whose classes look mixed up: what the votes call the rows of each such class."""
    from scipy.optimize import linear_sum_assignment

    k, sums = len(weights.prior), known.sums(weights.overlap)
    place = k * np.asarray(known.gold, int) + weights.scores(sums).argmax(axis=1)
    table = np.bincount(place, known.multiplicity * known.votes.has_votes, k * k).reshape(k, k)
    called = linear_sum_assignment(table + 1e-6 * np.eye(k), maximize=True)[1]
    moved = np.flatnonzero((called != np.arange(k)) & table.any(axis=1))
    against, agreeing = table[moved, called[moved]], table[moved, moved]
    # Sources that lean to one class contradict the gold of the others only, so each class must be contradicted.
    is_beyond_chance = bdtrc(np.round(against) - 1, np.round(against + agreeing).astype(int), 0.5) < 0.05
    is_swapped = len(moved) > 1 and is_beyond_chance.all() and (against > table[moved].sum(axis=1) / 2).all()
    return dict(zip(moved.tolist(), called[moved].tolist(), strict=True)) if is_swapped else {}
