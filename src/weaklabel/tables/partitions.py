"""A table in consecutive parts: what a part is, where the work on each runs, and how files become parts.

``cluster`` has the workers that run on Dask.
"""

import pickle
import secrets
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from itertools import accumulate
from math import ceil
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.compiled import usable_cores
from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.tables.columns import check_names, column_in, find_column, locate, matching, name_key
from weaklabel.tables.datasets import from_dataset, is_dataset
from weaklabel.tables.files import InputFiles, no_rows, write_table
from weaklabel.tables.hidden import visible
from weaklabel.tables.schema import common_schema, conform
from weaklabel.tables.values import as_text

Table: TypeAlias = pd.DataFrame | pa.Table
Work = Callable[..., Any]  # what is done to one partition

_MOST_NOTES = 10
_LEAST_PIECE = 1_000  # rows that are worth a piece of work of their own


def as_table(table: Any) -> Table:
    """From a pandas, Polars, Arrow or Hugging Face table, a dict of columns, a list of dicts, or a list of texts.

    Bare texts become the column ``text``.
    """
    if type(table).__module__.startswith("dask."):
        raise WeaklabelError("For a Dask data frame use weaklabel.label_dask, or its own map_partitions.")
    if is_dataset(table):
        return from_dataset(table)
    if hasattr(table, "columns") and hasattr(table, "to_arrow"):
        table = table.to_arrow()
    if isinstance(table, pa.Table):
        return visible(table)
    frame = _as_frame(table)
    check_names(column_names(frame), "The table")
    return frame.set_axis(column_names(frame), axis=1)


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame | Mapping):
        return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    if hasattr(table, "columns"):
        return table.to_pandas()
    if isinstance(table, str | bytes) or not isinstance(table, Iterable):
        raise WeaklabelError(f"table must be a data frame, or a list of texts or dicts; got {type(table).__name__}.")
    index = table.index if isinstance(table, pd.Series) else None
    cells = [] if getattr(table, "ndim", 1) != 1 else list(np.asarray(table) if hasattr(table, "__array__") else table)
    if getattr(table, "ndim", 1) != 1 or (cells and isinstance(cells[0], list | tuple)):
        raise WeaklabelError("Sources find columns by name, so the table must be a data frame or a list of texts.")
    is_records = bool(cells) and isinstance(cells[0], dict)
    return pd.DataFrame(cells if is_records else {"text": np.fromiter(cells, object, len(cells))}, index)


def bare_texts(given: Any) -> np.ndarray | None:
    """A list, array or column of texts, of which some may be missing; None for any other form of table."""
    if not isinstance(given, list | tuple | np.ndarray | pd.Series) or getattr(given, "ndim", 1) != 1:
        return None
    if isinstance(given, list | tuple):
        cells = np.fromiter(given, object, len(given))
    elif given.dtype.kind in "OUT":
        cells = np.asarray(given, object)
    else:
        return None
    return None if len(cells) and isinstance(cells[0], dict | list | tuple) else cells


def column_names(table: Table) -> list[str]:
    return visible(table).column_names if isinstance(table, pa.Table) else list(map(str, table.columns))


def check_new_columns(columns: Sequence[str], new: Sequence[str]) -> None:
    taken = [column for name in new for column in matching(name, columns)]
    if taken:
        raise WeaklabelError(
            f"The table already has the columns {listing(taken)}, which would be overwritten. "
            "Rename them, or give the command a prefix for the new ones, as in --prefix new_."
        )


