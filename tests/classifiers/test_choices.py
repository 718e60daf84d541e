"""Metrics, decision rules, base learners and the weighing of their opinions."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.naive_bayes import MultinomialNB

from weaklabel.classifiers.learners import NaiveBayes, fit_stacking, fitted, witness_learners
from weaklabel.classifiers.thresholds import balancing_bias, decision_shift, measure, resolve_metric


def calibrated(prior, rows=4000):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(rows, len(prior))) + np.log(prior)
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("rare", [0, 1])
def test_measures_equal_a_count_by_hand(rare):
    gold, answers = np.array([1, 1, 0, 0, 0]) ^ (1 - rare), np.array([1, 0, 1, 1, 0]) ^ (1 - rare)
    expected = {
        "accuracy": 2 / 5,
        "balanced_accuracy": (1 / 2 + 1 / 3) / 2,
        "f1": 2 / 5,
        "macro_f1": 2 / 5,
        "log_loss": (2 * np.log(0.8) + 3 * np.log(0.2)) / 5,
    }
    scores = np.log(0.2 + 0.6 * np.eye(2)[answers])
    assert {name: measure(name, scores, gold) for name in expected} == pytest.approx(expected)
    assert measure("f1", np.eye(2)[np.full(5, 1 - rare)], gold) == 0


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "macro_f1"])
def test_the_shift_is_about_the_best_on_a_grid(metric):
    scores, gold = calibrated([0.95, 0.05], 20_000)
    best = max(measure(metric, scores + np.array([0, shift]), gold) for shift in np.linspace(-4, 4, 41))
    assert measure(metric, scores + decision_shift(metric, scores, softmax(scores, axis=1)), gold) > best - 0.01


def test_the_default_metric_follows_the_balance():
    shares = ([0.5, 0.5], [0.9, 0.1], [0.1, 0.9], [0.8, 0.1, 0.1])
    assert [resolve_metric("auto", np.array(share)) for share in shares] == ["accuracy", "f1", "f1", "accuracy"]


def test_a_stack_recovers_planted_shares_and_ignores_useless_views():
    scores, gold = calibrated([0.5, 0.3, 0.2])
    noise, constant = np.random.default_rng(1).normal(size=scores.shape), sparse.csr_array(np.ones((len(gold), 1)))
    shares, table = fit_stacking([2 * scores + [1, 0, -1], noise], np.eye(3)[gold], [1, 1], constant)
    np.testing.assert_allclose(shares, [0.5, 0], atol=0.04)
    np.testing.assert_allclose(table[0], [-0.5, 0, 0.5], atol=0.1)


def test_a_stack_learns_what_a_vote_really_means():
    cast = sparse.csr_array(np.eye(3)[np.arange(60) % 2])
    table = fit_stacking([np.zeros((60, 2))], np.eye(2)[1 - np.arange(60) % 2], [1], cast)[1]
    assert table[:2].argmax(axis=1).tolist() == [1, 0]
    assert not table[2].any()


def test_a_known_balance_is_imposed():
    scores, balance = calibrated([0.5, 0.3, 0.2])[0], np.array([0.1, 0.1, 0.8])
    bias = balancing_bias(lambda bias: softmax(scores + bias, axis=1), balance)
    np.testing.assert_allclose(softmax(scores + bias, axis=1).mean(axis=0), balance, atol=1e-3)


def test_naive_bayes_equals_scikit_learns_when_classes_and_terms_are_even():
    x = np.array([[0.8, 0.6, 0], [0, 0.8, 0.6], [0.6, 0, 0.8]])
    ours = fitted(NaiveBayes(sparse.csr_array(x), np.arange(3)), np.eye(3), np.ones(3))
    peer = MultinomialNB(alpha=0.2).fit(x, [0, 1, 2])
    np.testing.assert_allclose(softmax(ours.scores(x), axis=1), peer.predict_proba(x), atol=1e-6)


def test_naive_bayes_evens_out_the_classes_and_ignores_rows_without_weight():
    rng = np.random.default_rng(0)
    x, labels = rng.random((40, 6)) * (rng.random((40, 6)) < 0.5), rng.dirichlet([3, 1, 0.2], 40)
    weights, scale = rng.integers(3, size=40), np.sqrt(40 / np.square(x).sum())
    counts = scale * x.T @ (labels * weights[:, None])
    frequency = counts.sum(axis=1, keepdims=True) + 1
    counts = counts / counts.sum(axis=0) * counts.sum() / 3 + 0.2 * np.sqrt(frequency / frequency.mean())
    ours = fitted(NaiveBayes(sparse.csr_array(x), np.arange(6)), labels, weights)
    expected = softmax(scale * x @ np.log(counts / counts.sum(axis=0)), axis=1)
    np.testing.assert_allclose(softmax(ours.scores(x), axis=1), expected, atol=1e-5)


def test_rows_in_no_fold_teach_and_are_not_scored():
    rng = np.random.default_rng(0)
    learner = NaiveBayes(sparse.csr_array(rng.random((30, 6))), np.arange(6))
    labels, weights, folds = rng.dirichlet([1, 1], 30), np.ones(30), np.arange(30) % 3
    some = learner.out_of_fold(labels, weights, np.where(folds == 1, -1, folds))
    np.testing.assert_allclose(some, learner.out_of_fold(labels, weights, folds)[folds != 1])


def test_counts_numbers_and_embeddings_each_get_their_own_learner():
    x = sparse.csr_array(np.array([[1, -1, 2, 0.6, 0.8], [0, 1, 3, 0, 1]], np.float32))
    learners = witness_learners(x, slice(3, 5), 2, 1.0)
    assert [learner.columns.tolist() for learner in learners] == [[0], [1, 2], [3, 4]]


@pytest.mark.parametrize("seed", range(8))
def test_stacking_finds_the_best_shares_that_are_not_negative(seed):
    rng = np.random.default_rng(seed)
    labels = np.eye(3)[rng.integers(3, size=200)]
    shared = rng.normal(size=labels.shape)
    views = [worth * labels + shared + rng.normal(size=labels.shape) for worth in rng.uniform(-1, 1.5, 3)]

    def loss(shares):
        return (
            -np.vdot(labels, log_softmax(np.tensordot(shares, views, 1), axis=1)) + 5 * np.sum((shares - 0.5) ** 2) / 2
        )

    best = minimize(loss, np.ones(3), bounds=[(0, None)] * 3).x
    np.testing.assert_allclose(fit_stacking(views, labels, [0.5] * 3)[0], best, atol=0.005)
