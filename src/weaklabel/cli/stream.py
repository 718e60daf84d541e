"""``weaklabel stream``"""

import functools
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from weaklabel.cli import options
from weaklabel.errors import printable


class OnStreamError(StrEnum):
    REJECT = "reject"
    ABSTAIN = "abstain"
    RAISE = "raise"


_BROKEN_PIPE = 141  # the status of a program that SIGPIPE ends, a signal that Windows lacks

_Input = Annotated[Path, Argument(metavar="INPUT", help="The JSON Lines file to label, or - for standard input.")]
_State = Annotated[
    Path, Option(metavar="DIR", help="The folder in which the stream keeps its model and its place in the input.")
]
_Rules = Annotated[
    Path | None,
    Option(metavar="FILE", help="The TOML or Python rules file. With --model, it is the model's own by default."),
]
_Out = Annotated[
    Path, Option(metavar="FILE", help="The JSON Lines file to append the labelled lines to, or - for standard output.")
]
_Model = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Start from a model that 'label --model' saved. Multi-label and tagging need one, and keep it fixed.",
    ),
]
_Gold = Annotated[
    str | None, Option(metavar="FIELD", help="A field that holds the true label on some lines. Those lines keep it.")
]
_BatchSize = Annotated[int, Option(metavar="N", min=1, help="The number of rows between two updates of the model.")]
_Alpha = Annotated[
    float | None,
    Option(
        metavar="RATE", help="The share of the past that each batch forgets. It starts at 0.05, and a new value lasts."
    ),
]
_Follow = Annotated[bool, Option("--follow", help="At the end of the file, wait for more lines.")]
_FlushAfter = Annotated[
    float, Option(metavar="SECONDS", min=0, help="The longest time that a line waits for its batch to fill.")
]
_Rejects = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="The file for lines that cannot be labelled. By default it is rejects.jsonl in the state folder.",
    ),
]
_NewFiles = Annotated[
    bool, Option("--new-files", help="Accept a rotated input or output: read it from its start, or append to it.")
]
_OnError = Annotated[
    OnStreamError, Option(help="What to do when a source fails on a line: reject the line, abstain there, or stop.")
]


def stream(
    input: _Input,
    state: _State,
    rules: _Rules = None,
    out: _Out = Path("-"),
    model: _Model = None,
    gold: _Gold = None,
    batch_size: _BatchSize = 1_000,
    alpha: _Alpha = None,
    follow: _Follow = False,
    flush_after: _FlushAfter = 1.0,
    rejects: _Rejects = None,
    new_files: _NewFiles = False,
    on_error: _OnError = OnStreamError.REJECT,
    cache: options.Cache = None,
    max_calls: options.MaxCalls = None,
    prefix: options.Prefix = "",
    encoding: options.Encoding = "utf-8",
    trust_code: options.TrustCode = False,
    quiet: options.Quiet = False,
) -> None:
    """Label JSON Lines as they arrive, keep learning, and alert when a source changes.

    Run the same command again to go on where it stopped.
    """
    given = dict(locals())
    from weaklabel.cli.console import shown_progress, shown_spending
    from weaklabel.stream.run import Stream
    from weaklabel.stream.settings import REJECTS, Settings

    del given["quiet"], given["max_calls"]
    given["rejects"] = rejects or state / REJECTS
    settings = Settings(**given)
    # A print in someone's rules must not end up among the labelled lines.
    with (
        redirect_stdout(sys.stderr),
        shown_spending(max_calls, cache, quiet) as account,
        shown_progress(quiet=True),
        Stream(settings, _say) as running,
        _stop_requests() as signals,
    ):
        say_once = functools.cache(_say)  # the account's own warnings wait for the end, which may be weeks away

        def warn_at_the_cap(_: object) -> None:
            if account.left == 0:
                say_once("Warning: The cap on calls is reached.")

        account.on_change = warn_at_the_cap
        try:
            finished = running.run(lambda: bool(signals))
        except BrokenPipeError:
            raise Exit(_BROKEN_PIPE) from None
    if not quiet:
        _say(f"Rows labelled: {running.labelled:,} in this run, {running.state.labelled:,} in all.")
    if not finished:
        raise Exit(128 + signals[0])


def _say(message: str) -> None:
    with suppress(OSError):  # losing the log is no reason to lose the stream
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Note SIGTERM and Ctrl-C, so that the loop can stop between batches. A second one stops it at once."""
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        if received:
            sys.exit(128 + number)
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
