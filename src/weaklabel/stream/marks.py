"""How far a file has been read or written, and whether it is still the same file."""

import zlib
from pathlib import Path
from typing import NamedTuple

_BLOCK = 2**20


class Mark(NamedTuple):
    size: int = 0
    checksum: int = 0  # CRC-32 of the first ``size`` bytes

    def after(self, data: bytes) -> "Mark":
        return Mark(self.size + len(data), zlib.crc32(data, self.checksum))


def advanced(mark: Mark, path: Path, stop: int) -> Mark:
    """The mark moved on through a file, to the offset ``stop`` or else its end."""
    with path.open("rb") as file:
        file.seek(mark.size)
        while block := file.read(min(_BLOCK, stop - mark.size)):
            mark = mark.after(block)
    return mark


def starts_with(path: Path, mark: Mark) -> bool:
    """Whether the file still begins with the bytes that the mark was taken over."""
    return not mark.size or (path.exists() and advanced(Mark(), path, mark.size) == mark)


def is_pipe(path: Path) -> bool:
    """Whether ``path`` is "-" or anything else whose bytes cannot be visited again."""
    return str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())
