"""The options of the loop that people take part in: a report, rows to label, and the gold that comes back."""

from pathlib import Path
from typing import Annotated

from typer import Option

ToLabel = Annotated[
    Path | None,
    Option("--to-label", metavar="FILE", help="Write 100 rows to label: a table, or Label Studio tasks (.json)."),
]
GoldFiles = Annotated[
    list[Path] | None,
    Option(
        "--gold-file", metavar="FILE", help="Take gold from a filled table or Label Studio's export. May be repeated."
    ),
]
