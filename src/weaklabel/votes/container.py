"""The sparse, named table of votes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.storage.fields import stored
from weaklabel.tables.datasets import from_dataset, is_dataset
from weaklabel.votes.classes import (
    ABSTAIN,
    ClassCoder,
    Classes,
    ClassName,
    check_classes,
    class_array,
    infer_classes,
    tally,
)
from weaklabel.votes.knowledge import NOTHING_KNOWN, Knowledge, StatedAccuracy, StatedBalance
from weaklabel.votes.packing import pack
from weaklabel.votes.shares import Layers, checked_shares, is_soft, layers_of, read_shares


@stored("votes", "indptr cells classes sources row_ids named lists_silent shares knowledge")
@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """Which source voted for which class on each row. Abstentions take no memory.

    Get one by applying sources to a table, or build one with ``from_array``, ``from_frame``, ``from_triples`` or
    ``from_proba``. Index it by a slice, a mask or a list of positions to pick rows. Votes that come from a rules file
    also carry what it states: the sources' accuracies, the class balance, and whether the classes are ordered.

    Parameters
    ----------
    indptr, cells, classes, sources, row_ids, named, lists_silent, shares, knowledge
        The packed form, which is internal and may change. Use one of the ``from_`` methods.

    Attributes
    ----------
    classes : tuple
        The names of the classes.
    sources : tuple of str
        The names of the sources.
    row_ids : ndarray or None
        The names of the rows, if the votes came as triples.
    shape : tuple of int
        The number of rows, and of sources.
    has_votes : ndarray of shape (n_rows,)
        Whether any source voted on each row.

    Examples
    --------
    >>> import weaklabel as wl
    >>> votes = wl.Votes.from_array([[1, -1], [0, 0], [-1, -1]], ["ham", "spam"], ["link", "short"])
    >>> votes
    <Votes: 3 rows, 2 sources, 3 votes>
    >>> votes[votes.has_votes].to_frame()
       link short
    0  spam   NaN
    1   ham   ham
    """

    # Row i holds cells[indptr[i]:indptr[i + 1]], ascending, where a cell is source * len(classes) + code. Where some
    # votes are soft or sets, shares has a line for every vote, and a code is only one of the classes that it names.
    indptr: np.ndarray
    cells: np.ndarray
    classes: Classes
    sources: tuple[str, ...]
    row_ids: np.ndarray | None = None
    named: bool = True  # otherwise sources match by position
    lists_silent: bool = True  # triples cannot mention a source that did not vote
    shares: sparse.csr_array | None = None  # (votes, classes); see votes.shares
    knowledge: Knowledge = NOTHING_KNOWN

    @classmethod
    def from_array(
        cls, codes: ArrayLike, classes: Iterable[ClassName] | None = None, sources: Sequence[str] | None = None
    ) -> "Votes":
        """Build votes from an array of class positions, as Snorkel has them.

        Parameters
        ----------
        codes : array-like of shape (n_rows, n_sources)
            The position of each vote's class. -1 or NaN abstains.
        classes : list, optional
            The names of the classes. By default, their positions.
        sources : list of str, optional
            The names of the sources. Without them, sources are matched by position.

        Returns
        -------
        Votes

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Votes.from_array([[1, -1], [0, 0]], ["ham", "spam"]).shape
        (2, 2)
        """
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
    def from_frame(cls, frame: pd.DataFrame, classes: Iterable[ClassName] | None = None) -> "Votes":
        """Build votes from a table with a column for each source.

        Parameters
        ----------
        frame : pandas, Polars or Arrow table
            Class names or positions. A missing value abstains. If ``classes`` is given, a cell may also be a set of
            classes, or a dict from class to probability.
        classes : list, optional
            The names of the classes. By default, the distinct votes, sorted.

        Returns
        -------
        Votes

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> wl.Votes.from_frame(pd.DataFrame({"link": ["spam", None], "judge": ["spam", "ham"]})).classes
        ('ham', 'spam')
        """
        frame = as_pandas(frame)
        names = check_sources(frame.columns)
        columns = [column for _, column in frame.items()]
        if classes is None:
            classes = infer_classes(map(tally, columns))
        coder = ClassCoder(check_classes(classes))
        codes, places, shares = np.empty(frame.shape, np.int16), [], []
        for source, (name, column) in enumerate(zip(names, columns, strict=True)):
            codes[:, source], others = coder.read(column)
            for row, cell in zip(others.tolist(), column.iloc[others], strict=True):
                if not is_soft(cell):
                    raise coder.rejection(cell, vote_place(name, row))
                places.append(row * len(names) + source)
                shares.append(read_shares(cell, coder, vote_place(name, row)))
        votes = cls.from_array(codes, coder.classes, names)
        return with_soft(votes, np.array(places), sparse.csr_array(np.array(shares))) if places else votes

    @classmethod
    def from_proba(
        cls, proba: ArrayLike, classes: Iterable[ClassName] | None = None, sources: Sequence[str] | None = None
    ) -> "Votes":
        """Build soft votes from the sources' probabilities.

        Parameters
        ----------
        proba : array-like of shape (n_rows, n_sources, n_classes)
            Each vote is scaled to add up to 1. All NaN or all equal abstains. Equal values for some classes and 0 for
            the others make a set, which means "one of these".
        classes, sources
            As in ``from_array``.

        Returns
        -------
        Votes

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Votes.from_proba([[[0.2, 0.8], [0.5, 0.5]]], ["ham", "spam"]).to_array().tolist()
        [[1, -1]]
        """
        array = _three_dimensional(proba)
        rows, m, k = array.shape
        silent = cls.from_array(np.full((rows, m), ABSTAIN, np.int8), range(k) if classes is None else classes, sources)
        if k != len(silent.classes):
            raise WeaklabelError(f"The last axis of proba has {k} values for {len(silent.classes)} classes.")
        shares = checked_shares(array.reshape(-1, k), lambda at: vote_place(silent.sources[at % m], at // m))
        return with_soft(silent, np.arange(rows * m), sparse.csr_array(shares))

    @classmethod
    def from_triples(
        cls, triples: pd.DataFrame | Iterable[Sequence[object]], classes: Iterable[ClassName] | None = None
    ) -> "Votes":
        """Build votes from a list of them, as crowds deliver them.

        Rows and sources keep the order in which they first appear, and ``row_ids`` names the rows. A repeated vote
        counts once. Two different votes by one source on one row are an error.

        Parameters
        ----------
        triples : iterable or table
            ``(row, source, label)`` for each vote, or a table with those three columns in that order.
        classes : list, optional
            The names of the classes. By default, the distinct labels, sorted.

        Returns
        -------
        Votes

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Votes.from_triples([("a", "w1", "cat"), ("a", "w2", "dog"), ("b", "w2", "dog")]).to_frame()
            w1   w2
        a  cat  dog
        b  NaN  dog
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
        """Give the votes as a dense array of class positions.

        Returns
        -------
        ndarray of shape (n_rows, n_sources)
            -1 is an abstention. A soft vote has its most probable class. A set has no one class, so it has -1 too.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Votes.from_triples([(0, "w1", "cat"), (1, "w2", "dog")]).to_array().tolist()
        [[0, -1], [-1, 1]]
        """
        array, votes = np.full(self.shape, ABSTAIN, np.int16), single_votes(self)
        array[vote_rows(votes), vote_sources(votes)] = vote_codes(votes)
        return array

    def to_proba(self) -> np.ndarray:
        """Give the votes as the probabilities that ``from_proba`` takes. Nothing is lost.

        Returns
        -------
        ndarray of shape (n_rows, n_sources, n_classes)
            NaN is an abstention.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Votes.from_array([[1, -1]]).to_proba().tolist()
        [[[0.0, 1.0], [nan, nan]]]
        """
        array = np.full((*self.shape, len(self.classes)), np.nan)
        array[vote_rows(self), vote_sources(self)] = vote_shares(self).toarray()
        return array

    def to_frame(self) -> pd.DataFrame:
        """Give the votes as a table of class names.

        Returns
        -------
        DataFrame
            A categorical column for each source, with a missing value wherever ``to_array`` has -1.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Votes.from_array([[1, -1]], ["ham", "spam"], ["link", "short"]).to_frame()
           link short
        0  spam   NaN
        """
        columns = (pd.Categorical.from_codes(codes, class_array(self.classes)) for codes in self.to_array().T)
        return pd.DataFrame(dict(zip(self.sources, columns, strict=True)), index=self.row_ids)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and of sources."""
        return len(self), len(self.sources)

    @property
    def has_votes(self) -> np.ndarray:
        """Whether any source voted, for each row."""
        return self.indptr[1:] > self.indptr[:-1]

    @cached_property
    def _layers(self) -> Layers:
        return layers_of(vote_shares(self))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> "Votes":
        """The rows picked by a position, slice, mask or list of positions."""
        if isinstance(rows, slice) and rows.step is None:  # a view, with no copy of the votes
            span = range(len(self))[rows]
            indptr, ids = self.indptr[span.start : span.start + len(span) + 1], self.row_ids
            kept = slice(indptr[0], indptr[-1])
            return regrouped(self, kept, indptr=indptr - indptr[0], row_ids=None if ids is None else ids[rows])
        picked = np.atleast_1d(np.arange(len(self))[rows])
        starts = self.indptr[picked]
        counts = self.indptr[picked + 1] - starts
        indptr = np.concatenate([[0], np.cumsum(counts)])
        order = np.repeat(starts - indptr[:-1], counts) + np.arange(indptr[-1])
        return regrouped(self, order, indptr=indptr, row_ids=None if self.row_ids is None else self.row_ids[picked])

    def __repr__(self) -> str:
        return f"<Votes: {len(self):,} rows, {len(self.sources):,} sources, {len(self.cells):,} votes>"

    def _repr_html_(self) -> str:
        """For a notebook."""
        from weaklabel.votes.display import votes_html  # which imports this module

        return votes_html(self)


def with_knowledge(
    votes: Votes,
    *,
    accuracy: StatedAccuracy | None = None,
    class_balance: StatedBalance | None = None,
    ordered: bool | None = None,
    catch_all: ClassName | None = None,
) -> Votes:
    """The same votes, with these statements of the user's checked and added. None leaves a statement as it is."""
    knowledge = votes.knowledge.updated(
        votes.classes,
        votes.sources,
        accuracy=accuracy,
        class_balance=class_balance,
        ordered=ordered,
        catch_all=catch_all,
    )
    return replace(votes, knowledge=knowledge)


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
    """The class of each vote that names only one. For a set this is any member, so see ``named_classes``."""
    return votes.cells % len(votes.classes)


