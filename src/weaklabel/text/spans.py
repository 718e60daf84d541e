"""One or two spans in a text: the candidates of mention and relation tasks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.storage.fields import stored
from weaklabel.tables.columns import column_in

Words = tuple[str, ...]

_MARKER = re.compile(r"<(/?[12])>")
_TOKEN = re.compile(r"</?[12]>|\w+|[^\w\s]")


def tokens(text: str) -> Words:
    """Words, punctuation marks and span markers, in lower case."""
    return tuple(_TOKEN.findall(text.casefold()))


@dataclass(frozen=True)
class Candidate:
    """A text and its spans. Words come in lower case, and a punctuation mark counts as a word."""

    text: str
    offsets: tuple[tuple[int, int], ...]

    @property
    def mentions(self) -> Words:
        """The text of each span, as written."""
        return tuple(self.text[start:end] for start, end in self.offsets)

    @property
    def in_order(self) -> bool:
        """Whether the first span comes first in the text."""
        return self.offsets[0] <= self.offsets[-1]

    @cached_property
    def between(self) -> Words:
        """The words between two spans, in reading order. Empty for one span, and for two that overlap."""
        return tokens(self.text_between())

    @property
    def distance(self) -> int:
        """How many words lie between the spans."""
        return len(self.between)

    def before(self, window: int, span: int | None = None) -> Words:
        """Up to ``window`` words before ``mentions[span]``, or else before all the spans."""
        return tokens(self.text_before(window, span))

    def after(self, window: int, span: int | None = None) -> Words:
        """Up to ``window`` words after ``mentions[span]``, or else after all the spans."""
        return tokens(self.text_after(window, span))

    def marked(self, *, window: int | None = None, mask: bool = False) -> str:
        """The text with its spans as ``<1> aspirin </1>`` and ``<2> pain </2>``, or with ``mask`` as ``<1>``, ``<2>``.

        ``window`` keeps only the words that are at most so far from a span.
        """
        cuts = sorted({0, len(self.text), *(offset for span in self.offsets for offset in span)})
        pieces = []
        for start, end in zip(cuts, [*cuts[1:], None], strict=True):
            pieces += [f" </{n}> " for n, span in enumerate(self.offsets, 1) if span[1] == start and not mask]
            pieces += [f" <{n}> " for n, span in enumerate(self.offsets, 1) if span[0] == start]
            inside = any(first <= start < last for first, last in self.offsets)
            piece = _MARKER.sub(r"< \1 >", self.text[start:end])  # the text's own "<1>" is no marker
            if not inside:
                pieces.append(_trimmed(piece, window, head=start > 0, tail=end not in (None, cuts[-1])))
            elif not mask:
                pieces.append(piece)
        return " ".join("".join(pieces).split())

    def text_between(self) -> str:
        """``between``, as it is written."""
        return self.text[min(self.offsets)[1] : max(self.offsets)[0]]

    def text_before(self, window: int, span: int | None) -> str:
        """``before``, as it is written."""
        return _trimmed(self.text[: self._extent(span)[0]], window, head=False, tail=True)

    def text_after(self, window: int, span: int | None) -> str:
        """``after``, as it is written."""
        return _trimmed(self.text[self._extent(span)[1] :], window, head=True, tail=False)

    def _extent(self, span: int | None) -> tuple[int, int]:
        if span is not None:
            return self.offsets[span]
        return min(start for start, _ in self.offsets), max(end for _, end in self.offsets)


def _trimmed(text: str, window: int | None, *, head: bool, tail: bool) -> str:
    """The first ``window`` words if ``head``, and the last if ``tail``. An ellipsis stands for a cut in the middle."""
    if window is None:
        return text
    if not isinstance(window, int | np.integer) or window < 0:
        raise WeaklabelError(f"window must be a number of words, 0 or more; got {window!r}.")
    words = list(_TOKEN.finditer(text))
    if len(words) <= window * [head, tail].count(True):
        return text
    parts = [text[: words[window].start()]] if head else []
    parts += [text[words[-window - 1].end() :]] if tail else []
    return " … ".join(parts)


@stored("spans", "spans column")
class Spans:
    """The columns of a table that hold a text and the character offsets of one or two spans in it.

    Called on one row, it gives that row's candidate, which has ``text``, ``offsets``, ``mentions``, ``between``,
    ``distance``, ``in_order``, ``before(window, span)``, ``after(window, span)`` and ``marked(window, mask)``.

    Parameters
    ----------
    *spans : str or pair of str
        Each span's columns of offsets, which count from 0 and whose end is exclusive. A name such as ``"drug"`` stands
        for ``drug_start`` and ``drug_end``.
    column : str, default="text"
        The column of texts.

    Attributes
    ----------
    columns : tuple of str
        The text's column, then each span's start and end.

    Examples
    --------
    >>> import weaklabel as wl
    >>> row = {"text": "Aspirin induced pain.", "drug_start": 0, "drug_end": 7, "effect_start": 16, "effect_end": 20}
    >>> candidate = wl.Spans("drug", "effect")(row)
    >>> candidate.mentions, candidate.between
    (('Aspirin', 'pain'), ('induced',))
    """

    def __init__(self, *spans: str | tuple[str, str], column: str = "text") -> None:
        self.spans = tuple((f"{span}_start", f"{span}_end") if isinstance(span, str) else tuple(span) for span in spans)
        self.column = column
        if len(self.spans) not in (1, 2) or any(len(span) != 2 for span in self.spans):
            raise WeaklabelError(
                "Spans takes one or two spans, each a name such as 'drug' (for the columns drug_start and drug_end) "
                f"or a pair of column names. Got {spans!r}."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        """The text's column, then each span's start and end."""
        return (self.column, *(name for span in self.spans for name in span))

    def __call__(self, row: Any) -> Candidate:
        return candidate_of(self, [row[name] for name in self.columns])

    def candidates(self, table: Any) -> list[Candidate]:
        """Find each row's candidate.

        Parameters
        ----------
        table : data frame
            A pandas, Polars or Arrow table with the ``columns``.

        Returns
        -------
        list of Candidate
            The text and spans of each row.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> table = pd.DataFrame({"text": ["Aspirin induced pain."], "a": 0, "b": 7, "c": 16, "d": 20})
        >>> spans = wl.Spans(("a", "b"), ("c", "d"))
        >>> spans.candidates(table)[0].after(1)
        ('.',)
        """
        if not isinstance(table, pd.DataFrame) and not hasattr(table, "to_pandas"):
            raise WeaklabelError(f"Expected a data frame; got {type(table).__name__}.")
        frame = table if isinstance(table, pd.DataFrame) else table.to_pandas()
        rows = zip(*(column_in(frame, name, "The spans need a column").tolist() for name in self.columns), strict=True)
        return [candidate_of(self, values, f"Row {number}: ") for number, values in enumerate(rows)]

    def marked(self, table: Any, *, window: int | None = None, mask: bool = False) -> list[str]:
        """Write each row's text with markers around its spans, as the input for a text model.

        Parameters
        ----------
        table : data frame
            A pandas, Polars or Arrow table with the ``columns``.
        window : int, optional
            Keep only the words that are at most this far from a span.
        mask : bool, default=False
            Whether to put a marker in place of each span's words.

        Returns
        -------
        list of str
            A text for each row.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> table = pd.DataFrame({"text": ["Aspirin induced pain."], "a": 0, "b": 7, "c": 16, "d": 20})
        >>> spans = wl.Spans(("a", "b"), ("c", "d"))
        >>> spans.marked(table)
        ['<1> Aspirin </1> induced <2> pain </2> .']
        >>> spans.marked(table, mask=True)
        ['<1> induced <2> .']
        """
        return [candidate.marked(window=window, mask=mask) for candidate in self.candidates(table)]

    def __repr__(self) -> str:
        return f"Spans({', '.join(map(repr, self.spans))}, column={self.column!r})"


def candidate_of(spans: Spans, values: Sequence[Any], where: str = "") -> Candidate:
    """From one row's cells in ``spans.columns``. ``where`` begins the message about offsets that are no span."""
    text, *offsets = values
    text = "" if pd.isna(text) else str(text)
    found = []
    for names, first, last in zip(spans.spans, offsets[::2], offsets[1::2], strict=True):
        start, end = _whole(first), _whole(last)
        if not 0 <= start < end <= len(text):
            raise WeaklabelError(
                f"{where}{names[0]} = {first!r} and {names[1]} = {last!r} are not a span of its "
                f"{len(text)} characters of text. Offsets count characters from 0, and the end is exclusive."
            )
        found.append((start, end))
    return Candidate(text, tuple(found))


def _whole(value: Any) -> int:
    """An offset, also from the text or float that a CSV file gives; -1 if it is none."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return -1
    return int(number) if number.is_integer() else -1
