"""Groups of rows that people would recognise, in which a source may be more or less accurate than elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.sources.rows import as_rows, cells_of
from weaklabel.sources.rules import Rule
from weaklabel.sources.schema import DefinitionError, SubsetTable, parse
from weaklabel.storage.fields import stored
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Table, column_names


@stored("named_subset", "rule")
@dataclass(frozen=True)
class NamedSubset:
    """The rows on which a rule's condition holds. The rule has no label, and never votes."""

    rule: Rule

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path) -> "NamedSubset":
        condition = parse(SubsetTable, table).model_dump(exclude_none=True)
        rule = Rule._from_table({"label": None, **condition}, folder)
        rule._refuse_tagging_keys()
        return cls(rule)

    @property
    def name(self) -> str:
        return self.rule.name


def named_subsets(given: Mapping[str, Mapping[str, Any]] | Sequence[NamedSubset] | None) -> tuple[NamedSubset, ...]:
    """From a dict of conditions by name."""
    if not isinstance(given, Mapping):
        if not all(isinstance(subset, NamedSubset) for subset in given or ()):
            raise WeaklabelError("subsets maps names to conditions, as in {'short': {'measure': 'words', 'below': 5}}.")
        return tuple(given or ())
    subsets = []
    for name, condition in given.items():
        if not isinstance(condition, Mapping):
            raise WeaklabelError(f"The subset {name!r} needs a dict with a rule's keys; got {condition!r}.")
        try:
            subsets.append(NamedSubset.from_table({"name": name, **condition}, Path()))
        except DefinitionError as error:
            raise WeaklabelError(f"Subset {name!r}: {error}") from None
    return tuple(subsets)


@stored("offered_regions", "subsets columns")
@dataclass(frozen=True)
class OfferedRegions:
    """The candidate subsets for a classifier: the user's own, and the values of columns such as a channel."""

    subsets: tuple[NamedSubset, ...] = ()
    columns: tuple[str, ...] = ()

    @property
    def columns_read(self) -> list[str]:
        return list(
            dict.fromkeys([*self.columns, *(name for each in self.subsets for name in each.rule.columns or ())])
        )

    def frame(self, table: Table) -> pd.DataFrame:
        """A line for each row: whether it is in each named subset, and its text in each column of categories.

        A table may lack a column of categories, since nobody asked for it. Its cells are then blank.
        """
        rows, names = as_rows(table), column_names(table)
        columns: dict[str, Any] = {}
        for name in self.columns:
            columns[name] = cells_of(rows, name) if matching(name, names) else [""] * len(rows)
        for subset in self.subsets:
            try:
                columns[subset.name] = subset.rule._holds(rows)
            except WeaklabelError as error:
                raise WeaklabelError(f"Subset {subset.name!r}: {error}") from None
        return pd.DataFrame(columns, pd.RangeIndex(len(rows)))
