import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from commands import LABEL, column, read_rows, write_rows
from reviewed import drifting_batches

QUICK = f"{LABEL} --out out.csv --features="
CROWD = "crowd.csv --triples item,worker,answer"


def fill(path, count=10, labels=("spam", "ham")):
    rows = read_rows(path)
    for at, row in enumerate(rows[:count]):
        row["gold"] = labels[at % len(labels)]
    write_rows(path, rows)
    return {int(row["row"]): row["gold"] for row in rows[:count]}


def assert_pinned(path, given):
    rows = read_rows(path)
    assert {at: (rows[at]["weak_label"], float(rows[at][f"p_{name}"])) for at, name in given.items()} == {
        at: (name, 1) for at, name in given.items()
    }


def test_analyze_prints_every_table_and_writes_the_report(weaklabel):
    weaklabel(f"{LABEL} --out out.csv --model m.model --report first.html")
    out = weaklabel("analyze comments.csv --model m.model --gold gold --report second.html").out
    for title in ("What to do next", "Sources", "Precision and recall", "Against majority vote", "Scores on gold"):
        assert f"\n{title}" in out
    assert "too high" not in out
    assert "Scores on gold" not in Path("first.html").read_text()
    assert "Scores on gold" in Path("second.html").read_text()


@pytest.mark.parametrize(
    ("data", "more"),
    [
        ("comments.csv", "--rules rules.toml"),
        ("comments.csv", "--rules rules.toml --sample-size 200"),
        ("comments.csv", "--rules rules.toml --features="),
        (CROWD, ""),
        (CROWD, "--features="),
    ],
)
def test_explain_gives_the_probability_that_label_wrote(weaklabel, data, more):
    weaklabel(f"label {data} {more} --out out.csv --model m.model")
    rows = read_rows("out.csv")
    at = min(range(1, len(rows)), key=lambda at: abs(float(rows[at]["p_spam"]) - 0.7))
    out = weaklabel(f"explain {data} --model m.model --row {at}").out
    assert re.match(f"Row {at}: .*{re.escape(rows[at]['text'])}", out)
    assert f"spam {float(rows[at]['p_spam']):.1%}" in out
    assert re.findall(r"[\d.]+%", out)[-1] == f"{float(rows[at]['p_' + rows[at]['weak_label']]):.1%}"
    assert "There is no row 300" in weaklabel.error(f"explain {data} --model m.model --row 300")


def test_rows_to_label_come_back_as_gold_round_after_round(weaklabel):
    weaklabel(f"{LABEL} --out out.csv --gold gold --to-label first.csv")
    data, listed = read_rows("comments.csv"), read_rows("first.csv")
    assert len(listed) == 100
    assert all(data[int(row["row"])] == {"id": row["id"], "text": row["text"], "gold": ""} for row in listed)
    given = fill("first.csv")
    weaklabel(f"{QUICK} --gold gold --gold-file first.csv --to-label second.csv")
    assert not set(given) & set(map(int, column("second.csv", "row")))
    given |= fill("second.csv") | {at: row["gold"] for at, row in enumerate(data) if row["gold"]}
    weaklabel(f"{LABEL} --out out.csv --gold gold --gold-file first.csv --gold-file second.csv")
    assert_pinned("out.csv", given)


