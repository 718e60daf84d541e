from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from planted_votes import copy_into, noisy_votes, one_sided_votes

import weaklabel as wl
from weaklabel.label_models.dependencies import find_structure, structure_of
from weaklabel.label_models.dependencies.moments import correlate, outcome_moments
from weaklabel.label_models.dependencies.robust_pca import edge_weights, sparse_and_low_rank
from weaklabel.votes.pairs import count_pairs

PAIRS = [(0, 1), (2, 3), (4, 5)]


def exact_graphs(make, expected, k=2):
    found = (structure_of(wl.Votes.from_array(make(np.random.default_rng(seed)), range(k))) for seed in range(20))
    return sum(structure.pairs() == expected for structure in found)


def planted(rng, rows=2_000, copying=0.5, k=2):
    votes = noisy_votes(rng, rng.choice(k, rows), rng.uniform(0.6, 0.85, 10), rng.uniform(0.5, 0.9, 10), k)
    return copy_into(rng, votes, PAIRS, copying)


@pytest.mark.parametrize(("k", "rows", "copying"), [(2, 2_000, 0.5), (3, 2_000, 0.5), (5, 2_000, 0.5), (2, 5_000, 0.2)])
def test_planted_graphs_are_recovered(k, rows, copying):
    assert exact_graphs(lambda rng: planted(rng, rows, copying, k), PAIRS, k) >= 19


@pytest.mark.parametrize(("copying", "expected"), [(0.5, PAIRS), (0, [])])
def test_one_sided_rules(copying, expected):
    def make(rng):
        rates = rng.uniform(0.2, 0.6, 10), rng.uniform(0.01, 0.1, 10)
        return copy_into(
            rng, one_sided_votes(rng, rng.choice(2, 2_000), np.arange(10) // 2 % 2, *rates), PAIRS, copying
        )

    assert exact_graphs(make, expected) >= 19


@pytest.mark.parametrize("sources", [3, 5, 10])
@pytest.mark.parametrize(
    ("rows", "weakest", "k"), [(2_000, 0.6, 2), (20_000, 0.6, 2), (30_000, 0.9, 2), (5_000, 0.8, 3)]
)
@pytest.mark.slow
def test_independent_strong_sources_give_no_edges(sources, rows, weakest, k):
    def make(rng):
        gold = rng.choice(k, rows, p=rng.dirichlet(np.full(k, 5)))
        return noisy_votes(rng, gold, [0.97, *rng.uniform(weakest, 0.97, sources - 1)], k=k)

    assert exact_graphs(make, [], k) >= 19


def test_strong_sources_add_no_edges_to_real_ones():
    def make(rng):
        return copy_into(rng, noisy_votes(rng, rng.choice(2, 10_000), rng.uniform(0.6, 0.97, 10)), PAIRS, 0.5)

    assert exact_graphs(make, PAIRS) >= 19


def test_a_clique_of_near_copies_is_not_taken_for_the_class():
    clique = list(combinations(range(4, 8), 2))

    def make(rng):
        votes = noisy_votes(rng, rng.choice(2, 5_000), [0.85, 0.8, 0.8, 0.75, 0.6, 0.5, 0.5, 0.5], 0.9)
        return copy_into(rng, votes, clique[:3], 0.9)

    assert exact_graphs(make, clique) >= 19


def test_workers_who_share_tasks_are_not_dependent():
    def make(rng):
        votes = noisy_votes(rng, rng.choice(2, 4_000), rng.uniform(0.6, 0.95, 20))
        return np.where(rng.choice(4, (4_000, 1)) == np.arange(20) // 5, votes, -1)

    assert exact_graphs(make, []) >= 19


def test_abstention_that_follows_the_class_is_not_dependence():
    def make(rng):
        gold = rng.choice(2, 10_000)
        return noisy_votes(rng, gold, rng.uniform(0.6, 0.95, 10), rng.uniform(0.1, 0.9, (2, 10))[gold])

    assert exact_graphs(make, []) >= 19


def test_copies_are_merged_and_named():
    frame = pd.DataFrame(planted(np.random.default_rng(0)), columns=list("abcdefghij"))
    frame = frame.assign(a2=frame["a"], j2=frame["j"], j3=frame["j"], mute=-1, mute2=-1)
    assert structure_of(wl.Votes.from_frame(frame)).copies == [(0, 10), (9, 11, 12)]
    assert set(wl.learn_dependencies(frame)) == {
        *[("a", "b"), ("c", "d"), ("e", "f"), ("a", "a2"), ("b", "a2")],
        *combinations(["j", "j2", "j3"], 2),
    }


def test_moments_add_up_and_may_be_fractional():
    votes = wl.Votes.from_array(planted(np.random.default_rng(0), 5_000))
    gram = count_pairs(votes[:1_000]) + count_pairs(votes[1_000:])
    np.testing.assert_array_equal(gram, count_pairs(votes))
    assert find_structure(0.37 * gram, 0.37 * 5_000, 2).pairs() == PAIRS


def test_wide_input_is_judged_on_its_busiest_sources():
    rng = np.random.default_rng(0)
    votes = planted(rng)
    idle = np.where(rng.random((2_000, 3_000)) < 0.002, rng.choice(2, (2_000, 3_000)), -1)
    assert structure_of(wl.Votes.from_array(np.hstack([idle, votes]))).pairs() == [
        (3_000 + i, 3_000 + j) for i, j in PAIRS
    ]


def test_robust_pca_meets_its_optimality_conditions():
    gram = count_pairs(wl.Votes.from_array(planted(np.random.default_rng(0))))
    view = correlate(outcome_moments(gram, 2_000, 2), np.ones((10, 3), bool))
    sparse, low_rank = sparse_and_low_rank(view, 2_000, steps=5_000, tolerance=1e-10)
    product = view.matrix @ (sparse - low_rank)
    gradient, penalty = (product + product.T) / 2 - np.eye(20), np.sqrt(20 / 2_000)
    pull, used = np.sqrt(view.block_squares(gradient)) / (penalty * 1.5 / np.sqrt(10)), view.block_squares(sparse) > 0
    np.testing.assert_allclose(pull[used], 1 - np.eye(10)[used], atol=1e-6)
    assert pull.max() <= 1 + 1e-6
    assert np.linalg.eigvalsh(penalty * np.eye(20) - gradient).min() > -1e-6
    assert np.vdot(penalty * np.eye(20) - gradient, low_rank) == pytest.approx(0, abs=1e-6)
    assert np.argwhere(np.triu(edge_weights(view, sparse)) > 0.1).tolist() == [list(pair) for pair in PAIRS]


@given(arrays(np.int8, (12, 5), elements=st.integers(-1, 2)), st.permutations(range(5)), st.permutations(range(3)))
def test_the_order_of_sources_and_classes_does_not_matter(block, order, renamed):
    codes, order = np.tile(block, (20, 1)), np.array(order)
    moved = wl.Votes.from_array(np.array([*renamed, -1])[codes[:, order]], range(3))
    assert structure_of(moved).renumbered(order).pairs() == structure_of(wl.Votes.from_array(codes, range(3))).pairs()
