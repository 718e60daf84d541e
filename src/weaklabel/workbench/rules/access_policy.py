"""What a rules file reaches beyond its folder. The page may keep what the file on disk has, but add nothing."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.workbench.rules.text import SUBSET, tables_of

# Any other kind of source is taken to load a model, so a kind that is added later is refused until it is listed.
PLAIN_KINDS = ("rule", "votes", "span_rule", "pair_lookup", SUBSET)
_FILE_KEYS = ("dictionary", "pairs")


def check_access(text: str, trusted: Sequence[str], folder: Path) -> None:
    """Refuse text from the page that reaches further than the ``trusted`` texts do. No file is opened."""
    reaches = list(_reaches(text, folder))
    allowed = {reach for each in trusted for reach in _reaches(each, folder)} if reaches else set()
    for reach in reaches:
        if reach not in allowed:
            raise WeaklabelError(f"{reach[0]} Make that change to the rules file in an editor, and it will show here.")


def _reaches(text: str, folder: Path) -> Iterator[tuple[str, ...]]:
    """Each as its refusal, and then what tells it from others."""
    for kind, tables in (tables_of(text) or {}).items():
        for table in tables if isinstance(tables, list) else [tables]:
            if not isinstance(table, dict) or kind == "class_balance":
                continue
            if kind == "descriptions":  # its keys are classes, and its model is the command's
                yield "The page cannot load a new model.", kind
                continue
            if kind == "prompt":
                server = (repr(table.get(key)) for key in ("base_url", "api_key_env"))
                yield "The page cannot send your rows or a key to a new server.", *server
            elif kind not in PLAIN_KINDS:
                yield "The page cannot load a new model.", kind, repr(table.get("model")), repr(table.get("revision"))
            for name in _files(table):
                if not (_is_inside(name, folder) and _is_inside(name.strip(), folder)):
                    yield f"{name!r} is outside the rules' folder, where the page cannot read.", name


def _files(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in _FILE_KEYS if isinstance(value.get(key), str))
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _files(inner)


def _is_inside(name: str, folder: Path) -> bool:
    """By its name first, as even resolving a path can open a connection to a network share."""
    if "\0" in name or not Path(os.path.abspath(folder / name)).is_relative_to(os.path.abspath(folder)):
        return False
    return Path(os.path.realpath(folder / name)).is_relative_to(os.path.realpath(folder))
