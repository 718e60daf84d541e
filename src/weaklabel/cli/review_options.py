"""The options of the loop that people take part in: a report, rows to label, and the gold that comes back."""

from pathlib import Path
from typing import Annotated

from typer import Option

ToLabel = Annotated[
    Path | None, Option("--to-label", metavar="FILE", help="Write the 100 rows most worth labelling next, to fill in.")
]
GoldFiles = Annotated[
    list[Path] | None,
    Option("--gold-file", metavar="FILE", help="Take gold from a filled --to-label file. May be repeated."),
]
