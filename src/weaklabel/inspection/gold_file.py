"""The rows to label next, as a table or as Label Studio tasks, and the gold that comes back.

A line carries its row's position and a checksum of its cells. The checksum is of the data's cells, not the file's,
which a spreadsheet may have reformatted. If the row is no longer in its place, it is looked for by that checksum, then
by its content, and last by its id.
"""

import hashlib
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.inspection.case import Case
from weaklabel.io.tables.columns import matching
from weaklabel.io.tables.files import read_table, write_table
from weaklabel.pipeline.label_studio import read_tasks
from weaklabel.pipeline.partitions import Partitions, Table, select, take_rows
from weaklabel.pipeline.voting import Ballot, Voted
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, match_key

_OWN = _ROW, _GOLD, _CHECK, _TEXT = "row", "gold", "row_check", "row_text"
_MOST_COLUMNS = 30
_LEAST_LIKENESS = 0.8  # between the words of a row before and after an edit
_SHORT_CHECK = 9  # characters in the checksums that release 0.1 wrote, with which today's begin
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|index|unnamed: \d+)|.*[a-z]I[dD]|")


def is_label_studio(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def write_rows_to_label(case: Case, rows: np.ndarray, numbers: np.ndarray, path: Path) -> str:
    """Write these rows, which the data numbers ``numbers[rows]``. Returns what the user needs to know, if anything."""
    assert case.table is not None
    names = [name for name in case.table.columns if not matching(name, _OWN) and name != case.gold_holder]
    content = [name for name in names if case.content is not None and matching(name, case.content.columns)]
    ids = [name for name in names if _is_id(name, case.id_column)]
    table = case.table.iloc[rows][list(dict.fromkeys([*ids, *content, *names]))[:_MOST_COLUMNS]]
    cells = {name: list(map(_text, table[name].tolist())) for name in table}
    checks = list(map(_checksum, _keys(table)))
    if not is_label_studio(path):
        # The model's label is left out, as it would sway whoever fills in the gold.
        texts = {_GOLD: [""] * len(rows), **cells, _CHECK: checks}
        columns = {name: pa.array(column, pa.string()) for name, column in texts.items()}
        write_table([pa.table({_ROW: numbers[rows], **columns})], path)
        return ""
    shown = [name for name in cells if name in content] or list(cells)
    field = shown[0] if shown == ["text"] else _TEXT
    lines = pd.DataFrame({_ROW: numbers[rows], **cells, _CHECK: checks}).to_dict("records")
    if field == _TEXT:  # a labelling configuration cannot name every column, so one field holds them all
        for line in lines:
            line[_TEXT] = "\n".join(f"{name}: {line[name]}" for name in shown)
    tasks = [_task(line, case.labels.proba[row], case.votes.classes) for line, row in zip(lines, rows, strict=True)]
    path.write_text(json.dumps(tasks, indent=1), "ascii")
    return (
        "In Label Studio, import the tasks into a project with this labelling configuration. Then export it as JSON, "
        f"and pass that file to --gold-file.\n\n{_configuration(field, case.votes.classes)}"
    )


def _task(data: dict, proba: np.ndarray, classes: Classes) -> dict:
    choice = {"choices": [str(classes[proba.argmax()])]}
    result = {"from_name": "label", "to_name": "text", "type": "choices", "value": choice}
    prediction = {"model_version": "weaklabel", "score": round(float(proba.max()), 4), "result": [result]}
    return {"data": data, "predictions": [prediction]}


def _configuration(field: str, classes: Classes) -> str:
    values = (
        "".join(char if char.isprintable() else f"&#{ord(char)};" for char in quoteattr(str(name))) for name in classes
    )
    return "\n".join(
        [
            "<View>",
            f'  <Text name="text" value="${field}"/>',
            '  <Choices name="label" toName="text" choice="single">',
            *(f"    <Choice value={value}/>" for value in values),
            "  </Choices>",
            "</View>",
        ]
    )


def check_unfilled(path: Path) -> None:
    """Refuse to write over labels that someone has filled in."""
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        if is_label_studio(path):
            tasks = json.loads(path.read_bytes())
            filled = not all(set(task) == {"data", "predictions"} and _CHECK in task["data"] for task in tasks)
        else:
            filled = any(map(match_key, select(read_table([path]), [_GOLD])[_GOLD]))
    except (ValueError, TypeError):
        filled = True
    if filled:
        raise WeaklabelError(f"--to-label {path} exists and may hold labels that were filled in. Choose another name.")


def with_gold_files(voted: Voted, paths: Sequence[Path], encoding: str, gold_column: str | None) -> tuple[Voted, bool]:
    """Add the files' gold to the ballots. It takes the place of a gold column's value on the same row.

    Also returns whether a file is from release 0.1, which chose its rows rather than drawing them.
    """
    partitions = voted.partitions
    (classes,) = partitions.workers.gather(_classes, voted.ballots[:1])
    sheets = [_read(path, classes, partitions, encoding, gold_column) for path in paths]
    given = pd.concat([_placed(sheet, partitions) for sheet in sheets]).drop_duplicates([_ROW, _GOLD])
    if len(clashes := given[given.duplicated(_ROW, keep=False)].sort_values(_ROW, kind="stable")):
        files = " and ".join(dict.fromkeys(clashes["file"][:2]))
        raise WeaklabelError(f"Row {clashes[_ROW].iloc[0]} has two different gold labels in {files}. Keep one.")
    rows, codes = given[_ROW].to_numpy(), given[_GOLD].to_numpy()
    parts = [(positions, codes[at]) for at, positions in _by_partition(rows, partitions)]
    ballots = partitions.workers.keep(_add_gold, voted.ballots, parts)
    was_chosen = any(len(marks.check) == _SHORT_CHECK for sheet in sheets for marks in sheet.marks)
    return replace(voted, ballots=ballots, gold_sizes=list(partitions.workers.gather(_gold_size, ballots))), was_chosen


class _Marks(NamedTuple):
    """What tells a row apart, the surest first. Each is "" if there is nothing to go by."""

    check: str
    content: str
    id: str


@dataclass(frozen=True)
class _Sheet:
    """A file's lines, the unfilled ones too, as they show whether the data's ids have kept their meaning."""

    path: Path
    columns: list[str]  # those that the data has too, as it spells them
    gold: np.ndarray
    positions: np.ndarray  # NaN where there is none
    marks: list[_Marks]


def _read(path: Path, classes: Classes, partitions: Partitions, encoding: str, gold_column: str | None) -> _Sheet:
    if is_label_studio(path):
        table = _annotated_tasks(path, classes)
    else:
        try:
            table = read_table([path])  # it was written as UTF-8, whatever the data's encoding
        except WeaklabelError:
            table = read_table([path], encoding=encoding)
    answers = [name for wanted in (_GOLD, gold_column or _GOLD) for name in matching(wanted, table.column_names)]
    shown = [name for name in table.column_names if not matching(name, [*_OWN, *answers])]
    shared = sorted(name for name in partitions.columns if matching(name, shown))
    if not answers or not shared:
        lack = "column that the data has too, such as an id or the text" if answers else f"column {_GOLD!r}"
        raise WeaklabelError(f"{path} is not a file that --to-label wrote, and has no {lack}.")
    own = select(table, [answers[0], *(name for name in (_ROW, _CHECK) if matching(name, table.column_names))])
    own = own.astype(object).reindex(columns=[answers[0], _ROW, _CHECK])
    gold = ClassCoder(classes).encode(own[answers[0]], lambda at: f"{path}, the gold of its entry {at + 1}")
    if (gold == ABSTAIN).all():
        remedy = (
            "Submit annotations, and export" if is_label_studio(path) else f"Fill in its column {_GOLD!r}, and save"
        )
        raise WeaklabelError(f"{path} holds no gold. {remedy} it.")
    checks = map(match_key, own[_CHECK])
    marks = [line._replace(check=next(checks)) for line in _marks(select(table, shared), partitions.id_column)]
    return _Sheet(path, shared, gold, pd.to_numeric(own[_ROW], errors="coerce").to_numpy(float), marks)


def _annotated_tasks(path: Path, classes: Classes) -> pa.Table:
    """A Label Studio export as a table of its tasks' data, with the gold that their annotations give."""
    tasks, coder, gold, tied = read_tasks([path], classes=classes), ClassCoder(classes), [], 0
    for task in tasks:
        answers = [each for each in task.annotations if each.label is not None]
        labels = [each.label for each in answers if each.ground_truth] or [each.label for each in answers]
        if strays := [label for label in labels if coder.code(label) is None]:
            raise coder.rejection(strays[0], f"{path}, task {task.id}")
        ranked = Counter(code for code in map(coder.code, labels) if code != ABSTAIN).most_common(2)
        is_tied = len(ranked) == 2 and ranked[0][1] == ranked[1][1]
        gold.append(str(classes[ranked[0][0] or 0]) if ranked and not is_tied else "")
        tied += is_tied
    if tied:
        warn(f"The annotators are evenly split on {tied:,} of the tasks in {path}, which therefore give no gold.")
    names = dict.fromkeys(name for task in tasks for name in task.data if not matching(name, [_GOLD]))
    cells = {name: [_text(task.data.get(name)) for task in tasks] for name in names}
    return pa.table({name: pa.array(column, pa.string()) for name, column in (cells | {_GOLD: gold}).items()})


def _text(cell: Any) -> str:
    return str(cell) if match_key(cell) else ""


def _keys(table: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """Each row's cells, in the order of their columns' names, and alike whatever type they were read as."""
    columns = [map(match_key, table[name].tolist()) for name in sorted(table.columns)]
    return zip(*columns, strict=True) if columns else iter([()] * len(table))


def _checksum(cells: Sequence[str]) -> str:
    line = "\0".join(cells).encode(errors="replace")
    return f"x{zlib.crc32(line):08x}{hashlib.sha256(line).hexdigest()[:8]}"  # the letter keeps it text in a spreadsheet


def _is_id(name: str, id_column: str | None) -> bool:
    return name == id_column or bool(_ID.fullmatch(name.strip()))


def _marks(table: pd.DataFrame, id_column: str | None) -> Iterator[_Marks]:
    is_id = [_is_id(name, id_column) for name in sorted(table.columns)]
    for cells in _keys(table):
        # A spreadsheet drops a number's leading zeros, and may change line ends.
        plain = [(cell.lstrip("0") or "0") if cell.isdecimal() else " ".join(cell.split()) for cell in cells]
        content, ids = ([cell for cell, kind in zip(plain, is_id, strict=True) if kind == of] for of in (False, True))
        yield _Marks(_checksum(cells), *("\0".join(part) if any(part) else "" for part in (content, ids)))


def _placed(sheet: _Sheet, partitions: Partitions) -> pd.DataFrame:
    """The row of the data, the gold code and the file of each filled line."""
    filled = sheet.gold != ABSTAIN
    rows = _rows_in_place(sheet, partitions)
    if (rows[filled] < 0).any():
        rows = _rows_searched(sheet, partitions, rows)
    lost = np.flatnonzero(filled & (rows < 0))
    if len(lost) == filled.sum():
        raise WeaklabelError(
            f"None of the rows with gold in {sheet.path} is in the data, going by {listing(sheet.columns)}. "
            "Use the data that it was written from or, if a column has changed since, delete that column from the file."
        )
    if len(lost):
        warn(
            f"{len(lost):,} of the {filled.sum():,} rows with gold in {sheet.path} have changed or left the data, "
            f"so their gold is not used. The first is its entry {lost[0] + 1}."
        )
    return pd.DataFrame({_ROW: rows, _GOLD: sheet.gold, "file": str(sheet.path)})[filled & (rows >= 0)]


def _rows_in_place(sheet: _Sheet, partitions: Partitions) -> np.ndarray:
    """Each line's own position if that row still has its checksum, and otherwise -1."""
    rows = np.where((sheet.positions >= 0) & (sheet.positions < partitions.rows), sheet.positions, -1).astype(int)
    parts = _by_partition(rows, partitions)
    found = partitions.workers.gather(partial(_checksums_at, sheet.columns), partitions.tables, [at for _, at in parts])
    for (lines, _), checks in zip(parts, found, strict=True):
        for line, check in zip(lines, checks, strict=True):
            if sheet.marks[line].check not in (check, check[:_SHORT_CHECK]):
                rows[line] = -1
    return rows


def _rows_searched(sheet: _Sheet, partitions: Partitions, in_place: np.ndarray) -> np.ndarray:
    """Look through all the data for the lines that are not in their place."""
    wanted = {(kind, mark) for marks in sheet.marks for kind, mark in enumerate(marks) if mark}
    hits: dict[tuple[int, str], set[int]] = defaultdict(set)
    contents: dict[int, str] = {}
    search = partial(_hits, sheet.columns, partitions.id_column, wanted)
    for row, keys, content in chain(*partitions.workers.gather(search, partitions.tables, partitions.starts)):
        contents[row] = content
        for key in keys:
            hits[key].add(row)
    by_check, by_content, by_id = ([hits[kind, marks[kind]] for marks in sheet.marks] for kind in range(3))
    alike = [
        check & content or check or content & ids or content  # rows with the same content differ by their ids
        for check, content, ids in zip(by_check, by_content, by_id, strict=True)
    ]
    rows, taken = in_place.copy(), set(in_place.tolist())
    for line, is_named in enumerate(_named_by_id(sheet, by_id, alike, contents)):
        if rows[line] < 0 and (found := by_id[line] if is_named else alike[line]):
            rows[line] = min(found - taken or found)
            taken.add(rows[line])
    return rows


def _named_by_id(sheet: _Sheet, by_id: list[set[int]], alike: list[set[int]], contents: dict[int, str]) -> np.ndarray:
    """The lines whose id can be believed. Ids may have been dealt anew, or be those of another table.

    All can if every row that was found otherwise has kept its id. Failing that, those can whose row reads much as it
    did, provided that most do.
    """
    named = np.array([len(rows) == 1 for rows in by_id])
    kept = [bool(rows & ids) for rows, ids in zip(alike, by_id, strict=True) if rows]
    if kept and all(kept) and all(len(rows) <= 1 for rows in by_id):
        return named
    for line in np.flatnonzero(named):
        before, now = sheet.marks[line].content, contents[min(by_id[line])]
        is_close = SequenceMatcher(None, before.split(), now.split()).ratio() >= _LEAST_LIKENESS
        named[line] = before == now or is_close
    return named & (2 * named.sum() > sum(map(bool, by_id)))


def _hits(columns: list[str], id_column: str | None, wanted: set, table: Table, start: int) -> list[tuple]:
    """Each row that has some of the wanted marks, with those marks and its content."""
    return [
        (row, keys, marks.content)
        for row, marks in enumerate(_marks(select(table, columns), id_column), start)
        if (keys := wanted & {*enumerate(marks), (0, marks.check[:_SHORT_CHECK])})
    ]


def _by_partition(rows: np.ndarray, partitions: Partitions) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each partition, which of the rows are in it, and their positions there."""
    spans = zip(partitions.starts, partitions.sizes, strict=True)
    inside = ((np.flatnonzero((rows >= start) & (rows < start + size)), start) for start, size in spans)
    return [(at, rows[at] - start) for at, start in inside]


def _checksums_at(columns: list[str], table: Table, positions: np.ndarray) -> list[str]:
    return list(map(_checksum, _keys(take_rows(table, positions)[columns])))


def _add_gold(ballot: Ballot, given: tuple[np.ndarray, np.ndarray]) -> Ballot:
    gold = np.full(len(ballot.votes), ABSTAIN, np.int16) if ballot.gold is None else ballot.gold.copy()
    gold[given[0]] = given[1]
    return replace(ballot, gold=gold)


def _classes(ballot: Ballot) -> Classes:
    return ballot.votes.classes


def _gold_size(ballot: Ballot) -> int:
    return int(np.count_nonzero(ballot.gold != ABSTAIN))
