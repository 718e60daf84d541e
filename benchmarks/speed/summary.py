"""The per-source summary beside Snorkel's: ``python -m benchmarks.speed.summary``."""

import warnings
from collections.abc import Iterator

import numpy as np

import weaklabel as wl
from benchmarks.speed import label_model
from benchmarks.speed.measure import Row, best_time, isolated, print_table

ROWS, SOURCES = 1_000_000, 20


def _votes(with_gold: bool) -> tuple[np.ndarray, np.ndarray | None]:
    gold, votes = label_model.table(ROWS, SOURCES)
    return votes, gold if with_gold else None


def _ours(with_gold: bool) -> tuple[float, float, np.ndarray]:
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    votes, gold = _votes(with_gold)
    model = wl.LabelModel([0, 1]).fit(votes)
    table = wl.Analysis(model, votes=votes, y=gold).sources()  # compiles, if that has not been done yet
    summary = best_time(lambda: wl.Analysis(model, votes=votes, y=gold).sources(), 7)
    influence = best_time(lambda: wl.Analysis(model, votes=votes, y=gold).influence(), 2)
    return summary, influence, table[["coverage", "overlap", "conflict"] + ["gold_accuracy"] * with_gold].to_numpy()


def _snorkel(with_gold: bool) -> tuple[float, np.ndarray]:
    from snorkel.labeling import LFAnalysis

    warnings.simplefilter("ignore", FutureWarning)
    (votes, gold), tables = _votes(with_gold), []
    seconds = best_time(lambda: tables.append(LFAnalysis(votes).lf_summary(gold)))
    return seconds, tables[0][["Coverage", "Overlaps", "Conflicts"] + ["Emp. Acc."] * with_gold].to_numpy()


def _row(work: str, with_gold: bool) -> Row:
    (seconds, influence, ours), peak = isolated(_ours, with_gold)
    (peer_seconds, theirs), _ = isolated(_snorkel, with_gold)
    np.testing.assert_allclose(ours, theirs)
    note = f"equal figures; `influence()`, which Snorkel lacks, takes {influence:.2g} s"
    return Row(work, "50x Snorkel", seconds, peak, "Snorkel `lf_summary`", peer_seconds, note)


def rows() -> Iterator[Row]:
    yield _row(f"Per-source summary with gold: {ROWS:,} rows, {SOURCES} sources", with_gold=True)
    yield _row("The same without gold", with_gold=False)


if __name__ == "__main__":
    print_table(rows())