def test_the_file_survives_a_spreadsheet(weaklabel):
    weaklabel(f"{QUICK} --to-label next.csv")
    given = fill("next.csv")
    edited = pd.read_csv("next.csv").sort_values("text").assign(notes="seen")  # ids lose their zeros
    edited = edited.assign(gold=" " + edited["gold"].str.upper()).rename(columns=str.title)
    edited.to_csv("next.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    weaklabel(f"{QUICK} --gold-file next.csv")
    assert_pinned("out.csv", given)


def test_the_round_trip_with_data_in_another_encoding(weaklabel):
    Path("comments.csv").write_text(Path("comments.csv").read_text().replace("song", "café song"), encoding="utf-16")
    weaklabel(f"{QUICK} --encoding utf-16 --to-label next.csv")
    given = fill("next.csv")
    weaklabel(f"{QUICK} --encoding utf-16 --gold-file next.csv")
    assert_pinned("out.csv", given)


@pytest.mark.parametrize("size", [200, 300])
def test_the_report_shows_the_probabilities_that_label_wrote(weaklabel, size):
    weaklabel(f"{LABEL} --out out.csv --report report.html --sample-size {size}")
    table = Path("report.html").read_text().partition('id="row-table"')[2]
    shown = np.array(re.findall(r'data-value="(.+?)"', table), float).reshape(-1, 2)
    written = pd.read_csv("out.csv").filter(like="p_").max(axis=1)
    assert shown[:, 1] == pytest.approx(written[shown[:, 0].astype(int)].to_numpy(), abs=1e-5)


def test_a_workbook_round_trip_for_a_crowd_export(weaklabel):
    weaklabel(f"label {CROWD} --out out.csv --features= --model m.model")
    weaklabel(f"analyze {CROWD} --model m.model --to-label next.xlsx --quiet")
    book = openpyxl.load_workbook("next.xlsx")
    book.active["B2"] = "spam"
    book.save("next.xlsx")
    weaklabel(f"label {CROWD} --out out.csv --features= --gold-file next.xlsx")
    assert_pinned("out.csv", {book.active["A2"].value: "spam"})


def test_row_numbers_span_the_files_of_a_sampled_run(weaklabel):
    data, line = read_rows("comments.csv"), "label part*.csv --rules rules.toml --out out.csv --sample-size 150"
    for part in range(3):
        write_rows(f"part{part}.csv", data[100 * part : 100 * part + 100])
    weaklabel(f"{line} --features= --to-label next.csv --report report.html")
    assert "a sample of 150 rows out of 300" in Path("report.html").read_text()
    assert all(data[int(row["row"])]["id"] == row["id"] for row in read_rows("next.csv"))
    given = fill("next.csv", 30)
    weaklabel(f"{line} --features= --gold-file next.csv")
    assert_pinned("out.csv", given)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gold": "spma"}, "Did you mean 'spam'?"),
        ({"gold": ""}, "holds no gold"),
        ({"row": "300"}, "rows 0 to 299"),
        ({"row": "first"}, "rows 0 to 299"),
        ({"row_check": "x0"}, "is not the row"),
    ],
)
def test_a_slip_in_the_file_is_named(weaklabel, change, message):
    weaklabel(f"{QUICK} --to-label next.csv")
    write_rows("next.csv", [read_rows("next.csv")[0] | {"gold": "spam"} | change])
    assert message in weaklabel.error(f"{QUICK} --gold-file next.csv")


def test_gold_never_lands_on_other_rows_and_is_never_lost(weaklabel):
    for name in ("next.csv", "next.csv", "again.csv"):  # an unfilled file may be replaced
        weaklabel(f"{QUICK} --to-label {name}")
    fill("next.csv")
    fill("again.csv", labels=["ham"])
    assert "may hold labels" in weaklabel.error(f"{QUICK} --to-label next.csv")
    assert "an input" in weaklabel.error(f"{LABEL} --gold-file next.csv --out next.csv")
    assert "two different gold labels" in weaklabel.error(f"{QUICK} --gold-file next.csv --gold-file again.csv")
    assert "not a file that --to-label wrote" in weaklabel.error(f"{QUICK} --gold-file crowd.csv")
    assert "no such file" in weaklabel.error(f"{QUICK} --gold-file absent.csv")
    write_rows("comments.csv", read_rows("comments.csv")[::-1])
    assert "is not the row" in weaklabel.error(f"{QUICK} --gold-file next.csv")


def test_a_report_never_replaces_an_input(weaklabel):
    weaklabel(f"{QUICK} --model m.model")
    for name in ("comments.csv", "m.model"):
        assert "an input" in weaklabel.error(f"analyze comments.csv --model m.model --report {name}")


def test_a_streams_state_gives_a_report(weaklabel):
    votes = pd.concat(drifting_batches())
    lines = [json.dumps(row) for row in votes.to_dict("records")]
    Path("in.jsonl").write_text("\n".join([*lines, "not json", ""]))
    Path("votes.toml").write_text("classes = [0, 1]\n" + "".join(f'[[votes]]\ncolumn = "{name}"\n' for name in votes))
    weaklabel("stream in.jsonl --rules votes.toml --state state --out out.jsonl --batch-size 500")
    weaklabel("report --state state --out stream.html")
    page = Path("stream.html").read_text()
    assert "The accuracy of source &#39;source_0&#39; fell" in page
    assert "1 line got no label" in page
    assert "holds no stream state" in weaklabel.error("report --state . --out other.html")
    for name in ("state/checkpoint.wl", "in.jsonl", "out.jsonl"):
        assert ".html" in weaklabel.error(f"report --state state --out {name}")
