"""A crowd's export as a task's votes. Whoever answered an item has read it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel import limits
from weaklabel.errors import WeaklabelError, warn
from weaklabel.interchange.exports import Export, read_items, source_names, warn_of_lookalikes
from weaklabel.pipeline.tasks.task import Task, abstains
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.sources.cells import check_labels, is_empty
from weaklabel.tables.files import InputFiles
from weaklabel.tables.partitions import Partitions
from weaklabel.tables.values import as_text
from weaklabel.votes.classes import Classes, Tally, match_key


def label_counts(task: Task, cells: Iterable[Any]) -> Tally:
    """A cell that cannot be read is passed over here, and reported with its row once the classes are known."""
    counts = Counter[Any]()
    for cell in cells:
        with suppress(WeaklabelError):
            counts.update(task.labels_named(cell))
    return list(counts.items())


def classes_named(tallies: Iterable[Tally], abstain: Sequence[str]) -> Classes:
    """The distinct labels, sorted, each in its commonest spelling."""
    uses = Counter[Any]()
    for tally in tallies:
        uses.update(dict(tally))
    names = {_key(label): label for label in sorted(uses, key=lambda label: (uses[label], str(label)))}
    keys = sorted(names.keys() - {"", *map(_key, abstain)}, key=lambda key: (key.isdecimal() and len(key), key))
    if not keys or len(keys) > limits.MAX_CLASSES:
        raise WeaklabelError(f"The votes name {len(keys):,} labels. Check their columns, or name the --classes.")
    warn_of_lookalikes(classes := check_labels(names[key] for key in keys))
    return classes


def _key(label: Any) -> str:
    return normalize("NFC", match_key(label))


def read_task_export(
    export: Export, source: InputFiles, gold: str | None, options: SourceOptions, task: Task
) -> tuple[Partitions, LongVotes]:
    """The items, in order of first appearance, and their votes."""
    if export.repeats and export.tool is None and len(export.columns) != 4:
        raise WeaklabelError("A source's lines about one item are taken together here, so leave out --repeats.")

    def placed(answers: pd.DataFrame, ids: pd.Series) -> tuple[pd.DataFrame, Any]:
        return answers.assign(row=pd.Index(ids).get_indexer(answers.item)), partial(_gold_codes, options.abstain)

    partitions, lines = read_items(export, source, task.classes or None, gold, placed, task.name)
    task = task.located(partitions)
    cells = _cells(task, lines, options.abstain)
    task = replace(task, classes=task.classes or classes_named([label_counts(task, cells)], options.abstain))
    if unnamed := [at for at in np.flatnonzero(lines["source"].isna()) if not is_empty(cells[at])]:
        raise WeaklabelError(f"Vote number {unnamed[0] + 1} names no source.")
    answers = _answers(task, cells, lines, task.texts(partitions.tables[0]), options)
    pairs = defaultdict[tuple[int, str], list[Any]](list)
    for row, name, answer in zip(lines["row"].tolist(), lines["source"].tolist(), answers, strict=True):
        if answer is not None:
            pairs[row, name].append(answer)
    items = dict(zip(lines["row"], lines["item"], strict=True))
    settled = [_settled(task, export, some, _place(name, items[row], row)) for (row, name), some in pairs.items()]
    sources = pd.Categorical([name for _, name in pairs], list(source_names(lines)))
    return partitions, task.votes_of([row for row, _ in pairs], sources, settled, partitions.rows)


def _gold_codes(abstain: Sequence[str], table: pa.Table, gold: str) -> np.ndarray:
    """Equal for equal cells, which shows whether an item's lines agree. What they mean is read with the items."""
    cells = as_text(table[gold]).to_pandas().map(match_key)
    return pd.factorize(cells.mask(cells.isin(["", *map(match_key, abstain)])))[0]


def _cells(task: Task, lines: pd.DataFrame, abstain: Sequence[str]) -> list[Any]:
    """Each line's answer, as one cell would hold it."""
    if not set(task.vote_columns) <= set(lines):
        return lines["label"].tolist()
    cells = []
    for vote, is_named in zip(lines[list(task.vote_columns)].to_dict("records"), lines["source"].notna(), strict=True):
        # A line with a source and no span says that the source read the text.
        nothing = list[Any]() if task.column and is_named else None
        cells.append(None if abstains(vote, abstain) else task.cell_of(vote) or nothing)
    return cells


def _place(source: str, item: str, row: int) -> str:
    return f"Source {source!r}, row {row} (item {item!r})"


def _answers(task: Task, cells: list[Any], lines: pd.DataFrame, texts: Sequence[str], how: SourceOptions) -> np.ndarray:
    failures: list[str] | None = [] if how.on_error == "abstain" else None

    def where(at: int) -> str:
        return _place(*lines[["source", "item", "row"]].iloc[at])

    answers = task.answers(cells, (texts[row] for row in lines["row"]), where, how.abstain, failures)
    if failures:
        warn(f"{len(failures):,} of {len(cells):,} answers cannot be read, and abstain. The first is {failures[0]}")
    return answers


def _settled(task: Task, export: Export, answers: list[Any], place: str) -> Any:
    """One answer from all that a source gave on an item. A tool's are each whole, and a table's lines add up."""
    if export.tool is None and len(export.columns) != 4:
        return task.joined(answers)
    if export.tool is not None:
        return _kept(answers, export.repeats, place)
    by_label = defaultdict[Any, list[bool]](list)
    for label, present in (line for answer in answers for line in answer.items()):
        by_label[label].append(present)
    kept = {label: _kept(votes, export.repeats, f"{place}, label {label!r}") for label, votes in by_label.items()}
    return {label: vote for label, vote in kept.items() if vote is not None}


def _kept(answers: list[Any], keep: str | None, place: str) -> Any:
    if keep == "first" or all(answer == answers[0] for answer in answers):
        return answers[0]
    if keep is None:
        raise WeaklabelError(f"{place} has different answers. Say which to keep: --repeats first, last or neither.")
    return answers[-1] if keep == "last" else None
