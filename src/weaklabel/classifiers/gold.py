"""Let the gold rows correct the labels.

One softmax regression, fitted on those rows, reweighs the votes, the text model and a model of the gold alone. It also
shifts each class, each kind of vote, and each source's weight overall and in each subset, which is the paper's Eq. 8.
Its prior is to change nothing, so a few rows move little. A gold row is scored by a fit without its fold.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from weaklabel.classifiers.end_models import centred
from weaklabel.classifiers.learners import Learner, Linear, Targets, logistic_learners, weighted_model, weighted_sum
from weaklabel.classifiers.slips import fit_slips
from weaklabel.classifiers.soft_labels import hardened, probabilities, sharpened
from weaklabel.classifiers.stacking import fit_stack
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.label_models.subsets import SubsetWeights
from weaklabel.votes.container import Votes, vote_count, vote_rows, vote_sources
from weaklabel.votes.tallies import indicators, leanings

_LEAST_GOLD = 10
_GOLD_WEIGHT = 6.0  # of a gold row, for a learner that is also taught weak labels
_GOLD_C = 10.0
_MANY_ERRORS = 0.2  # the share of wrong labels from which a model of the gold alone counts in full
_HALF_WEIGHT = 100  # gold rows with which a model of them alone is expected to count half beside the votes

# The standard deviations of the priors on each shift, in log odds. The votes on a row share that for kinds of vote.
_CLASS_SPREAD = 0.2
_VOTE_SPREAD = 0.8
_SOURCE_SPREAD = 0.3
_SUBSET_SPREAD = 0.5
_FAR_TOO_MANY = 5  # times the gold rows that a class has


def is_enough(gold: np.ndarray) -> bool:
    """Whether there is enough gold to cross-validate."""
    known = gold[gold >= 0]
    return bool(len(known) >= _LEAST_GOLD and np.count_nonzero(np.bincount(known) > 1) > 1)


def targets_with_gold(scores: np.ndarray, gold: np.ndarray, balance: np.ndarray | None) -> Targets:
    """What a learner is taught: the gold where there is any, and elsewhere the sharpened labels."""
    labels, known = sharpened(scores, balance), gold >= 0
    labels[known] = np.eye(scores.shape[1])[gold[known]]
    return Targets(labels, np.where(known, _GOLD_WEIGHT, 1))


class TextPart(NamedTuple):
    """One model of the features, as the regression reads it."""

    scores: np.ndarray  # (rows, classes), out of fold on every row that the model was taught
    model: Linear
    expected: float  # its weight, unless the gold says otherwise
    fold_models: dict[int, Linear] | None = None  # for a model of the gold: one without each fold's gold


class Correction(NamedTuple):
    """A fitted regression."""

    vote_weight: float
    text_weights: np.ndarray
    bias: np.ndarray  # (classes,)
    by_vote: sparse.csr_array  # (sources * classes, classes)
    by_subset: SubsetWeights


@dataclass(frozen=True)
class GoldRegression:
    """What the regression reads about every training row."""

    rows: TrainingSet
    vote_scores: np.ndarray
    texts: list[TextPart]
    marks: np.ndarray  # (rows, subsets)

    @cached_property
    def correction(self) -> Correction:
        """Fitted on all the gold."""
        return self._fit(np.ones(len(self._known), bool))

    @cached_property
    def fold_corrections(self) -> dict[int, Correction]:
        """For each fold, fitted without its gold."""
        return {fold: self._fit(self.rows.folds[self._known] != fold) for fold in np.unique(self.rows.folds)}

    @cached_property
    def held_out_scores(self) -> np.ndarray:
        """The gold rows' log scores, each from a regression that did not see its fold."""
        scores = np.empty((len(self._known), self.rows.classes))
        for fold, correction in self.fold_corrections.items():
            inside = self.rows.folds[self._known] == fold
            scores[inside] = self._scores(correction, self._known[inside])
        return scores

    @property
    def held_out_likelihoods(self) -> np.ndarray:
        """Each gold row's log probability of its gold."""
        return (self._truth * log_softmax(self.held_out_scores, axis=1)).sum(axis=1)

    def scores(self) -> np.ndarray:
        """Every row's corrected log scores."""
        scores = self._scores(self.correction, slice(None))
        scores[self._known] = self.held_out_scores
        return scores

    def scores_without(self, fold: int) -> np.ndarray:
        """Every row's log scores as they would be without one fold's gold, to teach a model that scores that fold."""
        matrix = self.rows.inputs.matrix
        texts = [
            text if text.fold_models is None else text._replace(scores=text.fold_models[fold].scores(matrix))
            for text in self.texts
        ]
        return replace(self, texts=texts)._scores(self.fold_corrections[fold], slice(None))

    def text_model(self) -> Linear:
        return weighted_model([text.model for text in self.texts], self.correction.text_weights, self.correction.bias)

    @cached_property
    def _known(self) -> np.ndarray:
        return np.flatnonzero(self.rows.gold >= 0)

    @cached_property
    def _truth(self) -> np.ndarray:
        return np.eye(self.rows.classes)[self.rows.gold[self._known]]

    @cached_property
    def _design(self) -> "_Design":
        return _Design.of(self.rows.votes[self._known], self.marks[self._known])

    def _fit(self, used: np.ndarray) -> Correction:
        """On some of the gold rows."""
        design, rows = self._design, self._known[used]
        scores = [centred(self.vote_scores[rows]), *(text.scores[rows] for text in self.texts)]
        expected = [1, *(text.expected for text in self.texts)]
        first_bias = _bias_against_absent(weighted_sum(scores, expected), self._truth[used])
        scores.append(np.broadcast_to(first_bias, scores[0].shape))

        pointers = design.pointers[np.flatnonzero(np.repeat(used, self.rows.classes))]
        stack = fit_stack(scores, self._truth[used], [*expected, 1], design.indicators[np.flatnonzero(used)], pointers)
        by_vote, by_subset = design.by_vote(stack.table[1:]), design.by_subset(stack.shifts)
        bias = stack.weights[-1] * first_bias + _CLASS_SPREAD * stack.table[0]
        return Correction(float(stack.weights[0]), stack.weights[1:-1], bias, by_vote, by_subset)

    def _scores(self, correction: Correction, rows: np.ndarray | slice) -> np.ndarray:
        votes = self.rows.votes[rows]
        by_text = weighted_sum((text.scores[rows] for text in self.texts), correction.text_weights)
        by_vote = (indicators(votes) @ correction.by_vote).toarray()
        by_subset = correction.by_subset.changes(votes, self.marks[rows])
        return correction.vote_weight * self.vote_scores[rows] + by_text + correction.bias + by_vote + by_subset


