import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_spans import CLASSES, COLUMNS, dictionaries, is_right, lines, noisy, planted
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import weaklabel as wl
from weaklabel.tasks.tagging.scoring import majority_vote, score_sources

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
ERRORS = [0.03, 0.05, 0.25, 0.3, 0.35]


@pytest.fixture(scope="module")
def crowd():
    """Texts, votes, readers and gold."""
    rng = np.random.default_rng(0)
    texts, gold = planted(rng, 1_500)
    return texts, noisy(rng, texts, gold, ERRORS), [[f"s{i}" for i in range(len(ERRORS))]] * len(texts), gold


def frame(*votes):
    return pd.DataFrame(votes, columns=COLUMNS)


def settled(texts, votes, seen_by=None):
    spans = wl.TaggingLabelModel().fit(texts, votes, seen_by).predict(texts, votes, seen_by)
    return [(texts[row][start:end], label) for row, start, end, label in lines(spans)]


def test_planted_spans_and_the_sources_quality_are_recovered(crowd):
    *given, gold = crowd
    model = wl.TaggingLabelModel(CLASSES).fit(*given)
    f1 = wl.score_spans(model.predict(*given), gold)["f1"]
    assert f1 > wl.score_spans(majority_vote(*given), gold)["f1"] + 0.02
    assert f1 > wl.score_spans(clone(model).fit(*given, gold).predict(*given), gold)["f1"] - 0.04
    truth, estimate = score_sources(given[1], gold, given[2]), model.summary()
    np.testing.assert_allclose(estimate["precision"], truth["precision"], atol=0.06)
    np.testing.assert_allclose(estimate["relative_recall"], truth["recall"], atol=0.1)  # shrunk towards a plain vote
    assert estimate["precision"].is_monotonic_decreasing


def test_probabilities_match_how_often_spans_are_right(crowd):
    *given, gold = crowd
    spans = wl.TaggingLabelModel(CLASSES).fit(*given).candidates(*given)
    gaps = (spans["probability"] - is_right(spans, gold)).groupby(spans["probability"] // 0.2).sum()
    assert gaps.abs().sum() / len(spans) < 0.05


def test_the_order_of_rows_votes_sources_and_classes_does_not_matter(crowd):
    (texts, votes, seen_by, _), rng = crowd, np.random.default_rng(1)
    expected = wl.TaggingLabelModel(CLASSES).fit(texts, votes, seen_by).predict_proba(texts, votes, seen_by)
    order, names = rng.permutation(len(texts)), dict(zip(seen_by[0], "dbeac", strict=True))
    votes = votes.assign(row=np.argsort(order)[votes["row"]], source=votes["source"].map(names))
    given = [texts[row] for row in order], votes.sample(frac=1, random_state=0), [list("abcde")] * len(texts)
    found = wl.TaggingLabelModel(CLASSES[::-1]).fit(*given).predict_proba(*given)
    found = found.assign(row=order[found["row"]]).sort_values(["row", "start"], ignore_index=True)
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


def test_a_rows_spans_do_not_depend_on_the_other_rows_asked_for(crowd):
    texts, votes, seen_by, _ = crowd
    model = wl.TaggingLabelModel(CLASSES).fit(texts, votes, seen_by)
    whole, part = (model.predict_proba(texts[:n], votes[votes["row"] < n], seen_by[:n]) for n in (len(texts), 20))
    pd.testing.assert_frame_equal(part, whole[whole["row"] < 20])


def test_a_saved_model_answers_the_same(crowd, tmp_path):
    model = wl.TaggingLabelModel(CLASSES).fit(*crowd[:3])
    model.save(tmp_path / "model")
    loaded = wl.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.candidates(*crowd[:3]), model.candidates(*crowd[:3]), check_exact=True)
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    with pytest.raises(NotFittedError):
        clone(loaded).predict(*crowd[:3])


def test_a_readers_silence_denies_a_span_and_a_dictionarys_does_not(crowd):
    texts, votes, seen_by, _ = crowd
    texts, votes = [*texts, "Oslo"], pd.concat([votes, frame((len(texts), "atlas", 0, 4, "place"))])
    assert ("Oslo", "place") in settled(texts, votes)
    assert ("Oslo", "place") in settled(texts, votes, [*seen_by, None])
    assert ("Oslo", "place") not in settled(texts, votes, [*seen_by, seen_by[0]])


