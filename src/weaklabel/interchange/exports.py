"""What crowd and labelling tools export, as one row for each item and the items' votes.

Each layout is first read as answers (an item, a source and a label each) beside a table of items. One function then
turns the answers into votes, so abstentions, slips and repeats mean the same in all.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError, listing, suggestion, warn
from weaklabel.interchange.label_studio import read_tasks
from weaklabel.pipeline.voting import SourceOptions, gold_codes
from weaklabel.tables.columns import MissingColumnError, Place, find_column, find_name, locate, matching, name_key
from weaklabel.tables.files import InputFiles, no_rows, read_table
from weaklabel.tables.partitions import Partitions, in_memory, select
from weaklabel.tables.values import as_text, typed_table
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, infer_classes, tally
from weaklabel.votes.container import Votes, from_codes, vote_place

_TOOLS = ("label-studio", "doccano")
_LONGEST = {"multilabel": 4, "tagging": 5}  # columns in --triples
_ID_DIGITS = 20  # as many as a 64-bit number has
_MOST_SLIPS = 0.1  # as a share of the items


@dataclass(frozen=True)
class Export:
    """How some files hold their votes."""

    columns: Sequence[str]  # item, source and label; item and label where each file is a source; none for Label Studio
    repeats: str | None = None  # which of one source's different answers on an item counts: first, last or neither
    tool: str | None = None
    question: str | None = None

    def check(self, task: str) -> None:
        if len(self.columns) not in (0, 2, 3, _LONGEST.get(task)):
            raise _not_three_columns(self.columns)


# From the answers and every item's id: the votes, and what gives a table's gold column as codes, -1 where blank.
Counting = Callable[[pd.DataFrame, pd.Series], tuple[Any, Callable[[pa.Table, str], np.ndarray]]]


def export_of(triples: Sequence[str] | None, tool: str | None, repeats: str | None) -> Export | None:
    """From the options ``--triples``, ``--from`` and ``--repeats``. None for an ordinary table."""
    if tool is None:
        if triples is None and repeats:
            raise WeaklabelError("--repeats is about the answers in an export, so it needs --triples or --from.")
        if triples is not None and len(triples) not in range(2, 6):
            raise _not_three_columns(triples)
        return None if triples is None else Export(triples, repeats)
    if triples is not None:
        raise WeaklabelError("--from already says where the votes are, so leave out --triples.")
    name, _, question = tool.partition(":")
    if name not in _TOOLS:
        raise WeaklabelError(f"--from {name} is no known tool. {suggestion(name, _TOOLS)} For others use --triples.")
    return Export(("id", question or "label") if name == "doccano" else (), repeats, name, question or None)


def _not_three_columns(names: Sequence[str]) -> WeaklabelError:
    return WeaklabelError(
        "--triples takes three columns, as in item,worker,answer, or with a file for each source two, as in id,label; "
        f"got {listing(names)}. --task multilabel also takes item,worker,label,present, and --task tagging "
        "item,worker,start,end,label."
    )


def read_export(
    export: Export, source: InputFiles, classes: Classes | None, gold: str | None, options: SourceOptions
) -> tuple[Partitions, Votes]:
    """The items, in order of first appearance, and their votes."""

    def counted(answers: pd.DataFrame, ids: pd.Series) -> tuple[Votes, Any]:
        votes = _votes(answers, ids, classes, export, options)
        return votes, partial(gold_codes, coder=ClassCoder(votes.classes, options.abstain))

    return read_items(export, source, classes, gold, counted)


def read_items(
    export: Export,
    source: InputFiles,
    classes: Classes | None,
    gold: str | None,
    counted: Counting,
    task: str = "classification",
) -> tuple[Partitions, Any]:
    """The items, and what ``counted`` makes of the answers."""
    if export.columns:
        return _read_tables(export, source, gold, counted)
    items, answers = _label_studio(source, classes, export.question, task)
    return _as_partition(items, items.column_names[0]), counted(answers, _ids(items[0]))[0]


def _as_partition(items: pa.Table, id_column: str) -> Partitions:
    return replace(in_memory(items), id_column=id_column, order=_natural_order(_ids(items[id_column])))


def _natural_order(names: Any) -> np.ndarray:
    """item2 comes before item10."""
    texts = pa.array(list(names), pa.large_string())
    padded = pc.replace_substring_regex(texts, "([0-9]+)", "0" * _ID_DIGITS + r"\1")
    keys = pa.table({"number": pc.replace_substring_regex(padded, f"0+([0-9]{{{_ID_DIGITS}}})", r"\1"), "text": texts})
    return pc.sort_indices(keys, [("number", "ascending"), ("text", "ascending")]).to_numpy().astype(np.intp)


def _ids(column: pa.ChunkedArray) -> pd.Series:
    """As text, and missing where blank. A column with gaps often holds its whole numbers as 7.0."""
    texts = pc.utf8_trim_whitespace(as_text(column))
    if pa.types.is_floating(column.type):
        texts = pc.replace_substring_regex(texts, r"\.0$", "")
    return pc.if_else(pc.equal(texts, ""), None, texts).to_pandas()


def _votes(
    answers: pd.DataFrame, ids: pd.Series, classes: Classes | None, export: Export, options: SourceOptions
) -> Votes:
    """``answers`` has the columns item, source and label. ``ids`` names every item."""
    lenient = options.on_error == "abstain"
    if classes is None:
        classes = infer_classes([tally(answers.label, lenient=lenient)], options.abstain, one_vote_a_row=True)
    coder = ClassCoder(classes, options.abstain)
    codes, unknown = coder.read(answers.label)
    if len(unknown):
        item, source, label = answers.iloc[unknown[0]]
        first = coder.rejection(label, vote_place(source, item))
        if not lenient:
            raise WeaklabelError(f"{first} If it means no vote, name it in --abstain, or use --on-error abstain.")
        warn(f"{len(unknown):,} of {len(answers):,} answers are no class, and abstain. The first was from {first}")
    names = source_names(answers)
    rows, sources = pd.Index(ids).get_indexer(answers.item), pd.Index(names).get_indexer(answers.source)
    if len(unnamed := np.flatnonzero((sources < 0) & (codes != ABSTAIN))):
        raise WeaklabelError(f"Vote number {unnamed[0] + 1} names no source.")
    if export.repeats:
        codes = _without_repeats(rows * len(names) + sources, codes, export.repeats)
    remedy = "Say which to keep: --repeats first, last or neither."
    return from_codes(rows, sources, codes, classes, names, ids.to_numpy(), remedy)


def source_names(answers: pd.DataFrame) -> Any:
    names = answers.source.dropna().unique()
    return names[_natural_order(names)]


def warn_of_lookalikes(classes: Classes) -> None:
    """Where the classes are whatever was voted, a slip of the keyboard makes a new one."""
    seen: dict[str, object] = {}
    for name in classes:
        letters = re.sub(r"\W|_", "", name_key(name))
        if any(map(str.isalpha, letters)) and seen.setdefault(letters, name) != name:
            warn(f"{seen[letters]!r} and {name!r} were taken for two classes. --classes shows where a slip is.")


def warn_of_other_tasks(classes: Classes) -> None:
    """Without ``--task``, each different list of labels or spans becomes a class."""
    keys = set(map(name_key, classes))
    for name in map(str, classes):
        if re.match(r"\[\s*[\[({]", name):
            return warn(f"{name[:60]!r} was taken for a class. If the votes are spans, add --task tagging.")
        if len(parts := set(map(name_key, re.split("[;,|]", name)))) > 1 and parts <= keys:
            return warn(f"{name!r} was taken for one class. If a row may have several labels, add --task multilabel.")


def _without_repeats(pairs: np.ndarray, codes: np.ndarray, keep: str) -> np.ndarray:
    """The codes, with one vote or none for each pair of an item and a source. An abstention replaces no vote."""
    voted, settled = codes != ABSTAIN, codes.copy()
    by_pair = pd.Series(codes[voted]).groupby(pairs[voted])
    agreed = by_pair.transform("min") == by_pair.transform("max")
    settled[voted] = np.where(agreed, codes[voted], ABSTAIN if keep == "neither" else by_pair.transform(keep))
    return settled


def _label_studio(
    source: InputFiles, classes: Classes | None, question: str | None, kind: str
) -> tuple[pa.Table, pd.DataFrame]:
    """The tasks' ids and data, and their answers. Tasks that nobody has answered are items too."""
    data: dict[Any, dict[str, Any]] = {}
    answers = []
    for position, task in enumerate(read_tasks(source.files, source.encoding, classes, question, kind), 1):
        item = position if task.id is None else task.id
        if data.setdefault(item, task.data) != task.data:
            raise WeaklabelError(f"Two tasks have the id {item} but different data. Are they of different projects?")
        answers += [(item, given.annotator, given.label) for given in task.annotations]
    if not data:
        raise no_rows(source.files)
    if answers and all(label is None for _, _, label in answers):
        warn("No annotation holds a choice or a rating for its whole task. For spans, add --task tagging.")
    names = list(dict.fromkeys(name for fields in data.values() for name in fields))
    id_column = next(name for name in ("task_" * n + "id" for n in range(len(names) + 1)) if not matching(name, names))
    columns = {name: [fields.get(name) for fields in data.values()] for name in names}
    items = typed_table({id_column: list(data)} | columns)
    ids = dict(zip(data, _ids(items[0]), strict=True))
    answers = [(ids[item], annotator, label) for item, annotator, label in answers]
    return items, pd.DataFrame(answers, columns=["item", "source", "label"], dtype=object)


