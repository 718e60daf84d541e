"""From probabilities to predictions."""

from hashlib import sha1

import numpy as np

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.votes.classes import ABSTAIN

__all__ = ["probs_to_preds"]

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
