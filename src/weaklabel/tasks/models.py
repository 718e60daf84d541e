"""A task's fitted models with the columns that they read: all that is needed to label some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin

from weaklabel.classifiers.acceptance import Promise
from weaklabel.sources.applying import run_all
from weaklabel.sources.base import Source
from weaklabel.sources.regions import OfferedRegions
from weaklabel.sources.rows import as_rows
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Table, as_table, bare_texts, column_names
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import Sample, VotedPartitions, has_gold

if TYPE_CHECKING:
    from weaklabel.tasks.base import Task

Model: TypeAlias = BaseEstimator  # one of a task's ``model_types``
Scores: TypeAlias = np.ndarray | pd.DataFrame  # probabilities as (rows, classes), or a frame of spans with theirs


@dataclass(frozen=True)
class FitOptions:
    """The user's settings for a fit. None leaves a setting at its default."""

    classifier: Model | None = None  # unfitted, as a template
    features: TransformerMixin | None = None
    metric: str | None = None
    catch_all: Any = None
    random_state: int | None = 0


@dataclass(frozen=True)
class Models:
    """A label model and perhaps a classifier. This is all of a pipeline that travels to a cluster's workers."""

    task: "Task"
    model: Model  # the classifier, which holds its label model; without columns, the label model itself
    columns: list[str] = field(default_factory=list)
    plain_column: bool = False  # whether the classifier takes its one column bare, as scikit-learn's vectorisers do
    options: FitOptions = field(default_factory=FitOptions)
    regions: OfferedRegions | None = None
    rules: Sequence[Source] = ()  # bound to the task; they help the classifier where no votes are given
    promise: Promise | None = None  # of precision among the accepted rows
    has_votes: bool = True  # whether the scores that it is given rest on votes; see ``without_votes``

    @property
    def classifier(self) -> Model | None:
        return self.model if self.columns else None

    @property
    def label_model(self) -> Model:
        return self.model.label_model_ if self.columns else self.model

    @property
    def without_classifier(self) -> Self:
        """The label model alone."""
        return replace(self, model=self.label_model, columns=[], regions=None, rules=())

    @property
    def without_votes(self) -> Self:
        """For turning the scores of plain ``predict`` into labels, which may take other thresholds."""
        return replace(self, has_votes=False)

    def fitted(self, sample: Sample, voted: VotedPartitions | None = None) -> Self:
        """New models with the same settings, fitted on a sample. ``voted`` has all rows, if the sample lacks any."""
        return replace(self, model=self.task.fit(self, sample, voted))

    def as_table(self, given: Any) -> Table:
        """A table from any form that a program may pass. Bare texts are the models' one column, whatever its name."""
        columns = [self.task.column] if self.task.column else self.columns
        texts = bare_texts(given) if len(columns) == 1 else None
        if texts is None:
            return as_table(given)
        return pd.DataFrame({columns[0]: texts}, given.index if isinstance(given, pd.Series) else None)

    def regions_of(self, table: Table) -> pd.DataFrame | None:
        """The ``regions`` that the classifier takes."""
        return None if self.regions is None else self.regions.frame(table)

    def inputs(self, table: Table) -> Any:
        """The ``X`` that the classifier takes."""
        return self.task.inputs(table, self.columns, self.plain_column)

    def scores(self, table: Table, votes: TaskVotes | None, gold: np.ndarray | None = None) -> Scores:
        """From votes and features together or, without votes, as plain ``predict`` does. Gold is kept as it is."""
        scores = self.task.scores(self, table, self._rule_votes(table) if votes is None else votes)
        return scores if gold is None else self.task.with_gold(scores, gold)

    def _rule_votes(self, table: Table) -> TaskVotes | None:
        """The votes of those rules whose columns the table has."""
        if not self.rules:
            return None
        names = column_names(table)

        def is_there(column: str) -> bool:
            return bool(matching(column, names) or matching(column.partition(".")[0], names))

        rules = [rule for rule in self.rules if all(map(is_there, rule.columns or ()))]
        if not rules:
            return self.task.no_votes(len(table))
        parts = run_all(self.task.job(rules, keep_going=False, first_row=0), as_rows(table), None, lambda _: None)
        votes = self.task.collect(list(parts), rules, len(table))
        return self.task.join([votes, self.task.no_votes(len(table))])

    def predictions(self, scores: Scores) -> pd.DataFrame:
        """The annotations that these scores give, each with its ``probability``."""
        return self.task.predictions(self, scores)

    def predict(self, table: Table, votes: TaskVotes | None) -> pd.DataFrame:
        """The ``predictions`` for some rows."""
        return (self.without_votes if votes is None else self).predictions(self.scores(table, votes))

    def output_columns(self, with_votes: bool) -> list[str]:
        """The names of the columns that a labelled table gains."""
        names = list(self.task.output_columns)
        if with_votes:
            names.append("has_votes")
        if self.promise is not None:
            names.append("accepted")
        return names

    def output(
        self, table: Table, votes: TaskVotes | None, gold: np.ndarray | None = None, scores: Scores | None = None
    ) -> "Output":
        """Label some rows, as ``label`` does or, without votes, as ``predict``. A fit may already have the scores."""
        if scores is None:
            scores = self.scores(table, votes)
        if gold is not None:
            scores = self.task.with_gold(scores, gold)
        models = self.without_votes if votes is None else self
        predictions, confidence = models.predictions(scores), self.task.confidence(models, scores, len(table))
        arrays = self.task.output_arrays(scores, predictions, table)
        if votes is not None:
            arrays.append(pa.array(votes.has_votes))
        accepted = None
        if self.promise is not None:
            known = None if gold is None else has_gold(gold)
            accepted = self.promise.accepts(confidence, predictions, used_votes=votes is not None, known=known)
            arrays.append(pa.array(accepted))
        columns = dict(zip(self.output_columns(votes is not None), arrays, strict=True))
        return Output(columns, scores, predictions, confidence, accepted)


@dataclass(frozen=True)
class Output:
    """The labels of some rows, both as new columns and as annotations."""

    columns: dict[str, pa.Array]
    scores: Scores
    predictions: pd.DataFrame
    confidence: np.ndarray  # for each row
    accepted: np.ndarray | None = None

    def frame(self, table: Table) -> pd.DataFrame:
        """The new columns under the table's own index. Lists are Python's."""
        cells = {
            name: pd.Series(array.to_pylist(), dtype=object) if pa.types.is_list(array.type) else array.to_pandas()
            for name, array in self.columns.items()
        }
        frame = pd.DataFrame(cells)
        return frame.set_axis(table.index) if isinstance(table, pd.DataFrame) else frame
