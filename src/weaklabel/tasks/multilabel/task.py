"""Multi-label as a task. An answer is a dict from label to presence, and scores are probabilities by row and label."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.base import Source
from weaklabel.sources.cells import is_scalar, labels_named, read_labels
from weaklabel.sources.rules import CLASS_MARK
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Table, column_names, select
from weaklabel.tables.values import as_json
from weaklabel.tasks.base import GOLD_SOURCE
from weaklabel.tasks.long_task import LongTask, lists_by_row
from weaklabel.tasks.models import Model, Models, Scores
from weaklabel.tasks.multilabel.classifier import MultiLabelClassifier
from weaklabel.tasks.multilabel.model import MultiLabelModel
from weaklabel.tasks.multilabel.sources import for_multilabel
from weaklabel.tasks.multilabel.stated import check_prevalence
from weaklabel.tasks.multilabel.votes import read_gold, read_votes
from weaklabel.votes.annotations import KEY, GoldAnnotations, annotations_of
from weaklabel.votes.classes import ClassName, class_array, match_key
from weaklabel.votes.container import is_table
from weaklabel.votes.knowledge import StatedBalance
from weaklabel.votes.long import LongVotes, Readers
from weaklabel.votes.partitioned import Sample, has_gold

Presence = dict[Any, bool]

_INSPECTED = 200  # rows that show whether a column holds labels
_LEAST_CANDIDATE = 0.05  # the probability below which a label that was not given is no close call


class MultiLabel(LongTask):
    name = "multilabel"
    output = "weak_labels"
    spelling = "list all of a row's labels, as in a; b, or write none. An empty cell is unknown."
    vote_columns = ("label", "present")
    model_types = (MultiLabelModel, MultiLabelClassifier)
    options = frozenset({"accuracy", "class_balance", "descriptions", "features", "vote_lists"})

    def check_balance(self, class_balance: StatedBalance | None) -> dict[ClassName, float] | None:
        """Each label has its own share of the rows, and some labels may be left out."""
        if class_balance is None:
            return None
        shares = check_prevalence(class_balance, self.classes).tolist()
        return {label: share for label, share in zip(self.classes, shares, strict=True) if not np.isnan(share)}

    def bind(self, source: Source) -> Source:
        return for_multilabel(source, self.classes)

    def read_votes(self, votes: Any, table: Table, seen_by: Readers | None = None) -> LongVotes:
        if seen_by is not None:
            raise WeaklabelError("seen_by is for tagging. A source that found a label absent votes present=False.")
        read = read_votes(votes, self.classes or None, len(table)).spelled_out()
        columns = {
            "row": read.row.astype(np.int64),
            "source": pd.Categorical.from_codes(read.source, read.sources),
            "label": class_array(read.classes)[read.label],
            "present": read.present,
        }
        frame = pd.DataFrame(columns).sort_values(["row", "source"], ignore_index=True)
        return LongVotes(frame, len(table), read.classes, stated=dict(getattr(votes, "attrs", {})))

    def read_cell(self, cell: Any, text: str) -> Presence | None:
        found = read_labels(cell, self.classes)
        return {self.classes[code]: present for code, present in found.items()} if found else None

    def format_cell(self, answer: Presence) -> str:
        if len(answer) < len(self.classes):
            return as_json({str(label): present for label, present in answer.items()})
        return as_json([str(label) for label in self.classes if answer[label]])

    def labels_named(self, cell: Any) -> list[Any]:
        return labels_named(cell)

    def cell_of(self, vote: Mapping[str, Any]) -> Any:
        label = vote.get("label", vote.get("labels"))
        if not is_scalar(label):
            return label
        return {label: vote.get("present", True)} if match_key(label) else None

    def lines(self, answer: Presence) -> Iterable[tuple[Any, bool]]:
        return answer.items()

    def union(self, answers: Sequence[Presence]) -> Presence:
        """A label that any of them names is present."""
        votes = [vote for answer in answers for vote in answer.items()]
        return dict(sorted(votes, key=lambda vote: vote[1]))

    def agreed(self, answers: Sequence[Presence]) -> Presence | None:
        counts = Counter(vote for answer in answers for vote in answer.items())
        leads = {label: counts[label, True] - counts[label, False] for label in self.classes}
        return {label: lead > 0 for label, lead in leads.items() if lead} or None

    def gold_columns(self, gold: str | None, columns: Sequence[str]) -> list[str]:
        """A pattern such as ``is_{class}`` stands for a column of yes and no for each label that has one."""
        if gold is None or CLASS_MARK not in gold:
            return super().gold_columns(gold, columns)
        return list(self._column_of_label(gold, columns).values())

    def _column_of_label(self, pattern: str, columns: Sequence[str]) -> dict[Any, str]:
        found = {label: matching(pattern.replace(CLASS_MARK, str(label)), columns) for label in self.classes}
        if not any(found.values()):
            example = pattern.replace(CLASS_MARK, str(self.classes[0]))
            raise WeaklabelError(f"There is no gold column such as {example!r}. The table has {listing(columns)}.")
        return {label: names[0] for label, names in found.items() if names}

    def read_gold_column(self, table: Table, gold: str, abstain: Sequence[str] = (), start: int = 0) -> np.ndarray:
        if CLASS_MARK not in gold:
            return super().read_gold_column(table, gold, abstain, start)
        columns = self._column_of_label(gold, column_names(table))
        frame = select(table, list(columns.values())).set_axis(list(columns), axis=1)
        cells = frame.astype(object).where(frame.notna() & ~frame.isin(abstain), None).to_dict("records")
        return self.read_cells(cells, self.texts(table), lambda row: f"The gold columns, row {start + row}", abstain)

    def read_y(self, y: Any, table: Table) -> np.ndarray:
        if is_table(y) or getattr(y, "ndim", 1) == 2:
            cells = read_gold(y, self.classes, len(table))
            y = [{self.classes[code]: bool(row[code]) for code in np.flatnonzero(row >= 0)} or None for row in cells]
        return super().read_y(y, table)

    def y_of(self, gold: np.ndarray) -> pd.DataFrame:
        columns = [pd.arrays.BooleanArray(cells == 1, cells < 0) for cells in self._gold_cells(gold).T]
        return pd.DataFrame(dict(zip(self.classes, columns, strict=True)))

    def _gold_cells(self, gold: np.ndarray) -> np.ndarray:
        """Shape (rows, labels): 1 present, 0 absent, -1 unknown."""
        cells = np.full((len(gold), len(self.classes)), -1, np.int8)
        for row in np.flatnonzero(has_gold(gold)):
            cells[row] = [gold[row].get(label, -1) for label in self.classes]
        return cells

    def gold_annotations(self, gold: np.ndarray, table: Table) -> GoldAnnotations:
        cells = self._gold_cells(gold)
        return GoldAnnotations(annotations_of(*np.nonzero(cells == 1)), cells >= 0)

    def answer_of(self, annotations: Sequence[tuple[int, int, int]]) -> Presence:
        present = {label for _, _, label in annotations}
        return {name: position in present for position, name in enumerate(self.classes)}

    def rows_read(self, votes: LongVotes, annotations: pd.DataFrame) -> sparse.csr_array:
        sides = annotations.groupby(["source", "label"])["present"].nunique()
        judges = sides[sides == 2].index.get_level_values("source")
        judged = annotations[annotations["source"].isin(judges)]
        shape = len(votes), len(votes.sources)
        return sparse.csr_array((np.ones(len(judged), bool), (judged["row"], judged["source"])), shape)

    def majority(self, votes: LongVotes, annotations: pd.DataFrame, table: Table) -> pd.DataFrame:
        cells, vote_cell = np.unique(self._cells(annotations), return_inverse=True)
        lead = np.bincount(vote_cell, np.where(annotations["present"], 1, -1), len(cells))
        return annotations_of(*np.divmod(cells[lead > 0], len(self.classes)))

    def contradicted(self, annotations: pd.DataFrame) -> np.ndarray:
        """The row has votes both for the label and against it."""
        cells, present = self._cells(annotations), annotations["present"].to_numpy(bool)
        return np.isin(cells, cells[present]) & np.isin(cells, cells[~present])

    def conflicts(self, annotations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        second = np.flatnonzero(annotations.duplicated(KEY))
        return second - 1, second

    def is_new(self, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        return ~np.isin(self._cells(own), self._cells(others))

    def _cells(self, annotations: pd.DataFrame) -> np.ndarray:
        return annotations["row"].to_numpy() * len(self.classes) + annotations["label"].to_numpy()

    def feature_columns(
        self,
        named: Sequence[str] | str | None,
        table: pd.DataFrame,
        sources: Sequence[Source],
        unfit: Sequence[str],
        id_column: str | None = None,
    ) -> list[str]:
        if named is None:
            read = {column for source in sources for name in source.columns or () for column in matching(name, table)}
            answers = [name for name in table if name not in read and self._holds_labels(name, table[name])]
            table = table.drop(columns=answers)
        return super().feature_columns(named, table, sources, unfit, id_column)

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

    def fit_sample(self, plan: Models, sample: Sample, votes: LongVotes, y: Any) -> Model:
        if not plan.columns:
            return MultiLabelModel(self.classes).fit(self.plain_votes(votes), y, rows=len(votes))
        classifier = MultiLabelClassifier(self.classes, features=plan.options.features)
        return classifier.fit(plan.inputs(sample.table), self.plain_votes(votes), y)

    def scores(self, models: Models, table: Table, votes: LongVotes | None) -> np.ndarray:
        if not len(table):
            return np.empty((0, len(self.classes)))
        if votes is None:
            return models.model.predict_proba(models.inputs(table)).to_numpy(float)
        if models.classifier is None:
            return models.model.predict_proba(votes.frame, len(votes)).to_numpy(float)
        return models.model.label_proba(models.inputs(table), votes.frame).to_numpy(float)

    def with_gold(self, scores: Scores, gold: np.ndarray) -> np.ndarray:
        cells = self._gold_cells(gold)
        return np.where(cells < 0, scores, cells)

    def predictions(self, models: Models, scores: Scores) -> pd.DataFrame:
        given = _is_given(models, scores)
        return annotations_of(*np.nonzero(given), probability=scores[given])

    def candidates(self, models: Models, table: Table, votes: LongVotes, scores: Scores) -> pd.DataFrame:
        given = _is_given(models, scores)
        listed = given | (scores >= _LEAST_CANDIDATE)
        return annotations_of(*np.nonzero(listed), probability=scores[listed], kept=given[listed])

    def weighed_votes(self, models: Models, table: Table, votes: LongVotes) -> pd.DataFrame:
        """Each also has the ``log_odds`` that it adds to its label."""
        evidence = models.label_model.evidence(votes.frame, len(votes))
        return annotations_of(
            evidence["row"],
            self.positions(evidence["label"]),
            source=pd.Index(votes.sources, dtype=object).get_indexer(evidence["source"]),
            present=evidence["present"].to_numpy(bool),
            log_odds=evidence["weight"],
        )

    def confidence(self, models: Models, scores: Scores, rows: int) -> np.ndarray:
        return np.where(_is_given(models, scores), scores, 1 - scores).min(axis=1)

    def output_arrays(self, scores: Scores, predictions: pd.DataFrame, table: Table) -> list[pa.Array]:
        labels = self.label_array(predictions["label"].to_numpy())
        return [lists_by_row(predictions["row"].to_numpy(), labels, len(table)), *map(pa.array, scores.T)]


def _is_given(models: Models, scores: Scores) -> np.ndarray:
    """From the text alone, the classifier has thresholds of its own."""
    has_votes = models.has_votes and GOLD_SOURCE not in models.label_model.sources_
    decider = models.label_model if has_votes or models.rules else models.model
    return np.asarray(scores) >= decider.thresholds_
