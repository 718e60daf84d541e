"""Class names, and the one place that decides what a cell means as a vote or as gold."""

import json
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from weaklabel import limits
from weaklabel.errors import WeaklabelError, WeaklabelWarning, listing, suggestion

ABSTAIN = -1
ClassName = str | int | bool
Classes = tuple[ClassName, ...]
Tally = list[tuple[Any, int]]

# How R, pandas, spreadsheets and databases write a missing value.
_MISSING_WORDS = frozenset(["na", "n/a", "<na>", "#na", "#n/a", "nan", "-nan", "null", "\\n"])
_BITS, _TRUTHS = ("0", "1"), ("false", "true")
_WORD_GAP = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])")
_FINAL_STOP = re.compile(r"(?<=[^\W\d_])\.$")
_FRACTION = re.compile(r"\d*[.,]\d+(e-\d+)?|\d+e-\d+")
_LIST_OF_ONE = re.compile(r"""\[\s*(?:(?P<double>"(?:[^"\\]|\\.)*")|'(?P<single>[^']*)'|(?P<number>-?\d+))?\s*\]""")
_LIST_OF_MORE = re.compile(r"""\[(["']).*\1,? ?["'].*["']\]""")
_PROBABILITY_REMEDY = (
    "name the columns as in --votes 'p_{class}', or under probabilities in [[votes]]; or write a rule with at_least"
)


def check_classes(classes: Iterable[Any]) -> Classes:
    """Two or more distinct names, as plain Python values."""
    if isinstance(classes, str | set | frozenset) or not isinstance(classes, Iterable):
        raise WeaklabelError(f"classes must be a list of names, such as ['ham', 'spam'] or [0, 1]; got {classes!r}.")
    listed = list(islice(classes, limits.MAX_CLASSES + 1))
    if len(listed) > limits.MAX_CLASSES:
        raise WeaklabelError(f"There are more than {limits.MAX_CLASSES:,} classes, which is the limit.")
    names = tuple(map(_plain_name, listed))
    if len(names) < 2:
        raise WeaklabelError(f"classes needs at least two names; got {list(names)}.")
    # Letter case may tell two names apart, but the way a number is written may not.
    texts = [match_key(name) if _is_number(match_key(name)) else str(name).strip() for name in names]
    same_text, same_value = Counter(texts), Counter(names)
    for name, text in zip(names, texts, strict=True):
        if same_text[text] > 1 or same_value[name] > 1:
            raise WeaklabelError(f"The class {name!r} is listed twice.")
        if not text:
            raise WeaklabelError(f"A class cannot be named {name!r}: that value means an abstention.")
    return names


def _plain_name(name: Any) -> ClassName:
    name = name.item() if isinstance(name, np.generic) else name
    if isinstance(name, float) and name.is_integer():
        return int(name)
    if not isinstance(name, str | int):
        raise WeaklabelError(f"A class name is text or a whole number; got {name!r}.")
    return name


def match_key(value: Any) -> str:
    """The text by which a value is matched: "" when missing, and the same for 1, 1.0, "1" and "1.0"."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, Real) and value != value):
        return ""
    text = str(value).strip().casefold()
    whole, point, fraction = text.partition(".")
    return whole if point and _is_number(whole) and not fraction.strip("0") else text


def vote_key(cell: Any) -> str:
    """``match_key`` of the label in a cell."""
    return match_key(_unwrapped(cell))


def _class_key(value: Any) -> str:
    """The same for spellings that differ in Unicode form, a final full stop, or what stands between two words."""
    key = unicodedata.normalize("NFKC", match_key(value))
    return _FINAL_STOP.sub("", _WORD_GAP.sub(" ", key))


def _unwrapped(cell: Any) -> Any:
    """The label in a list of one, and None for an empty list. A CSV file holds such a list as text."""
    if isinstance(cell, str):
        found = _LIST_OF_ONE.fullmatch(cell.strip()) if "[" in cell else None
        return cell if found is None else _json_text(found["double"]) or found["single"] or found["number"]
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim):
        return cell if len(cell) > 1 else cell[0] if len(cell) else None
    return cell


def _json_text(quoted: str | None) -> str | None:
    try:
        return quoted and json.loads(quoted)
    except ValueError:
        return quoted and quoted[1:-1]


def _holds_several(label: Any) -> bool:
    return bool(_LIST_OF_MORE.fullmatch(label)) if isinstance(label, str) else not pd.api.types.is_scalar(label)


def is_missing_word(label: Any) -> bool:
    """As pandas does, this takes Python's ``None`` for missing, but not the ordinary word in other letter cases."""
    return isinstance(label, str) and (label.strip() == "None" or match_key(label) in _MISSING_WORDS)


