"""Which labels are sure enough to accept, with a promise about their precision that rests on random gold.

The candidate thresholds are quantiles of the rows' confidence, fixed before any gold is looked at. From the strictest
down, each gets an exact binomial test of "fewer than the wanted share of the rows above it are right". The tests follow
the fallback procedure (Wiens, 2003): a test that passes hands its error rate on to the next, so the chance of passing
any threshold that does not deserve it is at most the sum of the rates, at any sample size. The probabilities only rank
the rows, and need not be calibrated.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from weaklabel.errors import WeaklabelError
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ClassCoder, Classes, ClassName, check_classes, encode_gold

CONFIDENCE = 0.9

_COVERAGES = np.arange(1, 41) / 40  # the share of the rows above each candidate threshold
# The first test needs enough gold to survive a few mistakes, but must not start where the labels are already poor.
_MISTAKES_SURVIVED, _LATEST_START = 4, 0.3
# A second start, with a small part of the error rate, saves a good model from bad luck among its surest rows.
_SECOND_START, _SECOND_SHARE = 0.7, 0.2
_MORE_GOLD = (1.25, 1.5, 2, 3, 5, 10)  # multiples of the gold at hand


@dataclass(frozen=True)
class JudgedRows:
    """Each row's ``confidence``, whether random gold ``judged`` it, and if so whether its label is ``right``.

    The labels must not have been fitted to that gold. A row that cannot be accepted has the confidence NaN.
    """

    confidence: np.ndarray
    judged: np.ndarray
    right: np.ndarray

    def curve(self) -> pd.DataFrame:
        """Precision against coverage, with a line for each candidate threshold from the strictest down.

        ``coverage`` is the share of the candidate rows at or above ``threshold``. ``judged`` of those have gold, and
        ``wrong`` go against it. ``lower`` is a 90% bound on the ``precision`` that holds for each line by itself.
        """
        candidates = ~np.isnan(self.confidence)
        ranked = np.sort(self.confidence[candidates])
        thresholds = np.unique(np.quantile(ranked, 1 - _COVERAGES, method="higher"))[::-1] if len(ranked) else ranked

        def at_or_above(rows: np.ndarray) -> np.ndarray:
            values = np.sort(self.confidence[rows & candidates])
            return len(values) - np.searchsorted(values, thresholds)

        judged, wrong = at_or_above(self.judged), at_or_above(self.judged & ~self.right)
        right = judged - wrong
        lower = special.betaincinv(np.maximum(right, 1), wrong + 1, 1 - CONFIDENCE)  # Clopper and Pearson's
        columns = {"threshold": thresholds, "coverage": at_or_above(candidates) / max(len(ranked), 1)}
        columns |= {"judged": judged, "wrong": wrong, "precision": right / np.where(judged, judged, np.nan)}
        return pd.DataFrame(columns | {"lower": np.where(right > 0, lower, 0.0)})


@stored("acceptance_threshold", "value gold_rows best_precision best_coverage more_gold")
@dataclass
class Threshold:
    """The least confidence that is accepted. Where none can be promised it is infinite, and the rest says what can."""

    value: float
    gold_rows: int  # that judged it
    best_precision: float | None = None  # the highest that this gold supports
    best_coverage: float | None = None  # the share of rows accepted at that precision
    more_gold: int | None = None  # about how many more rows would support the wanted precision, if any would


@stored("promise", "precision label with_votes without_votes")
@dataclass
class Promise:
    """At least ``precision`` of the accepted rows are right. With a ``label``'s position, only its rows are accepted.

    A classifier alone is less often right than one that has the votes too, so each way to label has its own threshold.
    """

    precision: float
    label: int | None
    with_votes: Threshold
    without_votes: Threshold | None  # None where there is no classifier

    def accepts(
        self, confidence: np.ndarray, predictions: pd.DataFrame, used_votes: bool, known: np.ndarray | None = None
    ) -> np.ndarray:
        """Whether each row is accepted, from its confidence and its annotations. A row ``known`` by gold always is."""
        threshold = self.with_votes if used_votes or self.without_votes is None else self.without_votes
        confidence = confidence_in(self.label, confidence, predictions)
        accepted = confidence >= threshold.value
        return accepted if known is None else accepted | (known & ~np.isnan(confidence))


def confidence_in(label: int | None, confidence: np.ndarray, predictions: pd.DataFrame) -> np.ndarray:
    """Each row's confidence in one label, and NaN where it does not have it. For None, that in its whole answer."""
    if label is None:
        return confidence
    given = predictions[predictions["label"] == label]
    least = np.full(len(confidence), np.nan)
    np.fmin.at(least, given["row"].to_numpy(), given["probability"].to_numpy())
    return least


