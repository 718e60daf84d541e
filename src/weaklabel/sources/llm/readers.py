"""Turn replies into votes: what each answer means, and the reader for a task with one class a row."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import class_code
from weaklabel.sources.llm.replies import Constraint, Reply, Token, json_in, spelling, under_heading, unwrappings
from weaklabel.votes.classes import ABSTAIN, Classes

Vote = TypeVar("Vote")

_OPPOSITES = (("yes", "no"), ("true", "false"))
_AROUND_AN_ANSWER = re.compile(r"""^[\s*_"'`:(\[{]+|[\s*_"'`.,!)\]}]+$""")


class Prompt(Protocol):
    """What a reader needs of a ``PromptSource``."""

    name: str
    mapping: dict[str, Any]

    def _mentions(self, answer: str) -> bool: ...


class ReplyReader(ABC, Generic[Vote]):
    """Reads one prompt's replies for one task.

    The answers are the keys of the prompt's mapping and the names of the classes. Each stands for the positions of
    some classes, or for none.
    """

    form: Constraint  # the reply that this reader would ask for
    constrains = True  # whether the prompt's own wording is safe to override with that form
    maps_to_lists = False

    def __init__(self, prompt: Prompt, classes: Classes) -> None:
        self.classes = classes
        self.meanings: dict[str, list[int]] = {}
        self._by_spelling: dict[str, str] = {}
        for answer, meant in prompt.mapping.items():
            labels = meant if self.maps_to_lists and isinstance(meant, list | tuple) else [meant]
            codes = [class_code(label, classes, f"The mapping of {prompt.name!r}") for label in labels]
            codes = [code for code in codes if code != ABSTAIN]
            first = self._by_spelling.setdefault(spelling(answer), answer)
            if not spelling(answer) or self.meanings.setdefault(first, codes) != codes:
                raise WeaklabelError(f"The mapping of {prompt.name!r} has {answer!r}, which is blank or there twice.")
        self.mapped = list(self.meanings)
        spellings = Counter(spelling(str(name)) for name in classes)
        for code, name in enumerate(map(str, classes)):
            if spelling(name) not in self._by_spelling:
                self.meanings[name] = [code]
                if spellings[spelling(name)] == 1:  # classes that differ only in letter case must be spelt exactly
                    self._by_spelling[spelling(name)] = name

    @abstractmethod
    def __call__(self, reply: Reply, text: str) -> tuple[Vote | None, list[str]]:
        """The vote, or None for a reply that is no plain answer, and the items of a list that were left out.

        ``text`` is the row's text, in which a tagging task finds the mentions.
        """

    def accepts(self, reply: Reply) -> bool:
        """Whether a kept reply serves now.

        One that was held to other answers must have been free to give every class, and must have given one of ours.
        """
        earlier = reply.constraint
        if earlier is None or (earlier.field, set(earlier.answers)) == (self.form.field, set(self.form.answers)):
            return True
        if earlier.field != self.form.field or not self._reach(self.form.answers) <= self._reach(earlier.answers):
            return False
        return earlier.field == "mentions" or self(reply, "")[0] is not None  # a mention of another type is left out

    def find(self, text: str) -> tuple[str, str] | None:
        """The answer that the whole text is, wrapping aside, and how the text writes it."""
        for layer in unwrappings(text):
            answer = layer if layer in self.meanings else self._by_spelling.get(spelling(layer))
            if answer is not None:
                return answer, layer
        return None

    def codes(self, text: str) -> list[int] | None:
        """The positions of the classes that the text stands for, or None if it is no answer."""
        found = self.find(text)
        return None if found is None else self.meanings[found[0]]

    def may_be_cut(self, written: str) -> bool:
        """Whether this could be the start of an answer with another meaning, as "1" is of "10"."""
        start, meant = spelling(written), self.codes(written)
        return any(spelling(answer).startswith(start) and codes != meant for answer, codes in self.meanings.items())

    def _reach(self, answers: Iterable[str]) -> set[int]:
        return {code for answer in answers for code in self.codes(answer) or ()}


def one_answer(reply: Reply) -> str:
    """The text that should be one answer: the whole reply, or the only value in its JSON."""
    value = json_in(reply.answer)
    if value is None:
        return reply.answer
    value = under_heading(value)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return str(value) if isinstance(value, str | int | float) else ""


class ClassReader(ReplyReader[np.ndarray]):
    """Reads a reply that is one answer, as each class's probability. Those are NaN for an answer that abstains."""

    def __init__(self, prompt: Prompt, classes: Classes) -> None:
        super().__init__(prompt, classes)
        self.form = Constraint("answer", self._offered(prompt))
        self._answers = list(self.meanings)
        self._spellings = list(map(spelling, self._answers))
        self._abstains = np.array([not codes for codes in self.meanings.values()])
        self._shares = np.array([np.isin(range(len(classes)), codes) for codes in self.meanings.values()], float)
        # Where "yes" is spam and "no" abstains, the chance of "no" is doubt about spam. That of "unsure" is nothing.
        unmapped = ~self._shares[: len(self.mapped)].any(axis=0)
        if not unmapped.all():
            self._shares[self._abstains] = unmapped / max(1, unmapped.sum())

    def __call__(self, reply: Reply, text: str = "") -> tuple[np.ndarray | None, list[str]]:
        found = self.find(reply.answer) or self.find(one_answer(reply))
        if found is None:
            return None, []
        answer, written = found
        if reply.cut and reply.answer.endswith(written) and self.may_be_cut(written):
            return None, []
        chances = self._chances(self._answers.index(answer), _tokens_from(written, reply))
        if chances[self._abstains].sum() >= 0.5:
            return np.full(len(self.classes), np.nan), []
        proba = chances @ self._shares
        return proba / proba.sum(), []

    def _offered(self, prompt: Prompt) -> list[str]:
        """Every answer; but a yes-or-no question gets both of those, and no class that it does not speak of."""
        mapped = set(map(spelling, self.mapped))
        for pair in _OPPOSITES:
            if mapped.intersection(pair):
                asked = [answer for answer in self.meanings if answer in self.mapped or prompt._mentions(answer)]
                return asked + [word for word in pair if word not in map(spelling, asked)]
        return list(self.meanings)

    def _chances(self, given: int, tokens: Sequence[Token]) -> np.ndarray:
        """Each answer's probability, from the tokens that spell the given one and their alternatives.

        The tokens are followed until they fit no other answer, and each alternative counts for the answers that it
        leads to. So "No", "no" and " no" add up, and "card arrival" is told from "card linking" at the second word.
        """
        chances, written, reach = np.zeros(len(self._answers)), "", 1.0
        for token, alternatives in tokens:
            for alternative, logprob in alternatives.items():
                answers = [] if alternative == token else self._beginning_with(written + alternative)
                if answers:
                    chances[answers] += reach * math.exp(logprob) / len(answers)
            written += token
            reach *= math.exp(alternatives.get(token, 0.0))
            if len(self._beginning_with(written)) < 2:
                break
        chances[given] += max(reach, 1e-12)
        return chances / chances.sum()

    def _beginning_with(self, written: str) -> list[int]:
        start = spelling(_AROUND_AN_ANSWER.sub("", written))
        equal = [at for at, answer in enumerate(self._spellings) if answer == start]
        return equal or [at for at, answer in enumerate(self._spellings) if start and answer.startswith(start)]


def _tokens_from(written: str, reply: Reply) -> Sequence[Token]:
    """The reply's tokens from the one in which its answer starts; none if that place is in doubt."""
    answer_start = "".join(token for token, _ in reply.tokens).rfind(reply.answer)
    places = list(re.finditer(rf"(?<![^\W_]){re.escape(written)}(?![^\W_])", reply.answer))
    if answer_start < 0 or len(places) != 1:
        return ()
    ends = np.cumsum([len(token) for token, _ in reply.tokens])
    return reply.tokens[int(np.searchsorted(ends, answer_start + places[0].start(), "right")) :]
