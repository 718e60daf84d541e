"""Multinomial naive Bayes on soft labels.

A discriminative model finds the few terms that trigger the rules, and repeats the rules' mistakes. Naive Bayes weighs
all terms alike, so it errs elsewhere, which is what makes it useful as a further view of a row.
"""

import numpy as np

from weaklabel.end_models.base import centred

_SMOOTHING = 0.1


def bayes_weights(counts: np.ndarray) -> np.ndarray:
    """Log-likelihood ratios from each term's mass in each class; both have shape (terms, classes).

    Classes are scaled to equal mass first, or smoothing would credit every rare term to the smallest class.
    """
    if not counts.any():
        return np.zeros_like(counts)
    mass, frequency = counts.sum(axis=0), counts.sum(axis=1, keepdims=True) + 1
    smoothed = counts * (mass.mean() / np.maximum(mass, 1e-9)) + _SMOOTHING * np.sqrt(frequency / frequency.mean())
    return centred(np.log(smoothed / smoothed.sum(axis=0)))
