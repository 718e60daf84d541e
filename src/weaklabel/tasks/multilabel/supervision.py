"""Correct a multi-label model by gold."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from weaklabel.tasks.multilabel.cells import Cells
from weaklabel.tasks.multilabel.weights import LabelWeights, damped

# The prior's standard deviation on each part of the correction, in log odds.
_SPREADS = {"scale": 0.3, "all labels": 0.4, "start": 0.4, "silent": 0.7, "source": 0.5, "vote": 0.5}


def corrected(weights: LabelWeights, cells: Cells) -> LabelWeights:
    """A logistic regression on the gold cells, with the model as its prior, as in ``label_models.supervision``.

    A source's weight moves on all its labels together, and on each by itself.
    """
    (sources, k, _), base = cells.shape, cells.log_odds(weights)
    # Gold that never finds a label absent is a list of known cases, and says nothing of how often the votes miss one.
    known = np.flatnonzero((cells.gold >= 0) & ((base > 0) | (cells.by_label(cells.gold == 0) > 0)[cells.label]))
    count, label, truth, base, votes = (
        part[known] for part in (cells.count, cells.label, cells.gold, base, cells.votes)
    )
    is_silent = votes.sum(axis=1) == 0
    damping, sizes = weights.damping(votes.sum(axis=1)), (1, 1, k, k, 2 * sources, weights.table.size)
    spread = np.repeat(list(_SPREADS.values()), sizes)

    def unpack(standard: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        scale, shift, start, silent, by_source, by_vote = np.split(standard * spread, np.cumsum(sizes)[:-1])
        table = by_source.reshape(-1, 1, 2) + by_vote.reshape(cells.shape)
        return np.exp(scale[0]), shift + start, weights.silent + shift + silent, table

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        scale, start, silent, table = unpack(standard)
        total, quiet = scale * base + start[label] + votes @ table.ravel(), silent[label]
        odds = np.where(is_silent, quiet, damped(total, quiet, damping))
        error = count * (expit(odds) - truth)
        on_total = error * ~is_silent * np.where((quiet < total) & (total < 0), 1, damping)
        on_silent = error * np.where(is_silent, 1, (1 - damping) * (np.maximum(total, quiet) < 0) * (total < quiet))
        by_start, by_silent = (np.bincount(label, part, k) for part in (on_total, on_silent))
        by_vote = (on_total @ votes).reshape(cells.shape)
        whole = [scale * on_total @ base, by_start.sum() + by_silent.sum()]
        gradient = np.concatenate([whole, by_start, by_silent, by_vote.sum(axis=1).ravel(), by_vote.ravel()])
        return standard @ standard / 2 + count @ (np.logaddexp(0, odds) - truth * odds), standard + gradient * spread

    scale, start, silent, table = unpack(minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x)
    start, fired, table = scale * weights.start + start, scale * weights.fired, scale * weights.table + table
    return replace(weights, silent=silent, start=start, fired=fired, table=table)
