"""One fit from start to end, as the paper prints it or refined, and the rule for final labels that it leaves."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone

from weaklabel.classifiers import gold
from weaklabel.classifiers.end_models import Blend, Inputs, LogisticModel, NoiseAwareModel
from weaklabel.classifiers.learners import fit_stacking, fitted, log_balance, logistic_learners, summed, weighted
from weaklabel.classifiers.self_training import (
    DISATTENUATION,
    INDEPENDENCE,
    SelfTraining,
    Witness,
    hardened,
    judged_rows,
    mixed,
    sharpened,
)
from weaklabel.classifiers.socratic.loop import Augmentation, Dialogue, Found
from weaklabel.classifiers.thresholds import SHIFTED, balancing_bias, decision_shift, measure, resolve_metric
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.features.inputs import take
from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import check_balance
from weaklabel.votes.container import Votes, named_classes, vote_sources
from weaklabel.votes.shares import evenly
from weaklabel.votes.tallies import in_cells, indicators, leanings

_FOLDS = 3
_ENOUGH_HELD_OUT = 30_000  # rows to set the end model's scale and threshold by
_FINAL_C = 10.0
_GOLD_WEIGHT = 3.0
_EMBEDDING_SHARE = 0.25  # of the final logistic regression; the witness adds as much more as the votes bear out


@dataclass(frozen=True)
class LabelParts:
    """Log scores whose sum, ``scores``, has the final label as its softmax."""

    votes: Votes
    evidence: Evidence  # the prior, each vote outside all subsets, and the abstentions
    subsets: np.ndarray  # (votes, subsets): added to the classes that the vote names, times its confidence
    end_model: np.ndarray  # (rows, classes)

    @property
    def scores(self) -> np.ndarray:
        per_vote = self.evidence.votes + self.subsets.sum(axis=1, keepdims=True) * leanings(self.votes).toarray()
        return Evidence(self.evidence.prior, per_vote, self.evidence.silence).scores(self.votes) + self.end_model


@stored("labeller", "augmentation witness independence floor trust view corrections label_model")
@dataclass(frozen=True, eq=False)
class Labeller:
    """Log scores ``trust * weak + view + the votes' lines of corrections``, of which gold sets all but ``weak``.

    ``weak`` is the augmented label model's log scores ``s`` or, with a witness, the log of
    ``floor + (1 - independence) * softmax(s) + independence * softmax(s + witness)``.
    """

    augmentation: Augmentation
    witness: Blend | None = None
    independence: float = 0.0
    floor: float = 1e-300
    trust: float = 1.0
    view: Blend | None = None
    corrections: sparse.csr_array | None = None  # (cells, classes)
    label_model: BaseLabelModel | None = None  # one that has not seen the gold, to use in place of the classifier's

    def scores(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, inputs: Inputs) -> np.ndarray:
        weak = self.augmentation.scores(self.label_model or model, votes, marks)
        if self.witness is not None:
            weak = np.log(self.floor + mixed(weak, self.witness.scores(inputs), self.independence))
        return self._corrected(weak, votes) + (0 if self.view is None else self.view.scores(inputs))

    def parts(self, model: BaseLabelModel, votes: Votes, marks: np.ndarray, scores: np.ndarray) -> LabelParts:
        """Split the final log ``scores``. What the votes do not account for is the end model's."""
        model = self.label_model or model
        base, weights = model.evidence(votes), self.augmentation.weights
        per_vote = self.trust * (base.votes + weights.offsets[vote_sources(votes), None] * leanings(votes).toarray())
        if self.corrections is not None:
            per_vote += (in_cells(votes, evenly(named_classes(votes))) @ self.corrections).toarray()
        prior, subsets = self.trust * base.prior, self.trust * weights.parts(votes, marks)
        zeros, from_votes = np.zeros_like(scores), self._corrected(self.augmentation.scores(model, votes, marks), votes)
        silence = from_votes - LabelParts(votes, Evidence(prior, per_vote, zeros), subsets, zeros).scores
        return LabelParts(votes, Evidence(prior, per_vote, silence), subsets, scores - from_votes)

    def _corrected(self, weak: np.ndarray, votes: Votes) -> np.ndarray:
        return self.trust * weak + (0 if self.corrections is None else (indicators(votes) @ self.corrections).toarray())


