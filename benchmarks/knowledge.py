"""What stating the truth adds to the label model: the class balance, and the sources' accuracies.

python -m benchmarks.knowledge DATA [SET ...]

Accuracies are stated to the nearest ten points, as a person might know them. The lines on the judge add a generated one
that slips on 3% of the rows and repeats the majority on a tenth, and is stated to be 95% right.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, score, suite
from benchmarks.labels import markdown, measures

MOST_ROWS, MOST_CLASSES, MOST_SOURCES = 2_500, 20, 250


def generated_judge(votes: np.ndarray, gold: np.ndarray, k: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    own = np.where(rng.random(len(gold)) < 0.03, (gold + rng.integers(1, k, len(gold))) % k, gold)
    is_misled = (votes >= 0).any(axis=1) & (rng.random(len(gold)) < 0.1)
    return np.where(is_misled, wl.MajorityVote(range(k)).fit(votes).predict(votes), own)


def trials(dataset: Dataset) -> dict[tuple[str, str], float]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.gold >= 0))[:MOST_ROWS]
    votes, gold, k = dataset.votes[rows], dataset.gold[rows], len(dataset.classes)
    scored = np.where((votes >= 0).any(axis=1), gold, -1)
    accuracy = ((votes == gold[:, None]).sum(axis=0) + 0.5) / ((votes >= 0).sum(axis=0) + 1)
    judge = generated_judge(votes, gold, k)
    with_judge = np.column_stack([votes, judge])
    fits = {
        "nothing": (votes, {}),
        "the class balance": (votes, {"class_balance": np.bincount(gold, minlength=k) + 0.5}),
        "every accuracy": (votes, {"accuracy": dict(enumerate(accuracy.round(1).clip(0.05, 0.97)))}),
        "nothing, with the judge": (with_judge, {}),
        "the judge's accuracy": (with_judge, {"accuracy": {votes.shape[1]: 0.95}}),
    }
    found = {("score", "the judge alone"): score(np.eye(k)[judge], scored, dataset.metric)}
    for name, (given, stated) in fits.items():
        model = wl.LabelModel(range(k), **stated).fit(given)
        found["score", name] = score(np.eye(k)[model.predict(given)], scored, dataset.metric)
        found["log loss", name] = measures(model.predict_proba(given), scored, dataset.metric)["log loss"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    for group in ("rules", "panels"):
        datasets = suite(options.data, group, options.sets)
        small = (each for each in datasets if len(each.classes) <= MOST_CLASSES and each.votes.shape[1] <= MOST_SOURCES)
        table = pd.DataFrame({dataset.name: trials(dataset) for dataset in small}).T
        if len(table):
            scores = table["score"]
            baseline = {name: "the judge alone" if "judge" in name else "nothing" for name in scores}
            worst = {name: (scores[name] - scores[other]).min() for name, other in baseline.items()}
            columns = {"score": scores.mean(), "worst change": worst, "log loss": table["log loss"].mean()}
            print(f"## {len(table)} sets of {group}, by what is stated\n")
            print(markdown(pd.DataFrame(columns, scores.columns), digits=2))


if __name__ == "__main__":
    main()
