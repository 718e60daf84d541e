"""The results as Markdown. ``results[experiment][method]`` holds one run per seed."""

from collections import Counter
from collections.abc import Iterable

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
_LEAST_GAP = 2  # points to full supervision; a share of a smaller gap is noise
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


def table_2(results: Results) -> str:
    """The paper's Table 2: what Algorithm 1 gains, and what share of the gap to full supervision that closes."""

    def closed(baseline: float, socratic: float, supervised: float | str) -> str:
        if isinstance(supervised, str) or supervised - baseline < _LEAST_GAP:
            return "-"
        return f"{100 * (socratic - baseline) / (supervised - baseline):z.0f}%"

    rows, baselines = [], ("majority", "single_parameter")
    for name, runs in results.items():
        mean = {method: _values(runs[method]).mean() for method in runs}
        gains = [_gain(runs, "algorithm_1", baseline) for baseline in baselines]
        shares = [closed(mean[baseline], mean["algorithm_1"], mean["supervised"]) for baseline in baselines]
        rows.append([f"**{name}**", *gains, *shares])
        if name in _PAPER:
            title, *weak, socratic, supervised = _PAPER[name]
            gains = [f"{socratic - baseline:+.1f}" for baseline in weak]
            rows.append([f"paper: {title}", *gains, *(closed(baseline, socratic, supervised) for baseline in weak)])
    gain_columns = ["Gain over majority vote", "Gain over single-parameter"]
    return _markdown(["Experiment", *gain_columns, "Gap closed: majority", "Gap closed: single-parameter"], rows)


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
        "The paper's Table 2": table_2(results),
        "Test scores": scores(results),
        "What the subsets add to the test score": subset_gains(results, "test"),
        "What the subsets add to the training labels' score": subset_gains(results, "labels"),
        "The subsets kept most often (in how many seeds)": subsets_found(results),
    }
    return "\n\n".join(f"{title}\n\n{table}" for title, table in sections.items())
