"""A rule or a subset as the fields of a form, and back."""

import csv
import io
import re
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import Array

from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.votes.classes import match_key
from weaklabel.workbench.rules.text import SUBSET, RulesBlock, lowered, only_block
from weaklabel.workbench.rules.tokens import edited_list

_FIELDS = {
    "rule": ("name", "label", "against", "column", "keywords", "regex", "group"),
    SUBSET: ("name", "column", "keywords", "regex", "equals"),
}
_LISTS = ("keywords", "label", "against", "equals", "unless")


def split_list(text: str) -> list[str]:
    """Items between commas or on lines of their own. Double quotes protect a comma."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def _joined(items: Any) -> str:
    def quoted(item: Any) -> str:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow([item])
        return line.getvalue()

    return ", ".join(map(quoted, items if isinstance(items, list) else [items]))


def fields_of(block: RulesBlock) -> dict[str, str] | None:
    """The keys that the form shows, if it can show this table. It takes an ``unless`` only if that is keywords."""
    table = block.table
    if block.kind not in _FIELDS or "labels" in table:
        return None
    fields = {
        key: _joined(table.get(key, [])) if key in _LISTS else str(table.get(key, "")) for key in _FIELDS[block.kind]
    }
    unless = table.get("unless", {"keywords": []})
    if block.kind != SUBSET and isinstance(unless, dict) and set(unless) == {"keywords"}:
        fields["unless"] = _joined(unless["keywords"])
    return fields


def with_fields(text: str, fields: Mapping[str, str]) -> str:
    """A table with the form's values. Only those that differ are rewritten."""
    shown, (document, table) = fields_of(only_block(text)) or {}, _editable(text)
    for key, before in shown.items():
        if fields.get(key, before) != before:
            _set_field(table, key, fields[key])
    return tomlkit.dumps(document).rstrip("\n")


def _set_field(table: Any, key: str, typed: str) -> None:
    spelt = spelling(table, key)
    value = split_list(typed) if key in _LISTS else typed if key == "regex" else typed.strip()
    if not value:
        table.pop(spelt, None)
    elif key == "unless" and spelt in table:
        set_list(table[spelt], "keywords", value)
    elif key == "unless":
        table[spelt] = _inline({"keywords": value})
    elif key == "regex":
        table[spelt] = tomlkit.string(typed, literal="'" not in typed and typed.isprintable())
    elif key == "group" and re.fullmatch("[0-9]{1,3}", typed.strip()):
        table[spelt] = int(typed)
    elif key not in _LISTS:
        table[spelt] = value
    elif key != "keywords" and len(value) == 1 and not _has_lines(table.get(spelt)):
        table[spelt] = value[0]
    else:
        set_list(table, key, value)


def set_list(table: Any, key: str, items: Sequence[str | int]) -> None:
    """Only a list of several lines can hold comments, or have a layout worth keeping."""
    spelt = spelling(table, key)
    present = table.get(spelt)
    table[spelt] = tomlkit.array(edited_list(present.as_string(), items)) if _has_lines(present) else list(items)


def _has_lines(value: Any) -> bool:
    return isinstance(value, Array) and "\n" in value.as_string()


def with_unless(text: str, test: Mapping[str, Any]) -> str:
    """A rule that also abstains where the test holds. Keywords join those that it abstains on already."""
    document, table = _editable(text)
    key, plain = spelling(table, "unless"), lowered(table.unwrap())
    own_column = "column", plain.get("column", DEFAULT_COLUMN)
    test = {name: value for name, value in test.items() if (name, value) != own_column}
    present = plain.get("unless")
    if present is None:
        table[key] = _inline(test)
    elif isinstance(present, dict) and present.keys() == test.keys() == {"keywords"}:
        set_list(table[key], "keywords", list(dict.fromkeys([*present["keywords"], *test["keywords"]])))
    elif isinstance(present, list):
        if test not in present:
            table[key].append(_inline(test) if isinstance(table[key], Array) else test)
    elif present != test:
        both = tomlkit.array()
        both.extend([_inline(table[key].unwrap()), _inline(test)])
        table[key] = both
    return tomlkit.dumps(document).rstrip("\n")


def with_mapping(text: str, more: Mapping[str, str]) -> str:
    """A source whose ``mapping`` also has these entries, unless it says something else of the same values."""
    document, table = _editable(text)
    key = spelling(table, "mapping")
    if key not in table:
        table[key] = _inline(more)
    else:
        present = set(map(match_key, table[key]))
        table[key].update({value: label for value, label in more.items() if match_key(value) not in present})
    return tomlkit.dumps(document).rstrip("\n")


def spelling(table: MutableMapping[str, Any], key: str) -> str:
    """How a table spells a key, which may be in any letter case."""
    return next((spelt for spelt in table if spelt.strip().lower() == key), key)


def _editable(text: str) -> tuple[tomlkit.TOMLDocument, Any]:
    document: Any = tomlkit.parse(text + "\n")
    return document, next(iter(document.values()))[0]


def _inline(table: Mapping[str, Any]) -> Any:
    pairs = (tomlkit.dumps({key: value}).strip() for key, value in table.items() if not isinstance(value, Mapping))
    inline: Any = tomlkit.value(f"{{ {', '.join(pairs)} }}")
    inline.update({key: value for key, value in table.items() if isinstance(value, Mapping)})
    return inline
