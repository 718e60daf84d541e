"""Features of one or two spans in a text, for mention and relation tasks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, compress, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from weaklabel.errors import WeaklabelError
from weaklabel.features.privacy import may_keep, texts_needed
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.text.spans import Candidate, Spans, Words, tokens

_DISTANCES = (0, 1, 2, 4, 8, 16, 32)
_SHORT_GAP = 4  # a gap of so few words is also a feature as a whole
_SUFFIX = 4


@stored("span_features", "spans window names_")
class SpanFeatures(Saveable, TransformerMixin, BaseEstimator):
    """Describe one or two spans of a text, to classify a mention or a relation.

    The features are 0 or 1: each span's words and shape, the words around it, and the order, distance and words
    between two spans. Their names read as English, such as ``between: induced by``, so that they explain the subsets
    that they mark. As in ``DefaultFeatures``, only what several different texts have in common is kept.

    Parameters
    ----------
    spans : Spans
        Which columns hold the text and the spans' offsets.
    window : int, default=3
        The number of words on each side of a span that are read.

    Attributes
    ----------
    names_ : list of str
        The name of each feature.

    Examples
    --------
    >>> import pandas as pd
    >>> import weaklabel as wl
    >>> table = pd.DataFrame({"text": ["took aspirin", "took codeine"], "drug_start": 5, "drug_end": 12})
    >>> wl.SpanFeatures(wl.Spans("drug")).fit(table).names_
    ['before span: took', 'just before span: took', 'span shape: a']
    """

    def __init__(self, spans: Spans, *, window: int = 3) -> None:
        self.spans = spans
        self.window = window

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn which features exist.

        Parameters
        ----------
        X : data frame
            The training rows, with the text and the spans' offsets.
        y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        SpanFeatures
            This object, fitted.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> table = pd.DataFrame({"text": ["took aspirin", "took codeine"], "drug_start": 5, "drug_end": 12})
        >>> len(wl.SpanFeatures(wl.Spans("drug")).fit(table).names_)
        3
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_array:
        """Fit on a table and return its features, reading each row only once.

        Parameters
        ----------
        X : data frame
            The training rows, with the text and the spans' offsets.
        y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        sparse matrix of shape (rows, features)
            The same as ``fit(X).transform(X)``.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> table = pd.DataFrame({"text": ["took aspirin", "took codeine"], "drug_start": 5, "drug_end": 12})
        >>> wl.SpanFeatures(wl.Spans("drug")).fit_transform(table).shape
        (2, 3)
        """
        candidates = list(self.spans.candidates(X))
        described = [self._describe(candidate) for candidate in candidates]
        self.names_ = _common_names(described, [candidate.text for candidate in candidates])
        if not self.names_:
            raise WeaklabelError("No span feature occurs in several rows. Fit on more rows.")
        return self._matrix(described)

    def transform(self, X: Any) -> sparse.csr_array:
        """Compute the features of a table.

        Parameters
        ----------
        X : data frame
            Rows with the text and the spans' offsets.

        Returns
        -------
        sparse matrix of shape (rows, features)
            1 where a row has a feature.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> table = pd.DataFrame({"text": ["took aspirin", "took codeine"], "drug_start": 5, "drug_end": 12})
        >>> features = wl.SpanFeatures(wl.Spans("drug")).fit(table)
        >>> features.transform(table.assign(text="some heparin")[:1]).toarray().tolist()
        [[0.0, 0.0, 1.0]]
        """
        check_is_fitted(self)
        return self._matrix(map(self._describe, self.spans.candidates(X)))

    def _matrix(self, described: Iterable[set[str]]) -> sparse.csr_array:
        position = {name: column for column, name in enumerate(self.names_)}
        rows = [sorted(position[name] for name in row if name in position) for row in described]
        indices = np.fromiter((column for row in rows for column in row), np.int32)
        indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        return sparse.csr_array((np.ones(len(indices)), indices, indptr), shape=(len(rows), len(position)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column of the result of ``transform``.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        array of str
            The same names as ``names_``.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> table = pd.DataFrame({"text": ["took aspirin", "took codeine"], "drug_start": 5, "drug_end": 12})
        >>> wl.SpanFeatures(wl.Spans("drug")).fit(table).get_feature_names_out()[0]
        'before span: took'
        """
        check_is_fitted(self)
        return np.array(self.names_, dtype=object)

    def _describe(self, candidate: Candidate) -> set[str]:
        names = {name for span in range(len(candidate.offsets)) for name in _of_span(candidate, span, self.window)}
        return names.union(_of_pair(candidate)) if len(candidate.offsets) == 2 else names


def _common_names(described: list[set[str]], texts: list[str]) -> list[str]:
    """The features that a model may keep. A text with several candidates has several rows, but counts once."""
    names_in_text = defaultdict[str, set[str]](set)
    for text, names in zip(texts, described, strict=True):
        names_in_text[text.casefold()] |= names
    different_texts = Counter(chain.from_iterable(names_in_text.values()))
    rows = Counter(chain.from_iterable(described))
    repeated = sorted(name for name, count in rows.items() if count > 1)
    # The part before the colon is ours, and its digits are nobody's number.
    needed = texts_needed([name.partition(": ")[2] for name in repeated], len(texts))
    allowed = may_keep(
        [different_texts[name] for name in repeated], needed, [rows[name] for name in repeated], len(texts)
    )
    return list(compress(repeated, allowed))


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
