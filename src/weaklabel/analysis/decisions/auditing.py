"""Rank a table's existing labels by doubt, from its text and any sources: what ``weaklabel audit`` does."""

import warnings
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import clone

from weaklabel.analysis.decisions.excerpts import SHOWN_ROWS, rows_table
from weaklabel.analysis.display.formatting import count_column, counted, decimal_column, names_column, percent_column
from weaklabel.analysis.display.sections import Section, Table
from weaklabel.classifiers.auditing import audit
from weaklabel.errors import WeaklabelError, WeaklabelWarning, listing
from weaklabel.pipeline.driver import fit_voted, models_of, vote_list_columns
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.planning import planned_pipeline, prepare
from weaklabel.pipeline.plans import Opened, Plan, Run
from weaklabel.pipeline.unaccepted import answer_cells
from weaklabel.tables.partitions import Partitions, Progress, check_new_columns
from weaklabel.tasks.base import Task
from weaklabel.votes.annotations import KEY, GoldAnnotations, among, annotations_of
from weaklabel.votes.classes import ClassCoder
from weaklabel.votes.partitioned import PartitionVotes, Sample, draw_sample, hide_gold, voted_in_memory

_FOLDS = 5
_SLIP_RATE = 0.05  # assumed, of true annotations that are left out and of given ones that are false
_LEAST_PROBABILITY = 0.02  # for an annotation that the model does not even propose


@dataclass(frozen=True)
class Audit:
    """The labels of a whole table, with the doubt about each row and what is suggested for it."""

    task: Task
    sample: Sample  # its gold is the labels
    features: list[str]
    doubt: np.ndarray  # NaN on a row without a label
    suggested: pd.DataFrame  # annotations, in order of row

    def new_columns(self) -> dict[str, pa.Array]:
        if self.task.exclusive:
            suggested = self.task.label_array(self.suggested["label"].to_numpy())
        else:
            suggested = pa.array(answer_cells(self.task, self.suggested, len(self.doubt)), pa.string())
        return {"doubt": pa.array(self.doubt, from_pandas=True), "suggested": suggested}

    def sections(self, out: Path) -> list[Section]:
        gold = self.task.gold_annotations(np.asarray(self.sample.gold), self.sample.table)
        ranked = np.argsort(-np.nan_to_num(self.doubt, nan=-1), kind="stable")[: gold.known.sum()]
        answers = {"Label": gold.annotations, "Suggested": self.suggested}
        shown = pa.table({name: self.sample.table[name].astype(str) for name in self._shown_columns()})
        doubts = [decimal_column("Doubt", self.doubt[ranked[:SHOWN_ROWS]])]
        sections = [Section(text=[*self._findings(int(gold.known.sum())), f"Wrote {out}."])]
        if self.task.exclusive:
            sections.append(Section("By class", table=self._by_class(gold.annotations)))
        table = rows_table(self.task, shown, ranked, np.arange(len(self.doubt)), answers, doubts)
        return [*sections, Section("Most doubted", table=table)]

    def _shown_columns(self) -> list[str]:
        names = [self.task.column] if self.task.column else self.features
        return [name for name in names if name in self.sample.table] or list(self.sample.table.columns[:1])

    def _findings(self, labelled: int) -> list[str]:
        evidence = [listing(self.features)] if self.features else []
        if self.sample.votes.sources:
            evidence.append(counted(len(self.sample.votes.sources), "source"))
        lines = [
            f"Checked the labels of {counted(labelled, 'row')} against {' and '.join(evidence)}. None was changed."
        ]
        if self.task.exclusive:
            wrong = np.nansum(self.doubt)
            lines.append(
                f"An estimated {wrong:,.0f} ({wrong / labelled:.1%}) are wrong by chance. Mistakes that follow a "
                "pattern leave no trace, so there may be many more."
            )
        return lines

    def _by_class(self, labels: pd.DataFrame) -> Table:
        classes = len(self.task.classes)
        rows = np.bincount(labels["label"], minlength=classes)
        wrong = np.bincount(labels["label"], self.doubt[labels["row"]], classes)
        order = np.argsort(-wrong, kind="stable")
        columns = [
            names_column("Label", [self.task.classes[label] for label in order]),
            count_column("Rows", rows[order]),
            count_column("Estimated wrong", wrong[order].round()),
            percent_column("Share", (wrong / np.where(rows, rows, np.nan))[order]),
        ]
        return Table(columns, "class")


@dataclass
class _NoReview:
    """An audit takes no gold files, and writes nothing but its table."""

    gold_files: list[Path] = field(default_factory=list)

    def check(self) -> None:
        pass

    def write(self, pipeline: Pipeline, sample: Sample, partitions: Partitions, staged: ExitStack) -> None:
        pass


