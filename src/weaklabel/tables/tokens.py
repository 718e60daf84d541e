"""Sentences that come as tokens with a tag each, turned into a text and spans."""

import json
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa

from weaklabel.tables.columns import matching
from weaklabel.tables.hidden import reinterpreted, visible_names
from weaklabel.tables.values import as_json, is_text

TOKENS = "tokens"
TAG = re.compile(r"O|([BIESLU])-(.+)")  # BIO, and its kin IOB, BIOES and BILOU

Offsets = list[tuple[int, int]]
_PYTHON_STRING = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")


def token_offsets(tokens: Sequence[str], text: str | None = None) -> Offsets | None:
    """Where each token starts and ends in the text, or None if the text is not those tokens and white space.

    The default text is the tokens with a space between each two.
    """
    if text is None:
        ends = accumulate(len(token) + 1 for token in tokens)
        return [(end - 1 - len(token), end - 1) for token, end in zip(tokens, ends, strict=True)]
    offsets, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(token)
        offsets.append((start, end))
    return None if text[end:].strip() else offsets


def spans_of_tags(tags: Sequence[str], offsets: Offsets) -> list[dict[str, Any]]:
    """The ``start``, ``end`` and ``label`` of each span. Every tag must match ``TAG``."""
    spans: list[dict[str, Any]] = []
    open_label = None
    for tag, (start, end) in zip(tags, offsets, strict=True):
        place, _, label = tag.partition("-")
        if label and label == open_label and place in "IEL":
            spans[-1]["end"] = end
        elif label:
            spans.append({"start": start, "end": end, "label": label})
        open_label = label if place in ("B", "I") else None
    return spans


def listed_strings(cell: object) -> list[Any] | None:
    """The list in a cell, or None. A CSV file holds it as JSON, or as Python or NumPy prints it."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else None
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        found = _PYTHON_STRING.findall(cell)
        return [re.sub(r"""\\(['"\\])""", r"\1", single or double) for single, double in found] or None


def with_tags_as_spans(table: pa.Table) -> pa.Table:
    """A table with the column ``tokens`` gains a ``text`` if it has none, and its columns of tags are read as spans."""
    names = visible_names(table.column_names)
    if TOKENS not in names or not _holds_words(_first_list(table[TOKENS])):
        return table
    sentences = [list(map(str, listed_strings(cell) or ())) for cell in table[TOKENS].to_pylist()]
    text_column = next(iter(matching("text", names)), "text")
    if text_column not in names:
        table = table.add_column(names.index(TOKENS) + 1, "text", pa.array(map(" ".join, sentences), pa.string()))
    tagged = [name for name in names if name != TOKENS and _holds_tags(name, _first_list(table[name]))]
    if not tagged:
        return table
    texts = table[text_column].to_pylist()
    offsets = [token_offsets(tokens, str(text or "")) for tokens, text in zip(sentences, texts, strict=True)]
    for name in tagged:
        cells = map(_cell_of_spans, table[name].to_pylist(), offsets)
        table = reinterpreted(table, name, pa.array(cells, pa.string()))
    return table


def _first_list(column: pa.ChunkedArray) -> list[Any]:
    """The first list in a column that is not empty. A column of anything else gives an empty one."""
    if is_text(column.type) or pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        for cell in column.drop_null():
            value = cell.as_py()
            if value not in ("", "[]", []):
                return listed_strings(value) or []
    return []


def _holds_words(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, str) for value in values)


def _holds_tags(name: str, values: list[Any]) -> bool:
    # Numbered tags cannot be read, but left alone they could pass for the offsets of a span.
    is_numbered = name.endswith("tags") and all(isinstance(value, int) for value in values)
    return bool(values) and (is_numbered or all(TAG.fullmatch(str(value)) for value in values))


def _cell_of_spans(cell: object, offsets: Offsets | None) -> str | None:
    """The spans as JSON, or else what is wrong with the tags. That is quoted in an error only if the column is used."""
    tags = listed_strings(cell)
    if not tags:
        return cell if isinstance(cell, str) and tags is None else None
    if all(isinstance(tag, int) for tag in tags):
        return "numbered tags: save their names, such as B-PER, or use Parquet from datasets"
    if offsets is None:
        return "tags for tokens that are not those of the column text"
    if len(tags) != len(offsets):
        return f"{len(tags)} tags for {len(offsets)} tokens"
    for tag in tags:
        if not TAG.fullmatch(str(tag)):
            return f"the tag {tag}, which is not like O, B-PER or I-PER"
    return as_json(spans_of_tags(tags, offsets))
