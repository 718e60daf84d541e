"""TF-IDF over the words, signs and pairs of a text in any script, and over pieces of its words."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from weaklabel.errors import WeaklabelError
from weaklabel.io.fields import stored
from weaklabel.io.tables.values import map_beyond_ascii

MOST_TERMS = 100_000
_FEW_TEXTS = 100  # with fewer, terms seen once are most of what there is to learn from
_FRAGMENT_WEIGHT = 0.7  # beside whole words

# Scripts written without spaces are read a character at a time, so their pairs stand in for words.
_OWN_TOKEN = r"([^\pL\pM\pN_\s]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"


def _arrow_texts(values: Any) -> pa.Array:
    """An Arrow array in which a missing value is the empty text."""
    try:
        texts = pa.array(pd.Series(values).astype("string[pyarrow]").fillna(""), pa.large_string())
    except UnicodeError as error:
        raise WeaklabelError(f"A text is not valid Unicode ({error}). Read it with the right encoding.") from error
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def tokenise(values: Any) -> tuple[np.ndarray, pa.DictionaryArray]:
    """Every token in lower case, and the row that it came from."""
    # Arrow's own NFKC decomposes before version 26, and saved words must match under every version.
    plain = pc.utf8_lower(map_beyond_ascii(partial(unicodedata.normalize, "NFKC"), _arrow_texts(values)))
    lists = pc.utf8_split_whitespace(pc.replace_substring_regex(plain, _OWN_TOKEN, r" \1 "))
    tokens = pc.list_flatten(lists)
    kept = pc.not_equal(tokens, "")
    return pc.list_parent_indices(lists).filter(kept).to_numpy(), tokens.filter(kept).dictionary_encode()


def _term_keys(rows: np.ndarray, words: np.ndarray, vocabulary: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and key of each word and adjacent pair. ``words`` holds positions in the vocabulary, or -1."""
    known = words >= 0
    paired = known[:-1] & known[1:] & (rows[:-1] == rows[1:])
    pairs = (words[:-1][paired] + 1) * vocabulary + words[1:][paired]
    return np.concatenate([rows[known], rows[1:][paired]]), np.concatenate([words[known], pairs])


def _counts(rows: np.ndarray, terms: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows.astype(np.int32), terms.astype(np.int32))), shape)


def _idf(seen_in: np.ndarray, texts: int) -> np.ndarray:
    return (1 + np.log((1 + texts) / (1 + seen_in))).astype(np.float32)


def _weighted(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize(counts, copy=False) if counts.nnz else counts


@stored("text_column", "words keys idf")
@dataclass(eq=False)
class TextColumn:
    """A term's key is a position in ``words``, or ``(first + 1) * len(words) + second`` for a pair."""

    words: list[str]
    keys: np.ndarray
    idf: np.ndarray

    @classmethod
    def learn(cls, values: Any) -> Self:
        rows, tokens = tokenise(values)
        least = 2 if len(values) >= _FEW_TEXTS else 1
        positions = tokens.indices.to_numpy()
        seen = np.bincount(positions, minlength=len(tokens.dictionary))
        order = pc.sort_indices(tokens.dictionary).to_numpy()
        common = order[_largest(seen[order], least)]
        renumbered = np.full(len(seen), -1)
        renumbered[common] = np.arange(len(common))
        rows, keys = _term_keys(rows, renumbered[positions], len(common))
        terms, keys = pd.factorize(keys, sort=True)
        texts = np.bincount(_counts(rows, terms, (len(values), len(keys))).indices, minlength=len(keys))
        kept = _largest(texts, least)
        return cls(tokens.dictionary.take(common).to_pylist(), keys[kept], _idf(texts[kept], len(values)))

    @property
    def width(self) -> int:
        return len(self.keys)

    @cached_property
    def _lookups(self) -> tuple[pd.Index, pd.Index]:
        return pd.Index(self.words, dtype=object), pd.Index(self.keys)

    def encode(self, values: Any) -> sparse.csr_array:
        """Rows of unit length."""
        rows, tokens = tokenise(values)
        word_index, key_index = self._lookups
        words = word_index.get_indexer(pd.Index(tokens.dictionary.to_pylist(), dtype=object))
        rows, keys = _term_keys(rows, words[tokens.indices.to_numpy()], len(self.words))
        terms = key_index.get_indexer(keys)
        return _weighted(_counts(rows[terms >= 0], terms[terms >= 0], (len(values), self.width)), self.idf)

    def term(self, index: int) -> str:
        first, last = divmod(int(self.keys[index]), len(self.words))
        return f"{self.words[first - 1]} {self.words[last]}" if first else self.words[last]

    def names(self, column: str) -> list[str]:
        return [f"{column}: {self.term(index)}" for index in range(self.width)]


def _largest(counts: np.ndarray, least: int) -> np.ndarray:
    """The positions, ascending, of the largest counts that reach ``least``."""
    order = np.argsort(-counts, kind="stable")[:MOST_TERMS]
    return np.sort(order[counts[order] >= least])


def _piece_counts(texts: Any, pieces: list[str] | None) -> tuple[sparse.csr_array, CountVectorizer]:
    """Each distinct word is cut up once."""
    rows, tokens = tokenise(texts)
    cutter = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4), vocabulary=pieces, dtype=np.float32)
    per_word = cutter.fit_transform([*tokens.dictionary.to_pylist(), "."])  # it refuses an empty vocabulary
    words = _counts(rows, tokens.indices.to_numpy(), (len(texts), per_word.shape[0]))
    return sparse.csr_array(words @ per_word), cutter


@stored("fragments", "pieces idf")
@dataclass(frozen=True, eq=False)
class Fragments:
    """TF-IDF over runs of three and four characters, which link inflections and misspellings when text is scarce."""

    pieces: list[str]
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Any) -> Self:
        counts, cutter = _piece_counts(texts, None)
        seen = np.bincount(counts.indices, minlength=counts.shape[1])
        kept = np.sort(np.argsort(-seen, kind="stable")[: np.clip(np.count_nonzero(seen > 1), 1, MOST_TERMS)])
        return cls(cutter.get_feature_names_out()[kept].tolist(), _idf(seen[kept], len(texts)))

    def encode(self, texts: Any) -> sparse.csr_array:
        matrix = _piece_counts(texts, self.pieces)[0]
        matrix.sort_indices()  # so that a row's sum rounds the same way in any batch
        return _weighted(matrix, self.idf) * np.float32(_FRAGMENT_WEIGHT)
