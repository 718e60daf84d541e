"""``to_sklearn`` answers as the pipeline does, where weaklabel is absent too, or says what is in the way."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sentence_models import tiny_model
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

import weaklabel as wl

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error:::sklearn")
MODELS = Path(__file__).parents[1] / "fixtures" / "format1" / "models"
WORDS = [
    ["Free!", "İSTANBUL", "免费", "\uff26\uff32\uff25\uff25", "win_2", "हिन्दी"],
    ["song,", "ΟΔΟΣ", "好歌", "cafe\u0301", "don't", "ภาษา"],
    ["why?", "Straße", "ọ̀rọ̀", "😀😀", "a\u00a0b", "½"],
]


def made(classes, rows=240, seed=0):
    """A generated table with odd and missing cells, its votes, and its true classes."""
    rng = np.random.default_rng(seed)
    gold = np.minimum(rng.integers(len(classes) + 2, size=rows), len(classes) - 1)

    def noisy(right):
        return np.where(rng.random(rows) < right, gold, rng.integers(len(classes), size=rows))

    def texts():
        return [" ".join(rng.choice(WORDS[code]) for code in row) for row in zip(*map(noisy, [0.4] * 5), strict=True)]

    table = pd.DataFrame(
        {
            "age": gold + rng.normal(size=rows),
            "text": texts(),
            "city": rng.choice(["", " "], rows).astype(object) + np.array(["Oslo", "LIMA", "Pune"])[noisy(0.5)],
            "price": [f" {number:.1f}" for number in gold + rng.standard_cauchy(rows)],
            "body": texts(),
            "member": noisy(0.5) == 0,
            "size": gold + rng.normal(size=rows),
        }
    )
    for name, odd in [("age", np.nan), ("age", np.inf), ("text", None), ("city", None), ("price", "n/a")]:
        table.loc[rng.random(rows) < 0.03, name] = odd
    votes = np.column_stack([np.where(rng.random(rows) < 0.6, noisy(0.7), -1) for _ in range(4)])
    return table, votes, np.array(classes, object)[gold]


def fitted(columns, classes=("spam", "ham"), gold=False, **options):
    table, votes, truth = made(classes)
    classifier = wl.SocraticClassifier(classes, max_subsets=0, **options)
    y = np.where(np.arange(len(table)) < 80, truth, None) if gold else None
    return wl.Pipeline(feature_columns=columns, classifier=classifier).fit(table, y, votes=votes)


def check_alike(pipeline, table):
    model, classes = pickle.loads(pickle.dumps(pipeline.to_sklearn())), pipeline.classes_.tolist()
    assert model.classes_.tolist() == sorted(classes, key=str if pipeline.classes_.dtype == object else None)
    ours = pipeline.predict_proba(table)[:, list(map(classes.index, model.classes_))]
    np.testing.assert_allclose(model.predict_proba(table), ours, atol=1e-3)
    assert model.predict(table).tolist() == pipeline.predict(table).tolist()
    return model


THREE = ("spam", "ham", "ask")
EVERY_KIND = ["age", "text", "city", "price", "body", "member"]
CASES = {
    "text": (["text"], {}),
    "plain text": ("body", {"classes": THREE}),
    "mixed, with gold": (EVERY_KIND, {"classes": THREE, "gold": True, "metric": "macro_f1"}),
    "numbers": (["age", "price", "size"], {"classes": (10, 9), "metric": "f1"}),
    "ordered": (["age", "size"], {"classes": ("low", "mid", "high"), "ordered": True}),
    "plain number": ("size", {"classes": ("b", 1)}),
    "categories": (["city", "member"], {"refine": False}),
    "own vectoriser": ("body", {"features": TfidfVectorizer()}),
    "own dense features": (["size", "text"], {"features": make_column_transformer((StandardScaler(), ["size"]))}),
    "margins": (EVERY_KIND, {"end_model": LinearSVC(), "gold": True}),
    "margins of three": (["text"], {"classes": THREE, "end_model": LinearSVC()}),
    "dense trees": (EVERY_KIND, {"end_model": HistGradientBoostingClassifier(max_iter=3)}),
    "raw input": ("body", {"classes": THREE, "end_model": make_pipeline(TfidfVectorizer(), MultinomialNB())}),
}


SLOW_CASES = {"margins", "dense trees", "mixed, with gold"}


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=pytest.mark.slow if case in SLOW_CASES else ()) for case in CASES]
)
def test_it_gives_the_same_probabilities_on_new_rows(case):
    columns, options = CASES[case]
    check_alike(fitted(columns, **options), made(options.get("classes", THREE), seed=1)[0])


def test_it_does_for_a_pipeline_that_release_0_1_saved():
    rows = pd.DataFrame(json.loads((MODELS / "expected.json").read_text())["rows"])
    check_alike(wl.load(MODELS / "pipeline.wl"), rows)


def multilabel(columns, labels=THREE):
    table, votes, _ = made(THREE)
    row, source = np.nonzero((votes >= 0) & (votes < len(labels)))
    lines = pd.DataFrame({"row": row, "source": source, "label": np.array(THREE)[votes[row, source]]})
    return wl.Pipeline(task="multilabel", classes=labels, feature_columns=columns).fit(table, votes=lines)


@pytest.mark.parametrize(("columns", "labels"), [("text", THREE[:2]), (EVERY_KIND, THREE), (["age", "size"], THREE)])
def test_it_gives_the_same_labels_where_a_row_has_several(columns, labels):
    pipeline, table = multilabel(columns, labels), made(THREE, seed=1)[0]
    pipeline.classifier_.thresholds_ = np.array([0.3, 0.6, 0.45])[: len(labels)]
    model, ours = pickle.loads(pickle.dumps(pipeline.to_sklearn())), pipeline.predict(table)
    assert model.classes_.tolist() == sorted(labels)
    np.testing.assert_allclose(model.predict_proba(table), ours["p_" + model.classes_.astype(object)], atol=1e-4)
    assert [set(model.classes_[marks == 1]) for marks in model.predict(table)] == list(map(set, ours["weak_labels"]))


def test_a_tagger_and_a_lone_label_are_in_the_way():
    with pytest.raises(wl.WeaklabelError, match="one label"):
        multilabel("text", THREE[:1]).to_sklearn()
    spans = pd.DataFrame({"row": range(20), "source": "cities", "start": 3, "end": 7, "label": "place"})
    tagging = wl.Pipeline(task="tagging").fit(pd.DataFrame({"text": ["in Oslo", "to Lima"] * 10}), votes=spans)
    with pytest.raises(wl.WeaklabelError, match="Tagger marks spans"):
        tagging.to_sklearn()


def test_one_text_column_comes_in_any_form():
    pipeline, table = fitted(["body"]), made(THREE, 20)[0]
    model, texts = check_alike(pipeline, table), table["body"].tolist()
    forms = texts, np.array(texts), table["body"], table.rename(columns=str.upper), table.to_dict("records")
    for one in (pipeline, model):
        for form in forms:
            np.testing.assert_allclose(one.predict_proba(form), one.predict_proba(table))
        np.testing.assert_allclose(one.predict_proba([None]), one.predict_proba([""]))
        with pytest.raises(LookupError, match="body"):
            one.predict(table[["text"]])
    np.testing.assert_allclose(model[1:].predict_proba(texts), model.predict_proba(table))


@pytest.mark.slow
def test_it_opens_where_weaklabel_cannot_be_imported(tmp_path):
    table = made(THREE, 30, seed=1)[0]
    models = [fitted(columns, **options).to_sklearn() for columns, options in map(CASES.get, ["text", "margins"])]
    expected = [model.predict(table).tolist() for model in models]
    (tmp_path / "plain").write_bytes(pickle.dumps((models, table)))
    (tmp_path / "bare").write_bytes(pickle.dumps((models[0][1:], table["text"].fillna("").tolist())))
    joblib.dump((models, table), tmp_path / "joblib")
    program = f"""
