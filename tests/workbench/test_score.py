import numpy as np
import pytest
from scipy.stats import binomtest

from weaklabel.workbench.marks import Gold, marks_of
from weaklabel.workbench.score import Tally, interval, is_beyond_noise, scored, tally


def accuracy(right):
    return Tally(np.array(right), np.ones(len(right)))


@pytest.mark.parametrize(("right", "rows"), [(0, 5), (1, 1), (7, 10), (110, 110), (91, 110)])
def test_the_interval_of_an_accuracy_is_wilsons(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert interval(accuracy([1] * right + [0] * (rows - right))) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("gained", "lost"), [(5, 0), (6, 0), (0, 9), (8, 3), (30, 12), (30, 20), (0, 0)])
def test_a_change_of_accuracy_is_judged_as_by_mcnemars_exact_test(gained, lost):
    before, after = accuracy([0] * gained + [1] * lost + [1, 0] * 9), accuracy([1] * gained + [0] * lost + [1, 0] * 9)
    assert is_beyond_noise(before, after) == (gained + lost > 0 and binomtest(gained, gained + lost).pvalue < 0.05)


def test_f1_counts_exact_marks_on_the_rows_with_gold():
    gold = Gold.of({0: [(0, 0, 3), (1, 5, 9)], 1: [], 3: [(0, 1, 2)]}, 4)
    labels = marks_of([0, 0, 1, 2], [0, 1, 0, 0], [0, 5, 0, 0], [3, 8, 1, 1])
    assert tally(labels, gold).score == pytest.approx(2 * 1 / (3 + 3))


@pytest.mark.parametrize(("rows", "share"), [(10, 0.7), (30, 0.95), (100, 0.85)])
def test_the_interval_from_random_gold_holds_the_accuracy_on_all_rows(rows, share):
    rng = np.random.default_rng(0)
    truth, labels = (rng.random(2_000) > share).astype(int), marks_of(np.arange(2_000), 0)
    draws = ({row: [(truth[row], 0, 0)] for row in rng.choice(2_000, rows, replace=False)} for _ in range(200))
    scores = [scored(labels, Gold.of(given, 2_000), {}) for given in draws]
    assert np.mean([score["low"] <= 1 - truth.mean() <= score["high"] for score in scores]) > 0.9


def drawn(rng, rows, recall):
    """Rows with any number of marks, whose errors come together."""
    true = rng.poisson(1.5, rows)
    right = rng.binomial(true, rng.beta(2 * recall, 2 * (1 - recall), rows))
    return true, Tally(right, (right + rng.poisson(0.2, rows) + true) / 2)


@pytest.mark.parametrize(("rows", "recall"), [(15, 0.5), (40, 0.9), (200, 0.7)])
def test_the_interval_of_f1_holds_the_truth_and_noise_is_rarely_called_a_change(rows, recall):
    rng = np.random.default_rng(0)
    truth, samples = drawn(rng, 400_000, recall)[1].score, [drawn(rng, rows, recall)[1] for _ in range(600)]
    assert 0.925 < np.mean([low <= truth <= high for low, high in map(interval, samples)]) < 0.995
    assert np.mean([is_beyond_noise(*pair) for pair in zip(samples[:40], samples[40:80], strict=True)]) <= 0.1
