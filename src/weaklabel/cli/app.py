"""The list of commands, the entry point, and how a command ends when something goes wrong."""

import errno
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from weaklabel import __version__
from weaklabel.cli.analyze import analyze
from weaklabel.cli.audit import audit
from weaklabel.cli.compare import compare
from weaklabel.cli.explain import explain
from weaklabel.cli.label import label
from weaklabel.cli.predict import predict
from weaklabel.cli.report import report
from weaklabel.cli.stream import stream
from weaklabel.cli.workbench import workbench
from weaklabel.errors import WeaklabelError, printable


class _StrictCommand(TyperCommand):
    """Refuses an option with one value that is given twice, as the first would be ignored without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(given).items():
            if count > 1 and not parameter.multiple and not getattr(parameter, "is_flag", False):
                raise typer.BadParameter(
                    f"it is given {count} times, and takes one value.", param_hint=parameter.opts[0]
                )
        return super().parse_args(ctx, args)


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (label, predict, stream, analyze, explain, audit, compare, report, workbench):
    app.command(cls=_StrictCommand)(command)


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
    # Raising on SIGTERM unwinds the stack, which removes half-written files.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for output in (sys.stdout, sys.stderr):
        if hasattr(output, "reconfigure"):
            output.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="weaklabel")
    except WeaklabelError as error:  # what the user cannot put right is a bug, and keeps its traceback
        _fail(str(error))
    except OSError as error:
        _fail(_describe(error))
    except MemoryError:
        _fail("There is not enough memory for this job.")
    finally:
        signal.signal(signal.SIGTERM, before)


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    print(f"Warning: {printable(message, lines=True)}", file=sys.stderr)


def _describe(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Earlier outputs are intact; free some space and run the command again."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."


def _fail(message: str) -> NoReturn:
    print(f"Error: {printable(message, lines=True)}", file=sys.stderr)
    sys.exit(1)
