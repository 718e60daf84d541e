"""What a rule may say, checked the same way in a rules file and in Python."""

import sys
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PositiveInt,
    StrictBool,
    ValidationError,
    field_validator,
    model_validator,
)

from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.sources.conditions import BOUNDS, TESTS
from weaklabel.text.regexes import Regex

KeyPath = tuple[str | int, ...]
Model = TypeVar("Model", bound="_Table")


class DefinitionError(WeaklabelError):
    """A fault in a rule, with the keys and list positions that lead to it."""

    def __init__(self, message: str, place: KeyPath = ()) -> None:
        super().__init__(message)
        self.place = place


def _one_or_more(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _offset_columns(span: Any) -> Any:
    return [f"{span}_start", f"{span}_end"] if isinstance(span, str) else span


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError(f'expected a table, such as {{ keywords = ["song"] }}; got {given!r}.')
        table = {}
        for key, value in given.items():
            if _lowered(key) not in cls.model_fields:
                raise DefinitionError(f"{key!r} is not a key here. {suggestion(key, cls.model_fields)}", (key,))
            if _lowered(key) in table:
                raise DefinitionError(f"{key!r} is given twice.", (key,))
            table[_lowered(key)] = value
        return table


class SourceTable(_Table):
    """What the table of any source may say."""

    accuracy: Any = None


class ConditionTable(_Table):
    column: str | None = None
    keywords: list[str] | None = None
    dictionary: Any = None
    regex: str | None = None
    equals: Annotated[list[Any], BeforeValidator(_one_or_more)] | None = None
    measure: Annotated[Literal["words", "characters"], BeforeValidator(_lowered)] | None = None
    above: Any = None
    at_least: Any = None
    below: Any = None
    at_most: Any = None
    missing: bool | None = None
    match_case: bool | None = None
    group: Any = None
    within: Any = None
    also: Annotated[list["ConditionTable"], BeforeValidator(_one_or_more)] | None = None

    @field_validator("keywords", mode="before")
    @classmethod
    def _keywords(cls, given: Any) -> list[str]:
        if not isinstance(given, list | tuple | set | frozenset):
            raise ValueError(f'expected a list, such as ["song", "new york"]; got {given!r}.')
        if not all(isinstance(word, str) or type(word) is int for word in given):
            raise ValueError("each keyword is text, in quotes.")
        keywords = [word for word in (str(word).strip() for word in given) if word]
        if not keywords:
            raise ValueError("the list is empty.")
        return sorted(keywords) if isinstance(given, set | frozenset) else keywords

    @field_validator("regex")
    @classmethod
    def _regex(cls, regex: str) -> str:
        if not regex:
            raise ValueError("it is empty, so it would match every row.")
        if "\b" in regex:
            raise ValueError(r"""between double quotes \b is a backspace. Write '\b' in TOML, or r"\b" in Python.""")
        Regex(regex)
        return regex

    @field_validator("equals")
    @classmethod
    def _equals(cls, values: list[Any]) -> list[Any]:
        if not values or not all(isinstance(value, str | int | float) for value in values):
            raise ValueError("expected text, a number, true or false, or a list of those. Dates take bounds.")
        return values

    @field_validator(*BOUNDS)
    @classmethod
    def _bound(cls, bound: Any) -> Any:
        if isinstance(bound, date):
            return bound.isoformat()
        if isinstance(bound, bool) or not isinstance(bound, int | float) or bound != bound:
            raise ValueError(f"expected a number or a date, without quotes; got {bound!r}.")
        if isinstance(bound, int) and abs(bound) > sys.float_info.max:
            raise ValueError("the number is too large.")
        return bound

    @field_validator("within")
    @classmethod
    def _within(cls, within: Any) -> Any:
        if _lowered(within) != "text" and (type(within) is not int or within < 0):
            raise ValueError(f'expected a number of words, or "text"; got {within!r}.')
        return _lowered(within)

    @model_validator(mode="after")
    def _options_have_their_tests(self) -> Self:
        if self.match_case is not None and self.keywords is None and self.dictionary is None:
            raise DefinitionError("it goes with keywords or a dictionary. For a regex, see (?i).", ("match_case",))
        if self.group is not None:
            if self.regex is None or type(self.group) not in (int, str):
                raise DefinitionError("expected the number or the name of a group in regex.", ("group",))
            try:
                Regex(self.regex).extent(self.group)
            except WeaklabelError as error:
                raise DefinitionError(str(error), ("group",)) from None
        return self

    @model_validator(mode="after")
    def _has_a_test(self) -> Self:
        bounds = [getattr(self, key) for key in BOUNDS if getattr(self, key) is not None]
        if self.measure and (not bounds or any(isinstance(bound, str) for bound in bounds)):
            raise DefinitionError(f"it needs a number in one of {listing(BOUNDS)}.", ("measure",))
        if not self.also and all(getattr(self, key) is None for key in TESTS):
            raise ValueError(f"there is nothing to test. Give one of {listing(TESTS, most=len(TESTS))}.")
        return self


class SubsetTable(ConditionTable):
    name: str
    unless: Annotated[list[ConditionTable], BeforeValidator(_one_or_more)] | None = None


class RuleTable(SubsetTable, SourceTable):
    label: Any = None
    labels: Any = None
    against: Annotated[list[Any], BeforeValidator(_one_or_more)] | None = None

    @model_validator(mode="after")
    def _has_one_label(self) -> Self:
        """A rule that votes against labels gets a dict as its label: from each name to whether it is present."""
        if not self.model_fields_set & {"label", "labels", "against"}:
            raise ValueError("the key 'label' is missing.")
        if self.labels is not None and self.label is not None:
            raise DefinitionError("label says the same. Keep one of the two.", ("labels",))
        label, against = self.label if self.labels is None else self.labels, self.against
        if against is not None:
            present = [] if label is None else _one_or_more(label)
            if not against or not all(isinstance(name, str | int) for name in [*present, *against]):
                raise DefinitionError("it takes a label or a list of them, and so does label.", ("against",))
            both = [name for name in against if name in present]
            if both:
                raise DefinitionError(f"{both[0]!r} is also the rule's label.", ("against",))
            label = dict.fromkeys(present, True) | dict.fromkeys(against, False)
        self.label, self.labels, self.against = label, None, None
        return self


class VotesTable(SourceTable):
    column: str | None = None
    name: str | None = None
    mapping: dict[str, Any] | None = None
    probabilities: dict[str, str] | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.probabilities is None and self.column is None:
            raise ValueError("the key 'column' is missing.")
        if self.probabilities is not None and (self.column or self.mapping or not self.name):
            raise DefinitionError("they go with a name, and without column or mapping.", ("probabilities",))
        return self


class _HubTable(SourceTable):
    name: str
    column: str | None = None
    min_confidence: float | None = None
    revision: str | None = None
    batch_size: int | None = None
    device: str | None = None
    soft: bool | None = None


class HuggingFaceTable(_HubTable):
    model: str
    mapping: dict[str, Any] | None = None


class ZeroShotTable(_HubTable):
    model: str | None = None
    statements: dict[str, Annotated[list[str], BeforeValidator(_one_or_more)]] | None = None


_Spans = Annotated[list[Annotated[list[str], BeforeValidator(_offset_columns)]], BeforeValidator(_one_or_more)]


class SpanRuleTable(RuleTable):
    spans: _Spans
    text: str = "text"
    window: PositiveInt = 3


class PairLookupTable(SourceTable):
    name: str
    label: Any
    pairs: Any
    spans: _Spans | None = None
    text: str = "text"
    columns: list[str] | None = None
    symmetric: bool = False
    otherwise: Any = None

    @model_validator(mode="after")
    def _has_entities(self) -> Self:
        if (self.spans is None) == (self.columns is None):
            raise ValueError('give either spans or columns, such as spans = ["drug", "effect"].')
        return self


class SimilarTable(SourceTable):
    name: str
    to: dict[Any, list[str]]
    column: str | None = None
    model: str | None = None

    @field_validator("to", mode="before")
    @classmethod
    def _texts(cls, given: Any) -> dict[Any, list[str]]:
        if not isinstance(given, Mapping) or len(given) < 2:
            raise ValueError(
                'describe at least two classes, as in { sport = "A match report", money = "News of markets" }. '
                'To abstain on the texts of other classes, describe those under the key "".'
            )
        texts = {label: _one_or_more(value) for label, value in given.items()}
        for label, some in texts.items():
            if not some or not all(isinstance(text, str) and text.strip() for text in some):
                raise ValueError(f"{label!r} needs a text, or a list of texts, and none may be blank.")
        return {label: [text.strip() for text in some] for label, some in texts.items()}


_Tables = Annotated[list[dict[str, Any]], BeforeValidator(_one_or_more)]


class RulesFile(_Table):
    task: Any = None
    classes: list[Any]
    column: str | None = None
    class_balance: dict[str, Any] | list[Any] | None = None
    ordered: StrictBool = False
    catch_all: str | int | None = None
    descriptions: dict[str, Any] | None = None
    subset: _Tables = []
    rule: _Tables = []
    votes: _Tables = []
    similar: _Tables = []
    huggingface: _Tables = []
    zero_shot: _Tables = []
    span_rule: _Tables = []
    pair_lookup: _Tables = []
    prompt: _Tables = []


def parse(model: type[Model], table: Any) -> Model:
    """Check a table, or raise ``DefinitionError`` about its first fault."""
    try:
        return model.model_validate(table)
    except ValidationError as errors:
        fault = errors.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    place = (*fault["loc"], *getattr(cause, "place", ()))
    keys = [str(key) for key in place if isinstance(key, str)]
    if fault["type"] == "missing":
        raise DefinitionError(f"the key {keys[-1]!r} is missing.", place[:-1])
    message = str(cause) if cause else f"{fault['msg'].lower()}; got {fault['input']!r}."
    keys = keys[:-1] if keys and message.startswith(repr(keys[-1])) else keys
    raise DefinitionError(f"in {'.'.join(keys)}, {message}" if keys else message, place)
