"""What the overviews of all tasks share, and how they are laid out as plain text."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from weaklabel.analysis.origin import Origin
from weaklabel.analysis.quoting import LINE, Example, Focus
from weaklabel.analysis.wording import counted, shortened, text_table
from weaklabel.errors import printable

SEE_ALL = "analyze --all lists them, as do the report and the methods of Analysis."
_WIDTH, _EXAMPLE_WIDTH = 110, 80


class Shown:
    """``numbers`` holds each row's position among ``all_rows``, of which the case may be a sample."""

    def __init__(self, case: Any, numbers: Any, all_rows: int, origin: Origin | None = None) -> None:
        self.case, self.numbers, self.all_rows, self.origin = case, np.asarray(numbers), all_rows, origin or Origin()
        self.has_gold = bool(case.known.any())

    @property
    def sample_note(self) -> str:
        if len(self.numbers) == self.all_rows:
            return ""
        return f"The counts are for a sample of {counted(len(self.numbers), 'row')} out of {self.all_rows:,}."

    def examples(self, rows: Sequence[int], focus: Focus | None = None, length: int = LINE) -> list[Example]:
        return self.case.quoter.examples(rows, self.numbers, focus, length)


class Limits(NamedTuple):
    """The most lines in a table, and names in a list."""

    lines: int = 30
    names: int = 12

    @classmethod
    def of(cls, in_full: bool) -> Self:
        return cls(sys.maxsize, sys.maxsize) if in_full else cls()

    @property
    def in_full(self) -> bool:
        return self.lines == sys.maxsize

    def table(self, shown: pd.DataFrame) -> str:
        return f"{text_table(shown.head(self.lines))}\n{self.rest(len(shown))}".rstrip() if len(shown) else ""

    def rest(self, lines: int) -> str:
        return f"and {counted(lines - self.lines, 'more line')}. {SEE_ALL}" if lines > self.lines else ""


def sections(titled: Iterable[tuple[str, list[str]]]) -> str:
    """Those with nothing to say are left out."""
    bodies = ((title, "\n".join(filter(None, parts))) for title, parts in titled)
    return printable("\n\n".join(f"{title}\n{'-' * len(title)}\n{body}" for title, body in bodies if body), lines=True)


def filled(notes: Iterable[str], indent: str = "  ") -> list[str]:
    return [textwrap.fill(note, _WIDTH, subsequent_indent=indent, break_on_hyphens=False) for note in notes]


def steps(overview: Any, most: Limits) -> str:
    return "\n\n".join("\n".join(_step(overview, at, step, most)) for at, step in enumerate(overview.steps, 1))


def _step(overview: Shown, number: int, step: Any, most: Limits) -> Iterator[str]:
    yield from filled([shortened(f"{number}. {step.title}. {step.text}", 2_000)], "   ")
    if step.more:
        rest = f"The others: {', '.join(step.more)}." if most.in_full else "analyze --all names the others."
        yield from filled([f"   {rest}"], "   ")
    yield from examples(overview, step.examples, step.focus)
    if step.code:
        yield from ["", *(f"   {line}" for line in step.code.strip().split("\n"))]


def examples(overview: Shown, rows: Sequence[int], focus: Focus | None) -> list[str]:
    return [f"     {each.name}: {each.text}".rstrip(": ") for each in overview.examples(rows, focus, _EXAMPLE_WIDTH)]
