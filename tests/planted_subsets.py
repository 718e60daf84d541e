"""Generated rows with features, votes and known subsets in which some sources are mostly wrong."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

MARKS = (50, 70)


class Planted(NamedTuple):
    x: sparse.csr_array
    votes: np.ndarray
    gold: np.ndarray


def planted(rows=2000, classes=2, *, inside=0.25, balance=None, signal=0.25, abstain=0.3, seed=0):
    """Sources 0 and 1 have accuracy ``inside`` where column 50 is set, and sources 2 and 3 where column 70 is."""
    rng = np.random.default_rng(seed)
    gold = rng.choice(classes, rows, p=balance)
    rate = np.full((rows, 80), 0.05)
    rate[:, :30] = np.where(gold[:, None] == np.arange(30) % classes, signal, 0.05)
    rate[:, MARKS] = 0.25
    x = rng.random(rate.shape) < rate
    accuracy = np.tile([0.88, 0.85, 0.88, 0.85, 0.75, 0.75], (rows, 1))
    if inside is not None:
        accuracy[x[:, MARKS[0]], 0:2] = accuracy[x[:, MARKS[1]], 2:4] = inside
    wrong = (gold[:, None] + rng.integers(1, classes, accuracy.shape)) % classes
    votes = np.where(rng.random(accuracy.shape) < accuracy, gold[:, None], wrong)
    votes[rng.random(votes.shape) < abstain] = -1
    return Planted(sparse.csr_array(x, dtype=float), votes, gold)


def as_texts(x):
    """Column 50 becomes the word w50, and so on."""
    return [" ".join(f"w{column}" for column in np.flatnonzero(row)) for row in x.toarray()]


def accuracy(proba, gold):
    return float((proba.argmax(axis=1) == gold).mean())
