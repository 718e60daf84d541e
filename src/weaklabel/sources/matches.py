"""Where in a text a rule matches. Spans are arrays of row, start and end, in the characters of the text as given."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from weaklabel.compiled import kernel
from weaklabel.sources.conditions import (
    DEFAULT_COLUMN,
    SEARCHES,
    TESTS,
    compile_condition,
    parts,
    regex_texts,
    turkish_reading,
)
from weaklabel.sources.rows import Rows, arrow_text, once_per_batch
from weaklabel.text.keywords import Keywords, LocatedTokens, located_tokens, located_turkish_tokens
from weaklabel.text.regexes import Regex

NO_SPANS = np.empty((0, 3), np.int64)
Finder = Callable[[Rows], np.ndarray]
SpanTest = Callable[[Rows, np.ndarray], np.ndarray]

_ROW = 2**32  # row * _ROW + offset orders the places of a whole batch


def matched(condition: Mapping[str, Any], rows: Rows, column: str | None) -> np.ndarray:
    """All that a condition and its ``also`` search for and find in one column, with overlaps dropped."""
    column = column or condition.get("column", DEFAULT_COLUMN)
    wanted = [part for part, its, place in parts(condition) if its == column and "unless" not in place]
    found = [_finder(key, part, column)(rows) for part in wanted for key in SEARCHES if key in part]
    return apart(np.concatenate([NO_SPANS, *found]))


def compile_marking(condition: Mapping[str, Any]) -> Finder:
    """The spans of a tagging rule: the leftmost longest matches of its one search, among those that pass its tests."""
    column = condition.get("column", DEFAULT_COLUMN)
    (key,) = (key for key in SEARCHES if key in condition)
    find = _finder(key, condition, column)
    tests = _span_tests({name: value for name, value in condition.items() if name != key}, column, column, "text")
    blocking = [_span_tests(inner, column, column, 0) for inner in condition.get("unless", ())]

    def marked(rows: Rows) -> np.ndarray:
        spans = find(rows)
        kept = _all(tests, rows, spans)
        for inner in blocking:
            kept &= ~_all(inner, rows, spans)
        return apart(spans[kept])

    return marked


def _all(tests: list[SpanTest], rows: Rows, spans: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce([np.ones(len(spans), bool), *(test(rows, spans) for test in tests)])


def _span_tests(condition: Mapping[str, Any], column: str, text: str, within: int | str) -> list[SpanTest]:
    """A search of the text must match ``within`` so many words of a span. Every other test is one of its row."""
    column, within = condition.get("column", column), condition.get("within", within)
    near = [key for key in SEARCHES if key in condition and column == text and isinstance(within, int)]
    tests = [_near(_finder(key, condition, column), column, int(within)) for key in near]
    of_row = {key: value for key, value in condition.items() if key not in (*near, "also", "unless")}
    if of_row.keys() & set(TESTS):
        holds = compile_condition(of_row, column)
        tests.append(lambda rows, spans: holds(rows)[spans[:, 0]])
    return tests + [test for inner in condition.get("also", ()) for test in _span_tests(inner, column, text, within)]


def _near(find: Finder, column: str, words: int) -> SpanTest:
    def test(rows: Rows, spans: np.ndarray) -> np.ndarray:
        (first, last), (starts, ends) = _places(spans), _places(find(rows))
        if words:
            token_starts, token_ends = _places(_tokens(rows, (column, False)).places)
            reach = min(words, len(token_starts))
            before = np.searchsorted(token_ends, first, "right") - reach
            after = np.searchsorted(token_starts, last) + reach - 1
            first = np.clip(token_starts[np.maximum(before, 0)], spans[:, 0] * _ROW, first)
            last = np.clip(token_ends[np.minimum(after, len(token_ends) - 1)], last, (spans[:, 0] + 1) * _ROW)
        order = np.argsort(starts, kind="stable")
        farthest = np.maximum.accumulate(np.r_[-1, ends[order]])
        return farthest[np.searchsorted(starts[order], last)] > first

    return test


def _places(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return spans[:, 0] * _ROW + spans[:, 1], spans[:, 0] * _ROW + spans[:, 2]


def _finder(key: str, condition: Mapping[str, Any], column: str) -> Finder:
    if key == "regex":
        regex, group = Regex(condition[key]), condition.get("group", 0)
        return lambda rows: _without_spaces(regex.spans_in(regex_texts(rows, column), group), rows, column)
    entries = condition[key] if key == "keywords" else condition[key]["entries"]
    match_case = condition.get("match_case", False)
    keywords, second = Keywords(entries, match_case), None if match_case else turkish_reading(entries)

    def find(rows: Rows) -> np.ndarray:
        found = keywords.spans_in(_tokens(rows, (column, match_case)))
        if second is None:
            return found
        return np.concatenate([found, second[0].spans_in(_turkish_tokens(rows, (column, second[1])))])

    return find


def _without_spaces(spans: np.ndarray, rows: Rows, column: str) -> np.ndarray:
    """A span neither begins nor ends with a space."""
    (first, last), (starts, ends) = _places(spans), _places(_tokens(rows, (column, False)).places)
    head, tail = np.searchsorted(ends, first, "right"), np.searchsorted(starts, last) - 1
    kept = head <= tail
    first, last = np.maximum(first[kept], starts[head[kept]]), np.minimum(last[kept], ends[tail[kept]])
    return np.column_stack([spans[kept, 0], first % _ROW, last % _ROW])


@once_per_batch
def _tokens(rows: Rows, key: tuple[str, bool]) -> LocatedTokens:
    column, match_case = key
    return located_tokens(arrow_text(rows, column), match_case)


@once_per_batch
def _turkish_tokens(rows: Rows, key: tuple[str, str]) -> LocatedTokens:
    column, letters = key
    return located_turkish_tokens(arrow_text(rows, column), letters)


def apart(spans: np.ndarray) -> np.ndarray:
    """In order. Of spans that overlap the first stays, and of those that begin together the longest."""
    starts, ends = _places(spans)
    order = np.lexsort([-ends, starts])
    return spans[order[_unblocked(starts[order], ends[order])]]


@kernel
def _unblocked(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    kept, reached = np.zeros(len(starts), np.bool_), 0
    for at in range(len(starts)):
        if starts[at] >= reached:
            kept[at], reached = True, ends[at]
    return kept
