"""The conditions that a rule could test, as a matrix to search and as rules to apply."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.errors import WeaklabelError
from weaklabel.features.binary import Cuts
from weaklabel.features.condition import Condition
from weaklabel.features.default import DefaultFeatures
from weaklabel.sources.conditions import DEFAULT_COLUMN, compile_condition
from weaklabel.sources.rows import Rows, as_rows

_MOST_ROWS, _MOST_CELLS = 30_000, 2_000_000
_MOST_TRIED = 25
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
        for column in columns[order[scores[order] > 0]]:
            cuts = self._cuts
            operator = "<=" if cuts.below[column] else ">"
            condition = self._features._condition(int(cuts.columns[column]), operator, float(cuts.thresholds[column]))
            if test := _rule_test(condition):
                try:
                    yield Candidate(condition, test, compile_condition(test)(self._rows))
                except WeaklabelError:  # rules are stricter than features about what a number is
                    continue

    @cached_property
    def _rows(self) -> Rows:
        return as_rows(self._content)


def _rule_test(condition: Condition) -> dict[str, Any] | None:
    column, value = {"column": str(condition.column or DEFAULT_COLUMN)}, condition.value
    if condition.operator == "missing":
        return column | {"missing": True}
    if condition.operator != "contains":
        return column | {_KEYS[condition.operator]: value}
    # A phrase with a sign in it depends on spacing, and would puzzle whoever reads the rule.
    words = str(value).split()
    if not all(any(map(str.isalnum, word)) for word in words):
        return None
    return column | {"keywords": ["".join(words) if all(map(_is_unspaced, words)) else value]}


def _is_unspaced(word: str) -> bool:
    """One character of a script that puts no spaces between words."""
    return len(word) == 1 and ("\u0e00" <= word <= "\u17ff" or "\u3040" <= word <= "\u9fff")