def _is_number(key: str) -> bool:
    return key.removeprefix("-").isdecimal()


def _fraction(key: str) -> float:
    """The value of a number that is not whole, or else NaN."""
    return float(key.replace(",", ".")) if _FRACTION.fullmatch(key) else np.nan


class ClassCoder:
    """Reads a cell as a class code, for votes and gold alike. The first of these that applies decides:

    1. A value in ``abstain`` abstains.
    2. A class's name, in any letter case and perhaps in a list of one, is that class.
    3. A blank, an empty list, -1, and NA and its kin abstain.
    4. Where the classes are 0 and 1, so are False and True. Where no class is a number, a number is a position.
    """

    def __init__(self, classes: Classes, abstain: Iterable[Any] = (), *, positions: bool = True) -> None:
        self.classes = classes
        keys = [_class_key(name) for name in classes]
        self._true_first = keys == list(_TRUTHS[::-1])
        self._exact = {name.strip(): code for code, name in enumerate(classes) if isinstance(name, str)}
        self._codes = {"": ABSTAIN, str(ABSTAIN): ABSTAIN}
        if sorted(keys) == list(_BITS):
            self._codes |= {word: keys.index(bit) for bit, word in zip(_BITS, _TRUTHS, strict=True)}
        elif positions and not any(map(_is_number, keys)):
            self._codes |= {str(code): code for code in range(len(classes))}
        uses = Counter(keys)
        self._codes |= {key: code for code, key in enumerate(keys) if uses[key] == 1}
        for value in abstain:
            if _class_key(value) in uses:
                raise WeaklabelError(f"{value!r} is one of the classes, so it cannot also abstain.")
            self._codes[_class_key(value)] = ABSTAIN

    def code(self, cell: Any) -> int | None:
        """The code of one cell, or None if it is no class."""
        if isinstance(cell, str) and cell.strip() in self._exact:
            return self._exact[cell.strip()]
        key = _class_key(cell)
        code = self._codes.get(key)
        if code is not None:
            if self._true_first and key in _BITS and code != ABSTAIN:
                _warn(
                    "A number is a class's position, so 0 is True here and 1 is False. To swap them, list False first."
                )
            return code
        label = _unwrapped(cell)
        if label is not cell:
            return self.code(label)
        return ABSTAIN if is_missing_word(cell) else None

    def read(self, values: Any) -> tuple[np.ndarray, np.ndarray]:
        """The codes of a column, and the positions of the cells that are no class. Those abstain."""
        positions, distinct = _distinct(as_series(values))
        codes = [*map(self.code, distinct), ABSTAIN]
        unknown = np.flatnonzero(np.array([code is None for code in codes])[positions])
        return np.array([ABSTAIN if code is None else code for code in codes], np.int16)[positions], unknown

    def encode(self, values: Any, where: Callable[[int], str]) -> np.ndarray:
        """The codes of a column. ``where(i)`` starts the message about a bad value, as in "Source 'a', row 3"."""
        column = as_series(values)
        codes, unknown = self.read(column)
        if len(unknown):
            raise self.rejection(column.iloc[unknown[0]], where(int(unknown[0])))
        return codes

    def rejection(self, value: Any, where: str) -> WeaklabelError:
        value = value.item() if isinstance(value, np.generic) else value
        if _holds_several(_unwrapped(value)):
            remedy = "A vote is one class, not several. In Python, a set such as {'a', 'b'} means one of them."
        elif 0 < _fraction(vote_key(value)) < 1:
            remedy = f"If it is a probability, {_PROBABILITY_REMEDY}."
        else:
            remedy = suggestion(value, self.classes)
        return WeaklabelError(f"{where}: {value!r} is not a class. {remedy}")


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the distinct cells, or -1 where it is missing; and those cells."""
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "O":
        column = column.astype(object)
    if column.dtype != object or pd.api.types.infer_dtype(column) in ("string", "integer", "empty"):
        positions, distinct = pd.factorize(column)
        return positions, list(distinct)
    # Hashing would take False for 0 and True for 1, and fails on a list.
    positions = pd.factorize(column.map(repr))[0]
    return positions, column.iloc[np.unique(positions, return_index=True)[1]].tolist()


def tally(values: Any, *, lenient: bool = False) -> Tally:
    """Each distinct label of a column, with None for a blank, and how often it occurs.

    A cell with several labels is an error or, if ``lenient``, is left out.
    """
    positions, distinct = _distinct(as_series(values))
    counts = np.bincount(positions + 1, minlength=len(distinct) + 1).tolist()
    found = [pair for pair in zip([None, *map(_unwrapped, distinct)], counts, strict=True) if pair[1]]
    several = [label for label, _ in found if _holds_several(label)]
    if several and not lenient:
        raise WeaklabelError(
            f"A vote is one class, not several or a mapping; got {several[0]}. "
            "To read sets, or mappings from class to probability, name the classes. "
            "Where a row has several labels, add --task multilabel."
        )
    return [(label, count) for label, count in found if not _holds_several(label)]


def infer_classes(tallies: Iterable[Tally], abstain: Iterable[Any] = (), *, one_vote_a_row: bool = False) -> Classes:
    """The distinct votes, sorted. Spellings that differ in case or outer spaces are one class, named by the commonest.

    Ties are settled by the text, so the order of the rows and columns has no say.
    """
    barred, silent, uses = set(map(_class_key, abstain)), Counter[str](), Counter[tuple[str, Any]]()
    for label, count in chain.from_iterable(tallies):
        key = _class_key(label)
        if key in barred:
            continue
        if key in ("", str(ABSTAIN)) or is_missing_word(label):
            silent[label.strip() if is_missing_word(label) else key] += count
        else:
            uses[key, label.strip() if isinstance(label, str) else label] += count
    names = dict(sorted(uses, key=lambda pair: (uses[pair], not isinstance(pair[1], str), str(pair[1]))))
    order = sorted(_one_spelling(names), key=_sort_key)
    if not order:
        raise WeaklabelError("There are no votes at all: every source abstains on every row.")
    _refuse_probabilities(order)
    _check_abstentions(silent, order, uses.total(), one_vote_a_row)
    if len(order) == 1:
        raise WeaklabelError(f"Every vote is {names[order[0]]!r}, so the classes cannot be inferred. Name them.")
    return check_classes(names[key] for key in order)


def _sort_key(key: str) -> tuple[bool, float, str]:
    """Numbers, whole or not, come first and by value. Words follow in alphabetical order."""
    value = int(key) if _is_number(key) else _fraction(key)
    is_word = isinstance(value, float) and math.isnan(value)
    return is_word, 0 if is_word else value, key


def _one_spelling(keys: Collection[str]) -> Collection[str]:
    """False and True, and 0 and 1, are the same two classes."""
    if set(keys) <= {*_TRUTHS, *_BITS} and any({*pair} <= set(keys) for pair in zip(_TRUTHS, _BITS, strict=True)):
        return max(set(keys) & {*_TRUTHS}, set(keys) & {*_BITS}, key=len)
    return keys


def _refuse_probabilities(keys: Sequence[str]) -> None:
    fractions = np.array([_fraction(key) for key in keys])
    # Fractions beyond 1 make a scale, as of half stars.
    within = (fractions > 0) & (fractions < 1)
    if np.any(within) and not np.any(fractions > 1):
        raise WeaklabelError(
            f"Votes such as {listing(np.array(keys)[within].tolist()[:2])} look like probabilities, and a vote is a "
            f"class: {_PROBABILITY_REMEDY}. If they are classes, name them all (--classes)."
        )


def _check_abstentions(silent: Counter[str], keys: Sequence[str], votes: int, one_vote_a_row: bool) -> None:
    """Stop where a value that would abstain may well be a class, and warn where it only could be."""
    minus_one, likely, possible = str(ABSTAIN), [], []
    if all(map(_is_number, keys)):
        # Columns of rules' votes are mostly -1, their usual abstention. A scale around zero is not.
        is_binary = keys == list(_BITS)
        if int(keys[0]) < 0 or keys == ["1"] or (is_binary and one_vote_a_row):
            likely = [minus_one]
        elif one_vote_a_row or len(silent) > 1 or (is_binary and silent[minus_one] < votes):
            possible = [minus_one]
    elif not set(keys) <= {*_TRUTHS}:
        possible = sorted(word for word in silent if is_missing_word(word) and match_key(word) not in keys)
        likely = [word for word in possible if word == "None"]  # an ordinary word, and often the lowest grade
    for value in filter(silent.get, likely):
        raise WeaklabelError(
            f"{value} stands in {silent[value]:,} cells, and could be a class or mean no vote. If it is a class, name "
            f"all the classes (--classes={value},...). If it is not, add --abstain={value}, or name the other classes."
        )
    for value in filter(silent.get, possible):
        _warn(
            f"{value} was taken for no vote in {silent[value]:,} cells. If it is a class, name it among the classes "
            f"(--classes={value},...); if not, --abstain={value} says so."
        )


def check_scale_around_zero(classes: Classes, tallies: Iterable[Tally], abstain: Iterable[Any]) -> None:
    """Beside only 0 and 1, a rating of -1 is more likely the lowest step than an abstention."""
    minus_one = str(ABSTAIN)
    if list(map(_class_key, classes)) != list(_BITS) or minus_one in map(_class_key, abstain):
        return
    if any(_class_key(label) == minus_one for label, _ in chain.from_iterable(tallies)):
        raise WeaklabelError(
            "On a scale, -1 could be the lowest step or mean no vote. If it is a step, add --classes=-1,0,1. "
            "If it is not, add --abstain=-1."
        )


def _warn(message: str) -> None:
    warnings.warn(message, WeaklabelWarning, stacklevel=4)


def as_series(values: Any) -> pd.Series:
    """One column from a list, an array, or a pandas, Polars or Arrow column."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, list | tuple):
        return pd.Series(values, dtype=object)
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if np.ndim(values) != 1:
        raise WeaklabelError(f"Expected one value per row; got shape {np.shape(values)}.")
    return pd.Series(values)


