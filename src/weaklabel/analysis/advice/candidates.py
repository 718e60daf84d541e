"""The conditions that a rule could test, as a matrix to search and as rules to apply."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from weaklabel.errors import WeaklabelError
from weaklabel.features.conditions import Condition, Cuts, condition_of
from weaklabel.features.default import DefaultFeatures
from weaklabel.sources.conditions import DEFAULT_COLUMN, compile_condition
from weaklabel.sources.rows import Rows, as_rows
from weaklabel.sources.rules import Rule

_MOST_ROWS, _MOST_CELLS = 30_000, 2_000_000
MOST_KEYWORDS = 8  # in one suggestion
_MOST_TRIED = 40
_STOP_WORD_WORTH = 0.4
# What is left of "I've" or "don't", or of "&amp;", once a text is cut into words.
_FRAGMENTS = frozenset(["s", "t", "d", "m", "ve", "ll", "re", "don", "didn", "doesn", "isn", "wasn", "couldn", "amp"])
_KEYS = {"==": "equals", ">": "above", "<=": "at_most"}


class CandidateRule(NamedTuple):
    condition: Condition
    test: dict[str, Any]  # as in a rule
    holds: np.ndarray  # on each row of the whole table

    def can_join(self, others: Sequence["CandidateRule"]) -> bool:
        """Whether one test can stand for all of them, as for keywords in the same column."""
        return all(
            "keywords" in self.test.keys() & other.test.keys() and self.test["column"] == other.test["column"]
            for other in others
        )


def joined(candidates: Sequence[CandidateRule]) -> tuple[str, dict[str, Any]]:
    """The words and the test for the rows on which any of these holds."""
    first = candidates[0]
    if "keywords" not in first.test:
        return str(first.condition), first.test
    keywords = [candidate.test["keywords"][0] for candidate in candidates]
    listed = " or ".join(filter(None, [", ".join(map(repr, keywords[:-1])), repr(keywords[-1])]))
    return str(first.condition).replace(repr(first.condition.value), listed, 1), first.test | {"keywords": keywords}


class CandidateRules:
    """``matrix`` marks where each condition holds among the ``searched`` rows, a bounded sample."""

    def __init__(self, content: pd.DataFrame) -> None:
        size = min(len(content), _MOST_ROWS, max(1_000, _MOST_CELLS // content.shape[1]))
        self.searched = np.sort(np.random.default_rng(0).choice(len(content), size, replace=False))
        self._content, self._sample, self._features = content, content.iloc[self.searched], DefaultFeatures()
        values = self._features.fit_transform(self._sample)
        self._cuts = Cuts.learn(values, self._features)
        self.matrix = sparse.csr_array(self._cuts.apply(values), dtype=np.float32)
        self._values = values if isinstance(values, np.ndarray) else values.tocsc()  # read by column from here on

    def best(self, columns: np.ndarray, scores: np.ndarray) -> Iterator[CandidateRule]:
        """Those of ``columns`` that score above 0, best first. Each is applied as a real rule, to every row."""
        order = np.argsort(-scores, kind="stable")[:_MOST_TRIED]
        found = [(self._condition(columns[at]), scores[at]) for at in order if scores[at] > 0]
        for condition, _ in sorted(found, key=lambda pair: -pair[1] * _worth(pair[0])):
            if is_readable(condition):
                with suppress(WeaklabelError):  # rules are stricter than features about what a number is
                    test = rule_test(condition)
                    yield CandidateRule(
                        condition, test, compile_condition(Rule("test", 0, **test).condition)(self._rows)
                    )

    def _condition(self, column: int) -> Condition:
        # A rule's bound never holds on a missing cell.
        return replace(condition_of(self._cuts, column, self._values, self._features, self._sample), or_missing=False)

    @cached_property
    def _rows(self) -> Rows:
        return as_rows(self._content)


def is_readable(condition: Condition) -> bool:
    """Whether a person could act on it. Nobody would keep a rule about "the", "ve" or "!"."""
    if condition.operator != "contains":
        return True
    words = str(condition.value).split()
    is_filler = all(word in ENGLISH_STOP_WORDS or (len(word) == 1 and word.isascii()) for word in words)
    return not is_filler and all(any(map(str.isalnum, word)) and word not in _FRAGMENTS for word in words)


def _worth(condition: Condition) -> float:
    """A phrase with a stop word often marks the same rows as the telling word alone, so it must do far better."""
    words = str(condition.value).split() if condition.operator == "contains" else []
    return float(np.prod([_STOP_WORD_WORTH if word in ENGLISH_STOP_WORDS else 1 for word in words]))


def rule_test(condition: Condition) -> dict[str, Any]:
    column, value = {"column": str(condition.column or DEFAULT_COLUMN)}, condition.value
    if condition.operator == "missing":
        return column | {"missing": True}
    if condition.operator != "contains":
        return column | {_KEYS[condition.operator]: value}
    words = str(value).split()
    return column | {"keywords": ["".join(words) if all(map(_is_unspaced, words)) else value]}


def _is_unspaced(word: str) -> bool:
    """One character of a script that puts no spaces between words."""
    return len(word) == 1 and ("\u0e00" <= word <= "\u17ff" or "\u3040" <= word <= "\u9fff")
