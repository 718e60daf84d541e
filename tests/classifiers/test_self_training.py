"""Evidence is counted once: what features may and may not do to the votes' labels."""

import numpy as np
import pandas as pd
import pytest
from planted_subsets import accuracy, as_texts, planted
from scipy import sparse

import weaklabel as wl
from weaklabel.classifiers import end_training
from weaklabel.classifiers.estimator import held_out_proba

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error::RuntimeWarning")


def some_gold(gold, rows):
    return np.where(np.arange(len(gold)) < rows, gold, -1)


@pytest.mark.parametrize("classes", [2, 4])
def test_features_that_only_repeat_the_rules_do_not_make_labels_certain(classes):
    """Each row has one of many keywords, which is its rule's only sign and is right 70% of the time."""
    rng, rows = np.random.default_rng(0), np.arange(3000)
    rule = rng.integers(3 * classes, size=3000)
    gold = np.where(rng.random(3000) < 0.7, rule, rule + rng.integers(1, classes, 3000)) % classes
    votes = np.full((3000, 3 * classes), -1)
    votes[rows, rule] = rule % classes
    model = wl.SocraticClassifier().fit(sparse.csr_array((np.ones(3000), (rows, rule))), votes)
    by_votes = model.label_model_.predict_proba(votes).max(axis=1)
    assert (1 - model.label_proba_.max(axis=1)).mean() >= (1 - by_votes).mean() / 2 - 0.002
    assert model.subsets_ == []
    corrected = wl.SocraticClassifier().fit(
        sparse.csr_array((np.ones(3000), (rows, rule))), votes, some_gold(gold, 200)
    )
    assert corrected.label_proba_[200:].max(axis=1).mean() == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_can_be_thresholded(classes):
    x, votes, gold = planted(4000, classes, inside=None, abstain=0.6)
    proba = wl.SocraticClassifier().fit(x, votes).label_proba_
    for low, high in ((0.5, 0.7), (0.7, 0.9), (0.9, 1)):
        inside = (proba.max(axis=1) > low) & (proba.max(axis=1) <= high)
        assert accuracy(proba[inside], gold[inside]) > proba[inside].max(axis=1).mean() - 0.04


@pytest.mark.parametrize("gold_rows", [0, 50])
@pytest.mark.parametrize("kind", ["ids", "numbers", "words"])
def test_features_that_do_not_help_cost_nothing(kind, gold_rows):
    rng, (_, votes, gold) = np.random.default_rng(1), planted(2000, 4, inside=None, abstain=0.5)
    X = {
        "ids": pd.DataFrame({"group": [f"q{number}" for number in rng.integers(40, size=2000)]}),
        "numbers": rng.normal(size=(2000, 5)),
        "words": as_texts(sparse.csr_array(rng.random((2000, 300)) < 0.03)),
    }[kind]
    model = wl.SocraticClassifier().fit(X, votes, some_gold(gold, gold_rows))
    rows = np.flatnonzero((votes >= 0).any(axis=1))[50:]
    ours, by_votes = model.label_proba_[rows], model.label_model_.predict_proba(votes)[rows]
    assert accuracy(ours, gold[rows]) > accuracy(by_votes, gold[rows]) - 0.015
    if not gold_rows:
        assert np.abs(ours - by_votes).mean() < 0.01


@pytest.mark.parametrize("rare", [0, 1])
@pytest.mark.parametrize("share", [0.02, 0.06])
def test_a_rare_topic_with_a_catch_all_rule_does_not_grow(rare, share):
    """A neighbouring topic, three times as common, shares the rare one's words but not its keywords."""
    rng, rows = np.random.default_rng(0), 5000
    topic = rng.choice(3, rows, p=[share, 3 * share, 1 - 4 * share])
    rate = np.full((rows, 200), 0.03)
    rate[:, :3], rate[topic < 2, 3:30] = np.where(topic == 0, 0.5, 0.001)[:, None], 0.25
    x = rng.random(rate.shape) < rate
    tagged = x[:, :3].any(axis=1)
    votes = np.column_stack([np.where(x[:, :3], rare, -1), np.where(tagged, -1, 1 - rare)])
    model = wl.SocraticClassifier([0, 1]).fit(sparse.csr_array(x, dtype=float), votes)
    for codes in (model.label_proba_.argmax(axis=1), model.predict(sparse.csr_array(x, dtype=float))):
        assert (codes == rare).sum() == pytest.approx(tagged.sum(), rel=0.2)
        assert (topic[codes == rare] == 0).mean() > 0.7


@pytest.mark.parametrize("gold_rows", [0, 150])
@pytest.mark.parametrize("label_model", [None, wl.MajorityVote(), wl.DataProgramming()], ids=repr)
def test_each_sources_interval_holds_its_estimate_and_the_truth(label_model, gold_rows):
    x, votes, gold = planted(2000, inside=None)
    votes = np.column_stack([votes, np.full(len(votes), -1)])
    model = wl.SocraticClassifier(label_model=label_model).fit(x, votes, some_gold(gold, gold_rows))
    truth = (votes == gold[:, None]).sum(axis=0)[:-1] / (votes >= 0).sum(axis=0)[:-1]
    estimate, (low, high) = model.accuracy_[:-1], model.accuracy_interval_[:-1].T
    np.testing.assert_allclose(estimate, truth, atol=0.06)
    assert ((low <= np.minimum(estimate, truth)) & (np.maximum(estimate, truth) <= high)).all()
    assert np.isnan(model.accuracy_[-1])


def test_held_out_answers_do_not_know_a_rows_gold():
    rng, (x, votes, _) = np.random.default_rng(1), planted(1000, inside=None)
    arbitrary = rng.integers(2, size=1000)
    x = sparse.hstack([x, sparse.eye_array(1000)], "csr")  # each row's own column lets a model memorise it
    model = wl.SocraticClassifier().fit(x, votes, some_gold(arbitrary, 300))
    for proba in held_out_proba(model):
        assert accuracy(proba[:300], arbitrary[:300]) < 0.59


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_one_large_fold_calibrates_the_end_model_as_all_folds_do(monkeypatch, metric):
    x, votes, _ = planted(6000, 3, inside=None)
    model = wl.SocraticClassifier(metric=metric, max_subsets=0)
    by_few = model.fit(x, votes).predict_proba(x)
    monkeypatch.setattr(end_training, "_ENOUGH_HELD_OUT", 6000)
    assert 0 < np.abs(model.fit(x, votes).predict_proba(x) - by_few).mean() < 0.02
