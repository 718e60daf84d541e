"""Which files a command reads, in which format, their lines, and that it writes over none of them."""

import glob
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from weaklabel import limits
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
    ".json": "json",
}
_TEXT_FORMATS = {suffix: kind for suffix, kind in _FORMATS.items() if kind not in ("parquet", "xlsx")}
_TEXT_FORMATS |= {".txt": "txt", ".conll": "conll"}
_INPUT_FORMATS = _FORMATS | _TEXT_FORMATS | {suffix + ".gz": kind for suffix, kind in _TEXT_FORMATS.items()}
_ENCODING_REMEDY = "Name its encoding, as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
_UNDECODED = re.compile("[\udc80-\udcff]")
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
    return "".join(path.suffixes[-2:] if _is_compressed(path) else [path.suffix]).lower()


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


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
    if not (files := [file for file in found if file.is_file()]):
        raise WeaklabelError(problem)
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _tables_in(folder: Path) -> list[Path]:
    """Lock files, markers, notes, settings and compressed copies lie beside tables, and are passed over."""
    entries = {entry for entry in folder.iterdir() if entry.name[0] not in "._~"}
    files = [file for file in entries if _suffix(file) in _INPUT_FORMATS and file.is_file()]
    files = [file for file in files if not (_is_compressed(file) and file.with_suffix("") in entries)]
    ranks = {
        file: ({"json": 1, "txt": 2, "conll": 3}.get(input_format(file), 0), _is_compressed(file)) for file in files
    }
    best = min(ranks.values(), default=None)
    if best is None or best[0]:
        parts = [entry for entry in entries if PARTITION.fullmatch(entry.name) and entry.is_dir()]
        if nested := [file for part in parts for file in _tables_in(part) if input_format(file) == "parquet"]:
            return nested
    formats = {input_format(file) for file in files if ranks[file] == best}
    return [file for file in files if input_format(file) in formats]


def read_lines(path: Path, encoding: str, limit: int | None = None) -> Iterator[str]:
    """Each line with its own line end, and without a byte-order mark."""
    limit = limit or limits.MAX_LINE_BYTES
    opener = gzip.open if _is_compressed(path) else open
    try:
        with opener(path, "rt", encoding=encoding, errors="surrogateescape", newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, limit + 1), ""), 1):
                if len(line) > limit:
                    raise WeaklabelError(f"{path}, line {number} is longer than the limit of {limit // 2**20} MiB.")
                if not line.isascii() and _UNDECODED.search(line):
                    raise WeaklabelError(f"{path}, line {number} is not {encoding} text. {_ENCODING_REMEDY}")
                if number == 1 and "\0" in line[:2]:
                    raise UnicodeError
                yield line if number > 1 else line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise WeaklabelError(f"{path} is not {encoding} text. {_ENCODING_REMEDY}") from error
    except LookupError as error:
        raise WeaklabelError(f"There is no encoding named {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise WeaklabelError(f"{path} is damaged or is not a gzip file ({error}).") from error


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
