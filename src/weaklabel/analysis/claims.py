"""The distinct things that the votes say, who says each, and which of them cannot both be right."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from weaklabel.tasks.base import Task
from weaklabel.votes.annotations import KEY


class Claims(NamedTuple):
    """A claim is an annotation that one or more sources vote for, or against. A vote for a set makes none."""

    frame: pd.DataFrame  # sorted, with ``present``, ``judged`` and ``right``
    votes: (
        pd.DataFrame
    )  # those that make a claim, with whether each is ``contradicted`` by another source, or ``alone``
    made_by: sparse.csr_array  # (claims, sources)
    opposed_by: sparse.csr_array  # (claims, sources): how many of the source's claims clash with it
    clashes: sparse.csr_array  # (claims, claims)

    @classmethod
    def of(cls, task: Task, votes: pd.DataFrame, source_count: int) -> Self:
        """``votes`` are annotations, with whether gold ``judged`` each and found it ``right``."""
        votes = votes[votes["weight"] == 1]
        claim, source = votes.groupby([*KEY, "present"]).ngroup().to_numpy(), votes["source"].to_numpy()
        first_votes = np.unique(claim, return_index=True)[1]
        frame = votes[[*KEY, "present", "judged", "right"]].iloc[first_votes].reset_index(drop=True)

        made_by = _ones(claim, source, (len(frame), source_count))
        one, other = task.conflicts(frame)
        clashes = _ones(np.append(one, other), np.append(other, one), (len(frame), len(frame)))
        opposed_by = clashes @ made_by

        opponents, backers = np.diff(opposed_by.indptr)[claim], np.diff(made_by.indptr)[claim]
        opposes_itself = opposed_by[claim, source] > 0 if len(claim) else False
        votes = votes.assign(contradicted=opponents > opposes_itself, alone=backers == 1)
        return cls(frame, votes, made_by, opposed_by, clashes)

    @property
    def voted_for(self) -> pd.DataFrame:
        return self.frame[self.frame["present"]]

    def conflict_table(self, names: pd.Index) -> pd.DataFrame:
        """For each pair of sources, the pairs of their votes that cannot both be right; the most first."""

        def conflicts(counted: ArrayLike) -> sparse.csr_array:
            """Between the ``counted`` claims of one source and any claim of another."""
            return sparse.csr_array(self.made_by.multiply(np.asarray(counted, int)[:, None]).T @ self.opposed_by)

        def at(counts: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return counts[rows, columns] if len(rows) else np.empty(0, int)

        every = conflicts(np.ones(len(self.frame)))
        first, second = sparse.triu(every, 1).nonzero()
        right = conflicts(self.frame["right"])
        columns = {
            "first": names[first],
            "second": names[second],
            "conflicts": at(every, first, second),
            "gold_conflicts": at(conflicts(self.frame["judged"]), first, second),
            "first_right": at(right, first, second),
            "second_right": at(right, second, first),
        }
        return pd.DataFrame(columns).sort_values("conflicts", ascending=False, kind="stable", ignore_index=True)

    def clashing(self, first: int, second: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The claims of two sources that clash, line by line."""
        ours, theirs = (self.made_by[:, [source]].nonzero()[0] for source in (first, second))
        one, other = self.clashes[ours][:, theirs].nonzero()
        return self.frame.iloc[ours[one]], self.frame.iloc[theirs[other]]


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape)
