"""Whole-word search for any number of keywords, at a cost that does not depend on their number.

A text is cut into tokens: a word, or any other single character. In scripts written without spaces each character
is a token. A keyword is a run of tokens, so "c++", ":)", "new york" and "免费" need no special cases. Tokens and runs
are compared by 64-bit hashes.
"""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.compiled import in_place_kernel, kernel
from weaklabel.tables.values import map_beyond_ascii

_OTHER, _WORD, _SPACE = 0, 1, 2
DOTLESS_I = "\u0131"
_EMPTY, _PREFIX, _KEYWORD = 0, 1, 2
_TO_LOWER_CASE = ord("a") - ord("A")
_ONE = np.uint64(1)
_NEVER_JOINED = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x1AAF),  # Tai scripts
    (0x20D0, 0x20FF),  # marks that enclose symbols
    (0x2E80, 0x312F),  # radicals, kana, bopomofo
    (0x31A0, 0xA4CF),  # Han, Yi
    (0xF900, 0xFAFF),  # more Han
    (0xFE00, 0xFE0F),  # emoji variation selectors
    (0xFF66, 0xFF9F),  # half-width kana
)


class HashedTokens(NamedTuple):
    """Text ``i`` is ``hashes[indptr[i]:indptr[i + 1]]``. A hash's lowest bit says that a space came before."""

    indptr: np.ndarray
    hashes: np.ndarray


class LocatedTokens(NamedTuple):
    """Tokens, and for each its text's position and its start and end in that text as it was given."""

    tokens: HashedTokens
    places: np.ndarray


class Keywords:
    """A hash table of the keywords and of their leading tokens."""

    def __init__(self, keywords: Sequence[str], match_case: bool = False) -> None:
        tokens = hashed_tokens(pa.array(keywords, pa.large_string()), match_case)
        # A sparse table makes the usual lookup, a miss, end at its first slot.
        size = max(1024, 4 << len(tokens.hashes).bit_length())
        self._runs, self._kinds = np.zeros(size, np.uint64), np.zeros(size, np.uint8)
        _index(*tokens, self._runs, self._kinds)

    def found_in(self, tokens: HashedTokens) -> np.ndarray:
        """Whether each text holds any of the keywords."""
        found = np.zeros(len(tokens.indptr) - 1, bool)
        _search(*tokens, self._runs, self._kinds, found)
        return found

    def spans_in(self, texts: LocatedTokens) -> np.ndarray:
        """Text, start and end of the longest keyword that begins at each token."""
        first, last = _longest(*texts.tokens, self._runs, self._kinds).T
        return np.column_stack([texts.places[first, :2], texts.places[last, 2]])


def fold(text: str) -> str:
    """One spelling for all letter cases, ways to compose an accent, and apostrophes."""
    folded = unicodedata.normalize("NFC", text.casefold())
    return folded.replace("i\u0307", "i").replace("\u2019", "'")


def composed(text: str) -> str:
    """``fold`` that keeps letter case."""
    return unicodedata.normalize("NFC", text).replace("\u2019", "'")


def in_turkish(text: str) -> str:
    """Turkish and Azeri lower I to a dotless i. Text matches under either reading, but the two small letters differ."""
    return text.replace("I\u0307", "i").replace("I", DOTLESS_I)


def turkish_tokens(texts: pa.LargeStringArray, letters: str) -> tuple[np.ndarray, HashedTokens]:
    """The positions of the texts that hold one of these letters, and their tokens when read ``in_turkish``."""
    chosen = _holding(texts, letters)
    return chosen, hashed_tokens(pa.array(map(in_turkish, texts.take(chosen).to_pylist()), pa.large_string()))


def hashed_tokens(texts: pa.LargeStringArray, match_case: bool = False) -> HashedTokens:
    """The tokens of each text. A missing text has none."""
    texts = map_beyond_ascii(composed if match_case else fold, texts)  # the kernel lowers ASCII itself
    return _cut(texts, match_case, False).tokens


def located_tokens(texts: pa.LargeStringArray, match_case: bool = False) -> LocatedTokens:
    """The tokens of each text, with their offsets."""
    texts = texts.fill_null("")
    beyond_ascii = ~pc.string_is_ascii(texts).to_numpy(zero_copy_only=False)
    return _located(texts, beyond_ascii, composed if match_case else fold, match_case)


