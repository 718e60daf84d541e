"""The streaming label model against planted streams and the batch fit."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from planted_votes import copy_into, noisy_votes, one_sided_votes

import weaklabel as wl

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
ACCURACY = np.array([0.92, 0.85, 0.75, 0.7, 0.6, 0.55])


def batch(rng, rows=200, accuracy=ACCURACY):
    gold = (rng.random(rows) < 0.35).astype(int)
    return gold, pd.DataFrame(noisy_votes(rng, gold, accuracy, 0.8), columns=list("abcdefgh")[: len(accuracy)])


def streamed(votes, size, **options):
    model = wl.IncrementalLabelModel([0, 1], **options)
    for start in range(0, len(votes), size):
        model.partial_fit(votes[start : start + size])
    return model


def test_without_forgetting_it_converges_to_the_batch_fit():
    _, votes = batch(np.random.default_rng(0), 60_000)
    stream, whole = streamed(votes, 1_000, alpha=0), wl.LabelModel([0, 1]).fit(votes)
    assert np.abs(stream.predict_proba(votes) - whole.predict_proba(votes)).mean() < 0.005
    np.testing.assert_allclose(stream.accuracy_, whole.accuracy_, atol=0.01)
    assert stream.rows_seen_ == 60_000


def test_it_follows_a_change_and_names_the_source():
    rng, changed = np.random.default_rng(0), np.r_[0.55, ACCURACY[1:]]
    votes = pd.concat([batch(rng, 8_000)[1], batch(rng, 14_000, changed)[1]])
    model = streamed(votes, 200)
    np.testing.assert_allclose(model.accuracy_, changed, atol=0.04)
    assert {alert.name for alert in model.alerts_} == {"a"}
    assert streamed(votes, 2_000, alpha=0).accuracy_[0] > 0.63


def test_it_is_as_safe_as_the_batch_model_on_rules_that_break_the_likelihood():
    rng = np.random.default_rng(0)
    gold, length = rng.integers(2, size=6_000), rng.choice([0.15, 1], (6_000, 1))
    votes = one_sided_votes(rng, gold, [0, 1] * 5, 0.7 * length, 0.25 * length)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = streamed(votes, 200)
    assert caught == []
    assert (model.predict(votes) == gold).mean() > (
        wl.LabelModel([0, 1]).fit(votes).predict(votes) == gold
    ).mean() - 0.02


def test_single_rows_learn_about_as_well_as_batches():
    votes = batch(np.random.default_rng(0), 600)[1].to_numpy()
    assert np.abs(streamed(votes, 1).predict_proba(votes) - streamed(votes, 200).predict_proba(votes)).mean() < 0.02


def test_structure_waits_for_enough_rows_and_is_checked_again():
    rng, model = np.random.default_rng(0), wl.IncrementalLabelModel([0, 1])

    def feed(rows, pair):
        model.partial_fit(copy_into(rng, batch(rng, rows)[1].to_numpy().copy(), [pair], 0.8))

    feed(110, (2, 3))
    assert model.dependencies_ == []
    feed(2_000, (2, 3))
    assert model.dependencies_ == [("source_2", "source_3")]
    for _ in range(100):
        feed(200, (4, 5))
    assert model.dependencies_ == [("source_4", "source_5")]


def test_sources_join_and_leave_by_name():
    rng, model = np.random.default_rng(0), wl.IncrementalLabelModel([0, 1], alpha=0.3)
    for _ in range(5):
        model.partial_fit(batch(rng, 1_000)[1].drop(columns="a"))
    newcomer = pd.DataFrame({"a": [0, 1]})
    assert model.predict(newcomer).tolist() == [0, 1]
    assert "a" not in model.sources_
    for _ in range(60):
        model.partial_fit(batch(rng, 1_000)[1].drop(columns="f"))
    assert model.sources_ == ("b", "c", "d", "e", "a")
    assert model.accuracy_[-1] == pytest.approx(0.92, abs=0.03)


def test_first_batches_may_be_empty_silent_or_of_one_class():
    model = wl.IncrementalLabelModel(["x", "y", "z"])
    for votes in (np.empty((0, 3), int), np.full((5, 3), -1), np.zeros((5, 3), int)):
        proba = model.partial_fit(votes).predict_proba([[2, 2, -1], [-1, -1, -1]])
        assert proba[0].argmax() == 2
        np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_gold_that_arrives_corrects_a_rule():
    rng = np.random.default_rng(0)
    model = wl.IncrementalLabelModel([0, 1])
    for step in range(40):
        gold = rng.integers(2, size=200)
        votes = one_sided_votes(rng, gold, [0, 1], np.array([0.6, 0.3]), np.array([0.03, 0.3]))
        model.partial_fit(votes, np.where(np.arange(200) < 20, gold, -1) if step >= 10 else None)
        if step == 9:
            assert model.predict([[0, 1]])[0] == 1
    assert model.predict([[0, 1]])[0] == 0


def test_the_state_stops_growing():
    rng, model, sizes = np.random.default_rng(0), wl.IncrementalLabelModel([0, 1], alpha=0), []
    for _ in range(40):
        sizes.append(len(pickle.dumps(model.partial_fit(batch(rng, 5_000)[1]))))
    assert sizes[-1] < 1.1 * sizes[9]


def test_a_saved_stream_goes_on_exactly(tmp_path):
    rng = np.random.default_rng(0)
    batches = [batch(rng) for _ in range(24)]
    steady, interrupted = wl.IncrementalLabelModel([0, 1]), wl.IncrementalLabelModel([0, 1])
    for gold, votes in batches:
        some = np.where(np.arange(200) < 5, gold, -1)
        steady.partial_fit(votes, some)
        interrupted.partial_fit(votes, some).save(tmp_path / "state")
        interrupted = wl.load(tmp_path / "state")
    np.testing.assert_array_equal(interrupted.predict_proba(votes), steady.predict_proba(votes))


def test_a_rejected_batch_changes_nothing():
    _, votes = batch(np.random.default_rng(0), 600)
    model = streamed(votes, 200)
    before = model.predict_proba(votes)
    for bad, y in ((votes.assign(new=7), None), (votes.assign(new=1), [0])):
        with pytest.raises(wl.WeaklabelError):
            model.partial_fit(bad, y)
    assert (model.sources_, model.rows_seen_) == (tuple("abcdef"), 600)
    np.testing.assert_array_equal(model.predict_proba(votes), before)


def test_a_batch_model_starts_a_stream_and_is_left_alone():
    rng = np.random.default_rng(0)
    _, votes = batch(rng, 20_000)
    start = wl.LabelModel([0, 1]).fit(votes)
    before, stream = start.predict_proba(votes), wl.IncrementalLabelModel.from_model(start)
    np.testing.assert_allclose(stream.predict_proba(votes), before, atol=0.01)
    for _ in range(70):
        stream.partial_fit(batch(rng, accuracy=ACCURACY[::-1])[1])
    np.testing.assert_allclose(stream.accuracy_, ACCURACY[::-1], atol=0.04)
    np.testing.assert_array_equal(start.predict_proba(votes), before)


def test_a_classifier_starts_a_stream_with_its_subsets():
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=6_000)
    features = rng.random((6_000, 31)) < np.column_stack(
        [0.1 + 0.25 * (gold[:, None] == np.arange(30) % 2), gold * 0 + 0.3]
    )
    accuracy = np.where(features[:, -1:] & (np.arange(5) < 2), 0.2, [0.9, 0.9, 0.75, 0.75, 0.75])
    votes = noisy_votes(rng, gold, accuracy, 0.8)
    classifier = wl.SocraticClassifier([0, 1]).fit(features[:4_000].astype(float), votes[:4_000])
    stream = wl.IncrementalLabelModel.from_model(classifier).partial_fit(votes[4_000:])
    marks = classifier.subset_marks(features[4_000:].astype(float))
    without, with_them = (
        stream.predict_proba(votes[4_000:], subset_marks=m).argmax(axis=1) == gold[4_000:] for m in (None, marks)
    )
    assert with_them.mean() > without.mean() + 0.05


@pytest.mark.parametrize("alpha", [-0.1, 1, "fast", np.nan])
def test_a_bad_alpha_is_named(alpha):
    with pytest.raises(wl.WeaklabelError, match="alpha"):
        wl.IncrementalLabelModel([0, 1], alpha=alpha).partial_fit([[0, 1, 1]])
