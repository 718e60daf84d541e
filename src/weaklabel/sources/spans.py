"""Rules for mention and relation tasks, and distant supervision from known pairs of entities."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import Source, check_name, class_code
from weaklabel.sources.conditions import BOUNDS, parts
from weaklabel.sources.rows import Rows, once_per_batch
from weaklabel.sources.rules import Rule, read_text
from weaklabel.sources.schema import DefinitionError, PairLookupTable, SpanRuleTable, parse
from weaklabel.storage.fields import stored
from weaklabel.text.keywords import DOTLESS_I
from weaklabel.text.spans import Candidate, Spans, candidate_of
from weaklabel.votes.classes import ABSTAIN, Classes, match_key
from weaklabel.votes.container import as_pandas, is_table

# What a span rule can test, from a candidate and the size of the window.
_Reading = Callable[[Candidate, int], Any]
_OF_ANY: dict[str, _Reading] = {
    "masked": lambda candidate, _: candidate.marked(mask=True),
    "before": lambda candidate, window: candidate.text_before(window, None).strip(),
    "after": lambda candidate, window: candidate.text_after(window, None).strip(),
    "span1": lambda candidate, _: candidate.mentions[0],
    "before1": lambda candidate, window: candidate.text_before(window, 0).strip(),
    "after1": lambda candidate, window: candidate.text_after(window, 0).strip(),
}
_OF_PAIR: dict[str, _Reading] = {
    "span2": lambda candidate, _: candidate.mentions[1],
    "before2": lambda candidate, window: candidate.text_before(window, 1).strip(),
    "after2": lambda candidate, window: candidate.text_after(window, 1).strip(),
    "between": lambda candidate, _: candidate.text_between().strip(),
    "distance": lambda candidate, _: candidate.distance,
    "in_order": lambda candidate, _: candidate.in_order,
}
_PARTS = _OF_ANY | _OF_PAIR


@once_per_batch
def _candidates(rows: Rows, spans: Spans) -> list[Candidate]:
    return [candidate_of(spans, values) for values in zip(*map(rows.values, spans.columns), strict=True)]


@once_per_batch
def _parts(rows: Rows, key: tuple[Spans, int]) -> Rows:
    """The rows with their candidates' parts as further columns. Rules with the same spans and window share them."""
    spans, window = key

    def fetch(name: str) -> Any:
        if name not in _PARTS:
            return rows.column(name)
        return [_PARTS[name](candidate, window) for candidate in _candidates(rows, spans)]

    return Rows(list(dict.fromkeys([*_PARTS, *rows.names])), fetch, len(rows))


@stored("span_rule", "rule name spans window columns accuracy")
class SpanRule(Source):
    """A ``Rule`` whose ``column`` may also be a part of the row's candidate.

    The parts are ``span1``, ``span2``, ``between``, ``distance``, ``in_order``, ``masked`` (the text with ``<1>`` and
    ``<2>`` for the spans), and ``window`` words ``before`` or ``after`` all spans or one: ``before1``, ``after2``.
    """

    def __init__(self, name: str, label: Any, spans: Spans, *, window: int = 3, **condition: Any) -> None:
        self._define(Rule(name, label, **condition), spans, window)

    @classmethod
    def _from_table(cls, table: Mapping[str, Any], folder: Path) -> "SpanRule":
        given, source = parse(SpanRuleTable, table).model_dump(exclude_none=True), cls.__new__(cls)
        spans, window = Spans(*given.pop("spans"), column=given.pop("text")), given.pop("window")
        source._define(Rule._from_table(given, folder), spans, window)
        return source

    def _define(self, rule: Rule, spans: Spans, window: int) -> None:
        self.rule, name = rule, rule.name
        if not isinstance(spans, Spans):
            raise WeaklabelError(f"Source {name!r} needs a Spans, such as Spans('drug', 'effect'); got {spans!r}.")
        self.name, self.spans, self.window = self.rule.name, spans, window
        self._state_accuracy(rule.accuracy)
        read = self.rule.columns or ()
        self.columns = tuple(dict.fromkeys([*spans.columns, *(column for column in read if column not in _PARTS)]))
        if len(spans.spans) == 1 and (of_pair := [column for column in read if column in _OF_PAIR]):
            raise WeaklabelError(f"Rule {name!r} tests {of_pair[0]!r}, which needs two spans; it has one.")

    def check(self, classes: Classes) -> None:
        self.rule.check(classes)

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        return self.rule.vote(_parts(rows, (self.spans, self.window)), classes)

    def _holds(self, rows: Rows) -> np.ndarray:
        """Whether the condition holds on each row."""
        return self.rule._holds(_parts(rows, (self.spans, self.window)))

    def definition(self) -> Any:
        definition = self.rule.label, self.rule.condition, self.spans.columns, self.window
        corrected = any(_was_misread(part, column) for part, column, _ in parts(self.rule.condition))
        return (*definition, "corrected") if corrected else definition


