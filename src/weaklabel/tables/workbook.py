"""Excel workbooks (.xlsx). A sheet is at most about a million rows, and is read whole."""

import io
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.tables.columns import find_name
from weaklabel.tables.grid import Note, table_in
from weaklabel.tables.values import as_python, as_text, typed_table

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
# XML cannot hold control characters, so workbooks spell them _x001B_, and escape that spelling's own underscore.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, TypeError, ValueError)


class _Formula(str):
    """The text of a formula, until its saved result is known."""


def read_workbook(path: Path, sheet: str | None, note: Note) -> Iterator[pa.Table]:
    try:
        grid = _grid(path, sheet, note, results=False)
        if any(isinstance(cell, _Formula) for row in grid for cell in row):
            # A script that writes text starting with = makes a formula that has no result. Its text is the value.
            grid = [
                [str(cell) if isinstance(cell, _Formula) and result is None else result for cell, result in pairs]
                for pairs in map(zip, grid, _grid(path, sheet, lambda _: None, results=True))
            ]
    except WeaklabelError:
        raise
    except _DAMAGE as error:
        raise WeaklabelError(f"{path} is damaged, has a password or is not an .xlsx workbook ({error}).") from error
    width = max(map(len, grid), default=0)
    names, rows = table_in(enumerate((row + [None] * (width - len(row)) for row in grid), 1), path, note)
    columns = {str(at): cells for at, cells in enumerate(zip(*rows, strict=True))}  # names may repeat
    if columns:
        yield typed_table(columns).rename_columns(names)


def _grid(path: Path, sheet: str | None, note: Note, results: bool) -> list[list[Any]]:
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not read
        size, limit = sum(member.file_size for member in zipfile.ZipFile(file).infolist()), limits.MAX_UNPACKED_BYTES
        if size > limit:
            raise WeaklabelError(f"{path} unpacks to {size // 2**20:,} MiB; the limit is {limit // 2**20:,} MiB.")
        with closing(load_workbook(file, read_only=True, data_only=results, keep_links=False)) as book:
            titles = [page.title for page in book.worksheets if page.sheet_state == "visible"]
            page = book[titles[0] if sheet is None else find_name(sheet, book.sheetnames, f"{path} has no sheet")]
            if sheet is None and len(titles) > 1:
                note(f"{path}: only the sheet {titles[0]!r} was read. --sheet picks from {listing(titles[1:])}.")
            page.reset_dimensions()  # some programs state too few rows, and openpyxl would stop there
            return [[_value(cell) for cell in row] for row in page.iter_rows()]


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "f":
        return _Formula(getattr(value, "text", value))
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # an id that shows as 007
    return value


def check_size(rows: int, columns: int) -> None:
    if rows >= _MOST_ROWS or columns > _MOST_COLUMNS:
        raise WeaklabelError(
            f"A workbook holds at most {_MOST_ROWS:,} rows, its header included, and {_MOST_COLUMNS:,} columns. "
            "Write .csv or .parquet instead."
        )


def write_workbook(chunks: Iterable[pa.Table], path: Path) -> None:
    from openpyxl import Workbook

    book, rows = Workbook(write_only=True), 0
    page = book.create_sheet("labels")
    try:
        for number, chunk in enumerate(chunks):
            rows += len(chunk)
            check_size(rows, chunk.num_columns)
            if not number:
                page.append([_cell(page, name, name) for name in chunk.column_names])
            columns = [_values_and_texts(column) for column in chunk.columns]
            for row in zip(*columns, strict=True):
                page.append([_cell(page, value, text) for value, text in row])
    except BaseException:
        with suppress(OSError):
            page.close()  # left open, it prints a traceback when it is collected
        raise
    packed = io.BytesIO()  # on a full disk, openpyxl would leave its archive open
    book.save(packed)
    path.write_bytes(packed.getvalue())


def _values_and_texts(column: pa.ChunkedArray) -> Iterator[tuple[Any, str]]:
    texts = as_text(column).to_pylist()
    # Python's own time of day has no nanoseconds.
    return zip(texts if column.type == pa.time64("ns") else as_python(column), texts, strict=True)


def _cell(page: Any, value: Any, text: str) -> Any:
    """The value itself where Excel keeps it exactly, and otherwise its text. Text is never a formula."""
    from openpyxl.cell import WriteOnlyCell

    if value is None or value != value:
        return None
    if isinstance(value, bool) or _is_excel_time(value):
        return value
    cell = WriteOnlyCell(page, _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text))
    if len(text) > _MOST_CHARACTERS or len(cell.value) == _MOST_CHARACTERS > len(text):
        raise WeaklabelError(
            f"A workbook's cell holds at most {_MOST_CHARACTERS:,} characters, and the text that starts "
            f"{text[:30]!r} has {len(text):,}. Write .csv instead."
        )
    exact = isinstance(value, int | Decimal) and len(Decimal(value).as_tuple().digits) <= _MOST_DIGITS
    # A number goes in as its own digits, because openpyxl would round off the last one.
    cell.data_type = "n" if exact or (isinstance(value, float) and math.isfinite(value)) else "s"
    return cell


def _is_excel_time(value: Any) -> bool:
    """Excel has no time zones, no dates before 1900, and nothing finer than a millisecond."""
    if not isinstance(value, date | time | timedelta) or getattr(value, "tzinfo", None):
        return False
    finer = getattr(value, "microsecond", getattr(value, "microseconds", 0)) % 1000 or getattr(value, "nanosecond", 0)
    return not finer and not (isinstance(value, date | datetime) and value.year < 1900)
