"""What is reported about a latent subset, and how it is put into numbers and words."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin

from weaklabel.classifiers.socratic.difference import is_telling
from weaklabel.classifiers.socratic.marking import Marked, Marking
from weaklabel.features.conditions import Condition, condition_of
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Samples, dense, is_numeric
from weaklabel.features.text import TextColumn
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right

_EXAMPLES = 5
_WORDS = 6
_TEXTS_READ = 3_000


@stored(
    "subset", "condition rows sources votes_inside accuracy_inside accuracy_outside examples words name changes_labels"
)
@dataclass(frozen=True, eq=False, repr=False)
class Subset:
    """Rows on which some sources are more or less accurate than elsewhere.

    Attributes
    ----------
    condition : Condition or None
        The test that marks the rows, with a ``column``, an ``operator`` and a ``value``. A cluster has none, and
        neither has a subset that you named.
    name : str
        The name of such a subset.
    changes_labels : bool
        Whether the subset changes any source's weight. If not, it is only a place to check.
    rows : int
        The number of training rows in it.
    sources : tuple of str
        The sources, in the order of the next three attributes.
    votes_inside, accuracy_inside, accuracy_outside : ndarray of shape (n_sources,)
        Each source's votes in the subset, and its agreement with the final labels there and elsewhere.
    examples : ndarray
        The positions of up to five typical training rows.
    words : tuple of str
        The words that are typical of a cluster, or of a subset that an unnamed number marks.
    """

    condition: Condition | None
    rows: int
    sources: tuple[str, ...]
    votes_inside: np.ndarray
    accuracy_inside: np.ndarray
    accuracy_outside: np.ndarray
    examples: np.ndarray
    words: tuple[str, ...] = ()
    name: str = ""
    changes_labels: bool = True

    @property
    def feature(self) -> str | int:
        """The term of a text, a column's name or position, or else the subset's name."""
        return self.name if self.condition is None else self.condition.feature

    @property
    def description(self) -> str:
        """Words that follow "the rows", such as "containing 'song'"."""
        typical = f" (typical words: {', '.join(self.words)})" if self.words else ""
        return f"{f'in {self.name}' if self.condition is None else self.condition}{typical}"

    def __repr__(self) -> str:
        return f"<Subset: {self.rows:,} rows {self.description}>"


class _Appearance(NamedTuple):
    """How a person would recognise a subset."""

    condition: Condition | None
    name: str = ""
    typicality: np.ndarray | None = None  # of each row, where the condition itself means nothing to a reader


@dataclass(frozen=True)
class Describer:
    """Everything covers the training rows, in the caller's order."""

    rows: Samples
    votes: Votes
    labels: np.ndarray
    marked: Marked
    cut_features: TransformerMixin  # made the matrix that the cuts go through
    cut_rows: Samples  # from these

    def subsets(self, marking: Marking, marks: np.ndarray, changes_labels: list[bool]) -> list[Subset]:
        right = chance_right(self.votes, self.labels)
        wrong_votes = np.bincount(vote_rows(self.votes), 1 - right, len(self.votes))
        subsets = []
        for appearance, mark, changes in zip(self._appearances(marking), marks.T, changes_labels, strict=True):
            sides, size = 2 * vote_sources(self.votes) + mark[vote_rows(self.votes)], 2 * len(self.votes.sources)
            cast = np.bincount(sides, minlength=size)
            accuracy = np.bincount(sides, right, size) / np.where(cast, cast, np.nan)

            # A plain condition is best shown where sources fail on it.
            inside, is_plain = np.flatnonzero(mark), appearance.typicality is None
            typicality = wrong_votes if appearance.typicality is None else appearance.typicality
            examples = inside[np.lexsort((-typicality[inside], ~self.votes.has_votes[inside]))[:_EXAMPLES]]
            words = () if is_plain else self._typical_words(mark)
            figures = len(inside), self.votes.sources, cast[1::2], accuracy[1::2], accuracy[::2]
            subsets.append(Subset(appearance.condition, *figures, examples, words, appearance.name, changes))
        return subsets

    def _appearances(self, marking: Marking) -> list[_Appearance]:
        appearances = [self._cut_appearance(marking, index) for index in range(len(marking.cuts))]
        if marking.clusters is not None:
            closeness = self.marked.matrix @ marking.clusters.coefficients
            appearances += [
                _Appearance(None, marking.clusters.name(at), closeness[:, at]) for at in marking.cluster_numbers
            ]
        for column, value in marking.given:
            if value is None:
                appearances.append(_Appearance(None, repr(column)))
            else:
                condition = Condition(column, "==", value) if value else Condition(column, "missing")
                appearances.append(_Appearance(condition))
        return [appearances[at] for at in marking.in_turn]

    def _cut_appearance(self, marking: Marking, index: int) -> _Appearance:
        cuts, matrix = marking.cuts, self.marked.cut_matrix
        condition = condition_of(cuts, index, matrix, self.cut_features, self.cut_rows)
        is_named = isinstance(self.cut_features, DefaultFeatures) and not isinstance(condition.column, int)
        if is_named or condition.operator == "present":
            return _Appearance(condition)
        values = dense(matrix[:, [int(cuts.columns[index])]])[:, 0]
        return _Appearance(condition, typicality=-values if cuts.below[index] else values)

    @cached_property
    def _terms(self) -> tuple[TextColumn, sparse.csr_array, slice] | None:
        """The terms of a sample of the longest column of text, where they occur, and that sample's rows."""
        rows = self.rows
        if isinstance(rows, pd.DataFrame):
            columns = [column for _, column in rows.items() if pd.api.types.is_string_dtype(column.dropna())]
            rows = max(columns, key=lambda column: column.str.len().sum()).to_numpy(object) if columns else np.empty(0)
        if is_numeric(rows) or rows.ndim != 1 or not any(isinstance(row, str) for row in rows[:100]):
            return None
        sampled = slice(None, None, len(rows) // _TEXTS_READ + 1)
        terms, matrix = TextColumn.learn_and_encode(rows[sampled])
        return terms, (matrix > 0).astype(float), sampled

    def _typical_words(self, mark: np.ndarray) -> tuple[str, ...]:
        """The words most over-represented in the marked rows, if the rows have text."""
        if self._terms is None:
            return ()
        terms, present, sampled = self._terms
        expected = present.sum(axis=0) * mark[sampled].mean()
        excess = (present.T @ mark[sampled] - expected) / np.sqrt(expected + 1)
        ranked = (terms.term(at) for at in np.argsort(-excess, kind="stable")[: 40 * _WORDS] if excess[at] > 1)
        return tuple(term for term in ranked if " " not in term and is_telling(term))[:_WORDS]
