"""Change single values in TOML text, and leave the comments and the layout around them alone."""

import re
import tomllib
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import tomlkit

_TOKEN = re.compile(
    r"""
      \#[^\n]*                                           # a comment
    | \"\"\"(?:\\.|[^\\])*?\"{3,5} | '''.*?'{3,5}        # a string of several lines
    | "(?:\\.|[^"\\\n])*" | '[^'\n]*'                    # a string
    | [\w+-]+(?:\.\d\w*)?                                # a bare key, a number, true or false
    | [ \t]+ | .
    """,
    re.VERBOSE | re.DOTALL,
)


def tokens_of(text: str) -> list[str]:
    """Pieces that make up the text when they are joined."""
    return _TOKEN.findall(text)


def value_of(token: str) -> Any:
    """What a token says, as a value or as a bare key. None for comments, spaces and punctuation."""
    if not re.match(r"""[\w"'+-]""", token):
        return None
    try:
        return tomllib.loads(f"value = {token}")["value"]
    except ValueError:
        return token


def token_for(value: str | int) -> str:
    return tomlkit.item(value).as_string()


def edited_list(text: str, wanted: Sequence[str | int]) -> str:
    """The text of a flat list, with the ``wanted`` items. Every comment stays, and new items follow the layout."""
    tokens = tokens_of(text)
    places = [at for at, token in enumerate(tokens) if value_of(token) is not None]
    present = [str(value_of(tokens[at])).strip() for at in places]
    changes = SequenceMatcher(None, present, list(map(str, wanted)), autojunk=False).get_opcodes()
    for action, first, last, new_first, new_last in reversed(changes):  # from the end, so that places stay true
        if action == "equal":
            continue
        old, new = places[first:last], list(map(token_for, wanted[new_first:new_last]))
        reused = min(len(old), len(new))
        for at, token in zip(old, new, strict=False):
            tokens[at] = token
        for at in reversed(old[reused:]):
            _remove(tokens, at)
        if new[reused:]:
            _insert(tokens, places[first + reused - 1] if first + reused else None, new[reused:])
    return "".join(tokens)


def _comma_after(tokens: list[str], at: int) -> int | None:
    following = next(place for place in range(at + 1, len(tokens)) if tokens[place].strip()[:1] not in ("", "#"))
    return following if tokens[following] == "," else None


def _remove(tokens: list[str], at: int) -> None:
    """Blank out an item with its comma, and its line if nothing else is on it."""
    comma = _comma_after(tokens, at)
    for place in (at,) if comma is None else (at, comma):
        tokens[place] = ""
        if tokens[place + 1].strip(" \t") == "":
            tokens[place + 1] = ""
    start = max((place for place in range(at) if "\n" in tokens[place]), default=0)
    end = next((place for place in range(at, len(tokens)) if "\n" in tokens[place]), None)
    if end is not None and tokens[start] == "\n" and not "".join(tokens[start:end]).strip():
        tokens[start:end] = [""] * (end - start)


def _insert(tokens: list[str], after: int | None, new: list[str]) -> None:
    """Add items behind the one at ``after``, or at the front. They are joined to a token, so that no place shifts."""
    at = 0 if after is None else _comma_after(tokens, after)
    if at is None:
        assert after is not None
        at = after
        tokens[at] += ","
    rest_of_line = "".join(tokens[at + 1 :]).partition("\n")
    if rest_of_line[1] and rest_of_line[0].strip()[:1] in ("", "#"):
        indent = re.search(r"\n([ \t]*)[^\s\]]", "".join(tokens))
        end = next(place for place in range(at + 1, len(tokens)) if tokens[place].startswith("\n"))
        tokens[end] = "".join(f"\n{indent[1] if indent else '    '}{item}," for item in new) + tokens[end]
    elif after is None:
        tokens[at] += "".join(f"{item}, " for item in new)
    else:
        tokens[at] += " " + ", ".join(new) + ("" if rest_of_line[0].strip().startswith("]") else ",")