def located_turkish_tokens(texts: pa.LargeStringArray, letters: str) -> LocatedTokens:
    """``located_tokens`` of the texts that hold one of these letters, when read ``in_turkish``."""
    chosen = _holding(texts, letters)
    found = _located(texts.take(chosen), np.ones(len(chosen), bool), lambda text: fold(in_turkish(text)), False)
    found.places[:, 0] = chosen[found.places[:, 0]]
    return found


def _holding(texts: pa.LargeStringArray, letters: str) -> np.ndarray:
    holds = pc.match_substring_regex(texts, f"[{letters}]").fill_null(False)
    return np.flatnonzero(holds.to_numpy(zero_copy_only=False))


def _located(
    texts: pa.LargeStringArray, chosen: np.ndarray, spell: Callable[[str], str], match_case: bool
) -> LocatedTokens:
    """The ``chosen`` texts are respelt first. Where that moves their characters, the offsets are moved back."""
    spelt, origins = [], {}
    for at, text in zip(np.flatnonzero(chosen).tolist(), texts.filter(chosen).to_pylist(), strict=True):
        respelt = spell(text)
        if not len(text) == len(respelt) == len(text if match_case else text.casefold()) or "\u0307" in text:
            respelt, origins[at] = _respelt(text, spell)
        spelt.append(respelt)
    if spelt:
        texts = pc.replace_with_mask(texts, pa.array(chosen), pa.array(spelt, texts.type))
    found = _cut(texts, match_case, True)
    for at, origin in origins.items():
        places = found.places[found.tokens.indptr[at] : found.tokens.indptr[at + 1]]
        places[:, 1], places[:, 2] = origin[places[:, 1], 0], origin[places[:, 2] - 1, 1]
    return found


def _respelt(text: str, spell: Callable[[str], str]) -> tuple[str, np.ndarray]:
    """Respell a text one letter, with its accents, at a time. Also gives each new character's old start and end."""
    cuts = [at for at, character in enumerate(text) if not at or not _joins_previous(character)] + [len(text)]
    letters = [spell(text[start:end]) for start, end in pairwise(cuts)]
    return "".join(letters), np.repeat(np.column_stack([cuts[:-1], cuts[1:]]), list(map(len, letters)), axis=0)


def _joins_previous(character: str) -> bool:
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"  # a Hangul syllable's end


def utf8_of(texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """For a kernel: the texts' bytes, and where among them each text starts and the last one ends."""
    _, offsets, data = texts.buffers()
    utf8 = np.frombuffer(data or b"", np.uint8)
    utf8.flags.writeable = False  # one array type, so one compilation
    return utf8, np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset).copy()


def _cut(texts: pa.LargeStringArray, match_case: bool, locate: bool) -> LocatedTokens:
    utf8, starts = utf8_of(texts.fill_null("") if texts.null_count else texts)
    most_tokens = starts[-1] - starts[0]
    indptr, hashes = np.zeros(len(starts), np.int64), np.empty(most_tokens, np.uint64)
    places = np.empty((most_tokens if locate else 0, 3), np.int64)  # pages never written to cost nothing
    _tokenise(utf8, starts, _character_kinds(), 0 if match_case else _TO_LOWER_CASE, indptr, hashes, places)
    tokens = HashedTokens(indptr, hashes[: indptr[-1]])
    return LocatedTokens(tokens, places[: len(tokens.hashes)])


@cache
def _character_kinds() -> np.ndarray:
    """The kind of each code point in the first two planes. The later ones hold Han and symbols."""
    initials = np.array([unicodedata.category(chr(point))[0] for point in range(0x20000)])
    kinds = np.where(np.isin(initials, ["L", "M", "N"]), _WORD, np.where(initials == "Z", _SPACE, _OTHER))
    kinds[ord("_")] = _WORD
    kinds[list(b"\t\n\v\f\r\x85")] = _SPACE
    for first, last in _NEVER_JOINED:
        kinds[first : last + 1][kinds[first : last + 1] == _WORD] = _OTHER
    return kinds.astype(np.uint8)


@in_place_kernel
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(29))


