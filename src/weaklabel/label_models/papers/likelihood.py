"""Eq. 1 and Eq. 8 of the Socratic paper: one accuracy weight per source, which subsets of the rows may shift.

Given the class y and a row's subset marks x, source j casts vote v with odds, against abstaining, of

    exp(b_j(x) + w_j(x) [v = y]),        w_j(x) = w_j + sum_i W_ji x_i.

For two classes w is twice the paper's phi. Three corrections are made:

- The paper fixes b = -w / 2, so that no source can abstain on more than a third of the rows. Here b is free.
- The paper's classes are balanced. Here another balance may be given.
- The paper has one partition function for all rows, which makes W explain how frequent a mark is. Here each
  row is normalised given its marks.

A source with a choice of classes then abstains independently of y, and b drops out. For a source that only ever
votes for one class b remains, and its silence counts against that class.

One accuracy cannot describe a source that favours a class, so the likelihood may explain such sources by putting every
row in that class. Where it has emptied a class like that, the weights are fitted again with the labels held to the
class balance. That is a constraint on the fit; the model that scores rows is the same.

For a set, ``[v = y]`` is whether it holds y. A soft vote is fitted as the class that it names, and then adds w times
its confidence.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from weaklabel.label_models.base import Evidence
from weaklabel.label_models.weights import normalised
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, named_classes, vote_rows, vote_shares, vote_sizes, vote_sources
from weaklabel.votes.tallies import in_rows, leanings, naming_counts, unipolar_sources

# Weak Gaussian priors keep the weights finite where sources never disagree.
_START_ACCURACY, _WEIGHT_SPREAD, _SHIFT_SPREAD, _FIRING_SPREAD = 0.7, 2.0, 1.0, 10.0
_COLLAPSED = 0.25  # a class has been emptied if it gets less than this part of its share of the votes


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
    """The negative log posterior and its gradient. Rows with the same marks share their weights and normaliser.

    A point is the change from ``start`` in the weights and then the firing odds, in units of about a standard error.
    """

    def __init__(self, votes: Votes, marks: np.ndarray, gold: np.ndarray | None, balance: np.ndarray) -> None:
        rows, k = len(votes), len(votes.classes)
        self.design, self.pattern = _distinct_rows(marks)
        self.members = sparse.csr_array((np.ones(rows), (self.pattern, np.arange(rows))), (len(self.design), rows))
        self.pattern_rows = self.members.sum(axis=1)[:, None]
        self._count_votes(votes)
        self.one_class = unipolar_sources(votes)
        self.only_class = (naming_counts(votes) > 0) & self.one_class[:, None]
        self.ruled_out = False if gold is None else (gold[:, None] >= 0) & (gold[:, None] != np.arange(k))
        self.log_prior = np.log(balance)
        self.held_rows: np.ndarray | None = None  # of each class, if the labels are held to those

        total_cast = self.cast.sum(axis=0)
        weights, firing = np.zeros((2, len(votes.sources), self.design.shape[1]))
        weights[:, 0] = (total_cast > 0) * (logit(_START_ACCURACY) + np.log(k - 1))
        firing[:, 0] = self.one_class * (logit((total_cast + 0.5) / (rows + 1)) - weights[:, 0] / k)
        weight_spread = np.full_like(weights, _SHIFT_SPREAD)
        weight_spread[:, 0] = _WEIGHT_SPREAD
        self.start = _flat(weights, firing)
        self.pull = _flat(weight_spread, np.full_like(firing, _FIRING_SPREAD)) ** -2
        information = self.cast.T @ self.design / 5
        self.scale = (_flat(information, information) + self.pull) ** -0.5

    def _count_votes(self, votes: Votes) -> None:
        """A *slot* is one source on the rows of one pattern."""
        (rows, sources), k = votes.shape, len(votes.classes)
        slots, slot_count = self.pattern[vote_rows(votes)] * sources + vote_sources(votes), len(self.design) * sources
        named = named_classes(votes).tocoo()
        places = vote_rows(votes)[named.row] * k + named.col
        self.tally = sparse.csc_array((named.data, (places, slots[named.row])), (rows * k, slot_count))
        # A vote that names s classes is right by chance with odds of s to k - s.
        sizes = vote_sizes(votes)
        present = np.flatnonzero(np.bincount(sizes))
        self.chance = np.log((k - present) / present)[:, None, None]
        by_size = [np.bincount(slots, sizes == size, slot_count) for size in present]
        self.by_size = np.array(by_size).reshape(len(present), -1, sources)
        self.cast = self.by_size.sum(axis=0)

    def parameters(self, point: np.ndarray) -> Parameters:
        weights, firing = (self.start + self.scale * point).reshape(2, len(self.only_class), -1)
        return Parameters(self.log_prior, weights, firing, self.only_class)

    def labels(self, now: Parameters) -> tuple[float, np.ndarray]:
        """The sum of the rows' log normalisers, and their probabilities."""
        by_votes = (self.tally @ (self.design @ now.weights.T).ravel()).reshape(len(self.pattern), -1)
        without_votes = now.log_prior + now.silence(self.design)
        scores = np.where(self.ruled_out, -np.inf, by_votes + without_votes[self.pattern])
        if self.held_rows is not None:
            return _held_labels(scores, self.held_rows)
        normalisers, proba = normalised(scores)
        return normalisers.sum(), proba

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        now, offset = self.parameters(point), self.scale * point
        weights, firing = self.design @ now.weights.T, self.design @ now.firing.T
        log_evidence, proba = self.labels(now)
        choosing = np.logaddexp(weights, self.chance)
        of_rules = self.pattern_rows * np.logaddexp(0, firing) - self.cast * firing
        normalisers = np.where(self.one_class, of_rules, (self.by_size * choosing).sum(axis=0))
        value = log_evidence - normalisers.sum() - self.pull @ offset**2 / 2

        own_rows = self.members @ proba @ self.only_class.T
        hits = own_rows * expit(firing + weights)
        right = (self.tally.T @ proba.ravel()).reshape(weights.shape)
        by_weight = right - np.where(self.one_class, hits, (self.by_size * np.exp(weights - choosing)).sum(axis=0))
        by_firing = self.one_class * (self.cast - hits - (self.pattern_rows - own_rows) * expit(firing))
        gradient = _flat(by_weight.T @ self.design, by_firing.T @ self.design) - self.pull * offset
        return -value, -gradient * self.scale


