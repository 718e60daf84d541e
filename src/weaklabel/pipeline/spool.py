"""Read the input files once, into chunks on disk that later passes load one at a time."""

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from weaklabel.pipeline.workers import OnDisk, Partitions, Progress, Workers
from weaklabel.tables.files import no_rows, read_chunks, warn
from weaklabel.tables.schema import common_schema, conform, visible

_MOST_NOTES = 10


class Input(NamedTuple):
    files: Sequence[Path]
    encoding: str = "utf-8"
    sheet: str | None = None


class _Chunk(OnDisk):
    def __init__(self, table: pa.Table, folder: Path) -> None:
        self.path, self.rows, self.schema = folder / f"{secrets.token_hex(8)}.arrow", len(table), table.schema
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with self.path.open("wb") as file, pa.ipc.new_stream(file, table.schema, options=options) as writer:
            writer.write_table(table)

    def load(self) -> pa.Table:
        with self.path.open("rb") as file:
            return conform(pa.ipc.open_stream(file).read_all(), self.schema)


@contextmanager
def scratch_beside(out: Path) -> Iterator[Path]:
    """The system's temporary folder may be held in memory, and a cluster's workers would not share it."""
    place = out.resolve()
    with tempfile.TemporaryDirectory(".scratch", f".{place.stem[:32]}.", place.parent, True) as folder:
        yield Path(folder)


def spool(source: Input, workers: Workers, scratch: Path, progress: Progress) -> tuple[Partitions, pa.Schema]:
    progress.start("Reading")
    files = [file.resolve() if workers.remote else file for file in source.files]
    chunks, notes = [], []
    task = partial(_spool_file, source.encoding, source.sheet, scratch)
    for file, (found, noted) in zip(source.files, workers.gather(task, files), strict=True):
        chunks += [(file, chunk) for chunk in found]
        notes += noted
    for note in notes[:_MOST_NOTES]:
        warn(note)
    if notes[_MOST_NOTES:]:
        warn(f"There are {len(notes) - _MOST_NOTES:,} more such notes about the other files.")
    if not chunks:
        raise no_rows(source.files)
    schema = common_schema((file, chunk.schema) for file, chunk in chunks)
    for _, chunk in chunks:
        chunk.schema = schema
    tables, columns = [chunk for _, chunk in chunks], visible(schema.empty_table()).column_names
    return Partitions(workers, tables, [chunk.rows for chunk in tables], columns), schema


def _spool_file(encoding: str, sheet: str | None, scratch: Path, file: Path) -> tuple[list[_Chunk], list[str]]:
    notes: list[str] = []
    tables = read_chunks(file, encoding=encoding, sheet=sheet, note=notes.append)
    return [_Chunk(table, scratch) for table in tables if len(table)], notes
