"""Features of one or two spans in a text, for mention and relation tasks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from weaklabel.errors import WeaklabelError
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.text.spans import Candidate, Spans, Words, tokens

_DISTANCES = (0, 1, 2, 4, 8, 16, 32)
_SHORT_GAP = 4  # a gap of so few words is also a feature as a whole
_SUFFIX = 4
_MIN_ROWS = 2


@stored("span_features", "spans window names_")
class SpanFeatures(Saveable, TransformerMixin, BaseEstimator):
    """Sparse 0/1 features: each span's words, shape and windows, and the order, distance and words between two.

    ``window`` is the number of words on each side of a span. A feature of a single training row is dropped. The
    names read as English, such as ``between: induced by``, so that they explain the subsets they mark.
    """

    def __init__(self, spans: Spans, *, window: int = 3) -> None:
        self.spans = spans
        self.window = window

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn which features exist from a table."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_array:
        described = list(self._describe(X))
        counts = Counter(name for row in described for name in row)
        self.names_ = sorted(name for name, count in counts.items() if count >= _MIN_ROWS)
        if not self.names_:
            raise WeaklabelError(f"No span feature occurs in {_MIN_ROWS} rows or more. Fit on more rows.")
        return self._matrix(described)

    def transform(self, X: Any) -> sparse.csr_array:
        """The features of a table, shape (rows, features)."""
        check_is_fitted(self)
        return self._matrix(self._describe(X))

    def _matrix(self, described: Iterable[set[str]]) -> sparse.csr_array:
        position = {name: column for column, name in enumerate(self.names_)}
        rows = [sorted(position[name] for name in row if name in position) for row in described]
        indices = np.fromiter((column for row in rows for column in row), np.int32)
        indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        return sparse.csr_array((np.ones(len(indices)), indices, indptr), shape=(len(rows), len(position)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.names_, dtype=object)

    def _describe(self, table: Any) -> Iterator[set[str]]:
        for candidate in self.spans.candidates(table):
            names = {name for span in range(len(candidate.offsets)) for name in _of_span(candidate, span, self.window)}
            yield names.union(_of_pair(candidate)) if len(candidate.offsets) == 2 else names


def _of_span(candidate: Candidate, span: int, window: int) -> Iterator[str]:
    name = "span" if len(candidate.offsets) == 1 else f"span {span + 1}"
    mention = candidate.mentions[span]
    words, before, after = tokens(mention), candidate.before(window, span), candidate.after(window, span)
    yield f"{name} is: {' '.join(words)}"
    yield f"{name} ends in: {mention.casefold()[-_SUFFIX:]}"
    yield f"{name} shape: {_shape(mention)}"
    yield from (f"in {name}: {gram}" for gram in _grams(words))
    yield from (f"before {name}: {gram}" for gram in _grams(before))
    yield from (f"after {name}: {gram}" for gram in _grams(after))
    yield from (f"just before {name}: {word}" for word in before[-1:])
    yield from (f"just after {name}: {word}" for word in after[:1])


def _of_pair(candidate: Candidate) -> Iterator[str]:
    first, second = (1, 2) if candidate.in_order else (2, 1)
    yield f"order: span {first} first"
    yield from (f"distance <= {most}" for most in _DISTANCES if candidate.distance <= most)
    yield from (f"between: {gram}" for gram in _grams(candidate.between))
    if candidate.distance <= _SHORT_GAP:
        yield " ".join(["pattern:", f"<{first}>", *candidate.between, f"<{second}>"])


def _grams(words: Words) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


def _shape(mention: str) -> str:
    """Runs of capitals, small letters and digits, as in "A0A a" for "G6PD deficiency"."""
    kinds = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in mention)
    return re.sub(r"(.)\1+", r"\1", kinds)
