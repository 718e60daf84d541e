"""Rows as a reader meets them: under their ids, and quoted around the words that matter."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weaklabel.analysis.display.formatting import one_line, shortened
from weaklabel.analysis.display.sections import Example, Excerpt, Piece, RowName, Tag
from weaklabel.features.conditions import Condition
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.tables.columns import matching
from weaklabel.tables.row_identity import is_id, is_index
from weaklabel.text.keywords import fold

LINE = 300  # characters of a row that a page shows
_COLUMNS_SHOWN, _ID_LENGTH = 6, 60
# A letter, digit or accent of a script that leaves gaps between its words.
_LETTER = r"(?:[^\W\u0e00-\u17ff\u2e80-\ua4cf]|[\u0300-\u036f])"


class Highlight(NamedTuple):
    start: int
    end: int
    mark: bool | Tag = True


class Focus(NamedTuple):
    """What an example should show: a column, and in it some words or spans."""

    column: str | None = None
    terms: Sequence[str] = ()
    spans: Mapping[int, Sequence[Highlight]] = {}  # by row
    tags: Mapping[int, Sequence[Tag]] = {}  # by row: labels of the whole row

    @classmethod
    def of_rule(cls, condition: Mapping[str, Any]) -> "Focus":
        return cls(condition.get("column", DEFAULT_COLUMN), condition.get("keywords", ()))

    @classmethod
    def of_condition(cls, condition: Condition) -> "Focus":
        column = None if condition.column is None else str(condition.column)
        return cls(column, [str(condition.value)] if condition.operator == "contains" else [])


def find_terms(text: str, terms: Iterable[str]) -> list[Highlight]:
    """Where the terms stand in the text as whole words, in any letter case."""
    patterns = [_pattern(_folded(term).strip()) for term in sorted(terms, key=len, reverse=True) if term.strip()]
    if not patterns:
        return []
    letters = text.lower() if text.isascii() else [_folded(letter) for letter in text]
    origin = np.repeat(np.arange(len(text)), [len(letter) for letter in letters])
    hits = re.finditer("|".join(patterns), "".join(letters))
    return [Highlight(int(origin[hit.start()]), int(origin[hit.end() - 1]) + 1) for hit in hits]


def _folded(text: str) -> str:
    """Decomposed, so that folding letter by letter and all at once agree."""
    return unicodedata.normalize("NFD", fold(text))


def _pattern(term: str) -> str:
    tokens = re.findall(rf"{_LETTER}+|\S", term)
    pattern = re.escape(tokens[0])
    for before, token in pairwise(tokens):
        pattern += r"\s+" if re.match(_LETTER, before) and re.match(_LETTER, token) else r"\s*"
        pattern += re.escape(token)
    if re.match(_LETTER, tokens[0]):
        pattern = f"(?<!{_LETTER}){pattern}"
    if re.match(_LETTER, tokens[-1]):
        pattern = f"{pattern}(?!{_LETTER})"
    return pattern


def window(text: str, place: Sequence[Any], length: int) -> tuple[int, int]:
    """About ``length`` characters that hold a place, or at least its start. It begins at a word if it can."""
    first, last = place[:2]
    if last <= length:
        return 0, min(length, len(text))
    margin = max(length - (last - first), 0) // 2
    start = max(0, min(first - margin, len(text) - length))
    gap = text.find(" ", start, first)
    return start if gap < 0 else gap + 1, min(start + length, len(text))


def quoted(text: str, highlights: Sequence[Highlight] = (), length: int = LINE) -> list[Piece]:
    """One line of the text around its first highlight. Where highlights overlap, the earlier one wins."""
    start, end = window(text, highlights[0] if highlights else (0, 0), length)
    inside = [each for each in highlights if each.start < end and each.end > start]
    cuts = {start, end} | {min(max(edge, start), end) for each in inside for edge in (each.start, each.end)}
    pieces = [Piece("...")] if start > 0 else []
    for first, last in pairwise(sorted(cuts)):
        mark = next((each.mark for each in inside if each.start <= first < each.end), False)
        pieces.append(Piece(one_line(text[first:last]), mark))
    return [*pieces, Piece("...")] if end < len(text) else pieces


@dataclass(frozen=True, eq=False)
class RowQuoter:
    """Quotes the ``content`` columns of a ``table``'s rows, and names each row."""

    table: pd.DataFrame  # indexed by each row's position in the whole data, of which it may be a sample
    content: pd.DataFrame | None
    id_column: str | None = None
    row_ids: np.ndarray | pd.Index | None = None  # for rows that no column names

    def examples(self, rows: Iterable[int], focus: Focus | None = None, length: int = LINE) -> list[Example]:
        return [Example(self.name(row), self.excerpt(row, focus, length)) for row in rows]

    def name(self, row: int) -> RowName:
        position = int(self.table.index[row])
        if self._ids is None or pd.isna(self._ids.iloc[row]):
            return RowName(position)
        column, value = str(self._ids.name or "id"), str(self._ids.iloc[row])
        return RowName(position, shortened(column, _ID_LENGTH), shortened(value, _ID_LENGTH))

    def excerpt(self, row: int, focus: Focus | None = None, length: int = LINE) -> Excerpt:
        """The row's first columns, after the one in focus."""
        focus = focus or Focus()
        if self.content is None:
            return Excerpt((), focus.tags.get(row, ()))
        names = [name for name in self.content if self._ids is None or name != self._ids.name]
        focused = matching(focus.column, names)[:1] if focus.column else []
        pieces: list[Piece] = []
        for name in list(dict.fromkeys([*focused, *names]))[:_COLUMNS_SHOWN]:
            cell = self.content[name].iloc[row]
            text = "" if pd.api.types.is_scalar(cell) and pd.isna(cell) else str(cell)
            heading = (" | " if pieces else "") + (f"{one_line(name)}: " if len(names) > 1 else "")
            room = length - len(heading) - sum(len(piece.text) for piece in pieces)
            if not text.strip() or (pieces and room <= 0):
                continue
            highlights = []
            if name in focused or len(names) == 1:
                highlights = [*focus.spans.get(row, ()), *find_terms(text, focus.terms)]
            body = quoted(text, highlights, room if pieces else max(room, length // 2))
            pieces += [Piece(heading), *body] if heading else body
        return Excerpt(pieces, focus.tags.get(row, ()))

    @cached_property
    def _ids(self) -> pd.Series | None:
        """A column of ids that repeat, such as authors', names no row."""
        names = [name for name in self.table if is_id(name, self.id_column) or is_index(name)]
        for name in sorted(names, key=lambda name: name != self.id_column):
            if self.table[name].dropna().astype(str).is_unique:
                return self.table[name]
        if self.row_ids is None or np.array_equal(self.row_ids, np.arange(len(self.row_ids))):
            return None
        return pd.Series(self.row_ids, dtype=object)
