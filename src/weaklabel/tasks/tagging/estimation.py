"""The tagging label model's maths. A candidate is right with probability ``presence * edges * type``.

Presence and type are the default label model's, on the votes of ``candidates``. Edges are an open choice: overlapping
candidates compete with each other and with edges that nobody marked, so ``c`` has ``odds[c] / (1 + the odds of c and
its rivals)``. The log odds are a weighted vote, as in a Dawid-Skene model with one accuracy for each source.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logit

from weaklabel.label_models.dependencies.pairs import measure_pairs
from weaklabel.label_models.estimation import Constants, Estimate, Problem, estimate
from weaklabel.label_models.statistics import Block, in_memory
from weaklabel.label_models.supervision import corrected
from weaklabel.label_models.weights import Weights
from weaklabel.storage.fields import stored
from weaklabel.tasks.tagging.candidates import SpanCandidates
from weaklabel.tasks.tagging.chain import ScoredSpans, best_disjoint
from weaklabel.tasks.tagging.stated import reweighed
from weaklabel.votes.container import Votes, vote_count, votes_per_row
from weaklabel.votes.sums import vote_sums

_MISSED_SPANS = 8  # a reader that never gives a label that it should have given this often does not know the label
_PRIOR_SPANS = 10  # the weight of a prior on a share
_WRONG_EDGES = 2  # the ways in which edges are usually wrong: too long and too short
_EDGE_STEPS = 3
_GOLD_SPREAD = 0.7  # the prior's standard deviation on what gold changes in an edge weight
_SUREST = 200.0  # in log odds


@dataclass(frozen=True)
class SpanConstants:
    """All that was tuned. ``benchmarks/tagging.py`` chooses each on some sets and scores it on the others."""

    threshold: float = 0.35  # F1 peaks where spans are kept from half its best value, which is usually about 0.7
    edge_accuracy: float = 0.9  # of a source of which nothing is known
    partial: float = 0.5  # how much of its vote a dictionary lends to a longer span around its match
    unread_odds: float = 2  # on a mention's presence where nobody could vote against it


@stored("span_weights", "presence edges types blind doubt threshold stated")
@dataclass(frozen=True)
class SpanWeights:
    presence: Weights
    edges: Weights  # the log odds against edges that nobody marked
    types: Weights | None  # None where no vote picks among types
    blind: np.ndarray  # (sources, classes): the labels about which a reader's silence says nothing
    doubt: float  # the factor on the odds of the types that no source gave a candidate
    threshold: float
    stated: np.ndarray | None = None  # (sources,): the log odds that stated accuracies add to each one's spans

    def proba(self, candidates: SpanCandidates) -> np.ndarray:
        """Shape (candidates, classes): the probability of a mention with these edges and this type."""
        readers = candidates.readers(self.blind_for(candidates.marked.sources))
        presence = _proba(self.presence, candidates.presence_votes(readers))[:, 1]
        edges = _among_rivals(_log_odds(self.edges, candidates.edge_votes(readers)), candidates)[0]
        types = np.where(candidates.named, 1, self.doubt)
        types = types if self.types is None else types * _proba(self.types, candidates.type_votes)
        proba = (presence * edges / types.sum(axis=1))[:, None] * types
        return proba if self.stated is None else reweighed(proba, candidates, self.stated)

    def blind_for(self, sources: tuple[str, ...]) -> np.ndarray:
        """``blind``, with lines for sources that came after the fit."""
        return np.pad(self.blind, [(0, len(sources) - len(self.blind)), (0, 0)])

    def likely(self, candidates: SpanCandidates) -> ScoredSpans:
        """Every candidate, with its likeliest type."""
        proba = self.proba(candidates)
        return ScoredSpans(candidates.first, candidates.stop, proba.argmax(axis=1), proba.max(axis=1))


def fit_weights(candidates: SpanCandidates, constants: SpanConstants) -> SpanWeights:
    marked, (_, source, label) = candidates.marked, candidates.marks.T
    cast = np.zeros((len(marked.sources), len(marked.classes)))
    np.add.at(cast, (source, label), 1)
    blind = (cast == 0) & (np.outer(cast.sum(axis=1), cast.sum(axis=0)) > _MISSED_SPANS * cast.sum())
    presence, edges, is_mention = _fit_extents(candidates, candidates.readers(blind), constants)
    kept = best_disjoint(candidates.first, candidates.stop, is_mention - constants.threshold)
    votes = candidates.type_votes[kept]
    if len(marked.classes) == 1 or not vote_count(votes):
        return SpanWeights(presence, edges, None, blind, 0.0, constants.threshold)
    types = _with_gold(_estimate(votes, Constants()), candidates.type_votes, candidates.gold.label)
    return SpanWeights(presence, edges, types, blind, _doubt(candidates, kept, types), constants.threshold)


def _fit_extents(
    candidates: SpanCandidates, readers: sparse.csr_array, constants: SpanConstants
) -> tuple[Weights, Weights, np.ndarray]:
    """The weights for presence and for edges, and the probability that each candidate is a mention of some type."""
    votes, marked_by = candidates.edge_votes(readers), candidates.marked_by

    def edge_proba(edges: Weights) -> np.ndarray:
        return _among_rivals(_log_odds(edges, votes), candidates)[0]

    marks = candidates.as_votes(sparse.csr_array(marked_by.shape, dtype=bool), marked_by)
    copies = measure_pairs(in_memory(Block(marks)), None).overlap(len(marks.sources), trust=0)
    edges = _edge_weights(np.full(len(marks.sources), constants.edge_accuracy), copies, constants)
    places = best_disjoint(candidates.first, candidates.stop, edge_proba(edges))
    presence = _fit_presence(candidates, readers, places, constants)
    is_present = _proba(presence, candidates.presence_votes(readers))[:, 1]
    # Only readers are judged by the others: a dictionary that they outdo lacks an entry, and is no worse where alone.
    trials = marked_by.multiply(readers).T * (is_present * (candidates.touched_by.sum(axis=1) > 1))
    for _ in range(_EDGE_STEPS if readers.nnz else 0):
        right, total = (trials @ np.column_stack([edge_proba(edges), np.ones(len(candidates))])).T
        typical = (right.sum() + _PRIOR_SPANS * constants.edge_accuracy) / (total.sum() + _PRIOR_SPANS)
        edges = _edge_weights((right + _PRIOR_SPANS * typical) / (total + _PRIOR_SPANS), copies, constants)
    if candidates.gold.is_present.any():
        edges = _corrected_edges(edges, votes, candidates)
    return presence, edges, is_present * edge_proba(edges)


def _fit_presence(
    candidates: SpanCandidates, readers: sparse.csr_array, places: np.ndarray, constants: SpanConstants
) -> Weights:
    """On one candidate at each marked place, and as many places that nobody marked.

    Without those no row is unanimously empty, so every lone mark would seem an error, however much the others miss.
    They are made up, though, so the likelihood is not to be trusted, and the fit is the one held close to the vote.
    """
    read, touched, gold = readers[places], candidates.touched_by[places], candidates.gold
    against, marking = sparse.vstack([read > touched, read], "csr"), sparse.vstack([touched, read > read], "csr")
    votes = candidates.as_votes(against, marking)
    found = _estimate(votes, Constants(tolerance=0))
    lean = np.log(constants.unread_odds) * np.mean(read.sum(axis=1) == 0)
    found = replace(found, weights=replace(found.weights, voted=found.weights.voted + np.array([0, lean])))
    truth = np.where(gold.is_known, gold.is_present, -1)[places]
    # With one empty place among it, gold that bears out every mark is not taken for gold that was picked by class.
    return _with_gold(found, votes[: len(places) + 1], np.append(truth, 0 if (truth == 1).any() else -1))


def _estimate(votes: Votes, constants: Constants) -> Estimate:
    data = in_memory(Block(votes))
    return estimate(Problem(data, measure_pairs(data, None), constants=constants))


def _with_gold(found: Estimate, votes: Votes, gold: np.ndarray) -> Weights:
    known = in_memory(Block(votes, gold)).gold_rows()
    return found.weights if known is None else corrected(found.weights, known, found.trust)


def _edge_weights(accuracy: np.ndarray, copies: sparse.csr_array, constants: SpanConstants) -> Weights:
    """A span that nobody else marks has its source's accuracy."""
    weight = np.maximum(logit(accuracy) + np.log(_WRONG_EDGES), 0.01)
    table = np.outer(np.outer(weight, [constants.partial, 1]), [0, 1])
    prior = np.log([_WRONG_EDGES, 1])
    return Weights(prior, prior, prior, table, copies)


