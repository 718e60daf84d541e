"""Each class's share of the rows, with an interval: prediction-powered inference.

A class's share on the gold rows is corrected by a regression on its probability,

    share = mean(gold) + slope * (mean probability on all rows - mean probability on the gold rows),

so good labels narrow the interval and bad ones leave it as gold alone has it. That holds if the gold rows were drawn
at random, and if no gold row's probabilities know its own gold.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from weaklabel.analysis.data import AnalysisData, lead, once
from weaklabel.errors import WeaklabelError, warn
from weaklabel.votes.classes import Classes, check_classes, class_array, encode_gold

_Z = 1.96
_STEEPEST = 1.25  # a slope's rise over the range of the probabilities; a true one is about 1 at most
_UNSEEN_ERRORS = 2  # added to the labels' errors, as Agresti and Coull add two failures
_FALSE_ALARMS = 0.002  # about the chance that randomly drawn gold is taken for chosen
_LEAST_GOLD = 10  # rows, to fit a slope on
NOT_RANDOM = (
    "The gold rows do not look like a random draw, so there is no interval, and the shares may be biased. "
    "Use only gold on rows drawn at random."
)


def class_shares(proba: ArrayLike, y: ArrayLike, classes: Iterable[Any] | None = None) -> pd.DataFrame:
    """Estimate each class's share of some rows, with a 95% interval, from their labels and a little gold.

    Counting labels gives biased shares. Gold on rows drawn at random corrects that, and good labels narrow the
    interval.

    Parameters
    ----------
    proba : array of shape (rows, classes)
        Class probabilities from a model that has not seen this gold. For one that has, use `Analysis.class_shares`.
    y : array of shape (rows,)
        Gold for a random draw of the rows, and None, NaN or -1 for the others.
    classes : list, optional
        The name of each column of `proba`. By default they are 0, 1 and so on.

    Returns
    -------
    DataFrame
        For each class, its `share` and the `low` and `high` ends of the interval. If the gold was evidently not drawn
        at random, the ends are NaN, with a warning.

    Examples
    --------
    >>> import weaklabel as wl
    >>> proba = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.1, 0.9]] * 100
    >>> y = ["ham", "ham", "ham", "spam"] * 10 + [None] * 360
    >>> wl.class_shares(proba, y, classes=["ham", "spam"])["share"].round(2).to_dict()
    {'ham': 0.75, 'spam': 0.25}
    """
    proba = _checked(proba)
    classes = check_classes(range(proba.shape[1]) if classes is None else classes)
    if len(classes) != proba.shape[1]:
        raise WeaklabelError(f"proba has {proba.shape[1]} columns for {len(classes)} classes.")
    gold = encode_gold(y, classes, len(proba))
    known = gold >= 0
    if not known.any():
        raise WeaklabelError("Class shares need gold for some rows drawn at random, and y has none.")
    is_certain = proba.max(axis=1) > 1 - 1e-9
    repeats_gold = (is_certain & (proba.argmax(axis=1) == gold))[known].all()
    if repeats_gold and is_certain.mean() ** known.sum() < _FALSE_ALARMS:
        warn("proba repeats the gold on its rows, so only the gold is used. Pass labels that have not seen it.")
        proba = np.full(proba.shape, 1 / len(classes))
    table = _table(proba, gold, classes, len(proba))
    if table["low"].isna().any():
        warn(NOT_RANDOM)
    return table


@once
def share_table(data: AnalysisData) -> pd.DataFrame:
    """The shares among all rows, of which the data's rows with gold, and those without, may each be a sample."""
    is_complete = data.known.sum() == data.all_rows
    gold = data.answers if is_complete else data.with_random_gold.answers
    if not (gold >= 0).any():
        raise WeaklabelError("Class shares need gold for some rows drawn at random. Pass gold or y.")
    proba = np.eye(len(data.task.classes))[gold] if is_complete else data.held_out.probabilities()
    # rows_to_label passes over repeats, which a random draw would not.
    traits = [] if data.content is None else [data.content.astype(str).duplicated(keep=False).to_numpy()]
    return _table(proba, gold, data.task.classes, data.all_rows, *traits)


