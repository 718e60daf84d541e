"""Cut texts in any script into words and signs. Saved models' answers depend on every detail of it."""

import sys
import unicodedata
from collections import defaultdict
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError

# Scripts written without spaces are read a character at a time, so their pairs stand in for words.
_OWN_TOKEN = r"([^\pL\pM\pN_\s]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"
_FEW_TEXTS = 16  # Python cuts this many before pandas and Arrow would be set up
_BLOCK = 1_024  # code points; the surrogates, which no valid text holds, fill two whole blocks


class Tokens(NamedTuple):
    """Every token of some texts, in order."""

    starts: np.ndarray  # where each text's tokens begin, and where the last one's end
    positions: np.ndarray  # in ``words``
    words: list[str]  # distinct, and in lower case


class _Spellings(dict[int, str]):
    """For ``str.translate``: each character in lower case, between spaces if it is a token of its own.

    Python's patterns know no scripts, and Arrow takes a millisecond to compile one, so its answers are kept.
    """

    def __missing__(self, point: int) -> str:
        block = range(point - point % _BLOCK, point - point % _BLOCK + _BLOCK)
        lower = pc.utf8_lower(pa.array(map(chr, block), pa.string()))
        self.update(zip(block, pc.replace_substring_regex(lower, _OWN_TOKEN, r" \1 ").to_pylist(), strict=True))
        return self[point]


_SPELLINGS = _Spellings()


def tokenise(values: Any) -> Tokens:
    """The tokens of each value. A missing one has none, and any other that is no text is read as it is printed."""
    try:
        if len(values) <= _FEW_TEXTS and set(map(type, values)) <= {str}:
            return _cut(list(values))
        return _cut_by_parts(pa.array(pd.Series(values).astype("string[pyarrow]").fillna(""), pa.large_string()))
    except UnicodeError as error:
        raise WeaklabelError(f"A text is not valid Unicode ({error}). Read it with the right encoding.") from error


def _cut(texts: list[str]) -> Tokens:
    # Arrow's own NFKC decomposes before version 26, and saved words must match under every version.
    cut = [unicodedata.normalize("NFKC", text).translate(_SPELLINGS).split() for text in texts]
    numbers = defaultdict[str, int](count().__next__)
    positions = np.fromiter(map(numbers.__getitem__, chain.from_iterable(cut)), np.int32)
    return Tokens(running_total(list(map(len, cut))), positions, list(numbers))


def _cut_by_parts(texts: pa.Array | pa.ChunkedArray) -> Tokens:
    """Arrow splits at white space, so that each distinct part is cut only once."""
    lists = pc.utf8_split_whitespace(texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts)
    parts = lists.values.dictionary_encode()
    inner, used = _cut_in_arrow(parts.dictionary), parts.indices.to_numpy()
    counts = np.diff(inner.starts)[used]
    starts = running_total(counts)
    # The k-th token of a part's occurrence is the k-th token of that part.
    picked = np.repeat(inner.starts[used] - starts[:-1], counts) + np.arange(starts[-1])
    return Tokens(starts[lists.offsets.to_numpy()], inner.positions[picked], inner.words)


def _cut_in_arrow(parts: pa.Array) -> Tokens:
    """The same as ``_cut``, but other threads can run meanwhile, as Python reads only the parts that are not ASCII."""
    beyond_ascii = pc.invert(pc.string_is_ascii(parts))
    normalised = [unicodedata.normalize("NFKC", part) for part in parts.filter(beyond_ascii).to_pylist()]
    parts = pc.replace_with_mask(parts, beyond_ascii, pa.array(normalised, parts.type))
    lists = pc.utf8_split_whitespace(pc.replace_substring_regex(pc.utf8_lower(parts), _OWN_TOKEN, r" \1 "))
    is_token = pc.not_equal(lists.values, "")  # white space at either end leaves an empty string
    words = lists.values.filter(is_token).dictionary_encode()
    starts = running_total(is_token.to_numpy(zero_copy_only=False))[lists.offsets.to_numpy()]
    return Tokens(starts, words.indices.to_numpy(), words.dictionary.to_pylist())


def running_total(lengths: Any) -> np.ndarray:
    """The cumulative sum from zero, which is one longer than ``lengths``."""
    totals = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=totals[1:])
    return totals


def word_characters() -> str:
    """The characters that run together into words, as ranges for a set in a Python pattern."""
    points = np.r_[:0xD800, 0xE000 : sys.maxunicode + 1].astype("<u4")
    characters = pa.array(list(points.tobytes().decode("utf-32-le")))
    inside = points[~pc.match_substring_regex(characters, rf"{_OWN_TOKEN}|\s").to_numpy(zero_copy_only=False)]
    runs = np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1)
    return "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs)
