"""Features that must still tell the truth when they are used together."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import EXAMPLES, column

WORDS = [first + last for first in ("ka", "lo", "mi", "nu", "pe", "ra") for last in ("ban", "dor", "fel", "gim", "hus")]


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def said(result):
    return " ".join(result.out.split())


def coin_tosses(rows, seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(rng.choice(WORDS, 8, replace=False)) for _ in range(rows)]
    return pd.DataFrame({"text": texts, "gold": rng.choice(["ham", "spam"], rows)})


def test_compare_leaves_out_the_gold_behind_predictions(weaklabel):
    table = coin_tosses(120)
    table.to_csv("all.csv", index=False)
    table.head(80).to_csv("train.csv", index=False)
    weaklabel("label train.csv --gold gold --out labels.csv --model m.wl")
    weaklabel("predict all.csv --model m.wl --out predicted.csv")
    assert "On 40 gold rows" in said(weaklabel("compare predicted.csv predicted.csv --gold gold"))

    pd.read_csv("predicted.csv").iloc[::-1].to_csv("edited.csv", index=False)
    assert "On 40 gold rows" in said(weaklabel("compare edited.csv edited.csv --gold gold --model m.wl"))


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_text_do_not_vouch_for_each_other(weaklabel, seed):
    table = coin_tosses(200, seed)
    pd.concat([table.head(40)] * 6 + [table[40:].assign(gold="")]).to_csv("data.csv", index=False)
    weaklabel("label data.csv --gold gold --precision 0.8 --out out.csv")
    assert column("out.csv", "accepted").count("true") == 240


def test_gold_in_the_data_keeps_its_marks(weaklabel):
    table = pd.read_csv("comments.csv")
    table.assign(gold_draw="chosen").to_csv("chosen.csv", index=False)
    assert "There are no scores" in said(weaklabel("label chosen.csv --rules rules.toml --gold gold --out out.csv"))

    table.assign(gold_use="scoring").to_csv("scoring.csv", index=False)
    weaklabel("label scoring.csv --rules rules.toml --gold gold --out scored.csv")
    weaklabel("label comments.csv --rules rules.toml --out plain.csv")
    scored, plain = (pd.read_csv(name).p_spam[table.gold.isna()] for name in ("scored.csv", "plain.csv"))
    assert np.allclose(scored, plain)
    weaklabel.error("label scoring.csv --gold gold --out alone.csv")


@pytest.mark.parametrize(("task", "data"), [("multilabel", "tickets.csv"), ("tagging", "news.csv")])
def test_a_model_of_gold_alone_labels_a_stream(weaklabel, task, data):
    table = pd.read_csv(EXAMPLES / data).head(200)
    table.to_csv("data.csv", index=False)
    table[["text"]].head(20).to_json("in.jsonl", orient="records", lines=True)
    weaklabel(f"label data.csv --task {task} --gold gold --out out.csv --model m.wl --quiet")
    weaklabel("stream in.jsonl --model m.wl --state state --out streamed.jsonl")
    weaklabel("predict in.jsonl --model m.wl --use-sources --out predicted.jsonl")
    streamed, predicted = (pd.read_json(name, lines=True).iloc[:, 1] for name in ("streamed.jsonl", "predicted.jsonl"))
    assert len(streamed) == 20
    assert streamed.tolist() == predicted.tolist()


def test_half_stars_are_a_scale(weaklabel):
    Path("stars.csv").write_text("a,b,c\n0.5,1,2.5\n1.5,2,2\n10,2.5,2.5\n")
    weaklabel("label stars.csv --votes a,b,c --ordered --out out.csv")
    steps = [float(name[2:]) for name in pd.read_csv("out.csv").filter(regex="^p_")]
    assert steps == [0.5, 1, 1.5, 2, 2.5, 10]


def test_a_scale_around_zero_does_not_lose_its_lowest_step(weaklabel):
    Path("tone.csv").write_text("a,b,c\n-1,-1,-1\n0,0,-1\n1,1,0\n")
    label = "label tone.csv --votes a,b,c --ordered --out out.csv"
    assert "--classes=-1,0,1" in weaklabel.error(label)
    weaklabel(f"{label} --abstain=-1")
    weaklabel(f"{label} --classes=-1,0,1")
    assert column("out.csv", "weak_label") == ["-1", "0", "1"]


def test_the_catch_all_needs_no_source(weaklabel):
    rule = '[[rule]]\nname = "link"\nlabel = "spam"\nregex = "https"\n'
    Path("one.toml").write_text(f'classes = ["ham", "spam"]\n{rule}')
    assert "Cover every class" in said(weaklabel("label comments.csv --rules one.toml --out out.csv"))
    assert "Cover " not in said(weaklabel("label comments.csv --rules one.toml --catch-all ham --out out.csv"))


def test_labels_of_ones_own_are_not_replaced(weaklabel):
    Path("mine.csv").write_text("text,weak_label\nchecked by hand,spam\n")
    weaklabel.error("label comments.csv --rules rules.toml --out mine.csv")


@pytest.mark.slow
def test_a_promise_needs_the_column_of_its_subsets(weaklabel):
    table = pd.read_csv(shutil.copy(EXAMPLES / "reviews.csv", "new.csv"))
    table.assign(channel=np.where(table.text.str.contains("film|movie"), "cinema", "travel")).to_csv("old.csv")
    label = "label old.csv --votes *_model --gold gold --out out.csv --model m.wl --quiet"
    predict = "predict new.csv --model m.wl --use-sources --out predicted.csv"
    weaklabel(label)
    assert "'channel'" in weaklabel(predict).err
    weaklabel(f"{label} --precision 0.85")
    assert "'channel'" in weaklabel.error(predict)


@pytest.mark.parametrize(("task", "data"), [("multilabel", "tickets.csv"), ("tagging", "news.csv")])
def test_from_gold_alone_label_and_predict_agree(weaklabel, task, data):
    table = pd.read_csv(EXAMPLES / data).head(200)
    table.to_csv("data.csv", index=False)
    weaklabel(f"label data.csv --task {task} --gold gold --out labelled.csv --model m.wl --quiet")
    weaklabel("predict data.csv --model m.wl --out predicted.csv")
    labelled, predicted = (
        pd.read_csv(name).iloc[:, 3][table.gold.isna()] for name in ("labelled.csv", "predicted.csv")
    )
    assert labelled.tolist() == predicted.tolist()
