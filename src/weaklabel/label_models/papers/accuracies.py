"""Algorithm 2 of the incremental paper: accuracies from the covariance of the votes and the class balance.

The paper fits ``z z'`` to the inverse covariance outside the edges. Masking whole groups of dependent sources
instead gives the same answer with no inverse: across groups, ``Cov(O_a, O_b) = v_a . v_b``, where ``v = Cov(O, W[Y])``
and W scores the classes with mean 0 and identity covariance. For two classes ``v = s / sqrt(Var Y)``.
With more, the fit fixes v only up to a rotation, and the one that best points votes at their class is taken.
That is exact when sources err evenly.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize

from weaklabel.label_models.base import Evidence
from weaklabel.label_models.dependencies.moments import whitening
from weaklabel.label_models.papers.groups import Groups
from weaklabel.votes.container import Votes, row_starts, vote_sources
from weaklabel.votes.pairs import count_pairs
from weaklabel.votes.shares import scaled
from weaklabel.votes.tallies import confidences, in_rows, indicators, unipolar_sources

# Where the moments say nothing, a vote moves the class balance this far towards its class. Worth a few votes.
_PRIOR_LEAN, _PRIOR_VOTES = 0.4, 2.0
_LEAST_LIKELIHOOD_RATIO = 0.01


@dataclass(frozen=True)
class Moments:
    rows: float
    shares: np.ndarray  # (outcomes,): P(outcome)
    cross: np.ndarray  # (outcomes, sources * classes): P(outcome and vote); unused where a whole group abstains
    unipolar: np.ndarray  # (sources,)


def moments(votes: Votes, groups: Groups) -> Moments:
    rows, (outcome, size) = len(votes), groups.outcomes(votes)
    shares = (outcome.T @ (1 / size)).round(4)
    shares[groups.starts[:-1]] = np.round(rows - np.bincount(groups.owner, shares))
    if len(groups.starts) > len(groups.group):
        cross = groups.cells @ count_pairs(votes)
    else:
        seen = in_rows(votes, scaled(outcome, 1 / size)).T.tocsr()
        seen.sum_duplicates()
        cross = (seen @ indicators(votes)).toarray()
    return Moments(rows, shares / rows, cross / rows, unipolar_sources(votes))


def joint_tables(observed: Moments, groups: Groups, balance: np.ndarray) -> np.ndarray:
    """The paper's mu: ``P(outcome, class)``, shape (outcomes, classes). Sampling noise can make entries negative."""
    k, scores = groups.k, whitening(balance, np.zeros(len(balance)))
    rates = groups.cells.T @ observed.shares
    live, features, spread = _features(rates.reshape(-1, k), observed.unipolar)
    group, codes = groups.group[live // k], live % k
    apart = groups.owner[:, None] != group
    covariance = apart * ((observed.cross - np.outer(observed.shares, rates)) @ features)

    prior = _PRIOR_LEAN * features.T @ (rates[:, None] * np.tile(scores, (len(groups.group), 1)))
    pull = _PRIOR_VOTES / (observed.rows * rates[live])
    loadings = _low_rank_fit((groups.cells @ features).T @ covariance, group[:, None] != group, prior, pull)
    loadings = loadings @ orthogonal_procrustes(loadings * spread[:, None], (balance[:, None] * scores)[codes])[0]

    # Each joint outcome is regressed on the other groups' loadings, which says what it tells about the class.
    outer = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), (k - 1) ** 2)
    outcome_pull = _PRIOR_VOTES / np.maximum(observed.rows * observed.shares, 1)
    normal = (apart @ outer).reshape(-1, k - 1, k - 1) + outcome_pull[:, None, None] * np.eye(k - 1)
    lean = groups.cells @ np.tile(scores, (len(groups.group), 1)) / np.maximum(groups.cells.sum(axis=1), 1)[:, None]
    target = covariance @ loadings + (_PRIOR_LEAN * outcome_pull * observed.shares)[:, None] * lean
    with_class = np.linalg.solve(normal, target[:, :, None])[:, :, 0]

    tables = (observed.shares[:, None] + with_class @ scores.T) * balance
    return _with_silence(tables, observed.shares, groups, balance)


def _features(rates: np.ndarray, unipolar: np.ndarray) -> tuple[np.ndarray, sparse.csc_array, np.ndarray]:
    """The cells that vary, a standardised feature for each as a (cells, features) map, and the features' old spreads.

    As in the paper's -1, 0, 1 coding, a source with a choice contrasts its classes. Plain indicators would make
    workers who share tasks look like a class.
    """
    cast = rates.sum(axis=1, keepdims=True)
    usual = np.where(unipolar[:, None], 0, rates / np.maximum(cast, 1e-300))
    spread = np.sqrt(rates * (1 - np.where(usual > 0, usual, rates))).ravel()
    live = np.flatnonzero(spread > 0)
    contrasts = sparse.block_diag([np.eye(len(shares)) - shares for shares in usual], format="csc")
    return live, sparse.csc_array(contrasts[:, live] @ sparse.diags_array(1 / spread[live])), spread[live]


def _with_silence(tables: np.ndarray, shares: np.ndarray, groups: Groups, balance: np.ndarray) -> np.ndarray:
    """A group's outcomes sum to the class balance. What its votes leave goes to abstention, if it ever abstains."""
    silent = groups.starts[:-1]
    tables[silent] = 0
    takes = np.where(shares[silent][groups.owner] > 0, np.arange(len(shares)) == silent[groups.owner], shares)
    return tables + takes[:, None] * (balance - np.add.reduceat(tables, silent))[groups.owner]


def _low_rank_fit(matrix: np.ndarray, mask: np.ndarray, prior: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """The U for which ``U U'`` is nearest to ``matrix`` over ``mask``, each row drawn gently to its prior."""
    scale = (pull + mask @ (prior**2).mean(axis=1))[:, None] ** -0.5

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        offset = scale * point.reshape(prior.shape)
        loadings = prior + offset
        missed = mask * (loadings @ loadings.T - matrix)
        value = np.vdot(missed, missed) / 4 + pull @ (offset**2).sum(axis=1) / 2
        return value, (scale * (missed @ loadings + pull[:, None] * offset)).ravel()

    if not prior.size:
        return prior
    options = {"maxiter": 300, "ftol": 1e-15, "gtol": 1e-10}
    found = minimize(loss, np.zeros(prior.size), jac=True, method="L-BFGS-B", options=options)
    return prior + scale * found.x.reshape(prior.shape)


def table_evidence(votes: Votes, groups: Groups, tables: np.ndarray, balance: np.ndarray) -> Evidence:
    """``P(y | votes)`` is proportional to ``P(y)`` times each group's ``P(outcome | y)``, abstentions included."""
    shares = tables.sum(axis=1, keepdims=True)
    ratio = np.divide(tables, shares * balance, out=np.ones_like(tables), where=shares > 1e-12)
    says = np.log(np.maximum(ratio, _LEAST_LIKELIHOOD_RATIO))
    outcome, size = groups.outcomes(votes)
    silent = groups.starts[:-1]
    heard = sparse.csr_array(
        (1 / size, groups.group[vote_sources(votes)], row_starts(votes)), (len(votes), len(silent))
    )
    # An outcome that a set leaves open is as likely as its possibilities together.
    either = outcome @ says if outcome.nnz == len(size) else np.log(outcome @ np.exp(says))
    return Evidence(
        np.log(balance), either / (size / confidences(votes))[:, None], says[silent].sum(axis=0) - heard @ says[silent]
    )
