"""The default label model against planted truth."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from planted_votes import copy_into, noisy_votes, one_sided_votes
from scipy.special import expit, logit

import weaklabel as wl
from weaklabel.label_models import estimation, statistics
from weaklabel.label_models.default import fit_partitions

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


def test_workers_who_take_blocks_of_tasks_are_not_read_as_classes():
    rng, gold, votes = panel(rows=6_000, balance=0.5, accuracy=np.tile(ACCURACY, 2), coverage=1)
    votes[:3_000, 5:], votes[3_000:, :5] = -1, -1
    votes[rng.random(6_000) < 0.3] = -1
    model, voted = wl.LabelModel([0, 1]).fit(votes), (votes >= 0).any(axis=1)
    assert right(model, votes[voted], gold[voted]) > 0.91
    np.testing.assert_allclose(model.predict_proba(np.full((1, 10), -1)), 0.5, atol=0.04)


@pytest.mark.filterwarnings("error")
def test_rules_that_break_the_model_stay_near_the_vote_and_say_so_without_a_warning():
    gold, votes = rules_set_off_by_length()
    model = wl.LabelModel([0, 1]).fit(votes)
    assert (model.trust_, "does not explain" in model.diagnosis_) == (0, True)
    assert right(model, votes, gold) > right(wl.MajorityVote([0, 1]).fit(votes), votes, gold) - 0.01


def test_rules_that_only_avoid_each_other_do_not_identify_the_model():
    rng = np.random.default_rng(0)
    votes = one_sided_votes(rng, rng.integers(6, size=20_000), range(6), 0.6, 0.03)
    model = wl.LabelModel(range(6)).fit(votes)
    assert (model.trust_, "too little agreement" in model.diagnosis_) == (0, True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("sources", "reason"), [(3, "Three sources"), (4, "")])
def test_sources_that_vote_on_every_row_are_not_said_to_meet_rarely(sources, reason):
    diagnosis = wl.LabelModel([0, 1]).fit(panel(rows=60, accuracy=ACCURACY[:sources], coverage=1)[2]).diagnosis_
    assert (diagnosis.startswith(reason), "rarely" in diagnosis) == (True, False)


def test_a_fit_that_runs_out_of_passes_is_not_trusted_and_says_so(monkeypatch):
    monkeypatch.setattr(estimation, "_SETTLED", 0)
    monkeypatch.setattr(estimation, "_PRECISION", 0)
    model = wl.LabelModel([0, 1]).fit(panel()[2])
    assert (model.trust_, "did not converge" in model.diagnosis_) == (0, True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0.001, 0.01, 0.999])
def test_a_very_rare_class_gets_nearly_the_exact_posterior(share, seed):
    _, gold, votes = panel(seed, 100_000, share, np.full(5, 0.9), coverage=1)
    model = wl.LabelModel([0, 1]).fit(votes)
    errors = np.abs(model.predict_proba(votes)[:, 1] - expit(logit(share) + (2 * votes - 1).sum(axis=1) * logit(0.9)))
    assert (errors.mean() < 0.01, errors[np.ptp(votes, axis=1) == 0].max() < 0.03) == (True, True)
    np.testing.assert_allclose(model.accuracy_, 0.9, atol=0.005)
    np.testing.assert_allclose(model.class_balance_, [1 - gold.mean(), gold.mean()], rtol=0.3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("share", [0.01, 0.03, 0.97])
def test_a_rare_class_does_not_soak_up_the_errors_of_uneven_sources(share, seed):
    _, gold, votes = panel(seed, 20_000, share, coverage=0.7)
    assert wl.LabelModel([0, 1]).fit(votes).class_balance_[1] == pytest.approx(gold.mean(), abs=0.01)


@pytest.mark.parametrize("rows", [1_500, 10_000])
@pytest.mark.parametrize("balance", [0.38, 0.5, 0.62])
@pytest.mark.parametrize("with_a_good_rule", [False, True])
def test_a_rule_that_is_always_wrong_loses_to_rules_that_are_always_right(rows, balance, with_a_good_rule):
    rng = np.random.default_rng(0)
    x, gold = rng.integers(1_000, size=rows), (rng.random(rows) < balance).astype(int)
    good = [np.where((x % divisor == 0) & (gold == code), code, -1) for divisor in range(2, 9) for code in (0, 1)]
    fires = x % 3 == 0 if with_a_good_rule else rng.random(rows) < 1 / 3
    votes = np.column_stack([*good, np.where(fires & (gold == 1), 0, -1)])
    voted = (votes >= 0).any(axis=1)
    assert right(wl.LabelModel([0, 1]).fit(votes), votes[voted], gold[voted]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_right_sources_that_rarely_meet_are_not_overruled(seed):
    """Each knows a few classes, and votes for one of those far more often than for the others."""
    rng = np.random.default_rng(seed)
    gold = rng.choice(8, 4_000, p=np.arange(1, 9) / 36)
    propensity = 0.35 * rng.dirichlet(np.full(8, 0.15), 16).T
    votes = np.where(rng.random((4_000, 16)) < propensity[gold], gold[:, None], -1)
    voted = (votes >= 0).any(axis=1)
    assert right(wl.LabelModel(range(8)).fit(votes), votes[voted], gold[voted]) > 0.99


@pytest.mark.parametrize("renamed", [[1, 0], [1, 0, 2], [1, 2, 0]])
def test_gold_with_its_classes_mixed_up_is_warned_of_and_sound_gold_is_not(renamed):
    rng, k = np.random.default_rng(0), len(renamed)
    gold, given = rng.integers(k, size=2_000), np.arange(2_000) < 40
    votes = noisy_votes(rng, gold, ACCURACY, 0.8, k)
    assert wl.LabelModel(range(k)).fit(votes, np.where(given, gold, -1)).warnings_ == []
    with pytest.warns(wl.WeaklabelWarning, match="gold contradicts nearly every source.*gold 1 is voted 0"):
        wl.LabelModel(range(k)).fit(votes, np.where(given, np.array(renamed)[gold], -1))


def test_a_rule_that_nearly_always_fires_cannot_outvote_a_selective_one():
    rng = np.random.default_rng(0)
    gold = (rng.random(5_000) < 0.15).astype(int)
    votes = one_sided_votes(rng, gold, [0, 1], np.array([0.97, 0.6]), np.array([0.9, 0.05]))
    assert wl.LabelModel([0, 1]).fit(votes).predict([[0, 1], [0, -1]]).tolist() == [1, 0]


def test_a_catch_all_rule_counts_where_it_is_alone():
    rng = np.random.default_rng(0)
    votes = one_sided_votes(rng, (rng.random(5_000) < 0.02).astype(int), [1, 1], 0.5, 0.002)
    votes = np.column_stack([votes, np.where((votes < 0).all(axis=1), 0, -1)])
    assert wl.LabelModel([0, 1]).fit(votes).predict_proba([[-1, -1, 0]])[0, 0] > 0.7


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


@pytest.mark.parametrize("gold_rows", [0, 50])
def test_intervals_hold_even_where_all_sources_share_errors_that_the_votes_cannot_show(gold_rows):
    held = []
    for seed in range(20):
        rng, apparent, votes = panel(seed, 3_000)
        gold = np.where(rng.random(3_000) < 0.1, 1 - apparent, apparent)
        accuracy = (votes == gold[:, None]).sum(axis=0) / (votes >= 0).sum(axis=0)
        low, high = (
            wl.LabelModel([0, 1]).fit(votes, np.where(np.arange(3_000) < gold_rows, gold, -1)).accuracy_interval_.T
        )
        held.append((low <= accuracy) & (accuracy <= high))
    assert np.mean(held) >= 0.92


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


@pytest.mark.parametrize("model", [wl.LabelModel, wl.IncrementalLabelModel])
@pytest.mark.parametrize("k", [2, 3])
def test_known_positives_do_not_move_the_class_balance_of_a_trusted_fit(model, k):
    rng = np.random.default_rng(0)
    gold = rng.integers(k, size=1_500)
    votes = noisy_votes(rng, gold, np.full(2 * k, 0.7), 0.6, k)
    positives = np.where((gold == 1) & (np.arange(1_500) < 450), 1, -1)
    blind, told = (model(range(k)).fit(votes, y).predict_proba(votes)[:, 1].mean() for y in (None, positives))
    assert told == pytest.approx(blind, abs=0.03)


@pytest.mark.parametrize(("k", "unnamed"), [(2, [0]), (4, [1]), (30, [5]), (30, [0, 1, 2])])
def test_rows_without_votes_lean_to_a_class_without_sources_but_are_not_sure_of_it(k, unnamed):
    rng = np.random.default_rng(0)
    gold, named = rng.integers(k, size=3_000), np.setdiff1d(range(k), unnamed).repeat(2)
    votes = np.where(rng.random((len(gold), len(named))) < np.where(gold[:, None] == named, 0.4, 0.002), named, -1)
    silent = (votes < 0).all(axis=1)
    model = wl.LabelModel(range(k)).fit(votes)
    assert np.isin(model.predict(votes)[silent], unnamed).all()
    claimed = model.predict_proba(votes)[silent][:, unnamed].sum(axis=1).mean()
    assert claimed == pytest.approx(np.isin(gold[silent], unnamed).mean(), abs=0.1)


def test_the_diagnosis_does_not_blame_too_few_rows_where_there_are_plenty():
    _, _, guesses = panel(accuracy=np.full(5, 0.5), balance=0.5)
    _, _, votes = panel()
    for model in wl.LabelModel().fit(guesses), wl.LabelModel(dependencies=[[0, 1, 2, 3, 4]]).fit(votes):
        assert "too little agreement between independent sources" in model.diagnosis_
    assert "with the given balance" in wl.LabelModel(class_balance=[1, 9]).fit(votes).diagnosis_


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
    np.testing.assert_allclose(given.predict_proba(votes).mean(axis=0), [0.1, 0.45, 0.45], atol=0.01)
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
        monkeypatch.setattr(statistics, "_MOST_GATHERED_VOTES", 0)
    gold, codes = panel()[1:] if kind == "panel" else rules_set_off_by_length()
    votes, gold = wl.Votes.from_array(codes), np.where(np.arange(len(gold)) < 100, gold, -1)
    split = fit_partitions(wl.LabelModel([0, 1]), Parts(votes, gold, [0, 700, 700, 4_000, len(gold)]))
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


@pytest.mark.parametrize("seed", range(3))
def test_gold_on_voted_rows_alone_does_not_silence_a_rare_class(seed):
    """The rules for the rare class are right less than half the time, and most rows have no vote."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(20_000) < 0.08).astype(int)
    rates = np.where(truth[:, None] == 1, [0.15, 0.15, 0.02, 0.02], [0.03, 0.03, 0.1, 0.1])
    votes = np.where(rng.random(rates.shape) < rates, [1, 1, 0, 0], -1)
    voted = (votes >= 0).any(axis=1)
    labels = wl.LabelModel().fit(votes, np.where(voted & (voted.cumsum() <= 200), truth, -1)).predict(votes)
    assert labels[voted & (truth == 1)].mean() > 0.6
    assert not labels[~voted].any()
