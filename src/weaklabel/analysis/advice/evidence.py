"""What a search for edits to the rules may go by, and the gold that is kept from it as a judge."""

from typing import Any, NamedTuple

import numpy as np

from weaklabel.analysis.advice.candidates import CandidateRules
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import counted
from weaklabel.votes.container import Votes
from weaklabel.votes.tallies import names_class

_HELD_OUT_GOLD = 200  # rows; of any more, the search gets half
_SMOOTHING = 2.0  # rows of the usual class mix that naive Bayes adds to each condition's


class Suggestion(NamedTuple):
    kind: str  # "unless" or "rule"
    source: str
    label: Any
    condition: dict[str, Any]
    rows: np.ndarray  # whose votes it would change
    text: str
    toml: str
    examples: list[int]


class AdviceEvidence:
    """``guess`` has each row's label as weights of shape (rows, classes). It never knows the ``held_out`` gold."""

    def __init__(self, data: AnalysisData, candidates: CandidateRules) -> None:
        self.data, self.candidates = data, candidates
        # Gold that is kept for scoring must not choose the rules that it will score.
        usable = data.known if data.sample.scoring_only is None else data.known & ~data.sample.scoring_only
        known = np.random.default_rng(0).permutation(np.flatnonzero(usable))
        self.searched_gold = np.isin(np.arange(len(data)), known[_HELD_OUT_GOLD::2])
        self.held_out = usable & ~self.searched_gold
        self.informed = data.has_votes | self.searched_gold

        truth = np.eye(len(data.task.classes))[data.answers[self.searched_gold]]
        self.guess = _hardened(np.asarray(data.own_scores))
        self.guess[self.searched_gold] = truth
        by_votes = _hardened(np.asarray(data.label_model_scores)) * data.has_votes[:, None]
        by_votes[self.searched_gold] = truth
        self._by_votes = by_votes[candidates.searched]

    def on_gold(self, rows: np.ndarray, own: Votes | int) -> tuple[int, int]:
        """How many of these rows' votes, a source's or all for one class, held-out gold finds right and wrong."""
        judged, gold = self.held_out[rows], self.data.answers[rows]
        right = names_class(own[rows], gold) if isinstance(own, Votes) else gold == own
        return int((judged & right).sum()), int((judged & ~right).sum())

    def gold_sentences(self, agreeing: int, others: int) -> list[str]:
        if agreeing + others:
            return [f"Gold agrees on {agreeing:,} of {counted(agreeing + others, 'row')}."]
        return ["No gold row checks this."] if self.held_out.any() else []

    def blind_opinion(self, holds: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The class of each of ``rows`` by naive Bayes that is blind to a condition; -1 if it cannot say.

        It learns from the votes on the rows outside the condition, and not from features that come with it.
        """
        searched, matrix = self.candidates.searched, self.candidates.matrix
        counts = matrix.T @ (self._by_votes * ~holds[searched, None])
        mix = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
        weights = np.log((counts / mix + _SMOOTHING) / (counts.sum(axis=1, keepdims=True) + _SMOOTHING))
        weights[2 * (holds[searched] @ matrix) > holds[searched].sum()] = 0
        at = np.searchsorted(searched, rows).clip(max=len(searched) - 1)
        scores = matrix[at] @ weights
        return np.where((searched[at] == rows) & (np.ptp(scores, axis=1) > 1e-6), scores.argmax(axis=1), -1)


def _hardened(proba: np.ndarray) -> np.ndarray:
    """All of each row's weight on its likeliest class, or shared among those that are tied."""
    is_best = proba >= proba.max(axis=1, keepdims=True) - 1e-12
    return is_best / is_best.sum(axis=1, keepdims=True)


def brief_condition(condition: dict[str, Any], implied_column: str) -> dict[str, Any]:
    return {key: value for key, value in condition.items() if (key, value) != ("column", implied_column)}
