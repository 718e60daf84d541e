"""How many labels each source decides."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case
from weaklabel.analysis.labels import Labels, lead
from weaklabel.analysis.source_tables import source_index
from weaklabel.votes.container import Votes, vote_rows, vote_sources

_BLOCK = 2_000_000  # votes or probabilities in memory at a time
_CROWDED = 32  # votes on a row
_REACH = 3  # withholding a vote also frees the share that it took from those that repeat it


def influence_table(case: Case) -> pd.DataFrame:
    """The label model answers, as a classifier has learned from the source and would hide its part."""
    labels, votes, m = case.labels.of_label_model, case.votes, len(case.votes.sources)
    sizes, k = np.diff(votes.indptr), len(votes.classes)
    final, changed = labels.proba.argmax(axis=1), np.zeros(m, int)
    for rows in _blocks(_contested(labels), sizes * np.maximum(sizes, k)):
        part = votes[rows]
        origin = rows[vote_rows(part)]
        differs = labels.with_votes(origin, without_each_vote(part)) != final[origin]
        changed += np.bincount(vote_sources(part)[differs], minlength=m)
    alone = np.bincount(votes.cells[votes.indptr[:-1][sizes == 1]] // k, minlength=m)
    return pd.DataFrame({"changed": changed + alone, "only_vote": alone}, source_index(votes))


def without_each_vote(votes: Votes) -> Votes:
    """A row for each vote, which holds the other votes of its row."""
    repeated = replace(votes, row_ids=None)[vote_rows(votes)]
    own = repeated.indptr[:-1] + np.arange(len(votes.cells)) - votes.indptr[vote_rows(votes)]
    return replace(repeated, indptr=repeated.indptr - np.arange(len(own) + 1), cells=np.delete(repeated.cells, own))


def _contested(labels: Labels) -> np.ndarray:
    """The rows to try. That costs the square of a row's votes, so crowded ones with a safe lead are left out."""
    sizes = np.diff(labels.votes.indptr)
    contested = sizes > 1
    for rows in _blocks(np.flatnonzero(sizes > _CROWDED), sizes * len(labels.votes.classes)):
        parts = labels.parts(rows)
        pull = np.ptp(parts.evidence.votes, axis=1)
        reach = _REACH * np.maximum.reduceat(pull, parts.votes.indptr[:-1])
        # Parts that are not listed with the votes, such as a label model's subsets, can narrow the lead.
        contested[rows] = (lead(parts.scores) <= reach) | (lead(labels.proba[rows]) < 0.5)
    return np.flatnonzero(contested)


def _blocks(rows: np.ndarray, cost: np.ndarray) -> Iterator[np.ndarray]:
    ends = np.flatnonzero(np.diff(np.cumsum(cost[rows]) // _BLOCK)) + 1
    return (block for block in np.split(rows, ends) if len(block))
