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
    models: Annotated[
        list[Path] | None,
        Option(
            "--model",
            metavar="FILE",
            help="Leave out the gold that this saved model learned from. It is needed only if a stream, a cluster or "
            "another machine wrote a run, or its file was edited. The option may be repeated.",
        ),
    ] = None,
    trust_code: options.TrustCode = False,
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
    from weaklabel.pipeline.runs import load_pipeline

    with warnings_last():
        pipelines = [load_pipeline(path, trust_code) for path in models or ()]
        comparison = compare_files(old, new, gold, gold_files or [], out, pipelines)
        print(as_text(comparison.sections(), in_full=show_all), flush=True)
        if out is not None:
            print(f"\nWrote the changed rows to {printable(out)}.", flush=True)
