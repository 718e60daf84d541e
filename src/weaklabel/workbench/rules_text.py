"""Edits to the text of a rules file. Each touches one source's lines, and leaves every other byte as it was."""

import csv
import io
import re
import tomllib
from collections.abc import Mapping, MutableMapping
from functools import lru_cache
from typing import Any, NamedTuple

import tomlkit

from weaklabel.errors import WeaklabelError
from weaklabel.sources.conditions import DEFAULT_COLUMN

_HEADER = re.compile(r"""^[ \t]*\[\[[ \t]*["']?\w+["']?[ \t]*\]\]""", re.MULTILINE)
_TRAILING_COMMENT = re.compile(r"\s*(#.*)?\s*")
_LISTS = ("keywords", "label", "against")
FIELDS = ("name", "label", "against", "column", "keywords", "regex", "group", "unless")


class Block(NamedTuple):
    """One source's lines. The comments above and below it are not part of it."""

    kind: str
    table: dict[str, Any]
    start: int
    end: int
    text: str  # with plain line breaks, as a page has them

    @property
    def name(self) -> str:
        return str(self.table.get("name", self.table.get("column", ""))).strip()


def lowered(value: Any) -> Any:
    """With keys as the loader reads them: in any letter case."""
    if isinstance(value, Mapping):
        return {key.strip().lower(): lowered(inner) for key, inner in value.items()}
    return list(map(lowered, value)) if isinstance(value, list) else value


def tables_of(text: str) -> dict[str, Any] | None:
    try:
        return lowered(tomllib.loads(text))
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=4)
def blocks(text: str) -> dict[str, Block]:
    """The sources by name. A header within a string is told by the lines before it not being whole."""
    found, start = {}, 0
    for end in [*(header.start() for header in _HEADER.finditer(text)), len(text)]:
        if (tables := tables_of(text[start:end])) is not None:
            if _HEADER.match(text, start) and tables:
                kind, own = next(iter(tables.items()))
                lines = _without_trailing_comments(text[start:end])
                block = Block(kind, own[0], start, start + len(lines), lines.replace("\r\n", "\n"))
                found[block.name] = block
            start = end
    return found


def _without_trailing_comments(text: str) -> str:
    lines = text.split("\n")
    last = max(at for at, line in enumerate(lines) if not _TRAILING_COMMENT.fullmatch(line))
    # What looks like a comment may end a string of several lines.
    cuts = ("\n".join(lines[:count]).removesuffix("\r") for count in range(last + 1, len(lines) + 1))
    return next(cut for cut in cuts if tables_of(cut) is not None)


def only_block(text: str) -> Block:
    """The one source that the text of an editor must hold."""
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = r" Put a regex in single quotes, as in '\d+'." * ("\\" in text)
        raise WeaklabelError(f"This is not valid TOML: {error}.{hint}") from None
    found = list(blocks(text).values())
    if len(tables) != 1 or len(found) != 1 or len(next(iter(tables.values()))) != 1:
        raise WeaklabelError("Write one source here, starting with a line such as [[rule]].")
    return found[0]


def with_line_ends(text: str, like: str) -> str:
    plain = text.replace("\r\n", "\n")
    return plain.replace("\n", "\r\n") if 2 * like.count("\r\n") > like.count("\n") else plain


def spliced(text: str, block: Block | None, new: str) -> str:
    """The file with ``new`` in the block's place, or else at the end. An empty ``new`` removes the block."""
    new = new.strip("\r\n")
    if block is None:
        gap = "\n" * (2 - len(ends[0].replace("\r", ""))) if (ends := re.search(r"(\r?\n){0,2}\Z", text)) else ""
        return text + with_line_ends(f"{gap}{new}\n", text)
    before, after = text[: block.start], text[block.end :]
    if new:
        return before + with_line_ends(new, text) + after
    return before + re.sub(r"\A(\r?\n){1,2}", "", after) if after.strip() else re.sub(r"(?<=\n)\r?\n\Z", "", before)


