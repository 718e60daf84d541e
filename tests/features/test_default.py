import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import weaklabel as wl
from weaklabel.features.columns import CategoryColumn, NumberColumn
from weaklabel.features.text import TextColumn

FRAME = pd.DataFrame(
    {
        "body": [f"the {word} was here on day {n}" for n, word in enumerate(["cat", "dog", "owl", "cat"] * 10)],
        "age": np.arange(40) * 1.5,
        "city": ["Oslo", "New York", "Lima", "Oslo"] * 10,
    }
)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def terms(texts):
    column = TextColumn.learn(texts)
    return [column.term(index) for index in range(column.width)]


def test_text_features_equal_scikit_learns():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["Ab", "ab", "c,", "d!", "e_f", "12", "g.h"], rng.integers(0, 9))) for _ in range(300)]
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+|[^\w\s]").fit(texts)
    assert sorted(terms(texts)) == sorted(peer.vocabulary_)
    new = [*texts[:20], "ab unseen 12 12"]
    expected = peer.transform(new)[:, [peer.vocabulary_[term] for term in terms(texts)]]
    np.testing.assert_allclose(dense(wl.DefaultFeatures().fit(texts).transform(new)), dense(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("我喜欢这首歌", "喜 欢"),
        ("यह हिन्दी है", "हिन्दी"),
        ("ПРИВЕТ, мир", "привет"),
        ("cafe\u0301 ok", "café"),
        ("caf\u00e9 ok", "café"),
        ("한국어 노래", "노래"),
        ("\uff26\uff32\uff25\uff25 ok", "free"),
        ("a😀b", "😀"),
    ],
)
def test_any_script_gives_sensible_terms(text, term):
    assert term in terms([text])


def test_columns_are_judged_by_content_so_a_csv_file_gives_the_same_features():
    typed, as_text = wl.DefaultFeatures().fit(FRAME), wl.DefaultFeatures().fit(FRAME.astype(str))
    assert list(map(type, as_text.encoders_.values())) == [TextColumn, NumberColumn, CategoryColumn]
    np.testing.assert_allclose(dense(as_text.transform(FRAME.astype(str))), dense(typed.transform(FRAME)))


def test_polars_other_column_orders_and_letter_case_give_the_same_features():
    polars = pytest.importorskip("polars")
    features = wl.DefaultFeatures().fit(FRAME)
    untidy = FRAME.assign(city=" " + FRAME["city"].str.upper(), extra=1)[["extra", "city", "age", "body"]]
    for table in (polars.from_pandas(FRAME), untidy):
        np.testing.assert_array_equal(dense(features.transform(table)), dense(features.transform(FRAME)))


def test_missing_numbers_are_marked_and_outliers_are_bounded():
    values = [*map(str, range(50)), "", "n/a", "inf"]
    features = wl.DefaultFeatures().fit(pd.DataFrame({"n": values}))
    matrix = features.transform(pd.DataFrame({"n": ["", "24.5", "1e30"]}))
    np.testing.assert_allclose(matrix, [[0, 1], [0, 0], [5, 0]], atol=1e-6)


def test_each_column_has_a_name():
    features = wl.DefaultFeatures().fit(FRAME.assign(age=[None, *FRAME["age"][1:]]))
    named = pd.DataFrame(dense(features.transform(FRAME)), columns=features.get_feature_names_out())
    assert list(named.columns[-5:]) == ["age", "age is missing", "city=lima", "city=new york", "city=oslo"]
    assert (named["body: the owl"] > 0).tolist() == FRAME["body"].str.contains("the owl").tolist()
    assert wl.DefaultFeatures().fit(["a"]).get_feature_names_out().tolist() == ["text: a"]
    assert wl.DefaultFeatures().fit(np.eye(2)).get_feature_names_out().tolist() == ["x0", "x1"]


def test_numbers_pass_through_and_gaps_in_an_array_are_filled():
    array = np.arange(12.0).reshape(6, 2)
    np.testing.assert_array_equal(wl.DefaultFeatures().fit_transform(array), array)
    array[0, 0] = np.nan
    assert np.isfinite(wl.DefaultFeatures().fit_transform(array)).all()


@pytest.mark.parametrize(
    ("fitted", "later", "message"),
    [
        (FRAME, FRAME[["age"]], "lacks the columns 'body', 'city'"),
        (np.ones((3, 2)), np.ones((3, 4)), "4 columns; the model has 2"),
        (np.ones((3, 2)), ["a", "b"], "matrix of numbers"),
        (np.ones((3, 2)), np.full((1, 2), np.nan), "NaN"),
        (["a", "b"], "a single text", "list of texts"),
        (["a", "b"], ["half \ud83d"], "not valid Unicode"),
        (["a", "b"], sparse.eye(2), "sparse matrix"),
        (["a", "b"], np.ones((2, 3)), "lacks the columns 'text'"),
    ],
)
def test_rows_of_another_form_are_refused(fitted, later, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.DefaultFeatures().fit(fitted).transform(later)


@given(st.lists(st.none() | st.text(max_size=12), min_size=1, max_size=8))
def test_any_texts_give_rows_of_unit_or_no_length(texts):
    lengths = np.linalg.norm(dense(wl.DefaultFeatures().fit_transform(texts)), axis=1)
    assert len(lengths) == len(texts)
    assert np.all(np.isclose(lengths, 1) | (lengths == 0))


@pytest.mark.parametrize("threads", ["1", "3"])
def test_features_do_not_depend_on_blocks_threads_or_fitting_at_once(threads, monkeypatch):
    words = np.random.default_rng(0).choice([*"abcdefghijklmnopqrstuvwxyz", "", "9"], (400, 5))
    texts = pd.Series([" ".join(row) for row in words] * 2, index=range(800, 0, -1))
    expected = wl.DefaultFeatures().fit(texts).transform(texts).toarray()
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    monkeypatch.setattr("weaklabel.features.text._BLOCK_TEXTS", 70)
    features = wl.DefaultFeatures()
    np.testing.assert_array_equal(features.fit_transform(texts).toarray(), expected)
    np.testing.assert_array_equal(features.transform(texts).toarray(), expected)
