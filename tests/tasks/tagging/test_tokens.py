import pytest
from hypothesis import given
from hypothesis import strategies as st

from weaklabel.tasks.tagging.tokens import bio_tags, tokenize, tokenize_all


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("X-linked  (HD),\n3.5mg", ["X", "-", "linked", "(", "HD", ")", ",", "3", ".", "5mg"]),
        ("cafe\u0301 Straße\u00a0ok", ["cafe\u0301", "Straße", "ok"]),
        ("東京でiPhone15を", ["東", "京", "で", "iPhone15", "を"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("a👩\u200d🔬👍🏽🇳🇴🇸🇪", ["a", "👩\u200d🔬", "👍🏽", "🇳🇴", "🇸🇪"]),
        ("\ufeffa\x00b\ud800", ["a", "b", "\ud800"]),
        (" \t", []),
    ],
)
def test_tokens(text, words):
    assert [text[start:end] for start, end in tokenize(text)] == words


@given(st.lists(st.text(max_size=12), max_size=5))
def test_texts_are_tokenised_together_as_they_are_alone(texts):
    alone = [text[start:end] for text in texts for start, end in tokenize(text)]
    assert tokenize_all(texts).words(texts) == alone


def test_bio_tags_cut_words_part_neighbours_and_keep_the_longest():
    text = "antiHIV New York Oslo"
    spans = [(12, 16, "city"), (8, 16, "state"), (4, 7, "virus"), (17, 21, "state")]
    assert [(text[start:end], tag) for start, end, tag in bio_tags(text, spans)] == [
        ("anti", "O"),
        ("HIV", "B-virus"),
        ("New", "B-state"),
        ("York", "I-state"),
        ("Oslo", "B-state"),
    ]