def _read_tables(export: Export, source: InputFiles, gold: str | None, counted: Counting) -> tuple[Partitions, Any]:
    """Files with a row for each answer. Beside them, files without answers may list the items."""
    item, *answer = export.columns
    answering = source.files
    if len(answering) > 1:
        answering = [file for file in answering if _has_columns(source, file, answer)] or answering
    if len(answer) == 1 and len(answering) == 1 and export.tool is None:
        raise _not_three_columns(export.columns)
    table, answers = _answers(source._replace(files=answering), export.columns, gold)
    item = find_name(item, table.column_names)
    groups, ids = pd.factorize(answers.item)
    if listing_files := [file for file in source.files if file not in answering]:
        listed, ids = _listed_items(source._replace(files=listing_files), item, ids)
        table = table.drop_columns([name for name in table.column_names if matching(name, listed.column_names)])
    votes, coded = counted(answers, pd.Series(ids))
    items = _items(table, groups, answers, gold, coded)
    if not listing_files:
        return _as_partition(items, item), votes
    places = pd.Index(answers.item.unique()).get_indexer(ids)
    for field, column in zip(items.schema, items.columns, strict=True):
        listed = listed.append_column(field, column.take(pa.array(places, mask=places < 0)))
    return _as_partition(listed, find_name(item, listed.column_names)), votes


