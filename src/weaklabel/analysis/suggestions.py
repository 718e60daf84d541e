"""Edits to existing rules, and new rules for the rows without votes.

Both are judged against the final labels, and gold where there is some. They can only restate what the other sources
and the classifier already believe, so they are leads for a person to check against the example rows.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.candidates import Candidate, Candidates
from weaklabel.analysis.case import Case
from weaklabel.analysis.layout import counted
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.sources.rules import Rule
from weaklabel.votes.container import vote_codes, vote_rows, vote_sources

_DEVIATIONS = 2.0
_LEAST_ROWS, _EXAMPLES = 5, 3
_LEAST_PRECISION = 0.7
_FEWER_ERRORS = 3  # times fewer than a rule that always votes for the class would make


class Suggestion(NamedTuple):
    kind: str  # "unless" or "rule"
    source: str
    label: Any
    condition: dict[str, Any]
    rows: int
    text: str
    toml: str
    examples: list[int]


def suggestion_table(case: Case, count: int) -> pd.DataFrame:
    found: list[Suggestion] = []
    if case.content is not None and count:
        candidates = Candidates(case.content)
        found = [*islice(_edits(case, candidates), count), *islice(_new_rules(case, candidates), count)]
    return pd.DataFrame(found, columns=Suggestion._fields, dtype=object).astype({"rows": int})


def edit_gain(inside: Any, wrong_inside: Any, cast: Any, wrong: Any) -> Any:
    """A low estimate of the wrong votes that an exception removes, less the right ones.

    It is 0 unless most of the source's votes remain, and most of those are right.
    """
    gain = 2 * wrong_inside - inside - _DEVIATIONS * np.sqrt(inside)
    return gain * ((2 * inside <= cast) & (2 * (wrong - wrong_inside) < cast - inside))


def _edits(case: Case, candidates: Candidates) -> Iterator[Suggestion]:
    """At most one for each source, the most useful first."""
    votes = case.votes[candidates.searched]
    wrong = 1 - case.best_guess[candidates.searched][vote_rows(votes), vote_codes(votes)]
    # One product counts both the votes and, in the imaginary part, the wrong ones.
    by_row = sparse.csr_array((1 + 1j * wrong, vote_sources(votes), votes.indptr), votes.shape, np.complex64)
    inside, totals = sparse.csr_array(by_row.T @ candidates.matrix), by_row.sum(axis=0)
    totals = np.repeat(totals, np.diff(inside.indptr))
    gains = sparse.csr_array(inside.real, copy=True)
    gains.data = edit_gain(inside.data.real, inside.data.imag, totals.real, totals.imag)
    best = gains.max(axis=1).toarray().ravel() if gains.nnz else np.zeros(0)
    for source in np.argsort(-best, kind="stable")[: np.count_nonzero(best > 0)]:
        own = slice(gains.indptr[source], gains.indptr[source + 1])
        edits = (_edit(case, source, candidate) for candidate in candidates.best(gains.indices[own], gains.data[own]))
        yield from islice(filter(None, edits), 1)


def _edit(case: Case, source: int, candidate: Candidate) -> Suggestion | None:
    (rows, codes), name = case.votes_of(source), case.votes.sources[source]
    wrong, inside = 1 - case.best_guess[rows, codes], candidate.holds[rows]
    judged = wrong[inside & case.known[rows]]
    if edit_gain(inside.sum(), wrong[inside].sum(), len(rows), wrong.sum()) <= 0 or 2 * judged.sum() < len(judged):
        return None
    text = (
        f"Make {name!r} abstain on rows {candidate.condition}. It is overruled on {wrong[inside].sum():,.0f} of its "
        f"{counted(inside.sum(), 'vote')} there, and on {wrong[~inside].mean():.0%} of the others."
    )
    rule = next((each for each in case.sources or () if each.name == name and type(each) is Rule), None)
    toml = ""
    if isinstance(rule, Rule):
        toml = rule.with_unless(_brief(candidate.test, rule.condition.get("column", DEFAULT_COLUMN))).to_toml()
    examples = case.distinct(rows[inside & (wrong > 0)], _EXAMPLES)
    return Suggestion("unless", name, None, candidate.test, int(inside.sum()), text, toml, examples)


def precision_bound(right: Any, seen: Any) -> Any:
    """The lower end of Wilson's interval."""
    spread = _DEVIATIONS * np.sqrt(np.maximum(right * (seen - right), 0) / np.maximum(seen, 1) + _DEVIATIONS**2 / 4)
    return (right + _DEVIATIONS**2 / 2 - spread) / (seen + _DEVIATIONS**2)


