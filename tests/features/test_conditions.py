import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

import weaklabel as wl
from weaklabel.features.conditions import Cuts, condition_of


def test_a_dense_column_is_cut_at_its_quartiles():
    values = np.arange(100, dtype=np.float32)[:, None]
    assert Cuts.learn(values).apply(values).sum(axis=0).tolist() == [25, 50, 25]


def test_a_column_of_two_values_gives_one_feature_and_a_constant_one_none():
    rare, common = np.arange(100) < 5, np.arange(100) < 95
    matrix = np.column_stack([np.ones(100), 2.0 * rare - 1, common]).astype(np.float32)
    cuts = Cuts.learn(matrix)
    assert cuts.columns.tolist() == [1, 2]
    np.testing.assert_array_equal(cuts.apply(matrix).toarray(), np.column_stack([rare, common]))


@given(
    arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 0, 1, 2, -1])), st.booleans()
)
def test_the_features_are_the_comparisons_that_they_claim(array, is_sparse):
    cuts = Cuts.learn(sparse.csr_array(array) if is_sparse else array)
    cuts = cuts[np.arange(len(cuts))[::-1]]
    expected = (array[:, cuts.columns] > cuts.thresholds) != cuts.below
    for matrix in (array, sparse.csr_array(array)):
        np.testing.assert_array_equal(cuts.apply(matrix).toarray(), expected)


def described(features, rows):
    """Each cut's words, and the rows that it marks."""
    matrix = features.fit_transform(rows)
    matrix = sparse.csr_array(matrix, dtype=np.float32) if sparse.issparse(matrix) else matrix.astype(np.float32)
    cuts = Cuts.learn(matrix, features)
    marks = cuts.apply(matrix).toarray().T
    return [(str(condition_of(cuts, index, matrix, features, rows)), mark) for index, mark in enumerate(marks)]


def selected(words, table):
    """The rows that a reader of these words would pick."""
    if found := re.fullmatch(r"containing '(.+)'", words):
        return table["text"].map(lambda text: f" {found[1]} " in f" {text} ")
    if found := re.fullmatch(r"where (.+) is '(.+)'", words):
        return table[found[1]].str.lower() == found[2]
    if found := re.fullmatch(r"where (.+) (>|<=) (\S+)( or is missing)?", words):
        values = pd.to_numeric(table[found[1]])
        holds = values > float(found[3]) if found[2] == ">" else values <= float(found[3])
        return holds | (values.isna() & bool(found[4]))
    if found := re.fullmatch(r"with '(.+)'", words):
        return table[found[1]] != 0
    return table[re.fullmatch(r"where (.+) is missing", words)[1]].isna()


def numbers(seed, rows=200):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "normal": rng.normal(size=rows),
            "stamp": 1_700_000_000 + rng.integers(1000, size=rows),
            "tiny": rng.normal(size=rows) * 1e-12,
            "heavy": rng.standard_cauchy(rows) ** 3,
            "tenths": (rng.integers(10, size=rows) / 10).astype(np.float32),
            "gaps": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(50, size=rows) ** 4),
        }
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mixed", [False, True], ids=["numbers", "mixed"])
def test_a_condition_selects_exactly_the_rows_counted_in_a_table(seed, mixed):
    table, rng = numbers(seed), np.random.default_rng(seed)
    if mixed:
        table["text"] = ["@ " + " ".join(rng.choice(["a", "b", "c", "@"], rng.integers(5))) for _ in table.index]
        table["city"] = rng.choice(["Oslo", "oslo", "Lima", None], len(table))
        table["written"] = (table["stamp"] / 8).astype(str)
    found = described(wl.DefaultFeatures(), table)
    assert any("or is missing" in words for words, _ in found)
    for words, mark in found:
        assert 0 < mark.sum() < len(table), words
        assert selected(words, table).tolist() == mark.tolist(), words


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_a_condition_selects_exactly_the_rows_counted_in_a_matrix(form):
    matrix = form(numbers(0).fillna(0).to_numpy())
    table = pd.DataFrame(matrix.toarray() if sparse.issparse(matrix) else matrix).add_prefix("feature ")
    for words, mark in described(wl.DefaultFeatures(), matrix):
        assert selected(words, table).tolist() == mark.tolist(), words


@pytest.mark.parametrize(
    ("features", "rows"),
    [(TfidfVectorizer(), ["all aa", "all bb cc", "all", "all all aa"] * 5), (StandardScaler(), numbers(0).fillna(0))],
)
def test_a_condition_selects_exactly_the_rows_counted_in_a_transformers_output(features, rows):
    found, matrix = described(features, rows), features.transform(rows)
    values = matrix.toarray() if sparse.issparse(matrix) else matrix
    table = pd.DataFrame(values.astype(np.float32), columns=features.get_feature_names_out())
    for words, mark in found:
        assert selected(words, table).tolist() == mark.tolist(), words


def test_bounds_are_round_where_the_data_allow():
    table = pd.DataFrame({"price": [1.234, 2.3456, 2.71828, 15000.5, 20000.25]})
    found = [words for words, _ in described(wl.DefaultFeatures(), table)]
    assert found == ["where price > 15001", "where price > 3", "where price <= 2.4"]
