"""Several labels a row: its votes, gold and output columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.feature_columns import chosen_columns
from weaklabel.pipeline.tasks.task import Task, lists_by_row
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.voting import Sample, has_gold
from weaklabel.sources.cells import is_scalar, labels_named, read_labels
from weaklabel.sources.task_sets import MultiLabelSources
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Table, select
from weaklabel.tasks.multilabel.classifier import MultiLabelClassifier
from weaklabel.tasks.multilabel.model import MultiLabelModel
from weaklabel.tasks.multilabel.votes import read_votes
from weaklabel.votes.classes import class_array, match_key

_INSPECTED = 200  # rows that show whether a column holds labels


class MultiLabel(Task):
    name, output, vote_columns = "multilabel", "weak_labels", ("label", "present")
    spelling = "list all of a row's labels, as in a; b, or write none. An empty cell is unknown."

    def answer(self, cell: Any, text: str) -> dict[Any, bool] | None:
        found = read_labels(cell, self.classes)
        return {self.classes[code]: present for code, present in found.items()} if found else None

    def cell_of(self, vote: Mapping[str, Any]) -> Any:
        label = vote.get("label", vote.get("labels"))
        if not is_scalar(label):
            return label
        return {label: vote.get("present", True)} if match_key(label) else None

    def labels_named(self, cell: Any) -> list[Any]:
        return labels_named(cell)

    def joined(self, answers: Sequence[Any]) -> Any:
        return dict(sorted((line for answer in answers for line in answer.items()), key=lambda line: line[1]))

    def lines(self, answer: Any) -> Iterator[tuple[Any, ...]]:
        return iter(answer.items())

    def agreed(self, answers: Sequence[Any]) -> Any:
        counts = Counter(line for answer in answers for line in answer.items())
        leads = {label: counts[label, True] - counts[label, False] for label in self.classes}
        return {label: lead > 0 for label, lead in leads.items() if lead} or None

    def source_set(self, sources: Iterable[Any]) -> MultiLabelSources:
        return MultiLabelSources(sources, self.classes)

    def given(self, votes: Any, seen_by: Any, table: Table) -> LongVotes:
        if seen_by is not None:
            raise WeaklabelError("seen_by is for tagging. A source that found a label absent votes present=False.")
        read, size = read_votes(votes, self.classes or None, len(table)), len(table)
        row, source = (np.repeat(part, len(read.classes)) for part in read.listed.nonzero())
        named = {"row": read.row, "source": read.source, "label": read.label, "present": read.present}
        rest = {"row": row, "source": source, "label": np.arange(len(row)) % len(read.classes), "present": row < 0}
        frame = pd.concat(map(pd.DataFrame, [named, rest])).drop_duplicates(["row", "source", "label"])
        frame = frame.sort_values(["row", "source"], ignore_index=True).astype({"row": np.int64})
        sources = pd.Categorical.from_codes(frame["source"], read.sources)
        return LongVotes(frame.assign(source=sources, label=class_array(read.classes)[frame.label]), size, read.classes)

    def feature_columns(self, named: Any, sample: Sample, sources: Any, gold: Sequence[str], ids: Any) -> list[str]:
        table = sample.table
        if named is None:
            read = [column for name in getattr(sources, "columns", ()) for column in matching(name, table.columns)]
            unused = [name for name in table if name not in read and self._holds_labels(name, table[name])]
            table = table.drop(columns=unused)
        return chosen_columns(named, table, self.classes, sources, gold, ids)

    def _holds_labels(self, name: str, column: pd.Series) -> bool:
        """Gold that the user did not name, votes that no source reads, or the output of an earlier run."""
        if matching(name, list(map(str, self.classes))) and column.nunique() <= 3:
            return True
        cells = column.dropna().iloc[:_INSPECTED].tolist()
        if all(is_scalar(cell) and not any(map(str.isalpha, str(cell))) for cell in cells):
            return False  # numbers could be read as positions
        try:
            return any(read_labels(cell, self.classes) for cell in cells)
        except WeaklabelError:
            return False

    def inputs(self, table: Table, columns: Sequence[str] | str) -> Any:
        return select(table, [columns])[columns] if isinstance(columns, str) else select(table, columns)

    def gold_of(self, gold: np.ndarray) -> pd.DataFrame:
        cells = self._gold_cells(gold)
        columns = [pd.arrays.BooleanArray(column == 1, column < 0) for column in cells.T]
        return pd.DataFrame(dict(zip(self.classes, columns, strict=True)))

    def _gold_cells(self, gold: np.ndarray) -> np.ndarray:
        cells = np.full((len(gold), len(self.classes)), -1, np.int8)
        for row in np.flatnonzero(has_gold(gold)):
            cells[row] = [gold[row].get(label, -1) for label in self.classes]
        return cells

    def fit(self, sample: Sample, columns: Sequence[str] | str, features: Any) -> Any:
        votes, gold = sample.votes.frame, None if sample.gold is None else self.gold_of(sample.gold)
        if not columns:
            return MultiLabelModel(self.classes).fit(votes, gold, rows=len(sample.votes))
        classifier = MultiLabelClassifier(self.classes, features=features)
        return classifier.fit(self.inputs(sample.table, columns), votes, gold)

    def scores(self, model: Any, table: Table, columns: Sequence[str] | str, votes: LongVotes | None) -> np.ndarray:
        """Rows by labels."""
        if not len(table):
            return np.empty((0, len(self.classes)))
        if votes is None:
            return model.predict_proba(self.inputs(table, columns)).to_numpy(float)
        if not columns:
            return model.predict_proba(votes.frame, len(votes)).to_numpy(float)
        return model.label_proba(self.inputs(table, columns), votes.frame).to_numpy(float)

    def prediction(self, new: dict[str, Any]) -> tuple[list[dict[str, Any]], float | None]:
        result = {"type": "choices", "value": {"choices": list(map(str, new[self.output]))}}
        return [result] * bool(new[self.output]), min(max(new[name], 1 - new[name]) for name in self.new_columns[1:])

    @property
    def new_columns(self) -> list[str]:
        return [self.output, *(f"p_{label}" for label in self.classes)]

    def columns(self, scores: Any, table: Table, gold: np.ndarray | None) -> tuple[list[pa.Array], np.ndarray]:
        if gold is not None:
            cells = self._gold_cells(gold)
            scores = np.where(cells < 0, scores, cells)
        rows, codes = np.nonzero(scores >= 0.5)
        labels = lists_by_row(rows, self.label_array(codes), len(table))
        return [labels, *map(pa.array, scores.T)], np.bincount(codes, minlength=len(self.classes))
