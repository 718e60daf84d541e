"""Arguments and options that several commands share, so that each has one name and one description."""

import csv
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    list[Path],
    Argument(metavar="DATA", help="A CSV, TSV, JSON, Parquet, .xlsx, .txt or .conll file, or a folder or glob."),
]
Out = Annotated[Path, Option("--out", metavar="FILE", help="The table to write. Its extension sets the format.")]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The encoding of text input, such as cp1252.")]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook. [default: the first]")]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Allow the model file to run its Python code and call its servers.")
]
Quiet = Annotated[bool, Option("--quiet", help="Print only warnings and errors.")]


class OnError(StrEnum):
    RAISE = "raise"
    ABSTAIN = "abstain"


SourceErrors = Annotated[
    OnError,
    Option("--on-error", help="When a source fails on a row, or gives no class: stop, or abstain there and count it."),
]
Cache = Annotated[
    Path | None,
    Option("--cache", metavar="FILE", help="Keep the votes of functions, models and prompts for the next run."),
]
MaxCalls = Annotated[
    int | None,
    Option("--max-calls", metavar="N", min=0, help="The most calls that prompts make in this run, retries included."),
]
Jobs = Annotated[int | None, Option("--n-jobs", metavar="N", help="Cores for the sources. [default: as many as help]")]
Triples = Annotated[
    str | None,
    Option(
        "--triples",
        metavar="ITEM,SOURCE,LABEL",
        help="DATA has one vote a row, in these columns. With ITEM,LABEL each file is a source. "
        "Multilabel also takes ITEM,SOURCE,LABEL,PRESENT, and tagging ITEM,SOURCE,START,END,LABEL.",
    ),
]
Tool = Annotated[
    str | None,
    Option("--from", metavar="TOOL", help="DATA is an export of label-studio or doccano. TOOL:NAME picks a question."),
]


class Task(StrEnum):
    CLASSIFICATION = "classification"
    MULTILABEL = "multilabel"
    TAGGING = "tagging"


class Target(StrEnum):
    LABEL_STUDIO = "label-studio"


To = Annotated[
    Target | None,
    Option("--to", help="For multilabel and tagging: write this tool's tasks, with the labels as predictions."),
]


class Keep(StrEnum):
    FIRST = "first"
    LAST = "last"
    NEITHER = "neither"


Repeats = Annotated[
    Keep | None, Option("--repeats", help="Which counts, of a source's different answers on one item. [default: stop]")
]
Abstain = Annotated[
    str | None,
    Option("--abstain", metavar="VALUES", help="More values that mean no vote or no gold, as in skip,unsure."),
]
Prefix = Annotated[str, Option("--prefix", metavar="TEXT", help="Put this before each new column's name.")]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster. The output is then a folder of parts."),
]
SavedPipeline = Annotated[Path, Option("--model", metavar="FILE", help="A pipeline saved by label --model.")]
Gold = Annotated[str | None, Option("--gold", metavar="COLUMN", help="A column with the true answer for some rows.")]
Report = Annotated[Path | None, Option("--report", metavar="FILE", help="Write an HTML report here.")]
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


def split_names(text: str | None) -> list[str] | None:
    """A comma-separated list, in which double quotes protect a comma."""
    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row if name.strip()]
