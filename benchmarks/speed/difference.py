"""The difference model at the Socratic paper's size, and the whole classifier on many texts.

python -m benchmarks.speed.difference
"""

import time
import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import Lasso, LogisticRegression

import weaklabel as wl
from benchmarks.speed.measure import Row, best_time, isolated, print_table
from weaklabel.classifiers.socratic.difference import lasso_path
from weaklabel.classifiers.wrapper import WrappedClassifier

ROWS, WIDTH, PER_ROW = 12_000, 125_000, 200
MARKS = (1_000, 20_000, 100_000)


def zipf(rng: np.random.Generator, size: int, shape: tuple[int, int]) -> np.ndarray:
    """Positions below ``size`` that are as unevenly frequent as words."""
    return (size ** rng.random(shape)).astype(np.int32) - 1


def planted(rows: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Generated texts, votes, and three subsets in each of which two of eight sources are mostly wrong."""
    rng = np.random.default_rng(0)
    gold, marks = rng.integers(2, size=rows), rng.random((rows, len(MARKS))) < 0.2
    words = 2 * zipf(rng, 10_000, (rows, 20)) + (rng.random((rows, 20)) < 0.35 + 0.3 * gold[:, None])
    accuracy = np.column_stack([np.where(np.repeat(marks, 2, axis=1), 0.3, 0.85), np.full((rows, 2), 0.75)])
    votes = np.where(rng.random(accuracy.shape) < accuracy, gold[:, None], 1 - gold[:, None])
    texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return texts, np.where(rng.random(votes.shape) < 0.5, -1, votes), marks


def wide_features(marks: np.ndarray) -> sparse.csr_array:
    columns = zipf(np.random.default_rng(1), WIDTH, (ROWS, PER_ROW))
    columns[np.isin(columns, MARKS)] = 0
    columns[:, : len(MARKS)] = marks * MARKS
    places = np.repeat(np.arange(ROWS, dtype=np.int32), PER_ROW), columns.ravel()
    return sparse.csr_array((np.ones(columns.size, bool), places), (ROWS, WIDTH)).astype(np.float32)


def timed_fit(texts: list[str], votes: np.ndarray, features: sparse.csr_array | None) -> tuple[float, list]:
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    wl.SocraticClassifier().fit(texts[:500], votes[:500])  # loads the compiled loops
    start = time.perf_counter()
    model = wl.SocraticClassifier().fit(texts, votes, difference_features=features)
    return time.perf_counter() - start, [subset.feature for subset in model.subsets_]


def whole_fit() -> tuple[float, list]:
    texts, votes, marks = planted(ROWS)
    return timed_fit(texts, votes, wide_features(marks))


def path_alone() -> tuple[float, float]:
    """Seconds for ten steps of the path, and for scikit-learn's LASSO at a single penalty."""
    marks = planted(ROWS)[2]
    features, target = wide_features(marks), marks.sum(axis=1) + np.random.default_rng(2).normal(0, 3, ROWS)
    peer = Lasso(alpha=np.abs(features.T @ (target - target.mean())).max() / ROWS / 5)
    return best_time(lambda: lasso_path(features, target, 10)), best_time(lambda: peer.fit(features, target))


def many_texts(rows: int) -> tuple[float, list]:
    texts, votes, marks = planted(rows)
    texts = [text + " ant" * a + " bee" * b + " cat" * c for text, (a, b, c) in zip(texts, marks.tolist(), strict=True)]
    return timed_fit(texts, votes, None)


def solver_alone(classes: int) -> tuple[float, float]:
    """Seconds for one fit on soft labels: ours, and scikit-learn's with each row repeated per likely class."""
    rng, x = np.random.default_rng(0), wl.DefaultFeatures().fit_transform(planted(5_000)[0])
    labels = softmax(4 * (x @ rng.normal(size=(x.shape[1], classes))), axis=1)
    peer = WrappedClassifier(LogisticRegression(C=10, max_iter=1_000))
    return best_time(lambda: wl.LogisticModel(C=10).fit(x, labels), 2), best_time(lambda: peer.fit(x, labels), 2)


def rows() -> Iterator[Row]:
    (seconds, found), peak = isolated(whole_fit)
    note = f"{len(set(MARKS) & set(found))} of 3 planted subsets found"
    yield Row("`SocraticClassifier.fit`, 12,000 x 125,000 difference features", "10 s, 1 GiB", seconds, peak, note=note)
    (seconds, peer), peak = isolated(path_alone)
    yield Row("Its LASSO path alone, 10 features", "", seconds, peak, "scikit-learn `Lasso`, one penalty", peer)
    for classes in (2, 10, 77):
        (seconds, peer), peak = isolated(solver_alone, classes)
        work = f"`LogisticModel.fit`, 5,000 texts, {classes} classes"
        yield Row(work, "", seconds, peak, "scikit-learn `LogisticRegression`", peer)
    for count in (2_000, 100_000):
        (seconds, found), peak = isolated(many_texts, count)
        note = f"{len({'ant', 'bee', 'cat'} & set(found))} of 3 planted subsets found"
        yield Row(f"`SocraticClassifier.fit`, {count:,} texts", "", seconds, peak, note=note)


if __name__ == "__main__":
    print_table(rows())
