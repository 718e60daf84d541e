"""Checking texts, votes, readers and gold, and turning them into arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.tasks.tagging.chain import within
from weaklabel.votes.classes import as_series, match_key

Gold = Sequence[Iterable[tuple[int, int, Any]] | None]
Texts: TypeAlias = Sequence[str | None] | np.ndarray | pd.Series
SeenBy: TypeAlias = Sequence[Iterable[str] | None] | pd.Series
VOTE_COLUMNS = ["row", "source", "start", "end", "label"]
SPAN_COLUMNS = ["row", "start", "end", "label"]


@dataclass(frozen=True)
class TaggedTexts:
    """Texts, and what is marked in them."""

    texts: list[str]
    classes: tuple[Any, ...]
    sources: tuple[str, ...]
    votes: np.ndarray  # lines of row, start, end, label, source, in order of row
    read: sparse.csr_array  # (rows, sources): whose silence says "no entity"
    gold: np.ndarray  # lines of row, start, end, label, in order of row
    known: np.ndarray  # (rows,): which have gold

    def __getitem__(self, rows: np.ndarray) -> "TaggedTexts":
        def lines(spans: np.ndarray) -> np.ndarray:
            row, line = within(np.searchsorted(spans[:, 0], rows), np.searchsorted(spans[:, 0], rows, "right"))
            return np.column_stack([row, spans[line, 1:]])

        texts, votes, gold = [self.texts[row] for row in rows], lines(self.votes), lines(self.gold)
        return TaggedTexts(texts, self.classes, self.sources, votes, self.read[rows], gold, self.known[rows])


def checked(
    texts: Texts,
    votes: pd.DataFrame,
    seen_by: SeenBy | None,
    gold: Gold | None,
    classes: Iterable[Any] | None,
    sources: Sequence[str] = (),
) -> TaggedTexts:
    """``sources`` come first, and then any others that the votes or ``seen_by`` name."""
    texts, votes = check_texts(texts), _vote_frame(votes)
    golden, known = gold_frame(gold, len(texts))
    classes = _check_classes(classes, [*votes["label"].dropna().unique(), *golden["label"].dropna().unique()])
    voters = pd.Categorical(votes["source"])
    if (voters.codes < 0).any():
        raise WeaklabelError(
            f"A span in row {votes['row'].iloc[voters.codes.argmin()]} has no source. Name its source."
        )
    rows, readers = _readers(seen_by, len(texts))
    names = pd.Index([*sources, *map(str, voters.categories), *map(str, readers.categories)], dtype=object).unique()
    voter, reader = (names.get_indexer(list(map(str, who.categories)))[who.codes] for who in (voters, readers))
    read = sparse.csr_array((np.ones(len(rows), bool), (rows, reader)), shape=(len(texts), len(names)))
    lines = _span_lines(votes, texts, classes, lambda line: f"source {names[voter[line]]!r}")
    lines = np.column_stack([lines, voter])[np.argsort(lines[:, 0], kind="stable")]
    return TaggedTexts(
        texts, classes, tuple(names), lines, read, _span_lines(golden, texts, classes, lambda _: "gold"), known
    )


def check_texts(texts: Any) -> list[str]:
    """A missing text is an empty one."""
    if isinstance(texts, pd.DataFrame) and texts.shape[1] == 1:
        texts = texts.iloc[:, 0]
    if isinstance(texts, str | bytes | pd.DataFrame | Mapping) or not isinstance(texts, Iterable):
        raise WeaklabelError(f"texts must be a list or a column of strings, not a {type(texts).__name__}.")
    texts = list(texts if isinstance(texts, list | tuple) else as_series(texts))
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            if not pd.api.types.is_scalar(text) or not pd.isna(text):
                raise WeaklabelError(
                    f"Row {row} holds a {type(text).__name__}, not a text. Give one string for each row."
                )
            texts[row] = ""
    return texts


def gold_frame(gold: Gold | None, rows: int | None = None) -> tuple[pd.DataFrame, np.ndarray]:
    """Gold as a frame of row, start, end and label; and which rows have gold, if only to say that they hold no span."""
    entries = [None] * (rows or 0) if gold is None else _per_row(gold, rows, "gold", "(start, end, label)")
    lines = []
    for row, spans in enumerate(entries):
        for span in spans or ():
            values = [span.get(key) for key in SPAN_COLUMNS[1:]] if isinstance(span, Mapping) else span
            if not pd.api.types.is_list_like(values) or len(values) != 3:
                raise WeaklabelError(f"Row {row}, gold: {span!r} is not a span. Give (start, end, label).")
            lines.append((row, *values))
    return pd.DataFrame(lines, columns=SPAN_COLUMNS), np.array([spans is not None for spans in entries], bool)


def span_frame(spans: np.ndarray, classes: np.ndarray) -> pd.DataFrame:
    """Lines of row, start, end and label as a frame."""
    return pd.DataFrame(spans[:, :3], columns=SPAN_COLUMNS[:3]).assign(label=classes[spans[:, 3]])


def _vote_frame(votes: Any) -> pd.DataFrame:
    if not isinstance(votes, pd.DataFrame):
        raise WeaklabelError(f"votes must be a data frame of {listing(VOTE_COLUMNS)}, not a {type(votes).__name__}.")
    missing = [name for name in VOTE_COLUMNS if name not in votes]
    if missing and len(votes):
        raise WeaklabelError(f"The votes lack {listing(missing)}. They need the columns {listing(VOTE_COLUMNS)}.")
    return pd.DataFrame(columns=VOTE_COLUMNS) if missing else votes


def _check_classes(classes: Any, labels: list[Any]) -> tuple[Any, ...]:
    if classes is None:
        classes = sorted({match_key(label): label for label in labels[::-1] if match_key(label)}.values(), key=str)
    else:
        is_list = isinstance(classes, Iterable) and not isinstance(classes, str | set | frozenset)
        given, classes = classes, list(classes) if is_list else []
        if not classes:
            raise WeaklabelError(f"classes must be a list of one or more names, not {given!r}.")
    keys = [match_key(name) for name in classes]
    if "" in keys or len(set(keys)) < len(keys):
        raise WeaklabelError(f"The classes {listing(classes)} must be distinct, and none may be blank.")
    return tuple(name.item() if isinstance(name, np.generic) else name for name in classes)


def _per_row(values: Any, rows: int | None, argument: str, item: str) -> list[list[Any] | None]:
    remedy = f"Give one entry for each text: a list of {item}, or None."
    if isinstance(values, str | pd.DataFrame | Mapping) or not isinstance(values, Iterable):
        raise WeaklabelError(f"{argument} cannot be a {type(values).__name__}. {remedy}")
    entries = list(values if isinstance(values, list | tuple | np.ndarray) else as_series(values))
    if rows is not None and len(entries) != rows:
        raise WeaklabelError(f"{argument} has {len(entries):,} entries for {rows:,} texts. {remedy}")
    for row, entry in enumerate(entries):
        if pd.api.types.is_list_like(entry) and not isinstance(entry, Mapping):
            entries[row] = list(entry)
        elif pd.isna(entry):
            entries[row] = None
        else:
            raise WeaklabelError(f"Row {row} of {argument} is {entry!r}. {remedy}")
    return entries


def _readers(seen_by: Any, rows: int) -> tuple[np.ndarray, pd.Categorical]:
    entries = [] if seen_by is None else _per_row(seen_by, rows, "seen_by", "the sources that read it")
    row = np.repeat(np.arange(len(entries)), [len(names or ()) for names in entries] or 0)
    return row, pd.Categorical([str(name) for names in entries for name in names or ()])


def _span_lines(spans: pd.DataFrame, texts: list[str], classes: Sequence[Any], who: Callable[[int], str]) -> np.ndarray:
    """Lines of row, start, end and label."""

    def refuse(is_wrong: np.ndarray, cause: Callable[[int], str]) -> None:
        if is_wrong.any():
            line = int(is_wrong.argmax())
            raise WeaklabelError(f"Row {spans['row'].iloc[line]}, {who(line)}: {cause(line)}")

    def shown(line: int) -> str:
        return f"the span from {spans['start'].iloc[line]} to {spans['end'].iloc[line]}"

    columns = (pd.to_numeric(spans[name], errors="coerce") for name in SPAN_COLUMNS[:3])
    row, start, end = places = np.array([column.to_numpy(float, na_value=np.nan) for column in columns])
    refuse((places != places.round()).any(axis=0), lambda i: f"{shown(i)} needs whole numbers as row, start and end.")
    refuse((row < 0) | (row >= len(texts)), lambda _: f"there are {len(texts):,} texts. Give rows by position, from 0.")
    refuse(end <= start, lambda i: f"{shown(i)} is empty. Its end is the offset after its last character.")
    size = np.array([len(text) for text in texts])[row.astype(np.int64)]
    refuse(
        (start < 0) | (end > size),
        lambda i: f"{shown(i)} is outside the text, which has {size[i]:,} characters. Count characters, from 0.",
    )
    number, labels = pd.factorize(spans["label"], use_na_sentinel=False)
    code = {match_key(name): position for position, name in enumerate(classes)}
    label = np.array([code.get(match_key(name), -1) for name in labels], np.int64)[number]
    refuse(
        label < 0, lambda i: f"{labels.tolist()[number[i]]!r} is not a class. {suggestion(labels[number[i]], classes)}"
    )
    return np.column_stack([places.T.astype(np.int64), label])
