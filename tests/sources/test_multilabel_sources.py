"""Sources in a multi-label task."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import weaklabel as wl
from weaklabel.pipeline.rules_file import rules_from_text
from weaklabel.pipeline.source_set import apply_sources
from weaklabel.sources.cells import read_labels

CLASSES = ("billing", "delivery", "food, drink")
HEAD = 'task = "Multi-label"\nclasses = ["billing", "delivery", "food, drink"]\n'
RULES = (
    HEAD
    + """[[rule]]
name = "both"
labels = ["billing", "delivery"]
keywords = ["refund"]
unless = { keywords = ["no refund"] }
[[rule]]
name = "free"
label = "delivery"
against = "billing"
regex = "free"
[[rule]]
name = "silent"
against = ["billing"]
keywords = ["zzz"]
[[votes]]
column = "worker"
mapping = { post = "delivery", other = "" }
[[votes]]
name = "model"
probabilities = { billing = "p" }
"""
)
TABLE = {"text": ["a refund", "free, no refund", None], "worker": [None, "post; other", "[]"], "p": ["0.9", "no", ""]}

multilabel_set = partial(wl.SourceSet, task="multilabel")


def said(votes):
    """For each source and row, its labels with + or -."""
    found = {}
    for row, source, label, present in votes.itertuples(index=False):
        found[source, row] = found.get((source, row), "") + str(label)[0] + "-+"[present]
    return found


def test_a_rules_file_votes_for_and_against_labels_and_is_saved_as_plain_data(tmp_path):
    rules = rules_from_text(RULES, "r.toml")
    votes, seen_by = rules.apply(TABLE, return_seen_by=True)
    assert said(votes) == {
        ("both", 0): "b+d+",
        ("model", 0): "b+",
        ("free", 1): "b-d+",
        ("worker", 1): "b-d+f-",
        ("model", 1): "b-",
        ("worker", 2): "b-d-f-",
    }
    assert votes.row.is_monotonic_increasing
    assert tuple(votes.source.cat.categories) == rules.names == ("both", "free", "silent", "worker", "model")
    assert seen_by == [("model",), ("worker", "model"), ("worker",)]
    rules.save(tmp_path / "saved")
    rewritten = HEAD + "".join(item.to_toml() if isinstance(item, wl.Rule) else "" for item in rules)
    assert said(rules_from_text(rewritten, "r").apply(TABLE)) == said(rules.only(rules.names[:3]).apply(TABLE))
    for again in wl.load(tmp_path / "saved"), pickle.loads(pickle.dumps(rules)):
        pd.testing.assert_frame_equal(again.apply(TABLE), votes)
    pd.testing.assert_frame_equal(rules.apply(pd.DataFrame(TABLE)[:0]), votes[:0])


@pytest.mark.parametrize(
    "cell",
    [
        ["billing", "delivery"],
        ("Delivery ", "billing", "billing"),
        {"billing", "delivery"},
        np.array(["billing", "delivery"]),
        '["billing", "delivery"]',
        "['billing', 'delivery']",
        "['billing' 'delivery']",
        "{billing,delivery}",
        "billing; delivery;",
        "BILLING,delivery",
        "billing | delivery",
        "billing\ndelivery",
        "billing delivery",
        [0, 1],
        [1, 1, 0],
        np.array([True, True, False]),
        [0.9, 0.6, 0.1],
        '{"billing": true, "delivery": "yes", "food, drink": 0}',
    ],
)
def test_every_spelling_of_a_list_means_the_same(cell):
    assert read_labels(cell, CLASSES) == {0: True, 1: True, 2: False}


def test_empty_cells_abstain_and_empty_lists_do_not():
    assert [read_labels(cell, CLASSES) for cell in (None, np.nan, pd.NA, " ", "NA", -1)] == [None] * 6
    for cell in [], "[]", "none", np.array([]), ["none"]:
        assert read_labels(cell, CLASSES) == {0: False, 1: False, 2: False}
    assert read_labels("food, drink", CLASSES, exhaustive=False) == {2: True}
    assert read_labels("food, drink; billing", CLASSES, exhaustive=False) == {0: True, 2: True}
    assert read_labels({"billing": False, "delivery": None}, CLASSES) == {0: False}
    assert read_labels("none", ("none", "some")) == {0: True, 1: False}
    assert read_labels([1, 1], (0, 1)) == {0: False, 1: True}
    with pytest.raises(wl.WeaklabelError, match="could be positions"):
        read_labels([0, 1], ("a", "b"))


def test_a_single_label_takes_yes_and_no():
    cells = ["toxic", "yes", True, 1, 0.8, ["toxic"], "no", False, 0, "0.0", "[]", "none"]
    assert [read_labels(cell, ("toxic",)) for cell in cells] == [{0: True}] * 6 + [{0: False}] * 6


def test_a_python_file_names_its_task_and_functions_say_only_what_they_return(tmp_path):
    (tmp_path / "r.py").write_text("""import weaklabel as wl
