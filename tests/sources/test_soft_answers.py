"""Sources that give probabilities or sets, and the TOML form of model and span sources."""

import numpy as np
import pandas as pd
import pytest
from hub_models import ENTAILMENT, SENTIMENT, available
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import weaklabel as wl
from weaklabel.pipeline.rules_file import load_rules_and_files
from weaklabel.sources.rules import probability_sources

CLASSES, NONE = ["cat", "dog", "eel"], [np.nan] * 3
ANSWERS = ["dog", None, {"cat", "eel"}, {"dog": 0.5}, np.array([0.5, 0.25, 0.25], np.float32), [1.0, 0.0, 0.0]]
MEANT = [[0, 1, 0], NONE, [0.5, 0, 0.5], [0.25, 0.5, 0.25], [0.5, 0.25, 0.25], [1, 0, 0]]


def assert_votes(sources, table, expected, classes=CLASSES, **options):
    proba = wl.SourceSet(sources, classes).apply(table, **options).to_proba()
    np.testing.assert_allclose(proba[:, -1], expected, atol=1e-6)


def rules(folder, text, classes=CLASSES):
    (folder / "rules.toml").write_text(f"classes = {classes}\n{text}")
    return wl.load_rules(folder / "rules.toml")


@pytest.mark.parametrize("options", [{}, {"concurrency": 3}, {"batch_size": 4}])
def test_a_functions_answers_of_every_kind_come_back_from_the_cache(options, tmp_path):
    calls = []

    def one(row):
        calls.append(row.n)
        return ANSWERS[row.n]

    function = (lambda rows: [one(row) for row in rows]) if "batch_size" in options else one
    sources = [wl.Rule("low", "cat", column="n", below=3), wl.source(function, name="f", **options)]
    table = {"n": [*range(6)] * 30}
    assert_votes(sources, table, MEANT * 30)
    calls.clear()
    for _ in range(2):
        assert_votes(sources, table, MEANT * 30, cache=tmp_path / "cache")
    assert len(calls) == 6


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([0.5, 0.5], "2 probabilities for 3 classes"),
        ([2.0, -1.0, 0.0], "2.0 is not a probability"),
        ({"cat": "high"}, "'high' is not a probability"),
        ({"cta": 0.9}, "'cta' is not a class"),
        ({"cat", "cow"}, "'cow' is not a class"),
        (["cat", "dog"], "a set such as"),
    ],
)
def test_a_bad_answer_names_its_row_or_abstains(answer, message):
    source = wl.source(lambda row: [{"dog": 0.5}, answer][row.n], name="f")
    with pytest.raises(wl.WeaklabelError, match=f"'f', row 1.*{message}"):
        assert_votes([source], {"n": [0, 1]}, None)
    with pytest.warns(wl.WeaklabelWarning, match="failed on 1 of"):
        assert_votes([source], {"n": [0, 1]}, [MEANT[3], NONE], on_error="abstain")


def test_a_batch_may_return_an_array_of_probabilities():
    given = np.array([*MEANT, [7, 0, 0]])
    source = wl.source(lambda rows: given[[row.n for row in rows]], name="f", batch_size=4)
    assert_votes([source], {"n": range(6)}, MEANT)
    with pytest.raises(wl.WeaklabelError, match=r"row 6.*7.0 is not a probability"):
        assert_votes([source], {"n": range(7)}, None)


def test_a_classifier_is_soft_only_when_asked_and_the_cache_keeps_the_two_apart(tmp_path):
    table, y = pd.DataFrame({"x": [-3.0, -1, 0, 1, 3, 4]}), ["eel", "eel", "dog", "dog", "cat", "cat"]
    model = LogisticRegression().fit(table, y)
    proba, cache = model.predict_proba(table), tmp_path / "cache"
    assert_votes([wl.ClassifierSource("m", model, column=["x"])], table, np.eye(3)[proba.argmax(axis=1)], cache=cache)
    assert_votes([wl.ClassifierSource("m", model, column=["x"], soft=True)], table, proba, cache=cache)
    sure = wl.ClassifierSource("m", model, column=["x"], soft=True, min_confidence=0.7)
    assert_votes([sure], table, np.where(proba.max(axis=1, keepdims=True) >= 0.7, proba, np.nan))
    with pytest.raises(wl.WeaklabelError, match="soft needs predict_proba"):
        wl.ClassifierSource("m", LinearSVC().fit(table, y), soft=True)


