"""The ``Task`` protocol: all that the rest of the package may know about a kind of labels.

A task has four forms of its own, which other code passes around without looking inside:

- An *answer* is what one source, or the gold, says about one row. None means that it says nothing.
- *Gold* is an array with an answer for each row. See ``votes.partitioned.has_gold``.
- *Votes* are the answers of all sources on some rows, in the form that the task's label model takes.
- *Scores* are what a fitted model makes of some rows.

Each can be turned into annotations (``votes.annotations``), which mean the same in every task.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.applying import Part, VotingJob
from weaklabel.sources.base import Source
from weaklabel.sources.matches import matched
from weaklabel.sources.rows import Rows
from weaklabel.sources.rules import Rule
from weaklabel.tables.partitions import Partitions, Table, select
from weaklabel.tasks.feature_columns import chosen_columns
from weaklabel.tasks.models import FitOptions, Model, Models, Scores
from weaklabel.votes.annotations import GoldAnnotations
from weaklabel.votes.classes import Classes, ClassName, Tally, as_series, check_balance, match_key
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance
from weaklabel.votes.long import Readers, TaskVotes
from weaklabel.votes.partitioned import Sample, VotedPartitions

if TYPE_CHECKING:
    from weaklabel.features.inputs import Samples

Answer = Any  # a class's position, a dict from label to presence, or a list of spans
GOLD_SOURCE = "(gold)"  # what a label model that needs a source calls the gold, in a fit without any other
OwnVotes = TypeVar("OwnVotes", bound=TaskVotes)
Where = Callable[[int], str]  # from a cell's position to the start of a message about it, as in "Column 'gold', row 3"


@dataclass(frozen=True)
class Task(ABC, Generic[OwnVotes]):
    """A kind of labels, with the classes of one job."""

    classes: Classes = ()  # empty until they are known
    column: str | None = None  # the text in which the offsets of spans count

    name: ClassVar[str]
    exclusive: ClassVar[bool] = False  # each row has exactly one label, and the votes are a packed ``Votes``
    has_spans: ClassVar[bool] = False
    learns_online: ClassVar[bool] = False  # a stream can go on fitting its label model
    predicts_with_rules: ClassVar[bool] = False  # plain predict applies the saved rules beside the classifier
    noun: ClassVar[str] = "label"  # what to call one annotation
    learner: ClassVar[str] = "classifier"  # what to call the end model
    metric: ClassVar[str] = "F1"  # what to call ``annotations.f1_score``
    output: ClassVar[str]  # the column of answers that a run adds
    spelling: ClassVar[str]  # how to type an answer in a cell
    vote_columns: ClassVar[tuple[str, ...]]  # the fields of one vote, after its row and source
    model_types: ClassVar[tuple[type, ...]]  # its label models and classifiers
    options: ClassVar[frozenset[str]]  # the settings that apply to it, of those that do not apply to every task

    # Settings

    @classmethod
    @abstractmethod
    def check_classes(cls, classes: Iterable[Any]) -> Classes: ...

    def check_options(self, given: Mapping[str, object]) -> None:
        """Refuse a setting that was given, and does not apply."""
        for name, value in given.items():
            if value is not None and value is not False and name not in self.options:
                raise WeaklabelError(f"{name} does not apply to {self.name}, so leave it out.")

    def check_balance(self, class_balance: StatedBalance | None) -> dict[ClassName, float] | None:
        """A stated class balance, checked, as each class's share of the rows."""
        if class_balance is None:
            return None
        return dict(zip(self.classes, check_balance(class_balance, self.classes).tolist(), strict=True))

    def reading(self, columns: Sequence[str] | str | None) -> Self:
        """The task for a model with these feature columns, which for spans name the text."""
        return self

    def located(self, partitions: Partitions) -> Self:
        """With the column that it needs in this table, if any."""
        return self

    def texts(self, table: Table) -> Sequence[str]:
        """Each row's text, in which offsets count. It is empty where there are no spans."""
        return [""] * len(table)

    # Sources

    @classmethod
    def check_kind(cls, kind: str) -> None:
        """Refuse a kind of table in a rules file, before any model is fetched for it."""

    def for_sources(self, sources: Sequence[Source]) -> tuple[Self, Sequence[Source]]:
        """The task and the sources, once they agree on the text's column."""
        return self, sources

    @abstractmethod
    def bind(self, source: Source) -> Source:
        """The source as this task runs it. Raises ``WeaklabelError`` if it does not fit the task or the classes."""

    @abstractmethod
    def job(self, bound: Sequence[Source], keep_going: bool, first_row: int) -> VotingJob:
        """The work of applying these sources to a chunk of rows."""

    @abstractmethod
    def collect(self, parts: Sequence[Part], bound: Sequence[Source], rows: int) -> OwnVotes:
        """The votes in the results of ``job``."""

    def matches(self, rule: Rule, rows: Rows, column: str | None) -> np.ndarray:
        """The row, start and end of what a rule matches in a column, on the rows that it votes on."""
        found = matched(rule.condition, rows, column)
        return found[rule._holds(rows)[found[:, 0]]]

    # Votes

    @abstractmethod
    def read_votes(self, votes: Any, table: Table, seen_by: Readers | None = None) -> OwnVotes:
        """Votes as a program passes them, checked."""

    @abstractmethod
    def plain_votes(self, votes: OwnVotes) -> Any:
        """Votes as a program gets them, and as the task's label model takes them."""

    @abstractmethod
    def votes_of(self, rows: Sequence[int], sources: pd.Categorical, answers: Sequence[Answer], size: int) -> OwnVotes:
        """From the answers of some sources on some of ``size`` rows, at most one for each pair."""

    @abstractmethod
    def join(self, parts: Sequence[OwnVotes]) -> OwnVotes:
        """The votes of several groups of sources on the same rows."""

    def no_votes(self, rows: int) -> OwnVotes:
        """The votes of no source. Joined to others, they say that sources may be absent, as a crowd's workers are."""
        return self.votes_of([], pd.Categorical([], pd.Index([], dtype=object)), [], rows)

    @abstractmethod
    def with_knowledge(
        self,
        votes: OwnVotes,
        accuracy: StatedAccuracy,
        class_balance: StatedBalance | None,
        ordered: bool,
        catch_all: ClassName | None,
    ) -> OwnVotes:
        """The votes, carrying what the user knows to whichever model is fitted on them."""

    # Cells

    @abstractmethod
    def read_cell(self, cell: Any, text: str) -> Answer | None:
        """The answer in a cell, about a row with this text."""

    @abstractmethod
    def format_cell(self, answer: Answer) -> str:
        """The reverse of ``read_cell``."""

    def no_gold(self, rows: int) -> np.ndarray:
        """An array of answers that says nothing about any row."""
        return np.full(rows, None, object)

    def read_cells(
        self,
        cells: Iterable[Any],
        texts: Iterable[str],
        where: Where,
        abstain: Sequence[str] = (),
        failures: list[str] | None = None,
    ) -> np.ndarray:
        """The answer in each cell. A bad cell is an error, unless there is a list to collect the ``failures``."""
        cells, barred = list(cells), set(map(match_key, abstain))
        answers = self.no_gold(len(cells))
        for at, (cell, text) in enumerate(zip(cells, texts, strict=True)):
            if cell is None or (barred and match_key(cell) in barred):
                continue
            try:
                answers[at] = self.read_cell(cell, text)
            except WeaklabelError as error:
                if failures is None:
                    raise WeaklabelError(f"{where(at)}: {error}") from None
                failures.append(f"{where(at)}: {error}")
        return answers

    @abstractmethod
    def tally(self, cells: Iterable[Any], lenient: bool = False) -> Tally:
        """The labels that some cells name, and how often, for a run whose classes are not known yet."""

    @abstractmethod
    def with_classes_in(
        self, tallies: Iterable[Tally], abstain: Sequence[str] = (), one_vote_a_row: bool = False
    ) -> Self:
        """With the tallied labels as its classes. An export has ``one_vote_a_row``, and seldom lists abstentions."""

    def with_classes_of_gold(self, partitions: Partitions, gold: str, abstain: Sequence[str] = ()) -> Self:
        """With the labels in a column of gold as its classes."""
        work = partial(self.tally_columns, [partitions.find(gold, "There is no gold column")], False)
        tallies = list(partitions.workers.gather(work, partitions.tables))
        if not any(match_key(label) for tally in tallies for label, _ in tally):
            raise WeaklabelError(f"The column {gold!r} holds no gold, and there are no votes to learn from either.")
        return self.with_classes_in(tallies, abstain)

    def tally_columns(self, columns: Sequence[str], lenient: bool, table: Table) -> Tally:
        found = {name: self.tally(cells, lenient) for name, cells in select(table, columns).items()}
        crowded = [name for name, labels in found.items() if len(labels) > 4 * limits.MAX_CLASSES]
        if crowded:
            raise WeaklabelError(
                f"{listing(crowded)} cannot hold votes: there are thousands of different values. Name columns of "
                "probabilities as in --votes 'p_{class}'. Scores become votes through rules with at_least."
            )
        return [entry for labels in found.values() for entry in labels]

    @abstractmethod
    def cell_of(self, vote: Mapping[str, Any]) -> Any:
        """A vote's ``vote_columns`` as one cell would hold them, or None if they are blank."""

    @abstractmethod
    def union(self, answers: Sequence[Answer]) -> Answer:
        """One answer with all that these say, as when a source's answer takes several lines of a file."""

    @abstractmethod
    def agreed(self, answers: Sequence[Answer]) -> Answer | None:
        """What most of these answers say, leaving out whatever they are evenly split on."""

    # Gold

    def gold_columns(self, gold: str | None, columns: Sequence[str]) -> list[str]:
        """The columns that the argument ``gold`` stands for."""
        return [] if gold is None else [gold]

    def read_gold_column(self, table: Table, gold: str, abstain: Sequence[str] = (), start: int = 0) -> np.ndarray:
        """The gold in a partition whose first row has the number ``start``."""
        cells = select(table, [gold])[gold]
        return self.read_cells(cells, self.texts(table), lambda row: f"Column {gold!r}, row {start + row}", abstain)

    def read_y(self, y: Any, table: Table) -> np.ndarray:
        """The gold that a program passes."""
        cells = as_series(y)
        if len(cells) != len(table):
            raise WeaklabelError(f"y has {len(cells):,} values for {len(table):,} rows. Use None where unknown.")
        return self.read_cells(cells, self.texts(table), lambda row: f"y, row {row}")

    @abstractmethod
    def y_of(self, gold: np.ndarray) -> Any:
        """Gold as the task's models take it."""

    # Annotations

    @abstractmethod
    def vote_annotations(self, votes: OwnVotes) -> pd.DataFrame:
        """The votes, in order of row, each with its ``source`` as a position in ``votes.sources``."""

    @abstractmethod
    def gold_annotations(self, gold: np.ndarray, table: Table) -> GoldAnnotations: ...

    @abstractmethod
    def answer_of(self, annotations: Sequence[tuple[int, int, int]]) -> Answer:
        """The answer that gives a row exactly these annotations, each as ``(start, end, label)``."""

    def rows_read(self, votes: OwnVotes, annotations: pd.DataFrame) -> sparse.csr_array:
        """Shape (rows, sources). For a source that can say "absent": the rows that it answers for."""
        return sparse.csr_array((len(votes), len(votes.sources)), dtype=bool)

    @abstractmethod
    def majority(self, votes: OwnVotes, annotations: pd.DataFrame, table: Table) -> pd.DataFrame:
        """What majority vote makes of these votes, given also as annotations. Tied labels share their weight."""

    @abstractmethod
    def contradicted(self, annotations: pd.DataFrame) -> np.ndarray:
        """Whether each of these votes is part of a disagreement."""

    @abstractmethod
    def conflicts(self, annotations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The positions of each pair that cannot both be right, among distinct annotations sorted by ``KEY``."""

    def is_new(self, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        """Whether each of a source's votes is about something on which the other sources are silent."""
        return ~np.isin(own["row"], others["row"])

    # Models

    def feature_columns(
        self,
        named: Sequence[str] | str | None,
        table: pd.DataFrame,
        sources: Sequence[Source],
        unfit: Sequence[str],
        id_column: str | None = None,
    ) -> list[str]:
        """The columns that the user ``named``, or else the default ones. The ``unfit`` ones hold gold."""
        return chosen_columns(named, table, self.classes, sources, unfit, id_column)

    def inputs(self, table: Table, columns: Sequence[str], plain_column: bool) -> "Samples":
        """What the classifier reads."""
        frame = select(table, columns)
        return frame.iloc[:, 0] if plain_column else frame

    @abstractmethod
    def fit(self, plan: Models, sample: Sample, voted: VotedPartitions | None = None) -> Model:
        """A classifier or, without columns, a label model. ``voted`` has all the rows, if the sample lacks any."""

    def options_of(self, model: Model) -> FitOptions:
        """The settings with which a model was fitted."""
        return FitOptions(features=getattr(model, "features", None))

    def training_scores(self, models: Models) -> np.ndarray | None:
        """The scores of the training rows, a line each, if a fit that has just ended worked them out."""
        return None

    @abstractmethod
    def scores(self, models: Models, table: Table, votes: OwnVotes | None) -> Scores:
        """From the votes and the features together, or without votes from the classifier alone."""

    def quick_scores(self, models: Models, given: Any) -> Scores | None:
        """``scores`` for rows as a program passes them, if that can be had without making a table of them."""
        return None

    @abstractmethod
    def with_gold(self, scores: Scores, gold: np.ndarray) -> Scores:
        """The scores, with certainty wherever there is gold."""

    @abstractmethod
    def predictions(self, models: Models, scores: Scores) -> pd.DataFrame:
        """The annotations that the output has, in order of row, each with its ``probability``."""

    @abstractmethod
    def candidates(self, models: Models, table: Table, votes: OwnVotes, scores: Scores) -> pd.DataFrame:
        """The predictions, which are ``kept``, and the other annotations that had a chance."""

    def weighed_votes(self, models: Models, table: Table, votes: OwnVotes) -> pd.DataFrame:
        """``vote_annotations`` as a fitted label model reads them, as with the votes against that a list implies."""
        return self.vote_annotations(votes)

    @abstractmethod
    def confidence(self, models: Models, scores: Scores, rows: int) -> np.ndarray:
        """For each row, the probability of the least sure choice that its answer holds."""

    # Output

    @property
    def output_columns(self) -> list[str]:
        return [self.output, *(f"p_{label}" for label in self.classes)]

    @abstractmethod
    def output_arrays(self, scores: Scores, predictions: pd.DataFrame, table: Table) -> list[pa.Array]:
        """The cells of ``output_columns``."""

    def plain_predictions(self, frame: Callable[[], pd.DataFrame], models: Models, scores: Scores) -> Any:
        """What ``Pipeline.predict`` returns. By default that is the ``frame`` of output columns."""
        return frame()

    def label_array(self, positions: np.ndarray) -> pa.Array:
        """The names of classes. A column has one type, so classes that mix text and numbers are all written as text."""
        is_mixed = len(set(map(type, self.classes))) > 1
        return pa.array(list(map(str, self.classes) if is_mixed else self.classes)).take(positions)