from weaklabel.pipeline.source_set import apply_sources
task, classes = "multilabel", ["a", "b"]
ANSWERS = {"one": "a", "list": ["b", "a"], "dict": {"b": False}, "empty": [], "none": None}
plain = wl.source(lambda row: ANSWERS[row.text], name="plain")
batch = wl.source(lambda rows: [ANSWERS[row.text] for row in rows], name="batch", batch_size=2, exhaustive=True)
rule = wl.Rule("rule", against="a", keywords=["none"])
""")
    votes = said(wl.load_rules(tmp_path / "r.py").apply(["one", "list", "dict", "empty", "none"]))
    assert [votes.get(("plain", row)) for row in range(5)] == ["a+", "a+b+", "b-", None, None]
    assert [votes.get(("batch", row)) for row in range(5)] == ["a+b-", "a+b+", "b-", "a-b-", None]
    assert votes["rule", 4] == "a-"


def test_a_python_file_may_use_the_name_task_for_something_else(tmp_path):
    rule = 'import weaklabel as wl\nclasses = ["a", "b"]\nrule = wl.Rule("r", "a", regex="x")\n'
    (tmp_path / "r.py").write_text(rule + 'task = "spam detection"\ncolumn = 3')
    assert isinstance(wl.load_rules(tmp_path / "r.py"), wl.SourceSet)


def test_bad_cells_name_their_row_and_source_or_abstain():
    rules = multilabel_set([wl.VoteColumn("w"), wl.Rule("big", "billing", column="n", above=1)], CLASSES)
    table = {"w": ["billing", "billing; delivry", "billing"], "n": ["2", "2", "many"]}
    with pytest.raises(wl.WeaklabelError, match=r"Source 'w', row 11: 'delivry' is not a class. Did you mean"):
        rules.apply(table, first_row=10)
    found, failures = apply_sources(rules, table, on_error="abstain")
    assert {name: failed.rows for name, failed in failures.items()} == {"w": [1], "big": [2]}
    assert set(said(found.frame)) == {("w", 0), ("w", 2), ("big", 0), ("big", 1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('task = "multi"\nclasses = ["a"]', "line 1: 'multi' is not a task"),
        (HEAD + '[[rule]]\nname = "r"\nregex = "x"\nlabel = ["billing", "x"]', "line 6.*'x' is not a class"),
        (HEAD + '[[rule]]\nname = "r"\nregex = "x"\nlabels = ["billing", "x"]', "line 6.*'x' is not a class"),
        (HEAD + '[[rule]]\nname = "r"\nregex = "x"\nagainst = "x"', "line 6.*'x' is not a class"),
        (HEAD + '[[rule]]\nname = "r"\nregex = "x"\nlabel = []', "line 6.*needs classes"),
        (HEAD + '[[rule]]\nname = "r"\nregex = "x"\nlabel = "billing"\nagainst = "billing"', "line 7.*also the rule's"),
        (HEAD + '[[rule]]\nname = "r"\nregex = "(x)"\nlabel = "billing"\ngroup = 1', 'line 7.*needs task = "tagging"'),
        ('classes = ["a", "b"]\n[[rule]]\nname = "r"\nregex = "x"\nagainst = "a"', 'line 5.*needs task = "multilabel"'),
    ],
)
def test_a_fault_is_refused_with_its_line(text, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        rules_from_text(text, "r.toml")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        RandomForestClassifier(5, random_state=0),
        MLPClassifier((8,), solver="lbfgs", random_state=0),
    ],
)
def test_a_multilabel_classifier_votes_what_it_predicts(model):
    texts, y = ["pay", "post", "pay post", "hello"] * 8, np.array([[1, 0], [0, 1], [1, 1], [0, 0]] * 8)
    fitted = make_pipeline(CountVectorizer(), model).fit(texts, y)
    source = wl.ClassifierSource("m", fitted, mapping={0: "delivery", 1: "billing"})
    votes = said(multilabel_set([source], CLASSES).apply([*texts[:4], ""]))
    assert votes == {("m", 0): "b-d+", ("m", 1): "b+d-", ("m", 2): "b+d+", ("m", 3): "b-d-"}
    assert multilabel_set([source], CLASSES).apply([""]).empty
    with pytest.raises(wl.WeaklabelError, match="judges 2 labels"):
        multilabel_set([wl.ClassifierSource("m", fitted)], CLASSES)


def test_a_classifier_that_picks_one_class_says_nothing_of_the_others():
    fitted = make_pipeline(CountVectorizer(), LogisticRegression()).fit(["pay", "post"], ["billing", "delivery"])
    rules = multilabel_set([wl.ClassifierSource("m", fitted)], CLASSES)
    assert said(rules.apply(["post", ""])) == {("m", 0): "d+"}
    assert rules.apply(["post"], return_seen_by=True)[1] is None
    with pytest.raises(wl.WeaklabelError, match="Leave out soft"):
        multilabel_set([wl.ClassifierSource("m", fitted, soft=True)], CLASSES)