def _was_misread(tests: Mapping[str, Any], column: str) -> bool:
    """Whether a vote cache of 0.1 may hold wrong votes for these tests."""
    words = [*tests.get("keywords", ()), *tests.get("dictionary", {}).get("entries", ()), *tests.get("equals", ())]
    return bool(
        re.search(r"\\[bBdDsSwW]|\$|\(\?\w*i|\{(,|0\d)", tests.get("regex", ""))  # read as RE2 does
        or any(isinstance(word, str) and {"I", DOTLESS_I} & set(word) for word in words)
        or (column not in _PARTS and tests.keys() & {"equals", *BOUNDS})  # narrow floats and long numbers
    )


@stored("pair_lookup", "name label otherwise spans columns pairs accuracy")
class PairLookup(Source):
    """Votes for ``label`` where a row's two entities are a known pair, whatever their letter case and spacing.

    ``entities`` is a ``Spans``, to look up the mentions, or two columns, such as of ids. ``pairs`` is an iterable or
    a table of two columns. ``otherwise`` is the vote where both entities are known, but not as a pair.
    """

    def __init__(
        self,
        name: str,
        label: Any,
        entities: Spans | Sequence[str],
        *,
        pairs: Any,
        symmetric: bool = False,
        otherwise: Any = None,
        accuracy: float | None = None,
    ) -> None:
        self.name, self.label, self.otherwise = check_name(name), label, otherwise
        self._state_accuracy(accuracy)
        self.spans = entities if isinstance(entities, Spans) else None
        self.columns = entities.columns if isinstance(entities, Spans) else tuple(entities)
        if isinstance(entities, str) or len(self.spans.spans if self.spans else self.columns) != 2:
            raise WeaklabelError(f"Source {name!r} needs two spans or two columns; got {entities!r}.")
        known = _read_pairs(pairs, name)
        self.pairs = sorted(known | {(second, first) for first, second in known} if symmetric else known)

    @classmethod
    def _from_table(cls, table: Mapping[str, Any], folder: Path) -> "PairLookup":
        """``pairs`` is a list of pairs, or a file with one a line: CSV, or else with a tab between."""
        given = parse(PairLookupTable, table).model_dump()
        spans, text, columns, pairs = (given.pop(key) for key in ("spans", "text", "columns", "pairs"))
        if isinstance(pairs, str):
            try:
                lines = read_text(folder / pairs).split("\n")
                is_csv = pairs.lower().endswith(".csv")
                cells = csv.reader(lines) if is_csv else (line.split("\t") for line in lines)
                pairs = [pair for pair in cells if "".join(pair).strip()]
            except (WeaklabelError, csv.Error) as error:
                raise DefinitionError(str(error), ("pairs",)) from None
        return cls(entities=columns if spans is None else Spans(*spans, column=text), pairs=pairs, **given)

    def check(self, classes: Classes) -> None:
        class_code(self.otherwise, classes, f"otherwise= of {self.name!r}")
        if class_code(self.label, classes, f"The label of {self.name!r}") == ABSTAIN:
            raise WeaklabelError(f"Source {self.name!r} needs one of the classes as its label.")

    def vote(self, rows: Rows, classes: Classes) -> list[Any]:
        entities: Iterable[Sequence[Any]]
        if self.spans is None:
            entities = zip(*map(rows.values, self.columns or ()), strict=True)
        else:
            entities = (candidate.mentions for candidate in _candidates(rows, self.spans))
        return [self._vote(*map(_entity, pair)) for pair in entities]

    def definition(self) -> Any:
        return self.label, self.otherwise, self.columns, self.pairs

    def _vote(self, first: str, second: str) -> Any:
        pairs, firsts, seconds = self._known
        if (first, second) in pairs:
            return self.label
        return self.otherwise if first in firsts and second in seconds else None

    @cached_property
    def _known(self) -> tuple[set[tuple[str, str]], set[str], set[str]]:
        return set(self.pairs), {first for first, _ in self.pairs}, {second for _, second in self.pairs}


def _entity(value: Any) -> str:
    return " ".join(match_key(value).split())


def _read_pairs(pairs: Any, name: str) -> set[tuple[str, str]]:
    if isinstance(pairs, str | PathLike) or not (is_table(pairs) or isinstance(pairs, Iterable)):
        raise WeaklabelError(f"Source {name!r}: pairs is a list of pairs or a data frame. Read a file with pandas.")
    known = set()
    for number, pair in enumerate(as_pandas(pairs).itertuples(index=False, name=None) if is_table(pairs) else pairs):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise WeaklabelError(f"Source {name!r}: pair {number} must be two entities; got {pair!r}.")
        first, second = map(_entity, pair)
        if first and second:
            known.add((first, second))
    if not known:
        raise WeaklabelError(f"Source {name!r} has no pairs to look up.")
    return known
