import json
import sys

import numpy as np
import pandas as pd
from planted_spans import CLASSES, noisy, planted

import weaklabel as wl
from benchmarks import ncbi, tagging


def test_the_command_scores_a_folder(tmp_path, monkeypatch, capsys):
    texts, gold = planted(rng := np.random.default_rng(0), 80)
    votes = noisy(rng, texts, gold, [0.05, 0.1, 0.2])
    by_row = [votes[votes["row"] == row].drop(columns="row").to_dict("records") for row in range(80)]
    records = [[dict(zip(("start", "end", "label"), span, strict=True)) for span in spans] for spans in gold]
    pd.DataFrame({"text": texts, "gold": records, "votes": by_row}).to_parquet(tmp_path / "data.parquet")
    (tmp_path / "meta.json").write_text(json.dumps({"task": "tagging", "classes": CLASSES}))
    monkeypatch.setattr(sys, "argv", ["tagging", str(tmp_path)])
    monkeypatch.setattr(tagging, "GOLD_SPANS", 10)
    tagging.main()
    f1 = tagging.f1(wl.TaggingLabelModel(CLASSES).fit(texts, votes).predict(texts, votes), gold)
    assert capsys.readouterr().out.splitlines()[2].split(" | ")[2] == f"{f1:.1f}"


def test_a_set_has_no_say_in_the_constants_that_it_is_scored_with():
    usual, odd = (pd.DataFrame({"Brier": brier, "F1": [70, 60]}) for brier in ([1, 2], [90, 0]))
    lines = tagging.left_out({"a": usual, "b": usual, "c": odd})
    assert [line.name for line in lines.values()] == [1, 1, 0]


def test_the_disease_rules_mark_what_they_are_meant_to():
    text = "This syndrome is not Wilson disease or breast cancer, and p53 is a tumor suppressor."
    votes = wl.load_rules(ncbi.RULES).apply(pd.DataFrame({"text": [text]}))
    assert {text[start:end] for start, end in votes[["start", "end"]].to_numpy()} == {"Wilson disease", "breast cancer"}
