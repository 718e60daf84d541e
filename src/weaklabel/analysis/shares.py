"""Each class's share of the rows, with an interval: prediction-powered inference.

A class's share on the gold rows is corrected by a regression on its probability,

    share = mean(gold) + slope * (mean probability on all rows - mean probability on the gold rows),

so good labels narrow the interval and bad ones leave it as gold alone has it. That holds if the gold rows were drawn
at random, and if no gold row's probabilities know its own gold.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from weaklabel.analysis.case import Case, ClassifierLabels, lead
from weaklabel.analysis.wording import counted
from weaklabel.errors import WeaklabelError, warn
from weaklabel.votes.classes import check_classes, class_array, encode_gold

_Z = 1.96
_STEEPEST = 1.25  # a slope's rise over the range of the probabilities; a true one is about 1 at most
_UNSEEN_ERRORS = 2  # added to the labels' errors, as Agresti and Coull add two failures
_FALSE_ALARMS = 0.002  # about the chance that randomly drawn gold is taken for chosen
_LEAST_GOLD = 10  # rows, to fit a slope on
NOT_RANDOM = (
    "The gold rows do not look like a random draw, so there is no interval, and the shares may be biased. "
    "Use only gold on rows drawn at random."
)


def class_shares(proba: Any, y: Any, classes: Iterable[Any] | None = None) -> pd.DataFrame:
    """By class, its ``share`` of these rows and the ``low`` and ``high`` ends of a 95% interval.

    ``proba`` has a row for each row and a column for each of ``classes``. ``y`` holds gold for a random draw of the
    rows, and None, NaN or -1 for the others. ``proba`` must come from a model that has not seen that gold; for one
    that has, use ``Analysis.class_shares``. If the gold is evidently not random, the ends are NaN, with a warning.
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


def case_shares(case: Case, all_rows: int) -> pd.DataFrame:
    """The shares among ``all_rows``, of which the case's rows with gold, and those without, may each be a sample."""
    if not case.known.any():
        raise WeaklabelError("Class shares need gold for some rows drawn at random. Pass gold or y.")
    proba = case.labels.of_label_model.proba if case.known.all() else _held_out_proba(case)
    # rows_to_label passes over repeats, which a random draw would not.
    traits = [] if case.content is None else [case.content.astype(str).duplicated(keep=False).to_numpy()]
    table = _table(proba, case.gold, case.votes.classes, all_rows, *traits)
    return table.assign(low=np.nan, high=np.nan) if case.gold_was_chosen and case.known.sum() < all_rows else table


def shares_note(table: pd.DataFrame, case: Case, all_rows: int) -> str:
    gold_rows = int(case.known.sum())
    if gold_rows == all_rows:
        return "Every row has gold, so the shares are exact."
    if table["low"].isna().any():
        return NOT_RANDOM
    return f"From the labels and {counted(gold_rows, 'gold row')}. Valid only if the gold was drawn at random."


def _held_out_proba(case: Case) -> np.ndarray:
    """Probabilities that are made alike for rows with gold and without, and never from a row's own gold."""
    labels = case.labels
    if isinstance(labels, ClassifierLabels) and labels.classifier.was_trained_on(case.votes):
        fit = labels.classifier
        if fit.held_out_labels_ is not None and fit.label_model is not case.model:
            return np.where(case.votes.has_votes[:, None], fit.held_out_labels_, fit.out_of_fold_proba_)
    if case.may_have_seen_gold and case.known.sum() >= _LEAST_GOLD:
        with suppress(WeaklabelError):  # these rows may be too few to refit on
            return case.cross_fitted(np.arange(len(case.votes)))
        return np.full(labels.proba.shape, 1 / len(case.votes.classes))
    return labels.of_label_model.proba


def _checked(proba: Any) -> np.ndarray:
    try:
        array = np.asarray(proba, float)
    except (TypeError, ValueError) as error:
        raise WeaklabelError(f"proba must hold numbers, as predict_proba returns them: {error}") from error
    if array.ndim != 2 or not (np.all(array >= 0) and np.allclose(array.sum(axis=1), 1, atol=0.02)):
        raise WeaklabelError("proba needs a row of class probabilities, which sum to 1, for each row.")
    return array


def _table(proba: np.ndarray, gold: np.ndarray, classes: Any, all_rows: int, *traits: np.ndarray) -> pd.DataFrame:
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
    count, on_gold, rest = len(truth), truth.mean(axis=0), 1 - len(truth) / all_rows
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

    def reach(start: np.ndarray) -> np.ndarray:
        """The root of ``d**2 = scale * (variance + left * (1 - 2 * start) * d - d**2)``."""
        half = scale * left * (0.5 - start)
        return (half + np.sqrt(half**2 + (1 + scale) * scale * variance)) / (1 + scale)

    low, high = np.maximum(share - reach(1 - share), 0), np.minimum(share + reach(share), 1)
    share = share / share.sum()  # each class has its own slope
    return share, np.minimum(low, share), np.maximum(high, share)


def _looks_random(traits: np.ndarray, known: np.ndarray) -> bool:
    """Whether the gold rows' mean of each trait, a number from 0 to 1, is within chance of that of all rows.

    The bound is the normal one with Bonferroni's correction, plus Bernstein's term for traits that few rows have.
    """
    count, z = known.sum(), -ndtri(_FALSE_ALARMS / (2 * traits.shape[1]))
    bound = z * traits.std(axis=0) / np.sqrt(count) + z**2 / (6 * count)
    return bool(np.all(np.abs(traits[known].mean(axis=0) - traits.mean(axis=0)) <= bound))
