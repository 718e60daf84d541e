"""Let the features revise the votes' labels, without counting any evidence twice.

A *witness* learns the labels from the features, and gives its opinion of each row out of fold. It may only have
learned the sources' own keywords, or it may be independent of them, and nothing but gold can tell. So a row's label is
the mean of the two answers: the votes' label as it is, and that label updated by the witness's likelihood. A witness
that knows nothing changes nothing, and one that repeats the votes cannot make them certain.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from weaklabel.classifiers.learners import (
    Learner,
    Linear,
    fit_stacking,
    fitted,
    log_balance,
    weighted,
    witness_learners,
)
from weaklabel.classifiers.thresholds import balancing_bias
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.label_models.weights import softmax_in_place
from weaklabel.votes.container import Votes, named_classes

_FOLDS = 5
_WITNESS_C = 1.0
# A witness is calibrated against noisy labels, which understates how well it knows the true class.
DISATTENUATION = 2.0
INDEPENDENCE = 0.5  # the chance that the witness is independent of the votes
_DOMINANT = 0.9


def mixed(vote_scores: np.ndarray, witness_scores: np.ndarray, independence: float = INDEPENDENCE) -> np.ndarray:
    """Probabilities from the votes' log scores and the witness's log likelihoods."""
    alone, updated = softmax_in_place(vote_scores.astype(float)), softmax_in_place(vote_scores + witness_scores)
    return (1 - independence) * alone + independence * updated


def sharpened(labels: np.ndarray) -> np.ndarray:
    """What a learner is taught. Timid labels spread over all classes, and it would learn that as the balance."""
    squares = np.square(labels)
    return np.divide(squares, squares.sum(axis=1, keepdims=True), out=squares)


def hardened(labels: np.ndarray) -> np.ndarray:
    """Each row's most probable classes, which share a weight of 1."""
    top = labels >= labels.max(axis=1, keepdims=True) - 1e-9
    return top / top.sum(axis=1, keepdims=True)


def judged_rows(labels: np.ndarray, votes: Votes) -> np.ndarray:
    """The rows with votes; or all rows, if silence is the only sign of some class, as when all rules are positive."""
    voted = votes.has_votes
    silent = labels[~voted & (np.ptp(labels, axis=1) > 1e-9)]
    unseen = np.setdiff1d(
        silent.argmax(axis=1), np.intersect1d(labels[voted].argmax(axis=1), named_classes(votes).indices)
    )
    return np.ones(len(labels), bool) if len(unseen) else voted


class Witness(NamedTuple):
    """Its log likelihoods are ``bias`` plus those of the learners, weighted by ``shares``."""

    scores: np.ndarray  # out of fold
    shares: np.ndarray
    bias: np.ndarray
    taught: np.ndarray  # the labels that it learned from
    weights: np.ndarray


@dataclass(frozen=True)
class SelfTraining:
    learners: list[Learner]
    folds: np.ndarray
    judged: np.ndarray  # the rows of which the votes say something
    by_votes: np.ndarray  # each row's class by the label model, before any subsets
    balance: np.ndarray | None  # if the user knows it

    @classmethod
    def of(cls, rows: TrainingSet, vote_scores: np.ndarray, balance: np.ndarray | None) -> Self:
        labels = softmax(vote_scores, axis=1)
        judged = judged_rows(labels, rows.votes)
        learners = witness_learners(rows.inputs.matrix, rows.embedding, rows.classes, _WITNESS_C)
        return cls(learners, rows.folds(_FOLDS), judged, hardened(labels), balance)

    def witness(self, vote_scores: np.ndarray, last: Witness | None = None) -> Witness:
        """The first witness learns the votes' labels. A later one learns all rows' labels under the ``last``."""
        taught = sharpened(softmax(vote_scores, axis=1) if last is None else self.labels(vote_scores, last))
        weights = self.judged.astype(float) if last is None else np.ones(len(taught))
        views = [learner.out_of_fold(taught, weights, self.folds) for learner in self.learners]
        # The shares are judged by the votes alone, or each round would grow surer of the one before.
        judged = [view[self.judged] for view in views]
        shares = DISATTENUATION * fit_stacking(judged, self.by_votes[self.judged], [0] * len(views))[0]
        scores = weighted(views, shares)
        bias = self._bias(vote_scores, scores)
        return Witness(scores + bias, shares, bias, taught, weights)

    def labels(self, vote_scores: np.ndarray, witness: Witness, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self._labels(vote_scores, witness.scores, rows)

    def alone(self, witness: Witness) -> np.ndarray:
        """The witness's probabilities without the votes."""
        return self._alone(witness.scores)

    def models(self, witness: Witness) -> list[Linear]:
        """Each learner's model for other rows."""
        return [fitted(learner, witness.taught, witness.weights) for learner in self.learners]

    def _labels(
        self, vote_scores: np.ndarray, scores: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        scores, silent = scores[rows], np.flatnonzero(~self.judged[rows])
        labels = mixed(vote_scores[rows], scores)
        labels[silent] = self._alone(scores[silent])
        return labels

    def _alone(self, scores: np.ndarray) -> np.ndarray:
        """Only half the votes' log balance counts: many votes for a class may just mean that its rules are broad."""
        return softmax_in_place(scores / DISATTENUATION + log_balance(self.by_votes, self.judged) / 2)

    def _bias(self, vote_scores: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """A known balance is held. So is the size of a class that nearly all votes favour.

        Against such a class, even a good witness's false alarms outnumber the rare rows that it finds.
        """
        if self.balance is not None:
            return balancing_bias(lambda bias: self._labels(vote_scores, scores + bias), self.balance)
        bias, sizes = np.zeros(scores.shape[1]), self.by_votes[self.judged].mean(axis=0)
        if sizes.max() >= _DOMINANT:
            # Half and half, two classes tie where the votes' log odds, doubled, cancel the witness's.
            combined = (2 * vote_scores + scores)[self.judged]
            lag = np.delete(combined, sizes.argmax(), axis=1).max(axis=1) - combined[:, sizes.argmax()]
            bias[sizes.argmax()] = max(0, np.quantile(lag, sizes.max()))
        return bias
