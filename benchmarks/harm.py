"""Whether the labels are ever worse than the good source that went in, on real judges and on planted mistakes.

python -m benchmarks.harm DATA [SET ...]

Every figure is the accuracy of the labels less that of the source, in points, on the rows without gold.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, suite
from benchmarks.labels import markdown

_ROWS, _GOLD_ROWS, _MOST_CLASSES = 2_000, 100, 20
_COMPLETE = 0.95  # the share of the rows on which a judge votes


def gain(texts: np.ndarray, votes: np.ndarray, source: int, truth: np.ndarray, classes: int, gold_rows: int) -> float:
    """The rows come in a random order, so the first ones are a random sample of gold."""
    has_gold = np.arange(len(truth)) < gold_rows
    model = wl.SocraticClassifier(range(classes)).fit(texts, votes, np.where(has_gold, truth, -1))
    scored = ~has_gold & (votes[:, source] >= 0)
    ours, theirs = model.label_proba_.argmax(axis=1) == truth, votes[:, source] == truth
    return 100 * (ours[scored].mean() - theirs[scored].mean())


def jobs(dataset: Dataset) -> Iterator[tuple[str, float]]:
    rng, classes = np.random.default_rng(7), len(dataset.classes)
    rows = rng.permutation(np.flatnonzero(dataset.gold >= 0))[:_ROWS]
    texts, votes, truth = dataset.table["text"].to_numpy(object)[rows], dataset.votes[rows], dataset.gold[rows]

    is_judge = ((votes >= 0).mean(axis=0) > _COMPLETE) & (
        votes.max(axis=0) > np.where(votes < 0, classes, votes).min(0)
    )
    for judge in np.flatnonzero(is_judge):
        yield "A real judge alone", gain(texts, votes[:, [judge]], 0, truth, classes, 0)
    if is_judge.sum() > 1:
        best = int((votes == truth[:, None]).sum(axis=0).argmax())
        yield "The best real judge beside the rest, 100 gold rows", gain(texts, votes, best, truth, classes, _GOLD_ROWS)

    slipped = np.where(rng.random(len(truth)) < 0.05, (truth + rng.integers(1, classes, len(truth))) % classes, truth)
    beside = np.column_stack([slipped, votes])
    yield "5% planted mistakes, alone", gain(texts, slipped[:, None], 0, truth, classes, 0)
    yield "The same beside the set's sources, 100 gold rows", gain(texts, beside, 0, truth, classes, _GOLD_ROWS)
    if not is_judge.any():
        yield "The same beside rules or a crowd, no gold", gain(texts, beside, 0, truth, classes, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets, in our layout or WRENCH's")
    parser.add_argument("sets", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    datasets = {each.name: each for name in ("rules", "panels") for each in suite(options.data, name, options.sets)}
    lines = [
        {"job": job, "set": name, "gain": points}
        for name, dataset in datasets.items()
        if "text" in dataset.table and len(dataset.classes) <= _MOST_CLASSES and (dataset.gold >= 0).sum() > 300
        for job, points in jobs(dataset)
    ]
    results = pd.DataFrame(lines)
    by_job = results.groupby("job")["gain"]
    print(markdown(by_job.agg(["count", "mean", "min", "max"])))
    print("The worst:", results.nsmallest(8, "gain").round(1).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
