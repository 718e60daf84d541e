import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import lars_path

from weaklabel.classifiers.socratic.difference import disagreement, lasso_path


@given(st.integers(0, 10_000))
def test_columns_enter_in_the_order_of_scikit_learns_path(seed):
    rng = np.random.default_rng(seed)
    x = (rng.random((120, 1)) + rng.random((120, 25)) < 0.8).astype(float)
    target = x @ rng.normal(size=25) + rng.normal(size=120)
    coefficients = lars_path(x - x.mean(axis=0), target - target.mean(), method="lasso")[2]
    entry = np.where(coefficients.any(axis=1), (coefficients != 0).argmax(axis=1), np.inf)
    assert lasso_path(sparse.csr_array(x), target, 15) == np.argsort(entry)[:15].tolist()


def test_rare_features_do_not_impersonate_the_intercept():
    rng = np.random.default_rng(0)
    x = rng.random((5000, 300)) < np.where(np.arange(300) < 3, 0.2, 0.01)
    target = np.where(rng.random(5000) < 0.03 + 0.2 * x[:, :3].sum(axis=1), 1.0, -1.0)
    assert sorted(lasso_path(sparse.csr_array(x), target, 3)) == [0, 1, 2]


def test_copies_complements_and_constants_never_enter():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 200)) < 0.3
    chosen = lasso_path(np.column_stack([np.ones(200), a, a, ~a, b]), 3.0 * a + b + rng.normal(0, 0.1, 200), 5)
    assert len(chosen) == 2
    assert chosen[1] == 4


@pytest.mark.parametrize(("shape", "target"), [((4, 0), np.arange(4.0)), ((0, 3), np.empty(0)), ((4, 3), np.ones(4))])
def test_nothing_to_explain_gives_no_features(shape, target):
    assert lasso_path(np.eye(*shape), target, 3) == []


def test_disagreement_is_the_papers_product_for_two_classes():
    y_g, y_d = np.array([0.8, -0.4, 0.1]), np.array([1, 1, -1])
    np.testing.assert_allclose(disagreement(np.column_stack([1 - y_g, 1 + y_g]) / 2, (y_d + 1) // 2), -y_g * y_d)
