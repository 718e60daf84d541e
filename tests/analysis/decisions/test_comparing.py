import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from weaklabel.analysis.decisions.comparing import compare_files
from weaklabel.analysis.display.text import as_text
from weaklabel.errors import WeaklabelError
from weaklabel.tables.files import read_table, write_table

ROWS = 100
TEXTS = [f"Lima has news number {row % 90}" for row in range(ROWS)]  # the last ten are copies
ANSWERS = {  # a right and a wrong one
    "weak_label": ("a", "b"),
    "weak_labels": (["a"], ["a", "b"]),
    "weak_spans": tuple([{"start": 0, "end": end, "label": "a", "probability": 0.9}] for end in (4, 8)),
}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def run(wrong=(), output="weak_label", trained=()):
    right_answer, wrong_answer = ANSWERS[output]
    rows = []
    for row, text in enumerate(TEXTS):
        answer, p = wrong_answer if row in wrong else right_answer, 1.0 if row in trained else 0.9
        if output == "weak_spans":
            added = {output: [span | {"probability": p} for span in answer]}
        else:
            added = {output: answer, "p_a": p, "p_b": 1 - p}
        rows.append({"id": row, "text": text, "gold": json.dumps(right_answer).strip('"')} | added)
    return rows


def compare(old, new, gold=None, gold_files=(), suffix="csv"):
    write_table([pa.Table.from_pylist(old)], Path("old.csv"))
    write_table([pa.Table.from_pylist(new)], Path(f"new.{suffix}"))
    comparison = compare_files(Path("old.csv"), Path(f"new.{suffix}"), gold, gold_files, Path(f"changed.{suffix}"))
    return comparison, " ".join(as_text(comparison.sections()).split())


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("output", ANSWERS)
def test_the_changed_rows_are_found_and_judged(output, suffix):
    _, text = compare(run(range(20), output), run([19, 20], output), "gold", suffix=suffix)
    changed = read_table([Path(f"changed.{suffix}")])
    assert list(map(int, changed["id"].to_pylist())) == [*range(19), 20]
    assert changed.column_names[-2:] == ["old_label", "new_label"]
    assert ("20 of 100 rows changed" in text, "The new run is better" in text) == (True, True)


def test_a_small_change_is_not_called_better():
    text = compare(run(range(3)), run(), "gold")[1]
    assert ("+3.0 points" in text, "cannot tell" in text) == (True, True)


@pytest.mark.parametrize("renumbered", [False, True])
def test_rows_are_paired_after_a_shuffle_and_an_edit(renumbered):
    new = [run([7])[row] for row in np.random.default_rng(0).permutation(ROWS) if row != 50]
    new = [row | {"id": at} for at, row in enumerate(new)] if renumbered else new
    old = run([97] if renumbered else ())
    comparison, _ = compare(old, [*new, new[0] | {"id": 999, "text": "a text that is new"}])
    assert comparison.unpaired == (1, 1)
    assert {*comparison.changed_rows()["text"].to_pylist()} <= {TEXTS[7]}
    assert renumbered or comparison.changed_rows()["id"].to_pylist() == ["7"]


@pytest.mark.parametrize("output", ANSWERS)
def test_gold_that_a_run_copied_does_not_judge_it(output):
    text = compare(run(range(30), output), run((), output, trained=range(30)), "gold")[1]
    assert ("On 70 gold rows" in text, "+0.0 points" in text) == (True, True)
    assert "%" not in compare(run(range(30), output), run((), output, range(ROWS)), "gold")[1].split("is better")[1]


def test_a_gold_file_counts_only_where_it_is_random():
    sheet = pd.DataFrame({"text": TEXTS[10:50], "gold": "a", "gold_draw": ["chosen", "random"] * 20})
    sheet.to_csv("gold.csv", index=False)
    assert "On 20 gold rows" in compare(run(range(30)), run(), gold_files=[Path("gold.csv")])[1]


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
def test_an_empty_list_of_changes_can_be_written_again(suffix):
    for _ in range(2):
        assert "0 of 100 rows changed" in compare(run(), run(), suffix=suffix)[1]


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (run((), "weak_labels"), "one task"),
        ([{"text": "a"}], "not an output"),
        ([row | {"text": "so " + row["text"]} for row in run()], "no row in common"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(new, cause):
    with pytest.raises(WeaklabelError, match=cause):
        compare(run(), new)
