"""Read CoNLL: a token first and its tag last on each line, and an empty line after each text."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.tables.lines import read_lines
from weaklabel.tables.tokens import TAG, TOKENS, spans_of_tags, token_offsets
from weaklabel.tables.values import in_chunks

SPANS = "spans"
_SPAN = pa.struct([("start", pa.int64()), ("end", pa.int64()), ("label", pa.string())])
_SCHEMA = pa.schema([("text", pa.string()), (TOKENS, pa.list_(pa.string())), (SPANS, pa.list_(_SPAN))])
_SETTING = re.compile(r"#[^\t]* = ")  # a comment such as "# text = Vitamin O", whose end could pass for a tag
_INSPECTED = 200  # sentences that show which field is the token


class _Line(NamedTuple):
    number: int
    fields: list[str]
    may_be_comment: bool


def read_conll(path: Path, encoding: str) -> Iterator[pa.Table]:
    """The columns ``text``, which is the tokens with spaces between them, ``tokens`` and ``spans``."""
    sentences = _sentences(path, encoding)
    first = list(islice(sentences, _INSPECTED))
    token_field = _token_field(list(chain.from_iterable(first)))
    rows = (_row(lines, token_field, path) for lines in chain(first, sentences))
    for chunk in in_chunks(rows, lambda row: 16 * len(row["text"])):
        yield pa.Table.from_pylist(chunk, _SCHEMA)


def _sentences(path: Path, encoding: str) -> Iterator[list[_Line]]:
    lines = (_parsed(number, line) for number, line in enumerate(read_lines(path, encoding), 1))
    for has_tokens, block in groupby(lines, lambda line: bool(line.fields) and line.fields[0] != "-DOCSTART-"):
        # Comments stand above a sentence. Within it, # is a token.
        sentence = list(dropwhile(lambda line: line.may_be_comment, block))
        if has_tokens and sentence:
            yield sentence


def _parsed(number: int, line: str) -> _Line:
    """Where tabs part the fields, a token may hold spaces."""
    separator = "\t" if "\t" in line.strip() else None
    fields = [field.strip() for field in line.rstrip().split(separator)]
    may_be_comment = line.startswith("#") and (not TAG.fullmatch(fields[-1]) or bool(_SETTING.match(line)))
    return _Line(number, fields, may_be_comment)


def _token_field(lines: list[_Line]) -> int:
    """The position of the token, after any fields that only number the lines."""
    position = 0
    while lines and all(len(line.fields) > position + 2 and line.fields[position].isdecimal() for line in lines):
        position += 1
    return position


def _row(lines: list[_Line], token_field: int, path: Path) -> dict[str, Any]:
    for line in lines:
        if len(line.fields) < token_field + 2 or not TAG.fullmatch(line.fields[-1]):
            raise WeaklabelError(f"{path}, line {line.number} is not a token and its tag, such as O, B-PER or I-PER.")
    tokens = [line.fields[token_field] for line in lines]
    spans = spans_of_tags([line.fields[-1] for line in lines], token_offsets(tokens) or [])
    return {"text": " ".join(tokens), TOKENS: tokens, SPANS: spans}