import pickle, sys
absent = ["weaklabel", "numba", "pandas"]
class Finder:
    def find_spec(self, name, *_):
        if name in absent:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Finder())
model, texts = pickle.load(open("bare", "rb"))
assert model.predict(texts).tolist() == {expected[0]}
absent.pop()
import joblib
for models, table in pickle.load(open("plain", "rb")), joblib.load("joblib"):
    assert [model.predict(table).tolist() for model in models] == {expected}
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


class Mine(wl.LogisticModel):
    pass


def shout(texts):
    return [text.upper() for text in texts]


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ([], {}, "no classifier"),
        (["text"], {"end_model": Mine()}, "end model is a Mine"),
        ("body", {"features": make_pipeline(FunctionTransformer(shout), TfidfVectorizer())}, "shout .* its features"),
        (["text"], {"features": make_pipeline(wl.DefaultFeatures())}, "DefaultFeatures .* its features"),
    ],
)
def test_it_names_the_part_that_is_in_the_way(columns, options, cause):
    with pytest.raises(wl.WeaklabelError, match=cause):
        fitted(columns, **options).to_sklearn()


def test_embeddings_are_in_the_way(tmp_path):
    with pytest.raises(wl.WeaklabelError, match="embeddings"):
        fitted(["text"], features=wl.DefaultFeatures(embed=tiny_model(tmp_path))).to_sklearn()


def test_it_needs_a_fitted_pipeline():
    with pytest.raises(NotFittedError):
        wl.Pipeline().to_sklearn()
