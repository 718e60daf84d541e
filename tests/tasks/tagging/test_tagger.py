import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from planted_spans import CLASSES, COLUMNS, dictionaries, is_right, lines, noisy, planted
from sklearn.exceptions import NotFittedError

import weaklabel as wl
from weaklabel.tasks.tagging import tagger
from weaklabel.tasks.tagging.abbreviations import with_abbreviations
from weaklabel.tasks.tagging.chain import ScoredSpans, allowed
from weaklabel.tasks.tagging.tokens import tokenize_all
from weaklabel.tasks.tagging.training import chain_gradient

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")


@pytest.fixture(scope="module")
def train():
    return planted(np.random.default_rng(0), 300, names=2_000)


@pytest.fixture(scope="module")
def new():
    return planted(np.random.default_rng(1), 200, names=2_000)


@pytest.fixture(scope="module")
def model(train):
    return wl.Tagger(CLASSES).fit(train[0], dictionaries(train[0]))


def test_it_finds_mentions_that_no_rule_covers(model, new):
    texts, gold = new
    rules, ours = (wl.score_spans(spans, gold) for spans in (dictionaries(texts), model.predict(texts)))
    assert ours["recall"] > rules["recall"] + 0.2
    assert ours["precision"] > 0.95


def test_label_keeps_the_sources_spans_and_adds_its_own_unless_a_reader_denies_them(model, new):
    texts, gold = new
    spans = model.label(texts, votes := dictionaries(texts))
    assert set(lines(spans)) > set(lines(votes))
    assert is_right(spans, gold).mean() > 0.95
    assert lines(model.label(texts, votes, [CLASSES] * len(texts))) == sorted(lines(votes))


def test_with_much_gold_it_is_sure_and_overrules_a_source_with_wrong_edges(train, new):
    def too_long(texts):
        return dictionaries(texts).assign(end=lambda votes: votes["end"] + 6)

    model, (texts, gold) = wl.Tagger(CLASSES).fit(train[0], too_long(train[0]), gold=train[1]), new
    assert wl.score_spans(model.label(texts, too_long(texts)), gold)["f1"] > 0.95
    assert model.predict_proba(texts)["probability"].mean() > 0.95


def test_it_is_less_sure_when_its_teachers_disagree(train, new):
    def sureness(error):
        votes = noisy(np.random.default_rng(0), *train, [error] * 3)
        model = wl.Tagger(CLASSES).fit(train[0], votes, [["s0", "s1", "s2"]] * len(train[0]))
        return model.predict_proba(new[0])["probability"].mean()

    assert sureness(0.3) < sureness(0.03) - 0.1


def test_the_gradient_is_that_of_the_enumerated_likelihood():
    rng, states = np.random.default_rng(0), np.array([1, 2, 0, 3])
    emitted, moves = rng.uniform(0.1, 1, (4, 5)), rng.uniform(0.1, 2, (5, 5)) * allowed(2)

    def counts(path):
        by_move = np.zeros((5, 5))
        np.add.at(by_move, ([0, *path], [*path, 0]), 1)
        return np.vstack([np.eye(5)[list(path)], by_move])

    every = np.array([counts(path) for path in product(range(5), repeat=4)])
    weights = np.prod(np.vstack([emitted, moves]) ** every, axis=(1, 2))
    expected = np.average(every, axis=0, weights=weights) - counts(states)
    np.testing.assert_allclose(np.vstack(chain_gradient(emitted, moves, states)), expected, atol=1e-9)


def test_the_field_keeps_no_word_of_one_text(train):
    texts = [*train[0], *["Write to zanzibar77 or Zanzibar in Oslo"] * 3]
    votes = pd.DataFrame([(len(texts) - 1, "own", 23, 31, CLASSES[0])], columns=COLUMNS)
    model = wl.Tagger(CLASSES).fit(texts, pd.concat([dictionaries(texts), votes]))
    assert not any("zanz" in feature for feature in model._field.features)


def test_beside_sources_that_seldom_miss_a_mention_it_adds_none(train, new):
    rng = np.random.default_rng(0)
    votes, (texts, gold) = noisy(rng, *train, [0.05] * 4), new
    model, new_votes = wl.Tagger(CLASSES).fit(train[0], votes), noisy(rng, texts, gold, [0.05] * 4)
    assert lines(model.label(texts, new_votes)) == lines(model.label_model_.predict(texts, new_votes))


