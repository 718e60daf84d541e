"""Read and check multi-label votes and gold. A *cell* is one label of one row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, ClassName, as_series, check_classes, match_key
from weaklabel.votes.container import as_pandas, check_sources, is_table

_MOST_CELLS = 500_000_000  # rows x labels in one call
_ANSWERS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "present"], 1),
    **dict.fromkeys(["0", "false", "f", "no", "n", "absent"], 0),
    **dict.fromkeys(["", "-1", "na", "n/a", "nan", "null", "none"], ABSTAIN),
}
_LISTS = (list, tuple, set, frozenset, np.ndarray)

LabelVoteTable: TypeAlias = pd.DataFrame | Sequence[Sequence[object]] | Sequence[Mapping[str, object]]
LabelGold: TypeAlias = pd.DataFrame | pd.Series | np.ndarray | Sequence[object]


@dataclass(frozen=True)
class LabelVotes:
    """Distinct votes as positions, in order of row, label and source."""

    row: np.ndarray
    source: np.ndarray
    label: np.ndarray
    present: np.ndarray
    listed: sparse.csr_array  # (rows, sources): the source gave a whole list, and so votes against all other labels
    classes: Classes
    sources: tuple[str, ...]

    def __len__(self) -> int:
        return self.listed.shape[0]

    @cached_property
    def cell(self) -> np.ndarray:
        return self.row * len(self.classes) + self.label

    @property
    def spoken(self) -> sparse.csr_array:
        """(rows, sources): the source says anything of the row."""
        return _marks(self.row, self.source, self.listed.shape) + self.listed

    @cached_property
    def voted_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells with votes, in order, and each named vote's position among them."""
        if not self.listed.nnz:
            is_first = np.diff(self.cell, prepend=-1) > 0
            return self.cell[is_first], np.cumsum(is_first) - 1
        is_voted = np.repeat(self.listed.sum(axis=1) > 0, len(self.classes))
        is_voted[self.cell] = True
        return np.flatnonzero(is_voted), (np.cumsum(is_voted) - 1)[self.cell]

    @cached_property
    def is_voted(self) -> np.ndarray:
        """Shape (rows, labels)."""
        marked = np.zeros((len(self), len(self.classes)), bool)
        marked.ravel()[self.voted_cells[0]] = True
        return marked

    @cached_property
    def in_list(self) -> np.ndarray:
        """Which named votes are part of a list, and so replace its vote against."""
        is_any = self.listed.nnz and len(self.row)
        return self.listed[self.row, self.source] if is_any else np.zeros(len(self.row), bool)

    def sums(self, table: np.ndarray) -> np.ndarray:
        """For each cell with votes, the sum of their entries ``[source, label, against or for]``."""
        (cells, at), place = self.voted_cells, (self.source * len(self.classes) + self.label) * 2
        named = table.ravel()[place + self.present]
        if not self.listed.nnz:
            return np.bincount(at, named, len(cells))
        named = named - self.in_list * table.ravel()[place]
        return np.bincount(at, named, len(cells)) + (self.listed @ table[..., 0]).ravel()[cells]

    def as_lists(self, sources: np.ndarray) -> "LabelVotes":
        """With the votes of the marked sources read as whole lists."""
        if not sources.any():
            return self
        listed = sparse.csr_array(self.spoken.multiply(sources)) + self.listed
        listed.eliminate_zeros()
        return replace(self, listed=listed)

    def spelled_out(self) -> "LabelVotes":
        """With a named vote against each label that a list passes over."""
        k, width = len(self.classes), len(self.sources)
        row, source = (np.repeat(part.astype(np.int64), k) for part in self.listed.nonzero())
        implied = (row * k + np.arange(len(row)) % k) * width + source
        keys, first = np.unique(np.r_[self.cell * width + self.source, implied], return_index=True)
        row, label, source = np.unravel_index(keys, (max(len(self), 1), k, width))
        present = np.r_[self.present, np.zeros(len(implied), bool)][first]
        return LabelVotes(row, source, label, present, _marks([], [], self.listed.shape), self.classes, self.sources)


def check_labels(classes: Iterable[Any]) -> Classes:
    """As ``check_classes``, but one label is enough."""
    if isinstance(classes, str | set | frozenset) or not isinstance(classes, Iterable):
        return check_classes(classes)
    names = list(classes)
    if not names:
        raise WeaklabelError("classes is empty. List the labels that a row may have.")
    return check_classes(names) if len(names) > 1 else check_classes([*names, f"not {names[0]}"])[:1]


