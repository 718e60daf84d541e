r"""Find what Python's ``re`` finds, with Arrow's RE2, whose time is linear in the text.

The two agree on sequences, choices and repeats, and differ on single characters and on positions. So:

- Each part that takes one character, such as ``\w`` or ``(?i)k``, is replaced by the set that ``re`` itself picks
  from the characters of the batch.
- RE2's ``\b`` knows only ASCII, and its ``$`` does not stand before a final line break. Where that could matter, a
  text is *framed*: each character goes between two ASCII ones that make RE2 see the positions as ``re`` does.

What only RE2 can say, such as ``\pL`` or ``[[:alpha:]]``, keeps RE2's meaning.

Arrow gives no offsets of matches, so it is asked to put a marker around each, and the markers are counted.
"""

import re
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.compiled import kernel
from weaklabel.errors import WeaklabelError
from weaklabel.text.keywords import utf8_of

_TOKEN = re.compile(
    r"""(?P<comment> \(\?\#[^)]*\) )
    | (?P<flags> \(\?(?P<on>[aimsuxU]*)(?:-(?P<off>[imsxU]+))?(?P<scope>[:)]) )
    | (?P<backtracking> \(\?(?:<?[=!]|[>(]|P=) | \\[1-9](?![0-7]) )
    | (?P<open> \((?:\?P?<(?P<name>\w+)>)? ) | (?P<close> \) )
    | (?P<bounds> \{(?!\})(?P<least>[0-9]*)(?P<comma>,?)(?P<most>[0-9]*)\} ) | (?P<operator> [|*+?] )
    | (?P<position> [$^] | \\[AbBZz] )
    | \\Q(?P<quoted> .*? )(?:\\E|\Z)
    | (?P<character> \[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\] | \\[pPxN]\{[^}]*\} | \\[pP]. | \\x.. | \\u.{4}
        | \\U.{8} | \\[0-7]{1,3} | \\. | . )""",
    re.VERBOSE | re.DOTALL,
)
_ASCII = "".join(map(chr, range(128)))
_FRAME = r"[\x00-\x7f]"
_NOTHING = r"[^\x00-\x{10ffff}]"
_BOUNDARIES = frozenset({r"\b", r"\B"})
_ASCII_BOUNDARIES = frozenset({r"(?:\b)", r"(?:\B)"})  # the brackets only tell them from the usual kind
_NON_BOUNDARIES = frozenset({r"\B", r"(?:\B)"})
_END, _LINE_END = "$", "(?m:$)"
_HINTS = {
    "invalid repetition size": " Counts go up to 1,000, nested ones multiplied.",
    "bad repetition operator": " Repeats cannot be doubled or possessive.",
}


class _Character(NamedTuple):
    """A part of a pattern that takes one character."""

    text: str
    flags: str
    compiled: re.Pattern[str] | None  # None if only RE2 can read it


class _Group(str):
    """The opening of a group that captures. Like every other, it is spelt as one that does not."""

    name: str | None


