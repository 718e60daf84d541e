"""Replace a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from weaklabel.errors import WeaklabelError

PathLike = str | os.PathLike[str]

_OWNER_ONLY = 0o600


@contextmanager
def atomic_path(path: PathLike, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path beside ``path`` that takes its place once the block succeeds.

    A file that is replaced keeps its permissions. A ``private`` one can be read only by its owner.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise WeaklabelError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise WeaklabelError(f"Cannot write {path}: it is a folder or a device, not a file.")
    scratch = target.with_name(f".{target.stem[:32]}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        if private or target.exists():
            scratch.touch(_OWNER_ONLY)  # it must not be more open than its target, even for a moment
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists() and not private:
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def make_private(path: Path) -> None:
    """Create a file, or change one, so that only its owner can read it."""
    if path.exists():
        path.chmod(_OWNER_ONLY)
    else:
        path.touch(_OWNER_ONLY)
