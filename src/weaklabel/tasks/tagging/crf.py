"""A linear-chain conditional random field: its features, and its weights as plain data.

``training`` fits the weights, and ``chain`` decodes them. Saved taggers depend on the features' names and meanings.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from weaklabel.features.privacy import may_keep, texts_needed
from weaklabel.storage.fields import stored
from weaklabel.tasks.tagging.chain import ScoredSpans, likely_spans
from weaklabel.tasks.tagging.tokens import TokenOffsets
from weaklabel.tasks.tagging.training import fit_field

_NEVER = -30.0  # the weight of entering a state that no training token had
_KEY_LETTERS = 40


def _pattern(word: str) -> str:
    return "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)


def _shape(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1\1", _pattern(word))


def _code_pattern(word: str) -> str:
    """Codes and numbers are told apart by their exact length, as the regular expressions that find them do."""
    return _pattern(word) if any(map(str.isdigit, word)) else ""


# What is read from a word, and from the words at which distances.
_VIEWS: dict[str, tuple[Callable[[str], str], tuple[int, ...]]] = {
    "word": (str.lower, (-2, -1, 0, 1, 2)),
    "shape": (_shape, (-1, 0, 1)),
    "code": (_code_pattern, (0,)),
    "first3": (lambda word: word.lower()[:3], (0,)),
    "first4": (lambda word: word.lower()[:4], (0,)),
    "last2": (lambda word: word.lower()[-2:], (0,)),
    "last3": (lambda word: word.lower()[-3:], (-1, 0, 1)),
    "last4": (lambda word: word.lower()[-4:], (0,)),
    "last5": (lambda word: word.lower()[-5:], (0,)),
}
_PAIRS = ("word-1", "word+0"), ("word+0", "word+1"), ("shape+0", "word+1")


def features(texts: Sequence[str], tokens: TokenOffsets) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """For each kind of feature: its name, each token's position among its values, and those values."""
    word, words = pd.factorize(np.array(tokens.words(texts), object))
    words = [word.encode(errors="replace").decode()[:_KEY_LETTERS] for word in words]
    text, place = tokens.rows, np.arange(len(tokens))
    columns = {}
    for view, (read, distances) in _VIEWS.items():
        code, values = pd.factorize(np.array([*map(read, words), ""], object))  # the last is beyond the text's ends
        for distance in distances:
            there = np.clip(place + distance, 0, len(place) - 1)
            is_inside = (text[there] == text) & (there == place + distance)
            columns[f"{view}{distance:+}"] = code[np.where(is_inside, word[there], -1)], values
    for kind, (code, values) in columns.items():
        yield kind, code, values.tolist()
    for one, other in _PAIRS:
        (left, lefts), (right, rights) = columns[one], columns[other]
        code, pairs = pd.factorize(left * len(rights) + right)
        values = zip(lefts[pairs // len(rights)], rights[pairs % len(rights)], strict=True)
        yield f"{one} {other}", code, [f"{a} {b}" for a, b in values]
    joined = np.isin(tokens.start, tokens.end) + 2 * np.isin(tokens.end, tokens.start)
    yield "joined", joined, ["no", "before", "after", "both"]


@stored("tagging_field", "features weights transitions")
@dataclass(frozen=True)
class RandomField:
    features: list[str]
    weights: np.ndarray  # (features, states)
    transitions: np.ndarray  # (states, states)

    @cached_property
    def _lines(self) -> tuple[dict[str, int], np.ndarray]:
        """Line -1 is for unknown features."""
        return {name: line for line, name in enumerate(self.features)}, np.pad(self.weights, [(0, 1), (0, 0)])

    def likely(self, texts: Sequence[str], tokens: TokenOffsets) -> ScoredSpans:
        (line, weights), scores = self._lines, np.zeros((len(tokens), len(self.transitions)))
        for kind, code, values in features(texts, tokens):
            lines = np.array([line.get(f"{kind} {value}", -1) for value in values], np.int64)
            scores += weights[lines[code]]
        return likely_spans(scores, self.transitions, tokens.edges)


def train(
    texts: Sequence[str], tokens: TokenOffsets, states: np.ndarray, is_gold: np.ndarray, count: int
) -> RandomField:
    """``states`` has one of ``count`` states for each token, or -1 for a token that serves only as context.

    Gold tokens have every feature twice, and the two weights are added (Daume, 2007). Where gold and the far more
    numerous weak labels differ, the second weight can then side with the gold at no cost.
    """
    table, names = _feature_table(texts, tokens, states >= 0)
    copies = 2 if is_gold.any() else 1
    if copies == 2:
        table = np.hstack([table, np.where(is_gold[:, None] & (table >= 0), table + np.int32(len(names)), -1)])
    weights, transitions = fit_field(table, copies * len(names), states, tokens.edges, count)
    transitions[:, ~np.isin(np.arange(count), np.append(states, 0))] = _NEVER
    return RandomField(names, weights.reshape(copies, -1, count).sum(axis=0).astype(np.float32), transitions)


def _feature_table(texts: Sequence[str], tokens: TokenOffsets, is_taught: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each token's feature of each kind, or -1, and the features' names.

    The names go into the model file, so a feature must occur in several different texts.
    """
    text_of_row, distinct = pd.factorize(np.array(texts, object))
    row = tokens.rows[is_taught]
    names: list[str] = []
    columns = []
    for kind, code, values in features(texts, tokens):
        value, in_row = np.divmod(pd.unique(code[is_taught] * len(texts) + row), len(texts))
        rows = np.bincount(value, minlength=len(values))
        different = np.bincount(
            pd.unique(value * len(texts) + text_of_row[in_row]) // len(texts), minlength=len(values)
        )
        kept = np.flatnonzero(may_keep(different, texts_needed(values, len(distinct)), rows, len(texts)))
        number = np.full(len(values), -1, np.int32)
        number[kept] = len(names) + np.arange(len(kept))
        columns.append(number[code])
        names += [f"{kind} {values[at]}" for at in kept]
    return np.column_stack(columns), names
