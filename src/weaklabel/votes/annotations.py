"""Annotations: one table for the votes, gold and predictions of any task, so that all are compared in one way.

An annotation is a line of a data frame, with these columns:

- ``row``: the position of the row that it is about.
- ``label``: the position of a class.
- ``start`` and ``end``: the characters of a span. Both are 0 for a label on a whole row.
- ``present``: False for a vote against the label.
- ``weight``: 1, unless one answer is split. A vote for "one of these two" is two annotations of weight 0.5.

A vote also has its ``source``, as a position among the sources, and a prediction has its ``probability``.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

KEY = ["row", "start", "end", "label"]  # two annotations are about the same thing if these are equal


def annotations_of(
    row: ArrayLike, label: ArrayLike, start: ArrayLike = 0, end: ArrayLike = 0, **columns: ArrayLike
) -> pd.DataFrame:
    """A table of annotations. ``row`` is an array, and each other column is an array as long or a single value."""
    key = {name: np.asarray(values, np.int64) for name, values in zip(KEY, (row, start, end, label), strict=True)}
    given = {**key, "present": True, "weight": 1.0, **columns}
    return pd.DataFrame({name: np.broadcast_to(values, key["row"].shape) for name, values in given.items()})


def among(annotations: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Whether each annotation has the row, span and label of one of the others."""
    joined = annotations[KEY].merge(others[KEY].drop_duplicates(), "left", indicator=True)
    return joined["_merge"].eq("both").to_numpy()


def on_rows(annotations: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
    """The annotations on the rows where the mask ``wanted`` is true."""
    return annotations[wanted[annotations["row"].to_numpy()]]


def rows_with(annotations: pd.DataFrame, rows: int) -> np.ndarray:
    """Whether each of so many rows has an annotation."""
    return np.bincount(annotations["row"], minlength=rows) > 0


@dataclass(frozen=True)
class GoldAnnotations:
    """The true annotations, and where they are known to be complete.

    ``judged`` has the shape (rows, classes). Where it is true, ``annotations`` holds every true annotation with that
    row and label, so any other is wrong. A row may be judged and have no annotation at all.
    """

    annotations: pd.DataFrame
    judged: np.ndarray

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each row has any gold."""
        return np.asarray(self.judged.any(axis=1))

    def judges(self, annotations: pd.DataFrame) -> np.ndarray:
        """Whether the gold can tell if each annotation is right."""
        return self.judged[annotations["row"].to_numpy(), annotations["label"].to_numpy()]

    def confirms(self, annotations: pd.DataFrame) -> np.ndarray:
        """Whether the gold shows each annotation to be right. A vote against is right where the label is absent."""
        judged = self.judges(annotations)
        checked = annotations[judged]
        right = np.zeros(len(annotations), bool)
        right[judged] = among(checked, self.annotations) == checked["present"].to_numpy()
        return right

    def rows_right(self, predictions: pd.DataFrame) -> np.ndarray:
        """Whether each row has gold, and predictions that neither miss any of it nor go against it."""
        rows = len(self.judged)
        extra = predictions[self.judges(predictions) & ~self.confirms(predictions)]
        missed = self.annotations[~among(self.annotations, predictions)]
        return self.known & ~rows_with(extra, rows) & ~rows_with(missed, rows)

    def without(self, hidden: np.ndarray) -> Self:
        """With nothing known about the rows where the mask ``hidden`` is true."""
        return type(self)(on_rows(self.annotations, ~hidden), self.judged & ~hidden[:, None])


def f1_score(predictions: pd.DataFrame, gold: GoldAnnotations, row_weights: np.ndarray | None = None) -> float:
    """F1 over all the annotations that the gold judges. Where each row has exactly one label, this is accuracy."""
    weights = np.ones(len(gold.judged)) if row_weights is None else row_weights
    predicted = weights[predictions["row"].to_numpy()] * predictions["weight"].to_numpy()
    right, found = predicted[gold.confirms(predictions)].sum(), predicted[gold.judges(predictions)].sum()
    due = weights[gold.annotations["row"].to_numpy()].sum()
    return float(2 * right / (found + due)) if found + due else 1.0
