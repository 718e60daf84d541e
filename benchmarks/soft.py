"""What sources' probabilities add to their hard votes.

python -m benchmarks.soft DATA [SET ...]

Recorded panels have columns ``p_<source>_<class>``. Generated panels, which chose the constants for soft votes,
are six small classifiers, each trained on a few hundred gold rows of a text set and scored on other rows.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier

import weaklabel as wl
from benchmarks.datasets import Dataset, suite
from benchmarks.labels import markdown, measures, scored_gold

TEXTS = "agnews", "chemprot", "imdb", "trec", "youtube"
LEARNERS = [
    (LogisticRegression(C=3), 300),
    (LogisticRegression(C=1000), 150),
    (MultinomialNB(alpha=0.1), 400),
    (ComplementNB(), 100),
    (KNeighborsClassifier(10), 400),
    (RandomForestClassifier(20, random_state=0), 300),
]


def recorded(dataset: Dataset) -> dict[str, float]:
    names = [f"p_{source:03}_{code}" for source in range(dataset.votes.shape[1]) for code in dataset.classes]
    proba = dataset.table.reindex(columns=names).to_numpy(float).reshape(*dataset.votes.shape, -1)
    return compared(proba, dataset.votes, scored_gold(dataset), dataset.metric)


def generated(dataset: Dataset, rng: np.random.Generator) -> dict[str, float]:
    table = dataset.table[dataset.gold >= 0]
    table = table.sample(min(len(table), 4_000), random_state=0)
    features = TfidfVectorizer(min_df=3, sublinear_tf=True, max_features=4_000).fit_transform(table["text"].str[:600])
    gold, half = table["gold"].to_numpy(), len(table) // 2
    proba = np.zeros((len(gold) - half, len(LEARNERS), len(dataset.classes)))
    for source, (learner, size) in enumerate(LEARNERS):
        rows = rng.choice(half, size, replace=False)
        learner.fit(features[rows], gold[rows])
        proba[:, source, learner.classes_] = learner.predict_proba(features[half:])
    return compared(proba, proba.argmax(axis=2), gold[half:], "accuracy")


def compared(proba: np.ndarray, hard: np.ndarray, gold: np.ndarray, metric: str) -> dict[str, float]:
    soft, classes = wl.Votes.from_proba(proba), range(proba.shape[2])
    labels = {"mean probability": np.nanmean(proba, axis=1)}
    for name, votes in {"hard votes": hard, "top classes": soft.to_array(), "soft votes": soft}.items():
        labels[name] = wl.LabelModel(classes).fit(votes).predict_proba(votes)
    found = {name: measures(given, gold, metric) for name, given in labels.items()}
    losses = {f"log loss, {name}": found[name]["log loss"] for name in ("hard votes", "soft votes")}
    return {name: figures["score"] for name, figures in found.items()} | losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    panels = (each for name in ("rules", "panels") for each in suite(options.data, name, options.sets))
    for title, rows in {
        "Recorded": {each.name: recorded(each) for each in panels if "p_000_0" in each.table},
        "Generated": {
            each.name: generated(each, rng)
            for each in suite(options.data, "rules", options.sets or TEXTS)
            if each.name in TEXTS
        },
    }.items():
        table = pd.DataFrame(rows).T
        print(f"## {title}\n\n{markdown(pd.concat([table, table.mean().to_frame('mean').T]), 2)}")


if __name__ == "__main__":
    main()
