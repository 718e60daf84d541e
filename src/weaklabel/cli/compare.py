"""``weaklabel compare``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from weaklabel.cli import options


def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The output of an earlier run of label or predict.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The output of a later run on the same rows, in any order.")],
    gold: options.Gold = None,
    gold_files: options.GoldFiles = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the rows whose label changed, with the columns old_label and new_label."),
    ] = None,
    show_all: Annotated[bool, Option("--all", help="Print a line for every class.")] = False,
) -> None:
    """Show which labels changed between two runs, and with gold which run is better.

    Gold that either run was trained on cannot judge it, and is left out.
    """
    from weaklabel.analysis.decisions.comparing import compare_files
    from weaklabel.analysis.display.text import as_text
    from weaklabel.cli.console import warnings_last
    from weaklabel.errors import printable

    with warnings_last():
        comparison = compare_files(old, new, gold, gold_files or [], out)
        print(as_text(comparison.sections(), in_full=show_all), flush=True)
        if out is not None:
            print(f"\nWrote the changed rows to {printable(out)}.", flush=True)
