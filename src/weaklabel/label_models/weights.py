"""A fitted label model as plain numbers, and how they score a row."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weaklabel.compiled import in_place_kernel, uint64
from weaklabel.label_models.base import Evidence
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, is_hard, vote_sources
from weaklabel.votes.sums import VoteSums, vote_sums
from weaklabel.votes.tallies import leanings


@stored("adjustment", "by_cell bias")
@dataclass(frozen=True)
class Adjustment:
    """What the user's statements add to the log scores. It is known and not inferred, so it is never damped."""

    by_cell: np.ndarray  # (sources * classes,): what a vote adds to the class that it names
    bias: np.ndarray  # (classes,)

    def scores(self, sums: VoteSums) -> np.ndarray:
        """Shape (rows, classes)."""
        k, cells = len(self.bias), np.flatnonzero(self.by_cell)
        lines = sparse.csr_array((self.by_cell[cells], (cells, cells % k)), (len(self.by_cell), k))
        return (sums.leanings @ lines).toarray() + self.bias

    def by_vote(self, sums: VoteSums) -> np.ndarray:
        """Each vote's part in ``scores``, shape (votes, classes)."""
        votes, k = sums.votes, len(self.bias)
        return leanings(votes).toarray() * sums.worth[:, None] * self.by_cell.reshape(-1, k)[vote_sources(votes)]


@stored(
    "weights",
    "prior voted silent table overlap runners_up adjustment",
    crowding="correlation_discount",
    sure="logit_cap",
)
@dataclass(frozen=True)
class Weights:
    """A row's log score for each class is ``voted`` plus its votes' lines of ``table``, or ``silent`` if it has none.

    Two dampings then scale the scores, which changes how sure a label is but not the label. Votes share errors, so
    ``n`` of them are worth ``n ** -correlation_discount`` of their sum. An error that all share leaves no trace, so a
    lead beyond ``logit_cap`` grows only as a logarithm. Any ``adjustment`` is added last.
    """

    prior: np.ndarray  # (classes,): the part of ``voted`` and ``silent`` that is due to the class balance
    voted: np.ndarray  # (classes,)
    silent: np.ndarray  # (classes,)
    table: np.ndarray  # (sources * classes, classes)
    overlap: sparse.csr_array  # (sources, sources); see VoteSums
    correlation_discount: float = 0.0
    logit_cap: float = 1e9
    runners_up: float = 0.5  # what a soft vote's lesser probabilities count for; see SoftSums
    adjustment: Adjustment | None = None

    def scores(self, sums: VoteSums, *, as_named: bool = False) -> np.ndarray:
        """Log scores before damping, shape (rows, classes). ``as_named`` ignores how sure the soft votes are."""
        if as_named:
            scores = sums.by_row(self.table, self.voted)
        else:
            scores = sums.weighed(self.table, self.voted, self.runners_up)
        scores[np.flatnonzero(~sums.votes.has_votes)] = self.silent
        return scores

    def damped_scores(self, sums: VoteSums) -> np.ndarray:
        """Log scores after damping and before the adjustment."""
        scores = self.scores(sums)
        scores *= self._damping(sums, scores)[:, None]
        return scores

    def proba(self, sums: VoteSums, out: np.ndarray | None = None) -> np.ndarray:
        """Shape (rows, classes)."""
        out = np.empty((len(sums.votes), len(self.prior))) if out is None else out
        if self.adjustment is not None:
            out[:] = self.damped_scores(sums) + self.adjustment.scores(sums)
            return softmax_in_place(out)
        if len(self.prior) > 2 or not is_hard(sums.votes):
            out[:] = self.scores(sums)
            return softmax_in_place(out, self._damping(sums, out))
        log_odds = sums.by_row(np.diff(self.table), np.diff(self.voted))[:, 0]  # one column is half the work
        log_odds[np.flatnonzero(~sums.votes.has_votes)] = np.diff(self.silent)
        if self.correlation_discount:
            log_odds *= self.discounts(sums)
        limit = min(self.logit_cap, 300)
        capped = np.clip(log_odds, -limit, limit)
        _damped_pairs(log_odds, np.exp(capped, out=capped), self.logit_cap, out.reshape(-1))
        return out

    def evidence(self, votes: Votes) -> Evidence:
        """The log of ``proba`` in parts, up to a constant for each row."""
        sums = vote_sums(votes, self.overlap)
        damping = self._damping(sums, self.scores(sums))
        by_vote = sums.by_vote(self.table, damping, self.runners_up)
        # Damping shrinks the prior too, and that part, which differs by row, is shown with the silence.
        rest = np.where(votes.has_votes[:, None], self.voted, self.silent) * damping[:, None] - self.prior
        if self.adjustment is None:
            return Evidence(self.prior, by_vote, rest)
        return Evidence(self.prior + self.adjustment.bias, by_vote + self.adjustment.by_vote(sums), rest)

    def discounts(self, sums: VoteSums) -> np.ndarray:
        """The first damping of each row."""
        if not self.correlation_discount:
            return np.ones(len(sums.votes))
        votes_cast = sums.by_row(np.ones((len(self.table), 1)))[:, 0]
        return np.exp(-self.correlation_discount * np.log(np.maximum(votes_cast, 1)))

    def _damping(self, sums: VoteSums, scores: np.ndarray) -> np.ndarray:
        factor = self.discounts(sums)
        lead = _lead(scores) * factor
        beyond = np.flatnonzero(lead > self.logit_cap)
        factor[beyond] *= (self.logit_cap + np.log1p(lead[beyond] - self.logit_cap)) / lead[beyond]
        return factor