def _has_columns(source: InputFiles, file: Path, names: Sequence[str]) -> bool:
    """Whether the file has them all. An empty file lists no items either, so it passes."""
    with closing(source.chunks(file)) as chunks:
        first = next(chunks, None)
    return first is None or all(_place(name, first) for name in names)


def _place(name: str, table: pa.Table) -> Place | None:
    try:
        return find_column(name, table.column_names)
    except MissingColumnError:
        return None


def _read(source: InputFiles, named: Sequence[str | None]) -> pa.Table:
    """A column that a named path leads into gives way to a column for each of its fields."""
    table = read_table(source.files, encoding=source.encoding, sheet=source.sheet)
    # Arrow cannot take rows from its string views.
    fields = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in table.schema]
    table = table.cast(pa.schema(fields))
    places = [place for name in filter(None, named) if (place := _place(name, table)) and place.path]
    for column in dict.fromkeys(place.column for place in places):
        cells, inside = table[column], [place for place in places if place.column == column]
        for problem in filter(None, (place.problem(cells) for place in inside)):
            raise WeaklabelError(problem)
        names = [place.name for place in inside]
        others = [
            path
            for path in inside[0].paths(cells)
            if not any(f"{path}.".casefold().startswith(f"{name}.".casefold()) for name in names)
        ]
        for name in dict.fromkeys([*names, *others]):
            table = table.append_column(name, Place(column, name[len(column) + 1 :]).pick(cells))
        table = table.drop_columns([column])
    return table


