"""What the workbench needs of a task, and what a fit gives it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.analysis.steps import Step
from weaklabel.tables.partitions import Progress
from weaklabel.votes.classes import Classes
from weaklabel.workbench.marks import Gold, Mark


class Job(NamedTuple):
    """All that a fit is given. The gold for scoring is no part of it."""

    table: pa.Table
    sources: Any
    votes: Any
    gold: Gold
    gold_column: str | None
    features: Sequence[str] | None


class Tip(NamedTuple):
    """A piece of advice. Accepting it adds ``unless`` to the rule named ``source``, or else ``toml`` to the file."""

    title: str
    text: str
    rows: np.ndarray
    source: str | None = None
    unless: dict[str, Any] | None = None
    toml: str = ""
    kind: Literal["edit", "subset", "remark"] = "edit"  # a remark's rows are only examples


def tips_of(steps: Iterable[Step]) -> Iterator[Tip]:
    """The report's advice, but for that on the commands' way to label: the page has its own."""
    for step in steps:
        if "--to-label" not in step.text:
            yield Tip(step.title, step.text, np.array(step.examples, int), kind="remark")


@dataclass(frozen=True)
class Fit:
    labels: pd.DataFrame  # marks, with their probabilities
    doubt: np.ndarray  # for each row; the higher, the less sure
    accuracy: np.ndarray  # each source's, as estimated
    explain: Callable[[int], pd.DataFrame]  # the parts of a row's label, as text
    warnings: Sequence[str] = ()
    features: Sequence[str] = ()
    predicted: pd.DataFrame | None = None  # the marks of the classifier alone
    tips: Sequence[Tip] = field(default_factory=list)


@dataclass(frozen=True)
class Task(ABC):
    name: ClassVar[str]
    metric: ClassVar[str]
    classes: Classes
    column: str | None = None

    @abstractmethod
    def marks(self, votes: Any) -> pd.DataFrame:
        """The votes that a set of this task's sources gave, as marks."""

    @abstractmethod
    def joined(self, parts: Sequence[Any]) -> Any:
        """The votes of a set, from those of each of its sources."""

    @abstractmethod
    def conflicts(self, votes: pd.DataFrame) -> np.ndarray:
        """Whether each of these marks is contradicted."""

    def is_new(self, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        """Whether each of a source's marks is about something that the other sources are silent on."""
        return ~np.isin(own["row"], others["row"])

    @abstractmethod
    def read_gold(self, cell: Any, text: str) -> list[Mark] | None:
        """What a cell of a gold column or file says about a row with this text; None if it is blank."""

    @abstractmethod
    def gold_cell(self, marks: Sequence[Mark]) -> str:
        """The reverse of ``read_gold``."""

    @abstractmethod
    def fit_labels(self, job: Job) -> Fit:
        """Quickly, with the label model alone."""

    @abstractmethod
    def fit(self, job: Job, progress: Progress) -> Fit:
        """As ``weaklabel label`` does, and with advice."""
