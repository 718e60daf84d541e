"""The default label model against planted truth."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from planted_votes import copy_into, noisy_votes, one_sided_votes
from scipy.special import expit, logit

import weaklabel as wl
from weaklabel.label_models.core import fit, partitions

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
ACCURACY = np.array([0.9, 0.8, 0.75, 0.7, 0.6])


def panel(seed=0, rows=10_000, balance=0.3, accuracy=ACCURACY, coverage=0.8):
    rng = np.random.default_rng(seed)
    gold = (rng.random(rows) < balance).astype(int)
    return rng, gold, noisy_votes(rng, gold, accuracy, coverage)


def rules_set_off_by_length(seed=0, rows=6_000):
    """Long rows fire every rule more often, which the independent model takes for the class."""
    rng = np.random.default_rng(seed)
    gold, length = rng.integers(2, size=rows), rng.choice([0.15, 1], (rows, 1))
    return gold, one_sided_votes(rng, gold, [0, 1] * 5, 0.7 * length, 0.25 * length)


def right(model, votes, gold):
    return (model.predict(votes) == gold).mean()


def test_every_vote_pattern_gets_nearly_the_exact_posterior():
    _, _, votes = panel(rows=100_000)
    patterns = np.array(list(itertools.product([-1, 0, 1], repeat=5)))
    exact = expit(logit(0.3) + ((patterns >= 0) * (2 * patterns - 1)) @ logit(ACCURACY))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = wl.LabelModel([0, 1]).fit(votes)
    assert model.trust_ == 1
    errors = np.abs(model.predict_proba(patterns)[:, 1] - exact)
    assert (errors.mean() < 0.01, errors.max() < 0.04) == (True, True)  # the sampling error of this many rows
    np.testing.assert_allclose(model.accuracy_, ACCURACY, atol=0.01)
    np.testing.assert_allclose(model.class_balance_, [0.7, 0.3], atol=0.01)


def test_a_rules_silence_is_evidence():
    rng = np.random.default_rng(0)
    gold = (rng.random(20_000) < 0.2).astype(int)
    model = wl.LabelModel([0, 1]).fit(one_sided_votes(rng, gold, [1] * 6, 0.45, 0.04))
    fired = np.arange(7)
    exact = expit(logit(0.2) + fired * np.log(0.45 / 0.04) + (6 - fired) * np.log(0.55 / 0.96))
    patterns = np.where(np.arange(6) < fired[:, None], 1, -1)
    np.testing.assert_allclose(model.predict_proba(patterns)[:, 1], exact, atol=0.04)


def test_a_choosers_silence_is_evidence_when_it_follows_the_class():
    rng, gold, votes = panel(rows=20_000, balance=0.5, coverage=1)
    votes[rng.random(votes.shape) > np.where(gold, 0.8, 0.3)[:, None]] = -1
    exact = expit(5 * np.log(0.2 / 0.7))
    assert wl.LabelModel([0, 1]).fit(votes).predict_proba(np.full((1, 5), -1))[0, 1] == pytest.approx(exact, abs=0.01)


def test_workers_who_take_blocks_of_tasks_are_not_read_as_classes():
    rng, gold, votes = panel(rows=6_000, balance=0.5, accuracy=np.tile(ACCURACY, 2), coverage=1)
    votes[:3_000, 5:], votes[3_000:, :5] = -1, -1
    votes[rng.random(6_000) < 0.3] = -1
    model, voted = wl.LabelModel([0, 1]).fit(votes), (votes >= 0).any(axis=1)
    assert right(model, votes[voted], gold[voted]) > 0.91
    np.testing.assert_allclose(model.predict_proba(np.full((1, 10), -1)), 0.5, atol=0.04)


def test_rules_that_break_the_model_stay_near_the_vote_and_say_so():
    gold, votes = rules_set_off_by_length()
    with pytest.warns(wl.WeaklabelWarning, match="fits badly"):
        model = wl.LabelModel([0, 1]).fit(votes)
    assert model.trust_ == 0
    assert right(model, votes, gold) > right(wl.MajorityVote([0, 1]).fit(votes), votes, gold) - 0.01


def test_rules_that_only_avoid_each_other_do_not_identify_the_model():
    rng = np.random.default_rng(0)
    votes = one_sided_votes(rng, rng.integers(6, size=20_000), range(6), 0.6, 0.03)
    with pytest.warns(wl.WeaklabelWarning, match="cannot identify"):
        assert wl.LabelModel(range(6)).fit(votes).trust_ == 0


def test_a_fit_that_runs_out_of_passes_says_so(monkeypatch):
    monkeypatch.setattr(fit, "MOST_PASSES", 1)
    monkeypatch.setattr(fit, "_TRIAL_PASSES", 1)
    with pytest.warns(wl.WeaklabelWarning, match="not converged"):
        wl.LabelModel([0, 1]).fit(panel()[2])


def test_a_rule_that_nearly_always_fires_cannot_outvote_a_selective_one():
    rng = np.random.default_rng(0)
    gold = (rng.random(5_000) < 0.15).astype(int)
    votes = one_sided_votes(rng, gold, [0, 1], np.array([0.97, 0.6]), np.array([0.9, 0.05]))
    assert wl.LabelModel([0, 1]).fit(votes).predict([[0, 1], [0, -1]]).tolist() == [1, 0]


def test_rows_without_votes_go_to_the_class_that_no_rule_votes_for():
    model = wl.LabelModel(["ham", "spam"]).fit(np.array([[1, -1], [-1, 1], [-1, -1], [1, 1]] * 5))
    assert model.predict([[-1, -1], [1, -1]]).tolist() == ["ham", "spam"]
    assert any("'ham'" in note for note in model.warnings_)


def test_a_worker_who_always_gives_one_answer_counts_for_little():
    rng, _, votes = panel()
    model = wl.LabelModel([0, 1]).fit(np.column_stack([votes, np.where(rng.random(len(votes)) < 0.4, 1, -1)]))
    without, with_it = model.predict_proba([[-1, -1, -1, 0, -1, -1], [-1, -1, -1, 0, -1, 1]])
    np.testing.assert_allclose(with_it, without, atol=0.03)


@pytest.mark.parametrize("kind", ["panel", "rules"])
def test_exact_copies_are_named_and_count_once(kind):
    votes = panel()[2] if kind == "panel" else rules_set_off_by_length()[1]
    plain = pd.DataFrame(votes).add_prefix("s")
    copied = plain.assign(again=plain["s4"], once_more=plain["s4"])
    model = wl.LabelModel([0, 1], dependencies="learn").fit(copied)
    assert model.copies_ == [("s4", "again", "once_more")]
    assert any("s4 = again = once_more" in note for note in model.warnings_)
    np.testing.assert_allclose(
        model.predict_proba(copied), wl.LabelModel([0, 1]).fit(plain).predict_proba(plain), atol=0.03
    )


@pytest.mark.parametrize("dependencies", ["learn", [(4, 5, 6, 7)]])
def test_near_copies_do_not_outvote_better_sources(dependencies):
    rng, gold, votes = panel(balance=0.5, accuracy=np.r_[ACCURACY, 0.6, 0.6, 0.6])
    votes = copy_into(rng, votes, [(4, 5), (4, 6), (4, 7)], 0.9)
    model = wl.LabelModel([0, 1], dependencies=dependencies).fit(votes)
    assert model.dependencies_ == list(itertools.combinations([f"source_{j}" for j in range(4, 8)], 2))
    alone = right(wl.LabelModel([0, 1]).fit(votes[:, :5]), votes[:, :5], gold)
    assert right(model, votes, gold) > alone - 0.01
    assert right(wl.LabelModel([0, 1], dependencies=None).fit(votes), votes, gold) < alone - 0.05


def test_intervals_cover_the_true_accuracy_and_shrink_with_rows():
    intervals = np.array([wl.LabelModel([0, 1]).fit(panel(seed, 3_000)[2]).accuracy_interval_ for seed in range(30)])
    assert ((intervals[..., 0] <= ACCURACY) & (intervals[..., 1] >= ACCURACY)).mean() >= 0.9
    narrow = np.diff(wl.LabelModel([0, 1]).fit(panel(rows=48_000)[2]).accuracy_interval_)
    assert narrow.mean() < np.diff(intervals).mean() / 3


def test_gold_exposes_a_bad_rule_that_the_votes_cannot():
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=6_000)
    votes = one_sided_votes(rng, gold, [0, 1], np.array([0.6, 0.3]), np.array([0.03, 0.3]))
    some = np.where(np.arange(6_000) < 400, gold, -1)
    before, after = (wl.LabelModel([0, 1]).fit(votes, y) for y in (None, some))
    assert right(after, votes[400:], gold[400:]) > right(before, votes[400:], gold[400:]) + 0.1
    np.testing.assert_allclose(after.accuracy_, [0.95, 0.5], atol=0.08)
    assert (np.diff(after.accuracy_interval_) < np.diff(before.accuracy_interval_) / 2).all()


def test_gold_for_every_row_gives_the_counted_accuracy_and_balance():
    gold, votes = rules_set_off_by_length(rows=1_000)
    model = wl.LabelModel([0, 1]).fit(votes, gold)
    np.testing.assert_allclose(model.accuracy_, (votes == gold[:, None]).sum(axis=0) / (votes >= 0).sum(axis=0))
    np.testing.assert_allclose(model.class_balance_[1], gold.mean())


def test_gold_for_one_class_only_does_not_pull_every_row_there():
    gold, votes = rules_set_off_by_length()
    positives = np.where((gold == 1) & (np.arange(len(gold)) < 600), 1, -1)
    scores = [right(wl.LabelModel([0, 1]).fit(votes, y), votes, gold) for y in (None, positives)]
    assert scores[1] > scores[0] - 0.02


def test_gold_does_not_silence_a_rare_class_with_weak_sources():
    rng = np.random.default_rng(0)
    gold = (rng.random(8_000) < 0.1).astype(int)
    votes = one_sided_votes(rng, gold, [0, 1], np.array([0.5, 0.7]), np.array([0.3, 0.15]))
    assert wl.LabelModel([0, 1]).fit(votes, np.where(np.arange(8_000) < 800, gold, -1)).predict([[-1, 1]])[0] == 1


def test_a_given_balance_stops_eager_rules_from_winning_too_many_rows():
    rng = np.random.default_rng(0)
    gold, length = rng.choice(3, 6_000, p=[0.1, 0.45, 0.45]), rng.choice([0.3, 1], (6_000, 1))
    votes = one_sided_votes(rng, gold, [0, 0, 0, 1, 2], 0.9 * length, np.array([0.5, 0.5, 0.5, 0.02, 0.02]) * length)
    free, given = (wl.LabelModel(range(3), class_balance=b).fit(votes) for b in (None, {0: 10, 1: 45, 2: 45}))
    np.testing.assert_allclose(given.class_balance_, [0.1, 0.45, 0.45])
    np.testing.assert_allclose(given.predict_proba(np.full((1, 5), -1))[0], [0.1, 0.45, 0.45])
    assert (given.predict(votes) == 0).mean() < 0.15 < 0.3 < (free.predict(votes) == 0).mean()
    assert right(given, votes, gold) > right(free, votes, gold) + 0.1


class Parts:
    def __init__(self, votes, gold, edges):
        self.parts = [(votes[a:b], gold[a:b] if a == 0 else None) for a, b in itertools.pairwise(edges)]

    def map(self, function):
        return [function(*part) for part in self.parts]


@pytest.mark.parametrize("gathered", [True, False])
@pytest.mark.parametrize("kind", ["panel", "rules"])
def test_partitions_give_the_fit_of_the_whole(kind, gathered, monkeypatch):
    if not gathered:
        monkeypatch.setattr(partitions, "_MOST_GATHERED_VOTES", 0)
    gold, codes = panel()[1:] if kind == "panel" else rules_set_off_by_length()
    votes, gold = wl.Votes.from_array(codes), np.where(np.arange(len(gold)) < 100, gold, -1)
    split = wl.LabelModel([0, 1])._fit_partitions(Parts(votes, gold, [0, 700, 700, 4_000, len(gold)]))
    whole = wl.LabelModel([0, 1]).fit(votes, gold)
    np.testing.assert_allclose(split.predict_proba(votes), whole.predict_proba(votes), atol=1e-6)
    np.testing.assert_allclose(split.accuracy_interval_, whole.accuracy_interval_, atol=1e-6)
    assert split.warnings_ == whole.warnings_


@pytest.mark.parametrize("sources", [4, 20])
def test_a_large_fit_does_not_depend_on_row_or_column_order(sources):
    _, _, votes = panel(rows=70_000, accuracy=np.linspace(0.6, 0.9, sources), coverage=0.4)
    forwards, backwards = (wl.LabelModel([0, 1]).fit(v).predict_proba(v) for v in (votes, votes[::-1, ::-1]))
    np.testing.assert_allclose(forwards, backwards[::-1], atol=1e-8)


def test_too_many_confusion_entries_are_refused_before_any_is_made():
    votes = wl.Votes.from_triples([(0, worker, worker) for worker in range(900)], range(900))
    with pytest.raises(wl.WeaklabelError, match="limit is 50,000,000"):
        wl.LabelModel().fit(votes)
