"""Read and write lines, in files that a restart continues at the right byte, or in pipes.

A ``Mark`` says how far a file has been read or written, and whether it is still the same file.
"""

import mmap
import os
import queue
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from weaklabel import limits
from weaklabel.errors import WeaklabelError

_BLOCK = 2**18
_MOST_BATCH_BYTES = 32 * 2**20
_POLL_SECONDS = 0.05
_REMEMBERED = 256  # bytes, read again to notice that a followed file was rewritten
_EXCERPT = 1_000
_BINARY = getattr(os, "O_BINARY", 0)  # without it, Windows changes line breaks


class Mark(NamedTuple):
    """A place in a file."""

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


def mark_at_end(path: Path) -> Mark:
    return advanced(Mark(), path, path.stat().st_size) if path.exists() else Mark()


def starts_with(path: Path, mark: Mark) -> bool:
    """Whether the file still begins with the bytes that the mark was taken over."""
    return not mark.size or (path.exists() and advanced(Mark(), path, mark.size) == mark)


def is_pipe(path: Path) -> bool:
    """Whether ``path`` is "-" or anything else whose bytes cannot be visited again."""
    return str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())


class LongLine(bytes):
    """The start of a line over the limit. The rest was passed over, and ``end`` is the mark after it."""

    end: Mark
    finished: bool  # by a line break


class Lines(NamedTuple):
    lines: list[bytes]  # each with its line break, but for the input's last
    mark: Mark  # after them
    finished: bool  # whether the last has its line break


def _is_finished(line: bytes) -> bool:
    return line.finished if isinstance(line, LongLine) else line.endswith(b"\n")


def _read_at(descriptor: int, offset: int, size: int) -> bytes:
    """Read elsewhere in a file, and leave its position as it was."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    os.lseek(descriptor, offset, os.SEEK_SET)
    data = os.read(descriptor, size)
    os.lseek(descriptor, position, os.SEEK_SET)
    return data


class _TimedPipe:
    """Reads a pipe with a time limit. A thread does the waiting, as not every system can poll a pipe.

    It reads one block for each request and none ahead, so what a stopped run did not ask for stays in the pipe.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._result: queue.SimpleQueue[bytes | OSError] = queue.SimpleQueue()
        self.is_reading = False

    def read(self, seconds: float) -> bytes | None:
        """The next block, which is empty at the pipe's end, or None if none came in time."""
        if not self.is_reading:
            self.is_reading = True
            threading.Thread(target=self._read_block, daemon=True).start()
        try:
            result = self._result.get(timeout=seconds)
        except queue.Empty:
            return None
        self.is_reading = False
        if isinstance(result, OSError):
            raise result
        return result

    def _read_block(self) -> None:
        try:
            self._result.put(os.read(self._descriptor, _BLOCK))
        except OSError as error:
            self._result.put(error)


