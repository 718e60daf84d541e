"""Test a rule's condition on a batch of rows. Users' text only ever reaches Arrow as an argument, never as a query."""

import operator
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError
from weaklabel.sources.rows import Rows, arrow_text, float_type, once_per_batch
from weaklabel.tables.values import as_moments
from weaklabel.text.keywords import DOTLESS_I, HashedTokens, Keywords, fold, hashed_tokens, in_turkish, turkish_tokens
from weaklabel.text.regexes import Regex, Texts, mask

BOUNDS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}
SEARCHES = ("keywords", "dictionary", "regex")
TESTS = (*SEARCHES, "equals", *BOUNDS, "missing")
DEFAULT_COLUMN = "text"

Test = Callable[[Rows], np.ndarray]
_NO_NUMBER = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"], pa.large_string())
_EXACT_IN_FLOATS = 2**53
_TRUTH = {"true": True, "yes": True, "t": True, "1": True, "false": False, "no": False, "f": False, "0": False}


def parts(condition: Mapping[str, Any], column: str = DEFAULT_COLUMN) -> Iterator[tuple[Any, str, tuple[Any, ...]]]:
    """A condition and those inside it, each with its column and the keys that lead to it."""
    column = condition.get("column", column)
    yield condition, column, ()
    for key in ("also", "unless"):
        for number, inner in enumerate(condition.get(key, ())):
            for part, its_column, place in parts(inner, column):
                yield part, its_column, (key, number, *place)


def compile_condition(condition: Mapping[str, Any], column: str = DEFAULT_COLUMN) -> Test:
    """A function that says on which rows every test holds and no ``unless`` does."""
    column = condition.get("column", column)
    needed = [_test(key, condition, column) for key in TESTS if key in condition]
    needed += [compile_condition(inner, column) for inner in condition.get("also", ())]
    blocking = [compile_condition(inner, column) for inner in condition.get("unless", ())]

    def holds(rows: Rows) -> np.ndarray:
        result = needed[0](rows)
        for test in needed[1:]:
            result = result & test(rows)
        for test in blocking:
            result = result & ~test(rows)
        return result

    return holds


def _test(key: str, condition: Mapping[str, Any], column: str) -> Test:
    value = condition[key]
    if key in ("keywords", "dictionary"):
        return _keywords(value if key == "keywords" else value["entries"], column, condition.get("match_case", False))
    if key == "regex":
        regex = Regex(value)
        return lambda rows: regex.found_in(regex_texts(rows, column))
    if key == "equals":
        return _equals(value, column)
    if key == "missing":
        return lambda rows: mask(pc.not_equal(_trimmed(rows, column), "")) != value
    if isinstance(value, str):
        moment = as_moments([value])[0]
        return lambda rows: BOUNDS[key](_dates(rows, column), moment)
    if "measure" in condition:
        measure = {"words": _words, "characters": _characters}[condition["measure"]]
        return lambda rows: BOUNDS[key](measure(rows, column), value)
    return lambda rows: _within(BOUNDS[key], value, rows, column)


def turkish_reading(entries: list[str]) -> tuple[Keywords, str] | None:
    """The keywords that Turkish reads differently, if any, and the letters that a text needs for that to matter."""
    either = [entry for entry in entries if "I" in entry or DOTLESS_I in entry]
    letters = DOTLESS_I + "I" if any(DOTLESS_I in entry for entry in either) else DOTLESS_I
    return (Keywords(list(map(in_turkish, either))), letters) if either else None


def _keywords(entries: list[str], column: str, match_case: bool) -> Test:
    keywords, key = Keywords(entries, match_case), (column, match_case)
    second = None if match_case else turkish_reading(entries)
    if second is None:
        return lambda rows: keywords.found_in(_tokens(rows, key))
    turkish, letters = second

    def test(rows: Rows) -> np.ndarray:
        found = keywords.found_in(_tokens(rows, key))
        chosen, tokens = _turkish_tokens(rows, (column, letters))
        found[chosen] |= turkish.found_in(tokens)
        return found

    return test


@once_per_batch
def _tokens(rows: Rows, key: tuple[str, bool]) -> HashedTokens:
    column, match_case = key
    return hashed_tokens(arrow_text(rows, column), match_case)


@once_per_batch
def _turkish_tokens(rows: Rows, key: tuple[str, str]) -> tuple[np.ndarray, HashedTokens]:
    column, letters = key
    return turkish_tokens(arrow_text(rows, column), letters)