def select(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """These columns or nested fields under these names, whatever letter case the table spells them in."""
    if isinstance(table, pd.DataFrame):
        columns = {name: column_in(table, name).reset_index(drop=True) for name in names}
        return pd.DataFrame(columns, pd.RangeIndex(len(table))).set_axis(table.index)
    if not names:
        return pd.DataFrame(index=range(len(table)))
    return _to_pandas(pa.table([column_in(visible(table), name) for name in names], list(names)))


def take_rows(table: Table, positions: np.ndarray) -> pd.DataFrame:
    # Converted first, because Arrow cannot take rows from columns of every type.
    return (table if isinstance(table, pd.DataFrame) else _to_pandas(visible(table))).iloc[positions]


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    for at, column in enumerate(table.schema):
        if column.type == pa.time64("ns"):  # pandas has no such type
            table = table.set_column(at, column.name, as_text(table[at]))
    # The metadata would turn some columns into an index.
    return table.to_pandas(ignore_metadata=True, use_threads=False)


class OnDisk(ABC):
    """Stands for a value that is read only when it is worked on."""

    @abstractmethod
    def load(self) -> Any: ...


def run_work(work: Work, *arguments: Any) -> Any:
    return work(*(argument.load() if isinstance(argument, OnDisk) else argument for argument in arguments))


class Progress:
    """Told of each stage of a run. This one shows nothing."""

    def start(self, stage: str, rows: int | None = None) -> None:
        pass

    def advance(self, rows: int) -> None:
        pass

    def note(self, remark: object) -> None:
        """Something to show beside the stage, such as the calls so far. It may come from any thread."""


class Workers:
    """Does the work in this process. As with ``map``, each sequence gives it one argument per partition.

    With a ``scratch`` folder, kept results wait on disk, so memory holds one partition at a time.
    """

    remote = False
    slots = 1  # partitions that can be worked on at once

    def __init__(self, scratch: Path | None = None) -> None:
        self.scratch = scratch

    def gather(self, work: Work, *sequences: Sequence[Any]) -> Iterator[Any]:
        """The results, in order."""
        return (run_work(work, *arguments) for arguments in zip(*sequences, strict=True))

    def keep(self, work: Work, *sequences: Sequence[Any]) -> list[Any]:
        """A stand-in for each result, to pass to later work."""
        return [_Kept(result, self.scratch) if self.scratch else result for result in self.gather(work, *sequences)]

    def keep_by_row(
        self, work: Work, tables: Sequence[Any], *more: Sequence[Any], reads_table: bool = True
    ) -> tuple[Sequence[Any], list[Any]]:
        """``keep``, for results that go row by row with the tables. Also gives the tables to use with them."""
        return tables, self.keep(work, tables if reads_table else [None] * len(tables), *more)

    def write(self, path: Path, done: Callable[[Any], None], work: Work, *sequences: Sequence[Any]) -> None:
        """The work returns a table and a small result. The tables are written in order; ``done`` gets the results."""

        def tables() -> Iterator[pa.Table]:
            results = self.gather(work, *sequences)
            for table, result in _one_ahead(results) if len(sequences[0]) > 1 and usable_cores() > 1 else results:
                yield table
                done(result)

        write_table(tables(), path)


def _one_ahead(results: Iterator[Any]) -> Iterator[Any]:
    """Work out each result on another core, while the caller writes the one before it."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, results, None)
        while coming.result() is not None:
            ready, coming = coming.result(), pool.submit(next, results, None)
            yield ready


class _Kept(OnDisk):
    def __init__(self, value: Any, folder: Path) -> None:
        self._path = folder / f"{secrets.token_hex(8)}.pickle"
        self._path.write_bytes(pickle.dumps(value))

    def load(self) -> Any:
        return pickle.loads(self._path.read_bytes())


@dataclass(frozen=True)
class Partitions:
    """A table in consecutive parts, each a table or a stand-in for one."""

    workers: Workers
    tables: Sequence[Any]
    sizes: Sequence[int]
    columns: Sequence[str]
    progress: Progress = field(default_factory=Progress)
    # An export's items are one part. They are fitted in the order of their ids, so the order of the votes has no say.
    id_column: str | None = None
    order: np.ndarray | None = None

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        return [0, *accumulate(self.sizes)][:-1]

    def find(self, name: str, missing: str = "The table has no column") -> str:
        """The table's spelling of a column or nested field. One part may lack a field, but not all."""
        place = find_column(name, self.columns, missing)
        problems = list(self.workers.gather(partial(_path_problem, name), self.tables)) if place.path else []
        if problems and all(problems):
            raise WeaklabelError(problems[0])
        return place.name

    def expand(self, patterns: Sequence[str]) -> list[str]:
        """The columns and nested fields that names and patterns such as ``lf_*`` or ``votes.*`` stand for."""
        found: list[str] = []
        for pattern in patterns:
            alike = _alike(pattern, self.columns)
            if not alike and {"*", "?"} & set(pattern) and matching(pattern.partition(".")[0], self.columns):
                nested = self.workers.gather(partial(_paths, pattern), self.tables)
                alike = _alike(pattern, [path for paths in nested for path in paths])
            if not alike and not matching(pattern, self.columns):  # a list that was spread over name.0, name.1, ...
                alike = [name for name in _alike(f"{pattern}.*", self.columns) if name.rpartition(".")[2].isdecimal()]
            found += alike if alike and not matching(pattern, self.columns) else [self.find(pattern)]
        return list(dict.fromkeys(found))


def in_memory(table: Table) -> Partitions:
    return Partitions(Workers(), [table], [len(table)], column_names(table))


def _alike(pattern: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if fnmatchcase(name_key(name), name_key(pattern))]


def _path_problem(name: str, table: Table) -> str | None:
    place, cells = locate(table, name)
    return place.problem(cells)


def _paths(name: str, table: Table) -> list[str]:
    place, cells = locate(table, name)
    return place.paths(cells)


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
def scratch_beside(out: Path | None) -> Iterator[Path]:
    """The system's temporary folder is for runs without an output: it may be in memory, and no cluster shares it."""
    place = (out or Path(tempfile.gettempdir(), "weaklabel")).resolve()
    with tempfile.TemporaryDirectory(".scratch", f".{place.stem[:32]}.", place.parent, True) as folder:
        yield Path(folder)


def spool(source: InputFiles, workers: Workers, scratch: Path, progress: Progress) -> tuple[Partitions, pa.Schema]:
    """Read the files once, into chunks on disk that share one schema."""
    files = [file.resolve() if workers.remote else file for file in source.files]
    chunks, notes = [], []
    # Few files are cut finer, so that every worker gets some, and none is left alone with the last.
    pieces = 1 if workers.slots == 1 else ceil(4 * workers.slots / len(files))
    work = partial(_spool_file, source._replace(files=()), scratch, pieces)
    for file, (found, noted) in zip(source.files, workers.gather(work, files), strict=True):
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
    return Partitions(workers, tables, [chunk.rows for chunk in tables], columns, progress), schema


def _spool_file(source: InputFiles, scratch: Path, pieces: int, file: Path) -> tuple[list[_Chunk], list[str]]:
    notes: list[str] = []
    chunks = []
    for table in source.chunks(file, notes.append):
        size = ceil(len(table) / max(1, min(pieces, len(table) // _LEAST_PIECE))) or 1
        chunks += [_Chunk(table.slice(start, size), scratch) for start in range(0, len(table), size)]
    return chunks, notes
