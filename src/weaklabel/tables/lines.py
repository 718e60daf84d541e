"""The lines of a text file, which may be compressed."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from weaklabel import limits
from weaklabel.errors import WeaklabelError

_ENCODING_REMEDY = "Name its encoding, as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
_UNDECODED = re.compile("[\udc80-\udcff]")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_lines(path: Path, encoding: str, limit: int | None = None) -> Iterator[str]:
    """Each line with its own line end, and without a byte-order mark."""
    limit = limit or limits.MAX_LINE_BYTES
    opener = gzip.open if is_compressed(path) else open
    try:
        with (
            _damage_explained(path),
            opener(path, "rt", encoding=encoding, errors="surrogateescape", newline="") as file,
        ):
            for number, line in enumerate(iter(partial(file.readline, limit + 1), ""), 1):
                if len(line) > limit:
                    raise WeaklabelError(f"{path}, line {number} is longer than the limit of {limit // 2**20} MiB.")
                if not line.isascii() and _UNDECODED.search(line):
                    raise WeaklabelError(f"{path}, line {number} is not {encoding} text. {_ENCODING_REMEDY}")
                if number == 1 and "\0" in line[:2]:
                    raise UnicodeError
                yield line if number > 1 else line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise WeaklabelError(f"{path} is not {encoding} text. {_ENCODING_REMEDY}") from error
    except LookupError as error:
        raise WeaklabelError(f"There is no encoding named {encoding!r}. Try utf-8, utf-16 or cp1252.") from error


def is_larger_than(path: Path, size: int) -> bool:
    """Whether the file holds more than ``size`` bytes once it is unpacked. None of them is kept in memory."""
    opener = gzip.open if is_compressed(path) else open
    with _damage_explained(path), opener(path, "rb") as file:
        file.seek(size)
        return bool(file.read(1))


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise WeaklabelError(f"{path} is damaged or is not a gzip file ({error}).") from error
