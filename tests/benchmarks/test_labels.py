import json
import sys

import numpy as np
import pandas as pd
import pytest
from planted_votes import noisy_votes
from sklearn.metrics import f1_score

import weaklabel as wl
from benchmarks import ablation, labels
from benchmarks.datasets import score, suite


def test_the_command_reads_the_wrench_layout(tmp_path, monkeypatch, capsys):
    rng, folder = np.random.default_rng(0), tmp_path / "generated"
    gold = (rng.random(300) < 0.2).astype(int)
    votes = noisy_votes(rng, gold, [0.9, 0.8, 0.7, 0.7], 0.8)
    folder.mkdir()
    (folder / "label.json").write_text(json.dumps({"1": "yes", "0": "no"}))
    for split, rows in (("train", range(200)), ("test", range(200, 300))):
        items = {i: {"label": int(gold[i]), "weak_labels": votes[i].tolist(), "data": {"text": "t"}} for i in rows}
        (folder / f"{split}.json").write_text(json.dumps(items))
    (dataset,) = suite(tmp_path, "rules")
    assert (dataset.class_names, dataset.metric) == (["no", "yes"], "f1")
    np.testing.assert_array_equal(dataset.votes, votes)

    monkeypatch.setattr(sys, "argv", ["labels", str(tmp_path), "--no-peers"])
    labels.main()
    expected = score(labels.ours(votes, 2), labels.scored_gold(dataset), "f1")
    assert f"| {expected:.1f} |\n| mean" in capsys.readouterr().out


def test_a_family_has_no_say_in_the_setting_that_it_is_scored_with():
    leads = pd.DataFrame(
        {"suits one family": [50, 50, 0, 0], "suits the rest": [1, 1, 2, 2]}, ["css_a", "css_b", "x", "y"]
    )
    assert ablation.held_out(leads, pd.Series("panels", leads.index)).tolist() == [1, 1, 0, 0]


def test_the_score_is_scikit_learns_where_there_are_no_ties():
    rng = np.random.default_rng(0)
    proba, gold = rng.dirichlet([1, 1], 200), rng.integers(2, size=200)
    assert score(proba, gold, "f1") == pytest.approx(100 * f1_score(gold, proba.argmax(axis=1)))
    assert score(np.full((200, 2), 0.5), gold, "accuracy") == 50


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
@pytest.mark.parametrize("name", ["rules", "panels"])
@pytest.mark.slow
def test_the_default_never_falls_far_below_majority_vote_on_real_votes(shared, name):
    margins = []
    for dataset in suite(shared / "data", name):
        votes, gold = wl.Votes.from_array(dataset.votes, dataset.classes), labels.scored_gold(dataset)
        ours, vote = (kind().fit(votes).predict_proba(votes) for kind in (wl.LabelModel, wl.MajorityVote))
        margins.append(score(ours, gold, dataset.metric) - score(vote, gold, dataset.metric))
    assert min(margins) >= -5
    assert np.mean(margins) > 1.5