class Fit(NamedTuple):
    """The arrays have shape (rows, classes). No row of ``labels`` knows its own gold."""

    found: Found
    metric: str
    labeller: Labeller
    labels: np.ndarray
    end_model: Blend
    out_of_fold: np.ndarray | None = None  # probabilities from the features alone


def fit_plain(rows: TrainingSet, dialogue: Dialogue, end_model: NoiseAwareModel | None, metric: str) -> Fit:
    """Algorithm 1: the end model learns from the training rows with votes, and gold only chooses K."""
    by_votes = dialogue.label_model.probabilities(rows.votes)
    weights = rows.training * judged_rows(by_votes, rows.votes)
    metric = _metric(metric, rows, by_votes[rows.votes.has_votes])
    tested = (rows.gold >= 0) & (rows.training.all() | ~rows.training)  # in sample, only valid rows are a fair test

    def train(labels: np.ndarray) -> tuple[Blend, np.ndarray, float]:
        model = _trained(LogisticModel() if end_model is None else end_model, rows, labels, weights)
        scores = model.scores(rows.inputs)
        return model, scores.argmax(axis=1), measure(metric, scores[tested], rows.gold[tested])

    found = dialogue.algorithm_1(train)
    return Fit(found, metric, Labeller(found.augmentation), softmax(found.scores, axis=1), found.end_model)


def fit_refined(
    rows: TrainingSet, dialogue: Dialogue, end_model: NoiseAwareModel | None, metric: str, keep: bool
) -> Fit:
    """Two rounds of self-training, the subsets, a third round, the gold's correction, and then the end model.

    Gold enters once, in its correction, so the label model is refitted without it, unless the user asks to ``keep`` it.
    """
    corrects = gold.is_enough(rows.gold)
    blind = gold.blind_copy(dialogue.label_model, rows) if corrects and not keep else None
    model = dialogue.label_model if blind is None else blind
    change = gold.held_out_change(model, rows) if corrects and keep else 0
    dialogue = replace(dialogue, label_model=model)
    given = getattr(model, "class_balance", None)
    balance = None if given is None else check_balance(given, rows.votes.classes)
    teaching = SelfTraining.of(rows, dialogue.scores + change, balance)
    found, witness, metric = _self_trained(rows, dialogue, teaching, change, metric)
    labels = teaching.labels(found.scores + change, witness)
    whole = summed(teaching.models(witness), witness.shares, witness.bias)
    labeller = Labeller(found.augmentation, whole.blend(), INDEPENDENCE, label_model=blind)
    if corrects:
        trust, view, votes, labels = gold.correct(rows, labels, [witness.scores], [whole])
        labeller = replace(labeller, floor=gold.FLOOR, trust=trust, view=view.blend(), corrections=votes)
    if end_model is None:
        final = _final_linear(rows, labels, metric, teaching, witness)
    else:
        final = _final(rows, labels, metric, end_model)
    if teaching.balance is not None and not corrects and metric not in SHIFTED:
        labels, bias = _rebalanced(rows, found.scores, witness.scores, final, teaching.balance)
        labeller = replace(labeller, witness=replace(whole.blend(), bias=bias))
    return Fit(found, metric, labeller, labels, final, teaching.alone(witness))


def _self_trained(
    rows: TrainingSet, dialogue: Dialogue, teaching: SelfTraining, change: np.ndarray | int, metric: str
) -> tuple[Found, Witness, str]:
    """The subsets, the last round's witness, and the metric. ``change`` hides a row's gold from the label model."""
    scores, known = dialogue.scores + change, np.flatnonzero(rows.gold >= 0)
    second = teaching.witness(scores, teaching.witness(scores))
    metric = _metric(metric, rows, teaching.labels(scores, second))

    def score(augmented: np.ndarray) -> float:
        return measure(metric, np.log(teaching.labels(augmented + change, second, known) + 1e-12), rows.gold[known])

    found = dialogue.against(second.scores / DISATTENUATION, teaching.alone(second).argmax(axis=1), score)
    return found, teaching.witness(found.scores + change, second), metric


