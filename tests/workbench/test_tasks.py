"""Multi-label and tagging in the workbench, through its server."""

import random
from itertools import product

import numpy as np
import pandas as pd
import pytest
from workbench_sites import ROOT, exported_labels

from weaklabel.tasks import task_named
from weaklabel.votes.annotations import annotations_of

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


def said(lines):
    return [(line["label"], line["start"], line["end"]) for line in lines if line.get("present", True)]


def test_a_rule_for_labels_is_previewed_label_by_label(site):
    site = site(LABELS, TICKETS)
    assert [row["row"] for row in site.rows(only="conflict")["rows"]] == [1]
    site.label(0, [["billing", 0, 0], ["post, parcels", 0, 0]])
    site.label(2, [])
    page = site.rows(draft=site.draft(None, label='"post, parcels"', keywords="parcel"))
    assert page["preview"] == {"matched": 2, "new": 2, "conflict": 0, "judged": 2, "right": 1}
    assert [row["cells"][0]["matches"] for row in page["rows"]] == [[[11, 17]], [[2, 8]]]
    page = site.rows(draft=site.draft(None, against="billing", keywords="parcel"))
    assert page["preview"] == {"matched": 2, "new": 1, "conflict": 1, "judged": 2, "right": 1}


def test_a_rule_for_spans_is_previewed_span_by_span(site):
    site = site(SPANS, NEWS)
    first = site.rows()["rows"][0]
    assert (said(first["votes"]), said(first["labels"])) == ([("place", 10, 18)], [("place", 10, 18)])
    site.label(0, [["person", 2, 5], ["place", 10, 18]])
    draft = site.draft(None, label="person", regex=r"Zoë|\w+ Smith|York")
    assert site.rows(draft=draft)["preview"] == {"matched": 3, "new": 2, "conflict": 2, "judged": 2, "right": 1}
    (wrong,) = site.rows(draft=draft, only="wrong")["rows"]
    assert wrong["cells"][0]["matches"] == [[2, 5], [14, 18]]
    assert "New York" in site.call("GET", "rows/0")["parts"]["data"][0]


def test_conflicts_and_novelty_are_those_of_comparing_every_pair():
    rng = random.Random(0)
    for count in range(40):
        rows, codes, starts, sizes = (np.array(rng.choices(range(n), k=count), int) for n in (3, 2, 9, 3))
        spans = annotations_of(rows, codes, starts, starts + sizes + 1)
        labels = annotations_of(rows, codes, present=sizes > 0)
        for name, votes in ("tagging", spans), ("multilabel", labels):
            task, (meet, differ) = task_named(name)(("a", "b")), np.zeros((2, count, count), bool)
            for one, other in product(votes.itertuples(), repeat=2):
                same = one.start < other.end and other.start < one.end if votes is spans else one.label == other.label
                meet[one.Index, other.Index] = same and one.row == other.row
                differ[one.Index, other.Index] = one[1:] != other[1:]
            assert task.contradicted(votes).tolist() == (meet & differ).any(axis=1).tolist()
            assert task.is_new(votes[:5], votes[5:]).tolist() == (~meet[:5, 5:].any(axis=1)).tolist()


@pytest.mark.parametrize("classes", ["['none', 'a; b', '[c]']", "[1, 0, 2]", "['yes']"])
@pytest.mark.parametrize(("task", "width"), [("multilabel", 0), ("tagging", 1)])
def test_gold_is_read_as_it_was_written_whatever_the_classes_are_called(site, task, width, classes):
    site = site(f"task = '{task}'\nclasses = {classes}", {"text": [f"abc {number}" for number in range(8)]})
    names = site.overview()["classes"]
    for row, picks in enumerate(product([False, True], repeat=len(names))):
        labels = sorted([names[at], at * width, (at + 1) * width] for at in np.flatnonzero(picks).tolist())
        site.label(row, labels)
        assert site.call("GET", f"rows/{row}")["gold"] == labels


def test_spans_on_a_text_that_was_edited_are_set_aside(site):
    before = site(SPANS, NEWS | {"id": ["a", "b", "c", "d"]})
    before.label(0, [["place", 10, 18]]), before.label(1, [["place", 0, 5]])
    after = site(SPANS, {"body": [f"So {NEWS['body'][0]}", *NEWS["body"][1:]], "id": ["a", "b", "c", "d"]})
    assert (list(after.given()), after.overview()["unused"]["lost"]) == ([1], 1)
    after.label(0, [["place", 13, 21]])
    assert after.given()[0]["gold"] == [["place", 13, 21]]


