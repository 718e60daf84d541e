"""Read a reply that lists labels, or mentions with their labels. A list with any prose in it is no answer."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from weaklabel.sources.llm.readers import Prompt, ReplyReader, one_answer
from weaklabel.sources.llm.replies import (
    Constraint,
    Reply,
    json_in,
    says_nothing,
    spelling,
    under_heading,
    unwrappings,
    without_remarks,
)
from weaklabel.sources.matches import NO_SPANS, apart
from weaklabel.text.keywords import Keywords, located_tokens
from weaklabel.votes.classes import Classes

LabelVotes = list[tuple[int, int]]  # a label's position, and 1 if it is present or 0 if not
SpanVotes = list[tuple[int, int, int]]  # a start, an end and a class's position
_Mention = tuple[str, list[int] | None]  # with its classes, or None if its label is unknown

_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
_TRUTHS = _YES_OR_NO | {"1": True, "present": True, "0": False, "absent": False}
_BULLET = re.compile(r"^\s*(?:[-*\u2022]|\d{1,3}[.)])\s+")
_NEXT_LABEL = re.compile(r"(?i)[;,|](?:\s*and\s)?")
_AND = re.compile(r"(?i)\s(?:and|&)\s")
_BEFORE_A_LABEL = re.compile(r"\s*(?::|\t|\||->|\s[-\u2013\u2014]\s|\((?=[^()]*\)\.?$))\s*")
_MENTION_KEYS = ("mention", "text", "entity", "span", "name", "word", "phrase")
_LABEL_KEYS = ("label", "type", "class", "category", "tag", "entity_type", "entity_group", "entity")
_OFFSET_KEYS = re.compile(r"(start|end|begin)\w*|offsets?")
_LONGEST_LINE = 2_000


class _NotPlain(Exception):
    """Some part of a reply is not what a list holds."""


class LabelReader(ReplyReader[LabelVotes]):
    """Reads a list of labels, which says that the rest are absent; labels each with a yes or no; or a plain yes or no.

    A plain one is about the labels that the mapping gives "yes", or about the only label. A list that was cut short
    says nothing of the rest.
    """

    maps_to_lists = True

    def __init__(self, prompt: Prompt, classes: Classes) -> None:
        super().__init__(prompt, classes)
        self._asked = self.codes("yes") or []
        if self._asked:
            self.form = Constraint("answer", ["yes", "no"])
        elif len(classes) == 1:
            self._asked = [0]
            self.form = Constraint("answer", list(dict.fromkeys(["yes", "no", *self.meanings, "none"])))
        else:
            self.form = Constraint("labels", list(self.meanings))
            # A prompt that names only some labels may judge only those, and a list would deny the others.
            named = self._reach(filter(prompt._mentions, self.meanings))
            self.constrains = len(named) in (0, len(classes))

    def __call__(self, reply: Reply, text: str = "") -> tuple[LabelVotes | None, list[str]]:
        yes = _truth(one_answer(reply), _YES_OR_NO)
        if self._asked and yes is not None:
            return [(code, int(yes)) for code in self._asked], []
        try:
            value = json_in(reply.answer)
            items = self._in_text(reply.answer, reply.cut) if value is None else list(self._in_json(value))
            return sorted(self._votes(items, reply.cut).items()) or None, []
        except _NotPlain:
            return None, []

    def _votes(self, items: list[tuple[list[int], bool | None]], cut: bool) -> dict[int, int]:
        """Each item is some labels, with a yes or a no, or with None if they were just listed."""
        votes: dict[int, int] = {}
        for codes, present in items:
            vote = int(present is not False)
            if any(votes.setdefault(code, vote) != vote for code in codes):
                raise _NotPlain
        is_judged = {present is not None for _, present in items}
        if len(is_judged) > 1:  # "billing and delivery: no" may deny both
            raise _NotPlain
        if cut or True in is_judged:
            return votes
        return dict.fromkeys(self._asked or range(len(self.classes)), 0) | votes

    def _in_json(self, value: Any) -> Iterator[tuple[list[int], bool | None]]:
        """A list of labels, or an object with a yes or no for each; either may stand under a heading."""
        if isinstance(value, list):
            for item in value:
                if isinstance(item, dict) or (len(value) == 1 and isinstance(item, str)):
                    yield from self._in_json(item)
                else:
                    yield self._item(str(item))
        elif isinstance(value, str):
            yield from self._in_text(value, cut=False)
        elif not isinstance(value, dict) or not without_remarks(value):
            raise _NotPlain
        elif all(self.codes(str(name)) is not None for name in without_remarks(value)):
            yield from (self._item(f"{name}: {verdict}") for name, verdict in without_remarks(value).items())
        elif under_heading(value) is not value:
            yield from self._in_json(under_heading(value))
        else:
            raise _NotPlain

    def _in_text(self, text: str, cut: bool) -> list[tuple[list[int], bool | None]]:
        if self.codes(text) is None and says_nothing(text):
            return []
        for layer in unwrappings(text):
            pieces = [piece for line in _lines(layer) for piece in self._pieces(line)]
            if cut and pieces and self.may_be_cut(pieces[-1]):
                pieces.pop()
            try:
                if pieces:
                    return list(map(self._item, pieces))
            except _NotPlain:
                continue
        raise _NotPlain

    def _pieces(self, line: str) -> Iterator[str]:
        """A label's own name may hold a comma or an "and"."""
        for piece in [line] if self.codes(line) is not None else filter(str.strip, _NEXT_LABEL.split(line)):
            yield from [piece] if self.codes(piece) is not None else _AND.split(piece)

    def _item(self, piece: str) -> tuple[list[int], bool | None]:
        """From "billing" or "billing: no"."""
        codes = self.codes(piece)
        if codes is not None:
            return codes, None
        name, _, verdict = piece.replace(":**", "**:").rpartition(":")
        codes, present = self.codes(name), _truth(verdict, _TRUTHS)
        if codes is None or present is None:
            raise _NotPlain
        return codes, present


