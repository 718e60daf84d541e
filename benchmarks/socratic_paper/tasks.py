"""The experiments' data. The end model, features and splits are the same for every method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import weaklabel as wl
from benchmarks import datasets
from benchmarks.socratic_paper import disease_candidates, disease_rules

IMAGE_ENCODER = "microsoft/resnet-18"
_LSTM_WINDOW = 6


@dataclass(frozen=True)
class Experiment:
    X: Any
    votes: np.ndarray
    gold: np.ndarray
    split: np.ndarray
    metric: str
    names: np.ndarray | None = None  # of the columns that can mark a subset
    end_model: Any = None  # None for logistic regression
    difference_features: Any = None

    @property
    def classes(self) -> list[int]:
        return list(range(self.gold.max() + 1))

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.split == split)


@dataclass(frozen=True)
class Folders:
    data: Path
    corpus: Path
    results: Path


def _experiment(X: Any, dataset: datasets.Dataset) -> Experiment:
    return Experiment(X, dataset.votes, dataset.gold, dataset.table["split"].to_numpy(object), dataset.metric)


def _span_experiments(table: pd.DataFrame, votes: np.ndarray, spans: wl.Spans) -> tuple[Experiment, Experiment]:
    """As in the paper, the LSTM reads the text while the difference model keeps the logistic regression's features."""
    features = wl.SpanFeatures(spans).fit(table[table["split"] == "train"])
    matrix, names = features.transform(table), features.get_feature_names_out()
    linear = Experiment(matrix, votes, table["gold"].to_numpy(np.int64), table["split"].to_numpy(object), "f1", names)
    lstm = wl.LSTMModel(hidden_size=32, batch_size=128, learning_rate=0.01, patience=2, max_epochs=6)
    texts = np.array(spans.marked(table, window=_LSTM_WINDOW), dtype=object)
    return linear, replace(linear, X=texts, end_model=lstm, difference_features=matrix)


@cache
def _cdr(folders: Folders) -> tuple[Experiment, Experiment]:
    dataset = datasets.load(folders.data / "cdr")
    return _span_experiments(dataset.table, dataset.votes, wl.Spans("entity1", "entity2"))


@cache
def _disease(folders: Folders) -> tuple[Experiment, Experiment]:
    table = disease_candidates.load(folders.corpus)
    return _span_experiments(table, disease_rules.sources().apply(table, n_jobs=1).to_array(), disease_rules.SPANS)


def _texts(folders: Folders, name: str, column: str) -> Experiment:
    dataset = datasets.load(folders.data / name)
    return _experiment(dataset.table[column].to_numpy(object), dataset)


@cache
def _labelme(folders: Folders) -> tuple[Experiment, Experiment]:
    """Logistic regression on a pretrained network's features, and a CNN from scratch whose subsets those mark."""
    folder = folders.data / "labelme"
    images = np.load(folder / "images.npz")["images"]
    features = wl.ImageEncoder(IMAGE_ENCODER, batch_size=8, cache=folders.results).transform(images)
    linear = _experiment(features, datasets.load(folder))
    cnn = wl.CNNModel(image_size=32, hidden_size=32, max_epochs=12, patience=3, learning_rate=0.01)
    return linear, replace(linear, X=images, end_model=cnn, difference_features=features)


def simulation(rows: int = 10_000) -> Experiment:
    """100 binary features: 0 to 2 mark subsets, 3 to 32 tell the class, and the rest are noise.

    Five sources vote on half the rows and are right 80% of the time, but source i only 20% where feature i is on.
    """
    rng = np.random.default_rng(0)
    gold, rates = rng.integers(2, size=rows), np.full((rows, 100), 0.3)
    rates[:, 3:33] += np.outer(2 * gold - 1, rng.choice([-0.1, 0.1], 30))
    X = rng.random(rates.shape) < rates
    accuracy = np.full((rows, 5), 0.8)
    accuracy[:, :3] -= 0.6 * X[:, :3]
    votes = np.where(rng.random(accuracy.shape) < accuracy, gold[:, None], 1 - gold[:, None])
    votes[rng.random(votes.shape) < 0.5] = -1
    split = np.repeat(["train", "valid", "test"], np.array([3, 2, 5]) * rows // 10)
    names = np.array([f"feature {column}" for column in range(100)])
    return Experiment(sparse.csr_array(X, dtype=float), votes, gold, split, "accuracy", names)


EXPERIMENTS: dict[str, Callable[[Folders], Experiment]] = {
    "cdr": lambda folders: _cdr(folders)[0],
    "cdr_lstm": lambda folders: _cdr(folders)[1],
    "disease": lambda folders: _disease(folders)[0],
    "disease_lstm": lambda folders: _disease(folders)[1],
    "sentiment_polarity": lambda folders: _texts(folders, "sentiment_polarity", "text"),
    "coco_person": lambda folders: _texts(folders, "coco_person", "text_other"),
    "labelme": lambda folders: _labelme(folders)[0],
    "labelme_cnn": lambda folders: _labelme(folders)[1],
    "simulation": lambda _: simulation(),
}