def is_hard(votes: Votes) -> bool:
    """Whether every vote is one class for certain."""
    return votes.shares is None or votes.shares.nnz == len(votes.cells)


def vote_shares(votes: Votes) -> sparse.csr_array:
    """Each vote's probabilities, shape (votes, classes)."""
    if votes.shares is not None:
        return votes.shares
    count = vote_count(votes)
    return sparse.csr_array((np.ones(count), vote_codes(votes), np.arange(count + 1)), (count, len(votes.classes)))


def vote_layers(votes: Votes) -> Layers:
    """What each vote names, how sure it is, and its lesser probabilities."""
    return votes._layers


def named_classes(votes: Votes) -> sparse.csr_array:
    """1 for the most probable classes of each vote, shape (votes, classes)."""
    return vote_shares(votes) if is_hard(votes) else vote_layers(votes).named


def vote_sizes(votes: Votes) -> np.ndarray:
    """How many classes each vote names."""
    return np.ones(vote_count(votes), np.int32) if is_hard(votes) else np.diff(named_classes(votes).indptr)


def regrouped(votes: Votes, order: np.ndarray | slice, **changes: Any) -> Votes:
    """These of the votes, in this order, with the ``indptr`` that puts them in rows among the ``changes``."""
    return replace(votes, cells=votes.cells[order], shares=lines_of(votes.shares, order), **changes)


