from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from workbench_sites import COMMENTS, FIRST, RULES, TEXTS

from weaklabel.cli import main
from weaklabel.tasks.feature_columns import category_columns
from weaklabel.workbench.label_queue import random_order


def test_half_the_random_rows_keep_the_score_and_their_gold_reaches_nothing_else(site):
    site = site(FIRST, COMMENTS)
    queue = site.call("POST", "queue", {})
    assert not {"labels", "votes"} & queue[0].keys()
    assert [site.label(row["row"], "spam", drawn=row["drawn"])["scoring"] for row in queue] == [True, False] * 5
    scoring, training = ([row["row"] for row in queue[at::2]] for at in (0, 1))
    overview, everything = site.overview(), site.draft(None, label="spam", regex=".")
    assert np.flatnonzero(site.process.jobs[-1].gold >= 0).tolist() == sorted(training)
    assert not any((job.gold[scoring] >= 0).any() for job in site.process.jobs if job.gold is not None)
    assert site.rows(draft=everything)["preview"]["judged"] == 5
    assert [row["row"] for row in site.rows(only="gold")["rows"]] == sorted(training)
    assert (overview["training"], overview["scoring"]) == (5, 5)
    assert "scoring.csv" not in site.call("GET", "export")["command"]
    assert pd.read_csv("rules.workbench/gold.csv")["row"].tolist() == training
    # A row that the user picks is no random draw, and the rows that the model picks leave the draw whole.
    upcoming = site.call("POST", "queue", {"queue": "scoring"})[0]["row"]
    assert not site.label(upcoming, "ham")["scoring"]
    set_aside, _ = random_order(site.session.data)
    assert not any(row["row"] in set_aside for row in site.call("POST", "queue", {"queue": "uncertain"}))
    site.settled()
    assert np.flatnonzero(site.process.jobs[-1].not_random).tolist() == [upcoming]
    assert site.label(scoring[0], "ham", before="spam")["scoring"]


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
    assert category_columns(pd.read_csv("data.csv"), (0, 1), [], []) == []  # which the command would offer as subsets
    assert "outcome" not in str(site.call("GET", "rows/0"))
    assert site.call("GET", "rows/0")["gold"] is None
    assert site.label(0, "1")["scoring"]


def test_gold_from_another_tab_or_an_editor_is_kept(site):
    first, second = site(), site()
    first.label(0, "spam")
    second.label(1, "ham")
    assert "changed elsewhere" in second.label(0, "ham", status=409)["error"]
    path = Path("rules.workbench/gold.csv")
    pd.read_csv(path).assign(gold="HAM", note="mine").to_csv(path, index=False)
    first.label(0, None, before="spam", status=409)
    first.label(2, "spam")
    first.label(1, None, before="ham")
    assert pd.read_csv(path).fillna("")[["row", "gold", "note"]].to_numpy().tolist() == [
        [0, "HAM", "mine"],
        [1, "", "mine"],
        [2, "spam", ""],
    ]


def test_gold_follows_its_row_when_the_data_changes_and_is_kept_when_the_row_is_gone(site):
    texts = ["free\r\nphone", '=1+1, "song"', "\U0001f600 gone", "007"]
    before = site(data={"text": texts})
    for row in range(4):
        before.label(row, ["ham", "spam"][row % 2])
    after = site(data={"text": ["007", "new", texts[1], texts[0]]})
    assert "data has changed" in before.settled()["problems"]["data"]
    before.call("POST", "export")
    assert "data has changed" in before.settled()["problems"]["exporting"]
    assert [row["gold"] and row["gold"][0][0] for row in after.rows()["rows"]] == ["spam", None, "spam", "ham"]
    assert after.overview()["unused"]["lost_labels"] == [{"gold": "ham", "text": texts[2]}]
    after.label(1, "ham")
    assert "gone" in Path("rules.workbench/gold.csv").read_text("utf-8")
    with pytest.raises(SystemExit, match="0"):
        main([*after.workbench.exporter.arguments(), "--features", "", "--quiet"])
    assert pd.read_csv("rules.workbench/labels.csv")["p_spam"].tolist() == [1, 0, 1, 0]


def test_gold_in_the_data_is_corrected_in_the_gold_file_and_never_said_to_be_removed(site):
    site = site(data={"text": TEXTS[:2], "truth": ["ham", None]}, gold="truth")
    assert "not removed" in site.label(0, None, before="ham", status=400)["error"]
    site.label(0, "spam", before="ham")
    assert site.rows()["rows"][0]["gold"] == [["spam", 0, 0]]
    assert pd.read_csv("data.csv")["truth"][0] == "ham"


def test_taking_back_all_gold_leaves_a_file_that_opens(site):
    first = site()
    first.label(0, "spam"), first.label(0, None, before="spam")
    second = site()
    assert "--gold-file" not in second.call("GET", "export")["command"]
    second.label(1, "ham")
    assert first.overview()["training"] == 1


def test_a_rename_in_an_editor_stops_nothing_and_its_gold_can_be_carried_over(site):
    site = site()
    site.label(0, "spam")
    site.path.write_text(RULES.replace("spam", "junk"))
    assert site.overview()["unused"]["former_classes"] == {"spam": 1}
    site.label(1, "ham")
    site.label(2, "spam", status=409)
    site.call("PUT", "gold", {"renames": {"spam": "junk"}})
    assert {row: line["gold"][0][0] for row, line in site.given().items()} == {1: "ham", 0: "junk"}
    assert (site.overview()["unused"]["unreadable"], any(site.settled()["problems"].values())) == (0, False)


