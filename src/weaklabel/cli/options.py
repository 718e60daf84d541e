"""Arguments and options that several commands share, so that each has one name and one description."""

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
