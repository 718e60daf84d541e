"""The per-source summary beside Snorkel's: ``python -m benchmarks.speed.summary``."""

import warnings
from collections.abc import Iterator

import numpy as np

from benchmarks.speed.measure import Row, best_time, isolated, print_table

ROWS, SOURCES = 1_000_000, 20


def _votes() -> np.ndarray:
    rng = np.random.default_rng(0)
    gold, votes = rng.integers(2, size=ROWS), np.empty((ROWS, SOURCES), np.int64)
    for source, coverage in enumerate(np.linspace(0.05, 0.4, SOURCES)):
        vote = np.where(rng.random(ROWS) < rng.uniform(0.6, 0.9), gold, 1 - gold)
        votes[:, source] = np.where(rng.random(ROWS) < coverage, vote, -1)
    return votes


def _ours() -> tuple[float, float, np.ndarray]:
    import weaklabel as wl

    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    votes = _votes()
    model = wl.LabelModel([0, 1]).fit(votes)
    table = wl.Analysis(model, votes=votes).sources()  # compiles, if that has not been done yet
    summary = best_time(lambda: wl.Analysis(model, votes=votes).sources(), 7)
    influence = best_time(lambda: wl.Analysis(model, votes=votes).influence(), 2)
    return summary, influence, table[["coverage", "overlap", "conflict"]].to_numpy()


def _snorkel() -> tuple[float, np.ndarray]:
    from snorkel.labeling import LFAnalysis

    warnings.simplefilter("ignore", FutureWarning)
    votes, tables = _votes(), []
    seconds = best_time(lambda: tables.append(LFAnalysis(votes).lf_summary()))
    return seconds, tables[0][["Coverage", "Overlaps", "Conflicts"]].to_numpy()


def rows() -> Iterator[Row]:
    (seconds, influence, ours), peak = isolated(_ours)
    (peer_seconds, theirs), _ = isolated(_snorkel)
    np.testing.assert_allclose(ours, theirs)
    note = f"from the same dense array, with equal figures; `influence()`, which Snorkel lacks, takes {influence:.2g} s"
    work = f"Per-source summary: {ROWS:,} rows, {SOURCES} sources"
    yield Row(work, "50x Snorkel", seconds, peak, "Snorkel `lf_summary`", peer_seconds, note)


if __name__ == "__main__":
    print_table(rows())
