import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from planted_votes import copy_into, noisy_votes
from reviewed import MARKUP, first, label_models, panel, quietly

import weaklabel as wl
from weaklabel.analysis import panels


def analysis_of(votes, y=None, fit_on=None):
    return wl.Analysis(quietly(wl.LabelModel().fit, votes, fit_on), votes=votes, y=y)


def judges(accuracy, rows=2_000, seed=0):
    rng = np.random.default_rng(seed)
    gold = rng.integers(3, size=rows)
    return noisy_votes(rng, gold, np.array(accuracy), 1.0, 3), gold


def test_alpha_equals_a_count_of_every_pair():
    votes, _ = panel(40, 5, 3, 0.5)
    rows = [row[row >= 0] for row in votes if (row >= 0).sum() > 1]
    values = np.concatenate(rows)
    observed = sum(a != b and 1 / (len(row) - 1) for row in rows for a, b in permutations(row, 2)) / len(values)
    expected = np.mean([a != b for a, b in permutations(values, 2)])
    assert analysis_of(votes).krippendorff_alpha() == pytest.approx(1 - observed / expected)


@pytest.mark.slow
def test_alpha_equals_nltks():
    agreement, (votes, _) = pytest.importorskip("nltk.metrics.agreement"), panel(200, 7, 4, 0.4)
    task = agreement.AnnotationTask([(source, row, votes[row, source]) for row, source in np.argwhere(votes >= 0)])
    assert analysis_of(votes).krippendorff_alpha() == pytest.approx(task.alpha())


@pytest.mark.parametrize("votes", [[[0, -1], [-1, 1]], [[1, 1], [0, -1]]], ids=["no overlap", "one class"])
def test_alpha_is_left_out_where_it_has_no_meaning(votes):
    analysis = analysis_of(np.array(votes))
    assert np.isnan(analysis.krippendorff_alpha())
    assert "alpha" not in analysis.to_text(in_full=True)


def test_the_ranking_tells_apart_only_those_that_differ():
    votes, gold = judges([0.5, 0.9, 0.7, 0.9, 0.7, 0.9])
    gold[:300] = 0  # and the equals are exactly equal there
    for source, wrong in enumerate([150, 30, 90, 30, 90, 30]):
        votes[:300, source] = np.random.default_rng(source).permutation(300) < wrong
    analysis = analysis_of(votes, first(gold, 300))
    table = analysis.ranking()
    assert table["accuracy"].is_monotonic_decreasing
    assert set(table.loc["source_1", "tied_with"]) == {"source_3", "source_5"}
    assert table.loc["source_2", ["best_rank", "worst_rank", "tied_with"]].tolist() == [4, 5, ["source_4"]]
    assert table.loc["source_0", ["rank", "best_rank", "tied_with"]].tolist() == [6, 6, []]
    assert re.findall(r"^source_\d", str(analysis), re.MULTILINE) == table.index.tolist()
    assert "cannot be told apart: 'source_" in analysis.to_text(in_full=True)


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 10, 100])
def test_equal_judges_are_seldom_told_apart(count):
    tied = []
    for seed in range(10):
        votes, gold = judges([0.75] * 8, 1_000, seed)
        tied += analysis_of(votes, first(gold, count)).ranking()["tied_with"].map(len).tolist()
    assert np.mean(tied) >= 0.95 * 7


def test_sources_too_many_to_compare_could_have_any_rank(monkeypatch):
    monkeypatch.setattr(panels, "_MOST_COMPARED", 2)
    votes, gold = judges([0.5, 0.7, 0.8, 0.95])
    votes[0, 2:] = -1
    analysis = analysis_of(votes, gold)
    assert analysis.ranking().loc["source_3", ["best_rank", "worst_rank"]].tolist() == [1, 4]
    assert "clearly the best" not in analysis.to_text(in_full=True)


@pytest.mark.slow
def test_no_source_is_cut_off_without_a_way_to_see_it(tmp_path):
    analysis = analysis_of(panel(300, 1_100, 2, 0.01)[0])
    wl.write_report(analysis, tmp_path / "report.html")
    for text in (analysis.to_text(in_full=True), (tmp_path / "report.html").read_text()):
        assert len(set(re.findall(r"source_\d+", text))) == 1_100


def test_planted_groups_are_found_and_named_as_text(tmp_path):
    votes, _ = judges([0.7] * 12)
    votes = copy_into(np.random.default_rng(0), votes, [(0, 1), (0, 2), (0, 3), (6, 7), (6, 8)], 0.9)
    analysis = analysis_of(pd.DataFrame(votes, columns=[MARKUP, *"bcdefghijkl"]))
    groups = analysis.redundancy()
    assert sorted(map(sorted, groups["sources"])) == [[MARKUP, "b", "c", "d"], ["g", "h", "i"]]
    least = min(np.mean(votes[:, a] == votes[:, b]) for a, b in permutations((6, 7, 8), 2))
    assert groups["alike"][groups["sources"].map(len) == 3].item() == pytest.approx(least)
    wl.write_report(analysis, tmp_path / "report.html")
    assert "<img src=x" not in (tmp_path / "report.html").read_text()


def test_good_independent_judges_are_not_redundant():
    assert analysis_of(judges([0.97] * 6)[0]).redundancy().empty


def test_smaller_panels_change_what_a_refit_changes():
    votes, gold = judges([0.4, 0.95, 0.4, 0.95, 0.95, 0.4, 0.95, 0.4])
    votes[:20, 1:] = -1
    frame, y = pd.DataFrame(votes, columns=list("abcdefgh")), first(gold, 500)
    analysis = analysis_of(frame, y)
    before, table = wl.LabelModel().fit(frame).predict(frame), analysis.smaller_panels()
    assert set(table.loc["fewest", "keep"]) <= set("bdeg")
    for line in table.itertuples():
        kept = frame[line.keep]
        after, voted = wl.LabelModel().fit(kept).predict(kept), (kept >= 0).any(axis=1)
        assert (line.changed, line.uncovered) == (((after != before) | ~voted).sum(), (~voted).sum())
        assert line.gold_right == pytest.approx(((after == y) & voted).sum(), abs=1)
    assert table.index.tolist() == ["all", "fewest"]
    assert "Fewer sources" in analysis.to_text(in_full=True)


@pytest.mark.slow
@pytest.mark.parametrize("model", label_models(3), ids=repr)
def test_every_label_model_answers_for_a_panel(model):
    votes, gold = judges([0.6, 0.7, 0.8, 0.9, 0.9], 300)
    analysis = wl.Analysis(quietly(model.fit, votes, first(gold, 60)), votes=votes, y=first(gold, 60))
    assert analysis.smaller_panels().loc["all", "changed"] == 0
    text = analysis.to_text(in_full=True)
    assert all(words in text for words in ("Krippendorff", "Estimated share"))


def test_a_screen_of_many_judges_has_the_best_the_worst_and_a_true_count():
    votes, gold = judges(np.random.default_rng(0).permutation(np.linspace(0.5, 0.95, 33)), 500)
    analysis = analysis_of(votes, first(gold, 100))
    text, ranked = str(analysis), analysis.ranking().index.tolist()
    assert re.findall(r"^source_\d+", text, re.MULTILINE) == ranked[:5] + ranked[-5:]
    assert "23 more sources" in text
    assert len(text.splitlines()) <= 45
