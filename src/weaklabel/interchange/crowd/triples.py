"""Tables with a line for each answer. Beside them, files without answers may list the items."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing
from weaklabel.interchange.crowd.answers import Answers, as_ids
from weaklabel.interchange.crowd.items import check_same_items, item_table
from weaklabel.tables.columns import MissingColumnError, Place, find_column, find_name, locate, matching
from weaklabel.tables.files import InputFiles
from weaklabel.tables.partitions import select
from weaklabel.tasks.base import Task


def wrong_columns(names: Sequence[str]) -> WeaklabelError:
    return WeaklabelError(
        "--triples takes three columns, as in item,worker,answer, or with a file for each source two, as in id,label; "
        f"got {listing(names)}. --task multilabel also takes item,worker,label,present, and --task tagging "
        "item,worker,start,end,label."
    )


def read_triples(
    files: InputFiles, columns: Sequence[str], task: Task, gold: str | None, abstain: Sequence[str]
) -> Answers:
    """``columns`` name the item, the source unless each file is one, and the answer's fields."""
    answering = answering_files(files, columns[1:])
    if len(columns) == 2 and len(answering.files) == 1:
        raise wrong_columns(columns)
    table = read_fields(answering, [*columns, gold])
    item, *others = found = [find_name(name, table.column_names) for name in columns]
    if len(set(found)) != len(found):
        raise wrong_columns(columns)
    ids = item_ids(table, item)
    if len(columns) == 2:
        sources, fields = file_of_each_row(answering), others
        check_same_items(table, item, ids, sources)
    else:
        sources, fields = as_ids(table[others[0]]), others[1:]
    names = list(task.vote_columns) if len(fields) > 1 else ["label"]
    lines = select(table, fields).set_axis(names, axis=1).assign(source=sources)
    rows, distinct = pd.factorize(ids)
    items = item_table(table.drop_columns(others), item, rows, sources, gold, abstain)
    answers = Answers(items, item, lines.assign(row=rows))
    return with_listed_items(answers, pd.Index(distinct), files, answering)


def answering_files(files: InputFiles, names: Sequence[str]) -> InputFiles:
    """The files that have all these columns. The others list the items."""
    if len(files.files) == 1:
        return files
    return files._replace(files=[file for file in files.files if _has_columns(files, file, names)] or files.files)


def _has_columns(files: InputFiles, file: Path, names: Sequence[str]) -> bool:
    """An empty file lists no items either, so it passes."""
    with closing(files.chunks(file)) as chunks:
        first = next(chunks, None)
    return first is None or all(_place(name, first) for name in names)


def _place(name: str, table: pa.Table) -> Place | None:
    try:
        return find_column(name, table.column_names)
    except MissingColumnError:
        return None


def read_fields(files: InputFiles, named: Sequence[str | None]) -> pa.Table:
    """The files' rows. A column that a named path leads into gives way to a column for each of its fields."""
    table = files.table()
    # Arrow cannot take rows from its string views.
    fields = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in table.schema]
    table = table.cast(pa.schema(fields))
    found = (_place(name, table) for name in named if name)
    places = [place for place in found if place and place.path]
    for column in dict.fromkeys(place.column for place in places):
        cells, inside = table[column], [place for place in places if place.column == column]
        for problem in filter(None, (place.problem(cells) for place in inside)):
            raise WeaklabelError(problem)
        names = [place.name for place in inside]
        prefixes = tuple(f"{name}.".casefold() for name in names)
        others = [path for path in inside[0].paths(cells) if not f"{path}.".casefold().startswith(prefixes)]
        for name in dict.fromkeys([*names, *others]):
            table = table.append_column(name, Place(column, name[len(column) + 1 :]).pick(cells))
        table = table.drop_columns([column])
    return table


def item_ids(table: pa.Table, item: str) -> pd.Series:
    ids = as_ids(table[item])
    if ids.isna().any():
        raise WeaklabelError(f"Vote number {np.argmax(ids.isna()) + 1} names no row: its {item!r} is blank.")
    return ids


def file_names(files: Sequence[Path]) -> list[str]:
    """Each file's name without its extensions, or its whole path where those are not distinct."""
    names = [Path(file.name.removesuffix(".gz")).stem for file in files]
    return names if len(set(names)) == len(names) else list(map(str, files))


def file_of_each_row(files: InputFiles) -> pd.Series:
    sizes = [sum(map(len, files.chunks(file))) for file in files.files]
    return pd.Series(np.repeat(np.array(file_names(files.files), object), sizes))


def with_listed_items(answers: Answers, ids: pd.Index, files: InputFiles, answering: InputFiles) -> Answers:
    """Where some of the files hold no answers, their rows are the items, whether or not anybody answered them."""
    listing_files = [file for file in files.files if file not in answering.files]
    if not listing_files:
        return answers
    listed, names = (
        read_fields(files._replace(files=listing_files), [answers.id_column]),
        listing(map(str, listing_files)),
    )
    place, cells = locate(
        listed, answers.id_column, f"{names} holds no answers, so it lists the items, but has no column"
    )
    listed_ids = pd.Index(as_ids(cells))
    if listed_ids.hasnans or listed_ids.has_duplicates:
        row = int(np.argmax(listed_ids.isna() | listed_ids.duplicated()))
        raise WeaklabelError(
            f"{names} lists the items, so each row needs its own {place.column!r}; row {row} has {listed_ids[row]!r}."
        )
    strays = ids.difference(listed_ids)
    if len(strays):
        raise WeaklabelError(f"There are answers about items that are not in {names}: {listing(strays)}.")
    positions = ids.get_indexer(listed_ids)
    for field, column in zip(answers.items.schema, answers.items.columns, strict=True):
        if not matching(field.name, listed.column_names):
            listed = listed.append_column(field, column.take(pa.array(positions, mask=positions < 0)))
    rows = listed_ids.get_indexer(ids)[answers.lines["row"]]
    return Answers(listed, place.column, answers.lines.assign(row=rows))