def accept_threshold(
    proba: ArrayLike,
    y: ArrayLike,
    classes: Iterable[ClassName] | None = None,
    precision: float = 0.9,
    *,
    label: ClassName | None = None,
    confidence: float = CONFIDENCE,
) -> float:
    """Find the least top probability at which the labels can be promised a given precision.

    The promise holds at any sample size, and also when the probabilities are badly calibrated. It needs gold that was
    drawn at random and that the model did not train on. ``Pipeline(precision=...)`` and ``weaklabel label --precision``
    hold the gold out for you.

    Parameters
    ----------
    proba : array-like of shape (n_rows, n_classes)
        The probabilities. A row's label is its most probable class.
    y : array-like of shape (n_rows,)
        The true class of a random sample of the rows, and None or -1 for the others.
    classes : list, optional
        The names of the columns of ``proba``. By default they are 0, 1, and so on.
    precision : float, default=0.9
        The share of the accepted rows that must be right.
    label : str or int, optional
        Make the promise only about the rows that are given this class.
    confidence : float, default=0.9
        The chance, over the draw of the gold, that no false promise is made.

    Returns
    -------
    float
        Accept the rows whose top probability is at least this. It is infinite if nothing can be promised.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> rng = np.random.default_rng(0)
    >>> p_spam = rng.beta(0.3, 0.3, 5000)
    >>> proba = np.column_stack([1 - p_spam, p_spam])
    >>> truth = np.where(rng.random(5000) < p_spam, "spam", "ham")
    >>> gold = [*truth[:300], *[None] * 4700]
    >>> threshold = wl.accept_threshold(proba, gold, classes=["ham", "spam"], precision=0.9)
    >>> accepted = proba.max(axis=1) >= threshold
    >>> right = np.where(p_spam > 0.5, "spam", "ham") == truth
    >>> print(f"{accepted.mean():.0%} accepted, and {right[accepted].mean():.0%} of those are right")
    82% accepted, and 93% of those are right
    """
    scores = np.asarray(proba, float)
    if scores.ndim != 2 or not np.isfinite(scores).all():
        raise WeaklabelError("proba must hold finite probabilities, with a column for each class.")
    names = check_classes(range(scores.shape[1]) if classes is None else classes)
    if len(names) != scores.shape[1]:
        raise WeaklabelError(f"proba has {scores.shape[1]} columns for {len(names)} classes.")
    gold, given, top = encode_gold(y, names, len(scores)), scores.argmax(axis=1), scores.max(axis=1)
    if label is not None:
        top = np.where(given == position_of(label, names), top, np.nan)
    curve = JudgedRows(top, gold >= 0, given == gold).curve()
    step = _last_passed(curve, check_share(precision, "precision"), 1 - check_share(confidence, "confidence"))
    return np.inf if step is None else float(curve["threshold"][step])


def check_share(value: Any, name: str) -> float:
    if not isinstance(value, float | np.floating) or not 0 < value < 1:
        raise WeaklabelError(f"{name} must be above 0 and below 1, as in 0.95; got {value!r}.")
    return float(value)


def position_of(label: ClassName, classes: Classes) -> int:
    coder = ClassCoder(classes, positions=False)
    position = coder.code(label)
    if position is None or position < 0:
        raise coder.rejection(label, "The class to accept")
    return position


