"""Eq. 1 and Eq. 8 of the Socratic paper: one accuracy weight per source, which subsets of the rows may shift.

Given the class y and a row's subset marks x, source j casts vote v with odds, against abstaining, of

    exp(b_j(x) + w_j(x) [v = y]),        w_j(x) = w_j + sum_i W_ji x_i.

For two classes w is twice the paper's phi. Three corrections are made:

- The paper fixes b = -w / 2, so that no source can abstain on more than a third of the rows. Here b is free.
- The paper's classes are balanced. Here there is a prior.
- The paper has one partition function for all rows, which makes W explain how frequent a mark is. Here each
  row is normalised given its marks.

A source with a choice of classes then abstains independently of y, and b drops out. For a source that only ever
votes for one class b remains, and its silence counts against that class.

For a set, ``[v = y]`` is whether it holds y. A soft vote is fitted as the class that it names, and then adds w times
its confidence.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, logit

from weaklabel.label_models.base import Evidence
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, named_classes, vote_rows, vote_sizes, vote_sources
from weaklabel.votes.tallies import leanings, naming_counts, unipolar_sources

# Weak Gaussian priors keep the weights finite where sources never disagree.
_START_ACCURACY, _WEIGHT_SPREAD, _SHIFT_SPREAD, _FIRING_SPREAD = 0.7, 2.0, 1.0, 10.0


@stored("data_programming_parameters", "log_prior weights firing only_class")
@dataclass(frozen=True, eq=False)
class Parameters:
    log_prior: np.ndarray  # (classes,)
    weights: np.ndarray  # (sources, 1 + subsets): w, then W
    firing: np.ndarray  # (sources, 1 + subsets): b likewise; used for one-class sources only
    only_class: np.ndarray  # (sources, classes): marks the class of each one-class source

    def silence(self, design: np.ndarray) -> np.ndarray:
        """What one-class sources say by all abstaining, for rows ``[1, *marks]``; shape (rows, classes)."""
        firing, weights = design @ self.firing.T, design @ self.weights.T
        return (np.logaddexp(0, firing) - np.logaddexp(0, firing + weights)) @ self.only_class

    def evidence(self, votes: Votes, marks: np.ndarray) -> Evidence:
        design, pattern = _distinct_rows(marks)
        at, sources = pattern[vote_rows(votes)], vote_sources(votes)
        weights, firing = (design @ self.weights.T)[at, sources], (design @ self.firing.T)[at, sources]
        # A source that fires is not silent, so its share of the silence moves to its vote.
        own = (np.logaddexp(0, firing) - np.logaddexp(0, firing + weights))[:, None] * self.only_class[sources]
        per_vote = weights[:, None] * leanings(votes).toarray() + own
        silence = self.silence(design)[pattern]
        np.subtract.at(silence, vote_rows(votes), own)
        return Evidence(self.log_prior, per_vote, silence)


def _distinct_rows(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of ``[1, *marks]``, and which of them each row is."""
    design = np.column_stack([np.ones(len(marks), bool), marks])
    packed = np.ascontiguousarray(np.packbits(design, axis=1))
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return design[first].astype(float), pattern


