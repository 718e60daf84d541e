"""The arguments of a stream's run, and the checks on them that need no state."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from weaklabel.errors import WeaklabelError
from weaklabel.stream.files import is_pipe
from weaklabel.tables.paths import check_outputs

# The files of a state folder.
CHECKPOINT, PIPELINE, REJECTS, LOCK = "checkpoint.wl", "pipeline.wl", "rejects.jsonl", "lock"
_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".gz", ".zip")


@dataclass(frozen=True)
class Settings:
    """The command's arguments."""

    input: Path
    state: Path
    out: Path
    rejects: Path
    rules: Path | None
    model: Path | None
    gold: str | None
    batch_size: int
    alpha: float | None
    follow: bool
    flush_after: float
    new_files: bool
    on_error: str
    cache: Path | None
    prefix: str
    encoding: str
    trust_code: bool


def check_settings(settings: Settings) -> None:
    for path in (settings.input, settings.out):
        if path.suffix.lower() in _TABLES:
            raise WeaklabelError(f"A stream reads and writes plain JSON Lines, not {path}. For tables use 'label'.")
    for path in (settings.input, settings.out, settings.rejects):
        if path.is_dir():
            raise WeaklabelError(f"{path} is a folder. Name a file, or - for a pipe.")
    if not is_pipe(settings.input) and not settings.input.exists():
        raise WeaklabelError(f"There is no file {settings.input}.")
    if str(settings.out) == str(settings.rejects) == "-":
        raise WeaklabelError("--out and --rejects cannot both be standard output.")
    if settings.alpha is not None and not 0 <= settings.alpha < 1:
        raise WeaklabelError(f"--alpha is the share forgotten per batch, from 0 up to but not 1; got {settings.alpha}.")


def check_overwrites(settings: Settings, read: Iterable[Path] = ()) -> None:
    """``read`` holds the files that the rules read."""
    outputs = {"--out": settings.out, "--rejects": settings.rejects, "--cache": settings.cache}
    own = [settings.state / name for name in (CHECKPOINT, PIPELINE, LOCK)]
    inputs = [path for path in (settings.input, settings.rules, settings.model) if path and not is_pipe(path)]
    check_outputs({flag: path for flag, path in outputs.items() if path and not is_pipe(path)}, [*inputs, *read, *own])
