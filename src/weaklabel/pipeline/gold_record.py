"""Which gold a pipeline was fitted with, so that it is never scored on those rows as if they were new."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.outputs import note_about, remember_written
from weaklabel.storage.fields import stored
from weaklabel.tables.partitions import Table, select
from weaklabel.tables.row_identity import identifying_columns, row_keys
from weaklabel.votes.partitioned import PartitionVotes, Sample, VotedPartitions, has_gold


@stored("gold_record", "columns checksums")
@dataclass(frozen=True)
class GoldRecord:
    """A checksum of each row whose gold a fit saw, over these columns. It holds neither the rows nor their gold."""

    columns: list[str]
    checksums: np.ndarray

    @classmethod
    def of(cls, voted: VotedPartitions, sample: Sample, columns_read: Sequence[str]) -> "GoldRecord":
        if not sum(voted.gold_sizes):
            return cls([], np.empty(0, np.uint64))
        columns = identifying_columns(sample.table, columns_read, voted.partitions.id_column)
        return cls(columns, np.unique(np.concatenate(list(voted.map_rows(partial(_checksums, columns))))))

    def seen(self, table: Table) -> np.ndarray:
        """Whether each row is one of those. In a table that lacks the columns, any row may be."""
        if not len(self.checksums):
            return np.zeros(len(table), bool)
        try:
            cells = select(table, self.columns)
        except WeaklabelError:
            return np.ones(len(table), bool)
        return np.isin(row_keys(cells, self.columns), self.checksums)


def remember_gold_behind(output: Path, record: GoldRecord | None) -> None:
    """Nothing in a file of predictions shows which gold their model learned, so note it for ``compare``."""
    if record is not None and len(record.checksums) and output.is_file():
        remember_written(output, "labels", json.dumps([record.columns, record.checksums.tolist()]))


def gold_behind(output: Path) -> GoldRecord | None:
    """The record of the model that wrote this file, if it was written on this machine and is unchanged."""
    try:
        columns, checksums = json.loads(note_about(output, "labels"))
    except ValueError:
        return None
    return GoldRecord(columns, np.array(checksums, np.uint64))


def _checksums(columns: Sequence[str], table: Table, part: PartitionVotes) -> np.ndarray:
    gold = part.training_gold
    if gold is None or not has_gold(gold).any():
        return np.empty(0, np.uint64)
    return row_keys(select(table, columns).iloc[np.flatnonzero(has_gold(gold))], columns)
