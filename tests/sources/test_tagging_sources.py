"""Sources in a tagging task."""

import json
import random
import re
import unicodedata
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sources.test_regexes import LETTERS, random_pattern

import weaklabel as wl
from weaklabel.pipeline.driver import task_of
from weaklabel.pipeline.rules_file import files_named, rules_from_text
from weaklabel.pipeline.source_set import rule_matches
from weaklabel.sources.cells import read_spans
from weaklabel.text.regexes import Regex, Texts

HEAD = 'task = "tagging"\nclasses = ["per", "loc"]\n'

tagging_set = partial(wl.SourceSet, task="tagging")


def marked(texts, **condition):
    votes = tagging_set([wl.Rule("r", "x", **condition)], ["x"]).apply(texts)
    texts = texts["text"] if isinstance(texts, dict) else texts
    return [(row, texts[row][start:end]) for row, _, start, end, _ in votes.itertuples(index=False)]


def test_a_rules_file_marks_spans_names_its_readers_and_is_saved_as_plain_data(tmp_path):
    (tmp_path / "places.txt").write_text("york\nNew York\nnew york city\n")
    (tmp_path / "r.toml").write_text(
        HEAD + 'column = "body"\n[[rule]]\nname = "place"\nlabel = "loc"\ndictionary = "places.txt"\n'
        "[[rule]]\nname = 'title'\nlabel = 'per'\nregex = 'Dr\\.? (?P<who>\\w+)'\ngroup = 'who'\n"
        '[[votes]]\ncolumn = "ann"\nmapping = { PERSON = "per", MISC = "" }\n'
    )
    table = {
        "body": ["Dr. Zoë left NEW  YORK for York", "nothing", None],
        "ann": ['[[4, 7, "person"], [8, 12, "misc"]]', "[]", None],
    }
    rules = wl.load_rules(tmp_path / "r.toml")
    votes, seen_by = rules.apply(table, return_seen_by=True)
    assert list(votes.itertuples(index=False, name=None)) == [
        (0, "place", 13, 22, "loc"),
        (0, "place", 27, 31, "loc"),
        (0, "title", 4, 7, "per"),
        (0, "ann", 4, 7, "per"),
    ]
    assert (seen_by, rules.column, task_of(rules).texts(table)[2]) == ([("ann",), ("ann",), ()], "body", "")
    assert rules.only(["place"]).apply(table, return_seen_by=True)[1] is None
    assert rule_matches(rules, "title", table).to_numpy().tolist() == [[0, 4, 7]]
    rules.save(tmp_path / "saved")
    pd.testing.assert_frame_equal(wl.load(tmp_path / "saved").apply(table), votes)


def test_a_dictionary_takes_the_leftmost_longest_match_as_a_naive_search_does():
    rng = random.Random(0)
    for _ in range(20):
        entries = [" ".join(rng.choices("abc", k=rng.randint(1, 4))) for _ in range(6)]
        texts = [" ".join(rng.choices("abcd", k=rng.randint(0, 12))) for _ in range(20)]
        naive = re.compile("|".join(sorted(entries, key=len, reverse=True)))
        assert marked(texts, keywords=entries) == [(r, m) for r, t in enumerate(texts) for m in naive.findall(t)]


