from itertools import product

import numpy as np
import pytest
from planted_votes import noisy_votes, one_sided_votes
from scipy.optimize import approx_fprime
from scipy.special import expit, logit

import weaklabel as wl
from weaklabel.label_models.papers.likelihood import _Objective


def enumerated(balance, weights, firing, allowed=None):
    """Every row of votes, and its joint probability with each class, by brute force over the exponential family."""
    k = len(balance)
    rows = np.array(list(product(*([-1, *codes] for codes in allowed or [range(k)] * len(weights)))))
    potential = np.column_stack([np.exp((rows >= 0) @ firing + (rows == y) @ weights) for y in range(k)])
    return rows, balance * potential / potential.sum(axis=0)


def population(rows, joint, size=60_000):
    return np.repeat(rows, np.round(size * joint.sum(axis=1)).astype(int), axis=0)


def posterior(joint):
    return joint / joint.sum(axis=1, keepdims=True)


def test_the_printed_model_is_a_special_case():
    phi = np.array([1.0, 0.8, 0.5, 0.3])
    signs = np.array(list(product([-1, 0, 1], repeat=4)))
    joint = np.exp(np.outer(signs @ phi, [-1, 1])) / (2 * np.prod(1 + 2 * np.cosh(phi)))
    rows = np.array([0, -1, 1])[signs + 1]
    model = wl.DataProgramming([0, 1]).fit(population(rows, joint))
    np.testing.assert_allclose(model.weights_, 2 * phi, atol=0.01)
    np.testing.assert_allclose(model.accuracy_, expit(2 * phi), atol=0.002)
    np.testing.assert_allclose(model.predict_proba(rows) @ [-1, 1], np.tanh(signs @ phi), atol=0.005)


@pytest.mark.parametrize(
    ("balance", "allowed"),
    [([0.8, 0.2], None), ([0.6, 0.3, 0.1], None), ([0.7, 0.3], [[1], [1], [0], [0, 1]])],
    ids=["two classes", "three classes", "one-class sources"],
)
def test_recovers_an_enumerated_distribution_at_unequal_balance_and_low_coverage(balance, allowed):
    weights = np.array([2.4, 2.0, 1.6, 1.2])
    rows, joint = enumerated(np.array(balance), weights, np.array([-2.5, -2.0, -1.5, -2.0]), allowed)
    model = wl.DataProgramming(range(len(balance)), class_balance=balance).fit(population(rows, joint))
    np.testing.assert_allclose(model.weights_, weights, atol=0.03)
    np.testing.assert_allclose(model.predict_proba(rows), posterior(joint), atol=0.01)


@pytest.mark.parametrize(
    ("balance", "allowed"), [([0.7, 0.3], None), ([0.5, 0.3, 0.2], None), ([0.7, 0.3], [[1], [0], [0, 1], [0, 1]])]
)
def test_the_augmented_model_recovers_enumerated_subsets(balance, allowed):
    weights, shift = np.array([2.4, 2.0, 1.8, 1.6]), np.array([-1.5, 0.0, 0.6, 0.0])
    worlds = [enumerated(np.array(balance), w, np.full(4, -1.0), allowed) for w in (weights, weights + shift)]
    outside, inside = population(*worlds[0], 45_000), population(*worlds[1], 15_000)
    marks = np.arange(len(outside) + len(inside))[:, None] >= len(outside)
    model = wl.AugmentedDataProgramming(range(len(balance)), class_balance=balance)
    model.fit(np.vstack([outside, inside]), subset_marks=marks)
    np.testing.assert_allclose(model.subset_weights_[:, 0], shift, atol=0.04)
    for mark, (rows, joint) in enumerate(worlds):
        proba = model.predict_proba(rows, subset_marks=np.full((len(rows), 1), mark))
        np.testing.assert_allclose(proba, posterior(joint), atol=0.01)


def test_an_irrelevant_rare_mark_changes_no_accuracy():
    rng = np.random.default_rng(0)
    accuracy = np.array([0.9, 0.8, 0.8, 0.7, 0.7])
    votes = noisy_votes(rng, rng.choice(2, 30_000), accuracy, 0.8)
    marks = np.where(rng.random((30_000, 1)) < 0.1, 1, -1)
    model = wl.AugmentedDataProgramming([0, 1]).fit(votes, subset_marks=marks)
    np.testing.assert_allclose(expit(model.weights_ + model.subset_weights_[:, 0]), accuracy, atol=0.03)


def test_the_classes_are_equally_likely_beforehand():
    rng = np.random.default_rng(0)
    votes = noisy_votes(rng, rng.choice(2, 2_000, p=[0.8, 0.2]), [0.9, 0.8, 0.8, 0.7], 0.8)
    model = wl.DataProgramming([0, 1]).fit(votes)
    signs = np.where(votes < 0, 0, 2 * votes - 1)
    np.testing.assert_allclose(model.predict_proba(votes)[:, 1], expit(signs @ model.weights_))


@pytest.mark.parametrize("k", [2, 3])
def test_sources_that_favour_a_class_do_not_win_it_every_row(k):
    rng = np.random.default_rng(0)
    gold = rng.choice(k, 2_000)
    votes = noisy_votes(rng, gold, [0.7] * 6, k=k)
    votes[rng.random(votes.shape) < [0.99, 0.95, 0.4, 0.1, 0, 0]] = 0
    labels = wl.DataProgramming(range(k)).fit(votes).predict(votes)
    assert (labels == gold).mean() > 0.7


@pytest.mark.parametrize("held_rows", [None, np.array([20.0, 25, 35])])
def test_the_gradient_is_that_of_the_likelihood(held_rows):
    rng = np.random.default_rng(0)
    gold = rng.choice(3, 80)
    codes = np.hstack([noisy_votes(rng, gold, [0.8, 0.6], 0.7, 3), one_sided_votes(rng, gold, [0, 2], 0.5, 0.1)])
    known = np.where(rng.random(80) < 0.2, gold, -1)
    objective = _Objective(wl.Votes.from_array(codes), rng.random((80, 2)) < 0.4, known, np.array([0.2, 0.3, 0.5]))
    objective.held_rows = held_rows
    point = rng.normal(size=len(objective.start))
    np.testing.assert_allclose(objective(point)[1], approx_fprime(point, lambda at: objective(at)[0]), atol=1e-3)


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
def test_gold_identifies_a_lone_source():
    rng = np.random.default_rng(0)
    gold = rng.choice(2, 4_000)
    model = wl.DataProgramming([0, 1]).fit(noisy_votes(rng, gold, [0.9]), gold)
    assert model.weights_[0] == pytest.approx(logit(0.9), abs=0.15)


def test_marks_are_checked_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    votes, marks = noisy_votes(rng, rng.choice(2, 300), [0.8] * 4), rng.random((300, 2)) < 0.3
    model = wl.AugmentedDataProgramming([0, 1]).fit(votes, subset_marks=marks)
    model.save(tmp_path / "model")
    assert wl.load(tmp_path / "model").label(votes, subset_marks=marks).equals(model.label(votes, subset_marks=marks))
    for wrong in (None, marks[:, :1], marks[:10], marks * 0.5):
        with pytest.raises(wl.WeaklabelError, match="subset_marks"):
            model.predict(votes, subset_marks=wrong)
