"""The tables of figures: for each source, each label and each pair of sources, and against gold."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.counts import share
from weaklabel.analysis.tasks.case import TaskCase
from weaklabel.analysis.tasks.readings import among
from weaklabel.tasks.tagging.scoring import with_rates
from weaklabel.votes.classes import class_array


def label_index(case: TaskCase) -> pd.Index:
    return pd.Index(class_array(case.reading.classes), name="label")


def _counts(case: TaskCase) -> dict[str, np.ndarray]:
    """Each of shape (sources, labels). ``gold_due`` counts the true marks that a source could have given."""
    votes, read, (rows, k) = case.votes, case.reading.read, case.reading.shape
    shape, present = (len(case.reading.sources), k), votes["present"]
    kinds = {"votes": present, "against": ~present, "contradicted": votes["contradicted"]}
    kinds |= {"alone": present & votes["alone"]}
    kinds |= {"gold_votes": present & votes["judged"], "gold_right": present & votes["right"]}
    kinds |= {"gold_against": ~present & votes["judged"], "gold_against_right": ~present & votes["right"]}
    place = votes["source"] * k + votes["code"]
    counts = {name: np.bincount(place[kind], minlength=shape[0] * k).reshape(shape) for name, kind in kinds.items()}
    gold = sparse.csr_array((np.ones(len(case.gold), int), (case.gold["row"], case.gold["code"])), (rows, k))
    is_reader = (read.sum(axis=0) > 0)[:, None]
    knows = (counts["votes"] > 0) | (is_reader & (case.has_spans | (counts["against"] > 0)))
    return counts | {"gold_due": knows * np.where(is_reader, (read.T @ gold).toarray(), gold.sum(axis=0))}


def _with_shares(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.assign(
        conflict=share(counts["contradicted"], counts["votes"] + counts["against"]),
        gold_precision=share(counts["gold_right"], counts["gold_votes"]),
        gold_recall=share(counts["gold_right"], counts["gold_due"]),
    ).drop(columns="contradicted")


def source_table(case: TaskCase) -> pd.DataFrame:
    reading, votes = case.reading, case.votes
    table = _with_shares(pd.DataFrame({name: n.sum(axis=1) for name, n in _counts(case).items()}, reading.sources))
    rows = np.bincount(votes.drop_duplicates(["row", "source"])["source"], minlength=len(table))
    table.insert(0, "coverage", rows / reading.shape[0])
    table.insert(1, "precision", reading.label_model.summary()["precision"].reindex(table.index))
    return table


def precision_recall(case: TaskCase) -> pd.DataFrame:
    counts = _counts(case)
    at = np.nonzero(counts["votes"] + counts["against"])
    index = pd.MultiIndex.from_arrays([case.reading.sources[at[0]], label_index(case)[at[1]]])
    return _with_shares(pd.DataFrame({name: count[at] for name, count in counts.items()}, index))


def _by_label(case: TaskCase, marks: pd.DataFrame) -> np.ndarray:
    return np.bincount(marks["code"], minlength=case.reading.shape[1])


def _scores(case: TaskCase, marks: pd.DataFrame) -> pd.DataFrame:
    counts = {"gold": case.gold, "found": marks, "right": marks[marks["right"]]}
    return with_rates(pd.DataFrame({name: _by_label(case, each) for name, each in counts.items()}, label_index(case)))


def label_table(case: TaskCase) -> pd.DataFrame:
    """The scores are those of the final labels."""
    counts, final, claims = _counts(case), case.final, case.claims.frame
    voted = case.votes[case.votes["present"]].drop_duplicates(["row", "start", "end", "code", "contradicted"])
    disputed = _by_label(case, voted[voted["contradicted"]])
    columns = {"sources": (counts["votes"] > 0).sum(axis=0), "voted": _by_label(case, claims[claims["present"]])}
    columns |= {"disputed": disputed, "given": _by_label(case, final)}
    columns |= {"added": _by_label(case, added(case)), "gold_voted": _by_label(case, case.voted[case.voted["right"]])}
    scored = case.held_out.get("final labels", case.held_out["label model"])
    return pd.DataFrame(columns, label_index(case)).join(_scores(case, scored))


def added(case: TaskCase) -> pd.DataFrame:
    """The model's marks that no source votes for."""
    return case.inferred[~among(case.inferred, case.voted)]


def evaluation_table(case: TaskCase) -> pd.DataFrame:
    scores = {method: _scores(case, marks) for method, marks in case.held_out.items()}
    totals = pd.DataFrame({method: each[["gold", "found", "right"]].sum() for method, each in scores.items()}).T
    # Over the labels that gold has, so that every method is averaged over the same ones.
    macro = [each.loc[each["gold"] > 0, "f1"].mean() for each in scores.values()]
    return with_rates(totals).assign(macro_f1=macro).rename_axis("method")


def conflict_table(case: TaskCase) -> pd.DataFrame:
    """For each pair of sources, the pairs of their votes that cannot both be right; the most first."""
    claims, names = case.claims, case.reading.sources

    def counted(weights: Any) -> sparse.csr_array:
        return sparse.csr_array(claims.made_by.multiply(np.asarray(weights, int)[:, None]).T @ claims.opposed_by)

    every = sparse.triu(counted(np.ones(len(claims.frame))), 1)
    first, second = every.row[every.data > 0], every.col[every.data > 0]
    judged, right = counted(claims.frame["judged"]), counted(claims.frame["right"])
    on_gold = {"gold_conflicts": (judged, first, second), "first_right": (right, first, second)}
    on_gold |= {"second_right": (right, second, first)}
    columns = {"first": names[first], "second": names[second], "conflicts": every.data[every.data > 0]}
    columns |= {name: count[a, b] if len(a) else a for name, (count, a, b) in on_gold.items()}
    return pd.DataFrame(columns).sort_values("conflicts", ascending=False, kind="stable", ignore_index=True)


def clashing(case: TaskCase, first: str, second: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The claims of two sources that clash, line by line."""
    claims = case.claims
    ours, theirs = (claims.made_by[:, [case.reading.sources.get_loc(name)]].nonzero()[0] for name in (first, second))
    one, other = claims.clashes[ours][:, theirs].nonzero()
    return claims.frame.iloc[ours[one]], claims.frame.iloc[theirs[other]]
