"""A language model as a source: a row becomes a question, and the reply a vote."""

import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field, field_validator, model_validator

from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.base import Answers, Source, check_name, class_code, read_answers
from weaklabel.sources.llm.calls import (
    KEY_VARIABLE,
    Account,
    KeptReplies,
    Messages,
    NotAsked,
    RowFailure,
    Server,
    spending,
)
from weaklabel.sources.llm.replies import Reply, ReplyReader, spelling
from weaklabel.sources.rows import Rows, arrow_text
from weaklabel.sources.schema import DefinitionError, _Table, parse
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ABSTAIN, Classes

# A column's name in braces, or a doubled brace. Braces around quotes are JSON, and stay as they are.
_FIELD = re.compile(r"""\{\{|\}\}|\{\s*([^{}"'\s][^{}"\n]*?)\s*\}""")


def _columns(template: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, _FIELD.findall(template))))


def cells_of(rows: Rows, column: str) -> list[str]:
    """As rules read them, so that 3 and 3.0 ask one question."""
    return arrow_text(rows, column).fill_null("").to_pylist()


class PromptTable(_Table):
    """No message here quotes base_url or api_key_env, into which a key may have been pasted."""

    name: str
    model: str = Field(min_length=1)
    template: str
    base_url: str | None = None
    api_key_env: str = KEY_VARIABLE
    system: str | None = None
    examples: list[tuple[Any, str]] = Field(default_factory=list)
    mapping: dict[Any, Any] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    concurrency: int = Field(4, ge=1, le=256)
    timeout: float = Field(120, gt=0, allow_inf_nan=False)
    retries: int = Field(5, ge=0)

    @field_validator("template")
    @classmethod
    def _template(cls, template: str) -> str:
        if not _columns(template):
            raise ValueError("no column is named, so every row would get one answer. Add one, as in {text}.")
        return template

    @field_validator("base_url")
    @classmethod
    def _base_url(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url := url.strip())
            if "@" in parts.netloc or parts.query:
                raise ValueError("the address is saved with the model, so it may hold no password or query.")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError('expected an address, such as "http://127.0.0.1:11434/v1".')
        return url

    @field_validator("api_key_env")
    @classmethod
    def _api_key_env(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("expected the name of an environment variable, in capitals, and not the key itself.")
        return name

    @field_validator("examples", mode="before")
    @classmethod
    def _examples(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple) or any(not isinstance(e, list | tuple) or len(e) != 2 for e in given):
            raise ValueError('expected pairs of a text and its answer, as in [["Win a phone", "spam"]].')
        return [(cells, str(answer)) for cells, answer in given]

    @field_validator("options")
    @classmethod
    def _options(cls, options: dict[str, Any]) -> dict[str, Any]:
        if taken := options.keys() & {"model", "messages", "stream", "n", "api_key"}:
            raise ValueError(f"{listing(sorted(taken))} cannot be set here.")
        try:
            return json.loads(json.dumps(options, allow_nan=False))
        except TypeError as error:
            raise ValueError(f"{error}.") from None

    @model_validator(mode="after")
    def _examples_fill_the_template(self) -> Self:
        columns = _columns(self.template)
        self.examples = [({columns[0]: e} if isinstance(e, str) else e, answer) for e, answer in self.examples]
        if any(not isinstance(cells, Mapping) or cells.keys() != set(columns) for cells, _ in self.examples):
            raise DefinitionError(f"each must begin with a table of {listing(columns)}.", ("examples",))
        return self


@stored(
    "prompt_source",
    "name model template base_url api_key_env system examples mapping options concurrency timeout retries columns",
)
class PromptSource(Source):
    """Asks a model on an OpenAI-compatible server about each row. Needs the ``llm`` extra.

    ``template`` names columns in braces. ``system`` and ``examples``, pairs of a text (or a dict of columns) and its
    answer, go before it. A class's name is an answer, and ``mapping`` turns others into classes, or into None.
    Any other reply abstains, and a warning counts those. Where the server gives log probabilities, the vote is soft.
    ``options`` are added to each request, as in ``{"max_tokens": 5}``. The key is read from the environment variable
    ``api_key_env``. ``concurrency`` calls are made at once; each has ``timeout`` seconds and up to ``retries`` retries.

    Each reply is saved as it arrives, in the run's ``cache`` or else in ``~/.cache/weaklabel``, and not bought again.
    """

    columns: tuple[str, ...]
    exhaustive = True
    _runs_on = "server"

    def __init__(
        self,
        name: str,
        model: str,
        template: str,
        *,
        base_url: str | None = None,
        api_key_env: str = KEY_VARIABLE,
        system: str | None = None,
        examples: Sequence[tuple[str | Mapping[str, Any], str]] = (),
        mapping: Mapping[Any, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        concurrency: int = 4,
        timeout: float = 120,
        retries: int = 5,
    ) -> None:
        given = {key: value for key, value in locals().items() if key != "self" and value is not None}
        try:
            table = parse(PromptTable, given)
        except DefinitionError as error:
            raise WeaklabelError(f"Source {name!r}: {error}") from None
        self.name, self.model, self.template, self.columns = check_name(name), model, template, _columns(template)
        self.base_url, self.api_key_env, self.options = table.base_url, api_key_env, table.options
        self.system, self.examples = system, [({k: str(v) for k, v in e.items()}, a) for e, a in table.examples]
        self.mapping = {str(answer): label for answer, label in table.mapping.items()}
        self.concurrency, self.timeout, self.retries = table.concurrency, table.timeout, table.retries

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """From a ``[[prompt]]`` of a rules file."""
        return cls(**dict(parse(PromptTable, table)))

    def check(self, classes: Classes) -> None:
        self._meanings(classes)

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        """Each row's probabilities, with NaN where it abstains."""
        proba, failures = self.ask(rows, classes, keep_going=False)
        if failures:
            raise failures[min(failures)]
        return proba

    def ask(self, rows: Rows, classes: Classes, keep_going: bool) -> tuple[np.ndarray, dict[int, RowFailure]]:
        """``vote``, and why each row failed that did."""
        with spending() as account:
            replies, failures = self.replies(rows, keep_going)
            return self._proba(replies, len(rows), classes, account), failures

    def replies(self, rows: Rows, keep_going: bool) -> tuple[dict[int, Reply], dict[int, RowFailure]]:
        """By position, the replies and why each row failed that did. Under a cap, the first rows are asked first."""
        if self.distrusted:
            raise WeaklabelError(
                f"Source {self.name!r} came from a file, and would send your rows and {self.api_key_env} to "
                f"{self.base_url or 'the default server'}. If you trust the file, load it with trust_code=True, or "
                "pass --trust-code to the command."
            )
        with spending() as account:
            server = self._server(account)
            questions = self._questions(rows)
            keys = {at: server.key_of(messages) for at, messages in questions.items()}
            replies = self._replies(server, {keys[at]: messages for at, messages in questions.items()}, keep_going)
            by_row = {at: replies.get(key) for at, key in keys.items()}
            read = {at: reply for at, reply in by_row.items() if isinstance(reply, Reply)}
            failures = {at: reply for at, reply in by_row.items() if isinstance(reply, RowFailure)}
            if keep_going or not failures:
                account.unasked[self.name] += len(by_row) - len(read) - len(failures)
            return read, failures

    @cached_property
    def distrusted(self) -> bool:
        """Not saved, since no file can vouch for itself."""
        return False

    def distrust(self) -> None:
        """``load`` calls this unless the user trusts the file."""
        self.distrusted = True

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Answers:
        """A row's failure is known to be its own, so nothing is halved and asked again."""
        proba, failures = self.ask(rows, classes, keep_going)

        def answer(row: np.ndarray) -> Any:
            if np.isnan(row[0]):
                return None
            return classes[row.argmax()] if row.max() == 1 else dict(zip(classes, row.tolist(), strict=True))

        return read_answers([failures.get(at) or answer(row) for at, row in enumerate(proba)], classes)

    def _server(self, account: Account) -> Server:
        settings = self.model, self.base_url, self.api_key_env, self.options, self.timeout, self.retries
        return account.servers.setdefault(self, Server(self.name, *settings, account))

    def _questions(self, rows: Rows) -> dict[int, Messages]:
        """By position, for the rows that are not blank."""
        opening = [{"role": "system", "content": self.system}] if self.system else []
        for cells, answer in self.examples:
            opening += [self._message(cells), {"role": "assistant", "content": answer}]
        return {
            at: [*opening, self._message(dict(zip(self.columns, texts, strict=True)))]
            for at, texts in enumerate(zip(*(cells_of(rows, column) for column in self.columns), strict=True))
            if any(text.strip() for text in texts)
        }

    def _message(self, cells: Mapping[str, str]) -> dict[str, str]:
        """One pass, so that braces within a cell are never read as a field."""
        text = _FIELD.sub(lambda found: cells[found[1]] if found[1] else found[0][0], self.template)
        return {"role": "user", "content": text}

    def _replies(self, server: Server, questions: dict[bytes, Messages], keep_going: bool) -> dict[bytes, Any]:
        """A reply or a failure for each question, but none for those that the cap left out."""
        kept, failed = KeptReplies(server.account.cache), server.failed
        replies: dict[bytes, Any] = {key: failed[key] for key in questions if key in failed} | kept.get(questions)

        def buy(key: bytes) -> None:
            try:
                if server.account.left != 0 and not server.stopped and (keep_going or not failed):
                    replies[key] = kept.get_or_buy(key, lambda: server.ask(questions[key]))
            except RowFailure as failure:
                replies[key] = failed[key] = failure
            except NotAsked:
                pass

        waiting = [key for key in questions if key not in replies][: server.account.left]
        while waiting and not server.has_answered:  # alone, so that a wrong key or model costs one call
            buy(waiting.pop(0))
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                list(pool.map(buy, waiting))
            except BaseException:
                server.stopped = True  # the calls in flight still end, and are saved
                raise
        return replies

    def _meanings(self, classes: Classes) -> dict[str, int]:
        """The class of each answer, the mapping's first."""
        meanings: dict[str, int] = {}
        for answer, label in self.mapping.items():
            code = class_code(label, classes, f"The mapping of {self.name!r}")
            if not spelling(answer) or meanings.setdefault(spelling(answer), code) != code:
                raise WeaklabelError(f"The mapping of {self.name!r} has {answer!r}, which is blank or there twice.")
        named = [spelling(str(name)) for name in classes]
        return meanings | {n: code for code, n in enumerate(named) if n and n not in meanings and named.count(n) == 1}

    def _proba(self, replies: Mapping[int, Reply], rows: int, classes: Classes, account: Account) -> np.ndarray:
        meanings = self._meanings(classes)
        codes, mapped = np.array(list(meanings.values())), len(set(map(spelling, self.mapping)))
        reader, shares = ReplyReader(list(meanings), codes.tolist(), mapped), np.eye(len(classes))[codes]
        # Where "yes" is spam and "no" abstains, the chance of "no" is doubt about spam. That of "unsure" is nothing.
        others = ~np.isin(np.arange(len(classes)), codes[:mapped])
        shares[codes == ABSTAIN] = 0 if others.all() else others / max(1, others.sum())
        proba = np.full((rows, len(classes)), np.nan)
        for at, reply in replies.items():
            if (chances := reader.chances(reply)) is None:
                account.add_unread(self.name, reply)
            elif chances[codes == ABSTAIN].sum() < 0.5:
                proba[at] = chances @ shares / (chances @ shares).sum()
        return proba