def test_a_rule_or_a_mapping_may_say_one_of_these(tmp_path):
    rule = wl.Rule("fur", {"dog", "cat"}, keywords=["fur"])
    for sources in ([rule], rules(tmp_path, rule.to_toml())):
        assert_votes(sources, ["wet fur", "scales"], [[0.5, 0.5, 0], NONE])
    mapped = rules(tmp_path, '[[votes]]\ncolumn = "text"\nmapping = { pet = ["cat", "dog"] }')
    assert_votes(mapped, ["Pet", "eel"], [[0.5, 0.5, 0], [0, 0, 1]])
    for label, message in ((CLASSES, "line 4.*but not all"), (["cat", "cow"], "line 4.*'cow' is not a class")):
        with pytest.raises(wl.WeaklabelError, match=message):
            rules(tmp_path, f'[[rule]]\nname = "r"\nlabel = {label}\nkeywords = ["a"]')


def test_columns_of_probabilities(tmp_path):
    sources = rules(tmp_path, '[[votes]]\nname = "m"\nprobabilities = { eel = "e", cat = "c" }')
    sources.save(tmp_path / "saved")
    table = {"c": ["0.2", "", "NA", "1"], "e": ["0.7", "", "NA", "0"]}
    assert_votes(wl.load(tmp_path / "saved"), table, [[0.2, 0.1, 0.7], NONE, NONE, [1, 0, 0]])
    for cell, message in (("70", "70.0 is not a probability"), ("", "others none"), ("high", "not a number")):
        with pytest.raises(wl.WeaklabelError, match=f"'m', row 1.*{message}"):
            sources.apply({"c": ["0.2", "0.2"], "e": ["0.7", cell]})


def test_a_pattern_groups_columns_into_sources():
    columns = ["p_a_spam", "p_a_not_spam", "p_b_SPAM", "p_b_note", "text"]
    found = probability_sources("p_*_{class}", columns, ("spam", "not_spam"))
    assert {source.name: source.columns for source in found} == {"p_a": tuple(columns[:2]), "p_b": ("p_b_SPAM",)}
    with pytest.raises(wl.WeaklabelError, match="No column matches"):
        probability_sources("q_{class}", columns, ("spam", "not_spam"))


def test_span_sources_in_toml_vote_as_in_python(tmp_path):
    (tmp_path / "verbs.txt").write_text("causes\n")
    (tmp_path / "known.csv").write_text('Tea,"thirst"\r\n\r\nsalt,joy\r\n')
    text = """
        [[span_rule]]
        name = "verb"
        label = "dog"
        spans = ["a", ["b_start", "b_end"]]
        column = "between"
        dictionary = "verbs.txt"
        [[pair_lookup]]
        name = "known"
        label = "cat"
        otherwise = "eel"
        spans = ["a", "b"]
        pairs = "known.csv"
    """
    table = {"text": ["tea causes thirst", "tea brings joy"], "a_start": [0, 0], "a_end": [3, 3], "b_start": [11, 11]}
    assert rules(tmp_path, text).apply(table | {"b_end": [17, 14]}).to_array().tolist() == [[1, 0], [-1, 2]]
    read = {file.name for file in load_rules_and_files(tmp_path / "rules.toml")[1]}
    assert read == {"rules.toml", "verbs.txt", "known.csv"}
    with pytest.raises(wl.WeaklabelError, match=r"line 17.*'cow' is not a class"):
        rules(tmp_path, f'{text}\n[[rule]]\nlabel = "cow"\nname = "r"\nkeywords = ["a"]')
    with pytest.raises(wl.WeaklabelError, match=r"line 14.*no file"):
        rules(tmp_path, text.replace("known.csv", "gone.csv"))


def test_hugging_face_sources_in_toml_may_be_soft(tmp_path):
    text = f"""
        [[huggingface]]
        name = "sst"
        model = "{available(SENTIMENT)}"
        mapping = {{ positive = "good", negative = "bad" }}
        soft = true
        [[zero_shot]]
        name = "nli"
        model = "{available(ENTAILMENT)}"
        statements = {{ good = "The film is good.", bad = ["The film is bad."] }}
        soft = true
    """
    texts = ["A wonderful film.", "Dull and far too long.", " "]
    votes = rules(tmp_path, text, ["bad", "good"]).apply(texts)
    assert votes.to_array().tolist() == [[1, 1], [0, 0], [-1, -1]]
    theirs = pytest.importorskip("transformers").pipeline("text-classification", SENTIMENT)(texts[:2])
    np.testing.assert_allclose(votes.to_proba()[:2, 0].max(axis=1), [each["score"] for each in theirs], atol=1e-5)
    assert (votes.to_proba()[:2, 1] < 1).all()
