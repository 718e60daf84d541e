"""CSV and TSV. Every cell is read as text, so 007 stays 007 and NA stays NA.

The parser is the standard library's, in strict mode. DuckDB's sniffer takes the rows above a ragged one for a title
and drops them, and Arrow's reader lets an unclosed quote swallow the rows after it.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel import limits
from weaklabel.errors import WeaklabelError
from weaklabel.tables.grid import HEAD_ROWS, Note, find_header, table_in
from weaklabel.tables.lines import read_lines
from weaklabel.tables.schema import with_numbers_marked
from weaklabel.tables.values import as_text, in_chunks

if TYPE_CHECKING:
    from _csv import Reader

_OPENING_QUOTE = re.compile(r'(?:^|\t)"')
# A cell in quotes that holds a doubled one. Only a program that follows the standard writes that.
_ESCAPED_QUOTE = re.compile(r'(?:^|\t)"[^"\t]*""[^\t]*"(?:\t|\r?$)')


class _QuoteError(WeaklabelError):
    """The file's double quotes break the standard."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool = True  # whether double quotes enclose cells, or are ordinary characters
    titles: int = 0  # lines at the top whose separators are only punctuation
    spaced: bool = False  # a space follows each separator
    widths: frozenset[int] = frozenset([1])  # the cells in the header, and in most rows

    def reader(self, lines: Iterable[str], strict: bool = False) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=strict,
        )

    def records(self, lines: Iterable[str], path: Path, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each record, with the number of its first line."""
        lines = iter(lines)
        for line, title in enumerate(islice(lines, self.titles), 1):
            yield line, [title.strip()]
        reader, line = self.reader(lines, strict), self.titles + 1
        try:
            for record in reader:
                yield line, record
                line = self.titles + reader.line_num + 1
        except csv.Error as error:
            raise _QuoteError(
                f"{path}, line {line}: a cell opens with a double quote that does not close where the cell ends "
                f'({error}). Put a text that holds a quote inside quotes, and write its own twice, as in "say ""hi""". '
                "If the file never quotes its cells, add --quotes none."
            ) from error


def read_delimited(path: Path, encoding: str, usual: str, quotes: str | None, note: Note) -> Iterator[pa.Table]:
    """``usual`` is the separator that the file's name suggests, which wins a tie. ``quotes`` is standard or none."""
    dialect = _dialect_of(path, encoding, usual, quotes)
    names, rows = table_in(dialect.records(read_lines(path, encoding), path), path, note)
    for chunk in in_chunks(rows, lambda row: len("".join(row)) + 32 * len(row)):
        table = pa.table([pa.array(list(map(itemgetter(at), chunk)), pa.string()) for at in range(len(names))], names)
        yield with_numbers_marked(table) if dialect.separator == ";" else table


def read_header(path: Path, usual: str) -> list[str]:
    """The column names of a file that follows the standard, from its first lines alone."""
    dialect = _dialect_of(path, "utf-8", usual, "standard")
    return table_in(dialect.records(read_lines(path, "utf-8"), path), path, lambda _: None)[0]


def _dialect_of(path: Path, encoding: str, usual: str, quotes: str | None) -> _Dialect:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    head = next(in_chunks(islice(read_lines(path, encoding), HEAD_ROWS), len), [])
    candidates = [_Dialect(separator, quoted=quotes != "none") for separator in dict.fromkeys(usual + ",;\t|")]
    dialect, _ = max((_fitted(candidate, head, path) for candidate in candidates), key=itemgetter(1))
    if dialect.separator == "\t" and quotes is None:
        return replace(dialect, quoted=_tabbed_text_is_quoted(path, encoding, dialect))
    return dialect


def _fitted(plain: _Dialect, lines: list[str], path: Path) -> tuple[_Dialect, tuple[float, int]]:
    """The dialect that has this separator, and its fit: the share of rows that are regular, and those that are full."""
    try:
        dialect = replace(plain, titles=_title_lines(lines, plain.separator))
        rows = [row for _, row in replace(dialect, spaced=True).records(lines, path, strict=False)]
        at = find_header(rows)
        if at is None or len(rows[at]) == 1:
            return plain, (0, 0)
        later_names = next(islice(dialect.records(lines, path, strict=False), at, None), (0, []))[1][1:]
    except (csv.Error, _QuoteError):
        return plain, (0, 0)
    spaced = bool(later_names) and all(name.startswith(" ") for name in later_names)
    width = len(rows[at])
    by_record = Counter(len(row) for row in rows if row)
    by_line = Counter(line.count(plain.separator) + 1 for line in lines if line.strip())  # in case of stray quotes
    widths = frozenset([width, max((length for length in by_record if 1 < length <= width), key=by_record.__getitem__)])
    share = max(sum(lengths[length] for length in widths) / lengths.total() for lengths in (by_record, by_line))
    return replace(dialect, spaced=spaced, widths=widths), (share, max(by_record[width], by_line[width]))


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


def _tabbed_text_is_quoted(path: Path, encoding: str, dialect: _Dialect) -> bool:
    """Spreadsheets quote cells as in CSV, and databases never do. Where both readings hold and differ, this stops."""
    if not any(map(_OPENING_QUOTE.search, read_lines(path, encoding))):
        return True
    unquoted = replace(dialect, quoted=False)
    misfits_unquoted = _misfits(unquoted, path, encoding)
    try:
        misfits_quoted = _misfits(dialect, path, encoding)
    except _QuoteError:
        if any("".join(record).count('"') % 2 for record in misfits_unquoted):
            raise  # a line break or a tab in a quoted cell
        return False
    if len(misfits_quoted) != len(misfits_unquoted):
        return len(misfits_quoted) < len(misfits_unquoted)
    readings = zip_longest(*(each.records(read_lines(path, encoding), path) for each in (dialect, unquoted)))
    line = next(((first or second)[0] for first, second in readings if first != second), None)
    lines = read_lines(path, encoding)
    has_quoted_header = all(name.startswith('"') for name in next(lines).split("\t"))
    if line is None or has_quoted_header or any(map(_ESCAPED_QUOTE.search, lines)):
        return True
    raise WeaklabelError(
        f"{path}, line {line}: the double quotes could enclose a cell, or be part of its text. Add --quotes standard "
        "if a spreadsheet or pandas saved the file, or --quotes none if each line is a row exactly as it stands."
    )


def _misfits(dialect: _Dialect, path: Path, encoding: str) -> list[list[str]]:
    """The records whose number of cells is not the table's."""
    records = dialect.records(read_lines(path, encoding), path)
    return [record for _, record in records if record and len(record) not in dialect.widths]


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
        special = pc.match_substring_regex(text, f'["\r\n{separator}]')
        if pc.any(special).as_py():
            quoted = pc.binary_join_element_wise(quote, pc.replace_substring(text, '"', '""'), quote, nothing)
            text = pc.if_else(special, quoted, text)
        cells.append(text)
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, between), nothing, end).combine_chunks()
    return pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), nothing)[0].as_buffer()