def test_a_class_goes_by_its_name_when_another_is_put_before_it(site):
    site = site()
    site.path.write_text(RULES.replace('["ham", "spam"]', '["ham", "unsure", "spam"]'))
    site.settled()
    site.label(0, "spam")
    assert pd.read_csv("rules.workbench/gold.csv")["gold"].tolist() == ["spam"]


@pytest.mark.parametrize(("task", "end"), [("classification", 0), ("multilabel", 0), ("tagging", 3)])
def test_gold_follows_a_class_that_is_renamed_in_the_page_and_back(site, task, end):
    rules = f"task = '{task}'\n{RULES}"
    site = site(rules)
    site.label(0, [["spam", 0, end]]), site.label(1, [["ham", 0, end]])
    key = site.call("PUT", "classes", {"before": ["ham", "spam"], "after": ["spam", 'ju"nk', "new"]})["undo"]
    assert [source["labels"] for source in site.overview()["sources"]] == [['ju"nk'], ["spam"]]
    assert [line["gold"] for line in site.given().values()] == [[["spam", 0, end]], [['ju"nk', 0, end]]]
    # Nobody has said that these rows lack the new label.
    assert site.session.gold(site.session.view).training.judged[0, 2] == (task != "multilabel")
    site.call("DELETE", f"edits/{key}")
    site.settled()
    assert [line["gold"] for line in site.given().values()] == [[["ham", 0, end]], [["spam", 0, end]]]
    assert site.path.read_text() == rules


@pytest.mark.parametrize(("settings", "after"), [({"score": "old"}, "junk"), ({}, "ham"), ({}, " ")])
def test_a_rename_that_the_data_or_the_classes_do_not_allow_changes_nothing(site, settings, after):
    site = site(RULES, {"text": TEXTS, "old": ["spam", None] * 15}, **settings)
    site.label(1, "spam")
    site.call("PUT", "classes", {"before": ["ham", "spam"], "after": ["ham", after]}, 400)
    assert (site.path.read_text(), site.given()[1]["gold"]) == (RULES, [["spam", 0, 0]])


@pytest.mark.parametrize("mapping", ["", "mapping = { ok = 'ham' }", "[votes.mapping]\nok = 'ham'"])
def test_a_column_of_votes_keeps_its_meaning_when_the_classes_are_renamed(site, mapping):
    site = site(f"classes = ['ham', 'spam']\n[[votes]]\ncolumn = 'old'\n{mapping}", {"old": ["spam", "ham"]})
    site.call("PUT", "classes", {"before": ["ham", "spam"], "after": ["spam", "junk"]})
    site.settled()
    assert [row["votes"][0]["label"] for row in site.rows()["rows"]] == ["junk", "spam"]


@pytest.mark.parametrize("counter", ["", "no", None])
def test_labels_keep_their_texts_and_their_use_over_restarts_and_shuffles(site, counter):
    def started(texts):
        pd.DataFrame({"text": texts}).to_csv("data.csv", index=counter is not None, index_label=counter or None)
        return site(data=Path("data.csv"))

    def labels(site):
        return sorted((line["cells"][0]["text"], line["gold"], line["scoring"]) for line in site.given().values())

    first = started(TEXTS)
    for at, row in enumerate(first.call("POST", "queue", {})):
        first.label(row["row"], ["ham", "spam"][at % 3 > 0], drawn=True)
    expected, rows = labels(first), list(first.given())
    assert list(started(TEXTS).given()) == rows
    shuffled = started(np.random.default_rng(0).permutation(TEXTS))
    assert labels(shuffled) == expected
    row, line = next(iter(shuffled.given(use="scoring").items()))
    shuffled.label(row, None, before=line["gold"])
    assert shuffled.label(row, line["gold"])["scoring"]
    assert labels(shuffled) == expected


def test_the_same_texts_are_set_aside_for_scoring_after_a_shuffle(site):
    texts = np.array([f"song {number}" for number in range(50)])
    first, second = (
        set(each[random_order(site(data={"text": each}).session.data)[0]]) for each in (texts, texts[::-1])
    )
    assert first == second


def test_all_labels_are_listed_newest_first_and_can_be_searched(site):
    site = site()
    scoring = site.call("POST", "queue", {"queue": "scoring"})[0]["row"]
    first, last = 9 if scoring == 3 else 3, 22 if scoring == 28 else 28
    site.label(first, "ham"), site.label(scoring, "ham", drawn=True), site.label(last, "spam")
    assert list(site.given()) == [last, scoring, first]
    assert (list(site.given(use="scoring")), list(site.given(use="training", text="BIG"))) == ([scoring], [last])
    site.label(first, "spam", before="ham")
    assert list(site.given()) == [first, last, scoring]


@pytest.mark.parametrize(
    ("row", "labels"), [(len(TEXTS), "ham"), (0, []), (0, [["ham", 0, 0], ["spam", 0, 0]]), (0, [[1, 0, 0]])]
)
def test_gold_that_makes_no_sense_is_refused(site, row, labels):
    site().label(row, labels, status=400)
    assert not Path("rules.workbench/gold.csv").exists()


def test_an_export_never_replaces_an_input(site):
    Path("rules.workbench").mkdir()
    Path("rules.workbench/labels.csv").write_text("free\n")
    site = site(RULES.replace('keywords = ["free"]', 'dictionary = "rules.workbench/labels.csv"'))
    site.call("POST", "export")
    assert "--out" in site.settled()["problems"]["exporting"]
    assert Path("rules.workbench/labels.csv").read_text() == "free\n"
