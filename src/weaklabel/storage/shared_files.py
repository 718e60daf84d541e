"""Files that an editor may change too. A write survives a power cut, and never replaces what another has saved."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from weaklabel.errors import WeaklabelError
from weaklabel.storage.atomic import atomic_path


class Conflict(WeaklabelError):
    """What the writer last saw has changed since, so nothing was written."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps out other threads and processes. A killed process's lock goes with it."""
    if not folder.is_dir():
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)
    with FileLock(folder / ".lock"):
        yield


def content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def replace(path: Path, expected: bytes | None, write: Callable[[Path], object]) -> None:
    """Let ``write`` make the new file, and put it in place if the old one still holds what is ``expected``."""
    if path.exists() and not os.access(path, os.W_OK):
        raise WeaklabelError(f"{path} is read-only, so nothing was saved. Change its permissions.")
    with atomic_path(path) as scratch:
        write(scratch)
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        # An editor takes no lock, so this comes last, after the slow part.
        if content(path) != expected:
            raise Conflict(f"{path.name} has been changed elsewhere, so nothing was saved.")
    _sync_folder(path.resolve().parent)


def _sync_folder(folder: Path) -> None:
    """A new name is on disk only once its folder is. Windows cannot open a folder."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
