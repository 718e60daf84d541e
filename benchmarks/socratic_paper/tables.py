"""The results as Markdown. ``results[experiment][method]`` holds one run per seed."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

Results = dict[str, dict[str, list[dict]]]

# Table 6 of Varma et al.: majority vote, single-parameter, Socratic, fully supervised.
_PAPER = {
    "cdr": ("CDR, LR", 47.74, 48.86, 52.19, 54.8),
    "cdr_lstm": ("CDR, LSTM", 52, 53.8, 54.7, 58.4),
    "disease": ("DT, LR", 77.98, 78.63, 79.72, 86.47),
    "disease_lstm": ("DT, LSTM", 60.74, 70.96, 71.95, 81.65),
    "sentiment_polarity": ("Twitter, LR", 63.41, 65.04, 67.48, "none"),
    "coco_person": ("MS-COCO, AlexNet", 57.95, 59.47, 61.7, 65.08),
}
_SUBSET_PAIRS = {
    "Algorithm 1": ("algorithm_1", "single_parameter"),
    "Defaults, no gold": ("no_gold", "no_gold_no_subsets"),
    "Defaults, valid": ("valid", "valid_no_subsets"),
}


def _markdown(header: list[str], rows: Iterable[list]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def _values(runs: list[dict], key: str = "test") -> np.ndarray:
    return np.array([run[key] for run in runs])


def _spread(values: np.ndarray, sign: str = "") -> str:
    mean = f"{values.mean():{sign}z.1f}"
    return f"{mean} ± {values.std(ddof=1):.1f}" if len(values) > 1 else mean


def _gain(runs: dict[str, list[dict]], method: str, baseline: str, key: str = "test") -> str:
    """Differences within a seed, so that the choice of training rows cancels."""
    return _spread(_values(runs[method], key) - _values(runs[baseline], key), "+")


def scores(results: Results) -> str:
    methods, rows = ["majority", "single_parameter", "algorithm_1", "no_gold", "valid", "supervised"], []
    for name, runs in results.items():
        rows.append([f"**{name}**", *(_spread(_values(runs[method])) for method in methods)])
        if name in _PAPER:
            title, *weak, supervised = _PAPER[name]
            rows.append([f"paper: {title}", *weak, "", "", supervised])
    header = ["Majority vote", "Single-parameter", "Socratic: Algorithm 1", "Defaults, no gold", "Defaults, valid"]
    return _markdown(["Experiment", *header, "Supervised"], rows)


def steps(results: Results) -> str:
    """From majority vote to the defaults, one change at a time, with the subsets last."""
    chain = ["majority", "label_model", "no_gold_no_subsets", "valid_no_subsets", "valid"]
    rows = ([name, *(_gain(runs, b, a) for a, b in pairwise(chain))] for name, runs in results.items())
    return _markdown(["Experiment", "Default label model", "Refinements", "Valid gold", "Subsets"], rows)


def subset_gains(results: Results, key: str) -> str:
    def cell(runs: dict[str, list[dict]], method: str, baseline: str) -> str:
        counts = [len(run["subsets"]) for run in runs[method]]
        return f"{_gain(runs, method, baseline, key)} (K = {np.mean(counts):.1f})" if any(counts) else "none kept"

    rows = ([name, *(cell(runs, *pair) for pair in _SUBSET_PAIRS.values())] for name, runs in results.items())
    return _markdown(["Experiment", *_SUBSET_PAIRS], rows)


def subsets_found(results: Results) -> str:
    def cell(runs: list[dict]) -> str:
        counts = Counter(feature for run in runs for feature in set(run["subsets"]))
        common = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:3]
        return ", ".join(f"`{feature}` ({count})" for feature, count in common) or "none"

    rows = ([name, *(cell(runs[method]) for method, _ in _SUBSET_PAIRS.values())] for name, runs in results.items())
    return _markdown(["Experiment", *_SUBSET_PAIRS], rows)


def report(results: Results) -> str:
    sections = {
        "Test scores": scores(results),
        "What each step adds to the test score": steps(results),
        "What the subsets add to the test score": subset_gains(results, "test"),
        "What the subsets add to the training labels' score": subset_gains(results, "labels"),
        "The subsets kept most often (in how many seeds)": subsets_found(results),
    }
    return "\n\n".join(f"{title}\n\n{table}" for title, table in sections.items())
