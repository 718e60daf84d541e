"""Keep costly results, such as votes and embeddings, between runs: one SQLite file that processes may share.

Replies and vectors tell much of the rows that they came from, so only the file's owner can read it.
"""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.storage.atomic import PathLike

FORMAT = 1
_APPLICATION = int.from_bytes(b"wlvc")
# Scope, key, value and checksum, under the names that they had when only votes were kept.
_TABLE = "CREATE TABLE votes (source BLOB, row BLOB, code INTEGER, checksum INTEGER, PRIMARY KEY (source, row))"
_PRIVATE = 0o600
_LOOKUP = 500  # below any SQLite's limit on parameters
_UNSAVED_SECONDS = 0.2  # the most work that a killed process loses, beyond the calls in flight


class Cache:
    """Whole numbers or bytes, by key. A ``scope`` keeps the keys of one owner, such as a source, apart from others'.

    Use it from the thread that opened it. Without a database it keeps nothing.
    """

    def __init__(self, database: sqlite3.Connection | None = None, has_old_vectors: bool = False) -> None:
        self._database, self._has_old_vectors = database, has_old_vectors
        self._unsaved: list[tuple[bytes, bytes, int | bytes, int]] = []
        self._saved_at = time.monotonic()

    def get(self, keys: Iterable[bytes], scope: bytes = b"") -> dict[bytes, Any]:
        """The saved values among these keys."""
        keys, known = list(keys), dict[bytes, Any]()
        if self._database is None:
            return known
        for start in range(0, len(keys), _LOOKUP):
            some = keys[start : start + _LOOKUP]
            marks = ",".join("?" * len(some))
            if self._has_old_vectors:
                known.update(self._database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", some))
            query = f"SELECT row, code, checksum FROM votes WHERE source = ? AND row IN ({marks})"
            for key, value, checksum in self._database.execute(query, (scope, *some)).fetchall():
                if checksum != _checksum(scope, key, value):
                    raise sqlite3.DatabaseError("a value does not match its checksum")
                known[key] = value
        return known

    def put(self, values: Mapping[bytes, int | bytes], scope: bytes = b"") -> None:
        """Quick calls share a transaction. Follow with ``save`` where not even one value may be lost."""
        if self._database is not None:
            self._unsaved += [(scope, key, value, _checksum(scope, key, value)) for key, value in values.items()]
        if time.monotonic() - self._saved_at > _UNSAVED_SECONDS:
            self.save()

    def save(self) -> None:
        """Commit to disk all that was put."""
        if self._database is not None and self._unsaved:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                self._database.executemany("INSERT OR REPLACE INTO votes VALUES (?, ?, ?, ?)", sorted(self._unsaved))
        self._unsaved, self._saved_at = [], time.monotonic()


@contextmanager
def open_cache(path: PathLike | None, *, vectors: bool = False) -> Iterator[Cache]:
    """The cache in a file or, for ``vectors``, in a folder. What it was given is saved however the block ends."""
    if path is None:
        yield Cache()
        return
    file, kind = (_file_in(path), "cache") if vectors else (Path(path), "vote cache")
    if file.is_dir() or not file.absolute().parent.is_dir():
        raise WeaklabelError(f"The {kind} {file} must be a file in a folder that exists.")
    with suppress(OSError):  # it exists, or SQLite will say what is wrong
        os.close(os.open(file.resolve(), os.O_CREAT | os.O_EXCL, _PRIVATE))
    try:
        with closing(sqlite3.connect(file.absolute(), timeout=120, isolation_level=None)) as database:
            try:
                cache = _prepared(database, file, kind, vectors)
            except UnicodeError as error:  # SQLite's message quotes a damaged schema
                raise sqlite3.DatabaseError(error) from error
            _make_private(file)
            try:
                yield cache
            finally:
                cache.save()
    except sqlite3.OperationalError as error:
        raise WeaklabelError(f"Cannot use the {kind} {file}: {error}.") from error
    except sqlite3.DatabaseError as error:
        raise WeaklabelError(f"{file} is damaged or is not a {kind} ({error}). Name another, or delete it.") from error


def _make_private(file: Path) -> None:
    """Close a cache that an earlier release left open to all. One that its owner lets others write stays shared."""
    with suppress(OSError):
        mode = file.stat().st_mode
        if mode & 0o044 and not mode & 0o022:
            file.chmod(mode & _PRIVATE)


def _file_in(folder: PathLike) -> Path:
    try:
        Path(folder).mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise WeaklabelError(f"The cache {folder} must be a folder that can be written to ({error}).") from error
    return Path(folder) / "embeddings-1.sqlite"


def _prepared(database: sqlite3.Connection, file: Path, kind: str, vectors: bool) -> Cache:
    """Give a new file its table, and refuse one that is not ours."""

    def one(query: str) -> int:
        return database.execute(query).fetchall()[0][0]

    def is_unclaimed() -> bool:
        return not one("PRAGMA application_id") and (vectors or not one("SELECT count(*) FROM sqlite_master"))

    if is_unclaimed():
        with database:
            database.execute("BEGIN IMMEDIATE")
            if is_unclaimed():  # another process may have been quicker
                database.execute(_TABLE if vectors else f"{_TABLE} WITHOUT ROWID")  # which suits only short values
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {FORMAT}")
    if one("PRAGMA application_id") != _APPLICATION:
        raise WeaklabelError(f"{file} is a database, but not a {kind}. Name another file.")
    found = one("PRAGMA user_version")
    if found > FORMAT:
        raise WeaklabelError(
            f"The {kind} {file} has format {found}, newer than this version reads ({FORMAT}). "
            "Upgrade weaklabel, or name another file."
        )
    # Release 0.1 kept vectors in a table of their own.
    return Cache(database, vectors and bool(one("SELECT count(*) FROM sqlite_master WHERE name = 'vectors'")))


def _checksum(scope: bytes, key: bytes, value: object) -> int:
    # SQLite checks its structure, but would hand back a damaged value.
    return zlib.crc32(scope + key + (value if isinstance(value, bytes) else repr(value).encode()))
