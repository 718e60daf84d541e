"""One model on one chat server: its key, the request that it is sent, retries, and when to give up."""

import hashlib
import json
import os
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from weaklabel.errors import WeaklabelError, require
from weaklabel.sources.llm.calls import Account
from weaklabel.sources.llm.replies import Constraint, Reply, json_in
from weaklabel.sources.llm.responses import Cause, Fault, read_response

KEY_VARIABLE = "OPENAI_API_KEY"
Messages = list[dict[str, str]]

_OPENAI = "https://api.openai.com/v1"
# Parameters that are sent unless the server objects, each with the words by which an objection is known.
_OPTIONAL = {
    "logprobs": re.compile(r"(?i)log.?prob"),
    "temperature": re.compile(r"(?i)temperature"),
    "response_format": re.compile(r"(?i)response.?format|\bformat\b|json|schema|grammar|structured.?output"),
}
_OBJECTIONS = (400, 403, 404, 422, 500, 501)
_ALTERNATIVES = 5  # for each token; some servers allow no more
_SHAPING_OPTIONS = re.compile(r"stop|logit_bias|tools|grammar|json_schema|structured_outputs|guided_\w+")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_FAILURES_IN_A_ROW = 10  # by then the fault is not the rows'
_WASTED_REPLIES = 5
_LONGEST_PAUSE = 120  # seconds
_SHORTEST_SECRET = 8  # local servers take any word for a key, and that word may be an answer
_SHOWN_CHARACTERS = 300
# The client reads the last of these back from its own request.
_HARMLESS_HEADERS = {"accept", "accept-encoding", "content-length", "content-type", "x-stainless-raw-response"}


class RowFailure(WeaklabelError):
    """The server gave no reply on one row, and may on others. Any other error stops the run."""


class PassingFailure(RowFailure):
    """A failure that may be the server's, and so pass."""


class NotAsked(Exception):
    """The cap is reached, or the run is stopping."""


