"""Algorithm 1 of the incremental paper: split the inverse covariance into sparse and low-rank parts."""

import numpy as np

from weaklabel.label_models.dependencies.moments import Correlations

_RIDGE = 0.01  # rules that complement each other make the correlations singular


def sparse_and_low_rank(
    view: Correlations, rows: float, *, steps: int = 40, tolerance: float = 2e-3
) -> tuple[np.ndarray, np.ndarray]:
    """S and L that minimise ``tr(R C R) / 2 - tr(R) + lambda (gamma |S| + tr L)``, with R = S - L and L PSD.

    The paper demands S - L = inv(C), which forces sampling noise into S; this is Varma et al.'s form. ``|S|`` sums
    the norms of the blocks between sources, lambda = sqrt(features / rows) and gamma = 1.5 / sqrt(sources).
    Solved by ADMM, whose step for R is exact in C's eigenbasis.
    """
    values, basis = np.linalg.eigh(view.matrix)
    values = np.maximum(values, _RIDGE)
    features, sources = view.member.shape
    penalty = np.sqrt(features / rows)
    rho = 4 * penalty
    shrink = 1.5 / np.sqrt(sources) * (1 - np.eye(sources)) * penalty / rho
    curvature = (values[:, None] + values) / 2 + rho
    identity = np.eye(features)
    sparse, low_rank, dual = identity, np.zeros_like(identity), np.zeros_like(identity)
    for _ in range(steps):
        inverse = basis @ ((identity + rho * basis.T @ (sparse - low_rank - dual) @ basis) / curvature) @ basis.T
        before, target = sparse, inverse + low_rank + dual
        sparse = target * view.spread(np.maximum(1 - shrink / np.sqrt(view.block_squares(target) + 1e-300), 0))
        spectrum, vectors = np.linalg.eigh(sparse - inverse - dual)
        low_rank = (vectors * np.maximum(spectrum - penalty / rho, 0)) @ vectors.T
        gap = inverse - sparse + low_rank
        dual += gap
        if max(np.abs(gap).max(), np.abs(sparse - before).max()) < tolerance:
            break
    return sparse, low_rank


def edge_weights(view: Correlations, sparse: np.ndarray) -> np.ndarray:
    """``|S_ij| / sqrt(S_ii S_jj)`` by blocks. The paper leaves out the absolute value, but true edges are negative."""
    norms = np.sqrt(view.block_squares(sparse))
    return norms / np.sqrt(np.outer(norms.diagonal(), norms.diagonal())) - np.eye(len(norms))
