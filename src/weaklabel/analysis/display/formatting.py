"""Figures and names as people read them, and the usual kinds of column."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from weaklabel.analysis.display.sections import Abridged, Column, Paragraph
from weaklabel.errors import printable

_GAP = "..."
_MOST_NAMED = 5


def one_line(text: str) -> str:
    """The text without line breaks, and with control characters spelt out, as a terminal would obey them."""
    return printable(re.sub(r"[ \t\r\n]+", " ", text)).encode(errors="replace").decode()


def shortened(text: str, length: int) -> str:
    """The start of the text, as one line of at most ``length`` characters."""
    line = one_line(text[: 4 * length].strip())
    return line if len(line) <= length else line[: length - len(_GAP)] + _GAP


def short_names(names: Iterable[object], length: int) -> list[str]:
    """Names without their middles, and longer than ``length`` only where that is needed to tell them apart."""
    whole = [one_line(str(name)) for name in names]
    while True:
        kept = (length - len(_GAP)) // 2
        short = [name if len(name) <= length else name[:kept] + _GAP + name[-kept:] for name in whole]
        if len(set(short)) == len(set(whole)):
            return short
        length += length // 4


def percent(value: float, missing: str = "-") -> str:
    return missing if np.isnan(value) else f"{value:.1%}"


def number(count: float) -> str:
    """Tied classes share the credit, so some counts are fractions."""
    return f"{count:,.1f}".removesuffix(".0")


def plural(noun: str) -> str:
    return f"{noun}es" if noun.endswith("s") else f"{noun}s"


def counted(count: float, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,.0f} {noun if count == 1 else plural(noun)}"


def with_list(before: str, items: Sequence[str], after: str = ".") -> Paragraph:
    """A sentence around a list. Its short form names the first few items, and counts the rest."""
    full = f"{before}{', '.join(items)}{after}"
    if len(items) <= _MOST_NAMED:
        return full
    return Abridged(f"{before}{', '.join(items[:_MOST_NAMED])} and {len(items) - _MOST_NAMED:,} more{after}", full)


def names_column(heading: str, names: Iterable[object]) -> Column:
    return Column(heading, [str(name) for name in names])


def percent_column(heading: str, shares: ArrayLike, meaning: str = "") -> Column:
    values = np.asarray(shares, float).tolist()
    return Column(heading, [percent(value) for value in values], values, meaning)


def count_column(heading: str, counts: ArrayLike, meaning: str = "") -> Column:
    values = np.asarray(counts, float).tolist()
    return Column(heading, [number(value) for value in values], values, meaning)


def decimal_column(heading: str, figures: ArrayLike, spec: str = ".2f", meaning: str = "") -> Column:
    values = np.asarray(figures, float).tolist()
    return Column(heading, ["-" if np.isnan(value) else format(value, spec) for value in values], values, meaning)


def fraction_column(heading: str, parts: ArrayLike, totals: ArrayLike, meaning: str = "") -> Column:
    """Cells such as "3 of 4", which sort by the share."""
    pairs = list(zip(np.asarray(parts, float), np.asarray(totals, float), strict=True))
    cells = [f"{number(part)} of {number(total)}" if total else "-" for part, total in pairs]
    return Column(heading, cells, [part / total if total else np.nan for part, total in pairs], meaning)
