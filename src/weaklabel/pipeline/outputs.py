"""Write the labels: beside every input row and column, as Label Studio tasks, or as CoNLL."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from weaklabel.interchange.conll import write_conll
from weaklabel.interchange.studio_tasks import predicted_tasks, write_tasks
from weaklabel.pipeline.plans import Opened
from weaklabel.tasks.models import Models, Output
from weaklabel.votes.partitioned import PartitionVotes


class Totals(NamedTuple):
    """What was written."""

    rows: int
    labels: np.ndarray  # how often each class was given
    accepted: int


def write_labels(models: Models, opened: Opened, parts: Sequence[Any], scores: Sequence[np.ndarray | None]) -> Totals:
    """For each partition there are its ``PartitionVotes`` or None, and the scores that a fit worked out or None."""
    run, partitions, totals = opened.run, opened.partitions, list[Totals]()
    assert run.out is not None

    def done(total: Totals) -> None:
        totals.append(total)
        run.progress.advance(total.rows)

    def outputs() -> Iterator[tuple[pa.Table, Output]]:
        for table, output in partitions.workers.gather(partial(_output, models), partitions.tables, parts, scores):
            yield table, output
            done(_totals(models, table, output))

    run.progress.start("Writing labels", partitions.rows)
    if run.layout is None:
        work = partial(_labelled, models, run.prefix)
        partitions.workers.write(run.out, done, work, partitions.tables, parts, scores)
    elif run.layout == "conll":
        _write_spans(models, outputs(), run.out)
    else:
        write_tasks(_studio_tasks(models, outputs()), run.out)
    labels = np.sum([total.labels for total in totals], axis=0)
    return Totals(partitions.rows, labels, sum(total.accepted for total in totals))


def _output(
    models: Models, table: pa.Table, part: PartitionVotes | None, scores: np.ndarray | None
) -> tuple[pa.Table, Output]:
    return table, models.output(table, None) if part is None else models.output(table, part.votes, part.gold, scores)


def _totals(models: Models, table: pa.Table, output: Output) -> Totals:
    labels = np.bincount(output.predictions["label"], minlength=len(models.task.classes))
    return Totals(len(table), labels, 0 if output.accepted is None else int(output.accepted.sum()))


def _labelled(
    models: Models, prefix: str, table: pa.Table, part: PartitionVotes | None, scores: np.ndarray | None
) -> tuple[pa.Table, Totals]:
    _, output = _output(models, table, part, scores)
    for name, column in output.columns.items():
        table = table.append_column(prefix + name, column)
    return table, _totals(models, table, output)


def _studio_tasks(models: Models, outputs: Iterable[tuple[pa.Table, Output]]) -> Iterator[dict[str, Any]]:
    for table, output in outputs:
        yield from predicted_tasks(models, table, output.predictions, output.confidence)


def _write_spans(models: Models, outputs: Iterable[tuple[pa.Table, Output]], path: Path) -> None:
    task = models.task
    write_conll(((table, task.texts(table), out.columns[task.output].to_pylist()) for table, out in outputs), path)
