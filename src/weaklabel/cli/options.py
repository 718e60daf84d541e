"""Arguments and options that several commands share, so that each has one name and one description."""

import csv
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    list[Path],
    Argument(metavar="DATA", help="A CSV, TSV, JSON Lines, Parquet or .xlsx file, or a folder or glob of them."),
]
Out = Annotated[Path, Option("--out", metavar="FILE", help="The table to write. Its extension sets the format.")]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The encoding of text input, such as cp1252.")]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook. [default: the first]")]
TrustCode = Annotated[bool, Option("--trust-code", help="Allow the model file to run the Python code that it holds.")]
Quiet = Annotated[bool, Option("--quiet", help="Print only warnings and errors.")]


class OnError(StrEnum):
    RAISE = "raise"
    ABSTAIN = "abstain"


SourceErrors = Annotated[
    OnError, Option("--on-error", help="When a source fails on a row: stop, or abstain there and count it.")
]
Cache = Annotated[
    Path | None, Option("--cache", metavar="FILE", help="Keep the votes of functions and models for the next run.")
]
Jobs = Annotated[int | None, Option("--n-jobs", metavar="N", help="Cores for the sources. [default: as many as help]")]
Triples = Annotated[
    str | None,
    Option("--triples", metavar="ITEM,SOURCE,LABEL", help="DATA has one vote a row, in these three columns."),
]
Prefix = Annotated[str, Option("--prefix", metavar="TEXT", help="Put this before each new column's name.")]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster. The output is then a folder of parts."),
]


def split_names(text: str | None) -> list[str] | None:
    """A comma-separated list, in which double quotes protect a comma."""
    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row if name.strip()]
