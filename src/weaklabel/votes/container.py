"""The sparse, named table of votes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.io.fields import stored
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, check_classes, class_array, infer_classes, tally
from weaklabel.votes.packing import count_cells, pack


@stored("votes", "indptr cells classes sources row_ids named lists_silent")
@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """Which source voted for which class on each row. Abstentions take no memory.

    Build one with ``from_array``, ``from_frame``, ``from_triples`` or by applying sources. The public attributes are
    ``classes``, ``sources``, ``row_ids``, ``shape`` and ``has_votes``.

    Row ``i`` holds ``cells[indptr[i]:indptr[i + 1]]``, ascending, where a cell is ``source * len(classes) + code``.
    """

    indptr: np.ndarray
    cells: np.ndarray
    classes: Classes
    sources: tuple[str, ...]
    row_ids: np.ndarray | None = None
    named: bool = True  # otherwise sources match by position
    lists_silent: bool = True  # triples cannot mention a source that did not vote

    @classmethod
    def from_array(
        cls, codes: Any, classes: Iterable[Any] | None = None, sources: Sequence[str] | None = None
    ) -> "Votes":
        """From a (rows, sources) array of class positions; -1 or NaN abstains."""
        array = _two_dimensional(codes)
        names = check_sources([f"source_{j}" for j in range(array.shape[1])] if sources is None else sources)
        if len(names) != array.shape[1]:
            raise WeaklabelError(f"There are {len(names)} source names for {array.shape[1]} columns of votes.")
        if array.dtype.kind not in "iuf":
            return replace(cls.from_frame(pd.DataFrame(array, columns=names), classes), named=sources is not None)
        if array.dtype.kind == "f":
            array = np.where(np.isnan(array), ABSTAIN, array)
        if classes is None:
            classes = range(max(2, int(min(array.max(initial=0), limits.MAX_CLASSES - 1)) + 1))
        classes = check_classes(classes)
        valid = np.arange(ABSTAIN, len(classes))
        if array.dtype.kind != "i" and np.isin(array, valid).all():
            array = array.astype(np.int16)
        packed = pack(array, len(classes)) if array.dtype.kind == "i" else None
        if packed is None:
            row, source = np.argwhere(~np.isin(array, valid))[0]
            raise WeaklabelError(
                f"{vote_place(names[source], row)}: {array[row, source]} is not a class. "
                f"An array of votes holds class positions, 0 to {len(classes) - 1}, and -1 for an abstention."
            )
        return cls(*packed, classes, names, named=sources is not None)

    @classmethod
    def from_frame(cls, frame: Any, classes: Iterable[Any] | None = None) -> "Votes":
        """From a pandas, Polars or Arrow table with a column per source: class names or codes; missing abstains."""
        frame = as_pandas(frame)
        names = check_sources(frame.columns)
        columns = [column for _, column in frame.items()]
        if classes is None:
            classes = infer_classes(map(tally, columns))
        coder = ClassCoder(check_classes(classes))
        codes = np.empty(frame.shape, np.int16)
        for source, (name, column) in enumerate(zip(names, columns, strict=True)):
            codes[:, source] = coder.encode(column, partial(vote_place, name))
        return cls.from_array(codes, coder.classes, names)

    @classmethod
    def from_triples(cls, triples: Any, classes: Iterable[Any] | None = None) -> "Votes":
        """From (row, source, label) triples: an iterable, or a table with those three columns in that order.

        Rows and sources keep the order in which they first appear, and ``row_ids`` names the rows.
        A repeated vote counts once; two different votes by one source on one row are an error.
        """
        rows, sources, labels = _triple_columns(triples)
        coder = ClassCoder(
            infer_classes([tally(labels)], one_vote_a_row=True) if classes is None else check_classes(classes)
        )
        codes = coder.encode(labels, lambda at: vote_place(str(sources.iloc[at]), rows.iloc[at]))
        (row_index, row_ids), (source_index, names) = pd.factorize(rows), pd.factorize(sources)
        for part, index, ids in (("row", row_index, row_ids), ("source", source_index, names)):
            unnamed = np.isin(index, [-1, *_blank(ids)])
            if unnamed.any():
                raise WeaklabelError(f"Vote number {np.argmax(unnamed) + 1} names no {part}.")
        return from_codes(row_index, source_index, codes, coder.classes, names, row_ids)

    def to_array(self) -> np.ndarray:
        """The dense (rows, sources) array of codes, with -1 for an abstention."""
        array = np.full(self.shape, ABSTAIN, np.int16)
        array[vote_rows(self), vote_sources(self)] = vote_codes(self)
        return array

    def to_frame(self) -> pd.DataFrame:
        """A categorical column of class names per source; an abstention is missing."""
        columns = (pd.Categorical.from_codes(codes, class_array(self.classes)) for codes in self.to_array().T)
        return pd.DataFrame(dict(zip(self.sources, columns, strict=True)), index=self.row_ids)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.sources)

    @property
    def has_votes(self) -> np.ndarray:
        """Whether any source voted, for each row."""
        return self.indptr[1:] > self.indptr[:-1]

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: Any) -> "Votes":
        """The rows picked by a position, slice, mask or list of positions."""
        if isinstance(rows, slice) and rows.step is None:  # a view, with no copy of the votes
            span = range(len(self))[rows]
            indptr, ids = self.indptr[span.start : span.start + len(span) + 1], self.row_ids
            cells = self.cells[indptr[0] : indptr[-1]]
            return replace(self, indptr=indptr - indptr[0], cells=cells, row_ids=None if ids is None else ids[rows])
        picked = np.atleast_1d(np.arange(len(self))[rows])
        starts = self.indptr[picked]
        counts = self.indptr[picked + 1] - starts
        indptr = np.concatenate([[0], np.cumsum(counts)])
        cells = self.cells[np.repeat(starts - indptr[:-1], counts) + np.arange(indptr[-1])]
        return replace(self, indptr=indptr, cells=cells, row_ids=None if self.row_ids is None else self.row_ids[picked])

    def __repr__(self) -> str:
        return f"<Votes: {len(self):,} rows, {len(self.sources):,} sources, {len(self.cells):,} votes>"


def vote_place(source: str, row: Any) -> str:
    """Where a bad vote is, for a message."""
    return f"Source {source!r}, row {row}"


def vote_count(votes: Votes) -> int:
    return len(votes.cells)


def votes_per_row(votes: Votes) -> np.ndarray:
    return np.diff(votes.indptr)


def row_starts(votes: Votes) -> np.ndarray:
    """Arrays with a value per vote run row by row. This is where each row begins in them, and last their length."""
    return votes.indptr


def vote_cells(votes: Votes) -> np.ndarray:
    """The line of each vote in a table that has one per source and class."""
    return votes.cells


def vote_rows(votes: Votes) -> np.ndarray:
    """The row of each vote."""
    return np.repeat(np.arange(len(votes)), np.diff(votes.indptr))


def vote_sources(votes: Votes) -> np.ndarray:
    """The source of each vote."""
    return votes.cells // len(votes.classes)


def vote_codes(votes: Votes) -> np.ndarray:
    """The class of each vote."""
    return votes.cells % len(votes.classes)


def cell_counts(votes: Votes) -> np.ndarray:
    """How often each source voted for each class, shape (sources, classes)."""
    shape = len(votes.sources), len(votes.classes)
    return count_cells(votes.cells, shape[0] * shape[1]).reshape(shape)


def indicators(votes: Votes) -> sparse.csr_array:
    """A 0/1 matrix with a column per source and class, shape (rows, sources * classes)."""
    shape = len(votes), len(votes.sources) * len(votes.classes)
    return sparse.csr_array((np.ones(len(votes.cells)), votes.cells, votes.indptr), shape=shape)


def concatenate(parts: Sequence[Votes]) -> Votes:
    """Stack the rows of containers that have the same sources and classes."""
    counts = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
    cells = np.concatenate([part.cells for part in parts])
    return replace(parts[0], indptr=np.cumsum(counts), cells=cells, row_ids=None)


def side_by_side(votes: Votes, crowd: Votes) -> Votes:
    """The sources of two containers that have the same rows and classes. A crowd need not list its silent members."""
    if not crowd.sources:
        return replace(votes, lists_silent=False)
    names = check_sources([*votes.sources, *crowd.sources])
    order = np.argsort(np.concatenate([vote_rows(votes), vote_rows(crowd)]), kind="stable")
    cells = np.concatenate([votes.cells, crowd.cells + len(votes.sources) * len(votes.classes)])[order]
    return Votes(votes.indptr + crowd.indptr, cells, votes.classes, names, crowd.row_ids, lists_silent=False)


def from_codes(
    rows: np.ndarray,
    sources: np.ndarray,
    codes: np.ndarray,
    classes: Classes,
    names: Iterable[Any],
    row_ids: Any,
    remedy: str = "Keep one of them.",
) -> Votes:
    """From each vote's row, source and class as positions. A repeat counts once; two that differ are an error."""
    names, k, cast = check_sources(names), len(classes), codes != ABSTAIN
    width = max(1, len(names)) * k
    keys = np.sort(rows[cast].astype(np.int64) * width + sources[cast] * k + codes[cast])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    if len(clash := np.flatnonzero(np.diff(keys // k) == 0)):
        row, cell = divmod(int(keys[clash[0]]), width)
        raise WeaklabelError(
            f"Source {names[cell // k]!r} votes for two different classes on row {row_ids[row]}. {remedy}"
        )
    indptr = np.searchsorted(keys, np.arange(len(row_ids) + 1) * width)
    return Votes(indptr, (keys % width).astype(np.int32), classes, names, np.asarray(row_ids), lists_silent=False)


def check_sources(sources: Iterable[Any]) -> tuple[str, ...]:
    names = tuple(map(str, sources))
    if len(names) > limits.MAX_SOURCES:
        raise WeaklabelError(f"There are {len(names):,} sources; the limit is {limits.MAX_SOURCES:,}.")
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise WeaklabelError(f"Each source needs its own name; used more than once: {listing(repeated)}.")
    return names


def is_table(value: Any) -> bool:
    return hasattr(value, "columns")


def as_pandas(table: Any) -> pd.DataFrame:
    """A pandas frame from a pandas, Polars or Arrow table."""
    if not is_table(table):
        raise WeaklabelError(f"Expected a data frame; got {type(table).__name__}.")
    return table if isinstance(table, pd.DataFrame) else table.to_pandas()


def _two_dimensional(codes: Any) -> np.ndarray:
    if sparse.issparse(codes):
        raise WeaklabelError("A sparse matrix cannot tell class 0 from an abstention. Use Votes.from_triples.")
    if isinstance(codes, np.ma.MaskedArray):
        codes = np.where(np.ma.getmaskarray(codes), np.array(None), codes.data)
    array = np.asarray(codes, None if isinstance(codes, np.ndarray) else object)
    if array.ndim != 2:
        raise WeaklabelError(f"votes needs one row per item and one column per source; got shape {array.shape}.")
    if array.dtype == object:
        filled = np.where(pd.isna(array), ABSTAIN, array)
        if pd.api.types.infer_dtype(filled.ravel()) in ("integer", "floating", "mixed-integer-float"):
            return np.array(filled.tolist())
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _blank(ids: pd.Index) -> list[int]:
    """The positions of ids that are empty text, as an empty cell of a CSV file is."""
    return [] if ids.dtype.kind in "iufM" else np.flatnonzero(ids.astype(str).str.strip() == "").tolist()


def _triple_columns(triples: Any) -> list[pd.Series]:
    if is_table(triples):
        frame = as_pandas(triples)
    else:
        frame = pd.DataFrame(triples) if isinstance(triples, np.ndarray) else pd.DataFrame(list(triples), dtype=object)
    if not len(frame):
        raise WeaklabelError("There are no votes at all: the list of triples is empty.")
    if frame.shape[1] != 3:
        raise WeaklabelError(f"Triples have three columns: row, source and label. Got {listing(frame.columns)}.")
    rows, sources, labels = (column for _, column in frame.items())
    return [rows.infer_objects(), sources, labels]
