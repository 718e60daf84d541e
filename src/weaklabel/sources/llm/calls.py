"""Paid calls to a chat server: counted, capped, and kept so that none is made twice.

The official client does the retrying. Every request that it sends passes ``Server._before``, so retries count too.
"""

import hashlib
import json
import os
import re
import threading
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from weaklabel.errors import WeaklabelError, require, warn
from weaklabel.sources.llm.replies import Reply
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.cache import open_cache

KEY_VARIABLE = "OPENAI_API_KEY"
Messages = list[dict[str, str]]

_SCOPE = b"reply"
# Asked for unless the server objects, as reasoning models do. Some servers allow no more than five alternatives.
_WISHES: dict[str, dict[str, Any]] = {
    "logprobs": {"logprobs": True, "top_logprobs": 5},
    "temperature": {"temperature": 0},
}
_UNKNOWN_MODEL = re.compile(r"(?i)(valid|unknown) model|model.*not (found|exist)")
_FAILURES_IN_A_ROW = 10  # by then the fault is not the rows'
_LONGEST_PAUSE = 120  # seconds; the client gives up on a longer Retry-After
_SHOWN_CHARACTERS = 60
_SHORTEST_SECRET = 8  # local servers take any word for a key, and that word may be an answer


class RowFailure(WeaklabelError):
    """The server gave no reply on one row, and may on others. Any other error stops the run."""


class NotAsked(Exception):
    """The cap is reached, or the run is stopping."""


@dataclass
class Account:
    """What one run has spent on all its prompts, and the rows on which each has no vote."""

    max_calls: int | None = None
    cache: Path | None = None
    on_change: Callable[["Account"], object] = lambda account: None
    calls: int = 0
    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    unread: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # rows, by source and reply
    unasked: Counter[str] = field(default_factory=Counter)
    unfound: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # mentions, by source
    servers: dict[object, "Server"] = field(default_factory=dict)  # by source
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def left(self) -> int | None:
        return None if self.max_calls is None else self.max_calls - self.calls

    def take_call(self) -> bool:
        with self._lock:
            allowed = self.left != 0
            self.calls += allowed
        self.on_change(self)
        return allowed

    def add_reply(self, usage: Any) -> None:
        with self._lock:
            self.replies += 1
            self.input_tokens += getattr(usage, "prompt_tokens", None) or 0
            self.output_tokens += getattr(usage, "completion_tokens", None) or 0

    def add_unread(self, name: str, reply: Reply) -> None:
        shown = repr(reply.text.strip()[:_SHOWN_CHARACTERS]) if reply.text.strip() else "an empty reply"
        self.unread[name]["a refusal" if reply.refused else shown + " cut short by max_tokens" * reply.cut] += 1

    @contextmanager
    def limited_to(self, calls: int) -> Iterator[None]:
        """Spend at most this much of what is left. The rows are met again later, so none is counted here."""
        cap, counted = self.max_calls, (self.unread, self.unfound, self.unasked)
        self.max_calls = self.calls + (calls if self.left is None else min(calls, self.left))
        self.unread, self.unfound, self.unasked = defaultdict(Counter), defaultdict(Counter), Counter()
        try:
            yield
        finally:
            self.max_calls, (self.unread, self.unfound, self.unasked) = cap, counted

    def __str__(self) -> str:
        calls = f"{self.calls:,} call{'s' * (self.calls != 1)}"
        return f"{calls}, {self.input_tokens:,} tokens in and {self.output_tokens:,} out"

    def warnings(self) -> Iterator[str]:
        for name, replies in self.unread.items():
            shown = ", ".join(f"{reply} ({rows:,})" for reply, rows in replies.most_common(3))
            yield (
                f"Source {name!r} gave an unreadable answer or a refusal on {replies.total():,} rows, and abstains "
                f"there. Most often: {shown}. Adding an answer to its mapping costs no calls."
            )
        for name, items in self.unfound.items():
            shown = ", ".join(f"{item!r} ({count:,})" for item, count in items.most_common(3))
            yield (
                f"Source {name!r} listed {items.total():,} items that are no class or are not in their text, and those "
                f"are left out. Most often: {shown}. Adding a name to its mapping costs no calls."
            )
        lost = f" Of those calls, {self.calls - self.replies:,} brought no reply." * (self.calls > self.replies)
        for name, rows in (+self.unasked).items():
            yield (
                f"Source {name!r} was not asked about {rows:,} rows, under this run's cap of {self.max_calls:,} calls "
                f"(--max-calls), and abstains there.{lost}"
            )


