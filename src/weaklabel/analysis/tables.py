"""The tables of figures: for each source, for pairs of them, against majority vote and against gold."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case, Labels, lead
from weaklabel.analysis.counts import share
from weaklabel.classifiers.self_training import hardened
from weaklabel.label_models.dependencies import structure_of
from weaklabel.label_models.display import estimates
from weaklabel.label_models.majority import majority_proba
from weaklabel.votes.classes import class_array
from weaklabel.votes.combining import without_each_vote
from weaklabel.votes.container import Votes, from_codes, row_starts, vote_rows, vote_sources, votes_per_row
from weaklabel.votes.pairs import count_alike, count_pairs

_BLOCK = 2_000_000  # votes or probabilities in memory at a time
_CROWDED = 32  # votes on a row
_REACH = 3  # withholding a vote also frees the share that it took from those that repeat it
_SETS = "(a set)"  # in place of a class, for the votes that name several
_SCORES = ["coverage", "gold_rows", "gold_covered", "accuracy", "macro_f1", "accuracy_all"]


def source_index(votes: Votes) -> pd.Index:
    return pd.Index(votes.sources, name="source")


def source_table(case: Case) -> pd.DataFrame:
    counts, rows, index = case.counts, len(case.votes), source_index(case.votes)
    cast, overlapping, conflicting, judged, right = (part.sum(axis=1) for part in counts)
    shares = {"coverage": cast / rows, "overlap": overlapping / rows, "conflict": conflicting / rows}
    estimated = estimates(case.model, case.labels.classifier).drop(columns="coverage").reindex(index)
    on_gold = {"gold_votes": judged, "gold_right": right, "gold_accuracy": share(right, judged)}
    return pd.DataFrame({"votes": cast, **shares, **estimated, **on_gold}, index)


def precision_recall(case: Case) -> pd.DataFrame:
    counts, votes = case.counts, case.votes
    at = np.nonzero(counts.cast)
    rows = np.bincount(case.gold[case.known], minlength=counts.cast.shape[1])[at[1]]
    names = [source_index(votes)[at[0]], class_array((*votes.classes, _SETS)[: counts.cast.shape[1]])[at[1]]]
    columns = {"votes": counts.cast[at], "gold_votes": counts.judged[at], "gold_right": counts.right[at]}
    columns |= {"precision": share(counts.right[at], counts.judged[at]), "recall": share(counts.right[at], rows)}
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays(names, names=["source", "class"]))


def meetings(votes: Votes, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of these sources, the rows on which both vote, and those on which they vote alike."""
    rows = vote_rows(votes)
    # All classes as one, so that the table of pairs stays small however many there are.
    merged = from_codes(rows, vote_sources(votes), np.zeros_like(rows), (0,), votes.sources, range(len(votes)))
    return count_pairs(merged, sources), count_alike(votes, sources)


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


def influence_table(case: Case) -> pd.DataFrame:
    """The label model answers, as a classifier has learned from the source and would hide its part."""
    labels, votes, m = case.labels.of_label_model, case.votes, len(case.votes.sources)
    sizes, k = votes_per_row(votes), len(votes.classes)
    final, changed = labels.proba.argmax(axis=1), np.zeros(m, int)
    for rows in _blocks(_contested(labels), sizes * np.maximum(sizes, k)):
        part = votes[rows]
        origin = rows[vote_rows(part)]
        differs = labels.with_votes(origin, without_each_vote(part)) != final[origin]
        changed += np.bincount(vote_sources(part)[differs], minlength=m)
    alone = np.bincount(vote_sources(votes[sizes == 1]), minlength=m)
    return pd.DataFrame({"changed": changed + alone, "only_vote": alone}, source_index(votes))


