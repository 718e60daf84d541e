"""Which files a command reads, in which format, and that it writes over none of them."""

import glob
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from weaklabel.errors import WeaklabelError
from weaklabel.tables.jsonl import holds_settings
from weaklabel.tables.lines import is_compressed

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".json": "json",
}
_TEXT_FORMATS = {suffix: kind for suffix, kind in _FORMATS.items() if kind not in ("parquet", "xlsx")}
_TEXT_FORMATS |= {".txt": "txt", ".conll": "conll"}
_INPUT_FORMATS = _FORMATS | _TEXT_FORMATS | {suffix + ".gz": kind for suffix, kind in _TEXT_FORMATS.items()}
_UNREAD_TABLES = (".xls", ".xlsm", ".ods", ".feather")  # refused in a folder, and not passed over
_NOTES = re.compile(r"(?i)read.?me|licen[cs]e|copying|notice|notes?\b|changelog|citation|requirements")
PARTITION = re.compile(r"([^=._][^=]*)=(.*)")  # a folder such as lang=en


def format_of(path: Path) -> str:
    """The format to write under this name."""
    if path.suffix.lower() not in _FORMATS:
        raise WeaklabelError(
            f"The name {path} gives no known format to write. Use .csv, .tsv, .jsonl, .json, .parquet or .xlsx; "
            "or for spans, .conll."
        )
    return _FORMATS[path.suffix.lower()]


def input_format(path: Path) -> str:
    if _suffix(path) not in _INPUT_FORMATS:
        raise WeaklabelError(
            f"The name {path} gives no known format. Use .csv, .tsv, .jsonl, .json, .txt or .conll, with or without "
            ".gz, or .parquet or .xlsx."
        )
    return _INPUT_FORMATS[_suffix(path)]


def _suffix(path: Path) -> str:
    return "".join(path.suffixes[-2:] if is_compressed(path) else [path.suffix]).lower()


def find_files(places: Iterable[Path]) -> list[Path]:
    """The files that names, folders and globs stand for. Within a folder or glob, part2 comes before part10."""
    files = [file for place in places for file in _files_at(place)]
    for file in files:
        if input_format(file) != input_format(files[0]):
            raise WeaklabelError(f"{files[0]} and {file} have different formats. Pick one with a glob such as '*.csv'.")
    return files


def _files_at(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    if place.is_dir():
        found, problem = _tables_in(place), f"The folder {place} holds no .csv, .tsv, .jsonl, .parquet or other table."
    elif place.exists():
        found, problem = [], f"{place} is a pipe or a device. Save the table as a file first."
    else:
        found, problem = list(map(Path, glob.glob(str(place), recursive=True))), f"There is no file {place}."
    files = [file for file in found if file.is_file()]
    if not files:
        raise WeaklabelError(problem)
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _tables_in(folder: Path) -> list[Path]:
    """Every table in a folder, or else in its partitions. Lock files, markers and compressed copies are left out."""
    entries = {entry for entry in folder.iterdir() if entry.name[0] not in "._~"}
    files = [file for file in entries if _suffix(file) in (*_INPUT_FORMATS, *_UNREAD_TABLES) and file.is_file()]
    files = [file for file in files if not (is_compressed(file) and file.with_suffix("") in entries)]
    tables = [file for file in files if not _describes_tables(file)]
    parts = [entry for entry in entries if PARTITION.fullmatch(entry.name) and entry.is_dir()]
    partitioned = (file for part in parts for file in _tables_in(part) if input_format(file) == "parquet")
    return tables or list(partitioned) or files


def _describes_tables(file: Path) -> bool:
    """Whether a file holds notes or settings, as a README or a data set's metadata does."""
    kind = input_format(file)
    return bool(_NOTES.match(file.name)) if kind == "txt" else kind == "json" and holds_settings(file)


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input. Keys are flag names."""
    taken = {_identity(path): "an input" for path in inputs if path}
    for flag, path in outputs.items():
        if path is None:
            continue
        if not path.resolve().parent.is_dir():
            raise WeaklabelError(f"{flag} {path}: the folder {path.parent} does not exist.")
        owner = taken.setdefault(_identity(path), flag)
        if owner != flag:
            raise WeaklabelError(f"{flag} {path} is also {owner}, which would be overwritten. Choose another name.")


def _identity(path: Path) -> object:
    """The same for every name of a file: links, and other letter cases where the file system ignores them."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
