import numpy as np
import pytest
from scipy.stats import binomtest

from weaklabel.classifiers.acceptance import JudgedRows, accept_threshold, find_threshold, least_gold
from weaklabel.errors import WeaklabelError

ROWS = 4000
CONFIDENCE = np.linspace(1, 0.5, ROWS)
PROBA = np.column_stack([CONFIDENCE, 1 - CONFIDENCE])
# The chance of being right, from the surest row to the least sure.
SHAPES = {
    "calibrated": CONFIDENCE,
    "just short everywhere": np.full(ROWS, 0.885),
    "the surest are the worst": np.linspace(0.6, 1, ROWS),
    "right only at the edge": np.where(np.arange(ROWS) % 1000 > 850, 1, 0.865),
    "a cliff": np.where(np.arange(ROWS) < ROWS // 2, 0.93, 0.6),
}


def truth_of(chances):
    """Evenly spread mistakes, so that every threshold's precision is as planned."""
    return np.diff(np.floor(np.cumsum(1 - chances)), prepend=0).astype(int)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("gold_rows", [30, 400])
def test_a_promise_is_broken_in_at_most_a_tenth_of_draws(shape, gold_rows):
    rng, truth, broken = np.random.default_rng(0), truth_of(SHAPES[shape]), []
    for _ in range(100):
        judged = rng.permutation(ROWS) < gold_rows
        accepted = accept_threshold(PROBA, np.where(judged, truth, -1), precision=0.9) <= CONFIDENCE
        broken.append(accepted.any() and truth[accepted].mean() > 0.1)
    assert np.mean(broken) <= 0.1


def test_with_plenty_of_gold_nearly_all_that_deserves_it_is_accepted():
    accepted = accept_threshold(PROBA, truth_of(CONFIDENCE), precision=0.9) <= CONFIDENCE
    assert 0.33 < accepted.mean() <= 0.4


def test_flawless_gold_is_enough_from_the_least_size_on():
    fewest = least_gold(0.95)
    assert 0.95**fewest <= 0.1 < 0.95 ** (fewest - 1)
    thresholds = [accept_threshold(PROBA, [0] * rows + [None] * (ROWS - rows), precision=0.95) for rows in (0, 44, 45)]
    assert thresholds == [np.inf, np.inf, 0.5]


def test_flawless_gold_is_never_refused_for_where_it_happens_to_lie():
    for seed in range(20):
        judged = np.random.default_rng(seed).permutation(ROWS) < 25
        assert accept_threshold(PROBA, np.where(judged, 0, -1), precision=0.8) == 0.5


def test_one_class_is_judged_on_its_own_rows():
    proba = np.vstack([PROBA, PROBA[:, ::-1]])
    gold = ["ham"] * ROWS + ["ham", "spam"] * (ROWS // 2)
    thresholds = [accept_threshold(proba, gold, ["ham", "spam"], label=label) for label in ("ham", "spam", None)]
    assert thresholds == [0.5, np.inf, np.inf]


def test_a_refusal_says_what_can_be_promised_and_how_much_gold_would_help():
    right = truth_of(np.full(ROWS, 0.97)) == 0
    helped = []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(ROWS)
        evidence = JudgedRows(CONFIDENCE, order < 20, right)
        refusal = find_threshold(evidence, 0.9)
        assert (refusal.value, refusal.gold_rows) == (np.inf, 20)
        assert find_threshold(evidence, refusal.best_precision).value < 1
        if refusal.more_gold:
            helped.append(find_threshold(JudgedRows(CONFIDENCE, order < 20 + refusal.more_gold, right), 0.9).value < 1)
    assert np.mean(helped) >= 0.5
    assert find_threshold(JudgedRows(CONFIDENCE, order < 300, np.arange(ROWS) % 3 > 0), 0.9).more_gold is None


def test_flawless_gold_that_is_too_little_asks_for_more():
    refusal = find_threshold(JudgedRows(CONFIDENCE, np.arange(ROWS) % 80 == 0, np.ones(ROWS, bool)), 0.99)
    assert least_gold(0.99) <= 50 + refusal.more_gold < 2 * least_gold(0.99)


def test_the_curves_bound_is_clopper_and_pearsons():
    line = JudgedRows(CONFIDENCE, np.arange(ROWS) % 20 == 0, np.arange(ROWS) % 7 > 0).curve().iloc[-1]
    expected = binomtest(171, 200, alternative="greater").proportion_ci(0.9).low
    assert (line["coverage"], line["precision"], line["lower"]) == pytest.approx((1, 171 / 200, expected))


@pytest.mark.parametrize(
    "arguments",
    [{"precision": 95}, {"precision": 1.0}, {"classes": ["a", "b", "c"]}, {"label": "c"}, {"confidence": 0}],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(WeaklabelError):
        accept_threshold(PROBA, [0] * ROWS, **arguments)