@once_per_batch
def regex_texts(rows: Rows, column: str) -> Texts:
    return Texts(arrow_text(rows, column))


@once_per_batch
def _trimmed(rows: Rows, column: str) -> pa.LargeStringArray:
    return pc.utf8_trim_whitespace(arrow_text(rows, column))


def _equals(wanted: list[Any], column: str) -> Test:
    texts = {fold(value.strip()) for value in wanted if isinstance(value, str)}
    turkish = {fold(in_turkish(value.strip())) for value in wanted if isinstance(value, str)}
    truths = {value for value in wanted if isinstance(value, bool)}
    # Decimals keep long ids apart, which floats would not.
    numbers = {Decimal(str(value)) for value in wanted if not isinstance(value, str | bool)}

    def is_wanted(cell: str) -> bool:
        if fold(cell) in texts or fold(in_turkish(cell)) in turkish or _TRUTH.get(cell.lower()) in truths:
            return True
        try:
            return bool(numbers) and Decimal(cell) in numbers
        except (InvalidOperation, TypeError):
            return False

    def test(rows: Rows) -> np.ndarray:
        cells = _trimmed(rows, column)
        matching = [cell for cell in cells.unique().drop_null().to_pylist() if is_wanted(cell)]
        return mask(pc.is_in(cells, pa.array(matching, cells.type)))

    return test


def _filled(rows: Rows, column: str) -> pa.LargeStringArray:
    """The trimmed cells, null where they hold one of the usual marks for a missing number or date."""
    cells = _trimmed(rows, column)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), _NO_NUMBER), None, cells)


def _within(compare: Callable[[Any, Any], Any], bound: float, rows: Rows, column: str) -> np.ndarray:
    """The comparison as pandas makes it: in the precision of a column of floats, and exactly for whole numbers."""
    numbers = _numbers(rows, column)
    with np.errstate(over="ignore"):
        rounded = numbers.dtype.type(bound)
    result = compare(numbers, rounded if np.isfinite(rounded) else np.full(1, bound, float))
    if isinstance(bound, int) and abs(bound) >= _EXACT_IN_FLOATS:  # such as ids
        for at in np.flatnonzero(numbers == rounded):
            result[at] = compare(Decimal(_trimmed(rows, column)[at].as_py()), bound)
    return result


@once_per_batch
def _numbers(rows: Rows, column: str) -> np.ndarray:
    return doubles(rows, column).astype(float_type(rows.column(column)), copy=False)


def doubles(rows: Rows, column: str) -> np.ndarray:
    cells = rows.column(column)
    if isinstance(cells, pd.Series) and cells.dtype.kind in "iuf":
        return cells.to_numpy(float, na_value=np.nan)
    arrow = isinstance(cells, pa.Array | pa.ChunkedArray)
    if not (arrow and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))):
        cells = _filled(rows, column)
    try:
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        # The caller narrows a failing batch down to one row, so the first cell is the one to name.
        raise WeaklabelError(
            f"{cells[0].as_py()!r} in the column {column!r} is not a number. Write numbers like 1234.5."
        ) from None


@once_per_batch
def _dates(rows: Rows, column: str) -> pd.DatetimeIndex:
    cells = _filled(rows, column).to_pylist()
    if pd.Period in set(map(type, rows.values(column))):
        cells = [text and _first_moment(cell) for text, cell in zip(cells, rows.values(column), strict=True)]
    try:
        return as_moments(cells)
    except ValueError:
        raise WeaklabelError(
            f"{cells[0]!r} in the column {column!r} is not a date. Write dates like 2024-12-31."
        ) from None


def _first_moment(period: Any) -> str:
    """A quarter or a week has no ISO spelling."""
    return str(period.asfreq("us", "start")) if isinstance(period, pd.Period) else str(period)


@once_per_batch
def _words(rows: Rows, column: str) -> np.ndarray:
    cells = _trimmed(rows, column)
    counts = pc.list_value_length(pc.utf8_split_whitespace(cells)).to_numpy(zero_copy_only=False)
    return np.where(mask(pc.not_equal(cells, "")), counts, np.nan)


@once_per_batch
def _characters(rows: Rows, column: str) -> np.ndarray:
    counts = pc.utf8_length(_trimmed(rows, column)).to_numpy(zero_copy_only=False)
    return np.where(counts > 0, counts, np.nan)
