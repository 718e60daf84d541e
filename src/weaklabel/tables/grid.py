"""Find the table in a grid of cells that a person laid out: titles above it, empty rows in it, blank edges."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError

GridRow = Sequence[Any]
Note = Callable[[str], None]  # told of whatever is left out
HEAD_ROWS = 200
_FENCE = ["```"]  # below a table that was copied from Markdown


def _filled(row: GridRow) -> list[int]:
    """The positions of the cells that are not blank."""
    return [at for at, cell in enumerate(row) if cell is not None and str(cell).strip()]


def find_header(head: Sequence[GridRow]) -> int | None:
    """The position of the header among a file's first rows, or None if they are all empty.

    It is the first row that is as full as the table, provided that everything above it is clearly no part of the
    table: lone cells, names for groups of columns, or a block that an empty row sets off. In any doubt it is the first
    row, so that no data is skipped.
    """
    filled = {at: _filled(row) for at, row in enumerate(head) if _filled(row)}
    if not filled:
        return None
    first = min(filled)
    usual_length = Counter(len(head[at]) for at in reversed(filled)).most_common(1)[0][0]
    width = max(len(cells) for at, cells in filled.items() if len(head[at]) == usual_length)
    # A data frame's index is saved without a name.
    header = next(at for at, cells in filled.items() if len(cells) + (cells[0] == 1) >= width)
    gap = max((at for at in range(header) if at not in filled), default=-1)
    adjoining = range(gap + 1, header)
    # One word alone on its line is more likely to head a single column than to be a title.
    one_word = any(len(head[at]) == 1 and re.fullmatch(r"\w+", str(head[at][0])) for at in adjoining)
    names_only = not any(re.fullmatch(r"[\d\W]+", str(head[header][at])) for at in filled[header])
    most_cells = max(1, width // 2) if names_only else 1
    return first if one_word or any(len(filled[at]) > most_cells for at in adjoining) else header


def table_in(rows: Iterator[tuple[int, GridRow]], path: Path, note: Note) -> tuple[list[str], Iterator[GridRow]]:
    """The column names and the data rows of a grid whose rows come with their line numbers."""
    head = list(islice(rows, HEAD_ROWS))
    at = find_header([row for _, row in head])
    if at is None:
        raise WeaklabelError(f"{path} is empty: it has no header in its first {HEAD_ROWS} lines.")
    line, header = head[at]
    titles = [row[column] for _, row in head[:at] for column in _filled(row)]
    if titles:
        note(f"{path}: line {line} was taken as the header, and the title above it ({titles[0]!r:.60}) left out.")
    width = 1 + max(column for _, row in head[at:] for column in _filled(row[: len(header)]))
    names = ["" if cell is None else str(cell) for cell in header[:width]]
    names = [name if name.strip() or not column else f"column_{column + 1}" for column, name in enumerate(names)]
    # Some exports leave the last cells off every row, which is worth no remark.
    usual = min(width, max((len(row) for _, row in head[at + 1 :]), default=0))
    return names, _data_rows(chain(head[at + 1 :], rows), range(usual, width + 1), line, path, note)


def _data_rows(
    rows: Iterator[tuple[int, GridRow]], usual: range, header: int, path: Path, note: Note
) -> Iterator[GridRow]:
    """``usual`` holds the lengths of ordinary rows, up to the header's."""
    width, skipped, pending, short, first_short = usual[-1], 0, 0, 0, 0
    for line, row in rows:
        # The first test settles nearly every row. In a lone column, an empty text is a row like any other.
        if not (row and (str(row[0] or "").strip() or (width == 1 and row[0] is not None) or _filled(row))):
            pending += 1
            continue
        if len(row) != width:
            if _filled(row[width:]):
                raise WeaklabelError(
                    f"{path}, line {line}: the number of cells is {_filled(row)[-1] + 1}, but the header on line "
                    f"{header} has {width}. Name every column, put double quotes around a cell that holds the "
                    "separator or a line break, and remove lines that are no part of the table."
                )
            if row == _FENCE:
                continue
            if len(row) < usual.start:
                short, first_short = short + 1, first_short or line
            row = [*row[:width], *[""] * (width - len(row))]
        skipped, pending = skipped + pending, 0
        yield row
    if skipped:
        note(f"{path}: empty rows were left out ({skipped:,}).")
    if short:
        note(f"{path}: rows that lack their last cells got empty ones ({short:,}, the first on line {first_short}).")
