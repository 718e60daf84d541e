"""One fit from start to end: as the paper prints it, or with the refinements."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from weaklabel.end_models.base import NoiseAwareModel, centred
from weaklabel.end_models.blend import Blend
from weaklabel.end_models.logistic import LogisticModel
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.socratic.augment import Augmentation
from weaklabel.socratic.difference import disagreement, lasso_path
from weaklabel.socratic.feedback import Feedback, feed_back
from weaklabel.socratic.gold import is_enough, teach
from weaklabel.socratic.labeller import Labeller
from weaklabel.socratic.learners import Views, learner_for
from weaklabel.socratic.metrics import decision_shift, measure
from weaklabel.socratic.pool import Pool
from weaklabel.socratic.search import Round, is_clearly_better, is_higher, search
from weaklabel.socratic.stacking import fit_stack
from weaklabel.votes.classes import check_balance

_FOLDS, _FOLDS_OF_OTHER_MODELS = 5, 3
_WEAK_C, _FINAL_C, _GOLD_C = 1.0, 3.0, 10.0
_SUREST = 10.0  # log odds; majority vote claims far more
LRW = 0.5


@dataclass(frozen=True)
class Outcome:
    end_model: Blend
    labeller: Labeller
    labels: np.ndarray
    features: list[int]  # the columns of the binary features that mark the subsets
    history: dict[str, list]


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
        pool, model = self.pool, self.end_model or LogisticModel()
        learner, weights = learner_for(model, pool.inputs), (pool.training & pool.votes.has_votes).astype(float)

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
        pool, weak = self.pool, self._views(_WEAK_C)
        given = getattr(self.label_model, "class_balance", None)
        balance = None if given is None else check_balance(given, pool.votes.classes)
        base = self.label_model._evidence(pool.votes).scores(pool.votes)
        feedback = feed_back(weak, centred(base), pool.votes.has_votes, balance)

        def play(features: list[int]) -> Round:
            augmentation, scores = self._augment(features, feedback.scores)
            labels = softmax(scores + feedback.scores, axis=1)
            return self._round(augmentation, scores, labels, weak.out_of_fold(labels, np.ones(len(pool))).mean(axis=0))

        best, features, history = self._search(play, is_clearly_better)
        finish = self._with_gold if is_enough(pool.gold) else self._without_gold
        return Outcome(*finish(best, self.binary[:, features].toarray(), feedback, weak), features, history)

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

    def _augment(self, features: list[int], view: np.ndarray) -> tuple[Augmentation, np.ndarray]:
        pool, marks, rows = self.pool, self.binary[:, features].toarray(), np.flatnonzero(self.pool.training)
        augmentation = Augmentation.fit(self.label_model, pool.votes[rows], marks[rows], view[rows], pool.gold[rows])
        return augmentation, augmentation.scores(self.label_model, pool.votes, marks)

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
            scores = scores + decision_shift(self.metric, scores, labels)
        elif not pool.training.all():  # in sample, only the valid rows are a fair test
            known &= ~pool.training
        score = measure(self.metric, scores[known], pool.gold[known]) if known.any() else np.nan
        subsets = augmentation.weights.weights.shape[1]
        return Round(subsets, augmentation, labels, scores, agreement, score, scores[known].argmax(axis=1), model)

    def _without_gold(
        self, best: Round, marks: np.ndarray, feedback: Feedback, weak: Views
    ) -> tuple[Blend, Labeller, np.ndarray]:
        pool, labels, weights = self.pool, best.labels.copy(), np.ones(len(self.pool))
        labels[pool.gold >= 0] = np.eye(pool.classes)[pool.gold[pool.gold >= 0]]
        labeller = Labeller(best.augmentation, feedback.blend(weak))
        if self.end_model is not None and self.end_model.costly:
            return self._trained_once(self.end_model, labels), labeller, labels
        final = self._views(_FINAL_C)
        shares = np.ones(1) if self.end_model is not None or len(final) == 1 else np.array([LRW, 1 - LRW])
        shift = np.zeros(pool.classes)
        if self.metric not in ("accuracy", "log_loss"):
            scores = np.tensordot(shares, final.out_of_fold(labels, weights)[: len(shares)], 1)
            shift = decision_shift(self.metric, scores, labels)
        return Blend.of(final.fit(labels, weights)[: len(shares)], list(shares), shift), labeller, labels

    def _with_gold(
        self, best: Round, marks: np.ndarray, feedback: Feedback, weak: Views
    ) -> tuple[Blend, Labeller, np.ndarray]:
        pool, students = self.pool, self._views(_GOLD_C)
        vote_scores = centred(best.augmentation.scores(self.label_model, pool.votes, marks))
        taught = teach(pool, vote_scores, feedback, weak, students)
        labeller = Labeller(
            best.augmentation, taught.view, float(taught.teacher.weights[0]), taught.teacher.corrections
        )
        if self.end_model is not None and self.end_model.costly:
            return self._trained_once(self.end_model, taught.labels), labeller, taught.labels
        expected = [1 / len(students)] * len(students) + [0.0] * (len(taught.models) - len(students))
        expected = expected if self.end_model is None else [1.0]  # the user's model answers alone
        truth = np.eye(pool.classes)[pool.gold[pool.gold >= 0]]
        stack = fit_stack(list(taught.held_out[: len(expected)]), truth, expected)
        scores = stack.scores(list(taught.held_out[: len(expected)]))
        bias = stack.bias + decision_shift(self.metric, scores, softmax(scores, axis=1))
        return Blend.of(taught.models[: len(expected)], list(stack.weights), bias), labeller, taught.labels

    def _trained_once(self, model: NoiseAwareModel, labels: np.ndarray) -> Blend:
        fitted = learner_for(model, self.pool.inputs).fit(labels, np.ones(len(labels)))
        shift = np.zeros(self.pool.classes)
        if self.metric not in ("accuracy", "log_loss"):
            shift = decision_shift(self.metric, fitted._scores(self.pool.inputs.for_model(fitted)), labels)
        return Blend([fitted], [1.0], shift)
