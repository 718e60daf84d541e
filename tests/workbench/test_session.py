import shlex
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from workbench_sites import COMMENTS, FIRST, RULES

import weaklabel as wl
from weaklabel.cli import main
from weaklabel.tables.partitions import Progress
from weaklabel.workbench import background


def test_the_labels_figures_and_score_are_those_of_the_command_that_is_shown(site):
    site = site(FIRST, COMMENTS, score="gold", fits=True)
    for row in (0, 1, 2):
        site.label(row, "spam" if row else "ham")
    overview = site.overview()
    with pytest.raises(SystemExit, match="0"):
        main([*shlex.split(site.call("GET", "export")["command"])[1:], "--quiet"])
    written, shown = pd.read_csv("rules.workbench/labels.csv"), site.session.view.fit.labels
    assert written["weak_label"].tolist() == np.array(["ham", "spam"])[shown["label"]].tolist()
    np.testing.assert_allclose(written[["p_ham", "p_spam"]].max(axis=1), shown["probability"], atol=1e-6)
    expected = wl.Analysis(
        wl.load("rules.workbench/model.wl"), written[["text"]], y=["ham", "spam", "spam"] + [None] * 997
    ).sources()
    sources = pd.DataFrame(overview["sources"])
    np.testing.assert_allclose(
        sources[["rows", "judged", "right", "accuracy"]], expected[["votes", "gold_votes", "gold_right", "accuracy"]]
    )
    np.testing.assert_allclose(sources["conflicts"] / 1000, expected["conflict"])
    scored = written[3:].dropna(subset="gold")
    assert overview["rounds"][-1]["score"]["value"] == pytest.approx((scored["gold"] == scored["weak_label"]).mean())


def test_precision_against_coverage_is_that_of_the_labels_on_the_gold_for_scoring(site):
    data = pd.read_csv(COMMENTS)[:400]
    site = site(FIRST, data, score="gold", features=[])
    curve, labels = site.fit()["curve"], site.session.view.fit.labels
    is_right = np.array(["ham", "spam"])[labels["label"]] == data["gold"]
    assert curve[-1]["coverage"] == 1
    for point in curve:
        accepted = labels["probability"] >= point["threshold"]
        assert point["coverage"] == pytest.approx(accepted.mean())
        assert point["lower"] < point["precision"] == pytest.approx(is_right[accepted & data["gold"].notna()].mean())


@pytest.mark.slow
def test_an_export_is_marked_as_old_once_the_gold_or_the_rules_change(site):
    site = site(features=[])
    site.call("POST", "export")
    assert not site.settled()["old_export"]
    site.label(site.call("POST", "queue", {"queue": "scoring"})[0]["row"], "ham", drawn=True)
    assert site.call("GET", "export")["changed"] == []  # gold for scoring changes no label
    site.label(site.call("POST", "queue", {"queue": "uncertain"})[0]["row"], "ham")
    site.call("PUT", "source", site.draft("free", keywords="win"))
    assert site.settled()["old_export"]
    assert site.call("GET", "export")["changed"] == ["the rules", "the gold"]


def test_rows_are_filtered_and_paged(site):
    sets = "[[rule]]\nname = 'set'\nlabel = ['ham', 'other']\nkeywords = ['song']\n"
    site = site(RULES.replace('"spam"]', '"spam", "other"]') + sets)
    site.label(1, "ham"), site.label(2, "ham"), site.settled()

    def first(**query):
        return [row["row"] for row in site.rows(**query)["rows"] if row["row"] < 6]

    assert first(text="WIN") == [0, 4]
    assert first(text=".*") == []
    assert first(source="music") == [1, 2, 5]
    assert first(source="free", label="spam", text="big") == [4]
    assert [first(only=kind) for kind in ("conflict", "uncovered", "gold", "wrong")] == [[2], [3], [1, 2], [2]]
    doubts = [1 - row["labels"][0]["probability"] for row in site.rows(uncertain=True)["rows"]]
    assert doubts[0] > doubts[-1]
    assert [row["row"] for row in site.rows(offset=1000)["rows"]] == [25, 26, 27, 28, 29]
    assert site.rows(text="big")["rows"][0]["cells"][0]["matches"] == [[10, 14], [4, 7]]


def test_a_run_of_gold_is_one_round_and_an_edit_is_another(site):
    site = site(fits=True, features=[])
    for row in range(3):
        site.label(row, "spam"), site.settled()
    site.call("PUT", "source", site.draft("free", keywords="win"))
    assert [each["change"] for each in site.overview()["rounds"]] == ["the first fit", "+3 gold", "changed free"]


def test_a_long_text_is_cut_around_its_match(site):
    site = site(data={"text": ["word " * 500 + "free" + " word" * 500]})
    (cell,) = site.rows()["rows"][0]["cells"]
    assert (len(cell["text"]), cell["text"][slice(*cell["matches"][0])]) == (399, "free")
    assert len(site.call("GET", "rows/0")["cells"][0]["text"]) == 5004


def test_the_text_comes_first_though_other_cells_are_longer(site):
    texts = ["a free phone for all who ask", "what a song that was, and is"]
    pd.DataFrame({"image": [b"\xff" * 900] * 2, "tags": [["tag"] * 90] * 2, "body": texts}).to_parquet("d.parquet")
    cells = site(RULES.replace("keywords", "column = 'body'\nkeywords"), Path("d.parquet")).call("GET", "rows/0")[
        "cells"
    ]
    assert [(cell["column"], len(cell["text"])) for cell in cells] == [("body", 28), ("image", 401), ("tags", 401)]


def test_a_source_that_fails_is_named_and_the_last_labels_stay(site):
    site = site()
    site.path.write_text(RULES + "[[rule]]\nname = 'big'\nlabel = 'ham'\nabove = 3\n")
    assert "'big', row 0" in site.settled()["problems"]["labelling"]
    assert site.rows()["rows"][0]["labels"][0]["label"] == "spam"


@pytest.mark.slow
def test_the_worker_reports_progress_and_errors_and_drops_a_fit_that_is_no_longer_wanted(monkeypatch):
    def fails(progress):
        raise wl.WeaklabelError("Why.")

    class Stages(Progress, list):
        def start(self, stage, rows=None):
            self.append(stage)

    monkeypatch.setattr(background, "_RESTART_SECONDS", 0)
    worker, stages = background.FitProcess(), Stages()
    try:
        assert worker.run(lambda progress: progress.start("One") or Path("result"), stages, lambda: True) == Path(
            "result"
        )
        with pytest.raises(wl.WeaklabelError, match="Why"):
            worker.run(fails, stages, lambda: True)
        with pytest.raises(background.Stale):
            worker.run(lambda progress: progress.start("Two") or time.sleep(600), stages, lambda: "Two" not in stages)
    finally:
        worker.close()
    assert stages == ["One", "Two"]
