"""The lines of a text file, within the limit on their length."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from weaklabel import limits
from weaklabel.errors import WeaklabelError

_REMEDY = "Name its encoding, as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Each line with its own line end, and without a byte-order mark."""
    limit = limits.MAX_LINE_BYTES
    try:
        with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, limit + 1), ""), 1):
                if len(line) > limit:
                    raise WeaklabelError(f"{path}, line {number} is longer than the limit of {limit // 2**20} MiB.")
                if not line.isascii() and _UNDECODED.search(line):
                    raise WeaklabelError(f"{path}, line {number} is not {encoding} text. {_REMEDY}")
                if number == 1 and "\0" in line[:2]:
                    raise UnicodeError
                yield line if number > 1 else line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise WeaklabelError(f"{path} is not {encoding} text. {_REMEDY}") from error
    except LookupError as error:
        raise WeaklabelError(f"There is no encoding named {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