_account: ContextVar[Account | None] = ContextVar("account", default=None)


@contextmanager
def spending(max_calls: int | None = None, cache: PathLike | None = None) -> Iterator[Account]:
    """The account of the prompts applied within the block. The outermost block owns it, and warns as it ends.

    The first cap that a block names holds for the whole account.
    """
    if max_calls is not None and (type(max_calls) is not int or max_calls < 0):
        raise WeaklabelError(f"max_calls must be a whole number, 0 or more; got {max_calls!r}.")
    if (account := _account.get()) is not None:
        if account.max_calls is None and max_calls is not None:
            account.max_calls = account.calls + max_calls
        yield account
        return
    token = _account.set(account := Account(max_calls, None if cache is None else Path(cache).absolute()))
    try:
        yield account
    finally:
        _account.reset(token)
        for server in account.servers.values():
            server.close()
        for message in account.warnings():  # after an error too, since they may say why there are no votes
            warn(message)


class KeptReplies:
    """Replies by question, in the run's cache or else in the user's own, which is read in either case."""

    def __init__(self, cache: Path | None) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._own = Path(home, "weaklabel", "replies.sqlite")
        self._path = cache or self._own
        if cache is None:
            with self._explained():
                self._own.parent.mkdir(mode=0o700, parents=True, exist_ok=True)

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Reply]:
        keys = set(keys)
        with open_cache(self._path) as cache:
            found = cache.get(keys, _SCOPE)
            if self._path != self._own and len(found) < len(keys) and os.path.isfile(self._own):
                with open_cache(self._own) as own:
                    earlier = own.get(keys - found.keys(), _SCOPE)
                cache.put(earlier, _SCOPE)
                found |= earlier
        return {key: Reply(*json.loads(zlib.decompress(value))) for key, value in found.items()}

    def get_or_buy(self, key: bytes, buy: Callable[[], Reply]) -> Reply:
        """Another process that wants the same reply waits for it. A killed one's lock goes with it."""
        claim = Path(f"{self._path}.{key.hex()[:16]}.lock")
        with self._explained():
            (lock := FileLock(claim)).acquire()
        try:
            if (reply := self.get([key]).get(key)) is None:
                reply = buy()
                with open_cache(self._path) as cache:
                    cache.put({key: zlib.compress(json.dumps(reply).encode())}, _SCOPE)
            return reply
        finally:
            lock.release()
            with suppress(OSError):
                claim.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WeaklabelError(f"Paid answers cannot be kept in {self._path} ({error}). Name a --cache.") from error


