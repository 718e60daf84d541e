"""weaklabel audit finds mistakes that were planted in generated labels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import read_rows
from task_tables import OUTPUT, write_task

from weaklabel.tables import values

WRONG = list(range(3, 300, 15))


@pytest.fixture
def table(weaklabel):
    rng = np.random.default_rng(0)
    words = {"ham": ["song", "voice", "lovely", "tune"], "spam": ["free", "cash", "win", "prize"]}
    truth = rng.choice(list(words), 300)
    texts = [" ".join([*rng.choice(words[label], 3), *rng.choice(list("abcdefgh"), 3)]) for label in truth]
    labels = np.where(np.isin(np.arange(300), WRONG), np.where(truth == "ham", "spam", "ham"), truth)
    table = pd.DataFrame({"text": texts, "verdict": labels, "judge": truth})
    table.loc[9, "verdict"] = ""
    table.to_csv("data.csv", index=False)
    return table


@pytest.mark.parametrize("sources", ["", "--rules rules.toml", "--votes judge"])
def test_the_most_doubted_labels_are_the_wrong_ones(weaklabel, table, monkeypatch, sources):
    monkeypatch.setattr(values, "CHUNK_ROWS", 70)
    for _ in range(2 if not sources else 1):  # an audit may replace an earlier one
        summary = weaklabel(f"audit data.csv --labels verdict {sources} --out out.csv").out
    out = pd.read_csv("out.csv")
    assert [{name: row[name] for name in table} for row in read_rows("out.csv")] == read_rows("data.csv")
    assert sorted(out.doubt.nlargest(len(WRONG)).index) == WRONG
    assert (out.suggested.tolist(), np.isnan(out.doubt[9])) == (table.judge.tolist(), True)
    assert 12 <= int(summary.split("An estimated ")[1].split()[0]) <= 25


@pytest.mark.parametrize("rules", ["", pytest.param("--rules rules.toml", marks=pytest.mark.slow)])
@pytest.mark.parametrize("task", OUTPUT)
def test_a_missing_label_or_span_is_doubted(weaklabel, task, rules):
    table = write_task(task)
    emptied = table.index[table["truth"].map(bool)][[5, 25]]
    table["truth"] = table["truth"].map(json.dumps).mask(table.index.isin(emptied), "[]")
    table.to_csv("data.csv", index=False)
    weaklabel(f"audit data.csv --labels truth --task {task} {rules} --out out.csv")
    out = pd.read_csv("out.csv")
    assert set(emptied) <= set(out.doubt.nlargest(4).index)
    assert all(map(json.loads, out.suggested[emptied]))


def test_what_cannot_be_audited_is_refused(weaklabel, table):
    assert "Did you mean 'verdict'" in weaklabel.error("audit data.csv --labels verdikt --out out.csv")
    assert "also an input" in weaklabel.error("audit data.csv --labels verdict --out data.csv")
    assert "--features" in weaklabel.error("audit data.csv --labels verdict --features= --out out.csv")
    Path("mine.csv").write_text("text,weak_label\na,b\n")
    assert "not an audit" in weaklabel.error("audit data.csv --labels verdict --out mine.csv")
