"""Exceptions to rules, and disputes that only gold can settle.

The final labels nominate an exception, but cannot vouch for it: where two rules disagree, the classifier learns the
winner's keyword and then agrees with it. So an exception also needs evidence that owes nothing to the source that most
often opposes the rule there, nor to the condition: the remaining sources' votes, or on a row without any, naive Bayes
trained on the rows outside the condition. Gold that the search never saw has the last word.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from weaklabel.analysis.advice.candidates import MOST_KEYWORDS, CandidateRule, joined
from weaklabel.analysis.advice.evidence import AdviceEvidence, Suggestion, brief_condition
from weaklabel.analysis.binomial import wilson_lower_bound
from weaklabel.analysis.display.formatting import counted
from weaklabel.analysis.opposition import ROWS_TO_SETTLE, opposition
from weaklabel.analysis.subsets import accuracy_sentence, split_accuracy, weak_spots
from weaklabel.errors import WeaklabelError, listing
from weaklabel.features.conditions import Condition
from weaklabel.sources.conditions import DEFAULT_COLUMN, compile_condition
from weaklabel.sources.rows import as_rows
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right, names_class

_DEVIATIONS = 2.0
_SOURCES_TRIED = 12
_LEAST_CONTRAST = 0.5  # between the shares of a source's votes that are overruled inside a condition and outside it


class Dispute(NamedTuple):
    text: str
    rows: list[int]  # whose gold would settle it
    condition: Condition


def _gain(inside: ArrayLike, wrong_inside: ArrayLike, cast: ArrayLike, wrong: ArrayLike) -> np.ndarray:
    """A low estimate of the wrong votes that an exception removes, less the right ones.

    It is 0 unless most of the source's votes remain, and it does far better on those.
    """
    inside, wrong_inside, cast, wrong = map(np.asarray, (inside, wrong_inside, cast, wrong))
    contrast = wrong_inside / np.maximum(inside, 1) - (wrong - wrong_inside) / np.maximum(cast - inside, 1)
    gain = 2 * wrong_inside - inside - _DEVIATIONS * np.sqrt(inside)
    return np.where((2 * inside <= cast) & (contrast >= _LEAST_CONTRAST), gain, 0)


class ExceptionSearch:
    """Finds at most one exception for each source, and notes the disputes that it meets on the way."""

    def __init__(self, evidence: AdviceEvidence) -> None:
        self._evidence, self._data = evidence, evidence.data
        self._weak_spots = weak_spots(self._data)
        self._disputed: dict[tuple[int | None, Condition], dict[int, np.ndarray]] = {}  # each loser's rows
        self._losers: set[tuple[int | None, int]] = set()

    def exceptions(self) -> list[Suggestion]:
        """The largest first."""
        gains = self._gains()
        best = gains.max(axis=1).toarray().ravel() if gains.nnz else np.zeros(0)
        found = []
        for source in np.argsort(-best, kind="stable")[: min(np.count_nonzero(best > 0), _SOURCES_TRIED)]:
            own = slice(gains.indptr[source], gains.indptr[source + 1])
            found.append(self._exception(source, self._evidence.candidates.best(gains.indices[own], gains.data[own])))
        return sorted(filter(None, found), key=lambda suggestion: -len(suggestion.rows))

    def _gains(self) -> sparse.csr_array:
        """By source and condition."""
        candidates = self._evidence.candidates
        votes = self._data.packed_votes[candidates.searched]
        rows, sources = vote_rows(votes), vote_sources(votes)
        wrong = 1 - chance_right(votes, self._evidence.guess[candidates.searched])
        for source, inside in self._weak_spots.items():
            wrong[(sources == source) & inside[candidates.searched][rows]] = 1
        # One product counts both the votes and, in the imaginary part, the wrong ones.
        by_row = sparse.csr_array((1 + 1j * wrong, (rows, sources)), votes.shape, np.complex64)
        inside = sparse.csr_array(by_row.T @ candidates.matrix)
        totals = np.repeat(by_row.sum(axis=0), np.diff(inside.indptr))
        gains = sparse.csr_array(inside.real, copy=True)
        gains.data = _gain(inside.data.real, inside.data.imag, totals.real, totals.imag)
        return gains

    def _exception(self, source: int, candidates: Iterator[CandidateRule]) -> Suggestion | None:
        """Each condition has to earn its place on the votes that those before it leave."""
        rows, own = self._data.votes_of(source)
        wrong = 1 - chance_right(own, self._evidence.guess)
        if source in self._weak_spots:
            wrong = np.maximum(wrong, self._weak_spots[source][rows])
        chosen: list[CandidateRule] = []
        removed = np.zeros(len(rows), bool)
        refused = removed.copy()  # or one of many names for the same votes would get through by luck
        for candidate in candidates:
            inside = candidate.holds[rows] & ~removed
            if (
                candidate.can_join(chosen)
                and 2 * (removed | inside).sum() <= len(rows)
                and 2 * (refused & inside).sum() < inside.sum()
                and _gain(inside.sum(), wrong[inside].sum(), (~removed).sum(), wrong[~removed].sum()) > 0
                and not self._is_own_keyword(source, candidate, rows)
            ):
                if self._is_confirmed(source, candidate, rows[inside], own):
                    chosen.append(candidate)
                    removed |= inside
                else:
                    refused |= inside
            if len(chosen) == MOST_KEYWORDS:
                break
        return self._suggestion(source, chosen, rows[removed], own) if chosen else None

    def _suggestion(self, source: int, chosen: list[CandidateRule], rows: np.ndarray, own: Votes) -> Suggestion:
        data, name = self._data, self._data.source_index[source]
        words, condition = joined(chosen)
        split = split_accuracy(data, np.any([candidate.holds for candidate in chosen], axis=0)[None])
        sentences = [f"Make {name!r} abstain on rows {words}, where it has {counted(len(rows), 'vote')}."]
        # Unless gold or a subset has corrected the labels there, they follow the source in part, and flatter it.
        is_corrected = split.judged_inside[0, source] > 0 or any(region.changes_labels for region in data.regions)
        if is_corrected and split.inside[0, source] < 0.5:
            sentences.append(accuracy_sentence(split.inside[0, source], split.outside[0, source]))
        else:
            sentences.append("The other sources' votes or the rows' other words are against it there.")
        right, wrong = self._evidence.on_gold(rows, own)
        sentences += self._evidence.gold_sentences(wrong, right)

        rule, toml = data.rule_named(name), ""
        if rule is not None:
            toml = rule.with_unless(brief_condition(condition, rule.condition.get("column", DEFAULT_COLUMN))).to_toml()
        most_doubted = rows[np.argsort(chance_right(own[rows], self._evidence.guess[rows]), kind="stable")]
        return Suggestion("unless", name, None, condition, rows, " ".join(sentences), toml, data.distinct(most_doubted))

    def _is_own_keyword(self, source: int, candidate: CandidateRule, rows: np.ndarray) -> bool:
        """Whether the words are what sets the source off. Unless it is a rule, that shows only in its votes."""
        if "keywords" not in candidate.test:
            return False
        (term,), rule = candidate.test["keywords"], self._data.rule_named(self._data.source_index[source])
        if rule is None:
            return 2 * len(rows) < len(candidate.holds) and candidate.holds[rows].sum() == candidate.holds.sum()
        if any(term in keyword.casefold().split() for keyword in rule.condition.get("keywords", ())):
            return True
        with suppress(WeaklabelError):  # the rule may read other columns too
            return bool(compile_condition(rule.condition)(as_rows(pd.DataFrame({candidate.test["column"]: [term]})))[0])
        return False

    def _is_confirmed(self, source: int, candidate: CandidateRule, rows: np.ndarray, own: Votes) -> bool:
        """Whether something other than the labels shows the source to be wrong on these rows."""
        right, wrong = self._evidence.on_gold(rows, own)
        if right > wrong or wilson_lower_bound(wrong, right + wrong) >= 0.5:
            return wrong > right
        against = opposition(self._data.packed_votes[rows], source)
        opinion = self._evidence.blind_opinion(candidate.holds, rows)
        is_heard = (against.by_others != 0) | (opinion >= 0)
        is_against = np.where(against.by_others, against.by_others > 0, ~names_class(own[rows], opinion))
        if against.is_outvoted or wilson_lower_bound(is_against[is_heard].sum(), is_heard.sum()) > 0.5:
            return True

        winner, disputed = (against.rival, rows[against.by_rival]) if against.by_rival.mean() > 0.5 else (None, rows)
        is_weak_spot = source in self._weak_spots and self._weak_spots[source][rows].mean() > 0.5
        is_open = len(disputed) > ROWS_TO_SETTLE and not against.is_settled_by_gold(self._data.known[disputed])
        if (winner is not None or is_weak_spot) and is_open and (winner, source) not in self._losers:
            self._losers.add((winner, source))
            self._disputed.setdefault((winner, candidate.condition), {})[source] = disputed
        return False

    def disputes(self) -> Iterator[Dispute]:
        """Those that ``exceptions`` met, the largest first. Without a winner, the classifier doubts a source."""
        data, names = self._data, self._data.source_index
        largest_first = sorted(self._disputed.items(), key=lambda item: -sum(map(len, item[1].values())))
        for (winner, condition), losers in largest_first:
            rows = np.unique(np.concatenate(list(losers.values())))
            named = listing((names[source] for source in losers), _SOURCES_TRIED)
            if winner is None:
                charge = f"the classifier doubts {named}, but it learned from the same votes"
            else:
                charge = f"{names[winner]!r} votes against {named}, and the labels follow it"
            asked = data.without_gold(np.random.default_rng(0).permutation(rows), ROWS_TO_SETTLE).tolist()
            text = (
                f"On {counted(len(rows), 'row')} {condition}, {charge}. No other evidence settles it. "
                f"Gold on {len(asked)} of those rows would."
            )
            yield Dispute(text, asked, condition)
