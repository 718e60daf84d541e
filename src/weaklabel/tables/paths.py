"""Which files a command reads, in which format, and that it writes over none of them."""

import glob
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from weaklabel.errors import WeaklabelError

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise WeaklabelError(f"The name {path} gives no known format. Use .csv, .tsv, .jsonl, .parquet or .xlsx.")
    return _FORMATS[path.suffix.lower()]


def find_files(places: Iterable[Path]) -> list[Path]:
    """The files that names, folders and globs stand for. Within a folder or glob, part2 comes before part10."""
    files = [file for place in places for file in _files_at(place)]
    for file in files:
        if format_of(file) != format_of(files[0]):
            raise WeaklabelError(f"{files[0]} and {file} have different formats. Pick one with a glob such as '*.csv'.")
    return files


def _files_at(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    if place.is_dir():
        # Spreadsheets and cluster jobs leave lock files and markers beside their tables.
        found = [file for file in place.iterdir() if file.suffix.lower() in _FORMATS and file.name[0] not in "._~"]
        problem = f"The folder {place} holds no .csv, .tsv, .jsonl, .parquet or .xlsx file."
    elif place.exists():
        found, problem = [], f"{place} is a pipe or a device. Save the table as a file first."
    else:
        found, problem = list(map(Path, glob.glob(str(place), recursive=True))), f"There is no file {place}."
    if not (files := [file for file in found if file.is_file()]):
        raise WeaklabelError(problem)
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input. Keys are flag names."""
    taken = {_identity(path): "an input" for path in inputs if path}
    for flag, path in outputs.items():
        if path is None:
            continue
        if not path.resolve().parent.is_dir():
            raise WeaklabelError(f"{flag} {path}: the folder {path.parent} does not exist.")
        if (owner := taken.setdefault(_identity(path), flag)) != flag:
            raise WeaklabelError(f"{flag} {path} is also {owner}, which would be overwritten. Choose another name.")


def _identity(path: Path) -> object:
    """The same for every name of a file: links, and other letter cases where the file system ignores them."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
