"""Features of format 1, which had no embeddings, and kept these constants in its code."""

from collections.abc import Callable
from typing import Any

from weaklabel.storage.fields import Record


def _with(**fields: Any) -> Callable[[Record], Record]:
    return lambda old: Record(old.tag, old.fields | fields)


def _default_features(old: Record) -> Record:
    fitted = {"image_side_": 16, "sentence_model_": None} if "encoders_" in old.fields else {}
    return _with(embed=False, **fitted)(old)


def _text_column(old: Record) -> Record:
    """In a pickle it also held its cached indexes."""
    return Record(old.tag, {name: old[name] for name in ("words", "keys", "idf")})


MIGRATIONS: dict[str, Callable[[Record], Record]] = {
    "condition": _with(or_missing=False),
    "default_features": _default_features,
    "number_column": _with(farthest=5.0),
    "text_column": _text_column,
}
