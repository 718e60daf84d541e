"""Soft and set-valued votes as numbers: a vote is a line of *shares*, one for each class, that add up to 1.

A vote *names* the classes with its largest share, and is right if it names the true one. So a hard vote names its
class, a soft one its most probable class, and a set, whose members have equal shares, all its members. A vote that
would name every class says nothing, and abstains.
"""

from collections.abc import Callable, Mapping, Set
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from weaklabel.errors import WeaklabelError
from weaklabel.votes.classes import ABSTAIN, ClassCoder, match_key

_TIE = 1e-7  # shares this close are equal, whatever rounding they have been through
_SLACK = 1e-4  # how far rounding may take a probability beyond 0 or 1


class Layers(NamedTuple):
    """What a model reads from shares. A hard vote or a set has a confidence of 1, and no rest."""

    named: sparse.csr_array  # (votes, classes), 0 or 1
    confidence: np.ndarray  # (votes,): the named classes' share, from 0 where it is chance's to 1
    rest: sparse.csr_array  # (votes, classes): the shares, cut off at the runner-up's


def layers_of(shares: sparse.csr_array) -> Layers:
    starts, lengths, k = shares.indptr[:-1], np.diff(shares.indptr), shares.shape[1]
    top = np.maximum.reduceat(shares.data, starts)
    is_named = shares.data >= np.repeat(top, lengths) - _TIE
    second = np.maximum.reduceat(shares.data * ~is_named, starts)
    named, rest = (_refilled(shares, data) for data in (is_named, np.minimum(shares.data, np.repeat(second, lengths))))
    sizes = np.diff(named.indptr)
    confidence = np.where(second > 0, (top * k - 1) * sizes / np.maximum(k - sizes, 1), 1)
    return Layers(named, confidence, rest)


def _refilled(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    filled = sparse.csr_array((data.astype(float), matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    filled.eliminate_zeros()
    return filled


def scaled(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Each line times its factor."""
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def evenly(members: sparse.csr_array) -> sparse.csr_array:
    """Each line's members share a weight of 1."""
    return scaled(members, 1 / np.diff(members.indptr))


def checked_shares(proba: np.ndarray, where: Callable[[int], str]) -> np.ndarray:
    """Lines of probabilities, scaled to add up to 1. One that abstains is all zeros."""
    missing = np.isnan(proba)
    partial = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
    if len(partial):
        raise WeaklabelError(
            f"{where(partial[0])}: some classes have a probability and others none. "
            "Give 0 for a class that is ruled out, or leave all missing to abstain."
        )
    wrong = np.argwhere((proba < -_SLACK) | (proba > 1 + _SLACK))
    if len(wrong):
        raise _no_probability(proba[tuple(wrong[0])].item(), where(wrong[0, 0]))
    shares = np.where(proba > 0, proba, 0.0)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    shares[np.ptp(shares, axis=1) <= _TIE] = 0
    return shares


def _no_probability(value: object, where: str) -> WeaklabelError:
    return WeaklabelError(
        f"{where}: {value!r} is not a probability, a number from 0 to 1. "
        "Divide percentages and counts by their total, and put logits through a softmax."
    )


def is_soft(answer: object) -> bool:
    """Whether this is a set of classes, a mapping from class to probability, or a list of probabilities."""
    if isinstance(answer, list | tuple) or (isinstance(answer, np.ndarray) and answer.ndim == 1):
        return len(answer) > 1 and all(isinstance(item, float | np.floating) for item in answer)
    return isinstance(answer, Mapping | Set)


def read_shares(answer: Any, coder: ClassCoder, where: str) -> np.ndarray:
    """The shares of an answer that ``is_soft``, all zeros if it abstains.

    The classes that a mapping omits share what it leaves of 1. Under None goes the probability of abstaining: the vote
    does so if no class has more, and is otherwise weakened by it.
    """
    k = len(coder.classes)
    if not isinstance(answer, Mapping | Set):
        if len(answer) != k:
            raise WeaklabelError(f"{where}: there are {len(answer)} probabilities for {k} classes.")
        return checked_shares(np.array([answer], float), lambda _: where)[0]
    mass, given = np.zeros(k + 1), np.zeros(k + 1, bool)
    for label, value in (answer if isinstance(answer, Mapping) else dict.fromkeys(answer, 1.0)).items():
        code = coder.code(label)
        if code is None:
            raise coder.rejection(label, where)
        if not match_key(value):  # Parquet gives every row all the keys that any has
            continue
        if not isinstance(value, Real | np.bool_) or not -_SLACK <= float(value) <= 1 + _SLACK:
            raise _no_probability(value, where)
        earlier = mass[code] if isinstance(answer, Mapping) else 0  # two spellings of a class in a set count once
        mass[code], given[code] = earlier + max(float(value), 0), True
    left = 1 - mass.sum()
    if isinstance(answer, Set):
        mass[ABSTAIN] = 0
    elif given.any() and left > _TIE:
        mass[:k][~given[:k]] = left / max(np.count_nonzero(~given[:k]), 1)
    return checked_shares(weakened(mass[None]), lambda _: where)[0]


def weakened(mass: np.ndarray) -> np.ndarray:
    """Probabilities from lines with a last entry for abstaining. NaN where no class has more than that."""
    own, silent = mass[:, :-1], mass[:, -1:]
    total = np.where(own.max(axis=1, keepdims=True) > silent, mass.sum(axis=1, keepdims=True), np.nan)
    return (own + silent / own.shape[1]) / total
