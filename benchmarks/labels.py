"""Label quality from votes alone, beside whichever peers are installed.

python -m benchmarks.labels DATA [SET ...]
"""

import argparse
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, score, suite

Method = Callable[[np.ndarray, int], np.ndarray]
_FLOOR = 1e-3  # on a probability in the log loss, or one certain mistake would make it infinite
_GOLD_SIZES = (20, 100)


def ours(votes: np.ndarray, k: int) -> np.ndarray:
    return wl.LabelModel(range(k)).fit(votes).predict_proba(votes)


def majority(votes: np.ndarray, k: int) -> np.ndarray:
    return wl.MajorityVote(range(k)).fit(votes).predict_proba(votes)


def snorkel(votes: np.ndarray, k: int) -> np.ndarray:
    from snorkel.labeling.model import LabelModel

    model = LabelModel(cardinality=k, verbose=False)
    model.fit(votes, seed=0, progress_bar=False)
    return model.predict_proba(votes)


def hyperlm(votes: np.ndarray, k: int) -> np.ndarray:
    import torch
    from hyperlm import HyperLabelModel

    voted, proba = (votes >= 0).any(axis=1), np.zeros((len(votes), k))  # it drops trailing rows without votes
    # Its bundled weights hold a NumPy number, which torch loads only from a list of allowed types.
    number = np.float64().__reduce__()[0], "numpy.core.multiarray.scalar"
    with torch.serialization.safe_globals([number, np.dtype, np.dtypes.Float64DType, np.dtypes.Float32DType]):
        found = HyperLabelModel().infer(votes[voted], return_probs=True)
    found = np.column_stack([1 - found, found]) if found.ndim == 1 else found
    proba[voted, : found.shape[1]] = found
    return proba


def dawid_skene(votes: np.ndarray, k: int) -> np.ndarray:
    from crowdkit.aggregation import DawidSkene

    rows, sources = np.nonzero(votes >= 0)
    found = DawidSkene().fit_predict_proba(
        pd.DataFrame({"task": rows, "worker": sources, "label": votes[rows, sources]})
    )
    return found.reindex(columns=range(k), fill_value=0).reindex(range(len(votes)), fill_value=1 / k).to_numpy()


def methods(peers: bool) -> dict[str, Method]:
    known = {"snorkel": snorkel, "hyperlm": hyperlm, "crowdkit": dawid_skene}
    installed = {method.__name__: method for module, method in known.items() if peers and find_spec(module)}
    return {"majority": majority, **installed, "ours": ours}


def scored_gold(dataset: Dataset) -> np.ndarray:
    return np.where((dataset.votes >= 0).any(axis=1), dataset.gold, -1)


def measures(proba: np.ndarray, gold: np.ndarray, metric: str) -> dict[str, float]:
    """Calibration error is the mean gap between confidence and accuracy over ten equal bins, in points."""
    proba, gold = proba[gold >= 0], gold[gold >= 0]
    confidence = proba.max(axis=1)
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), (proba.argmax(axis=1) == gold) - confidence)
    return {
        "score": score(proba, gold, metric),
        "log loss": -np.log(np.maximum(proba[np.arange(len(gold)), gold], _FLOOR)).mean(),
        "calibration error": 100 * np.abs(gaps).sum() / len(gold),
    }


def gold_gains(dataset: Dataset, without: np.ndarray) -> dict[str, float]:
    """The change in score on the other rows when some random rows have gold, over three draws."""
    gold, votes, gains = scored_gold(dataset), wl.Votes.from_array(dataset.votes, dataset.classes), {}
    for size in _GOLD_SIZES:
        changes = []
        for seed in range(3):
            known = np.random.default_rng(seed).permutation(np.flatnonzero(gold >= 0))
            given = np.isin(np.arange(len(gold)), known[: min(size, len(known) // 2)])
            labels = wl.LabelModel().fit(votes, np.where(given, gold, -1)).predict(votes)
            proba = np.eye(len(dataset.classes))[labels]  # a rare class's label need not be the likeliest
            rest = np.where(given, -1, gold)
            changes.append(score(proba, rest, dataset.metric) - score(without, rest, dataset.metric))
        gains[f"gain from {size} gold rows"] = float(np.mean(changes))
    return gains


def interval_measures(dataset: Dataset, model: wl.LabelModel) -> dict[str, float]:
    """Against the accuracy counted on gold, for sources with at least 100 such votes and an estimate."""
    cast = (dataset.votes >= 0) & (dataset.gold >= 0)[:, None]
    tested = (cast.sum(axis=0) >= 100) & ~np.isnan(model.accuracy_)
    if not tested.any():
        return {}
    true = (cast & (dataset.votes == dataset.gold[:, None])).sum(axis=0)[tested] / cast.sum(axis=0)[tested]
    known = np.random.default_rng(0).permutation(np.flatnonzero(dataset.gold >= 0))[:50]
    some = np.where(np.isin(np.arange(len(cast)), known), dataset.gold, -1)
    found = {"error of estimated accuracy": 100 * np.abs(model.accuracy_[tested] - true).mean()}
    for given, fitted in (("", model), (", 50 gold rows", wl.LabelModel(dataset.classes).fit(dataset.votes, some))):
        low, high = fitted.accuracy_interval_[tested].T
        found[f"% of intervals that hold it{given}"] = 100 * ((low <= true) & (true <= high)).mean()
        found[f"interval width{given}"] = 100 * (high - low).mean()
    return found


def markdown(table: pd.DataFrame, digits: int = 1) -> str:
    lines = [["", *table.columns], ["---"] * (len(table.columns) + 1)]
    lines += [[name, *(f"{value:.{digits}f}" for value in row)] for name, row in table.iterrows()]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines) + "\n"


def report(name: str, datasets: list[Dataset], compared: dict[str, Method]) -> None:
    results, extras = {}, {}
    for dataset in datasets:
        votes, gold = dataset.votes, scored_gold(dataset)
        for method, label in compared.items():
            results[dataset.name, method] = measures(label(votes, len(dataset.classes)), gold, dataset.metric)
        model = wl.LabelModel(dataset.classes).fit(votes)
        extras[dataset.name] = gold_gains(dataset, model.predict_proba(votes)) | interval_measures(dataset, model)
    table = pd.DataFrame(results).T
    scores = table["score"].unstack()[list(compared)]
    print(f"## {name}\n", markdown(pd.concat([scores, scores.mean().to_frame("mean").T])), sep="\n")
    print(markdown(table.groupby(level=1, sort=False).mean().T.drop("score"), digits=2))
    print(markdown(pd.DataFrame(extras).agg(["mean", "min", "max"], axis=1)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets, in our layout or WRENCH's")
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    suites = {name: list(suite(options.data, name, options.sets)) for name in ("rules", "panels")}
    if not any(suites.values()):
        parser.error(f"no data sets were found in {options.data}")
    for name, datasets in suites.items():
        if datasets:
            report(name, datasets, methods(not options.no_peers))


if __name__ == "__main__":
    main()