@pytest.mark.parametrize(("rule", "gold_rows"), [(r"\b\d{8}\b", 0), (r"\b\d{3}[0-4]\d{4}\b", 100)])
def test_beside_an_exact_rule_it_leaves_lookalikes_alone(rule, gold_rows):
    """It can see a number's length. It cannot see the second rule's digit, and only gold shows that."""
    rng = np.random.default_rng(0)
    numbers = rng.integers(10**7, 10**8, 1_000) // (1 if gold_rows else rng.choice([1, 100], 1_000))
    texts = [f"{rng.choice(['see', 'about', 'call'])} {number} today" for number in numbers]
    gold = [[(*match.span(), "order") for match in re.finditer(rule, text)] for text in texts]
    votes = pd.DataFrame([(row, "id", *span) for row, spans in enumerate(gold) for span in spans], columns=COLUMNS)
    model = wl.Tagger().fit(texts[:700], votes.query("row < 700"), gold=gold[:gold_rows] + [None] * (700 - gold_rows))
    assert wl.score_spans(model.label(texts, votes), gold)["f1"] > 0.99


def test_a_saved_tagger_answers_the_same_whatever_the_constants_become(model, new, tmp_path, monkeypatch):
    texts, votes = new[0], dictionaries(new[0])
    expected = model.predict_proba(texts), model.label(texts, votes)
    model.save(tmp_path / "tagger")
    for name in ("_THRESHOLD", "_ALONE", "_LEAST_OWN"):
        monkeypatch.setattr(tagger, name, 0.99)
    loaded = wl.load(tmp_path / "tagger")
    for found, spans in zip((loaded.predict_proba(texts), loaded.label(texts, votes)), expected, strict=True):
        pd.testing.assert_frame_equal(found, spans, check_exact=True)


def test_batches_and_the_order_of_texts_change_nothing(model, new, monkeypatch):
    whole = model.predict_proba(new[0])
    monkeypatch.setattr(tagger, "_BATCH_CHARACTERS", 1_000)
    parts = model.predict_proba(new[0][::-1])
    parts = parts.assign(row=len(new[0]) - 1 - parts["row"]).sort_values(["row", "start"], ignore_index=True)
    pd.testing.assert_frame_equal(parts, whole)


@pytest.mark.parametrize("texts", [[], [""], [None, " \n"], ["\x00 \ud800 😀 東京 " + "x" * 5_000]])
def test_texts_without_mentions_give_an_empty_frame(model, texts):
    assert model.predict(texts).shape == (0, 4)
    assert model.label(texts, pd.DataFrame()).shape == (0, 5)


def test_a_script_without_spaces_and_a_class_without_votes():
    cities = ["北京", "南京", "西安", "上海", "东京"]
    texts = [f"{who}住在{city}市中心" for who in ("我", "他们", "老师们") for city in cities] * 3 + ["今天天气很好"] * 9
    votes = [(row, "a", at := text.index("在") + 1, at + 2, "地") for row, text in enumerate(texts[:45])]
    model = wl.Tagger(["人", "地"]).fit(texts, pd.DataFrame(votes, columns=COLUMNS))
    assert lines(model.predict(["天气很好", "她住在武汉市中心"])) == [(1, 3, 5, "地")]


@pytest.mark.parametrize("is_one_text", [False, True])
def test_a_large_input_is_sampled(train, new, monkeypatch, is_one_text):
    texts = [" . ".join(train[0])] if is_one_text else train[0]
    monkeypatch.setattr(tagger, "_MOST_TOKENS", 1_000)
    model = wl.Tagger(CLASSES).fit(texts, dictionaries(texts, "a-z"))
    assert wl.score_spans(model.predict(new[0]), new[1])["f1"] > 0.9


def test_an_unfitted_tagger_says_so():
    with pytest.raises(NotFittedError):
        wl.Tagger().predict(["Oslo"])


@pytest.mark.parametrize(
    ("text", "marked", "expected"),
    [
        ("in Huntington disease (HD), HD but not HDL", "disease", ["Huntington disease", "HD", "HD"]),
        ("in İzmir fever (IF) and Q fever (QF; rare)", "QF", ["Q fever", "QF"]),
        (
            "children with autism disorder (AD) and AD",
            "children with autism disorder",
            ["children with autism disorder"],
        ),
        ("a rare disease (see) and cancer (XY), XY", "cancer", ["cancer"]),
        ("a disease (12) in 12", "disease", ["disease"]),
    ],
)
def test_an_abbreviation_and_its_long_form_go_together_within_a_text(text, marked, expected):
    texts, start = ["HD QF", text], text.index(marked)
    tokens = tokenize_all(texts)
    found = ScoredSpans(*tokens.covering(np.array([[1, start, start + len(marked)]])), np.array([0]), np.array([0.9]))
    spans = with_abbreviations(found, texts, tokens).longest()
    assert [texts[row][a:b] for row, a, b in tokens.offsets(spans.first, spans.stop)] == expected
