"""Generated votes with a known truth."""

import numpy as np


def noisy_votes(rng, gold, accuracy, coverage=1.0, k=2):
    """Independent sources that err evenly. ``accuracy`` is per source, or per row and source."""
    shape = len(gold), np.shape(accuracy)[-1]
    wrong = (gold[:, None] + rng.integers(1, k, shape)) % k
    votes = np.where(rng.random(shape) < accuracy, gold[:, None], wrong)
    return np.where(rng.random(shape) < coverage, votes, -1)


def one_sided_votes(rng, gold, labels, hit, false_alarm):
    """Independent rules that each vote for one class."""
    labels = np.asarray(labels)
    fires = rng.random((len(gold), len(labels))) < np.where(gold[:, None] == labels, hit, false_alarm)
    return np.where(fires, labels, -1)


def copy_into(rng, votes, pairs, probability):
    """Make the second source of each pair repeat the first on a share of the rows."""
    for first, second in pairs:
        votes[:, second] = np.where(rng.random(len(votes)) < probability, votes[:, first], votes[:, second])
    return votes
