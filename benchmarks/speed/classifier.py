"""One fit of the classifier with many classes, and how its cost grows.

python -m benchmarks.speed.classifier

banking77 is read from under the folder that ``WEAKLABEL_SHARED`` names, and left out without it.
"""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import weaklabel as wl
from benchmarks.datasets import load
from benchmarks.speed.measure import Row, isolated, print_table

Job = tuple[np.ndarray, np.ndarray, np.ndarray]  # texts, votes and gold

_SHARED_WORDS, _CLASS_WORDS, _WORDS_PER_TEXT = 5_000, 20, 15
_SMALL = {"rows": 500, "rules": 20, "classes": 10}
_MANY_CLASSES = {"rows": 2_000, "rules": 300, "classes": 300}
_BASE = {"rows": 5_000, "rules": 100, "classes": 10}


def generated(rows: int, rules: int, classes: int) -> Job:
    """A third of a text's words belong to a class, mostly its own. A rule looks for one such word."""
    rng, shape = np.random.default_rng(0), (rows, _WORDS_PER_TEXT)
    gold, each = rng.integers(classes, size=rows), max(_CLASS_WORDS, 2 * rules // classes)
    shared = (_SHARED_WORDS ** rng.random(shape)).astype(int)
    about = np.where(rng.random(shape) < 0.85, gold[:, None], rng.integers(classes, size=shape))
    own = _SHARED_WORDS + about + classes * ((each ** rng.random(shape)).astype(int) - 1)
    words, votes = np.where(rng.random(shape) < 0.35, own, shared), np.full((rows, rules), -1, np.int16)
    row, place = np.nonzero((words >= _SHARED_WORDS) & (words < _SHARED_WORDS + rules))
    rule = words[row, place] - _SHARED_WORDS
    votes[row, rule] = rule % classes
    return np.array([" ".join(f"w{word}" for word in text) for text in words.tolist()], object), votes, gold


def banking77(folder: Path) -> Job:
    """The training rows of ``benchmarks.texts``."""
    dataset = load(folder)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.gold >= 0))[800:4_000]
    votes = dataset.votes[rows].astype(np.int16)  # as generated, so that no loop is compiled while the clock runs
    return dataset.table["text"].to_numpy(object)[rows], votes, dataset.gold[rows]


def timed_fit(job: Callable[..., Job], arguments: dict[str, Any], gold_rows: int = 0) -> tuple[float, float]:
    """The seconds of a fit, and the accuracy of its labels on the rows whose gold it was not given."""
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    wl.SocraticClassifier().fit(*generated(**_SMALL)[:2])  # loads the compiled loops
    texts, votes, gold = job(**arguments)
    known = np.where(np.arange(len(gold)) < gold_rows, gold, -1) if gold_rows else None
    start = time.perf_counter()
    model = wl.SocraticClassifier(range(gold.max() + 1)).fit(texts, votes, known)
    return time.perf_counter() - start, float(np.mean((model.label_proba_.argmax(axis=1) == gold)[gold_rows:]))


def one_fit(work: str, job: Callable[..., Job], gold_rows: int = 0, **arguments: Any) -> Row:
    (seconds, right), peak = isolated(timed_fit, job, arguments, gold_rows)
    return Row(f"`SocraticClassifier.fit`, {work}", "", seconds, peak, note=f"{right:.1%} right")


def growth() -> Iterator[Row]:
    (base, right), peak = isolated(timed_fit, generated, _BASE)
    sizes = ", ".join(f"{count:,} {name}" for name, count in _BASE.items())
    yield Row(f"`SocraticClassifier.fit`, {sizes}", "", base, peak, note=f"{right:.1%} right")
    for name, count in _BASE.items():
        (seconds, right), peak = isolated(timed_fit, generated, _BASE | {name: 10 * count})
        note = f"{seconds / base:.1f} times as long; {right:.1%} right"
        yield Row(f"Ten times the {name}", "at most 10 times as long", seconds, peak, note=note)


def rows() -> Iterator[Row]:
    shared = os.environ.get("WEAKLABEL_SHARED")
    if shared and (folder := next(Path(shared).rglob("banking77"), None)):
        yield one_fit("banking77: 3,200 rows, 335 rules, 77 classes", banking77, folder=folder)
    yield one_fit("2,000 rows, 300 rules, 300 classes", generated, **_MANY_CLASSES)
    yield one_fit("the same with 300 gold rows", generated, 300, **_MANY_CLASSES)
    yield from growth()


if __name__ == "__main__":
    print_table(rows())
