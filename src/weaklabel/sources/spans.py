"""Rules for mention and relation tasks, and distant supervision from known pairs of entities."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import Source, check_name, class_code
from weaklabel.sources.rows import Rows, once_per_batch
from weaklabel.sources.rules import Rule, read_text
from weaklabel.sources.schema import DefinitionError, PairLookupTable, SpanRuleTable, parse
from weaklabel.storage.fields import stored
from weaklabel.storage.migrations.wrong_votes import misread_condition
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
    """A rule about a candidate: one or two given spans in the row's text, such as a drug and an effect.

    Parameters
    ----------
    name : str
        What reports call the rule.
    label : str, int or list
        The class to vote for.
    spans : Spans
        Where each row's candidate is.
    window : int, default=3
        How many words the parts ``before`` and ``after`` hold.
    **condition
        The keys of a `Rule`. Its ``column`` may also be a part of the candidate: ``span1``, ``span2``, ``between``,
        ``distance``, ``in_order``, ``masked`` (the text with ``<1>`` and ``<2>`` for the spans), the words ``before``
        or ``after`` all the spans, or those beside one of them, as in ``before1`` and ``after2``.

    Examples
    --------
    >>> import weaklabel as wl
    >>> causes = wl.SpanRule("causes", "yes", wl.Spans("drug", "effect"), column="between", keywords=["caused"])
    >>> row = {"text": "Aspirin caused ulcers", "drug_start": 0, "drug_end": 7, "effect_start": 15, "effect_end": 21}
    >>> wl.SourceSet([causes], ["no", "yes"]).apply([row]).to_array().tolist()
    [[1]]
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
        of_pair = [column for column in read if column in _OF_PAIR]
        if len(spans.spans) == 1 and of_pair:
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
        return (*definition, "corrected") if misread_condition(self.rule.condition, _PARTS) else definition


@stored("pair_lookup", "name label otherwise spans columns pairs accuracy")
class PairLookup(Source):
    """Distant supervision: a source that votes where a row's two entities are a known pair.

    Letter case and spacing do not matter.

    Parameters
    ----------
    name : str
        What reports call the source.
    label : str or int
        The class to vote for on a known pair.
    entities : Spans, or two column names
        Where the entities are: the two mentions of a candidate, or two columns, such as of ids.
    pairs : iterable of pairs, or a table with two columns
        The known pairs.
    symmetric : bool, default=False
        Whether each pair also counts in reverse.
    otherwise : str or int, optional
        The class to vote for where both entities are known, but not as a pair.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Examples
    --------
    >>> import weaklabel as wl
    >>> known = wl.PairLookup("known", "yes", ["drug", "effect"], pairs=[("aspirin", "ulcer")])
    >>> table = {"drug": ["Aspirin", "codeine"], "effect": ["ulcer", "ulcer"]}
    >>> wl.SourceSet([known], ["no", "yes"]).apply(table).to_array().tolist()
    [[1], [-1]]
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
