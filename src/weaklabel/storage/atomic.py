"""Replace a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from weaklabel.errors import WeaklabelError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside ``path`` that takes its place once the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise WeaklabelError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise WeaklabelError(f"Cannot write {path}: it is a folder or a device, not a file.")
    scratch = target.with_name(f".{target.stem[:32]}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)
