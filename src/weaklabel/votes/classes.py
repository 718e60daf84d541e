"""Class names, and the one rule by which any value becomes a class code."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain, filterfalse, islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from weaklabel import limits
from weaklabel.errors import WeaklabelError, suggestion

ABSTAIN = -1
ClassName = str | int | bool
Classes = tuple[ClassName, ...]
Tally = list[tuple[Any, int]]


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
        if text in ("", str(ABSTAIN)):
            raise WeaklabelError(f"A class cannot be named {name!r}: that value means an abstention.")
    return names


def _plain_name(name: Any) -> ClassName:
    name = name.item() if isinstance(name, np.generic) else name
    if isinstance(name, float) and name.is_integer():
        return int(name)
    if not isinstance(name, str | int):
        raise WeaklabelError(f"A class name is text or a whole number; got {name!r}.")
    return name


def tally(values: Any) -> Tally:
    """Each distinct value of a column, and how often it occurs."""
    column = pd.Series(values)
    if pd.api.types.infer_dtype(column).startswith("mixed"):
        for value in filterfalse(pd.api.types.is_hashable, column):
            raise WeaklabelError(f"A vote is one class, not a list or a mapping; got {value}.")
    return [(value, count) for value, count in column.value_counts(sort=False).items() if count]


def infer_classes(tallies: Iterable[Tally]) -> Classes:
    """The distinct votes, sorted. Spellings that differ in case or outer spaces are one class, named by the commonest.

    Ties are settled by the text, so the order of the rows has no say.
    """
    totals: Counter[Any] = Counter()  # equal values, such as True and 1, count as one
    for value, count in chain.from_iterable(tallies):
        totals[value] += count
    uses: Counter[tuple[str, Any]] = Counter()
    for value, count in totals.items():
        if (key := match_key(value)) not in ("", str(ABSTAIN)):
            uses[key, value.strip() if isinstance(value, str) else value] += count
    names = dict(sorted(uses, key=lambda pair: (uses[pair], not isinstance(pair[1], str), str(pair[1]))))
    if not names:
        raise WeaklabelError("There are no votes at all: every source abstains on every row.")
    order = sorted(names, key=lambda key: (not _is_number(key), int(key) if _is_number(key) else 0, key))
    if len(order) == 1:
        raise WeaklabelError(f"Every vote is {names[order[0]]!r}, so the classes cannot be inferred. Name them.")
    return check_classes(names[key] for key in order)


def match_key(value: Any) -> str:
    """The text by which a value is matched: "" when missing, and the same for 1, 1.0, "1" and "1.0"."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, Real) and value != value):
        return ""
    text = str(value).strip().casefold()
    whole, point, fraction = text.partition(".")
    return whole if point and _is_number(whole) and not fraction.strip("0") else text


def _is_number(key: str) -> bool:
    return key.removeprefix("-").isdecimal()


class ClassCoder:
    """Reads a class name in any letter case, or a position, as a code. Missing values, blanks and -1 abstain.

    Where the class names are themselves numbers, a number is always a name.
    """

    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        keys = [match_key(name) for name in classes]
        self._exact = {name.strip(): code for code, name in enumerate(classes) if isinstance(name, str)}
        self._codes = {"": ABSTAIN, str(ABSTAIN): ABSTAIN}
        if not any(map(_is_number, keys)):
            self._codes |= {str(code): code for code in range(len(classes))}
        uses = Counter(keys)
        self._codes |= {key: code for code, key in enumerate(keys) if uses[key] == 1}

    def code(self, value: Any) -> int | None:
        """The code of one value, or None if it is no class."""
        if isinstance(value, str) and value.strip() in self._exact:
            return self._exact[value.strip()]
        return self._codes.get(match_key(value))

    def encode(self, values: Any, where: Callable[[int], str]) -> np.ndarray:
        """The codes of a column. ``where(i)`` starts the message about a bad value, as in "Source 'a', row 3"."""
        column = as_series(values)
        if column.dtype == object and pd.api.types.infer_dtype(column) not in ("string", "integer", "empty"):
            # Hashing would take False for 0 and True for 1.
            positions, distinct = pd.factorize(column.map(lambda value: str(value) if match_key(value) else ""))
        else:
            positions, distinct = pd.factorize(column)
        codes = [self.code(value) for value in distinct]
        if None in codes:
            row = int(np.argmax(positions == codes.index(None)))
            raise self.rejection(column.iloc[row], where(row))
        return np.array([*codes, ABSTAIN], np.int16)[positions]

    def rejection(self, value: Any, where: str) -> WeaklabelError:
        value = value.item() if isinstance(value, np.generic) else value
        return WeaklabelError(f"{where}: {value!r} is not a class. {suggestion(value, self.classes)}")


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
