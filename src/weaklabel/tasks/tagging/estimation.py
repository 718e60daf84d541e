"""The tagging label model's maths: the default label model, once for the candidates' edges and once for their types."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from weaklabel.io.fields import stored
from weaklabel.label_models.dependencies.pairs import measure_pairs
from weaklabel.label_models.estimation import Constants, Problem, estimate
from weaklabel.label_models.statistics import Block, in_memory
from weaklabel.label_models.supervision import corrected
from weaklabel.label_models.weights import Weights
from weaklabel.tasks.tagging.candidates import Candidates
from weaklabel.tasks.tagging.chain import Found, best_disjoint
from weaklabel.votes.container import Votes, vote_count, votes_per_row
from weaklabel.votes.sums import vote_sums

# F1 peaks where spans are kept from half its best value, and that is about 0.7 for most sets of weak sources.
THRESHOLD = 0.35
_MISSED_SPANS = 8  # a reader that never gives a label that it should have given this often does not know the label
_PRIOR_SPANS = 10  # the weight of a prior on a share


@stored("span_weights", "edges blind types doubt threshold")
@dataclass(frozen=True)
class SpanWeights:
    edges: Weights
    blind: np.ndarray  # (sources, classes): the labels about which a reader's silence says nothing
    types: Weights | None  # None where no vote picks among types
    doubt: float  # the factor on the odds of the types that no source gave a candidate
    threshold: float

    def proba(self, candidates: Candidates) -> np.ndarray:
        """Shape (candidates, classes): the probability of a mention with these edges and this type.

        Each candidate is judged alone, so one that loses is then held to what the one that overlaps it leaves.
        """
        types = np.where(candidates.named, 1, self.doubt)
        types = types if self.types is None else types * _proba(self.types, candidates.type_votes)
        types = types / types.sum(axis=1, keepdims=True)
        is_mention = _proba(self.edges, candidates.edge_votes(self.blind_for(candidates.marked.sources)))[:, 1]
        is_kept = np.zeros(len(candidates), bool)
        is_kept[best_disjoint(candidates.first, candidates.stop, is_mention * types.max(axis=1) - self.threshold)] = (
            True
        )
        one, other = candidates.overlapping
        np.minimum.at(is_mention, one[is_kept[other]], 1 - is_mention[other[is_kept[other]]])
        return is_mention[:, None] * types

    def blind_for(self, sources: tuple[str, ...]) -> np.ndarray:
        """``blind``, with lines for sources that came after the fit."""
        return np.pad(self.blind, [(0, len(sources) - len(self.blind)), (0, 0)])

    def likely(self, candidates: Candidates) -> Found:
        """Every candidate, with its likeliest type."""
        proba = self.proba(candidates)
        return Found(candidates.first, candidates.stop, proba.argmax(axis=1), proba.max(axis=1))


def fit_weights(candidates: Candidates) -> SpanWeights:
    marked, (_, source, label) = candidates.marked, candidates.marks.T
    cast = np.zeros((len(marked.sources), len(marked.classes)))
    np.add.at(cast, (source, label), 1)
    blind = (cast == 0) & (np.outer(cast.sum(axis=1), cast.sum(axis=0)) > _MISSED_SPANS * cast.sum())
    votes, (is_gold, gold_type) = candidates.edge_votes(blind, with_blanks=True), candidates.gold
    # The likelihood reads silence as evidence. Among dictionaries it would call one type real and the others false.
    has_dictionary = (candidates.marked_by > candidates.readers(blind)).nnz > 0
    edges = _fitted(votes, Block(votes[: len(candidates)], is_gold), is_cautious=has_dictionary)
    is_mention = _proba(edges, votes[: len(candidates)])[:, 1]
    kept = best_disjoint(candidates.first, candidates.stop, is_mention - THRESHOLD)
    if len(marked.classes) == 1 or not vote_count(votes := candidates.type_votes[kept]):
        return SpanWeights(edges, blind, None, 0.0, THRESHOLD)
    known = Block(candidates.type_votes, gold_type)
    types = _fitted(votes, known, is_cautious=False)
    return SpanWeights(edges, blind, types, _doubt(candidates, kept, types), THRESHOLD)


def _fitted(votes: Votes, with_gold: Block, is_cautious: bool) -> Weights:
    data, constants = in_memory(Block(votes)), Constants(tolerance=0) if is_cautious else Constants()
    found = estimate(Problem(data, measure_pairs(data, None), constants=constants))
    known = in_memory(with_gold).gold_rows()
    return found.weights if known is None else corrected(found.weights, known, found.trust)


def _doubt(candidates: Candidates, kept: np.ndarray, types: Weights) -> float:
    """The label model takes a lone vote for half a guess. A mention's type is that unsure only where sources dispute
    types, so the doubt is the share of disputes, until gold shows how often a type that nobody gave is right."""
    named, gold = candidates.named, candidates.gold[1]
    shared = kept[votes_per_row(candidates.type_votes)[kept] > 1]
    disputed = ((named[shared].sum(axis=1) > 1).sum() + 1) / (len(shared) + _PRIOR_SPANS)
    known = np.flatnonzero(gold >= 0)
    expected = (_proba(types, candidates.type_votes[known]) * ~named[known]).sum()
    return float(min(((~named[known, gold[known]]).sum() + disputed) / (expected + 1), 1))


def _proba(weights: Weights, votes: Votes) -> np.ndarray:
    """A source that the fit never saw vote, such as a new crowd worker, gets the average source's weights."""
    sources, k = len(votes.sources), len(votes.classes)
    table = np.zeros((sources, k * k))
    table[: len(weights.table) // k] = weights.table.reshape(-1, k * k)
    is_seen = table.any(axis=1)
    table[~is_seen] = table.sum(axis=0) / max(is_seen.sum(), 1)
    overlap = sparse.block_diag([weights.overlap, sparse.csr_array((sources - weights.overlap.shape[0],) * 2)], "csr")
    return replace(weights, table=table.reshape(-1, k)).proba(vote_sums(votes, sparse.csr_array(overlap)))
