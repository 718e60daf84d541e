"""The list of commands, and the entry point."""

from collections.abc import Sequence
from typing import Annotated

import typer

from weaklabel import __version__
from weaklabel.cli.analyze import analyze, explain, report
from weaklabel.cli.failures import reported
from weaklabel.cli.label import label
from weaklabel.cli.predict import predict
from weaklabel.cli.stream import stream

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(label)
app.command()(predict)
app.command()(stream)
app.command()(analyze)
app.command()(explain)
app.command()(report)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"weaklabel {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn noisy rules, models and crowd votes into training labels and a classifier."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 on success, 1 on an error, 2 on wrong usage, 128 plus its number on a signal."""
    with reported():
        app(arguments, prog_name="weaklabel")
