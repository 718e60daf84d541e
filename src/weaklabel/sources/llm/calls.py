"""The account of one run's paid calls: their count, their cap, and the rows that got no vote for them."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weaklabel.errors import WeaklabelError, warn
from weaklabel.sources.llm.replies import Reply
from weaklabel.storage.atomic import PathLike

if TYPE_CHECKING:
    from weaklabel.sources.llm.server import Server

_SHOWN_CHARACTERS = 60
_SHOWN_REPLIES = 3
_REFUSAL, _EMPTY, _CUT = "a refusal", "an empty reply", " cut short by "


def _by_source() -> dict[str, Counter[str]]:
    return defaultdict(Counter)


@dataclass
class Account:
    """What one run has spent on all its prompts, and the rows on which each has no vote."""

    max_calls: int | None = None
    cache: Path | None = None
    on_change: Callable[["Account"], object] = lambda account: None
    failures_are_final: bool = False  # as in a stream, which never returns to a row; an outage then stops the run
    calls: int = 0
    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    unread: dict[str, Counter[str]] = field(default_factory=_by_source)  # replies that are no plain answer
    unfound: dict[str, Counter[str]] = field(default_factory=_by_source)  # mentions that were left out
    unasked: Counter[str] = field(default_factory=Counter)  # rows, by source
    servers: dict[object, "Server"] = field(default_factory=dict)  # by source
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def left(self) -> int | None:
        """The calls that the cap still allows, or None without a cap."""
        return None if self.max_calls is None else self.max_calls - self.calls

    def take_call(self) -> bool:
        """Count a call that is about to be made, unless the cap forbids it."""
        with self._lock:
            allowed = self.left != 0
            self.calls += allowed
        self.on_change(self)
        return allowed

    def add_reply(self, usage: Mapping[str, Any]) -> None:
        counts = {name: count for name, count in usage.items() if isinstance(count, int)}
        with self._lock:
            self.replies += 1
            self.input_tokens += counts.get("prompt_tokens", 0)
            self.output_tokens += counts.get("completion_tokens", 0)

    def add_unread(self, name: str, reply: Reply, token_limit: str) -> None:
        shown = repr(reply.answer[:_SHOWN_CHARACTERS]) if reply.answer else _EMPTY
        if reply.cut:
            shown += _CUT + token_limit
        self.unread[name][_REFUSAL if reply.refused else shown] += 1

    @contextmanager
    def limited_to(self, calls: int) -> Iterator[None]:
        """Spend at most this many of the calls left. The rows are met again later, so none is counted here."""
        cap, counted = self.max_calls, (self.unread, self.unfound, self.unasked)
        self.max_calls = self.calls + (calls if self.left is None else min(calls, self.left))
        self.unread, self.unfound, self.unasked = _by_source(), _by_source(), Counter()
        try:
            yield
        finally:
            self.max_calls = cap
            self.unread, self.unfound, self.unasked = counted

    def __str__(self) -> str:
        calls = "1 call" if self.calls == 1 else f"{self.calls:,} calls"
        return f"{calls}, {self.input_tokens:,} tokens in and {self.output_tokens:,} out"

    def warnings(self) -> Iterator[str]:
        """A sentence or two for each source and each reason that it lacks votes."""
        for name, replies in self.unread.items():
            commonest = replies.most_common(_SHOWN_REPLIES)
            shown = ", ".join(f"{reply} ({rows:,})" for reply, rows in commonest)
            yield (
                f"Source {name!r} gave no plain answer on {_rows(replies.total())}, and abstains there. "
                f"Most often: {shown}.{_advice(commonest[0][0])}"
            )
        for name, items in self.unfound.items():
            shown = ", ".join(f"{item!r} ({count:,})" for item, count in items.most_common(_SHOWN_REPLIES))
            yield (
                f"Source {name!r} listed mentions that are not in their text, or whose label is no class "
                f"({items.total():,} in all), and those are left out. Most often: {shown}."
            )
        lost = self.calls - self.replies
        for name, rows in (+self.unasked).items():
            message = (
                f"Source {name!r} was not asked about {_rows(rows)}, under this run's cap of {self.max_calls:,} calls "
                "(--max-calls), and abstains there."
            )
            yield f"{message} Of those calls, {lost:,} brought no reply." if lost else message


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _advice(commonest: str) -> str:
    if commonest in (_REFUSAL, _EMPTY):
        return ""
    if _CUT in commonest:
        return " Raise that limit, or ask for a shorter answer."
    return " Ask for the answer alone, or add it to the prompt's mapping, which costs no calls."


_account: ContextVar[Account | None] = ContextVar("account", default=None)


@contextmanager
def spending(max_calls: int | None = None, cache: PathLike | None = None) -> Iterator[Account]:
    """The account of the prompts applied within the block. The outermost block owns it, and warns as it ends.

    The first cap that a block names holds for the whole account.
    """
    if max_calls is not None and (type(max_calls) is not int or max_calls < 0):
        raise WeaklabelError(f"max_calls must be a whole number, 0 or more; got {max_calls!r}.")
    account = _account.get()
    if account is not None:
        if account.max_calls is None and max_calls is not None:
            account.max_calls = account.calls + max_calls
        yield account
        return
    account = Account(max_calls, None if cache is None else Path(cache).absolute())
    token = _account.set(account)
    try:
        yield account
    finally:
        _account.reset(token)
        for server in account.servers.values():
            server.close()
        for message in account.warnings():  # after an error too, since they may say why there are no votes
            warn(message)
