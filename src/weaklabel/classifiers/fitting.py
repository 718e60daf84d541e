"""One fit of ``SocraticClassifier``, from start to end.

A row's log scores are the sum of what its votes and its text say. The votes give the first labels: those of a
*reference* source, if one is known to be the best, and otherwise the label model's consensus. A text model learns
those labels and scores each row out of fold. The labels are taken to be the true class except for random slips, and
maximum likelihood then gives the text its weight, and a reference its own. Subsets change a source's weight where it
does worse or better. Gold reweighs all these parts by a regression whose prior is to leave them as they are. Last, the
end model learns the final labels, and a threshold is set for the metric.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from weaklabel.classifiers import gold
from weaklabel.classifiers.end_models import Blend, NoiseAwareModel
from weaklabel.classifiers.end_training import Teaching, train_linear, train_own
from weaklabel.classifiers.labeller import Labeller, log_scores
from weaklabel.classifiers.learners import Learner, Targets, weighted_model
from weaklabel.classifiers.self_training import (
    Combined,
    defer_to,
    learners_for,
    revise_consensus,
    revise_reference,
    without_votes,
)
from weaklabel.classifiers.socratic.candidates import Candidates
from weaklabel.classifiers.socratic.search import Search, search_with_gold, search_without_gold
from weaklabel.classifiers.soft_labels import balancing_bias, hardened, probabilities
from weaklabel.classifiers.thresholds import SHIFTED, decision_shift, resolve_metric
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.classifiers.vote_worth import choose_reference, consensus, labels_by_itself
from weaklabel.label_models.base import BaseLabelModel, knowledge_of

_ROUNDS = 3  # of self-training; with gold there is one, and then another on the labels that the gold has corrected
_AUXILIARY_SHARE = 0.5  # of the text model's weights, with which its learners join the default end model


@dataclass(frozen=True)
class Job:
    """All that a fit is given."""

    rows: TrainingSet
    label_model: BaseLabelModel  # fitted, without the gold unless there is too little to use here
    candidates: Candidates
    end_model: NoiseAwareModel | None
    metric: str
    catch_all: int | None = None

    @property
    def balance(self) -> np.ndarray | None:
        """The class balance, if the user stated it."""
        return knowledge_of(self.label_model).balance_array(self.rows.votes.classes)


class Fit(NamedTuple):
    """All that a fit finds. The arrays have a line for each row."""

    labeller: Labeller
    labels: np.ndarray  # the final probabilities; no row's know its own gold
    search: Search
    end_model: Blend
    metric: str
    label_shift: np.ndarray | None = None  # to the log probabilities, when a label is picked for the metric
    prediction_shift: np.ndarray | None = None  # the same for the end model
    out_of_fold: np.ndarray | None = None  # the end model's probabilities, where gold lets them be judged


class _Labels(NamedTuple):
    labeller: Labeller
    search: Search
    teaching: Teaching


def fit_refined(job: Job) -> Fit:
    rows, learners = job.rows, learners_for(job.rows)
    combined = _combine_votes_and_text(job, learners)
    search = search_without_gold(job.candidates, rows, job.label_model, combined)
    if gold.is_enough(rows.gold):
        labeller, search, teaching = _correct_by_gold(job, learners, combined, search)
    else:
        labeller, search, teaching = _take_as_they_are(job, combined, search)

    # Gold makes the probabilities true enough to expect a score from. Without it, their tails would pass for rare rows.
    is_calibrated = gold.is_enough(rows.gold) or job.balance is not None
    truth = teaching.labels if is_calibrated else hardened(teaching.labels)
    metric = resolve_metric(job.metric, truth.mean(axis=0))
    if job.end_model is None:
        end = train_linear(rows, teaching, learners, _AUXILIARY_SHARE * combined.learner_weights, job.balance)
    else:
        end = train_own(rows, teaching, job.end_model, needs_threshold=metric in SHIFTED)

    label_shift = decision_shift(metric, np.log(teaching.labels + 1e-12), truth)
    prediction_shift = decision_shift(metric, end.scores, truth[end.held_out])
    can_be_judged = job.end_model is None and gold.is_enough(rows.gold)
    out_of_fold = probabilities(end.scores) if can_be_judged else None
    all_subsets = len(search.chosen) + len(search.places)
    labeller = replace(labeller, subset_weights=labeller.subset_weights.padded(all_subsets))
    return Fit(labeller, teaching.labels, search, end.blend, metric, label_shift, prediction_shift, out_of_fold)


def _combine_votes_and_text(job: Job, learners: list[Learner]) -> Combined:
    rows, model = job.rows, job.label_model
    if not rows.votes.has_votes.any():
        return without_votes(rows, learners)
    scores = log_scores(model, rows.votes)
    reference = choose_reference(model, rows.votes, scores, rows.gold)
    if reference is not None and labels_by_itself(rows.votes, reference):
        return revise_reference(learners, rows, model, reference)
    labels = consensus(model, rows.votes, scores, job.balance, job.catch_all)
    combined = revise_consensus(learners, labels, job.balance, 1 if gold.is_enough(rows.gold) else _ROUNDS)
    return combined if reference is None else defer_to(reference, combined, rows, model)


def _take_as_they_are(job: Job, combined: Combined, search: Search) -> _Labels:
    scores = combined.scores + search.weights.changes(job.rows.votes, search.marks)
    bias = balancing_bias(scores, job.balance)
    text = weighted_model([combined.text_model], [1], bias)
    labeller = Labeller(search.weights, combined.weighing, text=text.blend())
    targets = gold.targets_with_gold(scores + bias, job.rows.gold, job.balance)
    return _Labels(labeller, search, Teaching(probabilities(scores + bias), targets))


def _correct_by_gold(job: Job, learners: list[Learner], combined: Combined, before: Search) -> _Labels:
    rows = job.rows
    vote_scores = combined.vote_scores + before.weights.changes(rows.votes, before.marks)
    texts = [gold.TextPart(combined.text_scores, combined.text_model, 1), *gold.models_of_gold(rows, combined.scores)]
    regression = gold.GoldRegression(rows, vote_scores, texts, before.marks)
    regression, search = search_with_gold(job.candidates, regression, before)
    # The retrained text model has seen every fold's gold on some rows, so it has no part in what is held out.
    targets_without = partial(_targets_without, regression, job.balance)
    regression = gold.retrained(regression, learners, job.balance)

    correction, scores = regression.correction, regression.scores()
    bias = balancing_bias(scores, job.balance)
    weights = search.weights.times(correction.vote_weight) + correction.by_subset
    text = weighted_model([regression.text_model()], [1], bias)
    labeller = Labeller(weights, combined.weighing.times(correction.vote_weight), correction.by_vote, text.blend())

    targets = gold.targets_with_gold(scores + bias, rows.gold, job.balance)
    teaching = Teaching(probabilities(scores + bias), targets, targets_without)
    return _Labels(replace(labeller, label_model=job.label_model), search, teaching)


def _targets_without(regression: gold.GoldRegression, balance: np.ndarray | None, fold: int) -> Targets:
    return gold.targets_with_gold(regression.scores_without(fold), regression.rows.gold, balance)