def _rebalanced(
    rows: TrainingSet, vote_scores: np.ndarray, witness_scores: np.ndarray, final: Blend, balance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The labels and the witness's further bias that hold the balance once rows without votes get the end model's."""
    predicted = softmax(final.scores(rows.inputs), axis=1)

    def labels(bias: np.ndarray) -> np.ndarray:
        return np.where(rows.votes.has_votes[:, None], mixed(vote_scores, witness_scores + bias), predicted)

    bias = balancing_bias(labels, balance)
    return labels(bias), bias


def _metric(metric: str, rows: TrainingSet, labels: np.ndarray) -> str:
    """Gold tells the balance where there is enough to."""
    if gold.is_enough(rows.gold):
        labels = np.eye(rows.classes)[rows.gold[rows.gold >= 0]]
    return resolve_metric(metric, hardened(labels).mean(axis=0))


def _lessons(rows: TrainingSet, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The end model's labels and row weights."""
    known, taught = rows.gold >= 0, sharpened(labels)
    taught[known] = np.eye(rows.classes)[rows.gold[known]]
    return taught, np.where(known, _GOLD_WEIGHT, 1)


def _shift(metric: str, rows: TrainingSet, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labels that gold has not calibrated count as their top class. Their tails would pass for many rare rows."""
    if metric not in SHIFTED:
        return np.zeros(rows.classes)
    return decision_shift(metric, scores, labels if gold.is_enough(rows.gold) else hardened(labels))


def _final_folds(rows: TrainingSet) -> np.ndarray:
    """Each fold costs a fit, so once enough rows are held out the others are in none, which is -1."""
    folds = rows.folds(_FOLDS)
    return np.where(folds * len(rows) < _FOLDS * _ENOUGH_HELD_OUT, folds, -1)


def _final_linear(
    rows: TrainingSet, labels: np.ndarray, metric: str, teaching: SelfTraining, witness: Witness
) -> Blend:
    """Logistic regression plus the witness's learners, scaled so that out of fold it is as sure as the labels."""
    (taught, weights), folds = _lessons(rows, labels), _final_folds(rows)
    labels, logistic = labels[folds >= 0], logistic_learners(rows.inputs.matrix, rows.embedding, rows.classes, _FINAL_C)
    own = [1 - _EMBEDDING_SHARE, _EMBEDDING_SHARE] if len(logistic) > 1 else [1]
    learners, shares = [*logistic, *teaching.learners], np.r_[own, witness.shares / DISATTENUATION]

    def scale_and_bias(likelihood: np.ndarray, prior: np.ndarray) -> tuple[float, np.ndarray]:
        scale, prior_scale = fit_stacking([likelihood, np.broadcast_to(prior, labels.shape)], labels, [1, 1])[0]
        scores, bias = scale * likelihood + prior_scale * prior, np.zeros(rows.classes)
        if teaching.balance is not None:
            bias = balancing_bias(lambda bias: softmax(scores + bias, axis=1), teaching.balance)
        return scale, bias + prior_scale * prior + _shift(metric, rows, scores + bias, labels)

    views = (learner.out_of_fold(taught, weights, folds) for learner in learners)
    scale, bias = scale_and_bias(weighted(views, shares), log_balance(taught, weights))
    return summed([fitted(learner, taught, weights) for learner in learners], scale * shares, bias).blend()


def _final(rows: TrainingSet, labels: np.ndarray, metric: str, model: NoiseAwareModel) -> Blend:
    """The user's model answers alone. Its threshold is set out of fold, unless it is costly."""
    (taught, weights), folds = _lessons(rows, labels), rows.folds(_FOLDS)
    final = _trained(model, rows, taught, weights)
    if metric not in SHIFTED:
        return final
    scores = final.scores(rows.inputs)
    for fold in range(0 if model.costly or len(rows) < _FOLDS else _FOLDS):
        held = np.flatnonzero(folds == fold)
        scores[held] = _trained(model, rows, taught, weights * (folds != fold)).scores(rows.inputs.take(held))
    return replace(final, bias=_shift(metric, rows, scores, labels))


def _trained(model: NoiseAwareModel, rows: TrainingSet, labels: np.ndarray, weights: Any) -> Blend:
    used = np.flatnonzero(weights)
    member = clone(model).fit(take(rows.inputs.for_model(model), used), labels[used], weights[used])
    return Blend([member], [1.0], np.zeros(rows.classes))
