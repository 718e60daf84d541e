"""Replies as models really write them, for each task, and probabilities worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weaklabel as wl
from weaklabel.sources.llm.lists import LabelReader, MentionReader
from weaklabel.sources.llm.readers import ClassReader
from weaklabel.sources.llm.replies import Reply

LABELS = ("billing", "delivery", "food quality")
TEXT = "😀 None of Zoë Smith's SMITH, Inc. left New York for York, Straße 5 or the U.S. No NO."


def prompt(**options):
    return wl.PromptSource("judge", "small", "{text}", **options)


def chosen(text, classes=("ham", "spam"), cut=False):
    proba, _ = ClassReader(prompt(), classes)(Reply(text, cut=cut))
    return None if proba is None else classes[proba.argmax()]


def judged(text, classes=LABELS, cut=False, **options):
    votes, _ = LabelReader(prompt(**options), classes)(Reply(text, cut=cut))
    return votes and "".join(classes[code][0] + "-+"[vote] for code, vote in votes)


def marked(text, classes=("per", "loc", "org")):
    spans, _ = MentionReader(prompt(), classes)(Reply(text), TEXT)
    return spans and [f"{TEXT[start:end]} {classes[code][0]}" for start, end, code in spans]


@pytest.mark.parametrize(
    "text",
    [
        *["spam", "**Spam.**", "**Spam**.", " SPAM\n", '"spam"', "`spam`", "- spam", "Spam!", "[spam]", "_spam_"],
        *["Label: spam", "**Answer:** Spam", "**Label: spam**", "Final answer:\n**spam**", "The answer is spam."],
        *["This is spam.", "It's spam", "<answer>spam</answer>", r"$\boxed{spam}$", "\uff33\uff30\uff21\uff2d"],
        *['```json\n{"label": "spam"}\n```', '{\n  "answer": "spam"\n}', '["spam"]', "{'class': 'Spam'}"],
        '{"reason": "It is not ham.", "label": "spam", "confidence": 0.9}',
        *["<think>Ham. No, wait.</think>\nspam", "Ham? No.</think>spam", "[THINK]ham[/THINK]spam"],
        "<thinking>It is ham.</thinking> spam",
    ],
)
def test_an_answer_is_read_through_its_wrapping(text):
    assert chosen(text) == "spam"


@pytest.mark.parametrize(
    "text",
    [
        *["", "maybe", "not spam", "This is not spam.", "It isn't spam", "non-spam", "spammy", "~~spam~~", "Spam?"],
        *["spam or ham", "Spam, ham", "spam/ham", "spam\nham", "**spam** or **ham**", '["spam", "ham"]'],
        *["Spam: no", "Spam: 0%", "Unlikely: spam", "Not the label: spam", '{"spam": 0.02}', '{"not": "spam"}'],
        *['{"label": "spam", "applies": false}', '{"label": "spam", "confidence": 0.02}'],
        '{"label": "ham", "label": "spam"}',
        *["There is no evidence that this is spam.", "It is unlikely to be spam.", "Spam. Just kidding"],
        *["**Spam**\nThere is no sign of it.", "Sorry, I can't help with spam.", "First guess: spam"],
        *["<think>spam", "<think>It is spam.</think>", "<thought>spam</thought><thought>spam"],
    ],
)
def test_anything_else_is_no_answer(text):
    assert chosen(text) is None


@given(st.lists(st.sampled_from(["not", "hardly", "unless", "evidence", "sorry", "wait"]), min_size=1), st.data())
def test_no_reply_with_a_word_of_prose_votes_in_any_task(words, data):
    def mixed(answer):
        pieces = data.draw(st.permutations([*words, answer]))
        return "".join(piece + data.draw(st.sampled_from([" ", ", ", "\n", ". ", "; "])) for piece in pieces)

    assert chosen(mixed("spam")) is None
    assert judged(mixed("billing")) is None
    assert marked(mixed("York"), ("loc",)) is None


@given(st.text("[]{}\"':,*`\n -.()<>01 spam billing York loc label", max_size=40))
def test_no_reply_raises(text):
    assert chosen(text) in ("ham", "spam", None)
    assert judged(text) != ""
    assert isinstance(marked(text), list | None)


@pytest.mark.parametrize(
    ("classes", "text", "expected"),
    [
        (("spam", "not spam"), "It is not spam.", "not spam"),
        (("mentioned", "not_mentioned"), "Not mentioned", "not_mentioned"),
        (("A", "B"), "(B)", "B"),
        (("a", "A"), "A", "A"),
        ((1, -2, 5), "-2", -2),
        ((1, -2, 5), '{"rating": 5}', 5),
        ((1, -2, 5), "1.5", None),
        (("C", "C++"), "c++", "C++"),
        (("U.S.", "U.K."), "**U.S.**", "U.S."),
        (("垃圾", "正常"), "垃圾。", "垃圾"),
    ],
)
def test_answers_that_overlap(classes, text, expected):
    assert chosen(text, classes) == expected


def test_a_reply_that_was_cut_votes_only_if_it_can_start_no_other_answer():
    assert [chosen(text, (1, 2, 10), cut=True) for text in ("1", "2", "10", "1.")] == [None, 2, 10, 1]
    assert judged("billing, deli", cut=True) == "b+"


def chances(classes, *tokens, text=None):
    logged = [(token, {option: math.log(p) for option, p in options.items()}) for token, options in tokens]
    return ClassReader(prompt(), classes)(Reply(text or "".join(token for token, _ in tokens), logged))[0]


def test_spellings_of_an_answer_add_up_and_other_words_are_left_out():
    first = "No", {"No": 0.4, "no": 0.2, " Yes": 0.2, "Not": 0.1, "The": 0.1}
    assert chances(("yes", "no"), first, (".", {".": 0.5, ",": 0.5})) == pytest.approx([0.25, 0.75])


def test_the_probabilities_are_those_where_the_answer_starts():
    tokens = ("**", {"**": 0.6, "ham": 0.4}), ("Sp", {"Sp": 0.9, "Ham": 0.1}), ("am", {"am": 0.5}), ("**", {"**": 1})
    assert chances(("ham", "spam"), *tokens) == pytest.approx([0.1, 0.9])


def test_they_are_found_in_json_and_after_reasoning_that_only_the_tokens_show():
    thought, opening = ("spam", {"spam": 0.5, "ham": 0.5}), ('{"answer', {})
    tokens = thought, opening, ('":"sp', {'":"sp': 0.6, '":"ham': 0.2, '":': 0.2}), ('am"}', {}), ("<|end|>", {})
    assert chances(("ham", "spam"), *tokens, text='{"answer":"spam"}') == pytest.approx([0.25, 0.75])


def test_answers_with_one_first_token_are_told_apart_by_the_next():
    tokens = ("card", {"card": 0.8, "fee": 0.2}), ("_lost", {"_lost": 0.75, "_st": 0.25})
    assert chances(("card_lost", "card_stolen", "fee"), *tokens) == pytest.approx([0.6, 0.2, 0.2])


def test_tokens_that_do_not_spell_the_reply_give_a_hard_vote():
    assert np.array_equal(chances(("ham", "spam"), ("x", {"x": 0.5, "ham": 0.5}), text="spam"), [0, 1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Billing and delivery.", "b+d+f-"),
        ("billing, delivery, and food quality", "b+d+f+"),
        ("The labels are: billing, delivery", "b+d+f-"),
        ("**Labels:**\n1. **Billing**\n2. food_quality", "b+d-f+"),
        ('```json\n{"labels": ["billing"]}\n```', "b+d-f-"),
        ("['billing', 'delivery']", "b+d+f-"),
        ("[billing, delivery]", "b+d+f-"),
        ('[{"label": "billing"}]', "b+d-f-"),
        ("<think>delivery?</think>billing", "b+d-f-"),
        *[
            (text, "b-d-f-")
            for text in ("None.", "[]", '{"labels": []}', '["none"]', "Labels: none", "No labels apply")
        ],
        ("billing: yes\n**delivery:** no", "b+d-"),
        ('{"billing": true}\n{"delivery": 0}', "b+d-"),
        ('{"labels": {"billing": false}}', "b-"),
        ("Labels that do not apply: billing", None),
        ("Not applicable:\n- billing", None),
        ('{"excluded": ["billing"]}', None),
        ('{"labels": ["billing"], "rejected": ["delivery"]}', None),
        ('[{"label": "billing", "applies": false}]', None),
        ("This is about billing and delivery.", None),
        ("billing, maybe food quality", None),
        ("billing: yes\nbilling: no", None),
        ("billing: unlikely", None),
        ("billing and delivery: no", None),
        *[(text, None) for text in ("not billing", "none, billing", "No idea", "No text given", "yes", "", "{}")],
    ],
)
def test_a_list_of_labels_votes_only_if_it_holds_nothing_else(text, expected):
    assert judged(text) == expected


def test_a_yes_or_no_is_about_the_mapped_label_or_the_only_one():
    replies = "Yes.", '{"answer": "no"}', "No idea"
    assert [judged(text, mapping={"yes": "delivery"}) for text in replies] == ["d+", "d-", None]
    assert [judged(text, ("toxic",), cut=True) for text in ("yes", "no")] == ["t+", "t-"]
    assert [judged(f'{{"answer": "{text}"}}', ("toxic",)) for text in ("toxic", "none")] == ["t+", "t-"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[{"text": "Zoë Smith", "label": "PER"}, {"text": "Paris", "label": "loc"}]', ["Zoë Smith p"]),
        ('{"mentions": [{"mention": "New York", "label": "loc"}]}', ["New York l"]),
        ('[{"entity": "Zoë", "type": "per", "start": 0, "end": 1}]', ["Zoë p"]),
        ('{"per": ["zoe\u0308 smith"], "loc": ["York", "New York"]}', ["Zoë Smith p", "New York l", "York l"]),
        ('{"text": "Zoë", "type": "per"}\n{"text": "New York", "type": "loc"}', ["Zoë p", "New York l"]),
        ('{"Zoë": "per", "New York": "city"}', ["Zoë p"]),
        ("[('Zoë', 'per'), ('New York', 'loc')]", ["Zoë p", "New York l"]),
        ("PER: Zoë.\nLOC: New York, U.S.\nORG: None", ["Zoë p", "New York l", "U.S. l"]),
        ("Entities:\n- SMITH, Inc. (ORG)\n- STRASSE 5: loc", ["SMITH, Inc. o", "Straße 5 l"]),
        ("**Locs:**\n- New York\n- **U.S.**", ["New York l", "U.S. l"]),
        ("Zoë: per\nNew York: city\nParis: loc", ["Zoë p"]),
        ("ORG: NO", ["NO o"]),
        *[(text, []) for text in ("None.", "No", '{"entities": []}', "[]", "No entities found.")],
        *[(text, None) for text in ("Paris: LOC", "Yor: LOC", "I can't do that", "No way", "", '{"reason": "No"}')],
        ('{"text": "Zoë", "type": "per"}\n{"text": "New Y', None),
        ('[{"text": "York", "label": "loc", "is_entity": false}]', None),
        ('{"rejected": [["York", "loc"]]}', None),
        ("These are not entities:\nYork: loc", None),
        ('I rejected these: [{"text": "York", "label": "loc"}]', None),
        ("LOC: none, only people such as Zoë, Smith", None),
    ],
)
def test_a_mention_is_marked_wherever_it_stands_in_the_text_as_whole_words(text, expected):
    assert marked(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("New York, U.S.", ["New York l", "U.S. l"]),
        ('["New York", "Paris"]', ["New York l"]),
        ("There are no places here, only\nZoë", None),
        ('{"not_places": ["Zoë"]}', None),
    ],
)
def test_with_one_class_mentions_need_no_label(text, expected):
    assert marked(text, ("loc",)) == expected
