"""Read a language model's reply: which of the expected answers it gives, and how sure the model was of each."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Token = tuple[str, dict[str, float]]  # what the model wrote, and the log probabilities of what it might have written

_MARKS = r"""[\s*_"'`\[\]{}<>#\u2018\u2019\u201c\u201d\u00ab\u00bb]{0,12}"""
_STOP = r"(?:[;:!\n()\u2013\u2014\u3002]|[.,](?!\d)|\s-\s)"
_BEFORE = rf"(?:^-?\s|^|<\w+>|{_STOP}|\b(?:is|'s|as|be)\s(?:an?\s)?)"
_AFTER = rf"(?=$|{_STOP}|/\w+>|(?<=\s)(?:because|since)\b)"
_DOUBT = re.compile(r"(?i)\b(?:not|never|cannot|unable|neither|if|whether|might|may|could)\b|n['\u2019]t\b")
_DENIAL = re.compile(rf"(?i):{_MARKS}(?:no|false){_MARKS}(?:$|{_STOP})")


class Reply(NamedTuple):
    """What was paid for, as it is kept."""

    text: str
    tokens: Sequence[Token] = ()  # none, if the server gives no log probabilities
    refused: bool = False
    cut: bool = False  # at the limit of tokens


def spelling(text: str) -> str:
    """The form in which answers are compared: letter case, and spaces against underscores, make no difference."""
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()


class ReplyReader:
    """Finds one of ``answers`` in replies.

    A reply gives an answer where that is a clause by itself ("**Spam.**", "Label: spam", "Yes, it is") or ends a
    plain statement ("This is spam"). A mere mention does not count, since "not spam" and "no idea" are mentions too.
    """

    def __init__(self, answers: Sequence[str], meanings: Sequence[int], preferred: int = 0) -> None:
        """Answers with equal ``meanings`` agree. The first few are ``preferred``: "No, it is ham" may mean "No"."""
        self._answers, self._meanings, self._preferred = list(map(spelling, answers)), meanings, preferred
        longest_first = sorted(range(len(answers)), key=lambda at: -len(self._answers[at]))
        either = "|".join(
            f"(?P<a{at}>" + r"[\s_-]+".join(map(re.escape, self._answers[at].split())) + ")" for at in longest_first
        )
        self._stated = re.compile(f"{_BEFORE}{_MARKS}(?:{either}){_MARKS}{_AFTER}")

    def chances(self, reply: Reply) -> np.ndarray | None:
        """The probability of each answer, or None for a reply that gives none of them, or several."""
        found = None if reply.refused else self._find(_folded(reply.text))
        if found is None:
            return None
        pieces = [_folded(text) for text, _ in reply.tokens]
        in_tokens = self._find("".join(pieces))
        if in_tokens is None or in_tokens[0] != found[0]:
            return np.eye(len(self._answers))[found[0]]
        first = int(np.searchsorted(np.cumsum(list(map(len, pieces))), in_tokens[1], "right"))
        chances = self._weigh(found[0], reply.tokens[first:])
        return chances / chances.sum()

    def _find(self, text: str) -> tuple[int, int] | None:
        """The one answer that the text gives, and where it starts."""
        skipped = len(text) - len(text.rpartition("</think>")[2])  # a model that reasons aloud mentions every answer
        text, starts = text[skipped:], dict[int, int]()
        for found in () if "<think>" in text else self._stated.finditer(text):
            start = found.start(group := str(found.lastgroup))
            clause = re.split(_STOP, text[max(0, start - 200) : start])[-1]
            if not _DOUBT.search(clause) and not _DENIAL.match(text, found.end()):
                starts.setdefault(int(group[1:]), skipped + start)
        given = [at for at in starts if at < self._preferred] or list(starts)
        return (given[0], starts[given[0]]) if len({self._meanings[at] for at in given}) == 1 else None

    def _weigh(self, given: int, tokens: Sequence[Token]) -> np.ndarray:
        """Follow the answer's tokens until they fit no other answer. Each road not taken counts for those it leads to.

        So "No", "no" and " no" add up, and "card arrival" is told from "card linking" at the second word.
        """
        chances, written, reach = np.zeros(len(self._answers)), "", 1.0
        for text, options in tokens:
            for option, logprob in options.items():
                if option != text and (answers := self._beginning_with(written + option)):
                    chances[answers] += reach * math.exp(logprob) / len(answers)
            written, reach = written + text, reach * math.exp(options.get(text, 0.0))
            if len(self._beginning_with(written)) < 2:
                break
        chances[given] += max(reach, 1e-12)
        return chances

    def _beginning_with(self, written: str) -> list[int]:
        start = spelling(re.sub(rf"^{_MARKS}|[.,!]?{_MARKS}$", "", written))
        if start in self._answers:
            return [self._answers.index(start)]
        return [at for at, answer in enumerate(self._answers) if start and answer.startswith(start)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
