import numpy as np
import pytest
from scipy.stats import binomtest

from weaklabel.analysis.decisions.scoring import (
    RowScores,
    is_beyond_noise,
    paired_difference,
    row_scores,
    score_interval,
)
from weaklabel.votes.annotations import GoldAnnotations, annotations_of


def accuracy(right):
    return RowScores(np.array(right, int), np.ones(len(right)))


@pytest.mark.parametrize(("right", "rows"), [(0, 5), (1, 1), (7, 10), (110, 110), (91, 110)])
def test_the_interval_of_an_accuracy_is_wilsons(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert score_interval(accuracy([1] * right + [0] * (rows - right))) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("gained", "lost"), [(5, 0), (6, 0), (0, 9), (8, 3), (30, 12), (30, 20), (0, 0)])
def test_a_change_of_accuracy_is_judged_as_by_mcnemars_exact_test(gained, lost):
    before, after = accuracy([0] * gained + [1] * lost + [1, 0] * 9), accuracy([1] * gained + [0] * lost + [1, 0] * 9)
    difference = paired_difference(before, after)
    assert difference.is_beyond_noise == (gained + lost > 0 and binomtest(gained, gained + lost).pvalue < 0.05)
    assert difference.is_beyond_noise == (not difference.low <= 0 <= difference.high)


def test_f1_counts_exact_spans_on_the_rows_with_gold():
    judged = np.array([[True] * 2, [True] * 2, [False] * 2, [True] * 2])
    gold = GoldAnnotations(annotations_of([0, 0, 3], [0, 1, 0], [0, 5, 1], [3, 9, 2]), judged)
    labels = annotations_of([0, 0, 1, 2], [0, 1, 0, 0], [0, 5, 0, 0], [3, 8, 1, 1])
    assert row_scores(labels, gold).score == pytest.approx(2 * 1 / (3 + 3))


def drawn(rng, rows, recall):
    """Rows with any number of annotations, whose errors come together."""
    true = rng.poisson(1.5, rows)
    right = rng.binomial(true, rng.beta(2 * recall, 2 * (1 - recall), rows))
    return RowScores(right, (right + rng.poisson(0.2, rows) + true) / 2)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "recall"), [(15, 0.5), (40, 0.9), (200, 0.7)])
def test_the_interval_of_f1_holds_the_truth_and_noise_is_rarely_called_a_change(rows, recall):
    rng = np.random.default_rng(0)
    truth, samples = drawn(rng, 400_000, recall).score, [drawn(rng, rows, recall) for _ in range(600)]
    assert 0.925 < np.mean([low <= truth <= high for low, high in map(score_interval, samples)]) < 0.995
    assert np.mean([is_beyond_noise(*pair) for pair in zip(samples[:40], samples[40:80], strict=True)]) <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "gained", "lost"), [(30, 0.1, 0.02), (300, 0.05, 0.04), (100, 0.3, 0.0)])
def test_the_paired_interval_holds_the_true_difference(rows, gained, lost):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        kind = rng.choice(4, rows, p=[gained, lost, 0.1, 0.9 - gained - lost])
        difference = paired_difference(accuracy(np.isin(kind, [1, 3])), accuracy(np.isin(kind, [0, 3])))
        held.append(difference.low <= gained - lost <= difference.high)
    assert np.mean(held) > 0.92
