"""From a table with a line for each answer to one with a row for each item."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.sources.cells import is_empty
from weaklabel.tables.columns import matching
from weaklabel.tables.values import as_text
from weaklabel.votes.classes import match_key

_MOST_SLIPS = 0.1  # the share of items on which a column that describes them may still vary
_LEAST_LIKENESS = 0.8  # between two spellings of one sentence
_COMPARED = 500  # characters of each
_BRACKET = re.compile(r"-[LR][RSC]B-")  # as the Penn Treebank spells them


def item_table(
    table: pa.Table, item: str, rows: np.ndarray, sources: pd.Series, gold: str | None, abstain: Sequence[str]
) -> pa.Table:
    """The columns that describe the items. ``rows`` gives each line's item, whose gold may be on any of its lines."""
    first = np.unique(rows, return_index=True)[1]
    gold = next(iter(matching(gold, table.column_names)), None) if gold else None
    source_codes = pd.factorize(sources)[0]
    kept = [
        name
        for name in table.column_names
        if name in (item, gold) or _describes_items(name, _codes(table[name]), rows, first, source_codes)
    ]
    left = [name for name in table.column_names if name not in kept]
    if left:
        warn(f"The output has a row for each item, so it lacks {listing(left)}, which describe votes or their sources.")
    items = table.select(kept).take(first)
    if gold is None:
        return items
    lines = _lines_with_gold(table, item, gold, rows, abstain)
    return items.set_column(kept.index(gold), table.schema.field(gold), table[gold].take(lines))


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    """Equal for equal cells."""
    texts = pc.utf8_trim_whitespace(as_text(column).fill_null(""))
    return texts.combine_chunks().dictionary_encode().indices.to_numpy()


def _describes_items(name: str, codes: np.ndarray, rows: np.ndarray, first: np.ndarray, sources: np.ndarray) -> bool:
    """Whether a column is about the items, and not the votes or the voters. A few slips do not change the answer."""
    has_several_votes = np.bincount(rows) > 1
    varying = np.count_nonzero(np.bincount(rows, codes != codes[first[rows]]))
    # A flag that is nearly always off varies within few items, so only those where it is ever on can tell.
    is_unusual = codes != np.bincount(codes).argmax()
    telling = np.count_nonzero(has_several_votes & (np.bincount(rows, is_unusual) > 0))
    if varying > min(_MOST_SLIPS * has_several_votes.sum(), max(1, _MOST_SLIPS * telling)):
        return False
    if is_unusual.any() and varying == telling and _follows_sources(codes, sources):
        return False
    if varying:
        warn(f"{name!r} differs between the rows of some items ({varying:,}). Each keeps its first row's value.")
    return True


def _follows_sources(codes: np.ndarray, sources: np.ndarray) -> bool:
    """Whether each source has one value throughout, though the sources have several lines each."""
    codes, sources = codes[sources >= 0], sources[sources >= 0]
    first = np.unique(sources, return_index=True)[1]
    return 0 < 2 * len(first) <= len(sources) and bool(np.all(codes == codes[first[sources]]))


def _lines_with_gold(table: pa.Table, item: str, gold: str, rows: np.ndarray, abstain: Sequence[str]) -> np.ndarray:
    """For each item, the line whose cell of gold says most."""
    codes, distinct = pd.factorize(as_text(table[gold]).fill_null("").to_pandas())
    keys = [match_key(cell) for cell in distinct]
    barred = {"", "[]", *map(match_key, abstain)}
    # NA or -1 may be a class, so it goes before a blank. It may also be no gold, so it clashes with nothing.
    ranks = np.array(
        [0 if key in barred else 1 if is_empty(cell) else 2 for cell, key in zip(distinct, keys, strict=True)]
    )
    rank, meaning = ranks[codes], pd.factorize(pd.Series(keys))[0][codes]
    order = np.lexsort([-rank, rows])
    best = order[np.unique(rows[order], return_index=True)[1]]
    clashes = np.flatnonzero((rank == 2) & (meaning != meaning[best[rows]]))
    if len(clashes):
        name = table[item][int(clashes[0])].as_py()
        raise WeaklabelError(f"Column {gold!r} gives the item {name!r} two different gold labels. Keep one.")
    return best


def check_same_items(table: pa.Table, item: str, ids: pd.Series, files: pd.Series) -> None:
    """Where each file is a source, refuse files that know one item under two names, or two under one."""
    text_columns = matching("text", table.column_names)
    if item in text_columns:
        _check_spellings({file: own.tolist() for file, own in ids.groupby(files, sort=False)})
    elif text_columns:
        texts = as_text(table[text_columns[0]]).fill_null("").to_pandas()
        shared = ids.duplicated() & (texts != "")
        first_texts = texts.mask(texts == "").groupby(ids).transform("first")
        changed = np.flatnonzero(shared & (texts != first_texts))
        differing = [at for at in changed if _letters(texts[at]) != _letters(first_texts[at])]
        if len(differing) > _MOST_SLIPS * shared.sum():
            at = differing[0]
            other_file = files[np.argmax(ids == ids[at])]
            raise WeaklabelError(
                f"In {files[at]!r}, the {item} {ids[at]} is another text than in {other_file!r}, "
                f"so the files number their items differently. In --triples, name {text_columns[0]!r} as the item."
            )


def _check_spellings(texts_by_file: dict[str, list[str]]) -> None:
    copies = Counter(text for texts in texts_by_file.values() for text in set(texts))
    commonest = {_letters(text): text for text, _ in reversed(copies.most_common())}
    for file, texts in texts_by_file.items():
        own = set(texts)
        parallel = [others for others in texts_by_file.values() if _are_parallel(texts, others)]
        for at, text in enumerate(texts):
            rivals = [commonest[_letters(text)]] if _letters(text) else []
            rivals += [others[at] for others in parallel if others[at] != text and _alike(text, others[at])]
            for rival in rivals:
                if rival not in own and copies[rival] >= copies[text]:
                    raise WeaklabelError(
                        f"{file!r} has the text {text!r:.80} where other files have {rival!r:.80}, so their "
                        "votes would not meet. Give every file the same tokens, spelt alike."
                    )


def _are_parallel(texts: list[str], others: list[str]) -> bool:
    """Whether two files list the same sentences in the same order, as far as they are spelt alike."""
    if texts is others or len(texts) != len(others):
        return False
    in_place = {text for text, other in zip(texts, others, strict=True) if text == other}
    return bool(in_place) and in_place == set(texts) & set(others)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", _BRACKET.sub("", text)).casefold())


def _alike(first: str, second: str) -> bool:
    return SequenceMatcher(None, first[:_COMPARED], second[:_COMPARED], autojunk=False).ratio() >= _LEAST_LIKENESS
