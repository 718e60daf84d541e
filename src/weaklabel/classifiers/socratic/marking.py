"""What says whether a row is in a subset: a cut through its features, its cluster, or a column that the user gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from weaklabel.classifiers.socratic.clusters import Clusters
from weaklabel.errors import WeaklabelError
from weaklabel.features.conditions import Cuts
from weaklabel.features.inputs import Matrix
from weaklabel.storage.fields import stored

Given = tuple[str, str | None]  # a column of the regions, and one of its values; or None, if the column is boolean


class Marked(NamedTuple):
    """All that a marking may read about some rows."""

    cut_matrix: Matrix  # the features, or the difference features
    matrix: Matrix  # the features, with any extension
    regions: pd.DataFrame | None


@stored("marking", "cuts clusters cluster_numbers given order")
@dataclass(frozen=True, eq=False)
class Marking:
    """Some subsets. They are numbered in turn, unless ``order`` says otherwise: cuts, clusters, and given regions."""

    cuts: Cuts
    clusters: Clusters | None = None
    cluster_numbers: tuple[int, ...] = ()
    given: tuple[Given, ...] = ()
    order: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return len(self.cuts) + len(self.cluster_numbers) + len(self.given)

    def __getitem__(self, subsets: Sequence[int]) -> Self:
        """Only these subsets, in this order."""
        wanted = np.array([self.in_turn[number] for number in subsets], int)
        numbers, first_given = np.sort(wanted), len(self.cuts) + len(self.cluster_numbers)
        cuts, clustered, given = np.split(numbers, np.searchsorted(numbers, [len(self.cuts), first_given]))
        cluster_numbers = tuple(self.cluster_numbers[at - len(self.cuts)] for at in clustered)
        return type(self)(
            self.cuts[cuts],
            self.clusters if cluster_numbers else None,
            cluster_numbers,
            tuple(self.given[at - first_given] for at in given),
            tuple(np.searchsorted(numbers, wanted).tolist()),
        )

    @property
    def in_turn(self) -> Sequence[int]:
        """Each subset's position among the cuts, clusters and given regions."""
        return range(len(self)) if self.order is None else self.order

    def marks(self, rows: Marked) -> np.ndarray:
        """Whether each row is in each subset, shape (rows, subsets)."""
        marks = self.region_marks(rows)
        if len(self.cuts):
            marks = np.hstack([self.cuts.apply(rows.cut_matrix).toarray(), marks])
        return marks[:, list(self.in_turn)]

    def region_marks(self, rows: Marked) -> np.ndarray:
        """The same for the clusters and the given regions, in turn."""
        parts = [np.zeros((rows.matrix.shape[0], 0), bool)]
        if self.clusters is not None:
            parts.append(self.clusters.marks(rows.matrix)[:, list(self.cluster_numbers)])
        for column, value in self.given:
            if rows.regions is None or column not in rows.regions:
                raise WeaklabelError(f"A subset was found in the column {column!r} of regions, so pass that here too.")
            parts.append((rows.regions[column] == (True if value is None else value)).to_numpy(bool)[:, None])
        return np.hstack(parts)


def checked_regions(regions: pd.DataFrame | None, rows: int) -> pd.DataFrame | None:
    """With every column either boolean, or text that is the same however a value was typed."""
    if regions is None:
        return None
    if not isinstance(regions, pd.DataFrame) or len(regions) != rows or regions.columns.has_duplicates:
        raise WeaklabelError(f"regions must be a data frame with distinct column names, and {rows:,} rows as X has.")
    return pd.DataFrame({str(name): _as_region(column) for name, column in regions.items()}, pd.RangeIndex(rows))


def _as_region(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_bool_dtype(column):
        return column.fillna(False).to_numpy(bool)
    codes, values = pd.factorize(column)
    spelled = [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values]
    return np.array([*(text.strip().casefold() for text in spelled), ""], object)[codes]
