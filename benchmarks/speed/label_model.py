"""The default label model beside Snorkel and crowd-kit, on generated votes."""

import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.labels import snorkel
from benchmarks.speed.measure import Row, best_time, isolated, print_table

MILLION = 1_000_000


def table(rows: int, sources: int, k: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Gold, and votes with accuracies of 60 to 90% and coverage of 5 to 40%."""
    rng = np.random.default_rng(0)
    gold, votes = rng.integers(k, size=rows), np.empty((rows, sources), np.int64)
    accuracy, coverage = rng.permutation(np.linspace(0.6, 0.9, sources)), np.linspace(0.05, 0.4, sources)
    for start in range(0, rows, 20_000):
        truth = gold[start : start + 20_000, None]
        shape = len(truth), sources
        cast = np.where(rng.random(shape) < accuracy, truth, (truth + rng.integers(1, k, shape)) % k)
        votes[start : start + 20_000] = np.where(rng.random(shape) < coverage, cast, -1)
    return gold, votes


def crowd(rows: int = MILLION, workers: int = 5_000, each: int = 5, k: int = 3) -> tuple[np.ndarray, pd.DataFrame]:
    rng = np.random.default_rng(0)
    gold, task = rng.integers(k, size=rows), np.repeat(np.arange(rows), each)
    worker = (
        rng.integers(1, workers // each, (rows, each)).cumsum(axis=1) + rng.integers(workers, size=(rows, 1))
    ).ravel()
    worker %= workers
    right = rng.random(len(task)) < rng.uniform(0.45, 0.95, workers)[worker]
    label = np.where(right, gold[task], (gold[task] + rng.integers(1, k, len(task))) % k)
    return gold, pd.DataFrame({"task": task, "worker": worker, "label": label})


def ours(votes: np.ndarray | pd.DataFrame, k: int) -> np.ndarray:
    given = wl.Votes.from_triples(votes, range(k)) if isinstance(votes, pd.DataFrame) else votes
    return wl.LabelModel(range(k)).fit(given).predict_proba(given)


def dawid_skene(votes: pd.DataFrame, k: int) -> np.ndarray:
    from crowdkit.aggregation import DawidSkene

    return DawidSkene().fit_predict_proba(votes).sort_index()[list(range(k))].to_numpy()


def timed(method, shape: tuple[int, int, int] | None, repeats: int) -> tuple[float, float]:
    """Seconds and accuracy, after a first call that loads or compiles. With no shape, the votes are the crowd's."""
    warnings.simplefilter("ignore")
    (gold, votes), k = (crowd(), 3) if shape is None else (table(*shape), shape[2])
    start = time.perf_counter()
    accuracy = (method(votes, k).argmax(axis=1) == gold).mean()
    first = time.perf_counter() - start
    return (best_time(lambda: method(votes, k), repeats) if repeats else first), 100 * accuracy


def side_by_side(turns: int = 7) -> np.ndarray:
    """The best seconds of [ours, Snorkel] by [predict_proba, predict], fit included. Taking turns evens out noise."""
    from snorkel.labeling.model import LabelModel

    warnings.simplefilter("ignore")
    votes, times = table(MILLION, 20)[1], []
    for _ in range(turns):
        model, peer = wl.LabelModel([0, 1]), LabelModel(verbose=False)
        for each, options in ((model, {}), (peer, {"seed": 0, "progress_bar": False})):
            steps = partial(each.fit, **options), each.predict_proba, each.predict
            fit, proba, labels = (best_time(partial(step, votes), 1) for step in steps)
            times.append((fit + proba, fit + labels))
    return np.reshape(times, (turns, 2, 2)).min(axis=0)


def with_empty_cache() -> float:
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        (seconds, _), _ = isolated(timed, ours, (MILLION, 20, 2), 0)
    del os.environ["NUMBA_CACHE_DIR"]
    return seconds


def rows() -> Iterator[Row]:
    (base, accuracy), peak = isolated(timed, ours, (MILLION, 20, 2), 7)
    (_, peer_accuracy), peer_peak = isolated(timed, snorkel, (MILLION, 20, 2), 0)
    ((proba, labels), (peer_proba, peer_labels)), _ = isolated(side_by_side)
    note = (
        f"accuracy {accuracy:.2f} against {peer_accuracy:.2f}; Snorkel peaks at {peer_peak:,.0f} MiB; "
        f"the first call ever compiles for {with_empty_cache() - base:.0f} s"
    )
    work = "`LabelModel` `fit` and `predict_proba`, 1,000,000 rows, 20 sources"
    yield Row(work, "25x", proba, peak, "Snorkel", peer_proba, note)
    yield Row("The same with `predict`", "", labels, peak, "Snorkel", peer_labels)
    for what, shape in (
        ("rows", (10 * MILLION, 20, 2)),
        ("sources", (MILLION, 200, 2)),
        ("classes", (MILLION, 20, 20)),
    ):
        (seconds, _), wide_peak = isolated(timed, ours, shape, 2)
        note = f"{seconds / base:.1f} times as long; the input array is {shape[0] * shape[1] * 8 / 2**20:,.0f} MiB"
        yield Row(f"Ten times the {what}", "linear", seconds, wide_peak, note=note)
    (seconds, accuracy), peak = isolated(timed, ours, (10_000, 500, 50), 1)
    yield Row("10,000 rows, 500 sources, 50 classes", "5 s, 1 GiB", seconds, peak, note=f"accuracy {accuracy:.2f}")
    (seconds, accuracy), peak = isolated(timed, ours, None, 1)
    (peer, peer_accuracy), peer_peak = isolated(timed, dawid_skene, None, 0)
    note = f"accuracy {accuracy:.2f} against {peer_accuracy:.2f}; crowd-kit peaks at {peer_peak:,.0f} MiB"
    work = "1,000,000 rows, 5,000 workers, 5 votes a row, as triples"
    yield Row(work, "2 GiB, over 1x", seconds, peak, "Dawid-Skene", peer, note)


if __name__ == "__main__":
    print_table(rows())