def _among_rivals(log_odds: np.ndarray, candidates: SpanCandidates) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each candidate's edges; and for each overlapping pair, of the other's in the first's place."""
    odds, (one, other) = np.exp(np.clip(log_odds, -_SUREST, _SUREST)), candidates.overlapping
    total = 1 + odds + np.bincount(one, odds[other], len(odds))
    return odds / total, odds[other] / total[one]


def _corrected_edges(edges: Weights, votes: Votes, candidates: SpanCandidates) -> Weights:
    """A logistic regression on the candidates that overlap gold, with the model as its prior.

    It moves the weight of each source's two votes, of the two votes of all sources, and the odds of any marked edges.
    """
    gold, (one, other), count = candidates.gold, candidates.overlapping, len(candidates)
    cast, base = vote_sums(votes, edges.overlap).discounted, _log_odds(edges, votes)
    to_cells = sparse.hstack([sparse.eye_array(cast.shape[1]), np.tile(np.eye(2), (len(votes.sources), 1))], "csr")
    design, is_right = sparse.hstack([cast @ to_cells, np.ones((count, 1))], "csr") * _GOLD_SPREAD, gold.label >= 0

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        own, rival = _among_rivals(base + design @ standard, candidates)
        chance = np.maximum(np.where(is_right, own, 1 - own), 1e-12)
        pull = gold.is_present * np.where(is_right, -1, own / chance)  # the slope along log(own)
        slopes = pull * (1 - own) - np.bincount(other, pull[one] * rival, count)
        return standard @ standard / 2 - gold.is_present @ np.log(chance), standard + slopes @ design

    change = _GOLD_SPREAD * minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    voted = edges.voted + np.array([0, change[-1]])
    return replace(edges, voted=voted, silent=voted, table=edges.table + np.outer(to_cells @ change[:-1], [0, 1]))


