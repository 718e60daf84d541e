import numpy as np
import pytest
from reviewed import panel, quietly
from scipy.special import softmax
from scipy.stats import binomtest

import weaklabel as wl


def labelled(strength, balance=(0.6, 0.3, 0.1), rows=4_000):
    """Gold, and labels that lean to the last class."""
    rng = np.random.default_rng(0)
    gold = rng.choice(len(balance), rows, p=balance)
    scores = strength * np.eye(len(balance))[gold] + rng.normal(size=(rows, len(balance)))
    scores[:, -1] += 1
    return softmax(scores, axis=1), gold


def drawn(gold, count, seed=0):
    return np.where(np.random.default_rng(seed).permutation(len(gold)) < count, gold, -1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The gold rows do not look")
@pytest.mark.parametrize(("strength", "count", "widest"), [(0, 100, 1.02), (3, 100, 0.75), (5, 100, 0.5), (3, 20, 1)])
def test_intervals_hold_and_good_labels_narrow_them(strength, count, widest):
    proba, gold = labelled(strength)
    truth, ends, alone = np.bincount(gold) / len(gold), [], []
    for seed in range(120):
        y = drawn(gold, count, seed)
        ends.append(wl.class_shares(proba, y)[["low", "high"]].to_numpy().T)
        alone += [np.ptp(binomtest(int(hits), count).proportion_ci(method="wilson")) for hits in np.bincount(y + 1)[1:]]
    low, high = np.stack(ends, axis=1)
    assert ((low <= truth) & (truth <= high)).mean() >= 0.92
    assert np.nanmean(high - low) <= widest * np.mean(alone)


def test_labels_that_say_nothing_give_wilsons_interval():
    y = np.r_[np.zeros(7, int), np.ones(33, int), np.full(200_000, -1)]
    table = wl.class_shares(np.full((len(y), 3), 1 / 3), y)
    for code, hits in enumerate([7, 33, 0]):
        expected = [hits / 40, *binomtest(hits, 40).proportion_ci(method="wilson")]
        assert table.loc[code].tolist() == pytest.approx(expected, abs=1e-4)


def test_names_and_every_way_to_say_unknown():
    (proba, gold), classes = labelled(3), ["neutral", "angry", "glad"]
    y = drawn(gold, 80)
    for unknown in (None, np.nan):
        table = wl.class_shares(proba, [classes[code] if code >= 0 else unknown for code in y], classes=classes)
        assert table.index.tolist() == classes
        assert table.to_numpy() == pytest.approx(wl.class_shares(proba, y).to_numpy())
    assert table["share"].sum() == pytest.approx(1)


def test_gold_for_every_row_leaves_no_doubt():
    proba, gold = labelled(1)
    assert np.allclose(wl.class_shares(proba, gold).T, np.bincount(gold) / len(gold))


@pytest.mark.parametrize("choice", ["doubtful", "sure", "one label", "evenly by label"])
def test_chosen_gold_gets_no_interval(choice):
    proba, gold = labelled(4)
    order, label = np.argsort(proba.max(axis=1)), proba.argmax(axis=1)
    evenly = np.concatenate([np.flatnonzero(label == code)[:40] for code in range(3)])
    rows = {"doubtful": order[:60], "sure": order[-60:], "one label": evenly[:40], "evenly by label": evenly}[choice]
    with pytest.warns(wl.WeaklabelWarning, match="random draw"):
        table = wl.class_shares(proba, np.where(np.isin(np.arange(len(gold)), rows), gold, -1))
    assert table[["low", "high"]].isna().all(axis=None)


def test_labels_that_were_set_to_the_gold_are_not_believed():
    proba, gold = labelled(1)
    y = drawn(gold, 100)
    proba[y >= 0] = np.eye(3)[y[y >= 0]]
    with pytest.warns(wl.WeaklabelWarning, match="repeats the gold"):
        table = wl.class_shares(proba, y)
    assert table["share"].tolist() == pytest.approx(np.bincount(y[y >= 0]) / 100)


@pytest.mark.parametrize(
    ("proba", "y", "classes", "message"),
    [
        ([[0.5, 0.5]], [None], None, "need gold"),
        ([0.5, 0.5], [0, 1], None, "row of class probabilities"),
        ([[np.nan, 0.5]], [0], None, "row of class probabilities"),
        ([["a", "b"]], [0], None, "must hold numbers"),
        ([[0.5, 0.5]], [0, 1], None, "2 values for 1 rows"),
        ([[0.5, 0.5]], ["a"], ["a", "b", "c"], "2 columns for 3 classes"),
    ],
)
def test_bad_input_is_named(proba, y, classes, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.class_shares(proba, y, classes=classes)


def test_a_classifier_that_memorised_its_gold_does_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    gold, votes, x = rng.integers(2, size=600), rng.integers(2, size=(600, 4)), rng.normal(size=(600, 80))
    y = drawn(gold, 60)
    model = quietly(wl.SocraticClassifier(max_subsets=0).fit, x, votes, y)
    table = wl.Analysis(model, x, votes=votes, y=y).class_shares()
    alone = wl.class_shares(np.full((600, 2), 0.5), y)
    assert np.all(table["high"] - table["low"] > 0.9 * (alone["high"] - alone["low"]))


@pytest.mark.slow
def test_a_label_model_is_judged_without_each_rows_own_gold():
    """Each worker votes on two rows, so their weights can follow the gold of any row."""
    rng, votes = np.random.default_rng(0), np.full((400, 600), -1)
    for worker in range(600):
        votes[rng.choice(400, 2), worker] = rng.integers(2, size=2)
    y = drawn(rng.integers(2, size=400), 100)
    table = wl.Analysis(quietly(wl.LabelModel().fit, votes, y), votes=votes, y=y).class_shares()
    alone = wl.class_shares(np.full((400, 2), 0.5), y)
    assert np.all(table["high"] - table["low"] > 0.95 * (alone["high"] - alone["low"]))


def test_gold_that_passed_over_many_repeats_gets_no_interval():
    votes, gold = panel(600)
    texts = ["the same"] * 300 + [f"text {row}" for row in range(300)]
    model = quietly(wl.LabelModel().fit, votes)
    rows = wl.Analysis(model, texts, votes=votes).rows_to_label(60).index
    analysis = wl.Analysis(model, texts, votes=votes, y=np.where(np.isin(np.arange(600), rows), gold, -1))
    with pytest.warns(wl.WeaklabelWarning, match="random draw"):
        assert analysis.class_shares()["low"].isna().all()
