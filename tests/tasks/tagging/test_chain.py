from collections import Counter
from itertools import combinations, pairwise, product

import numpy as np
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.tasks.tagging.chain import best_disjoint, likely_spans, states_of


def enumerated(scores, transitions):
    """Each span's probability, by summing over every sequence of tags."""
    mass, total = Counter(), 0
    for path in product(range(len(transitions)), repeat=len(scores)):
        steps = list(pairwise([0, *path, 0]))
        if any(after and after % 2 == 0 and before not in (after, after - 1) for before, after in steps):
            continue
        weight = np.exp(scores[np.arange(len(path)), list(path)].sum() + sum(transitions[step] for step in steps))
        total += weight
        for first in np.flatnonzero(np.array(path) % 2):
            stop = next(at for at, state in enumerate([*path, 0]) if at > first and state != path[first] + 1)
            mass[first, stop, path[first] // 2] += weight
    return {span: weight / total for span, weight in mass.items()}


@pytest.mark.parametrize(("seed", "labels"), list(product(range(4), (1, 2))))
@pytest.mark.parametrize("least", [1e-13, 0.1])
def test_span_probabilities_match_enumeration(seed, labels, least):
    rng, states, edges = np.random.default_rng(seed), 2 * labels + 1, np.array([0, 4, 4, 5, 8])
    scores, transitions = rng.normal(0, 1.5, (8, states)), rng.normal(size=(states, states))
    expected = {
        (low + first, low + stop, label): probability
        for low, high in pairwise(edges)
        for (first, stop, label), probability in enumerated(scores[low:high], transitions).items()
        if probability > least
    }
    found = likely_spans(scores, transitions, edges, least)
    assert dict(zip(zip(*found[:3], strict=True), found.probability, strict=True)) == pytest.approx(expected)


def test_a_long_chain_with_extreme_scores_stays_exact():
    first = np.arange(0, 30_000, 3)
    states = states_of(first, first + 2, first % 2, 30_000)
    found = likely_spans(2_000 * np.eye(5)[states], np.zeros((5, 5)), np.array([0, 30_000]))
    np.testing.assert_allclose(found, [first, first + 2, first % 2, np.ones(len(first))])


def test_scores_that_allow_no_path_still_give_probabilities():
    found = likely_spans(np.tile([0, 0, 5_000.0], (4, 1)), np.zeros((3, 3)), np.array([0, 4]))
    assert [column.tolist() for column in found] == [[0], [4], [0], [pytest.approx(1)]]


def test_weights_of_the_wrong_shape_are_refused():
    with pytest.raises(WeaklabelError, match="damaged"):
        likely_spans(np.zeros((4, 3)), np.zeros((5, 5)), np.array([0, 4]))


@pytest.mark.parametrize("seed", range(20))
def test_the_spans_kept_are_the_best_of_all_disjoint_sets(seed):
    rng = np.random.default_rng(seed)
    first, gain = rng.integers(10, size=8), rng.normal(0.3, 0.5, 8)
    stop = first + rng.integers(1, 5, 8)
    sets = (list(chosen) for size in range(9) for chosen in combinations(np.argsort(first), size))
    best = max((c for c in sets if (stop[c[:-1]] <= first[c[1:]]).all()), key=lambda chosen: gain[chosen].sum())
    assert best_disjoint(first, stop, gain).tolist() == best