@dataclass
class Server:
    """One model on one server, for the length of one run. Threads share it."""

    name: str  # the source's
    model: str
    base_url: str | None
    key_variable: str
    options: dict[str, Any]
    timeout: float
    retries: int
    account: Account
    stopped: bool = False
    has_answered: bool = False
    failed: dict[bytes, RowFailure] = field(default_factory=dict)  # questions that this run will not ask again
    _dropped: frozenset[str] = frozenset()
    _failures: int = 0
    _paused_until: float = 0.0

    def key_of(self, messages: Messages) -> bytes:
        """Stands for all that decides the reply, and so not for the source's name, classes or mapping."""
        question = [self._address, self.model, messages, self.options]
        return hashlib.sha256(json.dumps(question, sort_keys=True).encode()).digest()

    def ask(self, messages: Messages) -> Reply:
        openai, client = require("openai", "llm"), self._client
        wishes = [wish for wish in _WISHES if wish not in self._dropped and wish not in self.options]
        body = {key: value for wish in wishes for key, value in _WISHES[wish].items()} | self.options
        try:
            completion = client.chat.completions.create(model=self.model, messages=messages, extra_body=body)
        except openai.APIStatusError as error:
            said = error.body.get("message") if isinstance(error.body, dict) else error.body
            status, said, code = error.status_code, str(said or error.message), error.code
        except openai.APITimeoutError:
            raise self._row_failure(f"There was no reply within its timeout of {self.timeout:g} seconds.") from None
        except openai.APIConnectionError as error:
            raise self._stop(f"it cannot be reached ({error.__cause__}). Check base_url, and that it runs.") from None
        except openai.OpenAIError:  # from _before
            raise NotAsked from None
        except ValueError:
            raise self._row_failure("The server's reply is not valid JSON.") from None
        else:
            return self._reply(completion)
        if status in (400, 403, 422) and (unwanted := {wish for wish in wishes if wish in said.lower()}):
            self._dropped |= unwanted
            return self.ask(messages)
        if code in ("content_filter", "content_policy_violation"):
            return Reply("", refused=True)
        raise self._failure(status, said)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _address(self) -> str:
        return (self.base_url or os.environ.get("OPENAI_BASE_URL") or "").rstrip("/")

    @cached_property
    def _secret(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    @cached_property
    def _client(self) -> Any:
        if not self._secret and (not self._address or self.key_variable != KEY_VARIABLE):
            raise WeaklabelError(f"Source {self.name!r} needs a key. Set the environment variable {self.key_variable}.")
        if not re.fullmatch(r"[ -~]*", self._secret):
            raise WeaklabelError(f"{self.key_variable} holds a character that no key has. Copy the key again.")
        openai = require("openai", "llm")
        return openai.OpenAI(
            api_key=self._secret or "none",  # the client insists on one, and local servers ignore it
            base_url=self._address or None,
            timeout=self.timeout,
            max_retries=self.retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._before], "response": [self._after]}),
        )

    def _before(self, request: Any) -> None:
        while not self.stopped and self.account.left != 0 and (pause := self._paused_until - time.monotonic()) > 0:
            time.sleep(min(pause, 0.2))
        if self.stopped or not self.account.take_call():
            raise require("openai", "llm").OpenAIError  # the one kind that the client does not retry

    def _after(self, response: Any) -> None:
        """The client makes only the refused call wait. A rate limit holds for the others too."""
        with suppress(ValueError):
            if 0 < (pause := float(response.headers.get("retry-after", ""))) <= _LONGEST_PAUSE:
                self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def _reply(self, completion: Any) -> Reply:
        """The client does not validate what it receives, so any part may be missing."""
        self.account.add_reply(getattr(completion, "usage", None))
        choice = (getattr(completion, "choices", None) or [None])[0]
        if (message := getattr(choice, "message", None)) is None:
            raise self._row_failure("The server's reply is no chat completion. Does base_url lack its /v1?")
        self.has_answered, self._failures = True, 0
        text = str(message.refusal or message.content or "")
        tokens = [
            (token.token, {option.token: option.logprob for option in [*(token.top_logprobs or ()), token]})
            for token in getattr(choice.logprobs, "content", None) or ()
        ]
        numbers = (logprob for _, options in tokens for logprob in options.values())
        usable = self._masked(text) == text and all(isinstance(n, int | float) and n <= 1e-3 for n in numbers)
        refused = bool(message.refusal) or choice.finish_reason == "content_filter"
        return Reply(self._masked(text), tokens if usable else [], refused, choice.finish_reason == "length")

    def _failure(self, status: int, said: str) -> WeaklabelError:
        said = f"{status}: {self._masked(said)[:300]}"
        if status == 401:  # its message may quote part of the key
            fault = "it rejects the key in" if self._secret else "it needs a key. Set"
            return self._stop(f"{fault} {self.key_variable} (401).")
        if status == 404 or (status == 400 and _UNKNOWN_MODEL.search(said)):
            return self._stop(f"it does not know the model {self.model!r}, or base_url is wrong ({said}).")
        if status in (402, 403, 405, 429):
            return self._stop(f"it refuses to go on ({said}). The answers so far are kept.")
        return self._row_failure(f"The server answered {said}")

    def _row_failure(self, cause: str) -> WeaklabelError:
        self._failures += 1
        if self._failures >= _FAILURES_IN_A_ROW:
            return self._stop(f"{_FAILURES_IN_A_ROW} rows in a row have failed. {cause}")
        return RowFailure(cause)

    def _stop(self, cause: str) -> WeaklabelError:
        self.stopped = True
        url = self._client.base_url
        return WeaklabelError(self._masked(f"Source {self.name!r} stopped calling {url.netloc.decode()}: {cause}"))

    def _masked(self, text: str) -> str:
        return text.replace(self._secret, "[key]") if len(self._secret) >= _SHORTEST_SECRET else text
