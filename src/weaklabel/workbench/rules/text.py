"""Find one table's lines in the text of a rules file, and replace, remove or restore them."""

import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import tomlkit

from weaklabel.errors import WeaklabelError
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.tasks import DEFAULT_TASK

SUBSET = "subset"

_HEADER = re.compile(r"""^[ \t]*\[(?P<array>\[)?[ \t]*["']?(?P<kind>\w+)["']?[ \t]*(?P<end>[\].])""", re.MULTILINE)
_COMMENT_OR_BLANK = re.compile(r"\s*(#.*)?\s*")
_DEFAULT_SETTINGS = {"task": DEFAULT_TASK, "column": DEFAULT_COLUMN}


class BlockKey(NamedTuple):
    """A subset may have the name of a source."""

    name: str
    is_subset: bool = False


class RulesBlock(NamedTuple):
    """The lines of one source or subset. The comments above and below it are not part of it."""

    kind: str
    table: dict[str, Any]
    start: int
    end: int
    text: str  # with plain line breaks, as a page has them

    @property
    def key(self) -> BlockKey:
        return BlockKey(str(self.table.get("name", self.table.get("column", ""))).strip(), self.kind == SUBSET)


def lowered(value: Any) -> Any:
    """With its keys in lower case, since the loader reads them in any."""
    if isinstance(value, Mapping):
        return {key.strip().lower(): lowered(inner) for key, inner in value.items()}
    return list(map(lowered, value)) if isinstance(value, list) else value


def tables_of(text: str) -> dict[str, Any] | None:
    """What the text says, or None if it is not valid TOML."""
    try:
        return lowered(tomllib.loads(text))
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=4)
def blocks(text: str) -> dict[BlockKey, RulesBlock]:
    """The sources and subsets, in order. What looks like a header is none if the lines before it are unfinished."""
    found: dict[BlockKey, RulesBlock] = {}
    opening: re.Match[str] | None = None
    for header in [*_HEADER.finditer(text), None]:
        start, end = opening.start() if opening else 0, header.start() if header else len(text)
        is_inner = header and opening and header["end"] == "." and header["kind"].lower() == opening["kind"].lower()
        tables = None if is_inner else tables_of(text[start:end])
        if tables is None:
            continue
        if opening and opening["array"] and opening["end"] == "]":
            kind, lines = opening["kind"].lower(), _without_trailing_comments(text[start:end])
            block = RulesBlock(kind, tables[kind][0], start, start + len(lines), lines.replace("\r\n", "\n"))
            found[block.key] = block
        opening = header
    return found


def _without_trailing_comments(text: str) -> str:
    lines = text.split("\n")
    last = max(at for at, line in enumerate(lines) if not _COMMENT_OR_BLANK.fullmatch(line))
    # What looks like a comment may end a string of several lines.
    cuts = ("\n".join(lines[:count]).removesuffix("\r") for count in range(last + 1, len(lines) + 1))
    return next(cut for cut in cuts if tables_of(cut) is not None)


def only_block(text: str) -> RulesBlock:
    """The one source or subset that the text of an editor must hold."""
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = r" Put a regex in single quotes, as in '\d+'." if "\\" in text else ""
        raise WeaklabelError(f"This is not valid TOML: {error}.{hint}") from None
    found = list(blocks(text).values())
    if len(tables) != 1 or len(found) != 1 or len(next(iter(tables.values()))) != 1:
        raise WeaklabelError("Write one source or subset here, starting with a line such as [[rule]].")
    return found[0]


def with_line_ends(text: str, like: str) -> str:
    plain = text.replace("\r\n", "\n")
    return plain.replace("\n", "\r\n") if 2 * like.count("\r\n") > like.count("\n") else plain


def appended(text: str, new: str) -> str:
    """The file with a blank line and then ``new`` at its end."""
    line_ends = text[len(text.rstrip("\r\n")) :].count("\n")
    gap = "\n" * max(2 - line_ends, 0) if text.strip() else ""
    return text + with_line_ends(gap + new.strip("\r\n") + "\n", text)


def replaced(text: str, block: RulesBlock, new: str) -> str:
    """The file with ``new`` in the block's place. An empty ``new`` removes the block."""
    before, after, new = text[: block.start], text[block.end :], new.strip("\r\n")
    if new:
        return before + with_line_ends(new, text) + after
    return before + re.sub(r"\A(\r?\n){1,2}", "", after) if after.strip() else re.sub(r"(?<=\n)\r?\n\Z", "", before)


def restored(text: str, earlier: str, key: BlockKey) -> str:
    """The file with a block that it had ``earlier``: under its comments, or else above the next block that is left."""
    block, present = blocks(earlier)[key], blocks(text)
    comments = earlier[_comments_start(earlier, block.start) : block.start]
    places = [text.index(comments) + len(comments)] if comments and text.count(comments) == 1 else []
    following = (other.key for other in blocks(earlier).values() if other.start > block.start)
    places += [_comments_start(text, present[other].start) for other in following if other in present]
    wanted = {other.key: other.table for other in [*present.values(), block]}
    for place in places:
        tried = text[:place] + with_line_ends(f"{block.text}\n\n", text) + text[place:]
        if tables_of(tried) is not None and {other.key: other.table for other in blocks(tried).values()} == wanted:
            return tried
    return appended(text, block.text)


def _comments_start(text: str, start: int) -> int:
    """Where the lines of comment begin that stand directly above this place."""
    for line in reversed(text[:start].splitlines(keepends=True)):
        if not line.lstrip().startswith("#"):
            break
        start -= len(line)
    return start


def settings_text(task: str, classes: list[Any], column: str | None) -> str:
    """The top of a rules file, without the settings that are at their defaults."""
    given = {"task": task, "classes": classes, "column": column}
    return tomlkit.dumps(
        {key: value for key, value in given.items() if value not in (None, _DEFAULT_SETTINGS.get(key))}
    )
