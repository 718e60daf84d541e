"""The linear learners, and the two regressions that weigh them, against peers and planted answers."""

import numpy as np
import pytest
from planted_subsets import planted
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.naive_bayes import MultinomialNB

import weaklabel as wl
from weaklabel.classifiers import labeller
from weaklabel.classifiers.learners import NaiveBayes, Targets, auxiliary_learners
from weaklabel.classifiers.slips import count_slips, fit_slips
from weaklabel.classifiers.soft_labels import balancing_bias
from weaklabel.classifiers.stacking import fit_stack
from weaklabel.classifiers.training_set import no_votes, shuffle


def calibrated(prior, rows=4000, spread=1.0):
    rng = np.random.default_rng(0)
    scores = spread * rng.normal(size=(rows, len(prior))) + np.log(prior)
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def naive_bayes(x, folds=None):
    return NaiveBayes(sparse.csr_array(x), np.arange(x.shape[1]), np.zeros(len(x), int) if folds is None else folds)


def test_naive_bayes_equals_scikit_learns_when_classes_and_terms_are_even():
    x = np.array([[0.8, 0.6, 0], [0, 0.8, 0.6], [0.6, 0, 0.8]])
    ours, peer = naive_bayes(x).fit(Targets(np.eye(3), np.ones(3))), MultinomialNB(alpha=0.2).fit(x, [0, 1, 2])
    np.testing.assert_allclose(softmax(ours.scores(x), axis=1), peer.predict_proba(x), atol=1e-6)


def test_naive_bayes_evens_out_the_classes_and_ignores_rows_without_weight():
    rng = np.random.default_rng(0)
    x, labels = rng.random((40, 6)) * (rng.random((40, 6)) < 0.5), rng.dirichlet([3, 2, 1.5], 40)
    weights, scale = rng.integers(3, size=40), np.sqrt(40 / np.square(x).sum())
    counts = scale * x.T @ (labels * weights[:, None])
    frequency = counts.sum(axis=1, keepdims=True) + 1
    counts = counts / counts.sum(axis=0) * counts.sum() / 3 + 0.2 * np.sqrt(frequency / frequency.mean())
    expected = softmax(scale * x @ np.log(counts / counts.sum(axis=0)), axis=1)
    ours = naive_bayes(x).fit(Targets(labels, weights))
    np.testing.assert_allclose(softmax(ours.scores(x), axis=1), expected, atol=1e-5)


def test_subtracting_a_folds_counts_equals_fitting_without_it():
    rng, folds = np.random.default_rng(0), np.arange(30) % 3
    learner, targets = naive_bayes(rng.random((30, 6)), folds), Targets(rng.dirichlet([5, 1], 30), np.ones(30))
    scores = learner.out_of_fold(targets)
    for fold in range(3):
        np.testing.assert_allclose(scores[folds == fold], learner.held_out(targets, fold), atol=1e-5)


def test_counts_numbers_and_embeddings_each_get_their_own_learner():
    x = sparse.csr_array(np.array([[1, -1, 2, 0.6, 0.8], [0, 1, 3, 0, 1]], np.float32))
    learners = auxiliary_learners(x, slice(3, 5), np.arange(2), 2)
    assert [learner._columns.tolist() for learner in learners] == [[0], [1, 2], [3, 4]]


def test_copies_of_a_row_share_a_fold_unless_they_are_a_category():
    x = np.random.default_rng(0).normal(size=(1000, 3))
    x[:5], x[5:400] = x[0], x[5]
    order, groups = shuffle(x, no_votes(1000, (0, 1)), np.full(1000, -1), 0)
    assert len(set(groups[order < 5])) == 1
    assert len(set(groups[order >= 5])) == 995


@pytest.mark.parametrize("rate", [0, 0.1, 0.4])
@pytest.mark.parametrize("classes", [2, 4])
def test_planted_slips_and_weights_are_recovered(classes, rate):
    rng, (scores, truth) = np.random.default_rng(1), calibrated(np.full(classes, 1 / classes), 20_000, spread=4)
    labels = np.where(rng.random(len(truth)) < rate, rng.integers(classes, size=len(truth)), truth)
    slips = fit_slips(np.eye(classes)[labels], [2 * scores, rng.normal(size=scores.shape)])
    assert slips.rate == pytest.approx(rate, abs=0.025)
    np.testing.assert_allclose(slips.weights, [0.5, 0], atol=0.06)


def test_predictors_that_know_nothing_find_no_slips():
    rng = np.random.default_rng(0)
    slips = fit_slips(np.eye(2)[(rng.random(2000) < 0.1).astype(int)], [rng.normal(size=(2000, 2))])
    assert slips.error < 0.005
    assert slips.weights[0] < 0.1


def test_a_fair_count_puts_disagreement_with_a_sure_predictor_down_to_slips():
    truth = np.arange(1000) % 2
    labels = np.where(np.random.default_rng(0).random(1000) < 0.2, 1 - truth, truth)
    assert count_slips(np.eye(2)[labels], [3 * np.eye(2)[truth]]).error == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_a_stack_reaches_the_optimum_of_its_objective_written_out(seed):
    rng = np.random.default_rng(seed)
    labels, scores = np.eye(3)[rng.integers(3, size=60)], rng.normal(size=(2, 60, 3))
    indicators, pointers = rng.random((60, 2)), rng.random((180, 4))

    def loss(point):
        weights, table, shifts = point[:2], point[2:8].reshape(2, 3), point[8:]
        total = np.tensordot(weights, scores, 1) + indicators @ table + (pointers @ shifts).reshape(60, 3)
        penalty = 10 * np.square(weights - 0.5).sum() + np.square(point[2:]).sum()
        return penalty / 2 - np.vdot(labels, log_softmax(total, axis=1))

    stack = fit_stack(scores, labels, [0.5, 0.5], sparse.csr_array(indicators), sparse.csr_array(pointers))
    ours = np.r_[stack.weights, stack.table.ravel(), stack.shifts]
    np.testing.assert_allclose(ours, minimize(loss, np.zeros(12)).x, atol=0.01)


def test_a_known_balance_is_imposed():
    scores, balance = calibrated([0.5, 0.3, 0.2])[0], np.array([0.1, 0.1, 0.8])
    balanced = softmax(scores + balancing_bias(scores, balance), axis=1)
    np.testing.assert_allclose(balanced.mean(axis=0), balance, atol=1e-3)


@pytest.mark.parametrize("most", [1, 100, 10**6])
def test_scores_summed_in_blocks_give_the_models_probabilities(monkeypatch, most):
    monkeypatch.setattr(labeller, "_MOST_EVIDENCE", most)
    votes = wl.Votes.from_array(planted(60, 3, inside=None, abstain=0.7).votes)
    model = wl.LabelModel().fit(votes)
    np.testing.assert_allclose(softmax(labeller.log_scores(model, votes), axis=1), model.predict_proba(votes))
    assert labeller.log_scores(model, votes[:0]).shape == (0, 3)
