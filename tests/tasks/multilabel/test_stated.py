"""A source's stated accuracy, and a label's stated share of the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import weaklabel as wl
from benchmarks.multilabel_tasks import vote_table

ROWS = 3_000
RNG = np.random.default_rng(0)
GOLD = RNG.random((ROWS, 2)) < [0.05, 0.3]
# A broad rule for the rare label, about a third of whose votes are right, and a precise one for the other.
FIRED = RNG.random((ROWS, 2)) < np.where(GOLD, [0.9, 0.7], [0.1, 0.01])
ROW, LABEL = np.nonzero(FIRED)
VOTES = vote_table(ROW, np.array(["broad", "precise"])[LABEL], LABEL)


def test_statements_are_moments_of_the_probabilities_and_a_small_share_keeps_its_labels(tmp_path):
    model = wl.MultiLabelModel(class_balance={0: 0.05}, accuracy={"precise": 0.97}).fit(VOTES, rows=ROWS)
    model.save(tmp_path / "model")
    model = wl.load(tmp_path / "model")
    proba = model.predict_proba(VOTES, ROWS).to_numpy()
    assert proba[:, 0].mean() == pytest.approx(0.05, abs=0.005)
    assert model.accuracy_[1] == pytest.approx(0.97, abs=0.005)
    assert proba[:, 0].max() < 0.5
    np.testing.assert_array_equal(model.predict(VOTES, ROWS), FIRED)
    evidence, silent = model.evidence(VOTES, ROWS), model.label_summary()["silent"].to_numpy()
    np.testing.assert_allclose(expit(logit(silent[LABEL]) + evidence["weight"]), proba[ROW, LABEL])


def test_gold_overrules_wrong_statements():
    gold = pd.DataFrame(GOLD * 1.0).head(400).reindex(range(ROWS))
    model = wl.MultiLabelModel(class_balance={1: 0.05}, accuracy={"broad": 0.95}).fit(VOTES, gold)
    assert model.prevalence_[1] == pytest.approx(0.3, abs=0.06)
    assert model.accuracy_[0] == pytest.approx(GOLD[FIRED[:, 0], 0].mean(), abs=0.15)


def test_a_frame_of_votes_carries_statements():
    votes = VOTES.copy()
    votes.attrs = {"accuracy": {"precise": 0.97, "removed": 0.5}, "class_balance": {0: 0.05}}
    stated = wl.MultiLabelModel(class_balance={0: 0.05}, accuracy={"precise": 0.97}).fit(VOTES, rows=ROWS)
    np.testing.assert_allclose(wl.MultiLabelModel().fit(votes, rows=ROWS).prevalence_, stated.prevalence_)


@pytest.mark.parametrize("balance", [{"other": 0.1}, {0: 5}, [0.1], 0.1])
def test_a_bad_balance_is_refused(balance):
    with pytest.raises(wl.WeaklabelError, match="class_balance"):
        wl.MultiLabelModel(class_balance=balance).fit(VOTES)
