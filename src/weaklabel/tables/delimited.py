"""CSV and TSV. Every cell is read as text, so 007 stays 007 and NA stays NA.

The parser is the standard library's, in strict mode. DuckDB's sniffer takes the rows above a ragged one for a title
and drops them, and Arrow's reader lets an unclosed quote swallow the rows after it.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel import limits
from weaklabel.errors import WeaklabelError
from weaklabel.tables.grid import HEAD_ROWS, Note, find_header, table_in
from weaklabel.tables.paths import read_lines
from weaklabel.tables.schema import with_decimal_commas_marked
from weaklabel.tables.values import as_text, in_chunks

_LINE_BREAK = re.compile(r"\r\n?|\n")
_QUOTE_REMEDY = 'Put a text that holds a quote inside quotes, and write its own twice, as in "say ""hi""".'


class _QuoteError(WeaklabelError):
    """A double quote may be part of a text, and not the start of a quoted cell."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    titles: int = 0  # lines at the top whose separators are only punctuation
    spaced: bool = False  # a space follows each separator
    widths: frozenset[int] = frozenset([1])  # the cells in the header, and in most rows
    quoted: bool = True

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        lines = iter(lines)
        titles = ['"' + line.strip().replace('"', '""') + '"\n' for line in islice(lines, self.titles)]
        return csv.reader(
            chain(titles, lines),
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=strict,
        )

    def hides_rows(self, record: list[str]) -> bool:
        """Whether the record's lines would be whole rows if its quotes were ordinary characters.

        A text with line breaks seldom has, on line after line, just as many separators as a row. A comma with a space
        after it is punctuation.
        """
        hidden = re.compile(re.escape(self.separator) + ("" if self.spaced or self.separator == "\t" else "(?! )"))
        lines = _LINE_BREAK.split((self.separator + "_").join(record))  # a cell may start with a space
        lengths = [len(hidden.findall(line)) + 1 for line in lines if line.strip()]
        return sum(length in self.widths for length in lengths) >= max(2, len(lengths) / 2)


def read_delimited(path: Path, encoding: str, usual: str, note: Note) -> Iterator[pa.Table]:
    """``usual`` is the separator that the file's name suggests. It wins a tie."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    head = next(in_chunks(islice(read_lines(path, encoding), HEAD_ROWS), len), [])
    dialect = max((_tried(head, separator) for separator in dict.fromkeys(usual + ",;\t|")), key=itemgetter(1))[0]
    records = _records(path, encoding, dialect, head, note)
    if dialect.separator == "\t":
        try:
            deque(_records(path, encoding, dialect, head, lambda _: None), 0)
        except _QuoteError as error:  # databases write tab-separated text with no quoting at all
            records = _unquoted_records(path, encoding, dialect, error)
    names, rows = table_in(records, path, note)
    for chunk in in_chunks(rows, lambda row: len("".join(row)) + 32 * len(row)):
        table = pa.table([pa.array(list(map(itemgetter(at), chunk)), pa.string()) for at in range(len(names))], names)
        yield with_decimal_commas_marked(table) if dialect.separator == ";" else table


def _tried(lines: list[str], separator: str) -> tuple[_Dialect, tuple[float, int]]:
    """The dialect that has this separator, and its fit: the share of rows that are regular, and those that are full."""
    try:
        dialect = _Dialect(separator, _title_lines(lines, separator))
        rows = list(replace(dialect, spaced=True).reader(lines))
        at = find_header(rows)
        if at is None or len(rows[at]) == 1:
            return _Dialect(separator), (0, 0)
        later_names: list[str] = next(islice(dialect.reader(lines), at, None), [])[1:]
    except csv.Error:
        return _Dialect(separator), (0, 0)
    spaced = bool(later_names) and all(name.startswith(" ") for name in later_names)
    width = len(rows[at])
    quoted = Counter(len(row) for row in rows if row)
    plain = Counter(line.count(separator) + 1 for line in lines if line.strip())  # were the quotes stray ones
    widths = frozenset([width, max((length for length in quoted if 1 < length <= width), key=quoted.__getitem__)])
    share = max(sum(lengths[length] for length in widths) / lengths.total() for lengths in (quoted, plain))
    return replace(dialect, spaced=spaced, widths=widths), (share, max(quoted[width], plain[width]))


