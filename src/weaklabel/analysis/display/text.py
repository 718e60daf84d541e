"""Sections as plain text, so that users' names are never markup."""

import textwrap
from collections.abc import Iterable, Iterator

from rich.cells import cell_len

from weaklabel.analysis.display.formatting import counted, short_names, shortened
from weaklabel.analysis.display.sections import Abridged, Column, Heatmap, Paragraph, Section, Table
from weaklabel.errors import printable

_WIDTH = 110
_WIDEST_NAME = 48
_WIDEST_GRID = 12  # columns
_LONGEST_PARAGRAPH = 2_000  # characters, of one that is not asked for in full


def as_text(sections: Iterable[Section], *, in_full: bool = False) -> str:
    """With ``in_full``, the text has every line of the tables, and the notes on how to read them."""
    blocks = []
    for section in sections:
        body = list(_body(section, in_full, indent=""))
        if body:
            if in_full and section.note:
                body += _wrapped(section.note, "", "")
            heading = [section.title, "-" * len(section.title)] if section.title else []
            blocks.append("\n".join([*heading, *body]))
    return printable("\n\n".join(blocks), lines=True)


def table_text(table: Table, *, in_full: bool = True) -> list[str]:
    """The columns side by side: words to the left, and figures to the right."""
    hidden = 0 if in_full else max(len(table) - table.brief_lines, 0)
    if hidden == 1:  # saying so would take as much room
        hidden = 0
    first_lines = len(table) - hidden
    if hidden and table.keeps_end:
        first_lines -= table.brief_lines // 2
    shown = [*range(first_lines), *range(first_lines + hidden, len(table))]
    columns = [_aligned(column, shown) for column in table.columns]
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if hidden:
        lines.insert(1 + first_lines, f"... {counted(hidden, f'more {table.noun}')} ...")
    return lines


def _aligned(column: Column, shown: list[int]) -> list[str]:
    cells = [column.heading, *short_names((printable(column.cells[line]) for line in shown), _WIDEST_NAME)]
    width = max(map(cell_len, cells))
    gaps = [" " * (width - cell_len(cell)) for cell in cells]
    if column.values is None:
        return [cell + gap for cell, gap in zip(cells, gaps, strict=True)]
    return [gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _body(section: Section, in_full: bool, indent: str, lead: str = "") -> Iterator[str]:
    """``lead`` opens the first line, in place of the ``indent``."""
    for paragraph in section.text or ([""] if lead else []):
        yield from _wrapped(lead + _chosen(paragraph, in_full), "" if lead else indent, indent or "  ")
        lead = ""
    if section.table is not None and len(section.table):
        yield from table_text(section.table, in_full=in_full)
    for paragraph in section.afterword:
        yield from _wrapped(_chosen(paragraph, in_full), indent, indent or "  ")
    if isinstance(section.figure, Heatmap) and len(section.figure.columns) <= _WIDEST_GRID:
        yield from _grid(section.figure)
    for name, excerpt in section.examples:
        yield f"{indent}  {name}: {excerpt}".removesuffix(": ")
    if section.code:
        yield from (f"{indent}  {line}" for line in section.code.strip().split("\n"))
    for number, part in enumerate(section.parts, 1):
        bullet = f"{number}. " if section.is_numbered else ""
        title = f"{part.title}. " if part.title else ""
        yield from _body(part, in_full, " " * len(bullet), bullet + title)
    for warning in section.warnings:
        yield from _wrapped(f"Warning: {warning}", indent, f"{indent}  ")


def _chosen(paragraph: Paragraph, in_full: bool) -> str:
    short, full = paragraph if isinstance(paragraph, Abridged) else (paragraph, paragraph)
    return full if in_full else shortened(short, _LONGEST_PARAGRAPH)


def _wrapped(text: str, first_indent: str, later_indent: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=first_indent,
        subsequent_indent=later_indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def _grid(heatmap: Heatmap) -> list[str]:
    columns = [Column(f"{heatmap.row_title} \\ {heatmap.column_title}", heatmap.rows)]
    for at, name in enumerate(short_names(heatmap.columns, _WIDEST_NAME // 2)):
        columns.append(Column(name, [line[at] for line in heatmap.texts], heatmap.shades[:, at].tolist()))
    return table_text(Table(columns))
