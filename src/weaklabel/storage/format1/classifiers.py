"""Classifiers of format 1."""

from collections.abc import Callable

from weaklabel.storage.fields import Record


def _classifier(old: Record) -> Record:
    return Record(old.tag, {"blend" if name == "_end_model" else name: value for name, value in old.fields.items()})


MIGRATIONS: dict[str, Callable[[Record], Record]] = {"socratic_classifier": _classifier}
