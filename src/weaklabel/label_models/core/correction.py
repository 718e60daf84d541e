"""Bring in what is known from outside the votes: gold, and the class balance."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from weaklabel.label_models.core.gold import fit_correction
from weaklabel.label_models.core.partitions import Data
from weaklabel.label_models.core.rows import Rows
from weaklabel.label_models.core.sparse_layout import normalised
from weaklabel.label_models.core.weights import Correction, Weights

_BINS = 200


def find_correction(
    data: Data, weights: Weights, known: Rows | None, balance: np.ndarray | None, trust: float
) -> Correction:
    cells, k = weights.table.shape
    if known is not None:
        correction = fit_correction(weights, known, trust)
    elif balance is not None and trust < 1:
        correction = replace(Correction.none(cells, k), spoken=(1 - trust) * _within_balance(data, weights, balance))
    else:
        return Correction.none(cells, k)
    if k > 2:
        return correction
    return replace(correction, lean=_for_rare_class(data, weights, correction.applied(weights)))


def _within_balance(data: Data, weights: Weights, balance: np.ndarray) -> np.ndarray:
    """A bias under which no class wins more rows than it has. Rows without votes may make up any shortfall."""
    bias = np.zeros(len(balance))

    def won(rows: Rows) -> np.ndarray:
        sharp = normalised(rows.scores(weights) + bias, 3 * rows.crowded(weights))
        return np.append((rows.multiplicity * (rows.sizes > 0)) @ sharp, rows.multiplicity.sum())

    for _ in range(30):
        totals = data.total(won)
        before, bias = bias, np.minimum(bias + 0.5 * np.log((balance * totals[-1] + 1) / (totals[:-1] + 1)), 0)
        if np.abs(bias - before).max() < 0.005:
            break
    return bias


def _for_rare_class(data: Data, weights: Weights, corrected: Weights) -> np.ndarray:
    """A bias that stops a correction from silencing the rarer of two classes.

    Weak sources may never make a rare class the likelier one, and labels without it train nothing. F1 peaks at a
    threshold of half its best value, so the bias moves that to 0.5, but no further than back to the uncorrected odds.
    """

    def binned(rows: Rows) -> np.ndarray:
        count, after = rows.multiplicity * (rows.sizes > 0), rows.proba(corrected)
        bins = (after[:, 1] * _BINS).astype(int).clip(max=_BINS - 1)
        columns = *after.T, *rows.proba(weights).T, rows.crowded(corrected)
        return np.array([np.bincount(bins, count * column, _BINS) for column in columns])

    table = data.total(binned)
    totals, rows = table.sum(axis=1), table[:2].sum()
    if not rows:
        return np.zeros(2)
    rare = int(totals[1] < totals[0])
    surest_first = table[:2, ::-1] if rare else table[:2]
    best_f1 = (2 * surest_first[rare].cumsum() / (surest_first.sum(axis=0).cumsum() + totals[rare])).max()
    shift = min(-logit(best_f1 / 2), logit(totals[2 + rare] / rows) - logit(totals[rare] / rows))
    return np.eye(2)[rare] * max(shift, 0) * rows / totals[4]
