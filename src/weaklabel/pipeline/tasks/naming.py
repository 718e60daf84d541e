"""The labels that a cell names, for a run that is given no classes."""

from collections.abc import Mapping
from typing import Any

from weaklabel.sources.cells import _NOTHING, _is_empty, _listed, _literal, _parsed, _span_parts, is_scalar
from weaklabel.votes.classes import match_key


def labels_named(cell: Any) -> list[Any]:
    """The names in a cell that ``read_labels`` would read, where the classes are not known yet."""
    if _is_empty(cell):
        return []
    names = _listed(_parsed(cell, ()) if is_scalar(cell) else cell, "a list of labels")
    return [name for name in names if is_scalar(name) and not _is_empty(name) and match_key(name) != _NOTHING]


def span_labels_named(cell: Any) -> list[Any]:
    """The same for ``read_spans``."""
    cell = _literal(cell) if isinstance(cell, str) else cell
    items = [] if is_scalar(cell) else [cell] if isinstance(cell, Mapping) else _listed(cell, "a list of spans")
    spans = [items] if items and is_scalar(items[0]) else items
    return [label for span in spans for label in _span_parts(span)[2] if is_scalar(label) and not _is_empty(label)]
