"""TF-IDF over the words, signs and pairs of a text in any script, and over pieces of its words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.storage.fields import stored
from weaklabel.text.tokens import Tokens, running_total, tokenise

MOST_TERMS = 100_000
FRAGMENT_WEIGHT = 0.7  # beside whole words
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


def _idf(seen_in: np.ndarray, texts: int) -> np.ndarray:
    return (1 + np.log((1 + texts) / (1 + seen_in))).astype(np.float32)


def _weighted(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Rows of unit length, in place."""
    values, sizes = (1 + np.log(counts.data)) * idf[counts.indices], np.diff(counts.indptr)
    squares = np.add.reduceat(np.square(values), counts.indptr[:-1][sizes > 0], dtype=float)
    counts.data = values / np.repeat(np.sqrt(squares).astype(np.float32), sizes[sizes > 0])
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
        return {word: at for at, word in enumerate(self.words)}, pd.Index(self.keys)

    def encode(self, values: Any) -> sparse.csr_array:
        """Rows of unit length."""
        tokens, (word_index, key_index) = tokenise(values), self._lookups
        known = np.fromiter(map(word_index.get, tokens.words, repeat(-1)), np.int64)
        keys = _term_keys(tokens, known, len(self.words))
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


class _PieceCounter:
    """Finds pieces as numbers: three code points of 21 bits make one, and the place of that with a fourth another."""

    _NO_FOURTH = "\n"  # which no token holds

    def __init__(self, pieces: list[str]) -> None:
        threes, fourths = self._runs("".join(piece.ljust(4, self._NO_FOURTH) for piece in pieces))
        places, distinct = pd.factorize(threes[::4])
        self._threes, self._pieces = pd.Index(distinct), pd.Index(places << 21 | fourths[::4])

    @staticmethod
    def _runs(text: str) -> tuple[np.ndarray, np.ndarray]:
        """For each character, the three that start there, and the one after those."""
        points = np.frombuffer(f"{text}   ".encode("utf-32-le"), "<u4").astype(np.int64)
        return points[:-3] << 42 | points[1:-2] << 21 | points[2:-1], points[3:]

    def counts(self, tokens: Tokens) -> sparse.csr_array:
        """Each distinct word is cut up once. A run across two words has two spaces in a row, and so is no piece."""
        words = _padded(tokens.words)
        threes, fourths = self._runs("".join(words))
        places = self._threes.get_indexer(threes) << 21
        columns = self._pieces.get_indexer(np.column_stack([places | ord(self._NO_FOURTH), places | fourths]).ravel())
        per_word = _counts(columns, 2 * running_total(list(map(len, words))), len(self._pieces))
        counts = _counts(tokens.positions, tokens.starts, len(words)) @ per_word
        counts.sort_indices()  # so that a row's sum rounds the same way in any batch
        return counts


def _padded(words: list[str]) -> list[str]:
    return [f" {word.lower()} " for word in words]


@stored("fragments", "pieces idf")
@dataclass(frozen=True, eq=False)
class Fragments:
    """TF-IDF over runs of three and four characters, which link inflections and misspellings when text is scarce."""

    pieces: list[str]
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Any) -> Self:
        tokens = tokenise(texts)
        words = _padded([*tokens.words, "."])  # so that there is a piece at all
        distinct = sorted({word[at : at + n] for word in words for n in (3, 4) for at in range(len(word) - n + 1)})
        seen = np.bincount(_PieceCounter(distinct).counts(tokens).indices, minlength=len(distinct))
        kept = np.sort(np.argsort(-seen, kind="stable")[: np.clip(np.count_nonzero(seen > 1), 1, MOST_TERMS)])
        return cls([distinct[at] for at in kept], _idf(seen[kept], len(texts)))

    @cached_property
    def _counter(self) -> _PieceCounter:
        return _PieceCounter(self.pieces)

    def encode(self, texts: Any) -> sparse.csr_array:
        matrix = _weighted(self._counter.counts(tokenise(texts)), self.idf)
        matrix.data *= np.float32(FRAGMENT_WEIGHT)
        return matrix