def read_votes(
    votes: LabelVoteTable,
    classes: Iterable[ClassName] | None,
    rows: int | None = None,
    sources: Sequence[str] | None = None,
) -> LabelVotes:
    """From a table of ``row``, ``source``, ``label`` and perhaps ``present``. ``sources`` are those of a fit.

    A repeated vote counts once, and a blank ``label`` or ``present`` abstains. A list under ``label`` votes for its
    members and against every other label.
    """
    frame = _vote_table(votes)
    source, names = _source_codes(frame, sources)
    row, rows = _row_positions(frame["row"], rows, lambda at: names[source[at]])
    line, labels, lists = _flattened(frame["label"])
    classes = check_labels(_named_labels(labels) if classes is None else classes)
    _check_size(rows, len(names), len(classes))

    def where(at: int) -> str:
        return f"Source {names[source[at]]!r}, row {row[at]}"

    label = _label_codes(labels, classes, lambda at: where(line[at]))
    answer = _answers(frame["present"], where) if "present" in frame else np.ones(len(frame), np.int8)
    lists, cast = lists[answer[lists] == 1], (label != ABSTAIN) & (answer[line] != ABSTAIN)
    line, width = line[cast], max(len(names), 1)
    keys = np.sort(((row[line] * len(classes) + label[cast]) * width + source[line]) * 2 + answer[line])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    cell, by = np.divmod(keys >> 1, width)
    on, of = np.divmod(cell, len(classes))
    clashes = np.flatnonzero(np.diff(keys >> 1) == 0)
    if len(clashes):
        at = clashes[0]
        raise WeaklabelError(
            f"Source {names[by[at]]!r} votes both for and against {classes[of[at]]!r} on row {on[at]}. Keep one vote."
        )
    listed = _marks(row[lists], source[lists], (rows, len(names)))
    return LabelVotes(on, by, of, (keys & 1).astype(bool), listed, classes, names)


def read_gold(y: Any, classes: Classes, rows: int | None = None, argument: str = "y") -> np.ndarray:
    """Shape (rows, labels): 1 present, 0 absent, -1 unknown.

    ``y`` has for each row a list of all its labels, a dict from some labels to True or False, or None. Or it is a table
    with a column for some or all labels, or an array with one for each, of True, False and missing values.
    """
    if getattr(y, "ndim", 1) == 2 and not is_table(y):
        if y.shape[1] != len(classes):
            raise WeaklabelError(f"{argument} has {y.shape[1]:,} columns for {len(classes):,} labels.")
        y = pd.DataFrame(y.toarray() if sparse.issparse(y) else y, columns=list(classes))
    gold = _gold_table(as_pandas(y), classes, argument) if is_table(y) else _gold_lists(y, classes, argument)
    if rows is not None and len(gold) != rows:
        raise WeaklabelError(f"{argument} has {len(gold):,} values for {rows:,} rows. Use None where unknown.")
    return gold


def _gold_table(table: pd.DataFrame, classes: Classes, argument: str) -> np.ndarray:
    gold = np.full((len(table), len(classes)), ABSTAIN, np.int8)
    codes = _label_codes(pd.Series(list(table.columns), dtype=object), classes, lambda _: f"{argument}'s columns")
    for code, (name, column) in zip(codes, table.items(), strict=True):
        if code != ABSTAIN:
            gold[:, code] = _answers(column, lambda row: f"{argument}, row {row}, label {name!r}")  # noqa: B023
    return gold


def _gold_lists(y: Any, classes: Classes, argument: str) -> np.ndarray:
    column = as_series(y)
    is_partial = np.array([isinstance(cell, Mapping) for cell in column], bool)
    row, labels, lists = _flattened(column.mask(is_partial) if is_partial.any() else column)
    label = _label_codes(labels, classes, lambda at: f"{argument}, row {row[at]}")
    gold, named = np.full((len(column), len(classes)), ABSTAIN, np.int8), label != ABSTAIN
    gold[lists] = gold[row[named]] = 0
    gold[row[named], label[named]] = 1
    if is_partial.any():
        partial = pd.DataFrame([cell if isinstance(cell, Mapping) else {} for cell in column])
        gold[is_partial] = _gold_table(partial, classes, argument)[is_partial]
    return gold


