"""Read a rules file or a dictionary as editors and spreadsheets save them."""

import os
import re
from pathlib import Path

from weaklabel import limits
from weaklabel.errors import WeaklabelError, suggestion

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_text(path: Path) -> str:
    if not os.path.isfile(path):  # pathlib raises on a name that is too long
        near = path.parent.glob("*") if os.path.isdir(path.parent) else ()
        beside = [file.name for file in near if file.name.endswith(path.suffix) and os.path.isfile(file)]
        raise WeaklabelError(f"There is no file {path}. {suggestion(path.name, beside) if beside else ''}".strip())
    if path.stat().st_size > limits.MAX_RULES_BYTES:
        raise WeaklabelError(f"{path} is larger than the limit of {limits.MAX_RULES_BYTES // 2**20} MiB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise WeaklabelError(f"{path} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    except OSError as error:
        raise WeaklabelError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise WeaklabelError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_dictionary(path: Path) -> list[str]:
    """The entries of a file with one a line. Blank lines, outer spaces and repeats are dropped."""
    separators = ",;\t" if path.suffix.lower() == ".csv" else "\t"
    cells = (_only_cell(line, separators, path, number) for number, line in enumerate(read_text(path).split("\n"), 1))
    entries = list(dict.fromkeys(filter(None, cells)))
    if not entries:
        raise WeaklabelError(f"The dictionary {path} is empty.")
    return entries


def _only_cell(line: str, separators: str, path: Path, number: int) -> str:
    # A spreadsheet pads lines with whichever separator it uses, and quotes some cells.
    line = line.strip().strip(separators).strip()
    if quoted := _QUOTED.fullmatch(line):
        return quoted[1].replace('""', '"').strip()
    if any(separator in line for separator in separators):
        raise WeaklabelError(f"{path}, line {number} has more than one cell. A dictionary has one entry a line.")
    return line
