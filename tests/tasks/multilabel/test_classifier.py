"""The multi-label classifier against planted truth, and its solver against scikit-learn's."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

import weaklabel as wl
from benchmarks.multilabel import errors, f1, vote
from benchmarks.multilabel_tasks import Task, judgements, marked, vote_table
from examples.generate import ticket_rows
from weaklabel.tasks.multilabel.linear import cross_fitted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHARES = [0.4, 0.15, 0.03]


def planted(rows, seed=0):
    """Each label of a row adds three of its six words to the text. Its one rule knows one of them."""
    rng = np.random.default_rng(seed)
    gold, words = rng.random((rows, 3)) < SHARES, rng.random((rows, 60)) < 0.08
    own = (rng.random((rows, 3, 6)).argsort(axis=2) < 3) & gold[..., None] | (rng.random((rows, 3, 6)) < 0.003)
    names = np.array(["".join(np.random.default_rng(at).choice(list("aeioubdgkmnprst"), 6)) for at in range(78)])
    texts = pd.Series([" ".join(rng.permutation(names[has])) for has in np.c_[own.reshape(rows, -1), words]])
    row, label = np.nonzero(own[..., 0])
    return Task("texts", "planted", vote_table(row, label, label), pd.DataFrame(gold * 1.0), texts)


TRAIN, TEST = planted(2_000), planted(2_000, seed=1)


@pytest.fixture(scope="module")
def model():
    return wl.MultiLabelClassifier(range(3)).fit(TRAIN.texts, TRAIN.votes)


def test_it_beats_the_rules_of_the_example():
    table = pd.DataFrame(ticket_rows(random.Random(0), 16_000), columns=["id", "text", "gold"]).query("gold != ''")
    rules = wl.load_rules(Path(__file__).parents[3] / "examples" / "tickets.toml")
    gold = marked(table["gold"].str.split("; "), list(rules.classes))
    task = Task("tickets", "", rules.apply(table), gold, table["text"])
    train, test = map(task.take, np.split(np.arange(len(table)), [1_000]))
    model = wl.MultiLabelClassifier(rules.classes).fit(train.texts, train.votes)
    by_rules = model.label_model_.predict_proba(test.votes, len(test.gold))
    assert f1(model.predict(test.texts).astype(float), test.gold) > f1(by_rules, test.gold) + 5
    assert f1(model.label_proba(test.texts, test.votes), test.gold) > f1(by_rules, test.gold) - 0.5
    taught = wl.MultiLabelClassifier(rules.classes).fit(
        train.texts, train.votes, train.gold.head(100).reindex(range(1_000))
    )
    assert f1(taught.label_proba(test.texts, test.votes), test.gold) > f1(by_rules, test.gold) + 5


def test_thresholds_leave_the_probabilities_true_to_the_labels_that_taught_them(model):
    assert (model.thresholds_ < 0.5).any()
    np.testing.assert_allclose(model.predict_proba(TEST.texts).mean(), model.label_model_.prevalence_, rtol=0.15)


@pytest.mark.parametrize("gold_rows", [0, 100])
def test_beside_exact_rules_it_adds_next_to_nothing(gold_rows):
    rng = np.random.default_rng(0)
    gold = pd.DataFrame(rng.random((2_000, 2)) < [0.15, 0.03]) * 1.0
    filler = [" ".join(rng.choice([f"w{letter}{other}" for letter in "abcdef" for other in "xyz"], 6)) for _ in gold[0]]
    order = np.where(gold[0], rng.integers(10**7, 10**8, 2_000).astype(str), "")
    legal = np.where(gold[1], rng.choice(["lawyer", "court", "tribunal", "lawsuit"], 2_000), "")
    row, label = np.nonzero(gold)
    task = Task("exact", "", vote_table(row, label, label), gold, pd.Series(filler) + " " + order + " " + legal)
    train, test = map(task.take, np.split(np.arange(2_000), 2))
    model = wl.MultiLabelClassifier().fit(train.texts, train.votes, train.gold.head(gold_rows).reindex(range(1_000)))
    assert f1(model.label_proba(test.texts, test.votes), test.gold) > 99


def test_it_learns_even_a_rare_labels_rule_and_is_no_surer_than_that(model):
    proba = model.predict_proba(TEST.texts).to_numpy()
    assert (proba[vote(TEST) == 1] >= 0.5).all()
    assert proba.max() < 0.9


@pytest.mark.parametrize("judged", [2_000, 700])
def test_it_keeps_each_labels_frequency_and_ignores_rows_that_no_judge_saw(judged):
    votes = judgements(TRAIN.gold.to_numpy(bool)[:judged], 4, 3, np.random.default_rng(0))
    model = wl.MultiLabelClassifier().fit(TRAIN.texts, votes)
    np.testing.assert_allclose(model.predict(TEST.texts).mean(), model.label_model_.predict(votes).mean(), rtol=0.25)
    assert errors("", model.predict_proba(TEST.texts), TEST.gold)["calibration, "] < 7


def test_useless_features_neither_tag_rare_labels_nor_move_a_crowds():
    votes = judgements(TRAIN.gold.to_numpy(bool), 4, 3, np.random.default_rng(0))
    model = wl.MultiLabelClassifier().fit(TEST.texts, votes)
    assert (model.predict(TRAIN.texts).mean()[1:] < 0.02).all()
    np.testing.assert_allclose(model.label_proba(TEST.texts, votes), model.label_model_.predict_proba(votes))


def test_gold_alone_teaches_a_label_and_nothing_tags_one_without_either():
    gold = TRAIN.gold[[0]][:300].reindex(TRAIN.gold.index)
    with pytest.warns(wl.WeaklabelWarning, match="No source ever votes for 0, 2"):
        model = wl.MultiLabelClassifier(range(3)).fit(TRAIN.texts, TRAIN.votes[TRAIN.votes["label"] == 1], gold)
    assert f1(model.predict_proba(TEST.texts)[[0]], TEST.gold[[0]]) > 90
    assert not model.predict(TEST.texts)[2].any()


def test_the_order_of_rows_changes_nothing(model):
    shuffled = TRAIN.take(np.random.default_rng(0).permutation(2_000))
    again = wl.MultiLabelClassifier(range(3)).fit(shuffled.texts, shuffled.votes)
    np.testing.assert_allclose(again.predict_proba(TEST.texts), model.predict_proba(TEST.texts), atol=1e-3)


def test_it_answers_the_same_after_saving(model, tmp_path):
    model.save(tmp_path / "model.wl")
    both = wl.load(tmp_path / "model.wl").label_proba(TEST.texts, TEST.votes)
    pd.testing.assert_frame_equal(both, model.label_proba(TEST.texts, TEST.votes))


def test_all_labels_share_one_featurisation():
    class Counting(CountVectorizer):
        calls = 0

        def fit_transform(self, texts, y=None):
            Counting.calls += 1
            return super().fit_transform(texts)

    model = wl.MultiLabelClassifier(features=Counting()).fit(TRAIN.texts, TRAIN.votes)
    assert Counting.calls == 1
    assert f1(model.predict_proba(TEST.texts), TEST.gold) >= f1(vote(TEST), TEST.gold)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_solver_matches_scikit_learn_whatever_labels_it_fits_together(form):
    rng = np.random.default_rng(0)
    matrix = rng.normal(0.5, 1, size=(3_000, 6)).astype(np.float32)
    labels = rng.random((3_000, 70)) < expit(matrix @ rng.normal(0, 0.5, size=(6, 70)) - 1)
    coefficients, intercepts, scores = cross_fitted(form(matrix), labels, np.ones(labels.shape))
    for label in (0, 69):
        expected = LogisticRegression().fit(matrix, labels[:, label]).predict_proba(matrix)[:, 1]
        assert np.abs(expit(matrix @ coefficients + intercepts)[:, label] - expected).mean() < 0.04
        alone = cross_fitted(form(matrix), labels[:, [label]], np.ones((3_000, 1)))[2]
        np.testing.assert_allclose(alone[:, 0], scores[:, label], atol=1e-3)
