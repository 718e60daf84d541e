"""How the sources bear on each other and on the labels: which depend on which, and what each one changes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import cast

import numpy as np
import pandas as pd

from weaklabel.analysis.binomial import ratio
from weaklabel.analysis.data import AnalysisData, lead, once
from weaklabel.label_models.base import BaseLabelModel, evidence_of
from weaklabel.label_models.dependencies import structure_of
from weaklabel.votes.annotations import among, rows_with
from weaklabel.votes.combining import without_each_vote
from weaklabel.votes.container import Votes, from_codes, row_starts, vote_rows, vote_sources, votes_per_row
from weaklabel.votes.long import LongVotes
from weaklabel.votes.pairs import count_alike, count_pairs

Pair = tuple[int, ...]

_BLOCK = 2_000_000  # votes or probabilities in memory at a time
_MANY_VOTES = 32  # on a row
_REACH = 3  # withholding a vote also frees the share that it took from those that repeat it


def co_votes(votes: Votes, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of these sources, the rows on which both vote, and those on which they vote alike."""
    rows = vote_rows(votes)
    # All classes as one, so that the table of pairs stays small however many there are.
    merged = from_codes(rows, vote_sources(votes), np.zeros_like(rows), (0,), votes.sources, range(len(votes)))
    return count_pairs(merged, sources), count_alike(votes, sources)


@once
def dependency_table(data: AnalysisData) -> pd.DataFrame:
    pairs, copies = _dependent_pairs(data.models.label_model, data.packed_votes)
    involved, ends = np.unique(np.array(pairs, int), return_inverse=True)
    first, second = ends.reshape(-1, 2).T
    both, alike = co_votes(data.packed_votes, involved)
    shared, names = both[first, second], data.source_index[involved]
    columns = {
        "first": names[first],
        "second": names[second],
        "kind": ["copy" if pair in copies else "dependent" for pair in pairs],
        "shared_rows": shared.astype(int),
        "overlap": ratio(shared, both[first, first] + both[second, second] - shared),
        "agreement": ratio(alike[first, second], shared),
    }
    table = pd.DataFrame(columns)
    return table.sort_values(["overlap", "agreement"], ascending=False, kind="stable", ignore_index=True)


def _dependent_pairs(model: BaseLabelModel, votes: Votes) -> tuple[list[Pair], set[Pair]]:
    """The pairs that the model allows for or, if it has no such notion, those that the votes show; and the copies."""
    position = {name: at for at, name in enumerate(votes.sources)}

    def numbered(groups: list[tuple[str, ...]]) -> list[Pair]:
        return [tuple(sorted(position[name] for name in group if name in position)) for group in groups]

    if hasattr(model, "dependencies_"):
        edges, groups = numbered(model.dependencies_), numbered(getattr(model, "copies_", []))
    else:
        structure = structure_of(votes)
        edges, groups = list(structure.pairs()), structure.copies
    copies: set[Pair] = {pair for group in groups for pair in combinations(group, 2)}
    return sorted({edge for edge in edges if len(edge) == 2} | copies), copies


@once
def influence_table(data: AnalysisData) -> pd.DataFrame:
    """The label model answers, as a classifier has learned from the source and would hide its part."""
    changed, alone = _by_silencing_votes(data) if data.task.exclusive else _by_silencing_sources(data)
    return pd.DataFrame({"changed": changed, "only_vote": alone}, data.source_index)


def _by_silencing_votes(data: AnalysisData) -> tuple[np.ndarray, np.ndarray]:
    """Each row is scored once without each of its votes, all in one call."""
    models, votes, count = data.models.without_classifier, data.packed_votes, len(data.source_index)
    sizes, index = votes_per_row(votes), data.sample.table.index
    before, changed = models.predictions(data.label_model_scores)["label"].to_numpy(), np.zeros(count, int)
    for rows in _blocks(_contested(data), sizes * np.maximum(sizes, len(votes.classes))):
        part = votes[rows]
        origin = rows[vote_rows(part)]
        after = models.predict(pd.DataFrame(index=index[origin]), without_each_vote(part))["label"].to_numpy()
        changed += np.bincount(vote_sources(part)[after != before[origin]], minlength=count)
    alone = np.bincount(vote_sources(votes[sizes == 1]), minlength=count)
    return changed + alone, alone


def _contested(data: AnalysisData) -> np.ndarray:
    """The rows to try. That costs the square of a row's votes, so those with many and a safe lead are left out."""
    votes = data.packed_votes
    sizes = votes_per_row(votes)
    contested = sizes > 1
    for rows in _blocks(np.flatnonzero(sizes > _MANY_VOTES), sizes * len(votes.classes)):
        part = votes[rows]
        evidence = evidence_of(data.models.label_model, part)
        reach = _REACH * np.maximum.reduceat(np.ptp(evidence.votes, axis=1), row_starts(part)[:-1])
        # Parts that are not listed with the votes, such as a label model's subsets, can narrow the lead.
        contested[rows] = (lead(evidence.scores(part)) <= reach) | (lead(data.label_model_scores[rows]) < 0.5)
    return np.flatnonzero(contested)


def _blocks(rows: np.ndarray, cost: np.ndarray) -> Iterator[np.ndarray]:
    ends = np.flatnonzero(np.diff(np.cumsum(cost[rows]) // _BLOCK)) + 1
    return (block for block in np.split(rows, ends) if len(block))


def _by_silencing_sources(data: AnalysisData) -> tuple[np.ndarray, np.ndarray]:
    """The rows on which a source speaks are scored again without it."""
    models, votes = data.models.without_classifier, cast(LongVotes, data.sample.votes)
    changed, alone = np.zeros((2, len(votes.sources)), int)
    for at, name in enumerate(votes.sources):
        seen_by = votes.seen_by and [[reader for reader in readers if reader != name] for readers in votes.seen_by]
        rest = replace(votes, frame=votes.frame[votes.frame["source"] != name], seen_by=seen_by)
        speaks = rows_with(votes.frame[votes.frame["source"] == name], len(votes))
        rows = np.flatnonzero(speaks | np.array([name in readers for readers in votes.readers]))
        if len(rows):
            before, after = (models.predict(data.sample.table.iloc[rows], each[rows]) for each in (votes, rest))
            differing = pd.concat([before[~among(before, after)], after[~among(after, before)]])
            is_lost = ~rest.has_votes[rows]
            changed[at], alone[at] = (rows_with(differing, len(rows)) | is_lost).sum(), is_lost.sum()
    return changed, alone
