"""Each task's votes, gold and output as *marks*, so that one analysis serves both.

A mark is a line of ``row``, ``start``, ``end`` and ``code``: a label on a span or, from 0 to 0, on a whole row.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.pipeline.tasks.estimator import TaskModels
from weaklabel.pipeline.voting import Sample, has_gold
from weaklabel.tasks.tagging.candidates import find_candidates
from weaklabel.tasks.tagging.chain import within
from weaklabel.tasks.tagging.scoring import majority_vote

MARK = ["row", "start", "end", "code"]
_LEAST_LISTED = 0.05  # the probability below which a label that is not given is no close call


def among(marks: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Whether each mark is one of the others."""
    return marks[MARK].merge(others[MARK].drop_duplicates(), "left", indicator=True)["_merge"].eq("both").to_numpy()


class Reading(ABC):
    """Some rows with their votes, as one fit reads them."""

    noun: ClassVar[str]  # for a mark
    learner: ClassVar[str]

    def __init__(self, models: TaskModels, sample: Sample) -> None:
        self.models, self.sample, self.classes = models, sample, models.task.classes
        self.label_model: Any = models.model.label_model_ if models.columns else models.model
        self.sources = pd.Index([*self.label_model.sources_, *sample.votes.sources], name="source").unique()
        self.shape = len(sample.votes), len(self.classes)

    @property
    @abstractmethod
    def votes(self) -> pd.DataFrame:
        """Distinct marks, each with the position of its ``source``, and whether the vote is that it is ``present``."""

    @property
    @abstractmethod
    def read(self) -> sparse.csr_array:
        """(rows, sources): the rows that a source answers for, if it is one that can say "absent"."""

    @abstractmethod
    def gold(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The true marks, and as (rows, labels) where gold would have any that are true."""

    @abstractmethod
    def clashes(self, claims: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that cannot both be right, each once. ``claims`` are distinct and sorted, and have ``present``."""

    @abstractmethod
    def majority(self) -> pd.DataFrame: ...

    @abstractmethod
    def weighed(self) -> pd.DataFrame:
        """The final marks, which are ``kept``, and the others that had a chance; with their ``probability``."""

    @abstractmethod
    def _kept(self, scores: Any) -> pd.DataFrame: ...

    @cached_property
    def scores(self) -> Any:
        return self.models.scores(self.sample.table, self.sample.votes)

    def alone(self) -> pd.DataFrame:
        """The marks of the classifier or tagger, without votes."""
        return self._kept(self.models.scores(self.sample.table, None))

    def by_method(self) -> dict[str, pd.DataFrame]:
        """The marks that each method gives."""
        by_votes = self.models.task.scores(self.label_model, self.sample.table, [], self.sample.votes)
        marks = {"majority vote": self.majority(), "label model": self._kept(by_votes)}
        if self.models.columns:
            marks |= {"final labels": self._kept(self.scores), self.learner: self.alone()}
        return marks

    def _coded(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(code=pd.Index(self.classes, dtype=object).get_indexer(frame["label"].astype(object)))


class LabelReading(Reading):
    noun, learner = "label", "classifier"

    @cached_property
    def votes(self) -> pd.DataFrame:
        """With each vote's ``weight``, and with the votes against that a list implies."""
        frame = self._coded(self.label_model.evidence(self.sample.votes.frame, self.shape[0]))
        frame = frame.assign(start=0, end=0, source=self.sources.get_indexer(frame["source"]))
        return frame[[*MARK, "source", "present", "weight"]].astype({"present": bool})

    @cached_property
    def read(self) -> sparse.csr_array:
        sides = self.votes.groupby(["source", "code"])["present"].nunique()
        own = self.votes[self.votes["source"].isin(sides[sides == 2].index.get_level_values(0))]
        return sparse.csr_array((np.ones(len(own), bool), (own.row, own.source)), (self.shape[0], len(self.sources)))

    def gold(self) -> tuple[pd.DataFrame, np.ndarray]:
        gold = np.full(self.shape[0], None) if self.sample.gold is None else self.sample.gold
        cells = self.models.task.gold_of(gold).to_numpy(float, na_value=np.nan)
        return _cells(cells == 1), ~np.isnan(cells)

    def clashes(self, claims: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        second = np.flatnonzero(claims.duplicated(MARK))
        return second - 1, second

    def majority(self) -> pd.DataFrame:
        lead = np.zeros(self.shape, int)
        np.add.at(lead, (self.votes["row"], self.votes["code"]), np.where(self.votes["present"], 1, -1))
        return _cells(lead > 0)

    def weighed(self) -> pd.DataFrame:
        probability = self.scores[is_listed := self.scores >= _LEAST_LISTED]
        return _cells(is_listed).assign(probability=probability, kept=probability >= 0.5)

    def _kept(self, scores: np.ndarray) -> pd.DataFrame:
        return _cells(scores >= 0.5)


def _cells(is_marked: np.ndarray) -> pd.DataFrame:
    row, code = np.nonzero(is_marked)
    return pd.DataFrame({"row": row, "start": 0, "end": 0, "code": code}, dtype=np.int64)


class SpanReading(Reading):
    noun, learner = "span", "tagger"

    @cached_property
    def texts(self) -> list[str]:
        return list(self.models.task.texts(self.sample.table))

    @property
    def _input(self) -> tuple[Any, Any, Any]:
        return self.texts, self.sample.votes.frame, self.sample.votes.seen_by

    @cached_property
    def _candidates(self) -> Any:
        return find_candidates(self.label_model.matched(*self._input))

    @cached_property
    def votes(self) -> pd.DataFrame:
        candidate, source, code = self._candidates.marks.T
        source = self.sources.get_indexer(self._candidates.marked.sources)[source]
        frame = pd.DataFrame(self._candidates.offsets[candidate], columns=MARK[:3], dtype=np.int64)
        return frame.assign(code=code, source=source, present=True)

    @cached_property
    def read(self) -> sparse.csr_array:
        row, source = self._candidates.marked.read.nonzero()
        source = self.sources.get_indexer(self._candidates.marked.sources)[source]
        own = self.votes[self.votes["source"].isin(source)]
        places = np.append(row, own["row"]), np.append(source, own["source"])
        return sparse.csr_array((np.ones(len(places[0]), bool), places), (self.shape[0], len(self.sources)))

    def gold(self) -> tuple[pd.DataFrame, np.ndarray]:
        """A span loses the spaces at its ends, as the votes' do."""
        gold, lines = np.full(self.shape[0], None) if self.sample.gold is None else self.sample.gold, []
        for row in np.flatnonzero(known := has_gold(gold)):
            for start, end, label in gold[row]:
                words = self.texts[row][start:end]
                lines.append((row, end - len(words.lstrip()), start + len(words.rstrip()), self.classes.index(label)))
        marks = pd.DataFrame(lines, columns=MARK, dtype=np.int64).query("start < end").drop_duplicates()
        return marks, np.broadcast_to(known[:, None], self.shape)

    def clashes(self, claims: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        before = np.cumsum([0, *map(len, self.texts)])[claims["row"]]
        start, end = (before + claims[side].to_numpy() for side in ("start", "end"))
        return within(np.arange(1, len(claims) + 1), np.searchsorted(start, end))

    def majority(self) -> pd.DataFrame:
        return self._kept(majority_vote(*self._input, self.classes))

    def weighed(self) -> pd.DataFrame:
        spans = self._coded(self.label_model.candidates(*self._input))
        if self.models.columns:
            spans = pd.concat([self._coded(self.scores).assign(kept=True), spans.assign(kept=False)])
        spans = spans[[*MARK, "probability", "kept"]].astype(dict.fromkeys(MARK, np.int64))
        return spans.drop_duplicates(MARK).sort_values(MARK, ignore_index=True)

    def _kept(self, scores: pd.DataFrame) -> pd.DataFrame:
        return self._coded(scores)[MARK].astype(np.int64)
