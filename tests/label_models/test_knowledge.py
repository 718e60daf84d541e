"""What the user states: a source's accuracy, the class balance, and an order of the classes."""

import numpy as np
import pandas as pd
import pytest
from planted_votes import noisy_votes, one_sided_votes
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score

import weaklabel as wl
from weaklabel.label_models.base import evidence_of, knowledge_of
from weaklabel.votes.combining import concatenate, side_by_side
from weaklabel.votes.container import with_knowledge

pytestmark = pytest.mark.filterwarnings("ignore:Accuracies cannot be learned")


def expert_beside_a_herd(k=3, herd=8, rows=2_000, expert=0.95):
    """The herd's members copy one opinion, which is right 60% of the time. The expert is the last source."""
    rng = np.random.default_rng(0)
    gold = rng.choice(k, rows)
    opinion = noisy_votes(rng, gold, [0.6], k=k)[:, 0]
    return np.hstack([noisy_votes(rng, opinion, [0.85] * herd, k=k), noisy_votes(rng, gold, [expert], k=k)]), gold


def first(gold, count):
    return np.where(np.arange(len(gold)) < count, gold, -1)


@pytest.mark.parametrize(("k", "herd"), [(2, 3), (3, 8), (4, 30)])
def test_a_stated_expert_is_believed_over_sources_that_err_together(k, herd):
    votes, gold = expert_beside_a_herd(k, herd)
    assert (wl.LabelModel().fit(votes).predict(votes) == gold).mean() < 0.8
    model = wl.LabelModel(accuracy={herd: 0.95}).fit(votes)
    assert (model.predict(votes) == gold).mean() > 0.935
    assert model.accuracy_[-1] == pytest.approx(0.95, abs=0.015)
    assert model.accuracy_[:-1].max() < 0.65


def test_with_everything_stated_the_model_is_as_good_as_a_regression_on_the_true_labels():
    rng = np.random.default_rng(0)
    gold = rng.choice(2, 5_000, p=[0.65, 0.35])
    opinion = noisy_votes(rng, gold, [0.7])[:, 0]
    votes = np.hstack([noisy_votes(rng, opinion, [0.9] * 3), noisy_votes(rng, gold, [0.8, 0.75])])
    accuracy = dict(enumerate((votes == gold[:, None]).mean(axis=0)))
    model = wl.LabelModel(accuracy=accuracy, class_balance=np.bincount(gold)).fit(votes)
    supervised = LogisticRegression(C=1e6).fit(votes, gold)
    assert log_loss(gold, model.predict_proba(votes)) < log_loss(gold, supervised.predict_proba(votes)) + 0.015


def test_gold_overrules_a_wrong_accuracy_and_leaves_a_right_one():
    votes, gold = expert_beside_a_herd(expert=0.4)
    with pytest.warns(wl.WeaklabelWarning, match="contradicts the stated accuracy"):
        model = wl.LabelModel(accuracy={8: 0.95}).fit(votes, first(gold, 100))
    assert model.accuracy_[-1] == pytest.approx(0.4, abs=0.1)
    assert (model.predict(votes) == gold).mean() > 0.55
    votes, gold = expert_beside_a_herd()
    model = wl.LabelModel(accuracy={8: 0.95}).fit(votes, first(gold, 20))
    assert knowledge_of(model).accuracy["source_8"] == pytest.approx(0.95, abs=0.01)
    assert (model.predict(votes) == gold).mean() > 0.935


def test_random_gold_overrules_a_wrong_balance_but_gold_picked_by_class_does_not():
    rng = np.random.default_rng(0)
    gold = rng.choice(2, 4_000, p=[0.9, 0.1])
    votes = noisy_votes(rng, gold, [0.85] * 3)
    with pytest.warns(wl.WeaklabelWarning, match="contradicts the stated share"):
        model = wl.LabelModel(class_balance=[1, 1]).fit(votes, first(gold, 200))
    assert model.predict_proba(votes)[:, 1].mean() == pytest.approx(gold[:200].mean(), abs=0.015)
    by_class = np.where(pd.Series(gold).groupby(gold).cumcount() < 100, gold, -1)
    model = wl.LabelModel(class_balance=[9, 1]).fit(votes, by_class)
    assert model.predict_proba(votes)[:, 1].mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("stated", [False, True], ids=["gold", "balance"])
