"""Read a chat server's HTTP response as a reply, or as a fault of some kind.

Servers that call themselves OpenAI-compatible differ in how they refuse and fail, so nothing is assumed to be present.
"""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from weaklabel.sources.llm.replies import Reply, Token

_REFUSED_FINISH = re.compile(r"content_filter|refusal|safety|prohibited|blocklist|recitation|spii|sensitive")
_FAILED_FINISH = re.compile(r"error|abort|cancel|insufficient|timeout")
_NORMAL_FINISHES = ("stop", "eos", "end_turn", "tool_calls")
_CUT_FINISH = re.compile(r"length|max_tokens|repetition")
_REFUSAL = re.compile(
    r"content.?(filter|polic|management|exists risk|violat)|invalid_prompt|flagged|prohibited_content|"
    r"usage (polic|guideline)|data_inspection|safety (system|filter)"
)
_BLOCKED = re.compile(r"block_?reason")  # Gemini gives a prompt that it blocks no choices
_ABOUT_THE_ACCOUNT = re.compile(r"\b(account|access|organi[sz]ation|key)\b.{0,40}(terminat|suspend|deactivat|flagged)")
_NO_CREDIT = re.compile(r"insufficient.(quota|balance|credit)|billing.(hard|not)|credit balance|perday")
_BAD_KEY = re.compile(r"(valid|incorrect|missing) (api.?key|authori[sz]ation)|api.?key.(not valid|invalid|expired)")
_UNKNOWN_MODEL = re.compile(r"(valid|unknown) model|model.*not.(found|exist)")
_RETRY_DELAY = re.compile(r'"retrydelay": "(\d+(?:\.\d+)?)s"')  # Gemini's, in the body


class Cause(Enum):
    """Why a call brought no reply. That decides whether to try again, to fail the row, or to stop the run."""

    REJECTED = auto()  # this request would be rejected again
    UNAVAILABLE = auto()
    TIMEOUT = auto()
    UNREACHABLE = auto()
    RATE_LIMIT = auto()
    NOT_CHAT = auto()  # what answered is no chat server
    KEY = auto()
    MODEL = auto()
    FORBIDDEN = auto()


@dataclass
class Fault(Exception):
    """A call that brought no reply."""

    cause: Cause
    message: str
    wait: float | None = None  # seconds, as the headers ask
    least_wait: float = 0.0  # as the body hints
    status: int | None = None  # if the message is the server's own


def read_response(status: int, headers: Mapping[str, str], content: bytes) -> tuple[Reply, dict[str, Any]]:
    """The reply, which may be a refusal, and the server's count of tokens. Raises ``Fault``."""
    if 300 <= status < 400:
        raise Fault(Cause.FORBIDDEN, f"it redirects to {headers.get('location')}; put that in base_url")
    try:
        body = _first(json.loads(content))  # Gemini wraps its errors in a list
    except (ValueError, RecursionError):
        if status < 300 and "json" in headers.get("content-type", ""):
            raise Fault(Cause.UNAVAILABLE, "The server's reply is not valid JSON.", _wait(headers)) from None
        body = {"message": content.decode(errors="replace")}
    choice = _first(body.get("choices"))
    error = body.get("error") or choice.get("error")
    if status < 300 and not error:
        if not choice and _BLOCKED.search(json.dumps(body).lower()):
            return Reply("", refused=True), {}
        return _reply(choice, _wait(headers)), _first(body.get("usage"))
    error = error or body
    error = error if isinstance(error, dict) else {"message": error}
    if status < 300:  # a gateway reports its provider's failure this way
        code = str(error.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else _status_of(error)
    said = json.dumps(error).lower()
    cause = _cause(status, said)
    if cause in (Cause.REJECTED, Cause.FORBIDDEN) and _REFUSAL.search(said) and not _ABOUT_THE_ACCOUNT.search(said):
        return Reply("", refused=True), {}
    hint = _RETRY_DELAY.search(said)
    message = str(error.get("message") or error.get("detail") or json.dumps(error))
    raise Fault(cause, message, _wait(headers), float(hint[1]) if hint else 0.0, status)


def _first(value: Any) -> dict[str, Any]:
    """An object, or the first of a list of them. Anything else counts as an empty one."""
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def _status_of(error: dict[str, Any]) -> int:
    """The status that an error without one would usually have."""
    said = json.dumps(error).lower()
    if re.search(r"rate.?limit|resource_exhausted", said):
        return 429
    is_the_requests = re.search(r"invalid|context.length", said) or _REFUSAL.search(said) or _UNKNOWN_MODEL.search(said)
    return 400 if is_the_requests else 502


def _cause(status: int, said: str) -> Cause:
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
        return Cause.KEY
    if status in (402, 403, 405) or _NO_CREDIT.search(said):
        return Cause.FORBIDDEN
    if status == 404 or (status == 400 and _UNKNOWN_MODEL.search(said)):
        return Cause.MODEL
    if status == 429:
        return Cause.RATE_LIMIT
    return Cause.UNAVAILABLE if status in (408, 409) or status >= 500 else Cause.REJECTED


def _wait(headers: Mapping[str, str]) -> float | None:
    """Retry-After holds seconds or a date. OpenAI and Azure also send milliseconds."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _reply(choice: dict[str, Any], wait: float | None) -> Reply:
    """Raises ``Fault`` for a generation that broke off, which must not be kept as the model's answer."""
    finish, message = str(choice.get("finish_reason") or "").lower(), _first(choice.get("message"))
    content = message.get("content")
    parts = [_first(part) for part in content] if isinstance(content, list) else [{"type": "text", "text": content}]
    # Reasoning comes in parts of other types, or in a field beside the content.
    text = "".join(str(part.get("text") or "") for part in parts if part.get("type") == "text")
    refusal = message.get("refusal") or next((part["refusal"] for part in parts if part.get("refusal")), None)
    if refusal or _REFUSED_FINISH.search(finish):
        return Reply(str(refusal or text), refused=True)
    if not message and not finish:
        raise Fault(Cause.NOT_CHAT, "The server's reply is no chat completion. Does base_url lack its /v1?", wait)
    cut = bool(_CUT_FINISH.search(finish))
    if _FAILED_FINISH.search(finish) or not (text or cut or finish in _NORMAL_FINISHES):
        raise Fault(Cause.UNAVAILABLE, f"The server did not finish its reply (finish_reason: {finish or None}).", wait)
    return Reply(text, _tokens(choice), cut=cut)


def _tokens(choice: dict[str, Any]) -> list[Token]:
    """None at all, unless every one is a text with a log probability."""
    try:
        tokens = [
            (entry["token"], {each["token"]: each["logprob"] for each in [*(entry.get("top_logprobs") or ()), entry]})
            for entry in choice["logprobs"]["content"]
        ]
        pairs = [pair for _, alternatives in tokens for pair in alternatives.items()]
        return tokens if all(isinstance(token, str) and logprob <= 1e-3 for token, logprob in pairs) else []
    except (AttributeError, KeyError, TypeError):
        return []
