"""Tables that already hold votes: a column for each source, or a row for each vote."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.pipeline.frames import Table, select
from weaklabel.pipeline.workers import Partitions
from weaklabel.tables.columns import find_name, matching
from weaklabel.tables.files import warn
from weaklabel.tables.values import as_text
from weaklabel.votes.classes import ClassCoder, Classes, Tally, infer_classes, tally
from weaklabel.votes.container import Votes

_MOST_SLIPS = 0.1  # as a share of the items


def expand_names(patterns: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The columns that names and patterns such as ``lf_*`` stand for."""
    found: list[str] = []
    for pattern in patterns:
        alike = [name for name in columns if fnmatchcase(name.strip().casefold(), pattern.strip().casefold())]
        found += alike if alike and not matching(pattern, columns) else [find_name(pattern, columns)]
    return list(dict.fromkeys(found))


def classes_in(partitions: Partitions, columns: Sequence[str]) -> Classes:
    """The distinct votes in these columns."""
    return infer_classes(partitions.workers.gather(partial(_tally, columns), partitions.tables))


def _tally(columns: Sequence[str], table: Table) -> Tally:
    found = {name: tally(column) for name, column in select(table, columns).items()}
    if crowded := [name for name, values in found.items() if len(values) > 4 * limits.MAX_CLASSES]:
        raise WeaklabelError(f"{listing(crowded)} cannot hold votes: there are thousands of different values.")
    return [entry for counts in found.values() for entry in counts]


def group_triples(
    table: pa.Table, names: Sequence[str], classes: Classes | None, gold: str | None
) -> tuple[pa.Table, Votes]:
    """One row per item, in order of first appearance, and the items' votes.

    An item keeps the columns that are the same on all of its rows. Its gold may stand on any one of them.
    """
    found = [find_name(name, table.column_names) for name in names]
    if len(set(found)) != 3:
        raise WeaklabelError(f"--triples takes three columns, as in item,worker,answer; got {listing(names)}.")
    table = _without_views(table)
    item, source = (_identifiers(table[name]) for name in found[:2])
    votes = Votes.from_triples(pd.DataFrame({0: item, 1: source, 2: select(table, found[2:]).iloc[:, 0]}), classes)
    groups = pd.factorize(item)[0]
    first = np.unique(groups, return_index=True)[1]
    gold = None if gold is None else find_name(gold, table.column_names, "There is no gold column")
    others = [name for name in table.column_names if name not in (*found, gold)]
    wanted = {found[0], gold, *_item_columns(table.select(others), groups, first)}
    kept = [name for name in table.column_names if name in wanted]
    items = table.select(kept).take(first)
    if gold is not None:
        rows = _gold_rows(select(table, [gold])[gold], votes, groups, first)
        items = items.set_column(kept.index(gold), table.schema.field(gold), table[gold].take(rows))
    return items, votes


def _without_views(table: pa.Table) -> pa.Table:
    """Arrow cannot take rows from its string views."""
    fields = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in table.schema]
    return table.cast(pa.schema(fields))


def _identifiers(column: pa.ChunkedArray) -> pd.Series:
    texts = pc.utf8_trim_whitespace(as_text(column))
    return pc.if_else(pc.equal(texts, ""), None, texts).to_pandas()


def _item_columns(table: pa.Table, groups: np.ndarray, first: np.ndarray) -> list[str]:
    """The columns that describe an item and not a vote. A slip on a few items does not change which they are."""
    several_votes = np.count_nonzero(np.bincount(groups) > 1)
    kept, left = list[str](), list[str]()
    for name in table.column_names:
        texts = as_text(table[name]).fill_null("")
        varying = len(np.unique(groups[pc.not_equal(texts, texts.take(first[groups])).to_numpy()]))
        (kept if varying <= _MOST_SLIPS * several_votes else left).append(name)
        if varying and name in kept:
            warn(f"{name!r} differs between the rows of some items ({varying:,}). Each keeps its first row's value.")
    if left:
        warn(f"The output has a row for each item, so it lacks {listing(left)}, which differ from vote to vote.")
    return kept


def warn_of_lookalikes(classes: Classes) -> None:
    """Where the classes are whatever was voted, a slip of the keyboard makes a new one."""
    seen: dict[str, object] = {}
    for name in classes:
        letters = re.sub(r"\W|_", "", unicodedata.normalize("NFKC", str(name)).casefold())
        if any(map(str.isalpha, letters)) and seen.setdefault(letters, name) != name:
            warn(f"{seen[letters]!r} and {name!r} were taken for two classes. --classes shows where a slip is.")


def _gold_rows(gold: pd.Series, votes: Votes, groups: np.ndarray, first: np.ndarray) -> np.ndarray:
    """For each item, a row that holds its gold if any does."""
    codes = ClassCoder(votes.classes).encode(gold, lambda row: f"Column {gold.name!r}, row {row}")
    known, rows = np.flatnonzero(codes >= 0), first.copy()
    rows[groups[known][::-1]] = known[::-1]
    if len(clashes := known[codes[known] != codes[rows[groups[known]]]]):
        item = np.asarray(votes.row_ids)[groups[clashes[0]]]
        raise WeaklabelError(f"Column {gold.name!r} gives the item {item!r} two different gold labels. Keep one.")
    return rows