class _Objective:
    """The negative log posterior and its gradient. Rows with the same marks share their weights and normaliser."""

    def __init__(self, votes: Votes, marks: np.ndarray, gold: np.ndarray | None, balance: np.ndarray | None) -> None:
        (rows, m), k, used = votes.shape, len(votes.classes), naming_counts(votes) > 0
        self.design, self.pattern = _distinct_rows(marks)
        slots = self.pattern[vote_rows(votes)] * m + vote_sources(votes)
        shape = rows * k, len(self.design) * m
        named = named_classes(votes).tocoo()
        self.tally = sparse.csc_array(
            (named.data, (vote_rows(votes)[named.row] * k + named.col, slots[named.row])), shape
        )
        # A vote that names s classes is right by chance with odds of s to k - s.
        sizes = vote_sizes(votes)
        present = np.flatnonzero(np.bincount(sizes))
        self.chance = np.log((k - present) / present)[:, None, None]
        self.by_size = np.array([np.bincount(slots, sizes == size, shape[1]).reshape(-1, m) for size in present])
        self.members = sparse.csr_array((np.ones(rows), (self.pattern, np.arange(rows))), (len(self.design), rows))
        self.cast, self.sizes = self.by_size.sum(axis=0), self.members.sum(axis=1)[:, None]
        self.one_class = unipolar_sources(votes)
        self.only_class = used & self.one_class[:, None]
        self.ruled_out = False if gold is None else (gold[:, None] >= 0) & (gold[:, None] != np.arange(k))
        self.learns_prior = balance is None

        weights, firing = np.zeros((2, m, self.design.shape[1]))
        weights[:, 0] = used.any(axis=1) * (logit(_START_ACCURACY) + np.log(k - 1))
        firing[:, 0] = self.one_class * (logit((self.cast.sum(axis=0) + 0.5) / (rows + 1)) - weights[:, 0] / k)
        spreads = np.full_like(weights, _SHIFT_SPREAD), np.full_like(firing, _FIRING_SPREAD)
        spreads[0][:, 0] = _WEIGHT_SPREAD
        self.start = _flat(np.zeros(k) if balance is None else np.log(balance), weights, firing)
        self.pull = _flat(np.zeros(k), *(spread**-2 for spread in spreads))
        information = self.cast.T @ self.design / 5
        self.scale = (_flat(np.full(k, 1 + rows / 5), information, information) + self.pull) ** -0.5

    def parameters(self, point: np.ndarray) -> Parameters:
        flat, (m, k) = self.start + self.scale * point, self.only_class.shape
        weights, firing = flat[k:].reshape(2, m, -1)
        return Parameters(log_softmax(flat[:k]), weights, firing, self.only_class)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        now, k = self.parameters(point), self.only_class.shape[1]
        weights, firing = self.design @ now.weights.T, self.design @ now.firing.T
        scores = (self.tally @ weights.ravel()).reshape(-1, k) + (now.log_prior + now.silence(self.design))[
            self.pattern
        ]
        scores = np.where(self.ruled_out, -np.inf, scores)
        top = scores.max(axis=1, keepdims=True)
        proba = np.exp(scores - top)
        total = proba.sum(axis=1, keepdims=True)
        proba /= total

        choosing = np.logaddexp(weights, self.chance)
        normalisers = np.where(
            self.one_class,
            self.sizes * np.logaddexp(0, firing) - self.cast * firing,
            (self.by_size * choosing).sum(axis=0),
        )
        offset = self.scale * point
        value = (top + np.log(total)).sum() - normalisers.sum() + now.log_prior.sum() - self.pull @ offset**2 / 2

        class_rows = self.members @ proba
        own_rows = class_rows @ self.only_class.T
        hits = own_rows * expit(firing + weights)
        right = (self.tally.T @ proba.ravel()).reshape(weights.shape)
        by_weight = right - np.where(self.one_class, hits, (self.by_size * np.exp(weights - choosing)).sum(axis=0))
        by_firing = self.one_class * (self.cast - hits - (self.sizes - own_rows) * expit(firing))
        by_prior = self.learns_prior * (class_rows.sum(axis=0) + 1 - (len(proba) + k) * np.exp(now.log_prior))
        gradient = _flat(by_prior, by_weight.T @ self.design, by_firing.T @ self.design) - self.pull * offset
        return -value, -gradient * self.scale


def _flat(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parts])


def maximise_likelihood(
    votes: Votes, marks: np.ndarray, gold: np.ndarray | None = None, balance: np.ndarray | None = None
) -> tuple[Parameters, bool]:
    """The parameters for boolean ``marks`` of shape (rows, subsets), and whether the search converged."""
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    objective = _Objective(votes, marks, gold, balance)
    options = {"maxiter": 500, "ftol": 1e-14, "gtol": 1e-6, "maxcor": 30}
    result = minimize(objective, np.zeros_like(objective.start), jac=True, method="L-BFGS-B", options=options)
    return objective.parameters(result.x), bool(np.abs(result.jac).max() < 1e-2)