def new_file(task: str, classes: list[Any], column: str | None) -> str:
    settings: dict[str, Any] = {"classes": classes} if task == "classification" else {"task": task, "classes": classes}
    if task == "tagging" and column not in (None, DEFAULT_COLUMN):
        settings["column"] = column
    return tomlkit.dumps(settings)


def split_list(text: str) -> list[str]:
    """Items between commas or on lines of their own. Double quotes protect a comma."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def _joined(items: Any) -> str:
    def quoted(item: Any) -> str:
        csv.writer(line := io.StringIO(), lineterminator="").writerow([item])
        return line.getvalue()

    return ", ".join(map(quoted, items if isinstance(items, list) else [items]))


def fields_of(block: Block) -> dict[str, str] | None:
    """A rule's keys as the form shows them. It has no field for an ``unless`` that is more than keywords."""
    if block.kind != "rule" or "labels" in block.table:
        return None
    table, unless = block.table, block.table.get("unless", {"keywords": []})
    fields = {key: _joined(table.get(key, [])) if key in _LISTS else str(table.get(key, "")) for key in FIELDS[:-1]}
    if isinstance(unless, dict) and set(unless) == {"keywords"}:
        fields["unless"] = _joined(unless["keywords"])
    return fields


def with_fields(text: str, fields: Mapping[str, str]) -> str:
    """A rule with the form's values. Only those that differ are rewritten."""
    shown, (document, table) = fields_of(only_block(text)) or {}, _editable(text)
    for key in (key for key in shown if fields.get(key, shown[key]) != shown[key]):
        typed, spelt = fields[key], _spelling(table, key)
        value = split_list(typed) if key in (*_LISTS, "unless") else typed if key == "regex" else typed.strip()
        if not value:
            table.pop(spelt, None)
        elif key == "unless" and spelt in table:
            table[spelt][_spelling(table[spelt], "keywords")] = value
        elif key == "unless":
            table[spelt] = _inline({"keywords": value})
        elif key == "regex":
            table[spelt] = tomlkit.string(typed, literal="'" not in typed and typed.isprintable())
        elif key == "group" and re.fullmatch("[0-9]{1,3}", typed.strip()):
            table[spelt] = int(typed)
        else:
            table[spelt] = value[0] if key in ("label", "against") and len(value) == 1 else value
    return tomlkit.dumps(document).rstrip("\n")


def with_unless(text: str, test: Mapping[str, Any]) -> str:
    """A rule that also abstains where the test holds. Keywords join those that it abstains on already."""
    document, table = _editable(text)
    key, plain = _spelling(table, "unless"), lowered(table.unwrap())
    test = {name: value for name, value in test.items() if (name, value) != ("column", plain.get("column", "text"))}
    present = plain.get("unless")
    if present is None:
        table[key] = _inline(test)
    elif isinstance(present, dict) and present.keys() == test.keys() == {"keywords"}:
        words = table[key][_spelling(table[key], "keywords")]
        words.extend(word for word in test["keywords"] if word not in present["keywords"])
    elif isinstance(present, list):
        if test not in present:
            table[key].append(_inline(test) if isinstance(table[key], tomlkit.items.Array) else test)
    elif present != test:
        both = tomlkit.array()
        both.extend([_inline(table[key].unwrap()), _inline(test)])
        table[key] = both
    return tomlkit.dumps(document).rstrip("\n")


def _editable(text: str) -> tuple[tomlkit.TOMLDocument, Any]:
    document: Any = tomlkit.parse(text + "\n")
    return document, next(iter(document.values()))[0]


def _spelling(table: MutableMapping[str, Any], key: str) -> str:
    return next((spelt for spelt in table if spelt.strip().lower() == key), key)


def _inline(table: Mapping[str, Any]) -> Any:
    pairs = (tomlkit.dumps({key: value}).strip() for key, value in table.items() if not isinstance(value, Mapping))
    inline: Any = tomlkit.value(f"{{ {', '.join(pairs)} }}")
    inline.update({key: value for key, value in table.items() if isinstance(value, Mapping)})
    return inline
