"""Label models on soft and set-valued votes, against planted truth and its exact posterior."""

import numpy as np
import pytest
from scipy.special import softmax

import weaklabel as wl
from weaklabel.label_models.base import evidence_of
from weaklabel.label_models.default import fit_partitions
from weaklabel.label_models.drift import batch_counts

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error::RuntimeWarning")
MODELS = [wl.MajorityVote, wl.LabelModel, wl.IncrementalLabelModel, wl.DataProgramming, wl.CovarianceModel]

ROWS, K = 4_000, 4
RNG = np.random.default_rng(0)
GOLD = RNG.integers(K, size=ROWS)


def random_sets(accuracy, size):
    """A source's votes, and their log likelihoods."""
    order = RNG.random((ROWS, K))
    order[np.arange(ROWS), GOLD] = np.where(RNG.random(ROWS) < accuracy, -1, 2)
    named = order.argsort(axis=1).argsort(axis=1) < size
    return named * 1.0, np.log(np.where(named, accuracy / size, (1 - accuracy) / (K - size)))


def rule(*members):
    named = np.isin(np.arange(K), members)
    rate = np.where(named, 0.5, 0.05)
    fires = (RNG.random(ROWS) < rate[GOLD])[:, None]
    return named * fires * 1.0, np.log(np.where(fires, rate, 1 - rate))


def calibrated(signal):
    scores = signal * (signal * np.eye(K)[GOLD] + RNG.normal(size=(ROWS, K)))
    return softmax(scores, axis=1), scores


def planted(*sources):
    return np.stack([votes for votes, _ in sources], axis=1), sum(logs for _, logs in sources)


SETS = planted(*(random_sets(*args) for args in [(0.5, 1), (0.6, 1), (0.97, 2), (0.95, 3), (0.6, 2), (0.8, 2)]))
RULES = planted(*(rule(a, b) for a in range(K) for b in range(a)), random_sets(0.6, 1), random_sets(0.5, 1))
SOFT = planted(*map(calibrated, [0.6, 0.9, 1.2, 1.5, 1.0]))
MIXED = np.hstack([SETS[0][:, 1:4], RULES[0][:, :2], SOFT[0][:, :2]])[:1_000]


def accuracy(scores):
    return np.mean(scores.argmax(axis=1) == GOLD)


def true_accuracies(proba):
    named = (proba == proba.max(axis=2, keepdims=True)) & (proba > 0)
    return named[np.arange(ROWS), :, GOLD].sum(axis=0) / named.any(axis=2).sum(axis=0)


@pytest.mark.parametrize("kind", [wl.LabelModel, wl.IncrementalLabelModel, wl.DataProgramming])
@pytest.mark.parametrize("case", [SETS, RULES])
def test_sets_reach_the_exact_posterior_and_are_right_when_they_hold_the_class(kind, case):
    votes = wl.Votes.from_proba(case[0])
    model = kind().fit(votes)
    assert np.abs(model.predict_proba(votes) - softmax(case[1], axis=1)).mean() < 0.03
    np.testing.assert_allclose(model.accuracy_, true_accuracies(case[0]), atol=0.05)


@pytest.mark.parametrize("kind", MODELS)
def test_probabilities_add_to_their_most_probable_classes(kind):
    soft, hard = wl.Votes.from_proba(SOFT[0]), SOFT[0].argmax(axis=2)
    assert accuracy(kind().fit(soft).predict_proba(soft)) > accuracy(kind().fit(hard).predict_proba(hard)) + 0.015


def test_the_majority_of_soft_votes_is_their_mean():
    votes = wl.Votes.from_proba(SOFT[0])
    np.testing.assert_array_equal(wl.MajorityVote().fit(votes).predict(votes), SOFT[0].mean(axis=1).argmax(axis=1))


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("gold_rows", [0, 60])
def test_no_member_of_a_set_is_favoured(kind, gold_rows):
    y = np.where(np.arange(len(MIXED)) < gold_rows, GOLD[: len(MIXED)], None)
    votes, backwards = wl.Votes.from_proba(MIXED), wl.Votes.from_proba(MIXED[:, :, ::-1], [3, 2, 1, 0])
    model, other = kind().fit(votes, y), kind().fit(backwards, y)
    np.testing.assert_allclose(model.predict_proba(votes), other.predict_proba(backwards)[:, ::-1], atol=1e-3)
    np.testing.assert_allclose(model.accuracy_, other.accuracy_, atol=1e-3)
    np.testing.assert_allclose(model.coverage_, MIXED.any(axis=2).mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("kind", MODELS)
def test_parts_add_up_and_a_saved_model_answers_alike(kind, tmp_path):
    votes = wl.Votes.from_proba(MIXED)
    model = kind().fit(votes, np.where(np.arange(len(MIXED)) < 30, GOLD[: len(MIXED)], -1))
    proba = model.predict_proba(votes)
    np.testing.assert_allclose(softmax(evidence_of(model, votes).scores(votes), axis=1), proba, atol=1e-6)
    np.testing.assert_allclose(np.vstack([model.predict_proba(votes[row]) for row in range(9)]), proba[:9], atol=1e-9)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(wl.load(tmp_path / "model").predict_proba(votes), proba)


def test_partitions_give_the_fit_in_memory():
    votes = wl.Votes.from_proba(MIXED)

    class Parts:
        def map(self, function):
            return [function(votes[start : start + 300], None) for start in range(0, len(votes), 300)]

    whole, parts = wl.LabelModel().fit(votes), fit_partitions(wl.LabelModel(), Parts())
    np.testing.assert_allclose(parts.predict_proba(votes), whole.predict_proba(votes), atol=1e-6)


def test_a_copy_counts_once_but_another_set_on_the_same_rows_is_none():
    fires = RULES[0][:, 0].any(axis=1)[:, None, None]
    votes = wl.Votes.from_proba(np.hstack([RULES[0], RULES[0][:, :1], fires * np.array([1.0, 0, 1, 0])]))
    assert wl.LabelModel().fit(votes).copies_ == [("source_0", "source_8")]
    votes, fewer = (wl.Votes.from_proba(np.hstack([RULES[0], RULES[0][:, :count]])) for count in (1, 0))
    first, second = (wl.LabelModel().fit(given).predict_proba(given) for given in (votes, fewer))
    np.testing.assert_allclose(first, second, atol=0.05)


def test_a_stream_remembers_a_set_rule_that_has_gone_quiet(tmp_path):
    votes, quiet = wl.Votes.from_proba(RULES[0]), RULES[0] * (np.arange(8) > 0)[:, None]
    start = wl.LabelModel().fit(votes)
    wl.IncrementalLabelModel.from_model(start, alpha=0).save(tmp_path / "state")
    stream = wl.load(tmp_path / "state").partial_fit(wl.Votes.from_proba(quiet[:1_500]))
    fired = votes[RULES[0][:, 0].any(axis=1)]
    assert np.abs(stream.predict_proba(fired) - start.predict_proba(fired)).mean() < 0.06


def test_the_monitor_counts_hard_votes_alike_beside_sets():
    hard, proba = wl.Votes.from_proba(SETS[0][:, :2]), softmax(SETS[1], axis=1)
    with_set = wl.Votes.from_proba(np.vstack([SETS[0][:, :2], [[[1, 1, 0, 0], [1, 0, 0, 0]]]]))
    added = batch_counts(with_set, np.vstack([proba, [0.5, 0.3, 0.2, 0]])) - batch_counts(hard, proba)
    np.testing.assert_allclose(added[K + 1 :: 2], [[1, 1, 1, 0.8], [1, 0.5, 0.25, 0.5]], atol=1e-8)
