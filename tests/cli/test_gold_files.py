import json
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from commands import LABEL, column, read_rows, write_rows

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
        ({"text": "other", "id": "0", "row_check": "x0"}, "None of the rows with gold"),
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


def labelled(weaklabel, path="next.csv"):
    """Fill in ten rows of the file, and return their gold by id."""
    weaklabel(f"{QUICK} --to-label {path}")
    data = read_rows("comments.csv")
    return {data[row]["id"]: gold for row, gold in fill(path).items()}


def pinned(key="id"):
    return {row[key]: row["weak_label"] for row in read_rows("out.csv") if float(row["p_spam"]) in (0, 1)}


NEW = [{"id": f"9{at}", "text": f"new row {at}", "gold": ""} for at in range(7)]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: NEW + rows,
        lambda rows: rows[::-1],
        lambda rows: [row | {"extra": "1"} for row in NEW + rows[::-1]],
        lambda rows: [row | {"text": row["text"] + " (edited)" * (at % 2)} for at, row in enumerate(rows)][::-1],
    ],
    ids=["added at the top", "reordered", "a new column", "texts edited"],
)
def test_gold_follows_its_row(weaklabel, change):
    given = labelled(weaklabel)
    write_rows("comments.csv", change(read_rows("comments.csv")))
    assert "next.csv" not in weaklabel(f"{QUICK} --gold-file next.csv").err
    assert pinned() == given


@pytest.mark.parametrize("ids", ["renumbered", "dropped"])
def test_gold_follows_the_content_where_ids_mean_nothing(weaklabel, ids):
    rows = list({row["text"]: row for row in read_rows("comments.csv")}.values())
    write_rows("comments.csv", rows)
    given = labelled(weaklabel)
    given = {row["text"]: given[row["id"]] for row in rows if row["id"] in given}
    gone = next(iter(given))
    del given[gone]
    rows = [{"text": row["text"]} for row in NEW + rows if row["text"] != gone]
    write_rows(
        "comments.csv", [row | {"id": f"{at:04}"} for at, row in enumerate(rows)] if ids == "renumbered" else rows
    )
    assert "1 of the 10 rows with gold" in weaklabel(f"{QUICK} --gold-file next.csv").err
    assert pinned("text") == given


def test_another_table_with_the_same_ids_gets_no_gold(weaklabel):
    labelled(weaklabel)
    write_rows("comments.csv", [row | {"text": f"song {row['id']}"} for row in read_rows("comments.csv")])
    assert "None of the rows with gold" in weaklabel.error(f"{QUICK} --gold-file next.csv")


def test_gold_for_scoring_changes_no_other_rows_label(weaklabel):
    weaklabel(f"{QUICK} --to-label next.csv")
    before, given = read_rows("out.csv"), fill("next.csv", 40)
    write_rows("next.csv", [row | {"gold_use": "scoring"} for row in read_rows("next.csv")])
    weaklabel(f"{QUICK} --gold-file next.csv")
    assert all(row == before[at] for at, row in enumerate(read_rows("out.csv")) if at not in given)


def test_any_table_of_ids_and_gold_will_do(weaklabel):
    Path("mine.csv").write_text("ID,gold\n7,spam\n0012,ham\n")
    weaklabel(f"{QUICK} --gold-file mine.csv")
    assert pinned() == {"0007": "spam", "0012": "ham"}


@pytest.mark.parametrize("added", [[], NEW])
def test_a_file_from_release_0_1_works(weaklabel, added):
    # As that release wrote it, but for a text which only the checksum can now place.
    Path("old.csv").write_text("row,gold,text,id,row_check\n8,spam,#NAME?,9,x8e9334fb\n")
    write_rows("comments.csv", added + read_rows("comments.csv"))
    weaklabel(f"{QUICK} --gold-file old.csv")
    assert pinned() == {"0009": "spam"}


def annotation(label, user=1, **more):
    result = {"id": "a1", "from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": [label]}}
    return {"completed_by": user, "result": [result], "was_cancelled": False, "ground_truth": False} | more


def test_a_round_trip_with_label_studio(weaklabel):
    for _ in range(2):  # tasks that nobody has answered may be replaced
        out = weaklabel(f"{QUICK} --to-label tasks.json").out
    view, tasks = ElementTree.fromstring(out[out.index("<View>") :]), json.loads(Path("tasks.json").read_text())
    assert [choice.get("value") for choice in view.iter("Choice")] == ["ham", "spam"]
    written = read_rows("out.csv")
    for task in tasks:
        row, (prediction,) = written[task["data"]["row"]], task["predictions"]
        assert task["data"][view.find("Text").get("value").removeprefix("$")] == row["text"]
        assert prediction["score"] == pytest.approx(float(row[f"p_{row['weak_label']}"]), abs=1e-3)
        assert prediction["result"] == [
            {
                "from_name": view.find("Choices").get("name"),
                "to_name": view.find("Text").get("name"),
                "type": "choices",
                "value": {"choices": [row["weak_label"]]},
            }
        ]

    answers = [
        ([annotation("spam")], "spam"),
        ([annotation("spam", was_cancelled=True), annotation("ham", 2)], "ham"),
        ([annotation("spam"), annotation("ham", 2), annotation("ham", 3)], "ham"),
        ([annotation("spam", ground_truth=True), annotation("ham", 2), annotation("ham", 3)], "spam"),
        ([annotation("spam"), annotation("ham", 2)], None),
        ([annotation("spam", was_cancelled=True, result=[])], None),
        ([], None),
    ]
    export = [task | {"id": at, "annotations": answers[at][0]} for at, task in enumerate(tasks[: len(answers)])]
    Path("export.json").write_text(json.dumps(export))
    write_rows("comments.csv", NEW + read_rows("comments.csv"))
    assert "evenly split on 1 of" in weaklabel(f"{QUICK} --gold-file export.json").err
    assert pinned() == {task["data"]["id"]: gold for task, (_, gold) in zip(export, answers, strict=True) if gold}
    assert "may hold labels" in weaklabel.error(f"{QUICK} --to-label export.json")
    assert "holds no gold" in weaklabel.error(f"{QUICK} --gold-file tasks.json")


def test_label_studio_is_shown_any_columns_and_classes(weaklabel):
    classes = ['a "b" <c> & d', "e\x1b"]
    rows = [{"the body": f"words of row {at}", "vote": classes[at % 2]} for at in range(6)]
    write_rows("odd.csv", rows)
    out = weaklabel("label odd.csv --votes vote --out out.csv --to-label tasks.json").out
    assert "\x1b" not in out
    assert 'value="$row_text"' in out
    assert "&lt;c&gt; &amp; d" in out
    assert {task["data"]["row_text"] for task in json.loads(Path("tasks.json").read_text())} == {
        row["the body"] for row in rows
    }
