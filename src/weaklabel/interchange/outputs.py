"""The one rule for outputs: a file that is not empty is replaced only if it is an earlier output in the same role."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from weaklabel.errors import WeaklabelError
from weaklabel.tables.files import InputFiles, read_records, saved_columns
from weaklabel.tables.values import as_text

Role = Literal["labels", "model", "report", "sheet", "audit", "changes"]

_CHECK = "row_check"  # the column by which a sheet's lines find their rows again
_LABELS = re.compile(r"(?P<prefix>.*)weak_(?:labels?|spans)", re.DOTALL)
_AFTER_LABELS = re.compile(r"p_.*|has_votes|accepted", re.DOTALL)
_REPORT_MARKS = (b'<meta name="generator" content="weaklabel', b'<p class="brand">weaklabel')
_REPORT_HEAD = 2**18  # bytes, which leave room for the styles above the mark


def check_replaceable(flag: str, path: Path | None, role: Role) -> None:
    """Refuse an output that would replace anything but an earlier one like it. ``flag`` is the option that named it."""
    if path is None or not path.is_file() or not path.stat().st_size:
        return
    description, is_ours = _ROLES[role]
    with suppress(ValueError, LookupError, TypeError, zipfile.BadZipFile):  # what cannot be read is not ours
        if is_ours(path):
            return
    if _receipt(path, role).exists():
        return
    raise WeaklabelError(
        f"{flag} {path} exists, and is not {description}, so it is left as it is. Choose another name, or delete it."
    )


def remember_written(path: Path, role: Role, note: str = "") -> None:
    """Note the checksum of an output that bears no mark of ours, such as CoNLL, or that needs a ``note`` kept."""
    receipt = _receipt(path, role)
    with suppress(OSError):  # without the note, the next run only asks for the file to be deleted
        receipt.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        receipt.parent.mkdir(mode=0o700, exist_ok=True)
        receipt.write_text(note, encoding="utf-8")


def note_about(path: Path, role: Role) -> str:
    """What ``remember_written`` noted about a file with these very bytes, if anything."""
    try:
        return _receipt(path, role).read_text(encoding="utf-8")
    except OSError:
        return ""


def _receipt(path: Path, role: Role) -> Path:
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "weaklabel", "written", f"{role}-{checksum}")


def _holds_labels(path: Path) -> bool:
    """A column that someone added after ours, such as their corrections, makes the file theirs."""
    names = saved_columns(path)
    if names == ["data", "predictions"]:
        return not any(_is_task_to_label(task) or not _is_our_task(task) for task in read_records(path))
    for at, name in enumerate(names):
        found = _LABELS.fullmatch(name)
        if not found:
            continue
        after = [later.removeprefix(found["prefix"]) for later in names[at + 1 :]]
        # Only spans are ever written without a column of probabilities after them.
        if (after or name.endswith("spans")) and all(map(_AFTER_LABELS.fullmatch, after)):
            return True
    return False


def _is_our_task(task: dict[str, Any]) -> bool:
    return set(task) == {"data", "predictions"} and task["predictions"][0]["model_version"] == "weaklabel"


def _is_task_to_label(task: dict[str, Any]) -> bool:
    return _CHECK in task["data"]


def _is_blank_sheet(path: Path) -> bool:
    names = saved_columns(path)
    if names == ["data", "predictions"]:
        return all(_is_our_task(task) and _is_task_to_label(task) for task in read_records(path))
    if _CHECK not in names:
        return False
    chunks = InputFiles([path], quotes="standard").chunks(path)
    return not any(cell and cell.strip() for chunk in chunks for cell in as_text(chunk["gold"]).to_pylist())


def _is_model(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return "weaklabel.json" in archive.namelist()


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_REPORT_HEAD)
    return head.lstrip().lower().startswith(b"<!doctype html") and any(mark in head for mark in _REPORT_MARKS)


def _ends_with(*endings: str) -> Callable[[Path], bool]:
    """A test for a table whose last columns have these names, after any prefix."""

    def test(path: Path) -> bool:
        return all(map(str.endswith, saved_columns(path)[-len(endings) :] or [""], endings))

    return test


_ROLES: dict[Role, tuple[str, Callable[[Path], bool]]] = {
    "labels": ("a file of labels as weaklabel wrote it", _holds_labels),
    "model": ("a model that weaklabel saved", _is_model),
    "report": ("a report that weaklabel wrote", _is_report),
    "sheet": ("a blank sheet of rows to label: it may hold labels that were filled in", _is_blank_sheet),
    "audit": ("an audit as weaklabel wrote it", _ends_with("doubt", "suggested")),
    "changes": ("a list of changed rows as weaklabel wrote it", _ends_with("old_label", "new_label")),
}