def _checked(proba: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(proba, float)
    except (TypeError, ValueError) as error:
        raise WeaklabelError(f"proba must hold numbers, as predict_proba returns them: {error}") from error
    if array.ndim != 2 or not (np.all(array >= 0) and np.allclose(array.sum(axis=1), 1, atol=0.02)):
        raise WeaklabelError("proba needs a row of class probabilities, which sum to 1, for each row.")
    return array


def _table(proba: np.ndarray, gold: np.ndarray, classes: Classes, all_rows: int, *traits: np.ndarray) -> pd.DataFrame:
    """Chosen gold shows in its labels, in how sure they are, or in further ``traits``."""
    known = gold >= 0
    truth = np.eye(len(classes))[gold[known]]
    share, low, high = _estimate(truth, proba[known], proba[~known], all_rows)
    if not _looks_random(np.column_stack([proba, lead(proba), *traits]), known):
        low = high = np.full(len(share), np.nan)
    return pd.DataFrame({"share": share, "low": low, "high": high}, pd.Index(class_array(classes), name="class"))


def _estimate(truth: np.ndarray, seen: np.ndarray, unseen: np.ndarray, all_rows: int) -> tuple[np.ndarray, ...]:
    """The shares and both ends. ``seen`` has the gold rows' probabilities, and ``unseen`` those of other rows.

    The interval is Wilson's for the part of the variance that the labels leave, and exactly his if they explain none.
    """
    count, on_gold = len(truth), truth.mean(axis=0)
    rest = 1 - count / all_rows  # the share of the rows without gold
    if not len(unseen):
        unseen = seen
    centred, span = seen - seen.mean(axis=0), np.ptp(np.vstack([seen, unseen]), axis=0)
    slope = (centred * truth).sum(axis=0) / (np.square(centred).sum(axis=0) + 1e-12)
    slope = np.clip(slope, 0, _STEEPEST / np.maximum(span, 1e-9)) * (count >= _LEAST_GOLD) * (span > 1e-6)
    share = np.clip(on_gold + slope * rest * (unseen.mean(axis=0) - seen.mean(axis=0)), 0, 1)

    residual, total = np.square(truth - on_gold - slope * centred).mean(axis=0), on_gold * (1 - on_gold)
    left = np.divide(residual, total, out=np.ones(len(total)), where=total > 0)
    variance = residual * (1 + 2 * (slope > 0) / count) + (1 - left) * _UNSEEN_ERRORS / count
    variance += count * slope**2 * unseen.var(axis=0) * max(0, 1 / len(unseen) - 1 / max(all_rows - count, 1))
    scale = _Z**2 * rest / count

    def half_width(start: np.ndarray) -> np.ndarray:
        """The root of ``d**2 = scale * (variance + left * (1 - 2 * start) * d - d**2)``."""
        half = scale * left * (0.5 - start)
        return (half + np.sqrt(half**2 + (1 + scale) * scale * variance)) / (1 + scale)

    low, high = np.maximum(share - half_width(1 - share), 0), np.minimum(share + half_width(share), 1)
    share = share / share.sum()  # each class has its own slope
    return share, np.minimum(low, share), np.maximum(high, share)


def _looks_random(traits: np.ndarray, known: np.ndarray) -> bool:
    """Whether the gold rows' mean of each trait, a number from 0 to 1, is within chance of that of all rows.

    The bound is the normal one with Bonferroni's correction, plus Bernstein's term for traits that few rows have.
    """
    count, z = known.sum(), -ndtri(_FALSE_ALARMS / (2 * traits.shape[1]))
    bound = z * traits.std(axis=0) / np.sqrt(count) + z**2 / (6 * count)
    return bool(np.all(np.abs(traits[known].mean(axis=0) - traits.mean(axis=0)) <= bound))
