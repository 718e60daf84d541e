import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import weaklabel as wl
from weaklabel.sources.models.voting import confident_votes

CLASSES = ("bad", "good")
MAPPING = {"neg": "bad", "pos": "good", "meh": None}


def fitted(final):
    return make_pipeline(CountVectorizer(), final).fit(["awful", "great", "fine"] * 9, ["neg", "pos", "meh"] * 9)


def votes_of(source, table, **options):
    return wl.SourceSet([source], CLASSES).apply(table, **options).to_array().ravel().tolist()


@pytest.mark.parametrize("final", [MultinomialNB(), LinearSVC()])
def test_a_classifier_votes_through_its_mapping(final):
    source = wl.ClassifierSource("m", fitted(final), mapping=MAPPING)
    assert votes_of(source, ["great", "awful", "fine", None, " "]) == [1, 0, -1, -1, -1]


def test_a_classifier_abstains_below_its_confidence():
    model, texts = fitted(MultinomialNB()), ["great", "great great"]
    between = model.predict_proba(texts).max(axis=1).mean()
    assert votes_of(wl.ClassifierSource("m", model, mapping=MAPPING, min_confidence=between), texts) == [-1, 1]


def test_labels_that_map_to_one_class_pool_their_probability():
    proba, mapping = np.array([[0.3, 0.3, 0.4], [0.25, 0.25, 0.5]]), {1: "bad", 2: "bad", 5: "good"}
    assert confident_votes(proba, [1, 2, 5], CLASSES, mapping, 0.5).tolist() == [0, -1]


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_classifier_of_several_columns_and_the_row_it_fails_on(form):
    model = LogisticRegression().fit(form(pd.DataFrame({"a": [-5, 5], "b": [0, 0]})), [0, 1])
    source = wl.ClassifierSource("m", model, column=["a", "b"])
    assert votes_of(source, {"b": ["0", "0"], "a": ["4", "-4"]}) == [1, 0]
    with pytest.raises(wl.WeaklabelError, match="'m', row 2"):
        votes_of(source, {"a": [4, 4, None, 4], "b": [0] * 4})


def test_a_saved_classifier_needs_trust(tmp_path):
    wl.SourceSet([wl.ClassifierSource("m", fitted(MultinomialNB()), mapping=MAPPING)], CLASSES).save(tmp_path / "s")
    with pytest.raises(wl.WeaklabelError, match="trust_code"):
        wl.load(tmp_path / "s")
    assert wl.load(tmp_path / "s", trust_code=True).apply(["great"]).to_array().tolist() == [[1]]


def test_a_score_votes_inside_its_ranges():
    source = wl.ScoreSource("s", float, thresholds={"bad": (None, -0.1), "good": (0.1, None)})
    assert votes_of(source, ["-1", "-0.1", "0", "0.1", "inf", "nan", None]) == [0, -1, -1, 1, 1, -1, -1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wl.ClassifierSource("m", MultinomialNB()), "Fit it first"),
        (lambda: wl.ClassifierSource("m", fitted(MultinomialNB())), "'meh' is none of"),
        (lambda: wl.ClassifierSource("m", fitted(MultinomialNB()), mapping={"poss": "good"}), "Did you mean 'pos'"),
        (lambda: wl.ClassifierSource("m", fitted(LinearSVC()), min_confidence=0.5), "needs predict_proba"),
        (lambda: wl.ClassifierSource("m", fitted(MultinomialNB()), min_confidence=80), "between 0 and 1"),
        (lambda: wl.ScoreSource("s", float, thresholds={"bad": (None, 1), "good": (0, None)}), "overlap"),
        (lambda: wl.ScoreSource("s", float, thresholds={"bad": 0.5}), "range"),
        (lambda: wl.ScoreSource("s", float, thresholds={"god": (0, 1)}), "Did you mean 'good'"),
        (lambda: wl.ScoreSource("s", str, thresholds={"good": (0, 1)}), "row 0: .*not a number"),
    ],
)
def test_mistakes_are_explained(make, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        votes_of(make(), ["1"])
