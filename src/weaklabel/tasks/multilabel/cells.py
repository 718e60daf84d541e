"""The cells of a fit as distinct patterns of votes, and what kind of voter each source is on each label."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.tasks.multilabel.votes import LabelVotes
from weaklabel.tasks.multilabel.weights import LabelWeights

_PANEL = 2.5  # sources that speak on a row, on average; fewer cannot outvote one another
_HABIT = 10  # votes, from which always voting one way is no accident


@dataclass(frozen=True)
class Cells:
    """One line for all cells of a label that have the same votes and gold.

    A label's cells that no source names make two lines, which come last: those that lists pass over, with their mean
    votes against, and those without votes.
    """

    votes: sparse.csr_array  # (lines, [source, label, against or for])
    label: np.ndarray
    count: np.ndarray
    gold: np.ndarray  # -1 where unknown
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, votes: LabelVotes, gold: np.ndarray | None) -> Self:
        k = len(votes.classes)
        is_named = np.zeros(len(votes) * k, bool) if gold is None else gold.ravel() >= 0
        is_named[votes.cell] = True
        cells = np.flatnonzero(is_named)
        row, label = np.divmod(cells, k)
        matrix = _vote_matrix(votes, cells)
        known = np.full(len(cells), -1) if gold is None else gold[row, label].astype(int)
        # Sums of random integers wrap around, so that equal patterns get equal keys and others almost never do.
        random = np.random.default_rng(0).integers(2**63, size=matrix.shape[1] + 3 * k)
        group = pd.factorize(matrix @ random[3 * k :] + random[3 * label + known + 1])[0]
        example = np.empty(group.max(initial=-1) + 1, np.int64)
        example[group] = np.arange(len(group))
        is_listed = votes.listed.sum(axis=1) > 0
        passed, silent = (rows.sum() - np.bincount(label, rows[row], k) for rows in (is_listed, ~is_listed))
        parts = matrix[example], _mean_against(votes, row, label, passed), sparse.csr_array((k, matrix.shape[1]))
        return cls(
            sparse.vstack(parts, format="csr", dtype=float),
            np.r_[label[example], np.arange(2 * k) % k],
            np.r_[np.bincount(group), passed, silent].astype(float),
            np.r_[known[example], np.full(2 * k, -1)],
            (len(votes.sources), k, 2),
        )

    @cached_property
    def cast(self) -> np.ndarray:
        """The number of votes, as ``[source, label, against or for]``."""
        return (self.count @ self.votes).reshape(self.shape)

    @cached_property
    def unipolar(self) -> np.ndarray:
        """(sources, labels): it is a rule that fires or not, rather than a judge that answers yes or no."""
        cast = self.cast
        is_judge = (cast.min(axis=2) > 0).any(axis=1)
        if cast[is_judge].sum() > cast.sum() / 2:  # among judges, a source with few votes is one too
            is_judge |= cast.max(axis=(1, 2)) < _HABIT
        return ~is_judge[:, None] | ((cast[..., 0] == 0) & (cast[..., 1] >= _HABIT))

    @cached_property
    def is_rule(self) -> np.ndarray:
        """(sources, labels): it is unipolar, and votes on this label."""
        return self.unipolar & self.cast.any(axis=2)

    @cached_property
    def is_only_judged(self) -> np.ndarray:
        """(labels,): it has judges and no rules, so silence says nothing of it."""
        return (self.cast.sum(axis=(0, 2)) > 0) & ~self.is_rule.any(axis=0)

    @cached_property
    def rules(self) -> np.ndarray:
        """The number of rules' votes on each line."""
        return self.by_line(self.unipolar[..., None] * 1.0)

    @cached_property
    def judges(self) -> np.ndarray:
        return self.by_line(~self.unipolar[..., None] * 1.0)

    @property
    def rows(self) -> float:
        return self.count.sum() / self.shape[1]

    def log_odds(self, weights: LabelWeights) -> np.ndarray:
        """Before damping."""
        return weights.start[self.label] + weights.fired[self.label] * (self.rules > 0) + self.by_line(weights.table)

    def together(self, sources: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each label that marks some sources, and its cells with each two of their votes: ``[source, vote] * 2``."""
        label, source = np.nonzero(sources.T)
        votes = self.votes[:, ((source * self.shape[1] + label)[:, None] * 2 + [0, 1]).ravel()]
        gram, ends = (votes.T @ votes.multiply(self.count[:, None])).tocsr(), 2 * np.cumsum(sources.sum(axis=0))
        for at, (start, end) in enumerate(pairwise([0, *ends.tolist()])):
            size = (end - start) // 2
            if size:
                yield at, gram[start:end, start:end].toarray().reshape(size, 2, size, 2)

    def by_vote(self, values: np.ndarray) -> np.ndarray:
        """The sum of a value for each line over the cells that hold each vote."""
        return (self.count * values) @ self.votes

    def by_label(self, values: np.ndarray) -> np.ndarray:
        """The same over each label's cells."""
        return np.bincount(self.label, self.count * values, self.shape[1])

    def by_line(self, table: np.ndarray) -> np.ndarray:
        """The sum of each line's votes' entries of ``table``."""
        return self.votes @ np.broadcast_to(table, self.shape).ravel()


def listing_sources(votes: LabelVotes) -> np.ndarray:
    """The sources whose votes for labels are whole lists, though they came one by one, as a crowd's ticks do.

    A rule names the same labels whenever it fires. These choose among labels, never vote against, and form a panel.
    """
    shape = len(votes.sources), len(votes.classes), 2
    cast = np.bincount(
        np.ravel_multi_index((votes.source, votes.label, votes.present), shape), minlength=np.prod(shape)
    )
    against, ticks = cast.reshape(shape).T
    may_choose = ((ticks > 0).sum(axis=0) > 1) & ~against.any(axis=0)
    if not may_choose.any():
        return may_choose
    spoken = votes.spoken
    rows = spoken.sum(axis=0)
    chooses = may_choose & ((ticks > 0) & (ticks < rows)).any(axis=0)
    if rows[chooses].sum() > rows.sum() / 2:
        chooses |= (rows < _HABIT) & ~against.any(axis=0)
    speakers = spoken @ (chooses | (votes.listed.sum(axis=0) > 0)).astype(int)
    return chooses & (speakers.sum() > _PANEL * np.count_nonzero(speakers))


def _vote_matrix(votes: LabelVotes, cells: np.ndarray) -> sparse.csr_array:
    """The votes on these cells, with those against that lists imply."""
    k, shape = len(votes.classes), (len(cells), len(votes.sources) * len(votes.classes) * 2)
    starts, place = np.r_[np.searchsorted(votes.cell, cells), len(votes.row)], (votes.source * k + votes.label) * 2
    ones = np.ones(len(place), np.int8)
    matrix = sparse.csr_array((ones, place + votes.present, starts), shape)
    if not votes.listed.nnz:
        return matrix
    lists = votes.listed[cells // k]
    places = (lists.indices.astype(np.int64) * k + np.repeat(cells % k, np.diff(lists.indptr))) * 2
    implied = sparse.csr_array((lists.data.astype(np.int8), places, lists.indptr), shape)
    return matrix + (implied > sparse.csr_array((ones, place, starts), shape))


def _mean_against(votes: LabelVotes, row: np.ndarray, label: np.ndarray, unnamed: np.ndarray) -> sparse.csr_array:
    """For each label, the share of its unnamed cells that each source's lists pass over."""
    k, shape = len(unnamed), (len(unnamed), len(votes.sources) * len(unnamed) * 2)
    if not votes.listed.nnz:
        return sparse.csr_array(shape)
    named = sparse.csr_array((np.ones(len(row)), (label, row)), (k, len(votes))) @ votes.listed
    passed = votes.listed.sum(axis=0) - named.toarray()
    of, source = np.nonzero(passed)
    return sparse.csr_array((passed[of, source] / unnamed[of], (of, (source * k + of) * 2)), shape)
