import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weaklabel as wl
from weaklabel.features.text import tokenise
from weaklabel.text.spans import tokens


def found(keywords, texts):
    return wl.SourceSet([wl.Rule("r", 1, keywords=keywords)], [0, 1]).apply(texts).has_votes.tolist()


@pytest.mark.parametrize(
    ("keyword", "matching", "others"),
    [
        ("song", ["song", "a SONG!", "(Song)", "song's", "song\ufeff", "😀song", "❤️song"], ["songs", "song_1", ""]),
        ("caf", ["caf."], ["café", "écaf", "cafe\u0301"]),
        ("café", ["CAFÉ au lait", "cafe\u0301"], ["cafés", "cafe"]),
        ("мир", ["МИР!"], ["мирный"]),
        ("straße", ["STRASSE", "Straße"], ["straßen"]),
        ("λόγος", ["ΛΌΓΟΣ"], ["διάλογος"]),
        ("istanbul", ["İstanbul"], ["İstanbulda"]),
        ("kazand\u0131n\u0131z", ["KAZANDINIZ!", "Kazand\u0131n\u0131z"], ["kazandiniz", "KAZANDİNİZ"]),
        ("KAZANDINIZ", ["kazand\u0131n\u0131z", "kazandiniz"], ["kazand\u0131"]),
        ("\u0131l\u0131k içki", ["Il\u0131k içki", "ILIK İÇKİ", "ILIK I\u0307ÇKI\u0307"], ["ilik içki"]),
        ("कम", ["यह कम है"], ["कमी", "कमल"]),
        ("كتاب", ["هذا كتاب جيد"], ["كتابي"]),
        ("免费", ["这是免费的"], ["免除费用"]),
        ("ฟรี", ["ของฟรีมาก"], ["ฟัน"]),
        ("iphone", ["新しいiPhoneです"], ["iphones"]),
        ("c++", ["I like C++.", "c++17"], ["c", "c+", "abc++", "c + +"]),
        (":)", ["nice:)", ":))"], [": )", "):"]),
        ("a.*b", ["a.*b"], ["axb"]),
        ("new york", ["New\n  York", "new\xa0york", "new new york"], ["newyork", "york new", "new yorker", "new"]),
        ("don't", ["don\u2019t", "DON'T"], ["dont"]),
        (" padded ", ["padded"], ["unpadded"]),
    ],
)
def test_keywords_are_whole_words_in_any_case_and_script(keyword, matching, others):
    assert found([keyword], matching + others) == [True] * len(matching) + [False] * len(others)


def test_a_phrase_does_not_span_two_rows():
    assert found(["new york"], ["new", "york", None, "new york"]) == [False, False, False, True]


def test_a_slice_of_a_chunked_arrow_column_is_read_from_its_own_start():
    column = pa.chunked_array([["song", "é", "x"], [None, "é song"]])[1:]
    assert found(["song"], pa.table({"text": column})) == [False, False, False, True]


def test_half_a_surrogate_pair_does_not_stop_a_run():
    assert found(["song"], ["song \ud83d", "\ud83d"]) == [True, False]


phrases = st.text("abAé+: ", min_size=1, max_size=4).filter(str.strip)


@settings(max_examples=200)
@given(st.lists(phrases, min_size=1, max_size=4), st.lists(st.text("abBÉ+: \n", max_size=10), min_size=1))
def test_keywords_agree_with_python_regexes(keywords, texts):
    edge = r"(?:(?<!\w)|(?!\w))"
    body = "|".join(r"\s+".join(map(re.escape, keyword.split())) for keyword in keywords)
    assert found(keywords, texts) == [bool(re.search(f"(?i){edge}(?:{body}){edge}", text)) for text in texts]


def test_a_dictionary_of_100_000_phrases_finds_exactly_its_entries():
    random = np.random.default_rng(0)
    entries, pairs = ([f"w{a} w{b}" for a, b in random.integers(700, size=(n, 2))] for n in (100_000, 20_000))
    known = set(entries)
    assert found(entries, [f"x {pair} y" for pair in pairs]) == [pair in known for pair in pairs]


@pytest.mark.parametrize(
    ("text", "word", "for_keywords", "for_features", "for_spans"),
    [
        ("Straße", "strasse", True, False, True),
        ("\uff26\uff32\uff25\uff25", "free", False, True, False),
        ("cafe\u0301", "caf\u00e9", True, True, False),
        ("免费", "免", True, True, False),
    ],
)
def test_saved_rules_features_and_spans_each_keep_their_own_words(text, word, for_keywords, for_features, for_spans):
    """One tokeniser for all three would change what saved files answer on these texts."""
    assert found([word], [text]) == [for_keywords]
    assert (word in tokenise([text]).words) == for_features
    assert (word in tokens(text)) == for_spans
