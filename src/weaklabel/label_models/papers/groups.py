"""Groups of dependent sources, and the joint outcome of each group on a row."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from weaklabel.storage.fields import stored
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
        if is_set.any():
            return self._possible(votes, number, together, np.flatnonzero(is_set))[together], sizes[together]
        certain = np.ones(len(sources)), number[together], np.arange(len(sources) + 1)
        return sparse.csr_array(certain, (len(sources), self.starts[-1])), sizes[together]

    def _possible(self, votes: Votes, number: np.ndarray, together: np.ndarray, sets: np.ndarray) -> sparse.csr_array:
        """The outcomes of each meeting of a group's votes, from its ``number`` without the sets."""
        count, place = len(number), self.place[vote_sources(votes)]
        meeting = np.arange(count)
        while len(sets):  # each meeting's next set splits its outcomes
            first, vote = np.unique(together[sets], return_index=True)[1], np.full(count, -1)
            vote[together[sets[first]]] = sets[first]
            whole, split = np.flatnonzero(vote[meeting] < 0), np.flatnonzero(vote[meeting] >= 0)
            members = named_classes(votes)[vote[meeting[split]]].tocoo()
            at = split[members.row]
            number = np.append(number[whole], number[at] + place[vote[meeting[at]]] * (members.col + 1))
            meeting, sets = np.append(meeting[whole], meeting[at]), np.delete(sets, first)
        return evenly(sparse.csr_array((np.ones(len(number)), (meeting, number)), (count, self.starts[-1])))