@dataclass
class Server:
    """A prompt's server, for the length of one run. Threads share it."""

    name: str  # the source's
    model: str
    base_url: str | None
    key_variable: str | None
    options: dict[str, Any]
    timeout: float
    retries: int
    account: Account
    stopped: bool = False
    has_answered: bool = False
    answered_question: Messages | None = None  # one that is known to get a reply, in this run or an earlier one
    failed: dict[bytes, RowFailure] = field(default_factory=dict)  # questions that this run will not ask again
    _unwanted: frozenset[str] = frozenset()  # optional parameters
    _failures_in_a_row: int = 0
    _replies: int = 0
    _wasted_replies: int = 0
    _paused_until: float = 0.0

    def key_of(self, messages: Messages) -> bytes:
        """The question's key in the cache. It does not depend on the source's name, classes or mapping."""
        question = [self._address, self.model, messages, self.options]
        return hashlib.sha256(json.dumps(question, sort_keys=True).encode()).digest()

    def ask(self, messages: Messages, constraint: Constraint | None) -> Reply:
        """Buy a reply. Raises ``RowFailure``, ``NotAsked``, or a ``WeaklabelError`` that ends the run."""
        optional, dropped = self._optional_parameters(constraint), set()
        attempt = 0
        while True:
            try:
                reply = self._call(messages, {key: value for some in optional.values() for key, value in some.items()})
                break
            except Fault as fault:
                blamed = self._blamed(fault, list(optional))
                if blamed:
                    del optional[blamed]
                    dropped.add(blamed)
                else:
                    self._wait_or_raise(fault, attempt)
                    attempt += 1
        self._failures_in_a_row = 0
        if not reply.refused:
            self._unwanted |= dropped
            self.has_answered, self.answered_question = True, messages
        # Some servers ignore a constraint, and their replies serve for any classes.
        value = json_in(reply.answer)
        if constraint and "response_format" in optional and isinstance(value, dict) and constraint.field in value:
            return reply._replace(constraint=constraint)
        return reply

    def count_reply(self, wasted: bool) -> None:
        """Stop the run once most replies reach the limit of tokens before their answer. Raising it buys all anew."""
        self._replies += 1
        self._wasted_replies += wasted
        if wasted and self._wasted_replies >= max(_WASTED_REPLIES, self._replies / 2):
            raise self.stop(
                f"{self._wasted_replies} of its {self._replies} replies reached {self.token_limit} before they gave "
                "an answer. Raise that limit: a model that reasons may need thousands of tokens."
            )

    @property
    def is_proven(self) -> bool:
        """Whether some reply was of use, so that calls may be made several at a time."""
        return self._replies > self._wasted_replies and self.has_answered

    @property
    def token_limit(self) -> str:
        """The limit on a reply's length, in words."""
        limits = [f"{name} = {self.options[name]}" for name in _TOKEN_LIMITS if name in self.options]
        return limits[0] if limits else "the server's limit of tokens (max_tokens)"

    def stop(self, cause: str) -> WeaklabelError:
        """End this server's calls, and return the error to raise."""
        self.stopped = True
        host = urlsplit(self._address or _OPENAI).netloc.rpartition("@")[2]
        return WeaklabelError(self._masked(f"Source {self.name!r} stopped calling {host}: {cause}"))

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    def _optional_parameters(self, constraint: Constraint | None) -> dict[str, dict[str, Any]]:
        optional: dict[str, dict[str, Any]] = {
            "logprobs": {"logprobs": True, "top_logprobs": _ALTERNATIVES},
            "temperature": {"temperature": 0},
        }
        if constraint is not None and constraint.field != "answer":
            del optional["logprobs"]  # a list's votes are never soft
        if constraint is not None and self._leaves_room_for(constraint):
            schema = {"name": constraint.field, "strict": True, "schema": constraint.schema}
            optional["response_format"] = {"response_format": {"type": "json_schema", "json_schema": schema}}
        return {name: some for name, some in optional.items() if name not in {*self._unwanted, *self.options}}

    def _leaves_room_for(self, constraint: Constraint) -> bool:
        """Whether the user's options leave the reply's form to us."""
        limits = [self.options.get(name) for name in _TOKEN_LIMITS]
        is_short = any(isinstance(limit, int | float) and 0 < limit < constraint.tokens_needed for limit in limits)
        return not is_short and not any(map(_SHAPING_OPTIONS.fullmatch, self.options))

    def _blamed(self, fault: Fault, optional: list[str]) -> str | None:
        """The optional parameter to try the call without."""
        if fault.status in _OBJECTIONS and fault.cause is not Cause.KEY:
            for name in optional:
                if _OPTIONAL[name].search(fault.message):
                    return name
        # Not every server says what it objects to.
        is_suspect = fault.cause is Cause.REJECTED and not self.has_answered and "response_format" in optional
        return "response_format" if is_suspect else None

    def _call(self, messages: Messages, parameters: dict[str, Any]) -> Reply:
        openai, client = require("openai", "llm"), self._client
        self._sleep_until(lambda: self._paused_until)
        if self.stopped or not self.account.take_call():
            raise NotAsked
        create = client.chat.completions.with_raw_response.create
        try:
            response = create(model=self.model, messages=messages, extra_body=parameters | self.options).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            raise Fault(Cause.TIMEOUT, f"There was no reply within its timeout of {self.timeout:g} seconds.") from None
        except openai.APIConnectionError as error:
            raise Fault(Cause.UNREACHABLE, str(error.__cause__)) from None
        reply, usage = read_response(response.status_code, response.headers, response.content)
        self.account.add_reply(usage)
        masked = self._masked(reply.text)
        return reply if masked == reply.text else reply._replace(text=masked, tokens=())

    def _wait_or_raise(self, fault: Fault, attempt: int) -> None:
        """Wait until the call may be made again, if it may."""
        retries = {
            Cause.UNAVAILABLE: self.retries,
            Cause.UNREACHABLE: self.retries,
            Cause.RATE_LIMIT: self.retries,
            Cause.TIMEOUT: min(1, self.retries),  # each try is slow, and may be billed
        }
        # Rate limits go by the minute, so five pauses must outlast one.
        backoff = min(2 * 2**attempt, 60) if fault.cause is Cause.RATE_LIMIT else min(0.5 * 2**attempt, 8)
        pause = max(fault.least_wait, backoff * random.uniform(1, 1.25)) if fault.wait is None else fault.wait
        if attempt >= retries.get(fault.cause, 0) or pause > _LONGEST_PAUSE:
            raise self._error(fault) from None
        until = time.monotonic() + pause
        if fault.cause is Cause.RATE_LIMIT or fault.wait is not None:  # it holds for the other calls too
            self._paused_until = max(self._paused_until, until)
        self._sleep_until(lambda: until)

    def _sleep_until(self, moment: Callable[[], float]) -> None:
        while not self.stopped and self.account.left != 0 and time.monotonic() < moment():
            time.sleep(min(max(0, moment() - time.monotonic()), 0.2))

    def _error(self, fault: Fault) -> WeaklabelError:
        said = self._masked(fault.message)[:_SHOWN_CHARACTERS]
        said = f"{fault.status}: {said}" if fault.status else said
        if fault.cause is Cause.KEY:  # its message may quote part of the key
            return self.stop(f"it rejects the key in {self._key_name}." if self._secret else self._key_advice)
        if fault.cause is Cause.MODEL:
            return self.stop(f"it does not know the model {self.model!r}, or base_url is wrong ({said}).")
        if fault.cause is Cause.UNREACHABLE:
            return self.stop(f"it cannot be reached ({said}). Check base_url, and that it runs.")
        if fault.cause in (Cause.FORBIDDEN, Cause.RATE_LIMIT):
            return self.stop(f"it refuses to go on ({said}). The answers so far are kept.")
        said = f"The server answered {said}" if fault.status else said
        # Rows that are too long are all that is left to ask on a second run, and say nothing against the others.
        if fault.cause is not Cause.REJECTED or self.answered_question is None:
            self._failures_in_a_row += 1
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            return self.stop(f"{_FAILURES_IN_A_ROW} rows in a row have failed. {said}")
        return RowFailure(said) if fault.cause is Cause.REJECTED else PassingFailure(said)

    @cached_property
    def _address(self) -> str:
        return (self.base_url or os.environ.get("OPENAI_BASE_URL") or "").rstrip("/")

    @cached_property
    def _is_default(self) -> bool:
        """Whether this is the server that the OPENAI_ variables of the environment are meant for."""
        default = (os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
        return self._address in ("", default)

    @property
    def _key_name(self) -> str | None:
        return self.key_variable or (KEY_VARIABLE if self._is_default else None)

    @cached_property
    def _secret(self) -> str:
        return os.environ.get(self._key_name, "").strip() if self._key_name else ""

    @property
    def _key_advice(self) -> str:
        if self._key_name:
            return f"it needs a key. Set the environment variable {self._key_name}."
        return (
            'it needs a key. Name the environment variable that holds it, as in api_key_env = "MY_KEY". '
            f"Unless it is named, {KEY_VARIABLE} goes only to OPENAI_BASE_URL, or else to OpenAI."
        )

    @cached_property
    def _client(self) -> Any:
        """The official client, without its retries: it cannot tell a spent quota from a rate limit."""
        needs_key = not self._address or self.key_variable not in (None, KEY_VARIABLE)
        if needs_key and not self._secret:
            raise WeaklabelError(f"Source {self.name!r} needs a key. Set the environment variable {self._key_name}.")
        if not re.fullmatch(r"[ -~]*", self._secret):
            raise WeaklabelError(f"{self._key_name} holds a character that no key has. Copy the key again.")
        openai = require("openai", "llm")
        hooks = {"request": [] if self._is_default else [self._replace_headers]}
        return openai.OpenAI(
            api_key=self._secret or "none",  # the client insists on one, and local servers ignore it
            base_url=self._address or _OPENAI,
            timeout=self.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(event_hooks=hooks, follow_redirects=False),
        )

    def _replace_headers(self, request: Any) -> None:
        """The client adds an organisation, a project and custom headers from the environment, for any server."""
        for name in set(request.headers) - _HARMLESS_HEADERS:
            del request.headers[name]
        request.headers["Host"] = request.url.netloc.decode()
        request.headers["Authorization"] = f"Bearer {self._secret or 'none'}"
        request.headers["User-Agent"] = "weaklabel"

    def _masked(self, text: str) -> str:
        return text.replace(self._secret, "[key]") if len(self._secret) >= _SHORTEST_SECRET else text
