"""The rules file on disk, which is the one source of truth: read it, check an edit, save it, and undo it."""

import codecs
import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.rules_file import load_rules_and_files, rules_from_text
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.storage import shared_files
from weaklabel.storage.shared_files import Conflict
from weaklabel.workbench.rules.access_policy import check_access
from weaklabel.workbench.rules.text import (
    BlockKey,
    appended,
    blocks,
    only_block,
    replaced,
    restored,
    tables_of,
    with_line_ends,
)


@dataclass(frozen=True)
class RulesVersion:
    """The file's bytes at one time, or None if there was no file."""

    data: bytes | None

    @property
    def text(self) -> str:
        return (self.data or b"").decode("utf-8-sig", errors="replace")

    @property
    def is_blank(self) -> bool:
        """Whether it has nothing but comments."""
        return all(line.strip()[:1] in ("", "#") for line in self.text.splitlines())

    @property
    def id(self) -> str:
        return hashlib.sha256(self.data or b"").hexdigest()[:16]


@dataclass
class RulesEdit:
    """A change that the page made. If it was to one block, that is ``old`` before and ``new`` after, or else None."""

    description: str
    before: RulesVersion
    after: RulesVersion
    old: BlockKey | None = None
    new: BlockKey | None = None
    suggestion: dict[str, str] | None = None  # the advice that it carried out
    after_undo: Callable[[], None] | None = None


class EditableRules:
    """``folder`` holds the lock that keeps other workbenches out. The page may also use what ``allowed`` names."""

    def __init__(self, path: Path, folder: Path, allowed: str = "") -> None:
        self.path, self.is_python = path, path.suffix.lower() == ".py"
        self.edits: dict[str, RulesEdit] = {}  # those that are not undone, the oldest first
        self._folder, self._allowed = folder, allowed
        self._trusted = ""  # the last text on disk that was valid TOML

    def read(self) -> RulesVersion:
        return RulesVersion(shared_files.content(self.path))

    def load(self) -> tuple[SourceSet, list[Path]]:
        """What the file defines, and the files that it reads."""
        if not self.is_python:
            self._trust(self.read())
        return load_rules_and_files(self.path)

    def checked(self, text: str) -> SourceSet:
        """What text from the page defines."""
        if self.is_python:
            raise WeaklabelError(f"{self.path.name} is Python, so it is read-only here. Change it in an editor.")
        check_access(text, [self._trust(self.read()), self._allowed], self.path.parent)
        return rules_from_text(text, self.path)

    def create(self, settings: str) -> None:
        """Begin a file that is missing, or has only comments."""
        with shared_files.locked(self._folder):
            old = self.read()
            if not old.is_blank:
                raise Conflict(f"{self.path.name} has been started elsewhere.")
            self._save(old, appended(old.text, settings))

    def save_file(self, text: str, version: str, description: str) -> str:
        """Replace the whole text, if the file is still at that version. Returns the edit's key."""
        with shared_files.locked(self._folder):
            old = self.read()
            if old.id != version:
                raise Conflict(f"{self.path.name} has been changed elsewhere since you opened it.")
            return self._record(RulesEdit(description, old, self._save(old, with_line_ends(text, old.text))))

    def save_block(self, key: BlockKey | None, before: str, after: str) -> str:
        """Add a block or, if its lines are still as ``before``, replace or remove one. Returns the edit's key."""
        with shared_files.locked(self._folder):
            old = self.read()
            if old.data is None or tables_of(old.text) is None:
                raise Conflict(f"{self.path.name} is now missing or broken. Mend it, and then save again.")
            if key is None:
                text = appended(old.text, after)
            else:
                block = blocks(old.text).get(key)
                if block is None or block.text != before:
                    change = "changed" if block else "removed or renamed"
                    raise Conflict(f"{key.name!r} has been {change} elsewhere since you opened it.")
                text = replaced(old.text, block, after)
            new = only_block(after).key if after else None
            description = f"Saved {new.name}" if new else f"Deleted {key and key.name}"
            return self._record(RulesEdit(description, old, self._save(old, text), key, new))

    def undo(self, key: str) -> None:
        """An edit to one block can also be undone after others, whether the page made those or an editor."""
        edit = self.edits.get(key)
        if edit is None:
            raise WeaklabelError("That edit has been undone already, or this workbench did not make it.")
        with shared_files.locked(self._folder):
            now = self.read()
            if now == edit.after:
                self._write(now, edit.before)
            else:
                self._save(now, self._without(edit, now.text))
            del self.edits[key]
        if edit.after_undo:
            edit.after_undo()

    def _without(self, edit: RulesEdit, text: str) -> str:
        """The text with one edit taken back, and every later one kept."""
        present = blocks(text) if tables_of(text) is not None else None
        if present is not None and edit.new in present:
            block = present[edit.new]
            if block.text == blocks(edit.after.text)[edit.new].text:
                return replaced(text, block, blocks(edit.before.text)[edit.old].text if edit.old else "")
        if present is not None and edit.old and edit.new is None and edit.old not in present:
            return restored(text, edit.before.text, edit.old)
        raise Conflict(f"{self.path.name} has been changed since, and undoing would lose that change.")

    def _record(self, edit: RulesEdit) -> str:
        key = secrets.token_hex(8)
        self.edits[key] = edit
        return key

    def _save(self, old: RulesVersion, text: str) -> RulesVersion:
        if "\ufffd" in old.text and "\ufffd".encode() not in (old.data or b""):
            raise WeaklabelError(f"{self.path.name} is not UTF-8 text. Save it as UTF-8 in an editor.")
        self.checked(text)
        byte_order_mark = codecs.BOM_UTF8 if (old.data or b"").startswith(codecs.BOM_UTF8) else b""
        new = RulesVersion(byte_order_mark + text.encode())
        self._write(old, new)
        return new

    def _write(self, old: RulesVersion, new: RulesVersion) -> None:
        shared_files.replace(self.path, old.data, lambda scratch: scratch.write_bytes(new.data or b""))

    def _trust(self, version: RulesVersion) -> str:
        if version.text != self._trusted and tables_of(version.text) is not None:
            self._trusted = version.text
        return self._trusted
