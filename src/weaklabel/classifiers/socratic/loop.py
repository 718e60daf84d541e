"""The paper's loop: add subsets to the label model in the order of the LASSO path, and keep the best number."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from weaklabel.classifiers.socratic.difference import disagreement, lasso_path
from weaklabel.errors import WeaklabelWarning
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.papers.data_programming import AugmentedDataProgramming, DataProgramming
from weaklabel.label_models.subsets import SubsetWeights, fit_subset_weights, freedom, subset_statistics
from weaklabel.label_models.weights import softmax_in_place
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, vote_count

_STANDARD_ERRORS = 3.0  # high, as the features were picked from many
_LEAST_GAIN = 0.001
_MOST_EVIDENCE = 2_000_000  # votes times classes, held at a time


def trust_of(model: BaseLabelModel) -> float:
    """From 0 to 1: how far the model has checked that its likelihood fits the votes."""
    return float(getattr(model, "trust_", 0.0))


def log_scores(model: BaseLabelModel, votes: Votes) -> np.ndarray:
    """Shape (rows, classes). The evidence has a line per vote, so it is summed a block of rows at a time."""
    step = len(votes) * _MOST_EVIDENCE // (vote_count(votes) * len(votes.classes) + 1) + 1
    blocks = [votes] if step >= len(votes) else (votes[at : at + step] for at in range(0, len(votes), step))
    return np.concatenate([model.evidence(block).scores(block) for block in blocks])


@stored("augmentation", "weights choice refitted")
@dataclass(frozen=True, eq=False)
class Augmentation:
    """The changes that subsets make. The paper's model is refitted as a whole, and is then kept as ``refitted``."""

    weights: SubsetWeights
    choice: np.ndarray  # per source; kept so that the fit can go on over more rows
    refitted: AugmentedDataProgramming | None = None

    @classmethod
    def fit(cls, model: BaseLabelModel, votes: Votes, marks: np.ndarray, scores: np.ndarray, gold: np.ndarray) -> Self:
        """``scores`` are the model's log scores, plus any that help tell which votes are right. Eq. 8 uses neither."""
        zeros, choice = SubsetWeights.zeros(len(votes.sources), marks.shape[1]), freedom(votes)
        if not marks.shape[1]:
            return cls(zeros, choice)
        if isinstance(model, DataProgramming):
            with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the base model gave them
                refitted = AugmentedDataProgramming(votes.classes, class_balance=model.class_balance)
                refitted.fit(votes, np.where(gold >= 0, model.classes_[gold], None), subset_marks=marks)
            return cls(SubsetWeights(refitted.weights_ - model.weights_, refitted.subset_weights_), choice, refitted)
        statistics = partial(subset_statistics, votes=votes, marks=marks, scores=scores, gold=gold)
        return cls(fit_subset_weights(statistics, zeros, model.accuracy_, choice, trust_of(model)), choice)

    def scores(
        self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, base: np.ndarray | None = None
    ) -> np.ndarray:
        """The augmented model's log scores, shape (rows, classes). ``base`` saves computing the model's own again."""
        if self.refitted is not None:
            return self.refitted.evidence(votes, marks).scores(votes)
        return (log_scores(model, votes) if base is None else base) + self.weights.changes(votes, marks)


class Round(NamedTuple):
    """The result of using the first ``subsets`` features of the LASSO path."""

    subsets: int
    agreement: np.ndarray  # for each compared row, the label model's probability of the end model's class
    score: float  # on gold; NaN without
    end_model: Any = None


def is_higher(new: Round, best: Round) -> bool:
    """The paper's rule: the score on gold, or else the agreement."""
    return bool(new.agreement.mean() > best.agreement.mean() if np.isnan(new.score) else new.score > best.score)


def is_clearly_higher(new: Round, best: Round) -> bool:
    """Whether the agreement rises by more than chance would make it."""
    gains = new.agreement - best.agreement
    return bool(gains.sum() > _STANDARD_ERRORS * np.sqrt(np.square(gains).sum()) and gains.mean() > _LEAST_GAIN)