def _vote_table(votes: Any) -> pd.DataFrame:
    columns = ["row", "source", "label", "present"]
    if isinstance(votes, list | tuple) and all(isinstance(v, tuple | list) and len(v) in (3, 4) for v in votes):
        votes = pd.DataFrame([(*vote, True)[:4] for vote in votes], columns=columns)
    elif isinstance(votes, list) and all(isinstance(vote, dict) for vote in votes):
        votes = pd.DataFrame([{"present": True} | vote for vote in votes])
    if not is_table(votes):
        raise WeaklabelError(f"Votes must be a table with the columns {listing(columns)}; got {type(votes).__name__}.")
    frame = as_pandas(votes)
    missing = [name for name in columns[:3] if name not in frame]
    if missing:
        raise WeaklabelError(
            f"The votes lack the columns {listing(missing)}. They need a line for each vote, with its row, source and "
            "label, and present if some votes are against."
        )
    return frame


def _source_codes(frame: pd.DataFrame, known: Sequence[str] | None) -> tuple[np.ndarray, tuple[str, ...]]:
    column = frame["source"].astype("category").cat  # an existing one keeps its silent sources
    codes, names = column.codes.to_numpy(np.int64), check_sources(column.categories)
    if (codes < 0).any():
        raise WeaklabelError(f"A vote on row {frame['row'].iloc[codes.argmin()]} has no source. Name it.")
    if known is None:
        return codes, names
    matched = pd.Index(known, dtype=object).get_indexer(pd.Index(names, dtype=object))[codes]
    if (matched < 0).any():
        name, row = names[codes[matched.argmin()]], frame["row"].iloc[matched.argmin()]
        raise WeaklabelError(f"Source {name!r}, row {row}: the model was fitted without it. {suggestion(name, known)}")
    return matched.astype(np.int64), tuple(known)


def _row_positions(column: pd.Series, rows: int | None, source: Callable[[int], str]) -> tuple[np.ndarray, int]:
    if rows is not None and (not isinstance(rows, int | np.integer) or rows < 0):
        raise WeaklabelError(f"rows is the number of rows, with votes or without; got {rows!r}.")
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    good = (numbers >= 0) & (numbers == np.floor(numbers)) & (numbers < (_MOST_CELLS if rows is None else rows))
    if not good.all():
        at, end = int(good.argmin()), "" if rows is None else f", and there are {rows:,} rows"
        raise WeaklabelError(
            f"Source {source(at)!r} votes on row {column.iloc[[at]].tolist()[0]!r}. A row is a position from 0{end}."
        )
    return numbers.astype(np.int64), int(numbers.max(initial=-1) + 1 if rows is None else rows)


def _check_size(rows: int, sources: int, labels: int) -> None:
    if rows * labels > _MOST_CELLS:
        raise WeaklabelError(f"{rows:,} rows of {labels:,} labels are too many for one call. Pass them in parts.")
    if 4 * sources * labels > limits.MAX_CONFUSION_CELLS:
        raise WeaklabelError(f"{sources:,} sources on {labels:,} labels are too many to fit. Use fewer of either.")


def _flattened(column: pd.Series) -> tuple[np.ndarray, pd.Series, np.ndarray]:
    """Each label's line, the labels, and the lines that held a list."""
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "O":
        column = pd.Series(column.tolist(), dtype=object)
    if column.dtype != object or not pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
        return np.arange(len(column)), column, np.empty(0, int)
    labels = column.reset_index(drop=True).explode()
    return labels.index.to_numpy(), labels, np.flatnonzero([isinstance(cell, _LISTS) for cell in column])


def _named_labels(labels: pd.Series) -> list[Any]:
    names = [name for name in labels.dropna().unique() if match_key(name)]
    if not names:
        raise WeaklabelError("There are no votes at all: every source abstains on every row.")
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _label_codes(labels: pd.Series, classes: Classes, where: Callable[[int], str]) -> np.ndarray:
    codes, unknown = ClassCoder(classes, positions=False).read(labels)
    if len(unknown):
        value = labels.iloc[unknown[:1]].tolist()[0]
        raise WeaklabelError(f"{where(int(unknown[0]))}: {value!r} is not a label. {suggestion(value, classes)}")
    return codes


def _answers(column: pd.Series, where: Callable[[int], str]) -> np.ndarray:
    if column.dtype == bool:
        return column.to_numpy(np.int8)
    positions, distinct = pd.factorize(column.map(match_key) if column.dtype == object else column)
    answers = np.array([*(_ANSWERS.get(match_key(value), 2) for value in distinct), ABSTAIN], np.int8)[positions]
    if (answers == 2).any():
        at = int(answers.argmax())
        raise WeaklabelError(
            f"{where(at)}: {column.iloc[[at]].tolist()[0]!r} is neither present nor absent. "
            "Write True or False, 1 or 0, yes or no, or leave it blank."
        )
    return answers


def _marks(row: Any, source: Any, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(row), bool), (row, source)), shape)
