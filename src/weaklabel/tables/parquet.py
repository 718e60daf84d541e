"""Parquet, whose types pass through untouched."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from weaklabel.errors import WeaklabelError
from weaklabel.tables import values
from weaklabel.tables.paths import PARTITION

# Without a buffer size, Arrow reads a whole row group at once, however large.
_BUFFERED = {"buffer_size": 2**20, "pre_buffer": False}
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_parquet(path: Path) -> Iterator[pa.Table]:
    partition = _partition_values(path)
    with path.open("rb") as source:
        try:
            for chunk in _chunks(source):
                for name, value in partition.items():
                    if name not in chunk.column_names:
                        chunk = chunk.append_column(name, pa.repeat(value, len(chunk)))
                yield _with_wide_integers_marked(chunk)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise WeaklabelError(f"{path} is damaged or is not a Parquet file ({str(error).strip()})") from error


def _chunks(source: BinaryIO) -> Iterator[pa.Table]:
    """A file states its size with repeated texts counted once, so those are read a few at a time and measured."""
    file = pq.ParquetFile(source, **_BUFFERED)
    size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    rows = min(values.CHUNK_ROWS, 1 + file.metadata.num_rows * values.CHUNK_BYTES // max(size, 1))
    safe_rows = values.CHUNK_BYTES // max(_most_repeated_bytes(source, file.metadata), 1)
    if safe_rows >= rows:
        yield from (pa.Table.from_batches([batch]) for batch in file.iter_batches(rows, use_threads=False))
        return
    batches = file.iter_batches(1 + safe_rows // 2, use_threads=False)
    for some in values.in_chunks(batches, lambda batch: max(_size(batch), len(batch) * values.CHUNK_BYTES // rows)):
        yield pa.Table.from_batches(some).combine_chunks()


def _most_repeated_bytes(source: BinaryIO, metadata: pq.FileMetaData) -> int:
    """How much text a row can draw from the dictionaries. Reading a row group's first row gives all of them."""
    texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    file = pq.ParquetFile(source, metadata=metadata, read_dictionary=texts, **_BUFFERED)
    groups = range(file.num_row_groups if texts else 0)
    firsts = (next(file.iter_batches(1, [group], texts, use_threads=False), None) for group in groups)
    return max((sum(map(_longest_entry, first.columns)) for first in firsts if first is not None), default=0)


def _longest_entry(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.max(pc.binary_length(array.dictionary)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_longest_entry, array.flatten()))
    return _longest_entry(array.values) * max(1, len(array.values)) if pa.types.is_nested(array.type) else 0


def _size(batch: pa.RecordBatch) -> int:
    """In bytes, once categories are spelt out."""
    return sum((c.dictionary_decode() if pa.types.is_dictionary(c.type) else c).nbytes for c in batch.columns)


def _partition_values(path: Path) -> dict[str, int | str | None]:
    """The columns that Spark, Hive and pandas keep in the names of the folders around a file, as in lang=en."""
    folders = list(takewhile(bool, map(PARTITION.fullmatch, reversed(path.parent.parts))))
    texts = {unquote(match[1]): unquote(match[2]) for match in reversed(folders) if match}
    return {
        name: None if text == "__HIVE_DEFAULT_PARTITION__" else int(text) if _WHOLE.fullmatch(text) else text
        for name, text in texts.items()
    }


def _with_wide_integers_marked(chunk: pa.Table) -> pa.Table:
    fields = []
    for field, column in zip(chunk.schema, chunk.columns, strict=True):
        ends = pc.min_max(column).as_py().values() if field.type in (pa.int64(), pa.uint64()) else ()
        fields.append(values.marked(field, values.WIDE) if any(abs(end or 0) > 2**53 for end in ends) else field)
    return pa.table(chunk.columns, schema=pa.schema(fields, chunk.schema.metadata))


def write_parquet(chunks: Iterable[pa.Table], path: Path) -> None:
    with ExitStack() as stack:
        file, writer = stack.enter_context(path.open("wb")), None
        for chunk in chunks:
            writer = writer or stack.enter_context(pq.ParquetWriter(file, chunk.schema))
            writer.write_table(chunk)