def _answers(source: InputFiles, columns: Sequence[str], gold: str | None) -> tuple[pa.Table, pd.DataFrame]:
    """The files' rows without their sources and labels, and the answer in each."""
    table = _read(source, [*columns, gold])
    found = [find_name(name, table.column_names) for name in columns]
    if len(set(found)) != len(found):
        raise _not_three_columns(columns)
    items = _ids(table[found[0]])
    if items.isna().any():
        raise WeaklabelError(f"Vote number {np.argmax(items.isna()) + 1} names no row: its {found[0]!r} is blank.")
    sources = _ids(table[found[1]]) if len(found) > 2 else _file_of_each_row(source)
    parts = {4: ["label", "present"], 5: ["start", "end", "label"]}.get(len(found), ["label"])
    answers = select(table, found[-len(parts) :]).set_axis(parts, axis=1)
    return table.drop_columns(found[1:]), pd.DataFrame({"item": items, "source": sources}).join(answers)


def _file_of_each_row(source: InputFiles) -> np.ndarray:
    """A file's name without its extensions, or its whole path where those are not distinct."""
    files = source.files
    names = [Path(file.name.removesuffix(".gz")).stem for file in files]
    sizes = [sum(map(len, source.chunks(file))) for file in files]
    return np.repeat(np.array(names if len(set(names)) == len(names) else list(map(str, files)), object), sizes)


def _listed_items(source: InputFiles, item: str, answered: pd.Index) -> tuple[pa.Table, pd.Index]:
    table, files = _read(source, [item]), listing(map(str, source.files))
    ids = pd.Index(_ids(locate(table, item, f"{files} holds no answers, so it lists the items, but has no column")[1]))
    if ids.hasnans or ids.has_duplicates:
        row = int(np.argmax(ids.isna() | ids.duplicated()))
        raise WeaklabelError(
            f"{files} lists the items, so each row needs its own {item!r}; row {row} has {ids[row]!r}."
        )
    if len(strays := answered.difference(ids)):
        raise WeaklabelError(f"There are answers about items that are not in {files}: {listing(strays)}.")
    return table, ids


def _items(table: pa.Table, groups: np.ndarray, answers: pd.DataFrame, gold: str | None, coded: Any) -> pa.Table:
    """A row for each item, with the columns that describe it. Its gold may stand on any one of its rows."""
    first = np.unique(groups, return_index=True)[1]
    gold = next(iter(matching(gold, table.column_names)), None) if gold else None
    described = _item_columns(table.drop_columns([gold]) if gold else table, groups, first)
    kept = [name for name in table.column_names if name in described or name == gold]
    items = table.select(kept).take(first)
    if gold is None:
        return items
    codes = coded(table, gold)
    known, rows = np.flatnonzero(codes >= 0), first.copy()
    rows[groups[known][::-1]] = known[::-1]
    if len(clashes := known[codes[known] != codes[rows[groups[known]]]]):
        item = answers.item.iloc[clashes[0]]
        raise WeaklabelError(f"Column {gold!r} gives the item {item!r} two different gold labels. Keep one.")
    return items.set_column(kept.index(gold), table.schema.field(gold), table[gold].take(rows))


def _item_columns(table: pa.Table, groups: np.ndarray, first: np.ndarray) -> list[str]:
    """The columns that describe an item and not a vote. A slip on a few items does not change which they are."""
    several_votes = np.count_nonzero(np.bincount(groups) > 1)
    kept, left = list[str](), list[str]()
    for name in table.column_names:
        texts = pc.utf8_trim_whitespace(as_text(table[name]).fill_null(""))
        varying = len(np.unique(groups[pc.not_equal(texts, texts.take(first[groups])).to_numpy()]))
        (kept if varying <= _MOST_SLIPS * several_votes else left).append(name)
        if varying and name in kept:
            warn(f"{name!r} differs between the rows of some items ({varying:,}). Each keeps its first row's value.")
    if left:
        warn(f"The output has a row for each item, so it lacks {listing(left)}, which differ from vote to vote.")
    return kept
