"""New containers from the votes of others."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
from scipy import sparse

from weaklabel.votes.container import (
    Votes,
    check_sources,
    is_hard,
    lines_of,
    only_votes,
    vote_count,
    vote_rows,
    vote_shares,
)


def _stacked_shares(parts: Sequence[Votes]) -> sparse.csr_array | None:
    return None if all(map(is_hard, parts)) else sparse.csr_array(sparse.vstack([*map(vote_shares, parts)], "csr"))


def without_each_vote(votes: Votes) -> Votes:
    """A row for each vote, which holds the other votes of its row."""
    origin = vote_rows(votes)
    repeated = replace(votes, row_ids=None)[origin]
    kept = np.ones(vote_count(repeated), bool)
    kept[repeated.indptr[:-1] + np.arange(len(origin)) - votes.indptr[origin]] = False
    return only_votes(repeated, kept)


def concatenate(parts: Sequence[Votes]) -> Votes:
    """Stack the rows of containers that have the same sources and classes."""
    offsets = accumulate(map(vote_count, parts), initial=0)
    indptr = np.concatenate([[0], *(part.indptr[1:] + offset for part, offset in zip(parts, offsets, strict=False))])
    cells = np.concatenate([part.cells for part in parts])
    return replace(parts[0], indptr=indptr, cells=cells, row_ids=None, shares=_stacked_shares(parts))


def side_by_side(votes: Votes, crowd: Votes) -> Votes:
    """The sources of two containers that have the same rows and classes. A crowd need not list its silent members."""
    knowledge = votes.knowledge.joined(crowd.knowledge)
    if not crowd.sources:
        return replace(votes, lists_silent=False, knowledge=knowledge)
    order = np.argsort(np.concatenate([vote_rows(votes), vote_rows(crowd)]), kind="stable")
    cells = np.concatenate([votes.cells, crowd.cells + len(votes.sources) * len(votes.classes)])
    return Votes(
        votes.indptr + crowd.indptr,
        cells[order],
        votes.classes,
        check_sources([*votes.sources, *crowd.sources]),
        crowd.row_ids,
        lists_silent=False,
        shares=lines_of(_stacked_shares([votes, crowd]), order),
        knowledge=knowledge,
    )
