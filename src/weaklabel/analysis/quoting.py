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

from weaklabel.analysis.wording import shortened
from weaklabel.errors import printable
from weaklabel.features.conditions import Condition
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.tables.columns import matching
from weaklabel.text.keywords import fold

Place = tuple[Any, ...]  # start and end in a text, and perhaps a Tag
Piece = tuple[str, Any]  # some text, and whether it is marked, or its Tag

LINE = 300  # characters of a row that a page shows
_COLUMNS_SHOWN, _ID_LENGTH = 6, 60
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|index|unnamed: \d+)|.*[a-z]I[dD]|")
# A letter, digit or accent of a script that leaves gaps between its words.
_LETTER = r"(?:[^\W\u0e00-\u17ff\u2e80-\ua4cf]|[\u0300-\u036f])"


class Tag(NamedTuple):
    label: str
    code: int
    is_kept: bool


class Focus(NamedTuple):
    """What an example should show: a column, and in it some words or places."""

    column: str | None = None
    terms: Sequence[str] = ()
    places: Mapping[int, Sequence[Place]] = {}  # by row
    tags: Mapping[int, Tag] = {}  # by row: the label of the whole row that is meant

    @classmethod
    def of_test(cls, test: Mapping[str, Any]) -> "Focus":
        """For a rule's condition."""
        return cls(test.get("column", DEFAULT_COLUMN), test.get("keywords", ()))

    @classmethod
    def of_condition(cls, condition: Condition) -> "Focus":
        column = None if condition.column is None else str(condition.column)
        return cls(column, [str(condition.value)] * (condition.operator == "contains"))


class Example(NamedTuple):
    number: int
    id_name: str
    id: str  # "" if the rows have none
    pieces: list[Piece]

    @property
    def name(self) -> str:
        return f"{self.id_name} {self.id} (row {self.number})" if self.id else f"row {self.number}"

    @property
    def text(self) -> str:
        return "".join(
            f"[{text}{': ' * bool(text)}{mark.label}]" if isinstance(mark, Tag) else text for text, mark in self.pieces
        )


def is_id(name: str, id_column: str | None) -> bool:
    return name == id_column or bool(_ID.fullmatch(name.strip()))


def found(text: str, terms: Iterable[str]) -> list[Place]:
    """Where the terms stand in the text as whole words, in any letter case."""
    patterns = [_pattern(_plain(term).strip()) for term in sorted(terms, key=len, reverse=True) if term.strip()]
    if not patterns:
        return []
    letters = text.lower() if text.isascii() else [_plain(letter) for letter in text]
    origin = np.repeat(np.arange(len(text)), [len(letter) for letter in letters])
    hits = re.finditer("|".join(patterns), "".join(letters))
    return [(int(origin[hit.start()]), int(origin[hit.end() - 1]) + 1) for hit in hits]


def _plain(text: str) -> str:
    """Decomposed, so that folding letter by letter and all at once agree."""
    return unicodedata.normalize("NFD", fold(text))


def _pattern(term: str) -> str:
    tokens = re.findall(rf"{_LETTER}+|\S", term)
    body = re.escape(tokens[0])
    for before, token in pairwise(tokens):
        body += (r"\s+" if re.match(_LETTER, before) and re.match(_LETTER, token) else r"\s*") + re.escape(token)
    opens, closes = (bool(re.match(_LETTER, token)) for token in (tokens[0], tokens[-1]))
    return f"(?<!{_LETTER})" * opens + body + f"(?!{_LETTER})" * closes


def pieces(text: str, places: Sequence[Place]) -> list[tuple[str, list[int]]]:
    """The text cut at every place's ends, each piece with the positions of the places that cover it."""
    cuts = sorted({0, len(text), *(end for place in places for end in place[:2])})
    return [
        (text[start:end], [at for at, place in enumerate(places) if place[0] <= start < place[1]])
        for start, end in pairwise(cuts)
    ]