def _held_labels(scores: np.ndarray, class_rows: np.ndarray) -> tuple[float, np.ndarray]:
    """``labels`` under the class biases that give each class these rows. The biases are found by Newton's method."""
    bias = np.zeros(len(class_rows))
    for _ in range(50):
        normalisers, proba = normalised(scores + bias)
        mass = proba.sum(axis=0)
        gradient = mass - class_rows + bias
        if np.abs(gradient).max() < 1e-6:
            break
        step = np.linalg.solve(np.diag(mass + 1) - proba.T @ proba, gradient)
        bias -= step / max(1, np.ptp(step))
    return normalisers.sum() - bias @ class_rows + bias @ bias / 2, proba


def _flat(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parts])


def maximise_likelihood(
    votes: Votes, marks: np.ndarray, gold: np.ndarray | None, balance: np.ndarray
) -> tuple[Parameters, bool]:
    """The parameters for boolean ``marks`` of shape (rows, subsets), and whether the search converged."""
    objective = _Objective(votes, marks, gold, balance)
    parameters, converged = _search(objective)
    tally = in_rows(votes, vote_shares(votes)).toarray()
    shares = np.where(votes.has_votes[:, None], tally / np.maximum(tally.sum(axis=1, keepdims=True), 1e-9), balance)
    if gold is not None:
        shares[gold >= 0] = np.eye(len(balance))[gold[gold >= 0]]
    winners = objective.labels(parameters)[1][votes.has_votes].argmax(axis=1)
    expected = np.minimum(shares[votes.has_votes].sum(axis=0), balance * len(winners))
    if (np.bincount(winners, minlength=len(balance)) + 1 >= _COLLAPSED * expected).all():
        return parameters, converged
    objective.held_rows = balance * len(votes)
    return _search(objective)


def _search(objective: _Objective) -> tuple[Parameters, bool]:
    from scipy.optimize import minimize  # slow to load, and predicting does without it

    options = {"maxiter": 500, "ftol": 1e-14, "gtol": 1e-6, "maxcor": 30}
    result = minimize(objective, np.zeros_like(objective.start), jac=True, method="L-BFGS-B", options=options)
    return objective.parameters(result.x), bool(np.abs(result.jac).max() < 1e-2)
