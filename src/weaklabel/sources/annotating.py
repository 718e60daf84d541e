"""Run any source for a task in which it may say several things about a row.

Each such thing is a *mark*, a few integers: a class and whether it is present, or a start, an end and a class. A row's
code is the bytes of its marks, so failures, the vote cache and worker processes treat it like any other vote. No bytes
mean that the source read the row and marked nothing, which differs from abstaining.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from weaklabel.sources.applying import Failures, Job, Part
from weaklabel.sources.base import FAILED, Answers, Source, as_failure, check_one_a_row
from weaklabel.sources.functions import FunctionSource
from weaklabel.sources.llm.calls import Account, spending
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.llm.replies import Reply
from weaklabel.sources.rows import Rows, cells_of
from weaklabel.sources.schema import DefinitionError
from weaklabel.votes.classes import ABSTAIN, Classes

Lines = Iterable[Sequence[int]] | None
Read = Callable[[Any, str], Lines]  # from an answer and its row's text, which only tagging has

_NUMBER = np.dtype("<i4")


class BoundSource(Source):
    """A source as one task sees it. ``ask`` gives its answers on some rows, and ``read`` the marks in one of them."""

    def __init__(
        self,
        source: Source,
        read: Read,
        *,
        ask: Callable[[Rows], Any] | None = None,
        column: str | None = None,
        exhaustive: bool | None = None,
    ) -> None:
        self.source, self.read, self.ask, self.column = source, read, ask, column
        self.name, self.version = source.name, source.version
        self.batch_size, self.concurrency = source.batch_size, source.concurrency
        self.exhaustive = bool(source.exhaustive) if exhaustive is None else exhaustive
        self.columns = source.columns and tuple(dict.fromkeys([*source.columns, *filter(None, [column])]))
        self._runs_on = source._runs_on  # type: ignore[misc]

    def vote(self, rows: Rows, classes: Classes) -> Any:
        return self.source.vote(rows, classes) if self.ask is None else self.ask(rows), self._texts(rows)

    def definition(self) -> Any:
        return "marks", self.column, self.exhaustive, self.source.definition()

    def _texts(self, rows: Rows) -> list[str]:
        return [""] * len(rows) if self.column is None else cells_of(rows, self.column)

    def _load_model(self) -> None:
        self.source._load_model()

    def _share(self, rows: Rows) -> None:
        self.source._share(rows)

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Answers:
        if isinstance(self.source, FunctionSource) and not self.batch_size:
            return self._coded(self.source._each(rows, keep_going), self._texts(rows))
        return super()._outcome(rows, classes, keep_going)

    def _read(self, answers: Any, rows: int, classes: Classes) -> Answers:
        check_one_a_row(answers[0], rows, self.name)
        return self._coded(*answers)

    def _coded(self, answers: Iterable[Any], texts: list[str]) -> Answers:
        codes, cause, known = np.full(len(texts), ABSTAIN, object), None, dict[Any, Any]()
        for at, (answer, text) in enumerate(zip(answers, texts, strict=False)):
            if answer is None:
                continue
            repeats = not text and _is_names(answer)  # a column of labels has few distinct cells
            try:
                if isinstance(answer, Exception):
                    raise answer
                codes[at] = known[answer] if repeats and answer in known else packed(self.read(answer, text))
            except (Exception, SystemExit) as error:  # a generator runs the user's code only as it is read
                codes[at], cause = FAILED, cause or as_failure(error)
            else:
                known |= {answer: codes[at]} if repeats else {}
        return codes, cause


class BoundRule(BoundSource):
    """``find`` gives the marks of a whole batch, each after its row, so no Python runs for each row."""

    def __init__(self, source: Source, find: Callable[[Rows], np.ndarray]) -> None:
        super().__init__(source, lambda marks, _: marks)
        self.find = find
        self._runs_on = "threads"  # type: ignore[misc]

    def vote(self, rows: Rows, classes: Classes) -> Any:
        found = self.find(rows)
        return np.split(found[:, 1:], np.searchsorted(found[:, 0], np.arange(1, len(rows)))), self._texts(rows)


class BoundPrompt(BoundSource):
    """``understand`` gives the marks in a reply, or None if it is unreadable, and the items that it left out."""

    source: PromptSource

    def __init__(
        self, source: PromptSource, understand: Callable[[Reply, str], tuple[Lines, list[str]]], column: str | None
    ) -> None:
        super().__init__(source, lambda marks, _: marks, column=column)
        self.understand = understand

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Answers:
        texts = self._texts(rows)
        with spending() as account:
            replies, failures = self.source.replies(rows, keep_going)
            marks = {at: self._marks(reply, texts[at], account) for at, reply in replies.items()}
        return self._coded([failures.get(at) or marks.get(at) for at in range(len(rows))], texts)

    def _marks(self, reply: Reply, text: str, account: Account) -> Lines:
        marks, left_out = (None, []) if reply.refused else self.understand(reply, text)
        if marks is None:
            account.add_unread(self.name, reply)
        elif left_out:
            account.unfound[self.name].update(left_out)
        return marks


def _is_names(answer: Any) -> bool:
    return type(answer) is str or (type(answer) is tuple and all(type(name) is str for name in answer))


def packed(marks: Lines) -> bytes | int:
    return ABSTAIN if marks is None else np.fromiter(chain.from_iterable(marks), _NUMBER).tobytes()


def unfit(source: Source, task: str, remedy: str, *place: str | int) -> DefinitionError:
    return DefinitionError(f'Source {source.name!r} does not fit task = "{task}": {remedy}', place)


@dataclass(frozen=True)
class AnnotatingJob(Job):
    """``width`` is the number of integers in a mark. A part's keys are ``position << 32 | row`` for each row read."""

    def run(self, rows: Rows, start: int) -> Part:
        read, marks, slow, failures = [np.empty(0, np.int64)], [], {}, dict[str, Failures]()
        for position, source in self.sources.items():
            try:
                if isinstance(source, BoundRule):
                    marks.append((position, source.find(rows)))
                    continue
            except Exception:
                pass
            slow[position] = source
        job = Job(slow, self.classes, self.width, self.keep_going, self.first_row, self.cache, self.cache_keys)
        for position, codes in job._codes(rows, start, failures):
            at = np.flatnonzero([isinstance(code, bytes) for code in codes])
            numbers = np.frombuffer(b"".join(codes[at]), _NUMBER).reshape(-1, self.width)
            counts = np.fromiter(map(len, codes[at]), np.int64, len(at)) // (self.width * _NUMBER.itemsize)
            marks.append((position, np.column_stack([np.repeat(at, counts), numbers])))
            if slow[position].exhaustive:
                read.append(position << 32 | at + start)
        for _, found in marks:
            found[:, 0] += start
        return Part(len(rows), np.concatenate(read), [], failures, marks)
