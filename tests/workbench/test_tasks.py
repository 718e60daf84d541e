"""Multi-label and tagging in the workbench, through its server."""

import random
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from benches import ROOT
from commands import Command

import weaklabel as wl
from weaklabel.workbench.marks import votes_of
from weaklabel.workbench.tasks.multilabel import MultiLabel
from weaklabel.workbench.tasks.tagging import Tagging

LABELS = """task = "multilabel"
classes = ["billing", "post, parcels", "none"]
[[rule]]
name = "paid"
label = "billing"
keywords = ["paid"]
[[rule]]
name = "free"
against = "billing"
keywords = ["free"]
"""
TICKETS = {"text": ["paid for a parcel", "paid, but free", "a parcel", "hello"]}
SPANS = """task = "tagging"
classes = ["person", "place"]
column = "body"
[[rule]]
name = "cities"
label = "place"
keywords = ["New York", "Paris"]
"""
NEWS = {"body": ["😀 Zoë saw New York", "Paris Smith left", "Zoë left", "nothing"]}
EXAMPLES = {"multilabel": "tickets", "tagging": "news"}


def said(marks):
    return [(mark["code"], mark["start"], mark["end"]) for mark in marks]


def test_a_rule_for_labels_is_previewed_label_by_label(site):
    bench = site(LABELS, TICKETS)
    assert [row["row"] for row in bench.rows(only="conflict")["rows"]] == [1]
    bench.label(0, [[0, 0, 0], [1, 0, 0]])
    bench.label(2, [])
    page = bench.rows(draft=bench.draft(None, label='"post, parcels"', keywords="parcel"))
    assert page["preview"] == {"matched": 2, "new": 2, "conflict": 0, "judged": 2, "right": 1}
    assert [row["cells"][0]["matches"] for row in page["rows"]] == [[[11, 17]], [[2, 8]]]
    page = bench.rows(draft=bench.draft(None, against="billing", keywords="parcel"))
    assert page["preview"] == {"matched": 2, "new": 1, "conflict": 1, "judged": 2, "right": 1}


def test_a_rule_for_spans_is_previewed_span_by_span(site):
    bench = site(SPANS, NEWS)
    first = bench.rows()["rows"][0]
    assert (said(first["votes"]), said(first["labels"])) == ([(1, 10, 18)], [(1, 10, 18)])
    bench.label(0, [[0, 2, 5], [1, 10, 18]])
    draft = bench.draft(None, label="person", regex=r"Zoë|\w+ Smith|York")
    assert bench.rows(draft=draft)["preview"] == {"matched": 3, "new": 2, "conflict": 2, "judged": 2, "right": 1}
    (wrong,) = bench.rows(draft=draft, only="wrong")["rows"]
    assert wrong["cells"][0]["matches"] == [[2, 5], [14, 18]]
    assert "New York" in bench.call("GET", "rows/0")["parts"]["data"][0]


def test_conflicts_and_novelty_are_those_of_comparing_every_pair():
    rng = random.Random(0)
    for count in range(40):
        rows, codes, starts, sizes = (np.array(rng.choices(range(n), k=count), int) for n in (3, 2, 9, 3))
        spans, labels = votes_of(rows, codes, starts, starts + sizes + 1), votes_of(rows, codes, present=sizes > 0)
        for task, marks in (Tagging(("a", "b")), spans), (MultiLabel(("a", "b")), labels):
            meet, differ = np.zeros((2, count, count), bool)
            for one, other in product(marks.itertuples(), repeat=2):
                same = one.start < other.end and other.start < one.end if marks is spans else one.code == other.code
                meet[one.Index, other.Index] = same and one.row == other.row
                differ[one.Index, other.Index] = one[1:] != other[1:]
            assert task.conflicts(marks).tolist() == (meet & differ).any(axis=1).tolist()
            assert task.is_new(marks[:5], marks[5:]).tolist() == (~meet[:5, 5:].any(axis=1)).tolist()


@pytest.mark.parametrize("classes", [("none", "a; b", "[c]"), (1, 0, 2), (True, False), ("yes",)])
def test_gold_is_read_as_it_was_written_whatever_the_classes_are_called(classes):
    for picks in product([False, True], repeat=len(classes)):
        codes = np.flatnonzero(picks).tolist()
        for task, width in (MultiLabel(classes), 0), (Tagging(classes), 1):
            marks = [(code, code * width, (code + 1) * width) for code in codes]
            assert task.read_gold(task.gold_cell(marks), "abc") == marks


