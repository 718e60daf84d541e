"""Subsets in words and figures, on planted regions, so that nothing here depends on what a classifier finds."""

import re

import numpy as np
import pandas as pd
import pytest
from reviewed import steps_of, words_of

import weaklabel as wl
from weaklabel.analysis.internals import SubsetRows
from weaklabel.analysis.subsets import findings
from weaklabel.features.conditions import Condition

ROWS = np.arange(400)
INSIDE = ROWS < 60


def with_regions(terms, *, witnesses=2, inside=INSIDE, y=None, changes_labels=True):
    """The first source is wrong ``inside``, where some others vote against it. Elsewhere one other backs it."""
    table = pd.DataFrame({"text": np.where(inside, "radio station on the air !", "plain words only here")})
    votes = np.column_stack([np.ones(400, int), np.where(inside, -1, 1), *[np.where(inside, 0, -1)] * witnesses])
    analysis = wl.Analysis(wl.MajorityVote([0, 1]).fit(votes), table, votes=votes, y=y)
    conditions = [Condition("text", "contains", term) for term in terms]
    vars(analysis._data)["regions"] = [SubsetRows(str(each), inside, each, changes_labels) for each in conditions]
    return analysis


def test_a_subsets_two_accuracies_average_to_the_sources_one():
    for y in (None, np.where(ROWS % 10 == 0, ~INSIDE, -1)):
        analysis = with_regions(["radio"], y=y)
        line = analysis.subsets().iloc[0]
        mean = 0.15 * line["accuracy_inside"] + 0.85 * line["accuracy_outside"]
        assert mean == pytest.approx(analysis.sources().loc["source_0", "accuracy"])
        assert f"an estimated {line['accuracy_inside']:.0%} of the time there" in line["text"]


def test_with_gold_on_every_row_a_subsets_accuracy_is_the_count():
    y = np.where(INSIDE, ROWS < 15, ROWS < 366).astype(int)
    line = with_regions(["radio"], y=y).subsets().iloc[0]
    assert line[["source", "accuracy_inside", "accuracy_outside"]].tolist() == ["source_0", 0.25, 0.9]


def test_alike_subsets_are_shown_once():
    data = with_regions(["radio", "station", "radio station"])._data
    assert [finding.is_shown for finding in findings(data)] == [True, False, False]


@pytest.mark.parametrize("term", ["the", "on the", "!", "air !", "ve"])
def test_stop_words_and_signs_are_not_shown(term):
    assert not findings(with_regions([term])._data)[0].is_shown


def test_a_few_votes_are_no_finding():
    assert not findings(with_regions(["radio"], inside=ROWS < 10)._data)[0].is_shown


def test_one_sources_word_gives_no_accuracy():
    (text,) = with_regions(["radio"], witnesses=1).subsets()["text"]
    assert "'source_2'" in text
    assert "%" not in text


def test_a_place_to_check_is_not_said_to_change_labels():
    analysis = with_regions(["radio"], changes_labels=False)
    assert analysis.subsets()["changes_labels"].tolist() == [False]
    assert "changes no label" in words_of(analysis)
    assert "1 place to check" in words_of(analysis, in_full=True)
    assert "%" not in analysis.subsets()["text"].item()  # the labels there still follow the source
    with_gold = with_regions(["radio"], changes_labels=False, y=np.where(ROWS % 5 == 0, ~INSIDE, -1))
    assert "%" in with_gold.subsets()["text"].item()


def test_every_count_of_subsets_is_that_of_the_picture():
    text = with_regions(["radio", "station", "the"]).to_text(in_full=True)
    assert "in 3 subsets" in text
    assert len(re.findall(r"^containing .*\(60\)", text, re.MULTILINE)) == 3


def test_a_step_and_a_subset_give_one_figure_for_the_same_votes():
    analysis = with_regions(["radio"], y=np.where(ROWS % 10 == 0, ~INSIDE, -1))
    (step,), (text,) = steps_of(analysis, "Add an exception"), analysis.subsets()["text"]
    assert step.rows.tolist() == ROWS[INSIDE].tolist()
    assert re.findall(r"\d+%", step.text) == re.findall(r"\d+%", text) != []
