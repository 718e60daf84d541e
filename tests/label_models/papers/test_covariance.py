from itertools import product

import numpy as np
import pytest
from planted_votes import copy_into, noisy_votes
from scipy.optimize import least_squares

import weaklabel as wl
from weaklabel.label_models.papers.accuracies import Moments, joint_tables, table_evidence
from weaklabel.label_models.papers.groups import Groups
from weaklabel.votes.tallies import indicators, unipolar_sources

ACCURACY, COVERAGE = np.array([0.85, 0.7, 0.8, 0.75, 0.65]), np.array([0.9, 0.6, 1.0, 0.5, 0.8])


def enumerated(balance, copying=0.0, skew=0.0):
    """Every row of votes with its joint probabilities. Source 1 repeats source 0 with probability ``copying``."""
    k = len(balance)
    rows = np.array(list(product(range(-1, k), repeat=5)))
    columns = []
    for y, share in enumerate(balance):
        accuracy = ACCURACY + skew * y
        each = np.where(rows < 0, 1 - COVERAGE, COVERAGE * np.where(rows == y, accuracy, (1 - accuracy) / (k - 1)))
        each[:, 1] = (1 - copying) * each[:, 1] + copying * (rows[:, 1] == rows[:, 0])
        columns.append(share * each.prod(axis=1))
    joint = np.column_stack(columns)
    return rows[joint.any(axis=1)], joint[joint.any(axis=1)]


def population_tables(rows, joint, pairs, balance):
    votes, groups = wl.Votes.from_array(rows), Groups.from_pairs(pairs, 5, joint.shape[1])
    number = ((rows + 1) * groups.place) @ np.eye(groups.group.max() + 1, dtype=int)[groups.group]
    seen = np.zeros((len(rows), groups.starts[-1]))
    np.put_along_axis(seen, number + groups.starts[:-1], 1, axis=1)
    weighted = seen.T * joint.sum(axis=1)
    moments = Moments(1e13, weighted.sum(axis=1), weighted @ indicators(votes).toarray(), unipolar_sources(votes))
    return joint_tables(moments, groups, np.array(balance)), seen.T @ joint, votes, groups


@pytest.mark.parametrize(
    ("balance", "copying", "skew"),
    [([0.8, 0.2], 0, 0), ([0.8, 0.2], 0.5, -0.1), ([0.6, 0.3, 0.1], 0, 0), ([0.6, 0.3, 0.1], 0.5, 0)],
)
def test_population_moments_give_the_exact_tables_and_posterior(balance, copying, skew):
    rows, joint = enumerated(balance, copying, skew)
    tables, truth, votes, groups = population_tables(rows, joint, [(0, 1)] if copying else [], balance)
    np.testing.assert_allclose(tables, truth, atol=1e-6)
    odds = np.exp(table_evidence(votes, groups, tables, np.array(balance)).scores(votes))
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), joint / joint.sum(axis=1)[:, None], atol=1e-4)


def test_it_equals_the_papers_formula_on_the_inverse_covariance():
    rows, joint = enumerated([0.8, 0.2])
    signs, weight = np.array([-1, 1, 0])[rows], joint.sum(axis=1)
    covariance = np.cov(signs.T, aweights=weight, bias=True)
    inverse, omega = np.linalg.inv(covariance), ~np.eye(5, dtype=bool)
    z = least_squares(lambda z: (inverse + np.outer(z, z))[omega], np.ones(5), xtol=1e-14).x
    mean_y = 0.2 - 0.8
    mu = covariance @ z / np.sqrt((1 + z @ covariance @ z) / (1 - mean_y**2)) + mean_y * (weight @ signs)
    tables = population_tables(rows, joint, [], [0.8, 0.2])[0].reshape(5, 3, 2)
    np.testing.assert_allclose(np.einsum("jvy,v,y->j", tables, [0, -1, 1], [-1, 1]), mu, atol=1e-6)
    np.testing.assert_allclose((1 + mu / COVERAGE) / 2, ACCURACY, atol=1e-6)


@pytest.mark.parametrize("dependencies", ["learn", [(0, 1)], [("source_1", "source_0")]])
def test_a_dependent_pair_is_not_counted_twice(dependencies):
    rng = np.random.default_rng(0)
    gold, accuracy = rng.choice(2, 20_000, p=[0.8, 0.2]), [0.65, 0.65, 0.8, 0.8, 0.75, 0.7]
    votes = copy_into(rng, noisy_votes(rng, gold, accuracy, 0.8), [(0, 1)], 0.8)
    model = wl.CovarianceModel([0, 1], class_balance=[80, 20], dependencies=dependencies).fit(votes)
    assert model.dependencies_ == [("source_0", "source_1")]
    np.testing.assert_allclose(model.accuracy_, accuracy, atol=0.02)
    naive = wl.CovarianceModel([0, 1], class_balance=[80, 20], dependencies=None)
    assert naive.fit(votes).accuracy_[0] > 0.75


def test_three_sources_and_an_edge_are_not_identified():
    rng = np.random.default_rng(0)
    with pytest.warns(wl.WeaklabelWarning, match="three independent"):
        wl.CovarianceModel([0, 1], dependencies=[(0, 1)]).fit(noisy_votes(rng, rng.choice(2, 500), [0.8] * 3))


@pytest.mark.parametrize("dependencies", ["yes", ("source_0", "source_1"), [(0, 7)], [("source_0", "sorce_1")], 3])
def test_bad_dependencies_are_named(dependencies):
    with pytest.raises(wl.WeaklabelError, match="dependencies"):
        wl.CovarianceModel([0, 1], dependencies=dependencies).fit([[0, 1, 1], [1, 1, 0]])


def test_too_wide_a_covariance_is_refused():
    with pytest.raises(wl.WeaklabelError, match="Use LabelModel"):
        wl.CovarianceModel(range(50)).fit(np.zeros((3, 500), int))


def test_algorithm_3_is_a_moving_average_of_algorithm_2():
    rng = np.random.default_rng(0)
    stream, expected = wl.IncrementalCovarianceModel([0, 1], alpha=0.2, dependencies=None), None
    for step in range(6):
        batch = noisy_votes(rng, rng.choice(2, 1_000), ACCURACY[:: 1 if step < 2 else -1], COVERAGE)
        alone = wl.CovarianceModel([0, 1], dependencies=None).fit(batch)
        mu = alone.coverage_ * (2 * alone.accuracy_ - 1)
        expected = mu if expected is None else 0.8 * expected + 0.2 * mu
        stream.partial_fit(batch)
        np.testing.assert_allclose(stream.coverage_ * (2 * stream.accuracy_ - 1), expected, atol=1e-9)


def test_algorithm_3_keeps_the_first_structure_and_survives_tiny_batches():
    rng = np.random.default_rng(0)
    votes = noisy_votes(rng, rng.choice(2, 4_000), [0.75] * 6, 0.8)
    stream = wl.IncrementalCovarianceModel([0, 1]).partial_fit(copy_into(rng, votes[:2_000], [(0, 1)], 0.7))
    for batch in (copy_into(rng, votes[2_000:], [(2, 3)], 0.9), votes[:1], votes[:0], np.full((3, 6), -1)):
        stream.partial_fit(batch)
    assert stream.dependencies_ == [("source_0", "source_1")]
    assert np.isfinite(stream.predict_proba(votes)).all()
    with pytest.raises(wl.WeaklabelError, match="alpha"):
        stream.set_params(alpha=5).partial_fit(votes)