def _new_rules(case: Case, candidates: Candidates) -> Iterator[Suggestion]:
    """Each covers rows that those before it leave. A class's turn comes by how few of its rows have been added."""
    search, added = _RuleSearch(case, candidates), np.zeros(len(case.votes.classes))
    open_classes = set(np.flatnonzero(search.balance).tolist())
    while open_classes and search.uncovered.any():
        code = min(open_classes, key=lambda code: (added[code] / search.balance[code], -search.balance[code]))
        if found := search.next_rule(code):
            added[code] += found.rows
            yield found
        else:
            open_classes.remove(code)


class _RuleSearch:
    def __init__(self, case: Case, candidates: Candidates) -> None:
        self.case, self.candidates, self.names = case, candidates, set(case.votes.sources)
        self.uncovered = ~case.votes.has_votes
        self.informed = case.votes.has_votes | case.known
        self.balance = case.best_guess[self.informed].sum(axis=0) / max(self.informed.sum(), 1)
        # Without a classifier, nothing is known about a row that has no votes.
        self.guessed = case.known | (case.labels.classifier is not None)

    def next_rule(self, code: int) -> Suggestion | None:
        right, searched = self.case.best_guess[:, code], self.candidates.searched
        doubted = self.uncovered * self.guessed * (1 - right)
        parts = np.column_stack([self.informed, self.informed * right, self.uncovered, doubted])
        gains = self._gain(code, *(parts[searched].T @ self.candidates.matrix))
        for candidate in self.candidates.best(np.arange(len(gains)), gains):
            sums = parts[candidate.holds].sum(axis=0)
            if self._gain(code, *sums) > 0:
                return self._accept(code, candidate, *sums[:3])
        return None

    def _gain(self, code: int, seen: Any, right: Any, new: Any, doubted: Any) -> Any:
        """A low estimate of the uncovered rows that a rule gets right, or 0 if it is not precise enough."""
        least = max(_LEAST_PRECISION, 1 - (1 - self.balance[code]) / _FEWER_ERRORS)
        precision = precision_bound(right, seen)
        return new * precision * ((precision >= least) & (new >= _LEAST_ROWS) & (doubted <= (1 - least) * new))

    def _accept(self, code: int, candidate: Candidate, seen: float, right: float, new: float) -> Suggestion:
        label, rows = self.case.votes.classes[code], np.flatnonzero(candidate.holds & self.uncovered)
        name = re.sub(r"\W+", "_", f"{label}_{candidate.condition.feature}")
        while name in self.names:
            name += "_2"
        self.names.add(name)
        self.uncovered = self.uncovered & ~candidate.holds
        text = (
            f"Add a rule that votes {label!r} on rows {candidate.condition}. It covers {counted(new, 'row')} without "
            f"votes, and agrees with {right:,.0f} of the {counted(seen, 'label')} elsewhere."
        )
        toml = Rule(name, label, **_brief(candidate.test, DEFAULT_COLUMN)).to_toml()
        examples = self.case.distinct(rows, _EXAMPLES)
        return Suggestion("rule", name, label, candidate.test, int(new), text, toml, examples)


def _brief(test: dict[str, Any], implied_column: str) -> dict[str, Any]:
    return {key: value for key, value in test.items() if (key, value) != ("column", implied_column)}
