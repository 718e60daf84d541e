"""Exceptions to rules, new rules for the rows without votes, and disputes that only gold can settle.

The final labels nominate an edit, but cannot vouch for it: where two rules disagree, the classifier learns the winner's
keyword and then agrees with it. So an exception also needs evidence that owes nothing to the source that most often
opposes the rule there, nor to the condition: the remaining sources' votes, or on a row without any, naive Bayes trained
on the rows outside the condition. Gold that the search never saw has the last word.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.candidates import Candidate, Candidates, joined
from weaklabel.analysis.case import Case
from weaklabel.analysis.subsets import weak_spots
from weaklabel.analysis.wording import counted
from weaklabel.classifiers.self_training import hardened
from weaklabel.classifiers.socratic.subset import is_outvoted, opposition
from weaklabel.errors import WeaklabelError, listing
from weaklabel.features.conditions import Condition
from weaklabel.sources.conditions import DEFAULT_COLUMN, compile_condition
from weaklabel.sources.rows import as_rows
from weaklabel.sources.rules import Rule
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right, names_class

_DEVIATIONS = 2.0
_LEAST_ROWS, _EXAMPLES, _ROWS_TO_SETTLE = 5, 3, 8
_MOST_KEYWORDS, _SOURCES_TRIED = 8, 12
_LEAST_CONTRAST = 0.5  # between the shares of a source's votes that are overruled inside a condition and outside it
_LEAST_PRECISION = 0.7
_FEWER_ERRORS = 3  # times fewer than a rule that always votes for the class would make
_HELD_OUT_GOLD = 200  # rows; of any more, the search gets half
_SMOOTHING = 2.0  # rows of the usual class mix that naive Bayes adds to each condition's


class Suggestion(NamedTuple):
    kind: str  # "unless" or "rule"
    source: str
    label: Any
    condition: dict[str, Any]
    rows: int
    text: str
    toml: str
    examples: list[int]


class Dispute(NamedTuple):
    text: str
    rows: list[int]  # whose gold would settle it
    where: Condition


class Advice(NamedTuple):
    suggestions: pd.DataFrame
    disputes: list[Dispute]


def advise(case: Case, count: int) -> Advice:
    """Up to ``count`` exceptions, as many new rules, and as many disputes."""
    found: list[Suggestion] = []
    disputes: list[Dispute] = []
    if case.content is not None and count:
        grounds = _Grounds(case, Candidates(case.content))
        exceptions = _ExceptionSearch(grounds)
        found = [*islice(exceptions, count), *islice(_RuleSearch(grounds), count)]
        disputes = list(islice(exceptions.disputes(), count))
    return Advice(pd.DataFrame(found, columns=Suggestion._fields, dtype=object).astype({"rows": int}), disputes)


def precision_bound(right: Any, seen: Any) -> Any:
    """The lower end of Wilson's interval."""
    spread = _DEVIATIONS * np.sqrt(np.maximum(right * (seen - right), 0) / np.maximum(seen, 1) + _DEVIATIONS**2 / 4)
    return (right + _DEVIATIONS**2 / 2 - spread) / (seen + _DEVIATIONS**2)


class _Grounds:
    """What a search may go by, ``guess``, and the gold that is kept from it, ``held_out``."""

    def __init__(self, case: Case, candidates: Candidates) -> None:
        self.case, self.candidates = case, candidates
        known = np.random.default_rng(0).permutation(np.flatnonzero(case.known))
        self.seen = np.isin(np.arange(len(case.gold)), known[_HELD_OUT_GOLD::2])
        self.held_out = case.known & ~self.seen
        self.guess = hardened(case.labels.opinion)
        if len(known):
            self.guess[case.known] = hardened(case.held_out.final)
        self.guess[self.seen] = case.best_guess[self.seen]
        self.informed = case.votes.has_votes | self.seen
        by_votes = hardened(case.labels.of_label_model.proba) * case.votes.has_votes[:, None]
        self._by_votes = np.where(self.seen[:, None], self.guess, by_votes)[candidates.searched]

    def on_gold(self, rows: np.ndarray, own: Votes | int) -> tuple[int, int]:
        """How many of these rows' votes, a source's or all for one class, held-out gold finds right and wrong."""
        judged, gold = self.held_out[rows], self.case.gold[rows]
        right = names_class(own[rows], gold) if isinstance(own, Votes) else gold == own
        return int((judged & right).sum()), int((judged & ~right).sum())

    def gold_note(self, agreeing: int, others: int) -> str:
        if not agreeing + others:
            return " No gold row checks this." if self.held_out.any() else ""
        return f" Held-out gold agrees on {agreeing:,} of {counted(agreeing + others, 'row')}."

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


