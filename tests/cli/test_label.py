import datetime as dt
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import LABEL, column, read_rows, write_rows

import weaklabel as wl
from weaklabel.tables.files import read_table, write_table

PYTHON_RULES = """
import weaklabel as wl

classes = ["ham", "spam"]

@wl.source
def channel(row):
    with open("calls.txt", "a") as calls:
        calls.write(".")
    return "spam" if " my " in row.text else None

@wl.source
def song(row):
    return "ham" if "song" in row.text else None

@wl.source
def fragile(row):
    return 1 / 0 if row.id == "0005" else "spam" if "http" in row.text else None
"""


def test_every_row_and_column_comes_back_with_a_label(weaklabel):
    summary = weaklabel(f"{LABEL} --out out.csv").out
    rows, given = read_rows("out.csv"), read_rows("comments.csv")
    assert list(rows[0]) == ["id", "text", "gold", "weak_label", "p_ham", "p_spam", "has_votes"]
    assert [{name: row[name] for name in given[0]} for row in rows] == given
    frame = pd.read_csv("out.csv")
    np.testing.assert_allclose(frame.p_ham + frame.p_spam, 1)
    assert frame.weak_label.tolist() == np.where(frame.p_spam > frame.p_ham, "spam", "ham").tolist()
    assert frame.has_votes.tolist() == wl.load_rules("rules.toml").apply(frame).has_votes.tolist()
    assert (frame.weak_label == frame.gold).sum() >= 0.85 * frame.gold.count()
    assert frame.p_spam[~frame.has_votes].std() > 0.1  # the classifier's, not one constant
    for part in (f"Coverage: {frame.has_votes.mean():.1%}", "Labels given", "check_out", "Features: 'text'"):
        assert part in summary
    assert sorted(os.listdir()) == ["comments.csv", "crowd.csv", "out.csv", "rules.toml"]


def test_gold_is_kept_where_it_is_given_and_unseen_unless_named(weaklabel):
    rows = read_rows("comments.csv")
    write_rows("blank.csv", [row | {"gold": ""} for row in rows])
    weaklabel(f"{LABEL} --out unnamed.csv")
    weaklabel("label blank.csv --rules rules.toml --out blank_out.csv")
    assert column("unnamed.csv", "p_spam") == column("blank_out.csv", "p_spam")
    rows[1]["gold"] = " HAM "  # against every rule
    write_rows("comments.csv", rows)
    weaklabel(f"{LABEL} --out out.csv --gold GOLD")
    known = [row for row in read_rows("out.csv") if row["gold"]]
    assert {float(row["p_" + row["gold"].strip().lower()]) for row in known} == {1.0}


@pytest.mark.parametrize(
    ("source", "target"), [("tsv", "jsonl"), ("jsonl", "parquet"), ("parquet", "xlsx"), ("xlsx", "tsv")]
)
@pytest.mark.slow
def test_the_format_changes_nothing(weaklabel, source, target):
    table = read_table([Path("comments.csv")]).slice(0, 80)
    write_table([table], Path(f"in.{source}"))
    weaklabel(f"label in.{source} --rules rules.toml --gold gold --out out.{target}")
    expected = wl.Pipeline(wl.load_rules("rules.toml")).fit_label(table, gold="gold")
    out = read_table([Path(f"out.{target}")])
    assert out.select(["id", "text"]).to_pydict() == table.select(["id", "text"]).to_pydict()
    assert [float(value) for value in out["p_spam"].to_pylist()] == expected.p_spam.tolist()


def test_a_messy_file_gives_the_clean_files_labels(weaklabel):
    frame = pd.read_csv("comments.csv", dtype=str).set_axis(["ID", " Text ", "Gold"], axis=1)
    Path("messy.csv").write_bytes(("Résumé;;\r\n;;\r\n" + frame.to_csv(sep=";", index=False)).encode("cp1252"))
    assert "--encoding" in weaklabel.error("label messy.csv --rules rules.toml --out out.csv")
    result = weaklabel("label messy.csv --rules rules.toml --gold gold --out out.csv --encoding cp1252 --quiet")
    weaklabel(f"{LABEL} --gold gold --out clean.csv")
    assert column("out.csv", "p_spam") == column("clean.csv", "p_spam")
    assert list(read_rows("out.csv")[0])[:3] == ["ID", " Text ", "Gold"]
    assert result.out == ""
    assert result.err.count("'Résumé'") == 1


@pytest.mark.parametrize(
    "texts", [["love this song"], ["free stuff", "nothing"], ["song", "free", "", "x y z"], ["win"] * 9]
)
def test_a_tiny_table_is_labelled(weaklabel, texts):
    write_rows("tiny.csv", [{"text": text} for text in texts])
    weaklabel("label tiny.csv --rules rules.toml --out out.csv --model model")
    weaklabel("predict tiny.csv --model model --out again.csv")
    assert column("out.csv", "text") == column("again.csv", "text") == texts
    assert column("out.csv", "weak_label")[0] == ("ham" if "song" in texts[0] else "spam")


