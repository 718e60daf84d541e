"""Scores on gold, for each method and each class. They rest on ``held_out``, so none is on gold that was learned."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from weaklabel.analysis import internals
from weaklabel.analysis.agreement import scale_of
from weaklabel.analysis.binomial import ratio
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.held_out import LABEL_MODEL, MAJORITY
from weaklabel.votes.annotations import KEY, GoldAnnotations, among, on_rows, rows_with

NO_ANSWER = "(no vote)"


def with_rates(counts: pd.DataFrame) -> pd.DataFrame:
    """Adds precision, recall and F1 to the counts ``gold``, ``found`` and ``right``."""
    gold, found, right = (counts[name].to_numpy(float) for name in ("gold", "found", "right"))
    return counts.assign(precision=ratio(right, found), recall=ratio(right, gold), f1=ratio(2 * right, found + gold))


def _by_class(data: AnalysisData, annotations: pd.DataFrame) -> np.ndarray:
    weights = annotations["weight"] if "weight" in annotations and (annotations["weight"] < 1).any() else None
    return np.bincount(annotations["label"], weights, len(data.task.classes))


def class_scores(data: AnalysisData, method: str) -> pd.DataFrame:
    """For each class, its annotations in ``gold``, those that a method ``found``, the ``right`` ones, and the rates."""
    found = data.held_out.predictions(method)
    kinds = {"gold": data.held_out.gold.annotations, "found": found, "right": found[found["right"]]}
    return with_rates(pd.DataFrame({name: _by_class(data, each) for name, each in kinds.items()}, data.class_index))


def method_scores(data: AnalysisData, method: str) -> pd.Series:
    """One line of ``evaluation_table``."""
    by_class = class_scores(data, method)
    scores = with_rates(by_class[["gold", "found", "right"]].sum().to_frame().T).iloc[0]
    if not data.task.exclusive:
        # Over the labels that gold has, so that every method is averaged over the same ones.
        return pd.Series({**scores, "macro_f1": by_class.loc[by_class["gold"] > 0, "f1"].mean()})
    answered = confusion_matrix(data, method).to_numpy()[:, :-1]
    class_f1 = pd.Series(ratio(2 * answered.diagonal(), answered.sum(axis=0) + answered.sum(axis=1)))
    line = {
        "coverage": data.has_votes.mean() if method in (MAJORITY, LABEL_MODEL) else 1.0,
        "gold_rows": scores["gold"],
        "gold_covered": round(scores["found"]),
        "accuracy": scores["precision"],
        "macro_f1": class_f1.mean(),
        "accuracy_all": scores["recall"],
    }
    if internals.is_ordered(data.models):
        line["mae"] = float(ratio((answered * _distances(data)).sum(), answered.sum()))
    return pd.Series(line)


def evaluation_table(data: AnalysisData) -> pd.DataFrame:
    lines = {method: method_scores(data, method) for method in data.held_out.methods}
    table = pd.DataFrame.from_dict(lines, orient="index").rename_axis("method")
    counts = ["gold_rows", "gold_covered"] if data.task.exclusive else ["gold", "found", "right"]
    return table.astype(dict.fromkeys(counts, int))


def confusion_matrix(data: AnalysisData, method: str) -> pd.DataFrame:
    """Rows with one class, by their gold and by a method's label. The last column has those that it gives none."""
    found, count = data.held_out.predictions(method), len(data.task.classes)
    cells = data.answers[found["row"]].astype(np.int64) * count + found["label"]
    matrix = np.bincount(cells, found["weight"], count * count).reshape(count, count)
    unanswered = np.rint(_by_class(data, data.held_out.gold.annotations) - matrix.sum(axis=1))
    columns = pd.Index([*data.task.classes, NO_ANSWER], dtype=object, name="label")
    return pd.DataFrame(np.column_stack([matrix, np.abs(unanswered)]), data.class_index.rename("gold"), columns)


def _distances(data: AnalysisData) -> np.ndarray:
    scale = scale_of(data.task.classes)
    return np.abs(np.subtract.outer(scale, scale))


