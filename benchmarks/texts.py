"""The classifier from raw texts: its labels, their probabilities, the sources' accuracies, and the worth of gold.

python -m benchmarks.texts DATA SET [SET ...] [--embed CACHE] [--gold ROWS ...]
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, load, score
from benchmarks.labels import markdown

_ROWS, _DRAWS, _LEAST = 4_000, 2, 20


def calibration(proba: np.ndarray, gold: np.ndarray) -> dict[str, float]:
    """The gap between confidence and accuracy over ten bins, and the accuracy of rows above 0.9, in points."""
    confidence, right = proba.max(axis=1), proba.argmax(axis=1) == gold
    gaps, sure = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right), confidence > 0.9
    return {
        "calibration error": 100 * np.abs(gaps).sum() / len(gold),
        "right above 0.9": 100 * right[sure].mean() if sure.sum() >= _LEAST else np.nan,
    }


def source_measures(model: wl.SocraticClassifier, votes: np.ndarray, gold: np.ndarray) -> dict[str, float]:
    cast = (votes >= 0).sum(axis=0)
    busy = cast >= _LEAST
    truth, (low, high) = (votes == gold[:, None]).sum(axis=0)[busy] / cast[busy], model.accuracy_interval_[busy].T
    return {
        "accuracy error": 100 * np.abs(model.accuracy_[busy] - truth).mean(),
        "intervals hold": 100 * ((low <= truth) & (truth <= high)).mean(),
    }


def measures(dataset: Dataset, gold_rows: list[int], features: Any) -> dict[str, float]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.gold >= 0))[:_ROWS]
    test, train = np.split(rows, [len(rows) // 5])
    texts, votes, gold = dataset.table["text"].to_numpy(object), dataset.votes[train], dataset.gold[train]

    def fitted(count: int = 0, draw: int = 0) -> wl.SocraticClassifier:
        some = np.where(np.random.default_rng(draw).permutation(len(gold)) < count, gold, -1)
        return wl.SocraticClassifier(dataset.classes, features=features).fit(texts[train], votes, some)

    def tested(model: wl.SocraticClassifier) -> float:
        return score(np.eye(len(dataset.classes))[model.predict(texts[test])], dataset.gold[test], dataset.metric)

    model, voted = fitted(), np.where((votes >= 0).any(axis=1), gold, -1)
    parts = model.label_model_.predict_proba(votes), model.predict_proba(texts[train])
    best_part = max(score(part, voted, dataset.metric) for part in parts)
    return {
        "labels": score(model.label_proba_, gold, dataset.metric),
        "over best part": score(model.label_proba_, voted, dataset.metric) - best_part,
        **calibration(model.label_proba_, gold),
        **source_measures(model, votes, gold),
        "test": tested(model),
        **{f"{count} gold": np.mean([tested(fitted(count, draw)) for draw in range(_DRAWS)]) for count in gold_rows},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets, in our layout or WRENCH's")
    parser.add_argument("sets", nargs="+", help="folders within it")
    parser.add_argument("--embed", type=Path, metavar="CACHE", help="add embeddings, and keep them in this folder")
    parser.add_argument("--gold", type=int, nargs="*", default=[20, 100], metavar="ROWS")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    features = wl.DefaultFeatures(embed=options.embed is not None, cache=options.embed)
    datasets = (load(options.data / name) for name in options.sets)
    table = pd.DataFrame({dataset.name: measures(dataset, options.gold, features) for dataset in datasets}).T
    table.loc["mean"] = table.mean()
    print(markdown(table))


if __name__ == "__main__":
    main()
