from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from benches import COMMENTS, FIRST, RULES, TEXTS

from weaklabel.cli import main


def test_half_the_random_rows_keep_the_score_and_their_gold_reaches_nothing_else(site):
    site = site(FIRST, COMMENTS)
    queue = site.call("POST", "queue", {})
    assert not {"labels", "votes"} & queue[0].keys()
    assert [site.label(row["row"], 1, drawn=row["drawn"])["scoring"] for row in queue] == [True, False] * 5
    scoring, training = ([row["row"] for row in queue[at::2]] for at in (0, 1))
    overview, everything = site.overview(), site.draft(None, label="spam", regex=".")
    assert np.flatnonzero(site.worker.jobs[-1].gold.known).tolist() == sorted(training)
    assert not any(job.gold.known[scoring].any() for job in site.worker.jobs)
    assert site.rows(draft=everything)["preview"]["judged"] == 5
    assert [row["row"] for row in site.rows(only="gold")["rows"]] == sorted(training)
    assert (overview["training"], overview["scoring"]) == (5, 5)
    assert "scoring.csv" not in site.call("GET", "export")["command"]
    assert pd.read_csv("rules.workbench/gold.csv")["row"].tolist() == training
    # A row that the user picks is no random draw, and the rows that the model picks leave the draw whole.
    upcoming = site.call("POST", "queue", {"queue": "scoring"})[0]["row"]
    assert not site.label(upcoming, 0)["scoring"]
    assert not any(row["row"] in site.bench.data.draw[0] for row in site.call("POST", "queue", {"queue": "uncertain"}))
    assert site.label(scoring[0], 0, before=[[1, 0, 0]])["scoring"]


def test_a_column_for_scoring_is_read_by_no_rule_and_no_fit_not_even_the_commands(site):
    rng = np.random.default_rng(0)
    size, outcome = rng.normal(size=200).round(1), rng.integers(2, size=200)
    rules = "classes = [0, 1]\n" + "".join(
        f"[[rule]]\nname = '{key}'\nlabel = {label}\ncolumn = 'size'\n{key} = 0\n"
        for label, key in enumerate(["below", "above"])
    )
    site = site(rules, {"size": size, "outcome": outcome}, score="outcome", fits=True)
    assert site.overview()["rounds"][0]["score"]["value"] < 0.65
    assert (
        "no column"
        in site.call("PUT", "source", site.draft(None, label="1", column="outcome", regex="1"), 400)["error"]
    )
    assert "--features size " in site.call("GET", "export")["command"]
    assert "outcome" not in str(site.call("GET", "rows/0"))


def test_gold_from_another_tab_or_an_editor_is_kept(site):
    first, second = site(), site()
    first.label(0, 1)
    second.label(1, 0)
    assert "changed elsewhere" in second.label(0, 0, status=409)["error"]
    path = Path("rules.workbench/gold.csv")
    pd.read_csv(path).assign(gold="HAM", note="mine").to_csv(path, index=False)
    first.label(0, None, before=[[1, 0, 0]], status=409)
    first.label(2, 1)
    first.label(1, None, before=[[0, 0, 0]])
    assert pd.read_csv(path).fillna("")[["row", "gold", "note"]].to_numpy().tolist() == [
        [0, "HAM", "mine"],
        [2, "spam", ""],
    ]


def test_gold_follows_its_row_when_the_data_changes_and_is_kept_when_the_row_is_gone(site):
    texts = ["free\r\nphone", '=1+1, "song"', "\U0001f600 gone", "007"]
    before = site(data={"text": texts})
    for row in range(4):
        before.label(row, row % 2)
    after = site(data={"text": ["007", "new", texts[1], texts[0]]})
    assert "data has changed" in before.settled()["problems"]["data"]
    before.call("POST", "export")
    assert "data has changed" in before.settled()["problems"]["exporting"]
    assert [row["gold"] and row["gold"][0][0] for row in after.rows()["rows"]] == [1, None, 1, 0]
    assert "match no row" in after.overview()["warnings"][0]
    after.label(1, 0)
    assert "gone" in Path("rules.workbench/gold.csv").read_text("utf-8")
    with pytest.raises(SystemExit, match="0"):
        main([*after.workbench.exporter.arguments(), "--features", "", "--quiet"])
    assert pd.read_csv("rules.workbench/labels.csv")["p_spam"].tolist() == [1, 0, 1, 0]


def test_gold_in_the_data_is_corrected_in_the_gold_file_and_never_said_to_be_removed(site):
    site = site(data={"text": TEXTS[:2], "truth": ["ham", None]}, gold="truth")
    assert "not removed" in site.label(0, None, before=[[0, 0, 0]], status=400)["error"]
    site.label(0, 1, before=[[0, 0, 0]])
    assert site.rows()["rows"][0]["gold"] == [[1, 0, 0]]
    assert pd.read_csv("data.csv")["truth"][0] == "ham"


def test_taking_back_all_gold_leaves_a_file_that_opens(site):
    first = site()
    first.label(0, 1), first.label(0, None, before=[[1, 0, 0]])
    second = site()
    assert "--gold-file" not in second.call("GET", "export")["command"]
    second.label(1, 0)
    assert first.overview()["training"] == 1


def test_gold_that_the_classes_no_longer_allow_is_reported_and_kept(site):
    site = site()
    site.label(0, 1)
    site.path.write_text(RULES.replace("spam", "junk"))
    assert "gold.csv, row 0" in site.settled()["problems"]["gold"]
    site.label(1, 0, status=400)
    site.path.write_text(RULES)
    assert (site.overview()["training"], any(site.settled()["problems"].values())) == (1, False)


@pytest.mark.parametrize(
    ("row", "marks"), [(len(TEXTS), 0), (0, []), (0, [[0, 0, 0], [1, 0, 0]]), (0, [[-1, 0, 0]]), (0, "a")]
)
def test_gold_that_makes_no_sense_is_refused(site, row, marks):
    site().label(row, marks, status=400)
    assert not Path("rules.workbench/gold.csv").exists()


def test_an_export_never_replaces_an_input(site):
    Path("rules.workbench").mkdir()
    Path("rules.workbench/labels.csv").write_text("free\n")
    site = site(RULES.replace('keywords = ["free"]', 'dictionary = "rules.workbench/labels.csv"'))
    site.call("POST", "export")
    assert "--out" in site.settled()["problems"]["exporting"]
    assert Path("rules.workbench/labels.csv").read_text() == "free\n"
