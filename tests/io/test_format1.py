"""Models that the first release saved must open, and answer as they did."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hub_models import available
from saved_models import HOLDS_CODE, NEEDS_HUB, NEEDS_TORCH, answers

import weaklabel as wl

MODELS = Path(__file__).parents[1] / "fixtures" / "format1" / "models"
EXPECTED = json.loads((MODELS / "expected.json").read_text())
EVERY_TAG = MODELS.with_name("every_tag")
ANSWERS = json.loads((EVERY_TAG / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["labels"])
def test_a_model_of_format_1_gives_its_old_answers(name):
    model, rows = wl.load(MODELS / f"{name}.wl"), pd.DataFrame(EXPECTED["rows"])
    if name in EXPECTED["predictions"]:
        np.testing.assert_allclose(model.predict_proba(rows)[:, 1], EXPECTED["predictions"][name], atol=1e-5)
    labels = model.label(rows if name in EXPECTED["predictions"] else np.array(EXPECTED["votes"]))
    np.testing.assert_allclose(labels["p_spam"], EXPECTED["labels"][name], atol=1e-5)


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
def test_a_pipeline_of_format_1_starts_a_stream():
    stream = wl.IncrementalLabelModel.from_model(wl.load(MODELS / "pipeline.wl"))
    assert stream.partial_fit(np.array(EXPECTED["votes"])).rows_seen_ == len(EXPECTED["votes"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("resaved", [False, True], ids=["as saved", "saved again"])
@pytest.mark.parametrize("name", ANSWERS)
def test_every_stored_tag_of_format_1_gives_its_old_answers(name, resaved, tmp_path):
    skip_unless_it_runs(name)
    model = wl.load(EVERY_TAG / f"{name}.wl", trust_code=name in HOLDS_CODE)
    if resaved:
        model.save(tmp_path / "again.wl")
        model = wl.load(tmp_path / "again.wl", trust_code=name in HOLDS_CODE)
    found = answers(name, model)
    for question, expected in ANSWERS[name].items():
        tolerance = 1e-4 if name in NEEDS_TORCH or name in NEEDS_HUB else 1e-6
        np.testing.assert_allclose(np.asarray(found[question], float), expected, atol=tolerance, err_msg=question)


def skip_unless_it_runs(name):
    if name in NEEDS_TORCH:
        pytest.importorskip("torch")
    for model in NEEDS_HUB.get(name, ()):
        available(model)
    if name in HOLDS_CODE:
        pytest.importorskip("sklearn", minversion="1.9")
        if sys.version_info[:2] != (3, 11):
            pytest.skip("pickled code opens only in the Python that saved it")
