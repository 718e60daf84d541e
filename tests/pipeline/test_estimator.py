import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from commands import EXAMPLES
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import weaklabel as wl

RULES = wl.load_rules(EXAMPLES / "rules.toml")
TABLE = pd.read_csv(EXAMPLES / "comments.csv", dtype=str, nrows=200)


@pytest.fixture(scope="module")
def fitted():
    pipeline = wl.Pipeline(RULES)
    return pipeline, pipeline.fit_label(TABLE)


def test_it_is_the_sources_and_the_classifier_put_together(fitted):
    by_hand = wl.SocraticClassifier(RULES.classes).fit(TABLE[["text"]], RULES.apply(TABLE))
    np.testing.assert_allclose(fitted[1][["p_ham", "p_spam"]], by_hand.label_proba_)
    np.testing.assert_allclose(fitted[0].predict_proba(TABLE), by_hand.predict_proba(TABLE[["text"]]))


@pytest.mark.parametrize("form", ["texts", "records", "columns", "arrow", "polars"])
def test_every_kind_of_table_gives_the_same_labels(fitted, form):
    table = {
        "texts": lambda: TABLE.text.tolist(),
        "records": lambda: TABLE.to_dict("records"),
        "columns": lambda: TABLE.to_dict("list"),
        "arrow": lambda: pa.table(TABLE),
        "polars": lambda: pytest.importorskip("polars").from_pandas(TABLE),
    }[form]()
    pd.testing.assert_frame_equal(wl.Pipeline(RULES).fit_label(table), fitted[1])


def test_labels_keep_a_shuffled_frames_index(fitted):
    shuffled = TABLE.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(fitted[0].label(shuffled).sort_index(), fitted[0].label(TABLE))
    assert list(fitted[0].label(TABLE[:0])) == list(fitted[1])


def test_one_file_holds_it_all_and_needs_no_trust(fitted, tmp_path):
    fitted[0].save(tmp_path / "model")
    loaded = wl.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.label(TABLE), fitted[0].label(TABLE), check_exact=True)
    assert loaded.predict(["please subscribe to my channel", "beautiful song"]).tolist() == ["spam", "ham"]
    pd.testing.assert_frame_equal(clone(loaded).fit_label(TABLE), fitted[1])


def test_sources_are_matched_by_name(fitted, tmp_path):
    fitted[0].save(tmp_path / "model")
    loaded = wl.load(tmp_path / "model").set_params(sources=wl.SourceSet(list(RULES)[::-1], RULES.classes))
    pd.testing.assert_frame_equal(loaded.label(TABLE), fitted[0].label(TABLE))
    loaded.sources = wl.SourceSet([*list(RULES)[1:], wl.Rule("url", "spam", regex="http")], RULES.classes)
    with pytest.raises(wl.WeaklabelError, match="new: 'url'; missing: 'link'"):
        loaded.label(TABLE)


def test_your_own_models_take_a_plain_column_and_need_trust(tmp_path):
    classifier = wl.SocraticClassifier(features=CountVectorizer(), end_model=MultinomialNB(), max_subsets=1)
    pipeline = wl.Pipeline(RULES, feature_columns="text", classifier=classifier).fit(TABLE)
    assert not hasattr(classifier, "classes_")
    pipeline.save(tmp_path / "model")
    with pytest.raises(wl.WeaklabelError, match="trust_code"):
        wl.load(tmp_path / "model")
    assert wl.load(tmp_path / "model", trust_code=True).predict(["free coins on my page"]).tolist() == ["spam"]


@pytest.mark.parametrize("columns", [None, []])
def test_gold_is_read_by_name_where_the_classes_are_numbers(columns):
    frame = RULES.apply(TABLE).to_frame()
    votes = wl.Votes.from_frame(frame.apply(lambda names: names.map({"ham": 2, "spam": 1}).astype(float)), [2, 1])
    table = TABLE.assign(gold=TABLE.gold.map({"ham": 2, "spam": 1}))
    numbered = wl.Pipeline(feature_columns=columns).fit_label(table, votes=votes, gold="gold")
    named = wl.Pipeline(RULES, feature_columns=columns).fit_label(TABLE, gold="gold")
    np.testing.assert_allclose(numbered.p_1, named.p_spam)


def test_without_features_silent_rows_are_marked_and_warned_of():
    with pytest.warns(wl.WeaklabelWarning, match="rows without votes get only"):
        labels = wl.Pipeline(RULES, feature_columns=[]).fit_label(TABLE)
    assert labels.has_votes.tolist() == RULES.apply(TABLE).has_votes.tolist()


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"sources": None}, {}, "needs votes"),
        ({"sources": "rules.toml"}, {}, "load_rules"),
        ({"classifier": MultinomialNB()}, {}, "as its end_model"),
        ({"sample_size": 0}, {}, "sample_size"),
        ({}, {"gold": TABLE.gold}, "name of a column"),
        ({}, {"y": "gold"}, "one way"),
        ({}, {"y": TABLE.gold, "gold": "gold"}, "one way"),
        ({}, {"y": ["ham"]}, "1 values for 200 rows"),
        ({}, {"votes": [[0, 1]]}, "votes for 1 rows"),
    ],
)
def test_a_wrong_argument_is_named(settings, options, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.Pipeline(**{"sources": RULES} | settings).fit(TABLE, **options)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        wl.Pipeline(RULES).predict(TABLE)
