"""What the package raises and warns, and the wording that its messages share."""

import re
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

# What a terminal acts on: control characters but the tab, line separators, and overrides of the writing direction.
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object, *, lines: bool = False) -> str:
    """The text with its control characters spelt out, as in ``\\x1b``. With ``lines``, line breaks are kept."""
    return _CONTROL.sub(lambda found: found[0] if lines and found[0] == "\n" else ascii(found[0])[1:-1], str(text))


class WeaklabelError(ValueError):
    """An error that you can put right, such as a bad argument or file. Its message names the cause and the remedy.

    It is a ``ValueError``. The commands print its message, with no traceback.

    Examples
    --------
    >>> import weaklabel as wl
    >>> try:
    ...     wl.DefaultFeatures(embed=3).fit(["a text"])
    ... except wl.WeaklabelError as error:
    ...     print(error)
    embed must be True, False, or a model's name or folder; got 3.
    """

    def __str__(self) -> str:
        return printable(super().__str__(), lines=True)


class WeaklabelWarning(UserWarning):
    """A warning that a result exists, but that there is a stated reason to doubt it.

    Examples
    --------
    To stop at any such doubt, turn the warnings into errors.

    >>> import warnings
    >>> import weaklabel as wl
    >>> with warnings.catch_warnings(action="error", category=wl.WeaklabelWarning):
    ...     wl.DefaultFeatures(embed="a-model").fit([[1.0, 2.0]])  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    WeaklabelWarning: None of the feature columns holds text, so nothing is embedded.
    """

    def __str__(self) -> str:
        return printable(super().__str__(), lines=True)


def warn(message: str) -> None:
    warnings.warn(message, WeaklabelWarning, stacklevel=3)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote a few names for a message, and count the rest."""
    names = list(names)
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def suggestion(wrong: object, valid: Iterable[object]) -> str:
    """A sentence that offers the nearest valid name, or else lists them."""
    by_text = {str(name).casefold(): name for name in valid}
    nearest = get_close_matches(str(wrong).casefold(), by_text, n=1)
    return f"Did you mean {by_text[nearest[0]]!r}?" if nearest else f"Choose from {listing(by_text.values())}."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise WeaklabelError(
            f'This needs {module}. Install it from a clone of weaklabel with: pip install ".[{extra}]"'
        ) from error
