"""A task's fitted models with the columns that they read: all that is needed to label some rows."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin

from weaklabel.tables.partitions import Table
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import Sample, VotedPartitions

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

    @property
    def classifier(self) -> Model | None:
        return self.model if self.columns else None

    @property
    def label_model(self) -> Model:
        return self.model.label_model_ if self.columns else self.model

    @property
    def without_classifier(self) -> Self:
        """The label model alone."""
        return replace(self, model=self.label_model, columns=[])

    def fitted(self, sample: Sample, voted: VotedPartitions | None = None) -> Self:
        """New models with the same settings, fitted on a sample. ``voted`` has all rows, if the sample lacks any."""
        return replace(self, model=self.task.fit(self, sample, voted))

    def inputs(self, table: Table) -> Any:
        """The ``X`` that the classifier takes."""
        return self.task.inputs(table, self.columns, self.plain_column)

    def scores(self, table: Table, votes: TaskVotes | None, gold: np.ndarray | None = None) -> Scores:
        """From votes and features together or, without votes, from the classifier alone. Gold is kept as it is."""
        scores = self.task.scores(self, table, votes)
        return scores if gold is None else self.task.with_gold(scores, gold)

    def predictions(self, scores: Scores) -> pd.DataFrame:
        """The annotations that these scores give, each with its ``probability``."""
        return self.task.predictions(self, scores)

    def predict(self, table: Table, votes: TaskVotes | None) -> pd.DataFrame:
        """The ``predictions`` for some rows."""
        return self.predictions(self.scores(table, votes))

    def output_columns(self, with_votes: bool) -> list[str]:
        """The names of the columns that a labelled table gains."""
        return [*self.task.output_columns, *(["has_votes"] if with_votes else [])]

    def output(
        self, table: Table, votes: TaskVotes | None, gold: np.ndarray | None = None, scores: Scores | None = None
    ) -> "Output":
        """Label some rows, as ``label`` does or, without votes, as ``predict``. A fit may already have the scores."""
        if scores is None:
            scores = self.scores(table, votes)
        if gold is not None:
            scores = self.task.with_gold(scores, gold)
        predictions = self.predictions(scores)
        arrays = self.task.output_arrays(scores, predictions, table)
        if votes is not None:
            arrays.append(pa.array(votes.has_votes))
        return Output(dict(zip(self.output_columns(votes is not None), arrays, strict=True)), predictions)


@dataclass(frozen=True)
class Output:
    """The labels of some rows, both as new columns and as annotations."""

    columns: dict[str, pa.Array]
    predictions: pd.DataFrame

    def frame(self, table: Table) -> pd.DataFrame:
        """The new columns under the table's own index. Lists are Python's."""
        cells = {
            name: pd.Series(array.to_pylist(), dtype=object) if pa.types.is_list(array.type) else array.to_pandas()
            for name, array in self.columns.items()
        }
        frame = pd.DataFrame(cells)
        return frame.set_axis(table.index) if isinstance(table, pd.DataFrame) else frame
