"""Let a text model revise the votes' labels, as far as it shows its worth.

The text model is a sum of linear learners over the features, whatever those describe. They learn the labels, and score
each row out of fold. Their weights come from ``fit_slips``, with the labels of the votes as the ones that slip.
"""

from dataclasses import dataclass, replace

import numpy as np

from weaklabel.classifiers.end_models import centred
from weaklabel.classifiers.labeller import VoteWeighing, log_scores
from weaklabel.classifiers.learners import (
    Learner,
    Linear,
    Targets,
    auxiliary_learners,
    logistic_learners,
    weighted_model,
    weighted_sum,
)
from weaklabel.classifiers.slips import Slips, count_slips, fit_slips, vote_log_odds
from weaklabel.classifiers.soft_labels import hardened, probabilities, sharpened
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.classifiers.vote_worth import VoteLabels, labels_of_source
from weaklabel.label_models.base import BaseLabelModel, knowledge_of

_CALIBRATION_ROWS = 2_000
_HOTTEST = 100.0
_UNSEEN_ERROR = 0.05  # of a reference, unless its accuracy is stated: the mistakes that the text would make too
_IMITATOR_C = 3.0


@dataclass(frozen=True)
class Combined:
    """The training rows' log scores in two parts, each of shape (rows, classes), and what gives them for other rows."""

    vote_scores: np.ndarray
    weighing: VoteWeighing
    text_scores: np.ndarray  # out of fold
    text_model: Linear
    learner_weights: np.ndarray  # of the auxiliary learners, before any tempering
    temperature: float = 1.0  # by which both parts have been divided

    @property
    def scores(self) -> np.ndarray:
        return self.vote_scores + self.text_scores

    def tempered(self, temperature: float) -> "Combined":
        """With the same labels, held less surely."""
        text_model = weighted_model([self.text_model], [1 / temperature], np.zeros_like(self.text_model.intercepts))
        return replace(
            self,
            vote_scores=self.vote_scores / temperature,
            weighing=self.weighing.times(1 / temperature),
            text_scores=self.text_scores / temperature,
            text_model=text_model,
            temperature=temperature,
        )


def learners_for(rows: TrainingSet) -> list[Learner]:
    return auxiliary_learners(rows.inputs.matrix, rows.embedding, rows.folds, rows.classes)


def revise_consensus(learners: list[Learner], labels: VoteLabels, balance: np.ndarray | None, rounds: int) -> Combined:
    """Self-training: the first round learns the votes' labels, and each later one the labels of the round before.

    Every round's weights are judged by the votes alone, or it would grow surer of the round before.
    """
    judged = labels.judged
    targets = Targets(sharpened(labels.scores, balance), judged.astype(float))
    by_votes = hardened(labels.scores) if balance is None else targets.labels
    for round_ in range(1, rounds + 1):
        predictors = [learner.out_of_fold(targets) for learner in learners]
        slips = fit_slips(by_votes[judged], [scores[judged] for scores in predictors])
        say = _say(slips, labels)
        text_scores = weighted_sum(predictors, slips.weights) * np.where(judged, say, 1)[:, None]
        temperature = _temperature(labels.scores[judged], text_scores[judged])
        if round_ < rounds:
            revised = (labels.scores + text_scores) / temperature
            targets = Targets(sharpened(revised, balance), np.ones(len(judged)))

    models = [learner.fit(targets) for learner in learners]
    text_model = weighted_model(models, say * slips.weights, np.zeros(by_votes.shape[1]))
    return Combined(labels.scores, labels.weighing, text_scores, text_model, slips.weights).tempered(temperature)


def _say(slips: Slips, labels: VoteLabels) -> float:
    """How much of its weight the text model has against the votes, from 0 to 1.

    If it finds that their labels seldom slip, it should seldom overrule them. That holds for judges and models. It
    shows nothing about a rule, whose keyword is there in the text for the model to read.
    """
    scores = centred(labels.scores[labels.judged])
    classes = scores.shape[1]
    lead = scores.max(axis=1).mean() * classes / (classes - 1)  # of the label over the mean of the other classes
    shown = vote_log_odds(slips.error + _UNSEEN_ERROR / 2, classes)
    return float(min(lead / max(shown, 1e-9), 1) ** labels.judges_share)


