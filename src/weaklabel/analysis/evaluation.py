"""Scores against gold, and against majority vote."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case
from weaklabel.analysis.labels import ClassifierLabels, leaders
from weaklabel.label_models.majority import majority_proba

_SCORES = ["coverage", "gold_rows", "gold_covered", "accuracy", "macro_f1", "accuracy_all"]


def evaluation_table(case: Case) -> pd.DataFrame:
    rows, lines = np.flatnonzero(case.known), {}
    for method, proba, answered in _methods(case, rows):
        scores = _scores(leaders(proba), case.gold[rows], answered[rows])
        lines[method] = [answered.mean(), len(rows), int(answered[rows].sum()), *scores]
    return pd.DataFrame.from_dict(lines, orient="index", columns=_SCORES).rename_axis("method")


def _methods(case: Case, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each method's name, its probabilities for ``rows``, and which of all the rows it answers."""
    labels, voted = case.labels, case.votes.has_votes
    yield "majority vote", majority_proba(case.votes[rows]), voted
    yield "label model", labels.of_label_model.proba[rows], voted
    if isinstance(labels, ClassifierLabels):
        yield "final labels", labels.opinion[rows], np.ones_like(voted)
        yield "classifier", labels.predicted[rows], np.ones_like(voted)


def _scores(guess: np.ndarray, gold: np.ndarray, answered: np.ndarray) -> tuple[float, float, float]:
    """Accuracy and macro F1 on the answered rows, and accuracy where a row without an answer counts as wrong."""
    if not answered.any():
        return np.nan, np.nan, 0.0 if len(gold) else np.nan
    guess, truth = guess[answered], np.eye(guess.shape[1])[gold[answered]]
    right, seen = (guess * truth).sum(axis=0), guess.sum(axis=0) + truth.sum(axis=0)
    return right.sum() / len(truth), np.mean(2 * right[seen > 0] / seen[seen > 0]), right.sum() / len(gold)


def majority_table(case: Case) -> pd.DataFrame:
    majority, ours, voted = majority_proba(case.votes), leaders(case.labels.opinion), case.votes.has_votes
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
    """A sentence if the scores may be in sample, else ""."""
    labels = case.labels
    if getattr(case.model, "_gold_counts", None) is None and not _held_at_gold(case):
        return ""
    if isinstance(labels, ClassifierLabels) and not labels.trained:
        return "The model was fitted with gold. If it saw these gold rows, its scores are too high."
    return "The model was fitted with gold, so its scores on those same rows are too high. Judge it on other rows."


def _held_at_gold(case: Case) -> bool:
    labels = case.labels
    return isinstance(labels, ClassifierLabels) and labels.trained and (labels.proba[case.known] == 1).any()
