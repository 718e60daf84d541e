"""TF-IDF over the words, signs and pairs of a text in any script, and over pieces of its words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.compiled import in_threads
from weaklabel.features.privacy import may_keep, texts_for_a_term, texts_needed
from weaklabel.storage.fields import stored
from weaklabel.text.tokens import Tokens, running_total, tokenise

Texts: TypeAlias = pd.Series | np.ndarray | Sequence[str]

MOST_TERMS = 100_000
FRAGMENT_WEIGHT = 0.7  # beside whole words
_BLOCK_TEXTS = 16_384  # read on one core; each block spells out its own distinct words, so smaller ones cost more
_KEY_BITS = 40  # a text's number and a term's key share one integer, so that one sort counts the terms of all texts


@stored("text_column", "words keys idf")
@dataclass(eq=False)
class TextColumn:
    """TF-IDF of a column of texts. A term is a word, a sign, or two of those in a row.

    A term's key is a position in ``words``, or ``(first + 1) * len(words) + second`` for a pair. ``keys`` ascends.
    """

    words: list[str]
    keys: np.ndarray
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Texts) -> Self:
        return cls.learn_and_encode(texts)[0]

    @classmethod
    def learn_and_encode(cls, texts: Texts) -> tuple[Self, sparse.csr_array]:
        """The encoder and its matrix of these texts, which are read only once."""
        words, blocks = _with_shared_words(in_threads(tokenise, _blocks(texts)))
        occurrences = np.sum([np.bincount(block.positions, minlength=len(words)) for block in blocks], axis=0)
        # A word that occurs too seldom in all cannot be in enough texts, and most words are such.
        is_frequent = may_keep(occurrences, texts_for_a_term(len(texts)), occurrences, len(texts))
        candidates = sorted(_most_frequent(occurrences, is_frequent).tolist(), key=words.__getitem__)
        place = np.full(len(words), -1)
        place[candidates] = np.arange(len(candidates))
        candidate_words = [words[at] for at in candidates]

        terms = in_threads(lambda block: _count_terms(block, place, len(candidates)), blocks)
        keys, texts_with_term = _common_terms(terms, _first_copies(blocks), candidate_words)
        idf, key_index = _idf(texts_with_term, len(texts)), _lookup(keys)
        matrix = _stacked(in_threads(lambda block: _tf_idf(block, key_index, idf), terms))
        return cls(*_without_unused_words(candidate_words, keys), idf), matrix

    @property
    def width(self) -> int:
        return len(self.keys)

    @cached_property
    def _lookups(self) -> tuple[dict[str, int], pd.Index]:
        return {word: at for at, word in enumerate(self.words)}, _lookup(self.keys)

    def encode(self, texts: Texts) -> sparse.csr_array:
        """Rows of unit length."""
        word_index, key_index = self._lookups

        def encode_block(block: Texts) -> sparse.csr_array:
            tokens = tokenise(block)
            place = np.fromiter(map(word_index.get, tokens.words, repeat(-1)), np.int64)
            return _tf_idf(_count_terms(tokens, place, len(self.words)), key_index, self.idf)

        return _stacked(in_threads(encode_block, _blocks(texts)))

    def term(self, index: int) -> str:
        first, last = divmod(int(self.keys[index]), len(self.words))
        return f"{self.words[first - 1]} {self.words[last]}" if first else self.words[last]

    def names(self, column: str) -> list[str]:
        return [f"{column}: {self.term(index)}" for index in range(self.width)]


class _TermCounts(NamedTuple):
    """Each text's distinct terms, in the order of their keys, and how often it has each."""

    starts: np.ndarray  # where each text's terms begin, and where the last one's end
    keys: np.ndarray
    counts: np.ndarray


def _blocks(texts: Texts) -> list[Texts]:
    if len(texts) <= _BLOCK_TEXTS:
        return [texts]
    by_position = texts.iloc if isinstance(texts, pd.Series) else texts
    return [by_position[start : start + _BLOCK_TEXTS] for start in range(0, len(texts), _BLOCK_TEXTS)]


