"""Read and write a table in the format that its name gives."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.columns import check_names
from weaklabel.tables.conll import read_conll
from weaklabel.tables.datasets import with_class_names
from weaklabel.tables.delimited import read_delimited, read_header, write_delimited
from weaklabel.tables.grid import Note
from weaklabel.tables.hidden import JSON_LINE, visible, visible_names
from weaklabel.tables.jsonl import array_records, line_records, read_json, write_json
from weaklabel.tables.lines import read_lines
from weaklabel.tables.parquet import read_parquet, write_parquet
from weaklabel.tables.paths import format_of, input_format
from weaklabel.tables.schema import as_saved, common_schema, conform, with_distinct_names
from weaklabel.tables.tokens import with_tags_as_spans
from weaklabel.tables.values import in_chunks, is_mixed
from weaklabel.tables.workbook import check_size, read_workbook, write_workbook

_SEPARATORS = {"csv": ",", "tsv": "\t"}
_JSON_READERS = {"jsonl": line_records, "json": array_records}


def read_chunks(
    path: Path, *, encoding: str = "utf-8", sheet: str | None = None, quotes: str | None = None, note: Note = warn
) -> Generator[pa.Table, None, None]:
    """One file's rows in order, a bounded number at a time. ``common_schema`` reconciles the chunks' types."""
    kind = input_format(path)
    match kind:
        case "jsonl" | "json":
            chunks = read_json(_JSON_READERS[kind](path, encoding), path)
        case "txt":
            chunks = _read_texts(path, encoding, note)
        case "conll":
            chunks = read_conll(path, encoding)
        case "parquet":
            chunks = read_parquet(path)
        case "xlsx":
            chunks = read_workbook(path, sheet, note)
        case _:
            chunks = read_delimited(path, encoding, _SEPARATORS[kind], quotes, note)
    for chunk in map(with_distinct_names, chunks):
        check_names(chunk.column_names, path)
        yield with_tags_as_spans(with_class_names(chunk))


class InputFiles(NamedTuple):
    """Some files, and how to read them."""

    files: Sequence[Path]
    encoding: str = "utf-8"
    sheet: str | None = None
    quotes: str | None = None  # "standard" or "none"

    def chunks(self, file: Path, note: Note = lambda _: None) -> Generator[pa.Table, None, None]:
        return read_chunks(file, encoding=self.encoding, sheet=self.sheet, quotes=self.quotes, note=note)

    def table(self) -> pa.Table:
        return read_table(self.files, encoding=self.encoding, sheet=self.sheet, quotes=self.quotes)


def _read_texts(path: Path, encoding: str, note: Note) -> Iterator[pa.Table]:
    """A text on each line, with no header."""
    empty = 0
    for number, lines in enumerate(in_chunks(read_lines(path, encoding), len)):
        texts = [line.rstrip("\r\n") for line in lines if line.strip()]
        empty += len(lines) - len(texts)
        if not number and texts and all("\t" in text for text in texts):
            note(f"{path}: each line was read as one text. If its tabs separate columns, name the file .tsv.")
        if texts:
            yield pa.table({"text": pa.array(texts, pa.string())})
    if empty:
        note(f"{path}: empty lines were left out ({empty:,}).")


def read_records(path: Path, encoding: str = "utf-8") -> Iterator[dict[str, Any]]:
    """The objects of a JSON array or of JSON Lines, as plain Python values."""
    kind = input_format(path)
    if kind not in _JSON_READERS:
        raise WeaklabelError(f"{path} must be a .json or .jsonl file.")
    return (record for record, _ in _JSON_READERS[kind](path, encoding))


def read_table(
    paths: Sequence[Path], *, encoding: str = "utf-8", sheet: str | None = None, quotes: str | None = None
) -> pa.Table:
    """Every row of some files, in memory."""
    source = InputFiles(paths, encoding, sheet, quotes)
    chunks = [(path, chunk) for path in paths for chunk in source.chunks(path, warn)]
    if not chunks:
        raise no_rows(paths)
    schema = common_schema((path, chunk.schema) for path, chunk in chunks)
    return visible(pa.concat_tables(conform(chunk, schema) for _, chunk in chunks))


def saved_columns(path: Path) -> list[str]:
    """The column names of a file as ``write_table`` saves it, read with as few of its rows as its format allows."""
    kind = input_format(path)
    if kind in _SEPARATORS:
        return read_header(path, _SEPARATORS[kind])
    if kind in _JSON_READERS:
        return list(next(read_records(path), ()))
    if kind == "parquet":
        return pq.read_schema(path).names
    sheets = read_workbook(path, None, lambda _: None) if kind == "xlsx" else ()
    return [name for sheet in sheets for name in sheet.column_names]


def no_rows(paths: Sequence[Path]) -> WeaklabelError:
    return WeaklabelError(f"There are no rows of data in {listing(map(str, paths))}.")


def check_output(schema: pa.Schema, rows: int, path: Path) -> None:
    """Before any work, refuse a table that this file cannot hold, and say which columns it would retype."""
    if format_of(path) == "xlsx":
        check_size(rows, len(visible_names(schema.names)))
    mixed = visible_names(field.name for field in schema if is_mixed(field))
    is_repeated = format_of(path) in _JSON_READERS and JSON_LINE in schema.names
    if mixed and format_of(path) not in _SEPARATORS and not is_repeated:
        warn(f"No one type holds every value of {listing(mixed)}, so the output has those values as text.")


def write_table(chunks: Iterable[pa.Table], path: Path) -> None:
    """Write chunks that have the same columns. Whatever goes wrong, an older file at ``path`` is left intact."""
    kind = format_of(path)
    chunks = (as_saved(chunk, may_repeat_names=kind in ("csv", "tsv", "xlsx")) for chunk in chunks)
    with atomic_path(path) as scratch:
        match kind:
            case "jsonl" | "json":
                write_json(chunks, scratch, as_array=kind == "json")
            case "parquet":
                write_parquet(map(visible, chunks), scratch)
            case "xlsx":
                write_workbook(map(visible, chunks), scratch)
            case _:
                write_delimited(map(visible, chunks), scratch, _SEPARATORS[kind])