def _exception_gain(inside: Any, wrong_inside: Any, cast: Any, wrong: Any) -> Any:
    """A low estimate of the wrong votes that an exception removes, less the right ones.

    It is 0 unless most of the source's votes remain, and it does far better on those.
    """
    contrast = wrong_inside / np.maximum(inside, 1) - (wrong - wrong_inside) / np.maximum(cast - inside, 1)
    gain = 2 * wrong_inside - inside - _DEVIATIONS * np.sqrt(inside)
    return gain * ((2 * inside <= cast) & (contrast >= _LEAST_CONTRAST))


class _ExceptionSearch:
    """Yields at most one exception for each source, and notes the disputes that it meets on the way."""

    def __init__(self, grounds: _Grounds) -> None:
        self.grounds, self.case = grounds, grounds.case
        self._rules = {each.name: each for each in self.case.sources or () if type(each) is Rule}
        self._weak_spots = weak_spots(self.case)
        self._disputed: dict[tuple[int | None, Condition], dict[int, np.ndarray]] = {}  # each loser's rows
        self._losers: set[tuple[int | None, int]] = set()

    def __iter__(self) -> Iterator[Suggestion]:
        candidates = self.grounds.candidates
        votes = self.case.votes[candidates.searched]
        wrong = 1 - chance_right(votes, self.grounds.guess[candidates.searched])
        for source, inside in self._weak_spots.items():
            wrong[(vote_sources(votes) == source) & inside[candidates.searched][vote_rows(votes)]] = 1
        # One product counts both the votes and, in the imaginary part, the wrong ones.
        by_row = sparse.csr_array((1 + 1j * wrong, (vote_rows(votes), vote_sources(votes))), votes.shape, np.complex64)
        inside = sparse.csr_array(by_row.T @ candidates.matrix)
        totals = np.repeat(by_row.sum(axis=0), np.diff(inside.indptr))
        gains = sparse.csr_array(inside.real, copy=True)
        gains.data = _exception_gain(inside.data.real, inside.data.imag, totals.real, totals.imag)
        best = gains.max(axis=1).toarray().ravel() if gains.nnz else np.zeros(0)
        found = []
        for source in np.argsort(-best, kind="stable")[: min(np.count_nonzero(best > 0), _SOURCES_TRIED)]:
            own = slice(gains.indptr[source], gains.indptr[source + 1])
            found.append(self._exception(source, candidates.best(gains.indices[own], gains.data[own])))
        return iter(sorted(filter(None, found), key=lambda suggestion: -suggestion.rows))

    def _exception(self, source: int, candidates: Iterator[Candidate]) -> Suggestion | None:
        """Each condition has to earn its place on the votes that those before it leave."""
        (rows, own), name = self.case.votes_of(source), self.case.votes.sources[source]
        overruled, removed = 1 - chance_right(own, self.grounds.guess), np.zeros(len(rows), bool)
        wrong = np.maximum(overruled, self._weak_spots[source][rows]) if source in self._weak_spots else overruled
        chosen: list[Candidate] = []
        refused = removed.copy()  # or one of many names for the same votes would get through by luck
        for candidate in candidates:
            inside = candidate.holds[rows] & ~removed
            if (
                candidate.can_join(chosen)
                and 2 * (removed | inside).sum() <= len(rows)
                and 2 * (refused & inside).sum() < inside.sum()
                and _exception_gain(inside.sum(), wrong[inside].sum(), (~removed).sum(), wrong[~removed].sum()) > 0
                and not self._is_own_keyword(name, candidate, rows)
            ):
                if self._is_confirmed(source, candidate, rows[inside], own):
                    chosen, removed = [*chosen, candidate], removed | inside
                else:
                    refused |= inside
            if len(chosen) == _MOST_KEYWORDS:
                break
        return self._suggestion(name, chosen, rows, own, removed) if chosen else None

    def _suggestion(
        self, name: str, chosen: list[Candidate], rows: np.ndarray, own: Votes, removed: np.ndarray
    ) -> Suggestion:
        (words, test), wrong = joined(chosen), 1 - chance_right(own, self.grounds.guess)
        text = f"Make {name!r} abstain on rows {words}, where it has {counted(removed.sum(), 'vote')}."
        if wrong[removed].mean() <= 0.5:  # a subset pointed here
            text += " The labels mostly follow it there, but the other evidence is against it."
        else:
            text += (
                f" The labels overrule {wrong[removed].sum():,.0f} of them, and {wrong[~removed].sum():,.0f} of its "
                f"other {(~removed).sum():,}."
            )
        text += self.grounds.gold_note(*self.grounds.on_gold(rows[removed], own)[::-1])
        rule = self._rules.get(name)
        toml = rule.with_unless(_brief(test, rule.condition.get("column", DEFAULT_COLUMN))).to_toml() if rule else ""
        examples = self.case.distinct(rows[removed][np.argsort(-wrong[removed], kind="stable")], _EXAMPLES)
        return Suggestion("unless", name, None, test, int(removed.sum()), text, toml, examples)

    def _is_own_keyword(self, name: str, candidate: Candidate, rows: np.ndarray) -> bool:
        """Whether the words are what sets the source off. Unless it is a rule, that shows only in its votes."""
        if "keywords" not in candidate.test:
            return False
        (term,), rule = candidate.test["keywords"], self._rules.get(name)
        if rule is None:
            return 2 * len(rows) < len(candidate.holds) and candidate.holds[rows].sum() == candidate.holds.sum()
        if any(term in keyword.casefold().split() for keyword in rule.condition.get("keywords", ())):
            return True
        with suppress(WeaklabelError):  # the rule may read other columns too
            return bool(compile_condition(rule.condition)(as_rows(pd.DataFrame({candidate.test["column"]: [term]})))[0])
        return False

    def _is_confirmed(self, source: int, candidate: Candidate, rows: np.ndarray, own: Votes) -> bool:
        right, wrong = self.grounds.on_gold(rows, own)
        if right > wrong or precision_bound(wrong, right + wrong) >= 0.5:
            return wrong > right
        rival, opposed, others = opposition(self.case.votes[rows], source)
        opinion = self.grounds.blind_opinion(candidate.holds, rows)
        against, heard = np.where(others, others > 0, ~names_class(own[rows], opinion)), (others != 0) | (opinion >= 0)
        if is_outvoted(others) or precision_bound(against[heard].sum(), heard.sum()) > 0.5:
            return True
        winner, disputed = (rival, rows[opposed]) if opposed.mean() > 0.5 else (None, rows)
        is_told = winner is not None or (source in self._weak_spots and self._weak_spots[source][rows].mean() > 0.5)
        if is_told and len(disputed) > _ROWS_TO_SETTLE > right + wrong and (winner, source) not in self._losers:
            self._losers.add((winner, source))
            self._disputed.setdefault((winner, candidate.condition), {})[source] = disputed
        return False

    def disputes(self) -> Iterator[Dispute]:
        """The largest first. Without a winner, it is the classifier that doubts a source."""
        names, largest = self.case.votes.sources, lambda item: -sum(map(len, item[1].values()))
        for (winner, condition), losers in sorted(self._disputed.items(), key=largest):
            rows = np.unique(np.concatenate(list(losers.values())))
            named = listing((names[at] for at in losers), _SOURCES_TRIED)
            charge = f"the classifier doubts {named}. It learned from the same votes, though,"
            if winner is not None:
                charge = (
                    f"{names[winner]!r} votes against {named}, and the labels follow it. "
                    "That is one source's word against another's,"
                )
            text = (
                f"On {counted(len(rows), 'row')} {condition}, {charge} and no other evidence settles it. "
                "Gold on these rows would: put it in a column, and pass that as --gold."
            )
            unknown = np.random.default_rng(0).permutation(rows[~self.case.known[rows]])
            yield Dispute(text, self.case.distinct(unknown, _ROWS_TO_SETTLE), condition)


