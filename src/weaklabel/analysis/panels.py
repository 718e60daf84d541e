"""What people ask of a panel of judges: who is best, who repeats whom, how few would do, and how far they agree."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn.base import clone

from weaklabel.analysis.case import Case, Labels
from weaklabel.analysis.counts import share
from weaklabel.analysis.tables import meetings, source_table
from weaklabel.classifiers.self_training import hardened
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.votes.classes import class_array
from weaklabel.votes.container import (
    Votes,
    only_votes,
    single_votes,
    vote_cells,
    vote_codes,
    vote_count,
    vote_rows,
    vote_sources,
)
from weaklabel.votes.tallies import indicators, names_class

_Z = 1.96
_MOST_COMPARED = 1_000  # sources, as every two are
_LEAST_ALIKE = 0.75
_MOST_LOSS = 0.01  # of accuracy, as the whole panel's probabilities expect it
_LEAST_KEPT, _MOST_KEPT = 3, 50
_MOST_REFITS, _SEARCHED_CELLS = 8, 400_000


def krippendorff_alpha(votes: Votes) -> float:
    """For nominal classes: 1 less the share of pairs of votes on a row that differ, over that share among any two.

    NaN if no row has two votes, or all such votes are for one class. A set of classes counts as an abstention.
    """
    votes = single_votes(votes)
    counts = sparse.csr_array(
        (np.ones(vote_count(votes)), (vote_rows(votes), vote_codes(votes))), (len(votes), len(votes.classes))
    )
    counts = counts[counts.sum(axis=1) > 1]
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    observed = ((sizes**2 - counts.power(2).sum(axis=1)) / (sizes - 1)).sum()
    expected = totals.sum() ** 2 - totals @ totals
    return float(1 - (totals.sum() - 1) * observed / expected) if expected else np.nan


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """A table of sources, the most accurate first."""
    return table.sort_values(["accuracy", "coverage"], ascending=False, kind="stable")


def ranking_table(case: Case) -> pd.DataFrame:
    """Sources without votes are left out. Those beyond the busiest ``_MOST_COMPARED`` could have any rank."""
    table = ranked(source_table(case).query("votes > 0"))
    busiest = table["votes"].rank(method="first", ascending=False) <= _MOST_COMPARED
    compared = table.index[busiest]
    better = _surely_better(case, table[busiest])
    tied = ~(better | better.T | np.eye(len(compared), dtype=bool))
    ranks = pd.DataFrame({"above": better.sum(axis=0), "below": better.sum(axis=1)}, compared)
    ranks = ranks.reindex(table.index, fill_value=0)
    return table[["accuracy", "accuracy_low", "accuracy_high"]].assign(
        rank=np.arange(1, len(table) + 1),
        best_rank=1 + ranks["above"],
        worst_rank=len(table) - ranks["below"],
        tied_with=pd.Series([compared[line].tolist() for line in tied], compared, object),
    )


def _surely_better(case: Case, table: pd.DataFrame) -> np.ndarray:
    """Whether each of these sources beats each other one: gold says so, or else their intervals are apart.

    The test on gold is paired, so rows on which two sources err together add no doubt. Each source gets one right
    and one wrong vote more, as in Agresti and Caffo's interval, so a few lucky votes prove nothing.
    """
    apart = table["accuracy_low"].to_numpy()[:, None] > table["accuracy_high"].to_numpy()
    votes, positions = case.votes[case.known], pd.Index(case.votes.sources).get_indexer(table.index)
    sources, right = vote_sources(votes), names_class(votes, case.gold[case.known])
    judged = np.bincount(sources, minlength=votes.shape[1]) + 2
    accuracy = (np.bincount(sources, right, votes.shape[1]) + 1) / judged
    pulls = (right - accuracy[sources]) / judged[sources]
    pulls = sparse.csc_array((pulls, (vote_rows(votes), sources)), votes.shape)[:, positions]
    accuracy, judged, covariance = accuracy[positions], judged[positions], (pulls.T @ pulls).toarray()
    variance = covariance.diagonal() + (accuracy**2 + (1 - accuracy) ** 2) / judged**2
    ahead = (accuracy - 0.5 / judged)[:, None] - (accuracy + 0.5 / judged)  # with a correction for continuity
    by_gold = ahead > _Z * np.sqrt(variance[:, None] + variance - 2 * covariance)
    return by_gold | (apart & ~by_gold.T)


def redundancy_table(case: Case, dependencies: pd.DataFrame) -> pd.DataFrame:
    """Groups that the ``dependencies`` link, and in which every two vote alike on most rows where either votes.

    Complete linkage keeps a chain of weak links from joining judges that differ.
    """
    order = ranked(source_table(case)).index
    names = order[order.isin(dependencies[["first", "second"]].to_numpy().ravel())]
    lines = []
    if len(names):
        ends = tuple(names.get_indexer(dependencies[end]) for end in ("first", "second"))
        linked = connected_components(sparse.csr_array((np.ones(len(dependencies)), ends), (len(names),) * 2), False)[1]
        both, same = meetings(case.votes, pd.Index(case.votes.sources).get_indexer(names))
        either = both.diagonal()[:, None] + both.diagonal() - both
        alike = np.nan_to_num(share(same, either)) * (linked[:, None] == linked)
        tree = linkage(squareform(np.maximum(1 - alike, 0), checks=False), "complete")
        group = fcluster(tree, 1 - _LEAST_ALIKE, "distance")
        for members in (group == each for each in pd.unique(group)):
            if members.sum() > 1:
                lines.append([names[members].tolist(), alike[np.ix_(members, members)].min()])
    return pd.DataFrame(lines, columns=["sources", "alike"])


def smaller_panel_table(case: Case, groups: pd.DataFrame) -> pd.DataFrame:
    """What the label model would change if it were refitted on fewer sources. A choice that drops none is left out."""
    whole = replace(case, labels=case.labels.of_label_model, fitted_on_gold=case.may_have_seen_gold)
    names, voting = pd.Index(case.votes.sources), np.unique(vote_sources(case.votes))
    spare = names.get_indexer([name for group in groups["sources"] for name in group[1:]])
    order, losses = _greedy_order(whole.labels)
    panels = {
        "all": whole,
        "one of each group": _refitted(whole, np.setdiff1d(voting, spare)),
        "fewest": _fewest(whole, order, losses),
        "three": _refitted(whole, order[:_LEAST_KEPT]),
    }
    lines = {name: _changes(whole, part) for name, part in panels.items() if part is not None}
    columns = ["keep", "changed", "uncovered", "gold_rows", "gold_right"]
    table = pd.DataFrame.from_dict(lines, orient="index", columns=columns).rename_axis("choice")
    return table[~table["keep"].map(tuple).duplicated() | (table.index == "fewest")]


def _changes(whole: Case, part: Case) -> list[Any]:
    known, voted, answered = whole.known, whole.votes.has_votes, part.votes.has_votes
    differs = whole.labels.proba.argmax(axis=1) != part.labels.proba.argmax(axis=1)
    credit = hardened(part.held_out.label_model)[np.arange(known.sum()), whole.gold[known]]
    keep = [whole.votes.sources[source] for source in np.unique(vote_sources(part.votes))]
    counts = [int((voted & rows).sum()) for rows in (differs | ~answered, ~answered, known)]
    return [keep, *counts, float(credit @ answered[known])]


def _fewest(whole: Case, order: np.ndarray, losses: np.ndarray) -> Case | None:
    """The first few of ``order`` whose refitted labels are expected to be nearly as accurate, if there are such."""
    size = 0
    for _ in range(_MOST_REFITS):
        promising = 1 + np.flatnonzero(losses <= _MOST_LOSS)
        if not len(promising := promising[promising >= max(_LEAST_KEPT, size + 1 + size // 4)]):
            break
        size = promising[0]
        if (part := _refitted(whole, order[:size])) is not None:
            loss = _loss(whole.labels.proba, part.labels.proba, part.votes.has_votes)
            if loss[whole.votes.has_votes].mean() <= _MOST_LOSS:
                return part
    return None


def _loss(proba: np.ndarray, scores: np.ndarray, answered: np.ndarray | bool) -> np.ndarray:
    """How much less likely, by ``proba``, each row's label is to be right if ``scores`` gives it."""
    return proba.max(axis=1) - proba[np.arange(len(proba)), scores.argmax(axis=1)] * answered


