import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import weaklabel as wl
from weaklabel.classifiers.dual_ascent import INTERCEPT_FEATURE, Design, Solver


def problem(classes, rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = (rng.random((rows, 12)) < 0.3) * rng.random((rows, 12)) * 7
    return x, softmax(x @ rng.normal(0, 0.4, (12, classes)), axis=1), rng.random(rows) + 0.2


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_it_equals_scikit_learn_on_rows_repeated_per_class(classes, is_sparse):
    x, labels, weights = problem(classes)
    scaled = x if is_sparse else (x - x.mean(axis=0)) / x.std(axis=0)
    scaled = np.column_stack([scaled / np.sqrt((scaled**2).sum(axis=1).mean()), np.full(len(x), INTERCEPT_FEATURE)])
    # For two classes scikit-learn penalises the difference of the two weight vectors.
    peer = LogisticRegression(C=3.0 * (2 if classes == 2 else 1), fit_intercept=False, tol=1e-8, max_iter=1000)
    peer.fit(np.repeat(scaled, classes, axis=0), np.tile(range(classes), len(x)), (labels * weights[:, None]).ravel())
    ours = wl.LogisticModel(C=3.0).fit(sparse.csr_array(x) if is_sparse else x, labels, weights)
    np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(scaled), atol=5e-3)


def test_a_warm_start_forgets_old_labels_and_dropped_rows():
    (x, labels, weights), design = problem(3), Design.of(problem(3)[0].astype(np.float32))
    warm, cold = Solver(design, 3), Solver(design, 3)
    warm.solve(labels[::-1], weights * 10, 1e-2)
    for solver in (warm, cold):
        assert solver.solve(labels, weights * (np.arange(len(x)) % 2), 1e-5)
    np.testing.assert_allclose(warm.weights, cold.weights, atol=1e-3)


def test_units_and_constant_columns_do_not_matter():
    x, labels, _ = problem(2)
    other = np.column_stack([x * np.logspace(-4, 4, 12), np.full(len(x), 0.1)])
    expected = wl.LogisticModel().fit(x, labels).predict_proba(x)
    np.testing.assert_allclose(wl.LogisticModel().fit(other, labels).predict_proba(other), expected, atol=1e-3)


def test_a_weak_penalty_on_separable_rows_stays_finite():
    x = np.array([[-1.0], [-2.0], [1.0], [500.0]])
    assert wl.LogisticModel(C=50).fit(x, np.eye(2)[[0, 0, 1, 1]]).predict([[-50.0], [300.0]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        ([0, 1], None, "a column per class"),
        ([[0.5, 0.6], [1, 0]], None, "sum to 1"),
        ([[np.nan, 1], [1, 0]], None, "sum to 1"),
        (np.eye(2), [1, -1], "none negative"),
        (np.eye(2), [0, 0], "not all zero"),
    ],
)
def test_bad_labels_and_weights_are_named(labels, weights, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.LogisticModel().fit(np.eye(2), labels, weights)
