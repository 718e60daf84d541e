"""What the driver asks of a task.

An *answer* is what one source, or the gold, says of one row: None if nothing, else a dict from label to presence, or a
list of start, end and label.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.voting import Sample
from weaklabel.sources.task_sets import TaskSources
from weaklabel.tables.partitions import Partitions, Table
from weaklabel.votes.classes import Classes, match_key


@dataclass(frozen=True)
class Task(ABC):
    classes: Classes = ()  # none until they are known
    column: str | None = None  # the text that offsets count in

    name: ClassVar[str]
    output: ClassVar[str]  # the column of answers that a run adds
    spelling: ClassVar[str]  # how to type an answer in a cell
    vote_columns: ClassVar[tuple[str, ...]]  # those of a vote, after its row and source

    def located(self, partitions: Partitions) -> Self:
        """With the column that it needs in this table, if any."""
        return self

    def texts(self, table: Table) -> Sequence[str]:
        return [""] * len(table)

    def answers(
        self,
        cells: Iterable[Any],
        texts: Iterable[str],
        where: Callable[[int], str],
        abstain: Sequence[str] = (),
        failures: list[str] | None = None,
    ) -> np.ndarray:
        """The answer in each cell. ``where(i)`` starts the message about a bad one, which ``failures`` may collect."""
        cells, barred = list(cells), set(map(match_key, abstain))
        answers = np.full(len(cells), None, object)
        for at, (cell, text) in enumerate(zip(cells, texts, strict=True)):
            if cell is None or (barred and match_key(cell) in barred):
                continue
            try:
                answers[at] = self.answer(cell, text)
            except WeaklabelError as error:
                if failures is None:
                    raise WeaklabelError(f"{where(at)}: {error}") from None
                failures.append(f"{where(at)}: {error}")
        return answers

    @abstractmethod
    def answer(self, cell: Any, text: str) -> Any: ...

    @abstractmethod
    def cell_of(self, vote: Mapping[str, Any]) -> Any:
        """A vote's ``vote_columns`` as one cell would hold them, or None if they are blank."""

    @abstractmethod
    def labels_named(self, cell: Any) -> list[Any]:
        """Whatever labels a cell names, for a run without classes."""

    @abstractmethod
    def joined(self, answers: Sequence[Any]) -> Any:
        """Whatever any of these answers marks."""

    @abstractmethod
    def lines(self, answer: Any) -> Iterator[tuple[Any, ...]]:
        """An answer as votes, each with the ``vote_columns``."""

    @abstractmethod
    def agreed(self, answers: Sequence[Any]) -> Any:
        """What most of these answers say, leaving out whatever they are evenly split on."""

    @abstractmethod
    def source_set(self, sources: Iterable[Any]) -> TaskSources: ...

    @abstractmethod
    def given(self, votes: Any, seen_by: Any, table: Table) -> LongVotes:
        """Votes that a program passes, checked."""

    @abstractmethod
    def feature_columns(self, named: Any, sample: Sample, sources: Any, gold: Sequence[str], ids: Any) -> list[str]: ...

    @abstractmethod
    def inputs(self, table: Table, columns: Sequence[str] | str) -> Any:
        """What the classifier reads."""

    @abstractmethod
    def gold_of(self, gold: np.ndarray) -> Any:
        """A gold answer for each row, as the models take them."""

    @abstractmethod
    def fit(self, sample: Sample, columns: Sequence[str] | str, features: Any) -> Any:
        """A classifier or, without columns, a label model."""

    @abstractmethod
    def scores(self, model: Any, table: Table, columns: Sequence[str] | str, votes: LongVotes | None) -> Any:
        """What a fitted model makes of some rows; without votes, the classifier alone."""

    @abstractmethod
    def columns(self, scores: Any, table: Table, gold: np.ndarray | None) -> tuple[list[pa.Array], np.ndarray]:
        """The ``new_columns``, in which gold takes the place of the scores; and how often each label is given."""

    @abstractmethod
    def prediction(self, new: dict[str, Any]) -> tuple[list[dict[str, Any]], float | None]:
        """A row's new columns as Label Studio's results, with a score: the probability of its least sure choice."""

    @property
    def new_columns(self) -> list[str]:
        return [self.output]

    def votes_of(self, rows: Sequence[int], sources: pd.Categorical, answers: Sequence[Any], size: int) -> LongVotes:
        """From the answers of some sources on some of ``size`` rows, one for each pair."""
        lines, readers = [], [list[str]() for _ in range(size)]
        for row, source, answer in zip(rows, sources, answers, strict=True):
            if answer is not None:
                readers[row].append(source)
                lines += [(row, source, *line) for line in self.lines(answer)]
        frame = pd.DataFrame(lines, columns=["row", "source", *self.vote_columns])
        frame = frame.astype({"row": np.int64, "source": sources.dtype}).sort_values(["row", "source"], kind="stable")
        return LongVotes(frame.reset_index(drop=True), size, self.classes, readers if self.column else None)

    def label_array(self, codes: np.ndarray) -> pa.Array:
        """A column has one type, so classes that mix text and numbers are all written as text."""
        is_mixed = len(set(map(type, self.classes))) > 1
        return pa.array(list(map(str, self.classes) if is_mixed else self.classes)).take(codes)


def abstains(vote: Mapping[str, Any], abstain: Sequence[str]) -> bool:
    """Whether a vote's label, or its yes or no, is one of the values that mean no vote."""
    return any(
        match_key(vote[key]) == match_key(word) for word in abstain for key in ("label", "present") if key in vote
    )


def lists_by_row(rows: np.ndarray, values: pa.Array, size: int) -> pa.Array:
    """``rows`` ascend, and give the row of each value."""
    return pa.ListArray.from_arrays(np.searchsorted(rows, np.arange(size + 1)).astype(np.int32), values)
