"""All the gold of a session: what the store holds, over what the data's own columns say."""

import json
import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.gold.store import GoldStore, Role, StoredGold
from weaklabel.storage.shared_files import Conflict
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import select
from weaklabel.tasks.base import Task
from weaklabel.votes.annotations import GoldAnnotations
from weaklabel.votes.classes import match_key
from weaklabel.votes.partitioned import has_gold, hide_gold
from weaklabel.workbench.data import OpenTable

Label = tuple[str, int, int]  # as the page has an annotation: the name of its class, its start and its end

_JSON_STRING = re.compile(r'"(?:\\.|[^"\\])*"')


@dataclass(frozen=True, eq=False)
class SessionGold:
    """An answer for each row, and masks that say what it is for."""

    task: Task
    table: pa.Table
    answers: np.ndarray
    for_scoring: np.ndarray
    is_random: np.ndarray
    is_hidden: np.ndarray  # it comes from --score, and the page never shows it
    stored: StoredGold
    failures: list[str]  # why some gold is not used

    @cached_property
    def known(self) -> np.ndarray:
        return has_gold(self.answers)

    @cached_property
    def training_answers(self) -> np.ndarray:
        return hide_gold(self.answers, self.for_scoring)

    @cached_property
    def annotations(self) -> GoldAnnotations:
        return self.task.gold_annotations(self.answers, self.table)

    @cached_property
    def training(self) -> GoldAnnotations:
        return self.annotations.without(self.for_scoring)

    @cached_property
    def scoring(self) -> GoldAnnotations:
        return self.annotations.without(~(self.for_scoring & self.is_random))

    def trains_like(self, other: "SessionGold") -> bool:
        known = self.training.known
        has_same_draws = np.array_equal(self.is_random[known], other.is_random[known])
        return has_same_draws and np.array_equal(self.training_answers, other.training_answers)

    def labels(self, row: int) -> list[Label] | None:
        """A row's gold, if it has any that the page may show."""
        if not self.known[row] or self.is_hidden[row]:
            return None
        own = self.annotations.annotations
        found = own.loc[own["row"].to_numpy() == row, ["label", "start", "end"]].to_numpy().tolist()
        return sorted((str(self.task.classes[label]), start, end) for label, start, end in found)


