"""A language model's reply, and the wrapping that may be taken off it without changing what it says.

A reply votes only if all of it is an answer. Prose is never searched for one, because "no evidence that this is spam"
mentions a class just as "spam" does.
"""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

Token = tuple[str, dict[str, float]]  # what the model wrote, and the log probabilities of what it might have written

_REASONING = r"think|thinking|thought|reasoning"
_REASONING_START = re.compile(rf"(?i)[<\[\u25c1](?:{_REASONING})[>\]\u25b7]|<\|channel\|>analysis")
_REASONING_END = re.compile(rf"(?i)[<\[\u25c1]/(?:{_REASONING})[>\]\u25b7]|<\|channel\|>final<\|message\|>")
# Words that only announce an answer, as in "Label: spam". Any other heading, such as "Unlikely:", may deny it.
_HEADING = (
    r"(?:(?:final|predicted|named)[ _])?(?:answers?|labels?|class(?:es|ification)?|categor(?:y|ies)|tags?|result|"
    r"output|response|prediction|verdict|decision|sentiment|topics?|intents?|rating|entities|mentions|spans)"
)
_WRAPPINGS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        r"```(?:\w*\n|json)?(?P<inner>.*)```",
        r"(?P<inner>.*)[.!\u3002\uff01]",
        r"(?P<mark>[*_`\"'$])(?P<inner>.*)(?P=mark)",
        r"[\u2018\u201c\u00ab\u300c](?P<inner>.*)[\u2019\u201d\u00bb\u300d]",
        r"\[(?P<inner>.*)\]",
        r"\((?P<inner>.*)\)",
        r"\\(?:boxed|text)\{(?P<inner>.*)\}",
        rf"<(?P<tag>{_HEADING})>(?P<inner>.*)</(?P=tag)>",
        r"(?:[-*\u2022]|#+) (?P<inner>[^\n]*)",
        rf"\**(?:here are )?(?:the )?{_HEADING}(?:(?: is| are)?\**[:\uff1a](?:\*\*(?=\s))?| is | are )(?P<inner>.*)",
        r"(?:this is|it is|it['\u2019]s) (?P<inner>.*)",
    )
]
_MOST_WRAPPINGS = 12
_NOTHING = {"none", "nothing", "n/a", "none of these", "none of the above", "none apply", "none found"}
_NO_ITEMS = re.compile(rf"(?:there are )?no {_HEADING}(?: found| apply)?")
_REMARKS = {"reason", "reasoning", "explanation", "rationale", "justification"}
_CONFIDENCES = {"confidence", "probability"}


class Constraint(NamedTuple):
    """The form of reply that a server is held to: a JSON object whose one field may use only these answers."""

    field: Literal["answer", "labels", "mentions"]
    answers: Sequence[str]

    @property
    def schema(self) -> dict[str, Any]:
        """In the part of JSON Schema that OpenAI's strict mode, Ollama, llama.cpp, vLLM and Gemini all take."""
        answer = {"type": "string", "enum": list(self.answers)}
        mention = _object_schema(mention={"type": "string"}, label=answer)
        forms = {
            "answer": answer,
            "labels": {"type": "array", "items": answer},
            "mentions": {"type": "array", "items": mention},
        }
        return _object_schema(**{self.field: forms[self.field]})

    @property
    def tokens_needed(self) -> int:
        """A lower limit on a reply's tokens was chosen for plain text, and might cut its JSON short."""
        return 50 if self.field == "answer" else 1_000


def _object_schema(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


class Reply(NamedTuple):
    """What was paid for, as it is kept."""

    text: str
    tokens: Sequence[Token] = ()  # none, if the server gives no log probabilities
    refused: bool = False
    cut: bool = False  # at the limit of tokens
    constraint: Constraint | None = None  # the one that the server applied

    @property
    def answer(self) -> str:
        """The text after any reasoning. It is empty for a refusal, and for reasoning that never ended."""
        text = _REASONING_END.split(self.text)[-1]
        return "" if self.refused or _REASONING_START.search(text) else text.strip()


def spelling(text: str) -> str:
    """The form in which answers are compared: letter case, and spaces against underscores, make no difference."""
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()


def unwrappings(text: str) -> Iterator[str]:
    """The text, and then what is left as each layer of quotes, emphasis, heading or full stop comes off.

    A class's own name may look like wrapping, as "U.S." does, so callers take the first layer that they can read.
    """
    for _ in range(_MOST_WRAPPINGS):
        text = text.strip()
        yield text
        wrapped = next(filter(None, (wrapping.fullmatch(text) for wrapping in _WRAPPINGS)), None)
        if wrapped is None:
            return
        text = wrapped["inner"]


def says_nothing(text: str) -> bool:
    """Whether the text stands for an empty list, as "None." does."""
    return any(layer in _NOTHING or _NO_ITEMS.fullmatch(layer) for layer in map(spelling, unwrappings(text)))


def json_in(text: str) -> Any:
    """The list or object that is the whole text, wrapping aside, or else None. JSON Lines make a list."""
    for layer in unwrappings(text):
        if layer.startswith(("[", "{")):
            is_lines = layer.startswith("{") and re.search(r"\}[ \t\r]*\n\s*\{", layer)
            value = _parsed(f"[{','.join(filter(str.strip, layer.splitlines()))}]" if is_lines else layer)
            if isinstance(value, list | dict):
                return value
    return None


def _parsed(text: str) -> Any:
    """Small models often write Python's spelling of JSON."""
    try:
        try:
            return json.loads(text, object_pairs_hook=_unless_repeated)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _unless_repeated(pairs: list[tuple[str, Any]]) -> dict[str, Any] | None:
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else None


def without_remarks(fields: Mapping[Any, Any]) -> dict[Any, Any]:
    """An object less its explanation and its confidence. A confidence below a half stays, as it denies the answer."""

    def is_remark(key: str, value: Any) -> bool:
        if key in _CONFIDENCES:
            return isinstance(value, int | float) and 0.5 <= value <= 1
        return key in _REMARKS and isinstance(value, str)

    return {key: value for key, value in fields.items() if not is_remark(str(key).lower(), value)}


def under_heading(value: Any) -> Any:
    """What an object such as ``{"label": "spam"}`` announces. Any other value is returned as it is."""
    if isinstance(value, dict) and len(without_remarks(value)) == 1:
        ((key, inner),) = without_remarks(value).items()
        if re.fullmatch(_HEADING, str(key), re.IGNORECASE):
            return inner
    return value
