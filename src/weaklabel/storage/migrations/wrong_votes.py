"""The votes that release 0.1 may have got wrong. Their keys in the vote cache differ, so they are worked out again."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from weaklabel.sources.base import Source
from weaklabel.sources.conditions import BOUNDS, parts
from weaklabel.sources.data_points import SERIES_ATTRIBUTES, has_numpy_cells
from weaklabel.sources.functions import LabelingFunctionSource
from weaklabel.sources.rows import Rows, once_per_batch
from weaklabel.text.keywords import DOTLESS_I

# A helper's first argument is often a text, so a text's methods are left out.
_MISREAD_ATTRIBUTES = SERIES_ATTRIBUTES - {"get", "copy", "str", *dir(str)}


def misread_function(source: Source, row_attributes: set[str]) -> bool:
    """Whether this is a labelling function that uses its row as a ``Series``, given what its code reads of the row."""
    return isinstance(source, LabelingFunctionSource) and bool(row_attributes & _MISREAD_ATTRIBUTES)


def misread_rows(source: Source, rows: Rows) -> bool:
    """Whether a labelling function got Python's numbers for NumPy's in these rows, or could edit their arrays."""
    return isinstance(source, LabelingFunctionSource) and _has_numpy_values(rows, source.columns)


@once_per_batch
def _has_numpy_values(rows: Rows, columns: tuple[str, ...] | None) -> bool:
    frame = rows.frame(columns)
    objects = (cell for name in frame.columns if frame[name].dtype == object for cell in frame[name])
    return has_numpy_cells(frame) or any(isinstance(cell, np.ndarray) for cell in objects)


def misread_condition(condition: Mapping[str, Any], candidate_parts: Collection[str]) -> bool:
    """Whether a span rule has a test that was read differently then."""
    for tests, column, _ in parts(condition):
        words = [*tests.get("keywords", ()), *tests.get("dictionary", {}).get("entries", ()), *tests.get("equals", ())]
        read_as_re2 = re.search(r"\\[bBdDsSwW]|\$|\(\?\w*i|\{(,|0\d)", tests.get("regex", ""))
        has_turkish_letters = any(isinstance(word, str) and {"I", DOTLESS_I} & set(word) for word in words)
        compares_numbers = column not in candidate_parts and tests.keys() & {"equals", *BOUNDS}
        if read_as_re2 or has_turkish_letters or compares_numbers:
            return True
    return False