def lines_of(shares: sparse.csr_array | None, order: np.ndarray | slice) -> sparse.csr_array | None:
    """None if these lines are all hard votes, which then take the fast paths again."""
    if shares is None:
        return None
    picked = shares[order]
    return picked if picked.nnz > picked.shape[0] else None


def only_votes(votes: Votes, kept: np.ndarray) -> Votes:
    """The same rows, with the votes that a mask keeps."""
    return regrouped(votes, np.flatnonzero(kept), indptr=np.append(0, np.cumsum(kept))[votes.indptr])


def single_votes(votes: Votes) -> Votes:
    """Hard votes for the one class that each names. Sets are left out."""
    return votes if is_hard(votes) else replace(only_votes(votes, vote_sizes(votes) == 1), shares=None)


def with_soft(votes: Votes, places: np.ndarray, shares: sparse.csr_array) -> Votes:
    """Add votes, each at a free place ``row * sources + source``. An empty line of ``shares`` abstains."""
    m, k = max(len(votes.sources), 1), len(votes.classes)
    cast = np.flatnonzero(np.diff(shares.indptr))
    shares = shares[cast]
    named = layers_of(shares).named
    keys = np.append(vote_rows(votes) * m * k + votes.cells, places[cast] * k + named.indices[named.indptr[:-1]])
    order = np.argsort(keys, kind="stable")
    indptr = np.searchsorted(keys[order], np.arange(len(votes) + 1) * m * k)
    shares = sparse.csr_array(sparse.vstack([vote_shares(votes), shares], "csr"))
    return replace(votes, indptr=indptr, cells=(keys[order] % (m * k)).astype(np.int32), shares=lines_of(shares, order))


