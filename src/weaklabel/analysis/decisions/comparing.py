"""Compare the labels of two runs: what changed, and whether gold shows the change to be for the better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.analysis.decisions.excerpts import rows_table
from weaklabel.analysis.decisions.runs import LabelledRun, paired_rows, read_run
from weaklabel.analysis.decisions.scoring import RowScores, paired_difference, row_scores, score_interval
from weaklabel.analysis.display.formatting import count_column, counted, names_column
from weaklabel.analysis.display.sections import Section, Table
from weaklabel.errors import WeaklabelError, warn
from weaklabel.interchange.gold.labels import read_gold_files
from weaklabel.interchange.outputs import check_replaceable, remember_written
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.gold_record import GoldRecord, gold_behind
from weaklabel.sources.cells import is_empty
from weaklabel.tables.columns import matching
from weaklabel.tables.files import InputFiles, write_table
from weaklabel.tables.partitions import in_memory, select
from weaklabel.tables.paths import check_outputs, find_files, format_of
from weaklabel.tasks.base import Task
from weaklabel.votes.annotations import GoldAnnotations, among, rows_with
from weaklabel.votes.classes import match_key
from weaklabel.votes.partitioned import hide_gold

_MOST_CERTAIN_MISTAKES = 0.02  # gold that was copied into a run can differ from today's by a few corrections


@dataclass(frozen=True)
class Comparison:
    """Two runs, cut down to the rows that both have, in the order of the new one."""

    task: Task
    old: LabelledRun
    new: LabelledRun
    row_numbers: np.ndarray  # in the new run's file
    unpaired: tuple[int, int]  # rows that only the old run has, and only the new
    gold: np.ndarray | None = None
    chosen_gold: int = 0  # labels that were left out, since their rows were not drawn at random
    trained_on: Sequence[GoldRecord] = ()  # the gold that the runs' models are known to have learned

    @cached_property
    def annotations(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return _annotations(self.task, self.old), _annotations(self.task, self.new)

    @cached_property
    def differences(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The annotations that only the old run has, and only the new."""
        before, after = self.annotations
        return before[~among(before, after)], after[~among(after, before)]

    @cached_property
    def changed(self) -> np.ndarray:
        lost, gained = self.differences
        return np.flatnonzero(rows_with(lost, len(self.row_numbers)) | rows_with(gained, len(self.row_numbers)))

    def changed_rows(self) -> pa.Table:
        """The new run's changed rows, with both answers side by side at the end."""
        table = self.new.table.take(self.changed)
        for name, run in (("old_label", self.old), ("new_label", self.new)):
            table = table.drop_columns(matching(name, table.column_names))
            table = table.append_column(name, run.table[run.column].take(self.changed))
        return table

    def sections(self) -> list[Section]:
        sections = [self._changes(), self._examples()] if len(self.changed) else [self._changes()]
        return [*sections, self._verdict()]

    def _changes(self) -> Section:
        rows = len(self.row_numbers)
        text = [f"{len(self.changed):,} of {counted(rows, 'row')} changed ({len(self.changed) / rows:.1%})."]
        for run, count in zip((self.old, self.new), self.unpaired, strict=True):
            if count:
                text.append(f"Only {run.path} has {counted(count, 'further row')}, which could not be compared.")
        before, after, lost, gained = (
            np.bincount(annotations["label"], minlength=len(self.task.classes))
            for annotations in (*self.annotations, *self.differences)
        )
        order = np.argsort(-(lost + gained), kind="stable")
        counts = {"Old": before, "New": after, "Lost": lost, "Gained": gained}
        columns = [count_column(heading, values[order]) for heading, values in counts.items()]
        classes = names_column("Class", [self.task.classes[label] for label in order])
        return Section("Changes", text, Table([classes, *columns], "class"))

    def _examples(self) -> Section:
        answers = dict(zip(("Old", "New"), self.annotations, strict=True))
        table = self.new.table.select(self.new.data_columns)
        return Section("Changed rows", table=rows_table(self.task, table, self.changed, self.row_numbers, answers))

    def _verdict(self) -> Section:
        if self.gold is None:
            return Section("Which is better", ["Only gold can tell. Add --gold COLUMN or --gold-file FILE."])
        gold = self.task.gold_annotations(self.gold, self.new.table)
        before, after = self.annotations
        given = _was_given(self.old, before, gold) | _was_given(self.new, after, gold)
        with_gold = np.flatnonzero(gold.known)
        for record in self.trained_on:
            given[with_gold] |= record.seen(self.new.table.take(with_gold))
        gold = gold.without(given)
        if gold.known.any():
            text = _verdict_sentences(self.task, row_scores(before, gold), row_scores(after, gold))
        else:
            text = ["There is no gold that can judge these runs. Keep some random gold out of both, and compare on it."]
        if given.any():
            text.append(
                f"Gold that a run was trained on cannot judge it, so {counted(given.sum(), 'row')} did not count."
            )
        if self.chosen_gold:
            text.append(
                f"Only random gold is a fair judge, so {counted(self.chosen_gold, 'chosen row')} did not count."
            )
        return Section("Which is better", text)