class MentionReader(ReplyReader[SpanVotes]):
    """Reads mentions, as JSON or one a line, and marks every place where one stands in the text as whole words.

    A mention's capitals count, unless it is found nowhere with them. With one class, no labels are needed.
    """

    maps_to_lists = True

    def __init__(self, prompt: Prompt, classes: Classes) -> None:
        super().__init__(prompt, classes)
        self.form = Constraint("mentions", list(self.meanings))
        self._only_class = [0] if len(classes) == 1 else None

    def __call__(self, reply: Reply, text: str) -> tuple[SpanVotes | None, list[str]]:
        if reply.cut:  # its silence on the rest of the text would be taken for "no entity"
            return None, []
        try:
            value = json_in(reply.answer)
            mentions = self._in_text(reply.answer, text) if value is None else list(self._in_json(value, None))
        except _NotPlain:
            return None, []
        found, left_out = [np.empty((0, 4), np.int64)], []
        for mention, codes in mentions:
            spans = _occurrences(mention, text)
            if codes is None or not len(spans):
                left_out.append(mention)
            elif codes:
                found.append(np.column_stack([spans, np.full(len(spans), codes[0])]))
        if mentions and len(left_out) == len(mentions):
            return None, []
        return [(start, end, code) for _, start, end, code in apart(np.concatenate(found)).tolist()], left_out

    def _label(self, name: Any) -> list[int] | None:
        """A heading is often a plural."""
        codes = self.codes(str(name))
        return self.codes(re.sub(r"(?i)s(?=\W*$)", "", str(name))) if codes is None else codes

    def _in_json(self, value: Any, label: str | None) -> Iterator[_Mention]:
        """``label`` is the key that this value stands under, if any."""
        if isinstance(value, str) and (label or self._only_class):
            if not says_nothing(value):
                yield value, self._only_class if label is None else self._label(label)
        elif isinstance(value, list | tuple):
            for item in value:
                if label is None and isinstance(item, list | tuple) and list(map(type, item)) == [str, str]:
                    yield item[0], self._label(item[1])
                else:
                    yield from self._in_json(item, label)
        elif isinstance(value, dict) and label is None:
            yield from self._in_object(value)
        else:
            raise _NotPlain

    def _in_object(self, given: dict[Any, Any]) -> Iterator[_Mention]:
        """One mention with its label; mentions under a heading; mentions by label; or labels by mention."""
        fields = {str(key).lower(): value for key, value in without_remarks(given).items()}
        if given and not fields:
            raise _NotPlain
        mention_key = next((key for key in _MENTION_KEYS if isinstance(fields.get(key), str)), None)
        if mention_key is not None and self._label(mention_key) is None:
            others = [key for key in fields if key != mention_key and not _OFFSET_KEYS.fullmatch(key)]
            if len(others) > 1 or not set(others) <= set(_LABEL_KEYS):
                raise _NotPlain
            yield fields[mention_key], self._label(fields[others[0]]) if others else self._only_class
        elif under_heading(given) is not given and self._label(next(iter(fields))) is None:
            yield from self._in_json(under_heading(given), None)
        else:
            for key, value in without_remarks(given).items():
                if self._label(key) is None and isinstance(value, str):
                    yield str(key), self._label(value)
                else:
                    yield from self._in_json([] if value is None else value, str(key))

    def _in_text(self, answer: str, text: str) -> list[_Mention]:
        if says_nothing(answer) or re.fullmatch(r"[Nn]o\.?", answer):  # but "NO" may be the gas
            return []
        for layer in unwrappings(answer):
            try:
                if _lines(layer):
                    return list(self._in_lines(_lines(layer), text))
            except _NotPlain:
                continue
        raise _NotPlain

    def _in_lines(self, lines: list[str], text: str) -> Iterator[_Mention]:
        heading = self._only_class
        for line in lines:
            if line.rstrip("*").endswith(":"):
                heading = self._label(line.strip("*:"))
                if heading is None:
                    raise _NotPlain
            else:
                for piece in [line] if _as_written(line, text) else re.split(r";|(?<=\)),", line):
                    yield from self._in_line(piece.strip(), heading, text)

    def _in_line(self, line: str, heading: list[int] | None, text: str) -> list[_Mention]:
        """From "Paris: LOC", "Paris (LOC)", "LOC: Paris, Rome", or mentions alone under a heading."""
        line = line.replace(":**", "**:")
        cuts = list(_BEFORE_A_LABEL.finditer(line))
        if not cuts:
            return _listed(line, heading, text)
        mention, last = line[: cuts[-1].start()], line[cuts[-1].end() :].rstrip(").")
        first, rest = line[: cuts[0].start()], line[cuts[0].end() :]
        if self._label(last) is not None and (_as_written(mention, text) or self._label(first) is None):
            return [(_as_written(mention, text) or mention, self._label(last))]
        if self._label(first) is not None:
            return _listed(rest, self._label(first), text)
        if _as_written(line, text):
            return _listed(line, heading, text)
        if _as_written(mention, text) and len(last.split()) == 1:
            return [(mention, None)]  # of a type that is not one of the classes
        raise _NotPlain