def audit_files(run: Run, plan: Plan) -> Audit:
    """Write the data with the columns ``doubt`` and ``suggested``. The labels are in the column ``plan.gold``."""
    assert plan.gold is not None
    run = replace(run, out_role="audit")
    if run.layout:
        raise WeaklabelError(f"{run.out} cannot hold the columns of an audit. Write .csv, .jsonl or .parquet instead.")
    rules, task = prepare(run, plan, _NoReview())
    with run.opened(task, plan.gold) as opened:
        partitions, task = opened.partitions, opened.task
        for name in task.gold_columns(plan.gold, partitions.columns):
            partitions.find(name, "--labels: the table has no column")
        check_new_columns(partitions.columns, [run.prefix + name for name in ("doubt", "suggested")])
        if not task.classes:
            task = task.with_classes_of_gold(partitions, plan.gold, run.source_options.abstain)
        pipeline, task = planned_pipeline(plan, rules, replace(opened, task=task))
        opened = replace(opened, task=task)
        sample = draw_sample(opened.vote(pipeline), partitions.rows, 0)
        if not sample.known.any():
            raise WeaklabelError(f"The column {plan.gold!r} holds no labels to audit.")
        run.progress.start("Checking the labels")
        found = _audit(pipeline, task, sample, plan.gold)
        _write(found, opened)
    return found


def _audit(pipeline: Pipeline, task: Task, sample: Sample, column: str) -> Audit:
    table = sample.table.drop(columns=vote_list_columns(pipeline))
    unfit = task.gold_columns(column, list(table.columns))
    features = task.feature_columns(pipeline.feature_columns, table, list(pipeline.sources or ()), unfit)
    if not features:
        raise WeaklabelError("There is no text or other column to check the labels against. Name some with --features.")
    if not task.exclusive:
        candidates = _held_out_candidates(pipeline, task, sample, column)
        doubt = _doubt(candidates, task.gold_annotations(np.asarray(sample.gold), sample.table))
        return Audit(task, sample, features, doubt, candidates[candidates["kept"]])
    inputs, labels = task.inputs(sample.table, features, plain_column=False), task.y_of(np.asarray(sample.gold))
    votes = sample.votes if sample.votes.sources else None
    found = audit(inputs, labels, votes=votes, classes=task.classes, features=pipeline.features)
    suggested = annotations_of(np.arange(len(sample)), ClassCoder(task.classes).encode(found["suggested"], str))
    return Audit(task, sample, features, found["doubt"].to_numpy(float), suggested)


def _held_out_candidates(pipeline: Pipeline, task: Task, sample: Sample, column: str) -> pd.DataFrame:
    """The annotations that each row could have, with their probabilities under a model that never saw its labels."""
    labels = np.asarray(sample.gold)
    folds = np.random.default_rng(0).permutation(len(sample)) % _FOLDS
    parts = []
    for fold in range(_FOLDS):
        rows = np.flatnonzero(folds == fold)
        voted = voted_in_memory(sample.table, PartitionVotes(sample.votes, hide_gold(labels, rows)))
        with warnings.catch_warnings(action="ignore" if fold else "always", category=WeaklabelWarning):
            fitted = clone(pipeline)
            fit_voted(fitted, voted, column, Progress())
        models, part = models_of(fitted), sample[rows]
        found = task.candidates(models, part.table, part.votes, models.scores(part.table, part.votes))
        parts.append(found.assign(row=rows[found["row"]]))
    return pd.concat(parts).sort_values(KEY, ignore_index=True)


def _doubt(candidates: pd.DataFrame, labels: GoldAnnotations) -> np.ndarray:
    """For rows with any number of annotations: the chance that one is missing or false, at the assumed rate of slips.

    A weak model fails to propose many true annotations, so the expected false ones are shared among all that it does.
    """
    missing = candidates[labels.judges(candidates) & ~among(candidates, labels.annotations)]
    left_out = _SLIP_RATE * missing["probability"]
    is_missing = left_out / (left_out + 1 - missing["probability"])
    given = labels.annotations[KEY].merge(candidates, "left", on=KEY)
    odds_against = 1 / given["probability"].fillna(0).clip(lower=_LEAST_PROBABILITY) - 1
    odds_false = _SLIP_RATE * odds_against / max(odds_against.mean(), 1)
    all_right = np.where(labels.known, 1.0, np.nan)
    np.multiply.at(all_right, missing["row"].to_numpy(), 1 - is_missing.to_numpy())
    np.divide.at(all_right, given["row"].to_numpy(), 1 + odds_false.to_numpy())
    return 1 - all_right


def _write(found: Audit, opened: Opened) -> None:
    run, partitions, columns = opened.run, opened.partitions, found.new_columns()
    assert run.out is not None

    def audited(table: pa.Table, start: int) -> tuple[pa.Table, None]:
        for name, values in columns.items():
            table = table.append_column(run.prefix + name, values.slice(start, len(table)))
        return table, None

    partitions.workers.write(run.out, lambda _: None, audited, partitions.tables, partitions.starts)
