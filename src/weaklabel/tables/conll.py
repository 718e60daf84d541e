"""CoNLL: a token first and its tag last on each line, and an empty line after each text."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.tables.paths import read_lines
from weaklabel.tables.values import in_chunks

SPANS = "spans"
_TAG = re.compile(r"O|([BIESLU])-(.+)")  # BIO, and its kin IOB, BIOES and BILOU
_SPAN = pa.struct([("start", pa.int64()), ("end", pa.int64()), ("label", pa.string())])
_SCHEMA = pa.schema([("text", pa.string()), (SPANS, pa.list_(_SPAN))])


def read_conll(path: Path, encoding: str) -> Iterator[pa.Table]:
    """The columns ``text``, which is the tokens with spaces between them, and ``spans``."""
    lines = ((number, line.split()) for number, line in enumerate(read_lines(path, encoding), 1))
    blocks = groupby(lines, lambda line: bool(line[1]) and line[1][0] != "-DOCSTART-")
    rows = (_row(list(block), path) for has_tokens, block in blocks if has_tokens)
    for chunk in in_chunks(rows, lambda row: 4 * len(row["text"])):
        yield pa.Table.from_pylist(chunk, _SCHEMA)


def _row(lines: list[tuple[int, list[str]]], path: Path) -> dict[str, Any]:
    spans: list[dict[str, Any]] = []
    start, open_label = 0, None
    for number, fields in lines:
        if len(fields) < 2 or not (tag := _TAG.fullmatch(fields[-1])):
            raise WeaklabelError(f"{path}, line {number} is not a token and its tag, such as O, B-PER or I-PER.")
        (place, label), end = tag.groups(), start + len(fields[0])
        if label and label == open_label and place in "IEL":
            spans[-1]["end"] = end
        elif label:
            spans.append({"start": start, "end": end, "label": label})
        start, open_label = end + 1, label if place in ("B", "I") else None
    return {"text": " ".join(fields[0] for _, fields in lines), SPANS: spans}
