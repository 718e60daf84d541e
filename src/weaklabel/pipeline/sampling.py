"""A bounded sample of the rows, which does not depend on how they are partitioned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from weaklabel.pipeline.frames import Table, take_rows
from weaklabel.pipeline.voting import Ballot, Voted
from weaklabel.votes.container import Votes, concatenate


@dataclass(frozen=True)
class Sample:
    table: pd.DataFrame  # indexed by position among all rows
    votes: Votes
    gold: np.ndarray | None


def draw_sample(voted: Voted, size: int, random_state: int | None) -> Sample:
    """``size`` rows in their order, or all if there are no more. Gold is scarce, so it may fill up to half."""
    partitions, rng = voted.partitions, np.random.default_rng(random_state)
    gold = sum(voted.gold_sizes)
    others, size = partitions.rows - gold, min(size, partitions.rows)
    with_gold = min(gold, max(size // 2, size * gold // partitions.rows, size - others))
    gold_ranks = _split(rng.choice(gold, with_gold, replace=False), voted.gold_sizes)
    other_sizes = [rows - known for rows, known in zip(partitions.sizes, voted.gold_sizes, strict=True)]
    other_ranks = _split(rng.choice(others, size - with_gold, replace=False), other_sizes)
    parts = list(
        partitions.workers.gather(_take, partitions.tables, voted.ballots, partitions.starts, gold_ranks, other_ranks)
    )
    parts = [part for part in parts if len(part.votes)]
    return Sample(
        pd.concat([part.table for part in parts]),
        concatenate([part.votes for part in parts]),
        np.concatenate([part.gold for part in parts if part.gold is not None]) if with_gold else None,
    )


def _split(ranks: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Ranks among all rows as ranks within each partition."""
    ranks, ends = np.sort(ranks), np.cumsum(sizes)
    parts = np.split(ranks, np.searchsorted(ranks, ends[:-1]))
    return [part - start for part, start in zip(parts, ends - sizes, strict=True)]


def _take(table: Table, ballot: Ballot, start: int, gold_ranks: np.ndarray, other_ranks: np.ndarray) -> Sample:
    known = np.zeros(len(table), bool) if ballot.gold is None else ballot.gold >= 0
    rows = np.union1d(np.flatnonzero(known)[gold_ranks], np.flatnonzero(~known)[other_ranks])
    gold = None if ballot.gold is None else ballot.gold[rows]
    return Sample(take_rows(table, rows).set_axis(start + rows), ballot.votes[rows], gold)
