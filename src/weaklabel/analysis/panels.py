"""What people ask of a panel of judges: who is best, who repeats whom, and how few would do."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.binomial import ratio
from weaklabel.analysis.data import AnalysisData, once
from weaklabel.analysis.held_out import LABEL_MODEL, refitted
from weaklabel.analysis.influence import co_votes, dependency_table
from weaklabel.analysis.sources import ranked
from weaklabel.errors import WeaklabelError
from weaklabel.votes.container import Votes, only_votes, vote_cells, vote_count, vote_rows, vote_sources
from weaklabel.votes.tallies import indicators

_Z = 1.96
_MOST_COMPARED = 1_000  # sources, as every two are
_LEAST_ALIKE = 0.75
_MOST_LOSS = 0.01  # of accuracy, as the whole panel's probabilities expect it
_LEAST_KEPT, _MOST_KEPT = 3, 50
_MOST_REFITS, _SEARCHED_CELLS = 8, 400_000


@once
def ranking_table(data: AnalysisData) -> pd.DataFrame:
    """Sources without votes are left out. Those beyond the busiest ``_MOST_COMPARED`` could have any rank."""
    table = ranked(data).query("votes > 0")
    estimate = table[[data.measure, f"{data.measure}_low", f"{data.measure}_high"]]
    is_compared = table["votes"].rank(method="first", ascending=False) <= _MOST_COMPARED
    compared = table.index[is_compared]
    value, low, high = estimate[is_compared].to_numpy().T

    by_gold = _better_on_gold(data.with_random_gold, data.source_index.get_indexer(compared))
    # A source is never said to beat one with a higher estimate, as the two figures would then contradict each other.
    better = (by_gold | ((low[:, None] > high) & ~by_gold.T)) & (value[:, None] > value)
    tied = ~(better | better.T | np.eye(len(compared), dtype=bool))
    beaten = pd.DataFrame({"by": better.sum(axis=0), "beats": better.sum(axis=1)}, compared)
    beaten = beaten.reindex(table.index, fill_value=0)
    return estimate.assign(
        rank=np.arange(1, len(table) + 1),
        best_rank=1 + beaten["by"],
        worst_rank=len(table) - beaten["beats"],
        tied_with=pd.Series([compared[line].tolist() for line in tied], compared, object),
    )


def _better_on_gold(data: AnalysisData, compared: np.ndarray) -> np.ndarray:
    """Whether gold shows each of these sources to beat each other one.

    The test is paired, so rows on which two sources err together add no doubt. Each source gets one right and one
    wrong vote more, as in Agresti and Caffo's interval, so a few lucky votes prove nothing.
    """
    votes, shape = data.judged_votes, (len(data), len(data.source_index))
    rows, sources, right, weight = (votes[name].to_numpy() for name in ("row", "source", "right", "weight"))
    judged = np.bincount(sources, weight, shape[1]) + 2
    accuracy = (np.bincount(sources, right, shape[1]) + 1) / judged
    residuals = (right - weight * accuracy[sources]) / judged[sources]
    by_row = sparse.csc_array((residuals, (rows, sources)), shape)[:, compared]

    accuracy, judged, covariance = accuracy[compared], judged[compared], (by_row.T @ by_row).toarray()
    variance = covariance.diagonal() + (accuracy**2 + (1 - accuracy) ** 2) / judged**2
    ahead = (accuracy - 0.5 / judged)[:, None] - (accuracy + 0.5 / judged)  # with a correction for continuity
    return ahead > _Z * np.sqrt(variance[:, None] + variance - 2 * covariance)


@once
def redundancy_table(data: AnalysisData) -> pd.DataFrame:
    """Groups that dependencies link, and in which every two vote alike on most rows where either votes.

    Complete linkage keeps a chain of weak links from joining judges that differ.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to load, and a summary does without them
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import squareform

    dependencies, order = dependency_table(data), ranked(data).index
    names = order[order.isin(dependencies[["first", "second"]].to_numpy().ravel())]
    lines = []
    if len(names):
        ends = tuple(names.get_indexer(dependencies[end]) for end in ("first", "second"))
        graph = sparse.csr_array((np.ones(len(dependencies)), ends), (len(names), len(names)))
        _, component = connected_components(graph, directed=False)
        both, same = co_votes(data.packed_votes, data.source_index.get_indexer(names))
        either = both.diagonal()[:, None] + both.diagonal() - both
        alike = np.nan_to_num(ratio(same, either)) * (component[:, None] == component)
        tree = linkage(squareform(np.maximum(1 - alike, 0), checks=False), "complete")
        groups = fcluster(tree, 1 - _LEAST_ALIKE, "distance")
        for members in (groups == group for group in pd.unique(groups)):
            if members.sum() > 1:
                lines.append([names[members].tolist(), alike[np.ix_(members, members)].min()])
    return pd.DataFrame(lines, columns=["sources", "alike"])


