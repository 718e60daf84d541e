"""The model of what is shown: sections of text, tables, figures and example rows.

A section holds no markup. ``analysis.display.text`` prints sections in a terminal, and ``report.html`` makes a page of
the same ones, so the two cannot disagree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd


class Tag(NamedTuple):
    """A label on a span or on a whole row. Its ``code`` picks the colour."""

    label: str
    code: int
    is_given: bool = True  # False for one that was voted for, and is not in the output


class Piece(NamedTuple):
    """A stretch of a quoted row. It is plain, highlighted (True), or a span with a label."""

    text: str
    mark: bool | Tag = False


class Excerpt(NamedTuple):
    """One line of a row, with the labels of the whole row if they are meant to be shown."""

    pieces: Sequence[Piece] = ()
    tags: Sequence[Tag] = ()

    def __str__(self) -> str:
        words = [f"[{text}: {mark.label}]" if isinstance(mark, Tag) else text for text, mark in self.pieces]
        return "".join([*(f"[{tag.label}] " for tag in self.tags), *words]).rstrip()


class RowName(NamedTuple):
    """A row's position, as ``explain`` takes it, and its id if it has one."""

    number: int
    id_column: str = ""
    id: str = ""

    def __str__(self) -> str:
        return f"{self.id_column} {self.id} (row {self.number})" if self.id else f"row {self.number}"


class Example(NamedTuple):
    name: RowName
    excerpt: Excerpt


class Interval(NamedTuple):
    """An estimated share with its 95% interval, which a page draws as a bar. Any of them may be NaN."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return "" if np.isnan(self.low) else f"{self.low:.0%}-{self.high:.0%}"


class VoteList(NamedTuple):
    """Votes in words, each with whether it is for the label beside it."""

    votes: Sequence[tuple[str, bool]]

    def __str__(self) -> str:
        return "; ".join(words for words, _ in self.votes) or "no votes"


Cell = str | Excerpt | RowName | Interval | VoteList


@dataclass(frozen=True)
class Column:
    """A table's column, written out. ``analysis.display.formatting`` makes the usual kinds."""

    heading: str
    cells: Sequence[Cell]
    values: Sequence[float] | None = None  # what a column of figures sorts by; None for words
    meaning: str = ""


@dataclass(frozen=True)
class Table:
    """Without ``--all`` a terminal shows ``brief_lines`` lines: the first, or with ``keeps_end`` the first and last."""

    columns: Sequence[Column]
    noun: str = "line"  # what each line is about, for counting those that are not shown
    brief_lines: int = 10
    keeps_end: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].cells)


@dataclass(frozen=True)
class Heatmap:
    """A grid of shaded cells. ``shades`` runs from -1 (orange) through 0 (white) to 1 (blue), and NaN is blank."""

    row_title: str
    column_title: str
    rows: Sequence[str]
    columns: Sequence[str]
    shades: np.ndarray
    texts: Sequence[Sequence[str]]


@dataclass(frozen=True)
class LinePlot:
    """A line for each column of ``lines``, against its index. The first columns get colours and names."""

    lines: pd.DataFrame
    x_title: str
    y_title: str = ""
    x_format: str = "{x:,.0f}"
    y_format: str = "{x:.0%}"
    markers: Sequence[tuple[float, str]] = ()  # a dotted upright line at each x, in the colour of the line so named
    is_stepped: bool = False  # each value holds from the x before it up to its own
    least_range: float = 0.0  # of the y axis, where a tighter scale would make noise look like change


@dataclass(frozen=True)
class Histogram:
    """Stacked counts of probabilities: for each name in ``counts``, one for each bin between ``edges``."""

    edges: np.ndarray
    counts: dict[str, np.ndarray]
    x_title: str
    y_title: str


Figure = Heatmap | LinePlot | Histogram


class Abridged(NamedTuple):
    """A paragraph that lists too many names to print by default."""

    short: str
    full: str


Paragraph = str | Abridged


@dataclass(frozen=True)
class Section:
    """One topic. Its parts are shown in the order of these fields, and any may be missing."""

    title: str = ""
    text: Sequence[Paragraph] = ()
    table: Table | None = None
    afterword: Sequence[Paragraph] = ()  # remarks on the table
    figure: Figure | None = None  # a terminal shows only a small heatmap
    examples: Sequence[Example] = ()
    code: str = ""  # to paste into a rules file or a shell
    parts: Sequence["Section"] = ()
    warnings: Sequence[str] = ()
    note: str = ""  # how to read the table or the figure; a terminal shows it only with --all
    is_numbered: bool = False  # whether the parts are steps to take
    is_half: bool = False  # whether a wide page may set it beside another
