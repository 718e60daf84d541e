import numpy as np
import pandas as pd
import pytest
from reviewed import comments, comments_pipeline

import weaklabel as wl
from weaklabel.analysis.display.excerpts import Focus, RowQuoter, find_terms, quoted


@pytest.mark.parametrize(
    ("text", "term", "expected"),
    [
        ("a Song, songs", "song", ["Song"]),
        ("Check\n  OUT this", "check out", ["Check\n  OUT"]),
        ("İİ die STRASSE, die Straße", "straße", ["STRASSE", "Straße"]),
        ("cafe\u0301 or cafe", "café", ["cafe\u0301"]),
        ("这首歌很好听", "好听", ["好听"]),
        ("c++ (or c)", "c++", ["c++"]),
    ],
)
def test_words_are_found_where_they_stand_as_written(text, term, expected):
    assert [text[start:end] for start, end, _ in find_terms(text, [term])] == expected


def test_a_quotation_holds_its_word_wherever_that_lies():
    rng = np.random.default_rng(0)
    for _ in range(200):
        before, after, length = (int(each) for each in rng.integers([0, 0, 10], [400, 400, 120]))
        text = "some filler "[: rng.integers(1, 13)] * before + " needle " + "more " * after
        pieces = quoted(text, find_terms(text, ["needle"]), length)
        assert [piece for piece, is_marked in pieces if is_marked] == ["needle"]
        assert sum(len(piece) for piece, _ in pieces) <= length + 6


def test_the_column_in_focus_comes_before_a_long_one():
    table = pd.DataFrame({"body": ["word " * 500], "title": ["x " * 200 + "needle"]})
    assert ("needle", True) in RowQuoter(table, table).excerpt(0, Focus("title", ["needle"]), 80).pieces


@pytest.mark.parametrize(
    ("columns", "index", "name"),
    [
        ({"comment_id": ["a7", "b8"]}, None, "comment_id b8 (row 1)"),
        ({"author_id": ["same", "same"]}, None, "row 1"),
        ({}, ["a7", "b8"], "id b8 (row 1)"),
        ({"paid": ["a7", "b8"]}, None, "row 1"),
    ],
)
def test_a_row_goes_by_its_id_where_it_has_one(columns, index, name):
    table = pd.DataFrame({"text": ["one", "two"], **columns}, index)
    votes = [[0], [1]]
    analysis = wl.Analysis(wl.MajorityVote().fit(votes), table, votes=votes)
    assert str(analysis._data.quoter.name(1)) == name


def test_the_advice_quotes_long_rows_around_its_word_and_under_their_ids():
    table = comments().assign(id=lambda table: "c" + table.index.astype(str))
    analysis = wl.Analysis(comments_pipeline(), table.assign(text=". " * 200 + table["text"]))
    lines = analysis.to_text(in_full=True).splitlines()
    suggestions = analysis.suggestions()
    assert len(suggestions)
    for test, rows in suggestions[["condition", "examples"]].to_numpy():
        shown = [line.lower() for line in lines if f"id c{rows[0]} (row {rows[0]}):" in line]
        assert any(word in line for line in shown for word in test["keywords"])