class GoldKeeper:
    """Reads and changes a session's gold."""

    def __init__(self, folder: Path, data: OpenTable) -> None:
        self.store = GoldStore(folder, data.table, data.sheet_columns)
        self._data, self._lock = data, threading.RLock()
        self._columns: dict[tuple[Task, str | None], tuple[np.ndarray, list[str]]] = {}
        self._last: SessionGold | None = None

    def read(self, task: Task) -> SessionGold:
        """The same object for as long as nothing has changed."""
        with self._lock:
            return self._combined(task, self.store.read(task))

    def write(self, task: Task, row: int, labels: Sequence[Label] | None, before: object, drawn: Role | None) -> Role:
        """Set a row's gold, if it is still as ``before``. None takes it back.

        ``drawn`` is the role of a row that was drawn at random. One that the user chose never sways the score.
        """
        cell = "" if labels is None else self._cell(task, row, labels)
        if has_gold(self._column(task, self._data.gold)[0])[row]:
            role = Role(for_scoring=False, is_random=True)  # a correction keeps the role of what it corrects
        elif has_gold(self._column(task, self._data.score)[0])[row]:
            role = Role(for_scoring=True, is_random=True)
        else:
            role = drawn or Role(for_scoring=False, is_random=False)

        def check(stored: StoredGold) -> None:
            if self._combined(task, stored).labels(row) != before:
                raise Conflict(f"The gold of row {row} has been changed elsewhere, so it was left as it is.")
            if labels is None and row not in stored.labels.rows:
                raise WeaklabelError(
                    f"Row {row} has no gold but the data's own, which can be corrected but not removed."
                )

        with self._lock:
            return self.store.write(task, row, cell, role, check)

    def former_classes(self, task: Task) -> dict[str, int]:
        """How often stored gold uses each name that is no class, as it does after a rename in an editor."""
        classes, counts = set(map(match_key, task.classes)), Counter[str]()
        for name, count in task.tally(self.store.cells(), lenient=True):
            if match_key(name) not in classes:
                counts[str(name)] += count
        return dict(counts)

    def columns_naming(self, task: Task, names: Sequence[str]) -> list[str]:
        """The data's own columns of gold that use any of these names."""
        wanted, columns = set(map(match_key, names)), filter(None, [self._data.gold, self._data.score])
        tallies = {column: task.tally(select(self._data.whole, [column])[column], lenient=True) for column in columns}
        return [column for column, tally in tallies.items() if any(match_key(name) in wanted for name, _ in tally)]

    def carry_over(self, task: Task, renames: Mapping[str, str], added: Sequence[str] = ()) -> None:
        """Rewrite stored gold that ``task`` reads, for classes that are renamed or added.

        A list of all of a row's labels does not say that an added one is absent, so it is rewritten to leave that open.
        """
        renamed = replace(task, classes=tuple(renames.get(str(name), name) for name in task.classes))
        extended = replace(task, classes=(*renamed.classes, *added))

        def converted(cell: str, cells: dict[str, str]) -> str:
            text = next((cells[name] for name in matching(task.column or "", cells)), "")
            try:
                answer = task.read_cell(cell, text)
                new = cell if answer is None else _with_names(task.format_cell(answer), renames)
                return extended.format_cell(renamed.read_cell(new, text)) if added and answer is not None else new
            except WeaklabelError:
                return cell  # it could not be read before either, and the page says so

        self.store.rewrite(converted)

    def _cell(self, task: Task, row: int, labels: Sequence[Label]) -> str:
        positions = {str(name): position for position, name in enumerate(task.classes)}
        for name, _, _ in labels:
            if name not in positions:
                raise Conflict(f"{name!r} is no longer a class, so that label was not saved.")
        cell = task.format_cell(task.answer_of([(start, end, positions[name]) for name, start, end in labels]))
        task.read_cell(cell, task.texts(self._data.table.slice(row, 1))[0])  # refuses a span that the text cannot hold
        return cell

    def _combined(self, task: Task, stored: StoredGold) -> SessionGold:
        if self._last is not None and self._last.stored is stored:
            return self._last
        training, training_failures = self._column(task, self._data.gold)
        scoring, scoring_failures = self._column(task, self._data.score)
        is_trained_on, labels = has_gold(training), stored.labels
        answers = np.where(is_trained_on, training, scoring)
        for_scoring = has_gold(scoring) & ~is_trained_on
        is_random, is_hidden = np.ones(len(answers), bool), for_scoring.copy()
        used = ~(labels.for_scoring & is_trained_on[labels.rows])  # a row that the export trains on keeps no score
        rows = labels.rows[used]
        answers[rows], is_hidden[rows] = labels.answers[used], False
        for_scoring[rows], is_random[rows] = labels.for_scoring[used], labels.is_random[used]
        failures = [*stored.failures, *training_failures, *scoring_failures]
        self._last = SessionGold(task, self._data.table, answers, for_scoring, is_random, is_hidden, stored, failures)
        return self._last

    def _column(self, task: Task, name: str | None) -> tuple[np.ndarray, list[str]]:
        """The answers in one of the data's columns, and why some cells give none."""
        if (task, name) not in self._columns:
            answers, failures, table = task.no_gold(len(self._data)), list[str](), self._data.whole
            if name:
                cells: pd.Series = select(table, [name])[name]
                answers = task.read_cells(
                    cells, task.texts(table), lambda row: f"Column {name!r}, row {row}", (), failures
                )
            self._columns[task, name] = answers, failures
        return self._columns[task, name]


def _with_names(cell: str, renames: Mapping[str, str]) -> str:
    """A cell as a task formats it is the name of a class, or else JSON in which every string is one."""
    if cell in renames:
        return renames[cell]

    def renamed(string: re.Match[str]) -> str:
        name = json.loads(string[0])
        return json.dumps(renames.get(name, name), ensure_ascii=False)

    return _JSON_STRING.sub(renamed, cell) if cell.startswith(("[", "{")) else cell
