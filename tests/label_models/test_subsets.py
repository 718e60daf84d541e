import numpy as np
import pytest
from planted_subsets import MARKS, planted
from scipy.special import logit

import weaklabel as wl
from weaklabel.label_models.subsets import SubsetWeights, fit_subset_weights, freedom


def test_changes_are_the_sum_written_out():
    rng = np.random.default_rng(0)
    array, marks = rng.integers(-1, 3, (30, 4)), rng.random((30, 2)) < 0.5
    weights = SubsetWeights(rng.normal(size=4), rng.normal(size=(4, 2)))
    per_vote = weights.offsets + marks @ weights.weights.T
    expected = np.column_stack([(per_vote * (array == code)).sum(axis=1) for code in range(3)])
    np.testing.assert_allclose(weights.changes(wl.Votes.from_array(array), marks), expected)


@pytest.mark.parametrize("classes", [2, 4])
def test_with_gold_the_weights_are_the_planted_changes_in_log_odds(classes):
    x, array, gold = planted(20_000, classes)
    votes, marks, scores = wl.Votes.from_array(array), x[:, MARKS].toarray() > 0, np.zeros((len(gold), classes))
    fitted = fit_subset_weights(votes, marks, scores, gold, np.full(6, 0.7), freedom(votes))
    expected = np.zeros((6, 2))
    expected[0:2, 0] = expected[2:4, 1] = logit(0.25) - logit([0.88, 0.85])
    np.testing.assert_allclose(fitted.weights, expected, atol=0.15)


def test_one_sided_sources_cannot_confirm_themselves():
    assert freedom(wl.Votes.from_array([[0, 0], [0, 1]])).tolist() == [0, 1]
    assert freedom(wl.Votes.from_proba([[[1, 1, 0], [1, 1, 0]], [[1, 1, 0], [0, 0, 1]]])).tolist() == [0, 1]
