"""How every command ends when something goes wrong: one message, and a status that is not zero."""

import errno
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from weaklabel.errors import WeaklabelError, WeaklabelWarning, printable


@contextmanager
def reported() -> Iterator[None]:
    """Turn what the user can put right into a message. Anything else is a bug, and keeps its traceback."""
    # Raising on SIGTERM unwinds the stack, which removes half-written files.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except WeaklabelError as error:
        _fail(str(error))
    except OSError as error:
        _fail(_describe(error))
    except MemoryError:
        _fail("There is not enough memory for this job.")
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Hold our warnings back, each once, for a summary. If the block fails they are shown, as they may say why."""
    notes: list[str] = []

    def collect(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, WeaklabelWarning):
            _show_warning(message)
        elif str(message) not in notes:
            notes.append(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", WeaklabelWarning)
        warnings.showwarning = collect
        try:
            yield notes
        except WeaklabelError:
            for note in notes:
                _show_warning(note)
            raise


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    print(f"Warning: {printable(message, lines=True)}", file=sys.stderr)


def _describe(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Earlier outputs are intact; free some space and run the command again."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."


def _fail(message: str) -> NoReturn:
    print(f"Error: {printable(message, lines=True)}", file=sys.stderr)
    sys.exit(1)
