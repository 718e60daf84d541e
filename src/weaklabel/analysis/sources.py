"""The figures of each source: its counts, and the one estimate of how often it is right."""

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis import internals
from weaklabel.analysis.agreement import rating_table
from weaklabel.analysis.binomial import ShareEstimate, posterior, ratio, wilson_lower_bound, wilson_upper_bound
from weaklabel.analysis.counts import source_counts
from weaklabel.analysis.data import AnalysisData, once
from weaklabel.votes.classes import class_array

_LEAST_WORTH = 4.0  # gold votes that a model's estimate counts as, so that one or two cannot swing it to an end
_SETS = "(a set)"  # in place of a class, for the votes that name several


@once
def vote_counts(data: AnalysisData) -> dict[str, np.ndarray]:
    """Numbers of votes, each of shape (sources, classes). ``gold_due`` counts the true labels that a source could give.

    Where some votes name a set of classes, one more column holds those.
    """
    if not data.task.exclusive:
        return _annotation_counts(data)
    counts = source_counts(data.packed_votes, data.sample.gold)
    due = np.bincount(data.answers[data.known], minlength=counts.cast.shape[1])
    return {
        "votes": counts.cast,
        "overlapping": counts.overlapping,
        "contradicted": counts.conflicting,
        "gold_votes": counts.judged,
        "gold_right": counts.right,
        "gold_due": np.where(counts.cast > 0, due, 0),
    }


def _annotation_counts(data: AnalysisData) -> dict[str, np.ndarray]:
    votes, shape = data.claims.votes, (len(data.source_index), len(data.task.classes))
    is_for, cell = votes["present"], votes["source"] * shape[1] + votes["label"]
    kinds = {
        "votes": is_for,
        "against": ~is_for,
        "contradicted": votes["contradicted"],
        "alone": is_for & votes["alone"],
        "gold_votes": is_for & votes["judged"],
        "gold_right": is_for & votes["right"],
        "gold_against": ~is_for & votes["judged"],
        "gold_against_right": ~is_for & votes["right"],
    }
    counts = {name: np.bincount(cell[kind], minlength=np.prod(shape)).reshape(shape) for name, kind in kinds.items()}

    # A source that can say "absent" answers for the rows that it read. Any other answers for all rows.
    gold, read = data.gold.annotations, rows_read(data)
    by_row = sparse.csr_array((np.ones(len(gold), int), (gold["row"], gold["label"])), (len(data), shape[1]))
    is_reader = (read.sum(axis=0) > 0)[:, None]
    knows_label = (counts["votes"] > 0) | (is_reader & (data.task.has_spans | (counts["against"] > 0)))
    due = np.where(is_reader, (read.T @ by_row).toarray(), by_row.sum(axis=0))
    return counts | {"gold_due": knows_label * due}


@once
def rows_read(data: AnalysisData) -> sparse.csr_array:
    return data.task.rows_read(data.sample.votes, data.votes)


@once
def source_estimates(data: AnalysisData) -> ShareEstimate:
    """For each source, the share of its votes for a label that are right, by the model and all the gold at hand.

    The votes on rows with gold are counted. For the others, the model's estimate is updated by the random gold. An
    estimate that already rests on this gold is kept as it is, unless the gold refutes it.
    """
    prior = internals.model_estimates(data.models, data.source_index)
    if not data.known.any():
        return prior
    cast, judged, right = _totals(data)
    _, fair_judged, fair_right = _totals(data.with_random_gold)
    has_seen_all = data.seen.rows[data.known].all()
    worth = np.maximum(prior.worth, _LEAST_WORTH)
    if has_seen_all:  # the model's estimate then knows more than this gold only through the source's other votes
        worth = np.minimum(np.maximum(worth - fair_judged, _LEAST_WORTH), cast - judged)
    updated = posterior(prior.value, worth, fair_right, fair_judged)
    unjudged_share = np.where(fair_judged > 0, updated.value, prior.value)
    value = ratio(right + np.where(cast > judged, (cast - judged) * unjudged_share, 0), cast)

    least = np.maximum(wilson_lower_bound(fair_right, fair_judged), ratio(right, cast))
    most = np.minimum(wilson_upper_bound(fair_right, fair_judged), 1 - ratio(judged - right, cast))
    is_kept = (judged == 0) | (has_seen_all & (least <= prior.value) & (prior.value <= most))
    value = np.where(is_kept, prior.value, value)
    keeps_interval = (fair_judged == 0) | (is_kept & ~np.isnan(prior.low) & (cast > judged))
    low, high = np.where(keeps_interval, prior[1:], updated[1:])
    return ShareEstimate(value, np.minimum(low, value), np.maximum(high, value))


def _totals(data: AnalysisData) -> tuple[np.ndarray, ...]:
    return tuple(vote_counts(data)[name].sum(axis=1) for name in ("votes", "gold_votes", "gold_right"))


@once
def source_table(data: AnalysisData) -> pd.DataFrame:
    """The columns are those of ``Analysis.sources``."""
    totals = {name: counts.sum(axis=1) for name, counts in vote_counts(data).items()}
    estimate, measure = source_estimates(data), data.measure
    columns = {
        "votes": totals.pop("votes"),
        **_shares(data, totals.pop("contradicted"), totals.pop("overlapping", None)),
        measure: estimate.value,
        f"{measure}_low": estimate.low,
        f"{measure}_high": estimate.high,
        **totals,
        f"gold_{measure}": ratio(totals["gold_right"], totals["gold_votes"]),
        "gold_recall": ratio(totals["gold_right"], totals["gold_due"]),
    }
    table = pd.DataFrame(columns, data.source_index)
    return table.join(rating_table(data.packed_votes, data.answers)) if internals.is_ordered(data.models) else table


def _shares(data: AnalysisData, contradicted: np.ndarray, overlapping: np.ndarray | None) -> dict[str, np.ndarray]:
    """Coverage, overlap and conflict. Where a source may cast many votes on a row, conflict is a share of those."""
    counts, rows = vote_counts(data), len(data)
    if overlapping is not None:
        cast = counts["votes"].sum(axis=1)
        return {"coverage": cast / rows, "overlap": overlapping / rows, "conflict": contradicted / rows}
    spoken = data.votes.drop_duplicates(["row", "source"])
    is_shared = spoken["row"].duplicated(keep=False)
    return {
        "coverage": np.bincount(spoken["source"], minlength=len(contradicted)) / rows,
        "overlap": np.bincount(spoken["source"][is_shared], minlength=len(contradicted)) / rows,
        "conflict": ratio(contradicted, (counts["votes"] + counts["against"]).sum(axis=1)),
    }


def ranked(data: AnalysisData) -> pd.DataFrame:
    """The table of sources, the most often right first."""
    return source_table(data).sort_values([data.measure, "votes"], ascending=False, kind="stable")


def precision_recall(data: AnalysisData) -> pd.DataFrame:
    counts = vote_counts(data)
    cells = np.nonzero(counts["votes"] + counts.get("against", 0))
    classes = class_array((*data.task.classes, _SETS)[: counts["votes"].shape[1]])
    index = pd.MultiIndex.from_arrays(
        [data.source_index[cells[0]], classes[cells[1]]], names=["source", data.class_noun]
    )
    names = [name for name in counts if name not in ("overlapping", "contradicted")]
    table = pd.DataFrame({name: counts[name][cells] for name in names}, index)
    return table.assign(
        precision=ratio(table["gold_right"], table["gold_votes"]), recall=ratio(table["gold_right"], table["gold_due"])
    )
