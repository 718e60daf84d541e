"""Keep embeddings between runs, in one SQLite file that processes may share."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.io.atomic import PathLike

_FILE = "embeddings-1.sqlite"  # the number is the format


class VectorCache:
    """Vectors by a digest of the model and the item."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def get(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        """The known vectors among these."""
        rows = ((key, self._database.execute("SELECT vector FROM vectors WHERE key = ?", [key])) for key in keys)
        return {key: np.frombuffer(blob, "<f4") for key, found in rows for (blob,) in found}

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        """Commits at once, so that an interrupted run resumes."""
        with self._database:
            blobs = ((key, vector.astype("<f4").tobytes()) for key, vector in vectors.items())
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", blobs)


@contextmanager
def open_cache(folder: PathLike | None) -> Iterator[VectorCache]:
    """The cache in a folder, which is made if need be. Without one, it lasts as long as the block."""
    if folder is not None:
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WeaklabelError(f"The cache {folder} must be a folder that can be written to ({error}).") from error
    path = ":memory:" if folder is None else Path(folder) / _FILE
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            yield VectorCache(database)
    except sqlite3.Error as error:
        raise WeaklabelError(f"Cannot use the cache {path}: {error}. If it is damaged, delete it.") from error