def _bias_against_absent(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A shift against each class that the gold all but rules out, which the narrow prior would not allow."""
    proba, counted = probabilities(scores), truth.sum(axis=0)
    is_wrong = proba.sum(axis=0) > _FAR_TOO_MANY * (counted + 1)
    bias = np.zeros(len(counted))
    for _ in range(20 if is_wrong.any() else 0):
        bias += is_wrong * np.log((counted + 0.5) / (probabilities(scores + bias).sum(axis=0) + 0.5))
    return bias


@dataclass(frozen=True)
class _Design:
    """The gold rows' votes as ``fit_stack`` takes them. Only what occurs on those rows gets a parameter."""

    indicators: sparse.csr_array  # a constant, and then the kinds of vote
    pointers: sparse.csr_array  # for each source, its votes on all rows and in each subset
    kinds: sparse.csr_array  # from the indicators' table to all kinds of vote
    pairs: np.ndarray  # each pointer's position in a table of sources by 1 + subsets
    spreads: np.ndarray  # (sources, 1 + subsets)

    @classmethod
    def of(cls, votes: Votes, marks: np.ndarray) -> "_Design":
        cast, classes = indicators(votes), len(votes.classes)
        spread = _VOTE_SPREAD / np.sqrt(max(vote_count(votes) / len(votes), 1))
        seen = np.unique(cast.indices)
        kinds = sparse.csr_array((np.full(len(seen), spread), (seen, np.arange(len(seen)))), (cast.shape[1], len(seen)))
        by_kind = sparse.hstack([sparse.csr_array(np.full((len(votes), 1), _CLASS_SPREAD)), cast @ kinds], "csr")

        spreads = np.r_[_SOURCE_SPREAD, np.full(marks.shape[1], _SUBSET_SPREAD)]
        named = leanings(votes).tocoo()
        rows, sources = vote_rows(votes)[named.row], vote_sources(votes)[named.row].astype(np.int64)
        entry, subset = np.nonzero(np.column_stack([np.ones(len(rows), bool), marks[rows]]))
        pairs, column = np.unique(sources[entry] * len(spreads) + subset, return_inverse=True)
        places = (rows * classes + named.col)[entry], column
        pointers = sparse.csr_array((named.data[entry] * spreads[subset], places), (len(votes) * classes, len(pairs)))
        return cls(by_kind, pointers, kinds, pairs, np.broadcast_to(spreads, (len(votes.sources), len(spreads))))

    def by_vote(self, table: np.ndarray) -> sparse.csr_array:
        return self.kinds @ sparse.csr_array(table)

    def by_subset(self, shifts: np.ndarray) -> SubsetWeights:
        table = np.zeros(self.spreads.shape)
        table.flat[self.pairs] = shifts
        table *= self.spreads
        return SubsetWeights(table[:, 0], table[:, 1:])


def models_of_gold(rows: TrainingSet, label_scores: np.ndarray) -> list[TextPart]:
    """Logistic regressions on the gold rows alone. They are expected to add little to labels that are mostly right."""
    known, matrix = np.flatnonzero(rows.gold >= 0), rows.inputs.matrix
    targets, folds = Targets(np.eye(rows.classes)[rows.gold[known]], np.ones(len(known))), rows.folds[known]
    error = 1 - (hardened(label_scores[known]) * targets.labels).sum(axis=1).mean()
    expected = len(known) / (len(known) + _HALF_WEIGHT) * min(error / _MANY_ERRORS, 1)
    if not rows.votes.has_votes.any():
        expected = 1
    parts = []
    for learner in logistic_learners(matrix[known], rows.embedding, folds, rows.classes, _GOLD_C):
        model = learner.fit(targets)
        fold_models = {fold: learner.fit(targets.without(folds == fold)) for fold in np.unique(rows.folds)}
        scores = model.scores(matrix)
        for fold, fold_model in fold_models.items():
            scores[known[folds == fold]] = fold_model.scores(matrix[known[folds == fold]])
        parts.append(TextPart(scores, model, expected, fold_models))
    return parts


def retrained(regression: GoldRegression, learners: list[Learner], balance: np.ndarray | None) -> GoldRegression:
    """With one more text model, which has learned the corrected labels and takes over half the first one's say."""
    rows, (first, *of_gold) = regression.rows, regression.texts
    predictors = np.empty((len(learners), len(rows), rows.classes))
    for fold in np.unique(rows.folds):
        targets = targets_with_gold(regression.scores_without(fold), rows.gold, balance)
        predictors[:, rows.folds == fold] = [learner.held_out(targets, fold) for learner in learners]

    scores = regression.scores()
    weights = fit_slips(hardened(scores), list(predictors)).weights
    like = first if first.scores.any() else of_gold[0]  # without votes, there was no first text model
    weights *= centred(like.scores).std() / max(weighted_sum(predictors, weights).std(), 1e-9)
    targets = targets_with_gold(scores, rows.gold, balance)
    model = weighted_model([learner.fit(targets) for learner in learners], weights, np.zeros(rows.classes))
    second = TextPart(weighted_sum(predictors, weights), model, 0.5)
    return replace(regression, texts=[first._replace(expected=0.5), second, *of_gold])