def _doubt(candidates: SpanCandidates, kept: np.ndarray, types: Weights) -> float:
    """The label model takes a lone vote for half a guess. A mention's type is that unsure only where sources dispute
    types, so the doubt is the share of disputes, until gold shows how often a type that nobody gave is right."""
    named, gold = candidates.named, candidates.gold.label
    shared = kept[votes_per_row(candidates.type_votes)[kept] > 1]
    disputed = ((named[shared].sum(axis=1) > 1).sum() + 1) / (len(shared) + _PRIOR_SPANS)
    known = np.flatnonzero(gold >= 0)
    expected = (_proba(types, candidates.type_votes[known]) * ~named[known]).sum()
    return float(min(((~named[known, gold[known]]).sum() + disputed) / (expected + 1), 1))


def _proba(weights: Weights, votes: Votes) -> np.ndarray:
    weights = _for_sources(weights, len(votes.sources))
    return weights.proba(vote_sums(votes, weights.overlap))


def _log_odds(weights: Weights, votes: Votes) -> np.ndarray:
    weights = _for_sources(weights, len(votes.sources))
    return np.diff(weights.scores(vote_sums(votes, weights.overlap)))[:, 0]


def _for_sources(weights: Weights, sources: int) -> Weights:
    """A source that the fit never saw vote, such as a new crowd worker, gets the average source's weights."""
    k, fitted = len(weights.prior), weights.overlap.shape[0]
    table = np.zeros((sources, k * k))
    table[:fitted] = weights.table.reshape(-1, k * k)
    is_seen = table.any(axis=1)
    table[~is_seen] = table.sum(axis=0) / max(is_seen.sum(), 1)
    overlap = sparse.block_diag([weights.overlap, sparse.csr_array((sources - fitted,) * 2)], "csr")
    return replace(weights, table=table.reshape(-1, k), overlap=sparse.csr_array(overlap))