def test_a_reader_of_one_type_does_not_deny_another():
    votes = [(row, source, 0, 7, "drug") for row in range(40) for source in "abc"]
    votes += [(row, "atlas", 11, 15, "place") for row in range(40)]
    found = settled(["aspirin in Oslo"] * 40, frame(*votes), [list("abc")] * 40)
    assert found == [("aspirin", "drug"), ("Oslo", "place")] * 40


def test_gold_shows_which_source_to_drop():
    texts, gold = ["aspirin in Oslo"] * 200, [[(0, 7, "drug")]] * 30 + [None] * 170
    votes = frame(*[(row, *vote) for row in range(200) for vote in [("a", 0, 7, "drug"), ("b", 8, 10, "drug")]])
    model = wl.TaggingLabelModel().fit(texts, votes, gold=gold)
    assert lines(model.predict(texts, votes)) == [(row, 0, 7, "drug") for row in range(200)]
    assert model.accuracy_ == pytest.approx([1, 0], abs=0.15)


def test_gold_corrects_a_source_that_always_gives_the_wrong_type():
    texts, gold = ["aspirin in Oslo"] * 100, [[(0, 7, "drug"), (11, 15, "place")]] * 50 + [None] * 50
    votes = frame(*[(row, *vote) for row in range(100) for vote in [("a", 0, 7, "drug"), ("b", 11, 15, "drug")]])
    model = wl.TaggingLabelModel(CLASSES).fit(texts, votes, gold=gold)
    assert model.predict(texts, votes)["label"].tolist() == CLASSES * 100


def test_gold_shows_that_longer_spans_are_the_wrong_ones(crowd):
    texts, votes, _, gold = crowd
    some = gold[:100] + [None] * (len(gold) - 100)
    before, after = (wl.TaggingLabelModel().fit(texts, votes, gold=g).predict(texts, votes) for g in (None, some))
    assert wl.score_spans(after, gold)["f1"] > max(0.85, wl.score_spans(before, gold)["f1"])


def test_gold_that_bears_out_every_span_makes_them_surer():
    texts, gold = planted(np.random.default_rng(0), 300)
    votes = dictionaries(texts)
    assert wl.TaggingLabelModel().fit(texts, votes).summary()["precision"].isna().all()
    model = wl.TaggingLabelModel().fit(texts, votes, gold=gold[:200] + [None] * 100)
    assert model.predict_proba(texts, votes)["probability"].min() > 0.9
    assert (model.summary()["precision"] > 0.9).all()


@pytest.mark.parametrize(
    ("text", "spans", "expected"),
    [
        ("New York Times", [("a", 0, 8, "place"), ("a", 0, 14, "firm")], [("New York Times", "firm")]),
        ("New York Times", [("a", 0, 8, "place"), ("b", 0, 14, "firm")], [("New York Times", "firm")]),
        ("Oslo is", [*[(name, 0, 4, "x") for name in "abcd"], ("e", 0, 7, "x")], [("Oslo", "x")]),
        (
            "Oslo, or so, Lima",
            [*[(name, at, at + 4, "x") for name in "ab" for at in (0, 13)], ("c", 0, 17, "x")],
            [("Oslo", "x"), ("Lima", "x")],
        ),
        ("Oslo Lima", [("a", 0, 4, "x"), ("a", 5, 9, "x"), ("a", 5, 9, "x")], [("Oslo", "x"), ("Lima", "x")]),
        ("antiHIV drug", [("a", 4, 7, "x")], [("HIV", "x")]),
        ("in  Oslo now", [("a", 2, 9, "x"), ("b", 4, 8, "x"), ("c", 2, 4, "x")], [("Oslo", "x")]),
        ("😀 cafe\u0301s", [("a", 2, 6, "x")], [("cafe\u0301s", "x")]),
        ("我住在北京市", [("a", 3, 5, "地"), ("b", 3, 6, "地"), ("c", 3, 6, "地")], [("北京市", "地")]),
        ("Oslo", [("a", 0, 4, 2), ("b", 0, 4, 1), ("c", 0, 4, 2)], [("Oslo", 2)]),
    ],
)
def test_awkward_spans(text, spans, expected):
    assert settled(["", None, text], frame(*[(2, *span) for span in spans])) == expected


_NUMBERS = st.integers(0, 2), st.sampled_from("abc"), st.integers(0, 7), st.integers(1, 5), st.sampled_from("xyz")


