"""Read a language model's reply that lists labels, or mentions with their labels."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import class_code
from weaklabel.sources.cells import Span, literal, read_truth
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.llm.replies import Reply, ReplyReader, spelling
from weaklabel.sources.matches import NO_SPANS, apart
from weaklabel.text.keywords import Keywords, located_tokens
from weaklabel.votes.classes import ABSTAIN, Classes

_DECORATION = " \t*_\"'`\u2018\u2019\u201c\u201d"
_BULLET = re.compile(r"^\s*(?:[-*\u2022]|\d{1,3}[.)])\s+")
_NOTHING = re.compile(
    r"(?i)none|nothing|n/a|none (of the(se| above| labels)|appl(y|ies)|found|mentioned)( appl(y|ies))?|"
    r"(there (is|are) )?no [\w ]{1,40}"
)
_PLAIN_NO = re.compile(r"(?i:none|nothing|n/a)|[Nn]o")  # no mention even if the text has the word, as NO the gas is
_FULL_STOP = re.compile(r"(?<!\.\w)\.(?=[*_\"'`\s]*$)")  # not the last of "U.S."
_NO_ANSWER = re.compile(r"(?i)\b(idea|way|answer|clue|comment|text|input|access|information|context)\b")
_PAIR = re.compile(r"\s*(?::|\t|\||->|=>|=|\s[-\u2013\u2014]\s|,|[(\[](?=[^()\[\]]*[)\]]$))\s*")
_NEXT_VALUE = re.compile(r"[\s,]*([\[{])")
_TEXT_KEYS = ("text", "mention", "entity", "span", "name", "word", "phrase", "value")
_LABEL_KEYS = ("label", "type", "class", "category", "tag", "entity_type", "entity_group", "entity")
_LONGEST_LINE = 2_000


class _Names:
    """What each answer of a prompt stands for: the positions of none, one or several classes."""

    def __init__(self, source: PromptSource, classes: Classes) -> None:
        self.classes, self.codes = classes, {spelling(str(name)): [code] for code, name in enumerate(classes)}
        for answer, meant in source.mapping.items():
            labels = meant if isinstance(meant, list | tuple) else [meant]
            codes = [class_code(label, classes, f"The mapping of {source.name!r}") for label in labels]
            self.codes[spelling(answer)] = [code for code in codes if code != ABSTAIN]

    def __call__(self, name: Any) -> list[int] | None:
        keys = [spelling(str(name)), key := spelling(_bare(str(name))), key.removesuffix("s")]
        return next((self.codes[key] for key in keys if key in self.codes), None)

    def within(self, phrases: list[str]) -> set[int]:
        """The classes that these mention, whether to affirm or to deny them."""
        text = spelling("; ".join(phrases))
        return {c for name, codes in self.codes.items() if re.search(rf"(?<!\w){re.escape(name)}", text) for c in codes}


class LabelReader:
    """Reads a list of labels, which says that the rest are absent; labels each with a yes or no; or a plain yes or no.

    A plain one is about the labels that ``mapping`` gives "yes", or about the only label. A list that was cut short
    says nothing of the rest, and no list says anything of a label that stands in a part which cannot be read.
    """

    def __init__(self, source: PromptSource, classes: Classes) -> None:
        self._names = _Names(source, classes)
        self._yes_or_no = ReplyReader(["yes", "true", "no", "false"], [1, 1, 0, 0])
        self._asked = self._names("yes") or ([0] if len(classes) == 1 else [])

    def __call__(self, reply: Reply, _: str) -> tuple[list[tuple[int, int]] | None, list[str]]:
        if self._asked and (chances := self._yes_or_no.chances(reply)) is not None:
            return [(code, int(chances[:2].sum() > 0.5)) for code in self._asked], []
        text = _answer(reply)
        judged, named, left_out, says_none = dict[int, int](), [], [], False
        for name, vote in self._items(text) if (value := _json(text)) is None else self._in_json(value):
            if (codes := self._names(name)) is None:
                says_none |= _says_nothing(str(name))
                left_out += [] if _says_nothing(str(name)) else [str(name)]
            elif vote is None:
                named += codes
                says_none |= not codes
            else:
                judged |= dict.fromkeys(codes, int(vote))
        if named or (says_none and not judged and not left_out):
            rest = set() if reply.cut else set(self._asked or range(len(self._names.classes)))
            judged = dict.fromkeys(rest - self._names.within(left_out), 0) | dict.fromkeys(named, 1) | judged
        return sorted(judged.items()) or None, left_out

    def _in_json(self, value: Any) -> Iterator[tuple[Any, bool | None]]:
        if isinstance(value, list):
            yield from (pair for item in value or ["none"] for pair in self._in_json(item))
        elif not isinstance(value, Mapping):
            yield value, None
        else:
            for key, item in value.items():
                if self._names(key) is not None and (vote := _truth(item)) is not None:
                    yield key, vote
                elif isinstance(item, list | Mapping):
                    yield from self._in_json(item)
                elif str(key).lower() in (*_LABEL_KEYS, "labels", "name", "answer"):
                    yield from self._items(str(item))

    def _items(self, text: str) -> Iterator[tuple[str, bool | None]]:
        for line in _lines(text):
            for item in [line] if self._names(line) is not None else re.split(r"[;,|]", line):
                head, colon, tail = item.partition(":")
                if colon and self._names(head) is not None and self._names(item) is None:  # "a: yes", or "a: a reason"
                    vote = _truth(tail.split()[0]) if tail.split() else None
                    yield (head, vote) if vote is not None or len(tail.split()) < 2 else (item, None)
                    continue
                item = item if self._names(item) is not None else item.rpartition(":")[2]
                names = [item] if self._names(item) is not None else re.split(r"(?i)(?:^|\s)(?:and|&)\s", item)
                yield from ((_bare(name), None) for name in names if _bare(name))


class MentionReader:
    """Reads mentions, as JSON or one a line, and marks every place where one stands in the text as whole words.

    A mention's capitals count, unless it is found nowhere with them. With one class, no labels are needed.
    """

    def __init__(self, source: PromptSource, classes: Classes) -> None:
        self._names = _Names(source, classes)
        self._default = [0] if len(classes) == 1 else None

    def __call__(self, reply: Reply, text: str) -> tuple[list[Span] | None, list[str]]:
        if reply.cut:  # its silence on the rest of the text would be taken for "no entity"
            return None, []
        answer = _answer(reply)
        value = _json(answer)
        listed = list(self._in_lines(answer, text) if value is None else self._in_json(value, self._default))
        found, left_out, understood = [np.empty((0, 4), np.int64)], [], False
        for mention, codes in listed:
            spans = NO_SPANS if _PLAIN_NO.fullmatch(mention) else _occurrences(mention, text)
            if len(spans) and codes is not None:
                found += [np.column_stack([spans, np.full(len(spans), code)]) for code in codes[:1]]
            elif not (_says_nothing(mention) or _PLAIN_NO.fullmatch(mention)):
                left_out.append(mention)
                continue
            understood = True
        if not understood and (listed or value is None):
            return None, []
        return [(start, end, code) for _, start, end, code in apart(np.concatenate(found)).tolist()], left_out

    def _in_json(self, value: Any, codes: list[int] | None) -> Iterator[tuple[str, list[int] | None]]:
        if isinstance(value, Mapping):
            lowered = {str(key).lower(): item for key, item in value.items()}
            if said := next((key for key in _TEXT_KEYS if isinstance(lowered.get(key), str)), None):
                labels = [lowered[key] for key in _LABEL_KEYS if key in lowered and key != said]
                yield lowered[said], self._names(labels[0]) if labels else self._names(said) or codes
                return
            for key, item in value.items():
                if self._names(key) is None and isinstance(item, str) and self._names(item) is not None:
                    yield str(key), self._names(item)
                elif self._names(key) is not None:
                    yield from self._in_json(item, self._names(key))
                elif isinstance(item, list | Mapping):  # under a heading such as "entities", or else another type
                    yield from self._in_json(item, codes if len(value) == 1 else None)
                else:
                    yield str(key), None
        elif isinstance(value, list):
            for item in value:
                is_pair = isinstance(item, list | tuple) and list(map(type, item)) == [str, str]
                yield from [(item[0], self._names(item[1]))] if is_pair else self._in_json(item, codes)
        elif value is not None:
            yield str(value), codes

    def _in_lines(self, answer: str, text: str) -> Iterator[tuple[str, list[int] | None]]:
        heading = self._default
        for line in _lines(answer):
            if _bare(line).endswith(":"):
                heading = self._default if (named := self._names(_bare(line)[:-1])) is None else named
                continue
            for piece in [line] if len(_occurrences(_bare(line), text)) else re.split(r";|(?<=\)),", line):
                mentions, codes = self._labelled(_FULL_STOP.sub("", piece).strip(" |"), heading)
                for one in [mentions] if len(_occurrences(_bare(mentions), text)) else mentions.split(","):
                    if _bare(one):
                        as_written = one.strip(_DECORATION)
                        yield as_written if len(_occurrences(as_written, text)) else _bare(one), codes

    def _labelled(self, line: str, heading: list[int] | None) -> tuple[str, list[int] | None]:
        """From "Paris: LOC", "Paris (LOC)" or "LOC: Paris, Rome"."""
        if cuts := list(_PAIR.finditer(line)):
            if (codes := self._names(line[cuts[-1].end() :].rstrip(")]"))) is not None:
                return line[: cuts[-1].start()], codes
            if (codes := self._names(line[: cuts[0].start()])) is not None:
                return line[cuts[0].end() :], codes
        return line, heading


def _occurrences(mention: str, text: str) -> np.ndarray:
    if mention.strip() and len(mention) <= _LONGEST_LINE:
        mention, texts = mention.encode(errors="replace").decode(), pa.array([text], pa.large_string())
        for match_case in (False,) if mention.islower() else (True, False):
            if len(spans := Keywords([mention], match_case).spans_in(located_tokens(texts, match_case))):
                return spans
    return NO_SPANS


def _answer(reply: Reply) -> str:
    """Without what a model thought aloud, which mentions every answer."""
    text = reply.text.rpartition("</think>")[2]
    return "" if "<think>" in text else text


def _json(text: str) -> Any:
    """The list or object in a reply, whatever words or fences surround it; a list of them if they follow each other."""
    values, opening = [], re.search(r"(?m)(?:^|[:`]|json)\s*([\[{])", text)
    with suppress(ValueError, RecursionError):
        while opening:
            value, end = json.JSONDecoder().raw_decode(text, opening.start(1))
            values.append(value)
            opening = _NEXT_VALUE.match(text, end)
    if opening:  # no JSON, or only some of it
        return value if isinstance(value := literal(text), list | dict) else None
    return values[0] if len(values) == 1 else values or None


def _lines(text: str) -> list[str]:
    lines = (_BULLET.sub("", line[:_LONGEST_LINE]).strip() for line in text.splitlines())
    return [line for line in lines if _bare(line) and not line.startswith("```")]


def _bare(text: str) -> str:
    text = text.strip(_DECORATION).rstrip(".!").strip(_DECORATION)
    return text.strip("[]").strip(_DECORATION)


def _says_nothing(text: str) -> bool:
    return bool(_NOTHING.fullmatch(_bare(text))) and not _NO_ANSWER.search(text)


def _truth(value: Any) -> bool | None:
    with suppress(WeaklabelError):
        return read_truth(_bare(str(value)).rstrip(","))
    return None