class Texts:
    """A batch of texts, with what all the patterns that search it share."""

    def __init__(self, cells: pa.LargeStringArray) -> None:
        self.cells = cells
        self._framed: dict[tuple[bool, bool, str], tuple[np.ndarray, pa.Array]] = {}

    @cached_property
    def alphabet(self) -> str:
        """ASCII and the texts' other characters, in order."""
        others = self.cells.filter(pc.invert(pc.string_is_ascii(self.cells)))
        utf8 = np.frombuffer(others.buffers()[2] or b"", np.uint8)
        points = np.frombuffer(utf8[utf8 > 127].tobytes().decode(errors="ignore").encode("utf-32-le"), "<u4")
        return _ASCII + "".join(map(chr, np.flatnonzero(np.bincount(points))))

    @cached_property
    def spare(self) -> str:
        """Two characters that no text holds."""
        return "".join(islice(filterfalse(set(self.alphabet).__contains__, map(chr, range(0xE000, 0x110000))), 2))

    def framed(self, wide_words: bool, line_ends: bool, lead: str = "") -> tuple[np.ndarray, pa.Array]:
        """The positions of the texts that RE2 could misread, and those texts framed.

        A word character goes between letters; with ``wide_words``, also one beyond ASCII. A line break goes between
        line breaks, but one inside the text follows a space unless the pattern asks for ``line_ends``.
        ``lead`` stands just before each character, so that a search may begin anywhere and still keep in step.
        """
        if (wide_words, line_ends, lead) not in self._framed:
            words = re.findall(r"\w", self.alphabet if wide_words else _ASCII)
            wide = _as_set(self.alphabet, {word for word in words if not word.isascii()})
            chosen = np.flatnonzero(_found(self.cells, wide) | mask(pc.ends_with(self.cells, "\n")))
            frames = {ord(other): f" {lead}{other} " for other in self.alphabet}
            frames |= {ord(word): f"w{lead}{word}w" for word in words}
            last = f"\n{lead}\n\n"
            frames[ord("\n")] = last if line_ends else f" {lead}\n\n"
            texts = [
                text[:-1].translate(frames) + last if text.endswith("\n") else text.translate(frames)
                for text in self.cells.take(chosen).to_pylist()
            ]
            self._framed[wide_words, line_ends, lead] = chosen, pa.array(texts, pa.large_string())
        return self._framed[wide_words, line_ends, lead]


