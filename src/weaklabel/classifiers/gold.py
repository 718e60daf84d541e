"""What gold rows say: a correction to the labels, and each source's accuracy.

One regression, fitted on those rows, reweighs the labels, the witness and a model of the gold alone, and shifts each
class and each kind of vote. Its prior is to change little, so a few rows move little. Everything that it
reads about a gold row was worked out without that row's gold.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, softmax
from sklearn.base import clone

from weaklabel.classifiers.end_models import centred
from weaklabel.classifiers.learners import Linear, fit_stacking, fitted, logistic_learners, summed, weighted
from weaklabel.classifiers.self_training import hardened
from weaklabel.classifiers.socratic.loop import log_scores, trust_of
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.errors import WeaklabelWarning
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right, indicators, names_class

_LEAST_GOLD = 10
_FOLDS = 5
_GOLD_C = 10.0
_GOLD_MODEL_SHARE = 0.7  # expected, before the gold rows have their say
_CLASS_SPREAD, _VOTE_SPREAD = 0.3, 1.0  # the priors' standard deviations for a shift, in log odds
FLOOR = 1e-3  # added to probabilities, so that gold can overrule a label that claims certainty
_WORTH = 2  # an unchecked estimate counts as this many checked votes


def is_enough(gold: np.ndarray) -> bool:
    """Whether there is enough gold to cross-validate."""
    known = gold[gold >= 0]
    return bool(len(known) >= _LEAST_GOLD and np.count_nonzero(np.bincount(known) > 1) > 1)


def fitted_copy(model: BaseLabelModel, votes: Votes, gold: np.ndarray) -> BaseLabelModel:
    names = np.array([*votes.classes, None], dtype=object)[gold]
    return clone(model).set_params(classes=list(votes.classes)).fit(votes, names if (gold >= 0).any() else None)


def blind_copy(model: BaseLabelModel, rows: TrainingSet, hidden: Any = True) -> BaseLabelModel:
    """The label model fitted without the ``hidden`` rows' gold."""
    with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the fit with all gold gave its own
        return fitted_copy(model, rows.votes, np.where(hidden, -1, rows.gold))


def held_out_change(model: BaseLabelModel, rows: TrainingSet) -> np.ndarray:
    """For a label model that may have seen the gold: what to add to a gold row's log scores to undo that."""
    change, folds = np.zeros((len(rows), rows.classes)), rows.folds(_FOLDS)
    known = (rows.gold >= 0) & rows.votes.has_votes
    for fold in np.unique(folds[known]):
        held = np.flatnonzero(known & (folds == fold))
        blind, votes = blind_copy(model, rows, folds == fold), rows.votes[held]
        change[held] = log_scores(blind, votes) - log_scores(model, votes)
    return change


class Correction(NamedTuple):
    """Log scores ``trust * log(labels + FLOOR) + view.scores(features) + vote indicators @ votes``."""

    trust: float
    view: Linear
    votes: sparse.csr_array  # (cells, classes)
    labels: np.ndarray  # the corrected labels; on a gold row, by a regression that did not see it


def correct(rows: TrainingSet, labels: np.ndarray, views: list[np.ndarray], models: list[Linear]) -> Correction:
    """``views`` holds the witness's out-of-fold log likelihoods, and ``models`` gives the same for other rows."""
    known = np.flatnonzero(rows.gold >= 0)
    truth, folds = np.eye(rows.classes)[rows.gold[known]], rows.folds(_FOLDS)[known]
    own_views, own_models = _gold_alone(rows, known, truth, folds)
    expected = [1, *[0] * len(views), *[_GOLD_MODEL_SHARE] * len(own_views)]
    views = [centred(np.log(labels + FLOOR)), *views, *own_views]
    cast = indicators(rows.votes)
    seen = np.unique(cast[known].indices)  # the gold says nothing of the other kinds of vote
    marks = sparse.hstack([np.full((len(rows), 1), _CLASS_SPREAD), _VOTE_SPREAD * cast[:, seen]], "csr")

    def regress(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return fit_stacking([view[known[used]] for view in views], truth[used], expected, marks[known[used]])

    def apply(shares: np.ndarray, table: np.ndarray, on: np.ndarray | slice) -> np.ndarray:
        return softmax(weighted([view[on] for view in views], shares) + marks[on] @ table, axis=1)

    shares, table = regress(folds >= 0)
    corrected = apply(shares, table, slice(None))
    for fold in np.unique(folds):
        corrected[known[folds == fold]] = apply(*regress(folds != fold), known[folds == fold])
    view = summed([*models, *own_models], shares[1:], _CLASS_SPREAD * table[0])
    votes = sparse.eye_array(cast.shape[1], format="csr")[:, seen] @ sparse.csr_array(_VOTE_SPREAD * table[1:])
    return Correction(float(shares[0]), view, votes, corrected)


def _gold_alone(
    rows: TrainingSet, known: np.ndarray, truth: np.ndarray, folds: np.ndarray
) -> tuple[list[np.ndarray], list[Linear]]:
    """Models of the gold rows alone, and their scores for all rows."""
    matrix, weights = rows.inputs.matrix, np.ones(len(known))
    learners = logistic_learners(matrix[known], rows.embedding, rows.classes, _GOLD_C)
    models = [fitted(learner, truth, weights) for learner in learners]
    views = [model.scores(matrix) for model in models]
    for view, learner in zip(views, learners, strict=True):
        view[known] = learner.out_of_fold(truth, weights, folds)
    return views, models


def source_accuracy(
    model: BaseLabelModel, votes: Votes, gold: np.ndarray, labels: np.ndarray, witness: np.ndarray | None
) -> np.ndarray:
    """Each source's accuracy and the ends of its 95% interval, shape (sources, 3).

    The accuracy is the source's agreement with the final ``labels``, which its own votes helped to make. So where
    neither gold nor the label model vouches for them, the out-of-fold ``witness`` gets up to half the say.
    """
    if witness is not None and not is_enough(gold):
        ours, theirs = hardened(labels[votes.has_votes]), hardened(witness[votes.has_votes])
        chance = ours.mean(axis=0) @ theirs.mean(axis=0)
        kappa = max(0, (ours * theirs).sum(axis=1).mean() - chance) / max(1 - chance, 1e-9)
        labels = labels + (1 - trust_of(model)) * kappa / 2 * (gold < 0)[:, None] * (hardened(witness) - labels)
    sources, rows, count = vote_sources(votes), vote_rows(votes), len(votes.sources)
    cast, own = np.bincount(sources, minlength=count), model.accuracy_
    # A source without votes here keeps the label model's estimate, which may come from more rows.
    accuracy = np.where(cast > 0, np.bincount(sources, chance_right(votes, labels), count) / np.maximum(cast, 1), own)
    if hasattr(model, "accuracy_interval_"):
        low, high = model.accuracy_interval_.T
    else:
        checked, hits = (
            np.bincount(sources, gold[rows] >= 0, count),
            np.bincount(sources, names_class(votes, gold), count),
        )
        right, wrong = _WORTH * accuracy + hits + 0.5, _WORTH * (1 - accuracy) + checked - hits + 0.5
        low, high = betaincinv(right, wrong, 0.025), betaincinv(right, wrong, 0.975)
    low, high = np.minimum(np.nan_to_num(low), accuracy), np.maximum(np.nan_to_num(high, nan=1), accuracy)
    return np.column_stack([accuracy, low, high])
