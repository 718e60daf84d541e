"""Metrics, and the thresholds that suit them."""

import numpy as np
import pytest
from scipy.special import softmax

from weaklabel.classifiers.thresholds import decision_shift, measure, resolve_metric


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