def plain_votes(sources: int, k: int) -> np.ndarray:
    """Lines of a table, as ``[source, vote, class]``, for sources that know half the time and otherwise guess."""
    return np.tile(np.log(k + 1) * np.eye(k), (sources, 1, 1))


def normalised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log normaliser, and its softmax."""
    best = scores.max(axis=1)
    unnormalised = np.exp(scores - best[:, None])
    totals = unnormalised @ np.ones(scores.shape[1])
    return best + np.log(totals), unnormalised / totals[:, None]


def softmax_in_place(scores: np.ndarray, factor: np.ndarray | float = 1.0) -> np.ndarray:
    """Of each row times its factor."""
    if scores.shape[1] == 2:  # NumPy is slow along so short an axis
        return _from_log_odds((scores[:, 1] - scores[:, 0]) * factor, scores)
    _below_the_best(scores, factor * np.ones(len(scores)))
    np.exp(scores, out=scores)
    scores /= (scores @ np.ones(scores.shape[1]))[:, None]
    return scores


@in_place_kernel
def _below_the_best(scores: np.ndarray, factor: np.ndarray) -> None:
    for row in range(uint64(len(scores))):
        best = -np.inf
        for y in range(uint64(scores.shape[1])):
            best = max(best, scores[row, y])
        for y in range(uint64(scores.shape[1])):
            scores[row, y] = max((scores[row, y] - best) * factor[row], -300.0)


@in_place_kernel
def _damped_pairs(log_odds: np.ndarray, capped_odds: np.ndarray, logit_cap: float, out: np.ndarray) -> None:
    """A lead that grows as a logarithm is odds that grow in proportion, so the second damping needs no logarithm."""
    for row in range(len(log_odds)):
        first = 1 + max(-log_odds[row] - logit_cap, 0)
        second = capped_odds[row] * (1 + max(log_odds[row] - logit_cap, 0))
        scale = 1 / (first + second)
        out[2 * row], out[2 * row + 1] = first * scale, second * scale


def _from_log_odds(log_odds: np.ndarray, out: np.ndarray) -> np.ndarray:
    odds = np.exp(np.clip(log_odds, -300, 300, out=log_odds), out=log_odds)
    first = odds + 1
    out[:, 0] = np.reciprocal(first, out=first)
    np.multiply(odds, first, out=out[:, 1])
    return out


def _lead(scores: np.ndarray) -> np.ndarray:
    return np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]
