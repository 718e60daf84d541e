"""The form into which every export is first read: a table of items, and a line for each answer about one of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.tables.values import as_text

_ID_DIGITS = 20  # as many as a 64-bit number has


@dataclass(frozen=True)
class Answers:
    """``lines`` has the columns ``row``, which is a position in ``items``, ``source`` and ``label``.

    A line that is one vote for or against a label, or one span, also has the task's other ``vote_columns``.
    """

    items: pa.Table
    id_column: str
    lines: pd.DataFrame
    gold_column: str | None = None  # of the items, if the tool itself marks some answers as true

    @property
    def ids(self) -> pd.Series:
        return as_ids(self.items[self.id_column])


def as_ids(column: pa.ChunkedArray) -> pd.Series:
    """As text, and missing where blank. A column with gaps often holds its whole numbers as 7.0."""
    texts = pc.utf8_trim_whitespace(as_text(column))
    if pa.types.is_floating(column.type):
        texts = pc.replace_substring_regex(texts, r"\.0$", "")
    return pc.if_else(pc.equal(texts, ""), None, texts).to_pandas()


def natural_order(names: Iterable[str]) -> np.ndarray:
    """The positions that sort these names so that item2 comes before item10."""
    texts = pa.array(list(names), pa.large_string())
    padded = pc.replace_substring_regex(texts, "([0-9]+)", "0" * _ID_DIGITS + r"\1")
    keys = pa.table({"number": pc.replace_substring_regex(padded, f"0+([0-9]{{{_ID_DIGITS}}})", r"\1"), "text": texts})
    return pc.sort_indices(keys, [("number", "ascending"), ("text", "ascending")]).to_numpy().astype(np.intp)


def naturally_sorted(names: Iterable[str]) -> list[str]:
    listed = list(names)
    return [listed[at] for at in natural_order(listed)]


def characters_before(text: str, utf16_offset: int) -> int:
    """An offset as JavaScript counts it, where an emoji takes two places, in characters."""
    units = text.encode("utf-16-le", "surrogatepass")
    if not 0 <= 2 * utf16_offset <= len(units):
        return utf16_offset  # for the task to refuse
    return len(units[: 2 * utf16_offset].decode("utf-16-le", "ignore"))
