"""The vote cache: one SQLite file that maps a source's definition and a row's content to a vote."""

import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from weaklabel.errors import WeaklabelError

FORMAT = 1
_APPLICATION = int.from_bytes(b"wlvc")
_TABLE = """CREATE TABLE votes (
    source BLOB, row BLOB, code INTEGER, checksum INTEGER, PRIMARY KEY (source, row)
) WITHOUT ROWID"""
_LOOKUP = 500  # below any SQLite's limit on parameters
_UNSAVED_SECONDS = 0.2  # the most work that a killed process loses, beyond the calls in flight


class VoteCache:
    """Open inside a ``with`` block, which saves what it was given however it ends. Processes may share the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unsaved: list[tuple[bytes, bytes, int, int]] = []
        self._saved_at = time.monotonic()

    def __enter__(self) -> Self:
        if self._path.is_dir() or not self._path.absolute().parent.is_dir():
            raise WeaklabelError(f"The vote cache {self._path} must be a file in a folder that exists.")
        with self._explained():
            self._database = sqlite3.connect(self._path.absolute(), timeout=120, isolation_level=None)
            try:
                self._check_format()
            except BaseException:
                self._database.close()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._save()
        finally:
            self._database.close()

    def get(self, source: bytes, rows: Sequence[bytes]) -> dict[bytes, int]:
        """The known votes among these rows."""
        known = {}
        with self._explained():
            for start in range(0, len(rows), _LOOKUP):
                some = rows[start : start + _LOOKUP]
                query = f"SELECT row, code, checksum FROM votes WHERE source = ? AND row IN ({_marks(len(some))})"
                for row, code, checksum in self._database.execute(query, (source, *some)).fetchall():
                    if checksum != _checksum(source, row, code):
                        raise sqlite3.DatabaseError("a vote does not match its checksum")
                    known[row] = code
        return known

    def put(self, source: bytes, votes: Mapping[bytes, int]) -> None:
        self._unsaved += [(source, row, code, _checksum(source, row, code)) for row, code in votes.items()]
        if time.monotonic() - self._saved_at > _UNSAVED_SECONDS:
            self._save()

    def _save(self) -> None:
        if self._unsaved:
            with self._explained(), self._database:
                self._database.execute("BEGIN IMMEDIATE")
                self._database.executemany("INSERT OR REPLACE INTO votes VALUES (?, ?, ?, ?)", sorted(self._unsaved))
            self._unsaved = []
        self._saved_at = time.monotonic()

    def _check_format(self) -> None:
        if self._is_blank():
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                if self._is_blank():  # another process may have been quicker
                    self._database.execute(_TABLE)
                    self._database.execute(f"PRAGMA application_id = {_APPLICATION}")
                    self._database.execute(f"PRAGMA user_version = {FORMAT}")
        if self._one("PRAGMA application_id") != _APPLICATION:
            raise WeaklabelError(f"{self._path} is a database, but not a vote cache. Name another file.")
        if (found := self._one("PRAGMA user_version")) > FORMAT:
            raise WeaklabelError(
                f"The vote cache {self._path} has format {found}, newer than this version reads ({FORMAT}). "
                "Upgrade weaklabel, or name another file."
            )

    def _is_blank(self) -> bool:
        return not self._one("SELECT count(*) FROM sqlite_master") and not self._one("PRAGMA application_id")

    def _one(self, query: str) -> int:
        return self._database.execute(query).fetchall()[0][0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise WeaklabelError(f"Cannot use the vote cache {self._path}: {error}.") from error
        except (sqlite3.DatabaseError, UnicodeError) as error:
            raise WeaklabelError(
                f"{self._path} is damaged or is not a vote cache ({error}). Name another file, or delete this one."
            ) from error


def _marks(count: int) -> str:
    return ",".join("?" * count)


def _checksum(source: bytes, row: bytes, code: object) -> int:
    # SQLite checks its structure, but would hand back a damaged value.
    return zlib.crc32(source + row + repr(code).encode())
