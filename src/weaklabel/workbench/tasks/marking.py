"""What multi-label and tagging share: both are fitted by ``TaskPipeline``, and read by ``inspection.tasks``."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from weaklabel.analysis.origin import Origin
from weaklabel.analysis.tasks.case import TaskCase
from weaklabel.analysis.tasks.explanation import explain
from weaklabel.analysis.tasks.steps import next_steps
from weaklabel.analysis.tasks.tables import source_table
from weaklabel.pipeline.tasks.estimator import TaskPipeline
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.voting import Ballot, Voted, draw_sample
from weaklabel.sources.task_sets import TaskVotes
from weaklabel.tables.partitions import Progress, in_memory
from weaklabel.workbench.marks import KEY, Gold, Mark, votes_of
from weaklabel.workbench.tasks.base import Fit, Job, Task, tips_of


class Marking(Task):
    metric = "F1"

    @abstractmethod
    def answer(self, marks: Sequence[Mark]) -> Any:
        """A row's gold as ``pipeline.tasks`` holds it."""

    def marks(self, votes: TaskVotes) -> pd.DataFrame:
        frame = votes.votes
        more = {name: frame[name].to_numpy() for name in ("start", "end", "present") if name in frame}
        return votes_of(frame["row"], frame["label"].cat.codes, **more)

    def joined(self, parts: Sequence[TaskVotes]) -> LongVotes:
        frame = pd.concat([part.votes.drop(columns="source") for part in parts], ignore_index=True)
        frame.insert(1, "source", union_categoricals([part.votes["source"] for part in parts]))
        readers = [part.seen_by for part in parts if part.seen_by is not None]
        seen_by = [tuple(chain(*names)) for names in zip(*readers, strict=True)] if readers else None
        return LongVotes(
            frame.sort_values("row", kind="stable", ignore_index=True), parts[0].rows, self.classes, seen_by
        )

    def fit_labels(self, job: Job) -> Fit:
        return _fit(self._case(job._replace(features=[]), Progress()))

    def fit(self, job: Job, progress: Progress) -> Fit:
        case = self._case(job, progress)
        progress.start("Labelling the rows")
        fit, predicted = _fit(case), case.reading.alone()[KEY] if case.models.columns else None
        progress.start("Looking for advice")
        tips = list(tips_of(next_steps(case, source_table(case), Origin())))
        return replace(fit, features=case.models.columns, predicted=predicted, tips=tips)

    def _case(self, job: Job, progress: Progress) -> TaskCase:
        """On all rows, though the fit may be on a sample."""
        ballot, known = Ballot(job.votes, self._answers(job.gold)), int(job.gold.known.sum())
        partitions = replace(in_memory(job.table), progress=progress)
        voted = Voted(partitions, [ballot], int(job.votes.has_votes.sum()), [known])
        pipeline = TaskPipeline(job.sources, feature_columns=job.features)
        sample = pipeline.fit_voted(voted, job.gold_column).sample
        sample = sample if len(sample.votes) == partitions.rows else draw_sample(voted, partitions.rows, 0)
        return TaskCase(pipeline.models, sample, job.sources, job.gold_column, fitted_on_gold=True)

    def _answers(self, gold: Gold) -> np.ndarray | None:
        by_row: dict[int, list[Mark]] = {row: [] for row in np.flatnonzero(gold.known).tolist()}
        for row, code, start, end in gold.marks[KEY].to_numpy().tolist():
            by_row[row].append((code, start, end))
        answers = np.full(len(gold.known), None, object)
        for row, marks in by_row.items():
            answers[row] = self.answer(marks)
        return answers if by_row else None


def _fit(case: TaskCase) -> Fit:
    """A row is as doubtful as its closest call."""
    weighed, model, doubt = case.weighed, case.reading.label_model, np.zeros(len(case.known))
    np.maximum.at(doubt, weighed["row"].to_numpy(), 1 - np.abs(2 * weighed["probability"].to_numpy() - 1))
    accuracy = pd.Series(model.accuracy_, model.sources_).reindex(case.sample.votes.sources).to_numpy()
    bare = replace(case)  # without what it has cached, which would travel back from the fit's process
    return Fit(case.final[[*KEY, "probability"]], doubt, accuracy, partial(_explained, bare), list(model.warnings_))


def _explained(case: TaskCase, row: int) -> pd.DataFrame:
    return explain(case, row, row).shown
