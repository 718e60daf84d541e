"""No score comes from a model that learned from the gold which scores it. The gold here is a coin toss."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from reviewed import comments, comments_pipeline_without_gold, first, panel, quietly, words_of
from scipy import sparse

import weaklabel as wl
from weaklabel.analysis.advice.edits import find_edits
from weaklabel.analysis.opening import analysis_data
from weaklabel.analysis.scores import evaluation_table
from weaklabel.analysis.shares import share_table
from weaklabel.features.inputs import as_samples
from weaklabel.features.seen import SeenInputs
from weaklabel.pipeline.driver import sample_of

ROWS, GOLD_ROWS = 240, 160
TASKS = ["classification", "multilabel", "tagging"]


@cache
def coin_tosses(task):
    """Each text has a word of its own, so a model can learn every toss by heart, and predict none."""
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("bcdfghklmnprstvz"), 7)).title() for _ in range(ROWS)]
    table = pd.DataFrame({"text": [f"{name} and {name} met {rng.choice(['ant', 'bee', 'cow'])}" for name in names]})
    tosses = rng.choice(["a", "b"], ROWS).tolist()
    answer = {"classification": str, "multilabel": lambda toss: [toss], "tagging": lambda toss: [(0, 7, toss)]}[task]
    y = [answer(toss) if row < GOLD_ROWS else None for row, toss in enumerate(tosses)]
    if task == "tagging":
        rules = [
            wl.Rule(f"{label}_{word}", label, regex=rf"^(\w+) .* {word}$")
            for label, word in [("a", "ant"), ("b", "bee")]
        ]
    else:
        rules = [wl.Rule(word, label, keywords=[word]) for label, word in [("a", "ant"), ("b", "bee")]]
    return table, y, quietly(wl.Pipeline(wl.SourceSet(rules, ["a", "b"], task=task)).fit, table, y)


def scores_of(analysis):
    table = analysis.evaluation()
    return table["accuracy" if "accuracy" in table else "f1"]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("order", ["as fitted", "shuffled"])
def test_the_rows_of_the_fit_are_scored_without_their_own_gold(task, order):
    table, y, pipeline = coin_tosses(task)
    rows = np.arange(ROWS) if order == "as fitted" else np.random.default_rng(0).permutation(ROWS)
    analysis = wl.Analysis(pipeline, table.iloc[rows], y=[y[row] for row in rows])
    assert len(scores_of(analysis)) == 4
    assert not (scores_of(analysis) > 0.66).any()
    assert analysis.labels()["gold"].sum() == GOLD_ROWS == analysis.against_majority()["gold_rows"].sum()
    assert analysis.against_majority()["model_right"].sum() < 0.66 * GOLD_ROWS


@pytest.mark.parametrize("task", TASKS)
def test_a_part_of_those_rows_gets_no_score(task):
    table, y, pipeline = coin_tosses(task)
    analysis = wl.Analysis(pipeline, table[:100], y=y[:100])
    with pytest.warns(wl.WeaklabelWarning, match="no score"):
        assert scores_of(analysis).isna().all()
    assert analysis.labels()["gold"].sum() == 0
    assert "learned from 100 gold rows" in words_of(analysis, in_full=True)
    assert "held-out gold row" not in words_of(analysis, in_full=True)


@pytest.mark.parametrize("task", TASKS)
def test_new_gold_beside_seen_gold_is_scored_alone(task):
    table, y, pipeline = coin_tosses(task)
    alone = wl.Analysis(pipeline, table[200:], y=y[:40])
    assert alone.labels()["gold"].sum() == 40
    seen_too = wl.Analysis(pipeline, pd.concat([table[:30], table[200:]]), y=y[:30] + y[:40])
    pd.testing.assert_frame_equal(
        *(each.evaluation().drop(columns="coverage", errors="ignore") for each in (seen_too, alone))
    )


@pytest.mark.parametrize("task", TASKS)
def test_a_model_outside_a_pipeline_does_not_flatter_itself(task):
    table, y, pipeline = coin_tosses(task)
    votes = sample_of(pipeline, table[:150]).votes
    analysis = wl.Analysis(pipeline.classifier_, table[:150], votes=getattr(votes, "frame", votes), y=y[:150])
    assert quietly(scores_of, analysis).isna().all()


@pytest.mark.parametrize("task", TASKS)
def test_a_model_outside_a_pipeline_is_itself_scored_on_new_rows(task):
    table, y, pipeline = coin_tosses(task)
    votes = sample_of(pipeline, table[200:]).votes
    bare = wl.Analysis(pipeline.classifier_, table[200:], votes=getattr(votes, "frame", votes), y=y[:40])
    whole = wl.Analysis(pipeline, table[200:], y=y[:40])
    pd.testing.assert_frame_equal(bare.evaluation()[:3], whole.evaluation()[:3])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, lambda rows: rows.astype(str)[:, 0]])
def test_seen_inputs_are_recognised_in_any_order(form):
    rng = np.random.default_rng(0)
    rows, has_gold, order = rng.normal(size=(50, 3)), rng.random(50) < 0.3, rng.permutation(50)
    record = SeenInputs.of(as_samples(form(rows)), has_gold)
    assert record.holds(as_samples(form(rows[order]))).tolist() == has_gold[order].tolist()


def test_a_model_without_sources_does_not_take_other_rows_for_its_own():
    table, y, _ = coin_tosses("classification")
    pipeline = quietly(wl.Pipeline().fit, table[:80], y[:80])
    other = wl.Analysis(pipeline, table[80:160], y=y[80:160])
    assert other.evaluation().loc["final labels", "accuracy"] == np.mean(pipeline.predict(table[80:160]) == y[80:160])
    assert wl.Analysis(pipeline, table[:80], y=y[:80]).evaluation()["accuracy"].max() < 0.7


def test_a_label_model_whose_workers_can_follow_any_gold_is_cross_fitted():
    rng, votes = np.random.default_rng(0), np.full((300, 600), -1)
    for worker in range(600):
        votes[rng.choice(300, 2), worker] = rng.integers(2, size=2)
    y = rng.integers(2, size=300)
    model = quietly(wl.LabelModel().fit, votes, y)
    assert scores_of(wl.Analysis(model, votes=votes, y=y))["label model"] < 0.6 < np.mean(model.predict(votes) == y)


def test_new_rows_that_only_have_the_same_votes_as_seen_ones_are_not_left_out():
    votes, gold = panel(1_000, 8, 2, 1.0)
    table = pd.DataFrame(votes, columns=list("abcdefgh"))
    sources = wl.SourceSet(map(wl.VoteColumn, table), [0, 1])
    pipeline = quietly(wl.Pipeline(sources, feature_columns=[]).fit, table[:700], first(gold[:700], 100))
    scores = wl.Analysis(pipeline, table[700:], y=gold[700:]).evaluation().loc["label model"]
    assert scores["gold_rows"] == 300
    assert scores["accuracy"] == pytest.approx(np.mean(pipeline.predict(table[700:]) == gold[700:]), abs=0.03)


def test_gold_that_is_kept_for_scoring_chooses_no_rule():
    pipeline = comments_pipeline_without_gold()
    sample = sample_of(pipeline, comments(), gold="gold")
    assert find_edits(analysis_data(pipeline, sample), 3).rules
    assert not find_edits(analysis_data(pipeline, replace(sample, scoring_only=sample.known)), 3).rules


def test_gold_that_was_not_drawn_at_random_stays_out_of_scores_and_shares():
    rng = np.random.default_rng(0)
    truth = rng.random(1_000) < 0.07
    table = pd.DataFrame({name: truth ^ (rng.random(1_000) < 0.2) for name in "abc"}).astype(int)
    pipeline = quietly(wl.Pipeline(wl.SourceSet(map(wl.VoteColumn, "abc"), [0, 1]), feature_columns=[]).fit, table)
    drawn = np.arange(1_000) < 200
    chosen = truth & ~drawn
    alone = sample_of(pipeline, table, np.where(drawn, truth, -1))
    both = sample_of(pipeline, table, np.where(drawn | chosen, truth, -1))
    both = replace(both, not_random=chosen)
    for figures in (share_table, evaluation_table):
        pd.testing.assert_frame_equal(*(figures(analysis_data(pipeline, sample)) for sample in (both, alone)))
