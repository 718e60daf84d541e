"""What the tasks share in which a source may say several things about a row, so that votes are in long form."""

import re
import warnings
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, WeaklabelWarning, listing, warn
from weaklabel.sources.annotating import AnnotatingJob
from weaklabel.sources.applying import Part, VotingJob
from weaklabel.sources.base import Source
from weaklabel.sources.cells import check_labels, says_nothing
from weaklabel.tasks.base import GOLD_SOURCE, Answer, Task
from weaklabel.tasks.cells import labels_in, warn_of_lookalikes
from weaklabel.tasks.models import Model, Models
from weaklabel.votes.annotations import annotations_of
from weaklabel.votes.classes import Classes, ClassName, Tally
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance
from weaklabel.votes.long import LongVotes, Readers, join_sources, merged_statements
from weaklabel.votes.partitioned import Sample, VotedPartitions, has_gold


class LongTask(Task[LongVotes]):
    """A task whose votes are a data frame of ``row``, ``source`` and its ``vote_columns``."""

    predicts_with_rules = True

    @abstractmethod
    def labels_named(self, cell: Any) -> list[Any]:
        """Whatever labels a cell names, where the classes are not known yet."""

    @abstractmethod
    def lines(self, answer: Answer) -> Iterable[tuple[Any, ...]]:
        """An answer as votes, each with the ``vote_columns``."""

    @abstractmethod
    def fit_sample(self, plan: Models, sample: Sample, votes: LongVotes, y: Any) -> Model:
        """``fit``, on the sample alone."""

    @classmethod
    def check_classes(cls, classes: Iterable[Any]) -> Classes:
        return check_labels(classes)

    def job(self, bound: Sequence[Source], keep_going: bool, first_row: int) -> VotingJob:
        return AnnotatingJob(dict(enumerate(bound)), self.classes, len(self.vote_columns), keep_going, first_row)

    def collect(self, parts: Sequence[Part], bound: Sequence[Source], rows: int) -> LongVotes:
        names = tuple(source.name for source in bound)
        nothing = 0, np.empty((0, 1 + len(self.vote_columns)), np.int64)
        found = [nothing, *(some for part in parts for some in part.annotations)]
        lines = np.concatenate([some for _, some in found])
        sources = np.repeat([position for position, _ in found], [len(some) for _, some in found])
        order = np.argsort(lines[:, 0] * len(names) + sources, kind="stable")
        columns: dict[str, Any] = {"row": lines[order, 0], "source": pd.Categorical.from_codes(sources[order], names)}
        columns |= {name: lines[order, at] for at, name in enumerate(self.vote_columns, 1)}
        columns["label"] = pd.Categorical.from_codes(columns["label"], self.classes)
        if "present" in columns:
            columns["present"] = columns["present"].astype(bool)
        seen_by = _readers(parts, names, rows) if any(source.exhaustive for source in bound) else None
        return LongVotes(pd.DataFrame(columns, copy=False), rows, self.classes, seen_by)

    def plain_votes(self, votes: LongVotes) -> pd.DataFrame:
        """What the user knows travels in the frame's ``attrs``."""
        frame = votes.frame.copy(deep=False)
        frame.attrs = dict(votes.stated)
        return frame

    def votes_of(self, rows: Sequence[int], sources: pd.Categorical, answers: Sequence[Answer], size: int) -> LongVotes:
        lines, readers = [], [list[str]() for _ in range(size)]
        for row, source, answer in zip(rows, sources, answers, strict=True):
            if answer is not None:
                readers[row].append(source)
                lines += [(row, source, *line) for line in self.lines(answer)]
        frame = pd.DataFrame(lines, columns=["row", "source", *self.vote_columns])
        frame = frame.astype({"row": np.int64, "source": sources.dtype})
        frame = frame.sort_values(["row", "source"], kind="stable", ignore_index=True)
        return LongVotes(frame, size, self.classes, readers if self.has_spans else None)

    def join(self, parts: Sequence[LongVotes]) -> LongVotes:
        return parts[0] if len(parts) == 1 else join_sources(parts)

    def with_knowledge(
        self,
        votes: LongVotes,
        accuracy: StatedAccuracy,
        class_balance: StatedBalance | None,
        ordered: bool,
        catch_all: ClassName | None,
    ) -> LongVotes:
        self.check_options({"accuracy": accuracy or None})
        stated = {"accuracy": dict(accuracy), "class_balance": self.check_balance(class_balance)}
        return replace(votes, stated=merged_statements([votes.stated, stated]))

    def tally(self, cells: Iterable[Any], lenient: bool = False) -> Tally:
        """A cell that cannot be read is reported with its row once the classes are known, or here if none can be."""
        counts, problem = Counter[Any](), None
        for cell in cells:
            try:
                named = self.labels_named(cell)
            except WeaklabelError as error:
                named, problem = [], problem or str(error)
            counts.update(named)
            if not counts and problem is None and not says_nothing(cell):
                problem = f"No {self.noun} can be read from a cell such as {cell!r:.100}. To give one, {self.spelling}"
        if problem and not counts and not lenient:
            raise WeaklabelError(problem)
        return list(counts.items())

    def with_classes_in(
        self, tallies: Iterable[Tally], abstain: Sequence[str] = (), one_vote_a_row: bool = False
    ) -> Self:
        classes = labels_in(tallies, abstain)
        warn_of_lookalikes(classes)
        return replace(self, classes=classes)

    def vote_annotations(self, votes: LongVotes) -> pd.DataFrame:
        frame = votes.frame
        fields = {name: frame[name].to_numpy() for name in self.vote_columns if name != "label"}
        if "present" in fields:
            fields["present"] = fields["present"].astype(bool)
        sources = frame["source"].cat.codes.to_numpy(np.int64)
        return annotations_of(frame["row"], self.positions(frame["label"]), source=sources, **fields)

    def positions(self, labels: pd.Series) -> np.ndarray:
        """The position of each of these names among the classes."""
        codes, names = pd.factorize(labels)
        return pd.Index(self.classes, dtype=object).get_indexer(pd.Index(names, dtype=object))[codes]

    def fit(self, plan: Models, sample: Sample, voted: VotedPartitions | None = None) -> Model:
        votes, gold = sample.votes, sample.training_gold
        assert isinstance(votes, LongVotes)
        if not votes.sources:
            return self._fit_gold_alone(plan, sample)
        if voted is not None and not len(votes.frame):
            raise WeaklabelError("No source votes on any row of the sample. Raise --sample-size.")
        with _sample_blamed(votes, voted):
            return self.fit_sample(plan, sample, votes, None if gold is None else self.y_of(gold))

    def _fit_gold_alone(self, plan: Models, sample: Sample) -> Model:
        """The label models need a source, so the gold serves as one. Rows without gold are left out."""
        gold = self.no_gold(len(sample)) if sample.training_gold is None else sample.training_gold
        rows = np.flatnonzero(has_gold(gold))
        source = pd.Categorical.from_codes(np.zeros(len(rows), int), [GOLD_SOURCE])
        votes = self.votes_of(range(len(rows)), source, gold[rows].tolist(), len(rows))
        return self.fit_sample(plan, sample[rows], votes, self.y_of(gold[rows]))


