"""Keep each paid reply, so that no question is bought twice, by any run or process."""

import json
import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from weaklabel.errors import WeaklabelError
from weaklabel.sources.llm.replies import Constraint, Reply
from weaklabel.storage.cache import Cache, open_cache

# A question has at most one free reply, but may have a constrained one for each set of classes.
_FREE, _CONSTRAINED = b"reply", b"constrained replies"


class KeptReplies:
    """Replies by question, in the user's own cache and in the run's, if it names one.

    ``accepts`` says whether a kept reply serves the reader at hand.
    """

    def __init__(self, named: Path | None, accepts: Callable[[Reply], bool]) -> None:
        self._accepts, self._named = accepts, named
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._own = Path(home, "weaklabel", "replies.sqlite")
        self._path = named or self._own
        self._turn = threading.Lock()  # SQLite makes a thread that finds the file busy sleep far longer than it need
        if named is None:
            with self._explained():
                self._own.parent.mkdir(mode=0o700, parents=True, exist_ok=True)

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Reply]:
        """The replies that there are. A named cache is given those that only the user's own has."""
        keys = set(keys)
        with self._turn, open_cache(self._path) as cache:
            found = self._accepted(cache, keys)
            if self._named and len(found) < len(keys) and os.path.isfile(self._own):
                with open_cache(self._own) as own:
                    earlier = self._accepted(own, keys - found.keys())
                _add(cache, earlier)
                found |= earlier
        return found

    def get_or_buy(self, key: bytes, buy: Callable[[], Reply]) -> Reply:
        """Another process that wants the same reply waits for it. A killed one's lock goes with it."""
        claim = Path(f"{self._path}.{key.hex()[:16]}.lock")
        lock = FileLock(claim)
        with self._explained():
            lock.acquire()
        try:
            reply = self.get([key]).get(key)
            if reply is None:
                reply = buy()
                self._keep(key, reply)
            return reply
        finally:
            lock.release()
            with suppress(OSError):
                claim.unlink()

    def _keep(self, key: bytes, reply: Reply) -> None:
        with self._turn, open_cache(self._path) as cache:
            _add(cache, {key: reply})
        if self._named:
            # For a later run that names no cache. A home folder that cannot be written is a reason to name one.
            with suppress(OSError, WeaklabelError):
                self._own.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with self._turn, open_cache(self._own) as own:
                    _add(own, {key: reply})

    def _accepted(self, cache: Cache, keys: set[bytes]) -> dict[bytes, Reply]:
        found = {key: Reply(*_unpacked(value)) for key, value in cache.get(keys, _FREE).items()}
        for key, value in cache.get(keys - found.keys(), _CONSTRAINED).items():
            replies = [Reply(*fields)._replace(constraint=Constraint(*fields[-1])) for fields in _unpacked(value)]
            accepted = list(filter(self._accepts, replies))
            if accepted:
                found[key] = accepted[0]
        return found

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WeaklabelError(f"Paid answers cannot be kept in {self._path} ({error}). Name a --cache.") from error


def _add(cache: Cache, replies: dict[bytes, Reply]) -> None:
    for key, reply in replies.items():
        if reply.constraint is None:
            cache.put({key: _packed([reply.text, reply.tokens, reply.refused, reply.cut])}, _FREE)
        else:
            earlier = cache.get([key], _CONSTRAINED).get(key)
            cache.put({key: _packed([*(_unpacked(earlier) if earlier else []), reply])}, _CONSTRAINED)


def _packed(value: list) -> bytes:
    return zlib.compress(json.dumps(value).encode())


def _unpacked(value: bytes) -> list:
    return json.loads(zlib.decompress(value))
