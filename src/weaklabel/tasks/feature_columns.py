"""Which columns the classifier learns from."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import Source
from weaklabel.sources.rules import ProbabilityColumns, VoteColumn
from weaklabel.tables.columns import find_column, matching, unnested
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, is_missing_word, match_key

_INSPECTED = 2_000
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|index|split|fold|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]|")
_ANSWER_NAME = re.compile(r"(?i)(.*[\W_])?(gold|label|truth)([\W_].*)?|y|target|class")
# A gap between two words, or a character of a script that leaves no gaps.
_WORD = r"[^\W\d_][,.!?]?\s+(?=[^\W\d_])|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]"
_PROSE_GAPS = 2


def chosen_columns(
    named: Sequence[str] | str | None,
    sample: pd.DataFrame,
    classes: Classes,
    sources: Iterable[Source] | None,
    gold: Sequence[str] | str | None,
    id_column: str | None = None,
) -> list[str]:
    """The columns that the user ``named``, or else the default ones."""
    golden = [gold] if isinstance(gold, str) else gold or ()
    if named is None:
        given = [source for source in sources or () if isinstance(source, VoteColumn | ProbabilityColumns)]
        voting = [column for source in given for column in source.columns]
        read = list(dict.fromkeys(column for source in sources or () for column in source.columns or ()))
        reserved = [*voting, *golden]
        return _default_columns(unnested(sample, [*read, *reserved]), classes, read, reserved, id_column)
    names = [named] if isinstance(named, str) else list(dict.fromkeys(map(str, named)))
    columns = list(sample.columns)
    found = [find_column(name, columns).name for name in names]
    if both := [name for name in golden if matching(name, found)]:
        raise WeaklabelError(
            f"The gold column {both[0]!r} cannot be a feature: the classifier would only learn to copy it."
        )
    return names


def prose_columns(rows: pd.DataFrame) -> list[str]:
    """Those that hold running text. Lists and objects, which a CSV file holds as JSON, do not."""
    filled = {name: _filled(rows[name]) for name in rows}
    return [name for name, cells in filled.items() if _is_prose(cells) and not cells.str.match(r"[\[{]").all()]


def _is_prose(values: pd.Series) -> bool:
    return values.str.count(_WORD).mean() >= _PROSE_GAPS


def _default_columns(
    sample: pd.DataFrame, classes: Classes, read: Sequence[str], reserved: Sequence[str], id_column: str | None
) -> list[str]:
    """The columns to learn from, given those that the sources ``read`` and those ``reserved`` for votes and gold.

    Ids, constants and whatever looks like an answer are never used. Where the job is about text, the classifier gets
    the text and what the sources read, so that it does not come to need a table's incidental columns.
    """
    spelling = {column: name for name in ("text", *read) for column in matching(name, sample.columns)}
    is_read = {column for name in read for column in matching(name, sample.columns)}
    barred = {column for name in reserved for column in matching(name, sample.columns)}
    rows = sample.iloc[:: len(sample) // _INSPECTED + 1]
    usable, texts = [], set()
    for name in (name for name in sample.columns if name not in barred):
        values = _filled(rows[name])
        if values.nunique() + (len(values) < len(rows)) < 2 or _ID_NAME.fullmatch(name.strip()):
            continue
        if _is_answer(name, values, classes) and (name not in is_read or _ANSWER_NAME.fullmatch(name.strip())):
            continue
        if spelling.get(name) == "text" or _is_prose(values):
            texts.add(name)
        elif name == id_column or (name not in is_read and _identifies_rows(values)):
            continue
        usable.append(name)
    if texts and (texts & is_read or not is_read - barred):
        usable = [name for name in usable if name in texts or name in is_read]
    return [spelling.get(name, name) for name in usable]


def _filled(column: pd.Series) -> pd.Series:
    """The cells that hold one plain value, as text."""
    cells = (cell for cell in column.dropna().tolist() if pd.api.types.is_scalar(cell) and not isinstance(cell, bytes))
    return pd.Series([text for cell in cells if (text := str(cell).strip())], dtype=object)


def _is_answer(name: str, values: pd.Series, classes: Classes) -> bool:
    """Gold that the user did not name, votes that no source reads, or the output of an earlier run."""
    if f"_{name}".endswith((*(f"_p_{label}" for label in classes), "_has_votes")):
        return True
    coder, distinct = ClassCoder(classes), [value for value in values.unique() if not is_missing_word(value)]
    codes = [coder.code(value) for value in distinct]
    if _ANSWER_NAME.fullmatch(name.strip()):
        return len(distinct) <= len(classes) + 1 or None not in codes
    # A column of 0 and 1 is as likely to be an ordinary feature, unless it also abstains.
    keys, words = (
        set(map(match_key, distinct)),
        {key for key in map(match_key, classes) if not key.lstrip("-").isdecimal()},
    )
    return None not in codes and (str(ABSTAIN) in keys or keys <= words)


def _identifies_rows(values: pd.Series) -> bool:
    """A row counter, or codes and timestamps that hardly ever repeat."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    if np.isnan(numbers).mean() > 0.5:
        return values.nunique() > 0.9 * len(values)
    return bool(np.all(np.diff(numbers) > 0) and np.all(numbers == np.round(numbers)))
