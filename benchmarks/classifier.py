"""Test scores of the classifier, without gold and with a valid split, beside whichever peers are installed.

python -m benchmarks.classifier DATA [SET ...]
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks import labels
from benchmarks.datasets import Dataset, score, suite

_PEER_C = 10.0


def features(dataset: Dataset) -> Any:
    """One matrix for every method, learned from the training rows."""
    table, train = dataset.table, dataset.rows("train")
    if "text" not in table:
        return table.filter(regex="^f_").to_numpy(float)
    if "entity1_start" in table:
        return wl.SpanFeatures(wl.Spans("entity1", "entity2")).fit(table[train]).transform(table)
    return wl.DefaultFeatures().fit(table["text"][train]).transform(table["text"])


def with_splits(dataset: Dataset) -> Dataset:
    """A seeded split into 60% train, 10% valid and 30% test, for a set without one. Only its text is kept."""
    place = np.random.default_rng(0).permutation(len(dataset.table)) / len(dataset.table)
    split = np.select([place < 0.6, place < 0.7], ["train", "valid"], "test")
    return replace(dataset, table=dataset.table.filter(regex="^(lf_|text$|gold$)").assign(split=split))


def scores(dataset: Dataset, peers: bool) -> dict[tuple[str, str], float]:
    x, votes, gold, k = features(dataset), dataset.votes, dataset.gold, len(dataset.classes)
    train, valid, test = map(dataset.rows, ("train", "valid", "test"))
    voted, truth = train & (votes >= 0).any(axis=1), np.eye(k)[gold]

    def tested(model: Any) -> float:
        return score(np.eye(k)[model.predict(x[test])], gold[test], dataset.metric)

    def trained(soft_labels: np.ndarray, rows: np.ndarray) -> float:
        return tested(wl.LogisticModel(C=_PEER_C).fit(x[rows], soft_labels[rows]))

    def ours(given: dict[str, Any], **options: Any) -> float:
        return tested(wl.SocraticClassifier(dataset.classes, **options).fit(x[train], votes[train], **given))

    found = {}
    for name, method in labels.methods(peers).items():
        if name in ("majority", "snorkel", "ours"):
            soft_labels = np.zeros((len(gold), k))
            soft_labels[train] = method(votes[train], k)
            found["no gold", "LabelModel" if name == "ours" else name] = trained(soft_labels, voted)
    found["no gold", "ours, no subsets"], start = ours({}, max_subsets=0), time.process_time()
    found["no gold", "ours"], found["no gold", "CPU seconds"] = ours({}), time.process_time() - start

    known = valid & (gold >= 0)
    found["valid", "valid only"] = trained(truth, known)
    found["valid", "majority + valid"] = trained(
        np.where(known[:, None], truth, labels.majority(votes, k)), voted | known
    )
    found["valid", "ours"] = ours({"X_valid": x[valid], "y_valid": gold[valid], "votes_valid": votes[valid]})
    found["valid", "supervised"] = trained(truth, train & (gold >= 0))
    return found


def report(title: str, datasets: list[Dataset], peers: bool) -> None:
    table = pd.DataFrame({dataset.name: scores(dataset, peers) for dataset in datasets}).T
    table.loc["mean"] = table.mean()
    for setting in ("no gold", "valid"):
        print(f"## {title}: {setting}\n", labels.markdown(table[setting]), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets, in our layout or WRENCH's")
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    others = {each.name: each for name in ("rules", "panels") for each in suite(options.data, name, options.sets)}
    groups = {
        "Sets with splits": list(suite(options.data, "end-to-end", options.sets)),
        "Other sets with text": [
            with_splits(each) for each in others.values() if "text" in each.table and "end-to-end" not in each.suites
        ],
    }
    if not any(groups.values()):
        parser.error(f"no data sets with features were found in {options.data}")
    for title, datasets in groups.items():
        if datasets:
            report(title, datasets, not options.no_peers)


if __name__ == "__main__":
    main()
