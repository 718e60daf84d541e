"""The one place that decides what a cell, or a function's answer, means as several labels or as spans."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sized
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.sources.base import coder
from weaklabel.text.keywords import fold
from weaklabel.votes.classes import ABSTAIN, Classes, check_classes, is_missing_word, match_key

Span = tuple[int, int, int]  # start, end, and the position of its class

_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1", "present"], True)
_TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "0", "absent"], False)
_NOTHING = "none"
SEPARATORS = ("\n", "\t", ";", "|", ",")  # the first that occurs parts a cell, so a name may hold the later ones
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_LABEL_KEYS = ("label", "labels", "entity_group", "type", "entity", "tag")
_SHOWN_CHARACTERS = 80


def check_labels(classes: Iterable[Any]) -> Classes:
    """``check_classes`` for a task in which one is enough."""
    if isinstance(classes, str | set | frozenset) or not isinstance(classes, Iterable):
        return check_classes(classes)
    listed = list(classes)
    if not listed:
        raise WeaklabelError("classes is empty. List the names, as in ['billing', 'delivery'].")
    return check_classes(listed) if len(listed) > 1 else check_classes([*listed, f"not {listed[0]}"])[:1]


def read_truth(cell: Any) -> bool | None:
    """Whether a cell says yes or no, or None if it is empty. A probability says whichever is likelier."""
    key = match_key(cell)
    if key in _TRUTHS:
        return _TRUTHS[key]
    if key in ("", str(ABSTAIN)) or is_missing_word(cell):
        return None
    with suppress(ValueError):
        if 0 <= float(key) <= 1:
            return None if float(key) == 0.5 else float(key) > 0.5
    raise WeaklabelError(f"{_shown(cell)} is neither true nor false, nor a probability.")


def read_labels(
    cell: Any, classes: Classes, mapping: Mapping[str, Any] | None = None, exhaustive: bool = True
) -> dict[int, bool] | None:
    """Whether each class that a cell judges is present, by position; or None for an empty cell.

    A list, its JSON, or text such as "a; b" names those present, and if ``exhaustive`` says that the rest are absent.
    ``[]`` and "none" name none. A dict judges only its keys. ``mapping`` renames, by ``match_key``, to classes or None.
    """
    mapping = mapping or {}
    if is_scalar(cell) and (match_key(cell) in mapping or _code(cell, classes) not in (None, ABSTAIN)):
        cell = _one_truth(cell, classes, mapping) or [cell]
    elif is_empty(cell):
        return None
    elif is_scalar(cell):
        cell = _one_truth(cell, classes, mapping) or _parsed(cell, classes)
    if isinstance(cell, Mapping | pd.Series):
        votes = {code: read_truth(vote) for name, vote in cell.items() for code in _codes(name, classes, mapping)}
        return {code: vote for code, vote in votes.items() if vote is not None}
    names = _listed(cell, "a label, a list of labels, or a dict of label to True or False")
    if _is_indicator(names, classes):
        return read_labels(dict(zip(classes, names, strict=True)), classes)
    present = {code: True for name in names for code in _codes(name, classes, mapping)}
    return dict.fromkeys(range(len(classes)), False) | present if exhaustive else present


def read_spans(cell: Any, text: str, classes: Classes, mapping: Mapping[str, Any] | None = None) -> list[Span] | None:
    """The spans of ``text`` that a cell marks, in order and each once; or None for an empty cell.

    A span is ``(start, end, label)``, a dict with those keys, or a spaCy span. With one class the label may be left
    out, and a regex's match will do. A cell is one span, a list of them, or its JSON. ``[]`` and "none" mark nothing.
    """
    if is_empty(cell):
        return None
    if isinstance(cell, str):
        cell = [] if match_key(cell) == _NOTHING else literal(cell)
    if isinstance(cell, Mapping | re.Match) or hasattr(cell, "start_char"):
        cell = [cell]
    items = _listed(cell, "a list of spans, each (start, end, label)")
    spans = set()
    for item in [items] if items and isinstance(items[0], Real) else items:
        first, last, labels = _span_parts(item)
        start, end = _offset(first), _offset(last)
        if not 0 <= start < end <= len(text):
            raise WeaklabelError(
                f"{_plain(first)!r} to {_plain(last)!r} is not a span of its {len(text):,} characters of text. "
                "Offsets count characters from 0, and the end is exclusive."
            )
        _check_quotation(item, text, start, end)
        if not labels and len(classes) > 1:
            raise WeaklabelError(f"The span from {start} to {end} has no label. Give (start, end, label).")
        codes = [code for label in labels for code in _codes(label, classes, mapping or {})] if labels else [0]
        spans |= {(start, end, code) for code in codes}
    return sorted(spans)


def labels_named(cell: Any) -> list[Any]:
    """The names in a cell that ``read_labels`` would read, where the classes are not known yet."""
    if is_empty(cell):
        return []
    names = _listed(_parsed(cell, ()) if is_scalar(cell) else cell, "a list of labels")
    return [name for name in names if is_scalar(name) and not is_empty(name) and match_key(name) != _NOTHING]


def span_labels_named(cell: Any) -> list[Any]:
    """The same for ``read_spans``."""
    cell = literal(cell) if isinstance(cell, str) else cell
    items = [] if is_scalar(cell) else [cell] if isinstance(cell, Mapping) else _listed(cell, "a list of spans")
    spans = [items] if items and is_scalar(items[0]) else items
    return [label for span in spans for label in _span_parts(span)[2] if is_scalar(label) and not is_empty(label)]


def is_scalar(value: Any) -> bool:
    return isinstance(value, str) or pd.api.types.is_scalar(value)


def is_empty(cell: Any) -> bool:
    return is_scalar(cell) and (match_key(cell) in ("", str(ABSTAIN)) or is_missing_word(cell))


def says_nothing(cell: Any) -> bool:
    """Whether a cell is blank, or plainly names no label, as "none" and an empty list do."""
    if is_scalar(cell) or cell is None:
        return is_empty(cell) or match_key(cell).replace(" ", "") in (_NOTHING, "[]", "{}", "()")
    return isinstance(cell, Sized) and not len(cell)


def _code(name: Any, classes: Classes) -> int | None:
    return coder(*classes).code(name) if is_scalar(name) and not str(name).lstrip().startswith("[") else None


def _codes(name: Any, classes: Classes, mapping: Mapping[str, Any]) -> list[int]:
    """The classes that a name stands for: none if it is blank or maps to None, and several if it maps to a list."""
    if not is_scalar(name):
        raise WeaklabelError(f"{_shown(name)} is not a label.")
    meant = mapping.get(match_key(name), name)
    codes = []
    for each in [meant] if is_scalar(meant) else meant:
        code = coder(*classes).code(each)
        if code is None and match_key(each) != _NOTHING:
            raise WeaklabelError(f"{_shown(each)} is not a class. {suggestion(each, classes)}")
        codes += [] if code in (None, ABSTAIN) else [code]
    return codes


def _one_truth(cell: Any, classes: Classes, mapping: Mapping[str, Any]) -> dict[Any, Any] | None:
    """Where there is only one label, yes, no, 1, 0 and a probability are about it."""
    if len(classes) == 1 and match_key(cell) not in (*mapping, match_key(classes[0])):
        with suppress(WeaklabelError):
            return {classes[0]: read_truth(cell)}
    return None


def _parsed(cell: Any, classes: Classes) -> Any:
    if not isinstance(cell, str):
        return [cell]
    text = cell.strip()
    if text[0] in "[{(" and text[-1] in "]})":
        if not _QUOTED.sub("", text[1:-1]).strip():  # NumPy prints no commas, and Python would join the names
            text = f"[{', '.join(_QUOTED.findall(text))}]"
        value = literal(text)
        if not is_scalar(value):
            return value
        text = text[1:-1]
    words = text.split()
    if _code(text, classes) is None and all(_code(word, classes) is not None for word in words):
        return words
    return _names_in(text, classes)


def _names_in(text: str, classes: Classes) -> list[str]:
    """The parts between the first kind of separator that occurs. A part that is no class is split on the next kind."""
    separator = next((mark for mark in SEPARATORS if mark in text), None)
    if separator is None:
        return [text.strip().strip("\"'")]
    names = []
    for part in text.split(separator):
        name = part.strip().strip("\"'")
        names += _names_in(name, classes) if classes and _code(name, classes) is None else [name]
    return names


def literal(text: str) -> Any:
    """JSON, or a list as Python prints it, which is how pandas writes one to CSV. Other text is returned as it is."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return parse(text.strip())
    return text


