"""Where labelled lines and rejects go: a pipe, or a file that a restart continues at the right byte."""

import mmap
import os
from contextlib import suppress
from pathlib import Path

from weaklabel.stream.marks import Mark, advanced


class PipeWriter:
    """Unbuffered, so a line is with its reader once ``write`` returns."""

    mark: Mark | None = None

    def __init__(self, path: Path) -> None:
        self._descriptor = os.dup(1) if str(path) == "-" else os.open(path, os.O_WRONLY)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]

    def sync(self) -> None:
        pass

    def trim(self) -> None:
        pass

    def ends_at_mark(self) -> bool:
        return False

    def close(self) -> None:
        os.close(self._descriptor)


class FileWriter(PipeWriter):
    """Writes on from ``mark``. Bytes already past it are a killed run's, which this run is about to repeat.

    They stay for as long as they match, so a program that tails the file never sees it shrink.
    """

    mark: Mark

    def __init__(self, path: Path, mark: Mark) -> None:
        self._descriptor, self.mark = os.open(path, os.O_RDWR | os.O_CREAT, 0o666), mark
        os.lseek(self._descriptor, mark.size, os.SEEK_SET)

    def write(self, data: bytes) -> None:
        if not data.startswith(os.pread(self._descriptor, len(data), self.mark.size)):
            self.trim()
        try:
            super().write(data)
        except OSError:
            with suppress(OSError):
                self.trim()  # a full disk leaves whole lines only
            raise
        self.mark = self.mark.after(data)

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def trim(self) -> None:
        os.ftruncate(self._descriptor, self.mark.size)

    def ends_at_mark(self) -> bool:
        return os.fstat(self._descriptor).st_size == self.mark.size


def past_whole_lines(path: Path, mark: Mark) -> Mark:
    """The mark moved past every whole line that follows it in the file."""
    if not path.exists() or path.stat().st_size <= mark.size:
        return mark
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return advanced(mark, path, max(mark.size, content.rfind(b"\n", mark.size) + 1))
