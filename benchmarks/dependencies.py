"""What learned dependencies add to the labels, and where.

python -m benchmarks.dependencies DATA [SET ...]

Each figure is the score with ``dependencies="learn"`` less that with ``dependencies=None``, in points. Real sets are
taken as they are, and then with three generated copies of their least accurate busy source.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, suite
from benchmarks.labels import markdown, measures, scored_gold

MOST_ROWS = 10_000
COPIES = 3
FIDELITIES = {"exact copies": 1.0, "copies on 90% of rows": 0.9, "copies on 50% of rows": 0.5}


def gains(votes: np.ndarray, gold: np.ndarray, k: int, metric: str) -> dict[str, float]:
    learned, independent = (wl.LabelModel(range(k), dependencies=given).fit(votes) for given in ("learn", None))
    after, before = (measures(model.predict_proba(votes), gold, metric) for model in (learned, independent))
    return {
        "score": after["score"] - before["score"],
        "log loss x 100": 100 * (after["log loss"] - before["log loss"]),
        "pairs found": len(learned.dependencies_),
    }


def with_copies(votes: np.ndarray, source: int, fidelity: float) -> np.ndarray:
    """Each copy repeats the source on this share of the rows, and elsewhere has its vote on a random row."""
    rng, column = np.random.default_rng(0), votes[:, source]
    copies = [np.where(rng.random(len(votes)) < fidelity, column, rng.permutation(column)) for _ in range(COPIES)]
    return np.column_stack([votes, *copies])


def real_trials(dataset: Dataset) -> Iterator[tuple[str, dict[str, float]]]:
    rows = np.random.default_rng(0).permutation(len(dataset.gold))[:MOST_ROWS]
    votes, gold, k = dataset.votes[rows], scored_gold(dataset)[rows], len(dataset.classes)
    yield "as they are", gains(votes, gold, k, dataset.metric)
    cast = ((votes >= 0) & (gold >= 0)[:, None]).sum(axis=0)
    accuracy = ((votes == gold[:, None]) & (votes >= 0)).sum(axis=0) / np.maximum(cast, 1)
    worst = int(np.where(cast >= cast.max() / 2, accuracy, np.inf).argmin())
    for name, fidelity in FIDELITIES.items():
        yield name, gains(with_copies(votes, worst, fidelity), gold, k, dataset.metric)


def generated_trials() -> Iterator[tuple[str, dict[str, float]]]:
    """Five independent sources with accuracies from 85% down to 60%, and then copies of the last."""
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=MOST_ROWS)
    is_right = rng.random((MOST_ROWS, 5)) < [0.85, 0.8, 0.8, 0.75, 0.6]
    votes = np.where(is_right, gold[:, None], 1 - gold[:, None])
    yield "as they are", gains(votes, gold, 2, "accuracy")
    for name, fidelity in FIDELITIES.items():
        yield name, gains(with_copies(votes, 4, fidelity), gold, 2, "accuracy")


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """By group and kind of trial."""
    groups = trials.groupby([f"{group}, {kind}" for group, _, kind in trials.index], sort=False)
    columns = {
        "sets": groups.size(),
        "sets with pairs": groups["pairs found"].agg(np.count_nonzero),
        "mean gain": groups["score"].mean(),
        "worst": groups["score"].min(),
        "best": groups["score"].max(),
        "log loss x 100": groups["log loss x 100"].mean(),
    }
    return pd.DataFrame(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    lines = {("generated", "generated", kind): line for kind, line in generated_trials()}
    for group in ("rules", "panels"):
        for dataset in suite(options.data, group, options.sets):
            lines |= {(group, dataset.name, kind): line for kind, line in real_trials(dataset)}
    trials = pd.DataFrame(lines).T
    print(markdown(summary(trials)))
    untouched = trials.xs("as they are", level=2).droplevel(0)
    print("The sets whose score moves by half a point or more, as they are:\n")
    print(markdown(untouched[untouched["score"].abs() >= 0.5]))


if __name__ == "__main__":
    main()