def compare_files(
    old: Path,
    new: Path,
    gold_column: str | None,
    gold_files: Sequence[Path],
    out: Path | None,
    pipelines: Sequence[Pipeline] = (),
) -> Comparison:
    """Compare two outputs, each a file or a folder of parts, and write the changed rows to ``out``.

    The gold that any of the ``pipelines`` learned is left out, as is that of a model which ``predict`` ran here.
    """
    old_files, new_files = (InputFiles(find_files([path]), quotes="standard") for path in (old, new))
    if out is not None:
        format_of(out)
        check_outputs({"--out": out}, [*old_files.files, *new_files.files, *gold_files])
        check_replaceable("--out", out, "changes")
    comparison = compare_runs(read_run(old_files, old), read_run(new_files, new), gold_column, gold_files)
    if any(pipeline._gold_record is None for pipeline in pipelines):
        warn("A model from an earlier release cannot tell which gold it learned from, so none is left out for it.")
    records = [gold_behind(old), gold_behind(new), *(pipeline._gold_record for pipeline in pipelines)]
    comparison = replace(comparison, trained_on=[record for record in records if record is not None])
    if out is not None:
        write_table([comparison.changed_rows()], out)
        if not len(comparison.changed):
            remember_written(out, "changes")
    return comparison


def compare_runs(
    old: LabelledRun, new: LabelledRun, gold_column: str | None = None, gold_files: Sequence[Path] = ()
) -> Comparison:
    """``gold_column`` may be in either run. Gold from the files takes its place on the same row."""
    if old.kind is not new.kind:
        raise WeaklabelError(
            f"{old.path} is for {old.kind.name} and {new.path} for {new.kind.name}. Compare runs of one task."
        )
    old_rows, new_rows = paired_rows(old, new, gold_column)
    unpaired = len(old.table) - len(old_rows), len(new.table) - len(new_rows)
    task = _task(old, new, gold_column)
    gold, chosen = None, 0
    if gold_column is not None:
        run, rows = (old, old_rows) if _only_in(old, new, gold_column) else (new, new_rows)
        gold = task.read_gold_column(run.table, gold_column)[rows]
    if gold_files:
        labels = read_gold_files(
            gold_files, in_memory(new.table.select(new.data_columns)), task, gold_column=gold_column
        )
        whole = task.no_gold(len(new.table))
        if gold is not None:
            whole[new_rows] = gold
        whole[labels.rows] = labels.answers
        gold, chosen = hide_gold(whole, labels.rows[~labels.is_random])[new_rows], int(np.sum(~labels.is_random))
    old, new = replace(old, table=old.table.take(old_rows)), replace(new, table=new.table.take(new_rows))
    return Comparison(task, old, new, new_rows, unpaired, gold, chosen)


def _only_in(run: LabelledRun, other: LabelledRun, column: str) -> bool:
    return bool(matching(column, run.table.column_names)) and not matching(column, other.table.column_names)


def _task(old: LabelledRun, new: LabelledRun, gold_column: str | None) -> Task:
    """With every class that either run has, in the order of the new one's probabilities."""
    task = new.kind().located(in_memory(new.table.select(new.data_columns or [new.column])))
    classes = list(new.probability_columns)
    named = [*old.probability_columns, *(label for run in (new, old) for label, _ in task.tally(run.labels()))]
    if not classes and gold_column is not None and matching(gold_column, new.table.column_names):
        named += [label for label, _ in task.tally(select(new.table, [gold_column])[gold_column])]
    for label in named:
        if not is_empty(label) and match_key(label) not in map(match_key, classes):
            classes.append(str(label))
    return replace(task, classes=tuple(classes))


def _annotations(task: Task, run: LabelledRun) -> pd.DataFrame:
    answers = task.read_cells(run.labels(), task.texts(run.table), lambda row: f"{run.path}, column {run.column!r}")
    return task.gold_annotations(answers, run.table).annotations


def _was_given(run: LabelledRun, labels: pd.DataFrame, gold: GoldAnnotations) -> np.ndarray:
    """The rows whose gold the run copied, as it does with all that it trains on. They are right, and wholly certain."""
    rows, given = np.flatnonzero(gold.known), np.zeros(len(gold.known), bool)
    probabilities = run.probabilities_of_rows(rows)
    if probabilities is None:
        return given
    is_certain = np.array([all(value in (0, 1) for value in values) for values in probabilities], bool)
    right = gold.rows_right(labels)[rows]
    # A row without spans states no probability, so it is taken for given only beside others that are.
    stated = is_certain & np.array(list(map(len, probabilities)), bool)
    if stated.any() and np.mean(~right[stated]) <= _MOST_CERTAIN_MISTAKES:
        given[rows] = is_certain
    return given


def _verdict_sentences(task: Task, before: RowScores, after: RowScores) -> list[str]:
    def scored(scores: RowScores) -> str:
        low, high = score_interval(scores)
        return f"{scores.score:.1%} ({low:.0%}-{high:.0%})"

    difference = paired_difference(before, after)
    if difference.is_beyond_noise:
        verdict = f"The {'new' if difference.value > 0 else 'old'} run is better."
    else:
        verdict = "This gold cannot tell the runs apart."
    return [
        f"On {counted(len(before.right), 'gold row')}, {task.metric} went from {scored(before)} to {scored(after)}.",
        f"The difference is {100 * difference.value:+.1f} points, with a paired 95% interval from "
        f"{100 * difference.low:+.1f} to {100 * difference.high:+.1f}. {verdict}",
    ]
