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


def stream(
    input: Annotated[Path, Argument(metavar="INPUT", help="A JSON Lines file, or - for standard input.")],
    state: Annotated[Path, Option(metavar="DIR", help="The folder that keeps the model and the place in the input.")],
    rules: Annotated[Path | None, Option(metavar="FILE", help="A TOML or Python rules file.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="JSON Lines to append to, or - for standard output.")] = Path("-"),
    model: Annotated[Path | None, Option(metavar="FILE", help="Start from what 'label --model' saved.")] = None,
    gold: Annotated[str | None, Option(metavar="FIELD", help="A field that holds the true class on some rows.")] = None,
    batch_size: Annotated[int, Option(metavar="N", min=1, help="Rows between two updates of the model.")] = 1_000,
    alpha: Annotated[
        float | None,
        Option(metavar="RATE", help="How much each batch forgets. [default: as before, at first 0.05]"),
    ] = None,
    follow: Annotated[bool, Option("--follow", help="At the end of the file, wait for more lines.")] = False,
    flush_after: Annotated[
        float, Option(metavar="SECONDS", min=0, help="The longest that a line waits for its batch to fill.")
    ] = 1.0,
    rejects: Annotated[
        Path | None, Option(metavar="FILE", help="Where bad lines go. [default: rejects.jsonl in the state folder]")
    ] = None,
    new_files: Annotated[
        bool, Option("--new-files", help="Accept a rotated input or output: read it from its start, or append to it.")
    ] = False,
    on_error: Annotated[
        OnStreamError, Option(help="When a source fails on a line: reject the line, abstain there, or stop.")
    ] = OnStreamError.REJECT,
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
    from weaklabel.stream.state import REJECTS, Settings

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
        account.on_change = lambda _: account.left == 0 and say_once("Warning: The cap on calls is reached.")
        try:
            finished = running.run(lambda: bool(signals))
        except BrokenPipeError:
            raise Exit(128 + signal.SIGPIPE) from None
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
