"""Numbers and tables as plain text."""

from collections.abc import Sequence

import pandas as pd
from rich.cells import cell_len

from weaklabel.analysis.case import shortened

_WIDEST_CELL = 48


def percent(value: float, missing: str = "-") -> str:
    return missing if value != value else f"{value:.1%}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def text_table(frame: pd.DataFrame) -> str:
    """The columns side by side, without the index: words to the left, figures to the right."""
    columns = [_aligned(str(name), [shortened(str(cell), _WIDEST_CELL) for cell in frame[name]]) for name in frame]
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def _aligned(heading: str, cells: Sequence[str]) -> list[str]:
    width, is_figures = max(map(cell_len, [heading, *cells])), any(cell[:1] in tuple("+-0123456789") for cell in cells)
    padded = ((cell, " " * (width - cell_len(cell))) for cell in [heading, *cells])
    return [gap + cell if is_figures else cell + gap for cell, gap in padded]
