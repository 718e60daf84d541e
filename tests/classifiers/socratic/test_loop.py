"""The choice of a round."""

import numpy as np
import pytest
from planted_subsets import planted
from scipy.special import softmax

import weaklabel as wl
from weaklabel.classifiers.socratic import loop
from weaklabel.classifiers.socratic.loop import Round, is_clearly_higher, is_higher, search


def round_of(subsets, agreement, score=np.nan):
    return Round(subsets, np.broadcast_to(agreement, 400), score)


@pytest.mark.parametrize(
    ("curve", "patience", "chosen", "played"),
    [([5, 4, 9], 1, 0, 2), ([5, 4, 9, 8], 2, 2, 4), ([5, 6, 7, 6, 6, 9], 2, 2, 5), ([5, 5], 3, 0, 2)],
)
def test_the_best_round_is_returned_and_not_the_last(curve, patience, chosen, played):
    rounds = [round_of(subsets, value / 10) for subsets, value in enumerate(curve)]
    best, history = search(rounds[0], rounds.__getitem__, len(curve) - 1, patience, is_higher)
    assert best.subsets == chosen
    assert history["chosen"] == [subsets == chosen for subsets in range(played)]


def test_noise_is_no_gain():
    noise = np.random.default_rng(0).normal(0.002, 0.1, 400)
    assert not is_clearly_higher(round_of(1, 0.5 + noise), round_of(0, 0.5))
    assert is_clearly_higher(round_of(1, 0.55 + noise), round_of(0, 0.5))


def test_in_the_papers_rule_gold_overrules_agreement():
    assert not is_higher(round_of(1, 0.9, 0.6), round_of(0, 0.5, 0.8))


@pytest.mark.parametrize("most", [1, 100, 10**6])
def test_scores_summed_in_blocks_give_the_models_probabilities(monkeypatch, most):
    monkeypatch.setattr(loop, "_MOST_EVIDENCE", most)
    votes = planted(60, 3, inside=None, abstain=0.7)[1]
    model = wl.LabelModel().fit(votes)
    scores = loop.log_scores(model, model.matched(votes))
    np.testing.assert_allclose(softmax(scores, axis=1), model.predict_proba(votes))
    assert loop.log_scores(model, model.matched(votes)[:0]).shape == (0, 3)