def test_offsets_are_those_of_the_text_as_given_however_folding_changes_its_length():
    rng = random.Random(0)
    words = ["Straße", "CAFÉ", "ﬁn", "İzmir", "한국", "がん", "l\u2019eau", "ǰo", "ΐα", "ISPARTA"]
    entries = ["strasse", "café", "fin", "izmir", "한국", "がん", "l'eau", "ǰo", "ΐα", "\u0131sparta"]
    spellings = [unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD")]
    others = ["ß", "e\u0301\u0323x", "😀", "\ud800", "ﬃ", "I\u0307", "\u0301", "x\0y", "\r\n"]
    rows = [rng.choices(spellings + others, k=rng.randint(0, 6)) for _ in range(300)]
    expected = [(row, word) for row, some in enumerate(rows) for word in some if word in spellings]
    assert marked([" / ".join(some) for some in rows], keywords=entries) == expected


def test_match_case_tells_letter_cases_apart_in_any_task():
    texts = ["all with ALL", "All", "E\u0301CU écu"]
    assert marked(texts, keywords=["ALL", "ÉCU"], match_case=True) == [(0, "ALL"), (2, "E\u0301CU")]
    rules = wl.SourceSet([wl.Rule("r", "a", keywords=["ALL", "ÉCU"], match_case=True)], ["a", "b"])
    assert rules.apply(texts).has_votes.tolist() == [True, False, True]


def test_a_regex_marks_what_python_finds():
    rng, compared = random.Random(1), 0
    for _ in range(400):
        before, inside, after = (f"(?:{re.sub(r'^[(][?][a-z]+[)]', '', random_pattern(rng, 0))})" for _ in range(3))
        pattern = rng.choice([f"({inside})", f"{before}({inside})", f"(?i)({inside}){after}", f"(?m)({inside})"])
        texts = ["".join(rng.choices(LETTERS + "\ue000", k=rng.randint(1, 12))) for _ in range(30)]
        with warnings.catch_warnings(action="ignore"):
            compiled = re.compile(pattern)
        found = Regex(pattern).spans_in(Texts(pa.array(texts, pa.large_string())), 1)
        for row, text in enumerate(texts):
            matches = list(compiled.finditer(text))
            if all(match[0] for match in matches) and not ("$" in pattern and text.endswith("\n")):
                expected = [[row, *match.span(1)] for match in matches if match[1]]
                assert found[found[:, 0] == row].tolist() == expected, (pattern, text)
                compared += len(expected)
    assert compared > 500


def test_a_regex_never_backtracks_and_its_spans_are_trimmed_and_not_empty():
    assert marked(["a" * 5000 + "! aab"], regex=r"(a+)+b") == [(0, "aab")]
    assert marked(["é 12 é  3", " ", "né\n"], regex=r"\s*\d*\s*") == [(0, "12"), (0, "3")]
    assert marked(["né éa é\n"], regex=r"\bé\w*$|\Bé") == [(0, "é"), (0, "é")]


def test_unless_drops_the_spans_that_it_touches_and_also_looks_at_the_whole_text():
    table = {"text": ["cold water gave no one a Cold", "no COLD here", "cold"], "lang": ["en", "en", "fr"]}
    everything = [(0, "cold"), (0, "Cold"), (1, "COLD"), (2, "cold")]
    for condition, kept in [
        ({"unless": {"keywords": ["cold water"]}}, [1, 2, 3]),
        ({"unless": {"keywords": ["no"]}}, [0, 1, 2, 3]),
        ({"unless": {"keywords": ["no"], "within": 2}}, [0, 1, 3]),
        ({"unless": {"keywords": ["no"], "within": 3}}, [3]),
        ({"unless": {"keywords": ["here"], "within": 99}}, [0, 1, 3]),
        ({"unless": {"regex": "water", "within": "text"}}, [2, 3]),
        ({"unless": [{"column": "lang", "equals": "fr"}, {"regex": "[A-Z]{2}"}]}, [0, 1]),
        ({"unless": {"regex": "cold", "also": {"column": "lang", "equals": "en"}}}, [1, 2, 3]),
        ({"also": {"keywords": ["water"]}}, [0, 1]),
        ({"also": {"keywords": ["water"], "within": 1}}, [0]),
        ({"also": {"regex": "C", "within": 0}}, [1, 2]),
        ({"measure": "words", "below": 4}, [2, 3]),
    ]:
        assert marked(table, keywords=["cold"], **condition) == [everything[at] for at in kept], condition
    assert marked(["", None], keywords=["cold"], unless={"keywords": ["no"], "within": 2}) == []


@pytest.mark.parametrize(
    "cell",
    [
        [(0, 3, "per")],
        (0, 3, "PER"),
        [[0.0, "3", "per"], [0, 3, "per"]],
        np.array([["0", "3", "per"]]),
        {"start": 0, "end": 3, "label": "per", "text": "Ann"},
        [{"value": {"start": 0, "end": 3, "labels": ["per"]}, "type": "labels"}],
        json.dumps([{"start": 0, "end": 3, "entity_group": "per"}]),
        "[(0, 3, 'per')]",
    ],
)
def test_every_spelling_of_a_span_means_the_same(cell):
    assert read_spans(cell, "Ann left", ("per", "loc")) == [(0, 3, 0)]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([(0, 9, "per")], "0 to 9 is not a span of its 8 characters"),
        ([(-1, 2, "per")], "-1 to 2 is not a span"),
        ([(2, 2, "per")], "2 to 2 is not a span"),
        ([(0, 1.5, "per")], "0 to 1.5 is not a span"),
        ([(0, 3, "pers")], "'pers' is not a class. Did you mean 'per'"),
        ([(0, 3)], "The span from 0 to 3 has no label"),
        ([{"start": 1, "end": 4, "label": "per", "text": "Ann"}], "The span from 1 to 4 quotes 'Ann', but .* 'nn '"),
        (["Ann"], r"A span is \(start, end, label\)"),
        ("per", "Expected a list of spans"),
    ],
)
def test_a_bad_span_names_its_row_and_source(answer, message):
    table = {"text": ["Ann left"] * 2, "s": [None, answer]}
    for source in wl.VoteColumn("s"), wl.source(lambda row: row.s, name="s"):
        with pytest.raises(wl.WeaklabelError, match=f"Source 's', row 1: {message}"):
            tagging_set([source], ["per", "loc"]).apply(table)


