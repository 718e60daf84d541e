"""How far to trust the likelihood: by how much of the association between sources it explains, and how surely."""

from dataclasses import dataclass

import numpy as np

from weaklabel.label_models.core.estimate import Tables
from weaklabel.label_models.core.pairs import Pairs

_FEWEST_SHARED_ROWS = 10
_MISFIT_COST = 12  # a little proven misfit can mean a very wrong answer, while vagueness only means a noisy one


@dataclass(frozen=True)
class Fit:
    """Both are shares of the association that the pairs of sources show beyond chance."""

    misfit: float  # what the model fails to explain
    vagueness: float  # what its parameters could explain by chance alone
    spare: float  # independent statistics, less parameters: what is left to test the model with

    @property
    def is_refuted(self) -> bool:
        return _MISFIT_COST * self.misfit > self.vagueness

    def trust(self, tolerance: float, steepness: float) -> float:
        doubt = min((_MISFIT_COST * self.misfit + self.vagueness) / tolerance, 1e3)
        # Stretched, so that clear cases get exactly 0 or 1.
        return float(np.clip(1.2 / (1 + doubt**steepness) - 0.1, 0, 1))


def speech_trust(fit: Fit) -> float:
    """A wrong model of firing can put every row in one class, so it must pass a real test."""
    return fit.trust(tolerance=0.12, steepness=4) * float(np.clip((fit.spare - 1) / 3, 0, 1))


def choice_trust(fit: Fit) -> float:
    return fit.trust(tolerance=0.025, steepness=2) * (1 if fit.spare > 0 else 0.5)


def speech_fit(pairs: Pairs, tables: Tables, is_rule: np.ndarray) -> Fit:
    """Compare how often sources meet with how often the model says they should."""
    kept, rows, k = pairs.kept, pairs.rows, len(tables.balance)
    rule, rate = is_rule[kept], tables.rate[kept]
    source, vote = np.nonzero(pairs.cast)
    by_cell = rate[source] * tables.choice[kept[source], vote]
    compared = _independent(pairs)
    with_rule = (compared & np.logical_or.outer(rule, rule))[np.ix_(source, source)]
    views = [
        (pairs.together[source, vote][:, source, vote], by_cell, with_rule),
        (pairs.together.sum(axis=(1, 3)), rate, compared & np.outer(~rule, ~rule)),
    ]
    missed = shown = tests = 0.0
    for met, chance, mask in views:
        share = met.diagonal() / rows
        modelled, unrelated = rows * (chance * tables.balance) @ chance.T, rows * np.outer(share, share)
        variance = (met + modelled + unrelated) / 3 * np.outer(1 - share, 1 - share)
        mask = mask & (variance >= 1)
        missed += ((met - modelled)[mask] ** 2 / variance[mask]).sum()
        shown += ((met - unrelated)[mask] ** 2 / variance[mask]).sum()
        tests += mask.sum()
    parameters = (tables.selective[kept] / np.bincount(pairs.original)[pairs.original]).sum() + k - 1
    fit = _fit(missed, shown, tests, parameters, tests - parameters)
    # People do not write rules that are worse than chance; a fit that says they did has found some other split.
    coverage = pairs.cast.sum(axis=1) / rows
    backwards = rule & (rate[np.arange(len(kept)), pairs.cast.argmax(axis=1)] < coverage)
    misfit = fit.misfit + 0.1 * np.average(backwards, weights=coverage)
    return Fit(misfit, max(fit.vagueness, _vaguest_class(pairs, compared)), fit.spare)


def _vaguest_class(pairs: Pairs, compared: np.ndarray) -> float:
    """Rules that avoid each other fit many models. Every class but one must be marked out by sources that agree."""
    share = pairs.cast.T / pairs.rows
    met, unrelated = np.einsum("icjc->cij", pairs.together), pairs.rows * share[:, :, None] * share[:, None]
    variance = (met + unrelated) / 2 * (1 - share[:, :, None]) * (1 - share[:, None]) + 1
    agreement = ((met - unrelated) * np.abs(met - unrelated) / variance * compared).sum(axis=(1, 2))
    voters = (share > 0) @ (1 / np.bincount(pairs.original)[pairs.original])
    return np.sort(0.7 * (voters + 1) / np.maximum(agreement, 1e-9))[-2]


def choice_fit(pairs: Pairs, tables: Tables, is_rule: np.ndarray, speech: float) -> Fit:
    """Compare what two choosers say, on the rows where both vote, with what the model expects."""
    kept, k = pairs.kept, len(tables.balance)
    shared = pairs.together.sum(axis=(1, 3))
    compared = _independent(pairs) & np.outer(~is_rule[kept], ~is_rule[kept]) & (shared >= _FEWEST_SHARED_ROWS)
    first, second = np.nonzero(compared)
    met, rows = pairs.together[first, :, second], shared[first, second][:, None, None]
    choice, rate = tables.choice[kept], tables.rate[kept] ** speech
    balance = tables.balance * rate[first] * rate[second]
    balance /= balance.sum(axis=1, keepdims=True)
    modelled = rows * (choice[first] * balance[:, None]) @ choice[second].transpose(0, 2, 1)
    unrelated = _unrelated(met)
    shown, explained = met - unrelated, modelled - _unrelated(modelled)
    variance = (met + modelled + unrelated) / 3 + 0.5
    free = (1 - met.sum(axis=2, keepdims=True) / rows) * (1 - met.sum(axis=1, keepdims=True) / rows)
    missed, noise = ((shown - explained) ** 2 / variance).sum(), ((met + unrelated) / 2 * free / variance).sum()
    shown = (shown**2 / variance).sum()
    sources = int((compared | compared.T).any(axis=1).sum())
    parameters = sources * k * (k - 1) + k - 1
    if not (np.linalg.matrix_power(compared + 0.0, 2) * compared).any():  # accuracies need three sources that meet
        return Fit(0, np.inf, 0)
    return _fit(missed, shown, noise, parameters, len(first) * (k - 1) ** 2 + sources * (k - 1) - parameters)


def _unrelated(tables: np.ndarray) -> np.ndarray:
    """Tables with the same margins and no association."""
    return (
        tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True) / tables.sum(axis=(1, 2), keepdims=True)
    )


def _independent(pairs: Pairs) -> np.ndarray:
    """Each pair that the model takes to be independent, once."""
    first = pairs.original == np.arange(len(pairs.kept))
    return np.triu((pairs.repeats == 0) & np.outer(first, first), 1)


def _fit(missed: float, shown: float, noise: float, parameters: float, spare: float) -> Fit:
    signal = max(shown - noise, 1e-9)
    return Fit(min(max(missed - noise - np.sqrt(2 * noise), 0) / signal, 1), parameters / signal, spare)
