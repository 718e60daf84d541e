"""The one estimate of a source, and the scores beside their baselines."""

import numpy as np
import pytest
from planted_votes import noisy_votes
from reviewed import first, panel, quietly, words_of
from scipy.stats import beta, binomtest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

import weaklabel as wl
from weaklabel.analysis.binomial import posterior, wilson_lower_bound, wilson_upper_bound


def test_wilsons_bounds_equal_scipys():
    for right, tried in [(0, 5), (3, 4), (133, 326)]:
        expected = binomtest(right, tried).proportion_ci(method="wilson")
        assert (wilson_lower_bound(right, tried), wilson_upper_bound(right, tried)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("prior", "worth", "right", "tried"), [(0.9, 200, 13, 32), (0.7, 10, 6, 9), (0.5, 4, 1, 2)])
def test_the_posterior_mean_equals_a_numerical_integral(prior, worth, right, tried):
    grid = beta.ppf(
        (np.arange(20_000) + 0.5) / 20_000, [[0.5 + worth * prior], [0.5]], [[0.5 + worth * (1 - prior)], [0.5]]
    )
    weights = [[0.8], [0.2]] * grid**right * (1 - grid) ** (tried - right)
    estimate = posterior([prior], [worth], [right], [tried])
    assert estimate.value == pytest.approx((weights * grid).sum() / weights.sum(), abs=1e-3)


def misled():
    """Three sources that repeat one guess, so that the votes alone make them look good, and two that are good."""
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=2_000)
    guess = np.where(rng.random(2_000) < 0.45, gold, 1 - gold)
    votes = np.column_stack(
        [noisy_votes(rng, guess, np.full(3, 0.97), 0.8), noisy_votes(rng, gold, np.full(2, 0.9), 0.3)]
    )
    return votes, gold, (votes == gold[:, None]).sum(axis=0) / (votes >= 0).sum(axis=0)


@pytest.mark.parametrize("is_fitted_with_gold", [False, True])
@pytest.mark.parametrize(("gold_rows", "error"), [(300, 0.09), (2_000, 1e-9)])
def test_a_sources_estimate_heeds_the_gold_beside_it(is_fitted_with_gold, gold_rows, error):
    votes, gold, truth = misled()
    y = first(gold, gold_rows)
    analysis = wl.Analysis(quietly(wl.LabelModel().fit, votes, y if is_fitted_with_gold else None), votes=votes, y=y)
    table = analysis.sources()
    assert table["accuracy"].to_numpy() == pytest.approx(truth, abs=error)
    assert ((table["accuracy_low"] <= truth) & (truth <= table["accuracy_high"])).all()
    assert analysis.ranking()["accuracy"].to_dict() == table["accuracy"].to_dict()
    assert set(analysis.ranking().index[:2]) == {"source_3", "source_4"}
    assert all(f"{accuracy:.1%}" in str(analysis) for accuracy in table["accuracy"])


def test_one_source_alone_gets_no_estimate_until_there_is_gold():
    votes, gold = panel(sources=1, k=2, coverage=1.0)
    model = quietly(wl.LabelModel().fit, votes)
    without, with_gold = (wl.Analysis(model, votes=votes, y=y) for y in (None, first(gold, 200)))
    assert without.sources()["accuracy"].isna().all()
    assert "no estimate" in str(without)
    assert with_gold.sources()["accuracy"].item() == pytest.approx(np.mean(votes[:, 0] == gold), abs=0.05)


def test_a_rare_class_is_scored_beside_the_constant_answer():
    rng = np.random.default_rng(0)
    gold = (rng.random(1_000) < 0.07).astype(int)
    votes = noisy_votes(rng, gold, np.full(3, 0.78), 1.0)
    model = wl.MajorityVote().fit(votes)
    analysis = wl.Analysis(model, votes=votes, y=gold)
    precision, recall, f1, _ = precision_recall_fscore_support(gold, model.predict(votes))
    assert (
        pytest.approx(np.array([precision, recall, f1]))
        == analysis.labels()[["precision", "recall", "f1"]].to_numpy().T
    )
    assert (
        analysis.confusion_matrix().iloc[:, :2].to_numpy().tolist()
        == confusion_matrix(gold, model.predict(votes)).tolist()
    )
    text = words_of(analysis)
    assert f"Always answering 0 scores {1 - gold.mean():.1%}" in text
    assert f"1 {gold.sum()} {precision[1]:.1%} {recall[1]:.1%} {f1[1]:.1%}" in text
