"""What subsets add to the labels: on a mix of domains with an old classifier for each, and on sets of one domain.

python -m benchmarks.subsets DATA [--mix SET ...] [--sets SET ...]

A mixed set contributes its first and last class. Half of its rows train its own classifier, which then votes on the
other halves of all the sets.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import weaklabel as wl
from benchmarks.datasets import Dataset, load, score
from benchmarks.labels import majority, markdown

_ROWS_PER_CLASS, _ROWS, _DRAWS = 1_000, 3_000, 3
_GOLD_ROWS = (0, 100, 300)


def mixed(datasets: list[Dataset]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Texts, votes and the true classes."""
    experts, halves = [], []
    for dataset in datasets:
        table = dataset.table[dataset.table["gold"].isin([0, dataset.classes[-1]])].drop_duplicates("text")
        table = table.assign(gold=(table["gold"] > 0).astype(int), text=table["text"].str[:600])
        size = min(_ROWS_PER_CLASS, table["gold"].value_counts().min())
        table = table.groupby("gold").sample(size, random_state=1).sample(frac=1, random_state=1)
        expert = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
        experts.append(expert.fit(table["text"][:size], table["gold"][:size]))
        halves.append(table[size:])
    rows = pd.concat(halves)
    votes = np.column_stack([expert.predict(rows["text"]) for expert in experts])
    return rows["text"].to_numpy(object), votes, rows["gold"].to_numpy()


def sampled(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = np.random.default_rng(1).permutation(np.flatnonzero(dataset.gold >= 0))[:_ROWS]
    return dataset.table["text"].to_numpy(object)[rows], dataset.votes[rows], dataset.gold[rows]


def accuracies(texts: np.ndarray, votes: np.ndarray, truth: np.ndarray, draws: int) -> dict[str, float]:
    """Of the labels, on the rows without gold."""
    classes = int(truth.max()) + 1

    def labels(gold_rows: int, max_subsets: int) -> float:
        scores = []
        for draw in range(draws if gold_rows else 1):
            has_gold = np.random.default_rng(draw).permutation(len(truth)) < gold_rows
            model = wl.SocraticClassifier(range(classes), max_subsets=max_subsets)
            model.fit(texts, votes, np.where(has_gold, truth, -1))
            scores.append(score(model.label_proba_, np.where(has_gold, -1, truth), "accuracy"))
        return float(np.mean(scores))

    found = {"majority": score(majority(votes, classes), truth, "accuracy")}
    for count in _GOLD_ROWS:
        without = labels(count, 0)
        found |= {f"{count} gold, no subsets": without, f"{count} gold, gain": labels(count, 10) - without}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets, in our layout or WRENCH's")
    parser.add_argument("--mix", nargs="+", action="append", default=[], metavar="SET", help="sets to mix; repeatable")
    parser.add_argument("--sets", nargs="+", default=[], metavar="SET", help="sets to take as they are")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    mixes = {" + ".join(names): mixed([load(options.data / name) for name in names]) for names in options.mix}
    singles = {name: sampled(load(options.data / name)) for name in options.sets}
    for jobs, draws in (mixes, _DRAWS), (singles, 1):
        if jobs:
            table = pd.DataFrame({name: accuracies(*job, draws) for name, job in jobs.items()}).T
            table.loc["mean"] = table.mean()
            print(markdown(table), flush=True)


if __name__ == "__main__":
    main()