CALLS = []


def capitals(row):
    CALLS.append(row.text)
    yield from re.finditer(r"[A-Z]\w*", row.text)
    if "!" in row.text:
        raise KeyError("loud")


def test_functions_fail_are_cached_and_run_in_processes_as_in_classification(tmp_path):
    texts = ["Ann met Bo", "nobody", "Cy!", "Ann met Bo"]
    rules = tagging_set([wl.source(capitals, exhaustive=True)], ["per"])
    with pytest.raises(wl.WeaklabelError, match="Source 'capitals', row 2: It raised KeyError"):
        rules.apply(texts)
    for options, calls in [({"cache": tmp_path / "c"}, 3), ({"cache": tmp_path / "c"}, 1), ({"n_jobs": 2}, 0)]:
        CALLS.clear()
        with pytest.warns(wl.WeaklabelWarning, match="failed on 1 of 4 rows"):
            votes, seen_by = rules.apply(texts, on_error="abstain", return_seen_by=True, **options)
        assert votes[["row", "start", "end"]].to_numpy().tolist() == [[0, 0, 3], [0, 8, 10], [3, 0, 3], [3, 8, 10]]
        assert (seen_by, len(CALLS)) == ([("capitals",), ("capitals",), (), ("capitals",)], calls)


def test_rows_keep_their_numbers_across_chunks():
    table = {"text": ["a", "b x"] * 10_000, "ann": [None] * 19_999 + [[(0, 1)]]}
    rules = tagging_set([wl.Rule("r", "x", keywords=["x"]), wl.VoteColumn("ann")], ["x"])
    votes, seen_by = rules.apply(table, return_seen_by=True)
    assert votes.row.tolist() == [*range(1, 20_000, 2), 19_999]
    assert seen_by == [()] * 19_999 + [("ann",)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('label = "per"\nabove = 3', "line 3.*exactly one of"),
        ('label = "per"\nkeywords = ["a"]\nregex = "b"', "line 7.*exactly one of"),
        ('label = ["per", "loc"]\nregex = "b"', "line 5.*one label"),
        ('against = "per"\nregex = "b"', "line 5.*one label"),
        ('label = "per"\nregex = "b"\ngroup = 1', "line 7.*no group 1"),
        ('label = "per"\nregex = "a|(b)"\ngroup = 1', "line 7.*each match once"),
        ('label = "per"\nregex = "(b)+"\ngroup = 1', "line 7.*each match once"),
        ('label = "per"\nregex = "b"\nwithin = 1', "line 7.*within goes in"),
        ('label = "per"\nregex = "b"\n[[rule]]\nname="s"\nlabel="per"\nregex="c"\ncolumn="x"', "line 11.*same text"),
        ('label = "per"\nregex = "b"\n[[similar]]\nname="s"\nto={per="a",loc="b"}', "line 7.*whole rows"),
        ('label = "per"\nregex = "b"\n[[zero_shot]]\nname="s"', "line 7.*whole rows"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_line(table, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        rules_from_text(f'{HEAD}[[rule]]\nname = "r"\n{table}', "r.toml")


def test_the_files_that_a_text_would_read_are_known_before_any_is_read(tmp_path):
    (tmp_path / "model").mkdir()
    text = """classes = ["a", "b"]
    rule = { name = "r", label = "a", Dictionary = " ../one", unless = { also = { dictionary = "/two" } } }
    span_rule = { name = "s", label = "a", spans = "x", dictionary = "three" }
    pair_lookup = { name = "p", label = "a", columns = ["x", "y"], pairs = "four" }
    huggingface = [{ name = "h", model = "model" }, { name = "i", model = "on/hub" }]"""
    expected = [tmp_path / name for name in ("../one", "/two", "three", "four", "model")]
    assert files_named(text, tmp_path / "r.toml") == expected


def test_a_rule_of_any_task_shows_what_it_matches_where_it_votes():
    rule = wl.Rule("r", "a", keywords=["win"], also={"regex": r"\d+"}, unless={"keywords": ["song"]})
    rules = wl.SourceSet([rule, wl.VoteColumn("text")], ["a", "b"])
    texts = ["ß WIN 20, win", "win 1 song", "win"]
    assert rule_matches(rules, "r", texts).to_numpy().tolist() == [[0, 2, 5], [0, 6, 8], [0, 10, 13]]
    assert rule_matches(rules, "text", texts).empty