@in_place_kernel
def _tokenise(
    utf8: np.ndarray,
    starts: np.ndarray,
    kinds: np.ndarray,
    lowering: int,
    indptr: np.ndarray,
    hashes: np.ndarray,
    places: np.ndarray,
) -> None:
    """Decode UTF-8 and hash each token, adding ``lowering`` to ASCII capitals. Fills ``places``, unless it is empty."""
    count, state, spaced = 0, np.uint64(0), np.uint64(0)
    for text in range(len(starts) - 1):
        at, previous, offset = starts[text], _SPACE, 0
        while at < starts[text + 1]:
            point = np.int64(utf8[at])
            at += 1
            if point >= 0x80:
                following = 1 + (point >= 0xE0) + (point >= 0xF0)
                point &= 0x3F >> following
                for _ in range(min(following, starts[text + 1] - at)):
                    point = point << 6 | utf8[at] & 0x3F
                    at += 1
            point += lowering * ((point >= 65) & (point <= 90))
            kind = kinds[point] if point < len(kinds) else _OTHER
            if kind != _SPACE:
                if kind != _WORD or previous != _WORD:
                    count, state, spaced = count + 1, np.uint64(0x243F6A8885A308D3), np.uint64(previous == _SPACE)
                    if len(places):
                        places[count - 1, 0], places[count - 1, 1] = text, offset
                state = _mix(state, np.uint64(point))
                hashes[count - 1] = state & ~_ONE | spaced
                if len(places):
                    places[count - 1, 2] = offset + 1
            previous, offset = kind, offset + 1
        indptr[text + 1] = count


@in_place_kernel
def _slot(run: np.uint64, runs: np.ndarray, kinds: np.ndarray) -> np.int64:
    """Where a run's hash is in the table, or the empty slot where it would go: linear probing."""
    slot = np.int64(run >> np.uint64(24)) & (len(runs) - 1)
    while kinds[slot] != _EMPTY and runs[slot] != run:
        slot = (slot + 1) & (len(runs) - 1)
    return slot


@in_place_kernel
def _extended(run: np.uint64, token: np.uint64) -> np.uint64:
    # Mixing the run alone first makes the order of the tokens count.
    return _mix(_mix(run, _ONE), token)


@in_place_kernel
def _index(indptr: np.ndarray, hashes: np.ndarray, runs: np.ndarray, kinds: np.ndarray) -> None:
    """Put each keyword in the table, and each run of tokens that begins one."""
    run = np.uint64(0)
    for keyword in range(len(indptr) - 1):
        first, stop = indptr[keyword], indptr[keyword + 1]
        for at in range(first, stop):
            run = hashes[at] | _ONE if at == first else _extended(run, hashes[at])
            slot = _slot(run, runs, kinds)
            runs[slot] = run
            if kinds[slot] != _KEYWORD:
                kinds[slot] = _KEYWORD if at == stop - 1 else _PREFIX


@in_place_kernel
def _search(indptr: np.ndarray, hashes: np.ndarray, runs: np.ndarray, kinds: np.ndarray, found: np.ndarray) -> None:
    """Mark in ``found`` each text that holds a keyword."""
    for text in range(len(found)):
        stop = indptr[text + 1]
        for first in range(indptr[text], stop):
            run, at = hashes[first] | _ONE, first + 1
            while True:
                kind = kinds[_slot(run, runs, kinds)]
                if kind != _PREFIX or at == stop:
                    break
                run, at = _extended(run, hashes[at]), at + 1
            if kind == _KEYWORD:
                found[text] = True
                break


@kernel
def _longest(indptr: np.ndarray, hashes: np.ndarray, runs: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The first and last token of each match."""
    found, count = np.empty((len(hashes), 2), np.int64), 0
    for text in range(len(indptr) - 1):
        stop = indptr[text + 1]
        for first in range(indptr[text], stop):
            run, last = hashes[first] | _ONE, -1
            for at in range(first, stop):
                run = run if at == first else _extended(run, hashes[at])
                kind = kinds[_slot(run, runs, kinds)]
                if kind == _EMPTY:
                    break
                last = at if kind == _KEYWORD else last
            if last >= 0:
                found[count, 0], found[count, 1] = first, last
                count += 1
    return found[:count]