def encode_gold(y: Any, classes: Classes, rows: int, argument: str = "y") -> np.ndarray:
    """Gold labels as codes, with -1 where unknown."""
    gold = ClassCoder(classes).encode(y, lambda row: f"{argument}, row {row}")
    if len(gold) != rows:
        raise WeaklabelError(f"{argument} has {len(gold):,} values for {rows:,} rows. Use None or -1 where unknown.")
    return gold


def class_array(classes: Classes) -> np.ndarray:
    """The names as an array that keeps their types."""
    return np.array(classes, dtype=None if len(set(map(type, classes))) == 1 else object)


def check_balance(balance: Any, classes: Classes) -> np.ndarray:
    """A class balance given as shares or counts, in order or by name, normalised."""
    if hasattr(balance, "items"):
        coder = ClassCoder(classes)
        by_code = {coder.code(name): share for name, share in balance.items()}
        balance = [by_code.get(code, np.nan) for code in range(len(classes))] if len(by_code) == len(classes) else []
    shares = pd.to_numeric(pd.Series(np.ravel(balance)), errors="coerce").to_numpy(float)
    if len(shares) != len(classes) or not np.all(np.isfinite(shares) & (shares > 0)):
        raise WeaklabelError(f"class_balance needs one positive number for each of the classes {list(classes)}.")
    return shares / shares.sum()
