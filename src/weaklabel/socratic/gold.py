"""Make full use of gold rows: they weigh the views, correct the votes, and train the end model.

A teacher combines the votes with every view, and labels all rows. A student learns from those labels and the gold.
Both are redone without each fold of the gold, so that every weight is chosen on predictions that did not see the row.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from weaklabel.end_models.base import NoiseAwareModel
from weaklabel.end_models.blend import Blend
from weaklabel.errors import WeaklabelWarning
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.socratic.augment import fitted_copy
from weaklabel.socratic.feedback import Feedback
from weaklabel.socratic.learners import Views, scores_of
from weaklabel.socratic.pool import Pool
from weaklabel.socratic.stacking import Stack, fit_stack
from weaklabel.votes.container import indicators

_LEAST_GOLD = 10


def is_enough(gold: np.ndarray) -> bool:
    """Whether there is enough gold to cross-validate."""
    known = gold[gold >= 0]
    return bool(len(known) >= _LEAST_GOLD and np.count_nonzero(np.bincount(known) > 1) > 1)


def held_out_change(model: BaseLabelModel, pool: Pool, folds: np.ndarray) -> np.ndarray:
    """What to add to the label model's log scores so that, on a gold row, they do not know its gold.

    Otherwise the teacher would find the votes more reliable than they are on the other rows.
    """
    change, known = np.zeros((len(pool), pool.classes)), (pool.gold >= 0) & pool.votes.has_votes
    for fold in np.unique(folds[known]):
        rows = np.flatnonzero(known & (folds == fold))
        with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the full fit gave them
            blind = fitted_copy(model, pool.votes, np.where(folds == fold, -1, pool.gold))
        votes = pool.votes[rows]
        change[rows] = blind._evidence(votes).scores(votes) - model._evidence(votes).scores(votes)
    return change


@dataclass(frozen=True)
class Taught:
    teacher: Stack  # its views are the votes' scores, the weak views and the gold-only views
    view: Blend  # the teacher's part that reads the features
    labels: np.ndarray
    models: list[NoiseAwareModel]  # the students, then the weak and the gold-only models
    held_out: np.ndarray  # (models, gold rows, classes): their cross-validated log scores


def teach(pool: Pool, vote_scores: np.ndarray, feedback: Feedback, weak: Views, students: Views) -> Taught:
    known = np.flatnonzero(pool.gold >= 0)
    truth, folds, cast = np.eye(pool.classes)[pool.gold[known]], students.folds[known], indicators(pool.votes)
    alone = Views(students.model, pool.inputs.take(known), folds)
    rounds: list[int | None] = [*alone.held_out, None]
    gold_models = {fold: alone.fit(truth, (folds != fold).astype(float), fold) for fold in rounds}
    gold_scores, student_scores = np.empty((2, len(alone), *truth.shape))
    for held, inputs in alone.held_out.items():
        gold_scores[:, folds == held] = scores_of(gold_models[held], inputs)
    on_gold = np.concatenate([[vote_scores[known]], feedback.out_of_fold[:, known], gold_scores])
    expected = [feedback.anchor.sharpness, *[feedback.weight] * len(weak), *[0.0] * len(alone)]
    for fold in rounds:
        seen = folds != fold
        teacher = fit_stack(list(on_gold[:, seen]), truth[seen], expected, cast[known[seen]])
        views = [vote_scores, *feedback.out_of_fold, *scores_of(gold_models[fold], pool.inputs)]
        labels, weights = softmax(teacher.scores(views, cast), axis=1), np.ones(len(pool))
        labels[known[seen]], weights[known] = truth[seen], seen
        # The students of the folds differ little, so each starts from the one before.
        models = students.fit(labels, weights, None if fold is None else 0)
        if fold is not None:
            student_scores[:, folds == fold] = scores_of(models, alone.held_out[fold])
    others = [*weak.fit(feedback.labels, feedback.row_weights), *gold_models[None]]
    view = Blend.of(others, list(teacher.weights[1:]), teacher.bias)
    return Taught(teacher, view, labels, [*models, *others], np.concatenate([student_scores, on_gold[1:]]))
