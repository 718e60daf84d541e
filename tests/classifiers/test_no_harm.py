"""The labels are never worse than what went in, whatever kind of source is the good one."""

import numpy as np
import pytest
from planted_subsets import accuracy, planted
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import weaklabel as wl

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error::RuntimeWarning")


def with_slips(gold, rate, seed=1):
    rng, classes = np.random.default_rng(seed), gold.max() + 1
    return np.where(rng.random(len(gold)) < rate, (gold + rng.integers(1, classes, len(gold))) % classes, gold)


def keyword_rules(x, classes, count=8):
    """Each of the first columns is commoner in one class, and sets off a rule for it."""
    return np.where(x[:, :count].toarray() > 0, np.arange(count) % classes, -1)


def some_gold(gold, rows):
    return np.where(np.arange(len(gold)) < rows, gold, -1)


@pytest.mark.parametrize("rate", [0, 0.05, 0.2])
@pytest.mark.parametrize("signal", [0.05, 0.12, 0.4], ids=["no signal", "weak", "strong"])
@pytest.mark.parametrize("balance", [[0.5, 0.5], [0.9, 0.1], [0.4, 0.3, 0.29, 0.01]], ids=str)
def test_a_lone_column_gains_no_errors(balance, signal, rate):
    x, _, gold = planted(1500, len(balance), balance=balance, signal=signal)
    column = with_slips(gold, rate)
    model = wl.SocraticClassifier().fit(x, column[:, None])
    assert accuracy(model.label_proba_, gold) >= (column == gold).mean() - 0.005
    assert np.isnan(model.accuracy_[0])


def test_slips_that_the_text_shows_are_mended():
    x, _, gold = planted(2000, signal=0.4)
    assert accuracy(wl.SocraticClassifier().fit(x, with_slips(gold, 0.15)[:, None]).label_proba_, gold) > 0.95


def test_a_source_that_the_text_can_imitate_is_left_alone():
    x, _, gold = planted(2000)
    column = LogisticRegression().fit(x[:40], gold[:40]).predict(x)
    assert accuracy(wl.SocraticClassifier().fit(x, column[:, None]).label_proba_, column) > 0.995


@pytest.mark.parametrize("classes", [2, 4])
def test_a_good_judge_is_not_outvoted_by_rules(classes):
    x, _, gold = planted(2000, classes, signal=0.3)
    judge = with_slips(gold, 0.04)
    model = wl.SocraticClassifier().fit(x, np.column_stack([keyword_rules(x, classes), judge]))
    assert accuracy(model.label_proba_, gold) >= (judge == gold).mean() - 0.005


@pytest.mark.parametrize("stated", [None, {8: 0.95}])
@pytest.mark.parametrize("asked", ["half", "a fifth", "where the rules are silent"])
def test_a_good_judge_that_skips_rows_keeps_its_own_and_helps_the_rest(asked, stated):
    x, _, gold = planted(2500, signal=0.2)
    rules, row = keyword_rules(x, 2), np.arange(2500)
    asks = {"half": row % 2 == 0, "a fifth": row % 5 == 0}.get(asked, (rules < 0).all(axis=1))
    judge = np.where(asks, with_slips(gold, 0.04), -1)
    labels = wl.SocraticClassifier(accuracy=stated).fit(x, np.column_stack([rules, judge])).label_proba_
    without = wl.SocraticClassifier().fit(x, rules).label_proba_
    assert accuracy(labels[asks], gold[asks]) >= (judge == gold)[asks].mean() - 0.005
    assert accuracy(labels[~asks], gold[~asks]) >= accuracy(without[~asks], gold[~asks]) - 0.01


def test_a_lone_column_beside_useless_features_stays_believed():
    x, _, gold = planted(1500, signal=0.05)
    assert wl.SocraticClassifier().fit(x, gold[:, None]).label_proba_.max(axis=1).min() > 0.9


def test_a_poor_judge_does_not_overrule_good_rules():
    x, _, gold = planted(2000, signal=0.4)
    model = wl.SocraticClassifier().fit(x, np.column_stack([keyword_rules(x, 2), with_slips(gold, 0.45)]))
    assert accuracy(model.label_proba_, gold) > 0.9


@pytest.mark.parametrize("told", ["by gold", "by the user"])
def test_the_good_one_among_judges_that_err_together_is_believed(told):
    x, _, gold = planted(2000, signal=0.08)
    misled, judge = with_slips(gold, 0.3, seed=2), with_slips(gold, 0.04)
    votes = np.column_stack([*(with_slips(misled, 0.1, seed) for seed in (3, 4, 5)), judge])
    model = wl.SocraticClassifier(accuracy={3: 0.95} if told == "by the user" else None)
    model.fit(x, votes, some_gold(gold, 100 if told == "by gold" else 0))
    assert accuracy(model.label_proba_[100:], gold[100:]) > 0.95


def test_enough_gold_overrules_a_mistaken_statement():
    x, votes, gold = planted(2000, inside=None, abstain=0)
    votes[:, 0] = with_slips(gold, 0.45)
    model = wl.SocraticClassifier(accuracy={0: 0.97}, class_balance=[0.9, 0.1]).fit(x, votes, some_gold(gold, 300))
    assert accuracy(model.label_proba_[300:], gold[300:]) > 0.95


def test_rules_that_seldom_conflict_are_seldom_overruled():
    rng, (x, _, gold) = np.random.default_rng(1), planted(3000, signal=0.15)
    fires = rng.random((3000, 8)) < np.where(gold[:, None] == np.arange(8) % 2, 0.3, 0.002)
    votes, voted = np.where(fires, np.arange(8) % 2, -1), fires.any(axis=1)
    model = wl.SocraticClassifier().fit(x, votes)
    assert accuracy(model.label_proba_[voted], gold[voted]) > 0.99


@pytest.mark.parametrize("others", ["rules", "judges", "one judge"])
def test_a_rare_class_keeps_about_the_rows_that_it_has(others):
    """Its rule finds 15 of its 20 rows, on which the other sources are silent."""
    rng, (x, judges, gold) = np.random.default_rng(1), planted(3000, inside=None, abstain=0)
    votes = {"rules": keyword_rules(x, 2), "judges": judges, "one judge": with_slips(gold, 0.05)[:, None]}[others]
    own_words = rng.random((3000, 10)) < np.where(np.arange(3000) < 20, 0.3, 0.02)[:, None]
    votes[:20] = -1
    x, votes = sparse.hstack([x, own_words], "csr"), np.column_stack([votes, np.where(np.arange(3000) < 15, 2, -1)])
    model = wl.SocraticClassifier().fit(x, votes)
    labelled = model.label_proba_.argmax(axis=1) == 2
    assert labelled[:15].sum() >= 13
    assert labelled[20:].sum() <= 5
    assert (model.predict(x) == 2).sum() <= 30


@pytest.mark.parametrize("has_rules", [False, True])
def test_a_class_that_plenty_of_gold_never_shows_gets_next_to_no_rows(has_rules):
    x, _, gold = planted(800, signal=0.3)
    votes = keyword_rules(x, 2, 4) if has_rules else None
    labels = wl.SocraticClassifier([0, 1, 2]).fit(x, votes, some_gold(gold, 150)).label_proba_[150:]
    assert (labels.argmax(axis=1) == 2).mean() < 0.005
    assert labels[:, 2].mean() < 0.025
