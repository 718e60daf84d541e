"""The conditions that a rule could test, as a matrix to search and as rules to apply."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from weaklabel.errors import WeaklabelError
from weaklabel.features.binary import Cuts
from weaklabel.features.condition import Condition
from weaklabel.features.default import DefaultFeatures
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.sources.rows import Rows, as_rows
from weaklabel.sources.rules import Rule

_MOST_ROWS, _MOST_CELLS = 30_000, 2_000_000
_MOST_TRIED = 50
_STOP_WORD_WORTH = 0.4
_KEYS = {"==": "equals", ">": "above", "<=": "at_most"}


class Candidate(NamedTuple):
    condition: Condition
    test: dict[str, Any]  # as in a rule
    holds: np.ndarray  # on each row of the whole table


class Candidates:
    """``matrix`` marks where each condition holds among the ``searched`` rows, a bounded sample."""

    def __init__(self, content: pd.DataFrame) -> None:
        size = min(len(content), _MOST_ROWS, max(1_000, _MOST_CELLS // content.shape[1]))
        self.searched = np.sort(np.random.default_rng(0).choice(len(content), size, replace=False))
        self._content, self._features = content, DefaultFeatures()
        features = self._features.fit_transform(content.iloc[self.searched])
        self._cuts = Cuts.learn(features)
        self.matrix = sparse.csr_array(self._cuts.apply(features), dtype=np.float32)

    def best(self, columns: np.ndarray, scores: np.ndarray) -> Iterator[Candidate]:
        """Those of ``columns`` that score above 0, best first. Each is applied as a real rule, to every row."""
        order = np.argsort(-scores, kind="stable")[:_MOST_TRIED]
        found = [(self._condition(columns[at]), scores[at]) for at in order if scores[at] > 0]
        for condition, _ in sorted(found, key=lambda pair: -pair[1] * _plainness(pair[0])):
            if test := _rule_test(condition):
                with suppress(WeaklabelError):  # rules are stricter than features about what a number is
                    yield Candidate(condition, test, Rule("candidate", 0, **test)._holds(self._rows))

    def _condition(self, column: int) -> Condition:
        cut = self._cuts[np.array([column])]
        return self._features._condition(int(cut.columns[0]), "<=" if cut.below[0] else ">", float(cut.thresholds[0]))

    @cached_property
    def _rows(self) -> Rows:
        return as_rows(self._content)


def _plainness(condition: Condition) -> float:
    """A stop word often marks the same rows as a telling one, so it must do far better to be chosen."""
    words = str(condition.value).split() if condition.operator == "contains" else []
    return float(np.prod([_STOP_WORD_WORTH if word in ENGLISH_STOP_WORDS else 1 for word in words]))


def _rule_test(condition: Condition) -> dict[str, Any] | None:
    column, value = {"column": str(condition.column or DEFAULT_COLUMN)}, condition.value
    if condition.operator == "missing":
        return column | {"missing": True}
    if condition.operator != "contains":
        return column | {_KEYS[condition.operator]: value}
    # A phrase with a sign in it depends on spacing, and nobody would keep a rule about "the".
    words = str(value).split()
    is_filler = all(word in ENGLISH_STOP_WORDS and len(word) < 4 for word in words)
    if is_filler or not all(any(map(str.isalnum, word)) for word in words):
        return None
    return column | {"keywords": ["".join(words) if all(map(_is_unspaced, words)) else value]}


def _is_unspaced(word: str) -> bool:
    """One character of a script that puts no spaces between words."""
    return len(word) == 1 and ("\u0e00" <= word <= "\u17ff" or "\u3040" <= word <= "\u9fff")