def _title_lines(lines: list[str], separator: str) -> int:
    """How many lines of prose, such as ``Export, March 2024``, stand above what is clearly a header."""
    at = next((at for at, line in enumerate(lines) if re.search(re.escape(separator) + "(?! )", line)), 0)
    prose = [line for line in lines[:at] if separator in line]
    if not prose or separator == "\t":
        return 0
    names, *rows = csv.reader(lines[at:], delimiter=separator)
    columns = [[row[column].strip() for row in rows if row[column:]] for column in range(len(names))]
    if any(not re.match(r"[^\W\d]|$", name) or name in cells for name, cells in zip(names, columns, strict=True)):
        return 0
    over_numbers = any(
        cells and all(map(str.isdecimal, cells)) and name for name, cells in zip(names, columns, strict=True)
    )
    under_words = re.search(r"\b\d|\w \w", prose[0]) and all(map(str.isidentifier, names))
    return at if over_numbers or under_words else 0


def _records(
    path: Path, encoding: str, dialect: _Dialect, head: list[str], note: Note
) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. One that may have swallowed rows is refused, or at the least reported."""
    reader, line, doubtful = dialect.reader(read_lines(path, encoding), strict=True), 1, list[tuple[int, int]]()
    width, is_tabbed = max(dialect.widths), dialect.separator == "\t"
    try:
        for record in reader:
            if reader.line_num > line and dialect.hides_rows(record):
                if not doubtful:
                    usual = _quoted_cells(head, dialect)
                if width > 1 and "break" not in usual and (not usual or reader.line_num > line + 1):
                    raise _QuoteError(
                        f"{path}, line {line}: a double quote opens a cell that runs to line {reader.line_num}, but "
                        f"those lines look like rows of their own. {_QUOTE_REMEDY}"
                    )
                doubtful.append((line, reader.line_num))
            elif is_tabbed and len(record) < width and "\t".join(record).count("\t") + 1 == width:
                raise _QuoteError(f"{path}, line {line}: two double quotes join cells. {_QUOTE_REMEDY}")
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise _QuoteError(
            f"{path}, line {line}: a cell opens with a double quote that does not close where the cell ends "
            f"({error}). {_QUOTE_REMEDY}"
        ) from error
    if doubtful:
        note(
            f"{path}: double quotes make one row of lines {doubtful[0][0]} to {doubtful[0][1]}, which could also be "
            f"rows of their own ({len(doubtful):,} such in all). If they are: {_QUOTE_REMEDY}"
        )


def _quoted_cells(head: list[str], dialect: _Dialect) -> set[str]:
    """What the first rows are seen to quote, beyond doubt: a line ``break``, a ``separator``, both or neither."""
    rows = list(dialect.reader(head))[: -1 if len(head) == HEAD_ROWS else None]  # the last may be cut short
    cells = [cell for row in rows if not dialect.hides_rows(row) for cell in row]
    signs = {"break": _LINE_BREAK.pattern, "separator": re.escape(dialect.separator)}
    return {name for name, sign in signs.items() if any(re.search(sign, cell) for cell in cells)}


def _unquoted_records(
    path: Path, encoding: str, dialect: _Dialect, doubt: _QuoteError
) -> Iterator[tuple[int, list[str]]]:
    """A record for each line, unless that cuts up what is a quoted cell after all."""
    width = 0
    for line, record in enumerate(replace(dialect, quoted=False).reader(read_lines(path, encoding)), 1):
        width = max(width, min(len(record), *dialect.widths))
        if len(record) < width and "".join(record).count('"') % 2:
            raise doubt
        yield line, record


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
