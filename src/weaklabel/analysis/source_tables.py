"""The tables with a line for each source, or for each pair of them."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.case import Case
from weaklabel.analysis.counts import share
from weaklabel.label_models.display import estimates
from weaklabel.label_models.structure import structure_of
from weaklabel.votes.classes import class_array
from weaklabel.votes.container import Votes, indicators, vote_sources


def source_index(votes: Votes) -> pd.Index:
    return pd.Index(votes.sources, name="source")


def source_table(case: Case) -> pd.DataFrame:
    counts, rows, index = case.counts, len(case.votes), source_index(case.votes)
    cast, overlapping, conflicting, judged, right = (part.sum(axis=1) for part in counts)
    shares = {"coverage": cast / rows, "overlap": overlapping / rows, "conflict": conflicting / rows}
    estimated = estimates(case.model).drop(columns="coverage").reindex(index)
    on_gold = {"gold_votes": judged, "gold_right": right, "gold_accuracy": share(right, judged)}
    return pd.DataFrame({"votes": cast, **shares, **estimated, **on_gold}, index)


def precision_recall(case: Case) -> pd.DataFrame:
    counts, votes = case.counts, case.votes
    at = np.nonzero(counts.cast)
    rows = np.bincount(case.gold[case.known], minlength=len(votes.classes))[at[1]]
    names = [source_index(votes)[at[0]], class_array(votes.classes)[at[1]]]
    columns = {"votes": counts.cast[at], "gold_votes": counts.judged[at], "gold_right": counts.right[at]}
    columns |= {"precision": share(counts.right[at], counts.judged[at]), "recall": share(counts.right[at], rows)}
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays(names, names=["source", "class"]))


def meetings(votes: Votes, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of these sources, the rows on which both vote, and those on which they vote alike."""
    k = len(votes.classes)
    spoke = sparse.csr_array((np.ones(len(votes.cells)), vote_sources(votes), votes.indptr), votes.shape)[:, sources]
    cast = indicators(votes)[:, (sources[:, None] * k + np.arange(k)).ravel()]
    same = sparse.coo_array(cast.T @ cast)
    alike, kept = np.zeros((len(sources), len(sources))), same.row % k == same.col % k
    np.add.at(alike, (same.row[kept] // k, same.col[kept] // k), same.data[kept])
    return (spoke.T @ spoke).toarray(), alike


def dependency_table(case: Case) -> pd.DataFrame:
    pairs, copies = _edges(case.model, case.votes)
    involved, ends = np.unique(np.array(pairs, int), return_inverse=True)
    first, second = ends.reshape(-1, 2).T
    both, alike = meetings(case.votes, involved)
    shared, names = both[first, second], source_index(case.votes)[involved]
    table = pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "kind": ["copy" if pair in copies else "dependent" for pair in pairs],
            "shared_rows": shared.astype(int),
            "overlap": share(shared, both[first, first] + both[second, second] - shared),
            "agreement": share(alike[first, second], shared),
        }
    )
    return table.sort_values(["overlap", "agreement"], ascending=False, kind="stable", ignore_index=True)


def _edges(model: Any, votes: Votes) -> tuple[list[tuple[int, ...]], set[tuple[int, ...]]]:
    """The pairs that the model allows for or, if it has no such notion, those that the votes show; and the copies."""
    if hasattr(model, "dependencies_"):
        position = {name: at for at, name in enumerate(votes.sources)}

        def numbered(groups: Any) -> list[tuple[int, ...]]:
            return [tuple(sorted(position[name] for name in group if name in position)) for group in groups]

        edges, groups = numbered(model.dependencies_), numbered(getattr(model, "copies_", ()))
    else:
        structure = structure_of(votes)
        edges, groups = list(structure.pairs()), structure.copies
    copies: set[tuple[int, ...]] = {pair for group in groups for pair in combinations(group, 2)}
    return sorted({edge for edge in edges if len(edge) == 2} | copies), copies
