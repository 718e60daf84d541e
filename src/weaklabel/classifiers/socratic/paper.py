"""The paper's Algorithm 1: add subsets to the label model in the order of the LASSO path, and keep the best number."""

import warnings
from typing import NamedTuple

import numpy as np

from weaklabel.classifiers import gold
from weaklabel.classifiers.end_models import Blend, LogisticModel
from weaklabel.classifiers.end_training import trained
from weaklabel.classifiers.fitting import Fit, Job
from weaklabel.classifiers.labeller import Labeller, log_scores
from weaklabel.classifiers.learners import Targets
from weaklabel.classifiers.socratic.difference import disagreement, lasso_path
from weaklabel.classifiers.socratic.search import Round, Search
from weaklabel.classifiers.soft_labels import hardened, probabilities
from weaklabel.classifiers.thresholds import measure, resolve_metric
from weaklabel.classifiers.vote_worth import judged_rows, trust_of
from weaklabel.errors import WeaklabelWarning
from weaklabel.label_models.papers.data_programming import AugmentedDataProgramming, DataProgramming
from weaklabel.label_models.subsets import SubsetWeights, fit_subset_weights, freedom


class _Attempt(NamedTuple):
    """The label model with some subsets, and the end model that learned its labels."""

    labeller: Labeller
    labels: np.ndarray
    end_model: Blend
    disagreement: np.ndarray  # on the training rows with votes
    round: Round


def fit_algorithm_1(job: Job) -> Fit:
    """The end model learns from the training rows with votes. Gold only chooses the number of subsets."""
    rows, candidates = job.rows, job.candidates
    scores = log_scores(job.label_model, rows.votes)
    if gold.is_enough(rows.gold):
        balance = np.bincount(rows.gold[rows.gold >= 0], minlength=rows.classes) / (rows.gold >= 0).sum()
    else:
        balance = hardened(scores[rows.votes.has_votes]).mean(axis=0)
    metric = resolve_metric(job.metric, balance)

    best = _attempt(job, scores, [], metric)
    compared = np.flatnonzero(rows.training & rows.votes.has_votes)
    path = lasso_path(candidates.binary(compared), best.disagreement, candidates.max_subsets)
    rounds = [best.round]
    for count in range(1, len(path) + 1):
        attempt = _attempt(job, scores, path[:count], metric)
        rounds.append(attempt.round)
        if is_better(attempt.round, best.round):
            best = attempt
        if count - best.round.subsets >= candidates.patience:
            break

    chosen = path[: best.round.subsets]
    search = Search(chosen, candidates.marks(chosen), best.labeller.subset_weights, [], rounds, len(chosen))
    return Fit(best.labeller, best.labels, search, best.end_model, metric)


def is_better(new: Round, best: Round) -> bool:
    """The paper's rule: by the score on gold, or else by the agreement."""
    return bool(new.agreement > best.agreement if np.isnan(new.score) else new.score > best.score)


def _attempt(job: Job, base_scores: np.ndarray, subsets: list[int], metric: str) -> _Attempt:
    rows, marks = job.rows, job.candidates.marks(subsets)
    labeller = _augmented(job, base_scores, marks)
    labels = probabilities(labeller.vote_scores(job.label_model, rows.votes, marks))

    taught = rows.training & judged_rows(base_scores, rows.votes)
    model = LogisticModel() if job.end_model is None else job.end_model
    end_model = trained(model, rows, Targets(labels, taught.astype(float)))
    predicted = end_model.scores(rows.inputs)

    compared = rows.training & rows.votes.has_votes
    differences = disagreement(labels[compared], predicted[compared].argmax(axis=1))
    tested = (rows.gold >= 0) & (rows.training.all() | ~rows.training)  # in sample, only valid rows are a fair test
    score = measure(metric, predicted[tested], rows.gold[tested])
    return _Attempt(labeller, labels, end_model, differences, Round(len(subsets), (1 - differences.mean()) / 2, score))


def _augmented(job: Job, base_scores: np.ndarray, marks: np.ndarray) -> Labeller:
    """The paper's own model is refitted as a whole, which is Eq. 8. Any other gets changes to its weights."""
    model, rows = job.label_model, job.rows
    if not marks.shape[1]:
        return Labeller(SubsetWeights.zeros(len(rows.votes.sources)))
    used = np.flatnonzero(rows.training)
    votes, known, marks = rows.votes[used], rows.gold[used], marks[used]
    if not isinstance(model, DataProgramming):
        choice, trust = freedom(votes), trust_of(model)
        return Labeller(fit_subset_weights(votes, marks, base_scores[used], known, model.accuracy_, choice, trust))

    refitted = AugmentedDataProgramming(**model.get_params() | {"classes": votes.classes})
    with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the base model gave them
        refitted.fit(votes, np.where(known >= 0, model.classes_[known], None), subset_marks=marks)
    return Labeller(SubsetWeights(refitted.weights_ - model.weights_, refitted.subset_weights_), refitted=refitted)