def test_gold_that_cannot_be_held_is_refused_and_nothing_is_written(site):
    bench = site(SPANS, NEWS)
    assert "not a span of its 7 characters" in bench.label(3, [[0, 2, 8]], status=400)["error"]
    assert not bench.bench.gold.training.path.exists()
    bench = site(LABELS, TICKETS | {"gold": ["", '{"billing": true}', "", ""]}, gold="gold")
    assert "row 1: This gold says nothing of 'post, parcels'" in bench.settled()["problems"]["gold"]


def test_annotators_and_their_silence_reach_the_fit(site):
    cells = {"ann": ['[[2, 5, "person"]]', "[]", "", ""], "bo": ["", "[]", "", "[]"]}
    bench = site(SPANS + '[[votes]]\ncolumn = "ann"\n[[votes]]\ncolumn = "bo"\n', NEWS | cells)
    voting = bench.bench.current().voting
    votes, seen_by = voting.sources.apply(bench.bench.data.table, return_seen_by=True)
    pd.testing.assert_frame_equal(voting.votes.frame, votes)
    assert voting.votes.seen_by == seen_by == [("ann",), ("ann", "bo"), (), ("bo",)]


@pytest.mark.parametrize(
    ("rules", "table", "reply", "vote"),
    [(LABELS, TICKETS, "billing: yes\nrefunds", (0, 0, 0)), (SPANS, NEWS, "Zoë: person\nRome: place", (0, 0, 3))],
    ids=EXAMPLES,
)
def test_a_prompt_votes_only_once_it_is_asked(site, server, rules, table, reply, vote):
    server.answer = lambda _: reply
    bench = site(f'{rules}[[prompt]]\nname = "judge"\nmodel = "m"\ntemplate = "{{{next(iter(table))}}}"\n', table)
    assert (bench.overview()["sources"][-1]["unasked"], server.asked) == (4, [])
    assert bench.rows()["rows"][2]["labels"] == []
    bench.call("POST", "ask", {"name": "judge", "calls": 4, "unasked": 4})
    assert any("not in their text" in warning for warning in bench.overview()["warnings"])
    assert (said(bench.rows()["rows"][2]["votes"]), len(server.asked)) == ([vote], 4)


@pytest.mark.parametrize("task", EXAMPLES)
def test_the_score_is_of_unseen_gold_and_the_shown_command_gives_the_same_labels(site, task, capsys):
    table = pd.read_csv(ROOT / "examples" / f"{EXAMPLES[task]}.csv", dtype=str)[:300]
    rules = (ROOT / "examples" / f"{EXAMPLES[task]}.toml").read_text("utf-8")
    bench = site(rules, table.drop(columns="gold"))
    reader, gold = bench.bench.current().voting.task, {True: {}, False: {}}
    for row, cell in table["gold"].dropna().items():
        marks = reader.read_gold(cell, table["text"][row])
        gold[bench.label(row, marks, drawn=True)["scoring"]][row] = set(marks)
    bench.close()

    bench = site(None, Path("data.csv"), fits=True)
    overview = bench.overview()
    assert np.flatnonzero(bench.worker.jobs[-1].gold.known).tolist() == list(gold[False])
    Command(capsys)("", *shlex.split(bench.call("GET", "export")["command"])[1:])
    cells = pd.read_csv(bench.workbench.exporter.files["--out"]).filter(regex="^weak_").iloc[:, 0]
    exported = [set(reader.read_gold(cell, text)) for cell, text in zip(cells, table["text"], strict=True)]
    shown = [row for at in range(0, 300, 25) for row in bench.rows(offset=at)["rows"]]
    assert [set(said(row["labels"])) for row in shown] == exported
    assert {row: exported[row] for row in gold[False]} == gold[False]

    right, given, due = np.sum([(len(exported[r] & g), len(exported[r]), len(g)) for r, g in gold[True].items()], 0)
    last = overview["rounds"][-1]
    assert last["score"]["value"] == pytest.approx(2 * right / (given + due))
    assert last["score"]["low"] < last["score"]["value"] <= last["score"]["high"]
    assert last["classifier"]["value"] > 0.5
    accuracy = np.array([source["accuracy"] for source in overview["sources"]], float)
    np.testing.assert_allclose(accuracy, wl.load(bench.workbench.exporter.files["--model"]).label_model_.accuracy_)
    assert overview["tips"]
