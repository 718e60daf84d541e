"""Sources that are plain data: declarative rules with their dictionary files, and columns that already hold votes."""

import copy
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from weaklabel import limits
from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.sources.base import Answers, Source, check_name, class_code, class_codes
from weaklabel.sources.conditions import BOUNDS, TESTS, Test, compile_condition, doubles, parts
from weaklabel.sources.rows import Rows
from weaklabel.sources.schema import ConditionTable, DefinitionError, RuleTable, parse
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ABSTAIN, Classes, match_key, vote_key

CLASS_MARK = "{class}"


Bound = int | float | date
Conditions = Mapping[str, Any] | Sequence[Mapping[str, Any]]


@stored("rule", "name label condition columns accuracy")
class Rule(Source):
    """A source that votes for a label on the rows where a condition holds. It is a ``[[rule]]`` of a rules file.

    Give at least one test. Where there are several, all must hold.

    Parameters
    ----------
    name : str
        What reports call the rule.
    label : str, int or list
        The class to vote for. A list means "one of these classes", or in a multi-label task all of them.
    column : str, default="text"
        The column to test. A dotted path leads into a nested one.
    keywords : list of str, optional
        Holds where the cell has one of these words or phrases, in any letter case.
    dictionary : path, optional
        Like ``keywords``, from a file with one entry a line. The file is read at once and kept in the rule.
    regex : str, optional
        Holds where this regular expression is found in the cell.
    equals : value or list, optional
        Holds where the whole cell is this value, or one of these.
    above, at_least, below, at_most : number or date, optional
        Bounds on the cell's value.
    measure : {"words", "characters"}, optional
        Makes the bounds apply to the length of the cell.
    missing : bool, optional
        Holds where the cell is blank or, if False, where it is not.
    match_case : bool, optional
        Whether keywords and dictionary entries must match in letter case.
    also, unless : dict or list of dict, optional
        Further conditions with the same keys. All of ``also`` must hold, and none of ``unless``.
    against : str or list, optional
        For multi-label: the labels to vote against.
    group : int or str, optional
        For tagging: the group of ``regex`` that is the span.
    accuracy : float, optional
        The share of the rule's votes that you expect to be right.
    **other_keys
        Any other key of a ``[[rule]]``, such as ``labels``.

    Examples
    --------
    >>> import weaklabel as wl
    >>> offer = wl.Rule("offer", "spam", keywords=["free", "gift card"], unless={"keywords": ["feel free"]})
    >>> wl.SourceSet([offer], ["ham", "spam"]).apply(["FREE phones", "Feel free to ask"]).to_array().ravel().tolist()
    [1, -1]
    """

    _runs_on = "threads"

    def __init__(
        self,
        name: str,
        label: Any = None,
        *,
        column: str | None = None,
        keywords: Collection[str] | None = None,
        dictionary: str | os.PathLike[str] | None = None,
        regex: str | None = None,
        equals: Any = None,
        above: Bound | None = None,
        at_least: Bound | None = None,
        below: Bound | None = None,
        at_most: Bound | None = None,
        measure: Literal["words", "characters"] | None = None,
        missing: bool | None = None,
        match_case: bool | None = None,
        also: Conditions | None = None,
        unless: Conditions | None = None,
        against: Any = None,
        group: int | str | None = None,
        accuracy: float | None = None,
        **other_keys: Any,
    ) -> None:
        arguments = dict(locals())
        keys = {key: value for key, value in arguments.items() if key in RuleTable.model_fields and value is not None}
        try:
            self._define({"name": name, "label": label, **keys, **other_keys}, Path())
        except DefinitionError as error:
            raise WeaklabelError(f"Rule {name!r}: {error}") from None

    @classmethod
    def _from_table(cls, table: Mapping[str, Any], folder: Path) -> "Rule":
        rule = cls.__new__(cls)
        rule._define(table, folder)
        return rule

    def _define(self, table: Mapping[str, Any], folder: Path) -> None:
        condition = parse(RuleTable, table).model_dump(exclude_none=True)
        self.name, self.label = check_name(condition.pop("name")), condition.pop("label", None)
        self._state_accuracy(condition.pop("accuracy", None))
        if isinstance(self.label, tuple | set | frozenset) and len(self.label) > 1:
            self.label = sorted(self.label, key=str)
        self.condition = _with_dictionaries(condition, folder)
        self.columns = _columns(condition)

    def with_unless(self, unless: Mapping[str, Any]) -> "Rule":
        """Make a copy of the rule with one more exception.

        Parameters
        ----------
        unless : dict
            A condition on which the copy abstains.

        Returns
        -------
        Rule

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Rule("offer", "spam", keywords=["free"]).with_unless({"keywords": ["feel"]}).condition
        {'keywords': ['free'], 'unless': [{'keywords': ['feel']}]}
        """
        added = _with_dictionaries(parse(ConditionTable, unless).model_dump(exclude_none=True), Path())
        return self._with_condition({**self.condition, "unless": [*self.condition.get("unless", ()), added]})

    def to_toml(self) -> str:
        """Write the rule as it would stand in a rules file.

        Returns
        -------
        str

        Examples
        --------
        >>> import weaklabel as wl
        >>> print(wl.Rule("offer", "spam", keywords=["free"]).to_toml())
        [[rule]]
        name = "offer"
        label = "spam"
        keywords = ["free"]
        """
        votes = {"label": self.label}
        if isinstance(self.label, Mapping):
            sides = {"label": True, "against": False}
            votes = {key: [name for name, vote in self.label.items() if vote == side] for key, side in sides.items()}
            votes = {key: names for key, names in votes.items() if names}
        stated = {} if self.accuracy is None else {"accuracy": self.accuracy}
        return "\n".join(["[[rule]]", *_toml_pairs({"name": self.name, **votes, **self.condition, **stated}), ""])

    def _on_column(self, column: str) -> "Rule":
        """A copy that reads this column, unless the rule names another."""
        return self._with_condition({"column": column, **self.condition})

    def _with_condition(self, condition: dict[str, Any]) -> "Rule":
        rule = copy.copy(self)
        rule.condition, rule.columns = condition, _columns(condition)
        return rule

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"votes for": self.label, "where": "; ".join(_toml_pairs(self.condition))}

    def _refuse_tagging_keys(self) -> None:
        for part, _, place in parts(self.condition):
            for key in ("group", "within"):
                if key in part:
                    raise DefinitionError(f'{key}, in the rule {self.name!r}, needs task = "tagging".', (*place, key))

    def check(self, classes: Classes) -> None:
        self._refuse_tagging_keys()
        if isinstance(self.label, Mapping):
            message = f'The rule {self.name!r} votes against a label, which needs task = "multilabel".'
            raise DefinitionError(message, ("against",))
        if class_codes(self.label, classes, f"The label of the rule {self.name!r}") == [ABSTAIN]:
            raise WeaklabelError(f"The rule {self.name!r} needs one of the classes as its label.")

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        codes = class_codes(self.label, classes, self.name)
        if len(codes) == 1:
            return np.where(self._holds(rows), codes[0], ABSTAIN)
        return np.outer(self._holds(rows), np.isin(np.arange(len(classes)), codes)).astype(float)

    def _read(self, answers: Any, rows: int, classes: Classes) -> Answers:
        return (answers, None) if answers.ndim == 1 else super()._read(answers, rows, classes)

    @cached_property
    def _holds(self) -> Test:
        return compile_condition(self.condition)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_holds"}