def test_gold_that_cannot_be_held_is_refused_and_nothing_is_written(site):
    site = site(SPANS, NEWS)
    assert "not a span of its 7 characters" in site.label(3, [["person", 2, 8]], status=400)["error"]
    assert not site.session.gold_keeper.store.paths[0].exists()


def test_gold_that_leaves_a_label_open_judges_only_the_others(site):
    site = site(LABELS, TICKETS | {"gold": ["", '{"billing": true}', "", ""]}, gold="gold")
    assert [(source["judged"], source["right"]) for source in site.overview()["sources"]] == [(1, 1), (1, 0)]
    assert site.rows(draft=site.draft(None, label="none", keywords="paid"))["preview"]["judged"] == 0


def test_annotators_and_their_silence_reach_the_fit(site):
    cells = {"ann": ['[[2, 5, "person"]]', "[]", "", ""], "bo": ["", "[]", "", "[]"]}
    site = site(SPANS + '[[votes]]\ncolumn = "ann"\n[[votes]]\ncolumn = "bo"\n', NEWS | cells)
    voting = site.session.current().voting
    votes, seen_by = voting.sources.apply(site.session.data.table, return_seen_by=True)
    pd.testing.assert_frame_equal(voting.votes.frame, votes)
    assert voting.votes.seen_by == seen_by == [("ann",), ("ann", "bo"), (), ("bo",)]


@pytest.mark.parametrize(
    ("rules", "table", "reply", "vote"),
    [
        (LABELS, TICKETS, "billing", ("billing", 0, 0)),
        (SPANS, NEWS, "Zoë: person\nRome: place", ("person", 0, 3)),
    ],
    ids=EXAMPLES,
)
def test_a_prompt_votes_only_once_it_is_asked(site, server, rules, table, reply, vote):
    server.answer = lambda _: reply
    site = site(f'{rules}[[prompt]]\nname = "judge"\nmodel = "m"\ntemplate = "{{{next(iter(table))}}}"\n', table)
    assert (site.overview()["sources"][-1]["unasked"], server.asked) == (4, [])
    assert site.rows()["rows"][2]["labels"] == []
    site.call("POST", "ask", {"name": "judge", "calls": 4, "unasked": 4})
    assert any("not in their text" in warning for warning in site.overview()["warnings"]) == (table is NEWS)
    assert (said(site.rows()["rows"][2]["votes"]), len(server.asked)) == ([vote], 4)


@pytest.mark.slow
@pytest.mark.parametrize("task", EXAMPLES)
def test_the_score_is_of_unseen_gold_and_the_shown_command_gives_the_same_labels(site, task):
    table = pd.read_csv(ROOT / "examples" / f"{EXAMPLES[task]}.csv", dtype=str)[:300]
    rules = (ROOT / "examples" / f"{EXAMPLES[task]}.toml").read_text("utf-8")
    site = site(rules, table.drop(columns="gold"))
    reader, gold = site.session.current().voting.task, {True: {}, False: {}}

    def labels_in(cells):
        found = reader.gold_annotations(reader.read_cells(cells, table["text"], str), table).annotations
        own = (found[found["row"] == row].itertuples() for row in range(len(table)))
        return [{(reader.classes[line.label], line.start, line.end) for line in lines} for lines in own]

    truth = labels_in(table["gold"])
    for row in table["gold"].dropna().index:
        gold[site.label(row, list(truth[row]), drawn=True)["scoring"]][row] = truth[row]
    overview = site.fit()
    assert np.flatnonzero(pd.notna(site.process.jobs[-1].gold)).tolist() == list(gold[False])
    exported = labels_in(exported_labels(site))
    shown = [row for at in range(0, 300, 25) for row in site.rows(offset=at)["rows"]]
    assert [set(said(row["labels"])) for row in shown] == exported
    assert {row: exported[row] for row in gold[False]} == gold[False]

    right, given, due = np.sum([(len(exported[r] & g), len(exported[r]), len(g)) for r, g in gold[True].items()], 0)
    last = overview["rounds"][-1]
    assert last["score"]["value"] == pytest.approx(2 * right / (given + due))
    assert last["score"]["low"] < last["score"]["value"] <= last["score"]["high"]
    assert last["classifier"]["value"] > 0.5
    assert overview["suggestions"]
    assert overview["curve"]
