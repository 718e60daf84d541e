"""Multi-label or tagging as one estimator, which saves to one file. It is fitted on a sample, and labels in parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.pipeline.estimator import Fitted, OnError
from weaklabel.pipeline.tasks.multilabel import MultiLabel
from weaklabel.pipeline.tasks.tagging import Tagging
from weaklabel.pipeline.tasks.task import Task
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.tasks.voting import gather_votes, gold_columns, sample_blamed
from weaklabel.pipeline.voting import Ballot, Sample, SourceOptions, Voted, draw_sample, has_gold
from weaklabel.sources.base import check_count
from weaklabel.sources.cells import check_labels
from weaklabel.sources.source_set import SourceSet
from weaklabel.sources.task_sets import TaskSources
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, as_table, in_memory

TASKS: dict[str, type[Task]] = {task.name: task for task in (MultiLabel, Tagging)}


@dataclass(frozen=True)
class TaskModels:
    """What labels a partition."""

    task: Task
    model: Any  # a classifier or tagger, or a label model where there are no columns
    columns: list[str] | str

    def scores(self, table: Table, votes: LongVotes | None) -> Any:
        """From votes and features together or, without votes, from features alone."""
        return self.task.scores(self.model, table, self.columns, votes)

    def output(self, table: Table, ballot: Ballot | None) -> tuple[dict[str, pa.Array], np.ndarray]:
        """The new columns, and how often each label is given."""
        votes, gold = (None, None) if ballot is None else (ballot.votes, ballot.gold)
        arrays, counts = self.task.columns(self.scores(table, votes), table, gold)
        columns = dict(zip(self.task.new_columns, arrays, strict=True))
        return columns if votes is None else columns | {"has_votes": pa.array(votes.has_votes)}, counts


@stored(
    "task_pipeline",
    "sources task classes vote_lists feature_columns features sample_size random_state max_calls",
    "task_ text_column_ feature_columns_ gold_rows_",
    model="_model",
)
class TaskPipeline(Saveable, BaseEstimator):
    """``Pipeline`` for several labels a row, or for spans in a text.

    ``sources`` come from a rules file whose ``task`` is "multilabel" or "tagging". Without them, name the ``task``,
    and pass each method ``votes`` as that task's label model takes them.
    ``vote_lists`` names columns whose cells list their row's votes, as objects with ``source`` and the vote's fields.
    ``feature_columns`` reach the classifier, or name the text to tag; ``[]`` fits the label model alone.
    ``features`` is the multi-label classifier's. The models are fitted on at most ``sample_size`` rows.

    The methods that label give a data frame: ``weak_labels`` and ``p_<class>``, or ``weak_spans``; and ``has_votes``.
    Fitted, it has ``task_``, ``classes_``, ``feature_columns_``, ``text_column_``, ``label_model_`` and
    ``classifier_``: a ``MultiLabelClassifier``, a ``Tagger`` or None.
    """

    def __init__(
        self,
        sources: TaskSources | None = None,
        *,
        task: str | None = None,
        classes: Iterable[Any] | None = None,
        vote_lists: Sequence[str] = (),
        feature_columns: Sequence[str] | str | None = None,
        features: Any = None,
        sample_size: int = 100_000,
        random_state: int = 0,
        max_calls: int | None = None,
    ) -> None:
        self.sources = sources
        self.task = task
        self.classes = classes
        self.vote_lists = vote_lists
        self.feature_columns = feature_columns
        self.features = features
        self.sample_size = sample_size
        self.random_state = random_state
        self.max_calls = max_calls

    def fit(self, table: Any, y: Any = None, *, gold: str | None = None, **options: Any) -> Self:
        """Learn from a table. Gold is ``y``, with None where it is unknown, or else the column that ``gold`` names.

        The options are ``votes`` and ``seen_by``, which join those of the sources, and ``n_jobs``, ``cache`` and
        ``on_error``, for applying the sources.
        """
        self.fit_voted(self._voted(self.settings(), table, y, gold, **options), gold)
        return self

    def fit_label(self, table: Any, y: Any = None, *, gold: str | None = None, **options: Any) -> pd.DataFrame:
        """``fit``, and label the rows. Gold rows keep their gold."""
        voted = self._voted(self.settings(), table, y, gold, **options)
        self.fit_voted(voted, gold)
        return self.frame(voted.partitions.tables[0], voted.ballots[0].votes, voted.ballots[0].gold)

    def label(self, table: Any, **options: Any) -> pd.DataFrame:
        """Label new rows, from their votes and the classifier together."""
        voted = self._voted(self.models.task, table, None, None, **options)
        return self.frame(voted.partitions.tables[0], voted.ballots[0].votes)

    def predict(self, table: Any) -> pd.DataFrame:
        """Label new rows from the classifier alone, or from the sources if there is no classifier."""
        return self.label(table) if self.classifier_ is None else self.frame(as_table(table), None)

    def to_sklearn(self) -> Any:
        """A multi-label classifier as a scikit-learn ``Pipeline``, with sorted ``classes_``. It needs no weaklabel."""
        from weaklabel.pipeline.portable import to_sklearn  # slow to load, and predicting does without it

        return to_sklearn(self)

    @property
    def classes_(self) -> np.ndarray:
        return self.label_model_.classes_

    @property
    def label_model_(self) -> Any:
        return self._model if self.classifier_ is None else self._model.label_model_

    @property
    def classifier_(self) -> Any:
        return self.models.model if self.models.columns else None

    @property
    def models(self) -> TaskModels:
        if not hasattr(self, "feature_columns_"):
            raise NotFittedError("This TaskPipeline is not fitted yet. Call fit first.")
        task = TASKS[self.task_](tuple(self._model.classes_.tolist()), self.text_column_)
        return TaskModels(task, self._model, self._as_read(self.feature_columns_))

    def _as_read(self, columns: list[str]) -> list[str] | str:
        """One name reaches the classifier as a plain column, as scikit-learn's vectorisers need."""
        return columns[0] if isinstance(self.feature_columns, str) and columns else columns

    def settings(self) -> Task:
        """The task as far as the parameters settle it."""
        sources, named = self.sources, self.feature_columns
        if isinstance(sources, SourceSet):
            raise WeaklabelError("These sources vote for one class a row, so use Pipeline, or give the rules a task.")
        if not isinstance(sources, TaskSources | None):
            raise WeaklabelError(f"sources must come from load_rules(path); got {type(sources).__name__}.")
        name = self.task if sources is None else sources.task
        if name not in TASKS:
            raise WeaklabelError(f"Give sources, or name the task; got {name!r}. {suggestion(name, TASKS)}")
        classes = () if self.classes is None else check_labels(self.classes)
        if sources is not None and (self.task not in (None, name) or classes not in ((), sources.classes)):
            raise WeaklabelError("The sources name their task and classes, so leave those out.")
        classes = classes if sources is None else sources.classes
        if name != Tagging.name:
            return TASKS[name](classes)
        if self.features is not None:
            raise WeaklabelError("A tagger has its own features, so leave features out.")
        own, named = getattr(sources, "column", None), [named] if isinstance(named, str) else list(named or ())
        if len(named) > 1 or (named and own and not matching(own, named)):
            only = f"the sources' column {own!r}" if own else "one column, its text"
            raise WeaklabelError(f"A tagger reads only {only}; got {listing(named)}.")
        return Tagging(classes, own or next(iter(named), None))

    def sample(self, table: Any, y: Any = None, *, gold: str | None = None, **options: Any) -> Sample:
        """Every row of a table with its votes and gold, whether or not the pipeline is fitted."""
        voted = self._voted(self.current_task(), table, y, gold, **options)
        return draw_sample(voted, voted.partitions.rows, 0)

    def fit_sample(self, sample: Sample, gold: str | None = None) -> Self:
        """``fit`` on votes and gold that are already read. ``gold`` names a column that is no feature."""
        ballot = Ballot(sample.votes, sample.gold)
        sizes = [0 if sample.gold is None else int(has_gold(sample.gold).sum())]
        self.fit_voted(Voted(in_memory(sample.table), [ballot], int(sample.votes.has_votes.sum()), sizes), gold)
        return self

    def inputs(self, table: Table) -> Any:
        return self.models.task.inputs(table, self.models.columns)

    def gold_of(self, sample: Sample) -> Any:
        return None if sample.gold is None else self.models.task.gold_of(sample.gold)

    def frame(self, table: Table, votes: LongVotes | None, gold: np.ndarray | None = None) -> pd.DataFrame:
        columns, _ = self.models.output(table, None if votes is None else Ballot(votes, gold))
        cells = {
            name: pd.Series(array.to_pylist(), dtype=object) if pa.types.is_list(array.type) else array.to_pandas()
            for name, array in columns.items()
        }
        return pd.DataFrame(cells).set_axis(table.index) if isinstance(table, pd.DataFrame) else pd.DataFrame(cells)

    @property
    def list_columns(self) -> list[str]:
        return [self.vote_lists] if isinstance(self.vote_lists, str) else list(self.vote_lists)

    def current_task(self) -> Task:
        return self.models.task if hasattr(self, "feature_columns_") else self.settings()

    def _voted(
        self,
        task: Task,
        table: Any,
        y: Any,
        gold: str | None,
        *,
        votes: Any = None,
        seen_by: Any = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> Voted:
        if votes is None and seen_by is not None:
            raise WeaklabelError("seen_by says who read the rows that votes are about, so pass votes too.")
        partitions = in_memory(table := as_table(table))
        task = task.located(partitions)
        given = None if votes is None else task.given(votes, seen_by, table)
        return self._gather(task, partitions, given, gold, SourceOptions(n_jobs, cache, on_error), y)

    def vote(self, partitions: Partitions, given: Any, gold: str | None, options: SourceOptions) -> Voted:
        """The votes of the sources, and the ``given`` ones."""
        return self._gather(self.current_task().located(partitions), partitions, given, gold, options)

    def _gather(
        self, task: Task, partitions: Partitions, given: Any, gold: str | None, options: SourceOptions, y: Any = None
    ) -> Voted:
        if options.max_calls is None:
            options = options._replace(max_calls=self.max_calls)
        task = task if given is None else replace(task, classes=given.classes)
        if self.list_columns and not task.classes:
            raise WeaklabelError("With vote_lists and no sources, name the classes.")
        return gather_votes(task, self.sources, self.list_columns, given, partitions, gold, options, y)

    def fit_voted(self, voted: Voted, gold: str | None) -> Fitted:
        """Fit on votes that are already gathered, wherever they lie."""
        if not voted.covered:
            raise WeaklabelError("There are no votes at all: every source abstains on every row.")
        partitions = voted.partitions
        sample = draw_sample(voted, check_count(self.sample_size, "sample_size"), self.random_state)
        if not len(sample.votes.frame) and len(sample.votes) < partitions.rows:
            raise WeaklabelError("No source votes on any row of the sample. Raise --sample-size.")
        task = replace(self.settings().located(partitions), classes=sample.votes.classes)
        golden = list(gold_columns(task, gold, partitions.columns).values()) or list(filter(None, [gold]))
        rest = replace(sample, table=sample.table.drop(columns=self.list_columns, errors="ignore"))
        columns = task.feature_columns(self.feature_columns, rest, self.sources, golden, partitions.id_column)
        partitions.progress.start("Training the classifier" if columns else "Fitting the label model")
        with sample_blamed(voted, sample):
            self._model = task.fit(sample, self._as_read(columns), self.features)
        self.task_, self.text_column_, self.feature_columns_ = task.name, task.column, columns
        self.gold_rows_ = 0 if sample.gold is None else int(has_gold(sample.gold).sum())
        return Fitted(sample, [None] * len(voted.ballots))