def _stacked(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")


def _with_shared_words(blocks: list[Tokens]) -> tuple[list[str], list[Tokens]]:
    """All the blocks' distinct words, and the blocks with their positions in that list."""
    words = list(dict.fromkeys(chain.from_iterable(block.words for block in blocks)))
    position = {word: at for at, word in enumerate(words)}
    renumbered = []
    for block in blocks:
        new_position = np.fromiter(map(position.__getitem__, block.words), np.int32, len(block.words))
        renumbered.append(Tokens(block.starts, new_position[block.positions], words))
    return words, renumbered


def _first_copies(blocks: list[Tokens]) -> list[np.ndarray]:
    """For each block, which of its texts have a bag of words that no earlier text has. The blocks share their words."""
    code_of_word = np.random.default_rng(0).integers(2**63, size=len(blocks[0].words))
    checksums = [np.diff(running_total(code_of_word[block.positions])[block.starts]) for block in blocks]
    is_first = ~pd.Index(np.concatenate(checksums)).duplicated()
    return np.split(is_first, np.cumsum([len(block) for block in checksums])[:-1])


def _count_terms(tokens: Tokens, place: np.ndarray, vocabulary: int) -> _TermCounts:
    """``place`` holds each of the tokens' words' position in a vocabulary of that size, or -1."""
    text_marks = np.arange(len(tokens.starts), dtype=np.int64) << _KEY_BITS
    marks, words = np.repeat(text_marks[:-1], np.diff(tokens.starts)), place[tokens.positions]
    is_known = words >= 0
    is_pair = is_known[:-1] & is_known[1:] & (marks[:-1] == marks[1:])
    pair_keys = (words[:-1] + 1) * vocabulary + words[1:]
    cells, counts = _distinct(np.concatenate([(marks | words)[is_known], (marks[1:] | pair_keys)[is_pair]]))
    return _TermCounts(cells.searchsorted(text_marks), cells & (2**_KEY_BITS - 1), counts)


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, ascending, and how often each occurs. It sorts ``values`` in place."""
    values.sort()
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return values[edges[:-1]], edges[1:] - edges[:-1]


def _common_terms(
    blocks: list[_TermCounts], first_copies: list[np.ndarray], words: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the terms that a model may keep, ascending, and how many texts have each."""
    keys, texts = _distinct(np.concatenate([block.keys for block in blocks]))
    in_copies = [
        block.keys[np.repeat(~is_first, np.diff(block.starts))]
        for block, is_first in zip(blocks, first_copies, strict=True)
    ]
    copied_keys, copies = _distinct(np.concatenate(in_copies))
    different_texts = texts.copy()
    different_texts[keys.searchsorted(copied_keys)] -= copies

    # Every word is a term, so the first keys are the words' positions, and the others are pairs.
    all_texts = sum(map(len, first_copies))
    needed = np.full(len(keys), texts_for_a_term(all_texts))
    needed[: len(words)] = texts_needed(words, all_texts)
    allowed = may_keep(different_texts, needed, texts, all_texts)
    first, second = np.divmod(keys[len(words) :], len(words))
    allowed[len(words) :] &= allowed[first - 1] & allowed[second]
    kept = _most_frequent(texts, allowed)
    return keys[kept], texts[kept]


def _most_frequent(counts: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The positions, ascending, of the ``MOST_TERMS`` largest counts that are allowed."""
    positions = np.flatnonzero(allowed)
    return np.sort(positions[np.argsort(-counts[positions], kind="stable")[:MOST_TERMS]])


def _without_unused_words(words: list[str], keys: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The words that are terms, and the keys in that shorter vocabulary. Both words of a kept pair are kept."""
    used = keys[keys < len(words)]
    first, second = np.divmod(keys[len(used) :], len(words))
    pair_keys = (used.searchsorted(first - 1) + 1) * len(used) + used.searchsorted(second)
    return [words[at] for at in used], np.concatenate([np.arange(len(used)), pair_keys])


def _idf(texts_with_term: np.ndarray, texts: int) -> np.ndarray:
    return (1 + np.log((1 + texts) / (1 + texts_with_term))).astype(np.float32)


def _tf_idf(terms: _TermCounts, key_index: pd.Index, idf: np.ndarray) -> sparse.csr_array:
    columns = key_index.get_indexer(terms.keys)
    kept = np.flatnonzero(columns >= 0)
    counts, starts = terms.counts[kept].astype(np.float32), kept.searchsorted(terms.starts)
    return _weighted(_csr(counts, columns[kept], starts, len(idf)), idf)


def _csr(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    index = np.int32 if len(values) < 2**31 else np.int64
    return sparse.csr_array((values, columns.astype(index), starts.astype(index)), (len(starts) - 1, width))


def _weighted(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Sublinear counts times ``idf``, in rows of unit length. It changes ``counts`` in place."""
    values, sizes = (1 + np.log(counts.data)) * idf[counts.indices], np.diff(counts.indptr)
    squares = np.add.reduceat(np.square(values), counts.indptr[:-1][sizes > 0], dtype=float)
    counts.data = values / np.repeat(np.sqrt(squares).astype(np.float32), sizes[sizes > 0])
    return counts


@stored("fragments", "pieces idf")
@dataclass(frozen=True, eq=False)
class Fragments:
    """TF-IDF over runs of three and four characters, which link inflections and misspellings when text is scarce."""

    pieces: list[str]
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Texts) -> Self:
        tokens = tokenise(texts)
        words = _padded([*tokens.words, "."])
        pieces = sorted({word[at : at + n] for word in words for n in (3, 4) for at in range(len(word) - n + 1)})
        counts = _PieceCounter(pieces).counts(tokens)
        texts_with_piece = np.bincount(counts.indices, minlength=len(pieces))
        different_texts = np.bincount(counts[_first_copies([tokens])[0]].indices, minlength=len(pieces))
        allowed = may_keep(different_texts, texts_needed(pieces, len(texts)), texts_with_piece, len(texts))
        allowed &= texts_with_piece > 1
        allowed[pieces.index(" . ")] |= not allowed.any()  # so that there is a piece at all
        kept = _most_frequent(texts_with_piece, allowed)
        return cls([pieces[at] for at in kept], _idf(texts_with_piece[kept], len(texts)))

    @cached_property
    def _counter(self) -> "_PieceCounter":
        return _PieceCounter(self.pieces)

    def encode(self, texts: Texts) -> sparse.csr_array:
        counter = self._counter
        matrix = _stacked(
            in_threads(lambda block: _weighted(counter.counts(tokenise(block)), self.idf), _blocks(texts))
        )
        matrix.data *= np.float32(FRAGMENT_WEIGHT)
        return matrix


class _PieceCounter:
    """Finds pieces as numbers: three code points of 21 bits make one, and the place of that with a fourth another."""

    _NO_FOURTH = "\n"  # which no token holds

    def __init__(self, pieces: list[str]) -> None:
        threes, fourths = self._runs("".join(piece.ljust(4, self._NO_FOURTH) for piece in pieces))
        places, distinct = pd.factorize(threes[::4])
        self._threes, self._pieces = _lookup(distinct), _lookup(places << 21 | fourths[::4])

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
        per_word = _tally(columns, 2 * running_total(list(map(len, words))), len(self._pieces))
        counts = _tally(tokens.positions, tokens.starts, len(words)) @ per_word
        counts.sort_indices()  # so that a row's sum rounds the same way in any batch
        return counts


def _lookup(keys: np.ndarray) -> pd.Index:
    """An index whose hash table is built at once, since threads will share it."""
    index = pd.Index(keys)
    index.get_indexer(np.array([-1]))
    return index


def _tally(columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    """How often each row names each column. A row's entries begin at its start; those of -1 are left out."""
    kept = np.flatnonzero(columns >= 0)
    matrix = _csr(np.ones(len(kept), np.float32), columns[kept], kept.searchsorted(starts), width)
    matrix.sum_duplicates()
    return matrix


def _padded(words: list[str]) -> list[str]:
    return [f" {word.lower()} " for word in words]
