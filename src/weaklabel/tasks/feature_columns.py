"""Which columns a classifier learns from, and which only mark regions. Neither may give the answer away."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.base import Source
from weaklabel.sources.rules import ProbabilityColumns, VoteColumn
from weaklabel.tables.columns import find_column, matching, unnested
from weaklabel.tables.partitions import Partitions, select, take_rows
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, is_missing_word, match_key

_INSPECTED = 2_000
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|index|split|fold|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]|")
_ANSWER_NAME = re.compile(r"(?i)(.*[\W_])?(gold|label|truth)([\W_].*)?|y|target|class")
# Words in the name of a column that is written once someone has judged the row, so that new rows will lack it.
_VERDICT_WORDS = re.compile(r"mod|(moderat|annotat|adjudicat|justif)\w*|(reviewer|labell?er|rater|verdict|rationale)s?")
_REMARK_WORDS = re.compile(r"(note|remark|reason|explanation|resolution)s?")
# A gap between two words, or a character of a script that leaves no gaps.
_WORD = r"[^\W\d_][,.!?]?\s+(?=[^\W\d_])|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]"
_PROSE_GAPS = 2
_LEAST_FILLED = 0.8  # of the rows, for a further text to be part of each row rather than a remark on some
_MOST_NAMING = 0.25  # of a further text's cells, that may name a class
_MOST_CATEGORIES, _LEAST_CATEGORY_ROWS = 50, 10


def chosen_columns(
    named: Sequence[str] | str | None,
    sample: pd.DataFrame,
    classes: Classes,
    sources: Iterable[Source] | None,
    gold: Sequence[str] | str | None,
    id_column: str | None = None,
) -> list[str]:
    """The columns that the user ``named``, or else the default ones."""
    gold_columns = [gold] if isinstance(gold, str) else list(gold or ())
    if named is None:
        read, reserved = _columns_read(sources or ()), [*_vote_columns(sources or ()), *gold_columns]
        return _default_columns(unnested(sample, [*read, *reserved]), classes, read, reserved, id_column)
    names = [named] if isinstance(named, str) else list(dict.fromkeys(map(str, named)))
    found = [find_column(name, list(sample.columns)).name for name in names]
    for name in gold_columns:
        if matching(name, found):
            raise WeaklabelError(
                f"The gold column {name!r} cannot be a feature: the classifier would only learn to copy it."
            )
    return names


def category_columns(
    sample: pd.DataFrame, classes: Classes, sources: Iterable[Source], reserved: Sequence[str]
) -> list[str]:
    """The columns with a few values that each many rows share, such as a channel or a language."""
    barred = _spellings([*_vote_columns(sources), *reserved], sample)
    rows, found = _inspected(sample), []
    for name in sample.columns:
        if name in barred or _ID_NAME.fullmatch(name.strip()):
            continue
        values = _filled(rows[name])
        most = min(_MOST_CATEGORIES, len(values) // _LEAST_CATEGORY_ROWS)
        if not 2 <= values.nunique() <= most:
            continue
        # Nobody asked for this column, so one that could be gold, even as 0 and 1, is left out.
        could_be_gold = all(ClassCoder(classes).code(value) is not None for value in values.unique())
        if not (could_be_gold or _is_answer(name, values, classes) or _is_remark(name, values, len(rows), classes)):
            found.append(name)
    return found


def main_text(partitions: Partitions, columns: Sequence[str], purpose: str) -> str:
    """The one of these columns that holds each row's text: the only one, the one named so, or the only running text."""
    if len(columns) == 1 or matching("text", columns):
        return "text" if matching("text", columns) else columns[0]
    take_first = partial(take_rows, positions=np.arange(min(partitions.sizes[0], _INSPECTED)))
    (rows,) = partitions.workers.gather(take_first, partitions.tables[:1])
    found = prose_columns(select(rows, columns))
    if len(found) != 1:
        raise WeaklabelError(
            f"Name the column of text {purpose}, as in --features text, from {listing(found or columns)}."
        )
    return found[0]


def prose_columns(rows: pd.DataFrame) -> list[str]:
    """Those that hold running text. Lists and objects, which a CSV file holds as JSON, do not."""
    filled = {name: _filled(rows[name]) for name in rows}
    return [name for name, cells in filled.items() if _is_prose(cells) and not cells.str.match(r"[\[{]").all()]


def _columns_read(sources: Iterable[Source]) -> list[str]:
    return list(dict.fromkeys(column for source in sources for column in source.columns or ()))


def _vote_columns(sources: Iterable[Source]) -> list[str]:
    return _columns_read(source for source in sources if isinstance(source, VoteColumn | ProbabilityColumns))


def _spellings(names: Iterable[str], sample: pd.DataFrame) -> dict[str, str]:
    """From the table's spelling of each of these columns to the one given."""
    return {column: name for name in names for column in matching(name, sample.columns)}


