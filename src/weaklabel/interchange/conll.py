"""Write spans as CoNLL-2002 has them: a token and its BIO tag on each line, and an empty line after each text."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from weaklabel.errors import warn
from weaklabel.interchange.outputs import remember_written
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.tokens import TOKENS, Offsets, listed_strings, token_offsets
from weaklabel.tasks.tagging.tokens import bio_tags

Span = tuple[int, int, str]  # start, end, and a label or a tag
Part = tuple[pa.Table, Sequence[str], Sequence[Sequence[Mapping[str, Any]]]]  # some rows, their texts and their spans


def write_conll(parts: Iterable[Part], path: Path) -> None:
    """Rows that came with their ``tokens`` keep them. Other texts are cut into words as the tagger cuts them."""
    empty = overlapping = 0
    with atomic_path(path) as scratch:
        with scratch.open("w", encoding="utf-8", newline="") as file:
            for table, texts, spans_by_row in parts:
                tokens_by_row = table[TOKENS].to_pylist() if TOKENS in table.column_names else [None] * len(table)
                for text, tokens, spans in zip(texts, tokens_by_row, spans_by_row, strict=True):
                    tags = _tags(text, listed_strings(tokens), spans)
                    overlapping += len(spans) - sum(tag.startswith("B-") for _, _, tag in tags)
                    if tags:
                        file.writelines([*(_line(text[start:end], tag) for start, end, tag in tags), "\n"])
                    else:
                        empty += 1
        remember_written(scratch, "labels")
    if empty:
        warn(f"CoNLL cannot hold a row without text, so {empty:,} are left out.")
    if overlapping:
        warn(f"CoNLL gives a token one tag, so {overlapping:,} spans that share a token with another are left out.")


def _tags(text: str, tokens: list[Any] | None, spans: Sequence[Mapping[str, Any]]) -> list[Span]:
    # Readers split a line at any white space, so a label cannot hold any.
    marked = [(span["start"], span["end"], "_".join(str(span["label"]).split())) for span in spans]
    offsets = token_offsets(list(map(str, tokens)), text) if tokens else None
    return bio_tags(text, marked) if offsets is None else _tags_of_own_tokens(offsets, marked)


def _tags_of_own_tokens(offsets: Offsets, spans: list[Span]) -> list[Span]:
    """A span takes in every token that it touches. Of two that share a token, the longer is kept."""
    tags = ["O"] * len(offsets)
    for start, end, label in sorted(spans, key=lambda span: span[0] - span[1]):
        touched = [at for at, (first, last) in enumerate(offsets) if first < end and start < last]
        if all(tags[at] == "O" for at in touched):
            for at in touched:
                tags[at] = f"B-{label}" if at == touched[0] else f"I-{label}"
    return [(start, end, tag) for (start, end), tag in zip(offsets, tags, strict=True)]


def _line(token: str, tag: str) -> str:
    words = token.split()
    if not words:
        return ""
    return f"{token} {tag}\n" if len(words) == 1 else f"{' '.join(words)}\t{tag}\n"
