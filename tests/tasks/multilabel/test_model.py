"""The multi-label model against enumeration and planted truth."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import check_grad, minimize
from scipy.special import expit, logit

import weaklabel as wl
from benchmarks.multilabel import errors, f1, vote
from benchmarks.multilabel_tasks import Task, planted_crowd, planted_rules, vote_table, with_judges
from weaklabel.tasks.multilabel import supervision
from weaklabel.tasks.multilabel.cells import Cells
from weaklabel.tasks.multilabel.estimation import LabelConstants, estimate
from weaklabel.tasks.multilabel.scoring import source_totals
from weaklabel.tasks.multilabel.votes import read_votes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CROWD, RULES = planted_crowd(600, 8, 10, 5), planted_rules(4_000, 8, 6, worst=0.2)
FEW_RULES = planted_rules(2_000, 8, 2, worst=0.2)
MIXED = with_judges(FEW_RULES, 2, 2, 2_000)
every_kind = pytest.mark.parametrize("task", [CROWD, RULES, FEW_RULES, MIXED], ids=lambda task: task.name)


def fitted(task, y=None):
    return wl.MultiLabelModel(task.classes).fit(task.votes, y, rows=len(task.gold))


def proba_of(task, y=None):
    return fitted(task, y).predict_proba(task.votes, len(task.gold)).to_numpy()


def with_votes(task, *tables):
    return Task(task.name, task.family, vote_table(*(column for _, column in pd.concat(tables).items())), task.gold)


def as_lists(votes):
    lists = votes.assign(label=votes["label"].where(votes["present"])).groupby(["row", "source"], observed=True)
    return lists["label"].agg(lambda labels: [int(label) for label in labels.dropna()]).reset_index()


@pytest.mark.parametrize("are_rules", [False, True])
def test_the_likelihood_fit_reaches_the_enumerated_posterior(are_rules):
    hits, false_alarms = np.array([0.8, 0.6, 0.5, 0.4, 0.7]), np.array([0.02, 0.1, 0.03, 0.01, 0.2])
    patterns, shares, rows = np.array(list(itertools.product([0, 1], repeat=5))), [0.3, 0.1], 40_000
    likelihoods = np.array([np.where(patterns, rates, 1 - rates).prod(axis=1) for rates in (false_alarms, hits)])
    tables, exact = [], np.full((rows, 2), np.nan)
    for label, share in enumerate(shares):
        joint = likelihoods * [[1 - share], [share]]
        pattern = np.searchsorted(joint.sum(axis=0).cumsum(), (np.arange(rows) + 0.5) / rows)
        exact[:, label] = (joint[1] / joint.sum(axis=0))[pattern]
        row, source = np.nonzero(patterns[pattern] | (not are_rules))
        tables.append(vote_table(row, source + 5 * label * are_rules, label, patterns[pattern[row], source] == 1))
    votes = read_votes(pd.concat(tables), [0, 1], rows)
    weights, _ = estimate(Cells.of(votes, None), LabelConstants(shrinkage=0, shared_error=0))
    assert np.abs(expit(weights.log_odds(votes)) - exact).mean() < 0.005


def test_sums_over_lists_and_named_votes_match_a_loop():
    rng = np.random.default_rng(0)
    said = {(row, s): rng.choice([-1, 0, 1], 4) for row in range(30) for s in range(3) if rng.random() < 0.5}
    lines = [(row, f"s{s}", list(np.flatnonzero(v == 1))) for (row, s), v in said.items() if s == 0]
    lines += [(row, f"s{s}", y, v[y] == 1) for (row, s), v in said.items() if s for y in np.flatnonzero(v >= 0)]
    votes, table, proba = read_votes(lines, range(4), 30), rng.normal(size=(3, 4, 2)), rng.random((30, 4))
    sums, cast, right = np.zeros((30, 4)), np.zeros((3, 4, 2)), np.zeros((3, 4, 2))
    for ((row, s), answers), y in itertools.product(said.items(), range(4)):
        if (answer := max(answers[y], 0) if s == 0 else answers[y]) >= 0:
            sums[row, y] += table[s, y, answer]
            cast[s, y, answer] += 1
            right[s, y, answer] += proba[row, y] if answer else 1 - proba[row, y]
    for form in (votes, votes.spelled_out()):
        np.testing.assert_array_equal(form.is_voted, sums != 0)
        np.testing.assert_allclose(form.sums(table), sums[sums != 0])
        np.testing.assert_allclose(source_totals(form, proba), [cast, right], atol=1e-9)
        np.testing.assert_allclose(Cells.of(form, None).cast, cast, atol=1e-9)


@pytest.mark.parametrize("task", [CROWD, RULES, MIXED], ids=lambda task: task.name)
def test_it_beats_the_vote_and_its_probabilities_are_true(task):
    proba = proba_of(task)
    assert f1(proba, task.gold) > f1(vote(task), task.gold) + 1
    assert errors("", proba, task.gold)["calibration, "] < 5
    assert task.gold.to_numpy()[proba > 0.95].mean() > 0.93


@pytest.mark.parametrize("task", [CROWD, RULES], ids=lambda task: task.name)
def test_its_estimates_are_near_the_truth(task):
    model = fitted(task)
    summary = model.summary(task.votes, task.gold)
    assert (summary["precision"] - summary["gold_precision"]).abs().mean() < 0.08
    np.testing.assert_allclose(model.prevalence_, task.gold.mean(), atol=0.05)


def test_rare_labels_are_not_over_tagged_by_loose_rules():
    rare = (RULES.gold.mean() < 0.05).to_numpy()
    truly, by_vote = RULES.gold.to_numpy()[:, rare].sum(), vote(RULES)[:, rare].sum()
    assert by_vote > 2 * truly > (proba_of(RULES)[:, rare] >= 0.5).sum() > truly / 2


def test_unchecked_rules_give_their_union_and_claim_no_accuracy():
    model, proba = fitted(FEW_RULES), proba_of(FEW_RULES)
    np.testing.assert_array_equal(proba >= 0.5, vote(FEW_RULES) == 1)
    assert model.warnings_ == []
    assert np.isnan(model.accuracy_).all()
    assert (model.label_summary()["silent"] < model.label_summary()["tagged"]).all()


@pytest.mark.parametrize("covered", [1, 50, 99])
@pytest.mark.parametrize("against", [0, 1])
def test_silence_never_gives_a_label(covered, against):
    votes = [(row, "rule", "a") for row in range(covered)] + [(covered, "rule", "a", False)] * against
    found = wl.MultiLabelModel(["a"]).fit(votes, rows=101).predict(votes, 101)
    assert found["a"].tolist() == [True] * covered + [False] * (101 - covered)


def test_rules_that_fire_together_do_not_outvote_the_others():
    rng = np.random.default_rng(0)
    topic = rng.choice(3, 3_000, p=[0.8, 0.1, 0.1])
    row, rule = np.nonzero((topic[:, None] == [1, 1, 1, 2, 2]) & (rng.random((3_000, 5)) < 0.7))
    votes = vote_table(row, rule, "a")
    assert set(np.flatnonzero(wl.MultiLabelModel().fit(votes, rows=3_000).predict(votes, 3_000)["a"])) == set(row)


def test_a_vote_against_wins_a_tie_and_touches_only_its_label():
    votes = [(row, "both", label) for row in range(20) for label in "ab"] + [(0, "veto", "a", False)]
    found = wl.MultiLabelModel().fit(votes, rows=100).predict(votes, 2 + 18)
    assert found[:2].to_numpy().tolist() == [[False, True], [True, True]]


def test_a_judge_is_known_from_its_other_labels():
    """Workers 0 and 4 alone vote on a new label, and always disagree. Worker 4 guesses on the other labels."""
    truth = np.arange(40) % 2 == 0
    new = [vote_table(range(40), worker, 8, says) for worker, says in ((0, truth), (4, ~truth))]
    votes = with_votes(CROWD, CROWD.votes, *new).votes
    assert wl.MultiLabelModel().fit(votes).predict_proba(votes)[8][:40].groupby(truth).mean().diff().iloc[1] > 0.5


def test_a_rule_is_known_from_its_other_labels():
    gold = CROWD.gold.to_numpy(bool)
    rules = [vote_table(np.flatnonzero(on)[:60], name, 0) for name, on in (("good", gold[:, 0]), ("bad", ~gold[:, 0]))]
    task = with_votes(CROWD, CROWD.votes, *rules, vote_table([0, 1], ["good", "bad"], 8))
    assert wl.MultiLabelModel().fit(task.votes).predict(task.votes)[8][:2].tolist() == [True, False]


def test_copies_of_a_judge_do_not_take_over():
    task = planted_crowd(600, 8, 5, 5)
    copies = [task.votes[task.votes["source"] == "1"].assign(source=f"copy {number}") for number in range(4)]
    copied = with_votes(task, task.votes, *copies)
    assert f1(proba_of(copied), task.gold) > max(f1(vote(copied), task.gold) + 3, f1(proba_of(task), task.gold) - 5)


def test_judges_tastes_in_labels_do_not_put_one_label_on_every_row():
    """Each picks one label: the right one on a third of the rows, and otherwise its favourite."""
    rng = np.random.default_rng(0)
    truth, (row, judge) = rng.integers(3, size=500), np.indices((500, 9)).reshape(2, -1)
    votes = vote_table(row, judge, np.where(rng.random(len(row)) < 1 / 3, truth[row], judge % 3))
    found = wl.MultiLabelModel().fit(votes).predict(votes).to_numpy()
    assert found.mean(axis=0).max() < 0.5
    assert found[np.arange(500), truth].mean() > 0.6


def test_one_judge_is_followed_without_certainty():
    task = planted_crowd(500, 5, 1, 1)
    proba = proba_of(task)
    np.testing.assert_array_equal(proba >= 0.5, vote(task) == 1)
    assert proba.max() < 0.95


def test_lists_triples_and_ticks_agree():
    proba, lists = proba_of(CROWD), as_lists(CROWD.votes)
    by_lists = wl.MultiLabelModel(CROWD.classes).fit(lists).predict_proba(lists)
    assert np.abs(by_lists - proba).mean(axis=None) < 0.01
    ticks = with_votes(CROWD, CROWD.votes[CROWD.votes["present"]])
    # Ticks do not show the workers who ticked nothing, so they are worth less than lists.
    assert f1(proba_of(ticks), CROWD.gold) > f1(vote(ticks), CROWD.gold) + 10


@every_kind
def test_order_names_and_repeated_votes_change_nothing(task):
    rows = np.random.default_rng(0).permutation(len(task.gold))
    votes = task.take(rows).votes.sample(frac=1, random_state=0)
    votes = pd.concat([votes, votes[:50]]).assign(source=lambda frame: frame["source"].astype(str).str[::-1])
    model = wl.MultiLabelModel(task.classes[::-1]).fit(votes, rows=len(rows))
    np.testing.assert_allclose(model.predict_proba(votes, len(rows))[task.classes], proba_of(task)[rows], atol=1e-6)


@every_kind
def test_a_row_is_scored_alone_and_its_evidence_adds_up(task):
    model, some = fitted(task, task.gold[task.gold.index < 50].reindex(task.gold.index)), task.take(np.arange(40))
    proba = model.predict_proba(some.votes, 40)
    np.testing.assert_allclose(proba, model.predict_proba(task.votes, len(task.gold))[:40])
    odds, evidence = np.tile(logit(model.label_summary()["silent"]), (40, 1)), model.evidence(some.votes, 40)
    np.add.at(odds, (evidence["row"], evidence["label"].astype(int)), evidence["weight"])
    np.testing.assert_allclose(expit(odds), proba)


@every_kind
def test_it_answers_the_same_after_saving(task, tmp_path):
    model = fitted(task)
    model.save(tmp_path / "model.wl")
    for again in (wl.load(tmp_path / "model.wl"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(again.predict_proba(task.votes), model.predict_proba(task.votes))
        pd.testing.assert_frame_equal(again.summary(), model.summary())


@pytest.mark.parametrize("task", [FEW_RULES, MIXED], ids=lambda task: task.name)
def test_gold_for_some_cells_improves_the_others(task):
    is_given = np.random.default_rng(0).random(task.gold.shape) < 0.15
    rest, corrected = task.gold.mask(is_given), proba_of(task, task.gold.where(is_given))
    assert errors("", corrected, rest)["Brier, "] < 0.97 * errors("", proba_of(task), rest)["Brier, "]


def test_the_correction_by_gold_has_the_gradient_of_its_loss(monkeypatch):
    task, misses = with_judges(planted_rules(60, 2, 2), 3, 3, 40), []

    def checking(loss, start, **options):
        point = np.random.default_rng(0).normal(size=len(start))
        misses.append(check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], point))
        return minimize(loss, start, **options)

    monkeypatch.setattr(supervision, "minimize", checking)
    fitted(task, task.gold)
    assert misses == [pytest.approx(0, abs=1e-4)]


def test_a_list_of_known_cases_does_not_tag_silent_rows():
    proba = proba_of(FEW_RULES, FEW_RULES.gold.where(FEW_RULES.gold == 1))
    assert proba[vote(FEW_RULES) == 0].max() < 0.5


def test_gold_that_refutes_a_rule_says_what_became_of_its_label():
    votes = [(row, "rule", "a") for row in range(60)]
    with pytest.warns(wl.WeaklabelWarning, match="No row gets 'a'"):
        model = wl.MultiLabelModel(["a"]).fit(votes, [[]] * 30 + [None] * 70)
    assert model.accuracy_[0] < 0.2


def test_a_label_or_source_without_votes_is_named():
    votes = pd.DataFrame({"row": [0, 1], "source": pd.Categorical(["x", "x"], ["x", "mute"]), "label": "a"})
    with pytest.warns(wl.WeaklabelWarning) as caught:
        found = wl.MultiLabelModel(["a", "b"]).fit(votes, rows=5).predict(votes, 5)
    assert [str(warning.message)[:29] for warning in caught] == [
        "No votes from 'mute'; such a ",
        "No source ever votes for 'b'.",
    ]
    assert not found["b"].any()


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gives_probabilities(seed):
    rng = np.random.default_rng(seed)
    rows, sources, labels = shape = rng.integers(1, [12, 7, 4])
    said = rng.choice([-1, 0, 1], shape, p=rng.dirichlet([0.4] * 3))
    said[0, 0, 0] = 1
    lines = [(row, f"s{s}", y, said[row, s, y] == 1) for row, s, y in np.argwhere(said >= 0) if s != 1]
    lines += [(row, "s1", list(np.flatnonzero(said[row, 1] == 1))) for row in range(rows * (sources > 1))]
    gold = pd.DataFrame(rng.choice([np.nan, 0, 1], (rows, labels))) if seed % 2 else None
    texts = [" ".join(rng.choice(["one", "two", ""], 3)) for _ in range(rows)]
    model = wl.MultiLabelClassifier(range(labels)).fit(texts, lines, gold)
    for proba in (model.label_proba(texts, lines), model.predict_proba(texts), model.label_model_.predict_proba([], 2)):
        assert ((proba > 0) & (proba < 1)).all(axis=None)