def _inspected(sample: pd.DataFrame) -> pd.DataFrame:
    return sample.iloc[:: len(sample) // _INSPECTED + 1]


def _default_columns(
    sample: pd.DataFrame, classes: Classes, read: Sequence[str], reserved: Sequence[str], id_column: str | None
) -> list[str]:
    """The columns to learn from, given those that the sources ``read`` and those ``reserved`` for votes and gold.

    Ids, constants and whatever looks like an answer are never used. Where the job is about text, the classifier gets
    the text and what the sources read, so that it does not come to need a table's incidental columns.
    """
    spelling, is_read, barred = (
        _spellings(["text", *read], sample),
        _spellings(read, sample),
        _spellings(reserved, sample),
    )
    rows = _inspected(sample)
    usable, texts = dict[str, pd.Series](), set[str]()
    for name in sample.columns:
        if name in barred:
            continue
        values = _filled(rows[name])
        is_constant = values.nunique() + (len(values) < len(rows)) < 2
        if is_constant or _ID_NAME.fullmatch(name.strip()):
            continue
        if _is_answer(name, values, classes) and (name not in is_read or _ANSWER_NAME.fullmatch(name.strip())):
            continue
        if spelling.get(name) == "text" or _is_prose(values):
            texts.add(name)
        elif name == id_column or (name not in is_read and (_identifies_rows(values) or _is_about_verdict(name))):
            continue
        usable[name] = values
    remarks = {name for name in texts if name not in spelling and _is_remark(name, usable[name], len(rows), classes)}
    if remarks == set(usable):  # with nothing else to read, they must be what the rows are about
        remarks = set()
    texts -= remarks
    is_about_text = bool(texts & set(is_read)) or (bool(texts) and set(is_read) <= set(barred))
    kept = [name for name in usable if name not in remarks and (not is_about_text or name in texts or name in is_read)]
    return [spelling.get(name, name) for name in kept]


def _filled(column: pd.Series) -> pd.Series:
    """The cells that hold one plain value, as text."""
    cells = (cell for cell in column.dropna().tolist() if pd.api.types.is_scalar(cell) and not isinstance(cell, bytes))
    texts = (str(cell).strip() for cell in cells)
    return pd.Series(list(filter(None, texts)), dtype=object)


def _is_prose(values: pd.Series) -> bool:
    return values.head(_INSPECTED // 4).str.count(_WORD).mean() >= _PROSE_GAPS


def _words(name: object) -> list[str]:
    """The words of a name such as ``is_spam``, ``isSpam`` or ``Spam?``."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def _is_about_verdict(name: str, *more: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) for word in _words(name) for pattern in (_VERDICT_WORDS, *more))


def _class_words(classes: Classes) -> list[str]:
    """The classes that are words. Numbers and yes or no turn up everywhere, and so give nothing away."""
    names = (" ".join(_words(name)) for name in classes)
    return [name for name in names if len(name) > 2 and not name.isdecimal() and name not in ("yes", "true", "false")]


def _is_remark(name: str, values: pd.Series, rows: int, classes: Classes) -> bool:
    """Whether a column is about its row's label, as a moderator's note is."""
    if _is_about_verdict(name, _REMARK_WORDS) or len(values) < _LEAST_FILLED * rows:
        return True
    names = "|".join(map(re.escape, _class_words(classes)))
    return bool(names) and values.str.contains(rf"(?i)\b(?:{names})\b").mean() > _MOST_NAMING


def _is_answer(name: str, values: pd.Series, classes: Classes) -> bool:
    """Gold that the user did not name, votes that no source reads, or the output of an earlier run."""
    if f"_{name}".endswith((*(f"_p_{label}" for label in classes), "_has_votes")):
        return True
    distinct = [value for value in values.unique() if not is_missing_word(value)]
    in_words = f" {' '.join(_words(name))} "
    if any(f" {word} " in in_words for word in _class_words(classes)) and not _is_prose(values):
        return True  # such as is_spam or spam_score
    coder = ClassCoder(classes)
    all_are_classes = all(coder.code(value) is not None for value in distinct)
    if _ANSWER_NAME.fullmatch(name.strip()):
        return len(distinct) <= len(classes) + 1 or all_are_classes
    if not all_are_classes:
        return False
    # A column of 0 and 1 is as likely to be an ordinary feature, unless it also abstains.
    keys = set(map(match_key, distinct))
    words = {key for key in map(match_key, classes) if not key.lstrip("-").isdecimal()}
    return str(ABSTAIN) in keys or keys <= words


def _identifies_rows(values: pd.Series) -> bool:
    """A row counter, or codes and timestamps that hardly ever repeat."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    if np.isnan(numbers).mean() > 0.5:
        return values.nunique() > 0.9 * len(values)
    return bool(np.all(np.diff(numbers) > 0) and np.all(numbers == np.round(numbers)))
