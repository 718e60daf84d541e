import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.tasks.feature_columns import category_columns, chosen_columns

CLASSES = ("ham", "spam")
ROWS = np.arange(40)
PROSE = [f"a comment about number {row % 7} again" for row in ROWS]
USEFUL = {
    "age": ROWS * 7 % 50,
    "price": np.random.default_rng(0).random(40),
    "paid": ROWS % 2,
    "city": ["Oslo", "San Luis"] * 20,
    "class": ["first", "second", "third", "crew"] * 10,
}
NEVER = {
    "id": ROWS % 9,
    "User ID": ROWS % 5,
    "orderId": ROWS % 5,
    "": ROWS[::-1],
    "split": ["train", "test"] * 20,
    "line": ROWS * 10,
    "code": [f"a{row}-f" for row in ROWS],
    "created": pd.date_range("2024-01-01", periods=40, freq="h"),
    "constant": ["x"] * 40,
    "blank": [""] * 40,
    "tags": [["a"], ["b"]] * 20,
    "gold": ROWS % 2,
    "true_label": ["yes", "no"] * 20,
    "checked": ["Spam ", "", "ham", None] * 10,
    "lf_03": ROWS % 3 - 1,
    "old_p_spam": ROWS / 40,
    "has_votes": ROWS % 2 == 0,
}


def choose(columns, *sources, gold=None):
    return chosen_columns(
        None, pd.DataFrame(columns), CLASSES, wl.SourceSet(sources, CLASSES) if sources else None, gold
    )


@pytest.mark.parametrize("as_text", [False, True])
def test_ids_answers_and_constants_are_left_out(as_text):
    frame = pd.DataFrame(NEVER | USEFUL)
    frame = frame.drop(columns="tags").astype("string").fillna("") if as_text else frame
    assert choose(frame, wl.Rule("old", "ham", column="age", above=40)) == list(USEFUL)


def test_gold_and_vote_columns_are_left_out_whatever_they_hold():
    assert choose(USEFUL, wl.VoteColumn("CITY", mapping={"Oslo": "ham"}), gold="paid") == ["age", "price", "class"]


def test_a_job_about_text_takes_the_texts_and_what_the_rules_read():
    columns = {" Text": ["one", "two"] * 20, "title": PROSE, "題": ["これは本です", "明日は雨です"] * 20, **USEFUL}
    rules = wl.Rule("a", "spam", keywords=["one"]), wl.Rule("b", "ham", column="age", above=40)
    assert choose(columns, *rules) == ["text", "title", "題", "age"]
    assert choose(columns) == ["text", "title", "題"]


def test_a_job_about_numbers_takes_everything_useful():
    assert choose({"story": PROSE, **USEFUL}, wl.Rule("b", "ham", column="age", above=40)) == ["story", *USEFUL]


def test_a_column_that_a_rule_reads_is_no_id_for_being_unique():
    urls = {"url": [f"https://{row}.example" for row in ROWS]}
    assert choose(urls, wl.Rule("a", "spam", column="url", regex="7")) == ["url"]


VERDICTS = {
    "is_spam": ROWS % 2,
    "isSpam": ["yes", "no"] * 20,
    "Spam score": ROWS % 7 / 7,
    "moderator_note": PROSE,
    "Reason for removal": PROSE,
    "reviewer": ["ann", "bo"] * 20,
    "comment": ["looks like spam to me", "nothing wrong with this one"] * 20,
    "follow_up": ["we wrote to the author", "", "", ""] * 10,
}


@pytest.mark.parametrize("rule", [{"keywords": ["one"]}, {"column": "age", "above": 40}, None])
def test_what_was_written_once_a_row_was_judged_is_no_feature(rule):
    rules = [] if rule is None else [wl.Rule("r", "spam", **rule)]
    assert set(choose({"text": PROSE, "age": USEFUL["age"], **VERDICTS}, *rules)) <= {"text", "age"}


def test_a_note_is_the_text_where_it_is_all_there_is_or_a_rule_reads_it():
    assert choose({"note": PROSE}) == ["note"]
    assert choose({"note": PROSE, "title": PROSE}, wl.Rule("r", "spam", column="note", regex="7")) == ["note", "title"]


def test_regions_are_columns_of_a_few_values_that_are_no_answer():
    frame = pd.DataFrame(NEVER | USEFUL | VERDICTS | {"text": [f"text {row}" for row in ROWS]})
    assert category_columns(frame, CLASSES, [wl.VoteColumn("paid")], []) == ["city", "class"]
