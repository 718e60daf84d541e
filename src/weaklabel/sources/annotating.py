"""Run any source for a task in which it may say several things about a row.

Each such thing is a line of a few integers: a class and whether it is present, or a start, an end and a class. A row's
code is the bytes of its lines, so failures, the vote cache and worker processes treat it like any other vote. No bytes
mean that the source read the row and found nothing, which differs from abstaining.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from weaklabel.sources.applying import Failures, Part, VotingJob
from weaklabel.sources.base import FAILED, Answers, Source, as_failure, check_one_a_row
from weaklabel.sources.functions import FunctionSource
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.llm.readers import ReplyReader
from weaklabel.sources.rows import Rows, cells_of
from weaklabel.sources.schema import DefinitionError
from weaklabel.votes.classes import ABSTAIN, Classes

Lines = Iterable[Sequence[int]] | None
ReadAnswer = Callable[[Any, str], Lines]  # from an answer and its row's text, which only tagging has

_NUMBER = np.dtype("<i4")


def as_given(lines: Lines, text: str) -> Lines:
    """Read an answer that is already in lines."""
    return lines


class BoundSource(Source):
    """A source as one task runs it. ``ask`` gives its answers on some rows, and ``read`` the lines in one of them."""

    def __init__(
        self,
        source: Source,
        read: ReadAnswer,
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
        return "marks", self.column, self.exhaustive, self.source.definition()  # users' caches are keyed on this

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
        codes, cause = np.full(len(texts), ABSTAIN, object), None
        seen: dict[Any, bytes | int] = {}  # a column of labels has few distinct cells
        for at, (answer, text) in enumerate(zip(answers, texts, strict=False)):
            if answer is None:
                continue
            may_repeat = not text and _is_names(answer)
            try:
                if isinstance(answer, Exception):
                    raise answer
                codes[at] = seen[answer] if may_repeat and answer in seen else _packed(self.read(answer, text))
            except (Exception, SystemExit) as error:  # a generator runs the user's code only as it is read
                codes[at], cause = FAILED, cause or as_failure(error)
                continue
            if may_repeat:
                seen[answer] = codes[at]
        return codes, cause


class BoundRule(BoundSource):
    """``find`` gives the lines of a whole batch, each after its row, so no Python runs for each row."""

    def __init__(self, source: Source, find: Callable[[Rows], np.ndarray]) -> None:
        super().__init__(source, as_given)
        self.find = find
        self._runs_on = "threads"  # type: ignore[misc]

    def vote(self, rows: Rows, classes: Classes) -> Any:
        found = self.find(rows)
        return np.split(found[:, 1:], np.searchsorted(found[:, 0], np.arange(1, len(rows)))), self._texts(rows)


class BoundPrompt(BoundSource):
    """A prompt, with the task's ``reader`` of its replies."""

    source: PromptSource

    def __init__(self, source: PromptSource, reader: ReplyReader, column: str | None) -> None:
        super().__init__(source, as_given, column=column)
        self.reader = reader

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Answers:
        texts = self._texts(rows)
        votes, failures = self.source._ask(rows, self.reader, keep_going, texts)
        return self._coded([failures.get(at) or votes.get(at) for at in range(len(rows))], texts)


def _is_names(answer: Any) -> bool:
    return type(answer) is str or (type(answer) is tuple and all(type(name) is str for name in answer))


def _packed(lines: Lines) -> bytes | int:
    return ABSTAIN if lines is None else np.fromiter(chain.from_iterable(lines), _NUMBER).tobytes()


def unfit(source: Source, task: str, remedy: str, *place: str | int) -> DefinitionError:
    return DefinitionError(f'Source {source.name!r} does not fit task = "{task}": {remedy}', place)


@dataclass(frozen=True)
class AnnotatingJob(VotingJob):
    """``width`` is the number of integers in a line. A part's keys are ``position << 32 | row`` for each row read."""

    def run(self, rows: Rows, start: int) -> Part:
        found, others = self._found_at_once(rows)
        read, failures = [np.empty(0, np.int64)], dict[str, Failures]()
        job = VotingJob(others, self.classes, self.width, self.keep_going, self.first_row, self.cache, self.cache_keys)
        for position, codes in job._codes(rows, start, failures):
            answered = np.flatnonzero([isinstance(code, bytes) for code in codes])
            lines = np.frombuffer(b"".join(codes[answered]), _NUMBER).reshape(-1, self.width)
            sizes = np.fromiter(map(len, codes[answered]), np.int64, len(answered))
            line_rows = np.repeat(answered, sizes // (self.width * _NUMBER.itemsize))
            found.append((position, np.column_stack([line_rows, lines])))
            if others[position].exhaustive:
                read.append(position << 32 | answered + start)
        for _, lines in found:
            lines[:, 0] += start
        return Part(len(rows), np.concatenate(read), [], failures, found)

    def _found_at_once(self, rows: Rows) -> tuple[list[tuple[int, np.ndarray]], dict[int, Source]]:
        """The rules' lines, and the other sources. A rule that fails is among those, so that its row is found."""
        found, others = [], {}
        for position, source in self.sources.items():
            if not isinstance(source, BoundRule):
                others[position] = source
                continue
            try:
                found.append((position, source.find(rows)))
            except Exception:
                others[position] = source
        return found, others
