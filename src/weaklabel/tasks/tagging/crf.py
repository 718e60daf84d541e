"""A linear-chain conditional random field: its features, its training by crfsuite, and its weights as plain data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pycrfsuite
from scipy import sparse

from weaklabel.io.fields import stored
from weaklabel.tasks.tagging.chain import Found, likely_spans
from weaklabel.tasks.tagging.tokens import Tokens

_WINDOW = -2, -1, 0, 1, 2


def token_features(texts: Sequence[str], tokens: Tokens) -> tuple[sparse.csr_array, list[str]]:
    """Which features each token has, and their names."""
    joined = " ".join(texts)
    word, words = pd.factorize(np.array([joined[a:b] for a, b in zip(tokens.start, tokens.end, strict=True)], object))
    text = np.repeat(np.arange(len(texts)), np.diff(tokens.edges))
    names: dict[str, int] = {}
    blocks = []
    for offset in _WINDOW:
        there = np.arange(len(word)) + offset
        is_inside = text.take(there, mode="clip") == text
        neighbour = np.where(is_inside & (there >= 0) & (there < len(word)), word.take(there, mode="clip"), len(words))
        table = [
            [names.setdefault(f"{offset}{name}", len(names)) for name in _of_word(w, offset)] for w in [*words, ""]
        ]
        blocks.append(np.array(table)[neighbour])
    columns = np.hstack(blocks)
    starts = np.arange(len(word) + 1) * columns.shape[1]
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (len(word), len(names))), list(names)


def _of_word(word: str, offset: int) -> list[str]:
    lower = word.lower()
    shape = re.sub(
        r"(.)\1+",
        r"\1",
        "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word),
    )
    near = [f"w {lower}", f"s {shape}"]
    return near if offset else [*near, f"p {lower[:3]}", f"e {lower[-3:]}", f"f {lower[-4:]}", "b"]


@stored("tagging_field", "features weights transitions")
@dataclass(frozen=True)
class Field:
    features: list[str]
    weights: np.ndarray  # (features, states)
    transitions: np.ndarray  # (states, states)

    @cached_property
    def _line(self) -> dict[str, int]:
        return {name: line for line, name in enumerate(self.features)}

    def likely(self, texts: Sequence[str], tokens: Tokens) -> Found:
        matrix, names = token_features(texts, tokens)
        line = np.array([self._line.get(name, -1) for name in names])
        weights = np.zeros((len(names), len(self.transitions)))
        weights[line >= 0] = self.weights[line[line >= 0]]
        return likely_spans(matrix @ weights, self.transitions, tokens.edges)


def train(matrix: sparse.csr_array, names: list[str], states: np.ndarray, edges: np.ndarray, count: int) -> Field:
    trainer = pycrfsuite.Trainer("lbfgs", {"c2": 0.1, "max_iterations": 50}, verbose=False)
    items = [list(map(str, matrix.indices[a:b])) for a, b in pairwise(matrix.indptr)]
    for a, b in pairwise(edges):
        trainer.append(items[a:b], list(map(str, states[a:b])))
    with TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder) / "field"))
        with (tagger := pycrfsuite.Tagger()).open(path):
            fitted = tagger.info()
    weights, transitions = np.zeros((len(names), count)), np.zeros((count, count))
    transitions[:, np.bincount(states, minlength=count) == 0] = -30
    for table, found in ((weights, fitted.state_features), (transitions, fitted.transitions)):
        for (line, state), weight in found.items():
            table[int(line), int(state)] = weight
    return Field(names, weights, transitions)
