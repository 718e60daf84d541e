"""A linear-chain conditional random field: its features, its training by crfsuite, and its weights as plain data.

crfsuite reads its own model files without checking them, so only the weights are kept, and ``chain`` decodes them.
Saved taggers depend on the features' names and meanings.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pycrfsuite

from weaklabel.storage.fields import stored
from weaklabel.tasks.tagging.chain import Found, likely_spans
from weaklabel.tasks.tagging.tokens import Tokens

_TRAINING = {"c1": 0.03, "c2": 0.06, "max_iterations": 40}
_NEVER = -30.0  # the weight of entering a state that no training token had
_KEY_LETTERS = 40


def _shape(word: str) -> str:
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1\1", "".join(kinds))


# What is read from a word, and from the words at which distances.
_VIEWS: dict[str, tuple[Callable[[str], str], tuple[int, ...]]] = {
    "word": (str.lower, (-2, -1, 0, 1, 2)),
    "shape": (_shape, (-1, 0, 1)),
    "first3": (lambda word: word.lower()[:3], (0,)),
    "first4": (lambda word: word.lower()[:4], (0,)),
    "last2": (lambda word: word.lower()[-2:], (0,)),
    "last3": (lambda word: word.lower()[-3:], (-1, 0, 1)),
    "last4": (lambda word: word.lower()[-4:], (0,)),
    "last5": (lambda word: word.lower()[-5:], (0,)),
}
_PAIRS = ("word-1", "word+0"), ("word+0", "word+1"), ("shape+0", "word+1")


def features(texts: Sequence[str], tokens: Tokens) -> Iterator[tuple[np.ndarray, list[str]]]:
    """For each kind of feature: each token's position among its values, and their names."""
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
        yield code, [f"{kind} {value}" for value in values]
    for one, other in _PAIRS:
        (left, lefts), (right, rights) = columns[one], columns[other]
        code, pairs = pd.factorize(left * len(rights) + right)
        values = zip(lefts[pairs // len(rights)], rights[pairs % len(rights)], strict=True)
        yield code, [f"{one} {other} {a} {b}" for a, b in values]
    joined = np.isin(tokens.start, tokens.end) + 2 * np.isin(tokens.end, tokens.start)
    yield joined, ["joined no", "joined before", "joined after", "joined both"]


@stored("tagging_field", "features weights transitions")
@dataclass(frozen=True)
class Field:
    features: list[str]
    weights: np.ndarray  # (features, states)
    transitions: np.ndarray  # (states, states)

    @cached_property
    def _lines(self) -> tuple[dict[str, int], np.ndarray]:
        """Line -1 is for unknown features."""
        return {name: line for line, name in enumerate(self.features)}, np.pad(self.weights, [(0, 1), (0, 0)])

    def likely(self, texts: Sequence[str], tokens: Tokens) -> Found:
        (line, weights), scores = self._lines, np.zeros((len(tokens), len(self.transitions)))
        for code, names in features(texts, tokens):
            scores += weights[np.array([line.get(name, -1) for name in names], np.int64)[code]]
        return likely_spans(scores, self.transitions, tokens.edges)


def train(texts: Sequence[str], tokens: Tokens, states: np.ndarray, is_gold: np.ndarray, count: int) -> Field:
    """``states`` has one of ``count`` states for each token, or -1 for a token that serves only as context.

    Gold tokens have every feature twice, and the two weights are added (Daume, 2007). Where gold and the far more
    numerous weak labels differ, the second weight can then side with the gold at no cost.
    """
    names: list[str] = []
    columns = []
    for code, values in features(texts, tokens):
        columns.append(code.astype(np.int32) + len(names))
        names += values
    table, trainer = np.column_stack(columns), pycrfsuite.Trainer("lbfgs", _TRAINING, verbose=False)
    for first, stop in pairwise(np.union1d(tokens.edges, np.flatnonzero(np.diff(states >= 0)) + 1)):
        if states[first] >= 0:
            items = np.hstack([table[first:stop] + copy * len(names) for copy in range(1 + is_gold[first])])
            trainer.append([[b"%d" % i for i in item] for item in items.tolist()], list(map(str, states[first:stop])))
    with TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder) / "field"))
        with (reader := pycrfsuite.Tagger()).open(path):
            fitted = reader.info()
    transitions = np.tile(np.where(np.isin(np.arange(count), states), 0, _NEVER), (count, 1))
    for (before, after), weight in fitted.transitions.items():
        transitions[int(before), int(after)] = weight
    feature, state = np.array(list(fitted.state_features), np.int64).reshape(-1, 2).T
    used, line = np.unique(feature % len(names), return_inverse=True)
    weights = np.zeros((len(used), count), np.float32)
    np.add.at(weights, (line, state), list(fitted.state_features.values()))
    return Field([names[number] for number in used], weights, transitions)