def from_places(places: np.ndarray, rows: int, classes: Classes, names: tuple[str, ...]) -> Votes:
    """From each hard vote's position in a (rows, sources, classes) array, in any order."""
    keys, width = np.sort(places), len(names) * len(classes)
    return Votes(np.searchsorted(keys, np.arange(rows + 1) * width), (keys % width).astype(np.int32), classes, names)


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
    clashes = np.flatnonzero(np.diff(keys // k) == 0)
    if len(clashes):
        row, cell = divmod(int(keys[clashes[0]]), width)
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
    return hasattr(value, "columns") or is_dataset(value)


def as_pandas(table: Any) -> pd.DataFrame:
    """A pandas frame from a pandas, Polars or Arrow table, or a Hugging Face dataset."""
    if not is_table(table):
        raise WeaklabelError(f"Expected a data frame; got {type(table).__name__}.")
    if is_dataset(table):
        table = from_dataset(table)
    return table if isinstance(table, pd.DataFrame) else table.to_pandas()


def _two_dimensional(codes: Any) -> np.ndarray:
    if sparse.issparse(codes):
        raise WeaklabelError("A sparse matrix cannot tell class 0 from an abstention. Use Votes.from_triples.")
    if isinstance(codes, np.ma.MaskedArray):
        codes = np.where(np.ma.getmaskarray(codes), np.array(None), codes.data)
    array = np.asarray(codes, None if isinstance(codes, np.ndarray) else object)
    if array.ndim == 3:
        raise WeaklabelError(f"votes has the shape {array.shape}. If these are probabilities, use Votes.from_proba.")
    if array.ndim != 2:
        raise WeaklabelError(f"votes needs one row per item and one column per source; got shape {array.shape}.")
    if array.dtype == object:
        filled = np.where(pd.isna(array), ABSTAIN, array)
        if pd.api.types.infer_dtype(filled.ravel()) in ("integer", "floating", "mixed-integer-float"):
            return np.array(filled.tolist())
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _three_dimensional(proba: Any) -> np.ndarray:
    try:
        array: np.ndarray = np.ma.filled(np.ma.asarray(proba, float), np.nan)
    except (TypeError, ValueError) as error:
        raise WeaklabelError(f"proba must be an array of numbers, with NaN to abstain: {error}.") from None
    if array.ndim != 3:
        raise WeaklabelError(
            f"proba needs the shape (rows, sources, classes); got {array.shape}. "
            "Put models' probabilities together with np.stack([first, second], axis=1)."
        )
    return array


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
