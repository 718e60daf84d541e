import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import EXAMPLES, column, read_rows, write_rows

import weaklabel as wl
from weaklabel.tables import values


@pytest.fixture
def _parts(weaklabel):
    shutil.copy(EXAMPLES / "comments.csv", "comments.csv")
    Path("parts").mkdir()
    for number in range(11):
        write_rows(f"parts/{number}.csv", read_rows("comments.csv")[91 * number :][:91])


@pytest.mark.usefixtures("_parts")
@pytest.mark.parametrize("size", [300, 1000])
@pytest.mark.slow
def test_files_and_chunks_change_no_label(weaklabel, monkeypatch, size):
    options = f"--rules rules.toml --gold gold --sample-size {size}"
    weaklabel(f"label comments.csv {options} --out whole.csv")
    monkeypatch.setattr(values, "CHUNK_ROWS", 70)
    weaklabel(f"label parts {options} --out split.csv")
    pd.testing.assert_frame_equal(pd.read_csv("split.csv"), pd.read_csv("whole.csv"), rtol=0, atol=1e-5)


@pytest.mark.usefixtures("_parts")
def test_the_label_model_uses_every_row_and_the_classifier_a_sample(weaklabel):
    weaklabel("label parts/*.csv --rules rules.toml --sample-size 200 --out out.csv --model model")
    pipeline, table = wl.load("model"), pd.read_csv("comments.csv")
    on_all = wl.LabelModel().fit(pipeline.sources.apply(table))
    np.testing.assert_allclose(pipeline.label_model_.coverage_, on_all.coverage_)
    np.testing.assert_allclose(pipeline.label_model_.accuracy_, on_all.accuracy_, atol=1e-5)
    assert len(pipeline.classifier_.label_proba_) == 200
    assert (table.gold == column("out.csv", "weak_label")).sum() > 0.85 * table.gold.count()
    weaklabel("predict parts --model model --out again.csv")
    assert column("again.csv", "weak_label") == pipeline.predict(table).tolist()


@pytest.mark.usefixtures("_parts")
def test_messages_count_rows_across_files(weaklabel):
    write_rows("parts/11.csv", [{"id": "1", "text": "a", "gold": "spma"}])
    assert "row 1000: 'spma'" in weaklabel.error("label parts --rules rules.toml --gold gold --out out.csv")
