"""Read an export as a row for each item, and the items' votes.

Each layout is first read as ``Answers``. One function then turns those into the task's votes, so abstentions, slips and
repeated answers mean the same in all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, suggestion, warn
from weaklabel.interchange.crowd.answers import Answers, natural_order, naturally_sorted
from weaklabel.interchange.crowd.doccano import read_doccano
from weaklabel.interchange.crowd.projects import read_projects
from weaklabel.interchange.crowd.triples import read_triples, wrong_columns
from weaklabel.sources.cells import is_empty
from weaklabel.tables.files import InputFiles
from weaklabel.tables.partitions import Partitions, in_memory
from weaklabel.tasks.base import Task
from weaklabel.tasks.cells import abstains
from weaklabel.votes.classes import match_key
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import has_gold

_TOOLS = {"label-studio": read_projects, "doccano": read_doccano}


@dataclass(frozen=True)
class Export:
    """How some files hold their votes: in named ``columns``, or as a ``tool`` writes them."""

    columns: Sequence[str] = ()  # item, source and label; or item and label, where each file is a source
    repeats: str | None = None  # which of one source's different answers on an item counts: first, last or neither
    tool: str | None = None
    question: str | None = None

    def check(self, task: Task) -> None:
        """Refuse, before anything is read, a layout that this task does not have."""
        if self.tool is None and len(self.columns) not in (2, 3, 2 + len(task.vote_columns)):
            raise wrong_columns(self.columns)
        if self.repeats and not _repeat_key(self, task):
            raise WeaklabelError("A source's lines about one item are taken together here, so leave out --repeats.")


class ExportedItems(NamedTuple):
    """The items in order of first appearance, with their votes."""

    table: pa.Table
    id_column: str
    order: np.ndarray  # that of the ids, in which to fit, so that the order of the answers has no say
    task: Task  # with its classes
    votes: TaskVotes
    gold_column: str | None  # the tool's own gold, which is no random sample

    @property
    def partitions(self) -> Partitions:
        return replace(in_memory(self.table), id_column=self.id_column, order=self.order)


def export_of(triples: Sequence[str] | None, tool: str | None, repeats: str | None) -> Export | None:
    """From the options ``--triples``, ``--from`` and ``--repeats``. None for an ordinary table."""
    if tool is None:
        if triples is None and repeats:
            raise WeaklabelError("--repeats is about the answers in an export, so it needs --triples or --from.")
        return None if triples is None else Export(triples, repeats)
    if triples is not None:
        raise WeaklabelError("--from already says where the votes are, so leave out --triples.")
    name, _, question = tool.partition(":")
    if name not in _TOOLS:
        raise WeaklabelError(f"--from {name} is no known tool. {suggestion(name, _TOOLS)} For others use --triples.")
    return Export((), repeats, name, question or None)


def read_export(
    export: Export,
    files: InputFiles,
    task: Task,
    gold: str | None = None,
    abstain: Sequence[str] = (),
    lenient: bool = False,
) -> ExportedItems:
    """``gold`` names a column, and ``abstain`` more values that are no vote. If ``lenient``, so is any bad answer."""
    export.check(task)
    if export.tool is None:
        answers = read_triples(files, export.columns, task, gold, abstain)
    else:
        answers = _TOOLS[export.tool](files, export.question, task, gold, abstain)
    task = task.located(in_memory(answers.items))
    cells = _cells(answers.lines, task, abstain)
    if not task.classes:
        task = task.with_classes_in([task.tally(cells, lenient)], abstain, one_vote_a_row=True)
    lines = _parsed(answers, cells, task, abstain, lenient)
    lines = _without_repeats(lines, _repeat_key(export, task), export.repeats, answers)
    lines = _one_for_each_pair(lines, task)
    sources = pd.Categorical(lines["source"], naturally_sorted(answers.lines["source"].dropna().unique()))
    votes = task.votes_of(lines["row"].to_numpy(), sources, lines["answer"].to_numpy(), len(answers.items))
    return ExportedItems(answers.items, answers.id_column, natural_order(answers.ids), task, votes, answers.gold_column)


def _repeat_key(export: Export, task: Task) -> list[str]:
    """The columns in which two lines must agree to answer the same question. Without any, a source's lines add up."""
    if task.exclusive or export.tool is not None:
        return ["row", "source"]
    judges_one_label = len(export.columns) > 3 and "present" in task.vote_columns
    return ["row", "source", "label"] if judges_one_label else []


