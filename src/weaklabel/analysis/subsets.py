"""Subsets in plain words."""

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case
from weaklabel.analysis.labels import ClassifierLabels
from weaklabel.analysis.layout import counted
from weaklabel.socratic.subset import Subset

_EXAMPLES = 3
_LEAST_CHANGE, _LEAST_VOTES = 0.02, 5
_COLUMNS = ["rows", "source", "votes_inside", "accuracy_inside", "accuracy_outside", "text", "examples"]


def most_changed(subset: Subset) -> int | None:
    """The source whose accuracy differs most surely in the subset. A fall counts double, as it can be mended."""
    change = np.nan_to_num(subset.accuracy_inside - subset.accuracy_outside)
    telling = (np.abs(change) >= _LEAST_CHANGE) & (subset.votes_inside >= _LEAST_VOTES)
    evidence = np.maximum(change, -2 * change) * np.sqrt(subset.votes_inside) * telling
    return int(evidence.argmax()) if evidence.max() > 0 else None


def subset_sentence(subset: Subset) -> str:
    rows, at = f"the {counted(subset.rows, 'row')} {subset.description}", most_changed(subset)
    if at is None:
        return f"No one source's accuracy changes much on {rows}."
    return (
        f"{subset.sources[at]!r} is right {subset.accuracy_outside[at]:.0%} of the time, but "
        f"{subset.accuracy_inside[at]:.0%} on {rows} ({counted(subset.votes_inside[at], 'vote')})."
    )


def subset_table(case: Case) -> pd.DataFrame:
    labels, lines = case.labels, {}
    if isinstance(labels, ClassifierLabels):
        for number, subset in enumerate(labels.classifier.subsets_):
            at = most_changed(subset)
            figures = subset.sources, subset.votes_inside, subset.accuracy_inside, subset.accuracy_outside
            about = [None if at is None else column[at] for column in figures]
            examples = _examples(case, labels.marks[:, number], at)
            lines[subset.description] = [subset.rows, *about, subset_sentence(subset), examples]
    return pd.DataFrame.from_dict(lines, orient="index", columns=_COLUMNS).rename_axis("subset")


def _examples(case: Case, inside: np.ndarray, source: int | None) -> list[int]:
    """Rows of the subset, first those on which the source votes, and of those the ones where it is overruled."""
    rows, codes = case.votes_of(source) if source is not None else (np.empty(0, int), np.empty(0, int))
    rank = np.full(len(inside), 2.0)
    rank[rows] = case.labels.proba[rows, codes]
    candidates = np.flatnonzero(inside)
    return case.distinct(candidates[np.argsort(rank[candidates], kind="stable")], _EXAMPLES)
