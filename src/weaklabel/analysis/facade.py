"""The public face of the analysis."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis.case import open_case
from weaklabel.analysis.explanation import Explanation, explain
from weaklabel.analysis.overview import Overview, as_text
from weaklabel.analysis.panels import krippendorff_alpha
from weaklabel.analysis.shares import NOT_RANDOM
from weaklabel.analysis.subsets import subset_table
from weaklabel.analysis.suggestions import advise
from weaklabel.analysis.tables import (
    dependency_table,
    evaluation_table,
    influence_table,
    majority_table,
    precision_recall,
    source_table,
)
from weaklabel.errors import WeaklabelError, printable, warn
from weaklabel.sources.base import check_count
from weaklabel.sources.source_set import SourceSet
from weaklabel.votes.output import label_frame


class BaseAnalysis:
    """Whatever has an ``overview`` for a report, and a table of ``sources`` for a notebook."""

    overview: Any

    def _repr_html_(self: Any) -> str:
        table = self.sources().rename(index=printable)
        return table.to_html(max_rows=60, float_format="{:.1%}".format, na_rep="", border=0)


def checked_row(row: Any, rows: int) -> int:
    if not isinstance(row, Integral) or not 0 <= int(row) < rows:
        raise WeaklabelError(f"row must be a position from 0 to {rows - 1}; got {row!r}.")
    return int(row)


class Analysis(BaseAnalysis):
    """What a fitted label model, ``SocraticClassifier`` or ``Pipeline`` makes of some rows. Print it to see it all.

    ``table`` holds the rows, or a classifier's ``X``; a label model needs it only for examples and suggestions.
    ``votes`` default to those of ``sources``, which default to a pipeline's own.
    Gold for some rows is either ``gold``, a column's name, or ``y``, a value for each row.
    ``difference_features`` and ``subset_marks`` are for a model that was fitted with them.

    Each table is worked out when it is asked for. Rows are numbered by position, from 0.
    """

    def __init__(
        self,
        model: Any,
        table: Any = None,
        *,
        votes: Any = None,
        gold: str | None = None,
        y: Any = None,
        sources: SourceSet | None = None,
        difference_features: Any = None,
        subset_marks: Any = None,
    ) -> None:
        self._case = open_case(model, table, votes, y, gold, sources, difference_features, subset_marks)

    def sources(self) -> pd.DataFrame:
        """Per source: coverage, overlap and conflict as shares of all rows, and accuracy, estimated and on gold."""
        return source_table(self._case)

    def precision_recall(self) -> pd.DataFrame:
        """Per source and class that it votes for: precision and recall on the rows with gold."""
        return precision_recall(self._case)

    def influence(self) -> pd.DataFrame:
        """Per source: the labels that the label model would lose or change without its votes, with no refit."""
        return influence_table(self._case)

    def dependencies(self) -> pd.DataFrame:
        """The edges of the dependency graph, the pairs that overlap most first."""
        return dependency_table(self._case)

    def ranking(self) -> pd.DataFrame:
        """The sources by estimated accuracy, with the ranks that each could hold and those it is ``tied_with``."""
        return self.overview.ranking.copy()

    def redundancy(self) -> pd.DataFrame:
        """Groups of dependent ``sources``, the most accurate first, and how ``alike`` any two vote at least."""
        return self.overview.groups.copy()

    def smaller_panels(self) -> pd.DataFrame:
        """Sets of sources to ``keep``, and what a label model refitted on each would change."""
        return self.overview.smaller_panels.copy()

    def krippendorff_alpha(self) -> float:
        """How far the sources agree: 1 if always, 0 if as by chance, and NaN if no two votes could differ."""
        return krippendorff_alpha(self._case.votes)

    def class_shares(self) -> pd.DataFrame:
        """As ``weaklabel.class_shares``, and cross-fitted if the model was fitted with the gold."""
        table = self.overview.shares.copy()
        if table["low"].isna().any():
            warn(NOT_RANDOM)
        return table

    def against_majority(self) -> pd.DataFrame:
        """How often the labels follow, settle or overrule the majority vote, and which is right on gold."""
        return majority_table(self._case)

    def evaluation(self) -> pd.DataFrame:
        """Scores on gold for majority vote and each of the model's outputs, with the coverage beside each."""
        return evaluation_table(self._case)

    def subsets(self) -> pd.DataFrame:
        """Each subset that a classifier found, in plain words and with example rows."""
        return subset_table(self._case)

    def suggestions(self, count: int = 3) -> pd.DataFrame:
        """Up to ``count`` exceptions to rules, and as many new rules, each with TOML to paste and example rows."""
        return advise(self._case, check_count(count, "count")).suggestions

    def rows_to_label(self, count: int = 100, *, random_state: int | None = 0) -> pd.DataFrame:
        """A random draw of rows without gold, under the table's own index. Without a table, their labels."""
        case, votes = self._case, self._case.votes
        rows = case.rows_to_label(check_count(count, "count"), random_state)
        if case.table is not None:
            return case.table.iloc[rows]
        frame = label_frame(case.labels.proba[rows], votes.classes, votes.has_votes[rows])
        return frame.set_axis(rows if votes.row_ids is None else votes.row_ids[rows])

    def explain(self, row: int) -> Explanation:
        """One row's label as a sum of parts: the prior, each vote, each subset, the abstentions and the end model."""
        row = checked_row(row, len(self._case.votes))
        return explain(self._case, row, row)

    @cached_property
    def overview(self) -> Overview:
        """Internal: what the text and the report both show."""
        rows = len(self._case.votes)
        return Overview(self._case, np.arange(rows), rows)

    def __str__(self) -> str:
        return as_text(self.overview)

    def __repr__(self) -> str:
        rows, sources = self._case.votes.shape
        return f"<Analysis: {rows:,} rows, {sources:,} sources, {self._case.known.sum():,} with gold>"