def window(text: str, place: Place, length: int) -> Place:
    """About ``length`` characters that hold the place, or at least its start. It begins at a word if it can."""
    if place[1] <= length:
        return 0, min(length, len(text))
    start = max(0, min(place[0] - max(length - (place[1] - place[0]), 0) // 2, len(text) - length))
    gap = text.find(" ", start, place[0])
    return start if gap < 0 else gap + 1, min(start + length, len(text))


def quoted(text: str, places: Sequence[Place] = (), length: int | None = LINE) -> list[Piece]:
    """One line of the text around its first place, with the places marked."""
    start, end = window(text, places[0] if places else (0, 0), len(text) if length is None else length)
    inside = [(max(a, start) - start, min(b, end) - start, *tag) for a, b, *tag in places if a < end and b > start]
    marks = [place[2] if place[2:] else True for place in inside]
    body = [(one_line(piece), bool(over) and marks[over[0]]) for piece, over in pieces(text[start:end], inside)]
    return [("...", False)] * (start > 0) + body + [("...", False)] * (end < len(text))


def one_line(text: str) -> str:
    return printable(re.sub(r"[ \t\r\n]+", " ", text)).encode(errors="replace").decode()


@dataclass(frozen=True, eq=False)
class Quoter:
    """``columns`` are those to quote from the ``table``, and ``ids`` name its rows where no column does."""

    table: pd.DataFrame | None
    columns: pd.DataFrame | None
    id_column: str | None = None
    ids: Any = None

    def examples(self, rows: Sequence[int], numbers: Any, focus: Focus | None, length: int = LINE) -> list[Example]:
        """``numbers`` gives each of the table's rows its position in the whole data."""
        tags = {row: [("", tag), (" ", False)] for row, tag in (focus or Focus()).tags.items()}
        lines = {row: [*tags.get(row, ()), *self.line(row, focus, length)] for row in rows}
        return [Example(int(numbers[row]), *self._id(row), lines[row]) for row in rows]

    def _id(self, row: int) -> tuple[str, str]:
        if self._ids is None or pd.isna(value := self._ids.iloc[row]):
            return "", ""
        return shortened(str(self._ids.name or "id"), _ID_LENGTH), shortened(str(value), _ID_LENGTH)

    def line(self, row: int, focus: Focus | None = None, length: int = LINE) -> list[Piece]:
        """The row's first columns, or else the one in focus and then the others."""
        if self.columns is None:
            return []
        focus = focus or Focus()
        names = [name for name in self.columns if self._ids is None or name != self._ids.name]
        first = matching(focus.column, names)[:1] if focus.column else []
        line: list[Piece] = []
        for name in list(dict.fromkeys([*first, *names]))[:_COLUMNS_SHOWN]:
            cell = self.columns[name].iloc[row]
            text = "" if pd.api.types.is_scalar(cell) and pd.isna(cell) else str(cell)
            lead = " | " * bool(line) + f"{one_line(name)}: " * (len(names) > 1)
            room = length - len(lead) - sum(len(piece) for piece, _ in line)
            if text.strip() and (room > 0 or not line):
                is_focus = name in first or len(names) == 1
                places = [*focus.places.get(row, ()), *found(text, focus.terms)] if is_focus else []
                line += [(lead, False)] * bool(lead) + quoted(text, places, room if line else max(room, length // 2))
        return line

    @cached_property
    def _ids(self) -> pd.Series | None:
        """A column of ids that repeat, such as authors', names no row."""
        table = pd.DataFrame() if self.table is None else self.table
        named = sorted((name for name in table if is_id(name, self.id_column)), key=lambda name: name != self.id_column)
        for name in named:
            if table[name].dropna().astype(str).is_unique:
                return table[name]
        if self.ids is not None and not np.array_equal(self.ids, np.arange(len(self.ids))):
            return pd.Series(self.ids, dtype=object)
        is_named = len(table) and not pd.api.types.is_integer_dtype(table.index) and table.index.nlevels == 1
        return table.index.to_series(name=str(table.index.name or "id")) if is_named else None