def _listed(value: Any, expected: str) -> list[Any]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise WeaklabelError(f"Expected {expected}; got {_shown(value)}.")
    return value.tolist() if isinstance(value, np.ndarray) else list(value)


def _is_indicator(values: list[Any], classes: Classes) -> bool:
    """Whether a list holds a yes or no for each class in turn, as [1, 0, 0] does, rather than names or positions."""
    if len(values) != len(classes) or not all(isinstance(value, Real | np.bool_) for value in values):
        return False
    if any(match_key(name).lstrip("-").isdecimal() or isinstance(name, bool) for name in classes):
        return False
    if not all(isinstance(value, int | np.integer) and not isinstance(value, bool) for value in values):
        return not any(value > 1 for value in values)
    if len(values) < 3 and values == list(range(len(values))):
        raise WeaklabelError(f"{values} could be positions, or a 0 or 1 for each class. Give the labels' names.")
    return set(values) <= {0, 1}


def _span_parts(item: Any) -> tuple[Any, Any, list[Any]]:
    if isinstance(item, re.Match):
        return item.start(), item.end(), []
    if hasattr(item, "start_char"):
        return item.start_char, item.end_char, [item.label_] if item.label_ else []
    if isinstance(item, Mapping):
        item = _fields(item)
        if "start" in item and "end" in item:
            label: Any = next((item[key] for key in _LABEL_KEYS if item.get(key) is not None), [])
            return item["start"], item["end"], [label] if is_scalar(label) else _listed(label, "a label")
    elif isinstance(item, list | tuple | np.ndarray) and len(item) in (2, 3):
        return item[0], item[1], list(item[2:])
    raise WeaklabelError(f"A span is (start, end, label), or a dict with those keys; got {_shown(item)}.")


def _fields(span: Mapping[str, Any]) -> Mapping[str, Any]:
    return span["value"] if isinstance(span.get("value"), Mapping) else span  # Label Studio's


def _check_quotation(item: Any, text: str, start: int, end: int) -> None:
    """A span that quotes its text shows whether its offsets count what ours do, and in the same text."""
    quoted = _fields(item).get("text") if isinstance(item, Mapping) else None
    if isinstance(quoted, str) and quoted and _letters(quoted) not in (_letters(text[start:end]), _letters(text)):
        raise WeaklabelError(
            f"The span from {start} to {end} quotes {_shown(quoted)}, but the text there is {_shown(text[start:end])}. "
            "Offsets count characters, not bytes or UTF-16 units, in the text as it is now."
        )


def _letters(text: str) -> str:
    return re.sub(r"\\n|\W", "", fold(text))  # Label Studio spells out a line break


def _offset(value: Any) -> int:
    """A whole number, also from text or a float; -1 if it is none."""
    key = match_key(value) if is_scalar(value) else ""
    return int(key) if key.isdecimal() and len(key) < 19 else -1


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _shown(value: Any) -> str:
    text = repr(_plain(value))
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
