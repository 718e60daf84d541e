"""Rename, add and describe classes in the text of a rules file."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from weaklabel.votes.classes import match_key
from weaklabel.workbench.rules.forms import spelling, with_mapping
from weaklabel.workbench.rules.text import appended, blocks, lowered, replaced, with_line_ends
from weaklabel.workbench.rules.tokens import edited_list, token_for, tokens_of, value_of

_VALUES_ARE_CLASSES = {"classes", "catch_all", "label", "labels", "against", "otherwise", "mapping"}
_KEYS_ARE_CLASSES = {"class_balance", "descriptions", "to", "statements", "probabilities"}
_STAND_IN = "a name that no class has"


def with_renamed(text: str, renames: Mapping[str, str]) -> str:
    """The file with new names wherever it names these classes. A keyword that is spelt like a class is left alone."""
    by_key = {match_key(old): old for old in renames}  # as the loader does, an exact name goes before this
    tokens = tokens_of(text)
    changed = list(tokens)
    for at, token in enumerate(tokens):
        value = value_of(token)
        old = str(value) if str(value) in renames and value is not None else by_key.get(match_key(value))
        if old is not None and renames[old] != old and _names_a_class(tokens, at):
            changed[at] = token_for(renames[old])
    return _with_old_names_mapped("".join(changed), {old: new for old, new in renames.items() if old != new})


def _with_old_names_mapped(text: str, renames: Mapping[str, str]) -> str:
    """A column of votes and the replies to a prompt go on using the old names."""
    for block in reversed(blocks(text).values()):
        if renames and block.kind in ("votes", "prompt") and "probabilities" not in block.table:
            text = replaced(text, block, with_mapping(block.text, renames))
    return text


def _names_a_class(tokens: list[str], at: int) -> bool:
    """The parser says what a token is: another name is put in its place, and looked for among the classes."""
    try:
        tables = tomllib.loads("".join([*tokens[:at], token_for(_STAND_IN), *tokens[at + 1 :]]))
    except ValueError:
        return False
    return _STAND_IN in _classes_named(lowered(tables))


def _classes_named(table: Mapping[str, Any]) -> Iterator[Any]:
    for key, value in table.items():
        if key in _KEYS_ARE_CLASSES and isinstance(value, Mapping):
            yield from value
        elif key in _VALUES_ARE_CLASSES:
            yield from _leaves(value)
        elif isinstance(value, list):
            yield from (name for inner in value if isinstance(inner, Mapping) for name in _classes_named(inner))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(inner)
    else:
        yield value


def with_added(text: str, added: Sequence[str]) -> str:
    """The file with more classes at the end of its list."""
    if not added:
        return text
    tokens = tokens_of(text)
    key = next(at for at, token in enumerate(tokens) if match_key(value_of(token)) == "classes" and _is_key(tokens, at))
    start = tokens.index("[", key)
    end = tokens.index("]", start) + 1
    listed = "".join(tokens[start:end]).replace("\r\n", "\n")
    names = [value for value in map(value_of, tokens[start:end]) if value is not None]
    new = with_line_ends(edited_list(listed, [*names, *added]), text)
    return "".join([*tokens[:start], new, *tokens[end:]])


def _is_key(tokens: list[str], at: int) -> bool:
    return "".join(tokens[at + 1 : at + 3]).lstrip().startswith("=")


def with_descriptions(text: str, descriptions: Mapping[str, str]) -> str:
    """The file with these descriptions of classes. A blank one is taken out."""
    if not descriptions:
        return text
    document: Any = tomlkit.parse(text.replace("\r\n", "\n"))
    key = spelling(document, "descriptions")
    given = {name: description.strip() for name, description in descriptions.items()}
    if key not in document:
        written = {name: description for name, description in given.items() if description}
        return appended(text, tomlkit.dumps({key: written})) if written else text
    for name, description in given.items():
        spelt = spelling(document[key], name.lower())
        if description:
            document[key][spelt if spelt in document[key] else name] = description
        else:
            document[key].pop(spelt, None)
    return with_line_ends(tomlkit.dumps(document), text)