def test_a_rare_class_moves_the_threshold_and_not_the_probabilities(stated, tmp_path):
    rng = np.random.default_rng(0)
    gold = (rng.random(10_000) < 0.03).astype(int)
    votes = noisy_votes(rng, gold, [0.72] * 3)
    model = (
        wl.LabelModel(class_balance=[97, 3]).fit(votes) if stated else wl.LabelModel().fit(votes, first(gold, 2_000))
    )
    proba, labels = model.predict_proba(votes)[:, 1], model.predict(votes)
    assert proba.mean() == pytest.approx(0.03 if stated else gold[:2_000].mean(), abs=0.008)
    assert gold[labels == 1].mean() > 0.3
    assert proba.max() < 0.5
    model.save(tmp_path / "model")
    assert wl.load(tmp_path / "model").label(votes)["weak_label"].tolist() == labels.tolist()


def test_statements_travel_with_the_votes_and_arguments_override_them():
    codes, _ = expert_beside_a_herd()
    herd = with_knowledge(wl.Votes.from_array(codes[:, :8], list("abc")), class_balance=[2, 1, 1])
    expert = with_knowledge(wl.Votes.from_array(codes[:, 8:], list("abc"), ["expert"]), accuracy={"expert": 0.95})
    joined = side_by_side(herd, expert)
    votes = concatenate([joined[:500], joined[np.arange(500, 2_000)]])
    model = wl.LabelModel(list("cab")).fit(votes)
    np.testing.assert_allclose(model.class_balance_, [0.25, 0.5, 0.25])
    overridden = wl.LabelModel(class_balance=[1, 1, 1], accuracy={"source_0": 0.5}).fit(votes)
    assert knowledge_of(overridden).accuracy == {"expert": 0.95, "source_0": 0.5}
    np.testing.assert_allclose(overridden.class_balance_, 1 / 3)


def test_a_stream_honours_statements_from_its_votes_its_arguments_and_its_start():
    codes, gold = expert_beside_a_herd()
    plain = wl.Votes.from_array(codes, sources=[f"s{j}" for j in range(9)])
    carrying = with_knowledge(plain, accuracy={"s8": 0.95})
    streams = [
        (wl.IncrementalLabelModel(), carrying),
        (wl.IncrementalLabelModel(accuracy={"s8": 0.95, "yet to join": 0.6}), plain),
        (wl.IncrementalLabelModel.from_model(wl.LabelModel().fit(carrying[:500]), alpha=0.3), plain),
    ]
    for stream, votes in streams:
        for start in range(0, 2_000, 200):
            stream.partial_fit(votes[start : start + 200])
        assert (stream.predict(plain) == gold).mean() > 0.935


