"""Write a task's labels: beside every input row and column, as Label Studio tasks, or as CoNLL."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from weaklabel.errors import warn
from weaklabel.interchange.label_studio import configuration, predicted, shown_field
from weaklabel.pipeline.plans import Opened
from weaklabel.pipeline.tasks.estimator import TaskModels
from weaklabel.pipeline.voting import Ballot
from weaklabel.sources.llm.prompts import cells_of
from weaklabel.sources.rows import as_rows
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.files import write_table
from weaklabel.tables.partitions import Table, column_names
from weaklabel.tables.schema import visible
from weaklabel.tables.values import as_json, as_python, as_text
from weaklabel.tasks.tagging.tokens import bio_tags

Part = tuple[pa.Table, dict[str, pa.Array]]  # some rows, and their new columns
_ROWS_AT_ONCE = 2_000  # as Python objects


def write_output(models: TaskModels, opened: Opened, ballots: Sequence[Any]) -> np.ndarray:
    """Returns how often each label was given."""
    run, partitions, counts = opened.run, opened.partitions, []
    assert run.out is not None

    def labelled(table: pa.Table, ballot: Ballot | None) -> Part:
        columns, given = models.output(table, ballot)
        counts.append(given)
        run.progress.advance(len(table))
        return table, columns

    run.progress.start("Writing labels", partitions.rows)
    parts = partitions.workers.gather(labelled, partitions.tables, ballots)
    if run.layout is None:
        write_table((_with_columns(table, columns, run.prefix) for table, columns in parts), run.out)
    elif run.layout == "conll":
        _write_text(_conll(models, _in_pieces(parts)), run.out)
    else:
        _write_text(_json_array(task for part in _in_pieces(parts) for task in _studio_tasks(models, *part)), run.out)
    return np.sum(counts, axis=0)


def _with_columns(table: pa.Table, columns: dict[str, pa.Array], prefix: str) -> pa.Table:
    for name, column in columns.items():
        table = table.append_column(prefix + name, column)
    return table


def _in_pieces(parts: Iterable[Part]) -> Iterator[Part]:
    for table, columns in parts:
        for at in range(0, len(table), _ROWS_AT_ONCE):
            yield table.slice(at, _ROWS_AT_ONCE), {name: new.slice(at, _ROWS_AT_ONCE) for name, new in columns.items()}


def _write_text(pieces: Iterable[str], path: Path) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def _conll(models: TaskModels, parts: Iterable[Part]) -> Iterator[str]:
    """As in CoNLL-2002: a token, a space and its tag on each line, and an empty line after each text."""
    task, empty, overlapping = models.task, 0, 0
    for table, columns in parts:
        for text, spans in zip(task.texts(table), columns[task.output].to_pylist(), strict=True):
            # Readers split a line at any white space.
            tags = bio_tags(
                text, [(span["start"], span["end"], "_".join(str(span["label"]).split())) for span in spans]
            )
            empty += not tags
            overlapping += len(spans) - sum(tag.startswith("B-") for _, _, tag in tags)
            yield "".join(f"{text[start:end]} {tag}\n" for start, end, tag in tags) + "\n" * bool(tags)
    if empty:
        warn(f"CoNLL cannot hold a row without text, so {empty:,} are left out.")
    if overlapping:
        warn(f"CoNLL gives a token one tag, so {overlapping:,} gold spans that overlap longer ones are left out.")


def _json_array(values: Iterable[Any]) -> Iterator[str]:
    yield "["
    yield from ((",\n" if number else "\n") + as_json(value) for number, value in enumerate(values))
    yield "\n]\n"


def _studio_tasks(models: TaskModels, table: pa.Table, columns: dict[str, pa.Array]) -> Iterator[dict[str, Any]]:
    table = visible(table)
    plain = (as_text(column) if pa.types.is_temporal(column.type) else column for column in table.columns)
    data = [dict(zip(table.column_names, row, strict=True)) for row in zip(*map(as_python, plain), strict=True)]
    return with_predictions(models, table, data, pa.table(columns).to_pylist())


def shown_columns(models: TaskModels, columns: Sequence[str]) -> list[str]:
    """Those that an annotator reads."""
    features = [models.columns] if isinstance(models.columns, str) else models.columns
    return [models.task.column] if models.task.column else features or [n for n in columns if n == "text"] or [*columns]


def instructions(models: TaskModels, columns: Sequence[str]) -> str:
    return configuration(shown_field(shown_columns(models, columns)), models.task.classes, models.task.name)


def with_predictions(
    models: TaskModels, table: Table, data: list[dict[str, Any]], labels: list[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Label Studio's tasks for some rows, given the data and the new columns of each."""
    shown = shown_columns(models, column_names(table))
    field, cells = shown_field(shown), [cells_of(as_rows(table), name) for name in shown]
    for fields, new, *texts in zip(data, labels, *cells, strict=True):
        text = texts[0] if len(shown) == 1 else "\n".join(map("{}: {}".format, shown, texts))
        yield predicted(fields | {field: text}, *models.task.prediction(new))
