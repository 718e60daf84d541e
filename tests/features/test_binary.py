import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from weaklabel.features.binary import Cuts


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
