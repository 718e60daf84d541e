"""What is being analysed: a model, some rows, their votes and their gold, each checked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.counts import SourceCounts, source_counts
from weaklabel.analysis.labels import ClassifierLabels, Labels, leaders
from weaklabel.errors import WeaklabelError
from weaklabel.features.inputs import as_rows
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.feature_columns import chosen_columns
from weaklabel.pipeline.frames import as_table, select
from weaklabel.socratic.classifier import SocraticClassifier
from weaklabel.sources.source_set import SourceSet
from weaklabel.tables.columns import find_name, matching
from weaklabel.votes.classes import ABSTAIN, ClassCoder, encode_gold
from weaklabel.votes.container import Votes, as_pandas, vote_sources

_COLUMNS_SHOWN, _CHARACTERS_SHOWN = 6, 300
_REPEATS_SKIPPED = 20  # for each row wanted


@dataclass(frozen=True, eq=False)
class Case:
    labels: Labels
    gold: np.ndarray  # codes, -1 where unknown
    table: pd.DataFrame | None  # None where the rows have nothing that a person could read
    sources: SourceSet | None = None
    feature_columns: Sequence[str] = ()
    gold_column: str | None = None

    @property
    def votes(self) -> Votes:
        return self.labels.votes

    @property
    def model(self) -> Any:
        return self.labels.model

    @property
    def known(self) -> np.ndarray:
        return self.gold >= 0

    @cached_property
    def counts(self) -> SourceCounts:
        return source_counts(self.votes, self.gold)

    @cached_property
    def best_guess(self) -> np.ndarray:
        """The gold, or else the final label, as weights of shape (rows, classes)."""
        guess = leaders(self.labels.proba)
        guess[self.known] = np.eye(guess.shape[1])[self.gold[self.known]]
        return guess

    @cached_property
    def content(self) -> pd.DataFrame | None:
        """The columns that say what a row is about: no ids, votes or gold."""
        if self.table is None:
            return None
        names = self.feature_columns or chosen_columns(
            None, self.table, self.votes.classes, self.sources, self.gold_column
        )
        return select(self.table, names) if names else None

    def votes_of(self, source: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows on which a source votes, and for which class."""
        at = np.flatnonzero(vote_sources(self.votes) == source)
        return np.searchsorted(self.votes.indptr, at, "right") - 1, self.votes.cells[at] % len(self.votes.classes)

    def distinct(self, rows: np.ndarray, count: int) -> list[int]:
        """The first ``count`` of these rows, passing over any whose content repeats an earlier one's."""
        rows = rows[: _REPEATS_SKIPPED * count]
        if self.content is not None and len(rows):
            repeats = self.content.iloc[rows].astype(str).duplicated().to_numpy()
            # Rows of a few categories are alike without being the same item, so repeats still fill the list.
            rows = rows[np.argsort(repeats, kind="stable")]
        return rows[:count].tolist()

    def texts(self, rows: Any) -> list[str]:
        """A short line for each of these rows."""
        table = self.table if self.content is None else self.content
        if table is None:
            return [""] * len(rows)
        names = [name for name in table.columns if not matching(self.gold_column or "", [name])][:_COLUMNS_SHOWN]
        lines = []
        for cells in table.iloc[rows][names].astype(object).fillna("").itertuples(index=False):
            filled = [(name, str(cell)) for name, cell in zip(names, cells, strict=True) if str(cell)]
            line = " | ".join(text if len(names) == 1 else f"{name}: {text}" for name, text in filled)
            lines.append(shortened(line, _CHARACTERS_SHOWN))
        return lines


