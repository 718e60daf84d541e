"""What is left of a pair's correlation once the class has explained what it can.

Sources that are independent given one of k classes have correlations of rank k - 1 outside their own blocks,
however strong they are. So a pair is dependent when a fit of that rank to the other pairs does not predict it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from weaklabel.label_models.dependencies.moments import Correlations

_OUTLIER = 4.0  # chi-squared per entry at which a pair's weight in the fit is halved
_LEAST_NOISE = 0.05


@dataclass(frozen=True)
class Residuals:
    p_value: np.ndarray  # (sources, sources)
    strength: np.ndarray  # (sources, sources): correlation given the class, 0 to 1


def residuals(view: Correlations, rank: int, suspects: np.ndarray | None = None) -> Residuals:
    """Test every pair. With ``suspects``, the fit starts without those pairs and discounts any that it misses."""
    entries = np.outer(view.sizes, view.sizes)
    weights = view.precision if suspects is None else view.precision * np.where(suspects, 1e-3, 1)
    loadings = _refine(view, _start(view, weights, rank), weights, robust=False)
    if suspects is not None:
        loadings = _refine(view, loadings, view.precision, robust=True)
    squares = view.block_squares(view.matrix - loadings @ loadings.T)
    noise = np.maximum(view.sizes - (loadings**2).sum(axis=1) @ view.member, _LEAST_NOISE * view.sizes) / view.sizes
    strength = np.sqrt(squares / np.minimum.outer(view.sizes, view.sizes) / np.outer(noise, noise))
    return Residuals(chdtrc(entries, view.precision * squares), np.minimum(strength, 1) * (view.precision > 0))


def _start(view: Correlations, weights: np.ndarray, rank: int) -> np.ndarray:
    """The leading eigenvectors, with "votes point to their class" standing in for pairs that never meet."""
    trusted = view.spread(weights / (weights + 0.1 * weights.max() + 1e-300))
    values, vectors = np.linalg.eigh(view.matrix * trusted + 0.5 * view.leaning @ view.leaning.T * (1 - trusted))
    return vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 1e-3))


def _refine(view: Correlations, loadings: np.ndarray, weights: np.ndarray, robust: bool) -> np.ndarray:
    """Weighted least squares for every source at once, so that the order of the sources cannot matter."""
    owner, rank = view.owner, loadings.shape[1]
    scale = view.precision / (_OUTLIER * np.outer(view.sizes, view.sizes))
    damping, velocity = np.eye(rank) * (1e-4 * weights.sum(axis=1) + 1e-9)[:, None, None], np.zeros_like(loadings)
    for _ in range(100):
        missed = view.matrix - loadings @ loadings.T
        now = weights / (1 + scale * view.block_squares(missed)) if robust else weights
        outer = view.member.T @ (loadings[:, :, None] * loadings[:, None]).reshape(len(owner), -1)
        inverse = np.linalg.inv((now @ outer).reshape(-1, rank, rank) + damping)
        step = np.einsum("fab,fb->fa", inverse[owner], (view.spread(now) * missed) @ loadings)
        moved = loadings + 0.6 * step + 0.5 * velocity
        # The class cannot explain more than all of a source's variance.
        moved /= np.sqrt(np.maximum((moved**2).sum(axis=1) @ view.member / view.sizes, 1))[owner, None]
        loadings, velocity = moved, moved - loadings
        if (velocity**2).sum(axis=1).max() < 2e-4**2:
            break
    return loadings