def _with_dictionaries(condition: dict[str, Any], folder: Path) -> dict[str, Any]:
    for part, _, place in parts(condition):
        if "dictionary" in part:
            try:
                if not isinstance(part["dictionary"], str | os.PathLike):
                    raise WeaklabelError("dictionary is the name of a file. A list of words goes in keywords.")
                file = os.fspath(part["dictionary"]).strip()
                part["dictionary"] = {"file": file, "entries": read_dictionary(folder / file)}
            except WeaklabelError as error:
                raise DefinitionError(str(error), (*place, "dictionary")) from None
    return condition


def _columns(condition: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(column for part, column, _ in parts(condition) if any(key in part for key in TESTS)))


def _toml_pairs(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if key in BOUNDS:
            yield f"{key} = {value}"  # a number or an ISO date, both bare
        else:
            single = key in ("equals", "also", "unless") and len(value) == 1
            yield f"{key} = {_toml(value['file'] if key == 'dictionary' else value[0] if single else value)}"


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_toml_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return str(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


@stored("vote_column", "name columns mapping accuracy")
class VoteColumn(Source):
    """A source whose votes are already in a column, such as a worker's answers or an old model's labels.

    Parameters
    ----------
    column : str
        The column. A blank cell abstains.
    name : str, optional
        What reports call the source. The default is the column's name.
    mapping : dict, optional
        Turns values of the column into classes, into lists of classes, or into None to abstain.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Examples
    --------
    >>> import weaklabel as wl
    >>> stars = wl.VoteColumn("stars", mapping={1: "bad", 3: None, 5: "good"})
    >>> wl.SourceSet([stars], ["bad", "good"]).apply({"stars": [5, 3, 1]}).to_array().ravel().tolist()
    [1, -1, 0]
    """

    _runs_on = "threads"
    exhaustive = True
    columns: tuple[str]

    def __init__(
        self,
        column: str,
        *,
        name: str | None = None,
        mapping: Mapping[Any, Any] | None = None,
        accuracy: float | None = None,
    ) -> None:
        self.name, self.columns = check_name(column if name is None else name), (column,)
        self.mapping = {match_key(value): label for value, label in (mapping or {}).items()}
        self._state_accuracy(accuracy)

    def check(self, classes: Classes) -> None:
        for label in self.mapping.values():
            class_codes(label, classes, f"The mapping of {self.name!r}")

    def vote(self, rows: Rows, classes: Classes) -> list[Any]:
        values = rows.values(self.columns[0])
        meant = {key: set(to) if isinstance(to, list | tuple) else to for key, to in self.mapping.items()}
        return [meant.get(vote_key(value), value) for value in values] if meant else values


@stored("probability_columns", "name columns labels accuracy")
class ProbabilityColumns(Source):
    """Columns that hold one source's probabilities, by class. Classes without a column share what is left of 1."""

    _runs_on = "threads"
    exhaustive = True
    columns: tuple[str, ...]

    def __init__(self, name: str, columns: Mapping[Any, str]) -> None:
        self.name, self.labels, self.columns = check_name(name), list(columns), tuple(columns.values())

    def check(self, classes: Classes) -> None:
        codes = self._codes(classes)
        if not codes or ABSTAIN in codes or len(set(codes)) < len(codes):
            raise WeaklabelError(f"The probabilities of {self.name!r} need classes, each once; got {self.labels}.")

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        given = np.column_stack([doubles(rows, column) for column in self.columns])
        left = np.maximum(1 - given.sum(axis=1, keepdims=True), 0) / max(len(classes) - len(self.columns), 1)
        proba = np.repeat(left, len(classes), axis=1)
        proba[:, self._codes(classes)] = given
        return proba

    def _codes(self, classes: Classes) -> list[int]:
        return [class_code(label, classes, f"The probabilities of {self.name!r}") for label in self.labels]


def probability_sources(pattern: str, columns: Sequence[str], classes: Classes) -> list[ProbabilityColumns]:
    """A source for each group of columns that a pattern such as ``p_*_{class}`` finds, named by the rest of them."""
    before, _, after = (re.escape(part).replace(r"\*", ".*?") for part in pattern.partition(CLASS_MARK))
    names = "|".join(re.escape(str(name)) for name in classes)
    groups: dict[str, dict[str, str]] = {}
    for column in columns:
        found = re.fullmatch(f"({before})({names})({after})", column.strip(), re.IGNORECASE)
        if found:
            name = "_".join(filter(None, (part.strip("_-.: ") for part in found.group(1, 3))))
            groups.setdefault(name or "probabilities", {})[found[2]] = column
    if not groups:
        example = pattern.replace(CLASS_MARK, str(classes[0]))
        raise WeaklabelError(f"No column matches {pattern!r}, as {example!r} would. {suggestion(example, columns)}")
    return [ProbabilityColumns(name, group) for name, group in groups.items()]


def read_text(path: Path) -> str:
    if not os.path.isfile(path):  # pathlib raises on a name that is too long
        near = path.parent.glob("*") if os.path.isdir(path.parent) else ()
        beside = [file.name for file in near if file.name.endswith(path.suffix) and os.path.isfile(file)]
        raise WeaklabelError(f"There is no file {path}. {suggestion(path.name, beside) if beside else ''}".strip())
    if path.stat().st_size > limits.MAX_RULES_BYTES:
        raise WeaklabelError(f"{path} is larger than the limit of {limits.MAX_RULES_BYTES // 2**20} MiB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise WeaklabelError(f"{path} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    except OSError as error:
        raise WeaklabelError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise WeaklabelError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_dictionary(path: Path) -> list[str]:
    """The entries of a file with one a line. Blank lines, outer spaces and repeats are dropped."""
    separators = ",;\t" if path.suffix.lower() == ".csv" else "\t"
    cells = (_only_cell(line, separators, path, number) for number, line in enumerate(read_text(path).split("\n"), 1))
    entries = list(dict.fromkeys(filter(None, cells)))
    if not entries:
        raise WeaklabelError(f"The dictionary {path} is empty.")
    return entries


def _only_cell(line: str, separators: str, path: Path, number: int) -> str:
    # A spreadsheet pads lines with whichever separator it uses, and quotes some cells.
    line = line.strip().strip(separators).strip()
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    if quoted:
        return quoted[1].replace('""', '"').strip()
    if any(separator in line for separator in separators):
        raise WeaklabelError(f"{path}, line {number} has more than one cell. A dictionary has one entry a line.")
    return line
