"""A source's stated accuracy on exact spans."""

import numpy as np
import pandas as pd
import pytest
from planted_spans import CLASSES, noisy, planted

import weaklabel as wl

TEXTS, GOLD = planted(np.random.default_rng(0), 200, names=500)
EXPERT = noisy(np.random.default_rng(1), TEXTS, GOLD, [0.02], recall=1).assign(source="expert")
# Three sources that share most of their wrong edges outvote the expert.
SHARED = noisy(np.random.default_rng(2), TEXTS, GOLD, [0.02], recall=1)
SHARED = SHARED.assign(end=SHARED["end"] - (np.arange(len(SHARED)) % 2))
HERD = [SHARED.sample(frac=0.9, random_state=seed).assign(source=f"herd {seed}") for seed in range(3)]
VOTES = pd.concat([EXPERT, *HERD], ignore_index=True)


def f1(model):
    return wl.score_spans(model.predict(TEXTS, VOTES), GOLD)["f1"]


def test_a_stated_expert_is_believed_over_sources_that_share_mistakes(tmp_path):
    assert f1(wl.TaggingLabelModel(CLASSES).fit(TEXTS, VOTES)) < 0.75
    wl.TaggingLabelModel(CLASSES, accuracy={"expert": 0.97}).fit(TEXTS, VOTES).save(tmp_path / "model")
    model = wl.load(tmp_path / "model")
    assert f1(model) > 0.93
    assert model.summary().loc["expert", "precision"] == pytest.approx(0.97, abs=0.01)


def test_gold_overrules_a_wrong_statement():
    model = wl.TaggingLabelModel(CLASSES, accuracy={"herd 0": 0.97})
    model.fit(TEXTS, VOTES, gold=[*GOLD[:50], *[None] * 150])
    assert model.summary().loc["herd 0", "precision"] == pytest.approx(0.5, abs=0.12)
    assert f1(model) > 0.85