def test_existing_columns_are_kept_under_a_prefix(weaklabel):
    write_rows("old.csv", [row | {"Weak_Label": "spam", "p_spam": row["id"]} for row in read_rows("comments.csv")[:50]])
    assert "'Weak_Label', 'p_spam'" in weaklabel.error("label old.csv --rules rules.toml --out out.csv")
    weaklabel("label old.csv --rules rules.toml --out out.csv --prefix new_")
    assert column("out.csv", "p_spam") == column("old.csv", "id")
    assert set(column("out.csv", "new_weak_label")) == {"ham", "spam"}


def test_python_rules_with_errors_a_cache_and_trust(weaklabel):
    Path("rules.py").write_text(PYTHON_RULES.replace("@wl.source", "@wl.source(version=1)"))
    line = "label comments.csv --rules rules.py --out out.csv --model model --cache votes.db"
    assert "'fragile', row 4" in weaklabel.run(line).err
    assert "'fragile' failed on 1 of 300 rows" in weaklabel(f"{line} --on-error abstain").err
    calls = Path("calls.txt").read_text()
    weaklabel(f"{line} --on-error abstain")
    assert Path("calls.txt").read_text() == calls
    assert "--trust-code" in weaklabel.error("predict comments.csv --model model --out again.csv")
    weaklabel("predict comments.csv --model model --out again.csv --trust-code")
    assert len(read_rows("again.csv")) == 300


def test_options_reach_the_saved_pipeline(weaklabel):
    write_rows("more.csv", [row | {"Likes": len(row["text"]) % 7} for row in read_rows("comments.csv")[:80]])
    weaklabel("label more.csv --rules rules.toml --out out.csv --model model --features text,likes --metric macro_f1")
    pipeline = wl.load("model")
    assert (pipeline.feature_columns_, pipeline.classifier_.metric_) == (["text", "Likes"], "macro_f1")


def test_the_report_is_written_with_the_labels(weaklabel):
    assert "Wrote out.csv, report.html." in weaklabel(f"{LABEL} --out out.csv --report report.html").out
    assert "check_out" in Path("report.html").read_text("utf-8")


def test_a_terminal_shows_progress(weaklabel, monkeypatch):
    assert "Writing labels" not in weaklabel(f"{LABEL} --out out.csv --features", "").err
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "Writing labels" in weaklabel(f"{LABEL} --out out.csv --features", "").err


@pytest.mark.parametrize("arguments", [["--help"], ["label", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "weaklabel", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "weaklabel" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "sklearn"}


NEWEST_TEXT = pa.string_view() if int(pa.__version__.split(".")[0]) >= 21 else pa.large_string()
ODD_TYPES = {
    "view": (["a", "b"], NEWEST_TEXT),
    "huge": ([2**64 - 1, None], pa.uint64()),
    "single": ([0.1, float("-inf")], pa.float32()),
    "half": (np.array([0.5, 1], np.float16), pa.float16()),
    "exact": ([Decimal("1." + "0" * 40), None], pa.decimal256(50, 40)),
    "never": ([dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)], pa.timestamp("us")),
    "nanos": ([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Oslo")),
    "clock": ([1_001, None], pa.time64("ns")),
    "span": ([1, None], pa.duration("ns")),
    "day": ([dt.date(1, 1, 1), dt.date(2024, 1, 1)], pa.date32()),
    "map": ([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
    "vector": ([[0.5, float("nan")], [1, 2]], pa.list_(pa.float32(), 2)),
    "deep": ([{"at": [dt.date(2024, 1, 1)], "raw": b"\xff"}, None], None),
    "fixed": ([b"\xff\xfe", b"ab"], pa.binary(2)),
    "kind": (["x", None], pa.dictionary(pa.int8(), pa.string())),
    "nothing": ([None, None], pa.null()),
}


@pytest.mark.parametrize("target", ["parquet", "csv", "jsonl", "xlsx"])
def test_columns_of_any_type_pass_through(weaklabel, target):
    odd = {name: pa.array(values, kind) for name, (values, kind) in ODD_TYPES.items()}
    pq.write_table(
        pa.concat_tables([pa.table({"text": pa.array(["song", "free"], NEWEST_TEXT), **odd})] * 5), "in.parquet"
    )
    weaklabel(f"label in.parquet --rules rules.toml --out out.{target}")
    given, out = pq.read_table("in.parquet"), read_table([Path(f"out.{target}")])
    assert out["weak_label"].to_pylist() == ["ham", "spam"] * 5
    if target == "parquet":
        assert out.select(given.column_names).drop_columns("vector").equals(given.drop_columns("vector"))
    else:
        first = {name: str(value) for name, value in out.to_pylist()[0].items()}
        assert (first["huge"], first["single"], first["clock"]) == (str(2**64 - 1), "0.1", "00:00:00.000001001")
        assert first["nanos"].startswith("2023-11-14 23:13:20.123456789")
    if target == "jsonl":
        assert "NaN" not in Path("out.jsonl").read_text()


def test_rows_that_keep_their_gold_are_not_said_to_get_the_class_balance(weaklabel):
    Path("few.csv").write_text("id,a,b,c,truth\n1,x,x,y,\n2,y,y,y,\n3,,,,x\n")
    printed = weaklabel("label few.csv --votes a,b,c --gold truth --out out.csv")
    assert "The rest (1) get their gold or else the class balance" in printed.out
    assert "get only the class balance" not in printed.err
    assert column("out.csv", "weak_label")[2] == "x"
