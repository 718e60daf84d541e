"""CSV and TSV. Every cell is read as text, so 007 stays 007 and NA stays NA.

The parser is the standard library's, in strict mode. DuckDB's sniffer takes the rows above a ragged one for a title
and drops them, and Arrow's reader lets an unclosed quote swallow the rows after it.
"""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel import limits
from weaklabel.errors import WeaklabelError
from weaklabel.tables.grid import HEAD_ROWS, Note, find_header, table_in
from weaklabel.tables.lines import read_lines
from weaklabel.tables.values import as_text, in_chunks


def read_delimited(path: Path, encoding: str, usual: str, note: Note) -> Iterator[pa.Table]:
    """``usual`` is the separator that the file's name suggests. It wins a tie."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    names, rows = table_in(_records(path, encoding, _dialect(path, encoding, usual)), path, note)
    for chunk in in_chunks(rows, lambda row: len("".join(row)) + 32 * len(row)):
        yield pa.table([pa.array(list(map(itemgetter(at), chunk)), pa.string()) for at in range(len(names))], names)


def _records(path: Path, encoding: str, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(read_lines(path, encoding), strict=True, **dialect), 1
    try:
        for record in reader:
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise WeaklabelError(
            f"{path}, line {line}: a cell opens with a double quote that does not close where the cell ends "
            f'({error}). Write a quote inside a quoted cell twice, as in "say ""hi""".'
        ) from error


def _dialect(path: Path, encoding: str, usual: str) -> dict[str, Any]:
    """The separator under which most of the first rows match their header."""
    lines = next(in_chunks(islice(read_lines(path, encoding), HEAD_ROWS), len), [])
    splits = {separator: _header_and_fit(lines, separator) for separator in dict.fromkeys(usual + ",;\t|")}
    separator = max(splits, key=lambda candidate: splits[candidate][1])
    later_names = splits[separator][0][1:]
    spaced = bool(later_names) and all(name.startswith(" ") for name in later_names)
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced}
    if separator == "\t" and not _quotes_pair_up(path, encoding, dialect):
        # Databases write tab-separated text with no quoting at all.
        dialect["quoting"] = csv.QUOTE_NONE
    return dialect


def _header_and_fit(lines: list[str], separator: str) -> tuple[list[str], int]:
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        at = find_header(rows)
        if at is None or len(rows[at]) == 1:
            return [], 0
        header = next(islice(csv.reader(lines, delimiter=separator), at, None), [])
    except csv.Error:
        return [], 0
    return header, sum(len(row) == len(rows[at]) for row in rows[at:])


def _quotes_pair_up(path: Path, encoding: str, dialect: dict[str, Any]) -> bool:
    try:
        for _ in csv.reader(read_lines(path, encoding), strict=True, **dialect):
            pass
    except csv.Error:
        return False
    return True


def write_delimited(chunks: Iterable[pa.Table], path: Path, separator: str) -> None:
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            if not number:
                file.write(_lines([pa.chunked_array([[name]]) for name in chunk.column_names], separator))
            file.write(_lines(chunk.columns, separator))


def _lines(columns: list[pa.ChunkedArray], separator: str) -> pa.Buffer:
    """Arrow's own writer quotes every text. This one quotes only where it must, as spreadsheets do."""
    quote, nothing, between, end = (pa.scalar(text, pa.large_string()) for text in ('"', "", separator, "\n"))
    cells = []
    for column in columns:
        text = as_text(column).fill_null("")
        if pc.any(special := pc.match_substring_regex(text, f'["\r\n{separator}]')).as_py():
            quoted = pc.binary_join_element_wise(quote, pc.replace_substring(text, '"', '""'), quote, nothing)
            text = pc.if_else(special, quoted, text)
        cells.append(text)
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, between), nothing, end).combine_chunks()
    return pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), nothing)[0].as_buffer()
