"""The incremental paper's experiment: tweets on a 2016 primary debate, in time order, with three sources.

    python -m benchmarks.gop DATA/gop

The rows are cut into five folds. Each of five rotations takes four folds in order and splits them into 100
batches. An incremental model learns from each batch and then labels it, and an offline one fits all four folds.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import weaklabel as wl
from benchmarks.datasets import Dataset, load, score

FOLDS, BATCHES = 5, 100
ALPHAS = (0.001, 0.01, 0.025, 0.05, 0.1, 0.25)
SOURCES = ("Naive Bayes on film reviews", "Naive Bayes on airline tweets", "TextBlob")
Method = Callable[[np.ndarray], np.ndarray]


def rotations(rows: int) -> list[np.ndarray]:
    folds = np.array_split(np.arange(rows), FOLDS)
    return [np.concatenate([folds[(first + step) % FOLDS] for step in range(FOLDS - 1)]) for first in range(FOLDS)]


def offline(make: Callable[[], Any], votes: np.ndarray) -> np.ndarray:
    return make().fit(votes).predict_proba(votes)


def incremental(make: Callable[[], Any], votes: np.ndarray) -> np.ndarray:
    model = make()
    return np.vstack([model.partial_fit(batch).predict_proba(batch) for batch in np.array_split(votes, BATCHES)])


def snorkel(k: int, votes: np.ndarray) -> np.ndarray:
    from snorkel.labeling.model import LabelModel

    model = LabelModel(cardinality=k, verbose=False)
    model.fit(votes, seed=0, progress_bar=False)
    return model.predict_proba(votes)


def methods(dataset: Dataset, balance: np.ndarray) -> Iterator[tuple[str, Method]]:
    classes, one_hot = dataset.classes, np.eye(len(dataset.classes))
    yield 'Always "negative"', lambda votes: one_hot[[dataset.class_names.index("negative")] * len(votes)]
    for column, name in enumerate(SOURCES):
        yield name, lambda votes, column=column: one_hot[votes[:, column]]
    yield "Snorkel, offline", partial(snorkel, len(classes))
    for kind in (wl.MajorityVote, wl.CovarianceModel, wl.LabelModel):
        yield f"`{kind.__name__}`, offline", partial(offline, partial(kind, classes))
    for kind, alphas in ((wl.IncrementalCovarianceModel, ALPHAS), (wl.IncrementalLabelModel, (0, *ALPHAS))):
        for alpha in alphas:
            yield f"`{kind.__name__}`, alpha {alpha}", partial(incremental, partial(kind, classes, alpha=alpha))
    for kind, how, run in (
        (wl.CovarianceModel, "offline", offline),
        (wl.IncrementalCovarianceModel, "alpha 0.05", incremental),
    ):
        yield (
            f"`{kind.__name__}`, {how}, given the balance",
            partial(run, partial(kind, classes, class_balance=balance)),
        )


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    dataset = load(folder)
    votes, gold, tests = dataset.votes, dataset.gold, rotations(len(dataset.table))
    print(f"| Accuracy | {' | '.join(map(str, range(1, FOLDS + 1)))} | Mean | Mean recall per class |")
    print("|---" * (FOLDS + 3) + "|")
    # A given class balance comes from the fold that the rotation leaves out.
    for row in zip(*(methods(dataset, np.bincount(np.delete(gold, rows))) for rows in tests), strict=True):
        name, results = (
            row[0][0],
            [(method(votes[rows]), gold[rows]) for (_, method), rows in zip(row, tests, strict=True)],
        )
        accuracy = [score(proba, truth, "accuracy") for proba, truth in results]
        recall = [score(p, np.where(y == c, c, -1), "accuracy") for p, y in results for c in dataset.classes]
        figures = (f"{figure:.1f}" for figure in (*accuracy, np.mean(accuracy), np.mean(recall)))
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