class _RuleSearch:
    """Yields rules that each cover rows which those before it leave."""

    def __init__(self, grounds: _Grounds) -> None:
        self.grounds, self.case, self.names = grounds, grounds.case, set(grounds.case.votes.sources)
        self.uncovered = ~self.case.votes.has_votes
        self.balance = grounds.guess[grounds.informed].sum(axis=0) / max(grounds.informed.sum(), 1)
        # Without a classifier, nothing is known about a row that has no votes.
        self.guessed = grounds.seen | (self.case.labels.classifier is not None)

    def __iter__(self) -> Iterator[Suggestion]:
        """A class's turn comes by how few of its rows have been added."""
        added, open_classes = np.zeros(len(self.balance)), set(np.flatnonzero(self.balance).tolist())
        while open_classes and self.uncovered.any():
            code = min(open_classes, key=lambda code: (added[code] / self.balance[code], -self.balance[code]))
            if chosen := self._conditions(code):
                found = self._accept(code, chosen)
                added[code] += found.rows
                yield found
            else:
                open_classes.remove(code)

    def _conditions(self, code: int) -> list[Candidate]:
        candidates, informed, right = self.grounds.candidates, self.grounds.informed, self.grounds.guess[:, code]
        doubted = self.uncovered * self.guessed * (1 - right)
        parts = np.column_stack([informed, informed * right, self.uncovered, doubted])
        gains = self._gain(code, *(parts[candidates.searched].T @ candidates.matrix))
        chosen: list[Candidate] = []
        for candidate in candidates.best(np.arange(len(gains)), gains):
            agreeing, others = self.grounds.on_gold(np.flatnonzero(candidate.holds), code)
            is_vetoed = agreeing < _LEAST_PRECISION * (agreeing + others)
            if candidate.can_join(chosen) and not is_vetoed and self._gain(code, *parts[candidate.holds].sum(axis=0)):
                chosen.append(candidate)
                parts[candidate.holds, 2:] = 0
            if len(chosen) == _MOST_KEYWORDS:
                break
        return chosen

    def _gain(self, code: int, seen: Any, right: Any, new: Any, doubted: Any) -> Any:
        """A low estimate of the uncovered rows that a rule gets right, or 0 if it is not precise enough."""
        least = max(_LEAST_PRECISION, 1 - (1 - self.balance[code]) / _FEWER_ERRORS)
        precision = precision_bound(right, seen)
        return new * precision * ((precision >= least) & (new >= _LEAST_ROWS) & (doubted <= (1 - least) * new))

    def _accept(self, code: int, chosen: list[Candidate]) -> Suggestion:
        label, (words, test) = self.case.votes.classes[code], joined(chosen)
        holds = np.any([candidate.holds for candidate in chosen], axis=0)
        rows, labelled = np.flatnonzero(holds & self.uncovered), holds & self.grounds.informed
        name = re.sub(r"\W+", "_", f"{label}_{chosen[0].condition.feature}")
        while name in self.names:
            name += "_2"
        self.names.add(name)
        self.uncovered = self.uncovered & ~holds
        text = (
            f"Add a rule that votes {label!r} on rows {words}. It covers {counted(len(rows), 'row')} without votes, "
            f"and agrees with {self.grounds.guess[labelled, code].sum():,.0f} of the "
            f"{counted(labelled.sum(), 'label')} elsewhere."
            f"{self.grounds.gold_note(*self.grounds.on_gold(np.flatnonzero(holds), code))}"
        )
        toml = Rule(name, label, **_brief(test, DEFAULT_COLUMN)).to_toml()
        return Suggestion("rule", name, label, test, len(rows), text, toml, self.case.distinct(rows, _EXAMPLES))


def _brief(test: dict[str, Any], implied_column: str) -> dict[str, Any]:
    return {key: value for key, value in test.items() if (key, value) != ("column", implied_column)}
