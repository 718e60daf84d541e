"""One class for each row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.candidates import rule_test
from weaklabel.analysis.case import Case, ClassifierLabels, Labels, lead, open_case
from weaklabel.analysis.explanation import explain
from weaklabel.analysis.origin import Origin
from weaklabel.analysis.steps import next_steps
from weaklabel.analysis.subsets import findings
from weaklabel.analysis.suggestions import advise
from weaklabel.analysis.tables import source_table
from weaklabel.errors import WeaklabelError
from weaklabel.label_models.default import LabelModel
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.voting import Ballot, Voted
from weaklabel.sources.base import coder
from weaklabel.sources.conditions import compile_condition
from weaklabel.sources.rows import as_rows
from weaklabel.sources.rules import Rule
from weaklabel.tables.partitions import Progress, in_memory
from weaklabel.votes.classes import ABSTAIN
from weaklabel.votes.combining import side_by_side
from weaklabel.votes.container import Votes, named_classes, vote_rows, vote_sizes, vote_sources
from weaklabel.workbench.marks import Gold, Mark, marks_of, votes_of
from weaklabel.workbench.tasks.base import Fit, Job, Task, Tip, tips_of

_SUGGESTIONS = 3


class Classification(Task):
    name, metric = "classification", "accuracy"

    def marks(self, votes: Votes) -> pd.DataFrame:
        named = named_classes(votes).tocoo()
        rows, sources, sizes = (
            values[named.row] for values in (vote_rows(votes), vote_sources(votes), vote_sizes(votes))
        )
        return votes_of(rows, named.col, source=sources, weight=1 / sizes)

    def joined(self, parts: Sequence[Votes]) -> Votes:
        if len(parts) == 1:
            return parts[0]
        middle = len(parts) // 2  # by halves, so that no vote is moved once for every source
        return replace(side_by_side(self.joined(parts[:middle]), self.joined(parts[middle:])), lists_silent=True)

    def conflicts(self, votes: pd.DataFrame) -> np.ndarray:
        """No class is named by all the votes of the row."""
        rows, codes = votes["row"].to_numpy(), votes["code"].to_numpy()
        cast = np.bincount(rows, votes["weight"], minlength=1)
        named = sparse.csr_array((np.ones(len(rows)), (rows, codes)), (len(cast), len(self.classes)))
        return (named.max(axis=1).toarray().ravel() < cast - 0.5)[rows]

    def read_gold(self, cell: Any, text: str) -> list[Mark] | None:
        if (code := coder(*self.classes).code(cell)) is None:
            raise coder(*self.classes).rejection(cell, "The gold")
        return None if code == ABSTAIN else [(code, 0, 0)]

    def gold_cell(self, marks: Sequence[Mark]) -> str:
        if len(marks) != 1:
            raise WeaklabelError("A row's gold is one class.")
        return str(self.classes[marks[0][0]])

    def fit_labels(self, job: Job) -> Fit:
        codes = _codes(job.gold)
        names = np.array([*self.classes, None], object)[codes] if job.gold.known.any() else None
        return _fit(Case(Labels(LabelModel(self.classes).fit(job.votes, names), job.votes), codes, None))

    def fit(self, job: Job, progress: Progress) -> Fit:
        codes, known = _codes(job.gold), int(job.gold.known.sum())
        ballot, partitions = (
            Ballot(job.votes, codes if known else None),
            replace(in_memory(job.table), progress=progress),
        )
        pipeline = Pipeline(job.sources, feature_columns=job.features)
        pipeline.fit_voted(Voted(partitions, [ballot], int(job.votes.has_votes.sum()), [known]), job.gold_column)
        progress.start("Looking for advice")
        case = open_case(pipeline, job.table, job.votes)
        case = replace(case, gold=codes, gold_column=job.gold_column, fitted_on_gold=True)
        predicted = _best(case.labels.predicted) if isinstance(case.labels, ClassifierLabels) else None
        return replace(_fit(case), features=pipeline.feature_columns_, predicted=predicted, tips=list(_tips(case)))


TASK = Classification


def _codes(gold: Gold) -> np.ndarray:
    codes = np.full(len(gold.known), ABSTAIN, np.int16)
    codes[gold.marks["row"].to_numpy()] = gold.marks["code"]
    return codes


def _best(proba: np.ndarray) -> pd.DataFrame:
    return marks_of(np.arange(len(proba)), proba.argmax(axis=1), probability=proba.max(axis=1))


def _fit(case: Case) -> Fit:
    judge = case.labels.classifier or case.model
    proba = case.labels.proba.copy()
    proba[case.known] = np.eye(proba.shape[1])[case.gold[case.known]]  # as in the command's output
    return Fit(_best(proba), 1 - lead(proba), judge.accuracy_, partial(_explained, case), list(judge.warnings_))


def _explained(case: Case, row: int) -> pd.DataFrame:
    told = explain(case, row, row)
    names = {"push": f"log odds for {told.label} against {told.rival}", "running": f"{told.label} so far"}
    return told.shown.rename(columns=names)


def _tips(case: Case) -> Iterator[Tip]:
    """The report's steps. Those that edit the rules get all their rows, and the edit."""
    advice = advise(case, _SUGGESTIONS)
    own = list(_edits(case, advice.suggestions))
    for text, rows, _ in advice.disputes:
        own.append(Tip("Settle a dispute", text.partition(": put it in a column")[0], np.array(rows, int)))
    steps = next_steps(case, source_table(case), advice, Origin())
    for step in tips_of(steps):
        yield next((tip for tip in own if step.text.startswith(tip.text)), step)
    yield from _subsets(case)


def _edits(case: Case, suggestions: pd.DataFrame) -> Iterator[Tip]:
    """A new rule's rows are those that the rules before it leave uncovered, as its text counts them."""
    uncovered = ~case.votes.has_votes
    for each in suggestions.to_dict("records"):
        assert case.table is not None
        holds = compile_condition(Rule("test", 0, **each["condition"]).condition)(as_rows(case.table))
        if each["kind"] == "rule":
            yield Tip("Cover more rows", each["text"], np.flatnonzero(holds & uncovered), toml=each["toml"])
            uncovered = uncovered & ~holds
        else:
            rows, _ = case.votes_of(case.votes.sources.index(each["source"]))
            yield Tip("Add an exception", each["text"], rows[holds[rows]], each["source"], each["condition"])


def _subsets(case: Case) -> Iterator[Tip]:
    if isinstance(labels := case.labels, ClassifierLabels):
        subsets = zip(labels.classifier.subsets_, findings(labels.classifier), labels.marks.T, strict=True)
        for subset, finding, inside in subsets:
            if finding.is_shown and finding.source is not None:
                (rows, _), name = case.votes_of(finding.source), case.votes.sources[finding.source]
                # An exception pays only where the source is mostly wrong.
                unless = rule_test(subset.condition) if finding.is_fall and finding.accuracies[0] < 0.5 else None
                title = f"{name} on rows {subset.description}"
                yield Tip(title, finding.text, rows[inside[rows]], name, unless, kind="subset")
