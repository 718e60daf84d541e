"""What is reported about a latent subset, and how it is put into numbers and words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.features.conditions import Condition, Cuts, condition_of
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Matrix, Samples, is_numeric
from weaklabel.features.text import TextColumn
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, named_classes, only_votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right

_LEAST_CHANGE, _LEAST_VOTES = 0.2, 30
_EXAMPLES, _WORDS, _TEXTS_READ = 5, 6, 20_000
_DEVIATIONS = 3.0  # many conditions are tried


@stored("subset", "condition rows sources votes_inside accuracy_inside accuracy_outside examples words rival repeats")
@dataclass(frozen=True, eq=False, repr=False)
class Subset:
    """Rows on which the sources are more or less accurate than elsewhere.

    ``votes_inside`` and the two estimated accuracies have a value per source, in the order of ``sources``; an accuracy
    is NaN where the source casts no vote. ``examples`` holds the positions of typical training rows, and ``words`` the
    words typical of a subset that an unnamed number, such as an embedding's, marks.
    """

    condition: Condition
    rows: int
    sources: tuple[str, ...]
    votes_inside: np.ndarray
    accuracy_inside: np.ndarray
    accuracy_outside: np.ndarray
    examples: np.ndarray
    words: tuple[str, ...] = ()
    rival: str = ""  # the one source on whose word the change in ``most_changed`` rests, if there is no other evidence
    repeats: int = -1  # the position of an earlier subset that tells the same of the same votes

    @property
    def most_changed(self) -> int | None:
        """The source whose accuracy differs most surely here. A fall counts double, as it can be mended."""
        change = np.nan_to_num(self.accuracy_inside - self.accuracy_outside)
        telling = (np.abs(change) >= _LEAST_CHANGE) & (self.votes_inside >= _LEAST_VOTES)
        evidence = np.maximum(change, -2 * change) * np.sqrt(self.votes_inside) * telling
        return int(evidence.argmax()) if evidence.max() > 0 else None

    @property
    def feature(self) -> str | int:
        """The term of a text; otherwise the column's name, or its position where there are no names."""
        return self.condition.feature

    @property
    def description(self) -> str:
        """Words that follow "the rows", such as "containing 'song'"."""
        typical = f" (typical words: {', '.join(self.words)})" if self.words else ""
        return f"{self.condition}{typical}"

    def __repr__(self) -> str:
        return f"<Subset: {self.rows:,} rows {self.description}>"


def describe(
    cuts: Cuts, matrix: Matrix, features: Any, rows: Samples, votes: Votes, labels: np.ndarray, marked_rows: Any = None
) -> list[Subset]:
    """One ``Subset`` per cut of ``matrix``, which ``features`` made of ``marked_rows``, by default ``rows``.

    Everything covers the training rows, in order.
    """
    if len(cuts) and not isinstance(matrix, np.ndarray):
        matrix = matrix.tocsc()  # it is read a column at a time
    subsets, marks = [], cuts.apply(matrix).toarray()
    right = chance_right(votes, labels)
    wrong = np.bincount(vote_rows(votes), 1 - right, len(votes))
    for index, mark in enumerate(marks.T):
        condition = condition_of(cuts, index, matrix, features, rows if marked_rows is None else marked_rows)
        is_named = isinstance(features, DefaultFeatures) and not isinstance(condition.column, int)
        is_plain, column = is_named or condition.operator == "present", int(cuts.columns[index])
        values = matrix[:, column] if isinstance(matrix, np.ndarray) else matrix[:, [column]].toarray()[:, 0]
        groups, size = 2 * vote_sources(votes) + mark[vote_rows(votes)], 2 * len(votes.sources)
        cast = np.bincount(groups, minlength=size)
        accuracy = np.bincount(groups, right, size) / np.where(cast, cast, np.nan)
        # A term is best shown where sources fail on it, and an opaque number where it is most extreme.
        typical = wrong if is_plain else (-values if cuts.below[index] else values)
        inside = np.flatnonzero(mark)
        examples = inside[np.lexsort((-typical[inside], ~votes.has_votes[inside]))[:_EXAMPLES]]
        words = () if is_plain else typical_words(rows, mark)
        subsets.append(
            Subset(condition, len(inside), votes.sources, cast[1::2], accuracy[1::2], accuracy[::2], examples, words)
        )
    return list(_compared(subsets, marks, votes))


def _compared(subsets: list[Subset], marks: np.ndarray, votes: Votes) -> Iterator[Subset]:
    """Note which subsets repeat an earlier one, and which rest on the word of one other source."""
    told: dict[int, tuple[int, np.ndarray]] = {}
    for number, (subset, mark) in enumerate(zip(subsets, marks.T, strict=True)):
        if (source := subset.most_changed) is not None:
            rows = vote_rows(votes)[vote_sources(votes) == source]
            rows = rows[mark[rows]]
            rival, opposed, others = opposition(votes[rows], source)
            has_fallen = subset.accuracy_inside[source] < subset.accuracy_outside[source]
            if has_fallen and opposed.mean() > 0.5 and not is_outvoted(others):
                subset = replace(subset, rival=votes.sources[rival])
            for earlier, (its_source, its_rows) in told.items():
                if its_source == source and 2 * np.isin(rows, its_rows).sum() > min(len(rows), len(its_rows)):
                    subset = replace(subset, repeats=earlier)
                    break
            else:
                told[number] = source, rows
        yield subset


def opposition(votes: Votes, source: int) -> tuple[int, np.ndarray, np.ndarray]:
    """Who votes against a source, on rows that all have its vote: those who name none of its classes.

    Returns the source that does so most often, the rows on which it does, and for each row whether the remaining
    sources are mostly against it (1), for it (-1) or neither (0).
    """
    rows, sources = vote_rows(votes), vote_sources(votes)
    against = chance_right(votes, named_classes(only_votes(votes, sources == source)).toarray()) == 0
    rival = int(np.bincount(sources[against], minlength=1).argmax())
    is_rival = (sources == rival) & against.any()
    rest = (sources != source) & ~is_rival
    opposed = np.bincount(rows[is_rival & against], minlength=len(votes)) > 0
    return rival, opposed, np.sign(np.bincount(rows[rest], 2 * against[rest] - 1, len(votes)))


def is_outvoted(others: np.ndarray) -> bool:
    """A sign test of whether the remaining sources, as ``opposition`` gives them, settle it by themselves."""
    return bool(others.sum() > _DEVIATIONS * np.sqrt(np.abs(others).sum()))


def typical_words(rows: Any, mark: np.ndarray) -> tuple[str, ...]:
    """The words most over-represented in the marked rows, if the rows have text."""
    if isinstance(rows, pd.DataFrame):
        columns = [column for _, column in rows.items() if pd.api.types.is_string_dtype(column.dropna())]
        rows = max(columns, key=lambda column: column.str.len().sum()).to_numpy(object) if columns else np.empty(0)
    if is_numeric(rows) or rows.ndim != 1 or not any(isinstance(row, str) for row in rows[:100]):
        return ()
    step = len(rows) // _TEXTS_READ + 1
    texts, mark = rows[::step], mark[::step]
    terms = TextColumn.learn(texts)
    present = (terms.encode(texts) > 0).astype(float)
    expected = present.sum(axis=0) * mark.mean()
    excess = (present.T @ mark - expected) / np.sqrt(expected + 1)
    ranked = (terms.term(index) for index in np.argsort(-excess, kind="stable")[: 20 * _WORDS] if excess[index] > 1)
    return tuple(term for term in ranked if " " not in term and any(map(str.isalpha, term)))[:_WORDS]
