"""Every quick path against the same sums written out densely."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import threadpool_info

from weaklabel import Votes, learn_dependencies
from weaklabel.compiled import in_threads
from weaklabel.label_models.estimation import fixed_point
from weaklabel.label_models.statistics import MOST_GOLD_ROWS, Block, grouped, in_memory
from weaklabel.label_models.weights import Weights
from weaklabel.votes.pairs import count_pairs
from weaklabel.votes.sums import VoteSums, find_bundling


def random_case(seed, rows, sources, k, linked, scale=1.0, coverage=0.3):
    rng = np.random.default_rng(seed)
    codes = np.where(rng.random((rows, sources)) < coverage, rng.integers(k, size=(rows, sources)), -1)
    overlap = np.zeros((sources, sources))
    for first, second in linked:
        overlap[first, second] = overlap[second, first] = rng.uniform(0.2, 1)
    table = scale * rng.normal(size=(sources * k, k))
    return codes, Weights(*rng.normal(size=(3, k)), table, sparse.csr_array(overlap))


def dense_scores(codes, weights):
    k, overlap = len(weights.prior), weights.overlap.toarray()
    scores = np.where((codes >= 0).any(axis=1)[:, None], weights.voted, weights.silent)
    for source, votes in enumerate(codes.T):
        share = (votes >= 0) / (1 + (codes == votes[:, None]) @ overlap[source])
        scores += share[:, None] * weights.table[source * k + votes]
    return scores


def one_hot(codes, k):
    return (codes[:, :, None] == np.arange(k)).reshape(len(codes), -1).astype(float)


@pytest.mark.parametrize("rows", [50, 31_000])
@pytest.mark.parametrize(
    ("k", "linked", "scale"),
    [
        (2, [], 1),
        (2, [(0, 7), (7, 3), (1, 2)], 1),
        (2, [(j, j + 1) for j in range(8)], 1),
        (3, [(2, 5)], 1),
        (2, [], 400),
    ],
)
def test_scores_and_counts_equal_the_dense_sums(rows, k, linked, scale):
    codes, weights = random_case(0, rows, 9, k, linked, scale)
    block, voted = Block(Votes.from_array(codes, range(k))), (codes >= 0).any(axis=1)
    scores = dense_scores(codes, weights)
    np.testing.assert_allclose(weights.scores(block.sums(weights.overlap)), scores, atol=1e-9)
    expected = np.column_stack([one_hot(codes, k), voted, ~voted]).T @ softmax(scores, axis=1)
    np.testing.assert_allclose(block.expected(weights), expected, atol=1e-6)
    count = np.linspace(0.1, 2, rows)
    expected = np.column_stack([one_hot(codes, k), voted, ~voted]).T @ (softmax(scores, axis=1) * count[:, None])
    np.testing.assert_allclose(Block(block.votes, None, count).expected(weights), expected, atol=1e-6)


def test_dependent_sources_share_a_bundle_or_there_is_none():
    bundle = find_bundling(2, random_case(0, 1, 12, 2, [(0, 11), (11, 5), (3, 4)])[1].overlap).bundle[::2]
    assert bundle[0] == bundle[11] == bundle[5]
    assert bundle[3] == bundle[4]
    assert find_bundling(2, random_case(0, 1, 12, 2, [(j, j + 1) for j in range(5)])[1].overlap) is None


@pytest.mark.parametrize(
    ("rows", "coverage", "runs"), [(31_000, 0.3, 0), (31_000, 0.3, 4), (5_000, 0.3, 5_000), (900, 0.02, 900)]
)
def test_pair_counts_are_the_gram_matrix(rows, coverage, runs):
    codes, _ = random_case(2, rows, 7, 3, [], coverage=coverage)
    cells, weights = np.array([0, 1, 4, 9, 20]), np.linspace(0.1, 1, runs).repeat(rows // runs) if runs else None
    matrix = one_hot(codes, 3)[:, cells]
    expected = matrix.T @ (matrix * (weights[:, None] if runs else 1))
    np.testing.assert_allclose(count_pairs(Votes.from_array(codes), cells, weights), expected)


@given(st.integers(0, 10_000), st.integers(2, 4))
def test_grouping_equal_rows_keeps_every_statistic(seed, k):
    codes, weights = random_case(seed, 200, 3, k, [(0, 1)])
    rows = Block(Votes.from_array(codes, range(k)), np.random.default_rng(seed).integers(-1, k, 200))
    assert len(grouped(rows)) == len(np.unique(np.column_stack([codes, rows.gold]), axis=0))
    np.testing.assert_allclose(grouped(rows).expected(weights), rows.expected(weights), atol=1e-9)
    np.testing.assert_allclose(grouped(rows).cast, rows.cast)


def test_the_gold_rows_kept_are_bounded_and_do_not_depend_on_row_order():
    codes, _ = random_case(3, 70_000, 30, 2, [])
    gold = np.arange(70_000) % 2
    kept = [in_memory(Block(Votes.from_array(codes[::s]), gold[::s])).gold_rows() for s in (1, -1)]
    assert MOST_GOLD_ROWS - 2 <= len(kept[0]) <= MOST_GOLD_ROWS
    np.testing.assert_array_equal(kept[0].cast, kept[1].cast)


@given(st.integers(0, 10_000), st.integers(2, 5), st.floats(0, 0.4))
def test_damping_keeps_the_label_and_never_adds_confidence(seed, k, discount):
    codes, weights = random_case(seed, 50, 8, k, [], scale=5)
    weights = replace(weights, correlation_discount=discount, logit_cap=3.5)
    proba, plain = (
        weights.proba(VoteSums(Votes.from_array(codes, range(k)), weights.overlap)),
        softmax(dense_scores(codes, weights), axis=1),
    )
    np.testing.assert_array_equal(proba.argmax(axis=1), plain.argmax(axis=1))
    assert (proba.max(axis=1) <= plain.max(axis=1) + 1e-12).all()


@pytest.mark.parametrize("rows", [50, 31_000])
@pytest.mark.parametrize("k", [2, 3])
def test_probabilities_are_the_damped_dense_scores(rows, k):
    codes, weights = random_case(2, rows, 9, k, [(2, 5)], scale=3)
    scores = dense_scores(codes, weights)
    repeated = (codes[:, 2] == codes[:, 5]) & (codes[:, 2] >= 0)
    distinct = (codes >= 0).sum(axis=1) - repeated * (2 - 2 / (1 + weights.overlap[2, 5]))
    scores *= np.maximum(distinct, 1)[:, None] ** -0.3
    lead = np.diff(np.sort(scores)[:, -2:])
    scores *= (np.minimum(lead, 3.5) + np.log1p(np.maximum(lead - 3.5, 0))) / lead
    weights = replace(weights, correlation_discount=0.3, logit_cap=3.5)
    proba = weights.proba(VoteSums(Votes.from_array(codes, range(k)), weights.overlap))
    np.testing.assert_allclose(proba, softmax(scores, axis=1), atol=1e-9)


def test_fits_in_threads_leave_the_blas_threads_as_they_were():
    codes, before = random_case(3, 2_000, 9, 2, [])[0], threadpool_info()
    in_threads(learn_dependencies, [codes] * 8)
    assert all(pool in threadpool_info() for pool in before)


def test_extrapolation_reaches_a_fixed_point_that_plain_steps_would_not():
    target, start = np.array([[9e5, 1e5]]), np.array([[5e5, 5e5]])
    found, converged = fixed_point(lambda counts: target + 0.99 * (counts - target), start)
    assert converged
    np.testing.assert_allclose(found, target, rtol=0.01)
    assert not fixed_point(lambda counts: counts[:, ::-1], target)[1]
