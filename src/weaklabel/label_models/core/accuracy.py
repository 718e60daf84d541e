"""Each source's estimated accuracy, and how far off it may be."""

import numpy as np
from scipy.special import betaincinv

from weaklabel.label_models.core.fit import Solution
from weaklabel.label_models.core.rows import Rows, by_source

# The standard error that a model with no trust leaves, however many rows there are.
_RULE_ERROR = 0.2
_CHOOSER_ERROR = 0.11


def accuracy_of(counts: np.ndarray) -> np.ndarray:
    """The expected share of each source's votes that are right; NaN for one that never voted."""
    joint = by_source(counts)
    cast = joint.sum(axis=(1, 2))
    return np.einsum("jyy->j", joint) / np.where(cast > 0, cast, np.nan)


def accuracy_interval(solution: Solution, counts: np.ndarray, known: Rows) -> np.ndarray:
    """A 95% interval, shape (sources, 2): a beta distribution around the estimate, updated with the gold."""
    accuracy, cast = accuracy_of(counts), by_source(counts).sum(axis=(1, 2))
    mean = np.clip(accuracy, 0.02, 0.98)
    # A source is judged against the others, and the less they know the more votes that takes.
    sampling = (1 / _known_from_others(solution) - (2 * mean - 1) ** 2) / (2.5 * np.maximum(cast, 1))
    systematic = (1 - solution.trust) * np.where(solution.plan.anchor.is_rule, _RULE_ERROR, _CHOOSER_ERROR)
    worth = np.maximum(mean * (1 - mean) / (sampling + systematic**2) - 1, 1)
    right, wrong = accuracy * worth + 0.5, (1 - accuracy) * worth + 0.5
    if len(known):
        checked = by_source(known.expected(solution.weights))
        hits = np.einsum("jyy->j", checked)
        right, wrong = right + hits, wrong + checked.sum(axis=(1, 2)) - hits
    low, high = betaincinv(right, wrong, 0.025), betaincinv(right, wrong, 0.975)
    return np.column_stack([np.minimum(low, accuracy), np.maximum(high, accuracy)])


def _known_from_others(solution: Solution) -> np.ndarray:
    """About what share of the class's variance all the other sources explain, for each source."""
    tables = solution.tables
    chance = np.concatenate([tables.choice * tables.rate[:, None], 1 - tables.rate[:, None]], axis=1)
    overall = chance @ tables.balance
    explained = ((chance**2 @ tables.balance - overall**2) / (overall + 1e-12)).sum(axis=1) / (len(tables.balance) - 1)
    signal = explained / (1.001 - explained) / (1 + solution.plan.overlap.sum(axis=1))
    others = np.maximum(signal.sum() - signal - solution.plan.overlap @ signal, 0.01)
    return others / (1 + others)
