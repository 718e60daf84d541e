"""What each kind of source means in a tagging task. It gives a start, an end and a class's position per span."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from weaklabel.errors import WeaklabelError, listing, require
from weaklabel.sources.annotating import BoundPrompt, BoundRule, BoundSource, unfit
from weaklabel.sources.base import Source, class_code
from weaklabel.sources.cells import Span, is_scalar, read_spans
from weaklabel.sources.conditions import DEFAULT_COLUMN, SEARCHES, parts
from weaklabel.sources.functions import ScoreSource
from weaklabel.sources.llm.lists import MentionReader
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.matches import compile_marking
from weaklabel.sources.models import (
    ClassifierSource,
    HuggingFaceSource,
    SimilaritySource,
    ZeroShotSource,
    mapped_codes,
    naming,
)
from weaklabel.sources.rows import Rows, cells_of
from weaklabel.sources.rules import ProbabilityColumns, Rule, VoteColumn
from weaklabel.sources.schema import DefinitionError
from weaklabel.sources.spans import PairLookup, SpanRule
from weaklabel.text.keywords import located_tokens
from weaklabel.votes.classes import ABSTAIN, Classes

TASK = "tagging"
JUDGES_ROWS = "it judges whole rows. Spans come from rules, functions, columns, token classifiers and prompts."

_OF_ROWS = (ClassifierSource, PairLookup, ProbabilityColumns, ScoreSource, SimilaritySource, SpanRule, ZeroShotSource)
_TAG = re.compile(r"(?:([BIESLU])[-_])?(.*)", re.DOTALL)
_OUTSIDE = "O"
_Word = tuple[int, int, np.ndarray]  # its start and end, and the probabilities of its first token


def text_column(sources: Iterable[Source]) -> str:
    """The column that the first rule or model searches, or that the first prompt names."""
    for source in sources:
        if isinstance(source, Rule):
            return source.condition.get("column", DEFAULT_COLUMN)
        if isinstance(source, HuggingFaceSource | PromptSource) and len(source.columns) == 1:
            return source.columns[0]
    return DEFAULT_COLUMN


def check_kind(kind: str) -> None:
    """Refuse a kind of table in a rules file that cannot mark spans."""
    if kind not in ("rule", "votes", "huggingface", "prompt"):
        raise DefinitionError(f'[[{kind}]] does not fit task = "{TASK}": {JUDGES_ROWS}')


def for_tagging(source: Source, classes: Classes, column: str) -> BoundSource:
    """Raises ``WeaklabelError`` if the source does not fit the task, the classes or the text's column."""
    if isinstance(source, _OF_ROWS):
        raise unfit(source, TASK, JUDGES_ROWS)
    if isinstance(source, Rule):
        return _rule(source, classes, column)
    if isinstance(source, HuggingFaceSource):
        _check_reads(source, source.columns, column, "column")
        source._pin()  # it is saved, and its copy is not
        tagger = _TokenClassifier(source)
        tagger.check(classes)
        return BoundSource(tagger, lambda spans, _: spans, column=column, exhaustive=True)
    if isinstance(source, PromptSource):
        _check_reads(source, source.columns, column, "template")
        return BoundPrompt(source, MentionReader(source, classes), column)
    if isinstance(source, VoteColumn):
        for label in source.mapping.values():
            class_code(label, classes, f"The mapping of {source.name!r}")
        return BoundSource(
            source,
            lambda cell, text: read_spans(cell, text, classes, source.mapping),
            ask=lambda rows: rows.values(source.columns[0]),
            column=column,
        )
    source.check(classes)
    return BoundSource(source, lambda answer, text: read_spans(answer, text, classes), column=column)


def _check_reads(source: Source, columns: Iterable[str], column: str, key: str) -> None:
    if column.strip().casefold() not in {name.strip().casefold() for name in columns}:
        remedy = f"it reads {listing(columns)}, but the text is {column!r}. All sources mark the same text"
        raise unfit(source, TASK, f"{remedy}: name it with column = at the top of the file.", key)


def _rule(rule: Rule, classes: Classes, column: str) -> BoundSource:
    condition = rule.condition
    searches = [key for key in SEARCHES if key in condition]
    if len(searches) != 1:
        remedy = f"exactly one of {listing(SEARCHES)} marks its spans. Further tests go in also."
        raise unfit(rule, TASK, remedy, *searches[1:2])
    own = condition.get("column", DEFAULT_COLUMN)
    _check_reads(rule, [own], column, "column")
    for part, its_column, place in parts(condition):
        if "within" in part and (not place or its_column != own):
            raise unfit(rule, TASK, "within goes in an also or unless that searches the text.", *place, "within")
    labels = rule.label if isinstance(rule.label, list | tuple) else [rule.label]
    if len(labels) != 1 or not is_scalar(labels[0]):
        raise unfit(rule, TASK, "a span has one label.", "against" if isinstance(rule.label, dict) else "label")
    code = class_code(labels[0], classes, f"The label of the rule {rule.name!r}")
    if code == ABSTAIN:
        raise WeaklabelError(f"The rule {rule.name!r} needs one of the classes as its label.")
    return BoundRule(rule, _SpanFinder(condition, code))


