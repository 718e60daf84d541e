import pandas as pd
import pytest
from planted_spans import COLUMNS, lines

import weaklabel as wl
from weaklabel.tasks.tagging.scoring import majority_vote, score_labels, score_sources

GOLD = [[(0, 2, "x"), (3, 5, "y")], None, [], [(0, 2, "x")]]
VOTES = pd.DataFrame(
    [(0, "a", 0, 2, "x"), (0, "b", 0, 2, "x"), (0, "b", 3, 5, "x"), (1, "a", 0, 2, "x"), (2, "a", 0, 2, "y")],
    columns=COLUMNS,
)


def test_only_distinct_exact_spans_on_rows_with_gold_count():
    third = pytest.approx(1 / 3)
    assert wl.score_spans(VOTES, GOLD) == {
        "found": 3, "gold": 3, "right": 1, "precision": third, "recall": third, "f1": third
    }  # fmt: skip
    assert score_labels(VOTES, GOLD)[["found", "gold", "right"]].T.to_dict("list") == {"x": [2, 2, 1], "y": [1, 1, 0]}


def test_no_spans_score_nothing():
    assert wl.score_spans(VOTES[:0], GOLD)["f1"] == 0


def test_a_reader_answers_only_for_the_rows_that_it_read():
    table = score_sources(VOTES, GOLD, [["b"], None, [], ["c"]])
    assert table[["found", "gold", "right"]].T.to_dict("list") == {"a": [2, 3, 1], "b": [2, 2, 1], "c": [0, 1, 0]}


def test_majority_vote_is_by_token_and_counts_silent_readers():
    votes = pd.DataFrame([(0, "a", 0, 5, "x"), (0, "b", 3, 8, "x"), (1, "a", 0, 2, "y")], columns=COLUMNS)
    texts = ["aa bb cc", "aa"]
    assert lines(majority_vote(texts, votes)) == [(0, 0, 8, "x"), (1, 0, 2, "y")]
    assert lines(majority_vote(texts, votes, [["a", "b", "c"], ["a", "b"]])) == [(0, 3, 5, "x"), (1, 0, 2, "y")]
