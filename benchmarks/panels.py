"""Check against gold what the analysis says of panels: accuracies, ranks, fewer sources and class shares.

Each set gives up to 3,000 rows with gold and a vote. The models see 100 gold rows, drawn several times, or none.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, suite

_ROWS, _GOLD, _DRAWS = 3_000, 100, 5
_MOST_CELLS = 1_000  # sources times classes


def with_some_gold(votes: np.ndarray, gold: np.ndarray, classes: list[int], seed: int) -> dict[str, float]:
    y = np.where(np.random.default_rng(seed).permutation(len(gold)) < _GOLD, gold, -1)
    model = wl.LabelModel(classes).fit(votes, y)
    analysis, truth = wl.Analysis(model, votes=votes, y=y), wl.Analysis(model, votes=votes, y=gold)
    ranking = analysis.ranking()
    accuracy = truth.sources()["gold_accuracy"][ranking.index].to_numpy()
    apart = np.triu([~ranking.index.isin(tied) for tied in ranking["tied_with"]], 1)
    shares, true_shares = analysis.class_shares(), np.bincount(gold, minlength=len(classes)) / len(gold)
    alone = wl.class_shares(np.full((len(y), len(classes)), 1 / len(classes)), y)
    sources, exact = analysis.sources(), truth.sources()["gold_accuracy"]
    busy = (sources["votes"] >= 30) & (sources["gold_votes"] > 0)
    return {
        "a source's error": (sources["accuracy"] - exact)[busy].abs().mean(),
        "its error, by gold alone": (sources["gold_accuracy"] - exact)[busy].abs().mean(),
        "its interval held": exact.between(sources["accuracy_low"], sources["accuracy_high"])[busy].mean(),
        "pairs told apart": apart.sum() / (len(apart) * (len(apart) - 1) / 2),
        "of those, wrongly": (accuracy[:, None] < accuracy)[apart].mean() if apart.any() else np.nan,
        "no interval": float(shares["low"].isna().any()),
        "shares held": ((shares["low"] <= true_shares) & (true_shares <= shares["high"])).mean(),
        "width, of gold alone": (shares["high"] - shares["low"]).sum() / (alone["high"] - alone["low"]).sum(),
    }


def without_gold(votes: np.ndarray, gold: np.ndarray, classes: list[int]) -> dict[str, float]:
    table = wl.Analysis(wl.LabelModel(classes).fit(votes), votes=votes, y=gold).smaller_panels()
    measures = {}
    for choice, line in table.iloc[1:].iterrows():
        measures[f"{choice}: sources kept"] = len(line["keep"]) / votes.shape[1]
        measures[f"{choice}: labels changed"] = line["changed"] / len(gold)
        measures[f"{choice}: accuracy gained"] = (line["gold_right"] - table["gold_right"].iloc[0]) / len(gold)
    return measures


def measure(dataset: Dataset) -> dict[str, float]:
    usable = np.flatnonzero((dataset.gold >= 0) & (dataset.votes >= 0).any(axis=1))
    rows = np.random.default_rng(0).permutation(usable)[:_ROWS]
    given = dataset.votes[rows], dataset.gold[rows], dataset.classes
    draws = pd.DataFrame([with_some_gold(*given, seed) for seed in range(_DRAWS)]).mean().to_dict()
    return draws | (without_gold(*given) if (given[0] >= 0).mean() >= 0.5 else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets")
    parser.add_argument("sets", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    datasets = suite(options.data, "panels", options.sets)
    found = {each.name: measure(each) for each in datasets if each.votes.shape[1] * len(each.classes) <= _MOST_CELLS}
    if not found:
        parser.error(f"no panels were found in {options.data}")
    table = pd.DataFrame(found)
    print((100 * table.agg(["mean", "min", "max"], axis=1)).round(1).assign(sets=table.count(axis=1)).to_string())


if __name__ == "__main__":
    main()