@once
def smaller_panel_table(data: AnalysisData) -> pd.DataFrame:
    """The whole panel and, if there is one, the smallest found that is expected to cost under a point of accuracy."""
    seen = data.seen._replace(was_just_fitted=False)
    whole = replace(data, models=data.models.without_classifier, seen=seen)
    panels = {"all": whole, "fewest": _fewest(whole)}
    lines = {name: _changes(whole, part) for name, part in panels.items() if part is not None}
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("choice")


def _changes(whole: AnalysisData, part: AnalysisData) -> dict[str, object]:
    is_lost = whole.has_votes & ~part.has_votes
    differs = whole.has_votes & (whole.labels["label"] != part.labels["label"])
    scored = part.held_out.predictions(LABEL_MODEL)
    return {
        "keep": whole.source_index[np.unique(vote_sources(part.packed_votes))].tolist(),
        "changed": int((differs | is_lost).sum()),
        "uncovered": int(is_lost.sum()),
        "gold_rows": int((whole.has_votes & part.held_out.rows).sum()),
        "gold_right": float(scored["weight"] @ scored["right"]),
    }


def _fewest(whole: AnalysisData) -> AnalysisData | None:
    """The first few of the greedy order whose refitted labels are expected to be nearly as accurate."""
    order, losses = _greedy_order(whole.packed_votes, whole.scores)
    promising, size = 1 + np.flatnonzero(losses <= _MOST_LOSS), 0
    for _ in range(_MOST_REFITS):
        larger = promising[promising >= max(_LEAST_KEPT, size + 1 + size // 4)]
        if not len(larger):
            break
        size = larger[0]
        part = _with_only(whole, order[:size])
        if part is not None and _loss(whole.scores, part.scores, part.has_votes)[whole.has_votes].mean() <= _MOST_LOSS:
            return part
    return None


def _loss(proba: np.ndarray, scores: np.ndarray, answered: np.ndarray | bool) -> np.ndarray:
    """How much less likely, by ``proba``, each row's label is to be right if ``scores`` gives it."""
    return proba.max(axis=1) - proba[np.arange(len(proba)), scores.argmax(axis=1)] * answered


def _greedy_order(votes: Votes, proba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sources, each the one that brings the labels closest, and the mean loss after each.

    Naive Bayes, taught by the whole panel's labels, stands in for a refit at every step.
    """
    k = len(votes.classes)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(votes.has_votes))
    rows = rows[: max(1, len(rows) * _SEARCHED_CELLS // max(vote_count(votes) * k, 1))]
    votes, proba = votes[rows], proba[rows]
    on, sources = vote_rows(votes), vote_sources(votes)
    balance = (proba.sum(axis=0) + 1 / k) / (len(rows) + 1)
    counts = indicators(votes).T @ proba + balance
    evidence = np.log(counts / counts.sum(axis=1, keepdims=True) / balance)[vote_cells(votes)]

    scores = np.zeros(proba.shape) + np.log(balance)
    loss, wanted = proba.max(axis=1), proba[on]
    is_open = np.bincount(sources, minlength=votes.shape[1]) > 0
    order, losses = [], []
    for _ in range(min(is_open.sum(), _MOST_KEPT)):
        after = _loss(wanted, scores[on] + evidence, True)
        best = np.where(is_open, np.bincount(sources, loss[on] - after, len(is_open)), -np.inf).argmax()
        own, is_open[best] = sources == best, False
        scores[on[own]] += evidence[own]
        loss[on[own]] = after[own]
        order.append(best)
        losses.append(loss.mean())
    return np.array(order, int), np.array(losses)


def _with_only(whole: AnalysisData, sources: np.ndarray) -> AnalysisData | None:
    """The data had only these sources voted, or None if that drops no vote or the model cannot be fitted on so few."""
    votes = only_votes(whole.packed_votes, np.isin(vote_sources(whole.packed_votes), sources))
    if vote_count(votes) == vote_count(whole.packed_votes):
        return None
    sample = replace(whole.sample, votes=votes)
    try:
        models = refitted(whole.models, sample.without_gold(~whole.seen.rows))
    except WeaklabelError:
        return None
    return replace(whole, models=models, sample=sample)
