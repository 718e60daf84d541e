"""Replies as models really write them, and probabilities worked out by hand."""

import math

import pytest

from weaklabel.sources.llm.replies import Reply, ReplyReader


def given(text, answers):
    chances = ReplyReader(answers, range(len(answers))).chances(Reply(text))
    return None if chances is None else answers[chances.argmax()]


@pytest.mark.parametrize(
    "text",
    [
        "spam",
        "**Spam.**",
        " SPAM\n",
        '"spam"',
        "`spam`",
        "- spam",
        "Spam!",
        "Label: spam",
        "**Answer:** Spam",
        '```json\n{"label": "spam"}\n```',
        "<answer>spam</answer>",
        "This comment is spam.",
        "It's spam",
        "I would classify it as **spam**, not ham.",
        "Spam - it is not ham.",
        "Spam because it advertises",
        "Spam (an advertisement)",
        "It has a link.\n\nspam",
        "<think>Ham. No, wait.</think>\nspam",
        "\uff33\uff30\uff21\uff2d",
    ],
)
def test_an_answer_is_read_through_its_dressing(text):
    assert given(text, ["ham", "spam"]) == "spam"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "maybe",
        "not spam",
        "This is not spam.",
        "It isn't spam",
        "non-spam",
        "spam or ham",
        "Spam, ham",
        "spam/ham",
        "spammy",
        "Spam: no",
        "Is this spam?",
        "I can't tell if it is spam.",
        "I'm sorry, but I cannot help with spam.",
        "<think>It is spam.",
    ],
)
def test_a_mention_or_a_denial_is_no_answer(text):
    assert given(text, ["ham", "spam"]) is None


@pytest.mark.parametrize(
    ("answers", "text", "expected"),
    [
        (["yes", "no"], "No, it is not.", "no"),
        (["yes", "no"], "Yes, there is no doubt.", "yes"),
        (["yes", "no"], "I have no idea", None),
        (["spam", "not spam"], "It is not spam.", "not spam"),
        (["mentioned", "not_mentioned"], "Not mentioned", "not_mentioned"),
        (["A", "B"], "(B) is a better one", "B"),
        (["1", "-1", "5"], "-1", "-1"),
        (["1", "-1", "5"], "1.5", None),
        (["C", "C++"], "c++", "C++"),
        (["垃圾", "正常"], "垃圾。", "垃圾"),
    ],
)
def test_answers_that_overlap(answers, text, expected):
    assert given(text, answers) == expected


def chances(answers, *tokens):
    logged = [(text, {option: math.log(p) for option, p in options.items()}) for text, options in tokens]
    return (
        ReplyReader(answers, range(len(answers))).chances(Reply("".join(text for text, _ in tokens), logged)).tolist()
    )


def test_spellings_of_an_answer_add_up_and_other_words_are_left_out():
    first = "No", {"No": 0.4, "no": 0.2, " Yes": 0.2, "Not": 0.1, "The": 0.1}
    assert chances(["yes", "no"], first, (".", {".": 0.5, ",": 0.5})) == pytest.approx([0.25, 0.75])


def test_the_probabilities_are_those_where_the_answer_starts():
    tokens = ("**", {"**": 0.6, "ham": 0.4}), ("Sp", {"Sp": 0.9, "Ham": 0.1}), ("am", {"am": 0.5}), ("**", {"**": 1})
    assert chances(["ham", "spam"], *tokens) == pytest.approx([0.1, 0.9])


def test_answers_with_one_first_token_are_told_apart_by_the_next():
    tokens = ("card", {"card": 0.8, "fee": 0.2}), ("_lost", {"_lost": 0.75, "_st": 0.25})
    assert chances(["card_lost", "card_stolen", "fee"], *tokens) == pytest.approx([0.6, 0.2, 0.2])


def test_tokens_that_do_not_spell_the_reply_give_a_hard_vote():
    assert ReplyReader(["ham", "spam"], [0, 1]).chances(Reply("spam", [("x", {"x": -1, "ham": -1})])).tolist() == [0, 1]
