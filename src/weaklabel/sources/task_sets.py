"""Sources for the tasks in which a row has several votes: multi-label and tagging. One driver can run both."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.sources.annotating import AnnotatingJob, BoundRule, BoundSource
from weaklabel.sources.applying import Failures, Part
from weaklabel.sources.base import Source
from weaklabel.sources.rows import Rows, as_rows, cells_of, place_of
from weaklabel.sources.rules import Rule
from weaklabel.sources.source_set import Progress, Sources, keeps_going, warn_of
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.tasks.multilabel import sources as multilabel
from weaklabel.tasks.tagging import sources as tagging


class TaskVotes(NamedTuple):
    votes: pd.DataFrame
    seen_by: list[tuple[str, ...]] | None  # for each row, the readers that read it; None if the set has no reader
    rows: int


class TaskSources(Sources, ABC):
    """Named sources whose votes form a data frame, with a line for each thing that a source says about a row."""

    _fields: ClassVar[tuple[str, ...]]  # of a mark

    def __init__(self, sources: Iterable[Any], classes: Iterable[Any]) -> None:
        super().__init__(sources, classes)
        self._markers  # noqa: B018  Refuses a source that does not fit.

    @property
    def readers(self) -> tuple[str, ...]:
        """The sources whose silence, on a row that they read, says that there is nothing more."""
        return tuple(marker.name for marker in self._markers if marker.exhaustive)

    def apply(
        self,
        table: Any,
        *,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: Literal["raise", "abstain"] = "raise",
        progress: Progress = False,
        first_row: int = 0,
        return_seen_by: bool = False,
    ) -> Any:
        """The votes, by row and then by source. The options are those of ``SourceSet.apply``.

        With ``return_seen_by``, also the ``readers`` that read each row, or None if the set has none.
        """
        rows = as_rows(table)
        self._check_columns(rows, paths=True)
        found, failures = self.votes_and_failures(
            rows, n_jobs=n_jobs, cache=cache, on_error=on_error, progress=progress, first_row=first_row
        )
        warn_of(failures, len(rows))
        return (found.votes, found.seen_by) if return_seen_by else found.votes

    def votes_and_failures(
        self,
        table: Any,
        *,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: str = "raise",
        progress: Progress = False,
        first_row: int = 0,
    ) -> tuple[TaskVotes, dict[str, Failures]]:
        """``apply`` for a caller that reports failed rows itself, and may pass one chunk of a file at a time."""
        rows, markers = as_rows(table), dict(enumerate(self._markers))
        job = AnnotatingJob(markers, self.classes, len(self._fields), keeps_going(on_error), first_row)
        parts, failures = self._parts(job, rows, n_jobs, cache, progress)
        return TaskVotes(self._frame(parts), self._seen_by(parts, len(rows)), len(rows)), failures

    @abstractmethod
    def _marker(self, source: Source) -> BoundSource: ...

    @cached_property
    def _markers(self) -> list[BoundSource]:
        return list(map(self._marker, self.sources))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_markers"}

    def _frame(self, parts: Sequence[Part]) -> pd.DataFrame:
        found = [
            (0, np.empty((0, 1 + len(self._fields)), np.int64)),
            *(pair for part in parts for pair in part.annotations),
        ]
        marks = np.concatenate([some for _, some in found])
        positions = np.repeat([position for position, _ in found], [len(some) for _, some in found])
        order = np.argsort(marks[:, 0] * len(self) + positions, kind="stable")
        columns: dict[str, Any] = {"row": marks[order, 0]}
        columns["source"] = pd.Categorical.from_codes(positions[order], self.names)
        columns |= {field: marks[order, at] for at, field in enumerate(self._fields, 1)}
        columns["label"] = pd.Categorical.from_codes(columns["label"], self.classes)
        if "present" in columns:
            columns["present"] = columns["present"].astype(bool)
        return pd.DataFrame(columns, copy=False)

    def _seen_by(self, parts: Sequence[Part], rows: int) -> list[tuple[str, ...]] | None:
        if not self.readers:
            return None
        positions, read = np.divmod(np.concatenate([np.empty(0, np.int64), *(part.keys for part in parts)]), 2**32)
        order = np.lexsort([positions, read])
        names = np.array(self.names, object)[positions[order]].tolist()
        cuts = np.searchsorted(read[order], np.arange(rows + 1)).tolist()
        return [tuple(names[cuts[row] : cuts[row + 1]]) for row in range(rows)]


@stored("multilabel_sources", "sources classes")
class MultiLabelSources(TaskSources):
    """Sources that vote for or against each label. Their votes are ``row, source, label, present``."""

    task = multilabel.TASK
    _fields = ("label", "present")

    def _marker(self, source: Source) -> BoundSource:
        return multilabel.for_multilabel(source, self.classes)


@stored("tagging_sources", "sources classes column")
class TaggingSources(TaskSources):
    """Sources that mark spans of the text in ``column``. Their votes are ``row, source, start, end, label``.

    By default ``column`` is the one that the rules search. If it is given, a rule that names none searches it.
    """

    task = tagging.TASK
    _fields = ("start", "end", "label")

    def __init__(self, sources: Iterable[Any], classes: Iterable[Any], column: str | None = None) -> None:
        if column is not None and isinstance(sources, Iterable) and not isinstance(sources, str):
            sources = [item.on_column(column) if isinstance(item, Rule) else item for item in sources]
        Sources.__init__(self, sources, classes)
        self.column = column or tagging.text_column(self.sources)
        self._markers  # noqa: B018

    @property
    def columns(self) -> tuple[str, ...]:
        """The text's column, and the others that the sources are known to read."""
        return tuple(dict.fromkeys([self.column, *super().columns]))

    def texts(self, table: Any) -> list[str]:
        """The texts that the offsets count in, with "" where one is missing."""
        return cells_of(as_rows(table), self.column) if len(as_rows(table)) else []

    def _marker(self, source: Source) -> BoundSource:
        return tagging.for_tagging(source, self.classes, self.column)

    def _with(self, sources: Iterable[Source]) -> Self:
        return type(self)(sources, self.classes, self.column)

    def _matches(self, rule: Rule, rows: Rows, column: str | None) -> np.ndarray:
        marker = self._markers[self.names.index(rule.name)]
        if column not in (None, self.column) or not isinstance(marker, BoundRule):
            return super()._matches(rule, rows, column)
        return marker.find(rows)[:, :3]

    def _check_columns(self, rows: Rows, paths: bool) -> None:
        try:
            if len(rows):
                place_of(self.column, rows.names)
        except WeaklabelError as error:
            raise WeaklabelError(f"{error} To tag another, put column = at the top of the rules file.") from None
        super()._check_columns(rows, paths)