def find_threshold(evidence: JudgedRows, precision: float) -> Threshold:
    """The threshold for this precision or, if there is none, what could be promised instead."""
    curve = evidence.curve()
    gold_rows = int(curve["judged"].to_numpy().max(initial=0))
    step = _last_passed(curve, precision)
    if step is not None:
        return Threshold(float(curve["threshold"][step]), gold_rows)
    threshold = Threshold(np.inf, gold_rows, more_gold=_more_gold(curve, precision))
    for percent in range(int(np.ceil(100 * precision)) - 1, 49, -1):
        step = _last_passed(curve, percent / 100)
        if step is not None:
            threshold.best_precision, threshold.best_coverage = percent / 100, float(curve["coverage"][step])
            break
    return threshold


def least_gold(precision: float) -> int:
    """How many gold rows it takes to promise this precision if not one of them is labelled wrongly."""
    return int(np.ceil(np.log(1 - CONFIDENCE) / np.log(precision)))


def _last_passed(curve: pd.DataFrame, precision: float, error_rate: float = 1 - CONFIDENCE) -> int | None:
    """The line of the lowest threshold that passes its test."""
    return _fallback(*_counts(curve), precision, error_rate) if len(curve) else None


def _counts(curve: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return curve["coverage"].to_numpy(), curve["judged"].to_numpy(), curve["wrong"].to_numpy()


def _fallback(
    coverage: np.ndarray, judged: np.ndarray, wrong: np.ndarray, precision: float, error_rate: float
) -> int | None:
    p_values = special.bdtr(wrong, judged, 1 - precision)
    passed, carried = None, 0.0
    for step, own_rate in enumerate(_error_rates(coverage, int(judged[-1]), precision, error_rate)):
        carried += own_rate
        if p_values[step] <= carried:
            passed = step
        elif precision ** judged[step] <= carried:  # with too little gold to pass even if flawless, no test is made
            carried = 0.0
    return passed


def _error_rates(coverage: np.ndarray, gold_rows: int, precision: float, total: float) -> np.ndarray:
    """Each threshold's own part of the error rate. It depends on how much gold there is, and not on what it says."""
    expected = (coverage * gold_rows).astype(int)
    last = len(coverage) - 1

    def first_to_survive(mistakes: int, rate: float) -> int:
        could_pass = special.bdtr(mistakes, np.maximum(expected, mistakes), 1 - precision) <= rate
        return int(np.argmax(could_pass)) if could_pass.any() else last

    first_rate, second_rate = total * (1 - _SECOND_SHARE), total * _SECOND_SHARE
    first = min(first_to_survive(_MISTAKES_SURVIVED, first_rate), int(np.searchsorted(coverage, _LATEST_START)))
    second = int(np.searchsorted(coverage, _SECOND_START))
    rates = np.zeros(len(coverage))
    rates[max(first, first_to_survive(0, first_rate))] += first_rate
    rates[max(second, first_to_survive(0, second_rate))] += second_rate
    return rates


def _more_gold(curve: pd.DataFrame, precision: float) -> int | None:
    """About how many more rows would bring a promise, if their labels are as often right as those judged so far."""
    coverage, judged, wrong = _counts(curve)
    if not judged.any():
        return None
    # Laplace's rule, since a short run without mistakes is mostly luck. Flawless gold gives no cause for doubt.
    mistake_rates = (wrong + 1) / (judged + 2) if wrong.any() else np.zeros(len(curve))
    for multiple in _MORE_GOLD:
        more = int(np.ceil(max(judged[-1], least_gold(precision)) * multiple - judged[-1]))
        added = np.round(coverage * more).astype(int)
        expected_wrong = wrong + np.round(added * mistake_rates).astype(int)
        if _fallback(coverage, judged + added, expected_wrong, precision, 1 - CONFIDENCE) is not None:
            return more
    return None
