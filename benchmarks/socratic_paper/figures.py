"""The paper's Figures 2 and 3."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.socratic_paper.recovery import SIZES
from benchmarks.socratic_paper.tables import Results

_LINES = {"algorithm_1_curve": ("Algorithm 1", "#0072b2", "o"), "valid_curve": ("Defaults, valid", "#d55e00", "s")}
_MEASURES = {"score": "Valid score, points gained", "agreement": "Agreement, points gained"}


def _changes(runs: list[dict], measure: str) -> np.ndarray:
    """Points gained since K = 0, shape (seeds, rounds)."""
    rounds = min(len(run["history"][measure]) for run in runs)
    values = 100 * np.array([run["history"][measure][:rounds] for run in runs])
    return values - values[:, :1]


def draw_curves(curves: Results, path: Path) -> None:
    figure = Figure(figsize=(3.1 * len(curves), 5.2), layout="constrained")
    grid = figure.subplots(2, len(curves), sharex=True, squeeze=False)
    for column, (name, runs) in zip(grid.T, curves.items(), strict=True):
        for axes, measure in zip(column, _MEASURES, strict=True):
            axes.axhline(0, color="0.6", linewidth=0.8)
            for method, (label, colour, marker) in _LINES.items():
                changes = _changes(runs[method], measure)
                axes.plot(changes.mean(axis=0), color=colour, marker=marker, markersize=3.5, label=label)
                rounds = np.arange(changes.shape[1])
                axes.fill_between(rounds, changes.min(axis=0), changes.max(axis=0), color=colour, alpha=0.15, lw=0)
        column[0].set_title(name)
        column[1].set_xlabel("Subsets, K")
    for axes, label in zip(grid[:, 0], _MEASURES.values(), strict=True):
        axes.set_ylabel(label)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=90)


def draw_recovery(rates: dict[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(5.6, 3.3), layout="constrained")
    axes = figure.subplots()
    for (correlation, values), marker in zip(rates.items(), "os^", strict=True):
        axes.semilogx(SIZES, values, marker=marker, markersize=4, label=f"κ = {correlation}")
    axes.set(xlabel="Unlabelled rows", ylabel="Share of trials with exact recovery")
    axes.set_xticks([10, 30, 100, 300, 1000], ["10", "30", "100", "300", "1,000"])
    axes.legend(frameon=False)
    figure.savefig(path, dpi=90)
