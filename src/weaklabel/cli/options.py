"""Arguments and options that several commands share, so that each has one name and one description."""

import csv
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from weaklabel.errors import WeaklabelError
from weaklabel.tasks import TASKS

Data = Annotated[
    list[Path],
    Argument(
        metavar="DATA",
        help="The rows are read from these CSV, TSV, JSON, Parquet, .xlsx, .txt or .conll files. "
        "A folder or a glob stands for its files.",
    ),
]
Out = Annotated[Path, Option("--out", metavar="FILE", help="Write the table here. The extension sets the format.")]
Encoding = Annotated[
    str, Option("--encoding", metavar="NAME", help="Read text files in this encoding, such as cp1252.")
]
Sheet = Annotated[
    str | None, Option("--sheet", metavar="NAME", help="Read this sheet of a workbook, and not the first.")
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Allow the model file to run its Python code and call its servers.")
]
Quiet = Annotated[bool, Option("--quiet", help="Print only warnings and errors.")]


class OnError(StrEnum):
    RAISE = "raise"
    ABSTAIN = "abstain"


SourceErrors = Annotated[
    OnError,
    Option(
        "--on-error",
        help="Say what to do where a source fails on a row or gives no class: stop the run (raise), "
        "or count it as no vote (abstain).",
    ),
]
Cache = Annotated[
    Path | None,
    Option(
        "--cache",
        metavar="FILE",
        help="Keep the votes of functions, models and prompts in this file, for the next run.",
    ),
]
MaxCalls = Annotated[
    int | None,
    Option(
        "--max-calls",
        metavar="N",
        min=0,
        help="Let the prompts make at most this many calls, retries included. "
        "Rows without other votes are asked about first, and then rows at random.",
    ),
]
Jobs = Annotated[
    int | None,
    Option("--n-jobs", metavar="N", help="Apply the sources on this many cores. By default, as many are used as help."),
]
Triples = Annotated[
    str | None,
    Option(
        "--triples",
        metavar="ITEM,SOURCE,LABEL",
        help="Read DATA as one vote a row, in these columns. With ITEM,LABEL, each file is a source. "
        "Multi-label also takes ITEM,SOURCE,LABEL,PRESENT, and tagging takes ITEM,SOURCE,START,END,LABEL.",
    ),
]
Tool = Annotated[
    str | None,
    Option(
        "--from",
        metavar="TOOL",
        help="Read DATA as an export of label-studio or doccano. "
        "If the project has several questions, pick one as in label-studio:sentiment.",
    ),
]


TaskName = StrEnum("TaskName", list(TASKS))  # type: ignore[misc]


class QuoteStyle(StrEnum):
    STANDARD = "standard"
    NONE = "none"


Quotes = Annotated[
    QuoteStyle | None,
    Option(
        "--quotes",
        help="Say whether double quotes enclose a cell (standard) or are ordinary characters (none). "
        "It is needed only for a tab-separated file that can be read both ways.",
    ),
]


class Target(StrEnum):
    LABEL_STUDIO = "label-studio"


To = Annotated[
    Target | None,
    Option("--to", help="Write this tool's tasks in place of a table, with the labels as predictions."),
]


class Keep(StrEnum):
    FIRST = "first"
    LAST = "last"
    NEITHER = "neither"


Repeats = Annotated[
    Keep | None,
    Option(
        "--repeats",
        help="Say which answer counts where a source gave different ones on one item. "
        "Without this, such an item stops the run.",
    ),
]
Abstain = Annotated[
    str | None,
    Option(
        "--abstain", metavar="VALUES", help="Take these values, too, to mean no vote or no gold, as in skip,unsure."
    ),
]
Prefix = Annotated[str, Option("--prefix", metavar="TEXT", help="Put this text before each new column's name.")]
Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on the Dask cluster with this scheduler. The output is then a folder of parts.",
    ),
]
SavedPipeline = Annotated[
    Path, Option("--model", metavar="FILE", help="Use the pipeline that label saved in this file.")
]
Gold = Annotated[
    str | None,
    Option("--gold", metavar="COLUMN", help="Take the true answers from this column. It may be blank on most rows."),
]
Report = Annotated[Path | None, Option("--report", metavar="FILE", help="Write an HTML report here.")]
ToLabel = Annotated[
    Path | None,
    Option(
        "--to-label",
        metavar="FILE",
        help="Write 100 random rows for people to label, as a table or as Label Studio tasks (.json). "
        "Pass the answers back with --gold-file.",
    ),
]
ToReview = Annotated[
    Path | None,
    Option(
        "--review",
        metavar="FILE",
        help="Write the rows that are not accepted, as a table or as Label Studio tasks (.json). Pass the answers "
        "back with --gold-file, where they count as gold that is not random.",
    ),
]
ToSettle = Annotated[
    Path | None,
    Option(
        "--to-settle",
        metavar="FILE",
        help="Write the rows whose gold would settle a dispute between sources. Their gold is marked as not random.",
    ),
]
GoldFiles = Annotated[
    list[Path] | None,
    Option(
        "--gold-file",
        metavar="FILE",
        help="Take true answers from a filled-in table or from Label Studio's export. The option may be repeated.",
    ),
]


def split_names(text: str | None) -> list[str] | None:
    """A comma-separated list, in which double quotes protect a comma."""
    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row if name.strip()]


def named_shares(flag: str, texts: list[str] | None, example: str) -> dict[str, float] | None:
    """From the values of an option that may be repeated, each like ``a=0.9,b=0.1``."""
    if not texts:
        return None
    shares: dict[str, float] = {}
    for pair in (pair for text in texts for pair in split_names(text) or [""]):
        name, _, number = (part.strip() for part in pair.rpartition("="))
        try:
            share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            name = ""
        if not name:
            raise WeaklabelError(f"{flag} takes names with their shares, as in {example}; got {pair!r}.")
        if shares.setdefault(name, share) != share:
            raise WeaklabelError(f"{flag} gives {name!r} two different shares.")
    return shares


def class_shares(text: str | None) -> dict[str, float] | list[float] | None:
    """From ``--class-balance``, which has shares by name or in the order of the classes."""
    if text is None:
        return None
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        return named_shares("--class-balance", [text], "other=0.93,praise=0.07")
