"""Hold a multi-label model to the sources' stated accuracies and the labels' stated shares of the rows.

The method is that of ``label_models.stated``: each statement is a moment that the probabilities must have. Most cells
are absent, so nearly any vote against is right. A stated accuracy is therefore that of a source's votes *for* labels,
and a lower bound on that of its votes against.
"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.label_models.stated import SUREST, UNLIKE_RANDOM, minimum, revised_rate, ridge
from weaklabel.tasks.multilabel.cells import Cells
from weaklabel.tasks.multilabel.weights import LabelWeights
from weaklabel.votes.classes import ClassCoder, Classes
from weaklabel.votes.knowledge import StatedBalance


def check_prevalence(class_balance: StatedBalance | None, classes: Classes) -> np.ndarray:
    """Each label's stated share of the rows, or NaN. A row may have several labels, so they need not add up to 1."""
    shares = np.full(len(classes), np.nan)
    if class_balance is None:
        return shares
    if not isinstance(class_balance, Mapping | pd.Series):
        if np.shape(class_balance) != shares.shape:
            raise WeaklabelError(f"class_balance needs shares by name, or one for each of the labels {list(classes)}.")
        class_balance = dict(zip(classes, class_balance, strict=True))
    coder = ClassCoder(classes, positions=False)
    for name, share in class_balance.items():
        code = coder.code(name)
        if code is None or code < 0:
            raise WeaklabelError(f"class_balance names {name!r}, which is not a label. {suggestion(name, classes)}")
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise WeaklabelError(
                f"class_balance gives the share of the rows that have {name!r}: between 0 and 1. Got {share!r}."
            )
        shares[code] = share
    return shares


def held_to(weights: LabelWeights, cells: Cells, accuracy: np.ndarray, prevalence: np.ndarray) -> LabelWeights:
    """The nearest weights that bear out these statements, as gold revises them. NaN states nothing."""
    if np.isnan(accuracy).all() and np.isnan(prevalence).all():
        return weights
    sources, k, _ = cells.shape
    base = weights.damped_log_odds(cells.log_odds(weights), cells.label, cells.votes.sum(axis=1))
    # The design has a column for each source's votes against and for, and then one for each label.
    by_side = cells.votes @ sparse.kron(sparse.eye_array(sources), np.tile(np.eye(2), (k, 1)), format="csr")
    by_label = sparse.csr_array((np.ones(len(base)), (np.arange(len(base)), cells.label)), (len(base), k))
    design = sparse.hstack([by_side, by_label], format="csc")
    accuracy = np.minimum(accuracy, SUREST)
    rates = np.r_[np.column_stack([1 - accuracy, accuracy]).ravel(), prevalence]  # of present cells in each column
    columns = np.flatnonzero(~np.isnan(rates) & (cells.count @ design > 0))
    design = design[:, columns]
    rates = _revised(rates[columns], design, cells, expit(base))

    totals = cells.count @ design
    penalty, step = ridge(totals * rates * (1 - rates))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        change = step * point
        log_odds = base + design @ change
        value = cells.count @ np.logaddexp(0, log_odds) - change @ (totals * rates) + penalty @ change**2 / 2
        return value, step * ((cells.count * expit(log_odds)) @ design - totals * rates + penalty * change)

    is_against = (columns < 2 * sources) & (columns % 2 == 0)
    change = np.zeros(2 * sources + k)
    if len(columns):
        change[columns] = step * minimum(loss, [(-np.inf, 0 if bounded else np.inf) for bounded in is_against])
    return replace(weights, by_source=change[:-k].reshape(-1, 1, 2), by_label=change[-k:])


def _revised(rates: np.ndarray, design: sparse.csc_array, cells: Cells, proba: np.ndarray) -> np.ndarray:
    """The rates after gold, in the columns whose gold cells are like the rest of their cells."""
    on_gold = cells.count * (cells.gold >= 0)
    tried, totals = on_gold @ design, cells.count @ design
    mean = (cells.count * proba) @ design / totals
    variance = np.maximum((cells.count * proba**2) @ design / totals - mean**2, 0)
    looks_random = np.abs((on_gold * proba) @ design - tried * mean) < UNLIKE_RANDOM * np.sqrt(tried * variance) + 1
    return np.where(looks_random, revised_rate(rates, (on_gold * cells.gold) @ design, tried), rates)


def stated_thresholds(proba: np.ndarray, silent: np.ndarray, is_stated: np.ndarray) -> np.ndarray:
    """For each label, the probability from which a row gets it: one half, or less where a stated share lowers it.

    A small share can leave every row below one half. F1 peaks at a threshold of half its best value, so it moves there.
    """
    thresholds = np.full(proba.shape[1], 0.5)
    for label in np.flatnonzero(is_stated):
        found = np.cumsum(-np.sort(-proba[:, label]))
        best_f1 = (2 * found / (np.arange(1, len(found) + 1) + found[-1])).max()
        # Cells without votes all have one probability, and a threshold below it would give the label to all of them.
        thresholds[label] = min(max(best_f1 / 2, expit(silent[label] + 0.01)), 0.5)
    return thresholds