def search(
    first: Round, play: Callable[[int], Round], most: int, patience: int, better: Callable[[Round, Round], bool]
) -> tuple[Round, dict[str, list]]:
    """The best round, and the columns of the history. It ends after ``patience`` rounds that are no better."""
    best, lines = first, [(0, float(first.agreement.mean()), first.score)]
    for subsets in range(1, most + 1):
        current = play(subsets)
        lines.append((subsets, float(current.agreement.mean()), current.score))
        if better(current, best):
            best = current
        if subsets - best.subsets >= patience:
            break
    history = dict(zip(("subsets", "agreement", "score"), map(list, zip(*lines, strict=True)), strict=True))
    return best, history | {"chosen": [subsets == best.subsets for subsets in history["subsets"]]}


class Found(NamedTuple):
    features: list[int]  # the columns of the binary features that mark the subsets
    augmentation: Augmentation
    scores: np.ndarray  # the augmented label model's log scores, shape (rows, classes)
    history: dict[str, list]
    end_model: Any


@dataclass(frozen=True)
class Dialogue:
    """``training`` is False for the valid rows, which fit nothing. ``binary`` holds the candidate features."""

    label_model: BaseLabelModel
    votes: Votes
    gold: np.ndarray
    training: np.ndarray
    binary: sparse.csc_array
    max_subsets: int
    patience: int

    @cached_property
    def scores(self) -> np.ndarray:
        """The label model's log scores, without subsets."""
        return log_scores(self.label_model, self.votes)

    def algorithm_1(self, train: Callable[[np.ndarray], tuple[Any, np.ndarray, float]]) -> Found:
        """As printed. ``train(labels)`` gives a new end model, its class for each row, and its score on gold."""
        augmented = self._fitter(self.training, np.ones_like(self.training), self.scores)

        def play(features: list[int]) -> Round:
            scores = augmented(features)[1]
            end_model, predicted, score = train(softmax(scores, axis=1))
            return Round(len(features), self._agreement(scores, predicted), score, end_model)

        return self._search(play, is_higher, self.scores)

    def against(self, view: np.ndarray, predicted: np.ndarray, score: Callable[[np.ndarray], float]) -> Found:
        """The same search against one end model's out-of-fold classes and log likelihoods, without retraining.

        In sample any subset raises the agreement, so each half of the rows is judged with weights from the other.
        ``score(log scores)`` is recorded, but a few gold rows are too noisy to choose by.
        """
        odd, informed = np.zeros(len(self.votes), bool), self.scores + view
        odd[self._compared[1::2]] = True
        halves = [(np.flatnonzero(half), self._fitter(self.training & ~half, half, informed)) for half in (odd, ~odd)]

        def play(features: list[int]) -> Round:
            scores = np.empty_like(self.scores)
            for rows, augmented in halves:
                scores[rows] = augmented(features)[1]
            return Round(len(features), self._agreement(scores, predicted), score(scores))

        return self._search(play, is_clearly_higher, informed)

    @cached_property
    def _compared(self) -> np.ndarray:
        return np.flatnonzero(self.training & self.votes.has_votes)

    def _agreement(self, scores: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (1 - disagreement(softmax_in_place(scores[self._compared]), predicted[self._compared])) / 2

    def _search(
        self, play: Callable[[list[int]], Round], better: Callable[[Round, Round], bool], informed: np.ndarray
    ) -> Found:
        first = play([])
        path = lasso_path(self.binary[self._compared], 1 - 2 * first.agreement, self.max_subsets)
        best, history = search(first, lambda count: play(path[:count]), len(path), self.patience, better)
        augmented = self._fitter(self.training, np.ones_like(self.training), informed)
        return Found(path[: best.subsets], *augmented(path[: best.subsets]), history, best.end_model)

    def _fitter(
        self, used: np.ndarray, scored: np.ndarray, informed: np.ndarray
    ) -> Callable[[list[int]], tuple[Augmentation, np.ndarray]]:
        """From features to their subsets' weights, fitted on the ``used`` rows, and the ``scored`` rows' log scores."""
        model, used, scored = self.label_model, np.flatnonzero(used), np.flatnonzero(scored)
        used_votes, used_scores, gold = self.votes[used], informed[used], self.gold[used]
        votes, base = self.votes[scored], self.scores[scored]

        def augmented(features: list[int]) -> tuple[Augmentation, np.ndarray]:
            marks = self.binary[:, features].tocsr()
            augmentation = Augmentation.fit(model, used_votes, marks[used].toarray(), used_scores, gold)
            return augmentation, augmentation.scores(model, votes, marks[scored].toarray(), base)

        return augmented