def _cells(lines: pd.DataFrame, task: Task, abstain: Sequence[str]) -> pd.Series:
    """Each line's answer, as one cell would hold it."""
    if len(task.vote_columns) == 1 or not set(task.vote_columns) <= set(lines):
        return lines["label"]
    cells = []
    for vote, is_named in zip(lines[list(task.vote_columns)].to_dict("records"), lines["source"].notna(), strict=True):
        cell = task.cell_of(vote)
        if cell is None and task.has_spans and is_named:
            cell = []  # the source read the text, and marked nothing
        cells.append(None if abstains(vote, abstain) else cell)
    return pd.Series(cells, dtype=object)


def _place(answers: Answers, row: int, source: str) -> str:
    item = answers.items[answers.id_column][int(row)].as_py()
    return f"Source {source!r}, row {row} (item {item!r:.60})"


def _parsed(answers: Answers, cells: pd.Series, task: Task, abstain: Sequence[str], lenient: bool) -> pd.DataFrame:
    """The lines that say something, each with its ``answer``."""
    lines, failures = answers.lines, list[str]()
    rows, sources = lines["row"].to_numpy(), lines["source"].array
    for at in np.flatnonzero(pd.isna(sources)):
        cell = cells.iloc[at]
        if not is_empty(cell) and match_key(cell) not in ("[]", *map(match_key, abstain)):
            raise WeaklabelError(f"Vote number {at + 1} names no source.")
    texts = task.texts(answers.items)
    parsed = task.read_cells(
        cells,
        (texts[row] for row in rows),
        lambda at: _place(answers, rows[at], sources[at]),
        abstain,
        failures if lenient else None,
    )
    if failures:
        warn(f"{len(failures):,} of {len(cells):,} answers cannot be read, and abstain. The first is {failures[0]}")
    return lines.assign(answer=parsed)[has_gold(parsed) & pd.notna(sources)]


def _without_repeats(lines: pd.DataFrame, key: list[str], keep: str | None, answers: Answers) -> pd.DataFrame:
    """One line or none for each question that a source answered. An abstention replaces no answer."""
    if not key:
        return lines
    questions = lines[key].assign(label=lines["label"].map(match_key)) if "label" in key else lines[key]
    repeated = questions.duplicated(keep=False).to_numpy()
    kept, given = ~repeated, lines["answer"].to_numpy()
    positions = np.flatnonzero(repeated)
    for question, members in questions[repeated].groupby(key, sort=False).indices.items():
        same = positions[members]
        if keep == "first" or all(given[at] == given[same[0]] for at in same):
            kept[same[0]] = True
        elif keep == "last":
            kept[same[-1]] = True
        elif keep is None:
            place = ", label ".join([_place(answers, *question[:2]), *map(repr, question[2:])])
            raise WeaklabelError(f"{place} has different answers. Say which to keep: --repeats first, last or neither.")
    return lines[kept]


def _one_for_each_pair(lines: pd.DataFrame, task: Task) -> pd.DataFrame:
    """The lines of one source about one item, taken together."""
    if task.exclusive:
        return lines
    pairs: dict[tuple[int, str], list[object]] = {}
    for row, source, answer in zip(lines["row"].tolist(), lines["source"].tolist(), lines["answer"], strict=True):
        pairs.setdefault((row, source), []).append(answer)
    joined = [(row, source, task.union(answers)) for (row, source), answers in pairs.items()]
    return pd.DataFrame(joined, columns=["row", "source", "answer"])
