"""Groups of dependent sources, and the joint outcome of each group on a row."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from weaklabel.io.fields import stored
from weaklabel.votes.container import Votes, named_classes, vote_codes, vote_rows, vote_sizes, vote_sources
from weaklabel.votes.shares import evenly

MOST_OUTCOMES = 4_096  # in one group's joint table


@stored("source_groups", "group k")
@dataclass(frozen=True, eq=False)
class Groups:
    """All outcomes are numbered in one range. In its group a source is a digit: 0 abstains, 1 + code votes."""

    group: np.ndarray  # (sources,)
    k: int

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[int, int]], sources: int, k: int) -> Self:
        """Connected components. A pair that would make a joint table too large is passed over."""
        group = np.arange(sources)
        for first, second in pairs:
            members = np.isin(group, group[[first, second]])
            if (k + 1) ** int(members.sum()) <= MOST_OUTCOMES:
                group[members] = group[first]
        return cls(np.unique(group, return_inverse=True)[1], k)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each group's first outcome, on which all its sources abstain, and lastly the number of outcomes."""
        return np.concatenate([[0], np.cumsum((self.k + 1) ** np.bincount(self.group))])

    @cached_property
    def owner(self) -> np.ndarray:
        """The group of each outcome."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def place(self) -> np.ndarray:
        """The place value of each source's digit."""
        order = np.argsort(self.group, kind="stable")
        rank = np.arange(len(order)) - np.searchsorted(self.group[order], self.group[order])
        return (self.k + 1) ** rank[np.argsort(order)]

    @cached_property
    def cells(self) -> sparse.csr_array:
        """Which votes each outcome is made of, shape (outcomes, sources * classes)."""
        outcomes, cells = [], []
        for source, group in enumerate(self.group):
            digits = np.arange(self.starts[group + 1] - self.starts[group]) // self.place[source] % (self.k + 1)
            outcomes.append(self.starts[group] + np.flatnonzero(digits))
            cells.append(source * self.k + digits[digits > 0] - 1)
        at = np.concatenate(outcomes), np.concatenate(cells)
        return sparse.csr_array((np.ones(len(at[0])), at), (self.starts[-1], len(self.group) * self.k))

    def outcomes(self, votes: Votes) -> tuple[sparse.csr_array, np.ndarray]:
        """Each vote's group's outcome on its row, shape (votes, outcomes), and how many votes make that outcome.

        Where there are sets, every outcome that their members allow has an equal share.
        """
        sources = vote_sources(votes)
        keys = vote_rows(votes) * len(self.group) + self.group[sources]
        keys, together, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        is_set = vote_sizes(votes) > 1
        digits = self.place[sources] * (vote_codes(votes) + 1) * ~is_set
        number = self.starts[keys % len(self.group)] + np.bincount(together, digits, len(keys)).astype(np.int64)
        meeting, waiting = np.arange(len(keys)), np.flatnonzero(is_set)
        while len(waiting):  # each meeting's next set splits its outcomes
            first, vote = np.unique(together[waiting], return_index=True)[1], np.full(len(keys), -1)
            vote[together[waiting[first]]] = waiting[first]
            whole, split = np.flatnonzero(vote[meeting] < 0), np.flatnonzero(vote[meeting] >= 0)
            members = named_classes(votes)[vote[meeting[split]]].tocoo()
            at = split[members.row]
            number = np.append(number[whole], number[at] + self.place[sources[vote[meeting[at]]]] * (members.col + 1))
            meeting, waiting = np.append(meeting[whole], meeting[at]), np.delete(waiting, first)
        possible = sparse.csr_array((np.ones(len(number)), (meeting, number)), (len(keys), self.starts[-1]))
        return evenly(possible)[together], sizes[together]
