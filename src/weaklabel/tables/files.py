"""Read and write a table in the format that its name gives."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from weaklabel.errors import WeaklabelError, WeaklabelWarning, listing
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.columns import check_names
from weaklabel.tables.delimited import read_delimited, write_delimited
from weaklabel.tables.grid import Note
from weaklabel.tables.jsonl import JSON_LINE, read_jsonl, write_jsonl
from weaklabel.tables.parquet import read_parquet, write_parquet
from weaklabel.tables.paths import format_of
from weaklabel.tables.schema import common_schema, conform, visible
from weaklabel.tables.values import is_mixed
from weaklabel.tables.workbook import read_workbook, write_workbook

_SEPARATORS = {"csv": ",", "tsv": "\t"}


def warn(message: str) -> None:
    warnings.warn(message, WeaklabelWarning, stacklevel=3)


def read_chunks(
    path: Path, *, encoding: str = "utf-8", sheet: str | None = None, note: Note = warn
) -> Iterator[pa.Table]:
    """One file's rows in order, a bounded number at a time. ``common_schema`` reconciles the chunks' types."""
    match kind := format_of(path):
        case "jsonl":
            chunks = read_jsonl(path, encoding)
        case "parquet":
            chunks = read_parquet(path)
        case "xlsx":
            chunks = read_workbook(path, sheet, note)
        case _:
            chunks = read_delimited(path, encoding, _SEPARATORS[kind], note)
    for chunk in chunks:
        check_names(chunk.column_names, path)
        yield chunk


def read_table(paths: Sequence[Path], *, encoding: str = "utf-8", sheet: str | None = None) -> pa.Table:
    """Every row of some files, in memory."""
    chunks = [(path, chunk) for path in paths for chunk in read_chunks(path, encoding=encoding, sheet=sheet)]
    if not chunks:
        raise no_rows(paths)
    schema = common_schema((path, chunk.schema) for path, chunk in chunks)
    return visible(pa.concat_tables(conform(chunk, schema) for _, chunk in chunks))


def no_rows(paths: Sequence[Path]) -> WeaklabelError:
    return WeaklabelError(f"There are no rows of data in {listing(map(str, paths))}.")


def warn_of_retyping(schema: pa.Schema, path: Path) -> None:
    """Say which columns this file would give a type that they did not have."""
    mixed = [field.name for field in schema if is_mixed(field)]
    if mixed and format_of(path) not in _SEPARATORS and (format_of(path), schema.names[-1]) != ("jsonl", JSON_LINE):
        warn(f"No one type holds every value of {listing(mixed)}, so the output has those values as text.")


def write_table(chunks: Iterable[pa.Table], path: Path) -> None:
    """Write chunks that have the same columns. Whatever goes wrong, an older file at ``path`` is left intact."""
    with atomic_path(path) as scratch:
        match kind := format_of(path):
            case "jsonl":
                write_jsonl(chunks, scratch)
            case "parquet":
                write_parquet(map(visible, chunks), scratch)
            case "xlsx":
                write_workbook(map(visible, chunks), scratch)
            case _:
                write_delimited(map(visible, chunks), scratch, _SEPARATORS[kind])
