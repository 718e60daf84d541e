"""New rules for the rows without votes.

The labels nominate a keyword, but a classifier that learned a wrong keyword agrees with it on every row. So each one
must also be right on gold that the search never saw, and without gold there are no new rules.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from weaklabel.analysis.advice.candidates import MOST_KEYWORDS, CandidateRule, joined
from weaklabel.analysis.advice.evidence import AdviceEvidence, Suggestion, brief_condition
from weaklabel.analysis.binomial import wilson_lower_bound
from weaklabel.analysis.display.formatting import counted
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.sources.rules import Rule

_LEAST_ROWS = 5
_LEAST_PRECISION = 0.7
_FEWER_ERRORS = 3  # times fewer than a rule that always votes for the class would make


class RuleSearch:
    """Finds rules that each cover rows which those before it leave."""

    def __init__(self, evidence: AdviceEvidence) -> None:
        self._evidence, self._data = evidence, evidence.data
        self._names = set(self._data.source_index)
        self._uncovered = ~self._data.has_votes
        self._balance = evidence.guess[evidence.informed].sum(axis=0) / max(evidence.informed.sum(), 1)
        # Without a classifier, nothing is known about a row that has no votes.
        self._guessed = evidence.searched_gold | (self._data.models.classifier is not None)

    def rules(self) -> Iterator[Suggestion]:
        """A class's turn comes by how few of its rows have been added."""
        added = np.zeros(len(self._balance))
        open_classes = set(np.flatnonzero(self._balance).tolist()) if self._evidence.held_out.any() else set()
        while open_classes and self._uncovered.any():
            code = min(open_classes, key=lambda code: (added[code] / self._balance[code], -self._balance[code]))
            chosen = self._conditions(code)
            if not chosen:
                open_classes.remove(code)
                continue
            suggestion = self._suggestion(code, chosen)
            added[code] += len(suggestion.rows)
            yield suggestion

    def _conditions(self, code: int) -> list[CandidateRule]:
        candidates, informed, right = self._evidence.candidates, self._evidence.informed, self._evidence.guess[:, code]
        doubted = self._uncovered * self._guessed * (1 - right)
        tallies = np.column_stack([informed, informed * right, self._uncovered, doubted])
        gains = self._gain(code, tallies[candidates.searched].T @ candidates.matrix)
        chosen: list[CandidateRule] = []
        for candidate in candidates.best(np.arange(len(gains)), gains):
            if not candidate.can_join(chosen) or not self._is_vouched_for(code, candidate):
                continue
            if self._gain(code, tallies[candidate.holds].sum(axis=0)) > 0:
                chosen.append(candidate)
                tallies[candidate.holds, 2:] = 0
            if len(chosen) == MOST_KEYWORDS:
                break
        return chosen

    def _least_precision(self, code: int) -> float:
        return max(_LEAST_PRECISION, 1 - (1 - self._balance[code]) / _FEWER_ERRORS)

    def _gain(self, code: int, tallies: ArrayLike) -> np.ndarray:
        """A low estimate of the uncovered rows that a rule gets right, or 0 if it is not precise enough."""
        labelled, agreeing, uncovered, doubted = np.asarray(tallies)
        least, precision = self._least_precision(code), wilson_lower_bound(agreeing, labelled)
        is_good = (precision >= least) & (uncovered >= _LEAST_ROWS) & (doubted <= (1 - least) * uncovered)
        return np.where(is_good, uncovered * precision, 0)

    def _is_vouched_for(self, code: int, candidate: CandidateRule) -> bool:
        """Gold must show the condition to beat a guess, and must not fault it on the rows that it would add."""
        right, wrong = self._evidence.on_gold(np.flatnonzero(candidate.holds), code)
        new_right, new_wrong = self._evidence.on_gold(np.flatnonzero(candidate.holds & ~self._data.has_votes), code)
        least = self._least_precision(code)
        is_precise = right >= least * (right + wrong) and new_right >= least * (new_right + new_wrong)
        return is_precise and bool(wilson_lower_bound(right, right + wrong) > max(0.5, self._balance[code]))

    def _suggestion(self, code: int, chosen: list[CandidateRule]) -> Suggestion:
        label = self._data.task.classes[code]
        words, condition = joined(chosen)
        holds = np.any([candidate.holds for candidate in chosen], axis=0)
        rows = np.flatnonzero(holds & self._uncovered)
        self._uncovered = self._uncovered & ~holds

        name = re.sub(r"\W+", "_", f"{label}_{chosen[0].condition.feature}")
        while name in self._names:
            name += "_2"
        self._names.add(name)
        sentences = [
            f"Add a rule that votes {label!r} on rows {words}. It covers {counted(len(rows), 'row')} without votes.",
            *self._evidence.gold_sentences(*self._evidence.on_gold(np.flatnonzero(holds), code)),
        ]
        toml = Rule(name, label, **brief_condition(condition, DEFAULT_COLUMN)).to_toml()
        return Suggestion("rule", name, label, condition, rows, " ".join(sentences), toml, self._data.distinct(rows))
