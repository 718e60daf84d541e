"""Embeddings and votes by similarity, through each command and on a cluster."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forked import dask_client
from sentence_models import STATES, tiny_model

import weaklabel as wl

RULES = """classes = ["pets", "money"]
[[rule]]
name = "cat"
label = "pets"
keywords = ["cat"]
[[rule]]
name = "bank"
label = "money"
keywords = ["bank"]
[[similar]]
name = "topic"
model = "model"
to = { pets = "dog", money = "loan" }
"""
TEXTS = [f"{word} {n % 7}" for n in range(30) for word in ("cat", "the dog", "bank", "the loan")]


@pytest.fixture
def fitted(weaklabel):
    tiny_model(Path("model"))
    Path("r.toml").write_text(RULES)
    pd.DataFrame({"text": TEXTS}).to_csv("rows.csv", index=False)
    weaklabel("label rows.csv --rules r.toml --embed-model model --cache votes --out labelled.csv --model saved")
    return weaklabel


def test_a_saved_model_embeds_in_predict_and_stream_and_notices_new_weights(fitted):
    assert pd.read_csv("labelled.csv")["weak_label"].tolist() == ["pets", "pets", "money", "money"] * 30
    assert Path("votes.embeddings").is_dir()
    Path("new.jsonl").write_text('{"text": "кот"}\n{"text": "loan"}\n', "utf-8")  # no row has had the first word
    fitted("predict new.jsonl --model saved --out predicted.csv")
    assert pd.read_csv("predicted.csv")["weak_label"].tolist() == ["pets", "money"]
    fitted("stream new.jsonl --model saved --state state --out out.jsonl")
    assert [json.loads(line)["weak_label"] for line in Path("out.jsonl").read_bytes().splitlines()] == ["pets", "money"]
    tiny_model(Path("model"), STATES + 1)
    assert "has changed" in fitted.error("predict new.jsonl --model saved --out again.csv")
    assert "has changed" in fitted.run("stream new.jsonl --model saved --state other --out again.jsonl").err


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
def test_workers_load_the_model_themselves_and_give_the_same_labels(tmp_path):
    frames = pytest.importorskip("dask.dataframe")
    (tmp_path / "r.toml").write_text(RULES)
    features = wl.DefaultFeatures(embed=tiny_model(tmp_path / "model"), cache=tmp_path / "cache")
    table = pd.DataFrame({"text": TEXTS})

    def pipeline():
        classifier = wl.SocraticClassifier(features=features)
        return wl.Pipeline(wl.load_rules(tmp_path / "r.toml"), classifier=classifier, sample_size=60)

    with dask_client(n_workers=1, threads_per_worker=2):
        labelled = wl.label_dask(pipeline(), frames.from_pandas(table, npartitions=3)).compute()
    np.testing.assert_allclose(labelled["p_pets"], pipeline().fit_label(table)["p_pets"], atol=1e-5)
