"""Metrics, decision rules, the weighing of views and the choice of a round."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import metrics

from weaklabel.socratic.metrics import decision_shift, measure, resolve_metric
from weaklabel.socratic.search import Round, is_clearly_better, is_higher, search
from weaklabel.socratic.stacking import balancing_bias, fit_stack


def calibrated(prior, rows=4000):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(rows, len(prior))) + np.log(prior)
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("rare", [0, 1])
def test_measures_equal_scikit_learns(rare):
    scores, gold = calibrated(np.roll([0.2, 0.8], rare))
    answers = scores.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(gold, answers),
        "balanced_accuracy": metrics.balanced_accuracy_score(gold, answers),
        "f1": metrics.f1_score(gold, answers, pos_label=rare),
        "macro_f1": metrics.f1_score(gold, answers, average="macro"),
        "log_loss": -metrics.log_loss(gold, softmax(scores, axis=1)),
    }
    assert {name: measure(name, scores, gold) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "macro_f1"])
def test_the_shift_is_about_the_best_on_a_grid(metric):
    scores, gold = calibrated([0.95, 0.05], 20_000)
    best = max(measure(metric, scores + np.array([0, shift]), gold) for shift in np.linspace(-4, 4, 41))
    assert measure(metric, scores + decision_shift(metric, scores, softmax(scores, axis=1)), gold) > best - 0.01


def test_the_default_metric_follows_the_balance():
    shares = ([0.5, 0.5], [0.9, 0.1], [0.1, 0.9], [0.8, 0.1, 0.1])
    assert [resolve_metric("auto", np.array(share)) for share in shares] == ["accuracy", "f1", "f1", "accuracy"]


def test_a_stack_recovers_planted_weights_and_ignores_useless_views():
    scores, gold = calibrated([0.5, 0.3, 0.2])
    noise = np.random.default_rng(1).normal(size=scores.shape)
    stack = fit_stack([2 * scores + [1, 0, -1], noise], np.eye(3)[gold], [1, 1])
    np.testing.assert_allclose(stack.weights, [0.5, 0], atol=0.04)
    np.testing.assert_allclose(stack.bias, [-0.5, 0, 0.5], atol=0.1)


def test_a_stack_learns_what_a_vote_really_means():
    cast = sparse.csr_array(np.eye(3)[np.arange(60) % 2])
    corrections = fit_stack([np.zeros((60, 2))], np.eye(2)[1 - np.arange(60) % 2], [1], cast).corrections.toarray()
    assert corrections[:2].argmax(axis=1).tolist() == [1, 0]
    assert not corrections[2].any()


def test_a_known_balance_is_imposed():
    scores, balance = calibrated([0.5, 0.3, 0.2])[0], np.array([0.1, 0.1, 0.8])
    np.testing.assert_allclose(softmax(scores + balancing_bias(scores, balance), 1).mean(axis=0), balance, atol=1e-3)


def round_of(subsets, agreement, score=np.nan, answers=()):
    return Round(subsets, None, None, np.broadcast_to(agreement, 400), score, np.array(answers))


@pytest.mark.parametrize(
    ("curve", "patience", "chosen", "played"),
    [([5, 4, 9], 1, 0, 2), ([5, 4, 9, 8], 2, 2, 4), ([5, 6, 7, 6, 6, 9], 2, 2, 5), ([5, 5], 3, 0, 2)],
)
def test_the_best_round_is_returned_and_not_the_last(curve, patience, chosen, played):
    rounds = [round_of(subsets, value / 10) for subsets, value in enumerate(curve)]
    best, history = search(rounds[0], rounds.__getitem__, len(curve) - 1, patience, is_higher)
    assert best.subsets == chosen
    assert history["chosen"] == [subsets == chosen for subsets in range(played)]


def test_noise_is_no_gain_and_gold_overrules_agreement():
    noise, answers = np.random.default_rng(0).normal(0.002, 0.1, 400), np.zeros(100)
    assert not is_clearly_better(round_of(1, 0.5 + noise), round_of(0, 0.5))
    assert is_clearly_better(round_of(1, 0.55 + noise), round_of(0, 0.5))
    assert not is_clearly_better(round_of(1, 0.9, 0.6, np.arange(100) < 20), round_of(0, 0.5, 0.8, answers))
