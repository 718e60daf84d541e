"""What people know reaches the fit alike from the rules file, the command line and Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import column
from three_tasks import make_job

import weaklabel as wl

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")

VOTES = "".join(f'[[votes]]\ncolumn = "{name}"\n' for name in ("a", "b", "c", "expert"))


@pytest.fixture
def panel(weaklabel):
    """Three sources that err together, and a good one. One row in five is a 1."""
    rng = np.random.default_rng(0)
    truth = (rng.random(400) < 0.2).astype(int)
    shared = truth ^ (rng.random(400) < 0.3)
    votes = {name: shared ^ (rng.random(400) < 0.1) for name in "abc"} | {"expert": truth ^ (rng.random(400) < 0.04)}
    pd.DataFrame(votes).to_csv("panel.csv", index=False)
    return truth


@pytest.mark.parametrize(
    ("above", "below", "flags", "settings"),
    [
        ("", "accuracy = 0.95", "--accuracy expert=95%", {"accuracy": {"expert": 0.95}}),
        ("class_balance = { 0 = 0.8, 1 = 0.2 }", "", "--class-balance 0=0.8,1=0.2", {"class_balance": [0.8, 0.2]}),
        ("class_balance = [4, 1]", "", "--class-balance 4,1", {"class_balance": {1: 0.2, 0: 0.8}}),
    ],
)
def test_every_way_to_say_it_gives_the_same_better_labels(weaklabel, panel, above, below, flags, settings):
    Path("plain.toml").write_text(f"classes = [0, 1]\n{VOTES}")
    Path("stated.toml").write_text(f"classes = [0, 1]\n{above}\n{VOTES}{below}")
    weaklabel("label panel.csv --rules stated.toml --out file.csv --quiet")
    weaklabel(f"label panel.csv --votes a,b,c,expert {flags} --out flags.csv --quiet")
    table, plain = pd.read_csv("panel.csv"), wl.load_rules("plain.toml")
    expected = wl.Pipeline(plain, **settings).fit_label(table)
    by_hand = wl.load_rules("stated.toml").apply(table)
    for found in (
        column("file.csv", "p_1"),
        column("flags.csv", "p_1"),
        wl.LabelModel().fit(by_hand).predict_proba(by_hand)[:, 1],
    ):
        np.testing.assert_allclose(np.array(found, float), expected["p_1"], atol=1e-6)
    unstated = wl.Pipeline(plain).fit_label(table)
    assert np.mean(expected["weak_label"] == panel) > np.mean(unstated["weak_label"] == panel)


@pytest.mark.parametrize("features", ["--features=", "--features text"])
def test_the_label_on_a_scale_is_a_median(weaklabel, features):
    rng = np.random.default_rng(0)
    votes = np.clip(rng.integers(1, 6, (200, 1)) + rng.integers(-1, 2, (200, 3)), 1, 5)
    votes[0] = 1, 4, 5
    pd.DataFrame(votes, columns=list("abc")).assign(text=[f"item {row % 7}" for row in range(200)]).to_csv(
        "r.csv", index=False
    )
    weaklabel(f"label r.csv --votes a,b,c --ordered {features} --out o.csv --model m --quiet")
    weaklabel("predict r.csv --use-sources --model m --out again.csv --quiet")
    for labelled in map(pd.read_csv, ("o.csv", "again.csv")):
        medians = 1 + (labelled.filter(like="p_").cumsum(axis=1) < 0.5).sum(axis=1)
        assert labelled["weak_label"].tolist() == medians.tolist()
        assert labelled["weak_label"][0] in (3, 4)


def test_a_scale_of_words_must_be_listed_in_order(weaklabel):
    votes = pd.DataFrame({"a": ["low", "medium", "high"], "b": ["low", "high", "high"]})
    votes.to_csv("r.csv", index=False)
    assert "List the classes in order" in weaklabel.error("label r.csv --votes a,b --ordered --out o.csv")
    with pytest.raises(wl.WeaklabelError, match="List the classes in order"):
        wl.Pipeline(class_balance=[1, 2, 3]).fit(votes, votes=votes)
    weaklabel("label r.csv --votes a,b --ordered --classes low,medium,high --out o.csv")


def test_a_metric_moves_labels_and_no_probability(weaklabel):
    for metric in ("accuracy", "balanced_accuracy"):
        weaklabel(f"label comments.csv --rules rules.toml --metric {metric} --out {metric}.csv --quiet")
    assert column("accuracy.csv", "p_spam") == column("balanced_accuracy.csv", "p_spam")


def test_each_label_of_several_has_its_own_share_and_a_rule_its_accuracy():
    job = make_job("multilabel")
    plain = wl.Pipeline(job.rules, feature_columns=[]).fit_label(job.table)
    doubted = wl.Pipeline(job.rules, feature_columns=[], accuracy={"refund": 0.55}).fit_label(job.table)
    has_refund = job.table["text"].str.contains("refund")
    assert doubted["p_billing"][has_refund].max() < plain["p_billing"][has_refund].min()
    common = wl.SourceSet(job.rules, job.rules.classes, task="multilabel", class_balance={"login": 0.6})
    assert wl.Pipeline(common, feature_columns=[]).fit_label(job.table)["p_login"].mean() == pytest.approx(
        0.6, abs=0.05
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("classes = [0, 1]\nclass_balance = { 0 = 0.5 }\n", "line 2: class_balance needs"),
        ('classes = [0, 1]\n\nordered = "yes"\n', "line 3: in ordered"),
        ('task = "tagging"\nclasses = ["a"]\nordered = true\n', "line 3: ordered does not apply"),
        ('classes = [0, 1]\n[[votes]]\ncolumn = "a"\naccuracy = 95\n', "line 4: The accuracy of 'a'"),
        ('classes = [0, 1]\n[[subset]]\nname = "s"\nlabel = 0\n', "line 4 .'s'.: 'label' is not a key"),
        ('classes = [0, 1]\n[[subset]]\nname = "s"\n', "nothing to test"),
        ('classes = ["a", "b"]\ndescriptions = { c = "Sports" }\n', "line 2: descriptions: 'c' is not a class"),
    ],
)
def test_a_slip_in_what_is_stated_has_its_line(tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.load_rules(tmp_path / "rules.toml")


@pytest.fixture
def two_channels(weaklabel):
    """Each of two sources is right on one channel and guesses on the other. The texts say nothing."""
    rng = np.random.default_rng(0)
    truth, by_mail = rng.integers(2, size=900), rng.random(900) < 0.5
    guesses = rng.integers(2, size=(3, 900))
    table = pd.DataFrame({"text": [f"message about case {row % 11}" for row in range(900)]})
    table["a"], table["b"] = np.where(by_mail, truth, guesses[0]), np.where(by_mail, guesses[1], truth)
    table["c"], table["gold"] = (
        np.where(rng.random(900) < 0.3, truth, guesses[2]),
        pd.Series(truth[:300], dtype="Int64"),
    )
    return table, by_mail, truth


@pytest.mark.parametrize("marked_by", ["a column", "a named subset"])
@pytest.mark.parametrize("size", [pytest.param(600, marks=pytest.mark.slow), 900])
def test_a_source_is_weighed_by_region(weaklabel, two_channels, marked_by, size):
    table, by_mail, truth = two_channels
    rules = "classes = [0, 1]\n" + VOTES.removesuffix('[[votes]]\ncolumn = "expert"\n')
    if marked_by == "a column":
        table["channel"] = np.where(by_mail, "mail", "chat")
    else:
        table["port"] = np.where(by_mail, 0, 1000) + np.arange(900) % 500
        rules += '[[subset]]\nname = "mail"\ncolumn = "port"\nbelow = 1000\n'
    table.to_csv("data.csv", index=False)
    Path("r.toml").write_text(rules)
    weaklabel(f"label data.csv --rules r.toml --gold gold --sample-size {size} --out o.csv --model m --quiet")
    assert wl.load("m").feature_columns_ == ["text"]
    weaklabel("predict data.csv --model m --use-sources --out again.csv --quiet")
    for path in ("o.csv", "again.csv"):
        assert np.mean(pd.read_csv(path)["weak_label"][300:] == truth[300:]) > 0.95
    assert len(wl.load("m").predict(table["text"])) == 900


@pytest.mark.parametrize(("above", "flags"), [('catch_all = "other"', ""), ("", "--catch-all other")])
def test_a_catch_all_class_gets_the_rows_that_are_like_no_voted_ones(weaklabel, above, flags):
    rng = np.random.default_rng(0)
    words = {"bill": "invoice refund charge fee", "post": "parcel courier box late", "other": "hello weather cat song"}
    truth = rng.choice(list(words), 300)
    pd.DataFrame({"text": [" ".join(rng.choice(words[topic].split(), 4)) for topic in truth]}).to_csv("d.csv")
    rules = [wl.Rule(topic, topic, keywords=words[topic].split()[:2]).to_toml() for topic in ("bill", "post")]
    Path("r.toml").write_text(f"classes = {list(words)}\n{above}\n{''.join(rules)}")
    assert "No source" not in weaklabel(f"label d.csv --rules r.toml {flags} --out o.csv --model m --quiet").err
    weaklabel("predict d.csv --model m --out again.csv --quiet")
    for path in ("o.csv", "again.csv"):
        assert np.mean(column(path, "weak_label") == truth) > 0.9