def _contested(labels: Labels) -> np.ndarray:
    """The rows to try. That costs the square of a row's votes, so crowded ones with a safe lead are left out."""
    sizes = votes_per_row(labels.votes)
    contested = sizes > 1
    for rows in _blocks(np.flatnonzero(sizes > _CROWDED), sizes * len(labels.votes.classes)):
        parts = labels.parts(rows)
        pull = np.ptp(parts.evidence.votes, axis=1)
        reach = _REACH * np.maximum.reduceat(pull, row_starts(parts.votes)[:-1])
        # Parts that are not listed with the votes, such as a label model's subsets, can narrow the lead.
        contested[rows] = (lead(parts.scores) <= reach) | (lead(labels.proba[rows]) < 0.5)
    return np.flatnonzero(contested)


def _blocks(rows: np.ndarray, cost: np.ndarray) -> Iterator[np.ndarray]:
    ends = np.flatnonzero(np.diff(np.cumsum(cost[rows]) // _BLOCK)) + 1
    return (block for block in np.split(rows, ends) if len(block))


def evaluation_table(case: Case) -> pd.DataFrame:
    rows, lines = np.flatnonzero(case.known), {}
    for method, proba, answered in _methods(case):
        scores = _scores(hardened(proba), case.gold[rows], answered[rows])
        lines[method] = [answered.mean(), len(rows), int(answered[rows].sum()), *scores]
    return pd.DataFrame.from_dict(lines, orient="index", columns=_SCORES).rename_axis("method")


def _methods(case: Case) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each method's name, its probabilities for the gold rows, and which of all the rows it answers."""
    held_out, voted = case.held_out, case.votes.has_votes
    yield "majority vote", majority_proba(case.votes[np.flatnonzero(case.known)]), voted
    yield "label model", held_out.label_model, voted
    if held_out.classifier is not None:
        yield "final labels", held_out.final, np.ones_like(voted)
        yield "classifier", held_out.classifier, np.ones_like(voted)


def _scores(guess: np.ndarray, gold: np.ndarray, answered: np.ndarray) -> tuple[float, float, float]:
    """Accuracy and macro F1 on the answered rows, and accuracy where a row without an answer counts as wrong."""
    if not answered.any():
        return np.nan, np.nan, 0.0 if len(gold) else np.nan
    guess, truth = guess[answered], np.eye(guess.shape[1])[gold[answered]]
    right, seen = (guess * truth).sum(axis=0), guess.sum(axis=0) + truth.sum(axis=0)
    return right.sum() / len(truth), np.mean(2 * right[seen > 0] / seen[seen > 0]), right.sum() / len(gold)


def majority_table(case: Case) -> pd.DataFrame:
    majority, ours, voted = majority_proba(case.votes), hardened(case.labels.opinion), case.votes.has_votes
    if case.known.any():
        ours[case.known] = hardened(case.held_out.final)
    everywhere, tied = np.arange(len(ours)), majority.max(axis=1) < 1
    backed = majority[everywhere, ours.argmax(axis=1)] > 0
    groups = {
        "same label": voted & backed & ~tied,
        "tied vote": voted & backed & tied,
        "overruled": voted & ~backed,
        "no votes": ~voted,
    }
    answered = voted | (case.labels.classifier is not None)
    right = [guess[everywhere, case.gold] * case.known * mask for guess, mask in ((ours, answered), (majority, voted))]
    lines = {
        name: [rows.sum(), (rows & case.known).sum(), right[0][rows].sum(), right[1][rows].sum()]
        for name, rows in groups.items()
    }
    columns = ["rows", "gold_rows", "model_right", "majority_right"]
    return pd.DataFrame.from_dict(lines, orient="index", columns=columns).rename_axis("outcome")


def gold_caveat(case: Case) -> str:
    """A sentence if the model was fitted with gold, else ""."""
    if case.held_out.crossed:
        return "The model was fitted with these gold rows, so each is scored by a fit that did not have its gold."
    classifier = case.labels.classifier
    has_pinned_rows = classifier is not None and (np.count_nonzero(classifier.label_proba_, axis=1) == 1).any()
    if has_pinned_rows or case.fitted_on_gold or getattr(case.model, "gold_rows_", 0):
        return "The model was fitted with gold. If it saw these gold rows, its scores are too high."
    return ""
