"""The rules file on disk, which is the one source of truth: read it, check an edit, save it, and undo it."""

import codecs
import hashlib
import json
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from weaklabel.errors import WeaklabelError
from weaklabel.sources.loading import load_rules_and_files, rules_from_text
from weaklabel.votes.classes import Classes
from weaklabel.workbench import disk
from weaklabel.workbench.reach import check_reach
from weaklabel.workbench.rules_text import blocks, only_block, spliced, tables_of, with_line_ends

_SETTINGS = {"task", "classes", "column"}
_STAND_IN = "\n[[rule]]\nname = 'any'\nkeywords = ['any']\nlabel = "


@dataclass(frozen=True)
class Loaded:
    """``sources`` is None while the file has only its classes."""

    task: str
    classes: Classes
    sources: Any = None
    column: str | None = None  # of the text to tag


@dataclass(frozen=True)
class Version:
    data: bytes | None  # None if there is no file

    @property
    def text(self) -> str:
        return (self.data or b"").decode("utf-8-sig", errors="replace")

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @property
    def id(self) -> str:
        return "" if self.is_blank else hashlib.sha256(self.data or b"").hexdigest()[:16]


class _Edit(NamedTuple):
    before: Version
    after: Version
    source: tuple[str, str] | None  # the lines of the one source that it changed, before and after


class RulesFile:
    def __init__(self, path: Path) -> None:
        self.path, self.is_python = path, path.suffix.lower() == ".py"
        self._trusted = ""  # the last text on disk that was valid TOML
        self._edits: dict[str, _Edit] = {}

    def read(self) -> Version:
        return Version(disk.content(self.path))

    def load(self, version: Version) -> tuple[Loaded, list[Path]]:
        """What the file defines, and the files that it reads."""
        if not self.is_python:
            self._trust(version)
            if (empty := self._without_sources(version.text)) is not None:
                return empty, []
        sources, files = load_rules_and_files(self.path)
        return _loaded(sources), files

    def checked(self, text: str, on_disk: Version) -> Loaded:
        """What text from the page defines."""
        if self.is_python:
            raise WeaklabelError(f"{self.path.name} is Python, so it is read-only here. Change it in an editor.")
        check_reach(text, self._trust(on_disk), self.path.parent)
        return self._without_sources(text) or _loaded(rules_from_text(text, self.path))

    def save_file(self, text: str, version: str) -> str:
        """Replace the whole text, if the file is still at that version. Returns a key for ``undo``."""
        with disk.locked(disk.folder_of(self.path)):
            if (old := self.read()).id != version:
                raise disk.Conflict(f"{self.path.name} has been changed elsewhere since you opened it.")
            return self._save(old, with_line_ends(text, old.text))

    def save_source(self, name: str | None, before: str, after: str) -> str:
        """Add a source, or replace one if its lines are still as ``before``. Edits to other lines are kept."""
        with disk.locked(disk.folder_of(self.path)):
            old = self.read()
            if old.data is None or tables_of(old.text) is None:
                raise disk.Conflict(f"{self.path.name} is now missing or broken. Mend it, and then save again.")
            block = None if name is None else blocks(old.text).get(name)
            if name is not None and (block is None or block.text != before):
                change = "changed" if block else "removed or renamed"
                raise disk.Conflict(f"{name!r} has been {change} elsewhere since you opened it.")
            return self._save(old, spliced(old.text, block, after), (before if block else "", after) if after else None)

    def undo(self, key: str) -> None:
        """An edit to one source can also be undone after edits to others."""
        if (edit := self._edits.get(key)) is None:
            raise WeaklabelError("This workbench did not make that edit, so it cannot undo it.")
        with disk.locked(disk.folder_of(self.path)):
            if (now := self.read()) == edit.after:
                return self._write(now, edit.before)
            if edit.source and tables_of(now.text) is not None:
                before, saved = edit.source[0], only_block(edit.source[1])
                if (block := blocks(now.text).get(saved.name)) and block.text == saved.text:
                    self._save(now, spliced(now.text, block, before))
                    return None
            raise disk.Conflict(f"{self.path.name} has been changed since, and undoing would lose that change.")

    def _save(self, old: Version, text: str, source: tuple[str, str] | None = None) -> str:
        if "\ufffd" in old.text and "\ufffd".encode() not in (old.data or b""):
            raise WeaklabelError(f"{self.path.name} is not UTF-8 text. Save it as UTF-8 in an editor.")
        self.checked(text, old)
        mark = codecs.BOM_UTF8 if (old.data or b"").startswith(codecs.BOM_UTF8) else b""
        self._write(old, new := Version(mark + text.encode()))
        self._edits[key := secrets.token_hex(8)] = _Edit(old, new, source)
        return key

    def _write(self, old: Version, new: Version) -> None:
        disk.replace(self.path, old.data, lambda scratch: scratch.write_bytes(new.data or b""))

    def _trust(self, version: Version) -> str:
        if version.text != self._trusted and tables_of(version.text) is not None:
            self._trusted = version.text
        return self._trusted

    def _without_sources(self, text: str) -> Loaded | None:
        """The commands refuse a file that has only its classes. Here it is where one starts."""
        tables = None if blocks(text) else tables_of(text)
        if not tables or not tables.keys() <= _SETTINGS or not isinstance(tables.get("classes"), list):
            return None
        first = json.dumps(next(iter(tables["classes"]), ""), default=str, ensure_ascii=False)
        return replace(_loaded(rules_from_text(text + _STAND_IN + first, self.path)), sources=None)


def _loaded(sources: Any) -> Loaded:
    return Loaded(sources.task, sources.classes, sources, getattr(sources, "column", None))
