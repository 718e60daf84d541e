"""The tokeniser that tagging and its exports share, and BIO tags.

A token is a run of letters and digits, or any other visible character alone. In scripts written without spaces each
letter is a token. Combining marks and the parts of an emoji stay with their base. Saved taggers depend on these rules.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from weaklabel.compiled import kernel

_SPACE, _LETTER, _SINGLE, _MARK, _JOINER, _FLAG = range(6)
_UNSPACED = "CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "IDEOGRAPHIC", "THAI", "LAO", "KHMER", "MYANMAR"


@dataclass(frozen=True)
class TokenOffsets:
    """The tokens of several texts. Places count through all the texts, with one character between each two."""

    start: np.ndarray  # (tokens,) places
    end: np.ndarray
    origins: np.ndarray  # (texts + 1,) the place of each text's first character

    def __len__(self) -> int:
        return len(self.start)

    @property
    def edges(self) -> np.ndarray:
        """The first token of each text, and last the number of tokens."""
        return np.searchsorted(self.start, self.origins)

    @property
    def rows(self) -> np.ndarray:
        """Each token's text."""
        return np.repeat(np.arange(len(self.origins) - 1), np.diff(self.edges))

    def words(self, texts: Sequence[str]) -> list[str]:
        joined = " ".join(texts)
        return [joined[start:end] for start, end in zip(self.start.tolist(), self.end.tolist(), strict=True)]

    def covering(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For lines of row, start and end: the first token that each touches, and the one after its last."""
        origin = self.origins[spans[:, 0]]
        return np.searchsorted(self.end, origin + spans[:, 1], "right"), np.searchsorted(
            self.start, origin + spans[:, 2]
        )

    def offsets(self, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """The reverse of ``covering``."""
        row = np.searchsorted(self.origins, self.start[first], "right") - 1
        return np.column_stack([row, self.start[first] - self.origins[row], self.end[stop - 1] - self.origins[row]])


def tokenize_all(texts: Sequence[str], spans: np.ndarray | None = None) -> TokenOffsets:
    """``spans``, lines of row, start and end, also cut the words that they begin or end in."""
    origins = np.cumsum([0, *(len(text) + 1 for text in texts)])
    points = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), "<u4")
    kinds = np.zeros(points.max(initial=0) + 1, np.uint8)
    kinds[points] = 1
    present = np.flatnonzero(kinds)
    kinds[present] = [_kind(chr(point)) for point in present]
    cuts = np.zeros(len(points), bool)
    if spans is not None:
        cuts[origins[spans[:, :1]] + spans[:, 1:3]] = True
    starts, ends = _token_edges(kinds[points], cuts)
    return TokenOffsets(np.flatnonzero(starts), np.flatnonzero(ends), origins)


def tokenize(text: str) -> list[tuple[int, int]]:
    """Each token's start and end."""
    tokens = tokenize_all([text])
    return list(zip(tokens.start.tolist(), tokens.end.tolist(), strict=True))


def bio_tags(text: str, spans: Iterable[tuple[int, int, Any]]) -> list[tuple[int, int, str]]:
    """Each token's start, end and tag. Words are cut at the spans' edges; of spans that overlap, the longest stays."""
    spans = sorted(spans, key=lambda span: (span[0] - span[1], span[0]))
    places = np.array([(0, start, end) for start, end, _ in spans], np.int64).reshape(-1, 3)
    tokens = tokenize_all([text], places)
    tags = ["O"] * len(tokens)
    for first, stop, (_, _, label) in zip(*tokens.covering(places), spans, strict=True):
        if set(tags[first:stop]) == {"O"}:
            tags[first:stop] = [f"B-{label}"] + [f"I-{label}"] * (stop - first - 1)
    return list(zip(tokens.start.tolist(), tokens.end.tolist(), tags, strict=True))


@cache
def _kind(character: str) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character.isspace() or category == "Cc" or character in "\u200b\ufeff":
        return _SPACE
    if character == "\u200d":
        return _JOINER
    if category[0] == "M" or category == "Cf" or name.startswith("EMOJI MODIFIER"):
        return _MARK
    if name.startswith("REGIONAL INDICATOR"):
        return _FLAG
    return _LETTER if category[0] in "LN" and not name.startswith(_UNSPACED) else _SINGLE


@kernel
def _token_edges(kinds: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts, ends = np.zeros(len(kinds), np.bool_), np.zeros(len(kinds), np.bool_)
    base = _SPACE  # the kind of the token so far
    for place, kind in enumerate(kinds):
        if base != _SPACE and kind != _SPACE:
            if kind in (_MARK, _JOINER) or (base == _LETTER and kind == _LETTER and not cuts[place]):
                continue
            if (base == _FLAG and kind == _FLAG) or (
                base != _LETTER and kind == _SINGLE and kinds[place - 1] == _JOINER
            ):
                base = _SINGLE
                continue
        starts[place], ends[place], base = kind != _SPACE, base != _SPACE, kind
    return starts, ends
