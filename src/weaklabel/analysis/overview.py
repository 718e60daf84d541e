"""Everything that the terminal and the report both show, each part worked out once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis import displays
from weaklabel.analysis.case import Case
from weaklabel.analysis.evaluation import evaluation_table, gold_caveat, majority_table
from weaklabel.analysis.influence import influence_table
from weaklabel.analysis.layout import counted
from weaklabel.analysis.source_tables import dependency_table, precision_recall, source_table
from weaklabel.analysis.steps import Step, next_steps
from weaklabel.analysis.subsets import subset_table
from weaklabel.analysis.suggestions import suggestion_table

_SUGGESTIONS = 3


class Overview:
    """``numbers`` holds each row's position among ``all_rows``, of which the case may be a sample."""

    def __init__(self, case: Case, numbers: Any, all_rows: int) -> None:
        self.case, self.numbers, self.all_rows = case, np.asarray(numbers), all_rows
        self.has_gold = bool(case.known.any())

    @cached_property
    def sources(self) -> pd.DataFrame:
        return source_table(self.case).join(influence_table(self.case))

    @cached_property
    def steps(self) -> list[Step]:
        return next_steps(self.case, self.sources, suggestion_table(self.case, _SUGGESTIONS))

    @cached_property
    def dependencies(self) -> pd.DataFrame:
        return dependency_table(self.case)

    @cached_property
    def subsets(self) -> pd.DataFrame:
        return subset_table(self.case)

    @cached_property
    def shown(self) -> dict[str, pd.DataFrame]:
        """The plain tables, with their figures written out. Without gold, those that need it are empty."""
        case = self.case
        return {
            "classes": displays.classes_shown(precision_recall(case)),
            "dependencies": displays.dependencies_shown(self.dependencies),
            "majority": displays.majority_shown(majority_table(case), self.has_gold),
            "evaluation": displays.evaluation_shown(evaluation_table(case)) if self.has_gold else pd.DataFrame(),
        }

    @property
    def gold_caveat(self) -> str:
        return gold_caveat(self.case)

    @property
    def sample_note(self) -> str:
        if len(self.numbers) == self.all_rows:
            return ""
        return f"The counts are for a sample of {counted(len(self.numbers), 'row')} out of {self.all_rows:,}."

    @property
    def warnings(self) -> list[str]:
        return list((self.case.labels.classifier or self.case.model).warnings_)

    def examples(self, rows: Sequence[int]) -> list[tuple[int, str]]:
        """The number and text of each row."""
        return list(zip(self.numbers[list(rows)].tolist(), self.case.texts(list(rows)), strict=True))
