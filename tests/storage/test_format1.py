"""Models that the first release saved must open, and answer as they did."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl

MODELS = Path(__file__).parents[1] / "fixtures" / "format1" / "models"
EXPECTED = json.loads((MODELS / "expected.json").read_text())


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
