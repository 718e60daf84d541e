"""A language model as a source: a row becomes a question, and the reply a vote."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field, field_validator, model_validator

from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.base import Answers, Source, check_accuracy, check_name, read_answers
from weaklabel.sources.llm.buying import Purchase
from weaklabel.sources.llm.calls import Account, spending
from weaklabel.sources.llm.readers import ClassReader, ReplyReader, Vote
from weaklabel.sources.llm.replies import Reply, spelling
from weaklabel.sources.llm.server import Messages, RowFailure, Server
from weaklabel.sources.rows import Rows, cells_of
from weaklabel.sources.schema import DefinitionError, SourceTable, parse
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import Classes

# A column's name in braces, or a doubled brace. Braces around quotes are JSON, and stay as they are.
_FIELD = re.compile(r"""\{\{|\}\}|\{\s*([^{}"'\s][^{}"\n]*?)\s*\}""")


def _columns(template: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, _FIELD.findall(template))))


class PromptTable(SourceTable):
    """The keys of a prompt. No message quotes base_url or api_key_env, into which a key may have been pasted."""

    name: str
    model: str = Field(min_length=1)
    template: str
    base_url: str | None = None
    api_key_env: str | None = None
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
            url = url.strip()
            parts = urlsplit(url)
            if "@" in parts.netloc or parts.query:
                raise ValueError("the address is saved with the model, so it may hold no password or query.")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError('expected an address, such as "http://127.0.0.1:11434/v1".')
        return url

    @field_validator("api_key_env")
    @classmethod
    def _api_key_env(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("expected the name of an environment variable, in capitals, and not the key itself.")
        return name

    @field_validator("examples", mode="before")
    @classmethod
    def _examples(cls, given: Any) -> Any:
        is_list = isinstance(given, list | tuple)
        if not is_list or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given):
            raise ValueError('expected pairs of a text and its answer, as in [["Win a phone", "spam"]].')
        return [(cells, str(answer)) for cells, answer in given]

    @field_validator("options")
    @classmethod
    def _options(cls, options: dict[str, Any]) -> dict[str, Any]:
        taken = options.keys() & {"model", "messages", "stream", "n", "api_key"}
        if taken:
            raise ValueError(f"{listing(sorted(taken))} cannot be set here.")
        try:
            return json.loads(json.dumps(options, allow_nan=False))
        except TypeError as error:
            raise ValueError(f"{error}.") from None

    @model_validator(mode="after")
    def _examples_fill_the_template(self) -> Self:
        columns = _columns(self.template)
        self.examples = [
            ({columns[0]: cells} if isinstance(cells, str) else cells, answer) for cells, answer in self.examples
        ]
        if any(not isinstance(cells, Mapping) or cells.keys() != set(columns) for cells, _ in self.examples):
            raise DefinitionError(f"each must begin with a table of {listing(columns)}.", ("examples",))
        return self


@stored(
    "prompt_source",
    "name model template base_url api_key_env system examples mapping options concurrency timeout retries columns",
    "accuracy",
)
class PromptSource(Source):
    """A source that asks a language model about each row, on any OpenAI-compatible server.

    The server is asked to constrain its reply to the answers, which are the classes' names and the keys of
    ``mapping``. A reply votes only if it is plainly one answer, or in a multi-label or tagging task one list. Any other
    reply abstains, and a warning counts and quotes those. Where the server gives log probabilities, a vote for one
    class is soft. Each reply is saved as it arrives, in ``~/.cache/weaklabel`` and in the run's cache, and is never
    bought again. This needs the ``llm`` extra.

    Parameters
    ----------
    name : str
        The source's name.
    model : str
        The model's name on the server.
    template : str
        The question, with the names of columns in braces. ``{{`` is a brace. A row whose cells are blank abstains.
    base_url : str, optional
        The server's address. The default is the variable ``OPENAI_BASE_URL``, or else OpenAI's.
    api_key_env : str, optional
        The environment variable that holds this server's key. If none is named, the default server gets
        ``OPENAI_API_KEY`` and any other gets no key.
    system : str, optional
        A system message to send first.
    examples : list of pairs
        Examples to send before the question. Each is a text, or a dict of columns, and its answer.
    mapping : dict, optional
        Further answers, each with its class, or with None to abstain.
    options : dict, optional
        Parameters to add to each request, as in ``{"reasoning_effort": "low"}``. To leave the reply unconstrained, give
        ``{"response_format": {"type": "text"}}``.
    concurrency : int, default=4
        The most calls to make at once.
    timeout : float, default=120
        The seconds to wait for a reply. A call that times out is made once more.
    retries : int, default=5
        How often to repeat a call after a rate limit or a fault of the server.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Examples
    --------
    >>> import weaklabel as wl
    >>> judge = wl.PromptSource(
    ...     "judge",
    ...     "llama3.2",
    ...     "Is this comment an advertisement? Answer yes or no.\\n\\n{text}",
    ...     base_url="http://127.0.0.1:11434/v1",
    ...     mapping={"yes": "spam", "no": "ham"},
    ... )
    >>> wl.SourceSet([judge], ["ham", "spam"]).columns
    ('text',)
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
        api_key_env: str | None = None,
        system: str | None = None,
        examples: Sequence[tuple[str | Mapping[str, Any], str]] = (),
        mapping: Mapping[Any, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        concurrency: int = 4,
        timeout: float = 120,
        retries: int = 5,
        accuracy: float | None = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key != "self" and value is not None}
        try:
            table = parse(PromptTable, given)
        except DefinitionError as error:
            raise WeaklabelError(f"Source {name!r}: {error}") from None
        self.name, self.model, self.template = check_name(name), model, template
        self.columns = _columns(template)
        self.base_url, self.api_key_env, self.options = table.base_url, api_key_env, table.options
        self.system = system
        self.examples = [
            ({column: str(cell) for column, cell in cells.items()}, answer) for cells, answer in table.examples
        ]
        self.mapping = {str(answer): label for answer, label in table.mapping.items()}
        self.concurrency, self.timeout, self.retries = table.concurrency, table.timeout, table.retries
        self.accuracy = check_accuracy(accuracy, name)

    @classmethod
    def _from_table(cls, table: Mapping[str, Any]) -> Self:
        """From a ``[[prompt]]`` of a rules file."""
        return cls(**dict(parse(PromptTable, table)))

    def check(self, classes: Classes) -> None:
        ClassReader(self, classes)

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        answers, failures = self._ask(rows, ClassReader(self, classes), keep_going=False)
        if failures:
            raise failures[min(failures)]
        proba = np.full((len(rows), len(classes)), np.nan)
        for at, answer in answers.items():
            proba[at] = answer
        return proba

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Answers:
        """A row's failure is known to be its own, so no batch is halved and asked again."""
        answers, failures = self._ask(rows, ClassReader(self, classes), keep_going)

        def vote(proba: np.ndarray | None) -> Any:
            if proba is None or np.isnan(proba[0]):
                return None
            return classes[proba.argmax()] if proba.max() == 1 else dict(zip(classes, proba.tolist(), strict=True))

        return read_answers([failures.get(at) or vote(answers.get(at)) for at in range(len(rows))], classes)

    def _ask(
        self, rows: Rows, reader: ReplyReader[Vote], keep_going: bool, texts: Sequence[str] | None = None
    ) -> tuple[dict[int, Vote], dict[int, RowFailure]]:
        """By position, the votes that the reader finds, and why each row failed that did.

        Under a cap, the first rows are asked first. ``texts`` are those that a tagging task marks.
        """
        with spending() as account:
            replies, failures = self._replies(rows, reader, keep_going)
            votes = {}
            for at, reply in replies.items():
                vote, left_out = reader(reply, texts[at] if texts else "")
                if vote is None:
                    account.add_unread(self.name, reply, self._server(account).token_limit)
                else:
                    votes[at] = vote
                if left_out:
                    account.unfound[self.name].update(left_out)
            return votes, failures

    def _replies(
        self, rows: Rows, reader: ReplyReader, keep_going: bool
    ) -> tuple[dict[int, Reply], dict[int, RowFailure]]:
        if self._distrusted:
            key = self.api_key_env or "perhaps your key"
            raise WeaklabelError(
                f"Source {self.name!r} came from a file, and would send your rows and {key} to "
                f"{self.base_url or 'the default server'}. If you trust the file, load it with trust_code=True, or "
                "pass --trust-code to the command."
            )
        with spending() as account:
            server, questions = self._server(account), self._questions(rows)
            keys = {at: server.key_of(messages) for at, messages in questions.items()}
            purchase = Purchase(server, reader, {keys[at]: questions[at] for at in keys}, keep_going)
            purchase.complete(self.concurrency)
            failed = purchase.failures
            replies = {at: purchase.replies[key] for at, key in keys.items() if key in purchase.replies}
            failures = {at: failed[key] for at, key in keys.items() if key in failed}
            if keep_going or not failures:
                account.unasked[self.name] += len(keys) - len(replies) - len(failures)
            return replies, failures

    @cached_property
    def _distrusted(self) -> bool:
        """Not saved, since no file can vouch for itself."""
        return False

    def _distrust(self) -> None:
        """``load`` calls this unless the user trusts the file."""
        self._distrusted = True

    def _mentions(self, answer: str) -> bool:
        """Whether the prompt's own words, or the answers of its examples, spell this answer."""
        wording = "\n".join([self.system or "", self.template, *(given for _, given in self.examples)])
        return bool(re.search(rf"(?<!\w){re.escape(spelling(answer))}(?!\w)", spelling(_FIELD.sub(" ", wording))))

    def _server(self, account: Account) -> Server:
        settings = self.model, self.base_url, self.api_key_env, self.options, self.timeout, self.retries
        return account.servers.setdefault(self, Server(self.name, *settings, account))

    def _questions(self, rows: Rows) -> dict[int, Messages]:
        """By position, for the rows that are not blank."""
        opening = [{"role": "system", "content": self.system}] if self.system else []
        for cells, answer in self.examples:
            opening += [self._message(cells), {"role": "assistant", "content": answer}]
        columns = [cells_of(rows, column) for column in self.columns]
        return {
            at: [*opening, self._message(dict(zip(self.columns, texts, strict=True)))]
            for at, texts in enumerate(zip(*columns, strict=True))
            if any(text.strip() for text in texts)
        }

    def _message(self, cells: Mapping[str, str]) -> dict[str, str]:
        """Fill the template in one pass, so that braces within a cell are never read as a field."""
        text = _FIELD.sub(lambda found: cells[found[1]] if found[1] else found[0][0], self.template)
        return {"role": "user", "content": text}
