"""Parquet, whose types pass through untouched."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from weaklabel.errors import WeaklabelError
from weaklabel.tables import values


def read_parquet(path: Path) -> Iterator[pa.Table]:
    with path.open("rb") as source:
        try:
            # Without a buffer size, Arrow reads a whole row group at once, however large.
            file = pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
            size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
            rows = min(values.CHUNK_ROWS, 1 + file.metadata.num_rows * values.CHUNK_BYTES // max(size, 1))
            for batch in file.iter_batches(rows, use_threads=False):
                yield pa.Table.from_batches([batch])
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise WeaklabelError(f"{path} is damaged or is not a Parquet file ({str(error).strip()})") from error


def write_parquet(chunks: Iterable[pa.Table], path: Path) -> None:
    with ExitStack() as stack:
        file, writer = stack.enter_context(path.open("wb")), None
        for chunk in chunks:
            writer = writer or stack.enter_context(pq.ParquetWriter(file, chunk.schema))
            writer.write_table(chunk)