def shortened(text: str, length: int) -> str:
    """One line, without control characters, which a terminal would obey."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text[: 4 * length]).split())
    return line if len(line) <= length else line[: length - 3] + "..."


def open_case(
    model: Any,
    table: Any,
    votes: Any,
    y: Any = None,
    gold: Any = None,
    sources: Any = None,
    difference_features: Any = None,
    subset_marks: Any = None,
) -> Case:
    label_model, classifier = _models(model)
    X, columns = table, []
    if isinstance(model, Pipeline):
        sources = model.sources if sources is None else sources
        if table is not None and classifier is not None:
            X, columns = model._features(table), model.feature_columns_
    if table is None and (classifier is not None or votes is None or gold is not None):
        raise WeaklabelError(f"To analyse this {type(model).__name__}, pass {_needed(classifier, sources)}.")
    frame = _readable(table, classifier is not None and not columns)
    votes = label_model._matched(_applied(sources, table, classifier) if votes is None else votes)
    rows = len(votes) if table is None else (np.shape(as_rows(table))[0] if frame is None else len(frame))
    if rows != len(votes) or not rows:
        raise WeaklabelError(f"Pass the same rows, and at least one: the table has {rows:,}, the votes {len(votes):,}.")
    if classifier is None:
        labels = Labels(label_model, votes, _checked_marks(label_model, votes, subset_marks))
    else:
        labels = ClassifierLabels(classifier, X, votes, difference_features)
    return Case(labels, _gold_codes(frame, votes, y, gold), frame, sources, columns, gold)


def _models(model: Any) -> tuple[BaseLabelModel, Any]:
    if not isinstance(model, Pipeline | SocraticClassifier | BaseLabelModel):
        raise WeaklabelError(f"model must be a label model, a SocraticClassifier or a Pipeline; got {model!r:.60}.")
    if not hasattr(model, "classes_"):
        raise WeaklabelError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    if isinstance(model, BaseLabelModel):
        return model, None
    return model.label_model_, model.classifier_ if isinstance(model, Pipeline) else model


def _needed(classifier: Any, sources: Any) -> str:
    if sources is not None:
        return "the table"
    return "votes=, and the table if gold names a column" if classifier is None else "the rows and votes="


def _applied(sources: Any, table: Any, classifier: Any) -> Votes:
    if sources is None:
        raise WeaklabelError(f"There are no sources to apply, so pass {_needed(classifier, None)}.")
    if not isinstance(sources, SourceSet):
        raise WeaklabelError(f"sources must be a SourceSet, as from load_rules(path); got {type(sources).__name__}.")
    return sources.apply(as_table(table))


def _readable(table: Any, is_features: bool) -> pd.DataFrame | None:
    """A classifier's ``X`` may also be a matrix or images, which mean nothing to a reader."""
    if table is None:
        return None
    rows: Any = as_rows(table, "table") if is_features else table
    if is_features and not isinstance(rows, pd.DataFrame):
        if sparse.issparse(rows) or rows.ndim != 1 or not any(isinstance(row, str) for row in rows[:100]):
            return None
    elif isinstance(table, Votes) or (isinstance(table, np.ndarray) and table.ndim > 1):
        raise WeaklabelError("table must be a data frame or a list of texts. If these are votes, pass them as votes=.")
    return as_pandas(as_table(table))


def _checked_marks(model: Any, votes: Votes, marks: Any) -> np.ndarray | None:
    if marks is None:
        if getattr(model, "subset_weights_", np.empty(0)).size:
            raise WeaklabelError("This model was fitted with subset_marks, so pass those for these rows too.")
        return None
    if "subset_marks" not in signature(model.predict_proba).parameters:
        raise WeaklabelError(f"A {type(model).__name__} takes no subset_marks.")
    model.predict_proba(votes, subset_marks=marks)  # it checks them
    return marks.toarray() if sparse.issparse(marks) else np.asarray(marks)


def _gold_codes(table: pd.DataFrame | None, votes: Votes, y: Any, gold: Any) -> np.ndarray:
    if gold is None:
        return np.full(len(votes), ABSTAIN, np.int16) if y is None else encode_gold(y, votes.classes, len(votes))
    if y is not None or table is None or not isinstance(gold, str):
        raise WeaklabelError("Give either gold, the name of a column of the table, or y, a value for each row.")
    name = find_name(gold, list(table.columns), "There is no gold column")
    return ClassCoder(votes.classes).encode(table[name], lambda row: f"Column {name!r}, row {row}")
