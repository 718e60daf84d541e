"""Conversions between probabilities, predictions and arrays of labels."""

from collections.abc import Mapping, Sequence
from hashlib import sha1
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.votes.classes import ABSTAIN

__all__ = ["filter_labels", "preds_to_probs", "probs_to_preds", "to_int_label_array"]

_POLICIES = ("abstain", "random", "true-random")


def probs_to_preds(probs: np.ndarray, tie_break_policy: str = "random", tol: float = 1e-5) -> np.ndarray:
    """The most probable class of each row. Classes within ``tol`` of the best are tied.

    A tie gives -1 under "abstain", a choice fixed by the row's position under "random", and a draw from NumPy's
    global generator under "true-random".
    """
    probs = np.asarray(probs, float)
    if probs.ndim != 2 or probs.shape[1] < 2 or not np.isfinite(probs).all():
        raise WeaklabelError(f"probs needs finite numbers in a column per class, two or more; got shape {probs.shape}.")
    if tie_break_policy not in _POLICIES:
        raise WeaklabelError(f"{tie_break_policy!r} is no tie_break_policy. {suggestion(tie_break_policy, _POLICIES)}")
    leading = probs.max(axis=1, keepdims=True) - probs < tol
    preds, counts = probs.argmax(axis=1), leading.sum(axis=1)
    tied = np.flatnonzero(counts > 1)
    if tie_break_policy == "abstain":
        preds[tied] = ABSTAIN
        return preds
    if tie_break_policy == "random":
        digests = (int.from_bytes(sha1(b"%d" % row, usedforsecurity=False).digest()) for row in tied)
        picks = np.array([digest % count for digest, count in zip(digests, counts[tied].tolist(), strict=True)], int)
    else:
        picks = np.random.randint(counts[tied])
    preds[tied] = (leading[tied].cumsum(axis=1) > picks[:, None]).argmax(axis=1)
    return preds


def preds_to_probs(preds: np.ndarray, num_classes: int) -> np.ndarray:
    """Probabilities of shape (rows, classes), with 1 for each row's prediction."""
    preds = to_int_label_array(preds)
    wrong = preds[(preds < 0) | (preds >= num_classes)]
    if len(wrong):
        raise WeaklabelError(f"Could not convert {wrong[0]} to one of {num_classes} classes. Drop abstentions first.")
    return (preds[:, None] == np.arange(num_classes)).astype(float)


def to_int_label_array(X: np.ndarray, flatten_vector: bool = True) -> np.ndarray:
    """Labels as integers. With ``flatten_vector`` they must be one row or one column, and come back flat."""
    X = np.asarray(X)
    if X.dtype.kind not in "biu":
        numbers = X.astype(float) if X.dtype.kind in "fO" else np.array(np.nan)
        if not (np.isfinite(numbers) & (numbers == np.floor(numbers))).all():
            raise WeaklabelError("Input contains at least one non-integer value. Labels are class numbers, or -1.")
    if flatten_vector and X.squeeze().ndim > 1:
        raise WeaklabelError(f"Input could not be converted to a 1d np.array: its shape is {X.shape}.")
    return (X.ravel() if flatten_vector else X).astype(int)


def filter_labels(label_dict: Mapping[str, Any], filter_dict: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """The arrays without the rows on which any of them has a label that ``filter_dict`` lists under its name."""
    arrays = {name: np.asarray(labels) for name, labels in label_dict.items() if labels is not None}
    lengths = set(map(len, arrays.values()))
    if len(lengths) > 1:
        raise WeaklabelError(f"The arrays need the same number of elements; got {sorted(lengths)}.")
    dropped = np.zeros(max(lengths, default=0), bool)
    for name in arrays.keys() & filter_dict.keys():
        dropped[np.nonzero(np.isin(arrays[name], filter_dict[name]))[0]] = True
    return {name: arrays[name][~dropped] if name in arrays else None for name in label_dict}
