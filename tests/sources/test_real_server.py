"""The whole path against a real server: set WEAKLABEL_TEST_URL (on the loopback address) and WEAKLABEL_TEST_MODEL.

A small model will do, such as SmolLM2-360M-Instruct under Ollama. This tests the protocol, not the model's judgement.
"""

import os

import numpy as np
import pytest

import weaklabel as wl
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.rows import as_rows

URL, MODEL = os.environ.get("WEAKLABEL_TEST_URL"), os.environ.get("WEAKLABEL_TEST_MODEL", "")
pytestmark = pytest.mark.skipif(not URL, reason="no language-model server is named")

CLASSES = ("negative", "positive")
TEXTS = ["A wonderful film.", "Dull and far too long.", "I loved {every} minute.", "A wonderful film."]


def critic(model):
    template = 'Review: "{text}"\nIs this review positive? Answer yes or no.'
    examples, mapping = [("Superb.", "Yes"), ("Awful.", "No")], {"yes": "positive", "no": "negative"}
    return PromptSource(
        "critic", model, template, base_url=URL, examples=examples, mapping=mapping, options={"max_tokens": 2}
    )


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def test_votes_are_soft_and_bought_once():
    with spending() as account:
        labels = wl.Pipeline(wl.SourceSet([critic(MODEL)], CLASSES), feature_columns=[]).fit_label(TEXTS)
        proba = critic(MODEL).vote(as_rows(TEXTS), CLASSES)
    assert labels["has_votes"].all()
    assert np.all((proba > 0) & (proba < 1))
    assert account.calls == 3
    assert account.input_tokens > account.output_tokens > 0


def test_a_wrong_model_costs_one_call():
    with spending() as account, pytest.raises(wl.WeaklabelError, match="does not know the model 'absent'"):
        wl.SourceSet([critic("absent")], CLASSES).apply(TEXTS, on_error="abstain")
    assert account.calls == 1