def test_the_evidence_adds_up_under_statements_with_soft_votes_and_sets():
    codes, _ = expert_beside_a_herd(rows=300)
    proba = np.eye(3)[codes]
    proba[::3, 0], proba[::2, 8] = [0.5, 0.5, 0], 0.1 + 0.7 * proba[::2, 8]
    votes = wl.Votes.from_proba(proba)
    model = wl.LabelModel(accuracy={8: 0.95, 0: 0.6}, class_balance=[1, 1, 1]).fit(votes)
    np.testing.assert_allclose(softmax(evidence_of(model, votes).scores(votes), axis=1), model.predict_proba(votes))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": 0.9}, "maps sources to shares"),
        ({"accuracy": {"source_1": 95}}, "at most 1"),
        ({"accuracy": {"sorce_1": 0.9}}, "Did you mean 'source_1'"),
        ({"ordered": ["low", "high"]}, "True or False"),
    ],
)
def test_bad_statements_are_refused(options, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.LabelModel(**options).fit([[0, 1], [1, 1]])


@pytest.mark.filterwarnings("error")
def test_rows_without_votes_go_to_the_catch_all_and_a_class_with_it_or_gold_needs_no_source():
    rng = np.random.default_rng(0)
    gold = rng.choice(4, 1_000)
    votes = wl.Votes.from_array(one_sided_votes(rng, gold, [0, 1, 2], 0.5, 0.02), ["a", "b", "c", "other"])
    for catch_all, y in (("other", None), ("b", first(gold, 8))):
        model = wl.LabelModel().fit(with_knowledge(votes, catch_all=catch_all), y)
        assert model.predict([[-1, -1, -1], [0, -1, -1]]).tolist() == [catch_all, "a"]


def test_ordered_classes_get_the_median():
    rng = np.random.default_rng(0)
    gold = rng.integers(5, size=2_000)
    votes = np.clip(np.rint(gold[:, None] + rng.normal(0, 1.2, (2_000, 3))), 0, 4).astype(int)
    model = wl.LabelModel([1, 2, 3, 4, 5], ordered=True).fit(votes)
    assert model.predict([[0, 3, 4]]).tolist() in ([3], [4])
    running = model.predict_proba(votes).cumsum(axis=1)
    np.testing.assert_array_equal(model.predict(votes) - 1, (running < 0.5).sum(axis=1))
    assert np.abs(model.predict(votes) - 1 - gold).mean() <= np.abs(np.median(votes, axis=1) - gold).mean()
    with pytest.raises(wl.WeaklabelError, match="ordered as"):
        wl.LabelModel([0, 2, 1, 3, 4]).fit(with_knowledge(wl.Votes.from_array(votes), ordered=True))


@pytest.mark.parametrize("kind", [wl.LabelModel, wl.IncrementalLabelModel, wl.MajorityVote, wl.DataProgramming])
@pytest.mark.parametrize("accuracy", [0.6, 0.97])
def test_a_source_that_nothing_checks_has_a_fitted_accuracy_or_none(kind, accuracy):
    rng = np.random.default_rng(0)
    gold = rng.choice(2, 2_000)
    votes = noisy_votes(rng, gold, [accuracy])
    assert np.isnan(kind().fit(votes).accuracy_).all()
    assert kind().fit(votes, first(gold, 300)).accuracy_[0] == pytest.approx(accuracy, abs=0.06)


@pytest.mark.parametrize("judges", [1, 5, 30])
@pytest.mark.parametrize("judges_vote_there", [False, True])
def test_the_one_rule_of_a_rare_class_wins_its_rows_and_no_others(judges, judges_vote_there):
    rng = np.random.default_rng(0)
    votes = noisy_votes(rng, rng.choice(3, 3_000), [0.75] * judges, k=3)
    is_rare = np.arange(3_000) < 15
    if not judges_vote_there:
        votes[is_rare] = -1
    votes = np.column_stack([votes, np.where(is_rare, 3, -1)])
    labels = wl.LabelModel().fit(votes).predict(votes)
    assert (labels[is_rare] == 3).sum() >= (12 if judges_vote_there else 15)
    assert not (labels[~is_rare] == 3).any()


def test_a_stated_precision_is_that_of_a_rule_s_labels():
    rng = np.random.default_rng(0)
    votes = one_sided_votes(rng, rng.choice(2, 2_000), [0, 1], 0.4, 0.03)
    model = wl.LabelModel(accuracy={1: 0.93}).fit(votes)
    assert model.predict_proba(votes)[votes[:, 1] == 1, 1].mean() == pytest.approx(0.93, abs=0.02)


def test_unsorted_classes_stop_scikit_learn_s_scorers_of_probabilities():
    rng = np.random.default_rng(0)
    gold = rng.choice(2, 200)
    votes, names = noisy_votes(rng, gold, [0.9] * 3), np.array(["spam", "ham"])[gold]
    model, remedy = wl.LabelModel(["spam", "ham"]), r"Give the classes as \['ham', 'spam'\]"
    with pytest.raises(ValueError, match=remedy):
        cross_val_score(model, votes, names, scoring="roc_auc", cv=2)
    search = GridSearchCV(model, {"dependencies": [None]}, scoring="accuracy", cv=2).fit(votes, names)
    assert search.best_score_ > 0.9
    assert search.predict_proba(votes).shape == (200, 2)