class Regex:
    """A pattern in Python's syntax or RE2's. One that is wrong, or needs backtracking, raises ``WeaklabelError``."""

    def __init__(self, pattern: str) -> None:
        self._parts = list(_parse(pattern))
        self._characters = {part for part in self._parts if isinstance(part, _Character)}
        self._syntax = {part for part in self._parts if isinstance(part, str)}
        self._wide_words = bool(self._syntax & _BOUNDARIES)
        if self._wide_words and self._syntax & _ASCII_BOUNDARIES:
            raise WeaklabelError(r"it uses \b both with and without (?a). Choose one.")
        self._for_re2 = lru_cache(maxsize=4)(self._translate)
        try:
            _found(pa.array([""]), self._for_re2(_ASCII, False))
        except pa.ArrowInvalid as error:
            cause = str(error).removeprefix("Invalid regular expression: ").partition(":")[0]
            raise WeaklabelError(f"it is not a valid pattern: {cause}.{_HINTS.get(cause, '')}") from None

    def found_in(self, texts: Texts) -> np.ndarray:
        """Whether the pattern matches somewhere in each text. A missing text has no match."""
        pattern = self._for_re2(texts.alphabet, False)
        found = _found(texts.cells, pattern)
        if self._wide_words or _END in self._syntax:
            chosen, framed = texts.framed(self._wide_words, _LINE_END in self._syntax)
            if len(chosen):
                found[chosen] = _found(framed, self._for_re2(texts.alphabet, True))
        if self._syntax & _NON_BOUNDARIES and not re.search(r"\B", ""):  # as before Python 3.14
            found[mask(pc.equal(texts.cells, ""))] = _found(pa.array([""]), pattern.replace(r"\B", r"\b"))[0]
        return found

    def spans_in(self, texts: Texts, group: int | str = 0) -> np.ndarray:
        """Text, start and end of each match that is not empty, or of a group within it."""
        plain, spans = self.found_in(texts), []
        if self._wide_words or _END in self._syntax:
            chosen, framed = texts.framed(self._wide_words, _LINE_END in self._syntax, texts.spare[0])
            spans.append(
                self._marked(texts, framed.filter(plain[chosen]), chosen[plain[chosen]], group, texts.spare[0])
            )
            plain[chosen] = False
        found = np.concatenate([*spans, self._marked(texts, texts.cells.filter(plain), np.flatnonzero(plain), group)])
        return found[np.argsort(found[:, 0], kind="stable")]

    def extent(self, group: int | str) -> tuple[int, int]:
        """Where a group starts and stops among the pattern's parts."""
        if group == 0:
            return 0, len(self._parts)
        groups = [(at, part) for at, part in enumerate(self._parts) if isinstance(part, _Group)]
        first = next((at for number, (at, part) in enumerate(groups, 1) if group in (number, part.name)), None)
        if first is None:
            raise WeaklabelError(f"the regex has no group {group!r}. Put brackets around what it should mark.")
        depths = np.cumsum([(part == "(?:") - (part == ")") for part in self._parts]).tolist()
        stop = depths.index(depths[first] - 1, first) + 1
        repeated = stop < len(self._parts) and str(self._parts[stop])[0] in "*+?{"
        if depths[first] > 1 or repeated or ("|", 0) in zip(self._parts, depths, strict=True):
            raise WeaklabelError(
                f"the group {group!r} must stand in each match once: outside other brackets, repeats and choices. "
                "Write a rule for each choice."
            )
        return first, stop

    def _marked(self, texts: Texts, cells: pa.Array, rows: np.ndarray, group: int | str, lead: str = "") -> np.ndarray:
        """The spans in ``cells``, which are the texts at ``rows``. A ``lead`` says that they are framed."""
        if not len(rows):
            return np.empty((0, 3), np.int64)
        first, stop = self.extent(group)
        parts = self._spelt(texts.alphabet, bool(lead), lead)
        pattern = "".join(f"({''.join(some)})" for some in (parts[:first], parts[first:stop], parts[stop:]))
        marker = texts.spare[1]
        marked = pc.replace_substring_regex(cells, pattern, rf"\1{marker}\2{marker}\3")
        found = _between_markers(*utf8_of(marked), np.frombuffer(marker.encode(), np.uint8))
        width = 4 if lead else 1  # a framed character comes with its lead and the two of its frame
        spans = np.column_stack([rows[found[:, 0]], found[:, 1:] // width])
        return spans[spans[:, 1] < spans[:, 2]]

    def _translate(self, alphabet: str, framed: bool) -> str:
        """The pattern in RE2's syntax, for texts of these characters."""
        pattern = "".join(self._spelt(alphabet, framed))
        if framed:
            return rf"\A(?:{_FRAME}(?s:.){_FRAME})*(?:{pattern})"
        start = r"\A(?s:.)*" if self._syntax & _NON_BOUNDARIES else ""  # or RE2 finds one between two bytes
        return f"{start}(?:{pattern})"

    def _spelt(self, alphabet: str, framed: bool, lead: str = "") -> list[str]:
        """Each of the pattern's parts in RE2's syntax."""
        spelt: dict[str | _Character, str] = {part: part for part in self._syntax}
        for character in self._characters:
            members = _as_set(alphabet, _members(character, alphabet))
            spelt[character] = f"(?:{_FRAME}{lead}{members}{_FRAME})" if framed else members
        if framed:  # With both kinds of $ in one pattern, the plain one has to take the final line break.
            spelt[_END] = rf"(?:(?:\n{lead}\n\n)?\z)" if _LINE_END in self._syntax else _LINE_END
        return list(map(spelt.__getitem__, self._parts))


@kernel
def _between_markers(utf8: np.ndarray, starts: np.ndarray, marker: np.ndarray) -> np.ndarray:
    """Text, start and end of what lies between each two markers.

    It goes by bytes, since an empty match may part those of one character.
    """
    spans, count = np.empty((len(utf8) // (2 * len(marker)), 3), np.int64), 0
    for text in range(len(starts) - 1):
        at, characters, opened = starts[text], 0, -1
        while at < starts[text + 1]:
            same = 0
            while same < len(marker) and at + same < starts[text + 1] and utf8[at + same] == marker[same]:
                same += 1
            if same < len(marker):
                at, characters = at + 1, characters + (utf8[at] & 0xC0 != 0x80)
            elif opened < 0:
                at, opened = at + same, characters
            else:
                spans[count, 0], spans[count, 1], spans[count, 2] = text, opened, characters
                at, opened, count = at + same, -1, count + 1
    return spans[:count]


def mask(flags: pa.BooleanArray) -> np.ndarray:
    """Arrow's booleans as NumPy's, false where missing."""
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def _found(cells: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(cells, pattern))


def _parse(pattern: str) -> Iterator[str | _Character]:
    """The pattern's characters, and between them its structure in RE2's syntax. Flags are applied, not passed on."""
    scopes: list[set[str]] = [set()]
    at = 0
    while at < len(pattern):
        token = _TOKEN.match(pattern, at)
        assert token is not None  # its last choice takes any character
        at, kind, text = token.end(), token.lastgroup, token[0]
        flags = "".join(sorted(scopes[-1]))
        if "x" in flags and text in (*" \t\n\r\v\f", "#"):
            at = (pattern + "\n").index("\n", at) if text == "#" else at
        elif kind == "backtracking":
            raise WeaklabelError(
                f"{text!r} needs backtracking, which could hang a run. There is no look-around or back-reference: "
                "use unless, also or a Python source."
            )
        elif kind == "open" or token["scope"] == ":":
            scopes.append(_switched(scopes[-1], token))
            yield _group(token["name"]) if kind == "open" else "(?:"
        elif kind == "flags":
            scopes[-1] = _switched(scopes[-1], token)
        elif kind == "close":
            scopes.pop()
            if not scopes:
                raise WeaklabelError("it is not a valid pattern: a bracket closes that was never opened.")
            yield text
        elif kind == "bounds":
            yield f"{{{int(token['least'] or 0)}{token['comma']}{token['most'] and int(token['most'])}}}"
        elif kind == "position":
            yield _position(text, flags)
        elif kind == "quoted":
            yield from (_character(re.escape(letter), flags) for letter in token["quoted"])
        elif kind != "comment":
            yield text if kind == "operator" else _character(text, flags)


def _group(name: str | None) -> _Group:
    group = _Group("(?:")
    group.name = name
    return group


def _switched(flags: set[str], token: re.Match[str]) -> set[str]:
    """The flags in force after a token such as ``(?i-s)``."""
    on = set(token["on"] or "")
    return (flags | on) - set(token["off"] or "") - ({"a"} if "u" in on else set())


def _position(text: str, flags: str) -> str:
    if text in "^$" and "m" in flags:
        return f"(?m:{text})"
    if text in _BOUNDARIES and "a" in flags:
        return f"(?:{text})"
    return r"\z" if text == r"\Z" else text


@lru_cache(maxsize=4096)
def _character(text: str, flags: str) -> _Character:
    flags = "".join(flag for flag in flags if flag in "ais")
    start = f"(?{flags})" if flags else ""  # as a group, (?a:\W) misses characters when it starts a search
    try:
        with warnings.catch_warnings(action="ignore"):  # "[[" and "--" in a set may change meaning one day
            compiled = None if re.search(r"[^\\]\[:\^?[a-z]+:\].", text) else re.compile(start + text)
    except re.error as error:
        try:
            compiled = None
            _found(pa.array([""]), text)
        except pa.ArrowInvalid:
            raise WeaklabelError(f"it is not a valid pattern: {error.msg}, in {text!r}.") from None
    return _Character(text, flags, compiled)


def _members(character: _Character, alphabet: str) -> set[str]:
    """The characters of the alphabet that this part takes."""
    if character.compiled:
        return set(character.compiled.findall(alphabet))

    def widened(escape: re.Match[str]) -> str:
        is_class = escape[0][1] in "dDsSwW" and "a" not in character.flags
        return _ranges(alphabet, set(re.findall(escape[0], alphabet))) if is_class else escape[0]

    text = re.sub(r"(?s)\\.", widened, character.text)
    taken = _found(pa.array(list(alphabet)), f"(?{character.flags.replace('a', '')}:{text})")
    return {alphabet[at] for at in np.flatnonzero(taken)}


def _as_set(alphabet: str, members: set[str]) -> str:
    if len(members) == 1:
        return rf"\x{{{ord(*members):x}}}"
    return f"[{_ranges(alphabet, members)}]" if members else _NOTHING


def _ranges(alphabet: str, members: set[str]) -> str:
    """Ranges that hold these of the alphabet's characters and no other of them."""
    flags = bytes(map(members.__contains__, alphabet))
    runs = ((alphabet[run.start()], alphabet[run.end() - 1]) for run in re.finditer(b"\1+", flags))
    return "".join(rf"\x{{{ord(first):x}}}-\x{{{ord(last):x}}}" for first, last in runs)
