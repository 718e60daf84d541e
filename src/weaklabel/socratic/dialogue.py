"""One fit from start to end: as the paper prints it, or with the refinements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from weaklabel.end_models.base import NoiseAwareModel, centred
from weaklabel.end_models.blend import Blend
from weaklabel.end_models.logistic import LogisticModel
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.socratic.augment import Augmentation
from weaklabel.socratic.difference import disagreement, lasso_path
from weaklabel.socratic.feedback import Feedback, anchor_of, feed_back, first_weights
from weaklabel.socratic.finish import Finisher, shift_without_gold
from weaklabel.socratic.gold import held_out_change, is_enough, teach
from weaklabel.socratic.labeller import Labeller
from weaklabel.socratic.learners import Views, learner_for
from weaklabel.socratic.metrics import measure
from weaklabel.socratic.pool import Pool
from weaklabel.socratic.search import Round, is_clearly_better, is_higher, search

_FOLDS, _FOLDS_OF_OTHER_MODELS = 5, 3
# The noisier the labels, the stronger the penalty.
_WEAK_C, _FINAL_C, _GOLD_C = 1.0, 3.0, 10.0


@dataclass(frozen=True)
class Outcome:
    end_model: Blend
    labeller: Labeller
    labels: np.ndarray
    features: list[int]  # the columns of the binary features that mark the subsets
    history: dict[str, list]
    out_of_fold: np.ndarray | None = None
    held_out: np.ndarray | None = None


@dataclass
class Dialogue:
    pool: Pool
    label_model: BaseLabelModel
    end_model: NoiseAwareModel | None  # None for the default
    binary: sparse.csc_array
    metric: str
    max_subsets: int
    patience: int

    def plain(self) -> Outcome:
        """Algorithm 1: the end model learns from the training rows with votes, and gold only chooses K."""
        pool, model = self.pool, LogisticModel() if self.end_model is None else self.end_model
        learner = learner_for(model, pool.inputs)
        weights = pool.training * first_weights(self.label_model._proba(pool.votes), pool.votes.has_votes)

        def play(features: list[int]) -> Round:
            augmentation, scores = self._augment(features, np.zeros((len(pool), pool.classes)))
            labels = softmax(scores, axis=1)
            fitted = learner.fit(labels, weights)
            return self._round(augmentation, scores, labels, fitted._scores(pool.inputs.for_model(fitted)), fitted)

        best, features, history = self._search(play, is_higher)
        assert best.model is not None
        end_model = Blend([best.model], [1.0], np.zeros(pool.classes))
        return Outcome(end_model, Labeller(best.augmentation), best.labels, features, history)

    def refined(self) -> Outcome:
        """The same loop on out-of-fold predictions, which also serve as a further source."""
        pool, weak = self.pool, self._views(_WEAK_C)
        feedback = feed_back(weak, anchor_of(self.label_model, pool.votes))

        def play(features: list[int]) -> Round:
            augmentation, scores = self._augment(features, feedback.scores)
            labels = feedback.combined(scores)
            predicted = weak.out_of_fold(labels, np.ones(len(pool))).mean(axis=0)
            return self._round(augmentation, self._crossed(features, feedback.scores), labels, predicted)

        best, features, history = self._search(play, is_clearly_better)
        out_of_fold = softmax(feedback.out_of_fold.mean(axis=0), axis=1)
        return Outcome(*self._finish(best, features, feedback, weak), features, history, out_of_fold, best.labels)

    def _finish(
        self, best: Round, features: list[int], feedback: Feedback, weak: Views
    ) -> tuple[Blend, Labeller, np.ndarray]:
        pool, finisher = self.pool, Finisher(self.pool, self.metric, blends=self.end_model is None)
        costly = self.end_model if self.end_model is not None and self.end_model.costly else None
        if is_enough(pool.gold):
            scores = best.augmentation.scores(self.label_model, pool.votes, self.binary[:, features].toarray())
            students = self._views(_GOLD_C)
            scores = scores + held_out_change(self.label_model, pool, students.folds)
            taught = teach(pool, centred(scores), feedback, weak, students)
            labels, teacher = taught.labels, taught.teacher
            labeller = Labeller(best.augmentation, taught.view, float(teacher.weights[0]), teacher.corrections)
            final = (
                finisher.with_gold(students, taught)
                if costly is None
                else finisher.once(costly, labels, calibrated=True)
            )
        else:
            labels = np.where(pool.gold[:, None] >= 0, np.eye(pool.classes)[pool.gold], best.labels)
            labeller = Labeller(best.augmentation, feedback.blend(weak), feedback.anchor.sharpness)
            final = (
                finisher.without_gold(self._views(_FINAL_C), labels)
                if costly is None
                else finisher.once(costly, labels)
            )
        return final, labeller, labels

    def _views(self, C: float) -> Views:
        """The end model as the loop uses it. A logistic regression stands in for one that is costly to refit."""
        model = LogisticModel(C=C) if self.end_model is None or self.end_model.costly else self.end_model
        folds = _FOLDS if type(model) is LogisticModel else _FOLDS_OF_OTHER_MODELS
        return Views(model, self.pool.inputs, self.pool.folds(folds))

    def _search(
        self, play: Callable[[list[int]], Round], better: Callable[[Round, Round], bool]
    ) -> tuple[Round, list[int], dict[str, list]]:
        first, rows = play([]), self.pool.compared
        path = lasso_path(self.binary[rows], 1 - 2 * first.agreement, self.max_subsets)
        best, history = search(first, lambda count: play(path[:count]), len(path), self.patience, better)
        return best, path[: best.subsets], history

    def _augment(self, features: list[int], view: np.ndarray, used: Any = True) -> tuple[Augmentation, np.ndarray]:
        """The subsets' weights from the ``used`` training rows, and the log scores that they give every row."""
        pool, marks, rows = self.pool, self.binary[:, features].toarray(), np.flatnonzero(self.pool.training & used)
        augmentation = Augmentation.fit(self.label_model, pool.votes[rows], marks[rows], view[rows], pool.gold[rows])
        return augmentation, augmentation.scores(self.label_model, pool.votes, marks)

    def _crossed(self, features: list[int], view: np.ndarray) -> np.ndarray:
        """Each half's log scores under weights from the other half. In sample, any subset raises the agreement."""
        odd = np.zeros(len(self.pool), bool)
        odd[self.pool.compared[1::2]] = True
        return np.where(odd[:, None], self._augment(features, view, ~odd)[1], self._augment(features, view, odd)[1])

    def _round(
        self,
        augmentation: Augmentation,
        vote_scores: np.ndarray,
        labels: np.ndarray,
        scores: np.ndarray,
        model: NoiseAwareModel | None = None,
    ) -> Round:
        pool, rows, known = self.pool, self.pool.compared, self.pool.gold >= 0
        agreement = (1 - disagreement(softmax(vote_scores[rows], axis=1), scores[rows].argmax(axis=1))) / 2
        if model is None:
            scores = scores + shift_without_gold(self.metric, scores, labels)
        elif not pool.training.all():  # in sample, only the valid rows are a fair test
            known &= ~pool.training
        score = measure(self.metric, scores[known], pool.gold[known]) if known.any() else np.nan
        subsets = augmentation.weights.weights.shape[1]
        return Round(subsets, augmentation, labels, agreement, score, scores[known].argmax(axis=1), model)