class ConstantAnswer(NamedTuple):
    """The best answer that is the same for every row, as chosen on the gold that scores it."""

    classes: list[object]
    score: float  # accuracy, or for several labels a row, F1
    class_f1: np.ndarray  # of giving each class to every row
    mae: float  # of the best constant rating, which is the median


def constant_answer(data: AnalysisData) -> ConstantAnswer | None:
    """None for spans, which have no constant answer, and without gold to score on."""
    gold = data.held_out.gold
    if data.task.has_spans or not len(gold.annotations):
        return None
    right, found = _by_class(data, gold.annotations), gold.judged.sum(axis=0)
    commonest = np.argsort(-np.nan_to_num(ratio(right, found)), kind="stable")[: 1 if data.task.exclusive else None]
    f1_of_first = 2 * np.cumsum(right[commonest]) / (np.cumsum(found[commonest]) + right.sum())
    classes = [data.task.classes[code] for code in commonest[: f1_of_first.argmax() + 1]]
    mae = (_distances(data) @ right).min() / right.sum() if internals.is_ordered(data.models) else np.nan
    return ConstantAnswer(classes, f1_of_first.max(), ratio(2 * right, found + right), mae)


def added_labels(data: AnalysisData) -> pd.DataFrame:
    """The model's own annotations that no source votes for."""
    own = data.labels[~(data.pinned[data.labels["row"]] & data.gold.judges(data.labels))]
    return own[~among(own, data.claims.voted_for)]


def label_table(data: AnalysisData) -> pd.DataFrame:
    votes = data.claims.votes[data.claims.votes["present"]]
    voted = data.claims.voted_for
    kinds = {
        "sources": votes.drop_duplicates(["source", "label"]),
        "voted": voted,
        "disputed": votes[votes["contradicted"]].drop_duplicates(KEY),
        "given": data.labels,
        "added": added_labels(data),
        "gold_voted": on_rows(voted[voted["right"]], data.held_out.rows),
    }
    table = pd.DataFrame({name: _by_class(data, each) for name, each in kinds.items()}, data.class_index)
    return table.join(class_scores(data, data.held_out.output_method))


def majority_table(data: AnalysisData) -> pd.DataFrame:
    """How the model's own labels stand to majority vote, row by row."""
    held_out, rows, voted = data.held_out, len(data), data.has_votes
    majority = data.task.majority(data.sample.votes, data.votes, data.sample.table)
    scored = held_out.predictions(held_out.output_method)
    crossed = on_rows(scored, held_out.crossed)
    crossed = crossed.drop_duplicates("row") if data.task.exclusive else crossed
    ours = pd.concat([on_rows(data.models.predictions(data.own_scores), ~held_out.crossed)[KEY], crossed[KEY]])

    is_certain = majority["weight"] == 1
    dropped = majority[is_certain & ~among(majority, ours)]
    overruled = rows_with(ours[~among(ours, majority)], rows) | rows_with(dropped, rows)
    tied = rows_with(majority[~is_certain], rows)
    outcomes = {
        "same label": voted & ~overruled & ~tied,
        "tied vote": voted & ~overruled & tied,
        "overruled": voted & overruled,
        "no votes": ~voted,
    }
    by_row = {
        "rows": np.ones(rows, int),
        "gold_rows": held_out.rows.astype(int),
        "model_right": _credit(data, scored, held_out.gold),
        "majority_right": _credit(data, held_out.predictions(MAJORITY), held_out.gold),
    }
    columns = {name: [values[mask].sum() for mask in outcomes.values()] for name, values in by_row.items()}
    return pd.DataFrame(columns, pd.Index(outcomes, name="outcome"))


def _credit(data: AnalysisData, predictions: pd.DataFrame, gold: GoldAnnotations) -> np.ndarray:
    """For each row, 1 if its whole answer is right. Tied classes share the credit."""
    if data.task.exclusive:
        return np.bincount(predictions["row"], predictions["weight"] * predictions["right"], len(data))
    return gold.rows_right(predictions).astype(float)