class LineReader:
    """Lines from a file, a growing file or a pipe, handed over in batches with a time limit."""

    def __init__(self, path: Path, start: Mark, *, follow: bool) -> None:
        self.path, self.is_pipe = path, is_pipe(path)
        self._follow = follow and not self.is_pipe
        self._file = os.fdopen(os.dup(0), "rb", buffering=0) if str(path) == "-" else path.open("rb", buffering=0)
        self._pipe = _TimedPipe(self._file.fileno())
        self._seen = b""
        if not self.is_pipe:
            self._file.seek(max(0, start.size - _REMEMBERED))
            self._seen = self._file.read(min(start.size, _REMEMBERED))
        self._taken = self._read = start
        self._queue: deque[bytes] = deque()
        self._queued_bytes = 0
        self._partial = bytearray()
        self._long: LongLine | None = None
        self._ended = False
        self.problem: WeaklabelError | None = None  # why the input ended early

    def close(self) -> None:
        if not self._pipe.is_reading:  # some systems would wait for that read to end
            self._file.close()

    @property
    def exhausted(self) -> bool:
        return self._ended and not self._queue

    def take(self, count: int, seconds: float, stopping: Callable[[], bool]) -> Lines:
        """``count`` lines, or fewer at the end or after waiting ``seconds``. A line without its break comes alone."""
        gather = self._gather_from_pipe if self.is_pipe else self._gather_from_file
        gather(count, time.monotonic() + seconds, stopping)
        count = min(count, len(self._queue))
        if count > 1 and not _is_finished(self._queue[count - 1]):
            count -= 1
        lines = [self._queue.popleft() for _ in range(count)]
        self._queued_bytes -= sum(map(len, lines))
        pieces = lines if LongLine in map(type, lines) else [b"".join(lines)]  # one checksum is quicker than many
        for piece in pieces:
            self._taken = piece.end if isinstance(piece, LongLine) else self._taken.after(piece)
        return Lines(lines, self._taken, not lines or _is_finished(lines[-1]))

    def _wants_more(self, count: int) -> bool:
        return len(self._queue) < count and self._queued_bytes < _MOST_BATCH_BYTES and not self._ended

    def _gather_from_pipe(self, count: int, deadline: float, stopping: Callable[[], bool]) -> None:
        while self._wants_more(count):
            is_last = stopping()
            block = None if is_last and not self._pipe.is_reading else self._pipe.read(_POLL_SECONDS)
            if block:
                self._split(block)
            if is_last or block == b"":
                self._end()  # a pipe cannot be read again, so all that was read is handed over
            elif self._queue and time.monotonic() >= deadline:
                return
            elif block is None and not self._queue:
                return  # an idle caller may have a checkpoint to write

    def _gather_from_file(self, count: int, deadline: float, stopping: Callable[[], bool]) -> None:
        while self._wants_more(count):
            if self._read_block():
                continue
            if self._ended or stopping() or (self._queue and time.monotonic() >= deadline):
                return
            time.sleep(_POLL_SECONDS)
            if not self._queue:
                return  # an idle caller may have a checkpoint to write

    def _read_block(self) -> bool:
        """Read what the file has gained, and say whether that was anything."""
        size = len(self._seen)
        if self._follow and _read_at(self._file.fileno(), self._read.size - size, size) != self._seen:
            return self._abandon("was cut short or rewritten")
        replaced = self._follow and self._is_replaced()
        block = self._file.read(_BLOCK)
        if block:
            self._split(block)
            self._seen = (self._seen + block[-_REMEMBERED:])[-_REMEMBERED:]
        elif replaced:
            return self._abandon("was removed or replaced")
        elif not self._follow:
            self._end()
        return bool(block)

    def _is_replaced(self) -> bool:
        try:
            return not os.path.samestat(self.path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:
            return True

    def _abandon(self, what: str) -> bool:
        self._ended = True
        self.problem = WeaklabelError(
            f"{self.path} {what} while it was followed, so it no longer matches the state. "
            "To go on with its successor, run again with --new-files."
        )
        return False

    def _split(self, block: bytes) -> None:
        head, line_break, rest = block.partition(b"\n")
        self._extend(head + line_break)
        if line_break:
            self._finish_line(finished=True)
            *whole, tail = rest.split(b"\n")
            self._queue.extend([line + b"\n" for line in whole])
            self._queued_bytes += len(rest) - len(tail)
            self._read = self._read.after(rest)
            self._partial += tail

    def _extend(self, piece: bytes) -> None:
        self._read = self._read.after(piece)
        if self._long is None:
            self._partial += piece
            if len(self._partial) - piece.endswith(b"\n") > limits.MAX_LINE_BYTES:
                self._long = LongLine(self._partial[:_EXCERPT])

    def _finish_line(self, finished: bool) -> None:
        if self._long is not None:
            self._long.end, self._long.finished = self._read, finished
        line = self._long or bytes(self._partial)
        if line:
            self._queue.append(line)
            self._queued_bytes += len(line)
        self._partial, self._long = bytearray(), None

    def _end(self) -> None:
        self._finish_line(finished=False)
        self._ended = True


class PipeWriter:
    """Unbuffered, so a line is with its reader once ``write`` returns."""

    mark: Mark | None = None

    def __init__(self, path: Path) -> None:
        self._descriptor = os.dup(1) if str(path) == "-" else os.open(path, os.O_WRONLY | _BINARY)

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
        self._descriptor, self.mark = os.open(path, os.O_RDWR | os.O_CREAT | _BINARY, 0o666), mark
        os.lseek(self._descriptor, mark.size, os.SEEK_SET)

    def write(self, data: bytes) -> None:
        if not data.startswith(_read_at(self._descriptor, self.mark.size, len(data))):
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
