"""The subsets that a fit may choose from: words and cuts, clusters, columns' values, and the user's own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.classifiers.socratic.difference import LEAST_VOTED_ROWS
from weaklabel.classifiers.socratic.marking import Given, Marked, Marking

MOST_SEARCHED_ROWS = 20_000


@dataclass(frozen=True)
class Candidates:
    """A candidate goes by its number in ``marking``. The ``rows`` are those of the training set, in its order."""

    marking: Marking
    rows: Marked
    max_subsets: int
    patience: int

    def marks(self, subsets: list[int]) -> np.ndarray:
        """Whether each row is in each of these candidates, shape (rows, subsets)."""
        cuts = [number for number in subsets if number < len(self.marking.cuts)]
        by_cut = dict(zip(cuts, self.marking[cuts].marks(self.rows).T, strict=True))
        marks = np.empty((self.rows.matrix.shape[0], len(subsets)), bool)
        for at, number in enumerate(subsets):
            marks[:, at] = by_cut[number] if number in by_cut else self._regions[:, number - len(self.marking.cuts)]
        return marks

    def binary(self, rows: np.ndarray) -> sparse.csc_array:
        """Whether each of these rows is in each candidate, as the difference model reads it."""
        by_cuts = self.marking.cuts.apply(self.rows.cut_matrix[rows])
        return sparse.hstack([by_cuts, sparse.csc_array(self._regions[rows])], "csc")

    @cached_property
    def _regions(self) -> np.ndarray:
        return self.marking.region_marks(self.rows)

    @property
    def named(self) -> list[int]:
        """The subsets that the user named."""
        return [number for number, (_, value) in self._given.items() if value is None]

    @property
    def divisions(self) -> list[list[int]]:
        """Regions that belong together: each column's values, and then the clusters."""
        by_column: dict[str, list[int]] = {}
        for number, (column, value) in self._given.items():
            if value is not None:
                by_column.setdefault(column, []).append(number)
        clusters = [len(self.marking.cuts) + at for at in range(len(self.marking.cluster_numbers))]
        return [*by_column.values(), clusters]

    @property
    def _given(self) -> dict[int, Given]:
        return dict(enumerate(self.marking.given, len(self.marking) - len(self.marking.given)))


def given_regions(regions: pd.DataFrame | None, voted: np.ndarray) -> tuple[Given, ...]:
    """Each boolean column, and each other column's values that have enough ``voted`` rows, the commonest first."""
    found: list[Given] = []
    for name, column in () if regions is None else regions.items():
        if pd.api.types.is_bool_dtype(column):
            found.append((str(name), None))
            continue
        sizes = column[voted].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        is_large = np.minimum(sizes, voted.sum() - sizes) >= LEAST_VOTED_ROWS
        found += [(str(name), value) for value in sizes.index[is_large]]
    return tuple(found)
