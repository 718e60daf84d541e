"""--precision and --review, from files to files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import read_rows, write_rows
from task_tables import OUTPUT, plain, write_task

from weaklabel.tables import values
from weaklabel.tables.files import read_table

ROWS, GOLD = 600, 200
LABEL = "label data.csv --votes a,b,c --gold gold --out out.csv"


@pytest.fixture
def truth(weaklabel, monkeypatch):
    """Three judges who are right on the plain half of the rows, and toss coins on the rest."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("..", "cache").resolve()))
    rng = np.random.default_rng(0)
    truth, is_plain = rng.choice(["ham", "spam"], ROWS), rng.random(ROWS) < 0.5
    words = np.where(is_plain, np.where(truth == "ham", "lovely song", "free cash"), "just some words")
    votes = {name: np.where(is_plain, truth, rng.choice(["ham", "spam"], ROWS)) for name in "abc"}
    table = pd.DataFrame({"text": [f"{text} number {row}" for row, text in enumerate(words)], **votes})
    table.assign(gold=np.where(np.arange(ROWS) < GOLD, truth, "")).to_csv("data.csv", index=False)
    return truth


@pytest.mark.slow
def test_the_promise_is_kept_by_label_and_by_predict(weaklabel, truth):
    assert "at least 90% of them are right" in " ".join(weaklabel(f"{LABEL} --precision 0.9 --model m").out.split())
    weaklabel("predict data.csv --model m --out again.csv --review review.csv")
    for name in ("out.csv", "again.csv"):
        out = pd.read_csv(name)
        assert 0.4 < out.accepted[GOLD:].mean() < 0.8
        assert (out.weak_label == truth)[out.accepted].mean() >= 0.9
    assert len(read_rows("review.csv")) == (~pd.read_csv("again.csv").accepted).sum()


@pytest.mark.slow
def test_gold_that_was_learned_by_heart_promises_nothing(weaklabel, truth):
    table = pd.read_csv("data.csv")
    table["gold"] = np.where(table.gold.notna(), np.random.default_rng(1).choice(["ham", "spam"], ROWS), "")
    table.to_csv("data.csv", index=False)
    assert "cannot be promised" in weaklabel(f"{LABEL} --precision 0.8").out
    assert pd.read_csv("out.csv").accepted.tolist() == [True] * GOLD + [False] * (ROWS - GOLD)


def test_reviewed_rows_come_back_as_gold_that_is_not_random(weaklabel, truth, monkeypatch):
    monkeypatch.setattr(values, "CHUNK_ROWS", 170)
    line = f"{LABEL} --features= --precision spam=0.85"
    weaklabel(f"{line} --review review.csv")
    out, sheet = pd.read_csv("out.csv"), pd.read_csv("review.csv")
    assert set(out.weak_label[out.accepted]) == set(sheet.proposed) == {"spam"}
    assert sorted(sheet.row) == out.index[(out.weak_label == "spam") & ~out.accepted].tolist()
    assert sheet.confidence.is_monotonic_increasing
    sheet.assign(gold=truth[sheet.row]).to_csv("review.csv", index=False)
    assert "filled in" in weaklabel.error(f"{line} --review review.csv")
    weaklabel("label data.csv --votes a,b,c --features= --gold-file review.csv --precision 0.7 --out out.csv")
    out = pd.read_csv("out.csv")
    assert (out.weak_label[sheet.row] == truth[sheet.row]).all()
    assert out.index[out.accepted].tolist() == sorted(sheet.row)


@pytest.mark.parametrize("task", OUTPUT)
def test_other_tasks_are_reviewed_with_their_labels(weaklabel, task):
    truth = write_task(task)["truth"]
    line = "label data.csv --rules rules.toml --features= --out out.csv --precision 0.8"
    weaklabel(f"{line} --review tasks.json")
    tasks = json.loads(Path("tasks.json").read_text("utf-8"))
    assert len(tasks) == len(truth)
    for number, each in enumerate(tasks):
        each |= {"id": number, "annotations": [{"completed_by": 1, "result": each["predictions"][0]["result"]}]}
    Path("export.json").write_text(json.dumps(tasks))
    assert "Too few rows have random gold" in weaklabel(f"{line} --gold-file export.json").out
    assert plain(read_table([Path("out.csv")])[OUTPUT[task]].to_pylist()) == truth.tolist()
    gold = [json.dumps(answer) if row % 2 else "" for row, answer in enumerate(truth)]
    write_rows("data.csv", [row | {"gold": cell} for row, cell in zip(read_rows("data.csv"), gold, strict=True)])
    for _ in range(2):
        assert "Accepted 60 of 60" in weaklabel(f"{line} --gold gold --review review.csv").out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--review r.csv", "--precision"), ("--precision 95", "below 1"), ("--precision eggs=0.9", "not a class")],
)
def test_bad_options_are_refused(weaklabel, truth, flags, cause):
    assert cause in weaklabel.error(f"{LABEL} {flags}")
