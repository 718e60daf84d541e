"""TF-IDF over the words, signs and pairs of a text in any script, and over pieces of its words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.features.tokens import Tokens, running_total, tokenise
from weaklabel.io.fields import stored

MOST_TERMS = 100_000
FRAGMENT_WEIGHT = 0.7  # beside whole words
FRAGMENT_SIZES = (3, 4)
_FEW_TEXTS = 100  # with fewer, terms seen once are most of what there is to learn from


def _term_keys(tokens: Tokens, known: np.ndarray, vocabulary: int) -> np.ndarray:
    """For each token, its key and that of the pair that it ends, or -1; shape (tokens, 2).

    ``known`` holds each distinct word's position in the vocabulary, or -1.
    """
    keys = np.full((len(tokens.positions) + 1, 2), -1)
    keys[:-1, 0] = words = known[tokens.positions]
    keys[1:-1, 1] = np.where((words[:-1] >= 0) & (words[1:] >= 0), (words[:-1] + 1) * vocabulary + words[1:], -1)
    keys[tokens.starts, 1] = -1  # no pair spans two texts
    return keys[:-1]


def _counts(columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    """How often each row names each column. A row's entries begin at its start; those of -1 are left out."""
    kept = np.flatnonzero(columns >= 0)
    index = np.int32 if len(kept) < 2**31 else np.int64
    parts = np.ones(len(kept), np.float32), columns[kept].astype(index), kept.searchsorted(starts).astype(index)
    matrix = sparse.csr_array(parts, (len(starts) - 1, width))
    matrix.sum_duplicates()
    return matrix


def _positions(words: Any, position: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(position.get, words, repeat(-1)), np.int64)


def _numbered(words: list[str]) -> dict[str, int]:
    return dict(zip(words, range(len(words)), strict=True))


def _idf(seen_in: np.ndarray, texts: int) -> np.ndarray:
    return (1 + np.log((1 + texts) / (1 + seen_in))).astype(np.float32)


def _weighted(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Rows of unit length, in place."""
    values, sizes = (1 + np.log(counts.data)) * idf[counts.indices], np.diff(counts.indptr)
    squares = np.add.reduceat(np.square(values), counts.indptr[:-1][sizes > 0], dtype=float)
    np.divide(values, np.repeat(np.sqrt(squares), sizes[sizes > 0]), out=counts.data)
    return counts


@stored("text_column", "words keys idf")
@dataclass(eq=False)
class TextColumn:
    """A term's key is a position in ``words``, or ``(first + 1) * len(words) + second`` for a pair."""

    words: list[str]
    keys: np.ndarray
    idf: np.ndarray

    @classmethod
    def learn(cls, values: Any) -> Self:
        tokens = tokenise(values)
        least = 2 if len(values) >= _FEW_TEXTS else 1
        seen = np.bincount(tokens.positions, minlength=len(tokens.words))
        order = np.array(sorted(np.flatnonzero(seen >= least).tolist(), key=tokens.words.__getitem__), int)
        common = order[_largest(seen[order], least)]
        renumbered = np.full(len(seen), -1)
        renumbered[common] = np.arange(len(common))
        keys = _term_keys(tokens, renumbered, len(common)).ravel()
        # A key that occurs too seldom in all cannot be in enough texts, and most pairs are such.
        distinct, times = np.unique(keys, return_counts=True)
        distinct = distinct[(times >= least) & (distinct >= 0)]
        counts = _counts(pd.Index(distinct).get_indexer(keys), 2 * tokens.starts, len(distinct))
        texts = np.bincount(counts.indices, minlength=len(distinct))
        kept = _largest(texts, least)
        return cls([tokens.words[at] for at in common], distinct[kept], _idf(texts[kept], len(values)))

    @property
    def width(self) -> int:
        return len(self.keys)

    @cached_property
    def _lookups(self) -> tuple[dict[str, int], pd.Index]:
        return _numbered(self.words), pd.Index(self.keys)

    def encode(self, values: Any) -> sparse.csr_array:
        """Rows of unit length."""
        tokens, (word_index, key_index) = tokenise(values), self._lookups
        keys = _term_keys(tokens, _positions(tokens.words, word_index), len(self.words))
        return _weighted(_counts(key_index.get_indexer(keys.ravel()), 2 * tokens.starts, self.width), self.idf)

    def term(self, index: int) -> str:
        first, last = divmod(int(self.keys[index]), len(self.words))
        return f"{self.words[first - 1]} {self.words[last]}" if first else self.words[last]

    def names(self, column: str) -> list[str]:
        return [f"{column}: {self.term(index)}" for index in range(self.width)]


def _largest(counts: np.ndarray, least: int) -> np.ndarray:
    """The positions, ascending, of the largest counts that reach ``least``."""
    order = np.argsort(-counts, kind="stable")[:MOST_TERMS]
    return np.sort(order[counts[order] >= least])


def _pieces(words: list[str]) -> list[list[str]]:
    padded = (f" {word.lower()} " for word in words)
    return [[word[at : at + size] for size in FRAGMENT_SIZES for at in range(len(word) - size + 1)] for word in padded]


def _piece_counts(tokens: Tokens, pieces: list[list[str]], position: dict[str, int]) -> sparse.csr_array:
    """``pieces`` has those of each distinct word, so that a word is cut up once."""
    columns, starts = _positions(chain.from_iterable(pieces), position), running_total(list(map(len, pieces)))
    counts = _counts(tokens.positions, tokens.starts, len(pieces)) @ _counts(columns, starts, len(position))
    counts.sort_indices()  # so that a row's sum rounds the same way in any batch
    return counts


@stored("fragments", "pieces idf")
@dataclass(frozen=True, eq=False)
class Fragments:
    """TF-IDF over runs of three and four characters, which link inflections and misspellings when text is scarce."""

    pieces: list[str]
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Any) -> Self:
        tokens = tokenise(texts)
        pieces = _pieces(tokens.words)
        distinct = sorted({" . ", *chain.from_iterable(pieces)})  # never empty
        seen = np.bincount(_piece_counts(tokens, pieces, _numbered(distinct)).indices, minlength=len(distinct))
        kept = np.sort(np.argsort(-seen, kind="stable")[: np.clip(np.count_nonzero(seen > 1), 1, MOST_TERMS)])
        return cls([distinct[at] for at in kept], _idf(seen[kept], len(texts)))

    @cached_property
    def _position(self) -> dict[str, int]:
        return _numbered(self.pieces)

    def encode(self, texts: Any) -> sparse.csr_array:
        tokens = tokenise(texts)
        matrix = _weighted(_piece_counts(tokens, _pieces(tokens.words), self._position), self.idf)
        matrix.data *= np.float32(FRAGMENT_WEIGHT)
        return matrix