def _greedy_order(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Sources, each the one that brings the labels closest, and the mean loss after each.

    Naive Bayes, taught by the whole panel's labels, stands in for a refit at every step.
    """
    votes, k = labels.votes, len(labels.votes.classes)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(votes.has_votes))
    rows = rows[: max(1, len(rows) * _SEARCHED_CELLS // max(vote_count(votes) * k, 1))]
    votes, proba = votes[rows], labels.proba[rows]
    on, sources, balance = vote_rows(votes), vote_sources(votes), (proba.sum(axis=0) + 1 / k) / (len(rows) + 1)
    counts = indicators(votes).T @ proba + balance
    evidence = np.log(counts / counts.sum(axis=1, keepdims=True) / balance)[vote_cells(votes)]
    scores, loss, wanted = np.zeros(proba.shape) + np.log(balance), proba.max(axis=1), proba[on]
    is_open, order, losses = np.bincount(sources, minlength=votes.shape[1]) > 0, [], []
    for _ in range(min(is_open.sum(), _MOST_KEPT)):
        after = _loss(wanted, scores[on] + evidence, True)
        best = np.where(is_open, np.bincount(sources, loss[on] - after, len(is_open)), -np.inf).argmax()
        own, is_open[best] = sources == best, False
        scores[on[own]] += evidence[own]
        loss[on[own]] = after[own]
        order.append(best)
        losses.append(loss.mean())
    return np.array(order, int), np.array(losses)


def _refitted(case: Case, sources: np.ndarray) -> Case | None:
    """The case had only these sources voted, or None if that drops no vote or the model cannot be fitted on so few."""
    votes = only_votes(case.votes, np.isin(vote_sources(case.votes), sources))
    if vote_count(votes) == vote_count(case.votes):
        return None
    y = np.where(case.known, class_array(votes.classes).astype(object)[case.gold], None)
    try:
        with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
            model = clone(case.model).fit(votes, y if case.fitted_on_gold else None)
    except WeaklabelError:
        return None
    return replace(case, labels=Labels(model, votes))