def lists_by_row(rows: np.ndarray, values: pa.Array, size: int) -> pa.Array:
    """A list of values for each of ``size`` rows. ``rows`` ascend, and give the row of each value."""
    return pa.ListArray.from_arrays(np.searchsorted(rows, np.arange(size + 1)).astype(np.int32), values)


def _readers(parts: Sequence[Part], names: Sequence[str], rows: int) -> Readers:
    sources, read = np.divmod(np.concatenate([np.empty(0, np.int64), *(part.keys for part in parts)]), 2**32)
    order = np.lexsort([sources, read])
    readers = np.array(names, object)[sources[order]].tolist()
    cuts = np.searchsorted(read[order], np.arange(rows + 1)).tolist()
    return [tuple(readers[cuts[row] : cuts[row + 1]]) for row in range(rows)]


@contextmanager
def _sample_blamed(votes: LongVotes, voted: VotedPartitions | None) -> Iterator[None]:
    """A fit tells the user to mend a source or label without votes, which is wrong if only the sample lacks them."""
    everywhere = set[Any]() if voted is None else set[Any]().union(*voted.map(_voting))
    missed = sorted(everywhere - _voting(votes), key=str)
    if not missed:
        yield
        return
    warn(f"{listing(missed)} have votes, but none in the sample that the models learn from. Raise --sample-size.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({'|'.join(re.escape(repr(name)) for name in missed)})", WeaklabelWarning)
        yield


def _voting(votes: LongVotes, gold: np.ndarray | None = None) -> set[Any]:
    """The sources that vote, and the labels that are voted for."""
    frame = votes.frame
    labels = frame["label"][frame["present"].astype(bool)] if "present" in frame else frame["label"]
    return {*frame["source"].unique().tolist(), *labels.unique().tolist()}