def _temperature(vote_scores: np.ndarray, text_scores: np.ndarray) -> float:
    """The divisor of the summed scores that leaves the labels halfway between two degrees of doubt.

    The text model learned from the votes. It may only repeat them, which leaves their doubt as it is, or it may err
    independently, which leaves the doubt of the sum. Nothing but gold can tell. No temperature changes a label.
    """
    from scipy.optimize import brentq  # slow to load, and predicting does without it

    by_votes, by_both = vote_scores[:_CALIBRATION_ROWS], (vote_scores + text_scores)[:_CALIBRATION_ROWS]

    def doubt(scores: np.ndarray) -> float:
        return 1 - probabilities(scores).max(axis=1).mean()

    wanted = (doubt(by_votes) + doubt(by_both)) / 2
    if not doubt(by_both) < wanted < doubt(by_both / _HOTTEST):
        return 1.0
    return brentq(lambda temperature: doubt(by_both / temperature) - wanted, 1, _HOTTEST, rtol=1e-6)


def imitators_for(rows: TrainingSet) -> list[Learner]:
    """A logistic regression, which can imitate a source that is itself a function of the text.

    Such a source then shows no slips, and is left alone. On dense features the auxiliary learner is one already.
    """
    if isinstance(rows.inputs.matrix, np.ndarray):
        return []
    return logistic_learners(rows.inputs.matrix, rows.embedding, rows.folds, rows.classes, _IMITATOR_C)[:1]


def targets_of_source(labels: np.ndarray) -> Targets:
    """From labels that are zero on the rows where the source abstains."""
    judged = labels.sum(axis=1) > 0
    return Targets(np.where(judged[:, None], labels, 1 / labels.shape[1]), judged.astype(float))


def revise_reference(learners: list[Learner], rows: TrainingSet, model: BaseLabelModel, reference: int) -> Combined:
    """Predict the reference's labels from the text and the other sources, and fit how often it slips."""
    labels = labels_of_source(rows.votes, reference)
    targets, imitators = targets_of_source(labels), imitators_for(rows)
    judged = targets.weights > 0
    predictors = [learner.out_of_fold(targets) for learner in [*learners, *imitators]]
    by_others = centred(log_scores(model, VoteWeighing(reference=reference).others(rows.votes)))
    evidence = labels[judged], [scores[judged] for scores in [*predictors, by_others]]
    slips = fit_slips(*evidence)
    text_weights, others_weight = slips.weights[:-1], float(slips.weights[-1])

    weighing = VoteWeighing(others_weight, reference=reference, reference_weight=slips.log_odds)
    text_scores = weighted_sum(predictors, text_weights) + slips.bias
    models = [learner.fit(targets) for learner in [*learners, *imitators]]
    text_model = weighted_model(models, text_weights, slips.bias)
    combined = Combined(
        weighing.scores(model, rows.votes), weighing, text_scores, text_model, text_weights[: len(learners)]
    )

    # Labels are overruled only for slips that are sure. The probabilities allow for likely and unseen ones too.
    stated = knowledge_of(model).accuracy.get(rows.votes.sources[reference])
    error = count_slips(*evidence, slips).error + _UNSEEN_ERROR if stated is None else max(slips.error, 1 - stated)
    return combined.tempered(slips.log_odds.min() / max(vote_log_odds(error, rows.classes), 0.1))


def defer_to(reference: int, combined: Combined, rows: TrainingSet, model: BaseLabelModel) -> Combined:
    """Give a reference its due on its few or unusual rows. The other rows keep the consensus."""
    labels = labels_of_source(rows.votes, reference)
    judged, weighing = labels.sum(axis=1) > 0, replace(combined.weighing, reference=reference)
    by_others = centred(weighing.scores(model, rows.votes))
    stated = knowledge_of(model).accuracy.get(rows.votes.sources[reference])
    slips = count_slips(labels[judged], [combined.text_scores[judged], by_others[judged]])
    error = min(slips.error + _UNSEEN_ERROR, 0.5) if stated is None else max(1 - stated, _UNSEEN_ERROR / 5)

    weighing = replace(weighing, reference_weight=vote_log_odds(error, rows.classes))
    vote_scores = np.where(judged[:, None], weighing.scores(model, rows.votes), combined.vote_scores)
    return replace(combined, vote_scores=vote_scores, weighing=weighing)


def without_votes(rows: TrainingSet, learners: list[Learner]) -> Combined:
    """The start of a fit from gold alone, in which the gold's class balance stands in for the votes."""
    zeros = np.zeros((len(rows), rows.classes))
    prior = centred(np.log(np.bincount(rows.gold[rows.gold >= 0], minlength=rows.classes) + 0.5))
    nothing = Linear(np.zeros((rows.inputs.matrix.shape[1], rows.classes), np.float32), np.zeros(rows.classes))
    return Combined(zeros + prior, VoteWeighing(0.0), zeros, nothing, np.ones(len(learners)))
