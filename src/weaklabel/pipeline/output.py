"""Write every input row and column, with the labels after them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing
from weaklabel.io.tables.columns import matching
from weaklabel.pipeline.labeller import Labeller
from weaklabel.pipeline.partitions import Partitions, Progress
from weaklabel.pipeline.voting import Ballot
from weaklabel.votes.classes import Classes
from weaklabel.votes.output import label_frame


def check_new_columns(columns: Sequence[str], classes: Classes, prefix: str, with_votes: bool) -> None:
    new = label_frame(np.empty((0, len(classes))), classes, np.empty(0, bool) if with_votes else None).columns
    if taken := [column for name in new for column in matching(prefix + name, columns)]:
        raise WeaklabelError(
            f"The table already has the columns {listing(taken)}, which would be overwritten. "
            "Rename them, or give the command a prefix for the new ones, as in --prefix new_."
        )


def write_labels(
    labeller: Labeller,
    partitions: Partitions,
    ballots: Sequence[Ballot | None],
    known: Sequence[np.ndarray | None],
    out: Path,
    prefix: str,
    progress: Progress,
) -> np.ndarray:
    """Returns the number of rows that got each class."""
    counts = []

    def done(part: np.ndarray) -> None:
        counts.append(part)
        progress.advance(int(part.sum()))

    progress.start("Writing labels", partitions.rows)
    partitions.workers.write(out, done, partial(_labelled, labeller, prefix), partitions.tables, ballots, known)
    return np.sum(counts, axis=0)


def _labelled(
    labeller: Labeller, prefix: str, table: pa.Table, ballot: Ballot | None, known: np.ndarray | None
) -> tuple[pa.Table, np.ndarray]:
    labels, classes = labeller.frame(table, ballot, known), labeller.model.classes_
    codes = labels.iloc[:, 1 : 1 + len(classes)].to_numpy().argmax(axis=1)
    # A column has one type, so classes that mix text and numbers are all written as text.
    names = pa.array((classes.astype(str) if classes.dtype == object else classes).tolist())
    columns = [names.take(codes), *(pa.array(labels[name].to_numpy()) for name in labels.columns[1:])]
    for name, column in zip(labels.columns, columns, strict=True):
        table = table.append_column(prefix + name, column)
    return table, np.bincount(codes, minlength=len(classes))