class _SpanFinder:
    """Gives the row, start, end and class of each span that a rule marks."""

    def __init__(self, condition: dict[str, Any], code: int) -> None:
        self.condition, self.code = condition, code

    def __call__(self, rows: Rows) -> np.ndarray:
        spans = self._compiled(rows)
        return np.column_stack([spans, np.full(len(spans), self.code)])

    def __reduce__(self) -> tuple[Any, ...]:
        return _SpanFinder, (self.condition, self.code)

    @cached_property
    def _compiled(self) -> Callable[[Rows], np.ndarray]:
        """On first use, since loading checks each rule and runs none."""
        return compile_marking(self.condition)


class _TokenClassifier(HuggingFaceSource):
    """A long text is read in windows that overlap, and each word is judged in the one where it has most context."""

    _network = "AutoModelForTokenClassification", "token classifier"

    def __init__(self, source: HuggingFaceSource) -> None:
        vars(self).update(source.__getstate__())

    def definition(self) -> Any:
        return "_TokenClassifier", *super().definition()[1:]  # spelt out, as cached votes are keyed on this name

    def check(self, classes: Classes) -> None:
        if self.soft:
            raise unfit(self, TASK, "a span is marked or not. Leave out soft, and see min_confidence.", "soft")
        if not any("TokenClassification" in name for name in self._config.architectures or ["TokenClassification"]):
            raise unfit(self, TASK, f"{self.model!r} is not a token classifier.", "model")
        with naming(self.name):
            self._tags(classes)

    def vote(self, rows: Rows, classes: Classes) -> Any:
        texts, tags = cells_of(rows, self.columns[0]), self._tags(classes)
        written = [at for at, text in enumerate(texts) if text.strip()]
        words = dict(zip(written, self._words([texts[at] for at in written]) if written else (), strict=True))
        return [list(self._spans(words[at], tags)) if at in words else None for at in range(len(texts))]

    def _tags(self, classes: Classes) -> list[tuple[str, str, int]]:
        """For each of the model's labels, such as "B-PER": its prefix, its type, and our class for that type."""
        split = [_TAG.fullmatch(label).groups("") for label in self._model_labels]  # type: ignore[union-attr]
        types = [name for name in dict.fromkeys(name for _, name in split) if name != _OUTSIDE]
        codes = dict(zip(types, mapped_codes(types, classes, self.mapping).tolist(), strict=True))
        return [(prefix, name, codes.get(name, ABSTAIN)) for prefix, name in split]

    def _words(self, texts: list[str]) -> list[list[_Word]]:
        batch = self._loaded.windows(texts)
        owners, offsets = batch.pop("overflow_to_sample_mapping").tolist(), batch.pop("offset_mapping").tolist()
        tokens: list[dict[tuple[int, int], tuple[int, np.ndarray]]] = [{} for _ in texts]
        for window, proba in enumerate(self._probabilities(batch)):
            places = [at for at, part in enumerate(batch.sequence_ids(window)) if part is not None]
            for rank, at in enumerate(places):
                margin, known = min(rank, len(places) - 1 - rank), tokens[owners[window]]
                place = tuple(offsets[window][at])
                if place not in known or margin > known[place][0]:
                    known[place] = margin, proba[at]
        return [_by_word(text, found) for text, found in zip(texts, tokens, strict=True)]

    def _probabilities(self, batch: Any) -> Iterator[np.ndarray]:
        size, network = self.batch_size or 1, self._loaded.network
        for first in range(0, len(batch["input_ids"]), size):
            inputs = {name: values[first : first + size].to(network.device) for name, values in batch.items()}
            with require("torch", "neural").inference_mode():
                logits = network(**inputs).logits.cpu().double().numpy()
            yield from softmax(logits, axis=2)

    def _spans(self, words: list[_Word], tags: list[tuple[str, str, int]]) -> Iterator[Span]:
        """Reads BIO, BIOES, BILOU and bare types. A span's confidence is the mean of its words'."""
        runs: list[tuple[int, list[tuple[int, int, float]]]] = []
        open_type = None
        for start, end, proba in words:
            prefix, name, code = tags[proba.argmax()]
            if name != open_type or prefix in ("B", "S", "U"):
                runs.append((code, []))
            runs[-1][1].append((start, end, proba.max()))
            open_type = None if prefix in ("E", "L", "S", "U") else name
        for code, run in runs:
            if code != ABSTAIN and np.mean([chance for *_, chance in run]) >= self.min_confidence:
                yield run[0][0], run[-1][1], code


def _by_word(text: str, tokens: dict[tuple[int, int], tuple[int, np.ndarray]]) -> list[_Word]:
    """By our own words, since some tokenizers keep a space, punctuation or a whole line of Chinese in one of theirs."""
    places = located_tokens(pa.array([text], pa.large_string())).places
    words = []
    found = sorted(token for token in tokens if text[token[0] : token[1]].strip())
    for (_, start, end), at in zip(
        places.tolist(), np.searchsorted([e for _, e in found], places[:, 1], "right"), strict=True
    ):
        if at < len(found) and found[at][0] < end:
            words.append((start, end, tokens[found[at]][1]))
    return words
