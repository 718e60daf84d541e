from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import EXAMPLES, LABEL, column, read_rows, write_rows

import weaklabel as wl


def test_new_rows_need_only_the_model_and_its_feature_columns(weaklabel):
    weaklabel(f"{LABEL} --out out.csv --model model")
    Path("rules.toml").unlink()
    new = [row for row in read_rows(EXAMPLES / "comments.csv")[300:] if row["gold"]]
    write_rows("new.csv", [{"TEXT": row["text"]} for row in new])
    weaklabel("predict new.csv --model model --out alone.csv")
    weaklabel("predict new.csv --model model --out both.csv --use-sources")
    alone, both, texts = pd.read_csv("alone.csv"), pd.read_csv("both.csv"), [row["text"] for row in new]
    assert list(alone) == ["TEXT", "weak_label", "p_ham", "p_spam"]
    assert (alone.weak_label == [row["gold"] for row in new]).mean() > 0.85
    np.testing.assert_allclose(alone[["p_ham", "p_spam"]], wl.load("model").predict_proba(texts))
    pd.testing.assert_frame_equal(both.drop(columns="TEXT"), wl.load("model").label(texts))
    write_rows("other.csv", [{"texts": "a"}])
    assert "lacks: 'text'. Did you mean 'texts'?" in weaklabel.error("predict other.csv --model model --out o.csv")


def test_without_a_classifier_the_sources_predict(weaklabel):
    weaklabel(f"{LABEL} --out out.csv --model model --features", "")
    weaklabel("predict comments.csv --model model --out again.csv")
    assert read_rows("again.csv") == read_rows("out.csv")


def test_a_file_that_is_no_pipeline_is_refused(weaklabel):
    wl.MajorityVote().fit([[0, 1], [1, 1]]).save("vote")
    Path("cut").write_bytes(Path("vote").read_bytes()[:200])
    for model, message in [("vote", "holds a MajorityVote"), ("cut", "damaged"), ("none", "none: No such file")]:
        assert message in weaklabel.error(f"predict comments.csv --model {model} --out out.csv")


@pytest.mark.slow
def test_youtube_comments_are_labelled_well_without_gold(weaklabel, shared):
    data = pd.read_parquet(shared / "data" / "youtube" / "data.parquet")
    data[["text"]].to_csv("youtube.csv", index=False)
    weaklabel(
        "label youtube.csv --out out.csv --model model --rules", EXAMPLES.parent / "benchmarks/rules/youtube.toml"
    )
    weaklabel("predict youtube.csv --model model --out again.csv")
    for path in ("out.csv", "again.csv"):
        assert column(path, "text") == data.text.tolist()
        assert (np.array(["ham", "spam"])[data.gold] == column(path, "weak_label")).mean() >= 0.9
