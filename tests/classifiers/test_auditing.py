import numpy as np
import pandas as pd
import pytest
from planted_subsets import planted

import weaklabel as wl


@pytest.fixture(scope="module")
def slipped():
    x, votes, gold = planted(2000, 3, inside=None, signal=0.35)
    is_wrong = np.arange(2000) % 10 == 0
    return x, votes, gold, np.where(is_wrong, (gold + 1 + np.arange(2000) // 10 % 2) % 3, gold), is_wrong


def test_wrong_labels_are_doubted_most_and_counted(slipped):
    x, votes, gold, labels, is_wrong = slipped
    by_text, by_both = wl.audit(x, labels), wl.audit(x, labels, votes)
    text_hits, both_hits = (is_wrong[found["doubt"].nlargest(200).index].mean() for found in (by_text, by_both))
    assert 0.6 < text_hits < both_hits
    assert by_both["doubt"].sum() == pytest.approx(200, rel=0.15)
    assert (by_both["suggested"] == gold)[is_wrong].mean() > 0.9


def test_right_labels_raise_little_doubt(slipped):
    x, _, gold, _, _ = slipped
    assert wl.audit(x, gold)["doubt"].mean() < 0.01


def test_rows_keep_their_index_and_one_without_a_label_has_no_doubt():
    texts = pd.Series(["free cash", "lovely song"] * 10, range(100, 120))
    found = wl.audit(texts, ["spam", "ham"] * 9 + [None, None])
    assert found["doubt"].isna().tolist() == [False] * 18 + [True] * 2
    assert found.loc[[118, 119], "suggested"].tolist() == ["spam", "ham"]


def test_labels_of_one_class_are_refused():
    with pytest.raises(wl.WeaklabelError, match="two classes"):
        wl.audit(["a", "b"], ["spam", "spam"], classes=["ham", "spam"])


def test_one_rare_label_does_not_hide_the_mistakes(slipped):
    x, _, _, labels, _ = slipped
    with_typo = np.r_[3, labels[1:]]
    assert wl.audit(x, with_typo)["doubt"].sum() == pytest.approx(wl.audit(x, labels)["doubt"].sum(), rel=0.1)


def test_features_that_say_nothing_raise_no_doubt():
    x, _, gold = planted(1000, signal=0.05)
    assert wl.audit(x, gold)["doubt"].mean() < 0.01


def test_the_column_of_labels_is_no_feature():
    texts = [f"{words} {letter}" for letter in "abcdefghijklmnopqrst" for words in ("free cash", "lovely song")]
    table = pd.DataFrame({"text": texts, "label": ["spam", "ham"] * 19 + ["spam", "spam"]})
    expected = wl.audit(table[["text"]], table["label"])
    for labels in ("label", table["label"]):
        pd.testing.assert_frame_equal(wl.audit(table, labels), expected)