def _listed(mentions: str, codes: list[int] | None, text: str) -> list[_Mention]:
    """Mentions with commas between them. Only their being in the text tells them from prose."""
    if says_nothing(mentions):
        return []
    mentions = re.sub(r"(?<!\.\w)\.\s*$", "", mentions)  # a full stop, but not the last of "U.S."
    whole = _as_written(mentions, text)
    found = [whole] if whole else [_as_written(piece, text) for piece in mentions.split(",")]
    if codes is None or not all(found):
        raise _NotPlain
    return [(mention, codes) for mention in found]


def _as_written(mention: str, text: str) -> str:
    """The mention without its wrapping, or "" if it is not in the text."""
    return next((layer for layer in unwrappings(mention) if len(_occurrences(layer, text))), "")


def _occurrences(mention: str, text: str) -> np.ndarray:
    if mention.strip() and len(mention) <= _LONGEST_LINE:
        mention, texts = mention.encode(errors="replace").decode(), pa.array([text], pa.large_string())
        for match_case in (False,) if mention.islower() else (True, False):
            spans = Keywords([mention], match_case).spans_in(located_tokens(texts, match_case))
            if len(spans):
                return spans
    return NO_SPANS


def _lines(text: str) -> list[str]:
    """Without bullets or numbers. A very long line is prose."""
    lines = [_BULLET.sub("", line).strip() for line in text.splitlines() if line.strip()]
    return lines if all(len(line) <= _LONGEST_LINE for line in lines) else []


def _truth(text: str, words: dict[str, bool]) -> bool | None:
    return next((words[layer] for layer in map(spelling, unwrappings(text)) if layer in words), None)
