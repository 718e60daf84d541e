"""Features of format 1."""

from collections.abc import Callable

from weaklabel.storage.fields import Record

MIGRATIONS: dict[str, Callable[[Record], Record]] = {}