@given(st.lists(st.tuples(*_NUMBERS), max_size=12), st.none() | st.lists(st.sampled_from("abd")), st.booleans())
def test_any_votes_give_disjoint_spans_and_coherent_probabilities(drawn, readers, has_gold):
    texts, seen_by = ["ab cd, 東京 efg"] * 3, None if readers is None else [readers, None, readers]
    votes = frame((0, "a", 0, 2, "x"), *[(row, who, at, at + size, label) for row, who, at, size, label in drawn])
    model = wl.TaggingLabelModel(list("xyz")).fit(
        texts, votes, seen_by, [[(3, 5, "y")], [], None] if has_gold else None
    )
    spans = model.candidates(texts, votes, seen_by)
    assert spans["probability"].between(0, 1).all()
    pairs = spans[spans["kept"]].reset_index().merge(spans.reset_index(), on="row")
    rivals = pairs.query("index_x != index_y and start_x < end_y and start_y < end_x")
    assert not rivals["kept_y"].any()
    assert (rivals["probability_x"] + rivals["probability_y"] <= 1 + 1e-9).all()


@pytest.mark.parametrize("texts", [[], [""], ["no votes here"]])
@pytest.mark.parametrize("votes", [frame(), pd.DataFrame()])
def test_without_votes_a_fit_is_refused_and_a_prediction_is_empty(crowd, texts, votes):
    with pytest.raises(wl.WeaklabelError, match="no votes at all"):
        wl.TaggingLabelModel(CLASSES).fit(texts, votes)
    spans = wl.TaggingLabelModel().fit(crowd[0], crowd[1][:50]).predict(texts, votes)
    assert (len(spans), list(spans)) == (0, ["row", "start", "end", "label"])


def test_a_source_that_the_fit_never_saw_counts_with_a_warning(crowd):
    model = wl.TaggingLabelModel().fit(*crowd[:3])
    with pytest.warns(wl.WeaklabelWarning, match="fitted without 'new'"):
        assert lines(model.predict(["Oslo"], frame((0, "new", 0, 4, "place")), [["new"]])) == [(0, 0, 4, "place")]
    with pytest.warns(wl.WeaklabelWarning, match="fitted with seen_by"):
        model.predict(*crowd[:2])


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ((0, 5, "place"), "outside the text, which has 4 characters"),
        ((-1, 2, "place"), "outside the text"),
        ((0, np.inf, "place"), "outside the text"),
        ((2, 2, "place"), "is empty"),
        ((0.5, 2, "place"), "whole numbers"),
        ((None, 2, "place"), "whole numbers"),
        ((0, 4, "plase"), "'plase' is not a class. Did you mean 'place'"),
        ((0, 4, None), "is not a class"),
    ],
)
def test_a_bad_span_is_refused_by_row_and_source(span, cause):
    texts, good, model = ["Lima", "Oslo"], (0, "a", 0, 4, "place"), wl.TaggingLabelModel(CLASSES)
    with pytest.raises(wl.WeaklabelError, match=f"Row 1, source 'atlas': .*{cause}"):
        model.fit(texts, frame(good, (1, "atlas", *span)))
    with pytest.raises(wl.WeaklabelError, match=f"Row 1, gold: .*{cause}"):
        model.fit(texts, frame(good), gold=[None, [span]])
    with pytest.raises(wl.WeaklabelError, match=f"Row 1, source 'a': .*{cause}"):
        model.fit(texts, frame(good)).predict(texts, frame((1, "a", *span)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"texts": "Oslo"}, "list or a column of strings"),
        ({"texts": [["Oslo"]]}, "Row 0 holds a list"),
        ({"votes": frame((1, "a", 0, 4, "x"))}, "Row 1, source 'a': there are 1 texts"),
        ({"votes": frame((0, None, 0, 4, "x"))}, "has no source"),
        ({"votes": frame((0, "a", 0, 4, "x")).drop(columns="end")}, "lack 'end'"),
        ({"seen_by": ["a"]}, "Row 0 of seen_by"),
        ({"seen_by": [["a"], ["a"]]}, "2 entries for 1 texts"),
        ({"gold": [[(0, 4)]]}, "Row 0, gold"),
    ],
)
def test_arguments_of_the_wrong_shape_are_explained(change, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.TaggingLabelModel().fit(**{"texts": ["Oslo"], "votes": frame((0, "a", 0, 4, "x"))} | change)
