"""Correct the weights with gold.

Gold rows also count as known in EM, but there a hundred of them weigh little against ten thousand that the model
labelled itself. So a logistic regression on the gold rows alone corrects the result, with the model as its prior.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from weaklabel.label_models.core.rows import Rows
from weaklabel.label_models.core.sparse_layout import SparseLayout
from weaklabel.label_models.core.weights import Correction, Weights


def fit_correction(weights: Weights, known: Rows, trust: float) -> Correction:
    """The more the model is trusted, the more gold it takes to move it."""
    cells, k = weights.table.shape
    layout, spoken = SparseLayout(known.votes, weights.overlap), (known.sizes > 0)[:, None]
    base, damping = known.scores(weights), known.crowded(weights)[:, None] * spoken
    truth, count = np.eye(k)[known.gold], known.multiplicity[:, None]
    # Gold that lacks a class it should have met was picked by class, so it can only compare the classes it has.
    lacking = ~truth.any(axis=0) & (known.multiplicity @ known.proba(weights) > 8)
    own = np.tile(np.eye(k), (cells // k, 1))
    # The scale; the two biases; what a vote for each class says about each class; each cell's own weight.
    sizes = 1, k, k, k * k, cells
    spread = np.repeat([0.3, 0.4, 1.0, 0.2, 0.7], sizes) * (1 - 0.7 * trust)

    def unpack(standard: np.ndarray) -> Correction:
        scale, bias, silent_bias, by_class, by_cell = np.split(standard * spread, np.cumsum(sizes)[:-1])
        table = np.tile(by_class.reshape(k, k), (cells // k, 1)) + own * by_cell[:, None]
        return Correction(float(np.exp(scale[0])), bias, silent_bias, table, np.zeros(k))

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        change = unpack(standard)
        scaled = change.scale * base * damping
        scores = scaled + damping * (layout.sums(change.table) + change.spoken) + ~spoken * (base + change.unspoken)
        logs = log_softmax(scores - 1e3 * lacking, axis=1)
        error = count * (np.exp(logs) - truth)
        by_cell, bias = layout.discounted.T @ (error * damping), (error * damping).sum(axis=0)
        parts = [(error * scaled).sum()], bias, (error * ~spoken).sum(axis=0)
        gradient = np.concatenate([*parts, by_cell.reshape(-1, k * k).sum(axis=0), (by_cell * own).sum(axis=1)])
        return standard @ standard / 2 - (count * truth * logs).sum(), standard + gradient * spread

    bounds = [(-10.0, 10.0)] * len(spread)
    options = {"maxiter": 500, "ftol": 1e-13, "gtol": 1e-6}
    return unpack(minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
